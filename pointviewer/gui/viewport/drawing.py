"""Which points of a cloud go into a picture, and in what order."""

import time
from collections.abc import Iterator

import numpy as np

from pointviewer.geometry.blocks import BLOCK, BLOCK_BITS
from pointviewer.gui.viewport.budget import batches, runs, share_out
from pointviewer.gui.viewport.buffers import Buffers, Sift
from pointviewer.gui.viewport.scene import PointItem
from pointviewer.gui.viewport.sieve import Sieve
from pointviewer.selection.screen import Selector

UNSIEVED_POINTS = 400_000  # with no more than these in view, every one is drawn
UNSIEVED_SAMPLE = 50_000  # the same for a moving frame in software
UNTHINNED_POINTS = 32_000_000  # with no more than these in view, every one goes through the sieve
POINTS_A_PIXEL = 16  # with more, this many for each pixel of a block's footprint
_NEW_POINTS = 500_000  # in a sample, beyond those at hand
_STEP_POINTS = 50_000
_GROUP_BITS = 6  # blocks are read in groups that lie together on the disk


class Drawing:
    """One item on its way into one picture: an even sample first, then what the sieve finds in the rest."""

    def __init__(
        self,
        item: PointItem,
        selector: Selector,
        budget: int,
        buffers: Buffers,
        sieve: Sieve,
        palette: np.ndarray,
    ) -> None:
        self.item, self._selector, self._buffers, self._sieve = item, selector, buffers, sieve
        self._palette = palette
        self._screen = np.array([selector.projection.width, selector.projection.height])
        self._in_view = item.index.sizes * selector.footprints.touching(np.zeros(2), self._screen)
        self.points_in_view = int(self._in_view.sum())
        budget = min(budget, np.minimum(self._in_view, buffers.held(item)).sum() + _NEW_POINTS)
        self._sample = share_out(self._in_view, selector.footprints, self._screen, budget)
        self._sample_lacking = self._sample.copy()
        self._is_refined = False
        self._further = [np.empty(0, np.intp)]  # the ranks in the picture beyond the sample
        self._outdated = np.empty(0, np.intp)
        self._unseen: Iterator[np.ndarray] | None = None
        self.edited = np.zeros(len(self._sample), bool)  # blocks to draw again
        item.drawn[:] = 0

    @property
    def is_behind(self) -> bool:
        return bool(self._sample_lacking.any() or self.edited.any() or len(self._outdated))

    @property
    def is_finished(self) -> bool:
        return self._is_refined and not self.is_behind

    def begin(self, deadline: float, is_moving: bool) -> None:
        """Draws the sample. In software it is quicker to sift a large one first."""

        def sift(vertices: np.ndarray) -> np.ndarray:
            if not (shown := self.item.shows(vertices, self._palette)).all():
                vertices = vertices.compress(shown)
            return vertices.take(self._sieve.nearest(vertices["position"], self._selector.projection))

        sifts = is_moving and self._buffers.in_software and self._sample.sum() > UNSIEVED_SAMPLE
        self._draw_sample(deadline, sift if sifts else None)
        self._is_refined = not sifts and np.array_equal(self._sample, self._in_view)

    def catch_up(self, deadline: float) -> None:
        """With the sample and with the edits."""
        if self.edited.any():
            # The very points that the picture holds, or some would keep their old color.
            self._further = [further := np.concatenate(self._further)]
            self._sample_lacking[self.edited] = self._sample[self.edited]
            waiting = self._outdated[~self.edited[self._outdated >> BLOCK_BITS]]
            self._outdated = np.concatenate([further[self.edited[further >> BLOCK_BITS]], waiting])
            self.edited[:] = False
        self._draw_sample(deadline)
        self._buffers.draw_ranks(self.item, self._outdated[:_STEP_POINTS])
        self._outdated = self._outdated[_STEP_POINTS:]

    def refine(self, deadline: float, points_in_pane: int) -> None:
        self._unseen = self._unseen or self._rest(points_in_pane)
        found = [np.empty(0, np.intp)]
        for ranks in self._unseen:
            found.append(ranks)
            if time.perf_counter() > deadline or sum(map(len, found)) > _STEP_POINTS:
                break
        else:
            self._is_refined = True
        self._further.append(np.concatenate(found))
        self._buffers.draw_ranks(self.item, self._further[-1])

    def _draw_sample(self, deadline: float, sift: Sift | None = None) -> None:
        drawn = self._buffers.draw_sample(self.item, self._sample_lacking, deadline, sift)
        self._sample_lacking[drawn == self._sample_lacking] = 0
        np.maximum(self.item.drawn, drawn, out=self.item.drawn)

    def _rest(self, points_in_pane: int) -> Iterator[np.ndarray]:
        """Batches of the ranks that can be seen."""
        positions, projection = self.item.index.positions, self._selector.projection
        for ranks in self._visible_ranks(thinned=points_in_pane > UNTHINNED_POINTS):
            if points_in_pane > UNSIEVED_POINTS:
                larger = self.item.are_emphasized(ranks, self._palette)
                ranks = ranks[self._sieve.nearest(positions.take(ranks, axis=0), projection, larger)]
            yield ranks

    def _visible_ranks(self, thinned: bool) -> Iterator[np.ndarray]:
        """From the front to the back, so that few points pass the sieve only to be covered."""
        footprints, enough = self._selector.footprints, self._in_view
        if thinned:
            pixels = footprints.extents(self._screen).clip(min=2).prod(axis=0)
            enough = np.minimum(enough, POINTS_A_PIXEL * pixels).astype(np.int64)
        blocks = np.flatnonzero(self._in_view)
        group_depths = np.minimum.reduceat(footprints.nearest, np.arange(0, len(enough), 1 << _GROUP_BITS))
        blocks = blocks[np.argsort(group_depths[blocks >> _GROUP_BITS], kind="stable")]
        mostly_hidden = np.zeros(len(enough), bool)
        for batch in batches(blocks, enough):
            counts = self.item.drawn[batch] = enough[batch]
            ranks = runs(batch * BLOCK, counts)
            if self.item.visible and not (shown := self.item.visible(ranks)).all():
                shares = np.add.reduceat(shown, counts.cumsum() - counts, dtype=np.int32) / counts
                mostly_hidden[batch], ranks = shares < 0.5, ranks[shown]
            yield ranks
        # What is left of such a block may be a few points anywhere in it.
        skipped = self._in_view - enough
        for batch in batches(blocks[mostly_hidden[blocks] & (skipped[blocks] > 0)], skipped):
            assert self.item.visible
            self.item.drawn[batch] = self._in_view[batch]
            ranks = runs(batch * BLOCK + enough[batch], skipped[batch])
            yield ranks[self.item.visible(ranks)]
