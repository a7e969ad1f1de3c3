"""The one way in which files are written: wholly or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pointviewer.errors import PointViewerError

# The folder beside the data that holds backups and review records.
SIDE_FOLDER = ".pointviewer"


@contextmanager
def safe_write(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` once the block ends without an exception."""
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(6)}.part")
    try:
        with draft.open("x+b") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise PointViewerError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        if draft.exists():
            draft.unlink()
