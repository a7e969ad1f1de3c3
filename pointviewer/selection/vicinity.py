"""The part of a large cloud that a click works on."""

from dataclasses import dataclass

import numpy as np

from pointviewer import paging
from pointviewer.geometry.blocks import BLOCK, PointIndex
from pointviewer.progress import in_chunks

# Within this share of its radius, a further click takes the same vicinity, and what was prepared for it.
_SHARED = 0.25


@dataclass(eq=False)
class Vicinity:
    """The points of an index within a `radius` of a `center`, seen from above."""

    center: np.ndarray
    radius: float
    level: np.ndarray  # (3,) 0 for the axis that is up, and 1 for the others
    ranks: np.ndarray  # ascending

    @classmethod
    def around(cls, index: PointIndex, rank: int, up: np.ndarray, radius: float, count: int) -> "Vicinity":
        """Its radius grows beyond `radius` until it holds `count` points."""
        center, level = index.positions[rank].astype(float), np.arange(3) != abs(up).argmax()
        beyond = np.array([index.low - center, center - index.high]) * level
        nearest, farthest = (np.linalg.norm(gaps, axis=1) for gaps in (beyond.max(0).clip(0), beyond.min(0)))
        radius = max(radius, np.sort(farthest)[: count // BLOCK + 1][-1])
        blocks = np.flatnonzero(nearest <= radius)

        def ranks_in(part: slice) -> np.ndarray:
            ranks = index.ranks_in(blocks[part])
            offsets = (paging.take(index.positions, ranks) - center) * level
            return ranks[np.einsum("ij,ij->i", offsets, offsets) <= (1.0001 * radius) ** 2]

        ranks = paging.joined(map(ranks_in, in_chunks(len(blocks), 32)), len(index), np.int32)
        return cls(center, radius, level, ranks)

    def serves(self, index: PointIndex, rank: int) -> bool:
        distance = np.linalg.norm((index.positions[rank] - self.center) * self.level)
        return len(self.ranks) == len(index) or bool(distance <= _SHARED * self.radius)
