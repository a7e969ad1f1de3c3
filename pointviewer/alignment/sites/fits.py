"""All that is known of how pairs of a site's scans may lie. In each pair, the source is the later scan."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from pointviewer.alignment.descriptors.matching import Features, match
from pointviewer.alignment.pairs import icp
from pointviewer.alignment.pairs.evidence import AGREEING
from pointviewer.alignment.pairs.search import Candidate, Search
from pointviewer.alignment.sites.graph import Edge, information_of
from pointviewer.alignment.surface import INLIER_DISTANCE, Surface, facing_cosines
from pointviewer.geometry.rigid import move, separation
from pointviewer.geometry.sampling import evenly

Pair = tuple[int, int]

# Scans overlap by the share of so many keypoints that have the other scan within this many voxels.
SAMPLE_POINTS = 100
NEAR = 3.0
MIN_OVERLAP = 0.1
# A pose that others predict has their errors in it, so its fit reaches farther than one from matches.
FROM_PREDICTION = (4.0, 3.0, *icp.FROM_MATCHES)
# A fit that began or ended within this many voxels of a predicted pose answers for it.
KNOWN = 1.5
EDGE_POINTS = 1500
# Other pairs make up for the poses that a short search misses.
POSES_A_PAIR = 4


class Fits:
    """Finds poses between pairs, and keeps them, so that no pair is searched or fitted twice."""

    def __init__(self, surfaces: list[Surface], freedom: icp.Freedom) -> None:
        self.surfaces, self.freedom = surfaces, freedom
        # By scan. Without them, poses are judged by geometry alone.
        self.features: dict[int, Features] = {}
        # By pair: what a search found, best first.
        self.searched: dict[Pair, list[Candidate]] = {}
        self._fitted: dict[Pair, list[Candidate]] = defaultdict(list)
        self._samples = [evenly(surface.points, SAMPLE_POINTS) for surface in surfaces]
        self._radii = [np.linalg.norm(sample, axis=1).max(initial=0) for sample in self._samples]

    def search(self, pair: Pair, placed: np.ndarray) -> None:
        """From the scans' matches, and from where they were `placed`."""
        self.searched[pair] = self.searcher(pair, between(placed, pair)).from_matches(count=POSES_A_PAIR)

    def near(self, pair: Pair, pose: np.ndarray) -> Candidate:
        """The fit that a predicted pose leads to."""
        for known in (*self.searched.get(pair, ()), *self._fitted[pair]):
            if min(self.apart(pair, pose, known.pose), self.apart(pair, pose, known.start)) < KNOWN:
                return known
        self._fitted[pair].append(self.searcher(pair).fit(pose, FROM_PREDICTION))
        return self._fitted[pair][-1]

    def searcher(self, pair: Pair, guess: np.ndarray | None = None) -> Search:
        source, target = pair
        matches = match(self.features[source], self.features[target]) if self.features else None
        return Search(self.surfaces[source], self.surfaces[target], self.freedom, matches, guess)

    def apart(self, pair: Pair, first: np.ndarray, second: np.ndarray) -> float:
        return float(separation(first, second, self._samples[pair[0]]))

    def overlapping(self, pairs: Iterable[Pair], poses: np.ndarray) -> list[Pair]:
        """Those that overlap when the scans have these poses (N, 4, 4), the most first."""
        shares = {pair: self._overlap(pair, between(poses, pair)) for pair in pairs}
        return sorted(
            (pair for pair in shares if shares[pair] >= MIN_OVERLAP), key=lambda pair: -shares[pair]
        )

    def edge(self, pair: Pair, pose: np.ndarray) -> Edge:
        """By the voxels, which is quick and rough."""
        source, target = (self.surfaces[scan] for scan in pair)
        rows = evenly(np.arange(len(source.points)), EDGE_POINTS)
        points = move(source.points[rows], pose)
        distances, nearest = target.tree.query(points, distance_upper_bound=INLIER_DISTANCE)
        near = np.isfinite(distances)
        near[near] = facing_cosines(source, rows[near], target, nearest[near], pose) > AGREEING[1]
        if not near.any():
            return self.pinned(pair, pose, 1e-3)
        information = information_of(points[near], target.normals[nearest[near]])
        return Edge(*pair, pose, points[near], information, float(near.mean()))

    def pinned(self, pair: Pair, pose: np.ndarray, strength: float) -> Edge:
        """An edge that holds in every direction, whatever the surfaces say."""
        points = move(np.vstack([self._samples[pair[0]], np.eye(3)]), pose)
        return Edge(*pair, pose, points, information_of(points, None), strength)

    def _overlap(self, pair: Pair, pose: np.ndarray) -> float:
        if np.linalg.norm(pose[:3, 3]) > self._radii[pair[0]] + self._radii[pair[1]]:
            return 0.0
        if len(self.surfaces[pair[0]].points) > len(self.surfaces[pair[1]].points):
            pair, pose = pair[::-1], np.linalg.inv(pose)
        points = move(self._samples[pair[0]], pose)
        distances = self.surfaces[pair[1]].tree.query(points, distance_upper_bound=NEAR)[0]
        return np.count_nonzero(distances < NEAR) / max(len(points), 1)


def between(poses: np.ndarray, pair: Pair) -> np.ndarray:
    """The source's pose in the target, given both in a common frame."""
    return np.linalg.solve(poses[pair[1]], poses[pair[0]])


def ordered(first: int, second: int) -> Pair:
    return max(first, second), min(first, second)
