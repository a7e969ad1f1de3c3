"""From matches, or from a guess, to a few refined, weighed poses."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pointviewer.alignment.descriptors.matching import Matches
from pointviewer.alignment.pairs import icp, repeats
from pointviewer.alignment.pairs.evidence import Evidence, glance, weigh
from pointviewer.alignment.pairs.ransac import MAX_POSES, SAME_POSE, propose_poses
from pointviewer.alignment.pairs.verdict import TRUSTED, holds_its_place, judge, log_odds
from pointviewer.alignment.result import Verdict
from pointviewer.alignment.surface import Surface
from pointviewer.geometry.rigid import compose, scale_of, separation, turn_about_z, turn_degrees
from pointviewer.geometry.sampling import evenly
from pointviewer.progress import Progress, silent

# In voxels.
GUESS_REACHES = (2, 6, 20)
IN_PLACE = 2.0
NEARBY = 8.0
SAME_FIT = 0.3
# The least cosine of the tilt of a pose that may be one of level scans.
NEARLY_LEVEL = 0.95
# At a glance: the share of a scan that must meet the other for a pose to be fitted, and how much may hover.
MEETING = 0.04
HOVERING = 0.35
# Where only a few poses are fitted, none beyond the first is that has more mismatch than this.
MISMATCH = 0.08


@dataclass(eq=False)
class Candidate:
    """Transforms between the two surfaces' coordinates: where ICP began, and where it ended."""

    start: np.ndarray
    pose: np.ndarray
    evidence: Evidence


