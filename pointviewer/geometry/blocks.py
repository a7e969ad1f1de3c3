"""The order in which points are drawn and searched.

Finite points are sorted along a Z-order curve and cut into blocks of near neighbors, so drawing and picking
skip whole blocks by their bounding boxes. Within a block every prefix is an even sample, so a frame on a
budget draws the first few points of each. A point's place in this order is its *rank*.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud, are_finite
from pointviewer.geometry.cells import deal
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.voxels import spread_bits
from pointviewer.progress import Progress, in_chunks, portion, silent

BLOCK_BITS = 12
BLOCK = 1 << BLOCK_BITS
CHUNK = 128 * BLOCK
# Of a paged cloud, the first points of all blocks are also kept together: an overview needs no other reads.
HEAD = 16
_REGION_POINTS = 1 << 21
_STAGE = "Preparing the view"


def chunks(count: int) -> Iterator[slice]:
    """Slices small enough that their temporaries cost neither much memory nor a stall."""
    return in_chunks(count, CHUNK)


@dataclass(eq=False)
class PointIndex:
    """A cloud's finite points in blocks of near neighbors."""

    origin: np.ndarray  # (3,) float64, subtracted so that float32 keeps millimeters at map coordinates
    positions: np.ndarray  # (M, 3) float32 by rank, relative to origin
    rows: np.ndarray  # (M,) int32: rank -> row in the file
    low: np.ndarray  # (blocks, 3) float32 corners of each block's box
    high: np.ndarray
    spacing: np.ndarray  # (blocks,) float32: the usual distance between neighbors
    # (3,) the factors that took the file's coordinates to meters, in which all of the above are.
    scale: np.ndarray = field(default_factory=lambda: np.ones(3))
    head_positions: np.ndarray | None = None
    head_colors: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def sizes(self) -> np.ndarray:
        """(blocks,) points in each block."""
        return np.minimum(BLOCK, len(self) - BLOCK * np.arange(len(self.low)))

    def positions_at(self, ranks: np.ndarray) -> np.ndarray:
        return by_heads(self.head_positions, ranks, lambda others: paging.take(self.positions, others))

    def by_row(self, values: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """Of `values` in the file's order."""
        return paging.take(values, paging.take(self.rows, ranks))

    def colors_at(self, colors: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """(K, 3) of the cloud's `colors`."""
        return by_heads(self.head_colors, ranks, lambda others: self.by_row(colors, others))

    def heads(self, by_rank: np.ndarray) -> np.ndarray | None:
        """For `by_heads`; None unless the array is paged."""
        if not paging.is_paged(by_rank):
            return None
        return np.array(paging.take(by_rank, self.ranks_in(np.arange(len(self.low)), HEAD)))

    def from_file(self, points: np.ndarray) -> np.ndarray:
        return points * self.scale - self.origin

    def to_file(self, positions: np.ndarray) -> np.ndarray:
        return (positions + self.origin) / self.scale

    def bounds(self) -> np.ndarray:
        """(2, 3) lowest and highest corner."""
        return np.array([self.low.min(0), self.high.max(0)], float) if len(self) else np.zeros((2, 3))

    def sample_ranks(self, count: int = 20_000) -> np.ndarray:
        """About `count` ranks spread evenly over the cloud."""
        share = -(-count * BLOCK // max(len(self), 1))
        return self.ranks_in(np.arange(len(self.low)), min(share, BLOCK))

    def ranks_in(self, blocks: np.ndarray, count: int = BLOCK) -> np.ndarray:
        """The first `count` ranks of each of these blocks."""
        ranks = (BLOCK * blocks[:, None] + np.arange(count)).ravel()
        return ranks[ranks < len(self)]

    def ranks_of_rows(self, row_count: int) -> np.ndarray:
        """(N,) int32: row in the file -> rank, or -1 for a row that is not finite."""
        ranks = paging.full(row_count, -1, np.int32)
        for part in chunks(len(self)):
            ranks[self.rows[part]] = np.arange(part.start, part.stop)
        return ranks


def head_places(ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the ranks are among the heads, and where those are."""
    is_head = ranks & (BLOCK - 1) < HEAD
    return is_head, (ranks[is_head] >> BLOCK_BITS) * HEAD + (ranks[is_head] & (BLOCK - 1))


def by_heads(
    heads: np.ndarray | None, ranks: np.ndarray, fetch: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """`fetch(ranks)`, which is spared those that `heads` has."""
    if heads is None:
        return fetch(ranks)
    is_head, places = head_places(ranks)
    if 8 * len(places) < len(ranks):  # their blocks are read anyway
        return fetch(ranks)
    values = np.empty((len(ranks), *heads.shape[1:]), heads.dtype)
    values[is_head], values[~is_head] = heads.take(places, axis=0), fetch(ranks[~is_head])
    return values


def build_index(cloud: PointCloud, progress: Progress = silent) -> PointIndex:
    finite = paging.rows_where(len(cloud), lambda rows: are_finite(cloud.points[rows]))
    sampled = paging.every(finite, max(1, len(finite) // 20_000))
    sample = paging.take(cloud.points, sampled) if len(finite) else np.zeros((1, 3))
    # The median, since one stray row at zero would pull a mean or a midpoint far from map coordinates.
    scale = meters_per_unit(cloud)
    origin = np.median(sample, axis=0) * scale

    def placed(points: np.ndarray) -> np.ndarray:
        return (points * scale - origin).clip(-1e18, 1e18).astype(np.float32)

    def positions_of(rows: np.ndarray) -> np.ndarray:
        return placed(cloud.points.take(rows, axis=0))

    if is_long := paging.is_long(len(finite)):
        positions, rows = _by_region(finite, positions_of, placed(sample), portion(progress, 0, 0.7))
    else:
        rows = _along_curve(cloud.points, finite, sample, scale, portion(progress, 0, 0.4))
        positions = np.empty((len(rows), 3), np.float32)
    low, high = np.empty((2, -(-len(rows) // BLOCK), 3), np.float32)
    spacing = np.empty(len(low), np.float32)
    even_order = _bit_reversal()
    for block in range(len(low)):
        if block % 64 == 0:
            progress(_STAGE, 0.7 + 0.3 * block / len(low))
        span = slice(block * BLOCK, (block + 1) * BLOCK)
        local = positions[span] if is_long else positions_of(rows[span])
        by_axis = np.ascontiguousarray(local.T)
        low[block], high[block], spacing[block] = by_axis.min(1), by_axis.max(1), _spacing(local)
        shuffle = even_order[even_order < len(local)]
        positions[span], rows[span] = local.take(shuffle, axis=0), rows[span][shuffle]
    if len(low) > 1 and len(rows) % BLOCK in range(1, 64):
        spacing[-1] = spacing[-2]  # too few points to tell
    index = PointIndex(origin, positions, rows, low, high, spacing, scale)
    index.head_positions = index.heads(positions)
    if cloud.colors is not None and (head_rows := index.heads(rows)) is not None:
        index.head_colors = np.array(paging.take(cloud.colors, head_rows))
    return index


def _curve(sample: np.ndarray, meters: np.ndarray, bits: int) -> Callable[[np.ndarray], np.ndarray]:
    """Gives (N, 3) points their places on a curve through all but the strays of the sample."""
    interleaved, last = spread_bits(bits), (1 << bits) - 1
    low, high = np.quantile(sample, [0.0005, 0.9995], axis=0)
    scale = meters * last / (np.max((high - low) * meters) or 1.0)

    def places(points: np.ndarray) -> np.ndarray:
        x, y, z = (
            interleaved.take(((points[:, axis] - low[axis]) * scale[axis]).clip(0, last).astype(int))
            for axis in range(3)
        )
        return x | y << 1 | z << 2

    return places


def _along_curve(
    points: np.ndarray, rows: np.ndarray, sample: np.ndarray, meters: np.ndarray, progress: Progress = silent
) -> np.ndarray:
    """`rows`, sorted in place. Each key carries its row in its low bits: a plain sort beats argsort."""
    row_bits = max(len(points), 2).bit_length()
    places, keys = _curve(sample, meters, min(16, (64 - row_bits) // 3)), rows.astype(np.uint64)
    for part in in_chunks(len(rows), 1 << 16, progress, _STAGE):
        keys[part] |= places(points.take(rows[part], axis=0)) << row_bits
    keys.sort()
    keys &= (1 << row_bits) - 1
    rows[:] = keys
    return rows


def _by_region(
    finite: np.ndarray,
    positions_of: Callable[[np.ndarray], np.ndarray],
    sample: np.ndarray,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray]:
    """Positions and rows along the curve, for more than fit into memory.

    The points are dealt out to stretches of the curve in file order, and then each stretch is sorted alone.
    """
    count, places = len(finite), _curve(sample, np.ones(3), 16)
    region_count = -(-count // min(_REGION_POINTS, paging.limits.rows))
    cuts = np.sort(places(sample))[np.arange(1, region_count) * len(sample) // region_count]
    regions, sizes = paging.zeros(count, np.uint16), np.zeros(region_count, np.int64)
    for part in in_chunks(count, 1 << 16, portion(progress, 0, 0.3), _STAGE):
        regions[part] = np.searchsorted(cuts, places(positions_of(finite[part])), "right")
        sizes += np.bincount(regions[part], minlength=region_count)
    positions, rows = paging.zeros((count, 3), np.float32), paging.zeros(count, np.int32)
    starts = np.cumsum(sizes) - sizes
    ends = starts.copy()
    for part in in_chunks(count, CHUNK, portion(progress, 0.3, 0.6), _STAGE):
        order, spots = deal(regions[part], ends)
        positions[spots], rows[spots] = positions_of(finite[part])[order], finite[part][order]
    for start, size in zip(starts, sizes, strict=True):
        progress(_STAGE, 0.6 + 0.4 * start / count)
        for part in in_chunks(int(size), 2 * _REGION_POINTS):  # one is larger only where many points coincide
            local, own = (array[start : start + size][part] for array in (positions, rows))
            order = _along_curve(local, np.arange(len(own)), local[:: len(own) // 20_000 + 1], np.ones(3))
            local[:], own[:] = local.take(order, axis=0), own.take(order)
    return positions, rows


def _bit_reversal() -> np.ndarray:
    places = np.arange(BLOCK)
    return np.bitwise_or.reduce(
        [((places >> bit) & 1) << (BLOCK_BITS - 1 - bit) for bit in range(BLOCK_BITS)]
    )


def _spacing(along_curve: np.ndarray) -> float:
    """On a surface, points k steps apart on the curve lie about sqrt(k) spacings apart."""
    steps = min(16, len(along_curve) - 1)
    if steps == 0:
        return 0.0
    stride = max(1, len(along_curve) // 256)
    gaps = np.linalg.norm(along_curve[steps::stride] - along_curve[:-steps:stride], axis=1)
    gaps = np.sort(gaps[gaps > 0])
    return float(gaps[len(gaps) // 2] / np.sqrt(steps)) if len(gaps) else 0.0
