"""Ranking poses, and saying how far the best one can be trusted."""

import numpy as np

from pointviewer.alignment.pairs.evidence import Contact, Evidence, Sight
from pointviewer.alignment.result import Verdict

# Logistic regressions of "this pose is right" on the logarithms of the counts, as they were printed by
# recipes/alignment/fit_verdict.py. The order is: constant, snug, shaped, hovering, grip, support, mismatch.
WITH_LIKENESS = (-10.4, 0.73, 1.61, -2.43, 0.94, 0.26, -1.77)
WITH_MATCHES = (-7.76, 0.82, 1.8, -2.72, 1.05, 0.74)
GEOMETRY_ALONE = (-4.96, 0.82, 1.82, -2.74, 1.06)
# Added to each count, so that a handful more or less means little.
_FLOORS = (10, 10, 10, 0.1, 3, 0.02)

# In log-odds.
TRUSTED = 1.0
HOPELESS = -2.0
CLEAR_LEAD = 1.5
PLAUSIBLE_LAG = 6.0
# Under either grip, absolute or for each agreeing keypoint, the clouds can slide.
MIN_GRIP = 2.0
MIN_GRIP_SHARE = 0.002
SUPPORT_WITHOUT_SURFACES = 100
# A rival with these odds, and a grip, is a pose in its own right, however much more the best one overlaps.
CONVINCING = 3.0
# So is one that keeps this share of the snug keypoints, grips, and leaves few hovering: a hundredth of the
# snug ones for each unit of grip, up to this share, and not many times the best pose's.
REPEATED_SNUG = 0.3
REPEATED_GRIP = 8.0
REPEATED_HOVERING = 0.3
# With fewer shaped keypoints than this for each snug one, scans share only bare walls, which look the same at
# both ends of a corridor. Then a rival needs no grip.
BARE = 0.2

# Between two stations, what counts is how little is seen through: the overlap is greatest with one station
# on the other, wherever they stood. The shares of the probes that must be confirmed, and beyond which more
# say nothing; and the shares of those that may be seen through, in an aligned and in any plausible pose.
CONFIRMED = (0.25, 0.4)
SEEN_THROUGH = (0.001, 0.05)
# So many probes are seen through by chance, and a rival must have this many times the best pose's.
CHANCE = 4
REFUTED = 3.0
# A rival with less of its probes confirmed, or without a grip five times that, barely meets the other scan.
RIVAL_CONFIRMED = 0.05
# LCD's own rule.
LCD_OVERLAP = 0.3

_NO_SURFACES = "The clouds form no clear surfaces, so their fit alone proves little. Check it by eye."
_NOISE = "The clouds look like noise: they form no clear surfaces, and few of their patches match."
_SYMMETRIC = "Another pose fits about as well or better: the shape is symmetric or repeats itself."
_PLAIN = "The shared surface is too plain, like a floor or a pipe: the clouds can slide or turn along it."
_SEEN_THROUGH = (
    "One scanner saw through surfaces of the other scan: the building repeats itself, or things were moved."
)
_HOVERING = "Some surfaces coincide, but many others miss each other: the clouds may show different places."


def log_odds(evidence: Evidence) -> float:
    """The log-odds that the pose is right, leaving aside what other poses there are."""
    contact, sight = evidence.contact, evidence.sight
    if contact.agreeing < _FLOORS[0]:
        return -np.inf  # clouds that do not meet cannot contradict each other either
    doubt = float(np.log1p(sight.seen_through / CHANCE)) if sight else 0.0
    if sight and sight.stations == 2:
        confirmed = (sight.confirmed + 1) / sight.probes
        return 5 + float(2 * np.log(min(confirmed / CONFIRMED[1], 1)) + 0.3 * np.log(confirmed)) - doubt
    counts = log_counts(evidence)
    constant, *weights = (GEOMETRY_ALONE, WITH_MATCHES, WITH_LIKENESS)[len(counts) - 4]
    return constant + float(np.dot(weights, counts)) - doubt


def log_counts(evidence: Evidence) -> np.ndarray:
    contact = evidence.contact
    counts = [contact.snug, contact.shaped, contact.hovering, contact.grip]
    counts += [count for count in (evidence.support, evidence.mismatch) if count is not None]
    return np.log(np.add(counts, _FLOORS[: len(counts)]))


