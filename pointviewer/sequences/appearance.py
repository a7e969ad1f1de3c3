"""What a point looks like wherever it is, and a forest that learns the user's classes from that."""

from collections.abc import Sequence

import numpy as np

from pointviewer.geometry.neighbors import kd_tree, nearest, principal_axes
from pointviewer.geometry.voxels import cell_means, cell_numbers
from pointviewer.sequences.sweep import NODE, Sweep, thinned

_SCALES = (NODE, 0.6, 1.8)
_COLUMN_WIDTHS = (0.3, 1.0)
_NEIGHBORS = 12
# The first columns of `describe`, by which a point is compared with the labeled ones around it.
TRAITS = 6
MAX_EXAMPLES = 30_000


def describe(sweep: Sweep, heading: np.ndarray) -> np.ndarray:
    """(M, F) float32. `heading` (3,) is the level direction of the road."""
    heights, points = np.arcsinh(5 * sweep.heights), sweep.points - sweep.scanner
    measured = sweep.measurements if sweep.measurements.shape[1] else np.zeros((len(sweep), 1))
    surroundings = [_surroundings(points, measured, size) for size in _SCALES]
    columns = [heights, measured[:, 0], *surroundings[0].T[:4], *measured.T[1:], *surroundings[0].T[4:]]
    columns += [*surroundings[1].T, *surroundings[2].T, sweep.ranges, points[:, 2], sweep.is_ground]
    aside = points @ np.cross((0, 0, 1), heading)
    columns += [aside, np.abs(aside)]
    for groups in (*(cell_numbers(points[:, :2], width) for width in _COLUMN_WIDTHS), sweep.clusters):
        columns += [_extreme(ufunc, heights, groups) for ufunc in (np.minimum, np.maximum)]
    plan = np.column_stack([points @ heading, aside])
    means = cell_means(np.hstack([plan, plan**2]), np.unique(sweep.clusters, return_inverse=True)[1])
    spreads = np.log(0.01 + means[:, 2:] - means[:, :2] ** 2)[sweep.clusters - sweep.clusters.min()]
    return np.column_stack([*columns, spreads * ~sweep.is_ground[:, None]]).astype(np.float32)


def _extreme(ufunc: np.ufunc, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    extremes = np.zeros(groups.max() + 1, values.dtype)
    extremes[groups] = values
    ufunc.at(extremes, groups, values)
    return extremes[groups]


def _surroundings(points: np.ndarray, measured: np.ndarray, size: float) -> np.ndarray:
    """(M, 9 + F): brightness, slope and roughness, then the other measures of shape at one scale."""
    cells = thinned(points, size)[1]
    nodes, values = np.hsplit(cell_means(np.hstack([points, measured]), cells), [3])
    around = nearest(kd_tree(nodes), nodes, _NEIGHBORS)[1]
    centers, deviations, axes = principal_axes(nodes[around])
    thin, wide, long = deviations.T + 0.003
    tall = np.linalg.norm(axes[:, 2] * deviations, axis=1)
    means = values[around].mean(axis=1)
    shape = [np.abs(axes[:, 2, 0]), np.log(thin), tall / long, thin / wide, wide / long, np.log(long)]
    described = np.column_stack(
        [means[:, 0], *shape, values[around, 0].std(axis=1), values[:, 0], means[:, 1:]]
    )
    return np.column_stack([described[cells], np.arcsinh(20 * (points[:, 2] - centers[cells, 2]))])


def balanced_sample(values: np.ndarray, count: int) -> np.ndarray:
    """Rows of `values`, about `count`, in which each class has room by the root of its size."""
    classes, sizes = np.unique(values, return_inverse=True, return_counts=True)[1:]
    chances = count * sizes**-0.5 / np.sqrt(sizes).sum()
    return np.flatnonzero(np.random.default_rng(0).random(len(values)) < chances[classes])


class Learner:
    """Tells classes by appearance alone, for what comes newly into view."""

    def __init__(self, examples: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        """Of each labeled frame: rows of `describe`, and their classes."""
        from sklearn.ensemble import ExtraTreesClassifier

        features, values = map(np.concatenate, zip(*examples, strict=True))
        self._forest = ExtraTreesClassifier(32, min_samples_leaf=2, max_features=0.25, random_state=0)
        self.values = self._forest.fit(features, values).classes_

    def votes(self, features: np.ndarray) -> np.ndarray:
        """(n, C) for the `values`."""
        return self._forest.predict_proba(features).astype(np.float32)
