"""The command `objects`."""

from pathlib import Path
from typing import Annotated

import typer

from pointviewer import formats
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
)
from pointviewer.errors import PointViewerError
from pointviewer.progress import for_files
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
    """List each object with its id, class, count of points and upright box."""
    from pointviewer.labeling import object_list

    poses_with(up, None)
    object_list.check_suffix(out)
    refuse_overwrite(out, force)
    project, entries = open_project(source, None, label_field), []
    paths = project.paths if source.is_dir() and not formats.is_cloud(source) else [source]
    with progress_bar() as progress:
        for path, of_file in zip(paths, for_files(progress, paths), strict=True):
            entries += object_list.objects_in_file(project, project.scan(path).load(of_file), up)
    if not paths:
        raise PointViewerError(f"{source}: holds no point clouds")
    object_list.write_objects(out, entries)
    report({"out": str(out), "objects": entries}, f"Objects written to {out}: {len(entries):,}", as_json)
