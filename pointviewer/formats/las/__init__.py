"""LAS and LAZ. Scale, offset, VLRs and extra bytes go back as they came."""

import copy
import shutil
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import laspy
import lazrs
import numpy as np

from pointviewer.formats import roles
from pointviewer.formats.chunks import chunks, finite_range, fits
from pointviewer.formats.export import Column, Export, check_labels, layout_of
from pointviewer.formats.las.opening import BACKEND, opened
from pointviewer.formats.refusals import Refusal, check_count
from pointviewer.formats.table import READING, Layout, Table
from pointviewer.progress import Progress

_RAW_AXES = ("X", "Y", "Z")
_CLASS = "classification"
_LARGEST_RAW = 2**31 - 2
_MOST_LAZ_POINTS_A_BYTE = 200
_PEEKED_POINTS = 10_000
_WITH_COLOR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}


def _is_copc(header: laspy.LasHeader) -> bool:
    return any(vlr.user_id == "copc" for vlr in header.vlrs)


def has_label_field(path: Path) -> bool:
    """Every LAS file has a classification, so the first points have to show whether it is in use."""
    with opened(path) as reader:
        return bool((np.asarray(reader.read_points(_PEEKED_POINTS)[_CLASS]) > 1).any())


def _value_type(dimension: laspy.DimensionInfo) -> np.dtype:
    if dimension.kind == laspy.DimensionKind.BitField:
        return np.dtype(np.uint8)
    return np.dtype((np.float64, dimension.dtype.shape)) if dimension.is_scaled else dimension.dtype


def read(path: Path, columns: Sequence[str] | None, progress: Progress) -> Table:
    with opened(path) as reader:
        header = reader.header
        least = 1 / _MOST_LAZ_POINTS_A_BYTE if header.are_points_compressed else header.point_format.size
        end = header.start_of_first_evlr if header.number_of_evlrs else path.stat().st_size
        check_count(header.point_count, least, end - header.offset_to_point_data)
        types = {each.name: _value_type(each) for each in header.point_format.dimensions}
        table = Table(header.point_count, types, _RAW_AXES)
        for rows in chunks(header.point_count, progress, READING):
            record = reader.read_points(rows.stop - rows.start)
            if len(record) < rows.stop - rows.start:
                raise Refusal(f"is cut off: it announces {header.point_count} points")
            for axis, name in enumerate(_RAW_AXES):
                table.points[rows, axis] = record.array[name] * header.scales[axis] + header.offsets[axis]
            for name in types.keys() - _RAW_AXES:
                # Most flags are zero throughout, and zeros that are never written take no memory.
                if (values := np.asarray(record[name])).any():
                    table.columns[name][rows] = values
    table.label_name = _CLASS
    table.layout.header = header
    table.layout.frozen = _is_copc(header)
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [each for each in records if each.user_id != "copc"]
    if any(vlr.user_id == "LASF_Projection" for vlr in (*header.vlrs, *(header.evlrs or ()))):
        table.layout.extras = ["the coordinate reference system"]
    return table


def _held_range(dimension: laspy.DimensionInfo) -> tuple[int, int]:
    if dimension.kind == laspy.DimensionKind.FloatingPoint:
        largest = 2 ** (np.finfo(dimension.dtype).nmant + 1)
        return -largest, largest
    ends = np.array([dimension.min, dimension.max], object)
    if dimension.is_scaled:
        ends = ends * dimension.scales[0] + dimension.offsets[0]
    return int(ends.min()), int(ends.max())


def label_range(layout: Layout, name: str) -> tuple[int, int]:
    return _held_range(layout.header.point_format.dimension_by_name(name))


def _holds(dimension: laspy.DimensionInfo, column: Column) -> bool:
    dtype = _value_type(dimension)
    if dtype.shape != column.shape or not fits(column.values, dtype.base):
        return False
    return dimension.kind != laspy.DimensionKind.BitField or finite_range(column.values)[1] <= dimension.max


