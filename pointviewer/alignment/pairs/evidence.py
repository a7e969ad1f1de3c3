"""What the whole geometry says for and against a pose."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pointviewer.alignment.descriptors.matching import Matches
from pointviewer.alignment.pairs.icp import Freedom, motion_rows
from pointviewer.alignment.surface import INLIER_DISTANCE, Surface, facing_cosines
from pointviewer.geometry.rigid import gaps, move
from pointviewer.geometry.sampling import evenly

# A keypoint lies over the other surface, and not past its rim, within this sideways distance of a centroid.
OVER_SURFACE = 0.9
# Heights above the other surface, each with the least cosine between the normals.
AGREEING = (0.5, 0.85)
SNUG = (0.2, 0.95)
HOVERING_HEIGHTS = (1.3, 6.0)
# A neighborhood is not flat where its least spread is more than this share of its greatest.
FLAT = 0.15
# Descriptors find the right place more surely than the right keypoint, so support is counted generously.
SUPPORT = (2 * INLIER_DISTANCE, 0.7)
# No point within this distance of the other scan counts as seen through.
RIM = 0.3
# For each confirmed probe, up to so many graze a door frame in the right pose too. They must not add up.
GRAZED = 0.0003
GLANCE_POINTS = 300


class Contact(NamedTuple):
    """Counts of keypoints, by how they meet the other surface."""

    # On it, and facing the same way.
    agreeing: float
    # The same, much more closely.
    snug: float
    # Touching it where both have edges or curves, which floors and walls in a wrong pose do not.
    shaped: float
    # Right above or below it, in space that the other scan saw empty or could not see.
    hovering: float
    # How firmly the agreeing keypoints resist the easiest motion, in keypoints that face it squarely.
    grip: float


class Sight(NamedTuple):
    """Counts of probes, by what the other scan's scanner saw in their direction."""

    # A surface at about their range.
    confirmed: int
    # Only surfaces behind them: they cannot have been there.
    seen_through: int
    # All that were looked at, and by how many scanners.
    probes: int
    stations: int


@dataclass(frozen=True)
class Evidence:
    """All that a verdict on one pose rests on."""

    # The share of the smaller surface within the inlier distance of the other.
    overlap: float
    # Whether both clouds mostly fill space, as noise or foliage does. Then they touch in any pose.
    scattered: bool
    # Of both clouds together.
    contact: Contact
    # Descriptor matches that the pose brings near each other, or None where no descriptors were compared.
    support: int | None
    # Of both clouds together, or None where neither has a station.
    sight: Sight | None
    # See `Likeness`; None without it.
    mismatch: float | None = None

    def with_matches(self, matches: Matches | None, pose: np.ndarray) -> "Evidence":
        if matches is None:
            return self
        mismatch = matches.likeness.mismatch(pose) if matches.likeness else None
        return replace(self, support=_support(matches, pose), mismatch=mismatch)


def weigh(
    source: Surface, target: Surface, pose: np.ndarray, matches: Matches | None, freedom: Freedom
) -> Evidence:
    source_overlap, forward = _contact(source, target, pose, freedom)
    target_overlap, backward = _contact(target, source, np.linalg.inv(pose), freedom)
    return Evidence(
        source_overlap if len(source.points) <= len(target.points) else target_overlap,
        source.scattered and target.scattered,
        Contact(*np.add(forward, backward).tolist()),
        None,
        _sight(source, target, pose),
    ).with_matches(matches, pose)


