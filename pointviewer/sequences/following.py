"""Following objects from one frame to the next: constant velocity, then a local registration."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pointviewer.geometry.neighbors import kd_tree
from pointviewer.geometry.sampling import evenly
from pointviewer.geometry.voxels import first_rows
from pointviewer.labeling.objects import ObjectKey, groups
from pointviewer.sequences.range_image import RangeImage
from pointviewer.sequences.sweep import Sweep

MAX_MISSED = 12  # frames for which a moving object may be hidden
MAX_SPEED = 4.0  # meters a frame; 144 km/h at ten frames a second
_MIN_VEHICLE_SPEED = 0.25
_MAX_SWERVE = 0.45  # how far from its predicted place an object is sought
_MAX_GROWTH = 1.5  # how far from its known shape an object may have new points
_MAX_DISTANCE = 150
_MIN_FIT, _MIN_WAY = 0.2, 0.25
_SQUASH = np.array([1, 1, 0.5])  # from frame to frame, the rings cross an object at other heights


@dataclass(eq=False)
class Target:
    """An object that is being followed. Its points are where it was last expected."""

    key: ObjectKey
    shape: np.ndarray  # (K, 3) what has been seen of it lately
    last_seen: np.ndarray  # (L, 3)
    first_image: RangeImage  # of the frame in which it was given
    first_seen: np.ndarray
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))
    way: np.ndarray = field(default_factory=lambda: np.zeros(3))  # from where it was first given
    moves: bool = False
    age: int = 0  # frames since it was given
    sightings: int = 0
    missed: int = 0

    @property
    def has_left(self) -> bool:
        """A parked car may seem to move for a while, but gets nowhere."""
        return bool(np.hypot(*self.way[:2]) > _MIN_WAY)

    def shift(self, offset: np.ndarray, yaw: float = 0) -> None:
        self.way = self.way + offset
        pivot = self.last_seen.mean(axis=0)
        self.shape, self.last_seen = (
            _turned(points - pivot, yaw) + pivot + offset for points in (self.shape, self.last_seen)
        )

    def in_lane(self, points: np.ndarray) -> np.ndarray:
        """(K,) bool: whether these lie straight ahead of a vehicle or behind it, and hardly above."""
        if (speed := np.hypot(*self.velocity[:2])) < _MIN_VEHICLE_SPEED:
            return np.zeros(len(points), bool)
        axes = np.array([np.cross((0, 0, 1), self.velocity) / speed, (0, 0, 1)]).T
        own, placed = self.shape @ axes, points @ axes
        return ((placed > own.min(axis=0) - 0.1) & (placed < np.add(own.max(axis=0), (0.1, 0.5)))).all(axis=1)

    def see(self, sweep: Sweep, voxels: np.ndarray) -> None:
        self.sightings += 1
        self.last_seen = sweep.points[voxels]
        # What the beams pass through now was never the object's, or is smeared by small errors.
        shape = np.concatenate([self.last_seen, self.shape[~sweep.image.passes(self.shape)]])
        kept = np.sort(first_rows(shape, 0.1))
        self.shape = shape[kept[: 3 * len(voxels) + 200] if self.moves else kept]


class Sighting(NamedTuple):
    """An object's voxels in one frame, `age` frames from where it was given."""

    key: ObjectKey
    voxels: np.ndarray
    has_left: bool
    age: int


class Follower:
    """Is shown the frames one after another, forward or backward, and told what is known in each."""

    def __init__(self) -> None:
        self.targets: list[Target] = []
        self._found: dict[Target, np.ndarray] = {}  # the voxels in the latest frame
        self._sweep: Sweep | None = None

    def sightings(self) -> list[Sighting]:
        """In the latest frame."""
        return [
            Sighting(target.key, voxels, target.has_left, target.age)
            for target, voxels in self._found.items()
        ]

    def step(self, sweep: Sweep) -> None:
        previous, found = self._sweep, {}
        if self.targets and previous and sweep:
            scene = _Scene(sweep, previous, self._found)
            found = scene.divide([target for target in self.targets if _locate(target, scene)])
        self._sweep, self._found = sweep, found
        for target in self.targets:
            target.age += 1
            target.missed = 0 if target in found else target.missed + 1
        for target, voxels in found.items():
            target.see(sweep, voxels)
        self.targets = [target for target in self.targets if _may_return(target, sweep)]

    def correct(
        self,
        values: np.ndarray,
        has_value: np.ndarray,
        ids: np.ndarray,
        has_id: np.ndarray,
        only: Collection[ObjectKey] | None = None,
    ) -> None:
        """Takes what is given of the latest frame's (M,) voxels. An object that is given starts anew."""
        objects = _objects_among(np.flatnonzero(has_id & (ids != 0)), values, ids)
        given = {key: voxels for key, voxels in objects if only is None or key in only}
        for target in list(self.targets):
            voxels = self._found.get(target, np.empty(0, int))
            is_denied = has_value[voxels] & (values[voxels] != target.key.value)
            is_denied |= has_id[voxels] & (ids[voxels] != target.key.id)
            if target.key in given or is_denied.any():
                self.targets.remove(target)
                self._found.pop(target, None)
                own, kept = given.pop(target.key, voxels[:0]), voxels[~is_denied]
                is_right = len(kept) > len(voxels) / 2 and self._are_near(own, kept)
                if len(voxels := np.union1d(own, kept) if is_right else own):
                    self.give(target.key, voxels, target if is_right else None)
        for key, voxels in given.items():
            self.give(key, voxels)

    def give(self, key: ObjectKey, voxels: np.ndarray, earlier: Target | None = None) -> None:
        """These voxels of the latest frame are the object. It keeps the motion of its `earlier` self."""
        sweep = self._sweep
        assert sweep is not None
        points = sweep.points[voxels]
        target = Target(key, points, points, sweep.image, points)
        if earlier:
            target.velocity, target.way = earlier.velocity, earlier.way
            target.moves, target.sightings = earlier.moves, earlier.sightings
        self.targets.append(target)
        self._found[target] = voxels

    def _are_near(self, first: np.ndarray, second: np.ndarray) -> bool:
        sweep = self._sweep
        assert sweep is not None
        return not len(first) or kd_tree(sweep.points[second]).query(sweep.points[first])[0].min() < 1