def _grid_error(values: np.ndarray, scale: float, offset: float) -> float:
    """The most that storing `values` on this grid moves one; infinite if they do not fit 32 bits."""
    worst = 0.0
    for rows in chunks(len(values)):
        raw = np.rint((values[rows] - offset) / scale)
        if not (raw.min() >= -(2**31) and raw.max() < 2**31):
            return np.inf
        worst = max(worst, np.abs(raw * scale + offset - values[rows]).max())
    return worst


def _fit_grid(export: Export, header: laspy.LasHeader) -> None:
    """Keep the source's scale and offset if the points still lie on them, or else the coarsest exact one."""
    scales, offsets, worst = header.scales.copy(), header.offsets.copy(), 0.0
    for axis, values in enumerate(export.cloud.points.T):
        low, high = finite_range(values)
        noise = 8 * np.spacing(max(abs(low), abs(high), 1.0))
        if export.own and _grid_error(values, scales[axis], offsets[axis]) <= noise:
            continue
        offsets[axis] = round(low / 2 + high / 2)
        reach = max(high - offsets[axis], offsets[axis] - low)
        error = np.inf
        for scale in (
            scale
            for scale in (float(f"1e-{digits}") for digits in range(2, 10))
            if reach / scale < _LARGEST_RAW
        ):
            scales[axis], error = scale, _grid_error(values, scale, offsets[axis])
            if error <= noise:
                break
        worst = max(worst, error if error > noise else 0)
    if worst > 0.001:
        raise Refusal("the cloud is too wide for LAS to keep its coordinates to 0.001; write .ply instead")
    if worst:
        export.notes.append(f"Coordinates were rounded to the LAS grid, by at most {worst:.1g}.")
    header.scales, header.offsets = scales, offsets


def _header_for(export: Export) -> laspy.LasHeader:
    has_color = export.cloud.colors is not None
    if not export.own:
        header = laspy.LasHeader(version="1.4", point_format=7 if has_color else 6)
        header.generating_software = "PointViewer"
        header.global_encoding.wkt = True
        return header
    header = copy.deepcopy(export.own.header)
    if export.own.frozen:
        export.notes.append("The COPC index was left out: this is a plain file.")
    if has_color and header.point_format.id in _WITH_COLOR:
        point_format = laspy.PointFormat(_WITH_COLOR[header.point_format.id])
        point_format.dimensions += header.point_format.extra_dimensions
        header.set_version_and_point_format(max(header.version, laspy.header.Version(1, 2)), point_format)
    return header


def _color_columns(export: Export) -> list[Column]:
    colors, layout = export.cloud.colors, layout_of(export.cloud)
    if colors is None or (export.own and export.own.color_coding):
        return export.colors()
    fine, sixteen = export.fine_colors(), [np.dtype(np.uint16)] * 3
    if fine and layout and layout.color_coding:
        gain = 65535 / layout.color_coding.white
        widen = [lambda part: np.rint(np.fmin(np.fmax(part * gain, 0), 65535))] * 3
        return list(map(Column, roles.CHANNELS, fine, sixteen, widen))
    return list(map(Column, roles.CHANNELS, colors.T, sixteen, [lambda part: part * np.uint16(257)] * 3))


def _label_columns(export: Export, header: laspy.LasHeader) -> list[Column]:
    labels, source = export.cloud.labels, export.cloud.source
    if labels is None:
        return []
    export.label_name = name = (source.label_field if source and export.own else None) or _CLASS
    dimension = header.point_format.dimension_by_name(name)
    check_labels(labels, _held_range(dimension), f"the {name} of LAS point format {header.point_format.id}")
    return export.labels(name, _value_type(dimension))


