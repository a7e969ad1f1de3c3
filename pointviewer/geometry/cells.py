"""One point for each occupied cell of a grid, with neighbors stored together, for a cloud of any size.

The cloud is only read in order. Its points are dealt onto piles by where they lie, and each pile is small
enough to be sorted in memory.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from pointviewer import paging
from pointviewer.geometry.sampling import CHUNK, finite_chunks
from pointviewer.geometry.voxels import cell_numbers, cell_places, lowest_rows
from pointviewer.progress import Progress, in_chunks, portion, silent

PILE_POINTS = 100_000
_SAMPLED_PER_PILE = 50
_STAGE = "Sorting the points"


@dataclass(eq=False)
class Cells:
    """The M occupied cells. The arrays are paged if the cloud is long."""

    points: np.ndarray  # (M, 3) float64: the point that stands for each, in the grid's frame
    rows: np.ndarray  # (M,) int32: that point's row
    owner: np.ndarray  # (N,) int32: each row's cell, or -1 if it is not finite


def occupied_cells(
    points: np.ndarray,
    place: Callable[[np.ndarray], np.ndarray],
    size: float,
    *,
    columns: bool = False,
    progress: Progress = silent,
) -> Cells:
    """The first point of each cube, or the lowest of each column. `place` takes points to its frame."""
    owner, long = paging.full(len(points), -1, np.int32), paging.is_long(len(points))

    def distinct(placed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cells = cell_numbers(placed[:, :2] if columns else placed, size)
        return lowest_rows(cells, placed[:, 2] if columns else np.arange(len(cells), dtype=float)), cells

    def chosen_in_chunks() -> Iterator[np.ndarray]:
        count = 0
        for rows, piece in finite_chunks(points, portion(progress, 0, 0.4), _STAGE):
            chosen, cells = distinct(place(piece))
            owner[rows] = count + cells
            count += len(chosen)
            yield rows[chosen]

    # A cell may still be among these once for each chunk.
    candidates = paging.joined(chosen_in_chunks(), len(points), np.int32)
    piles, moved, ends = _dealt(
        lambda rows: place(paging.take(points, rows)), candidates, size, long, portion(progress, 0.4, 0.8)
    )
    if len(points) <= CHUNK and len(ends) == 1:
        return Cells(*piles, owner)
    merged, count = paging.zeros(len(candidates), np.int32, long), 0
    for pile in map(slice, np.r_[0, ends[:-1]], ends):
        progress(_STAGE, 0.8 + 0.1 * pile.start / max(len(candidates), 1))
        paging.trim()
        if pile.stop > pile.start:
            chosen, cells = distinct(piles[0][pile])
            for array in piles:
                array[count : count + len(chosen)] = array[pile][chosen]
            merged[pile] = count + cells
            count += len(chosen)
    for part in in_chunks(len(owner), CHUNK, portion(progress, 0.9, 1), _STAGE):
        is_finite = owner[part] >= 0
        owner[part][is_finite] = paging.take(merged, paging.take(moved, owner[part][is_finite]))
    return Cells(piles[0][:count], piles[1][:count], owner)


def deal(piles: np.ndarray, tops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One step of a counting sort: items (n,) in order of their `piles`, and their places. `tops` move up."""
    order, added = np.argsort(piles.astype(np.uint16), kind="stable"), np.bincount(piles, minlength=len(tops))
    tops += added
    return order, np.arange(len(order)) + np.repeat(tops - added.cumsum(), added)


def for_rows(values: np.ndarray, owner: np.ndarray, missing: float) -> np.ndarray:
    """(N,): the value of each row's cell, or `missing` where it has none."""
    found = paging.zeros(len(owner), values.dtype)
    for part in in_chunks(len(owner)):
        found[part] = paging.take(values, owner[part].clip(0)) if len(values) else missing
        found[part][owner[part] < 0] = missing
    return found


def _dealt(
    points_at: Callable[[np.ndarray], np.ndarray],
    rows: np.ndarray,
    size: float,
    long: bool,
    progress: Progress,
) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray, np.ndarray]:
    """The points and the rows pile after pile, where each row has gone, and where each pile ends."""
    if (count := -(-len(rows) // PILE_POINTS)) <= 1:
        return (points_at(rows), rows), np.arange(len(rows)), np.array([len(rows)])
    drawn = np.sort(np.random.default_rng(0).integers(len(rows), size=count * _SAMPLED_PER_PILE))
    pile_of = _piles_by(points_at(paging.take(rows, drawn)), size, count)
    moved, sizes = paging.zeros(len(rows), np.int32, long), np.zeros(count, np.intp)
    for part in in_chunks(len(rows), CHUNK, portion(progress, 0, 0.4), _STAGE):
        moved[part] = pile_of(points_at(rows[part]))
        sizes += np.bincount(moved[part], minlength=count)
    dealt = paging.zeros((len(rows), 3), long=long), paging.zeros(len(rows), np.int32, long)
    tops = sizes.cumsum() - sizes
    for part in in_chunks(len(rows), CHUNK, portion(progress, 0.4, 1), _STAGE):
        order, places = deal(moved[part], tops)
        moved[part][order] = places
        paging.put(dealt[0], places, points_at(rows[part][order]))
        paging.put(dealt[1], places, rows[part][order])
    return dealt, moved, tops


def _piles_by(sample: np.ndarray, size: float, count: int) -> Callable[[np.ndarray], np.ndarray]:
    """What tells the pile of points: strips along Y, cut into pieces that hold as much of the sample each."""
    east, north = cell_places(sample[:, :2], size).T
    width, length = np.ptp(np.percentile([east, north], [10, 90], axis=1), axis=0) + 1
    strips, middle = int(np.clip(np.sqrt(count * width / length), 1, count)), int(np.median(north))

    def cuts(values: np.ndarray, parts: int) -> np.ndarray:
        return np.sort(values)[np.arange(1, parts) * len(values) // parts]

    def keys(points: np.ndarray) -> np.ndarray:
        east, north = cell_places(points[:, :2], size).T
        return (np.searchsorted(edges, east) << 42) + (north - middle).clip(-(2**40), 2**40)

    edges = cuts(east, strips)
    ends = cuts(keys(sample), count)
    return lambda points: np.searchsorted(ends, keys(points))
