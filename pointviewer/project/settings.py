"""What the user has chosen for a folder: how its files are read, the model, label maps and poses."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.layouts import is_scene_split, place_of
from pointviewer.formats.safe_write import write_json
from pointviewer.project.side_folder import locked, side_folder, stored_paths

FORMAT_VERSION = 1
SETTINGS_FILE, LABEL_MAPS_FILE = "project.json", "label_maps.json"

# The choices for folders that cannot be written hold until the program ends.
unstored: dict[Path, dict[str, Any]] = {}


@dataclass(frozen=True)
class ReadOptions:
    """The role of each column, and the field that holds the labels; None leaves either to the format."""

    columns: tuple[str, ...] | None = None
    label_field: str | None = None

    @classmethod
    def given(cls, columns: str | Sequence[str] | None, label_field: str | None) -> "ReadOptions | None":
        """From a command's or a script's arguments; None if they say nothing."""
        roles = tuple(columns.split(",") if isinstance(columns, str) else columns) if columns else None
        return cls(roles, label_field) if roles or label_field else None


def stored(folder: Path, section: str, file_name: str = SETTINGS_FILE) -> dict[str, Any]:
    return _load(folder, file_name).get(section, {})


def store(folder: Path, section: str, entries: dict[str, Any], file_name: str = SETTINGS_FILE) -> None:
    """Changes these entries and keeps all others, whichever window has stored them."""
    path = side_folder(folder := _speaking_for(folder)) / file_name

    def changed() -> dict[str, Any]:
        record = _load(folder, file_name)
        return record | {section: record.get(section, {}) | entries}

    try:
        with locked(folder):
            write_json(path, changed())
        unstored.pop(path, None)
    except PointViewerError:
        unstored[path] = changed()
        raise


def chosen_options(path: Path) -> list[tuple[ReadOptions, list[str]]]:
    """What was chosen for the files of this kind in this folder, latest first, and for which columns."""
    return [
        (ReadOptions(tuple(entry["columns"] or ()) or None, entry["label_field"]), entry["names"])
        for entry in stored(path.parent, "reading").get(path.suffix.lower(), [])
    ]


def choose_options(path: Path, options: ReadOptions, names: list[str]) -> None:
    """`names` are those of the file's columns. Roles hold only for files that have the same."""
    names = names if options.columns else []
    chosen = [(options, names), *(old for old in chosen_options(path) if old[1] != names)]
    entries = [vars(options) | {"names": names} for options, names in chosen if options != ReadOptions()]
    store(path.parent, "reading", {path.suffix.lower(): entries})


def _speaking_for(folder: Path) -> Path:
    """Pointcept's splits have side folders of their own, and one choice holds for them all."""
    return place_of(folder).root if is_scene_split(folder) else folder


def _load(folder: Path, file_name: str) -> dict[str, Any]:
    paths = stored_paths(_speaking_for(folder), file_name)
    if paths[0] in unstored or (path := next(filter(Path.is_file, paths), None)) is None:
        return unstored.get(paths[0], {"version": FORMAT_VERSION})
    try:
        record = json.loads(path.read_bytes())
        if record["version"] != FORMAT_VERSION:
            raise ValueError(f"format version {record['version']} needs a newer PointViewer")
        return dict(record)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PointViewerError(f"{path}: these settings cannot be read: {error}; delete the file") from error
