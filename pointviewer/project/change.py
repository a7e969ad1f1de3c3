"""What an edit does, from which state to which. One Change is one undo step and one journal record."""

import io
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from pointviewer import paging
from pointviewer.progress import in_chunks
from pointviewer.project.classes import ClassSet
from pointviewer.project.packing import pack, unpack

# The channels of every scan. Any other goes by the name of its field.
CLASSES, OBJECTS = "#classes", "#objects"


@dataclass(eq=False)
class Labels:
    """What some rows of a channel hold, and whether the channel as a whole counts as finished."""

    values: np.ndarray
    authors: np.ndarray
    finished: bool

    def at(self, places: np.ndarray | slice) -> "Labels":
        return Labels(_at(self.values, places), _at(self.authors, places), self.finished)

    def same_as(self, other: "Labels", part: slice) -> np.ndarray:
        return (self.values[part] == other.values[part]) & (self.authors[part] == other.authors[part])


@dataclass(eq=False)
class Edit:
    """One thing about the scan at `path` goes from `before` to `after`."""

    path: Path
    before: Any
    after: Any

    def __bool__(self) -> bool:
        return bool(self.before != self.after)

    def reversed(self) -> Self:
        return replace(self, before=self.after, after=self.before)


@dataclass(eq=False)
class Reclass(Edit):
    """Of the class set that the scan shares with its folder. Only the difference is applied."""

    before: ClassSet
    after: ClassSet


@dataclass(eq=False)
class Rearrange(Edit):
    """Of a whole site, as the JSON of its file at `path`."""

    before: dict[str, Any]
    after: dict[str, Any]


@dataclass(eq=False)
class Relabel(Edit):
    """Of some rows of a channel, each row once. Ascending rows pack best."""

    before: Labels
    after: Labels
    channel: str
    rows: np.ndarray

    def __bool__(self) -> bool:
        return bool(len(self.rows)) or self.before.finished != self.after.finished

    def at(self, places: np.ndarray | slice) -> "Relabel":
        before, after = self.before.at(places), self.after.at(places)
        return replace(self, before=before, after=after, rows=_at(self.rows, places))

    def where(self, wanted: Callable[[slice], np.ndarray]) -> "Relabel":
        """`wanted` gives a mask for a slice of its rows."""
        return self.at(paging.rows_where(len(self.rows), wanted))


def _at(values: np.ndarray, places: np.ndarray | slice) -> np.ndarray:
    return values[places] if isinstance(places, slice) else paging.take(values, places)


@dataclass(eq=False)
class Change:
    """Edits of any number of scans and channels, carried out in order."""

    name: str
    edits: list[Edit] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.edits = [edit for edit in self.edits if edit]

    def __bool__(self) -> bool:
        return bool(self.edits)

    @property
    def paths(self) -> set[Path]:
        return {edit.path for edit in self.edits}

    @property
    def point_count(self) -> int:
        """How many points change. A point whose class and object both change counts once."""
        relabels = (edit for edit in self.edits if isinstance(edit, Relabel))
        return sum(
            {edit.path: len(edit.rows) for edit in sorted(relabels, key=lambda edit: len(edit.rows))}.values()
        )

    def reversed(self) -> "Change":
        return Change(self.name, [edit.reversed() for edit in self.edits[::-1]])

    def to_bytes(self) -> bytes:
        """A line of JSON, then the packed arrays of each Relabel."""
        entries, arrays = [], []
        for edit in self.edits:
            entry: dict[str, Any] = {"path": str(edit.path)}
            if isinstance(edit, Relabel):
                packed = list(map(pack, _arrays(edit)))
                entry |= {"channel": edit.channel, "count": len(edit.rows), "sizes": list(map(len, packed))}
                entry["finished"] = [edit.before.finished, edit.after.finished]
                arrays += packed
            elif isinstance(edit, Reclass):
                entry["classes"] = [edit.before.to_json(), edit.after.to_json()]
            else:
                entry["site"] = [edit.before, edit.after]
            entries.append(entry)
        return b"".join([json.dumps({"name": self.name, "edits": entries}).encode(), b"\n", *arrays])

    @classmethod
    def from_bytes(cls, data: bytes, only: str | None = None) -> "Change":
        """With `only`, just the edits of the scan at that path are unpacked."""
        stream, edits = io.BytesIO(data), []
        header = json.loads(stream.readline())
        for entry in header["edits"]:
            if only in (None, entry["path"]):
                edits.append(_read_edit(entry, stream))
            else:
                stream.seek(sum(entry.get("sizes", ())), io.SEEK_CUR)
        return cls(header["name"], edits)


