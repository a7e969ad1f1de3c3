"""Ranking poses, and saying how far the best one can be trusted."""

import numpy as np

from pointviewer.alignment.pairs.evidence import Evidence
from pointviewer.alignment.result import Verdict

# Logistic regressions of "this pose is right" on the logarithms of the counts, fitted to the poses proposed
# for a training room that the descriptor of the time had not seen, and for pairs from different rooms.
# The order is: constant, snug, shaped, hovering, grip, support.
WITH_MATCHES = (-11.1, 0.7, 1.1, -1.95, 0.5, 2.1)
GEOMETRY_ALONE = (-6.6, 1.05, 1.5, -2.15, 0.65)
# Added to each count, so that a handful more or less means little.
_FLOORS = (10, 10, 10, 0.1, 3)

# In log-odds.
TRUSTED = 1.0
HOPELESS = -2.0
CLEAR_LEAD = 1.5
PLAUSIBLE_LAG = 6.0
# Under either grip, absolute or for each agreeing keypoint, the clouds can slide.
MIN_GRIP = 2.0
MIN_GRIP_SHARE = 0.002
SUPPORT_WITHOUT_SURFACES = 100
# LCD's own rule.
LCD_OVERLAP = 0.3

_NO_SURFACES = "The clouds form no clear surfaces, so their fit alone proves little. Check it by eye."
_NOISE = "The clouds look like noise: they form no clear surfaces, and few of their patches match."
_SYMMETRIC = "Another pose fits about as well or better: the shape is symmetric or repeats itself."
_PLAIN = "The shared surface is too plain, like a floor or a pipe: the clouds can slide or turn along it."
_HOVERING = "Some surfaces coincide, but many others miss each other: the clouds may show different places."


def log_odds(evidence: Evidence) -> float:
    """The log-odds that the pose is right, leaving aside what other poses there are."""
    contact = evidence.contact
    counts = [contact.snug, contact.shaped, contact.hovering, contact.grip]
    if evidence.support is not None:
        counts.append(evidence.support)
    constant, *weights = GEOMETRY_ALONE if evidence.support is None else WITH_MATCHES
    if contact.agreeing < _FLOORS[0]:
        return -np.inf  # clouds that do not meet cannot contradict each other either
    return constant + float(np.dot(weights, np.log(np.add(counts, _FLOORS[: len(counts)]))))


def judge(evidence: Evidence, rival: Evidence | None) -> tuple[Verdict, str]:
    """The verdict and its reason. `rival` is the best pose that differs from this one."""
    odds = log_odds(evidence)
    if odds < HOPELESS:
        return "failed", f"No trustworthy pose was found. {_weakness(evidence)}"
    if evidence.scattered and evidence.support is None:
        return "uncertain", _NO_SURFACES
    if evidence.scattered and (evidence.support or 0) < SUPPORT_WITHOUT_SURFACES:
        return "failed", _NOISE
    if _can_slide(evidence):
        return "uncertain", _weakness(evidence)
    if odds < TRUSTED:
        return "uncertain", f"This pose may be right, but check it. {_weakness(evidence)}"
    # The better a wrong pose can look in this scene, the greater the lead has to be.
    if rival is not None and odds - log_odds(rival) < CLEAR_LEAD + max(0, log_odds(rival)) / 2:
        return "uncertain", _SYMMETRIC
    shared = f"{evidence.overlap:.0%} of the smaller one"
    return "aligned", f"The clouds share {shared}, and their shapes agree there."


def judge_as_lcd(evidence: Evidence, verdict: tuple[Verdict, str]) -> tuple[Verdict, str]:
    """With a checkpoint, LCD's rule holds on top of the others."""
    if evidence.overlap < LCD_OVERLAP:
        share = f"{evidence.overlap:.0%} of the smaller cloud"
        return "failed", f"Only {share} finds a partner, and LCD asks for {LCD_OVERLAP:.0%}."
    return verdict


def is_plausible(evidence: Evidence, best: Evidence) -> bool:
    return log_odds(evidence) >= max(HOPELESS, log_odds(best) - PLAUSIBLE_LAG)


def _can_slide(evidence: Evidence) -> bool:
    return evidence.contact.grip < max(MIN_GRIP, MIN_GRIP_SHARE * evidence.contact.agreeing)


def _weakness(evidence: Evidence) -> str:
    """What speaks most against the pose."""
    contact = evidence.contact
    if evidence.overlap < 0.1:
        return "The clouds hardly touch: they may show different places, or be in different units."
    if contact.agreeing < 0.3 * contact.shaped:
        return "Where the clouds meet, they form no common surface."
    if _can_slide(evidence):
        return _PLAIN
    if contact.hovering > 0.25 * contact.agreeing:
        return _HOVERING
    return "The clouds share too little distinctive shape."
