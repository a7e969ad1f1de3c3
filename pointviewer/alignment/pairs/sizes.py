"""Noticing that scans differ in size, and finding the factor that takes the source to the target's size."""

from collections.abc import Callable

import numpy as np

from pointviewer.alignment.pairs import icp
from pointviewer.alignment.pairs.evidence import SUPPORT, weigh
from pointviewer.alignment.pairs.fine_fit import Heights, fit_patches, lift
from pointviewer.alignment.pairs.search import Candidate, Search, judge_among
from pointviewer.alignment.pairs.verdict import TRUSTED, log_odds
from pointviewer.errors import PointViewerError
from pointviewer.geometry.rigid import gaps, scale_of
from pointviewer.progress import Progress, portion

# Descriptors bear a tenth too much or too little, so factors this far apart are tried.
STEP = 1.22
STEPS = (0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5)
# A first, cheap step must resize by this much to be followed up: if it closes no gap, and if it does.
SUSPECT = (0.015, 0.004)
# Or so many matches or more must lie this much wider or closer.
MIN_MATCHES = 50
SUSPECT_MATCHES = 0.025
# Depth cameras' scans fit a few percent larger or smaller about as well. So a factor is told where its
# logarithm, times that of how much better the fit becomes, exceeds this.
NOTICED = 0.018
_METERS = {"millimeters": 0.001, "centimeters": 0.01, "inches": 0.0254, "feet": 0.3048, "meters": 1.0}
UNITS = {
    _METERS[source] / _METERS[target]: (source, target)
    for source in _METERS
    for target in _METERS
    if source != target
}
_WAY_OUT = 'Tick "Find the scale", or pass --scale.'

# Searches for poses with the source resized by a factor, and its size left free.
Attempt = Callable[[float, Progress], tuple[Search, list[Candidate]]]


def likely_factors(guess: float) -> list[float]:
    """Around a guess from the clouds' extents, which is off where one covers more than the other."""
    return [1.0] * (0.5 < guess < 2) + [guess * STEP**step for step in STEPS]


def unit_factors(guess: float) -> list[float]:
    """The changes of unit that may explain why one cloud is far larger than the other."""
    near = sorted(UNITS, key=lambda factor: abs(np.log(factor / guess)))[:2]
    return [] if 0.5 < guess < 2 else [factor for factor in near if 0.5 < factor / guess < 2]


def find_factor(attempt: Attempt, factors: list[float], progress: Progress) -> tuple[float, bool]:
    """The factor of the best pose that starts from one of `factors`, and whether that pose is convincing."""
    found = []
    for index, factor in enumerate(factors):
        try:
            _, candidates = attempt(
                factor, portion(progress, index / len(factors), (index + 1) / len(factors))
            )
        except PointViewerError:
            continue  # at this size the clouds share no voxel size
        best = candidates[0]
        found.append((log_odds(best.evidence), factor * scale_of(best.pose)))
        if judge_among(best, candidates)[0] == "aligned" and found[-1][0] > 3 * TRUSTED:
            return found[-1][1], True
    odds, factor = max(found, default=(-np.inf, 1.0))
    return factor, odds > 3 * TRUSTED


def misfit_factor(search: Search, candidate: Candidate, pose: np.ndarray, remaining: Heights) -> float | None:
    """The factor at which the source fits clearly better than in its fitted `pose`, if there is one."""
    source, target, freedom = search.source, search.target, search.freedom._replace(scale=True)
    step, left, _ = lift(remaining, 0.5, freedom)
    # A fit that has locked onto part of a resized scan hides that from this step, but not from the matches.
    is_suspect = abs(np.log(scale_of(step))) > SUSPECT[left.gap < 0.9 * remaining.gap]
    if not is_suspect and abs(np.log(_spread_ratio(search, pose))) < SUSPECT_MATCHES:
        return None
    resized = icp.fit_keypoints(source, target, step @ pose, icp.RESIZING, freedom)
    resized, left = fit_patches(source, target, resized, freedom)
    evidence = weigh(source, target, resized, search.matches, freedom)
    snug_gain = (evidence.contact.snug + 1) / (candidate.evidence.contact.snug + 1)
    if log_odds(evidence) < TRUSTED or not np.isfinite(left.gap):
        return None
    gain = np.log(snug_gain * (remaining.gap + 1e-3) / (left.gap + 1e-3))
    return scale_of(resized) if abs(np.log(scale_of(resized))) * gain > NOTICED else None


def _spread_ratio(search: Search, pose: np.ndarray) -> float:
    """How much wider the matches that support a pose lie in the target than in the source."""
    pairs = search.matches.points if search.matches else np.empty((0, 2, 3))
    pairs = pairs[gaps(pairs, pose) < SUPPORT[0]]
    if len(pairs) < MIN_MATCHES:
        return 1.0
    source, target = pairs.var(axis=0).sum(axis=1)
    return float(np.sqrt(target / source))


def size_text(factor: float) -> str:
    for change, units in UNITS.items():
        if abs(factor / change - 1) < 0.03:
            return (
                f"The clouds do not share a unit: the source fits at {change:.4g} times its size, "
                f"as if it were in {units[0]} and the target in {units[1]}. {_WAY_OUT}"
            )
    larger = "large" if factor < 1 else "small"
    return f"The source is {abs(1 / factor - 1):.1%} too {larger}: its scale is not the target's. {_WAY_OUT}"
