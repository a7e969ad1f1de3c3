"""Where scans and links go in a picture of the links."""

import numpy as np

from pointviewer.geometry.rigid import move
from pointviewer.survey.state import Survey

_BULGE = 0.12  # of a link's length, so that links along a corridor do not cover each other


def plan_axes(points: np.ndarray, up: np.ndarray) -> np.ndarray:
    """(2, 3): two level directions, seen from above, the first along the points' longest extent."""
    level = points - points.mean(axis=0)
    level -= np.outer(level @ up, up)
    longest = np.linalg.eigh(level.T @ level - np.outer(up, up))[1][:, 2]
    longest *= np.sign(longest[np.abs(longest).argmax()])
    return np.array([longest, np.cross(up, longest)])


def scan_spots(survey: Survey, up: np.ndarray, size: tuple[float, float], gap: float) -> np.ndarray:
    """(N, 2) within `size`, with y up: as on a plan, but `gap` apart. Loose scans are in rows at the foot."""
    poses, joined, room = survey.in_meters, survey.joined, np.array(size) - gap
    loose = [scan for group in survey.groups for scan in group if scan not in joined]
    spots, a_row = np.zeros((len(survey), 2)), max(1, int(room[0] // (1.5 * gap)))
    spots[loose] = (
        np.reshape([(place % a_row * 1.5, place // a_row) for place in range(len(loose))], (-1, 2)) * gap
    )
    foot = np.array([0, min(spots[:, 1].max() + 1.5 * gap, room[1] / 2) if loose else 0])
    middles = np.vstack([move(survey.members[scan].center[None], poses[scan]) for scan in joined])
    plan = (middles - middles.mean(axis=0)) @ plan_axes(middles, up).T
    # The shorter side is stretched too, but a straight line of scans stays one.
    spans = np.maximum(np.ptp(plan, axis=0), np.ptp(plan[:, 0]) / 4) + 1e-12
    plan = ((plan - (plan.min(axis=0) + plan.max(axis=0)) / 2) / spans + 0.5) * (room - foot) + foot
    plan += np.random.default_rng(0).normal(0, gap / 100, plan.shape)
    apart = float(np.clip(0.6 * np.sqrt(np.prod(room - foot) / len(joined)), gap, 2.5 * gap))
    for _ in range(60):
        offsets = plan[:, None] - plan
        lengths = np.linalg.norm(offsets, axis=2, keepdims=True) + 1e-9
        plan = (plan + (offsets / lengths * (apart - lengths).clip(0)).sum(axis=1) / 3).clip(foot, room)
    spots[joined] = plan
    return spots + gap / 2


def link_curve(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(K, 2) along a slight arc between two spots."""
    shares, way = np.linspace(0, 1, 17)[:, None], second - first
    return first + shares * way + 4 * _BULGE * shares * (1 - shares) * (-way[1], way[0])
