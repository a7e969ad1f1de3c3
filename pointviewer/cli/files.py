"""The commands `info`, `samples` and `convert`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from pointviewer import formats, paging
from pointviewer.cli.app import (
    ForceOption,
    JsonOption,
    LabelFieldOption,
    ResumeOption,
    SchedulerOption,
    WorkersOption,
    app,
    open_project,
    progress_bar,
    refuse_overwrite,
    report,
    tell,
    write_copies,
)
from pointviewer.crs import Units
from pointviewer.errors import PointViewerError
from pointviewer.formats.registry import format_of
from pointviewer.geometry.meters import units_of
from pointviewer.project.change import OBJECTS
from pointviewer.project.provenance import Author

if TYPE_CHECKING:
    from pointviewer.project.channel import Channel
    from pointviewer.project.scan import Scan

ColumnsOption = Annotated[
    str | None,
    typer.Option(
        metavar="ROLES",
        help=f"Each column's role, with commas: {', '.join(formats.COLUMN_ROLES)}, or a field's name.",
    ),
]
_SHOWN_LABELS = 40
_AUTHORS = {
    "file": "from elsewhere",
    "model": "by a model",
    "user": "by hand",
    "approved": "by a model and reviewed",
    "unknown": "perhaps by a model",
}


def _authors(channel: "Channel", unlabeled: tuple[int, ...]) -> dict[str, int]:
    """How many of the labeled points each kind of author gave."""
    counts = paging.tally(
        len(channel.values), lambda rows: channel.authors[rows][~np.isin(channel.values[rows], unlabeled)]
    )
    return {author.name.lower(): counts[author] for author in Author}


def _facts(scan: "Scan") -> dict[str, Any]:
    cloud, objects = scan.cloud, scan.channels.get(OBJECTS)
    source, (finite, low, high) = scan.source, cloud.extent()
    counts = (
        None if cloud.labels is None else {str(value): n for value, n in sorted(scan.labels.counts.items())}
    )
    return {
        "file": str(source.path),
        "format": source.format,
        "points": len(cloud),
        "finite_points": finite,
        "bbox_min": low.tolist() if finite else None,
        "bbox_max": high.tolist() if finite else None,
        "crs": source.crs.name if source.crs else None,
        "unit": units.horizontal if (units := units_of(cloud)) else None,
        "vertical_unit": units.vertical if units else None,
        "has_color": cloud.colors is not None,
        "columns": [{"name": name, "role": role} for name, role in source.columns],
        "fields": list(cloud.fields),
        "label_field": source.label_field,
        "label_path": str(source.label_path) if source.label_path else None,
        "label_counts": counts,
        "label_names": {
            str(entry.value): entry.name
            for entry in scan.classes.named().classes
            if entry.value in scan.labels.counts
        },
        "status": scan.status,
        "labeled_by": _authors(scan.labels, scan.classes.unlabeled),
        "object_field": cloud.instance_field,
        "objects_by": objects and _authors(objects, (0,)),
    }


def _describe(facts: dict[str, Any]) -> str:
    not_finite = facts["points"] - facts["finite_points"]
    lines = {
        "file": f"{facts['file']} ({format_of(Path(facts['file'])).title})",
        "points": f"{facts['points']:,}"
        + (f", of which {not_finite:,} are not finite" if not_finite else ""),
    }
    for axis, low, high in zip("xyz", facts["bbox_min"] or (), facts["bbox_max"] or (), strict=False):
        lines[axis] = f"{low:.11g} to {high:.11g}"
    if facts["crs"]:
        lines["crs"] = facts["crs"]
    if facts["unit"]:
        lines["unit"] = str(Units(facts["unit"], facts["vertical_unit"]))
    lines["color"] = "yes" if facts["has_color"] else "no"
    lines["columns"] = ", ".join(
        column["name"]
        if column["role"] in ("field", column["name"].lower())
        else f"{column['name']} as {column['role']}"
        for column in facts["columns"]
    )
    lines["labels"] = "none"
    if (counts := facts["label_counts"]) is not None:
        lines["labels"] = (
            f"in the field {facts['label_field']}" if facts["label_field"] else f"in {facts['label_path']}"
        )
        by = (f"{count:,} {_AUTHORS[name]}" for name, count in facts["labeled_by"].items() if count)
        lines["status"] = ", ".join([facts["status"], *by])
        names = facts["label_names"]
        lines |= {
            f"  {value}": f"{counts[value]:,} {names.get(value, '')}".rstrip()
            for value in list(counts)[:_SHOWN_LABELS]
        }
        if len(counts) > _SHOWN_LABELS:
            lines["  ..."] = f"{len(counts) - _SHOWN_LABELS:,} more values"
    return "\n".join(f"{name:8} {text}" for name, text in lines.items())


@app.command()
def info(
    file: Path,
    columns: ColumnsOption = None,
    label_field: LabelFieldOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a cloud holds, who gave its labels, and how its columns were read."""
    with progress_bar() as progress:
        scan = open_project(file, columns, label_field).scan(file).load(progress)
    for note in scan.notes:
        tell(note)
    facts = _facts(scan)
    report(facts, _describe(facts), as_json)


