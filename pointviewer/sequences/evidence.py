"""What speaks for a class at a point: the labeled points around it, its appearance and its neighbors.

No measure depends on which class that is. So one small network weighs them for any classes of any user.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pointviewer.geometry.neighbors import kd_tree
from pointviewer.geometry.voxels import cell_means, first_rows
from pointviewer.labeling.objects import ObjectKey
from pointviewer.sequences.appearance import TRAITS, Learner
from pointviewer.sequences.sweep import Sweep, thinned

if TYPE_CHECKING:
    from scipy.spatial import KDTree

CANDIDATES = 4
_NEAR, _AROUND, _COARSE = 8, 12, 0.3
_REACH = 8.0  # beyond this a labeled point says nothing
_PLAIN_GAP, _PLAIN_RADIUS = 0.3, 0.7  # all is plain where the labeled points this near agree


@dataclass(eq=False)
class Labeled:
    """Labeled voxels in the world: `points` (K, 3), `values`, `ids`, `is_ground`, `traits` (K, TRAITS)."""

    points: np.ndarray
    values: np.ndarray
    ids: np.ndarray
    is_ground: np.ndarray
    traits: np.ndarray

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: np.ndarray) -> "Labeled":
        return Labeled(*(array[rows] for array in self._arrays))

    def __add__(self, other: "Labeled") -> "Labeled":
        return Labeled(*map(np.concatenate, zip(self._arrays, other._arrays, strict=True)))

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.points, self.values, self.ids, self.is_ground, self.traits

    def is_in(self, objects: Iterable[ObjectKey]) -> np.ndarray:
        """(K,) bool."""
        inside, rows = np.zeros(len(self), bool), np.flatnonzero(self.ids)
        for value, number in objects:
            inside[rows[(self.ids[rows] == number) & (self.values[rows] == value)]] = True
        return inside

    @cached_property
    def tree(self) -> "KDTree":
        return kd_tree(self.points)

    @cached_property
    def coarse(self) -> "Labeled":
        """Thinned class by class, so that a pole is not lost in a hedge."""
        numbers = np.unique(self.values, return_inverse=True)[1]
        return self[first_rows(self.points + np.outer(numbers, (0, 0, 1000)), _COARSE)]


@dataclass
class Evidence:
    """`values` (M,) hold where all is plain. The other `voxels` (n,) have `candidates` (n, CANDIDATES)."""

    values: np.ndarray
    voxels: np.ndarray
    candidates: np.ndarray
    measures: np.ndarray  # (n, CANDIDATES, F) float32


def gather(
    sweep: Sweep, features: np.ndarray, heading: np.ndarray, labeled: Labeled, learner: Learner
) -> Evidence:
    """`features` are those of `describe`."""
    gaps, rows = _neighbors(labeled.tree, sweep.points, _NEAR, 1.0)
    values = np.append(labeled.values, -1)[rows]
    is_plain = (
        (values == values[:, :1]).all(axis=1) & (gaps[:, 0] < _PLAIN_GAP) & (gaps[:, -1] < _PLAIN_RADIUS)
    )
    voxels = np.flatnonzero(~is_plain)
    if not len(voxels):
        return Evidence(values[:, 0], voxels, np.empty((0, CANDIDATES), int), np.empty((0, CANDIDATES, 0)))

    # The wider surroundings are the same for all points of a cell.
    first, cell_of = thinned(sweep.points[voxels] + np.outer(sweep.is_ground[voxels], (0, 0, 1000)), 0.2)
    nodes, coarse = voxels[first], labeled.coarse
    views = []
    for space in (_in_space, _in_plan, _along_road):
        placed = space(coarse.points, coarse.is_ground, coarse.traits, heading)
        asked = space(sweep.points[nodes], sweep.is_ground[nodes], features[nodes], heading)
        views.append([array[cell_of] for array in _neighbors(kd_tree(placed), asked, _AROUND, _REACH)])
    polls = [(gaps[voxels], values[voxels]), *((far, np.append(coarse.values, -1)[at]) for far, at in views)]
    plain = np.flatnonzero(is_plain)[first_rows(sweep.points[is_plain], 0.15)]
    far, at = _neighbors(kd_tree(sweep.points[plain]), sweep.points[nodes], _NEAR, 3.0)
    polls.append((far[cell_of], np.append(values[plain, 0], -1)[at][cell_of]))

    # A class may have been painted only in frames that the learner has not seen.
    classes = np.union1d(learner.values, coarse.values)
    votes = np.zeros((len(voxels), len(classes)), np.float32)
    votes[:, np.searchsorted(classes, learner.values)] = learner.votes(features[voxels])
    support = votes.copy()
    for far, polled in polls:
        for place in (0, 1, 3, -1):
            columns = np.searchsorted(classes, polled[:, place]).clip(max=votes.shape[1] - 1)
            support[np.arange(len(voxels)), columns] += (far[:, place] < _REACH) * (0.1 if place else 0.3)
    columns = np.argsort(-support, axis=1)[:, np.arange(CANDIDATES).clip(max=votes.shape[1] - 1)]
    candidates = classes[columns]

    measures = [measure for far, polled in polls for measure in _poll(far, polled, candidates)]
    for known, (far, at) in ((labeled, (gaps[voxels], rows[voxels])), (coarse, views[0])):
        measures += _differences(features[voxels, :TRAITS], known, far, at, candidates)
    measures.append(np.log(np.take_along_axis(votes, columns, 1) + 0.02))
    for size in (0.4, 1.2):
        cells = thinned(sweep.points[voxels] + np.outer(sweep.clusters[voxels], (0, 0, 1000)), size)[1]
        measures.append(np.log(cell_means(votes, cells)[cells[:, None], columns] + 0.02))
    measures += _cluster_support(sweep, voxels, candidates, values[:, 0], gaps[:, 0] < _PLAIN_GAP)
    own = (
        features[voxels, :TRAITS].T[[0, 3, 4, 5]],
        np.log(sweep.ranges[None, voxels] + 1),
        sweep.is_ground[None, voxels],
    )
    measures += [np.broadcast_to(column[:, None], candidates.shape) for column in np.concatenate(own)]
    return Evidence(values[:, 0].copy(), voxels, candidates, np.stack(measures, axis=-1, dtype=np.float32))


def _neighbors(tree: "KDTree", points: np.ndarray, count: int, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Where there are too few within reach, the gap is the greatest and the row is one past the last."""
    gaps, rows = tree.query(points, count, distance_upper_bound=reach, eps=0.2, workers=-1)
    return np.minimum(gaps, _REACH, dtype=np.float32), rows


