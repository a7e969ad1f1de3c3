"""A scan's objects, and what can be done to them. An object is the points of one class and one id."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from pointviewer import formats, paging
from pointviewer.cloud import are_finite
from pointviewer.errors import PointViewerError
from pointviewer.geometry.boxes import SAMPLE, UprightBox, upright_box
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.pieces import find_pieces
from pointviewer.geometry.sampling import are_placed
from pointviewer.progress import Progress, in_chunks, silent
from pointviewer.project.change import CLASSES, OBJECTS, Change, Edit, Reclass, Relabel
from pointviewer.project.channel import Channel
from pointviewer.project.provenance import Author
from pointviewer.project.scan import Scan

NEW_OBJECT = "New Object"


class ObjectKey(NamedTuple):
    """Two classes may use one id, as in SemanticKITTI."""

    value: int
    id: int


@dataclass(eq=False)
class Object:
    """One object as it is now; an edit puts a new one in its place."""

    key: ObjectKey
    rows: np.ndarray  # ascending
    _box: tuple[bytes, UprightBox] | None = None


class Objects:
    """The objects of a loaded scan. After `note`, only those that a change touched are gathered again."""

    def __init__(self, scan: Scan) -> None:
        self._scan, self._by_key = scan, dict[ObjectKey, Object]()
        self._touched: list[np.ndarray] = []
        self._left: set[int] = set()  # the ids that touched rows had
        self._scale: np.ndarray | None = None
        if OBJECTS in scan.channels:
            self._gather_all()

    @property
    def by_key(self) -> dict[ObjectKey, Object]:
        """The same dictionary as long as no object has changed."""
        if self._touched:
            if paging.is_long(sum(map(len, self._touched))):
                return self._gather_all()
            ids, touched = self._scan.channel(OBJECTS).values, np.concatenate(self._touched)
            changed = {*np.unique(ids[touched]).tolist(), *self._left}
            earlier = [found.rows for key, found in self._by_key.items() if key.id in changed]
            if paging.is_long(sum(map(len, earlier))):
                return self._gather_all()
            self._by_key = {key: found for key, found in self._by_key.items() if key.id not in changed}
            self._touched, self._left = [], set()
            rows = np.unique(np.concatenate([touched, *earlier]))
            self._gather(rows[ids[rows] != 0])
        return self._by_key

    def note(self, change: Change) -> None:
        if (channel := self._scan.channels.get(OBJECTS)) is None:
            return
        for edit in change.edits:
            if isinstance(edit, Relabel) and edit.path == self._scan.path:
                if edit.channel == OBJECTS:
                    self._left.update(paging.tally(len(edit.rows), edit.before.values.__getitem__))
                    self._touched.append(edit.rows)
                elif edit.channel == CLASSES:
                    rows = paging.kept(edit.rows, lambda rows: channel.values[rows] != 0)
                    self._touched += [rows] * bool(len(rows))

    def key_at(self, row: int) -> ObjectKey | None:
        channel = self._scan.channels.get(OBJECTS)
        found = int(channel.values[row]) if channel else 0
        return ObjectKey(int(self._scan.labels.values[row]), found) if found else None

    def box(self, found: Object, up: np.ndarray) -> UprightBox:
        """In meters, where the file says what its unit is."""

        def finite_at(rows: np.ndarray) -> np.ndarray:
            points = paging.take(self._scan.cloud.points, rows) * self.scale
            return points.compress(are_finite(points), axis=0)

        if found._box is None or found._box[0] != up.tobytes():
            sample = finite_at(paging.every(rows := found.rows, len(rows) // SAMPLE + 1))
            pieces = (finite_at(rows[part]) for part in in_chunks(len(rows), 1 << 16))
            found._box = up.tobytes(), upright_box(sample, pieces, up)
        return found._box[1]

    @property
    def scale(self) -> np.ndarray:
        """(3,) meters for each unit of the file's coordinates."""
        if self._scale is None:
            self._scale = meters_per_unit(self._scan.cloud)
        return self._scale

    def _gather_all(self) -> dict[ObjectKey, Object]:
        ids, self._by_key, self._touched, self._left = self._scan.channel(OBJECTS).values, {}, [], set()
        self._gather(paging.rows_where(len(ids), ids.__getitem__))
        return self._by_key

    def _gather(self, rows: np.ndarray) -> None:
        for group in _grouped(rows, self._scan.labels.values, self._scan.channel(OBJECTS).values):
            if key := self.key_at(group[0]):
                self._by_key[key] = Object(key, group)


