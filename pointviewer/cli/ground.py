"""The command `ground`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from pointviewer.cli.app import (
    Device,
    ForceOption,
    JsonOption,
    LabelFieldOption,
    UpOption,
    app,
    label_each,
    open_project,
    refuse_files,
    refuse_overwrite,
    report,
    tell,
)
from pointviewer.progress import Progress


@app.command()
def ground(
    source: Annotated[Path, typer.Argument(metavar="FILE|FOLDER", help="The clouds to label.")],
    out: Annotated[Path, typer.Option(help="A cloud file, a .seg for the labels alone, or a folder.")],
    label_field: LabelFieldOption = None,
    up: UpOption = None,
    device: Annotated[Device, typer.Option(help="Makes no difference: this runs on the CPU.")] = Device.AUTO,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Give the terrain, the street or the floor the label 2. What it writes counts as pre-labeled."""
    from pointviewer.project.export import plan
    from pointviewer.segmentation.ground_files import ground_file

    pairs, check = plan(source, out), partial(refuse_overwrite, force=force)
    for _, target in pairs:
        check(target)
    project = open_project(source, None, label_field)

    def label(path: Path, target: Path, progress: Progress) -> dict[str, Any]:
        mask, notes = ground_file(project.scan(path), target, check, up, progress)
        return {"points": len(mask), "ground": int(mask.sum()), "notes": notes}

    files, refusals = label_each(pairs, label)
    for note in dict.fromkeys(note for file in files for note in file["notes"]):
        tell(note)
    refuse_files(refusals, f"other files labeled: {len(files)}" * bool(files))
    lines = [f"{file['out']}: {file['ground']:,} of {file['points']:,} points are ground" for file in files]
    report({"files": files}, "\n".join(lines), as_json)
