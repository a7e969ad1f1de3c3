"""One set of clicks: zooms until the object fills a crop, then carries the answer to every point."""

from dataclasses import dataclass

import numpy as np

from pointviewer.geometry.neighbors import kd_tree, nearest
from pointviewer.geometry.sampling import are_placed
from pointviewer.segmentation.objects import answers, upright
from pointviewer.segmentation.objects.crops import Crop
from pointviewer.segmentation.objects.detail import point_sizes
from pointviewer.segmentation.objects.runs import Runs

# The first crop's radius holds this many points of a cloud of 50,000, and more of a larger one.
_FIRST_POINTS = 600
_ZOOMS = 3
_ZOOM_POINTS, _ZOOM_ROUNDS = 1024, 2
# The crops whose answers are averaged: the points in each, and its radius as a share of the object's.
_FINAL_CROPS = ((1024, 1.0), (1536, 1.0))
_FINAL_VIEWS, _FINAL_ROUNDS = 1, 4
# With more points near the object than this, one point of each cell of a grid decides for its cell.
_MAX_DECIDED = 20_000
_GRID_CELLS = 1_500_000


class Surroundings:
    """The points from which crops are drawn, with their levels of detail and their way up."""

    def __init__(self, points: np.ndarray, colors: np.ndarray | None, rows: np.ndarray) -> None:
        self.rows = rows[are_placed(points.take(rows, axis=0))]
        local = points.take(self.rows, axis=0).astype(np.float64)
        local -= np.median(local[:: len(local) // 2000 + 1], axis=0)
        self.sizes = point_sizes(local)
        shown = None if colors is None else colors[self.rows[:: len(local) // 2000 + 1]]
        self.has_color = shown is not None and bool(np.ptp(shown, axis=0).any())
        self.turn = upright.turn_upright(local, self.sizes)


@dataclass
class _Answer:
    crop: Crop
    radius: float
    logits: np.ndarray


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
        self._offsets = self._positions(self._rows)
        self._distances = np.sqrt(np.einsum("ij,ij->i", self._offsets, self._offsets))

    def members(self, runs: Runs) -> np.ndarray:
        """The rows of the cloud that belong to the object."""
        radius = self._object_radius()
        final = [
            self._answer(
                radius * share,
                count,
                [(5 * at + 3 * view + 2) % 8 for view in range(_FINAL_VIEWS)],
                _FINAL_ROUNDS,
            )
            for at, (count, share) in enumerate(_FINAL_CROPS)
        ]
        low, high = np.array([_reach(answer) for answer in final]).transpose(1, 0, 2)
        low, high = low.min(axis=0), high.max(axis=0)
        middle, half = self._center + (low + high) / 2 @ self._turn.T, (high - low) / 2 @ abs(self._turn.T)
        rows = runs.within(middle - half, middle + half)
        offsets = self._positions(rows)
        x, y, z = ((offsets >= low) & (offsets <= high)).T
        rows, offsets = rows[x & y & z], offsets.compress(x & y & z, axis=0)
        if len(rows) <= _MAX_DECIDED:
            return rows[_votes(final, offsets) > 0]
        return rows[_votes_by_cell(final, offsets - low, low) > 0]

    def _positions(self, rows: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):
            return ((self._points.take(rows, axis=0) - self._center) @ self._turn).astype(np.float32)

    def _object_radius(self) -> float:
        apart = self._distances[(self._sizes > 0) & (self._distances > 0)]
        if not len(apart):
            return float(self._distances.max()) or 1.0
        first = min(int(_FIRST_POINTS * max(1, len(self._points) / 50_000) ** 0.25), len(apart) // 2)
        ranks = [min(15, first), first]
        smallest, radius = np.partition(apart, ranks)[ranks].tolist()
        radius = max(radius, 0.7 * float(self._distances[: self._inside_count].max()))
        for zoom in range(_ZOOMS):
            answer = self._answer(radius, _ZOOM_POINTS, [zoom], _ZOOM_ROUNDS)
            distances = self._distances[answer.crop.rows[answer.logits > 0]]
            # Far points of a crop stand for more of the object.
            extent = np.quantile(distances, 0.85, weights=distances**2 + radius**2, method="inverted_cdf")
            radius = max(smallest, float(extent))
            if 0.7 < radius / answer.radius < 1.4:
                break
        return radius

    def _answer(self, radius: float, count: int, views: list[int], rounds: int) -> _Answer:
        crop = Crop.around(
            self._offsets, self._sizes, self._clicks, radius, max(count, 2 * len(self._clicks))
        )
        colors = None if self._colors is None else self._colors[self._rows[crop.rows]] / 255
        places = crop.places_of(self._clicks)
        clicks = places[: self._inside_count], places[self._inside_count :]
        return _Answer(crop, radius, answers.answer(crop, colors, clicks, views, rounds))


def _reach(answer: _Answer) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a box that holds all which the answer can give to the object."""
    points, is_inside = answer.crop.points, answer.logits > 0
    body = points[is_inside]
    margins = np.linalg.norm(points[answer.crop.neighbors[0][is_inside, -1]] - body, axis=1, keepdims=True)
    return answer.radius * (body - margins).min(axis=0), answer.radius * (body + margins).max(axis=0)


def _votes(final: list[_Answer], offsets: np.ndarray) -> np.ndarray:
    """Above 0 for the places whose nearest points in the crops are mostly inside."""
    votes = np.zeros(len(offsets))
    for answer in final:
        distances, rows = nearest(kd_tree(answer.crop.points), offsets / answer.radius, 4)
        weights = (distances + 1e-5) ** -3
        votes += (np.tanh(answer.logits / 2)[rows] * weights).sum(axis=1) / weights.sum(axis=1)
    return votes


def _votes_by_cell(final: list[_Answer], above_corner: np.ndarray, corner: np.ndarray) -> np.ndarray:
    extent = np.array([column.max() for column in above_corner.T])
    size = float(np.prod(np.maximum(extent, 0.05 * extent.max() + 1e-12)) / _GRID_CELLS) ** (1 / 3)
    shape = (extent / size).astype(np.intp) + 2
    cells = np.ravel_multi_index(tuple((above_corner / size).astype(np.intp).T), shape)
    deciders = np.full(shape.prod(), -1, np.int32)
    deciders[cells] = np.arange(len(cells))
    occupied = np.flatnonzero(deciders >= 0)
    votes = np.zeros(len(deciders), np.float32)
    votes[occupied] = _votes(final, above_corner[deciders[occupied]] + corner)
    return votes[cells]
