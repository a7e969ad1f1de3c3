"""Learning from a few dabs.

Dabs are no fair sample. People paint where the prediction is wrong, so a small, awkward class collects most
of them, and one selection can hold a thousand times the points of a dab. A forest fitted to them hands such a
class half of the scene. So its votes are only one piece of evidence, beside how each class was painted, and a
small network weighs them all. recipes/scenes/fit_spread.py fits it to simulated users.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.special import softmax

from pointviewer.geometry.neighbors import nearest
from pointviewer.progress import Progress, silent
from pointviewer.segmentation.spread.patches import Patches
from pointviewer.training.perceptrons import bundled_weights, log_odds

MAX_EXAMPLES, MAX_EXAMPLES_PER_CLASS = 3000, 300
_COMPARED_EXAMPLES, _DAB_VOXELS = 64, 50
_DIFFUSIONS = (1, 4, 12)


@dataclass
class Painted:
    """How one class was painted in this cloud."""

    voxels: np.ndarray  # a bounded number of its hinted voxels, as many from each dab as it has to give
    count: int = 0  # how many there are in all
    dabs: int = 0  # separate dabs or strokes
    solidity: float = 0.0  # the share of a hint's neighbors that are hints of the class too
    variety: float = 0.0  # the log of how far a dab's features lie from those of the dab most like it


def classify(
    patches: Patches, hinted: np.ndarray, elsewhere: list[np.ndarray], progress: Progress
) -> np.ndarray:
    """(P, C) chances. `hinted` (M,) is -1 or a class; `elsewhere` has each class's from other files."""
    odds = [
        log_odds(table, bundled_weights("spread"), "spread")
        for table in evidence(patches, hinted, elsewhere, progress)
    ]
    return softmax(np.column_stack(odds), axis=1)


