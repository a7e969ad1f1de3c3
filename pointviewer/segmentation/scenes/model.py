"""A trained scene model, ready to label clouds of any size."""

import zlib
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from pointviewer import paging
from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.geometry.cells import for_rows
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.sampling import sample_points, surrounds_scanner
from pointviewer.progress import Progress, in_chunks, portion, silent
from pointviewer.segmentation.catalog import ModelInfo, scene_design
from pointviewer.segmentation.hints import Hints
from pointviewer.segmentation.parts.axes import poses_with
from pointviewer.segmentation.scenes.correction import FEATURE_STEP, Encoding
from pointviewer.segmentation.scenes.heights import REACH
from pointviewer.segmentation.scenes.kinds import AIRBORNE, STREET, WORDS, kind_of
from pointviewer.segmentation.scenes.network import FEATURES, load_network
from pointviewer.segmentation.scenes.scene import Scene, scene_of, spacing_of, turn_upright
from pointviewer.segmentation.scenes.tiles import ChooseTiles, run_tiles, unit_for, unit_of
from pointviewer.segmentation.scores import class_indices
from pointviewer.segmentation.segmenter import GivenHints, Prediction
from pointviewer.training.devices import Device, copies_by_device


class SceneModel:
    """A scene model, as a Segmenter. Hints may have labels that it does not know."""

    def __init__(self, info: ModelInfo, device: Device) -> None:
        self.info, self.name, self.classes, self._device = info, info.name, info.classes, device
        self.design = scene_design(info)
        self._network = network = load_network(info.path)[0].requires_grad_(False)
        self._network_on = copies_by_device(network)
        # Kept so that one fix after another on the same cloud does not run the network again.
        self._last: tuple[int, Encoding] | None = None

    @property
    def device_label(self) -> str:
        return self._device.label

    def misfit(self, cloud: PointCloud, up: str | None = None) -> str | None:
        """Why the cloud is unlike the scenes that this was trained on, as a clause; None if it fits."""
        require_clouds(cloud)
        if kind_of(cloud, turn_upright(up)) in self.design.kinds:
            return None
        return f"it does not look like {' or '.join(WORDS.get(kind, kind) for kind in self.design.kinds)}"

    def reach(self, cloud: PointCloud, up: str | None = None) -> float:
        """How many meters of the neighboring tiles count for its labels; 0 if it is no tile of a map."""
        turn, sample = turn_upright(up), sample_points(cloud.points, 60_000)
        if kind_of(cloud, turn) not in (AIRBORNE, STREET) or surrounds_scanner(sample @ turn):
            return 0.0
        spacing = spacing_of(sample * meters_per_unit(cloud) @ turn) * (len(sample) / len(cloud)) ** 0.5
        return REACH * unit_for(spacing, self.design.voxel)

    def predict(
        self,
        cloud: PointCloud,
        hints: GivenHints | None = None,
        *,
        up: str | None = None,
        forward: str | None = None,
        progress: Progress = silent,
    ) -> Prediction:
        """A label and a confidence for every point. Hinted points keep theirs, and their regions follow.

        `up`, "+x" to "-z", is +z unless stated. `forward` makes no difference to a scene.
        """
        require_clouds(cloud)
        poses_with(up, forward)
        given = Hints.checked(hints, cloud)
        values = [
            *self.classes.values,
            *(value for value in given.values() if value not in self.classes.values),
        ]
        scene, _, voxels = scene_of(cloud, self.design.voxel, turn_upright(up), portion(progress, 0, 0.05))
        classes, confidence = np.empty(0, np.uint8), np.empty(0, np.float32)
        if len(scene):
            # A long cloud's features would fill the disk, and Smart fix works on a part of it.
            keep = bool(len(given.rows)) or not paging.is_long(len(cloud))
            encoding = self.encode(scene, cloud.name, portion(progress, 0.05, 0.95), keep)
            classes, confidence = encoding.classes, encoding.confidence
            if len(given.rows):
                classes, confidence = encoding.corrected(
                    _hinted_voxels(given, voxels, values), portion(progress, 0.95, 1)
                )
        labels = paging.computed(len(classes), lambda part: np.array(values, np.int32)[classes[part]])
        return given.prediction(
            cloud, for_rows(labels, voxels, self.classes.unlabeled[0]), for_rows(confidence, voxels, 0)
        )

    def forget(self) -> None:
        """Frees what is kept of the last cloud."""
        self._last = None

    def encode(self, scene: Scene, name: str, progress: Progress = silent, keep: bool = True) -> Encoding:
        """Of a scene that is not empty, and that messages call `name`. Features are there only to `keep`."""
        checksum, last = 0, self._last
        for chunk in in_chunks(len(scene)):
            checksum = zlib.crc32(
                scene.measured[chunk].tobytes(), zlib.crc32(scene.points[chunk].tobytes(), checksum)
            )
        if last and last[0] == checksum:
            return last[1]
        self._last = last = None
        unit, count, head = unit_of(scene, self.design.voxel), len(scene), self._network.head
        zeros = partial(paging.zeros, long=paging.is_paged(scene.points))
        classes, confidence = zeros(count, np.uint8), zeros(count, np.float32)
        features = zeros((count * keep, FEATURES), np.int8)

        def fill(device: torch.device) -> None:
            for rows, logits, described in run_tiles(self._network_on(device), scene, unit, progress):
                chances, likeliest = logits.T.contiguous().softmax(dim=0).max(dim=0)
                paging.put(classes, rows, likeliest.numpy())
                paging.put(confidence, rows, chances.numpy())
                if keep:
                    paging.put(features, rows, _in_steps(described))

        self._device.run(fill, name)
        weights = head.weight.numpy().T, head.bias.numpy()
        encoding = Encoding(scene.points, unit, classes, confidence, features, weights)
        self._last = (checksum, encoding) if keep else None
        return encoding

    def features(
        self, scene: Scene, progress: Progress = silent, choose: ChooseTiles = list
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Those of `encode`, worked out on the CPU and not kept: some neighboring voxels at a time."""
        unit, network = unit_of(scene, self.design.voxel), self._network_on(torch.device("cpu"))
        for voxels, _, described in run_tiles(network, scene, unit, progress, choose):
            yield voxels, _in_steps(described)


def _in_steps(features: torch.Tensor) -> np.ndarray:
    return features.div_(FEATURE_STEP).round_().clamp_(-127, 127).to(torch.int8).numpy()


def _hinted_voxels(
    given: Hints, voxels: np.ndarray, values: list[int]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """In chunks, with the places of their labels among `values`."""
    for part in in_chunks(len(given.rows)):
        hinted = paging.take(voxels, given.rows[part])
        yield hinted[hinted >= 0], class_indices(given.labels[part][hinted >= 0], values)
