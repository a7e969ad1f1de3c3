"""Boxes at any angle that limit what is shown and changed: the clipping box, and a profile's section."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pointviewer.geometry.blocks import BLOCK, PointIndex

UNBOUNDED = np.array([[-np.inf] * 3, [np.inf] * 3])
_SAMPLED_TOGETHER = 8  # points of a block at least, since each block may be a read from the disk


@dataclass(frozen=True, eq=False)
class Volume:
    """All that lies between two limits along each of three axes. A limit may be infinite."""

    axes: np.ndarray  # (3, 3) unit vectors as rows
    limits: np.ndarray  # (2, 3) lowest and highest along each

    def contains(self, positions: np.ndarray) -> np.ndarray:
        """(N, 3) -> (N,) bool."""
        along = self.axes.astype(positions.dtype) @ positions.T
        low, high = self.limits.astype(positions.dtype)[..., None]
        return ((along >= low) & (along <= high)).all(axis=0)

    def before(self, placement: np.ndarray) -> "Volume":
        """For positions that `placement` (4, 4) has yet to move into the scene."""
        return Volume(self.axes @ placement[:3, :3], self.limits - self.axes @ placement[:3, 3])

    def touches(self, index: PointIndex) -> np.ndarray:
        """(blocks,) bool: those that may have points inside."""
        low, high = block_extents(index, self.axes)
        return ((high >= self.limits[0]) & (low <= self.limits[1])).all(axis=1)


def block_extents(index: PointIndex, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest that each block can reach along `axes`: (blocks, 3) each."""
    rising, falling = axes.clip(min=0).T, axes.clip(max=0).T
    return index.low @ rising + index.high @ falling, index.high @ rising + index.low @ falling


def blocks_within(index: PointIndex, volumes: list[Volume]) -> np.ndarray:
    """(blocks,) bool: those that touch every volume."""
    return np.all([np.ones(len(index.low), bool), *(volume.touches(index) for volume in volumes)], axis=0)


def sample_blocks(index: PointIndex, blocks: np.ndarray, count: int) -> np.ndarray:
    """About `count` ranks spread evenly over the blocks that a mask names."""
    blocks = np.flatnonzero(blocks)
    blocks = blocks[:: 1 + len(blocks) * _SAMPLED_TOGETHER // count]
    share = min(BLOCK, -(-count * BLOCK // max(index.sizes[blocks].sum(), 1)))
    return index.ranks_in(blocks, share)


@dataclass(frozen=True, eq=False)
class Section:
    """An upright slab of any height between two positions, seen with `start` on the left."""

    start: np.ndarray
    end: np.ndarray
    up: np.ndarray
    width: float

    @cached_property
    def length(self) -> float:
        return float(np.linalg.norm(np.cross(self.up, self.end - self.start)))

    @cached_property
    def axes(self) -> np.ndarray:
        """(3, 3): the directions along, ahead and up, as rows."""
        ahead = np.cross(self.up, self.end - self.start) / self.length
        return np.array([np.cross(ahead, self.up), ahead, self.up])

    @cached_property
    def volume(self) -> Volume:
        reach = np.array([[0, -self.width / 2, -np.inf], [self.length, self.width / 2, np.inf]])
        return Volume(self.axes, self.axes @ self.start + reach)

    def local(self, positions: np.ndarray) -> np.ndarray:
        """(..., 3): how far along, ahead and up from the start."""
        return (positions - self.start) @ self.axes.T

    def placed(self, local: np.ndarray) -> np.ndarray:
        """The reverse of `local`."""
        return self.start + local @ self.axes

    def cuts(self, corners: np.ndarray) -> bool:
        """Whether the slab reaches between these (N, 3) corners of a body."""
        ahead = self.local(corners)[:, 1]
        return bool(ahead.min() <= self.width / 2 and ahead.max() >= -self.width / 2)

    def rise(self, positions: np.ndarray) -> tuple[float, float]:
        """How far above the start the lowest and highest of these are, but for a few strays far off."""
        if not len(rises := self.local(positions)[:, 2]):
            return 0.0, 0.0
        low, high = np.quantile(rises, [0.002, 0.998])
        slack = max(high - low, self.length / 10)
        rises = rises[(rises >= low - slack) & (rises <= high + slack)]
        return float(rises.min()), float(rises.max())

    def stepped(self, direction: int) -> "Section":
        """One width ahead (+1) or back (-1), so that stepping passes over no point."""
        step = direction * self.width * self.axes[1]
        return replace(self, start=self.start + step, end=self.end + step)

    def has_points_beyond(self, index: PointIndex, direction: int) -> bool:
        """Whether stepping on in this direction will meet any."""
        limits, side = self.volume.limits.copy(), int(direction > 0)
        limits[1 - side, 1], limits[side, 1] = limits[side, 1], direction * np.inf
        beyond = Volume(self.axes, limits)
        blocks = np.flatnonzero(beyond.touches(index))
        return any(beyond.contains(index.positions[block * BLOCK :][:BLOCK]).any() for block in blocks)
