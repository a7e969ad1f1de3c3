"""The command `ground`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pointviewer.cli.app import (
    Device,
    ForceOption,
    JsonOption,
    LabelFieldOption,
    ResumeOption,
    SchedulerOption,
    UpOption,
    WorkersOption,
    app,
    open_project,
    write_copies,
)


@app.command()
def ground(
    source: Annotated[Path, typer.Argument(metavar="FILE|FOLDER", help="The clouds to label.")],
    out: Annotated[Path, typer.Option(help="A cloud file, a .seg for the labels alone, or a folder.")],
    label_field: LabelFieldOption = None,
    up: UpOption = None,
    device: Annotated[Device, typer.Option(help="Makes no difference: this runs on the CPU.")] = Device.AUTO,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    resume: ResumeOption = False,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Give the terrain, the street or the floor the label 2. What it writes counts as pre-labeled."""
    from pointviewer.folders.copies import Copying
    from pointviewer.folders.ground import GroundJob
    from pointviewer.folders.staffing import Staff

    def line(file: dict[str, Any]) -> str:
        return f"{file['out']}: {file['ground']:,} of {file['points']:,} points are ground"

    job = GroundJob(open_project(source, None, label_field), up)
    copying = Copying(job, source, out, Staff(workers, scheduler), force, resume)
    write_copies(copying, copying.plan(), ("file", "out"), line, as_json, lambda files: {"files": files})
