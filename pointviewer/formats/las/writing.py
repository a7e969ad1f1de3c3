"""Writing LAS and LAZ: a whole cloud, or a copy of its file in which only some dimensions change."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer import paging
from pointviewer.formats import roles
from pointviewer.formats.chunks import chunks
from pointviewer.formats.export import Column, Export, check_labels, layout_of
from pointviewer.formats.las.container import (
    INTERNAL_WAVEFORMS,
    Container,
    new_container,
    point_blocks,
    read_container,
    write_container,
)
from pointviewer.formats.las.dimensions import CLASSIFICATION, NAME_BYTES, RAW_AXES, PointFormat
from pointviewer.formats.las.records import put_crs, put_erased, put_remarks
from pointviewer.formats.refusals import Refusal

_LARGEST_RAW = 2**31 - 2
_WITH_COLOR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}
_WITH_256_CLASSES = {0: 6, 1: 6, 2: 7, 3: 7, 4: 9, 5: 10}
_RETURNS = ("return_number", "number_of_returns")


def write(stream: BinaryIO, export: Export) -> None:
    if export.original:
        _write_edits(stream, export, export.original)
    else:
        _write_cloud(stream, export)


def _check_compressible(export: Export, format_id: int) -> None:
    """lazrs 0.8 garbles the waveform fields wherever the scanner channel changes."""
    low, high = paging.extremes(export.cloud.fields.get("scanner_channel", np.zeros(0)))
    if format_id in (9, 10) and low != high:
        raise Refusal("waveforms from several scanner channels cannot be compressed; write .las instead")


def _label_columns(export: Export) -> list[Column]:
    source = export.cloud.source
    name = (source.label_field if source and export.own else None) or CLASSIFICATION
    return [replace(column, name=name) for column in export.labels(name, "i4", "i8")]


def _place(column: Column, point_format: PointFormat) -> None:
    """Make room for whole numbers under exactly their name."""
    dimension = point_format.dimensions.get(column.name)
    if dimension and dimension.descriptor is None:
        holder = f"the {column.name} of LAS point format {point_format.id}"
        check_labels(column.values, dimension.whole_range(), holder)
    elif dimension or point_format.is_free(column.name):
        point_format.make_room(column)
    else:
        raise Refusal(f"LAS has no place for a field named {column.name}; choose another, short name")


def _put_records(container: Container, export: Export, point_format: PointFormat) -> None:
    put_remarks(container, export.remarks)
    if export.label_name == CLASSIFICATION and export.cloud.labels is not None:
        put_erased(container, bool(point_format.taken_for_labels(export.cloud.labels)))


def _write_edits(stream: BinaryIO, export: Export, original: Path) -> None:
    with original.open("rb") as old:
        source = read_container(old, with_tail=True)
        container = replace(source, header=source.header.copy(), records=copy.deepcopy(source.records))
        point_format = PointFormat(source)
        if source.is_compressed:
            _check_compressible(export, point_format.id)
        old_record = point_format.record
        columns = export.edits([*export.fields(), *_label_columns(export)])
        for column in columns:
            _place(column, point_format)
        if any(point_format.dimensions[column.name].descriptor is not None for column in columns):
            point_format.describe_in(container)
        _put_records(container, export, point_format)
        record = point_format.record

        def edited() -> Iterator[np.ndarray]:
            for rows, data in zip(
                chunks(source.count), point_blocks(old, source, export.chunks()), strict=True
            ):
                records = old_records = np.frombuffer(data, old_record)
                if record != old_record:
                    records = np.zeros(len(old_records), record)
                    for name in (name for name in old_record.names or () if old_record[name] == record[name]):
                        records[name] = old_records[name]
                for column in columns:
                    point_format.dimensions[column.name].write(records, column.part(rows))
                yield records

        write_container(stream, container, edited(), point_format.extra_size, source.is_compressed)


def _grid_error(values: np.ndarray, scale: float, offset: float) -> float:
    """The most that storing `values` on this grid moves one; infinite if they do not fit 32 bits."""
    worst = 0.0
    for rows in chunks(len(values)):
        raw = np.rint((values[rows] - offset) / scale)
        if not (raw.min() >= -(2**31) and raw.max() < 2**31):
            return np.inf
        worst = max(worst, np.abs(raw * scale + offset - values[rows]).max())
    return worst


def _fit_grid(export: Export, container: Container) -> None:
    """Keep the source's scale and offset if the points still lie on them, or else the coarsest exact one."""
    scales, offsets, errors = container.header["scales"], container.header["offsets"], np.zeros(3)
    for axis, values in enumerate(export.cloud.points.T):
        low, high = paging.extremes(values)
        noise = 8 * np.spacing(max(abs(low), abs(high), 1.0))
        middle = round(low / 2 + high / 2)
        own_offsets = (offsets[axis], middle)[: 1 + container.keeps_scale] if export.own else ()
        for offset in own_offsets:
            offsets[axis], error = offset, _grid_error(values, scales[axis], offset)
            if error <= noise or (container.keeps_scale and np.isfinite(error)):
                break
        else:
            offsets[axis], error = middle, np.inf
            for scale in (float(f"1e-{digits}") for digits in range(2, 10)):
                if max(high - middle, middle - low) / scale < _LARGEST_RAW and error > noise:
                    scales[axis], error = scale, _grid_error(values, scale, middle)
            if error > 0.001:
                raise Refusal(
                    "the cloud is too wide for LAS to keep its coordinates to 0.001; write .ply instead"
                )
        errors[axis] = error if error > noise else 0
    if errors.any():
        export.notes.append(f"Coordinates were rounded to the LAS grid, by at most {errors.max():.1g}.")


