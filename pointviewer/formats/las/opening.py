"""Opening a LAS or LAZ file that may be damaged. Its libraries believe every count that they read."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import laspy
import lazrs

from pointviewer.formats.refusals import Refusal

# The sequential coder works in short steps, and in bounded memory.
BACKEND = laspy.LazBackend.Lazrs
_LIBRARY_ERRORS = (
    laspy.LaspyException,
    lazrs.LazrsError,
    ValueError,
    IndexError,
    OverflowError,
    struct.error,
)
_VLR_HEAD_BYTES, _EVLR_HEAD_BYTES = 54, 60
_LEAST_CHUNK_BYTES = 20


@contextmanager
def opened(path: Path) -> Iterator[laspy.LasReader]:
    with path.open("rb") as stream:
        _check_counts(stream)
        stream.seek(0)
        try:
            yield laspy.open(stream, closefd=False, laz_backend=BACKEND)
        except BaseException as error:
            # A panic in Rust is no Exception, and its class cannot be imported.
            if isinstance(error, _LIBRARY_ERRORS) or type(error).__name__ == "PanicException":
                raise Refusal(f"is cut off or damaged: {error}") from error
            raise


def _check_counts(stream: BinaryIO) -> None:
    """With a wrong count, laspy reads empty records for hours, and lazrs ends the whole process."""
    size = os.fstat(stream.fileno()).st_size

    def number(at: int, layout: str) -> int:
        if not 0 <= at <= size - struct.calcsize(layout):
            raise Refusal("is cut off or damaged: its header points past its end")
        stream.seek(at)
        return struct.unpack(layout, stream.read(struct.calcsize(layout)))[0]

    if stream.read(4) != b"LASF":
        raise Refusal('is not a LAS file: it does not start with "LASF"')
    data_start, vlr_count = number(96, "<I"), number(100, "<I")
    fits = vlr_count * _VLR_HEAD_BYTES <= data_start <= size
    if number(25, "B") >= 4:
        at = number(235, "<Q")
        for _ in range(number(243, "<I")):
            at += _EVLR_HEAD_BYTES + number(at + 20, "<Q")
            fits &= at <= size
    is_compressed = number(104, "B") & 0x80
    if is_compressed and size > data_start:
        # A writer that could not seek back puts the place of the table of chunks last.
        table = number(data_start, "<q")
        table = table if table > data_start else number(size - 8, "<q")
        fits &= number(table + 4, "<I") * _LEAST_CHUNK_BYTES <= size
    if not fits:
        raise Refusal("is cut off or damaged: its header announces more records than it holds")
