"""One set of clicks: zooms until the object fills a crop, then carries the answer to every point."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pointviewer import paging
from pointviewer.geometry.neighbors import kd_tree, nearest
from pointviewer.geometry.sampling import are_placed
from pointviewer.segmentation.objects import answers
from pointviewer.segmentation.objects.crops import Crop
from pointviewer.segmentation.objects.detail import point_sizes
from pointviewer.segmentation.objects.runs import Runs

# The first crop's radius holds this many points of a cloud of 50,000, and more of a larger one: a search
# that starts too close settles on a part, such as a chair's back.
_FIRST_POINTS, _MAX_FIRST_POINTS = 600, 12_000
_ZOOMS = 3
# The points in a crop, and the rounds in which the clicks are played on it.
_ZOOM_CROP, _FINAL_CROP = (1024, 2), (2048, 3)
# A crop fits the object if their radii differ by less than this factor. Its vote counts this much.
_FITTING, _ZOOM_VOTE = 1.4, 0.7
# With more points near the object than this, one point of each cell of a grid decides for its cell.
_MAX_DECIDED = 20_000
_GRID_CELLS = 1_500_000


class Surroundings:
    """The points from which crops are drawn, with their levels of detail and their way up."""

    def __init__(
        self, points: np.ndarray, colors: np.ndarray | None, rows: np.ndarray, turn: np.ndarray
    ) -> None:
        is_placed = are_placed(drawn := paging.take(points, rows))
        self.rows, self.points = rows[is_placed], drawn.compress(is_placed, axis=0)
        local = self.points.astype(np.float64)
        local -= np.median(local[:: len(local) // 2000 + 1], axis=0)
        self.sizes = point_sizes(local)
        shown = None if colors is None else colors[self.rows[:: len(local) // 2000 + 1]]
        self.has_color = shown is not None and bool(np.ptp(shown, axis=0).any())
        self.turn = turn


@dataclass
class _Answer:
    """What the network says of one crop."""

    crop: Crop
    radius: float
    votes: np.ndarray  # for each of its points; above 0 is inside


class Search:
    """Positions here are upright, and relative to the first click."""

    def __init__(
        self,
        points: np.ndarray,
        colors: np.ndarray | None,
        surroundings: Surroundings,
        inside: list[int],
        outside: list[int],
    ) -> None:
        self._points, self._colors = points, colors if surroundings.has_color else None
        self._center, self._turn = points[inside[0]].astype(np.float64), surroundings.turn
        self._inside_count, self._clicks = len(inside), list(range(len(inside) + len(outside)))
        self._rows = np.r_[inside, np.array(outside, np.intp), surroundings.rows]
        is_other = ~np.isin(surroundings.rows, [*inside, *outside])
        self._sizes = np.r_[np.zeros(len(self._clicks), np.float32), surroundings.sizes * is_other]
        self._offsets = self._positions(np.vstack([points[[*inside, *outside]], surroundings.points]))
        self._distances = np.sqrt(np.einsum("ij,ij->i", self._offsets, self._offsets))

    def members(self, runs: Runs) -> Iterator[np.ndarray]:
        """The rows of the cloud that belong to the object, in chunks."""
        answer = self._final_answer()
        low, high = _reach(answer)
        middle, half = self._center + (low + high) / 2 @ self._turn.T, (high - low) / 2 @ abs(self._turn.T)
        grid = None
        for rows in runs.within(middle - half, middle + half):
            offsets = self._positions(paging.take(self._points, rows))
            x, y, z = ((offsets >= low) & (offsets <= high)).T
            rows, offsets = rows[x & y & z], offsets.compress(x & y & z, axis=0)
            if len(rows) > _MAX_DECIDED or grid:
                grid = grid or _VotesByCell(answer, low, high)
                yield rows[grid.at(offsets) > 0]
            elif len(rows):
                yield rows[_votes(answer, offsets) > 0]

    def _positions(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):
            return ((points - self._center) @ self._turn).astype(np.float32)

    def _final_answer(self) -> _Answer:
        """Of a fine crop, after a vote with the last zoom, which saw the object from another side."""
        zoomed, radius = self._zoom()
        final = self._answer(radius, _ZOOMS, *_FINAL_CROP)
        if zoomed is not None:
            final.votes += _ZOOM_VOTE * _votes(zoomed, self._offsets[final.crop.rows])
        return final

    def _zoom(self) -> tuple[_Answer | None, float]:
        """The answer of the first crop that fits the object, if any does, and the object's radius."""
        apart = self._distances[(self._sizes > 0) & (self._distances > 0)]
        if not len(apart):
            return None, float(self._distances.max()) or 1.0
        first = int(_FIRST_POINTS * max(1, len(self._points) / 50_000) ** 2)
        first = min(first, _MAX_FIRST_POINTS, len(apart) // 2)
        ranks = [min(15, first), first]
        smallest, radius = np.partition(apart, ranks)[ranks].tolist()
        clicked = 0.7 * float(self._distances[: self._inside_count].max())
        radius = max(radius, clicked)
        for view in range(_ZOOMS):
            answer = self._answer(radius, view, *_ZOOM_CROP)
            distances = self._distances[answer.crop.rows[answer.votes > 0]]
            # Far points of a crop stand for more of the object.
            extent = np.quantile(distances, 0.85, weights=distances**2 + radius**2, method="inverted_cdf")
            radius = max(smallest, clicked, float(extent))
            if 1 / _FITTING < radius / answer.radius < _FITTING:
                return answer, radius
        return None, radius

    def _answer(self, radius: float, view: int, count: int, rounds: int) -> _Answer:
        crop = Crop.around(
            self._offsets, self._sizes, self._clicks, radius, max(count, 2 * len(self._clicks))
        )
        colors = None if self._colors is None else self._colors[self._rows[crop.rows]] / 255
        places = crop.places_of(self._clicks)
        clicks = places[: self._inside_count], places[self._inside_count :]
        return _Answer(crop, radius, np.tanh(answers.answer(crop, colors, clicks, view, rounds) / 2))


def _reach(answer: _Answer) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a box that holds all which the answer can give to the object."""
    points, is_inside = answer.crop.points, answer.votes > 0
    body = points[is_inside]
    margins = np.linalg.norm(points[answer.crop.neighbors[0][is_inside, -1]] - body, axis=1, keepdims=True)
    return answer.radius * (body - margins).min(axis=0), answer.radius * (body + margins).max(axis=0)


def _votes(answer: _Answer, offsets: np.ndarray) -> np.ndarray:
    """The answer at other places, from its nearest points."""
    distances, rows = nearest(kd_tree(answer.crop.points), offsets / answer.radius, 3)
    weights = (distances + 1e-5) ** -3
    return (answer.votes[rows] * weights).sum(axis=1) / weights.sum(axis=1)


class _VotesByCell:
    """`_votes` for very many places in a box. One place in each cell of a grid decides for it."""

    def __init__(self, answer: _Answer, low: np.ndarray, high: np.ndarray) -> None:
        self._answer, self._low, extent = answer, low, high - low
        self._size = float(np.prod(np.maximum(extent, 0.05 * extent.max() + 1e-12)) / _GRID_CELLS) ** (1 / 3)
        self._shape = (extent / self._size).astype(np.intp) + 2
        self._votes = np.full(self._shape.prod(), np.nan, np.float32)

    def at(self, offsets: np.ndarray) -> np.ndarray:
        cells = np.ravel_multi_index(
            tuple(((offsets - self._low) / self._size).astype(np.intp).T), self._shape
        )
        if len(new := np.flatnonzero(np.isnan(self._votes[cells]))):
            self._votes[cells[new]] = new  # a chunk's indices are exact as float32
            deciders = new[self._votes[cells[new]] == new]
            self._votes[cells[deciders]] = _votes(self._answer, offsets[deciders])
        return self._votes[cells]