def evidence(
    patches: Patches, hinted: np.ndarray, elsewhere: list[np.ndarray], progress: Progress = silent
) -> Iterator[np.ndarray]:
    """For each class in turn, (P, 28) on whether each patch is of it."""
    progress("Learning", 0)
    random, count, seeds, features = np.random.default_rng(0), len(elsewhere), patches.seeds, patches.features
    limit = min(MAX_EXAMPLES // count, MAX_EXAMPLES_PER_CLASS)
    classes = [_painted(patches, hinted == value, limit, random) for value in range(count)]
    ranks, learned, points = patches.ranks_of(seeds), patches.learned_of(seeds), features.tree.data
    examples = [
        random.permutation(
            np.vstack([patches.learned_of(painted.voxels), random.permutation(others)[:limit]])
        )
        for painted, others in zip(classes, elsewhere, strict=True)
    ]
    by_ranks = _votes([features.offered(painted.voxels) for painted in classes], features.offered(seeds))
    progress("Learning", 0.3)
    by_learned = _votes(examples, learned)
    progress("Learning", 0.5)
    votes = patches.links @ (by_ranks + by_learned) / 2
    wider = patches.links @ (patches.links @ (patches.links @ votes))
    logs = [np.log(chances + 0.02) / 2 + 1 for chances in (by_ranks, by_learned, votes, wider)]
    few = [painted.voxels[:_COMPARED_EXAMPLES] for painted in classes]
    in_radii = _gaps(points[seeds], [points[voxels] for voxels in few]) / patches.radii[:, None]
    gaps = [
        np.log(_gaps(ranks, [patches.ranks_of(voxels) for voxels in few]).clip(0.1, 3)) * 2,
        np.log(_gaps(learned, [rows[:_COMPARED_EXAMPLES] for rows in examples]).clip(0.5, 20) / 5) * 2,
        np.log1p(in_radii.clip(max=patches.reach)) - 3,
    ]
    leads = [gap - gap.min(axis=1, keepdims=True) for gap in gaps]
    # Where the scene network is out of its depth, the two forests disagree.
    agreement = np.mean(by_ranks.argmax(axis=1) == by_learned.argmax(axis=1))
    nearby = list(_diffused(patches, hinted, count))
    total_dabs, most = sum(painted.dabs for painted in classes), max(painted.count for painted in classes)
    for value, painted in enumerate(classes):
        progress("Spreading", 0.6 + 0.4 * value / count)
        own = patches.ranks_of(painted.voxels) if painted.count else ranks
        outside = np.abs(ranks - ranks.clip(own.min(axis=0), own.max(axis=0))) @ np.sqrt(features.weights)
        columns = [
            *(table[:, value] for table in (*logs, *gaps, *leads, *nearby)),
            np.log1p(6 * outside * painted.dabs),
            2 * votes.max(axis=1) - 1,
            np.log1p(painted.count) / 2 - 2,
            np.log((painted.count + 1) / (most + 1)) / 2 + 1,
            np.log1p(painted.dabs) - 1,
            np.log1p(total_dabs) - 2.5,
            3 * painted.solidity - 2,
            2 * painted.variety + 1,
            np.log((votes[:, value] ** 2).mean() + 1e-4) / 2 + 2,
            np.log(np.mean(votes[:, value] > 0.7) + 1e-3) / 2 + 2,
            np.log1p(len(elsewhere[value])) / 3,
            np.log(count) - 1.5,
            painted.count == 0,
            patches.is_known_kind,
            5 * agreement - 3.5,
        ]
        yield np.array(np.broadcast_arrays(*columns), np.float32).T


def _votes(examples: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """(n, C) by extra trees that take every class to be as common as the others."""
    from sklearn import config_context
    from sklearn.ensemble import ExtraTreesClassifier

    votes, counts = np.zeros((len(rows), len(examples)), np.float32), [*map(len, examples)]
    known = np.repeat(np.arange(len(examples)), counts)
    if len(known):
        # Checking the arguments anew for every tree would take a tenth of a round.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            forest = ExtraTreesClassifier(40, random_state=0).fit(
                np.vstack(examples), known, 1 / np.take(counts, known)
            )
            votes[:, forest.classes_] = forest.predict_proba(rows)
    return votes


def _gaps(rows: np.ndarray, examples: list[np.ndarray]) -> np.ndarray:
    """(n, C) distances to the nearest example of each class; infinite where there is none."""
    squared = [
        ((own**2).sum(axis=1)[:, None] - 2 * own @ rows.T).min(axis=0, initial=np.inf) for own in examples
    ]
    return np.sqrt((np.column_stack(squared) + (rows**2).sum(axis=1)[:, None]).clip(0))


def _diffused(patches: Patches, hinted: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """(P, C) shares of each class among the hints that reach a patch over ever more links."""
    marks = np.zeros((len(patches.seeds), count), np.float32)
    voxels = np.flatnonzero(hinted >= 0)
    marks[patches.shares.indices[patches.shares.indptr[voxels]], hinted[voxels]] = 1
    for step in range(1, _DIFFUSIONS[-1] + 1):
        marks = patches.links @ marks
        if step in _DIFFUSIONS:
            yield 2 * marks / (marks.sum(axis=1, keepdims=True) + 0.1 / step**2)


def _painted(patches: Patches, hinted: np.ndarray, limit: int, random: np.random.Generator) -> Painted:
    everywhere, tree = np.flatnonzero(hinted), patches.features.tree
    if not len(everywhere):
        return Painted(everywhere)
    voxels = random.permutation(everywhere)[: 2 * limit]
    if len(voxels) < len(everywhere):
        # A dab beside a large selection of its class would be left out by chance.
        spread_out = np.unique(patches.shares.indices[patches.shares.indptr[everywhere]], return_index=True)[
            1
        ]
        voxels = np.union1d(voxels[:limit], random.permutation(everywhere[spread_out])[:limit])
    points = tree.data[voxels]
    distances, around = nearest(tree, points, _DAB_VOXELS)
    reach = distances[:, -1:] * np.sqrt(len(everywhere) / len(voxels))
    dabs, dab = connected_components(cdist(points, points) <= reach, directed=False)
    variety = 0.0
    if dabs > 1:
        gaps = cdist(rows := patches.ranks_of(voxels[:: 1 + len(voxels) // 200]), rows)
        owners = dab[:: 1 + len(voxels) // 200]
        gaps[owners[:, None] == owners] = 2
        variety = np.log(gaps.min(axis=1).clip(0.01)).mean() * (dabs - 1) / (dabs - 0.5)
    order = np.argsort(random.random(len(voxels)) * np.bincount(dab)[dab])
    return Painted(voxels[order[:limit]], len(everywhere), dabs, hinted[around].mean(), variety)
