"""Learning from a few dabs.

Dabs are no fair sample. People paint where the prediction is wrong, so a small, awkward class collects most
of them, and a forest fitted to the dabs alone hands it half of the scene. That forest's votes are therefore
weighed against how each class was painted, on a sample of the sites, from which a second forest then learns.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pointviewer.geometry.neighbors import kd_tree, nearest
from pointviewer.progress import Progress, portion
from pointviewer.segmentation.spread.features import Features

if TYPE_CHECKING:
    from sklearn.tree import ExtraTreeClassifier

MOST_EXAMPLES = 6000
MOST_EXAMPLES_A_CLASS = 1000
SAMPLED_SITES = 5000
PATCH_NEIGHBORS = 50
# Corrections count half with this many patches, which come close to a fair sample; and where one class
# has this many times the hints of another, which says more about the tools than about the classes.
_PLENTY_OF_PATCHES = 70
_UNEVEN_HINTS = 150


@dataclass
class Painted:
    """How one class was painted."""

    sites: np.ndarray  # a bounded number of its hinted sites
    count: int  # how many there are in all
    patches: int  # separate dabs or strokes
    solidity: float  # the share of a hint's neighbors that are hints of the class too
    variety: float  # the log of how far a patch's features lie from those of the patch most like it


@dataclass
class Forest:
    """Extra trees, grown one at a time, which keeps the work cancelable and repeatable."""

    trees: list["ExtraTreeClassifier"]
    columns: np.ndarray

    def votes(self, rows: np.ndarray) -> np.ndarray:
        """(n, C) shares for (n, F) features."""
        rows = rows.take(self.columns, axis=1)
        votes = (tree.predict_proba(rows, check_input=False) for tree in self.trees)
        return np.divide(sum(votes), len(self.trees))


def learn(features: Features, hinted: np.ndarray, progress: Progress) -> Forest:
    """A forest for all sites. `hinted` (M,) is -1 or a class from 0 up, and holds each class somewhere."""
    random = np.random.default_rng(0)
    count = hinted.max() + 1
    limit = min(MOST_EXAMPLES // count, MOST_EXAMPLES_A_CLASS)
    classes = [_painted(features, hinted == each, limit, random) for each in range(count)]
    examples = np.concatenate([each.sites for each in classes])
    known = hinted[examples]
    balanced = 1 / np.bincount(known)[known]
    first = _grow(features, examples, known, balanced, portion(progress, 0, 0.5), trees=64, leaf=1)

    sample = random.permutation(len(features))[:SAMPLED_SITES]
    votes = first.votes(features.of(sample))
    scores = np.log(votes + 0.03) + _corrections(features, classes, sample, votes)
    guessed = np.where(hinted[sample] < 0, scores.argmax(axis=1), hinted[sample])

    # Each row weighs as many sites as it stands for. Leaves of several rows even out stray guesses.
    weights = np.concatenate([np.full(len(sample), len(features) / len(sample)), np.ones(len(examples))])
    sites, labels = np.concatenate([sample, examples]), np.concatenate([guessed, known])
    return _grow(
        features, sites, labels, weights, portion(progress, 0.5, 1), trees=24, leaf=1 + len(sample) // 450
    )


def _grow(
    features: Features,
    sites: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    progress: Progress,
    *,
    trees: int,
    leaf: int,
) -> Forest:
    from sklearn.tree import ExtraTreeClassifier

    forest = Forest([], np.repeat(np.arange(len(features.offers)), features.offers))
    rows = features.of(sites).take(forest.columns, axis=1)
    random = np.random.RandomState(0)
    for grown in range(trees):
        progress("Learning", grown / trees)
        tree = ExtraTreeClassifier(min_samples_leaf=leaf, random_state=random)
        forest.trees.append(tree.fit(rows, labels, sample_weight=weights, check_input=False))
    return forest


def _painted(features: Features, hinted: np.ndarray, limit: int, random: np.random.Generator) -> Painted:
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial.distance import cdist

    everywhere = np.flatnonzero(hinted)
    sites = random.permutation(everywhere)[:limit]
    points = features.tree.data[sites]
    distances, around = nearest(features.tree, points, PATCH_NEIGHBORS)
    reach = distances[:, -1:] * np.sqrt(len(everywhere) / len(sites))
    patches, patch = connected_components(cdist(points, points) <= reach, directed=False)
    variety = 0.0
    if patches > 1:
        # Ranks have a variance of 1/12, so a distance of 1 is that of a typical site from the average one.
        rows = features.of(sites) * np.sqrt(12 * features.weights)
        lengths = (rows**2).sum(axis=1)
        squared = lengths[:, None] + lengths - 2 * rows @ rows.T
        squared[patch[:, None] == patch] = np.inf
        variety = np.log(squared.min(axis=1).clip(1e-4)).mean() / 2 * (patches - 1) / (patches - 0.5)
    return Painted(sites, len(everywhere), patches, hinted[around].mean(), variety)


def _corrections(
    features: Features, classes: list[Painted], sample: np.ndarray, votes: np.ndarray
) -> np.ndarray:
    """(n, C) terms to add to the log of the votes. The factors are empirical; see docs/models.md."""
    rows, points = features.of(sample), features.tree.data[sample]
    nearby = 1.4 * nearest(features.tree, points, PATCH_NEIGHBORS)[0][:, -1] + 1e-30
    most_solid = max(each.solidity for each in classes)
    terms = -0.75 * votes**2  # Trees that saw the same few dabs agree more than they should.
    for painted, term, share in zip(classes, terms.T, votes.T, strict=True):
        examples = features.of(painted.sites)
        outside = np.abs(rows - rows.clip(examples.min(axis=0), examples.max(axis=0))) @ features.weights
        distances = kd_tree(features.tree.data[painted.sites]).query(points)[0]
        # The more patches have shown a class's range of features, the less likely is a site outside it.
        term -= 1.3 * np.log1p(20 * outside * painted.patches)
        term += 0.7 * np.exp(-distances / nearby)
        # A class is small if its patches are alike, or are specks; one speck, though, is only a click.
        term += 2.0 * painted.variety
        term += 2.1 * np.log(painted.solidity / most_solid) * (1 - 0.7 / painted.patches)
        # Every patch wins its class more votes, whether or not the class is common.
        term -= 0.7 * np.log(painted.patches)
        # A class that much of the scene clearly resembles is common.
        term += 0.25 * np.log((share**2).mean() + 1e-4)
    counts = [each.count for each in classes]
    plenty = sum(each.patches for each in classes) / _PLENTY_OF_PATCHES
    uneven = max(counts) / min(counts) / _UNEVEN_HINTS
    return terms / (1 + plenty**4 + uneven**4)
