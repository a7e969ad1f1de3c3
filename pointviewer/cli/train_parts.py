"""The command that trains a part model."""

from dataclasses import asdict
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
from pointviewer.errors import PointViewerError
from pointviewer.segmentation.parts.settings import (
    DEFAULT_EPOCHS,
    NETWORK_NAMES,
    EpochRecord,
    TrainingSettings,
    can_resume,
    checkpoint_path,
    curves_path,
)


@train.command("parts")
def train_command(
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
    settings = TrainingSettings(
        network=network,
        start_from=start_from,
        epochs=epochs,
        minutes=minutes,
        device=device.value,
        seed=seed,
        category=category,
        zero_is_class=zero_is_class,
        up=up,
        forward=forward,
        holdout=holdout,
        points=points,
        batch_size=batch_size,
        rate=rate,
        weight_decay=weight_decay,
        plain=plain,
        validate_every=validate_every,
        keep_last=keep_last,
        freeze=freeze,
    )
    files = {"model": out, "checkpoint": checkpoint_path(out), "curves": curves_path(out)}
    if can_resume(out) and not resume and not force:
        raise PointViewerError(
            f"{out}: has an unfinished run; add --resume to go on, or --force to start anew"
        )
    for path in files.values():
        refuse_overwrite(path, force or (resume and files["checkpoint"].exists()))
    from pointviewer.segmentation.parts.training import train_parts

    try:
        with progress_bar() as progress:
            result = train_parts(
                dataset,
                out,
                settings,
                resume=resume,
                progress=progress,
                on_epoch=lambda each: tell(_line(each)),
                warn=tell,
            )
    except KeyboardInterrupt:
        if can_resume(out):
            tell("Stopped. Add --resume to go on from here.")
        raise
    scored_on = (
        f"{result.validation_shapes} validation shapes" if result.validation_shapes else "training shapes"
    )
    report(
        {name: str(path) for name, path in files.items()}
        | {"train_shapes": result.train_shapes, "validation_shapes": result.validation_shapes}
        | _in_percent(result.kept)
        | {"history": [_in_percent(each) for each in result.history]},
        f"{out}: {_line(result.kept)}; trained on {result.train_shapes} shapes, scored on {scored_on}",
        as_json,
    )


def _in_percent(record: EpochRecord) -> dict[str, float]:
    return asdict(record) | {"accuracy": 100 * record.accuracy, "iou": 100 * record.iou}


def _line(record: EpochRecord) -> str:
    scores = f"accuracy {100 * record.accuracy:.1f}, IoU {100 * record.iou:.1f}"
    return f"epoch {record.epoch}: loss {record.loss:.3f}, {scores}, {record.seconds:.0f} s"
