"""Small patches of like voxels. Spread decides for these, so that a round costs the same on any cloud."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from pointviewer.geometry.neighbors import kd_tree, nearest
from pointviewer.progress import Progress, in_chunks
from pointviewer.segmentation.scenes.correction import FEATURE_STEP
from pointviewer.segmentation.spread.features import Features

MAX_PATCHES = 16_000
# Among how many of the nearest patches a voxel finds its like, and up to how many radii from a dab it
# matters which dab is nearest. The patches of a wide map lie far apart.
_CANDIDATES, _REACH = 10, 200
_CANDIDATES_WHEN_WIDE, _REACH_WHEN_WIDE = 64, 3
_KEPT, _LINKS = 3, 10


@dataclass(eq=False)
class Patches:
    """P patches of M voxels, each around a seed that was drawn fairly."""

    features: Features
    learned: np.ndarray  # (M, L) int8
    is_known_kind: bool  # whether the network was trained on such scenes
    seeds: np.ndarray  # (P,) voxels
    shares: csr_array  # (M, P): how much each voxel belongs to each patch
    links: csr_array  # (P, P): averages over the like patches around each
    radii: np.ndarray  # (P,)
    reach: float  # in radii

    def learned_of(self, voxels: np.ndarray) -> np.ndarray:
        return self.learned[voxels] * np.float32(FEATURE_STEP)

    def ranks_of(self, voxels: np.ndarray | slice) -> np.ndarray:
        """Scaled so that a typical voxel lies 1 from the average one; ranks have a variance of 1/12."""
        return self.features.of(voxels) * np.sqrt(12 * self.features.weights)


def patches_of(
    features: Features, learned: np.ndarray, is_known_kind: bool, is_wide: bool, progress: Progress
) -> Patches:
    candidates, reach = (_CANDIDATES_WHEN_WIDE, _REACH_WHEN_WIDE) if is_wide else (_CANDIDATES, _REACH)
    points, count = features.tree.data, len(features)
    seeds = np.sort(np.random.default_rng(0).permutation(count)[:MAX_PATCHES])
    tree, empty = kd_tree(points[seeds]), csr_array((0, 0))
    radii = nearest(tree, points[seeds], _LINKS)[0][:, -1] + 1e-30
    patches = Patches(features, learned, is_known_kind, seeds, empty, empty, radii, reach)

    def looks(voxels: np.ndarray) -> np.ndarray:
        return np.hstack([patches.ranks_of(voxels), patches.learned_of(voxels) / 8])

    of_seeds = looks(seeds)

    def likeness(voxels: np.ndarray, kept: int, sharpness: float) -> csr_array:
        columns, weights = [], []
        for chunk in in_chunks(
            len(voxels), 20_000 // candidates, lambda *_: progress("Grouping the points", 0)
        ):
            distances, around = nearest(tree, points[voxels[chunk]], candidates)
            differences = of_seeds[around] - looks(voxels[chunk])[:, None]
            costs = (
                np.einsum("nkf,nkf->nk", differences, differences)
                + 0.1 * (distances / radii[around]).clip(max=3) ** 2
            )
            best = np.argsort(costs, axis=1)[:, :kept]
            costs = np.take_along_axis(costs, best, axis=1)
            weight = np.exp(sharpness * (costs[:, :1] - costs)).astype(np.float32)
            columns.append(np.take_along_axis(around, best, axis=1).astype(np.int32))
            weights.append(weight / weight.sum(axis=1, keepdims=True))
        starts = np.arange(len(voxels) + 1, dtype=np.int32) * columns[0].shape[1]
        return csr_array(
            (np.vstack(weights).ravel(), np.vstack(columns).ravel(), starts), (len(voxels), len(seeds))
        )

    patches.shares, patches.links = likeness(np.arange(count), _KEPT, 8), likeness(seeds, _LINKS, 2)
    return patches