@dataclass
class Search:
    """Two surfaces, how the source may move, and what there is to start from."""

    source: Surface
    target: Surface
    freedom: icp.Freedom
    matches: Matches | None = None
    guess: np.ndarray | None = None
    # Every fit so far. With other matches, only what those say has to be counted again.
    _fits: list[Candidate] = field(default_factory=list, init=False)

    @property
    def before(self) -> np.ndarray:
        """The pose that the user brought: a guess, or the one that the files are in."""
        return self.target.from_file @ self.source.to_file if self.guess is None else self.guess

    def from_matches(self, progress: Progress = silent, count: int = MAX_POSES) -> list[Candidate]:
        """Distinct poses, best first, and always at least one: the pose that the files are in takes part.

        Of those that RANSAC proposes, `count` are fitted.
        """
        assert self.matches is not None
        progress("Sampling poses", 0)
        for known in self._fits:
            known.evidence = known.evidence.with_matches(self.matches, known.pose)
        starts = self._likeliest(self._allowed(propose_poses(self.matches)), count)
        reaches = icp.RESIZING if self.freedom.scale else icp.FROM_MATCHES
        lying = compose(self.before[:3, :3] / scale_of(self.before), self.before[:3, 3])
        may_stay = not starts or glance(self.source, self.target, lying)[0] > MEETING
        given = self._known_fit(lying, reaches) if may_stay else None
        for index, start in enumerate(starts):
            progress("Verifying poses", 0.3 + 0.4 * index / len(starts))
            self._known_fit(start, reaches)
        ranked = self._with_repeats(self._ranked(self._fits), progress)
        return self._given_first(given, ranked) if given else ranked

    def from_guess(self, progress: Progress = silent) -> list[Candidate]:
        """The best pose near the guess, and then its rivals."""
        ranked = self.near_guess(progress)
        return self._distinct([ranked[0], *self._with_repeats(ranked, progress)])

    def near_guess(self, progress: Progress = silent) -> list[Candidate]:
        """Fits from the guess, best first. A long reach can rescue a guess, or spoil it."""
        found: list[Candidate] = []
        for index, reach in enumerate(GUESS_REACHES):
            progress("Refining", 0.7 * index / len(GUESS_REACHES))
            found.append(self.fit(self.before, (*np.geomspace(reach, 2, 10 + 2 * reach), *icp.FROM_MATCHES)))
        # Only a pose that can be trusted is worth a long way.
        near = [fit for fit in found if self._travel(fit) < NEARBY or log_odds(fit.evidence) > TRUSTED]
        return self._given_first(found[0], self._ranked(near or [self.weighed(self.before, self.before)]))

    def weighed(self, start: np.ndarray, pose: np.ndarray) -> Candidate:
        return Candidate(start, pose, weigh(self.source, self.target, pose, self.matches, self.freedom))

    def apart(self, first: np.ndarray, second: np.ndarray) -> float:
        return float(separation(first, second, self._outline))

    @cached_property
    def _outline(self) -> np.ndarray:
        return evenly(self.source.points, 300)

    def _travel(self, candidate: Candidate) -> float:
        return self.apart(candidate.start, candidate.pose)

    def _given_first(self, given: Candidate, ranked: list[Candidate]) -> list[Candidate]:
        """Scans that are in place stay there, unless another pose is clearly better."""
        best = ranked[0]
        if self._travel(given) > IN_PLACE or self.apart(given.pose, best.pose) < SAME_POSE:
            return ranked
        stays = holds_its_place(given.evidence, best.evidence, turn_degrees(given.pose, best.pose))
        return self._distinct([given, *ranked]) if stays else ranked

    def _with_repeats(self, ranked: list[Candidate], progress: Progress) -> list[Candidate]:
        if self.source.station or self.target.station:
            starts = repeats.layouts(self.source, self.target, [found.pose for found in ranked[:2]])
        elif log_odds(ranked[0].evidence) > TRUSTED:
            starts = repeats.shifted_by_bays(self.source, self.target, ranked[0].pose)
            glances = [glance(self.source, self.target, start) for start in starts]
            starts = [
                start
                for start, (meets, hovers) in zip(starts, glances, strict=True)
                if hovers < HOVERING * meets
            ]
        else:
            return ranked
        found = list(ranked)
        for index, start in enumerate(self._allowed(starts)):
            progress("Looking for rival poses", 0.7 + 0.3 * index / len(starts))
            if all(self.apart(start, known.pose) > 1 for known in ranked):
                found.append(self._known_fit(start, icp.FROM_MATCHES))
        return self._ranked(found)

    def fit(self, start: np.ndarray, reaches: tuple[float, ...]) -> Candidate:
        return self.weighed(start, icp.fit_keypoints(self.source, self.target, start, reaches, self.freedom))

    def _known_fit(self, start: np.ndarray, reaches: tuple[float, ...]) -> Candidate:
        """An earlier fit, if it began or ends at about the same pose; or else a new one."""
        for known in self._fits:
            if self.apart(start, known.start) < SAME_FIT:
                return known
        pose = icp.fit_keypoints(self.source, self.target, start, reaches, self.freedom)
        for known in self._fits:
            if self.apart(pose, known.pose) < SAME_FIT:
                return known
        self._fits.append(self.weighed(start, pose))
        return self._fits[-1]

    def _likeliest(self, starts: list[np.ndarray], count: int) -> list[np.ndarray]:
        likeness = self.matches.likeness if self.matches else None
        if likeness is None or len(starts) <= count:
            return starts[:count]
        mismatches = np.array([likeness.mismatch(start) for start in starts])
        alike = [place for place in np.argsort(mismatches)[: count - 1] if mismatches[place] < MISMATCH]
        return [starts[place] for place in dict.fromkeys([0, *alike])]

    def _allowed(self, poses: list[np.ndarray]) -> list[np.ndarray]:
        if not self.freedom.level:
            return poses
        return [leveled(pose) for pose in poses if pose[2, 2] > NEARLY_LEVEL]

    def _ranked(self, candidates: list[Candidate]) -> list[Candidate]:
        return self._distinct(sorted(candidates, key=lambda found: -log_odds(found.evidence)))

    def _distinct(self, candidates: list[Candidate]) -> list[Candidate]:
        distinct: list[Candidate] = []
        for candidate in candidates:
            if all(self.apart(candidate.pose, kept.pose) > SAME_POSE for kept in distinct):
                distinct.append(candidate)
        return distinct


def judge_among(candidate: Candidate, candidates: list[Candidate]) -> tuple[Verdict, str]:
    """The verdict on one of the candidates, against the others."""
    return judge(candidate.evidence, [other.evidence for other in candidates if other is not candidate])


def leveled(pose: np.ndarray) -> np.ndarray:
    """The nearest pose that turns about z alone, and puts the origin in the same place."""
    angle = np.arctan2(pose[1, 0] - pose[0, 1], pose[0, 0] + pose[1, 1])
    return compose(turn_about_z(angle), pose[:3, 3])
