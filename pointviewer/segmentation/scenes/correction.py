"""Smart fix in scenes: a small network judges how far each hint speaks for the voxels around it.

It sees how alike the voxels are, and never which class is which. So one serves every scene model, and classes
that a model has never seen.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.special import softmax

from pointviewer import paging
from pointviewer.geometry.neighbors import kd_tree, nearest
from pointviewer.geometry.tiles import Tiling
from pointviewer.geometry.voxels import cell_keys
from pointviewer.progress import Progress
from pointviewer.training.perceptrons import bundled_weights, log_odds

_REACH_VOXELS = 16_000
_MAX_HINTS = 64
# Features are kept as int8, in steps of this size.
FEATURE_STEP = 1 / 16


@dataclass(eq=False)
class Encoding:
    """What a scene network has made of M voxels. It does not depend on hints."""

    points: np.ndarray  # (M, 3) in meters
    unit: float
    classes: np.ndarray  # (M,) indices
    confidence: np.ndarray  # (M,)
    features: np.ndarray  # (M, F) int8; no rows if they were not kept
    head: tuple[np.ndarray, np.ndarray]  # from features to logits: (F, C) and (C,)
    _verdicts: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    @cached_property
    def _tiling(self) -> Tiling:
        return Tiling(self.points)

    def corrected(
        self, hinted: Iterable[tuple[np.ndarray, np.ndarray]], progress: Progress
    ) -> tuple[np.ndarray, np.ndarray]:
        """Classes and confidence, given chunks of voxels and the classes that they are of, even new ones."""
        classes, confidence = paging.copy(self.classes, np.int32), paging.copy(self.confidence)
        strongest = paging.zeros(len(classes), np.float32)
        hints, earlier, self._verdicts = self._thinned(hinted), self._verdicts, {}
        for number, (voxel, given) in enumerate(hints):
            progress("Following the hints", number / len(hints))
            if (verdict := earlier.get((voxel, given))) is None:
                around, evidence = self.evidence(voxel, given)
                # A hint fades toward the end of its reach, so that only what is surely alike ends there.
                fading = 3 * (np.arange(len(around), dtype=np.float32) / _REACH_VOXELS) ** 4
                verdict = around, log_odds(evidence, bundled_weights("scene-fix"), "fix") - fading
            around, odds = self._verdicts[voxel, given] = verdict
            wins = odds > strongest[around]
            won = around[wins]
            strongest[won], classes[won], confidence[won] = odds[wins], given, 1 / (1 + np.exp(-odds[wins]))
        return classes, confidence

    def evidence(self, voxel: int, given: int, forgotten: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The voxels around a hint, itself first, and (n, 16) on whether each is of its class too.

        Training takes a class as `forgotten`, to show the network what a new one looks like.
        """
        distances, around = self._tiling.nearest(self.points[voxel], _REACH_VOXELS)
        distances, points = distances / self.unit, paging.take(self.points, around) / self.unit
        features = paging.take(self.features, around) * np.float32(FEATURE_STEP)
        logits = features @ self.head[0] + self.head[1]
        if forgotten is not None:
            logits[:, forgotten] = -np.inf
        chances, is_new = softmax(logits, axis=1), given >= logits.shape[1] or given == forgotten
        predicted = chances.argmax(axis=1)
        for_given = np.log((0 * chances[:, 0] if is_new else chances[:, given]) + 1e-3) / 3 + 1
        features /= np.linalg.norm(features, axis=1, keepdims=True) + 1e-6
        unlike = np.sqrt((2 - 2 * features @ features[0]).clip(0))
        steps, neighbors = nearest(kd_tree(points), points, 7)
        changes = (2 - 2 * np.einsum("nf,nkf->nk", features, features[neighbors])).clip(0)

        def path_length(costs: np.ndarray) -> np.ndarray:
            starts = np.arange(0, costs.size + 1, costs.shape[1])
            graph = csr_array((costs.ravel() + 1e-6, neighbors.ravel(), starts), (len(points),) * 2)
            return np.log1p(dijkstra(graph, directed=False, indices=0).clip(max=1000)) / 2 - 1

        agrees = predicted == predicted[0]
        columns = [
            np.log1p(distances) - 2.5,
            np.arcsinh(points[:, 2] - points[0, 2]) / 2,
            3 * unlike - 2,
            3 * unlike[neighbors].mean(axis=1) - 2,
            path_length(30 * changes + 0.02 * steps**2),
            path_length(0.02 * steps**2 + 5 * ~agrees[neighbors] + 5 * ~agrees[:, None]),
            path_length(2 * unlike[neighbors] ** 4 * steps),
            for_given,
            for_given[neighbors].mean(axis=1),
            2 * chances[:, predicted[0]] - 1,
            np.log(1.001 - chances.max(axis=1)) / 2 + 1.5,
            *(for_given[0], 2 * chances[0].max() - 1, is_new, predicted[0] == given),
            np.log(np.mean(unlike < 0.5) + 1e-4) / 2 + 2,
        ]
        return around, np.column_stack(np.broadcast_arrays(*columns)).astype(np.float32)

    def _thinned(self, hinted: Iterable[tuple[np.ndarray, np.ndarray]]) -> list[tuple[int, int]]:
        """One hint of each class in each cell of a grid, so that a click counts beside a painted roof.

        Hints that only confirm the prediction are thinned apart from those that correct it.
        """
        voxels, groups, cell = np.empty(0, np.intp), np.empty(0, np.int64), 2 * self.unit
        for more, given in hinted:
            voxels = np.r_[voxels, more]
            groups = np.r_[groups, 2 * given.astype(np.int64) + (paging.take(self.classes, more) == given)]
            while len(voxels) > (limit := max(_MAX_HINTS, 8 * len(np.unique(groups)))):
                keys = cell_keys(paging.take(self.points, voxels), cell) * 1021 + groups
                kept = np.unique(keys, return_index=True)[1]
                voxels, groups, cell = voxels[kept], groups[kept], cell * (1.5 if len(kept) > limit else 1)
        return list(zip(voxels.tolist(), (groups // 2).tolist(), strict=True))
