"""What the network sees: a sample that is fine near the first click and ever coarser farther away."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pointviewer.geometry.neighbors import kd_tree, nearest

NEIGHBORS = 9
BLENDED = 3
# Each level of the network keeps the first points of the level below, one in this many.
_THINNING = 3.5
_LEVELS = 3


@dataclass
class Crop:
    """Points in order of importance, relative to the first click and in units of the crop's radius."""

    rows: np.ndarray
    points: np.ndarray
    neighbors: list[np.ndarray]  # for each level, the nearest in that level; the first is the point itself
    parents: list[np.ndarray]  # for each level but the last, the nearest in the next

    @classmethod
    def around(
        cls, offsets: np.ndarray, sizes: np.ndarray, clicks: Sequence[int], radius: float, count: int
    ) -> "Crop":
        """`offsets` are from the first click. About half of the `count` points fall within `radius`."""
        importance = sizes / (np.einsum("ij,ij->i", offsets, offsets) + np.float32(radius**2))
        importance[list(clicks)] = 0
        count = max(0, min(count - len(clicks), int(np.count_nonzero(importance))))
        rows = np.argpartition(-importance, count)[:count]
        rows = np.r_[clicks[:1], rows[np.argsort(-importance[rows])], clicks[1:]].astype(np.intp)
        points = (offsets.take(rows, axis=0) / radius).astype(np.float32)
        levels = [points[: int(np.ceil(len(points) / _THINNING**level))] for level in range(_LEVELS)]
        trees = [kd_tree(level) for level in levels]
        neighbors = [_widened(nearest(tree, tree.data, NEIGHBORS)[1], NEIGHBORS) for tree in trees]
        parents = [nearest(tree, level, BLENDED)[1] for tree, level in zip(trees[1:], levels, strict=False)]
        return cls(rows, points, neighbors, parents)

    def places_of(self, rows: Sequence[int]) -> list[int]:
        return [int(np.argmax(self.rows == row)) for row in rows]


def _widened(rows: np.ndarray, count: int) -> np.ndarray:
    """For a cloud of very few points, whose neighborhoods repeat their last."""
    return rows[:, np.arange(count).clip(max=rows.shape[1] - 1)]
