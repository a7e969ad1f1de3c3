"""Finding the points under the cursor or inside an outline: all of them, whether drawn yet or not."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from pointviewer.geometry.blocks import BLOCK, BLOCK_BITS, CHUNK, PointIndex
from pointviewer.progress import Progress, silent
from pointviewer.selection.occlusion import FrontSurface, influence_pixels
from pointviewer.selection.outlines import Outline, Pixel
from pointviewer.selection.projection import BlockFootprints, Projection

PICK_SLACK = 6.0  # pixels beside a point that still count as on it


@dataclass
class Selector:
    """One cloud as one view shows it. Results are ranks."""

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
        found = [np.empty(0, np.int32)]
        for ranks, x, y, depth in self._points_near(low, high, progress=progress):
            chosen = outline.contains(x, y)
            if surface:
                x, y, depth = x[chosen], y[chosen], depth[chosen]
                chosen[chosen] = surface.holds(x, y, depth, self.projection.pixels_per_unit(depth))
            found.append(ranks[chosen])
        return np.concatenate(found)

    def pick(self, at: Pixel, drawn_radius: Callable[[np.ndarray], np.ndarray]) -> int | None:
        """The point drawn at the cursor, else the closest one. `drawn_radius` maps depths to pixels."""
        center = np.array(at)
        margin = drawn_radius(self.footprints.nearest) + PICK_SLACK
        best: tuple[bool, float, int] | None = None
        for ranks, x, y, depth in self._points_near(center, center, margin):
            beside = np.hypot(x - at[0], y - at[1]) - drawn_radius(depth)
            covering = beside <= 0
            order = np.where(covering, depth, np.inf) if covering.any() else beside
            if len(order) and beside[winner := order.argmin()] <= PICK_SLACK:
                candidate = (not covering[winner], float(order[winner]), int(ranks[winner]))
                best = min(best or candidate, candidate)
        return best[2] if best else None

    def _front_surface(self, low: np.ndarray, high: np.ndarray, progress: Progress) -> FrontSurface:
        surface = FrontSurface(low, high)
        spacing, scale = self.index.spacing, self.projection.pixels_per_unit
        margin = influence_pixels(spacing * scale(self.footprints.nearest))
        for ranks, x, y, depth in self._points_near(low, high, margin, progress):
            surface.add(x, y, depth, spacing[ranks >> BLOCK_BITS] * scale(depth))
        return surface

    def _points_near(
        self, low: np.ndarray, high: np.ndarray, margin: np.ndarray | float = 0.0, progress: Progress = silent
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """Chunks of ranks, x, y and depth of the visible points in the rectangle or their block's margin."""
        blocks = np.flatnonzero(self.footprints.touching(low, high, margin)).astype(np.int32)
        margins = np.broadcast_to(margin, len(self.index.low))
        step = CHUNK // BLOCK // 4
        for start in range(0, len(blocks), step):
            progress("Selecting", start / len(blocks))
            batch = blocks[start : start + step]
            ranks: np.ndarray = (batch[:, None] * BLOCK + np.arange(BLOCK, dtype=np.int32)).ravel()
            ranks = ranks[: np.searchsorted(ranks, len(self.index))]
            x, y, depth = self.projection.project(self.index.positions.take(ranks, axis=0))
            (left, top), (right, bottom) = low - margins[batch].max(), high + margins[batch].max()
            kept = np.flatnonzero((x >= left) & (x <= right) & (y >= top) & (y <= bottom))
            if self.visible:
                kept = kept[self.visible(ranks[kept])]
            yield ranks[kept], x[kept], y[kept], depth[kept]
