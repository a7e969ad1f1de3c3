"""Joining groups of scans. A pose between two scans is a claim about all scans of their two groups."""

import itertools
from collections import Counter
from dataclasses import dataclass

from pointviewer.alignment.pairs.evidence import Evidence, pooled
from pointviewer.alignment.pairs.ransac import SAME_POSE
from pointviewer.alignment.pairs.search import Candidate
from pointviewer.alignment.pairs.verdict import HOPELESS, judge, log_odds
from pointviewer.alignment.sites.fits import Fits, Pair, between, ordered
from pointviewer.alignment.sites.graph import Edge, Groups
from pointviewer.progress import Progress

# A join is judged by so many pairs of scans, against so many other ways to join the same groups.
WITNESSES = 6
RIVALS = 3
# Each scan is linked to at most so many of those that it overlaps, besides those that choose it.
LINKS_A_SCAN = 8


@dataclass(eq=False)
class Join:
    """One way to join two groups, with the fits of the pairs that it makes overlap."""

    pair: Pair
    seed: Candidate
    fits: dict[Pair, Candidate]
    evidence: Evidence


class Joiner:
    """Grows groups from the poses that searches have found. The pairs in `barred` get no edge."""

    def __init__(self, fits: Fits, groups: Groups, usable: list[int], barred: set[Pair]) -> None:
        self.fits, self.groups, self._usable, self._barred = fits, groups, usable, barred
        self.edges: dict[Pair, Edge] = {}
        self.accepted: dict[Pair, Candidate] = {}
        self._joins: dict[tuple[Candidate, int, int], Join] = {}

    def is_open(self, pair: Pair) -> bool:
        return pair not in self._barred and not self.groups.together(*pair)

    def join_found(self, progress: Progress) -> None:
        """Makes every join that can be trusted, the likeliest first."""
        while self._join_likeliest(progress):
            pass

    def join_near(self, pair: Pair, seed: Candidate) -> None:
        """Makes this join, unless the groups' scans speak against it: the user has ruled out its rivals."""
        join = self._tried(pair, seed)
        if judge(join.evidence, [])[0] != "failed":
            self._make(join)

    def close_loops(self, progress: Progress) -> None:
        """Adds edges between the scans of a group that overlap."""
        pairs = (pair[::-1] for pair in itertools.combinations(self._usable, 2))
        inside = [pair for pair in pairs if self.groups.together(*pair) and pair not in self._barred]
        chosen = most_overlapping(self.fits.overlapping(inside, self.groups.poses), LINKS_A_SCAN)
        for place, pair in enumerate(chosen):
            progress("Closing loops", place / len(chosen))
            if pair not in self.edges:
                self._accept(pair, self.fits.near(pair, between(self.groups.poses, pair)))
        self.groups.optimize(list(self.edges.values()))

    def _join_likeliest(self, progress: Progress) -> bool:
        seeds = [
            (pair, seed)
            for pair, found in self.fits.searched.items()
            for seed in found
            if self.is_open(pair) and log_odds(seed.evidence) > HOPELESS
        ]
        seeds.sort(key=lambda seed: -log_odds(seed[1].evidence))
        by_groups: dict[frozenset[int], list[tuple[Pair, Candidate]]] = {}
        for pair, seed in seeds:
            by_groups.setdefault(frozenset(self.groups.anchors[list(pair)]), []).append((pair, seed))
        for ways in by_groups.values():
            progress("Joining scans", 0)
            joins = [self._tried(*way) for way in self._distinct(ways)]
            best, *rivals = sorted(joins, key=lambda join: -log_odds(join.evidence))
            if judge(best.evidence, [rival.evidence for rival in rivals])[0] == "aligned":
                self._make(best)
                return True
        return False

    def _distinct(self, ways: list[tuple[Pair, Candidate]]) -> list[tuple[Pair, Candidate]]:
        distinct: list[tuple[Pair, Candidate]] = []
        while ways and len(distinct) <= RIVALS:
            distinct.append(ways[0])
            poses = self.groups.joined_poses(*ways[0][0], ways[0][1].pose)
            ways = [
                (pair, seed)
                for pair, seed in ways[1:]
                if self.fits.apart(pair, seed.pose, between(poses, pair))
                > SAME_POSE * (1 + (pair != ways[0][0]))
            ]
        return distinct

    def _tried(self, pair: Pair, seed: Candidate) -> Join:
        own, other = (self.groups.members(scan) for scan in pair)
        if (key := (seed, len(own), len(other))) not in self._joins:
            poses = self.groups.joined_poses(*pair, seed.pose)
            across = {ordered(*scans) for scans in itertools.product(own, other)} - self._barred - {pair}
            witnesses = self.fits.overlapping(sorted(across), poses)[: WITNESSES - 1]
            fits = {pair: seed} | {near: self.fits.near(near, between(poses, near)) for near in witnesses}
            self._joins[key] = Join(pair, seed, fits, pooled([fit.evidence for fit in fits.values()]))
        return self._joins[key]

    def _make(self, join: Join) -> None:
        self.groups.join(*join.pair, join.seed.pose)
        for pair, fit in join.fits.items():
            self._accept(pair, fit, fit is join.seed)
        self.groups.optimize(list(self.edges.values()))

    def _accept(self, pair: Pair, fit: Candidate, is_seed: bool = False) -> None:
        stays = self.fits.apart(pair, fit.pose, between(self.groups.poses, pair)) < 2 * SAME_POSE
        if is_seed or (stays and log_odds(fit.evidence) > HOPELESS):
            self.accepted[pair], self.edges[pair] = fit, self.fits.edge(pair, fit.pose)


def most_overlapping(pairs: list[Pair], count: int) -> list[Pair]:
    """Of pairs that come best first, those that are among the first `count` of either of their scans."""
    seen: Counter[int] = Counter()
    chosen = []
    for pair in pairs:
        if min(seen[scan] for scan in pair) < count:
            chosen.append(pair)
        seen.update(pair)
    return chosen
