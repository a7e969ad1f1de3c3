"""A trained model, ready to label clouds of any size."""

import numpy as np
import torch
from torch import Tensor

from pointviewer import paging
from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.geometry.meters import in_meters, meters_per_unit
from pointviewer.geometry.neighbors import kd_tree
from pointviewer.geometry.sampling import finite_chunks
from pointviewer.progress import Progress, in_chunks, portion, silent
from pointviewer.segmentation.catalog import Design, ModelInfo, part_design
from pointviewer.segmentation.hints import Hints
from pointviewer.segmentation.parts.axes import nearest_pose, poses_with, turn_from
from pointviewer.segmentation.parts.modules import Modules, load_modules
from pointviewer.segmentation.parts.shapes import SHAPE_POINTS, Frame, Shape, distinct_rows
from pointviewer.segmentation.segmenter import GivenHints, Prediction
from pointviewer.training.devices import Device, copies_by_device

# A larger cloud is labeled at this many points, and each other point follows the nearest of them.
_SAMPLED_POINTS = 16384
# On the CPU a batch should stay in the cache; a GPU needs a large one to be busy.
_CPU_BATCH, _GPU_BATCH = 2048, 32768
_MAX_FITTED_HINTS = 192


class Model:
    """A part model, as a Segmenter."""

    def __init__(self, info: ModelInfo, device: Device) -> None:
        self.info, self.name, self.classes, self._device = info, info.name, info.classes, device
        self.modules = modules = load_modules(info.path, part_design(info))[0].eval().requires_grad_(False)
        self._modules_on = copies_by_device(modules)
        # Kept so that one fix after another on the same cloud does not run the part network again.
        self._last: tuple[tuple, _Encoding] | None = None

    @property
    def device_label(self) -> str:
        return self._device.label

    def misfit(self, cloud: PointCloud, up: str | None = None) -> str | None:
        """Why the cloud, in any pose, is unlike the shapes that this was trained on; None if it fits."""
        require_clouds(cloud)
        if self.modules.domain is None:
            return None
        sample = paging.take(cloud.points, distinct_rows(cloud.points, SHAPE_POINTS)) * meters_per_unit(cloud)
        if len(sample) and self.modules.domain.holds(sample):
            return None
        return f"it is unlike the shapes that {self.name} was trained on"

    @torch.inference_mode()
    def predict(
        self,
        cloud: PointCloud,
        hints: GivenHints | None = None,
        *,
        up: str | None = None,
        forward: str | None = None,
        progress: Progress = silent,
    ) -> Prediction:
        """A label and a confidence for every point.

        `hints` maps point indices to the labels that the user gave them, or is a pair of such arrays. Those
        points keep their labels, and the regions they speak for follow. `up` and `forward`, "+x" to "-z",
        state the cloud's axes; what is not stated the model finds if it can, or else takes to be its own.
        """
        require_clouds(cloud)
        poses_with(up, forward)
        cloud = in_meters(cloud)
        given, values = Hints.checked(hints, cloud), np.array(self.classes.values)
        labels = paging.full(len(cloud), self.classes.unlabeled[0], np.int32)
        confidence = paging.zeros(len(cloud), np.float32)
        frame, labels_every_point = Frame.around(cloud, progress), self.modules.network.labels_every_point
        rows = distinct_rows(cloud.points, SHAPE_POINTS if labels_every_point else _SAMPLED_POINTS)
        sample = frame.normalize(paging.take(cloud.points, rows))

        def fill(device: torch.device) -> None:
            key, last = (sample.tobytes(), up, forward, device), self._last
            if last is None or last[0] != key:
                modules, start = self._modules_on(device), portion(progress, 0, 0.1)
                self._last = last = (
                    key,
                    _Encoding(modules, part_design(self.info), sample, up, forward, start),
                )
            encoding = last[1]
            logits = encoding.corrected(*given.thinned(cloud.points, frame, self.classes.values, progress))
            sample_parts, sample_confidence = _likeliest(logits)
            change = None if logits is encoding.logits else logits - encoding.logits
            for rows, points in finite_chunks(cloud.points):
                places = frame.normalize(points) @ encoding.turn
                for batch in in_chunks(len(rows), encoding.batch):
                    progress("Segmenting", 0.1 + 0.9 * rows[batch.start] / len(cloud))
                    if labels_every_point and frame.finite_count > len(sample):
                        own = encoding.labeler(places[batch])[0]
                        own = own if change is None else own + change[encoding.tree.query(places[batch])[1]]
                        parts, confidence[rows[batch]] = _likeliest(own)
                    else:
                        nearest = encoding.tree.query(places[batch])[1]
                        parts, confidence[rows[batch]] = sample_parts[nearest], sample_confidence[nearest]
                    labels[rows[batch]] = values[parts]

        if len(sample):
            self._device.run(fill, cloud.name)
        return given.prediction(cloud, labels, confidence)


class _Encoding:
    """What the part network makes of an (N, 3) sample in the unit ball. It does not depend on hints."""

    def __init__(
        self,
        modules: Modules,
        design: Design,
        sample: np.ndarray,
        up: str | None,
        forward: str | None,
        progress: Progress,
    ) -> None:
        progress("Segmenting", 0)
        self._corrector = modules.corrector
        self.batch = _CPU_BATCH if next(modules.parameters()).is_cpu else _GPU_BATCH
        pose = nearest_pose(up, forward, design.axes)
        if design.finds_axes and not (up and forward):
            pose = modules.finder.find(sample, poses_with(up, forward), pose)
        self.turn = turn_from(*pose).astype(np.float32)
        self._places = places = sample @ self.turn
        self.tree = kd_tree(places, balanced=True)
        self.labeler = modules.network.labeler(
            Shape(places[:SHAPE_POINTS]), design.points, list(design.mirrors)
        )
        self.logits, self._features = self._label(places, progress)

    def corrected(self, places: np.ndarray, parts: np.ndarray) -> Tensor:
        """The sample's logits, given hints of these class indices at these places."""
        if not len(parts):
            return self.logits
        corrector, tensor, places = self._corrector, self.logits.new_tensor, places @ self.turn
        logits, features = self._label(places)
        chosen = torch.from_numpy(parts).to(logits.device)[None]
        hinted = corrector.evidence(tensor(places)[None], logits[None], features[None])
        # Of many hints, those that surprise the network most, and an even choice of the others.
        order = hinted.log_chances.gather(2, chosen[..., None]).flatten().argsort(stable=True)
        surprising, others = order.tensor_split([_MAX_FITTED_HINTS // 2])
        rows = torch.cat([surprising, others[:: 1 + 2 * len(others) // _MAX_FITTED_HINTS]])[None]
        fit = corrector.fit(hinted.at(rows), chosen.gather(1, rows))
        inputs = tensor(self._places), self.logits, self._features
        batches = zip(*(whole[None].split(self.batch, dim=1) for whole in inputs), strict=True)
        return torch.cat([corrector(corrector.evidence(*batch), fit)[0] for batch in batches])

    def _label(self, places: np.ndarray, progress: Progress = silent) -> tuple[Tensor, Tensor]:
        batches = in_chunks(len(places), self.batch, progress, "Segmenting")
        logits, features = zip(*(self.labeler(places[batch]) for batch in batches), strict=True)
        return torch.cat(logits), torch.cat(features)


def _likeliest(logits: Tensor) -> tuple[np.ndarray, np.ndarray]:
    confidence, parts = logits.T.contiguous().softmax(dim=0).max(dim=0)
    return parts.cpu().numpy(), confidence.cpu().numpy()
