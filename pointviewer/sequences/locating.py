"""Finding targets in a frame: a search around their predicted places, ICP, and the points that are theirs."""

import numpy as np

from pointviewer.geometry.neighbors import kd_tree
from pointviewer.geometry.rigid import turn_about_z
from pointviewer.geometry.sampling import evenly
from pointviewer.sequences.sweep import Sweep, surface_tolerance
from pointviewer.sequences.target import Target

_MIN_FIT = 0.2
MAX_SPEED = 4.0  # meters a frame; 144 km/h at ten frames a second
_MAX_SWERVE = 0.45  # how far from its predicted place an object is sought
_MAX_GROWTH = 1.5  # how far from its known shape an object may have new points
_SQUASH = np.array([1, 1, 0.5])  # from frame to frame, the rings cross an object at other heights


class Scene:
    """The points of a frame that are near the targets, and what the frame before had in their place."""

    def __init__(self, sweep: Sweep, previous: Sweep, found: dict[Target, np.ndarray]) -> None:
        self.sweep = sweep
        self.voxels = np.flatnonzero(~sweep.is_ground)
        self.points = sweep.points[self.voxels]
        self.tree = kd_tree(self.points * _SQUASH)
        stays, owners = ~previous.is_ground, np.full(len(previous), None, object)
        for target, voxels in found.items():
            owners[voxels] = target
            stays[voxels] &= not target.moves
        gaps, before = kd_tree(previous.points[stays] * _SQUASH).query(self.tree.data, distance_upper_bound=1)
        self.gaps, self.owners = gaps, np.append(owners[stays], np.array([None]))[before]
        self.is_old = gaps < surface_tolerance(sweep.ranges[self.voxels])

    def fits(self, target: Target, places: np.ndarray, tolerance: float) -> np.ndarray:
        """From 0 to 1 for each of (..., 3) places: how surely there is a point that may be the target's."""
        gaps, rows = self.tree.query(places * _SQUASH, distance_upper_bound=2.5 * tolerance)
        near = np.isfinite(gaps)
        rows, fits = rows[near], np.zeros(gaps.shape)
        is_other = self.is_old[rows] & (self.owners[rows] != target)
        fits[near] = np.exp(-0.5 * (gaps[near] / tolerance) ** 2) * np.where(is_other, 0.3, 1)
        return fits

    def divide(self, targets: list[Target]) -> dict[Target, np.ndarray]:
        """A point goes to the nearest shape, unless it is nearer to something that was there before."""
        if not targets:
            return {}
        sweep, shapes = self.sweep, np.concatenate([target.shape for target in targets])
        tree = kd_tree(shapes * _SQUASH)
        numbers = np.repeat(np.arange(len(targets) + 1), [*(len(target.shape) for target in targets), 1])
        gaps, nearest = tree.query(self.tree.data, distance_upper_bound=2 * _MAX_GROWTH)
        number = numbers[nearest]
        moves = np.array([*(target.moves for target in targets), False])[number]
        is_foreign = self.owners != np.array([*targets, None], object)[number]
        taken = (gaps < 2 * surface_tolerance(sweep.ranges[self.voxels])) & ~(is_foreign & (self.gaps < gaps))
        # A side that comes into view is connected to the rest, and to little else.
        own, foreign = (self._cluster_shares(flags) for flags in (taken, ~taken & is_foreign & self.is_old))
        grows = (own > 2 * foreign) & (own > 0.2) & (moves | ~(is_foreign & self.is_old))
        taken |= grows & (gaps < _MAX_GROWTH)
        # The ring that crosses a roof lies apart from those on the front, but in the same lane.
        loose = np.flatnonzero(~taken & moves & (foreign < 0.1))
        for place in np.unique(number[loose]):
            rows = loose[number[loose] == place]
            taken[rows] = targets[place].in_lane(self.points[rows])
        owners = np.full(len(sweep), len(targets))
        owners[self.voxels[taken]] = number[taken]
        feet, above = sweep.feet_of(self.voxels[taken])
        owners[feet] = owners[above]
        found = {target: np.flatnonzero(owners == place) for place, target in enumerate(targets)}
        return {target: voxels for target, voxels in found.items() if len(voxels) >= 2}

    def _cluster_shares(self, flags: np.ndarray) -> np.ndarray:
        clusters = self.sweep.clusters[self.voxels]
        return np.bincount(clusters, flags)[clusters] / np.bincount(clusters)[clusters]


