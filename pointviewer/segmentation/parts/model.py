"""A trained model, ready to label clouds of any size."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.geometry.meters import in_meters
from pointviewer.geometry.neighbors import kd_tree
from pointviewer.geometry.sampling import finite_chunks
from pointviewer.progress import Progress, portion, silent
from pointviewer.project.classes import ClassSet
from pointviewer.segmentation.catalog import ModelInfo, model_info
from pointviewer.segmentation.hints import Hints
from pointviewer.segmentation.parts.axes import nearest_pose, poses_with, turn_from
from pointviewer.segmentation.parts.layers import Labeler
from pointviewer.segmentation.parts.modules import load_modules
from pointviewer.segmentation.parts.shapes import SHAPE_POINTS, Frame, Shape, distinct_rows
from pointviewer.segmentation.segmenter import GivenHints, Prediction
from pointviewer.training.devices import device_label, memory_guard, pick_device

# A larger cloud is studied at this many points, and each other point follows the nearest of them.
_STUDIED_POINTS = 16384
# On the CPU a batch should stay in the cache; a GPU needs a large one to be busy.
_CPU_BATCH, _GPU_BATCH = 2048, 32768
_MOST_FITTED_HINTS = 192


@dataclass(eq=False)
class _Study:
    """What the part network makes of a sample of a cloud. It does not depend on hints."""

    # The normalized sample and the stated axes, from which all else follows.
    key: tuple[bytes, str | None, str | None]
    pose: tuple[str, str]
    labeler: Labeler
    places: np.ndarray
    tree: KDTree
    logits: Tensor
    features: Tensor

    def upright(self, normalized: np.ndarray) -> np.ndarray:
        return normalized @ turn_from(*self.pose).astype(np.float32)


class Model:
    def __init__(self, info: ModelInfo, device: torch.device) -> None:
        self.info, self.device = info, device
        self.modules = load_modules(info.path, info.design)[0].eval().requires_grad_(False)
        with memory_guard(device, info.name):
            self.modules.to(device)
        self._batch = _CPU_BATCH if device.type == "cpu" else _GPU_BATCH
        # Kept so that one fix after another on the same cloud does not run the part network again.
        self._last_study: _Study | None = None

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def classes(self) -> ClassSet:
        return self.info.classes

    @property
    def device_label(self) -> str:
        return device_label(self.device)

    def misfit(self, cloud: PointCloud) -> str | None:
        """Why the cloud is unlike the shapes that this was trained on, as a clause; None if it fits."""
        require_clouds(cloud)
        if self.modules.domain is None:
            return None
        frame = Frame.around(cloud := in_meters(cloud))
        sample = frame.normalize(cloud.points[distinct_rows(cloud.points, SHAPE_POINTS)])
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
        given = Hints.checked(hints, cloud)
        prediction = Prediction(
            np.full(len(cloud), self.classes.unlabeled[0], np.int32), np.zeros(len(cloud), np.float32)
        )
        with memory_guard(self.device, cloud.name):
            frame = Frame.around(cloud, progress)
            if frame.finite_count:
                study = self._study(cloud, frame, up, forward, portion(progress, 0, 0.1))
                places, parts = given.thinned(cloud.points, frame, self.classes.values, progress)
                logits = self._corrected(study, study.upright(places), parts) if len(parts) else study.logits
                self._fill(prediction, cloud, frame, study, logits, portion(progress, 0.1, 1))
        prediction.labels[given.rows], prediction.confidence[given.rows] = given.labels, 1
        return prediction

    def _study(
        self, cloud: PointCloud, frame: Frame, up: str | None, forward: str | None, progress: Progress
    ) -> _Study:
        network, design = self.modules.network, self.info.design
        count = SHAPE_POINTS if network.labels_every_point else _STUDIED_POINTS
        sample = frame.normalize(cloud.points[distinct_rows(cloud.points, count)])
        key, last = (sample.tobytes(), up, forward), self._last_study
        if last and last.key == key:
            return last
        progress("Segmenting", 0)
        pose = nearest_pose(up, forward, (design.up, design.forward))
        if design.finds_axes and not (up and forward):
            pose = self.modules.finder.find(sample, poses_with(up, forward), pose)
        places = sample @ turn_from(*pose).astype(np.float32)
        labeler = network.labeler(Shape(places[:SHAPE_POINTS]), design.points, list(design.mirrors))
        logits, features = self._label(labeler, places, progress)
        self._last_study = study = _Study(key, pose, labeler, places, kd_tree(places), logits, features)
        return study

    def _label(
        self, labeler: Labeler, places: np.ndarray, progress: Progress = silent
    ) -> tuple[Tensor, Tensor]:
        pieces = []
        for start in range(0, len(places), self._batch):
            progress("Segmenting", start / len(places))
            pieces.append(labeler(places[start : start + self._batch]))
        logits, features = zip(*pieces, strict=True)
        return torch.cat(logits), torch.cat(features)

    def _corrected(self, study: _Study, places: np.ndarray, parts: np.ndarray) -> Tensor:
        """The logits of the studied points, given hints at `places`."""
        corrector, tensor = self.modules.corrector, study.logits.new_tensor
        logits, features = self._label(study.labeler, places)
        chosen = torch.from_numpy(parts).to(self.device)[None]
        hinted = corrector.evidence(tensor(places)[None], logits[None], features[None])
        rows = _most_telling(hinted.log_chances.gather(2, chosen[..., None]).flatten())[None]
        fit = corrector.fit(hinted.at(rows), chosen.gather(1, rows))
        batches = (
            each[None].split(self._batch, dim=1)
            for each in (tensor(study.places), study.logits, study.features)
        )
        return torch.cat(
            [corrector(corrector.evidence(*each), fit)[0] for each in zip(*batches, strict=True)]
        )

    def _fill(
        self,
        prediction: Prediction,
        cloud: PointCloud,
        frame: Frame,
        study: _Study,
        logits: Tensor,
        progress: Progress,
    ) -> None:
        values = np.array(self.classes.values)
        decide = self._decider(study, logits, frame.finite_count)
        for rows, points in finite_chunks(cloud.points):
            places = study.upright(frame.normalize(points))
            for start in range(0, len(rows), self._batch):
                piece = slice(start, start + self._batch)
                progress("Segmenting", rows[start] / len(cloud))
                parts, prediction.confidence[rows[piece]] = decide(places[piece])
                prediction.labels[rows[piece]] = values[parts]

    def _decider(
        self, study: _Study, logits: Tensor, point_count: int
    ) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
        """A function from places to their class indices and confidences, given the studied points' logits."""
        parts, confidence = _likeliest(logits)
        change = logits - study.logits if logits is not study.logits else None

        def follow_nearest(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            nearest = study.tree.query(places)[1]
            return parts[nearest], confidence[nearest]

        def ask_network(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            own = study.labeler(places)[0]
            return _likeliest(own if change is None else own + change[study.tree.query(places)[1]])

        asks = self.modules.network.labels_every_point and point_count > len(study.places)
        return ask_network if asks else follow_nearest


def _likeliest(logits: Tensor) -> tuple[np.ndarray, np.ndarray]:
    confidence, parts = logits.T.contiguous().softmax(dim=0).max(dim=0)
    return parts.cpu().numpy(), confidence.cpu().numpy()


def _most_telling(log_chances: Tensor) -> Tensor:
    """Of many hints, those that surprise the network most, and an even choice of the others."""
    order = log_chances.argsort(stable=True)
    surprising, others = order.tensor_split([_MOST_FITTED_HINTS // 2])
    return torch.cat([surprising, others[:: 1 + 2 * len(others) // _MOST_FITTED_HINTS]])


def load_model(name_or_path: str | Path | None = None, device: str = "auto") -> Model:
    """A bundled model by its name, or a model file; None is the best bundled model."""
    return Model(model_info(name_or_path), pick_device(device))
