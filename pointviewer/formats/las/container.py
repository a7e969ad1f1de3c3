"""The bytes of a LAS or LAZ file around its points.

laspy respells the records that it knows and refuses some that are sound, so they are kept here as bytes.
"""

import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from typing import BinaryIO

import lazrs
import numpy as np

from pointviewer.formats.refusals import Refusal, check_size

# A record is known by its user and its number.
Key = tuple[bytes, int]
_LASZIP: Key = (b"laszip encoded", 22204)
_WAVEFORMS: Key = (b"LASF_Spec", 65535)

_HEADER = np.dtype([
    ("signature", "S4"), ("source_id", "<u2"), ("encoding", "<u2"), ("guid", "V16"), ("major", "u1"),
    ("minor", "u1"), ("system", "S32"), ("software", "S32"), ("day", "<u2"), ("year", "<u2"),
    ("header_size", "<u2"), ("points_at", "<u4"), ("record_count", "<u4"), ("point_format", "u1"),
    ("point_size", "<u2"), ("legacy_count", "<u4"), ("legacy_by_return", "<u4", 5), ("scales", "<f8", 3),
    ("offsets", "<f8", 3), ("max_and_min", "<f8", (3, 2)), ("waveforms_at", "<u8"), ("extended_at", "<u8"),
    ("extended_count", "<u4"), ("count", "<u8"), ("by_return", "<u8", 15),
])  # fmt: skip
# Bits of the header's encoding.
ADJUSTED_GPS_TIME, INTERNAL_WAVEFORMS, WKT = 1, 2, 16
_COMPRESSED = 0x80
_RECORD_HEAD, _EXTENDED_HEAD = struct.Struct("<H16sHH32s"), struct.Struct("<H16sHQ32s")
_MIN_CHUNK_BYTES = 20
_MAX_POINTS_A_BYTE = 200


@dataclass
class Record:
    """A variable-length record, plain or extended."""

    user: bytes
    number: int
    data: bytes
    description: bytes = b""
    reserved: int = 0

    @property
    def key(self) -> Key:
        return self.user.partition(b"\0")[0], self.number

    def packed(self, head: struct.Struct) -> bytes:
        return head.pack(self.reserved, self.user, self.number, len(self.data), self.description) + self.data


@dataclass
class Container:
    """Everything in the file but the points, in file order."""

    header: np.ndarray
    header_rest: bytes = b""
    records: list[Record] = field(default_factory=list)
    gap: bytes = b""
    # What follows the points and is no extended record, such as the waveform packets of LAS 1.3.
    tail: bytes = b""
    waveforms_in_tail: int | None = None
    extended: list[Record] = field(default_factory=list)
    keeps_scale: bool = False  # whether the points have left their grid, and are to be rounded to it again

    @property
    def count(self) -> int:
        return int(self.header["count"] or self.header["legacy_count"])

    @property
    def format_id(self) -> int:
        return int(self.header["point_format"]) & 0x3F

    @property
    def is_compressed(self) -> bool:
        return bool(self.header["point_format"] & _COMPRESSED)

    @property
    def has_waveforms(self) -> bool:
        return self.waveforms_in_tail is not None or self.find(_WAVEFORMS) is not None

    def find(self, key: Key) -> bytes | None:
        return next((record.data for record in (*self.records, *self.extended) if record.key == key), None)

    def put(self, key: Key, data: bytes, description: bytes) -> None:
        """Give the record of this key other data, or add one."""
        if len(data) > 0xFFFF:
            raise Refusal(f"LAS has no room for so long a record of {description.decode()}")
        for record in (*self.records, *self.extended):
            if record.key == key:
                record.data = data
                return
        self.records.append(Record(*key, data, description))

    def remove(self, user: bytes, number: int | None = None) -> None:
        for records in (self.records, self.extended):
            records[:] = [
                record
                for record in records
                if record.key != (user, record.number if number is None else number)
            ]


def _header_bytes(minor: int) -> int:
    return 227 if minor < 3 else 235 if minor == 3 else _HEADER.itemsize


def new_container() -> Container:
    header, today = np.zeros((), _HEADER), date.today().timetuple()
    values = {
        "signature": b"LASF",
        "major": 1,
        "minor": 4,
        "encoding": WKT,
        "point_format": 6,
        "point_size": 30,
    }
    values |= {"system": b"OTHER", "software": b"PointViewer", "day": today.tm_yday, "year": today.tm_year}
    for name, value in values.items():
        header[name] = value
    return Container(header)


def _take(stream: BinaryIO, count: int, end: int) -> bytes:
    """Counts in a damaged file may be anything, so none is believed."""
    if not 0 <= count <= end - stream.tell():
        raise Refusal("is cut off or damaged: its header announces more than it holds")
    return stream.read(count)


def _read_records(stream: BinaryIO, count: int, head: struct.Struct, end: int) -> list[Record]:
    records = []
    for _ in range(count):
        reserved, user, number, length, description = head.unpack(_take(stream, head.size, end))
        records.append(Record(user, number, _take(stream, length, end), description, reserved))
    return records


def read_front(stream: BinaryIO) -> Container:
    """What stands before the points."""
    size, start = os.fstat(stream.fileno()).st_size, stream.read(26)
    if not start.startswith(b"LASF"):
        raise Refusal('is not a LAS file: it does not start with "LASF"')
    stream.seek(0)
    known = _take(stream, _header_bytes(start[-1]), size)
    header = np.frombuffer(bytearray(known.ljust(_HEADER.itemsize, b"\0")), _HEADER).reshape(())
    points_at = int(header["points_at"])
    rest = _take(stream, int(header["header_size"]) - len(known), size)
    records = _read_records(stream, int(header["record_count"]), _RECORD_HEAD, min(points_at, size))
    return Container(header, rest, records, _take(stream, points_at - stream.tell(), size))


