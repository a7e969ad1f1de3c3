"""Following objects from one frame to the next: constant velocity, then a local registration."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from pointviewer.geometry.neighbors import kd_tree
from pointviewer.labeling.objects import ObjectKey, groups
from pointviewer.sequences.locating import Scene, locate
from pointviewer.sequences.sweep import Sweep
from pointviewer.sequences.target import Target

MAX_MISSED = 12  # frames for which a moving object may be hidden
_MAX_DISTANCE = 150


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
            scene = Scene(sweep, previous, self._found)
            found = scene.divide([target for target in self.targets if locate(target, scene)])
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


def _may_return(target: Target, sweep: Sweep) -> bool:
    if target.moves:
        return target.missed <= MAX_MISSED
    return not target.missed or bool(np.linalg.norm(target.shape[0] - sweep.scanner) < _MAX_DISTANCE)
