"""Finding the points under the cursor or inside an outline: all of them, whether drawn yet or not."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from pointviewer import paging
from pointviewer.geometry.blocks import BLOCK, BLOCK_BITS, PointIndex
from pointviewer.progress import Progress, in_chunks, silent
from pointviewer.selection.occlusion import FrontSurface, influence_pixels
from pointviewer.selection.outlines import Outline, Pixel
from pointviewer.selection.projection import BlockFootprints, Projection

PICK_SLACK = 6.0  # pixels beside a point that still count as on it
_BATCH_BLOCKS = 16


@dataclass
class Selector:
    """One cloud as one view shows it. Results are ranks, paged if they are many."""

    index: PointIndex
    projection: Projection
    footprints: BlockFootprints
    visible: Callable[[np.ndarray], np.ndarray] | None = None  # ranks -> bool

    def workload(self, outline: Outline) -> int:
        """At most how many points `select` will return."""
        return BLOCK * int(self.footprints.touching(*outline.bounds()).sum())

    def select(self, outline: Outline, front_only: bool, progress: Progress = silent) -> np.ndarray:
        low, high = outline.bounds()
        # What lies off the screen is left alone, except on a side where the outline has no end.
        low = np.where(np.isinf(low), low, np.maximum(low, 0))
        high = np.where(
            np.isinf(high), high, np.minimum(high, (self.projection.width, self.projection.height))
        )
        if (low > high).any():
            return np.empty(0, np.int32)
        surface = self._front_surface(low, high, progress) if front_only else None
        blocks = self._blocks_near(low, high)

        def found() -> Iterator[np.ndarray]:
            for ranks, x, y, depth in self._points_near(blocks, low, high, progress=progress):
                chosen = outline.contains(x, y)
                if surface:
                    x, y, depth = x[chosen], y[chosen], depth[chosen]
                    chosen[chosen] = surface.holds(x, y, depth, self.projection.pixels_per_unit(depth))
                yield ranks[chosen]

        return paging.joined(found(), BLOCK * len(blocks), np.int32)

    def pick(self, at: Pixel, drawn_radius: Callable[[np.ndarray], np.ndarray]) -> int | None:
        """The point drawn at the cursor, else the closest one. `drawn_radius` maps depths to pixels."""
        center, nearest = np.array(at), self.footprints.nearest
        margin = drawn_radius(nearest)
        blocks = self._blocks_near(center, center, margin)
        blocks = blocks[np.argsort(nearest[blocks])]
        best: tuple[float, int] | None = None
        for part in in_chunks(len(blocks), _BATCH_BLOCKS):
            if best and best[0] < nearest[blocks[part.start]]:
                break
            for ranks, x, y, depth in self._points_near(np.sort(blocks[part]), center, center, margin):
                covering = np.hypot(x - at[0], y - at[1]) <= drawn_radius(depth)
                best = _least(best, depth[covering], ranks[covering])
        if best is None:
            margin = margin + PICK_SLACK
            blocks = self._blocks_near(center, center, margin)
            for ranks, x, y, depth in self._points_near(blocks, center, center, margin):
                beside = np.hypot(x - at[0], y - at[1]) - drawn_radius(depth)
                best = _least(best, beside[beside <= PICK_SLACK], ranks[beside <= PICK_SLACK])
        return best[1] if best else None

    def _front_surface(self, low: np.ndarray, high: np.ndarray, progress: Progress) -> FrontSurface:
        surface = FrontSurface(low, high)
        spacing, scale = self.index.spacing, self.projection.pixels_per_unit
        margin = influence_pixels(spacing * scale(self.footprints.nearest))
        blocks = self._blocks_near(low, high, margin)
        for ranks, x, y, depth in self._points_near(blocks, low, high, margin, progress):
            surface.add(x, y, depth, spacing[ranks >> BLOCK_BITS] * scale(depth))
        return surface

    def _blocks_near(self, low: np.ndarray, high: np.ndarray, margin: np.ndarray | float = 0.0) -> np.ndarray:
        return np.flatnonzero(self.footprints.touching(low, high, margin)).astype(np.int32)

    def _points_near(
        self,
        blocks: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
        margin: np.ndarray | float = 0.0,
        progress: Progress = silent,
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """Chunks of ranks, x, y and depth of the visible points in the rectangle or their block's margin."""
        margins = np.broadcast_to(margin, len(self.index.low))
        for part in in_chunks(len(blocks), _BATCH_BLOCKS, progress, "Selecting"):
            batch = blocks[part]
            ranks: np.ndarray = (batch[:, None] * BLOCK + np.arange(BLOCK, dtype=np.int32)).ravel()
            ranks = ranks[: np.searchsorted(ranks, len(self.index))]
            x, y, depth = self.projection.project(self.index.positions.take(ranks, axis=0))
            (left, top), (right, bottom) = low - margins[batch].max(), high + margins[batch].max()
            kept = np.flatnonzero((x >= left) & (x <= right) & (y >= top) & (y <= bottom))
            if self.visible:
                kept = kept[self.visible(ranks[kept])]
            yield ranks[kept], x[kept], y[kept], depth[kept]


def _least(best: tuple[float, int] | None, values: np.ndarray, ranks: np.ndarray) -> tuple[float, int] | None:
    """The least value so far, with its rank."""
    if not len(values):
        return best
    candidate = float(values.min()), int(ranks[values.argmin()])
    return min(best or candidate, candidate)
