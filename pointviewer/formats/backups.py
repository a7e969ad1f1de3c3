"""Originals, kept in the side folder before they are first overwritten."""

import os
from itertools import count, filterfalse
from pathlib import Path

from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.layouts import place_of
from pointviewer.formats.safe_write import check_writable, safe_write
from pointviewer.progress import Progress, silent

_COPY_BYTES = 1 << 22


def backup_path(path: Path, number: int = 1) -> Path:
    """In a data set, a backup has an ending of its own, so that no search of the whole tree finds it."""
    place, path = place_of(path.parent), path.absolute()
    name = path.name if number == 1 else f"{path.stem}_{number}{path.suffix}"
    if place.root == path.parent:
        return place.side_folder / "backups" / name
    return place.side_folder / "backups" / path.parent.relative_to(place.root) / f"{name}.bak"


def _copy(path: Path, backup: Path, progress: Progress) -> None:
    try:
        backup.parent.mkdir(parents=True, exist_ok=True)
        with path.open("rb") as original, safe_write(backup, permissions_of=path) as stream:
            size = os.fstat(original.fileno()).st_size
            while data := original.read(_COPY_BYTES):
                progress("Keeping a backup", min(1, stream.tell() / max(size, 1)))
                stream.write(data)
    except (OSError, PointViewerError) as error:
        cause = getattr(error.__cause__ or error, "strerror", None) or error
        raise PointViewerError(f"{path}: cannot be written, as its backup cannot: {cause}") from error


def keep_backup(path: Path, *, progress: Progress = silent) -> None:
    """Copy `path` to the backups, unless it does not exist or has a backup already."""
    backup = backup_path(path)
    if os.path.isfile(path) and not os.path.exists(backup):  # noqa: PTH110, PTH113  (these never raise)
        check_writable(path)
        _copy(path, backup, progress)


def keep_copy(path: Path) -> Path:
    """Copy `path` to the backups under a name that is still free."""
    backup = next(filterfalse(os.path.exists, (backup_path(path, number) for number in count(1))))
    _copy(path, backup, silent)
    return backup
