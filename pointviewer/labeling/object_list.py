"""Objects with their boxes as a table, for other programs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.formats.safe_write import write_csv, write_json
from pointviewer.geometry.blocks import build_index
from pointviewer.geometry.level import axis_vector, usual_up
from pointviewer.labeling.objects import Objects
from pointviewer.project.change import OBJECTS
from pointviewer.project.channel import Channel
from pointviewer.project.class_lists import as_text
from pointviewer.project.project import Project
from pointviewer.project.provenance import unreviewed
from pointviewer.project.scan import Scan

SUFFIXES = (".json", ".csv")
_COLUMNS = (
    "file id class name points center_x center_y center_z length width height yaw up_x up_y up_z reviewed"
)
_SEQUENCE_COLUMNS = {"frame": "frame", "world_center": "world_x world_y world_z", "world_yaw": "world_yaw"}


def describe_objects(
    scan: Scan, objects: Objects, up: np.ndarray, name: str | None = None
) -> list[dict[str, Any]]:
    """By id. Centers are in the file's coordinates; `name` stands for the file."""
    entries = []
    for key, found in sorted(objects.by_key.items(), key=lambda item: item[0][::-1]):
        box, channels = objects.box(found, up), (scan.labels, scan.channels[OBJECTS])
        entries.append(
            {
                "file": name or scan.path.name,
                "id": key.id,
                "class": key.value,
                "name": scan.classes.get(key.value).name,
                "points": len(found.rows),
                "center": (box.center / objects.scale).tolist(),
                "size": box.size.tolist(),
                "yaw": box.yaw,
                "up": up.tolist(),
                "reviewed": not any(_is_unreviewed(channel, found.rows) for channel in channels),
            }
        )
    return entries


def _is_unreviewed(channel: Channel, rows: np.ndarray) -> bool:
    return paging.anywhere(len(rows), lambda part: unreviewed(channel.authors[rows[part]]))


def objects_in_file(project: Project, scan: Scan, up: str | None = None) -> list[dict[str, Any]]:
    """Upright as the window shows the cloud at first, unless `up` names an axis such as "+z"."""
    if not (objects := Objects(scan)).by_key:
        return []
    direction = axis_vector(up) if up else usual_up(build_index(scan.cloud))
    return describe_objects(scan, objects, direction, scan.path.relative_to(project.folder).as_posix())


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise PointViewerError(f"{path}: objects are written as {' or '.join(SUFFIXES)}")


def write_objects(
    path: Path, entries: list[dict[str, Any]], tracks: list[dict[str, Any]] | None = None
) -> None:
    """A table has no place for the `tracks`; its rows of one class and id form one."""
    check_suffix(path)
    if path.suffix.lower() == ".json":
        return write_json(path, {"objects": entries} | ({} if tracks is None else {"tracks": tracks}))
    rows: list[Iterable[object]] = []
    more = [_SEQUENCE_COLUMNS.get(name, "") for name in (entries[0] if entries else ())]
    rows.append(" ".join([_COLUMNS, *more]).split())
    for entry in entries:
        cells = (cell for value in entry.values() for cell in (value if isinstance(value, list) else [value]))
        rows.append([as_text(cell) if isinstance(cell, str) else cell for cell in cells])
    write_csv(path, rows)
