"""A folder's classes.json, which several windows may change at once."""

import json
import re
import zlib
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.layouts import place_of
from pointviewer.formats.safe_write import write_json
from pointviewer.project.classes import ClassSet, whole_number
from pointviewer.project.files import label_key
from pointviewer.project.presets import ASPRS, has_asprs_field
from pointviewer.project.side_folder import CLASSES_FILE, classes_path, locked

KEY_COUNT = 9
_LAS, _NEXT = "las", "next_value"


def variant_of(cloud: PointCloud, saved_as: Path | None = None) -> str:
    """Names labels that may mean something else than the folder's others: by their file, field, or LAS."""
    if not saved_as and cloud.source and own_classes_path(cloud, cloud.source.path).exists():
        return _own_variant(cloud, cloud.source.path)
    is_las = formats.is_las(saved_as) if saved_as else has_asprs_field(cloud)
    return _field_variant(cloud, saved_as) or (_LAS if is_las else "")


def own_classes_path(cloud: PointCloud, path: Path) -> Path:
    """Of the class set that speaks for this cloud's labels in the file at `path`, and for no others."""
    return classes_path(path.parent).with_name(_file_name(_own_variant(cloud, path)))


def _field_variant(cloud: PointCloud, saved_as: Path | None) -> str:
    keeps_field = (
        cloud.source and cloud.source.path.suffix.lower() == (saved_as or cloud.source.path).suffix.lower()
    )
    return re.sub(r"\W", "_", label_key(cloud))[:80] if keeps_field else ""


def _own_variant(cloud: PointCloud, path: Path) -> str:
    """It has a dot, which a field's has not."""
    folders = path.parent.absolute().relative_to(place_of(path.parent).root).parts
    name = ".".join(filter(None, [*folders, path.name, _field_variant(cloud, path)]))
    encoded = name.encode(errors="replace")
    return name if "." in name and len(encoded) < 200 else f"{name[:40]}.{zlib.crc32(encoded):08x}"


def find_classes(folder: Path, dataset: Path | None = None, variant: str = "") -> Path:
    """The class set's file for the clouds in `folder`: the nearest that exists, else where a new one goes."""
    near_to_far = (folder, classes_path(folder).parent, place_of(folder).root, dataset or folder)
    paths = (
        place / name for name in dict.fromkeys([_file_name(variant), CLASSES_FILE]) for place in near_to_far
    )
    return next(filter(Path.exists, paths), classes_path(folder))


def load_classes(folder: Path, dataset: Path | None = None, variant: str = "") -> ClassSet | None:
    return _load(find_classes(folder, dataset, variant))[0]


def save_classes(folder: Path, classes: ClassSet, variant: str = "") -> None:
    """For a file that is about to join the folder. Other kinds of file there are taken to mean the same."""
    path, means_asprs = find_classes(folder, variant=variant), {*ASPRS.values} <= {*classes.values}
    _save(
        path if variant == _LAS or means_asprs else _set_apart(folder, path, variant), classes, _load(path)[1]
    )


def keep_las_apart(folder: Path) -> None:
    """For a folder that is about to get LAS and other files, whose classes must not become those of LAS."""
    if not (path := find_classes(folder, variant=_LAS)).exists():
        _save(path.with_name(_file_name(_LAS)), ASPRS, 0)


def _file_name(variant: str) -> str:
    return f"classes.{variant}.json" if variant else CLASSES_FILE


def _load(path: Path) -> tuple[ClassSet | None, int]:
    """Also the lowest value that no class has ever had."""
    if not path.exists():
        return None, 0
    try:
        record = json.loads(path.read_bytes())
        classes = ClassSet.from_json(record)
        return classes, max(
            classes.free_value(), whole_number(record.get(_NEXT, 0), f'"{_NEXT}" is no number')
        )
    except (OSError, ValueError) as error:
        raise PointViewerError(f"{path}: not a class set: {error}") from error


def _set_apart(folder: Path, path: Path, variant: str) -> Path:
    """Where to save. Among LAS and other files, one kind's first class set must not redefine the other."""
    if not path.exists() and path.name == CLASSES_FILE and folder.is_dir():
        kinds, own = (
            {formats.is_las(cloud) for cloud in formats.list_clouds(folder)},
            path.with_name(_file_name(_LAS)),
        )
        if variant == _LAS and False in kinds:
            return own
        if variant != _LAS and True in kinds and not own.exists():
            _save(own, ASPRS, 0)
    return path


def _save(path: Path, classes: ClassSet, next_value: int) -> None:
    write_json(path, classes.to_json() | ({_NEXT: next_value} if next_value > classes.free_value() else {}))


