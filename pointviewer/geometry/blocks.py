"""The order in which points are drawn and searched.

Finite points are sorted along a Z-order curve and cut into blocks of near neighbors, so drawing and picking
skip whole blocks by their bounding boxes. Within a block every prefix is an even sample, so a frame on a
budget draws the first few points of each. A point's place in this order is its *rank*.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.progress import Progress, in_chunks, silent

BLOCK_BITS = 12
BLOCK = 1 << BLOCK_BITS
CHUNK = 128 * BLOCK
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

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def sizes(self) -> np.ndarray:
        """(blocks,) points in each block."""
        return np.minimum(BLOCK, len(self) - BLOCK * np.arange(len(self.low)))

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
        ranks = (BLOCK * np.arange(len(self.low))[:, None] + np.arange(min(share, BLOCK))).ravel()
        return ranks[ranks < len(self)]

    def ranks_of_rows(self, row_count: int) -> np.ndarray:
        """(N,) int32: row in the file -> rank, or -1 for a row that is not finite."""
        ranks = np.full(row_count, -1, np.int32)
        for part in chunks(len(self)):
            ranks[self.rows[part]] = np.arange(part.start, part.stop)
        return ranks


def build_index(cloud: PointCloud, progress: Progress = silent) -> PointIndex:
    finite = np.flatnonzero(cloud.finite_mask()).astype(np.int32)
    sample = cloud.points[finite[:: max(1, len(finite) // 20_000)]] if len(finite) else np.zeros((1, 3))
    # The median, since one stray row at zero would pull a mean or a midpoint far from map coordinates.
    scale = meters_per_unit(cloud)
    origin = np.median(sample, axis=0) * scale
    rows = _along_curve(cloud.points, finite, sample, scale, progress)
    positions = np.empty((len(rows), 3), np.float32)
    low, high = np.empty((2, -(-len(rows) // BLOCK), 3), np.float32)
    spacing = np.empty(len(low), np.float32)
    even_order = _bit_reversal()
    for block in range(len(low)):
        if block % 64 == 0:
            progress(_STAGE, 0.5 + 0.5 * block / len(low))
        span = slice(block * BLOCK, (block + 1) * BLOCK)
        local = (cloud.points.take(rows[span], axis=0) * scale - origin).clip(-1e18, 1e18).astype(np.float32)
        by_axis = np.ascontiguousarray(local.T)
        low[block], high[block], spacing[block] = by_axis.min(1), by_axis.max(1), _spacing(local)
        shuffle = even_order[even_order < len(local)]
        positions[span], rows[span] = local.take(shuffle, axis=0), rows[span][shuffle]
    if len(low) > 1 and len(rows) % BLOCK in range(1, 64):
        spacing[-1] = spacing[-2]  # too few points to tell
    return PointIndex(origin, positions, rows, low, high, spacing, scale)


def _along_curve(
    points: np.ndarray, rows: np.ndarray, sample: np.ndarray, meters: np.ndarray, progress: Progress
) -> np.ndarray:
    """`rows`, sorted in place. Each key carries its row in its low bits: a plain sort beats argsort."""
    row_bits = max(len(points), 2).bit_length()
    bits = min(16, (64 - row_bits) // 3)
    cells = np.arange(1 << bits, dtype=np.uint64)
    interleaved = np.bitwise_or.reduce([((cells >> bit) & 1) << 3 * bit for bit in range(bits)])
    low, high = np.quantile(sample, [0.0005, 0.9995], axis=0)
    scale = meters * cells[-1] / (np.max((high - low) * meters) or 1.0)
    keys = rows.astype(np.uint64)
    for part in chunks(len(rows)):
        progress(_STAGE, 0.4 * part.start / len(rows))
        cell = ((points.take(rows[part], axis=0) - low) * scale).clip(0, cells[-1]).astype(np.int32)
        for axis in range(3):
            keys[part] |= interleaved[cell[:, axis]] << (row_bits + axis)
    keys.sort()
    keys &= (1 << row_bits) - 1
    rows[:] = keys
    return rows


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
