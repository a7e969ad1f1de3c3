"""The commands `info`, `samples` and `convert`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from pointviewer import formats
from pointviewer.cli.app import ForceOption, JsonOption, app, progress_bar, refuse_overwrite, report, tell
from pointviewer.cloud import PointCloud
from pointviewer.crs import Units
from pointviewer.formats.chunks import finite_range
from pointviewer.formats.registry import format_of
from pointviewer.geometry.meters import units_of
from pointviewer.progress import portion
from pointviewer.project.review import record_follows

ColumnsOption = Annotated[
    str | None,
    typer.Option(
        metavar="ROLES",
        help=f"Each column's role, with commas: {', '.join(formats.COLUMN_ROLES)}, or a field's name.",
    ),
]
LabelFieldOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The field that holds the labels.")
]
_MOST_LABELS_SHOWN = 40


def _facts(cloud: PointCloud) -> dict[str, Any]:
    source, finite = cloud.source, cloud.finite_mask()
    assert source is not None
    ranges = [finite_range(axis[finite]) for axis in cloud.points.T]
    counts = None
    if cloud.labels is not None:
        counts = {
            str(value): int(count)
            for value, count in zip(*np.unique(cloud.labels, return_counts=True), strict=True)
        }
    return {
        "file": str(source.path),
        "format": source.format,
        "points": len(cloud),
        "finite_points": int(finite.sum()),
        "bbox_min": [low for low, _ in ranges] if finite.any() else None,
        "bbox_max": [high for _, high in ranges] if finite.any() else None,
        "crs": source.crs.name if source.crs else None,
        "unit": units.horizontal if (units := units_of(cloud)) else None,
        "vertical_unit": units.vertical if units else None,
        "has_color": cloud.colors is not None,
        "columns": [{"name": name, "role": role} for name, role in source.columns],
        "fields": list(cloud.fields),
        "label_field": source.label_field,
        "label_path": str(source.label_path) if source.label_path else None,
        "label_counts": counts,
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
        each["name"]
        if each["role"] in ("field", each["name"].lower())
        else f"{each['name']} as {each['role']}"
        for each in facts["columns"]
    )
    lines["labels"] = "none"
    if (counts := facts["label_counts"]) is not None:
        lines["labels"] = (
            f"in the field {facts['label_field']}" if facts["label_field"] else f"in {facts['label_path']}"
        )
        lines |= {f"  {value}": f"{counts[value]:,}" for value in list(counts)[:_MOST_LABELS_SHOWN]}
        if len(counts) > _MOST_LABELS_SHOWN:
            lines["  ..."] = f"{len(counts) - _MOST_LABELS_SHOWN:,} more values"
    return "\n".join(f"{name:8} {text}" for name, text in lines.items())


@app.command()
def info(
    file: Path,
    columns: ColumnsOption = None,
    label_field: LabelFieldOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a cloud holds, and how its columns were read."""
    with progress_bar() as progress:
        facts = _facts(formats.read(file, columns, label_field, progress=progress))
    report(facts, _describe(facts), as_json)


@app.command()
def samples(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")],
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write the window's samples, to try the commands on: a labeled airplane and two scans of a room."""
    from pointviewer.samples.files import AIRPLANE_NAME, ROOM_NAMES, write_airplane, write_room

    paths = [folder / name for name in (AIRPLANE_NAME, *ROOM_NAMES)]
    for path in paths:
        refuse_overwrite(path, force)
    write_airplane(folder)
    write_room(folder)
    report({"files": [*map(str, paths)]}, "\n".join(map(str, paths)), as_json)


@app.command()
def convert(
    source: Annotated[Path, typer.Argument(metavar="IN")],
    target: Annotated[Path, typer.Argument(metavar="OUT")],
    columns: ColumnsOption = None,
    label_field: LabelFieldOption = None,
    drop_fields: Annotated[
        bool, typer.Option("--drop-fields", help="Leave out fields that OUT cannot hold.")
    ] = False,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a cloud, with its colors, labels and fields, in the format of OUT's extension."""
    format_of(target, writing=True)
    refuse_overwrite(target, force)
    with progress_bar() as progress:
        cloud = formats.read(source, columns, label_field, progress=portion(progress, 0, 0.5))
        for replaced in formats.files_replaced(target, cloud):
            refuse_overwrite(replaced, force)
        with record_follows(cloud, target):
            notes = formats.write(target, cloud, drop_fields=drop_fields, progress=portion(progress, 0.5, 1))
    for note in notes:
        tell(note)
    result = {"input": str(source), "output": str(target), "points": len(cloud), "notes": notes}
    report(result, f"Wrote {len(cloud):,} points to {target}", as_json)