def read_container(stream: BinaryIO, with_tail: bool = False) -> Container:
    container = read_front(stream)
    header, size, points_at = container.header, os.fstat(stream.fileno()).st_size, stream.tell()
    end = min(int(header["extended_at"]), size) if header["extended_count"] else size
    stream.seek(end)
    container.extended = _read_records(stream, int(header["extended_count"]), _EXTENDED_HEAD, size)
    point_size, waveforms_at = int(header["point_size"]), int(header["waveforms_at"])
    check_size(
        container.count, 1 / _MAX_POINTS_A_BYTE if container.is_compressed else point_size, end - points_at
    )
    if with_tail:
        start = points_at + container.count * point_size
        if container.is_compressed:
            is_internal = header["encoding"] & INTERNAL_WAVEFORMS and points_at < waveforms_at < end
            start = waveforms_at if is_internal else end
        stream.seek(start)
        container.tail = stream.read(end - start)
        container.waveforms_in_tail = waveforms_at - start if start <= waveforms_at < end else None
    return container


@contextmanager
def _laz_errors(cause: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic in Rust is no Exception, and its class cannot be imported.
        if isinstance(error, lazrs.LazrsError) or type(error).__name__ == "PanicException":
            raise Refusal(f"{cause}: {error}") from error
        raise


def _decompressor(stream: BinaryIO, container: Container) -> lazrs.LasZipDecompressor:
    """With a wrong count of chunks or a wrong size of a point, lazrs would end the whole process."""
    size, points_at = os.fstat(stream.fileno()).st_size, stream.tell()

    def number(at: int, length: int) -> int:
        stream.seek(min(max(at, 0), size))
        return int.from_bytes(_take(stream, length, size), "little", signed=length == 8)

    # A writer that could not seek back puts the place of the table of chunks last.
    table_at = number(points_at, 8)
    chunk_count = number((table_at if table_at > points_at else number(size - 8, 8)) + 4, 4)
    coding = container.find(_LASZIP) or b""
    if (
        chunk_count * _MIN_CHUNK_BYTES > size
        or lazrs.LazVlr(coding).item_size() != container.header["point_size"]
    ):
        raise Refusal("is cut off or damaged: its compressed points do not match its header")
    stream.seek(points_at)
    # The sequential coder works in short steps, and in bounded memory.
    return lazrs.LasZipDecompressor(stream, coding)


def point_blocks(stream: BinaryIO, container: Container, blocks: Iterable[slice]) -> Iterator[bytearray]:
    """The uncompressed bytes of consecutive blocks of points, from the first."""
    stream.seek(int(container.header["points_at"]))
    with _laz_errors("is cut off or damaged"):
        decompressor = (
            _decompressor(stream, container) if container.is_compressed and container.count else None
        )
        for rows in blocks:
            data = bytearray((rows.stop - rows.start) * int(container.header["point_size"]))
            if decompressor:
                decompressor.decompress_many(data)
            elif stream.readinto(data) < len(data):  # type: ignore[attr-defined]
                raise Refusal("was cut off while it was being read")
            yield data


def chunk_starts(stream: BinaryIO, container: Container, points: int) -> Iterator[bytearray]:
    """The uncompressed bytes of so many points from the start of each compressed chunk, in no order."""
    stream.seek(int(container.header["points_at"]))
    with _laz_errors("is cut off or damaged"):
        decompressor, coding = _decompressor(stream, container), lazrs.LazVlr(container.find(_LASZIP))
        size = container.count if coding.uses_variable_size_chunks() else coding.chunk_size()
        for start in np.random.default_rng(0).permutation(np.arange(0, container.count, size)).tolist():
            data = bytearray(min(points, container.count - start) * int(container.header["point_size"]))
            decompressor.seek(start)
            decompressor.decompress_many(data)
            yield data


def write_container(
    stream: BinaryIO, container: Container, blocks: Iterable[np.ndarray], extra_size: int, compress: bool
) -> None:
    """The header goes last, so that drawing the blocks may still change its counts and bounds."""
    header, known = container.header, _header_bytes(int(container.header["minor"]))
    header["point_format"] = container.format_id | (_COMPRESSED if compress else 0)
    with _laz_errors("cannot be written"):
        if compress:
            coding = lazrs.LazVlr.new_for_compression(container.format_id, extra_size)
            container.put(_LASZIP, bytes(coding.record_data()), b"http://laszip.org")
        else:
            container.remove(*_LASZIP)
        records = b"".join(record.packed(_RECORD_HEAD) for record in container.records)
        stream.write(bytes(known) + container.header_rest + records + container.gap)
        header["header_size"], header["points_at"] = known + len(container.header_rest), stream.tell()
        compressor = lazrs.LasZipCompressor(stream, coding) if compress else None
        for block in blocks:
            (compressor.compress_many if compressor else stream.write)(block.tobytes())
        if compressor:
            compressor.done()
    stream.seek(0, os.SEEK_END)
    if container.waveforms_in_tail is not None:
        header["waveforms_at"] = stream.tell() + container.waveforms_in_tail
    stream.write(container.tail)
    if container.extended or header["extended_count"]:
        header["extended_at"] = stream.tell() if container.extended else 0
    for record in container.extended:
        if record.key == _WAVEFORMS:
            header["waveforms_at"] = stream.tell()
        stream.write(record.packed(_EXTENDED_HEAD))
    header["record_count"], header["extended_count"] = len(container.records), len(container.extended)
    stream.seek(0)
    stream.write(header.tobytes()[:known])
