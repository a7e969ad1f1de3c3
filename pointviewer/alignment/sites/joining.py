"""Joining groups of scans. A pose between two scans is a claim about all scans of their two groups."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from pointviewer.alignment.pairs.evidence import Evidence, pooled
from pointviewer.alignment.pairs.ransac import SAME_POSE
from pointviewer.alignment.pairs.search import Candidate
from pointviewer.alignment.pairs.verdict import (
    HOPELESS,
    TRUSTED,
    can_slide,
    contests,
    judge,
    log_odds,
    refutes,
    repeats,
)
from pointviewer.alignment.sites.fits import Fits, Pair, between, ordered
from pointviewer.alignment.sites.graph import Edge, Groups, optimize
from pointviewer.progress import Progress

# A join is judged by so many pairs of scans, and so many ways to join the same groups are compared: while
# caution is asked for, and in the end.
WITNESSES = 6
WAYS = (4, 12)
# Each scan is linked to at most so many of those that it overlaps, besides those that choose it.
LINKS_A_SCAN = 8
# In voxels.
DRIFT = 3 * SAME_POSE
# The more pairs were searched, the better the best wrong pose looks: by this much for each logarithm.
MANY_SEARCHES = 0.45
# Set by hand, by benchmarks/aligning_sites.py on the training rooms. There the best wrong joins of many pairs
# have about the usual mismatch, and stay below the odds that a witnessed join needs.
MANY_WITNESSES = 4
USUAL_MISMATCH = 0.1
LIKENESS = 5.0
BEST_PAIR = 0.4
WITNESSED = 2.0
LEAD = 0.5
# A rival that several pairs bear out is a repeat of the building only if so little of it hovers.
REPEATED_HOVERING = 0.1

# A pair of scans in two groups, and a pose that a search found for it.
Way = tuple[Pair, Candidate]


@dataclass(eq=False)
class Join:
    """One way to join two groups, with the fits of the pairs that it makes overlap."""

    pair: Pair
    seed: Candidate
    # (N, 4, 4), of which those of the two groups count.
    poses: np.ndarray
    fits: dict[Pair, Candidate]
    evidence: Evidence

    @property
    def odds(self) -> float:
        """In log-odds. Drift makes even right surfaces hover, so their looks and the best pair count more."""
        odds, mismatch = log_odds(self.evidence), self.evidence.mismatch
        if self.evidence.sight:
            return odds
        if mismatch is not None and len(self.fits) >= MANY_WITNESSES:
            odds -= LIKENESS * np.log((mismatch + 0.02) / (USUAL_MISMATCH + 0.02))
        return (1 - BEST_PAIR) * odds + BEST_PAIR * max(log_odds(fit.evidence) for fit in self.fits.values())


class Joiner:
    """Grows groups from the poses that searches have found. The pairs in `barred` get no edge."""

    def __init__(self, fits: Fits, groups: Groups, usable: list[int], barred: set[Pair]) -> None:
        self.fits, self.groups, self._usable, self._barred = fits, groups, usable, barred
        self.edges: dict[Pair, Edge] = {}
        self.accepted: dict[Pair, Candidate] = {}
        self._joins: dict[tuple[Candidate, int, int], Join] = {}

    def is_open(self, pair: Pair) -> bool:
        return pair not in self._barred and not self.groups.together(*pair)

    def join_found(self, caution: float, progress: Progress) -> None:
        """Makes every join that can be trusted with `caution` log-odds to spare, the likeliest first."""
        while self._join_likeliest(caution, progress):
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

    def _join_likeliest(self, caution: float, progress: Progress) -> bool:
        ways: dict[frozenset[int], list[Way]] = defaultdict(list)
        for pair, found in self.fits.searched.items():
            if self.is_open(pair):
                ways[frozenset(self.groups.anchors[list(pair)])] += [(pair, seed) for seed in found]
        plausible = [
            sorted((way for way in own if _odds(way) > HOPELESS), key=_odds, reverse=True)
            for own in ways.values()
        ]
        for own in sorted(filter(None, plausible), key=lambda own: -_odds(own[0])):
            progress("Joining scans", 0)
            joins = [self._tried(*way) for way in self._distinct(own, WAYS[caution == 0])]
            best, *rivals = sorted(joins, key=lambda join: -join.odds)
            searches = len({pair for pair, _ in ways[frozenset(self.groups.anchors[list(best.pair)])]})
            is_witnessed = len(best.fits) >= MANY_WITNESSES
            least_odds = caution + (WITNESSED if is_witnessed else TRUSTED + MANY_SEARCHES * np.log(searches))
            # Trying a rival takes time, so the less likely ones wait until the others are beaten.
            if self._beats(best, rivals, least_odds) and self._beats(best, self._contested(best), least_odds):
                self._make(best)
                return True
        return False

    def _distinct(self, ways: list[Way], count: int) -> list[Way]:
        distinct: list[Way] = []
        while ways and len(distinct) < count:
            (pair, seed), *others = ways
            distinct.append((pair, seed))
            poses = self.groups.joined_poses(*pair, seed.pose)
            # Away from the seed, the groups' drift adds to how far the same join may seem to differ.
            ways = [
                (other, fit)
                for other, fit in others
                if self.fits.apart(other, fit.pose, between(poses, other)) > SAME_POSE * (1 + (other != pair))
            ]
        return distinct

    def _tried(self, pair: Pair, seed: Candidate) -> Join:
        own, other = (self.groups.members(scan) for scan in pair)
        if (key := (seed, len(own), len(other))) not in self._joins:
            across = sorted(
                {ordered(*scans) for scans in itertools.product(own, other)} - self._barred - {pair}
            )
            join = self._witnessed(pair, seed, across, self.groups.joined_poses(*pair, seed.pose))
            good = [(near, fit.pose) for near, fit in join.fits.items() if log_odds(fit.evidence) > HOPELESS]
            if 1 < len(good) < len(join.fits) and log_odds(join.evidence) > HOPELESS:
                # Far from the seed its small error is a large one, which the good fits together take away.
                edges = [edge for edge in self.edges.values() if edge.source in own + other]
                edges += [self.fits.edge(*fit) for fit in good]
                poses = optimize(join.poses, edges, [pair[1]], self.fits.freedom, steps=3)
                again = self._witnessed(pair, seed, list(join.fits)[1:], poses)
                join = max(join, again, key=lambda tried: tried.odds)
            self._joins[key] = join
        return self._joins[key]

    def _witnessed(self, pair: Pair, seed: Candidate, across: list[Pair], poses: np.ndarray) -> Join:
        witnesses = self.fits.overlapping(across, poses)[: WITNESSES - 1]
        fits = {pair: seed} | {near: self.fits.near(near, between(poses, near)) for near in witnesses}
        return Join(pair, seed, poses, fits, pooled([fit.evidence for fit in fits.values()]))

    def _contested(self, best: Join) -> list[Join]:
        """By poses that its own pair cannot rule out, such as the next bay: other scans may bear them out."""
        own = best.seed.evidence

        def is_open(rival: Evidence) -> bool:
            return not refutes(own.sight, rival.sight) if own.sight and rival.sight else contests(rival, own)

        others = [fit for fit in self.fits.searched[best.pair] if fit is not best.seed]
        return [self._tried(best.pair, fit) for fit in others if is_open(fit.evidence)]

    def _beats(self, best: Join, rivals: list[Join], least_odds: float) -> bool:
        return _is_trusted(best, [rival for rival in rivals if self._differs(rival, best)], least_odds)

    def _differs(self, rival: Join, best: Join) -> bool:
        """Whether it is another join, and not the same one from another seed, bent by the groups' drift."""
        apart = self.fits.apart(best.pair, best.seed.pose, between(rival.poses, best.pair))
        return len(best.fits) == 1 or apart > DRIFT

    def _make(self, join: Join) -> None:
        self.groups.join(*join.pair, join.seed.pose)
        for pair, fit in join.fits.items():
            self._accept(pair, fit, fit is join.seed)
        self.groups.optimize(list(self.edges.values()))

    def _accept(self, pair: Pair, fit: Candidate, is_seed: bool = False) -> None:
        stays = self.fits.apart(pair, fit.pose, between(self.groups.poses, pair)) < 2 * SAME_POSE
        if is_seed or (stays and log_odds(fit.evidence) > HOPELESS and not can_slide(fit.evidence)):
            self.accepted[pair], self.edges[pair] = fit, self.fits.edge(pair, fit.pose)


def _odds(way: Way) -> float:
    return log_odds(way[1].evidence)


def _is_trusted(best: Join, rivals: list[Join], least_odds: float) -> bool:
    evidence, others = best.evidence, [rival.evidence for rival in rivals]
    if evidence.sight and evidence.sight.stations == 2:
        return judge(evidence, others)[0] == "aligned"
    if len(best.fits) == 1:
        return judge(evidence, others, least_odds)[0] == "aligned"
    if best.odds < least_odds or judge(evidence, [], HOPELESS)[0] != "aligned":
        return False
    return not any(
        best.odds - rival.odds < LEAD or repeats(rival.evidence.contact, evidence.contact, REPEATED_HOVERING)
        for rival in rivals
    )


def most_overlapping(pairs: list[Pair], count: int) -> list[Pair]:
    """Of pairs that come best first, those that are among the first `count` of either of their scans."""
    seen: Counter[int] = Counter()
    chosen = []
    for pair in pairs:
        if min(seen[scan] for scan in pair) < count:
            chosen.append(pair)
        seen.update(pair)
    return chosen
