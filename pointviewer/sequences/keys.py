"""The labeled frames: their voxels in the world, their objects, and those that speak for a frame."""

from collections.abc import Set
from functools import cached_property, lru_cache, reduce

import numpy as np

from pointviewer.labeling.objects import ObjectKey
from pointviewer.sequences.appearance import MAX_EXAMPLES, TRAITS, Learner, balanced_sample
from pointviewer.sequences.drive import Drive
from pointviewer.sequences.evidence import Labeled
from pointviewer.sequences.given import WHOLE_SHARE, Given, Inventory
from pointviewer.sequences.moving import may_move

_MAX_POINTS, _MAX_KEYS, _MAX_TAUGHT_KEYS = 400_000, 24, 12
_CORRECTED_GAP = 0.25
_MIN_CLASSES = 3
_COMPLETE_SHARE = 0.95
_MIN_LAYER_SHARE = 0.25  # of a class; with less it only reaches over from the other layer


class Keys:
    """Holds only the key frames around the frame that was last asked for."""

    def __init__(self, drive: Drive, inventory: Inventory) -> None:
        self._drive, self._inventory = drive, inventory
        self.frames = inventory.keys
        self.anchor = max(self.frames, key=lambda frame: (frame in inventory.whole_keys, self.frames[frame]))
        self._labeled: dict[int, Labeled] = {}
        self._merged = lru_cache(1)(self._merge)
        self.voxels = lru_cache(2)(self._voxels)
        self.layer_learner = lru_cache(2)(self._layer_learner)

    def around(self, frame: int, moved: Set[ObjectKey]) -> Labeled:
        """The labeled voxels of the nearest key frames, without the objects that have `moved`."""
        by_nearness = sorted(self.frames, key=lambda key: abs(key - frame))[:_MAX_KEYS]
        within = np.cumsum([self.frames[key] for key in by_nearness]) <= _MAX_POINTS
        whole = self._inventory.whole_keys or [self.anchor]
        place = int(np.searchsorted(whole, frame))
        chosen = {*by_nearness[: max(int(within.sum()), 1)], *whole[max(place - 1, 0) : place + 1]}
        return self._merged(tuple(sorted(chosen, key=lambda key: (abs(key - frame), key))), frozenset(moved))

    @cached_property
    def learner(self) -> Learner:
        features, values, _ = self._taught
        return Learner([(features, values)])

    def _layer_learner(self, is_ground: bool) -> Learner:
        """Knows only the ground's classes, or only those above it."""
        features, values, layers = self._taught
        rows = (layers == is_ground) & ~np.isin(values, self.foreign_classes(is_ground))
        return Learner([(features[rows], values[rows])])

    def foreign_classes(self, is_ground: bool) -> np.ndarray:
        """Those that belong to the other layer: above the ground the road, and on it the cars."""
        _, values, layers = self._taught
        classes, numbers = np.unique(values, return_inverse=True)
        foreign = classes[np.bincount(numbers, layers == is_ground) < _MIN_LAYER_SHARE * np.bincount(numbers)]
        return foreign if len(foreign) < len(classes) else foreign[:0]

    @cached_property
    def _taught(self) -> tuple[np.ndarray, ...]:
        """The examples' features, their classes, and whether they are ground."""
        frames = [*self.frames]
        spread = np.linspace(0, len(frames) - 1, _MAX_TAUGHT_KEYS).round().astype(int)
        taught = sorted({self.anchor, *(frames[place] for place in spread)})
        roots = np.sqrt([self.frames[frame] for frame in taught])
        examples = map(self._examples, taught, roots / roots.sum())
        return tuple(map(np.concatenate, zip(*examples, strict=True)))

    @cached_property
    def is_covered(self) -> np.ndarray:
        """(2,) bool: whether the user's classes cover what is above the ground, and the ground.

        Whoever has labeled only the road and the cars does not want each house to be one of them.
        """
        labeled, covered = self._load(self.anchor), []
        for is_ground in (False, True):
            layer = labeled[labeled.is_ground == is_ground]
            counted = (layer.ids == 0) & ~np.isin(layer.values, self.foreign_classes(is_ground))
            sizes = np.unique(layer.values[counted], return_counts=True)[1]
            classes = np.count_nonzero(sizes >= 0.02 * len(labeled))
            covered.append(classes >= _MIN_CLASSES)
        return np.array(covered) | (self._labeled_shares >= WHOLE_SHARE)

    @property
    def is_patchy(self) -> np.ndarray:
        """(2,) bool: whether a layer is covered, but has parts of which there are no examples."""
        return self.is_covered & (self._labeled_shares < _COMPLETE_SHARE)

    @cached_property
    def _labeled_shares(self) -> np.ndarray:
        """(2,) in the anchor: of what is above the ground, and of the ground."""
        layers = self._load(self.anchor).is_ground, self._drive.sweep(self.anchor).is_ground
        labeled, sizes = (np.bincount(is_ground, minlength=2) for is_ground in layers)
        return np.divide(labeled, sizes, out=np.ones(2), where=sizes > 0)

    def _voxels(self, frame: int) -> Given:
        """What is given of each voxel of a key frame. What may move and has no id gets one below 0."""
        sweep, given = self._drive.sweep(frame), Given.of(self._drive.sequence.scan(frame), is_key=True)
        rows = sweep.rows.copy()
        for flags in (given.has_value, given.has_id):  # a few labeled points speak for their whole voxel
            marked = np.flatnonzero(flags & (sweep.owner >= 0))[::-1]
            rows[sweep.owner[marked]] = marked
        given = given.at(rows)
        given.ids = np.where(given.has_id, given.ids, 0).astype(np.int64)
        nameless = given.has_value & (given.ids == 0) & ~sweep.is_ground
        if nameless.any():
            nameless &= (sweep.cluster_shares(nameless) > 0.5) & may_move(sweep, self._drive, frame)
            given.ids[nameless] = -((frame << 24) + sweep.clusters[nameless].astype(np.int64))
            given.has_id |= nameless
        return given

    def _examples(self, frame: int, share: float) -> tuple[np.ndarray, ...]:
        given = self.voxels(frame)
        voxels = np.flatnonzero(given.has_value)
        voxels = voxels[balanced_sample(given.values[voxels], round(share * MAX_EXAMPLES))]
        return (
            self._drive.features(frame)[voxels],
            given.values[voxels],
            self._drive.sweep(frame).is_ground[voxels],
        )

    def _load(self, frame: int) -> Labeled:
        if frame not in self._labeled:
            sweep, given, traits = (
                self._drive.sweep(frame),
                self.voxels(frame),
                self._drive.features(frame)[:, :TRAITS],
            )
            self._labeled[frame] = Labeled(sweep.points, given.values, given.ids, sweep.is_ground, traits)[
                given.has_value
            ]
        return self._labeled[frame]

    def _merge(self, frames: tuple[int, ...], moved: frozenset[ObjectKey]) -> Labeled:
        """Where key frames disagree, the first is right."""
        self._labeled = {frame: self._load(frame) for frame in frames}
        return reduce(_joined, (part[~part.is_in(moved)] for part in self._labeled.values()))


def _joined(first: Labeled, second: Labeled) -> Labeled:
    gaps, rows = first.tree.query(second.points, distance_upper_bound=_CORRECTED_GAP)
    near = np.isfinite(gaps)
    near[near] = (first.values[rows[near]] != second.values[near]) | (gaps[near] < 0.05)
    return first + second[~near]