def locate(target: Target, scene: Scene) -> bool:
    """Shifts the target to its place in the scene. False if it moves and is not to be seen."""
    target.shift(target.velocity)
    sweep, probe = scene.sweep, evenly(target.last_seen, 80)
    if target.moves and len(target.last_seen) < len(target.shape) / 4:  # it is mostly hidden
        probe = np.concatenate([probe[::2], evenly(target.shape, 40)])
    tolerance = float(surface_tolerance(np.linalg.norm(probe - sweep.scanner, axis=1)).mean())
    is_gone = not target.moves and _is_many(sweep.sees_through(evenly(target.first_seen, 200)))
    is_calm = not target.moves and not is_gone and target.sightings > 0
    if is_calm and not _is_many(target.first_image.passes(target.last_seen)):
        return True
    known = target.sightings > 0 and (target.moves or target.age > 1)
    reach = min(_MAX_SWERVE + 0.2 * target.missed, 2.0) if known else MAX_SPEED
    offset = _search(target, scene, probe, reach, tolerance)
    offset, yaw = _register(target, scene, offset, tolerance)
    is_found = scene.fits(target, probe + offset, tolerance).mean() > _MIN_FIT
    if not target.moves:
        matched = scene.tree.query((probe + offset) * _SQUASH, distance_upper_bound=2 * tolerance)[1]
        has_come = _is_many(target.first_image.passes(scene.points[matched[matched < len(scene.points)]]))
        gain = np.diff([scene.fits(target, probe + shift, tolerance).mean() for shift in (0, offset)])[0]
        if not (is_found and (is_gone or has_come) and gain > (0.02 if target.sightings else 0.1)):
            return True
        target.moves, target.shape = True, target.last_seen
    if is_found:
        target.shift(offset, yaw)
        target.velocity = target.velocity + offset / (1 + target.missed) * (0.6 if known else 1)
        target.velocity[2] *= 0.5
    return bool(is_found)


def _is_many(flags: np.ndarray) -> bool:
    return int(flags.sum()) >= max(3, 0.12 * len(flags))


def _search(target: Target, scene: Scene, probe: np.ndarray, reach: float, tolerance: float) -> np.ndarray:
    """(3,): the level shift within `reach` at which the probe fits best; the smaller of two alike."""
    spacing = max(tolerance, reach / 16)
    steps = np.arange(-(count := round(reach / spacing)), count + 1) * spacing
    shifts = np.stack(np.meshgrid(steps, steps, [0.0]), axis=-1).reshape(-1, 3)
    lengths = np.linalg.norm(shifts, axis=1) / (reach + spacing / 2)
    shifts, lengths = shifts[lengths <= 1], lengths[lengths <= 1]
    fits = scene.fits(target, probe + shifts[:, None], spacing).mean(axis=1)
    return shifts[np.argmax(fits * (1 - 0.15 * lengths))]


def _register(target: Target, scene: Scene, offset: np.ndarray, tolerance: float) -> tuple[np.ndarray, float]:
    """The offset refined by ICP, and a turn about the vertical."""
    pivot, yaw = target.last_seen.mean(axis=0), 0.0
    arms = evenly(target.last_seen, 200) - pivot
    for _ in range(5):
        turned = arms @ turn_about_z(yaw).T
        gaps, rows = scene.tree.query((turned + pivot + offset) * _SQUASH, distance_upper_bound=2 * tolerance)
        if np.count_nonzero(near := np.isfinite(gaps)) < 3:
            break
        turned = turned[near]
        errors = scene.points[rows[near]] - turned - pivot - offset
        offset = offset + errors.mean(axis=0)
        x, y, _ = (turned - turned.mean(axis=0)).T
        # Damped, so that a few points or a round object do not spin.
        yaw += (x @ errors[:, 1] - y @ errors[:, 0]) / (x @ x + y @ y + 30)
    return offset, yaw
