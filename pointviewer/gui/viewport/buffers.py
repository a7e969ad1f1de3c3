"""The points on the GPU. Only what is drawn gets there, so their memory follows the view, not the cloud."""

import time

import numpy as np

from pointviewer.geometry.blocks import BLOCK
from pointviewer.gui.viewport.budget import batches, runs
from pointviewer.gui.viewport.gpu import VertexBuffer
from pointviewer.gui.viewport.scene import Attribute, PointItem

POOL_POINTS = 4_000_000  # in all pools together, unless the machine draws more than that in a few frames


class _Pool:
    """The first points of some blocks of one cloud. It only adds, and begins anew when it is full."""

    def __init__(self, block_count: int) -> None:
        self.buffer = VertexBuffer()
        self.starts, self.held = np.zeros((2, block_count), np.int64)
        self.used = 0


class Buffers:
    """Keeps the samples that moving frames draw again and again, and passes all other points through."""

    def __init__(self) -> None:
        self._pools: dict[tuple[Attribute | None, ...], _Pool] = {}
        self._passing = VertexBuffer()
        self.uploaded_bytes = self.drawn_points = 0

    @property
    def capacity(self) -> int:
        """In points."""
        return self._passing.capacity + sum(pool.buffer.capacity for pool in self._pools.values())

    def keep_only(self, items: list[PointItem]) -> None:
        needed = {item.attributes(): len(item.index.low) for item in items}
        for unused in self._pools.keys() - needed.keys():
            self._pools.pop(unused).buffer.free()
        for attributes in needed.keys() - self._pools.keys():
            self._pools[attributes] = _Pool(needed[attributes])

    def forget(self, attribute: Attribute) -> None:
        """Its stale blocks."""
        for attributes, pool in self._pools.items():
            if attribute in attributes:
                pool.held[attribute.stale] = 0

    def held(self, item: PointItem) -> np.ndarray:
        """(blocks,) how many points of each are on the GPU."""
        return self._pools[item.attributes()].held

    def draw_sample(self, item: PointItem, counts: np.ndarray, deadline: float) -> np.ndarray:
        """The first `counts` points of each block, as far as they can be fetched in time. Returns how far."""
        pool = self._pools[item.attributes()]
        if (counts > pool.held).any():
            self._fill(pool, item, counts, deadline)
        counts = np.minimum(counts, pool.held)
        if len(blocks := np.flatnonzero(counts)):
            self._draw(pool.buffer, pool.starts[blocks], counts[blocks])
        return counts

    def draw_ranks(self, item: PointItem, ranks: np.ndarray) -> None:
        if len(ranks):
            self._passing.reserve(len(ranks))
            self._write(self._passing, 0, item, ranks)
            self._draw(self._passing, np.array([0]), np.array([len(ranks)]))

    def _fill(self, pool: _Pool, item: PointItem, counts: np.ndarray, deadline: float) -> None:
        # Powers of two, so that a block that comes nearer is not fetched in every frame.
        ample = np.minimum(1 << np.frexp(counts - 1)[1].astype(np.int64), item.index.sizes) * (counts > 0)
        if pool.used + ample[counts > pool.held].sum() > pool.buffer.capacity:
            room = max(POOL_POINTS // len(self._pools), 2 * int(ample.sum()))
            pool.buffer.reserve(min(room, 2 * len(item.index)))
            pool.held[:] = pool.used = 0
        for blocks in batches(np.flatnonzero(counts > pool.held), ample):
            sizes = ample[blocks]
            self._write(pool.buffer, pool.used, item, runs(blocks * BLOCK, sizes))
            pool.starts[blocks], pool.held[blocks] = pool.used + sizes.cumsum() - sizes, sizes
            pool.used += int(sizes.sum())
            if time.perf_counter() > deadline:
                return

    def _write(self, buffer: VertexBuffer, start: int, item: PointItem, ranks: np.ndarray) -> None:
        buffer.write(start, vertices := item.vertices(ranks))
        self.uploaded_bytes += vertices.nbytes

    def _draw(self, buffer: VertexBuffer, starts: np.ndarray, counts: np.ndarray) -> None:
        buffer.draw(starts, counts)
        self.drawn_points += int(counts.sum())