def _container_for(export: Export) -> Container:
    if not export.own:
        return new_container()
    container = copy.deepcopy(export.own.header)
    if export.own.frozen:
        export.notes.append("The COPC index was left out: this is a plain file.")
    if not container.has_waveforms:
        if container.header["encoding"] & INTERNAL_WAVEFORMS:
            export.notes.append("The waveform packets were left out.")
            container.header["encoding"] ^= INTERNAL_WAVEFORMS
        container.header["waveforms_at"] = 0
    return container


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


def _field_columns(export: Export, point_format: PointFormat, taken: list[str]) -> list[Column]:
    """Each field goes to the dimension of its name if that holds it, and else to new extra bytes."""
    dimensions = point_format.dimensions
    placed: list[Column] = []
    homeless: list[Column] = []
    for column in export.number_fields("LAS"):
        dimension = None if column.name in taken else dimensions.get(column.name)
        widens = dimension and dimension.descriptor is not None and not column.shape
        (placed if widens or (dimension and dimension.holds(column)) else homeless).append(column)
    for extra in point_format.extras:
        if extra.name not in (*taken, *(column.name for column in placed)):
            del dimensions[extra.name]
    for column in (column for column in placed if dimensions[column.name].descriptor is not None):
        point_format.make_room(column)
    for column in export.flattened(homeless):
        name = column.name.encode("ascii", "replace").decode().replace("?", "_") or "field"
        numbered = (f"{name[: NAME_BYTES - 4]}_{number}" for number in range(2, 1000))
        name = name if point_format.is_free(name) else next(filter(point_format.is_free, numbered))
        if name != column.name:
            export.notes.append(f"The field {column.name} was written as the extra bytes {name}.")
        placed.append(replace(column, name=name))
        point_format.make_room(placed[-1])
    return placed


def _count_in(header: np.ndarray, export: Export, columns: list[Column], format_id: int) -> None:
    count, scales, offsets = len(export.cloud), header["scales"], header["offsets"]
    returns = next(column for column in columns if column.name == _RETURNS[0])
    by_return = np.zeros(16, np.int64)
    for rows in chunks(count):
        by_return += np.bincount(returns.part(rows).astype(np.uint8), minlength=16)
    has_legacy_count = header["minor"] < 4 or (format_id < 6 and header["legacy_count"])
    header["count"], header["by_return"] = count, by_return[1:]
    header["legacy_count"], header["legacy_by_return"] = (
        (count, by_return[1:6]) if has_legacy_count else (0, 0)
    )
    ends = np.array([paging.extremes(values) for values in export.cloud.points.T]).T
    header["max_and_min"] = (np.rint((ends - offsets) / scales) * scales + offsets)[::-1].T


def _write_cloud(stream: BinaryIO, export: Export) -> None:
    cloud = export.cloud
    if paging.anywhere(len(cloud), lambda rows: ~np.isfinite(cloud.points[rows])):
        raise Refusal("LAS cannot hold points that are not finite; write .ply or .pcd instead")
    container = _container_for(export)
    header, format_id = container.header, container.format_id
    compress = container.is_compressed if export.in_place else export.path.suffix.lower() == ".laz"
    if cloud.colors is not None and format_id in _WITH_COLOR:
        format_id, header["minor"] = _WITH_COLOR[format_id], max(int(header["minor"]), 2)
    columns = _label_columns(export)
    classes = [column.values for column in columns if column.name == CLASSIFICATION]
    if format_id < 6 and classes and paging.extremes(classes[0])[1] > 31 and not export.in_place:
        format_id, header["minor"] = _WITH_256_CLASSES[format_id], max(int(header["minor"]), 4)
        export.notes.append(f"The point format is {format_id}, since older ones hold only labels up to 31.")
    if compress:
        _check_compressible(export, format_id)
    point_format = PointFormat(container, format_id)
    put_crs(container, cloud.source.crs if cloud.source else None, format_id)
    for column in columns:
        _place(column, point_format)
    columns += _color_columns(export)
    columns += _field_columns(export, point_format, [*RAW_AXES, *(column.name for column in columns)])
    # Returns count from 1, so a point that says nothing of them is the only return of its pulse.
    ones, given = np.broadcast_to(np.uint8(1), len(cloud)), [column.name for column in columns]
    columns += [Column(name, ones, ones.dtype) for name in _RETURNS if name not in given]
    point_format.describe_in(container)
    _put_records(container, export, point_format)
    _fit_grid(export, container)
    _count_in(header, export, columns, format_id)

    def blocks() -> Iterator[np.ndarray]:
        for rows in export.chunks():
            records = np.zeros(rows.stop - rows.start, point_format.record)
            raw = np.rint((cloud.points[rows] - header["offsets"]) / header["scales"])
            for name, values in zip(RAW_AXES, raw.T, strict=True):
                records[name] = values
            for column in columns:
                point_format.dimensions[column.name].write(records, column.part(rows))
            yield records

    write_container(stream, container, blocks(), point_format.extra_size, compress)
