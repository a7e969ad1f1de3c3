"""Carrying classes and object ids from the labeled frames of a drive to the others.

From the best-labeled frame, the frames are visited outward on either side. Objects are followed along, and
beforehand from the key frames farther out, so that each frame hears from both sides.
"""

import pickle
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from pointviewer.geometry.neighbors import kd_tree
from pointviewer.labeling.objects import ObjectKey
from pointviewer.progress import Progress, silent
from pointviewer.project.sequence import Sequence
from pointviewer.sequences.drive import Drive
from pointviewer.sequences.evidence import Labeled, gather
from pointviewer.sequences.following import MAX_MISSED, Follower, Sighting
from pointviewer.sequences.given import Inventory
from pointviewer.sequences.keys import Keys
from pointviewer.sequences.sweep import Sweep, surface_tolerance
from pointviewer.sequences.weighing import decide

STAGE = "Carrying"
_KNOWN_GAP, _ID_REACH = 0.25, 1.0
_LAYER_REACH = 0.3  # how far wheels reach into the ground, and curbs out of it
_KEPT_SWEEPS = 8
_SAME_OBJECT_GAP = 4.0


class Carried(NamedTuple):
    """What a carry finds for a frame: (N,) `values`, which mean nothing unless `is_labeled`, and `ids`."""

    frame: int
    values: np.ndarray
    is_labeled: np.ndarray
    ids: np.ndarray


class Carrier:
    """Reads the sequence and changes nothing. Its memory does not grow with the drive."""

    def __init__(self, sequence: Sequence, inventory: Inventory) -> None:
        self._frames, self._finished = inventory.frames, inventory.finished
        self._drive = Drive(sequence, _KEPT_SWEEPS, min(inventory.keys))
        self._keys = Keys(self._drive, inventory)
        self._moved: set[ObjectKey] = set()

    def carry(self, progress: Progress = silent) -> Iterator[Carried]:
        """Each frame that has points to label. Labels may be stored in it before the next is asked for."""
        anchor, done = self._frames.index(self._keys.anchor), 0
        for side in (self._frames[anchor:], self._frames[anchor::-1]):
            outermost = max(place for place, frame in enumerate(side) if frame in self._keys.frames)
            with TemporaryFile() as spool:
                places, follower = {}, Follower()
                for frame in side[outermost::-1] if outermost else ():
                    progress("Following objects", done / len(self._frames))
                    places[frame] = spool.tell()
                    pickle.dump(self._follow(follower, frame), spool)
                follower = Follower()
                for frame in side:
                    progress(STAGE, min(done / len(self._frames), 1))
                    sightings = self._follow(follower, frame)
                    if frame in places:
                        spool.seek(places[frame])
                        sightings += pickle.load(spool)
                    if not (done and frame == side[0]):
                        done += 1
                        if frame not in self._finished:
                            yield self._label(frame, sightings)

    def _follow(self, follower: Follower, frame: int) -> list[Sighting]:
        nearby = range(max(frame - MAX_MISSED, 0), min(frame + MAX_MISSED + 1, len(self._drive)))
        if self._finished.issuperset(nearby):
            follower.targets.clear()
            return []
        if frame not in self._keys.frames and not follower.targets:
            return []
        follower.step(self._drive.sweep(frame))
        if frame in self._keys.frames:
            given = self._keys.voxels(frame)
            follower.correct(given.values, given.has_value, given.ids, given.has_id)
        self._moved |= {target.key for target in follower.targets if target.has_left}
        return [sighting for sighting in follower.sightings() if sighting.has_left or sighting.key.id > 0]

    def _label(self, frame: int, sightings: list[Sighting]) -> Carried:
        sweep, keys = self._drive.sweep(frame), self._keys
        labeled, sightings = keys.around(frame, self._moved), _agreeing(sweep, sightings)
        values, ids = np.zeros((2, len(sweep)), np.int64)
        is_predicted = keys.is_covered[sweep.is_ground.astype(int)]
        if is_predicted.any():
            heading = self._drive.heading(frame)
            values[:] = decide(gather(sweep, self._drive.features(frame), heading, labeled, keys.learner))
            self._keep_to_layers(frame, values, labeled)
        is_labeled = is_predicted.copy()
        voxels, rows = _on_labeled(sweep, np.flatnonzero(~is_predicted), labeled)
        values[voxels], is_labeled[voxels] = labeled.values[rows], True
        for sighting in sightings:
            voxels = sighting.voxels
            if not sighting.has_left:  # where it stands on labeled points, they know its outline better
                gaps = labeled.tree.query(sweep.points[voxels], distance_upper_bound=_KNOWN_GAP)[0]
                voxels = voxels[np.isinf(gaps) | ~is_predicted[voxels]]
            values[voxels], is_labeled[voxels] = sighting.key.value, True
            ids[sighting.voxels[values[sighting.voxels] == sighting.key.value]] = sighting.key.id
        _spread_ids(sweep, values, ids, labeled)
        return Carried(frame, sweep.at_rows(values), sweep.at_rows(is_labeled), sweep.at_rows(ids.clip(0)))

    def _keep_to_layers(self, frame: int, values: np.ndarray, labeled: Labeled) -> None:
        """Decides anew where a class of the ground was predicted well above it, or the other way round.

        Where only the ground is labeled far out, all that is far resembles the ground and lies nearest to it.
        """
        sweep, keys = self._drive.sweep(frame), self._keys
        for is_ground in map(bool, np.flatnonzero(keys.is_patchy)):
            in_layer, is_foreign = (
                sweep.is_ground == is_ground,
                np.isin(values, keys.foreign_classes(is_ground)),
            )
            strays, at_home = np.flatnonzero(is_foreign & in_layer), sweep.points[is_foreign & ~in_layer]
            gaps = kd_tree(at_home).query(sweep.points[strays], distance_upper_bound=_LAYER_REACH)[0]
            strays = np.setdiff1d(strays[np.isinf(gaps)], _on_labeled(sweep, strays, labeled)[0])
            if len(strays):
                learner = keys.layer_learner(is_ground)
                values[strays] = learner.values[
                    learner.votes(self._drive.features(frame)[strays]).argmax(axis=1)
                ]


