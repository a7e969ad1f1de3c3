"""How the format modules say no, and the size limit that they share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pointviewer.errors import PointViewerError

MAX_POINTS = 500_000_000


class Refusal(Exception):
    """A cause alone. `naming` puts the file in front of it."""


class FieldsNotHeld(PointViewerError):
    """The format has no place for some of the cloud's fields; `drop_fields=True` writes the rest."""


class ColumnsUnclear(PointViewerError):
    """A file of raw records can be read in several ways; `possible_columns` lists them."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turns whatever goes wrong with `path` into one line that names it."""
    try:
        yield
    except Refusal as refusal:
        raise PointViewerError(f"{path}: {' '.join(str(refusal).split())}") from refusal
    except OSError as error:
        raise PointViewerError(f"{path}: cannot be read: {error.strerror or error}") from error
    except MemoryError as error:
        raise PointViewerError(f"{path}: there is not enough memory for it") from error


def check_size(count: int, least_bytes_each: float, bytes_left: int) -> None:
    if count * least_bytes_each > bytes_left:
        raise Refusal(f"is cut off: it announces {count} points, but has only {bytes_left} bytes for them")


def check_count(count: int, least_bytes_each: float = 0, bytes_left: int = 0) -> None:
    """Refuse, before anything is allocated, a count that the file cannot hold or that is past the limit."""
    check_size(count, least_bytes_each, bytes_left)
    if count > MAX_POINTS:
        raise Refusal(f"has {count} points, and the limit is {MAX_POINTS}; split it into tiles")


def excerpt(text: bytes) -> str:
    """A piece of a file, made fit for a one-line message."""
    return repr(text.strip()[:40].decode(errors="replace"))
