"""A trained scene model, ready to label clouds of any size."""

import zlib

import numpy as np
import torch

from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.sampling import sample_points, surrounds_scanner
from pointviewer.progress import Progress, in_chunks, portion, silent
from pointviewer.project.scripts import remember_prediction
from pointviewer.segmentation.catalog import ModelInfo, scene_design
from pointviewer.segmentation.hints import Hints
from pointviewer.segmentation.parts.axes import poses_with
from pointviewer.segmentation.scenes.correction import FEATURE_STEP, Encoding
from pointviewer.segmentation.scenes.heights import REACH
from pointviewer.segmentation.scenes.kinds import AIRBORNE, STREET, WORDS, kind_of
from pointviewer.segmentation.scenes.network import FEATURES, load_network
from pointviewer.segmentation.scenes.scene import Scene, scene_of, spacing_of, turn_upright
from pointviewer.segmentation.scenes.tiles import run_tiles, unit_of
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
        return REACH * max(self.design.voxel, spacing)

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
        given, values = Hints.checked(hints, cloud), np.array(self.classes.values)
        scene, _, voxels = scene_of(cloud, self.design.voxel, turn_upright(up), portion(progress, 0, 0))
        labels, confidence = np.empty(0, np.int32), np.empty(0, np.float32)
        if len(scene):
            encoding = self.encode(scene, cloud.name, portion(progress, 0, 0.9))
            classes, confidence = encoding.classes, encoding.confidence
            if (usable := voxels[given.rows] >= 0).any():
                values = np.append(values, np.setdiff1d(given.labels, values))
                hinted = class_indices(given.labels[usable], values.tolist())
                classes, confidence = encoding.corrected(
                    voxels[given.rows[usable]], hinted, portion(progress, 0.9, 1)
                )
            labels = values.astype(np.int32)[classes]
        # Voxel -1, that of a row that is not finite, reads the last entry.
        labels = np.append(labels, np.int32(self.classes.unlabeled[0]))[voxels]
        confidence = np.append(confidence, np.float32(0))[voxels]
        labels[given.rows], confidence[given.rows] = given.labels, 1
        remember_prediction(cloud, labels)
        return Prediction(labels, confidence)

    def forget(self) -> None:
        """Frees what is kept of the last cloud."""
        self._last = None

    def encode(self, scene: Scene, name: str, progress: Progress = silent) -> Encoding:
        """Of a scene that is not empty, and that messages call `name`."""
        checksum, last = 0, self._last
        for chunk in in_chunks(len(scene)):
            checksum = zlib.crc32(
                scene.measured[chunk].tobytes(), zlib.crc32(scene.points[chunk].tobytes(), checksum)
            )
        if last and last[0] == checksum:
            return last[1]
        self._last = last = None
        unit, count, head = unit_of(scene, self.design.voxel), len(scene), self._network.head
        classes, confidence = np.empty(count, np.uint8), np.empty(count, np.float32)
        features = np.empty((count, FEATURES), np.int8)

        def fill(device: torch.device) -> None:
            for rows, logits, described in run_tiles(self._network_on(device), scene, unit, progress):
                chances, likeliest = logits.T.contiguous().softmax(dim=0).max(dim=0)
                classes[rows], confidence[rows] = likeliest.numpy(), chances.numpy()
                features[rows] = described.div_(FEATURE_STEP).round_().clamp_(-127, 127).numpy()

        self._device.run(fill, name)
        encoding = Encoding(
            scene.points / unit, classes, confidence, features, (head.weight.numpy().T, head.bias.numpy())
        )
        self._last = checksum, encoding
        return encoding
