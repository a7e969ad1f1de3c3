"""One step of editing, as undo and the journal keep it."""

from dataclasses import dataclass, field

import numpy as np

from pointviewer.project.classes import ClassSet
from pointviewer.project.review import Status


@dataclass(eq=False)
class Change:
    """New labels and authors for some rows, each row once, and perhaps a new class set or status.

    Applying a change returns the change that takes it back, so undo and redo are the same operation.
    """

    name: str
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    labels: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    authors: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))
    classes: ClassSet | None = None
    status: Status | None = None

    def __bool__(self) -> bool:
        return bool(len(self.rows) or self.classes or self.status)


def joined(name: str, changes: list[Change]) -> Change:
    """One change with the effect of `changes` applied in order."""
    whole = [Change(name), *changes]
    rows = np.concatenate([each.rows for each in whole])
    last = len(rows) - 1 - np.unique(rows[::-1], return_index=True)[1]
    return Change(
        name,
        rows[last],
        np.concatenate([each.labels for each in whole])[last],
        np.concatenate([each.authors for each in whole])[last],
        next((each.classes for each in reversed(whole) if each.classes), None),
        next((each.status for each in reversed(whole) if each.status), None),
    )
