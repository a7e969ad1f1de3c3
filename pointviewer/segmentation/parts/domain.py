"""Whether a cloud is of the kind that a model was trained on: an out-of-distribution test by nearest shapes.

It looks at the points alone, not at the network, so a training shape is as new to the others as any unseen
one, and the threshold can be calibrated on them. `benchmarks/fitting.py` scores it.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pointviewer.segmentation.parts.axes import POSES, turn_from

_CELLS = 12
_HALF_WIDTH = 2.6  # of the grid, in standard deviations
_BLUR = 0.4  # in cells
_MAX_EXEMPLARS = 384
_MIN_SHAPES = 5
_NEIGHBORS = 3
_ACCEPTED_SHARES = (0.9995, 0.995)  # of the training shapes, by each of the two novelties


@dataclass(eq=False)
class Domain:
    """(K, cells) uint8 occupancy grids of some training shapes, and the (2,) highest novelties that fit."""

    exemplars: np.ndarray
    thresholds: np.ndarray

    @classmethod
    def of(cls, shapes: Iterable[np.ndarray], inherited: "Domain | None" = None) -> "Domain | None":
        """That of (N, 3) shapes in one pose, and of the model they fine-tune. None if they are too few."""
        own = np.array([_occupancy(points) for points in shapes])
        grids = np.vstack([own, _unit(inherited.exemplars)]) if inherited else own
        if len(grids) < _MIN_SHAPES:
            return None
        chosen = _farthest_first(grids)
        distances = _distances(own, grids[chosen])
        distances[np.arange(len(own))[:, None] == chosen] = np.inf
        thresholds = np.quantile(_novelty(own, distances), _ACCEPTED_SHARES, axis=0).diagonal()
        # A few shapes show only part of their kind's variety.
        thresholds = np.maximum(
            thresholds * (1 + 2.4 / len(grids) ** 0.75), inherited.thresholds if inherited else 0
        )
        exemplars = np.round(255 * grids[chosen] / grids[chosen].max(axis=1, keepdims=True))
        return cls(exemplars.astype(np.uint8), thresholds)

    def holds(self, points: np.ndarray) -> bool:
        """Whether (N, 3) points, of any size and in any of the 24 poses, are like the exemplars."""
        cells = np.indices((_CELLS,) * 3).reshape(3, -1).T - (middle := (_CELLS - 1) / 2)
        turned = np.array([cells @ turn_from(*pose) + middle for pose in POSES]).astype(int)
        grids = _occupancy(points)[turned @ (_CELLS**2, _CELLS, 1)]
        novelty = _novelty(grids, _distances(grids, _unit(self.exemplars)))
        return bool((novelty <= self.thresholds).all(axis=1).any())


def _occupancy(points: np.ndarray) -> np.ndarray:
    """The square root of the share of the points in each cell of a grid, flattened."""
    offsets = points - points.mean(axis=0)
    deviations = offsets.std(axis=0)
    size = np.sqrt(np.mean(deviations**2)) + 1e-9
    # Halfway between one scale for all axes, which blurs a thin shape, and one each, which hides proportions.
    scales = np.sqrt(size * np.hypot(deviations, size / 10))
    places = ((offsets / scales / _HALF_WIDTH + 1) * _CELLS / 2).clip(0, _CELLS)
    weights = np.exp(-0.5 * ((places.T[..., None] - 0.5 - np.arange(_CELLS)) / _BLUR) ** 2)
    x, y, z = (weights / weights.sum(axis=2, keepdims=True)).astype(np.float32)
    return np.sqrt((x[:, :, None] * y[:, None]).reshape(len(points), -1).T @ z / len(points)).ravel()


def _novelty(grids: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """(N, 2): the distance to the nearest exemplars, and the same against plain forms of the shape.

    Blobs, slabs and bottles lie rather near to many shapes, but far nearer to one of these. The powers are
    empirical.
    """
    cubes, planes = grids.reshape(-1, _CELLS, _CELLS, _CELLS), ((1, 2), (1, 3), (2, 3))

    def marginal(*axes: int) -> np.ndarray:
        return np.sqrt(np.square(cubes).sum(axis=axes, keepdims=True))

    def gap(*forms: np.ndarray) -> np.ndarray:
        return np.sqrt(np.square(cubes - np.array(forms)).sum(axis=(2, 3, 4))).min(axis=0).clip(0.1)

    blob = gap(marginal(1, 2) * marginal(1, 3) * marginal(2, 3))
    extruded = gap(*(marginal(*plane) * marginal(6 - sum(plane)) for plane in planes))
    revolved = gap(*(np.rot90(cubes, axes=plane) for plane in planes))
    nearest = np.sort(distances, axis=1)[:, :_NEIGHBORS].mean(axis=1)
    return np.column_stack([nearest, nearest / (blob**0.25 * extruded**0.15 * revolved**0.15)])


def _farthest_first(grids: np.ndarray) -> np.ndarray:
    """The rows of grids that cover all the others, rare shapes included."""
    chosen, gaps = [], np.full(len(grids), np.inf)
    for _ in range(min(len(grids), _MAX_EXEMPLARS)):
        chosen.append(row := gaps.argmax())
        gaps = np.minimum(gaps, _distances(grids, grids[[row]])[:, 0])
        gaps[row] = -1
    return np.array(chosen)


def _distances(grids: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.sqrt((2 - 2 * grids @ others.T).clip(0))


def _unit(exemplars: np.ndarray) -> np.ndarray:
    grids = exemplars.astype(np.float32)
    return grids / np.linalg.norm(grids, axis=1, keepdims=True)
