"""The command groups, and the options and output that all commands share."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress

if TYPE_CHECKING:
    from pointviewer.folders.copies import Copying
    from pointviewer.project.project import Project

app = typer.Typer(
    help="Label and align 3D point clouds. With a file, a folder or nothing, the window opens.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
train = typer.Typer(help="Train a part network, a scene network or a patch descriptor.")
evaluate = typer.Typer(help="Score segmentation or alignment against the ground truth.")
app.add_typer(train, name="train")
app.add_typer(evaluate, name="evaluate")


class Device(StrEnum):
    """The choices of `--device`."""

    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    MPS = "mps"


JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
LabelFieldOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The field that holds the labels.")
]
ForceOption = Annotated[bool, typer.Option("--force", help="Overwrite files that exist.")]
ResumeOption = Annotated[
    bool, typer.Option("--resume", help="For a folder: also replace what was written with other options.")
]
WorkersOption = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="For a folder: so many processes, and not one a core.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster, which sees the same files.")
]
DeviceOption = Annotated[Device, typer.Option(help="Where torch runs.")]
DatasetArgument = Annotated[Path, typer.Argument(help="A folder of labeled clouds, or a ShapeNet layout.")]
SceneDatasetArgument = Annotated[
    Path, typer.Argument(help="A labeled tile or scan, a folder of them, or a drive.")
]
CategoryOption = Annotated[str | None, typer.Option(help="Which category, where there are several.")]
UpOption = Annotated[str | None, typer.Option(metavar="AXIS", help="The clouds' up axis: +x, -x, ... -z.")]
ForwardOption = Annotated[str | None, typer.Option(metavar="AXIS", help="The clouds' forward axis.")]


def open_project(path: Path, columns: str | None = None, label_field: str | None = None) -> "Project":
    """Of a folder, or of the folder that a cloud is in."""
    from pointviewer.formats import is_folder
    from pointviewer.formats.reading import cloud_path
    from pointviewer.project.project import Project
    from pointviewer.project.settings import ReadOptions

    return Project(
        cloud_path(path) if is_folder(path) else cloud_path(path).parent,
        ReadOptions.given(columns, label_field),
    )


def write_copies(
    copying: "Copying",
    pairs: Sequence[tuple[Path, Path]],
    keys: tuple[str, str],
    line: Callable[[dict[str, Any]], str],
    as_json: bool,
    summed_up: Callable[[list[dict[str, Any]]], dict[str, Any]],
) -> None:
    """Runs a job and reports it. `keys` name a file's input and output, and `line` describes it in words."""
    with progress_bar() as progress:
        copies = copying.run(pairs, progress)
    named = [(copy, dict(zip(keys, (str(copy.path), str(copy.target)), strict=True))) for copy in copies]
    files = [names | copy.result for copy, names in named if not copy.error]
    failed = [names | {"error": copy.error} for copy, names in named if copy.error]
    for note in dict.fromkeys(note for file in files for note in file["notes"]):
        tell(note)
    lines = [line(file) for file in files if not file.get("up_to_date")]
    lines += [f"Files that were up to date: {len(files) - len(lines):,}"] * (len(lines) < len(files))
    if files or (copying.is_folder and as_json):
        report(
            summed_up(files) | ({"failed": failed} if copying.is_folder else {}), "\n".join(lines), as_json
        )
    refuse_files([file["error"] for file in failed], f"other files written: {len(files)}" * bool(files))


def refuse_files(refusals: Sequence[object], about_the_others: str) -> None:
    """Ends a command that went on past bad files, with a line for each."""
    for refusal in refusals[:-1]:
        tell(f"pointviewer: {refusal}")
    if refusals:
        raise PointViewerError(f"{refusals[-1]}" + f" ({about_the_others})" * bool(about_the_others))


def refuse_overwrite(path: Path, force: bool) -> None:
    if path.exists() and not force:
        raise PointViewerError(f"{path}: exists already; add --force to overwrite it")


def report(result: dict[str, Any], text: str, as_json: bool) -> None:
    """Print a command's result on standard output."""
    typer.echo(json.dumps(result, allow_nan=False) if as_json else text)


def tell(message: str) -> None:
    """Print a message that is not the result."""
    typer.echo(message, err=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on standard error, drawn only where that is a terminal."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    stage_name = progress.TextColumn("{task.description}", markup=False)
    columns = (stage_name, progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1)
        yield lambda stage, done: bar.update(task, description=stage, completed=done)