def _grouped(rows: np.ndarray, values: np.ndarray, ids: np.ndarray) -> Iterator[np.ndarray]:
    """`groups` by whole channels. More rows than can be sorted in memory are counted, and then dealt out."""
    if not paging.is_long(len(rows)):
        return groups(rows, values[rows], ids[rows])

    def pieces() -> Iterator[tuple[tuple[int, int], np.ndarray]]:
        for these in (rows[part] for part in in_chunks(len(rows))):
            for group in groups(these, values[these], ids[these]):
                yield (int(ids[group[0]]), int(values[group[0]])), group

    sizes: Counter[tuple[int, int]] = Counter()
    for key, group in pieces():
        sizes[key] += len(group)
    starts, ordered = [0, *accumulate(sizes.values())], paging.zeros(len(rows), rows.dtype)
    ends = dict(zip(sizes, starts, strict=False))
    for key, group in pieces():
        ordered[ends[key] : ends[key] + len(group)] = group
        ends[key] += len(group)
    return (ordered[start:end] for start, end in pairwise(starts))


def groups(rows: np.ndarray, values: np.ndarray, ids: np.ndarray) -> Iterator[np.ndarray]:
    order = np.lexsort((values, ids))
    starts = np.flatnonzero(np.diff(values[order]) | np.diff(ids[order])) + 1
    return filter(len, np.split(rows[order], starts))


def free_ids(scan: Scan, count: int = 1) -> np.ndarray:
    """Ids that no class uses, in any frame of a sequence: above all others, as far as the file has room."""
    used = [*scan.channels[OBJECTS].counts] if OBJECTS in scan.channels else []
    used += scan.class_file.ids_in_sequence()
    first, limit = max([0, *used]) + 1, formats.instance_range(scan.cloud)[1]
    if first + count - 1 <= limit:
        return np.arange(first, first + count)
    free = np.setdiff1d(np.arange(1, min(limit, len(used) + count) + 1), used)
    if len(free) < count:
        raise PointViewerError(f"{scan.path}: holds at most {limit:,} objects; save it as .ply for more")
    return free[:count]


def assign(scan: Scan, name: str, rows: np.ndarray, key: ObjectKey) -> Change:
    """The user makes these points part of the object, which need not exist yet."""

    def giving(channel: Channel, value: int) -> Edit:
        new = paging.kept(
            rows, lambda rows: (channel.values[rows] != value) | (channel.authors[rows] != Author.USER)
        )
        return channel.edit(new, value, Author.USER)

    naming = Reclass(scan.path, scan.classes, scan.classes.covering([key.value] * bool(len(rows))))
    return Change(name, [naming, giving(scan.labels, key.value), giving(scan.channel(OBJECTS), key.id)])


def create(scan: Scan, rows: np.ndarray, value: int) -> Change:
    """A new object of this class."""
    return assign(scan, NEW_OBJECT, rows, ObjectKey(value, int(free_ids(scan)[0])))


def take_from(scan: Scan, rows: np.ndarray, key: ObjectKey) -> Change:
    """Those of `rows` that are in the object leave it, and keep their class."""
    ids = scan.channel(OBJECTS)
    inside = paging.kept(
        rows, lambda rows: (ids.values[rows] == key.id) & (scan.labels.values[rows] == key.value)
    )
    return Change("Take from Object", [ids.edit(inside, 0, Author.USER)])


