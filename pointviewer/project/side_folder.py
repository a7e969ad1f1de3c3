"""The hidden folder that holds what PointViewer keeps about a folder of clouds, and the lock on it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pointviewer.errors import PointViewerError
from pointviewer.formats.backups import backup_path, keep_copy
from pointviewer.formats.datasets.layouts import SIDE_FOLDER, place_of
from pointviewer.formats.safe_write import make_folder
from pointviewer.progress import Progress, silent

CLASSES_FILE = "classes.json"


def side_folder(folder: Path) -> Path:
    return place_of(folder).side_folder


def stored_paths(folder: Path, name: str) -> list[Path]:
    """Where `name` is kept for the clouds in `folder`, then where release 0.1 may have left it."""
    places = (side_folder(folder), folder.absolute() / SIDE_FOLDER, _moved_side_folder(folder))
    return [place / name for place in dict.fromkeys(places)]


def classes_path(folder: Path) -> Path:
    """Where a new class set for `folder` goes: in plain sight, unless categories share a root."""
    place = place_of(folder)
    return (place.root if place.category in ("", place.root.name) else place.side_folder) / CLASSES_FILE


@contextmanager
def locked(folder: Path, progress: Progress = silent) -> Iterator[None]:
    """Keeps other windows and commands from writing to `folder` meanwhile. It may be nested."""
    from filelock import FileLock, Timeout

    if not folder.is_dir():
        raise PointViewerError(f"{folder}: cannot be written: it has been moved or removed")
    make_folder(side_folder(folder))
    lock = FileLock(side_folder(folder) / "lock", mode=0o666, is_singleton=True)
    while True:
        try:
            lock.acquire(timeout=0.2)
            break
        except Timeout:
            progress("Waiting for another window to save", 0)
        except OSError as error:
            raise PointViewerError(f"{folder}: cannot be written: {error.strerror or error}") from error
    try:
        _clear_data_folders(folder)
        yield
    finally:
        lock.release()


def _moved_side_folder(folder: Path) -> Path:
    place = place_of(folder)
    return place.side_folder / "from-0.1" / folder.absolute().relative_to(place.root)


def _clear_data_folders(folder: Path) -> None:
    """Release 0.1 kept its files among a data set's own, where that set's tools count them. Move them out."""
    place = place_of(folder)
    for data in {folder.absolute(), place.clouds, place.labels or place.root} - {place.root}:
        with suppress(OSError):  # they are still read where they are
            if (old := data / SIDE_FOLDER).is_dir():
                for backup in list(old.glob("backups/*")):
                    if not (new := backup_path(data / backup.name)).exists():
                        _move(backup, new)
                for own in (*old.glob("models/*"), *old.glob("label_maps.json")):
                    if not (new := place.side_folder / own.relative_to(old)).exists():
                        _move(own, new)
                _move(old, _moved_side_folder(data))
            if (classes := data / CLASSES_FILE).is_file():
                if classes_path(data).exists():
                    keep_copy(classes_path(data))
                _move(classes, classes_path(data))


def _move(path: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    path.replace(target)
