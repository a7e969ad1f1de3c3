"""Originals, kept in the side folder before they are first overwritten."""

import os
from pathlib import Path

from pointviewer.errors import PointViewerError
from pointviewer.formats.roles import unused_name
from pointviewer.formats.safe_write import SIDE_FOLDER, check_writable, safe_write
from pointviewer.progress import Progress, silent

_COPY_BYTES = 1 << 22


def backup_folder(path: Path) -> Path:
    return path.parent / SIDE_FOLDER / "backups"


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
    backup = backup_folder(path) / path.name
    if os.path.isfile(path) and not os.path.exists(backup):  # noqa: PTH110, PTH113  (these never raise)
        check_writable(path)
        _copy(path, backup, progress)


def keep_copy(path: Path) -> Path:
    """Copy `path` to the backups under a name that is still free."""
    folder = backup_folder(path)
    backup = folder / (
        unused_name(path.stem, (each.stem for each in folder.glob(f"*{path.suffix}"))) + path.suffix
    )
    _copy(path, backup, silent)
    return backup