def merge(scan: Scan, objects: Sequence[Object]) -> tuple[Change, ObjectKey]:
    """All become part of the largest, whose key is returned."""
    key = max(objects, key=lambda found: len(found.rows)).key
    return assign(scan, "Merge Objects", rows_of(objects), key), key


def delete(scan: Scan, objects: Sequence[Object]) -> Change:
    """Their points keep their class."""
    return Change("Delete Objects", [scan.channel(OBJECTS).edit(rows_of(objects), 0, Author.USER)])


def reclassify(
    scan: Scan, objects: Sequence[Object], value: int, existing: Objects
) -> tuple[Change, list[ObjectKey]]:
    """Each keeps its id, unless the new class has that one already. Also returns their new keys."""
    taken = {key.id for key in existing.by_key if key.value == value}
    spare, ids = iter(free_ids(scan, len(objects)).tolist()), []
    for found in objects:
        ids.append(next(spare) if found.key.id in taken and found.key.value != value else found.key.id)
        taken.add(ids[-1])
    rows = _joined_rows(objects)
    new_ids = paging.joined(
        map(np.broadcast_to, ids, (len(found.rows) for found in objects)), len(rows), np.int64
    )
    edits = [
        scan.labels.edit(rows, value, Author.USER),
        scan.channel(OBJECTS).edit(rows, new_ids, Author.USER),
    ]
    return Change("Reclassify Objects", [*edits]), [ObjectKey(value, new) for new in ids]


def split(scan: Scan, found: Object, progress: Progress = silent) -> Change:
    """At its gaps. The largest piece keeps the id, and so do the crumbs."""
    rows, pieces, sizes = _pieces(scan, found.rows, True, progress)
    if len(sizes) < 2 or np.sort(sizes)[-2] < len(rows) / 50:
        raise PointViewerError(
            f"{scan.path.name}: object {found.key.id} has no gap to split it at. "
            "Choose New Object, and select the part with any tool"
        )
    return Change(
        "Split Object", [_as_new_objects(scan, rows, pieces, np.arange(len(sizes)) != sizes.argmax())]
    )


def split_class(scan: Scan, rows: np.ndarray, progress: Progress = silent) -> Change:
    """Makes an object of each piece of those of `rows` that are in none. These ids count as a model's."""
    ids = scan.channel(OBJECTS).values
    rows, pieces, sizes = _pieces(scan, paging.kept(rows, lambda rows: ids[rows] == 0), False, progress)
    return Change("Split Class into Objects", [_as_new_objects(scan, rows, pieces, sizes > 0)])


def rows_of(objects: Sequence[Object]) -> np.ndarray:
    (rows := _joined_rows(objects)).sort()
    return rows


def _joined_rows(objects: Sequence[Object]) -> np.ndarray:
    parts = [found.rows for found in objects]
    return paging.joined(parts, sum(map(len, parts)), np.int32)


def _pieces(
    scan: Scan, rows: np.ndarray, at_least_two: bool, progress: Progress
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that have a place, the piece of each as `find_pieces` gives it, and the size of each piece."""
    points, meters = scan.cloud.points, meters_per_unit(scan.cloud)
    rows = paging.kept(rows, lambda rows: are_placed(paging.take(points, rows)))
    placed = paging.computed(len(rows), lambda part: paging.take(points, rows[part]) * meters)
    pieces = find_pieces(placed, at_least_two, progress) if len(rows) else np.empty(0, int)
    sizes = paging.tally(len(pieces), pieces.__getitem__)
    return rows, pieces, np.array([sizes[piece] for piece in range(max(sizes, default=-1) + 1)])


def _as_new_objects(scan: Scan, rows: np.ndarray, pieces: np.ndarray, is_new: np.ndarray) -> Edit:
    """`is_new` tells for each piece whether it becomes one."""
    ids = np.zeros(len(is_new) + 1, np.int64)  # the last is that of the crumbs, whose piece is -1
    ids[:-1][is_new] = free_ids(scan, int(is_new.sum()))
    new = paging.take(ids, pieces)
    return scan.channel(OBJECTS).edit(rows, new, Author.MODEL).where(lambda part: new[part] > 0)
