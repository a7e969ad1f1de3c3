"""What a LAS point holds: the dimensions of its standard format, and then its extra bytes."""

from dataclasses import dataclass

import laspy
import numpy as np

from pointviewer import paging
from pointviewer.formats import roles
from pointviewer.formats.chunks import chunks, fits
from pointviewer.formats.export import Column
from pointviewer.formats.las.container import Container, Key
from pointviewer.formats.refusals import Refusal

RAW_AXES = ("X", "Y", "Z")
CLASSIFICATION = "classification"
NAME_BYTES = 32
_EXTRA_BYTES: Key = (b"LASF_Spec", 4)
_DESCRIPTOR = np.dtype([
    ("reserved", "<u2"), ("type", "u1"), ("options", "u1"), ("name", f"S{NAME_BYTES}"), ("unused", "<u4"),
    ("no_data", "<u8", 3), ("min", "<u8", 3), ("max", "<u8", 3), ("scale", "<f8", 3), ("offset", "<f8", 3),
    ("description", "S32"),
])  # fmt: skip
# Bits of a descriptor's options.
_NO_DATA, _MIN, _MAX, _SCALE, _OFFSET = 1, 2, 4, 8, 16
# Types are numbered from 1, and again for pairs and triples. Type 0 is plain bytes, counted by the options.
_TYPES = [np.dtype(code) for code in ("u1", "i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f4", "<f8")]


