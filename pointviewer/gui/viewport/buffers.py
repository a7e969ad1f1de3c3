"""The points at hand for drawing. Only what is drawn is fetched, so memory follows the view."""

import time
from collections.abc import Callable

import numpy as np

from pointviewer.geometry.blocks import BLOCK
from pointviewer.gui.viewport.budget import batches, runs
from pointviewer.gui.viewport.gpu import VertexBuffer
from pointviewer.gui.viewport.scene import VERTEX, Attribute, PointItem
from pointviewer.progress import in_chunks

POOL_POINTS = 8_000_000  # in all pools together, unless the machine draws more than that in a few frames
_PIECE_POINTS = 16_384  # while a software renderer rasterizes these, the next are prepared

Sift = Callable[[np.ndarray], np.ndarray]  # vertices -> those that are worth drawing


class _Pool:
    """The first points of some blocks of one cloud. It only adds, and begins anew when it is full.

    For a software renderer they stay in an array, where they can be sifted.
    """

    def __init__(self, block_count: int, in_software: bool) -> None:
        self.buffer = None if in_software else VertexBuffer()
        self.vertices = np.empty(0, VERTEX)
        self.starts, self.held = np.zeros((2, block_count), np.int64)
        self.used = self.capacity = 0

    def begin_anew(self, capacity: int) -> None:
        self.held[:], self.used, self.capacity = 0, 0, capacity
        if self.buffer:
            self.buffer.reserve(capacity)
        else:
            self.vertices = np.empty(capacity, VERTEX)

    def add(self, blocks: np.ndarray, counts: np.ndarray, vertices: np.ndarray) -> None:
        if self.buffer:
            self.buffer.write(self.used, vertices)
        else:
            self.vertices[self.used :][: len(vertices)] = vertices
        self.starts[blocks], self.held[blocks] = self.used + counts.cumsum() - counts, counts
        self.used += len(vertices)


class Buffers:
    """Keeps the samples that moving frames draw again and again, and passes all other points through."""

    def __init__(self, in_software: bool) -> None:
        self.in_software = in_software
        self._pools: dict[tuple[Attribute | None, ...], _Pool] = {}
        self._passing = VertexBuffer()
        self.fetched_points = self.drawn_points = 0

    @property
    def capacity(self) -> int:
        """In points."""
        return sum(pool.capacity for pool in self._pools.values())

    def keep_only(self, items: list[PointItem]) -> None:
        needed = {item.attributes(): len(item.index.low) for item in items}
        for unused in self._pools.keys() - needed.keys():
            if buffer := self._pools.pop(unused).buffer:
                buffer.free()
        for attributes in needed.keys() - self._pools.keys():
            self._pools[attributes] = _Pool(needed[attributes], self.in_software)

    def forget(self, attribute: Attribute) -> None:
        """Its stale blocks."""
        for attributes, pool in self._pools.items():
            if attribute in attributes:
                pool.held[attribute.stale] = 0

    def held(self, item: PointItem) -> np.ndarray:
        """(blocks,) how many points of each are at hand."""
        return self._pools[item.attributes()].held

    def draw_sample(
        self, item: PointItem, counts: np.ndarray, deadline: float, sift: Sift | None
    ) -> np.ndarray:
        """The first `counts` points of each block, as far as they can be fetched in time. Returns how far."""
        pool = self._pools[item.attributes()]
        if (counts > pool.held).any():
            self._fill(pool, item, counts, deadline)
        counts = np.minimum(counts, pool.held)
        if not pool.buffer:
            places = runs(pool.starts, counts)
            for part in in_chunks(len(places), _PIECE_POINTS):
                vertices = pool.vertices.take(places[part])
                self._pass_through(sift(vertices) if sift else vertices)
        elif counts.any():
            pool.buffer.draw_runs(pool.starts[counts > 0], counts[counts > 0])
            self.drawn_points += int(counts.sum())
        return counts

    def draw_ranks(self, item: PointItem, ranks: np.ndarray) -> None:
        if len(ranks):
            self._pass_through(self._fetch(item, ranks))

    def _fill(self, pool: _Pool, item: PointItem, counts: np.ndarray, deadline: float) -> None:
        # Powers of two, so that a block that comes nearer is not fetched in every frame.
        ample = np.minimum(1 << np.frexp(counts - 1)[1].astype(np.int64), item.index.sizes) * (counts > 0)
        if pool.used + ample[counts > pool.held].sum() > pool.capacity:
            room = max(POOL_POINTS // len(self._pools), 2 * int(ample.sum()))
            pool.begin_anew(min(room, 2 * len(item.index)))
        for blocks in batches(np.flatnonzero(counts > pool.held), ample):
            pool.add(blocks, ample[blocks], self._fetch(item, runs(blocks * BLOCK, ample[blocks])))
            if time.perf_counter() > deadline:
                return

    def _fetch(self, item: PointItem, ranks: np.ndarray) -> np.ndarray:
        self.fetched_points += len(ranks)
        return item.vertices(ranks)

    def _pass_through(self, vertices: np.ndarray) -> None:
        if len(vertices):
            self._passing.draw(vertices)
            self.drawn_points += len(vertices)