def judge(evidence: Evidence, rivals: list[Evidence], trusted: float = TRUSTED) -> tuple[Verdict, str]:
    """The verdict and its reason. `rivals` are the poses that differ from this one."""
    odds, sight = log_odds(evidence), evidence.sight
    if odds < HOPELESS or _is_seen_through(sight, SEEN_THROUGH[1]):
        return "failed", f"No trustworthy pose was found. {_weakness(evidence)}"
    if evidence.scattered and evidence.support is None:
        return "uncertain", _NO_SURFACES
    if evidence.scattered and (evidence.support or 0) < SUPPORT_WITHOUT_SURFACES:
        return "failed", _NOISE
    if can_slide(evidence) or _is_seen_through(sight, SEEN_THROUGH[0]):
        return "uncertain", _weakness(evidence)
    if odds < trusted or (sight and sight.stations == 2 and sight.confirmed < CONFIRMED[0] * sight.probes):
        return "uncertain", f"This pose may be right, but check it. {_weakness(evidence)}"
    if any(contests(rival, evidence) for rival in rivals):
        return "uncertain", _SYMMETRIC
    shared = f"{evidence.overlap:.0%} of the smaller one"
    return "aligned", f"The clouds share {shared}, and their shapes agree there."


def holds_its_place(given: Evidence, best: Evidence, degrees_apart: float) -> bool:
    """Whether a pose that the user brought is good enough to stay, though another scores higher."""
    odds = log_odds(given)
    if given.sight and given.sight.stations == 2:
        return odds > HOPELESS and not (best.sight and refutes(best.sight, given.sight))
    # More overlap is no reason to move to another bay of a building, or along a plain landscape.
    is_repeat = abs((degrees_apart + 45) % 90 - 45) < 5 and not can_slide(given)
    if is_repeat:
        return odds > HOPELESS
    return odds > TRUSTED and (odds > log_odds(best) - CLEAR_LEAD or can_slide(best))


def contests(rival: Evidence, evidence: Evidence) -> bool:
    """Whether a rival keeps a pose from being called aligned."""
    if evidence.sight and rival.sight:
        if refutes(evidence.sight, rival.sight):
            return False
        if rival.sight.stations == 2:
            return (
                rival.sight.confirmed > RIVAL_CONFIRMED * (5 if can_slide(rival) else 1) * rival.sight.probes
            )
    if repeats(rival.contact, evidence.contact):
        return True
    odds = log_odds(rival)
    # The better a wrong pose can look in this scene, the greater the lead has to be.
    return log_odds(evidence) - odds < CLEAR_LEAD + max(0, odds) / 2 or (
        odds > CONVINCING and not can_slide(rival)
    )


def repeats(rival: Contact, best: Contact, max_hovering: float = REPEATED_HOVERING) -> bool:
    """Whether a rival fits so cleanly that the building may repeat itself, however much less it overlaps."""
    hovering = min(max_hovering, 0.06 + 6 * best.hovering / (best.snug + 1))
    if best.shaped > BARE * best.snug:
        hovering = min(hovering, rival.grip / 100) if rival.grip > REPEATED_GRIP else 0
    return rival.snug > REPEATED_SNUG * best.snug and rival.hovering < hovering * rival.snug


def refutes(sight: Sight, other: Sight) -> bool:
    return other.seen_through + CHANCE > REFUTED * (sight.seen_through + CHANCE)


def _is_seen_through(sight: Sight | None, share: float) -> bool:
    return sight is not None and sight.seen_through > CHANCE + share * sight.confirmed


def judge_as_lcd(evidence: Evidence, verdict: tuple[Verdict, str]) -> tuple[Verdict, str]:
    """With a checkpoint, LCD's rule holds on top of the others."""
    if evidence.overlap < LCD_OVERLAP:
        share = f"{evidence.overlap:.0%} of the smaller cloud"
        return "failed", f"Only {share} finds a partner, and LCD asks for {LCD_OVERLAP:.0%}."
    return verdict


def is_plausible(evidence: Evidence, best: Evidence) -> bool:
    return log_odds(evidence) >= max(HOPELESS, log_odds(best) - PLAUSIBLE_LAG)


def can_slide(evidence: Evidence) -> bool:
    return evidence.contact.grip < max(MIN_GRIP, MIN_GRIP_SHARE * evidence.contact.agreeing)


def _weakness(evidence: Evidence) -> str:
    """What speaks most against the pose."""
    contact = evidence.contact
    if evidence.overlap < 0.1:
        return "The clouds hardly touch: they may show different places, or be in different units."
    if _is_seen_through(evidence.sight, SEEN_THROUGH[0]):
        return _SEEN_THROUGH
    if contact.agreeing < 0.3 * contact.shaped:
        return "Where the clouds meet, they form no common surface."
    if can_slide(evidence):
        return _PLAIN
    if contact.hovering > 0.25 * contact.agreeing:
        return _HOVERING
    return "The clouds share too little distinctive shape."
