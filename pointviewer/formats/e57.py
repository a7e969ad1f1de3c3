"""E57, for reading: all scans of a file, each moved by its pose."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.crs import Crs
from pointviewer.formats import roles
from pointviewer.formats.chunks import CHUNK_ROWS, first_fit
from pointviewer.formats.refusals import Refusal, check_count
from pointviewer.formats.table import READING, Table
from pointviewer.progress import Progress

try:
    import pye57
    from pye57 import libe57
except ImportError:
    pye57 = None  # it has no wheels for Linux on ARM

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLOR = ("colorRed", "colorGreen", "colorBlue")
_NORMAL = ("nor:normalX", "nor:normalY", "nor:normalZ")
_CRS = "coordinateMetadata"
_CARTESIAN_STATE, _SPHERICAL_STATE = "cartesianInvalidState", "sphericalInvalidState"


def has_label_field(path: Path) -> bool:
    return False


class _Scan:
    def __init__(self, file: pye57.E57, index: int) -> None:
        self.file, self.header = file, file.get_header(index)
        prototype = libe57.StructureNode(self.header.points.prototype())
        nodes = {name: prototype[name] for name in self.header.point_fields}
        numeric = (libe57.IntegerNode, libe57.ScaledIntegerNode, libe57.FloatNode)
        self.nodes = {name: node for name, node in nodes.items() if isinstance(node, numeric)}
        self.is_cartesian = set(_CARTESIAN) <= self.nodes.keys()
        if not self.is_cartesian and not set(_SPHERICAL) <= self.nodes.keys() and self.header.point_count:
            raise Refusal(f"scan {index + 1} has neither Cartesian nor spherical coordinates")

    def field_types(self) -> dict[str, np.dtype]:
        # The Cartesian state lives on in the points: those that it flags are not finite.
        spent = (*_CARTESIAN, _CARTESIAN_STATE) if self.is_cartesian else _SPHERICAL
        return {name: self._type_of(name) for name in self.nodes if name not in spent}

    def _type_of(self, name: str) -> np.dtype:
        node = self.nodes[name]
        if name in _COLOR:
            return np.dtype(np.uint16)
        if isinstance(node, libe57.IntegerNode):
            return first_fit(np.array([node.minimum(), node.maximum()]), "u1", "u2", "i4") or np.dtype("i8")
        single = isinstance(node, libe57.FloatNode) and node.precision() == libe57.E57_SINGLE
        return np.dtype("f4" if single else "f8")

    def _color_limits(self, name: str) -> tuple[float, float]:
        scan, node = self.header.node, self.nodes[name]
        if scan.isDefined(f"colorLimits/{name}Maximum"):
            limits = [scan["colorLimits"][name + end] for end in ("Minimum", "Maximum")]
            low, high = (
                limit.scaledValue() if isinstance(limit, libe57.ScaledIntegerNode) else limit.value()
                for limit in limits
            )
        elif isinstance(node, libe57.ScaledIntegerNode):
            low, high = node.scaledMinimum(), node.scaledMaximum()
        else:
            low, high = node.minimum(), node.maximum()
        if 0 < high - low < 2**17:
            return low, high
        return 0, 1 if isinstance(node, libe57.FloatNode) else 255

    def pose(self) -> tuple[np.ndarray, np.ndarray]:
        """By name, since writers differ in the order of a quaternion's parts."""
        scan, rotation, shift = self.header.node, np.eye(3), np.zeros(3)
        if scan.isDefined("pose/rotation"):
            w, *vector = (scan["pose"]["rotation"][part].value() for part in "wxyz")
            cross = np.cross(np.eye(3), vector)
            if norm := w * w + np.dot(vector, vector):
                rotation = rotation + 2 * (w * cross + cross @ cross) / norm
        if scan.isDefined("pose/translation"):
            shift = np.array([scan["pose"]["translation"][axis].value() for axis in roles.AXES])
        return rotation, shift

    def _raw_chunks(self) -> Iterator[dict[str, np.ndarray]]:
        # pye57's own buffers have fixed types, which fail on 16-bit colors and lose map coordinates.
        arrays = {name: np.empty(CHUNK_ROWS) for name in self.nodes}
        buffers = libe57.VectorSourceDestBuffer()
        for name, array in arrays.items():
            buffers.append(libe57.SourceDestBuffer(self.file.image_file, name, array, CHUNK_ROWS, True, True))
        reader = self.header.points.reader(buffers)
        try:
            while count := reader.read():
                yield {name: array[:count] for name, array in arrays.items()}
        finally:
            reader.close()

    def chunks(self) -> Iterator[dict[str, np.ndarray]]:
        """Columns with x, y and z in the file's frame, and colors from 0 to 65535."""
        rotation, shift = self.pose()
        for chunk in self._raw_chunks():
            if self.is_cartesian:
                local, state = (
                    np.array([chunk.pop(name) for name in _CARTESIAN]),
                    chunk.pop(_CARTESIAN_STATE, None),
                )
            else:
                distance, azimuth, elevation = (chunk.pop(name) for name in _SPHERICAL)
                level = np.cos(elevation)
                local = distance * np.array(
                    [level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)]
                )
                state = chunk.get(_SPHERICAL_STATE)
            if state is not None:
                local[:, state != 0] = np.nan
            chunk |= zip(roles.AXES, rotation @ local + shift[:, None], strict=True)
            if set(_NORMAL) <= chunk.keys():
                chunk |= zip(_NORMAL, rotation @ [chunk[name] for name in _NORMAL], strict=True)
            for name in chunk.keys() & _COLOR:
                low, high = self._color_limits(name)
                chunk[name] = np.rint(
                    np.clip(np.nan_to_num((chunk[name] - low) / (high - low)), 0, 1) * 65535
                )
            yield chunk


def _read_scans(file: pye57.E57, size: int, progress: Progress) -> Table:
    scans = [
        scan for scan in (_Scan(file, index) for index in range(file.scan_count)) if scan.header.point_count
    ]
    count = sum(scan.header.point_count for scan in scans)
    check_count(count, 1 / 8, size)
    types = dict.fromkeys(roles.AXES, np.dtype(np.float64))
    for scan in scans:
        types |= {
            name: np.promote_types(dtype, types.get(name, dtype))
            for name, dtype in scan.field_types().items()
        }
    table, start = Table(count, types, roles.AXES), 0
    for scan in scans:
        for chunk in scan.chunks():
            progress(READING, start / count)
            end = start + len(chunk["x"])
            for name, values in chunk.items():
                table.columns[name][start:end] = values
            table.note_read(slice(start, end))
            paging.trim()
            start = end
    if start < count:
        raise Refusal(f"is cut off: it announces {count} points, but has {start}")
    table.add_scan_numbers(list(accumulate((scan.header.point_count for scan in scans[:-1]), initial=0)))
    table.stations = np.array([scan.pose()[1] for scan in scans])
    return table


def read(path: Path, columns: Sequence[str] | None, progress: Progress) -> Table:
    if pye57 is None:
        raise Refusal(
            "E57 needs the package pye57, which is not installed; convert the file on another machine"
        )
    try:
        with pye57.E57(str(path)) as file:
            table = _read_scans(file, path.stat().st_size, progress)
            if file.root.isDefined(_CRS) and (stated := str(file.root[_CRS].value()).strip()):
                table.crs = Crs(stated)
    except libe57.E57Exception as error:
        raise Refusal(f"is cut off, damaged or no E57 file: {str(error).strip().splitlines()[0]}") from error
    table.layout.frozen = True
    return table
