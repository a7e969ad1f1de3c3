"""The command `objects`."""

from pathlib import Path
from typing import Annotated, Any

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
    tell,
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
    """List each object with its id, class, count of points and upright box; of a sequence, the tracks too."""
    from pointviewer.labeling import object_list
    from pointviewer.project.sequence import Sequence
    from pointviewer.sequences.track_list import describe_tracks

    poses_with(up, None)
    object_list.check_suffix(out)
    refuse_overwrite(out, force)
    project, tracks = open_project(source, None, label_field), None
    entries: list[dict[str, Any]] = []
    paths = project.paths if source.is_dir() and not formats.is_cloud(source) else [source]
    if not paths:
        raise PointViewerError(f"{source}: holds no point clouds")
    sequence = Sequence(project) if len(paths) > 1 and paths[0].parent == paths[-1].parent else None
    with progress_bar() as progress:
        if sequence and sequence.is_evident():
            entries, tracks = describe_tracks(sequence, up, progress)
            for note in sequence.notes():
                tell(note)
        else:
            for path, of_file in zip(paths, for_files(progress, paths), strict=True):
                entries += object_list.objects_in_file(project, project.scan(path).load(of_file), up)
    object_list.write_objects(out, entries, tracks)
    result = {"out": str(out), "objects": entries} | ({} if tracks is None else {"tracks": tracks})
    report(result, f"Objects written to {out}: {len(entries):,}", as_json)
