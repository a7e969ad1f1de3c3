"""A sequence as the algorithms see it: sweeps in one upright world, in meters."""

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, cast

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.geometry.blocks import build_index
from pointviewer.geometry.boxes import level_axes
from pointviewer.geometry.level import usual_up
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.rigid import compose
from pointviewer.project.sequence import Sequence
from pointviewer.segmentation.loading import load_model
from pointviewer.segmentation.scenes.kinds import STREET, kind_of
from pointviewer.segmentation.scenes.scene import scene_of
from pointviewer.segmentation.spread.fields import measured_fields
from pointviewer.sequences.appearance import describe
from pointviewer.sequences.sweep import Sweep

if TYPE_CHECKING:
    from pointviewer.segmentation.scenes.model import SceneModel

_MIN_UPRIGHTNESS = np.cos(np.radians(50))
_HEADING_FRAMES, _MIN_TRAVEL = 5, 0.5


class Drive:
    """Keeps only the latest few sweeps. Raises PointViewerError if the sequence has no poses."""

    def __init__(self, sequence: Sequence, kept_sweeps: int = 3, reference: int = 0) -> None:
        """The `reference` frame shows what is up, and what the scanner measures."""
        self.sequence, self._reference = sequence, reference
        cloud = sequence.scan(reference).cloud
        up = sequence.pose(reference)[:3, :3] @ (
            usual_up(build_index(cloud)) if cloud.finite_mask().any() else (0, 0, 1)
        )
        # A world with z up knows better than a sensor that is mounted aslant.
        self.up = np.array([0.0, 0.0, 1.0]) if up[2] > _MIN_UPRIGHTNESS else up / np.linalg.norm(up)
        self._upright = compose(level_axes(self.up) * meters_per_unit(cloud), np.zeros(3))
        self._scales = {name: np.abs(values).mean() or 1 for name, values in _measured(cloud).items()}
        self.sweep, self.features = lru_cache(kept_sweeps)(self._read), lru_cache(1)(self._describe)

    def __len__(self) -> int:
        return len(self.sequence)

    def pose(self, frame: int) -> np.ndarray:
        """(4, 4), from the file's coordinates into those of the sweeps."""
        return self._upright @ self.sequence.pose(frame)

    def heading(self, frame: int) -> np.ndarray:
        """(3,): the level direction of travel; at rest, that in which the sensor comes and goes."""
        span = _HEADING_FRAMES
        while span < 2 * len(self) + _HEADING_FRAMES:
            ends = np.clip([frame - span, frame + span], 0, len(self) - 1)
            way = (self._origin(ends[1]) - self._origin(ends[0])) * (1, 1, 0)
            if (length := np.linalg.norm(way)) > _MIN_TRAVEL:
                return way / length
            span *= 2
        return np.array([1.0, 0.0, 0.0])

    def _origin(self, frame: int) -> np.ndarray:
        return (self._upright @ self.sequence.sensor_pose(frame))[:3, 3]

    def _describe(self, frame: int) -> np.ndarray:
        """(M, F) of the sweep's voxels, by which the user's classes are learned."""
        sweep = self.sweep(frame)
        features = describe(sweep, self.heading(frame))
        if (model := self._street_model) is None:
            return features
        cloud = self.sequence.scan(frame).cloud
        scene, _, voxels = scene_of(cloud, model.design.voxel)
        return np.hstack([features, model.encode(scene, cloud.name).features[voxels[sweep.rows]]])

    @cached_property
    def _street_model(self) -> "SceneModel | None":
        """What it has learned of streets helps to tell classes apart, also ones that it does not know."""
        if kind_of(self.sequence.scan(self._reference).cloud) != STREET:
            return None
        return cast("SceneModel", load_model("street", "cpu"))

    def _read(self, frame: int) -> Sweep:
        cloud = self.sequence.scan(frame).cloud
        measurements = np.zeros((len(cloud), len(self._scales)), np.float32)
        for column, (name, scale) in zip(measurements.T, self._scales.items(), strict=True):
            column += np.nan_to_num(_field(cloud, name) / scale).clip(-1e3, 1e3)
        return Sweep(cloud.points, self.pose(frame), self._origin(frame), measurements)


_COLORS = ("#green", "#red", "#blue")


def _measured(cloud: PointCloud) -> dict[str, np.ndarray]:
    """The brightness comes first."""
    names = sorted(measured_fields(cloud), key=lambda name: "return" in name.lower())
    return {
        name: np.nan_to_num(_field(cloud, name)) for name in (*names, *_COLORS * (cloud.colors is not None))
    }


def _field(cloud: PointCloud, name: str) -> np.ndarray:
    if name in _COLORS and cloud.colors is not None:
        return cloud.colors[:, (1, 0, 2)[_COLORS.index(name)]].astype(float)
    return cloud.fields.get(name, np.zeros(len(cloud))).astype(float)