def _agreeing(sweep: Sweep, sightings: list[Sighting]) -> list[Sighting]:
    """The surest last: those from the nearest key frame. One that puts its object elsewhere is dropped."""
    kept, centers = [], dict[ObjectKey, np.ndarray]()
    for sighting in sorted(sightings, key=lambda sighting: sighting.age):
        center = sweep.points[sighting.voxels].mean(axis=0)
        if np.linalg.norm(centers.setdefault(sighting.key, center) - center) < _SAME_OBJECT_GAP:
            kept.append(sighting)
    return kept[::-1]


def _on_labeled(sweep: Sweep, voxels: np.ndarray, labeled: Labeled) -> tuple[np.ndarray, np.ndarray]:
    """Those of `voxels` that lie on a labeled surface, and the nearest labeled voxel of each."""
    gaps, rows = labeled.tree.query(sweep.points[voxels], distance_upper_bound=2)
    near = gaps < surface_tolerance(sweep.ranges[voxels]) * np.where(sweep.is_ground[voxels], 3, 1)
    near[near] = labeled.is_ground[rows[near]] == sweep.is_ground[voxels[near]]
    return voxels[near], rows[near]


def _spread_ids(sweep: Sweep, values: np.ndarray, ids: np.ndarray, labeled: Labeled) -> None:
    """A voxel of a class that has objects joins the nearest, whether it was followed or labeled there."""
    for value in np.unique(np.append(values[ids != 0], labeled.values[labeled.ids > 0])):
        of_class, known = np.flatnonzero(values == value), labeled[labeled.values == value]
        followed = of_class[ids[of_class] != 0]
        voxels = np.setdiff1d(of_class, followed)
        tree = kd_tree(np.concatenate([sweep.points[followed], known.points[known.ids > 0]]))
        rows = tree.query(sweep.points[voxels], distance_upper_bound=_ID_REACH)[1]
        ids[voxels] = np.concatenate([ids[followed], known.ids[known.ids > 0], [0]])[rows]