@dataclass
class Dimension:
    """One value of a point, and where in the point's record it is stored."""

    name: str
    storage: str
    stored_type: np.dtype
    mask: int = 0  # set for a few bits of a byte
    descriptor: np.ndarray | None = None  # set for extra bytes

    def _option(self, bit: int, entry: str) -> np.ndarray | None:
        """An entry of the descriptor, for each part of the value; None unless the options switch it on."""
        if self.descriptor is None or not (self.descriptor["type"] and self.descriptor["options"] & bit):
            return None
        values = self.descriptor[entry][: int(np.prod(self.stored_type.shape))]
        return values if values.dtype.kind == "f" else values.view(f"<{self.stored_type.base.kind}8")

    @property
    def _scaling(self) -> tuple[np.ndarray | float, np.ndarray | float] | None:
        scale, offset = self._option(_SCALE, "scale"), self._option(_OFFSET, "offset")
        if scale is None and offset is None:
            return None
        return 1.0 if scale is None else scale, 0.0 if offset is None else offset

    @property
    def _shift(self) -> int:
        return (self.mask & -self.mask).bit_length() - 1

    @property
    def value_type(self) -> np.dtype:
        return np.dtype((np.float64, self.stored_type.shape)) if self._scaling else self.stored_type

    @property
    def no_data(self) -> np.ndarray | None:
        stored = self._option(_NO_DATA, "no_data")
        return None if stored is None else self._decoded(stored)

    def _decoded(self, stored: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return stored * self._scaling[0] + self._scaling[1] if self._scaling else stored

    def _encoded(self, values: np.ndarray) -> np.ndarray:
        if not self._scaling:
            return values
        with np.errstate(all="ignore"):
            stored = (values - self._scaling[1]) / self._scaling[0]
        return stored.astype(self.stored_type.base) if self.stored_type.base.kind == "f" else np.rint(stored)

    def read(self, records: np.ndarray) -> np.ndarray:
        stored = records[self.storage]
        return (stored & self.mask) >> self._shift if self.mask else self._decoded(stored)

    def write(self, records: np.ndarray, values: np.ndarray) -> None:
        if self.mask:
            values = records[self.storage] & (0xFF ^ self.mask) | values.astype(np.uint8) << self._shift
        records[self.storage] = self._encoded(values)

    def holds(self, column: Column) -> bool:
        if column.shape != self.stored_type.shape:
            return False
        for rows in chunks(len(column.values)):
            values = column.part(rows)
            stored = self._encoded(values)
            if not fits(stored, self.stored_type.base) or (
                self.mask and stored.max() > self.mask >> self._shift
            ):
                return False
            if self._scaling and not np.allclose(self._decoded(stored), values, 1e-12, 1e-12, equal_nan=True):
                return False
        return True

    def whole_range(self) -> tuple[int, int]:
        """The least and the greatest label. Extra bytes are widened as need be."""
        if self.mask:
            return 0, self.mask >> self._shift
        if self.descriptor is None and self.stored_type.kind == "f":
            largest = 2 ** (np.finfo(self.stored_type).nmant + 1)
            return -largest, largest
        limits = np.iinfo(self.stored_type if self.descriptor is None else np.int64)
        return int(limits.min), int(limits.max)

    def declare_range(self, column: Column) -> None:
        """Make true the least and greatest value that the descriptor states."""
        low, high, blank = self._option(_MIN, "min"), self._option(_MAX, "max"), self.no_data
        if low is None and high is None:
            return
        parts = column.values.reshape(len(column.values), int(np.prod(column.shape))).T
        ends = [
            paging.extremes(part, None if blank is None else blank[index]) for index, part in enumerate(parts)
        ]
        ends_stored = np.sort(self._encoded(np.array(ends, self.value_type.base).T), axis=0)
        for declared, end in zip((low, high), ends_stored, strict=True):
            if declared is not None:
                declared[:] = end


def _extra(name: str, descriptor: np.ndarray) -> Dimension:
    if (code := int(descriptor["type"])) > 3 * len(_TYPES):
        raise Refusal(f"is damaged: its extra bytes {name} have the unknown type {code}")
    base, length = (
        (_TYPES[(code - 1) % 10], (code + 9) // 10) if code else (_TYPES[0], int(descriptor["options"]))
    )
    return Dimension(name, name, base if length == 1 else np.dtype((base, length)), descriptor=descriptor)


def _descriptor(name: str, code: int, options: int) -> np.ndarray:
    descriptor = np.zeros((), _DESCRIPTOR)
    descriptor["name"], descriptor["type"], descriptor["options"] = name.encode(), code, options
    return descriptor


class PointFormat:
    """The dimensions of a file's points, by name. Extra bytes that repeat a name are numbered."""

    def __init__(self, container: Container, format_id: int | None = None) -> None:
        """`format_id` takes the place of the container's standard format."""
        if container.format_id not in laspy.supported_point_formats():
            raise Refusal(f"is damaged: it has the unknown point format {container.format_id}")
        self.id = container.format_id if format_id is None else format_id
        self.standard = laspy.PointFormat(self.id).dtype()
        self.dimensions: dict[str, Dimension] = {}
        for storage in self.standard.names:
            parts = laspy.point.dims.COMPOSED_FIELDS[self.id].get(storage, [(storage, 0)])
            self.dimensions |= {
                name: Dimension(name, storage, self.standard[storage], mask) for name, mask in parts
            }
        size = int(container.header["point_size"]) - laspy.PointFormat(container.format_id).size
        described = bytearray(container.find(_EXTRA_BYTES) or b"") if size > 0 else bytearray()
        descriptors = np.frombuffer(described, _DESCRIPTOR, len(described) // _DESCRIPTOR.itemsize)
        for descriptor in descriptors.reshape(-1, 1):
            self._append(descriptor.reshape(()))
        while (undescribed := size - self.extra_size) > 0:
            self._append(_descriptor("ExtraBytes", 0, min(undescribed, 255)))
        if undescribed:
            raise Refusal("is damaged: its points are shorter than their format and extra bytes")

    def _append(self, descriptor: np.ndarray) -> None:
        name = descriptor["name"].item().partition(b"\0")[0].decode(errors="replace") or "field"
        name = roles.unused_name(name, [*self.dimensions, *self.standard.names])
        self.dimensions[name] = _extra(name, descriptor)

    @property
    def extras(self) -> list[Dimension]:
        return [dimension for dimension in self.dimensions.values() if dimension.descriptor is not None]

    @property
    def extra_size(self) -> int:
        return sum(extra.stored_type.itemsize for extra in self.extras)

    @property
    def record(self) -> np.dtype:
        return np.dtype([*self.standard.descr, *((extra.name, extra.stored_type) for extra in self.extras)])

    @property
    def label_extras(self) -> list[str]:
        return roles.label_names(extra.name for extra in self.extras)

    def taken_for_labels(self, classification: np.ndarray) -> list[str]:
        """The extra bytes that are named as labels, if this classification says nothing."""
        names = self.label_extras
        return names if names and paging.extremes(classification) in ((0, 0), (1, 1)) else []

    def is_free(self, name: str) -> bool:
        """Whether new extra bytes may bear this name. laspy also answers to some that are no dimension."""
        taken = (*self.dimensions, *self.standard.names, *laspy.point.dims.OLD_LASPY_NAMES)
        return name not in (*taken, *roles.AXES, *roles.CHANNELS) and len(name.encode()) <= NAME_BYTES

    def make_room(self, column: Column) -> None:
        """Add extra bytes for a column of single numbers, or widen those of its name as need be."""
        old = self.dimensions.get(column.name)
        if old is None or not old.holds(column):
            code = _TYPES.index(column.dtype) + 1
            new = self.dimensions[column.name] = _extra(
                column.name, _descriptor(column.name, code, _MIN | _MAX)
            )
            if old and old.descriptor is not None and new.descriptor is not None:
                for entry in ("name", "description"):
                    new.descriptor[entry] = old.descriptor[entry]
                if (blank := old.no_data) is not None and fits(blank[:1], column.dtype):
                    new.descriptor["options"] |= _NO_DATA
                    new.descriptor["no_data"].view(f"<{column.dtype.kind}8")[0] = blank[0]
        self.dimensions[column.name].declare_range(column)

    def describe_in(self, container: Container) -> None:
        container.header["point_format"], container.header["point_size"] = self.id, self.record.itemsize
        descriptors = [extra.descriptor.tobytes() for extra in self.extras if extra.descriptor is not None]
        if descriptors:
            container.put(_EXTRA_BYTES, b"".join(descriptors), b"Extra Bytes Record")
        else:
            container.remove(*_EXTRA_BYTES)
