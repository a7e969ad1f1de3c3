"""Undo and redo for one document. Every step passes through here, and so into the journal."""

from pointviewer.labeling.document import Document
from pointviewer.project.change import Change, joined
from pointviewer.project.journal import Journal


class History:
    def __init__(self, document: Document, journal: Journal) -> None:
        self.document = document
        self.journal = journal
        self.undoable: list[Change] = []
        self.redoable: list[Change] = []
        self._stroke: list[tuple[Change, Change]] = []  # (change, its inverse) for each dab so far
        self._saved_depth: int | None = 0
        # What a save has to write, beside the review record.
        self.labels_touched = self.classes_touched = False

    @property
    def unsaved(self) -> bool:
        return len(self.undoable) != self._saved_depth or bool(self._stroke)

    def mark_saved(self) -> None:
        self._saved_depth = len(self.undoable)
        self.labels_touched = self.classes_touched = False
        self.journal.clear()

    def do(self, change: Change) -> None:
        self.end_stroke()
        if change:
            self._record(change, self._apply(change))

    def recover(self, journaled: list[Change]) -> None:
        """Take the journal's changes back in, as one step. They stay in the journal as they are."""
        self.undoable.append(self._apply(joined("Recovered Edits", journaled)))

    def extend_stroke(self, change: Change) -> None:
        """Apply a part of a stroke now; `end_stroke` makes one step of all the parts."""
        if change:
            self._stroke.append((change, self._apply(change)))

    def end_stroke(self) -> None:
        if self._stroke:
            changes, inverses = zip(*self._stroke, strict=True)
            self._stroke = []
            self._record(
                joined(changes[0].name, list(changes)), joined(changes[0].name, list(inverses[::-1]))
            )

    def cancel_stroke(self) -> None:
        while self._stroke:
            self._apply(self._stroke.pop()[1])

    def undo(self) -> None:
        self._move(self.undoable, self.redoable)

    def redo(self) -> None:
        self._move(self.redoable, self.undoable)

    def _apply(self, change: Change) -> Change:
        self.labels_touched |= bool(len(change.rows))
        self.classes_touched |= bool(change.classes)
        return self.document.apply(change)

    def _move(self, source: list[Change], destination: list[Change]) -> None:
        self.end_stroke()
        if source:
            change = source.pop()
            destination.append(self._apply(change))
            if self.unsaved:
                self.journal.append(change)
            else:
                self.journal.clear()

    def _record(self, change: Change, inverse: Change) -> None:
        if self._saved_depth is not None and self._saved_depth > len(self.undoable):
            self._saved_depth = None  # the saved state was among the steps that are dropped now
        self.redoable.clear()
        self.undoable.append(inverse)
        self.journal.append(change)