@app.command()
def samples(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")],
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write the window's samples: airplanes, airborne tiles, a street, a drive, and scans of a room."""
    from pointviewer.samples.files import SAMPLES, sample_paths

    paths = [path for name in SAMPLES for path in sample_paths(name, folder)]
    for path in paths:
        refuse_overwrite(path, force)
    for name, sample in SAMPLES.items():
        sample.write(sample_paths(name, folder))
    report({"files": [*map(str, paths)]}, "\n".join(map(str, paths)), as_json)


@app.command()
def convert(
    source: Annotated[Path, typer.Argument(metavar="FILE|FOLDER")],
    target: Annotated[Path, typer.Argument(metavar="OUT")],
    to_format: Annotated[
        str | None,
        typer.Option("--format", metavar="EXTENSION", help="For a folder: ply, laz, pcd and so on."),
    ] = None,
    columns: ColumnsOption = None,
    label_field: LabelFieldOption = None,
    drop_fields: Annotated[
        bool, typer.Option("--drop-fields", help="Leave out fields that OUT cannot hold.")
    ] = False,
    classes: Annotated[
        list[str] | None,
        typer.Option("--class", metavar="VALUE|NAME", help="Take only this class. Repeat it for several."),
    ] = None,
    object_id: Annotated[
        int | None, typer.Option("--object", min=1, metavar="ID", help="Take only this object.")
    ] = None,
    thin: Annotated[
        float | None, typer.Option(metavar="METERS", help="Keep one point in each cube of this size.")
    ] = None,
    drop_strays: Annotated[
        bool, typer.Option("--drop-strays", help="Leave out points that lie alone.")
    ] = False,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    resume: ResumeOption = False,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a cloud, a part of it or a whole folder, with colors, labels and fields, in any format."""
    from pointviewer.folders.converting import ConvertJob
    from pointviewer.folders.copies import Copying
    from pointviewer.folders.staffing import Staff
    from pointviewer.project.excerpts import Excerpt

    takes_part = classes or object_id or thin is not None or drop_strays
    excerpt = Excerpt(None, classes or (), object_id, thin, drop_strays) if takes_part else None
    suffix = to_format and "." + to_format.lower().lstrip(".")
    job = ConvertJob(open_project(source, columns, label_field), drop_fields, excerpt)
    copying = Copying(job, source, target, Staff(workers, scheduler), force, resume)
    if copying.is_folder and not suffix:
        raise PointViewerError(
            f"{source}: is a folder; say what to write with --format, such as --format laz"
        )
    pairs = copying.plan(suffix) if suffix else [(source, target)]
    for _, path in pairs:
        if suffix and path.suffix.lower() != suffix:
            raise PointViewerError(f"{path}: is no {suffix} file, as --format says")
        format_of(path, writing=True)
    write_copies(
        copying,
        pairs,
        ("input", "output"),
        lambda file: f"Wrote {file['points']:,} points to {file['output']}",
        as_json,
        lambda files: {"files": files} if copying.is_folder else files[0],
    )
