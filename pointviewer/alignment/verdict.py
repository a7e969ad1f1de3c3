"""Ranking poses, and saying how far the best one can be trusted. Thresholds come from training rooms."""

import numpy as np

from pointviewer.alignment.evidence import Evidence
from pointviewer.alignment.result import Verdict


def merit(evidence: Evidence) -> float:
    return (evidence.inliers + 5) * np.sqrt(evidence.grip + 1) * agreement(evidence) ** 4


def agreement(evidence: Evidence) -> float:
    return evidence.agreeing / (evidence.agreeing + evidence.conflicting + 10)


def judge(evidence: Evidence, rival: Evidence | None, searched: bool) -> tuple[Verdict, str]:
    if agreement(evidence) < 0.6:
        return "failed", "Where the clouds meet, their surfaces disagree."
    if evidence.grip < 5 or agreement(evidence) < 0.8 or (rival and merit(rival) > 0.5 * merit(evidence)):
        return "uncertain", "The surfaces fit, but other poses may fit as well."
    return "aligned", "The surfaces agree."


def is_plausible(evidence: Evidence, best: Evidence) -> bool:
    return judge(evidence, None, searched=True)[0] != "failed" and merit(evidence) > 0.25 * merit(best)


def judge_as_lcd(evidence: Evidence, verdict: tuple[Verdict, str]) -> tuple[Verdict, str]:
    """LCD's own rule, which holds for its checkpoints on top of the others."""
    if evidence.overlap < 0.3:
        return (
            "failed",
            f"Only {evidence.overlap:.0%} of the smaller cloud finds a partner; LCD asks for 30%.",
        )
    return verdict
