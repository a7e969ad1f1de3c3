"""The poses that a building's repetition makes possible, from its walls: descriptors tell no bays apart."""

import itertools

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from pointviewer.alignment.pairs.ransac import SAME_POSE
from pointviewer.alignment.surface import Surface
from pointviewer.geometry.rigid import compose, move, separation
from pointviewer.geometry.sampling import evenly

# The least cosine between a wall's normal and its axis; and in voxels, the bins in which walls are counted.
FACING = 0.9
BIN = 0.25
MAX_SHIFTS = 10
# Layouts are sifted in rounds: with so many points of each scan, so many layouts are kept.
ROUNDS = ((60, 1500), (500, 200), (3000, 16))
# A point that the other scanner saw through undoes this many that it confirms.
SEEN_THROUGH_COST = 30
# Without stations: the share of a cloud that must face its axes, and of the walls that a shift must rejoin.
BUILT = 0.75
REJOINED = 0.4


def layouts(source: Surface, target: Surface, poses: list[np.ndarray]) -> list[np.ndarray]:
    """For scans with a station: of all ways to lay walls on walls, those that the scanners contradict least.

    The turns are those between the scans' own axes, and those of `poses`.
    """
    axes = _wall_axes(target.normals)
    turns = list(axes.T @ Rotation.create_group("O").as_matrix() @ _wall_axes(source.normals))
    turns += [pose[:3, :3] for pose in poses]
    found = []
    for turn in turns:
        shifts = [_shifts(source, target, turn, axis)[0][:MAX_SHIFTS] for axis in axes]
        offsets = _combined(shifts) @ axes
        found.append(compose(np.broadcast_to(turn, (len(offsets), 3, 3)), offsets))
    trials = np.concatenate(found)
    for count, kept in ROUNDS:
        scores = _sighted(source, target, trials, count) + _sighted(
            target, source, np.linalg.inv(trials), count
        )
        order = np.argsort(-scores, kind="stable")
        trials, scores = trials[order[: 10 * kept]], scores[order]
        if kept > ROUNDS[-1][1]:
            trials = trials[:kept]
    distinct: list[np.ndarray] = []
    while len(trials) and len(distinct) < ROUNDS[-1][1]:
        distinct.append(trials[0])
        trials = trials[separation(trials, trials[0], source.points) > SAME_POSE / 2]
    return distinct


def shifted_by_bays(source: Surface, target: Surface, pose: np.ndarray) -> list[np.ndarray]:
    """For any built scene: the pose, slid along each axis to where many of the walls across it meet again."""
    axes = _wall_axes(target.normals)
    if np.mean(np.abs(target.normals @ axes.T).max(axis=1) > FACING) < BUILT:
        return []
    found = []
    for axis in axes:
        shifts, strengths = _shifts(source, target, pose[:3, :3], axis)
        slides = shifts - pose[:3, 3] @ axis
        strong = (np.abs(slides) > SAME_POSE) & (strengths > REJOINED * strengths.max(initial=0))
        found += [compose(pose[:3, :3], pose[:3, 3] + slide * axis) for slide in slides[strong][:3]]
    return found


def _combined(shifts: list[np.ndarray]) -> np.ndarray:
    """(N, 3): each axis's shifts with those of the others, and its strongest ones continued by their spacing.

    Distant scans share few pillars, so their own shift may show only as the next in a row.
    """
    found = list(itertools.product(*shifts))
    for axis, along in enumerate(shifts):
        choices = [others[:2] for others in shifts]
        choices[axis] = (2 * along[:5, None] - along[:5]).ravel()
        found += itertools.product(*choices)
    return np.reshape(found, (-1, 3))


def _wall_axes(normals: np.ndarray) -> np.ndarray:
    """A rotation whose rows are the commonest normal, the commonest at right angles to it, and the third."""

    def commonest(among: np.ndarray) -> np.ndarray:
        trials = evenly(among, 100)
        axis = trials[(np.abs(trials @ evenly(among, 1000).T) > 0.99).sum(axis=1).argmax()]
        for least in (0.98, 0.995):
            cosines = among @ axis
            axis = axis + (np.sign(cosines) * (np.abs(cosines) > least)) @ among
            axis /= np.linalg.norm(axis)
        return axis

    first = commonest(normals)
    across = np.vstack([normals[np.abs(normals @ first) < 0.1], np.linalg.svd(first[None])[2][1]])
    third = np.cross(first, commonest(across))
    third /= np.linalg.norm(third)
    return np.array([first, np.cross(third, first), third])


def _shifts(
    source: Surface, target: Surface, turn: np.ndarray, axis: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The shifts along an axis at which the turned source's walls meet the target's, strongest first."""
    sided = source.station is not None and target.station is not None
    (own, own_start), (other, other_start) = _walls(source, axis @ turn, sided), _walls(target, axis, sided)
    meeting = sum(np.correlate(first, second, "full") for first, second in zip(other, own, strict=True))
    meeting = ndimage.gaussian_filter1d(meeting, 1.5, mode="constant")
    peaks = _peaks(meeting, round(1.5 / BIN))
    return (peaks - own.shape[1] + 1 + other_start - own_start) * BIN, meeting[peaks]


def _peaks(values: np.ndarray, gap: int) -> np.ndarray:
    """Highest first, and at least `gap` apart. Importing SciPy's own takes long, and stalls the window."""
    inner = values[1:-1]
    tops = 1 + np.flatnonzero((inner > values[:-2]) & (inner >= values[2:]) & (inner >= 1e-3))
    peaks, is_taken = [], np.zeros(len(values), bool)
    for top in tops[np.argsort(-values[tops], kind="stable")].tolist():
        if not is_taken[top]:
            peaks.append(top)
            is_taken[max(0, top - gap + 1) : top + gap] = True
    return np.array(peaks, np.intp)


def _walls(surface: Surface, axis: np.ndarray, sided: bool) -> tuple[np.ndarray, int]:
    """(2, bins): how much surface lies across the axis, by the side it was seen from; and the first bin."""
    points = surface.points[np.abs(surface.normals @ axis) > FACING]
    bins = np.rint(points @ axis / BIN).astype(int).clip(-4000, 4000)
    start = bins.min(initial=0) - 4
    counts = np.zeros((2, bins.max(initial=0) + 5 - start))
    beyond = (points - surface.station.place) @ axis > 0 if sided and surface.station else False
    np.add.at(counts, (np.asarray(beyond, int), bins - start), 1)
    # The root keeps one large wall from drowning out a row of pillars.
    return np.sqrt(counts), start


def _sighted(mover: Surface, fixed: Surface, poses: np.ndarray, count: int) -> np.ndarray:
    if fixed.station is None:
        return np.zeros(len(poses))
    probes = evenly(mover.probes, count).astype(np.float32)
    through, confirmed = fixed.station.look_at(move(probes, poses.astype(np.float32)))
    return confirmed.sum(axis=1) - SEEN_THROUGH_COST * through.sum(axis=1)
