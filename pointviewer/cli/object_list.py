"""The command `objects`."""

from pathlib import Path
from typing import Annotated

import typer

from pointviewer.cli.app import (
    ForceOption,
    JsonOption,
    LabelFieldOption,
    UpOption,
    app,
    open_project,
    progress_bar,
    refuse_overwrite,
    report,
    tell,
)
from pointviewer.segmentation.parts.axes import poses_with


@app.command("objects")
def objects_command(
    source: Annotated[Path, typer.Argument(metavar="FILE|SEQUENCE", help="A cloud, or a folder of them.")],
    out: Annotated[Path, typer.Option(help="A .json or a .csv.")],
    up: UpOption = None,
    label_field: LabelFieldOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """List each object with its id, class, count of points and upright box; of a sequence, the tracks too."""
    from pointviewer.labeling import object_list
    from pointviewer.sequences.track_list import objects_in

    poses_with(up, None)
    object_list.check_suffix(out)
    refuse_overwrite(out, force)
    with progress_bar() as progress:
        entries, tracks, notes = objects_in(open_project(source, None, label_field), source, up, progress)
    for note in notes:
        tell(note)
    object_list.write_objects(out, entries, tracks)
    result = {"out": str(out), "objects": entries} | ({} if tracks is None else {"tracks": tracks})
    report(result, f"Objects written to {out}: {len(entries):,}", as_json)