class ClassFile:
    """The classes of a folder: what is stored, with this window's unsaved edits laid over it."""

    def __init__(self, folder: Path, dataset: Path, preset: ClassSet, variant: str) -> None:
        self.folder, self._dataset, self._preset = folder, dataset, preset
        self._stored = self._unedited = self._edited = preset
        self._seen: frozenset[int] = frozenset()
        self._shown = preset, self._seen, preset  # `classes`, after what they were made of
        self._keys: dict[int, int] = {}
        self._offered_a_key: set[int] = set()
        self._variant, self._next_value = variant, 0
        self.is_second_field = (
            False  # then changes go to a file of its own, and leave the first field's classes
        )
        # The frames of a sequence share their object ids, as they do their classes.
        self.ids_in_sequence: Callable[[], set[int]] = set
        self.refresh()

    @property
    def path(self) -> Path:
        return find_classes(self.folder, self._dataset, self._variant)

    @property
    def classes(self) -> ClassSet:
        """With an unnamed class for every other value that the folder's files have shown so far."""
        # The views ask for each cell that they draw.
        if self._shown[0] is not self._edited or self._shown[1] is not self._seen:
            self._shown = self._edited, self._seen, _covering(self._edited, self._seen)
        return self._shown[2]

    @property
    def stated(self) -> ClassSet | None:
        """None while nothing says what the values mean."""
        return self._edited if self.has_file or self._edited != ClassSet() else None

    @property
    def unsaved(self) -> bool:
        return self._edited != self._unedited

    @property
    def saved_values(self) -> set[int]:
        """Those that saved files may have: all but the classes that were added here and not saved yet."""
        return {*self._unedited.values, *self._seen}

    @property
    def keys(self) -> dict[int, int]:
        """Number key -> class. A class keeps its key, whichever classes turn up in later files."""
        values = self.classes.values
        first = min([1, *values])
        counts_up = values == sorted(values) and first >= 0 and max([0, *values]) - first < KEY_COUNT
        for value in [value for value in values if value not in self._offered_a_key]:
            # The key of a removed class waits for its return, unless a new class has no other.
            vacated = [key for key, keyed in self._keys.items() if keyed not in values]
            wishes = [value - first + 1] * counts_up + [*range(1, KEY_COUNT + 1)]
            free = [key for key in wishes if key not in self._keys or (key in vacated and key == value)]
            if key := next(iter(free + vacated), None):
                self._offered_a_key.discard(self._keys.get(key, value))
                self._keys[key] = value
            self._offered_a_key.add(value)
        return {key: value for key, value in self._keys.items() if value in values}

    def see(self, values: Iterable[int]) -> None:
        self._seen |= set(values)

    def adopt(self, classes: ClassSet) -> None:
        """Learn what the values mean. This is no edit, but is stored with the next save."""
        shown = self.classes
        self._unedited = self._unedited.changed_like(shown, classes)
        self._edited = self._edited.changed_like(shown, classes)

    def apply(self, before: ClassSet, after: ClassSet) -> None:
        """Change what differs from `before` to `after`. Classes that were only seen stay so."""
        shown = self.classes.changed_like(before, after)
        for value in (before.by_value.keys() - after.by_value.keys()) & self.saved_values:
            self._next_value = max(self._next_value, value + 1)
        self._seen -= before.by_value.keys() - after.by_value.keys()
        if [value for value in before.values if value in after.by_value] != [
            value for value in after.values if value in before.by_value
        ]:
            self._keys, self._offered_a_key = {}, set()  # the user has put them in another order
        bare = shown.without(*self._seen - shown.named().by_value.keys() - self._unedited.by_value.keys())
        self._edited = bare if _covering(bare, self._seen) == shown else shown

    def discard(self) -> None:
        self._edited = self._unedited

    @property
    def changed_on_disk(self) -> bool:
        return self.on_disk() != self._stored

    def on_disk(self) -> ClassSet:
        return _load(self.path)[0] or self._preset

    def free_value(self) -> int:
        """One that neither this window nor the stored set uses, or has used: undo may bring a class back."""
        return max(_load(self.path)[1], self._next_value, self.classes.free_value())

    def refresh(self) -> None:
        """Take in what other windows have stored."""
        found = _load(self.path)[0]
        self.has_file, stored = found is not None, found or self._preset
        unedited = self._unedited.changed_like(self._stored, stored)
        self._edited = unedited.changed_like(self._unedited, self._edited)
        self._stored, self._unedited = stored, unedited

    def save(self, in_use: Iterable[int] = ()) -> None:
        """A class of `in_use` stays, even if another window has removed it."""
        with locked(self.folder):
            named = self._edited.by_value
            self.refresh()
            gone = (named[value] for value in in_use if value in named and value not in self._edited.by_value)
            classes = self._edited.with_class(*gone).without(*self._edited.unlabeled)
            if classes != self._stored or self._next_value > max(
                _load(self.path)[1], self.classes.free_value()
            ):
                path = self.path.with_name(_file_name(self._variant)) if self.is_second_field else self.path
                _save(
                    _set_apart(self.folder, path, self._variant),
                    classes,
                    max(self._next_value, _load(self.path)[1]),
                )
                self.has_file = True
            self._stored = self._unedited = self._edited = classes


_covering = lru_cache(maxsize=8)(ClassSet.covering)