def _field_columns(export: Export, header: laspy.LasHeader, taken: list[str]) -> list[Column]:
    """Each field goes to the dimension of its name if that holds it, and else to new extra bytes."""
    dimensions = {each.name: each for each in header.point_format.dimensions}
    placed: list[Column] = []
    extra: list[Column] = []
    for each in export.number_fields("LAS"):
        fitting = each.name in dimensions.keys() - taken and _holds(dimensions[each.name], each)
        (placed if fitting else extra).append(each)
    # laspy also answers to these names, in place of extra bytes that bear them.
    reserved = [*dimensions, *roles.AXES, *roles.CHANNELS, *laspy.point.dims.OLD_LASPY_NAMES]
    reserved += header.point_format.dtype().names
    for each in export.flattened(extra):
        name = each.name.encode("ascii", "replace")[:28].decode().replace("?", "_")
        name = roles.unused_name(name or "field", reserved)
        if name != each.name:
            export.notes.append(f"The field {each.name} was written as the extra bytes {name}.")
        header.add_extra_dim(laspy.ExtraBytesParams(name, each.dtype))
        reserved.append(name)
        placed.append(Column(name, each.values, each.dtype))
    return placed


def write(stream: BinaryIO, export: Export) -> None:
    cloud = export.cloud
    if export.original and export.own and not export.own.header.are_points_compressed:
        return _relabel(stream, export, export.original, export.own.header)
    if not cloud.finite_mask().all():
        raise Refusal("LAS cannot hold points that are not finite; write .ply or .pcd instead")
    header = _header_for(export)
    columns = [*_label_columns(export, header), *_color_columns(export)]
    columns += _field_columns(export, header, [*_RAW_AXES, *(each.name for each in columns)])
    _fit_grid(export, header)
    if header.global_encoding.waveform_data_packets_internal and header.version.minor < 4:
        export.notes.append("The waveform packets were left out.")
    compress = (
        export.own.header.are_points_compressed
        if export.own and export.in_place
        else export.path.suffix.lower() == ".laz"
    )
    # laspy cannot write LAS 1.0, which has the layout of 1.1.
    if header.version.minor == 0:
        header.version = laspy.header.Version(1, 1)
        export.notes.append("LAS 1.0 was written as LAS 1.1.")
    # As a plain record, the description of the extra bytes escapes laspy's rewriting of their limits.
    for index, each in enumerate(header.vlrs if export.own else ()):
        if isinstance(each, laspy.vlrs.known.ExtraBytesVlr):
            header.vlrs[index] = laspy.VLR(
                each.user_id, each.record_id, each.description, each.record_data_bytes()
            )
    try:
        with laspy.LasWriter(
            stream, header, compress, BACKEND, closefd=False, encoding_errors="replace"
        ) as writer:
            for rows in export.chunks():
                record = laspy.ScaleAwarePointRecord.zeros(rows.stop - rows.start, header=header)
                for axis, name in enumerate(_RAW_AXES):
                    record.array[name] = np.rint(
                        (cloud.points[rows, axis] - header.offsets[axis]) / header.scales[axis]
                    )
                for each in columns:
                    record[each.name] = each.part(rows).astype(
                        _value_type(header.point_format.dimension_by_name(each.name)).base
                    )
                writer.write_points(record)
            if header.evlrs:
                writer.write_evlrs(header.evlrs)
    except (laspy.LaspyException, lazrs.LazrsError, OverflowError) as error:
        raise Refusal(f"cannot be written: {error}") from error


def _relabel(stream: BinaryIO, export: Export, original: Path, header: laspy.LasHeader) -> None:
    """Copy the file, changing only the labels' bits."""
    (labels,) = _label_columns(export, header)
    with original.open("rb") as old:
        old.seek(96)
        (data_start,) = struct.unpack("<I", old.read(4))
        old.seek(0)
        stream.write(old.read(data_start))
        for rows in export.chunks():
            data = bytearray(old.read((rows.stop - rows.start) * header.point_format.size))
            records = np.frombuffer(data, header.point_format.dtype())
            laspy.ScaleAwarePointRecord(records, header.point_format, header.scales, header.offsets)[
                labels.name
            ] = labels.part(rows)
            stream.write(data)
        shutil.copyfileobj(old, stream)
