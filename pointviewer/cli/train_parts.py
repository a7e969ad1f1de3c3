"""The command that trains a part model."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated

import typer

from pointviewer.cli.app import (
    CategoryOption,
    DatasetArgument,
    Device,
    DeviceOption,
    ForceOption,
    ForwardOption,
    JsonOption,
    UpOption,
    progress_bar,
    refuse_overwrite,
    report,
    tell,
    train,
)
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


@train.command("parts")
def train_command(
    context: typer.Context,
    dataset: DatasetArgument,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    network: Annotated[str | None, typer.Option(help=f"{' (default) or '.join(NETWORK_NAMES)}.")] = None,
    start_from: Annotated[
        str | None, typer.Option("--from", help="A model to fine-tune, bundled or a file.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help=f"Without any limit, {DEFAULT_EPOCHS}.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Fit the whole schedule into this time.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the last checkpoint.")] = False,
    category: CategoryOption = None,
    zero_is_class: Annotated[
        bool, typer.Option("--zero-is-class", help="Without a classes.json, 0 otherwise means unlabeled.")
    ] = False,
    up: UpOption = None,
    forward: ForwardOption = None,
    holdout: Annotated[float, typer.Option(help="The share kept for validation, if none is given.")] = 0.2,
    seed: int = 0,
    points: Annotated[int | None, typer.Option(help="Points sampled from each shape.")] = None,
    batch_size: int | None = None,
    rate: Annotated[float | None, typer.Option(help="The highest learning rate.")] = None,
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
    # Every option that has a setting's name is that setting.
    given: dict = context.params | {"device": device.value}
    settings = TrainingSettings(**{setting.name: given[setting.name] for setting in fields(TrainingSettings)})
    files = {"model": out, "checkpoint": checkpoint_path(out), "curves": curves_path(out)}
    refuse_unfinished_run(out, can_resume(out), resume or force)
    for path in files.values():
        refuse_overwrite(path, force or (resume and files["checkpoint"].exists()))
    from pointviewer.segmentation.parts.training import train_parts

    def tell_epoch(record: EpochRecord) -> None:
        tell(f"{record}, {record.seconds:.0f} s")

    try:
        with progress_bar() as progress:
            run = train_parts(
                dataset, out, settings, resume=resume, progress=progress, on_epoch=tell_epoch, warn=tell
            )
    except KeyboardInterrupt:
        if can_resume(out):
            tell("Stopped. Add --resume to go on from here.")
        raise
    assert run.kept
    trained, validated = len(run.data.train), len(run.data.validation)
    report(
        {name: str(path) for name, path in files.items()}
        | {"train_shapes": trained, "validation_shapes": validated}
        | _in_percent(run.kept)
        | {"history": [_in_percent(record) for record in run.history]},
        f"{out}: {run.kept}; {trained} training shapes, {validated} for validation",
        as_json,
    )


def _in_percent(record: EpochRecord) -> dict[str, float | None]:
    return asdict(record) | {
        "accuracy": record.accuracy and 100 * record.accuracy,
        "iou": record.iou and 100 * record.iou,
    }
