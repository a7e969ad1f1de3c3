"""Learning from a few dabs.

Dabs are no fair sample. People paint where the prediction is wrong, so a small, awkward class collects most
of them, and a forest fitted to the dabs alone hands it half of the scene. That forest's votes are therefore
weighed against how each class was painted, on a sample of the voxels, from which a second forest then learns.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pointviewer.geometry.neighbors import QUERY_CHUNK, kd_tree, nearest
from pointviewer.progress import Progress, in_chunks, portion
from pointviewer.segmentation.spread.features import PATCH_NEIGHBORS, Features

MAX_EXAMPLES = 6000
MAX_EXAMPLES_PER_CLASS = 1000
# Corrections count half with this many patches, which come close to a fair sample; and where one class
# has this many times the hints of another, which says more about the tools than about the classes.
_PLENTY_OF_PATCHES = 70
_UNEVEN_HINTS = 150


@dataclass
class Painted:
    """How one class was painted."""

    voxels: np.ndarray  # a bounded number of its hinted voxels
    count: int  # how many there are in all
    patches: int  # separate dabs or strokes
    solidity: float  # the share of a hint's neighbors that are hints of the class too
    variety: float  # the log of how far a patch's features lie from those of the patch most like it


def classify(
    features: Features, hinted: np.ndarray, progress: Progress
) -> Iterator[tuple[slice, np.ndarray]]:
    """Chunks of all voxels, with their (n, C) votes. `hinted` (M,) is -1 or a class, and holds each class."""
    from sklearn import config_context
    from sklearn.ensemble import ExtraTreesClassifier

    progress("Learning", 0)
    random, count = np.random.default_rng(0), hinted.max() + 1
    limit = min(MAX_EXAMPLES // count, MAX_EXAMPLES_PER_CLASS)
    classes = [_painted(features, hinted == value, limit, random) for value in range(count)]
    examples = np.concatenate([painted.voxels for painted in classes])
    known, sample = hinted[examples], features.probes
    # Checking the arguments anew for every tree would take a tenth of a round.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        forest = ExtraTreesClassifier(64, random_state=0)
        forest.fit(features.offered(examples), known, 1 / np.bincount(known)[known])
        progress("Learning", 0.2)
        votes = forest.predict_proba(features.offered(sample))
        scores = np.log(votes + 0.03) + _corrections(features, classes, votes)
        guessed = np.where(hinted[sample] < 0, scores.argmax(axis=1), hinted[sample])
        # Each row weighs as many voxels as it stands for. Leaves of several rows even out stray guesses.
        weights = np.repeat([len(features) / len(sample), 1], [len(sample), len(examples)])
        forest = ExtraTreesClassifier(24, min_samples_leaf=1 + len(sample) // 450, random_state=0)
        forest.fit(features.offered(np.append(sample, examples)), np.append(guessed, known), weights)
    for chunk in in_chunks(len(features), QUERY_CHUNK, portion(progress, 0.4, 1), "Spreading"):
        yield chunk, forest.predict_proba(features.offered(chunk))


def _painted(features: Features, hinted: np.ndarray, limit: int, random: np.random.Generator) -> Painted:
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial.distance import cdist

    everywhere = np.flatnonzero(hinted)
    voxels = random.permutation(everywhere)[:limit]
    points = features.tree.data[voxels]
    distances, around = nearest(features.tree, points, PATCH_NEIGHBORS)
    reach = distances[:, -1:] * np.sqrt(len(everywhere) / len(voxels))
    patches, patch = connected_components(cdist(points, points) <= reach, directed=False)
    variety = 0.0
    if patches > 1:
        # Ranks have a variance of 1/12, so a distance of 1 is that of a typical voxel from the average one.
        rows = features.of(voxels) * np.sqrt(12 * features.weights)
        lengths = (rows**2).sum(axis=1)
        squared = lengths[:, None] + lengths - 2 * rows @ rows.T
        squared[patch[:, None] == patch] = np.inf
        variety = np.log(squared.min(axis=1).clip(1e-4)).mean() / 2 * (patches - 1) / (patches - 0.5)
    return Painted(voxels, len(everywhere), patches, hinted[around].mean(), variety)


def _corrections(features: Features, classes: list[Painted], votes: np.ndarray) -> np.ndarray:
    """(n, C) terms to add to the log of the votes. The factors are empirical; see docs/models.md."""
    rows, points = features.of(features.probes), features.tree.data[features.probes]
    most_solid = max(painted.solidity for painted in classes)
    terms = -0.75 * votes**2  # Trees that saw the same few dabs agree more than they should.
    for painted, term, share in zip(classes, terms.T, votes.T, strict=True):
        examples = features.of(painted.voxels)
        outside = np.abs(rows - rows.clip(examples.min(axis=0), examples.max(axis=0))) @ features.weights
        distances = kd_tree(features.tree.data[painted.voxels]).query(points)[0]
        # The more patches have shown a class's range of features, the less likely is a voxel outside it.
        term -= 1.3 * np.log1p(20 * outside * painted.patches)
        term += 0.7 * np.exp(-distances / (1.4 * features.probe_radii + 1e-30))
        # A class is small if its patches are alike, or are specks; one speck, though, is only a click.
        term += 2.0 * painted.variety
        term += 2.1 * np.log(painted.solidity / most_solid) * (1 - 0.7 / painted.patches)
        # Every patch wins its class more votes, whether or not the class is common.
        term -= 0.7 * np.log(painted.patches)
        # A class that much of the scene clearly resembles is common.
        term += 0.25 * np.log((share**2).mean() + 1e-4)
    counts = [painted.count for painted in classes]
    plenty = sum(painted.patches for painted in classes) / _PLENTY_OF_PATCHES
    uneven = max(counts) / min(counts) / _UNEVEN_HINTS
    return terms / (1 + plenty**4 + uneven**4)
