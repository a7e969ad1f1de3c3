"""Working through points a tile at a time, as seen from above, each tile with a margin around it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pointviewer import paging
from pointviewer.progress import Progress, in_chunks, portion, silent

_RUN = 16_384
# The fullest that a tile is planned to be, since the points are never quite even.
_PLANNED_SHARE = 0.9
_STAGE = "Planning the tiles"


@dataclass(frozen=True, eq=False)
class Tile:
    """The `count` points in a `box`: (2, 2) its lowest and highest X and Y, both of which belong to it."""

    box: np.ndarray
    count: int
    margin: float = 0

    def widened(self, margin: float) -> np.ndarray:
        return self.box + np.array([[-margin], [margin]])


def are_within(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    """(N,) bool."""
    x, y = points.T[:2]
    return (x >= box[0, 0]) & (x <= box[1, 0]) & (y >= box[0, 1]) & (y <= box[1, 1])


class Tiling:
    """Finds finite (M, 3) points by place. It reads few others if neighbors are stored together."""

    def __init__(self, points: np.ndarray) -> None:
        self.points, self._runs = points, [*in_chunks(len(points), _RUN)]
        boxes = [_box_of(points[run]) for run in in_chunks(len(points), _RUN)]
        self._low, self._high = np.reshape(boxes, (-1, 2, 2)).transpose(1, 0, 2)
        self.box = np.array([self._low.min(axis=0, initial=np.inf), self._high.max(axis=0, initial=-np.inf)])

    def pieces(self, box: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The ascending rows in a box and their points, some at a time."""
        for run in np.flatnonzero(self._touching(box)):
            points = self._read(run)
            if len(rows := np.flatnonzero(are_within(points, box))):
                yield self._runs[run].start + rows, points.take(rows, axis=0)

    def within(self, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same at once, for a box that is not empty."""
        rows, points = map(np.concatenate, zip(*self.pieces(box), strict=True))
        return rows, points

    def nearest(self, center: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances to the nearest points in space, ascending, and their rows."""
        gaps = np.hypot(*np.maximum(self._low - center[:2], center[:2] - self._high).clip(0).T)
        squares, rows = np.empty(0), np.empty(0, np.intp)
        for run in np.argsort(gaps):
            if len(rows) == count and gaps[run] ** 2 > squares.max():
                break
            offsets = self._read(run) - center
            squares = np.r_[squares, np.einsum("ij,ij->i", offsets, offsets)]
            rows = np.r_[rows, self._runs[run].start + np.arange(len(offsets))]
            kept = np.argpartition(squares, min(count, len(rows)) - 1)[:count]
            squares, rows = squares[kept], rows[kept]
        order = np.argsort(squares)
        return np.sqrt(squares[order]), rows[order]

    def tiles(self, limit: int, margin: float, longest: float, progress: Progress = silent) -> list[Tile]:
        """Tiles that hold `limit` points at most with their margins, and have no side over `longest`.

        Where points crowd so that a tile would be mostly margin, its margin narrows, down to a quarter.
        """
        found, waiting = [], [self._tile(self.box, margin)] if len(self.points) else []
        while waiting:
            progress(_STAGE, 0)
            tile = waiting.pop()
            side = (sides := tile.box[1] - tile.box[0]).max()
            fits = tile.count <= limit and self._tile(tile.widened(tile.margin)).count <= limit
            if fits and side <= longest:
                found.append(tile)
            elif side < 3 * tile.margin and tile.margin > margin / 3:
                waiting.append(Tile(tile.box, tile.count, 0.75 * tile.margin))
            elif side <= margin / 8:
                found.append(tile)
            else:
                planned = np.sqrt(_PLANNED_SHARE * limit * sides.clip(margin).prod() / tile.count)
                parts = max(2, np.ceil(side / np.clip(planned - 2 * tile.margin, margin / 8, longest)))
                first, second, axis = tile.box.copy(), tile.box.copy(), sides.argmax()
                second[0, axis] = max(
                    tile.box[0, axis] + side * (parts // 2) / parts, np.nextafter(tile.box[0, axis], np.inf)
                )
                first[1, axis] = np.nextafter(second[0, axis], -np.inf)
                waiting += [self._tile(second, tile.margin), self._tile(first, tile.margin)]
        return found

    def _tile(self, box: np.ndarray, margin: float = 0) -> Tile:
        """Of the points in a box that is not empty, with the box drawn tight around them."""
        is_whole = ((self._low >= box[0]) & (self._high <= box[1])).all(axis=1)
        count = int(np.minimum(_RUN, len(self.points) - _RUN * np.flatnonzero(is_whole)).sum())
        corners = [self._low[is_whole], self._high[is_whole]]
        for run in np.flatnonzero(self._touching(box) & ~is_whole):
            points = self._read(run)
            if len(points := points.compress(are_within(points, box), axis=0)):
                count += len(points)
                corners.append(_box_of(points))
        return Tile(_box_of(np.vstack(corners)), count, margin)

    def _touching(self, box: np.ndarray) -> np.ndarray:
        return ((self._low <= box[1]) & (self._high >= box[0])).all(axis=1)

    def _read(self, run: int | np.integer) -> np.ndarray:
        paging.trim()
        return self.points[self._runs[run]]


def each_tile(tiles: list[Tile], progress: Progress) -> Iterator[tuple[Tile, Progress]]:
    """With a callback for the work on it, which fills its share of the whole."""
    ends = np.cumsum([0, *(tile.count for tile in tiles)])
    for tile, start, end in zip(tiles, ends, ends[1:], strict=False):
        if start:
            paging.shrink_heap()
        yield tile, portion(progress, start / ends[-1], end / ends[-1])


def _box_of(points: np.ndarray) -> np.ndarray:
    x, y = points.T[:2]
    return np.array([[x.min(), y.min()], [x.max(), y.max()]], float)
