"""One whole number for each point of a scan, with who gave it and a review status of its own."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.progress import in_chunks
from pointviewer.project.change import Labels, Relabel
from pointviewer.project.provenance import Author, Provenance, Status, unreviewed


class Channel:
    """The classes, the object ids or any other label field. Only `Project` applies edits to it."""

    def __init__(self, path: Path, name: str, values: np.ndarray, provenance: Provenance) -> None:
        self.path, self.name, self.values = path, name, values
        self.authors, self.finished = provenance.authors, provenance.finished
        self.counts: Counter[int] = Counter()  # value -> points
        self._unreviewed_count = 0
        for rows in in_chunks(len(values)):
            self._tally(values[rows], self.authors[rows], +1)
        self.mark_saved()

    @property
    def provenance(self) -> Provenance:
        return Provenance(self.authors, self.finished)

    @property
    def values_unsaved(self) -> bool:
        return bool(self._drift[0])

    @property
    def unsaved(self) -> bool:
        return bool(self._drift.any()) or self.finished != self._saved_finished

    def mark_saved(self) -> None:
        # Checksums of how values and authors differ from the saved ones; any way back brings them to zero.
        self._drift = np.zeros(2, np.uint64)
        self._saved_finished = self.finished

    def has_labels(self, unlabeled: tuple[int, ...]) -> bool:
        return any(value not in unlabeled for value in self.counts)

    def status(self, unlabeled: tuple[int, ...]) -> Status:
        if not self.has_labels(unlabeled):
            return Status.UNLABELED
        if self._unreviewed_count:
            return Status.PRELABELED
        return Status.REVIEWED if self.finished else Status.BEGUN

    def trusted(self, unlabeled: tuple[int, ...]) -> np.ndarray:
        """(N,) bool: the points whose labels may be scored against and trained on."""
        return paging.computed(
            len(self.values),
            lambda rows: ~np.isin(self.values[rows], unlabeled) & ~unreviewed(self.authors[rows]),
        )

    def edit(self, rows: np.ndarray, values: np.ndarray | int, authors: np.ndarray | Author) -> Relabel:
        """Describes giving `rows` these values and authors, each one for all or one a row."""
        if isinstance(values, int):
            values = np.array(values, np.int32 if abs(values) < 2**31 else np.int64)
        given = (np.broadcast_to(array, len(rows)) for array in (values, np.asarray(authors, np.uint8)))
        return Relabel(self.path, self._at(rows), Labels(*given, self.finished), self.name, rows)  # type: ignore[call-arg, arg-type]

    def review(self) -> Relabel:
        """Describes a person's word that all of it is right."""
        rows = paging.rows_where(len(self.authors), lambda part: unreviewed(self.authors[part]))
        edit = self.edit(rows, paging.take(self.values, rows), Author.APPROVED)
        edit.after.finished = True
        return edit

    def rebased(self, edit: Relabel, user_wins: bool) -> Relabel:
        """`edit` without the points that have changed since it was made, except what a user painted."""
        now, before, after = self._at(edit.rows), edit.before, edit.after

        def keeps_author(part: slice) -> np.ndarray:
            return (before.authors[part] == after.authors[part]) & (now.values[part] == before.values[part])

        def painted(part: slice) -> np.ndarray:
            return (after.authors[part] == Author.USER) & user_wins

        authors = paging.computed(
            len(edit.rows),
            lambda part: np.where(
                keeps_author(part) & ~painted(part), now.authors[part], after.authors[part]
            ),
        )
        new = Labels(
            after.values, authors, now.finished if before.finished == after.finished else after.finished
        )
        return replace(edit, path=self.path, before=now, after=new).where(
            lambda part: (
                (now.same_as(before, part) | keeps_author(part) | painted(part)) & ~now.same_as(new, part)
            )
        )

    def apply(self, edit: Relabel) -> Relabel:
        """Carries out `edit`, and returns it with the state that it really started from."""
        before, after = self._at(edit.rows), edit.after
        if max(map(abs, paging.extremes(after.values))) > np.iinfo(self.values.dtype).max:
            self.values = paging.copy(self.values, np.int64)
        if len(edit.rows):
            self.values, self.authors = paging.writable(self.values), paging.writable(self.authors)
        for part in in_chunks(len(edit.rows)):
            rows, weights = edit.rows[part], _weights(edit.rows[part])
            for labels, sign in ((before, -1), (after, +1)):
                self._tally(labels.values[part], labels.authors[part], sign)
            pairs = ((after.values, before.values), (after.authors, before.authors))
            steps = np.array([np.subtract(new[part], old[part], dtype=np.int64) for new, old in pairs])
            self._drift += steps.view(np.uint64) @ weights
            self.values[rows], self.authors[rows] = after.values[part], after.authors[part]
        if edit.before.finished != after.finished:
            self.finished = after.finished
        return replace(edit, before=before, after=replace(after, finished=self.finished))

    def _at(self, rows: np.ndarray) -> Labels:
        return Labels(self.values, self.authors, self.finished).at(rows)

    def _tally(self, values: np.ndarray, authors: np.ndarray, sign: int) -> None:
        self._unreviewed_count += sign * int(np.count_nonzero(unreviewed(authors)))
        found, counts = np.unique(values, return_counts=True)
        for value, count in zip(found.tolist(), counts.tolist(), strict=True):
            self.counts[value] += sign * count
            if not self.counts[value]:
                del self.counts[value]


def _weights(rows: np.ndarray) -> np.ndarray:
    """An odd number for each row that looks random (SplitMix64), so that two rows' changes never cancel."""
    mixed = (rows.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9
    return (mixed ^ (mixed >> 27)) | 1
