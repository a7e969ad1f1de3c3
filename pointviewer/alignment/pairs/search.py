"""From matches to a few refined, weighed poses."""

from dataclasses import dataclass

import numpy as np

from pointviewer.alignment.descriptors.matching import Matches
from pointviewer.alignment.pairs import icp
from pointviewer.alignment.pairs.evidence import Evidence, weigh
from pointviewer.alignment.pairs.ransac import SAME_POSE, propose_poses
from pointviewer.alignment.pairs.verdict import judge, log_odds
from pointviewer.alignment.result import Verdict
from pointviewer.alignment.surface import Surface
from pointviewer.geometry.rigid import separation
from pointviewer.progress import Progress, silent

# In voxels.
GUESS_REACHES = (2, 6, 20)


@dataclass(eq=False)
class Candidate:
    """Transforms between the two surfaces' coordinates: where ICP began, and where it ended."""

    start: np.ndarray
    pose: np.ndarray
    evidence: Evidence


def find_candidates(
    source: Surface, target: Surface, matches: Matches, progress: Progress = silent
) -> list[Candidate]:
    """Distinct poses, best first, and always at least one: the pose that the files are in takes part."""
    progress("Sampling poses", 0)
    starts = [*propose_poses(matches), target.from_file @ source.to_file]
    candidates = []
    for index, start in enumerate(starts):
        progress("Verifying poses", 0.3 + 0.7 * index / len(starts))
        pose = icp.fit_keypoints(source, target, start, icp.FROM_MATCHES)
        candidates.append(Candidate(start, pose, weigh(source, target, pose, matches)))
    keypoints = source.points[source.keypoints]
    distinct: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda found: -log_odds(found.evidence)):
        if all(separation(candidate.pose, kept.pose, keypoints) > SAME_POSE for kept in distinct):
            distinct.append(candidate)
    return distinct


def judge_among(candidate: Candidate, candidates: list[Candidate]) -> tuple[Verdict, str]:
    """The verdict on one of the ranked candidates, against the best of the others."""
    rival = next((other.evidence for other in candidates if other is not candidate), None)
    return judge(candidate.evidence, rival)


def refine_guess(
    source: Surface, target: Surface, guess: np.ndarray, progress: Progress = silent
) -> Candidate:
    """The best pose near a guess. A long reach rescues a poor guess, but can spoil a good one."""
    candidates = []
    for index, reach in enumerate(GUESS_REACHES):
        progress("Refining", index / len(GUESS_REACHES))
        pose = icp.fit_keypoints(
            source, target, guess, [*np.geomspace(reach, 2, 10 + 2 * reach), *icp.FROM_MATCHES]
        )
        candidates.append(Candidate(guess, pose, weigh(source, target, pose, None)))
    return max(candidates, key=lambda found: log_odds(found.evidence))
