"""A prediction laid beside the labels, with a tally that follows each edit at the cost of that edit."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from pointviewer.labeling.slots import SLOT_COUNT, SLOT_MASK


@dataclass(eq=False)
class Comparison:
    """A prediction, and how many points each pair of a label and a predicted class has."""

    maker: str  # the model's name, or "Spread"
    values: list[int]  # the classes that it can predict
    labels: np.ndarray  # (N,) by row, in the data's own values
    confidence: np.ndarray  # (N,) by row
    slots: np.ndarray  # (M,) by rank
    pairs: Counter[tuple[int, int]] = field(default_factory=Counter)  # (label slot, predicted slot) -> points
    # Whether the labels are a ground truth that it has neither been told nor been copied into.
    can_be_scored: bool = False
    was_told: bool = False  # whether people's labels were its hints, so that it only repeats them
    was_trained_on: bool = False  # then its score here is no validation

    def tally(self, label_slots: np.ndarray, ranks: np.ndarray | slice, sign: int) -> None:
        keys = (label_slots & SLOT_MASK).astype(np.int32) * SLOT_COUNT + self.slots[ranks]
        for key, count in zip(*np.unique(keys, return_counts=True), strict=True):
            self.pairs[divmod(int(key), SLOT_COUNT)] += sign * int(count)

    def confusion(self, slot_values: list[int], unlabeled: tuple[int, ...]) -> tuple[list[int], np.ndarray]:
        """The classes, and the (K, K) counts with labels as rows. Unlabeled points do not count."""
        counts = {
            (slot_values[labeled], slot_values[predicted]): count
            for (labeled, predicted), count in self.pairs.items()
            if count and slot_values[labeled] not in unlabeled
        }
        values = sorted({*self.values, *(value for pair in counts for value in pair)})
        place = {value: place for place, value in enumerate(values)}
        matrix = np.zeros((len(values), len(values)), np.int64)
        for (labeled, predicted), count in counts.items():
            matrix[place[labeled], place[predicted]] = count
        return values, matrix