def _in_space(
    points: np.ndarray, is_ground: np.ndarray, traits: np.ndarray, heading: np.ndarray
) -> np.ndarray:
    return np.column_stack([points, 0.3 * traits[:, 0]])


def _in_plan(
    points: np.ndarray, is_ground: np.ndarray, traits: np.ndarray, heading: np.ndarray
) -> np.ndarray:
    """Walls, trunks and poles go on upward."""
    return points * (1, 1, 0.15) + np.outer(is_ground, (0, 0, 1000))


def _along_road(
    points: np.ndarray, is_ground: np.ndarray, traits: np.ndarray, heading: np.ndarray
) -> np.ndarray:
    """Curbs, fences and fronts go on along the road."""
    return np.column_stack(
        [0.1 * points @ heading, points @ np.cross((0, 0, 1), heading), 0.5 * traits[:, 0]]
    )


def _poll(gaps: np.ndarray, values: np.ndarray, candidates: np.ndarray) -> list[np.ndarray]:
    """Each (n, CANDIDATES): how far the class is, how far any other, and its share near and wide."""
    agrees = (values[:, None] == candidates[:, :, None]) & (gaps < _REACH)[:, None]
    limit = np.minimum(1.5 * gaps[:, -1:], _REACH)[:, None]
    own, other = (
        np.log(np.where(flags, gaps[:, None], limit).min(axis=2) + 0.02) for flags in (agrees, ~agrees)
    )
    weights = (gaps + 0.02) ** -3
    near = np.einsum("nck,nk->nc", agrees, weights / weights.sum(axis=1, keepdims=True))
    return [own, other - own, near, agrees.mean(axis=2, dtype=np.float32)]


def _differences(
    traits: np.ndarray, labeled: Labeled, gaps: np.ndarray, rows: np.ndarray, candidates: np.ndarray
) -> list[np.ndarray]:
    """For each trait (n, CANDIDATES): how unlike a point is to the labeled ones of the class around it."""
    weights = (np.append(labeled.values, -1)[rows][:, None] == candidates[:, :, None]) / (
        gaps[:, None] + 0.05
    )
    totals = weights.sum(axis=2, keepdims=True)
    theirs = np.vstack([labeled.traits, np.zeros(TRAITS, np.float32)])[rows]
    differences = weights @ np.abs(theirs - traits[:, None]) / (totals + 1e-6)
    return [*np.moveaxis(np.log1p(3 * differences), -1, 0), totals[..., 0] > 0]


def _cluster_support(
    sweep: Sweep, voxels: np.ndarray, candidates: np.ndarray, nearest_values: np.ndarray, is_met: np.ndarray
) -> list[np.ndarray]:
    """How much of a point's cluster lies on labeled points of the class, and on any."""
    clusters, sizes = sweep.clusters[voxels, None], np.bincount(sweep.clusters)
    met = np.bincount(sweep.clusters, is_met)[clusters]
    agreeing = np.zeros(candidates.shape)
    for value in np.unique(candidates):
        agreeing += np.bincount(sweep.clusters, is_met & (nearest_values == value))[clusters] * (
            candidates == value
        )
    measures = (agreeing / (met + 3), met / sizes[clusters], np.log(sizes[clusters]))
    return [np.broadcast_to(measure * (clusters > 0), candidates.shape) for measure in measures]
