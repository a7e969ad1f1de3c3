"""The commands that train a model."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from pointviewer.cli.app import (
    CategoryOption,
    DatasetArgument,
    Device,
    DeviceOption,
    ForceOption,
    ForwardOption,
    JsonOption,
    SceneDatasetArgument,
    UpOption,
    progress_bar,
    refuse_overwrite,
    report,
    tell,
    train,
)
from pointviewer.progress import Progress
from pointviewer.segmentation.charts import draw_training_curves
from pointviewer.segmentation.parts.settings import (
    DEFAULT_EPOCHS,
    NETWORK_NAMES,
    EpochRecord,
    TrainingSettings,
    can_resume,
    checkpoint_path,
    curves_path,
)
from pointviewer.training.weights import refuse_unfinished_run

_DRAWING_SECONDS = 20
OutOption = Annotated[Path, typer.Option(help="The model file to write.")]
MinutesOption = Annotated[float | None, typer.Option(help="Fit the whole schedule into this time.")]
ResumeOption = Annotated[bool, typer.Option("--resume", help="Go on from the last checkpoint.")]
ZeroOption = Annotated[
    bool, typer.Option("--zero-is-class", help="Without a classes.json, 0 otherwise means unlabeled.")
]
HoldoutOption = Annotated[float, typer.Option(help="The share kept for validation, if none is given.")]
RateOption = Annotated[float | None, typer.Option(help="The highest learning rate.")]


@train.command("parts")
def train_command(
    context: typer.Context,
    dataset: DatasetArgument,
    out: OutOption,
    network: Annotated[str | None, typer.Option(help=f"{' (default) or '.join(NETWORK_NAMES)}.")] = None,
    start_from: Annotated[
        str | None, typer.Option("--from", help="A model to fine-tune, bundled or a file.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help=f"Without any limit, {DEFAULT_EPOCHS}.")] = None,
    minutes: MinutesOption = None,
    resume: ResumeOption = False,
    category: CategoryOption = None,
    zero_is_class: ZeroOption = False,
    up: UpOption = None,
    forward: ForwardOption = None,
    holdout: HoldoutOption = 0.2,
    seed: int = 0,
    points: Annotated[int | None, typer.Option(help="Points sampled from each shape.")] = None,
    batch_size: int | None = None,
    rate: RateOption = None,
    weight_decay: float | None = None,
    plain: Annotated[bool, typer.Option("--plain", help="Adam, a constant rate, cross-entropy.")] = False,
    validate_every: Annotated[int, typer.Option(help="Epochs between validations.")] = 1,
    keep_last: Annotated[
        bool, typer.Option("--keep-last", help="Keep the last epoch, not the best.")
    ] = False,
    freeze: Annotated[
        bool, typer.Option("--freeze", help="Train only Smart fix and the axes finder.")
    ] = False,
    device: DeviceOption = Device.AUTO,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Train a part network on labeled clouds."""
    settings = _settings_in(context, out, resume, force)
    from pointviewer.segmentation.parts.training import train_parts

    with _watching(out) as (progress, on_epoch):
        run = train_parts(
            dataset, out, settings, resume=resume, progress=progress, on_epoch=on_epoch, warn=tell
        )
    assert run.kept
    trained, validated = len(run.data.train), len(run.data.validation)
    report(
        _outcome(out, run.kept, run.history) | {"train_shapes": trained, "validation_shapes": validated},
        f"{out}: {run.kept}; {trained} training shapes, {validated} for validation",
        as_json,
    )


@train.command("scene")
def train_scene_command(
    context: typer.Context,
    dataset: SceneDatasetArgument,
    out: OutOption,
    start_from: Annotated[
        str | None,
        typer.Option("--from", help="The scene model to go on from; else the bundled one that suits."),
    ] = None,
    epochs: int | None = None,
    minutes: MinutesOption = None,
    resume: ResumeOption = False,
    zero_is_class: ZeroOption = False,
    up: UpOption = None,
    holdout: HoldoutOption = 0.2,
    seed: int = 0,
    rate: RateOption = None,
    device: DeviceOption = Device.AUTO,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Teach a scene network your classes, from reviewed files or from dabs."""
    settings = _settings_in(context, out, resume, force)
    from pointviewer.segmentation.scenes.training import train_scene

    with _watching(out) as (progress, on_epoch):
        run = train_scene(dataset, out, settings, resume=resume, progress=progress, on_epoch=on_epoch)
    assert run.kept
    classes = {entry.value: entry.name for entry in run.design.classes.classes}
    text = f"{out}: {run.kept}; its classes are {', '.join(classes.values())}"
    report(_outcome(out, run.kept, run.history) | {"classes": classes}, text, as_json)


def _settings_in(context: typer.Context, out: Path, resume: bool, force: bool) -> TrainingSettings:
    """Every option that has a setting's name is that setting. Refuses to overwrite another run's files."""
    given: dict = context.params | {"device": Device(context.params["device"]).value}
    names = given.keys() & {setting.name for setting in fields(TrainingSettings)}
    settings = TrainingSettings(**{name: given[name] for name in names})
    refuse_unfinished_run(out, can_resume(out), resume or force)
    for path in _files(out).values():
        refuse_overwrite(path, force or (resume and checkpoint_path(out).exists()))
    return settings


@contextmanager
def _watching(out: Path) -> Iterator[tuple[Progress, Callable[[EpochRecord], None]]]:
    """Around a run: shows its progress, tells of each epoch, and draws its curves."""
    records: dict[int, EpochRecord] = {}
    drawn_at = time.monotonic()

    def on_epoch(record: EpochRecord) -> None:
        nonlocal drawn_at
        tell(f"{record}, {record.seconds:.0f} s")
        records[record.epoch] = record
        if time.monotonic() - drawn_at > _DRAWING_SECONDS:
            draw_training_curves(curves_path(out), [*records.values()])
            drawn_at = time.monotonic()

    try:
        with progress_bar() as progress:
            yield progress, on_epoch
    except KeyboardInterrupt:
        if can_resume(out):
            tell("Stopped. Add --resume to go on from here.")
        raise
    draw_training_curves(curves_path(out), [*records.values()])


def _files(out: Path) -> dict[str, Path]:
    return {"model": out, "checkpoint": checkpoint_path(out), "curves": curves_path(out)}


def _outcome(out: Path, kept: EpochRecord, history: list[EpochRecord]) -> dict[str, Any]:
    files = {name: str(path) for name, path in _files(out).items()}
    return {**files, **_in_percent(kept), "history": [*map(_in_percent, history)]}


def _in_percent(record: EpochRecord) -> dict[str, float | None]:
    return asdict(record) | {
        "accuracy": record.accuracy and 100 * record.accuracy,
        "iou": record.iou and 100 * record.iou,
    }
