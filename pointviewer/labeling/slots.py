"""Labels are any integers; the GPU and the tallies want small ones. Each value in use gets a *slot*."""

from collections.abc import Iterable

import numpy as np

from pointviewer.errors import PointViewerError

# A point's 16 bits on the GPU: its slot, and two flags. points.vert reads them the same way.
SLOT_COUNT = 1 << 14
SLOT_MASK = SLOT_COUNT - 1
UNSEEN = SLOT_MASK  # the slot of no value, whose points are not drawn
HIGHLIGHTED = 1 << 14
PAINTED = 1 << 15


class Slots:
    """Gives each label value its slot, in the order in which they turn up."""

    def __init__(self, cloud_name: str, values: Iterable[int] = ()) -> None:
        self.values = list(values)
        self._slot_of = {value: slot for slot, value in enumerate(self.values)}
        self._cloud_name = cloud_name

    def slot(self, value: int) -> int:
        if value not in self._slot_of:
            if len(self.values) == UNSEEN:
                raise PointViewerError(
                    f"{self._cloud_name}: has more than {UNSEEN:,} different labels, "
                    "the most that the window "
                    "shows; choose another label field with File > Open with Options"
                )
            self._slot_of[value] = len(self.values)
            self.values.append(value)
        return self._slot_of[value]

    def of(self, labels: np.ndarray) -> np.ndarray:
        """(N,) labels -> (N,) uint16 slots."""
        values = np.unique(labels)
        slots = np.array([self.slot(value) for value in values.tolist()], np.uint16)
        return slots[np.searchsorted(values, labels)]

    def flags(self, values: set[int] | tuple[int, ...]) -> np.ndarray:
        """(SLOT_COUNT,) bool, true at the slots of `values`."""
        flags = np.zeros(SLOT_COUNT, bool)
        flags[[self.slot(value) for value in values]] = True
        return flags