def joined(name: str, edits: Iterable[Edit]) -> Change:
    """One change with the effect of `edits` in order. Points that end as they began are left out."""
    by_subject: dict[tuple[Path, object], list[Any]] = {}
    for edit in edits:
        subject = edit.channel if isinstance(edit, Relabel) else type(edit)
        by_subject.setdefault((edit.path, subject), []).append(edit)
    return Change(
        name,
        [
            _net_effect(steps) if isinstance(steps[0], Relabel) else replace(steps[0], after=steps[-1].after)
            for steps in by_subject.values()
        ],
    )


def renumbered(change: Change, taken: ClassSet) -> tuple[Change, list[str]]:
    """`change`, with another value for each class that it adds where `taken` has a different one."""
    edits, notes = list(change.edits), []
    for reclass in [edit for edit in edits if isinstance(edit, Reclass)]:
        before, after = reclass.before, reclass.after
        for value in sorted(
            (after.by_value.keys() - before.by_value.keys()) & {*taken.values, *taken.unlabeled}
        ):
            ours = after.get(value)
            if taken.get(value).name != ours.name:
                free = max(taken.free_value(), after.free_value())
                after = after.without(value).with_class(replace(ours, value=free))
                notes.append(
                    f"{value} has become “{taken.get(value).name}” meanwhile, so “{ours.name}” is {free} now."
                )
                edits = [_with_value(edit, value, free) for edit in edits]
        edits[edits.index(reclass)] = replace(reclass, after=after)
    return Change(change.name, edits), notes


def _with_value(edit: Edit, old: int, new: int) -> Edit:
    if not isinstance(edit, Relabel) or edit.channel != CLASSES:
        return edit
    values = edit.after.values
    moved = paging.computed(len(values), lambda part: np.where(values[part] == old, new, values[part]))
    return replace(edit, after=replace(edit.after, values=moved))


def _net_effect(edits: list[Relabel]) -> Relabel:
    def earliest(steps: list[tuple[np.ndarray, Labels]]) -> tuple[np.ndarray, Labels]:
        if paging.is_long(sum(len(rows) for rows, _ in steps)):
            return _laid_over(steps[::-1])
        rows, places = np.unique(np.concatenate([rows for rows, _ in steps]), return_index=True)
        values = np.concatenate([labels.values for _, labels in steps])
        authors = np.concatenate([labels.authors for _, labels in steps])
        return rows, Labels(values[places], authors[places], steps[0][1].finished)

    rows, before = earliest([(edit.rows, edit.before) for edit in edits])
    after = earliest([(edit.rows, edit.after) for edit in edits[::-1]])[1]
    return replace(edits[0], before=before, after=after, rows=rows).where(
        lambda part: ~before.same_as(after, part)
    )


def _laid_over(steps: list[tuple[np.ndarray, Labels]]) -> tuple[np.ndarray, Labels]:
    """Each row's last labels, for more rows than can be sorted in memory."""
    count = 1 + max(paging.extremes(rows)[1] for rows, _ in steps)
    types = (bool, np.result_type(*{labels.values.dtype for _, labels in steps}), np.uint8)
    touched, values, authors = (paging.zeros(count, dtype) for dtype in types)
    for rows, labels in steps:
        for part in in_chunks(len(rows)):
            these = rows[part]
            touched[these], values[these], authors[these] = True, labels.values[part], labels.authors[part]
    rows = paging.rows_where(count, touched.__getitem__)
    return rows, Labels(values, authors, steps[-1][1].finished).at(rows)


def _arrays(edit: Relabel) -> Iterator[np.ndarray]:
    rows, zero = edit.rows, edit.rows.dtype.type(0)
    yield paging.computed(
        len(rows), lambda part: np.diff(rows[part], prepend=rows[part.start - 1] if part.start else zero)
    )
    for labels in (edit.before, edit.after):
        yield from (labels.values, labels.authors)


def _read_edit(entry: dict[str, Any], stream: io.BytesIO) -> Edit:
    path = Path(entry["path"])
    if "classes" in entry:
        return Reclass(path, *map(ClassSet.from_json, entry["classes"]))
    if "site" in entry:
        return Rearrange(path, *entry["site"])
    types = (None, None, np.uint8, None, np.uint8)
    gaps, old, old_authors, new, new_authors = (
        unpack(stream.read(size), entry["count"], dtype)
        for size, dtype in zip(entry["sizes"], types, strict=True)
    )
    before, after = (
        Labels(old, old_authors, entry["finished"][0]),
        Labels(new, new_authors, entry["finished"][1]),
    )
    for part in in_chunks(len(gaps)):  # which makes them rows
        gaps[part] = np.cumsum(gaps[part]) + (gaps[part.start - 1] if part.start else 0)
    return Relabel(path, before, after, entry["channel"], gaps)
