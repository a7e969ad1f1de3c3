"""Select by shape: the piece, smooth surface or plane around a clicked point, at every tolerance at once."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.geometry.blocks import PointIndex
from pointviewer.geometry.cells import deal
from pointviewer.geometry.sampling import voxel_sample
from pointviewer.progress import Progress, in_chunks, portion, silent
from pointviewer.selection.growth import NEVER, STEPS, Growth
from pointviewer.selection.surfaces import find_surfaces
from pointviewer.selection.vicinity import Vicinity

MAX_VOXELS = 400_000
# In a long cloud a region stays within so many meters of the click, or so many of the nearest points.
NEARBY_METERS, NEARBY_POINTS = 80, 500_000
_NEARBY_VOXELS = 120_000  # fewer, since clicks elsewhere have to wait for them again


class Shape(StrEnum):
    """What is grown from a click."""

    PIECE = "piece"
    SURFACE = "surface"
    PLANE = "plane"


_WORDING = {
    Shape.PIECE: "gaps up to {}",
    Shape.SURFACE: "bends up to {}°",
    Shape.PLANE: "within {} of the plane",
}


@dataclass
class Region:
    """The points that a click selects, at every tolerance."""

    shape: Shape
    limits: np.ndarray  # (STEPS + 1,) the gap, angle or distance that each step allows
    indices: np.ndarray  # the points, in the order in which they join
    counts: np.ndarray  # (STEPS + 1,) how many have joined at each step

    def at(self, tolerance: float) -> np.ndarray:
        """Indices of the points selected at a tolerance from 0 to 1: a read-only view, not sorted."""
        return self.indices[: self.counts[_step(tolerance)]]

    def describe(self, tolerance: float) -> str:
        limit = np.format_float_positional(self.limits[_step(tolerance)], 2, fractional=False, trim="-")
        return _WORDING[self.shape].format(limit)


class RegionFinder:
    """Built once for (N, 3) points, which it keeps and which must not change."""

    def __init__(self, points: np.ndarray, progress: Progress = silent, voxels: int | None = None) -> None:
        self._points = points
        self._sample = voxel_sample(points, voxels or MAX_VOXELS, portion(progress, 0, 0.3))
        if not len(self._sample):
            raise PointViewerError("nothing to select: no point has finite coordinates")
        self._surfaces = find_surfaces(self._sample.points, portion(progress, 0.3, 1))

    def grow(
        self, seed: int, shape: Shape, usable: np.ndarray | None = None, progress: Progress = silent
    ) -> Region:
        """The region around point `seed`. It neither holds nor crosses points that are not `usable`."""
        shape = Shape(shape)
        owner = self._sample.owner
        if not 0 <= seed < len(owner) or owner[seed] < 0:
            raise PointViewerError(f"cannot select from point {seed}: there is no such point with a position")
        # One more entry than the sample has: owner -1, a row that is not finite, reads it.
        is_open = np.full(len(self._sample) + 1, usable is None)
        if usable is not None:
            for chunk in in_chunks(len(owner)):
                is_open[owner[chunk][usable[chunk]]] = True
        is_open[-1] = False

        growth = Growth(self._sample.points, self._surfaces, owner[seed], is_open, portion(progress, 0, 0.7))
        grow = {Shape.PIECE: growth.piece, Shape.SURFACE: growth.surface, Shape.PLANE: growth.plane}[shape]
        grown = grow()

        joins_at, counts = paging.zeros(len(owner), np.uint8), np.zeros(NEVER + 1, np.intp)
        for chunk in in_chunks(len(owner)):
            progress("Selecting", 0.7 + 0.3 * chunk.start / len(owner))
            steps = grown.steps[owner[chunk]]
            if grown.plane is not None:
                # Measured for each point, so that a plane's edge is sharper than the voxels of a large cloud.
                near = np.flatnonzero(steps < NEVER)
                distances = grown.plane.distances(self._points[chunk][near] - self._sample.center)
                steps[near] = np.maximum(steps[near], np.searchsorted(grown.limits, distances))
            if chunk.start <= seed < chunk.stop:
                steps[seed - chunk.start] = 0
            joins_at[chunk] = steps = steps if usable is None else np.where(usable[chunk], steps, NEVER)
            counts += np.bincount(steps[steps < NEVER], minlength=len(counts))
        indices, tops = paging.zeros(counts.sum(), np.int32), counts.cumsum() - counts
        for chunk in in_chunks(len(owner)):
            joining = np.flatnonzero(joins_at[chunk] < NEVER)
            order, places = deal(joins_at[chunk][joining], tops)
            paging.put(indices, places, chunk.start + joining[order])
        indices.flags.writeable = False
        return Region(shape, grown.limits, indices, tops[:NEVER])


class RegionsByRank:
    """Grows regions in an index, and keeps what it has prepared for the last click."""

    def __init__(self, index: PointIndex) -> None:
        self._index = index
        self._whole: RegionFinder | None = None
        self._nearby: RegionFinder | None = None
        self._vicinity: Vicinity | None = None

    def grow(
        self, rank: int, shape: Shape, usable: np.ndarray | None, up: np.ndarray, progress: Progress = silent
    ) -> Region:
        """As `RegionFinder.grow`."""
        index, near, finder = self._index, self._vicinity, self._nearby
        if paging.is_long(len(index)) and not (near and near.serves(index, rank)):
            self._nearby = finder = None
            self._vicinity = near = Vicinity.around(index, rank, up, NEARBY_METERS, NEARBY_POINTS)
        if near is None or 2 * len(near.ranks) > len(index):
            self._whole = self._whole or RegionFinder(index.positions, progress)
            return self._whole.grow(rank, shape, usable)
        ranks = near.ranks
        self._nearby = finder = finder or RegionFinder(
            paging.take(index.positions, ranks), progress, _NEARBY_VOXELS
        )
        usable = None if usable is None else paging.take(usable, ranks)
        region = finder.grow(bisect_left(ranks, rank), shape, usable)
        return replace(region, indices=paging.take(ranks, region.indices))


def _step(tolerance: float) -> int:
    return round(min(max(tolerance, 0), 1) * STEPS)
