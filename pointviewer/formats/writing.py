"""Writing a cloud to a new file, and settling which label file goes with it."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.formats import roles
from pointviewer.formats.backups import keep_copy
from pointviewer.formats.chunks import fits, is_scalar
from pointviewer.formats.datasets.companions import companion_for, existing_companions, fields_file_for
from pointviewer.formats.export import Export, layout_of, stored_instances
from pointviewer.formats.fields_file import write_fields
from pointviewer.formats.label_files import instance_field, is_kitti, read_labels, write_labels
from pointviewer.formats.reading import has_own_labels
from pointviewer.formats.refusals import Refusal, naming
from pointviewer.formats.registry import LAS_SUFFIXES, READ_SUFFIXES, Format, format_of
from pointviewer.formats.remarks import check_remarks
from pointviewer.formats.safe_write import make_folder, safe_write, sync
from pointviewer.progress import Progress, portion, silent


@dataclass
class _LabelPlan:
    inside: bool = False
    companion: Path | None = None  # to be written
    stale: list[Path] = field(default_factory=list)  # to be moved out of the way
    notes: list[str] = field(default_factory=list)


def checked(cloud: PointCloud) -> PointCloud:
    """The cloud with arrays of the types that writers rely on. Those built by hand may have anything."""
    count = len(cloud)
    colors, labels = (None if array is None else np.asarray(array) for array in (cloud.colors, cloud.labels))
    if colors is not None:
        if colors.shape != (count, 3) or colors.dtype.kind not in "iuf" or not fits(colors, np.uint8):
            raise Refusal(f"the colors must be whole numbers from 0 to 255, of shape ({count}, 3)")
        colors = colors.astype(np.uint8, copy=False)
    if labels is not None:
        if labels.shape != (count,):
            raise Refusal(f"the cloud has {labels.size} labels for {count} points")
        if not is_scalar(labels) or not fits(labels, np.int64):
            raise Refusal("the labels must be whole numbers")
        labels = labels if labels.dtype.kind == "i" else paging.copy(labels, np.int64)
    fields = {str(name): np.asarray(values) for name, values in cloud.fields.items()}
    for name, values in fields.items():
        if values.shape[:1] != (count,):
            raise Refusal(f"the field {name} has shape {values.shape}, but the cloud has {count} points")
        if not values.dtype.isnative:
            fields[name] = paging.copy(values, values.dtype.newbyteorder("="))
    return replace(cloud, colors=colors, labels=labels, fields=fields)


def namesakes_of(path: Path) -> list[Path]:
    """The other clouds that look for the same label file as `path`: a.pts, for a.xyz."""
    suffixes = {
        spelled for known in READ_SUFFIXES if known not in LAS_SUFFIXES for spelled in (known, known.upper())
    }
    others = filter(Path.is_file, (path.with_suffix(suffix) for suffix in sorted(suffixes)))
    return [
        other
        for other in others
        if not (path.exists() and other.samefile(path)) and not has_own_labels(other)
    ]


def _holds_labels_of(companion: Path, cloud: PointCloud) -> bool:
    try:
        labels, instances = read_labels(companion, cloud.name, len(cloud), silent)
    except (Refusal, OSError):
        return False
    name = instance_field(cloud) if is_kitti(companion) else None
    stored, own = (
        np.broadcast_to(0 if ids is None else ids, len(cloud))
        for ids in (instances, cloud.instances if name else None)
    )
    return cloud.labels is not None and paging.equal(labels, cloud.labels) and paging.equal(stored, own)


def _plan_labels(path: Path, cloud: PointCloud, file_format: Format) -> _LabelPlan:
    source = cloud.source
    if cloud.labels is None:
        has_field = file_format.name == "las" or (
            file_format.name != "kitti" and roles.label_names(cloud.fields)
        )
        stale = [] if has_field else existing_companions(path)
        if stale and (namesakes := namesakes_of(path)):
            raise Refusal(
                f"would take on the labels in {stale[0].name}, which belong to {namesakes[0].name}; "
                "choose another name"
            )
        return _LabelPlan(stale=stale)
    had_column = source is not None and source.format == file_format.name and source.label_field is not None
    if source and had_column and path.suffix.lower() == ".pts":
        # Under a count line, other programs take no column of labels.
        had_column = source.path.suffix.lower() == ".pts" and not source.details.header.head.counted
    new_table = path.suffix.lower() == ".csv" and not (source and source.format == "text")
    if file_format.name != "kitti" and (file_format.labels_inside or had_column or new_table):
        name = (source.label_field if source and had_column else None) or "label"
        gives_way = roles.label_names([name]) and not roles.label_names([name], usual_only=True)
        return _LabelPlan(
            inside=True, stale=existing_companions(path) if gives_way and not namesakes_of(path) else []
        )
    companion = companion_for(path)
    # A namesake reads the companion too, unless it has one of the kind that it prefers.
    sharers = [
        other
        for other in namesakes_of(path)
        if companion_for(other) == companion or not companion_for(other).exists()
    ]
    if not sharers:
        return _LabelPlan(companion=companion)
    if _holds_labels_of(companion, cloud):
        return _LabelPlan()
    if file_format.name == "kitti" or path.suffix.lower() == ".pts":
        raise Refusal(f"its {companion.name} would also label {sharers[0].name}; choose another name")
    return _LabelPlan(
        inside=True,
        notes=[f"The labels went into a column, since {companion.name} would also label {sharers[0].name}."],
    )


def _place_fields(export: Export, plan: _LabelPlan, file_format: Format) -> None:
    """Settle which fields go to the label file, and which to a .fields file."""
    cloud, own, ids = export.cloud, export.own, export.cloud.instance_field
    is_scan = file_format.name == "kitti"
    if own and cloud.source and cloud.source.path.suffix.lower() == export.path.suffix.lower():
        # A file of the source's kind keeps the source's columns.
        new_ids = [ids] if ids and not own.named and ids not in own.types else []
        export.apart = [name for name in dict.fromkeys([*own.apart, *new_ids]) if name in cloud.fields]
    if is_scan and ids and instance_field(cloud) and is_kitti(plan.companion or companion_for(export.path)):
        export.omitted = [] if own and ids in own.types else [ids]
        export.apart = [name for name in export.apart if name != ids]
    elif is_scan and ids and ids not in (*export.apart, *(own.types if own else ())):
        export.apart.append(ids)


def _draft_fields_file(export: Export, plan: _LabelPlan, drafts: ExitStack) -> None:
    path, cloud = fields_file_for(export.path), export.cloud
    if export.apart:
        fields = {
            name: stored_instances(cloud) if name == cloud.instance_field else cloud.fields[name]
            for name in export.apart
        }
        make_folder(path.parent)
        write_fields(stream := drafts.enter_context(safe_write(path)), fields)
        sync(stream)
        export.notes.append(f"{export.path.name} has no place for {', '.join(fields)}; see {path.name}.")
    elif path.exists():
        plan.stale.append(path)


def files_replaced(path: str | Path, cloud: PointCloud) -> list[Path]:
    """The existing files that `write` would overwrite or move away: the file itself, and label files."""
    path = Path(path)
    with naming(path):
        plan = _plan_labels(path, checked(cloud), format_of(path, writing=True))
        return [
            file
            for file in (path, plan.companion, *plan.stale, fields_file_for(path))
            if file and file.exists()
        ]


def write(
    path: str | Path,
    cloud: PointCloud,
    *,
    drop_fields: bool = False,
    remarks: Sequence[str] = (),
    progress: Progress = silent,
) -> list[str]:
    """Write a cloud in the format of its extension. Returns notes on whatever was not carried over as it was.

    Labels and fields that the format cannot hold are refused; `drop_fields` leaves such fields out instead.
    `remarks` take the place of the source's, in a format that holds them.
    """
    require_clouds(cloud)
    path = Path(path)
    file_format = format_of(path, writing=True)
    with naming(path), ExitStack() as drafts:
        cloud = checked(cloud)
        check_remarks(remarks)
        plan = _plan_labels(path, cloud, file_format)
        layout = layout_of(cloud)
        own = layout if cloud.source and cloud.source.format == file_format.name else None
        export = Export(
            path,
            cloud,
            own,
            portion(progress, 0.1, 1),
            drop_fields,
            plan.inside,
            notes=plan.notes,
            remarks=remarks,
        )
        _place_fields(export, plan, file_format)
        left_out = list(layout.extras if layout and not own else ())
        if cloud.source and cloud.source.crs and file_format.name != "las":
            left_out.append("the coordinate reference system")
        if left_out:
            export.notes.append(f"Left out, since {path.suffix} has no place for it: {', '.join(left_out)}.")
        # Both drafts are complete before either replaces a file, so a refusal or a full disk changes nothing.
        if plan.companion and cloud.labels is not None:
            label_stream = drafts.enter_context(safe_write(plan.companion))
            write_labels(label_stream, plan.companion, cloud, cloud.labels, portion(progress, 0, 0.1))
            sync(label_stream)
        with safe_write(path) as stream:
            file_format.module.write(stream, export)
            sync(stream)
            _draft_fields_file(export, plan, drafts)
            export.notes += _set_aside_old_labels(path, plan)
    if (name := export.label_name) and own and roles.label_names([name, *cloud.fields])[:1] != [name]:
        export.notes.append(f"The labels are in {name}; choose that label field when opening the file.")
    return export.notes


def _set_aside_old_labels(path: Path, plan: _LabelPlan) -> list[str]:
    """Label files that are not the new file's go to the backups. Returns notes that say so."""
    notes = []
    if plan.companion and plan.companion.exists() and not path.exists():
        notes.append(f"The earlier {plan.companion.name} was kept as {keep_copy(plan.companion)}.")
    for stale in plan.stale:
        notes.append(
            f"The labels in {stale.name} are not this cloud's, and were moved to {keep_copy(stale)}."
        )
        stale.unlink()
    return notes
