"""A scan on show: its prediction, and what is hidden, locked and clipped. Views only mirror this."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.geometry.blocks import BLOCK_BITS, PointIndex, build_index, by_heads, chunks, head_places
from pointviewer.geometry.level import level_frame, looks_like_shape, usual_up
from pointviewer.labeling.comparison import Comparison
from pointviewer.labeling.objects import Object, Objects
from pointviewer.labeling.slots import HIGHLIGHTED, PAINTED, SLOT_COUNT, SLOT_MASK, UNSEEN, Slots
from pointviewer.progress import Progress, in_chunks, silent
from pointviewer.project.change import CLASSES, Change, Reclass, Relabel
from pointviewer.project.classes import ClassSet
from pointviewer.project.project import Project
from pointviewer.project.provenance import Author
from pointviewer.project.scan import Scan
from pointviewer.selection.regions import RegionsByRank
from pointviewer.selection.volumes import Section, Volume, blocks_within

if TYPE_CHECKING:
    from pointviewer.selection.ground.finder import Ground


class Placement(NamedTuple):
    """Where a document of a sequence stands: (4, 4) into the world, from its points and from the sensor."""

    points: np.ndarray
    sensor: np.ndarray


@dataclass
class RankedLabels:
    """A scan's labels in the order of drawing: each slot's value and count, and `Document.label_slots`."""

    values: list[int]
    counts: np.ndarray
    slots: np.ndarray
    head_slots: np.ndarray | None


class Document:
    """Keeps a loaded scan's labels in the order of drawing, and follows its project's changes."""

    def __init__(
        self,
        project: Project,
        scan: Scan,
        progress: Progress = silent,
        index: PointIndex | None = None,
        ranks: np.ndarray | None = None,
        labels: RankedLabels | None = None,
    ) -> None:
        self.project, self.scan = project, scan
        self.index = build_index(scan.cloud, progress) if index is None else index
        self.placement: Placement | None = None
        self.ranks = self.index.ranks_of_rows(len(scan.cloud)) if ranks is None else ranks
        self.slots = Slots(scan.cloud.name, labels.values if labels else ())
        # By rank, with the flags of slots.py.
        self.label_slots = labels.slots if labels else paging.zeros(len(self.index), np.uint16)
        self._counts = labels.counts.copy() if labels else np.zeros(SLOT_COUNT, np.int64)
        for part in chunks(0 if labels else len(self.index)):
            progress("Preparing the view", 1)
            self.label_slots[part] = self._encode(self.index.rows[part])
            self._count(self.label_slots[part], +1)
        self._head_slots = labels.head_slots if labels else self.index.heads(self.label_slots)
        self.prediction: Comparison | None = None
        self.is_shape = looks_like_shape(self.index)  # one object with parts, rather than a scene
        self.up = usual_up(self.index)  # (3,) unit vector; the up-axis menu and leveling change it
        self.floor: np.ndarray | None = None  # (3,) a position on the floor that the view is leveled to
        self.hidden: set[int] = set()
        self.locked: set[int] = set()
        self.clip: np.ndarray | None = None  # (2, 3) limits, maybe infinite, along level_frame(up)
        self.isolated: np.ndarray | None = None  # (M,) bool by rank: if set, all other points are hidden
        self.ground: Ground | None = None  # by rank, once `find_ground` has run
        self._ground_up = self.up
        self.hidden_ground: np.ndarray | None = None  # its mask, while it is hidden
        self.hidden_by_motion: np.ndarray | None = None  # by rank: the points that move, or all others
        self.limit: Callable[[np.ndarray], np.ndarray] | None = None  # ranks -> whether tools may change them
        self.changed_blocks = np.zeros(len(self.index.low), bool)  # the view clears these as it redraws them
        self.highlighted = np.empty(0, np.int32)
        self.regions = RegionsByRank(self.index)
        self.objects = Objects(scan)
        project.changed.connect(self._follow)

    @property
    def path(self) -> Path:
        return self.scan.path

    @property
    def cloud(self) -> PointCloud:
        return self.scan.cloud

    @property
    def classes(self) -> ClassSet:
        return self.scan.classes

    @property
    def labels(self) -> np.ndarray:
        return self.scan.labels.values

    @property
    def authors(self) -> np.ndarray:
        return self.scan.labels.authors

    @property
    def noun(self) -> str:
        """The window's word for a class."""
        return "part" if self.is_shape else "class"

    def ranked_labels(self) -> RankedLabels:
        slots = self.label_slots
        if len(self.highlighted):
            slots = paging.computed(len(slots), lambda part: self.label_slots[part] & ~np.uint16(HIGHLIGHTED))
        return RankedLabels(self.slots.values, self._counts, slots, self.index.heads(slots))

    def count(self, value: int) -> int:
        values = self.classes.unlabeled if value in self.classes.unlabeled else (value,)
        return int(sum(self._counts[self.slots.slot(counted)] for counted in values))

    def has_labels(self) -> bool:
        return self.count(self.classes.unlabeled[0]) < len(self.index)

    def heights(self, positions: np.ndarray) -> np.ndarray:
        """(K,) along `up`, of the index's positions: above the leveled floor, or else the file's zero."""
        return (positions + (self.index.origin if self.floor is None else -self.floor)) @ self.up

    @property
    def knows_ground(self) -> bool:
        """A view that is merely leveled has the same ground; one with another axis up has not."""
        return self.ground is not None and bool(self._ground_up @ self.up > 0.5)

    def find_ground(self, progress: Progress = silent) -> None:
        from pointviewer.selection.ground.finder import ground_of

        up = self.up
        self.ground, self._ground_up = ground_of(self.index.positions, np.ones(3), up, progress), up

    def volumes(self, section: Section | None = None) -> list[Volume]:
        """What a point must be inside to be seen: in the 3D view, or in the profile of `section`."""
        clipping = [] if self.clip is None else [Volume(level_frame(self.up), self.clip)]
        return [*clipping, section.volume] if section else clipping

    def visible(
        self, ranks: np.ndarray, predicted: bool = False, section: Section | None = None
    ) -> np.ndarray:
        """(K,) bool: neither clipped away nor of a hidden class, in the labels or in the prediction."""
        shown = np.ones(len(ranks), bool)
        if self.hidden:
            layer = self.prediction.slots if predicted and self.prediction else self.label_slots
            shown &= ~self.slots.flags(self.hidden)[layer[ranks] & SLOT_MASK]
        if self.isolated is not None:
            shown &= self.isolated[ranks]
        for hidden in self._hidden_masks:
            shown &= ~hidden[ranks]
        for volume in self.volumes(section):
            shown &= volume.contains(self.index.positions_at(ranks))
        return shown

    def visible_mask(self, predicted: bool = False, section: Section | None = None) -> np.ndarray | None:
        """(M,) bool by rank, or None if all is visible."""
        if not (self.hidden or self.volumes(section) or self._hidden_masks) and self.isolated is None:
            return None
        mask, within = paging.zeros(len(self.index), bool), blocks_within(self.index, self.volumes(section))
        for part in chunks(len(mask)):
            ranks = np.arange(part.start, part.stop)
            ranks = ranks[within[ranks >> BLOCK_BITS]]
            mask[ranks] = self.visible(ranks, predicted, section)
        return mask

    def visible_rows(self, predicted: bool = False) -> np.ndarray | None:
        """In no order; None if nothing can be hidden."""
        if (mask := self.visible_mask(predicted)) is None:
            return None
        parts = (self.index.rows[part][mask[part]] for part in chunks(len(mask)))
        return paging.joined(parts, len(mask), np.int32)

    def editable(self, ranks: np.ndarray) -> np.ndarray:
        unlocked = ~self.slots.flags(self.locked)[self.label_slots[ranks] & SLOT_MASK]
        return self.visible(ranks) & unlocked & (self.limit(ranks) if self.limit else True)

    def shown_slots(self, ranks: np.ndarray, prediction: Comparison | None = None) -> np.ndarray:
        """Of the labels' or a prediction's slots, what the GPU gets."""
        shown = (
            prediction.slots[ranks]
            if prediction
            else by_heads(self._head_slots, ranks, self.label_slots.take)
        )
        if self.isolated is not None:
            shown = np.where(self.isolated[ranks], shown, np.uint16(UNSEEN))
        for hidden in self._hidden_masks:
            shown = np.where(hidden[ranks], np.uint16(UNSEEN), shown)
        return shown

    def set_prediction(
        self, maker: str, values: list[int], labels: np.ndarray, confidence: np.ndarray
    ) -> None:
        prediction = Comparison(maker, values, labels, confidence, paging.zeros(len(self.index), np.uint16))
        for part in chunks(len(self.index)):
            prediction.slots[part] = self.slots.of(labels[self.index.rows[part]])
            prediction.tally(self.label_slots[part], part, +1)
        self.prediction = prediction

    def doubts(self) -> list[tuple[np.ndarray, float]]:
        """Centers and radii of the regions where the prediction is unsure or disagrees, worst first."""
        from pointviewer.selection.doubt import doubtful_regions

        assert self.prediction is not None
        ranks = self.index.sample_ranks(500_000)
        ranks = np.concatenate([ranks[few][self.visible(ranks[few])] for few in in_chunks(len(ranks), 2048)])
        rows, arrays = (
            paging.take(self.index.rows, ranks),
            (self.labels, self.authors, self.prediction.labels),
        )
        labels, authors, predicted = (paging.take(array, rows) for array in arrays)
        disagrees = (labels != predicted) & ~np.isin(labels, self.classes.unlabeled)
        doubt = np.where(disagrees, 1, 1 - paging.take(self.prediction.confidence, rows)) * (
            authors != Author.USER
        )
        return doubtful_regions(paging.take(self.index.positions, ranks), doubt.astype(np.float32))

    def objects_near(self, position: np.ndarray, count: int) -> list[Object]:
        """The visible objects nearest to a position in the index, each judged by one of its points."""
        found = [*self.objects.by_key.values()]
        ranks = self.ranks[np.array([entry.rows[len(entry.rows) // 2] for entry in found], int)]
        shown = np.flatnonzero((ranks >= 0) & self.visible(ranks))
        distances = np.linalg.norm(self.index.positions_at(ranks[shown]) - position, axis=1)
        return [found[place] for place in shown[np.argsort(distances)[:count]]]

    def isolate(self, ranks: np.ndarray | None) -> None:
        self.isolated = None if ranks is None else paging.zeros(len(self.index), bool)
        if self.isolated is not None and ranks is not None:
            paging.put(self.isolated, ranks, True)

    def highlight(self, ranks: np.ndarray) -> None:
        for changed, flag in ((self.highlighted, 0), (ranks, HIGHLIGHTED)):
            for these in (changed[part] for part in chunks(len(changed))):
                self._put(these, self.label_slots[these] & ~np.uint16(HIGHLIGHTED) | flag)
        self.highlighted = ranks

    @property
    def _hidden_masks(self) -> list[np.ndarray]:
        return [mask for mask in (self.hidden_ground, self.hidden_by_motion) if mask is not None]

    def _follow(self, change: Change) -> None:
        if not self.project.is_open(self.scan):
            return
        self.objects.note(change)
        for edit in change.edits:
            if isinstance(edit, Relabel) and edit.path == self.path and edit.channel == CLASSES:
                for part in chunks(len(edit.rows)):
                    rows = edit.rows[part][self.ranks[edit.rows[part]] >= 0]
                    self._relabel(self.ranks[rows], self._encode(rows))
            elif isinstance(edit, Relabel) and edit.path == self.path:
                for ranks in (self.ranks[edit.rows[part]] for part in chunks(len(edit.rows))):
                    self.changed_blocks[ranks[ranks >= 0] >> BLOCK_BITS] = True
            elif isinstance(edit, Reclass) and self.prediction:
                # Accepting it would bring back a class that is gone.
                self.prediction = (
                    self.prediction if {*self.prediction.values} <= {*self.classes.values} else None
                )

    def _encode(self, rows: np.ndarray) -> np.ndarray:
        return self.slots.of(self.labels[rows]) | (self.authors[rows] == Author.USER) * np.uint16(PAINTED)

    def _count(self, label_slots: np.ndarray, sign: int) -> None:
        counts = np.bincount(label_slots & SLOT_MASK)
        self._counts[: len(counts)] += sign * counts

    def _relabel(self, ranks: np.ndarray, new_slots: np.ndarray) -> None:
        for label_slots, sign in ((self.label_slots[ranks], -1), (new_slots, +1)):
            self._count(label_slots, sign)
            if self.prediction:
                self.prediction.tally(label_slots, ranks, sign)
        self._put(ranks, new_slots)

    def _put(self, ranks: np.ndarray, new_slots: np.ndarray) -> None:
        self.label_slots = paging.writable(self.label_slots)
        self.label_slots[ranks] = new_slots
        if self._head_slots is not None:
            is_head, places = head_places(ranks)
            self._head_slots[places] = new_slots[is_head]
        self.changed_blocks[ranks >> BLOCK_BITS] = True
