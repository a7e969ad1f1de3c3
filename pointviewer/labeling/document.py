"""An open cloud: its two layers, and what is hidden, locked and clipped. Views only mirror this."""

from pathlib import Path

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.geometry.blocks import BLOCK_BITS, build_index, chunks
from pointviewer.labeling.comparison import Comparison
from pointviewer.labeling.slots import HIGHLIGHTED, PAINTED, SLOT_COUNT, SLOT_MASK, Slots
from pointviewer.progress import Progress, silent
from pointviewer.project.change import Change
from pointviewer.project.classes import ClassSet
from pointviewer.project.review import Author, Status, load_review
from pointviewer.selection.regions import RegionFinder


class Document:
    def __init__(self, cloud: PointCloud, classes: ClassSet, progress: Progress = silent) -> None:
        self.cloud = cloud
        self.review = load_review(cloud, classes)
        if cloud.labels is None:
            cloud.labels = np.full(len(cloud), classes.unlabeled[0], np.int32)
        self.labels: np.ndarray = cloud.labels
        self.index = build_index(cloud, progress)
        self.ranks = self.index.ranks_of_rows(len(cloud))
        self.slots = Slots(cloud.name)
        self.label_slots = np.empty(len(self.index), np.uint16)  # by rank, with the flags of slots.py
        self._counts = np.zeros(SLOT_COUNT, np.int64)
        for part in chunks(len(self.index)):
            rows = self.index.rows[part]
            self.label_slots[part] = self._encode(self.labels[rows], self.review.authors[rows])
            self._count(self.label_slots[part], +1)
        self.classes = classes.covering(self.slots.values)
        self.prediction: Comparison | None = None
        self.hidden: set[int] = set()
        self.locked: set[int] = set()
        self.clip: np.ndarray | None = None  # (2, 3) corners, relative to the index's origin
        self.changed_blocks = np.zeros(len(self.index.low), bool)  # the view clears these as it redraws them
        self.highlighted = np.empty(0, np.int32)
        self._regions: RegionFinder | None = None

    @property
    def path(self) -> Path:
        assert self.cloud.source is not None
        return self.cloud.source.path

    def count(self, value: int) -> int:
        values = self.classes.unlabeled if value in self.classes.unlabeled else (value,)
        return int(sum(self._counts[self.slots.slot(each)] for each in values))

    def values_in_use(self) -> list[int]:
        return sorted(value for slot, value in enumerate(self.slots.values) if self._counts[slot])

    def has_labels(self) -> bool:
        return self.count(self.classes.unlabeled[0]) < len(self.index)

    def visible(self, ranks: np.ndarray, predicted: bool = False) -> np.ndarray:
        """(K,) bool: neither clipped away nor of a hidden class, in the labels or in the prediction."""
        shown = np.ones(len(ranks), bool)
        if self.hidden:
            layer = self.prediction.slots if predicted and self.prediction else self.label_slots
            shown &= ~self.slots.flags(self.hidden)[layer[ranks] & SLOT_MASK]
        if self.clip is not None:
            positions = self.index.positions.take(ranks, axis=0)
            shown &= ((positions >= self.clip[0]) & (positions <= self.clip[1])).all(axis=1)
        return shown

    def visible_mask(self, predicted: bool = False) -> np.ndarray | None:
        """(M,) bool by rank, or None if all is visible."""
        if not self.hidden and self.clip is None:
            return None
        return np.concatenate(
            [self.visible(np.arange(part.start, part.stop), predicted) for part in chunks(len(self.index))]
        )

    def regions(self, progress: Progress = silent) -> RegionFinder:
        """Works in ranks. It is built on first use."""
        self._regions = self._regions or RegionFinder(self.index.positions, progress)
        return self._regions

    def editable(self, ranks: np.ndarray) -> np.ndarray:
        return self.visible(ranks) & ~self.slots.flags(self.locked)[self.label_slots[ranks] & SLOT_MASK]

    def apply(self, change: Change) -> Change:
        """Carry out `change`, and return the change that takes it back."""
        authors = self.review.authors
        inverse = Change(change.name, change.rows, self.labels[change.rows], authors[change.rows])
        if len(change.rows) and np.abs(change.labels).max() > np.iinfo(self.labels.dtype).max:
            self.labels = self.cloud.labels = self.labels.astype(np.int64)
        for part in chunks(len(change.rows)):
            rows = change.rows[part]
            self.labels[rows], authors[rows] = change.labels[part], change.authors[part]
            ranks = self.ranks[rows]
            drawn = ranks >= 0
            self._relabel(ranks[drawn], self._encode(change.labels[part][drawn], change.authors[part][drawn]))
        if change.classes:
            inverse.classes, self.classes = self.classes, change.classes
        if change.status:
            inverse.status, self.review.status = self.review.status, change.status
        self._name_new_values()
        return inverse

    def set_prediction(
        self, maker: str, values: list[int], labels: np.ndarray, confidence: np.ndarray
    ) -> None:
        prediction = Comparison(maker, values, labels, confidence, np.empty(len(self.index), np.uint16))
        for part in chunks(len(self.index)):
            prediction.slots[part] = self.slots.of(labels[self.index.rows[part]])
            prediction.tally(self.label_slots[part], part, +1)
        self.prediction = prediction
        self.classes = self.classes.covering(values)

    def adopt_classes(self, classes: ClassSet) -> None:
        """Learn what the values mean. This is no edit: the labels stay, and there is nothing to undo."""
        self.classes = classes
        self._name_new_values()
        if self.review.status == Status.UNLABELED and self.has_labels():
            self.review.status = Status.REVIEWED  # its zeros have turned out to be a class

    def highlight(self, ranks: np.ndarray) -> None:
        self.label_slots[self.highlighted] &= ~np.uint16(HIGHLIGHTED)
        self.label_slots[ranks] |= HIGHLIGHTED
        self.changed_blocks[self.highlighted >> BLOCK_BITS] = self.changed_blocks[ranks >> BLOCK_BITS] = True
        self.highlighted = ranks

    def _name_new_values(self) -> None:
        self.classes = self.classes.covering(self.values_in_use())

    def _encode(self, labels: np.ndarray, authors: np.ndarray) -> np.ndarray:
        return self.slots.of(labels) | (authors == Author.USER) * np.uint16(PAINTED)

    def _count(self, label_slots: np.ndarray, sign: int) -> None:
        counts = np.bincount(label_slots & SLOT_MASK)
        self._counts[: len(counts)] += sign * counts

    def _relabel(self, ranks: np.ndarray, new_slots: np.ndarray) -> None:
        for label_slots, sign in ((self.label_slots[ranks], -1), (new_slots, +1)):
            self._count(label_slots, sign)
            if self.prediction:
                self.prediction.tally(label_slots, ranks, sign)
        self.label_slots[ranks] = new_slots
        self.changed_blocks[ranks >> BLOCK_BITS] = True
