"""An object that is being followed: its shape, its place and its motion."""

from dataclasses import dataclass, field

import numpy as np

from pointviewer.geometry.rigid import turn_about_z
from pointviewer.geometry.voxels import first_rows
from pointviewer.labeling.objects import ObjectKey
from pointviewer.sequences.range_image import RangeImage
from pointviewer.sequences.sweep import Sweep

_MIN_WAY = 0.25
_MIN_VEHICLE_SPEED = 0.25


@dataclass(eq=False)
class Target:
    """An object that is being followed. Its points are where it was last expected."""

    key: ObjectKey
    shape: np.ndarray  # (K, 3) what has been seen of it lately
    last_seen: np.ndarray  # (L, 3)
    first_image: RangeImage  # of the frame in which it was given
    first_seen: np.ndarray
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))
    way: np.ndarray = field(default_factory=lambda: np.zeros(3))  # from where it was first given
    moves: bool = False
    age: int = 0  # frames since it was given
    sightings: int = 0
    missed: int = 0

    @property
    def has_left(self) -> bool:
        """A parked car may seem to move for a while, but gets nowhere."""
        return bool(np.hypot(*self.way[:2]) > _MIN_WAY)

    def shift(self, offset: np.ndarray, yaw: float = 0) -> None:
        self.way = self.way + offset
        pivot = self.last_seen.mean(axis=0)
        self.shape, self.last_seen = (
            (points - pivot) @ turn_about_z(yaw).T + pivot + offset for points in (self.shape, self.last_seen)
        )

    def in_lane(self, points: np.ndarray) -> np.ndarray:
        """(K,) bool: whether these lie straight ahead of a vehicle or behind it, and hardly above."""
        if (speed := np.hypot(*self.velocity[:2])) < _MIN_VEHICLE_SPEED:
            return np.zeros(len(points), bool)
        axes = np.array([np.cross((0, 0, 1), self.velocity) / speed, (0, 0, 1)]).T
        own, placed = self.shape @ axes, points @ axes
        return ((placed > own.min(axis=0) - 0.1) & (placed < np.add(own.max(axis=0), (0.1, 0.5)))).all(axis=1)

    def see(self, sweep: Sweep, voxels: np.ndarray) -> None:
        self.sightings += 1
        self.last_seen = sweep.points[voxels]
        # What the beams pass through now was never the object's, or is smeared by small errors.
        shape = np.concatenate([self.last_seen, self.shape[~sweep.image.passes(self.shape)]])
        kept = np.sort(first_rows(shape, 0.1))
        self.shape = shape[kept[: 3 * len(voxels) + 200] if self.moves else kept]
