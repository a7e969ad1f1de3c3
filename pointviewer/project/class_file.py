"""A folder's classes.json, which several windows may change at once."""

import json
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.layouts import place_of
from pointviewer.formats.safe_write import write_json
from pointviewer.project.classes import ClassSet
from pointviewer.project.side_folder import CLASSES_FILE, classes_path, locked

KEY_COUNT = 9


def find_classes(folder: Path, dataset: Path | None = None) -> Path:
    """The class set's file for the clouds in `folder`: the nearest that exists, else where a new one goes."""
    near_to_far = (folder, classes_path(folder).parent, place_of(folder).root, dataset or folder)
    return next(filter(Path.exists, (place / CLASSES_FILE for place in near_to_far)), classes_path(folder))


def load_classes(folder: Path, dataset: Path | None = None) -> ClassSet | None:
    if not (path := find_classes(folder, dataset)).exists():
        return None
    try:
        return ClassSet.from_json(json.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise PointViewerError(f"{path}: not a class set: {error}") from error


def save_classes(folder: Path, classes: ClassSet, dataset: Path | None = None) -> None:
    write_json(find_classes(folder, dataset), classes.to_json())


class ClassFile:
    """The classes of a folder: what is stored, with this window's unsaved edits laid over it."""

    def __init__(self, folder: Path, dataset: Path, preset: ClassSet) -> None:
        self.folder, self._dataset, self._preset = folder, dataset, preset
        self._stored = self._unedited = self._edited = preset
        self._seen: frozenset[int] = frozenset()
        self._keys: dict[int, int] = {}
        self.refresh()

    @property
    def classes(self) -> ClassSet:
        """With an unnamed class for every other value that the folder's files have shown so far."""
        return _covering(self._edited, self._seen)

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
        self._keys = {key: value for key, value in self._keys.items() if value in values}
        first = min([1, *values])
        counts_up = values == sorted(values) and first >= 0 and max([0, *values]) - first < KEY_COUNT
        for value in [value for value in values if value not in self._keys.values()]:
            wishes = [value - first + 1] * counts_up + [*range(1, KEY_COUNT + 1)]
            if key := next((key for key in wishes if key not in self._keys), None):
                self._keys[key] = value
        return self._keys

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
        self._seen -= before.by_value.keys() - after.by_value.keys()
        if [value for value in before.values if value in after.by_value] != [
            value for value in after.values if value in before.by_value
        ]:
            self._keys = {}  # the user has put them in another order
        bare = shown.without(*self._seen - shown.named().by_value.keys() - self._unedited.by_value.keys())
        self._edited = bare if _covering(bare, self._seen) == shown else shown

    def discard(self) -> None:
        self._edited = self._unedited

    @property
    def changed_on_disk(self) -> bool:
        return self.on_disk() != self._stored

    def on_disk(self) -> ClassSet:
        return load_classes(self.folder, self._dataset) or self._preset

    def free_value(self) -> int:
        """One that neither this window nor the stored set uses."""
        return max(self.on_disk().free_value(), self.classes.free_value())

    def refresh(self) -> None:
        """Take in what other windows have stored."""
        found = load_classes(self.folder, self._dataset)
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
            classes = self._edited.with_class(*gone)
            if classes != self._stored:
                save_classes(self.folder, classes, self._dataset)
                self.has_file = True
            self._stored = self._unedited = self._edited = classes


_covering = lru_cache(maxsize=8)(ClassSet.covering)