def _objects_among(
    rows: np.ndarray, values: np.ndarray, ids: np.ndarray
) -> Iterator[tuple[ObjectKey, np.ndarray]]:
    for group in groups(rows, values[rows], ids[rows]):
        yield ObjectKey(int(values[group[0]]), int(ids[group[0]])), group


class _Scene:
    """The points of a frame that are near the targets, and what the frame before had in their place."""

    def __init__(self, sweep: Sweep, previous: Sweep, found: dict[Target, np.ndarray]) -> None:
        self.sweep, self.previous = sweep, previous
        self.voxels = np.flatnonzero(~sweep.is_ground)
        self.points = sweep.points[self.voxels]
        self.tree = kd_tree(self.points * _SQUASH)
        stays, owners = ~previous.is_ground, np.full(len(previous), None, object)
        for target, voxels in found.items():
            owners[voxels] = target
            stays[voxels] &= not target.moves
        gaps, before = kd_tree(previous.points[stays] * _SQUASH).query(self.tree.data, distance_upper_bound=1)
        self.gaps, self.owners = gaps, np.append(owners[stays], np.array([None]))[before]
        self.is_old = gaps < _tolerance(sweep.ranges[self.voxels])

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
        taken = (gaps < 2 * _tolerance(sweep.ranges[self.voxels])) & ~(is_foreign & (self.gaps < gaps))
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


def _tolerance(ranges: np.ndarray) -> np.ndarray:
    """How far apart two frames' points of one surface lie."""
    return 0.12 + 0.004 * ranges


def _locate(target: Target, scene: _Scene) -> bool:
    """Shifts the target to its place in the scene. False if it moves and is not to be seen."""
    target.shift(target.velocity)
    sweep, probe = scene.sweep, evenly(target.last_seen, 80)
    if target.moves and len(target.last_seen) < len(target.shape) / 4:  # it is mostly hidden
        probe = np.concatenate([probe[::2], evenly(target.shape, 40)])
    tolerance = float(_tolerance(np.linalg.norm(probe - sweep.scanner, axis=1)).mean())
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


def _search(target: Target, scene: _Scene, probe: np.ndarray, reach: float, tolerance: float) -> np.ndarray:
    """(3,): the level shift within `reach` at which the probe fits best; the smaller of two alike."""
    spacing = max(tolerance, reach / 16)
    steps = np.arange(-(count := round(reach / spacing)), count + 1) * spacing
    shifts = np.stack(np.meshgrid(steps, steps, [0.0]), axis=-1).reshape(-1, 3)
    lengths = np.linalg.norm(shifts, axis=1) / (reach + spacing / 2)
    shifts, lengths = shifts[lengths <= 1], lengths[lengths <= 1]
    fits = scene.fits(target, probe + shifts[:, None], spacing).mean(axis=1)
    return shifts[np.argmax(fits * (1 - 0.15 * lengths))]


def _register(
    target: Target, scene: _Scene, offset: np.ndarray, tolerance: float
) -> tuple[np.ndarray, float]:
    """The offset refined by ICP, and a turn about the vertical."""
    pivot, yaw = target.last_seen.mean(axis=0), 0.0
    arms = evenly(target.last_seen, 200) - pivot
    for _ in range(5):
        turned = _turned(arms, yaw)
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


def _turned(points: np.ndarray, yaw: float) -> np.ndarray:
    cos, sin = np.cos(yaw), np.sin(yaw)
    return points @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def _may_return(target: Target, sweep: Sweep) -> bool:
    if target.moves:
        return target.missed <= MAX_MISSED
    return not target.missed or bool(np.linalg.norm(target.shape[0] - sweep.scanner) < _MAX_DISTANCE)