def glance(source: Surface, target: Surface, pose: np.ndarray) -> tuple[float, float]:
    """At a pose that no fit has improved: the shares of the smaller surface near the other, and hovering."""
    if len(source.points) > len(target.points):
        source, target, pose = target, source, np.linalg.inv(pose)
    rows = source.keypoints[:: len(source.keypoints) // GLANCE_POINTS + 1]
    points = move(source.points[rows], pose)
    distances, nearest = target.tree.query(points, distance_upper_bound=HOVERING_HEIGHTS[1])
    near = np.isfinite(distances)
    distances, nearest = distances[near], nearest[near]
    height = np.abs(np.einsum("ij,ij->i", points[near] - target.points[nearest], target.normals[nearest]))
    meets = (distances < SUPPORT[0]) & (facing_cosines(source, rows[near], target, nearest, pose) > SNUG[1])
    hovers = (distances**2 - height**2 < OVER_SURFACE**2) & (height > HOVERING_HEIGHTS[0])
    return meets.sum() / len(rows), hovers.sum() / len(rows)


def pooled(pairs: list[Evidence]) -> Evidence:
    """Of several pairs of scans that one pose brings together."""
    if len(pairs) == 1:
        return pairs[0]
    sight, sights = None, [pair.sight for pair in pairs if pair.sight]
    if sights:
        # What a distant scanner cannot confirm does not count against what a near one does.
        best = max(sights, key=lambda own: (own.stations, own.confirmed / own.probes))
        confirmed = sum(own.confirmed for own in sights)
        seen_through = max(0, sum(own.seen_through for own in sights) - round(GRAZED * confirmed))
        probes = round(best.probes * (confirmed + 1) / (best.confirmed + 1))
        sight = Sight(confirmed, seen_through, probes, best.stations)
    supports = [pair.support for pair in pairs if pair.support is not None]
    compared = [(pair.mismatch, pair.contact.agreeing + 1) for pair in pairs if pair.mismatch is not None]
    mismatches, weights = np.reshape(compared, (-1, 2)).T
    return Evidence(
        max(pair.overlap for pair in pairs),
        all(pair.scattered for pair in pairs),
        Contact(*np.sum([pair.contact for pair in pairs], axis=0).tolist()),
        sum(supports) if supports else None,
        sight,
        float(np.average(mismatches, weights=weights)) if compared else None,
    )


def _sight(source: Surface, target: Surface, pose: np.ndarray) -> Sight | None:
    looks = []
    for mover, fixed, motion in ((source, target, pose), (target, source, np.linalg.inv(pose))):
        if fixed.station:
            probes = move(mover.probes, motion)
            through, confirmed = fixed.station.look_at(probes)
            # A station that was estimated is a little off, and seems to see through the rims of things.
            distances = fixed.detail_tree.query(evenly(probes[through], 500), distance_upper_bound=RIM)[0]
            clear = np.isinf(distances).mean() if len(distances) else 0
            looks.append((confirmed.sum(), round(clear * through.sum()), len(probes), 1))
    return Sight(*np.sum(looks, axis=0).tolist()) if looks else None


def _support(matches: Matches, pose: np.ndarray) -> int:
    facing = np.einsum("ij,ij->i", matches.normals[:, 0] @ pose[:3, :3].T, matches.normals[:, 1])
    return int(np.count_nonzero((gaps(matches.points, pose) < SUPPORT[0]) & (np.abs(facing) > SUPPORT[1])))


def _contact(mover: Surface, fixed: Surface, pose: np.ndarray, freedom: Freedom) -> tuple[float, Contact]:
    """Overlap and contact, seen from one side."""
    points = move(mover.points[mover.keypoints], pose)
    distances, nearest = fixed.tree.query(points, distance_upper_bound=HOVERING_HEIGHTS[1])
    near = np.isfinite(distances)
    rows, points, distances, nearest = mover.keypoints[near], points[near], distances[near], nearest[near]
    own, other = mover.normals[rows] @ pose[:3, :3].T, fixed.normals[nearest]
    facing = facing_cosines(mover, rows, fixed, nearest, pose)
    height = np.abs(np.einsum("ij,ij->i", points - fixed.points[nearest], other))
    over = distances**2 - height**2 < OVER_SURFACE**2
    agrees, snug = (over & (height < most) & (facing > least) for most, least in (AGREEING, SNUG))
    shaped = (distances < 1) & (np.minimum(mover.spreads[rows, 0], fixed.spreads[nearest, 0]) > FLAT)
    hovers = over & (height > HOVERING_HEIGHTS[0])
    grip = _grip(points[agrees], own[agrees], other[agrees], freedom)
    overlap = float(np.count_nonzero(distances < INLIER_DISTANCE) / len(near))
    return overlap, Contact(agrees.sum(), snug.sum(), shaped.sum(), hovers.sum(), grip)


def _grip(points: np.ndarray, normals: np.ndarray, other_normals: np.ndarray, freedom: Freedom) -> float:
    """Each side's normals enter once, so their noise cancels: a rough plane grips no more than a flat one."""
    if len(points) < 6:
        return 0.0
    other_normals = other_normals * np.sign(np.einsum("ij,ij->i", normals, other_normals))[:, None]
    own, other = (motion_rows(points, side)[0][:, freedom.columns] for side in (normals, other_normals))
    stiffness = own.T @ other
    return max(0.0, float(np.linalg.eigvalsh(stiffness + stiffness.T)[0]) / 2)
