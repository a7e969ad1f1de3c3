"""The commands around part models: segment, train parts and evaluate parts."""

from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pointviewer.cli.app import (
    Device,
    DeviceOption,
    ForceOption,
    JsonOption,
    app,
    evaluate,
    progress_bar,
    refuse_overwrite,
    report,
    tell,
    train,
)
from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress
from pointviewer.segmentation import label_map
from pointviewer.segmentation.catalog import model_info
from pointviewer.segmentation.parts.axes import poses_with
from pointviewer.segmentation.parts.settings import (
    DEFAULT_EPOCHS,
    NETWORK_NAMES,
    EpochRecord,
    TrainingSettings,
    can_resume,
    checkpoint_path,
    curves_path,
)

if TYPE_CHECKING:
    from pointviewer.segmentation.evaluation import FileScore, Scorer

DatasetArgument = Annotated[Path, typer.Argument(help="A folder of labeled clouds, or a ShapeNet layout.")]
CategoryOption = Annotated[str | None, typer.Option(help="Which category, where there are several.")]
UpOption = Annotated[str | None, typer.Option(metavar="AXIS", help="The clouds' up axis: +x, -x, ... -z.")]
ForwardOption = Annotated[str | None, typer.Option(metavar="AXIS", help="The clouds' forward axis.")]
ModelOption = Annotated[str | None, typer.Option(help="A model file, or the name of a bundled model.")]
LabelMapOption = Annotated[
    str | None, typer.Option("--label-map", help="The data's values and the model's, as in 0:1,1:2,2:3,3:4.")
]


@app.command("segment")
def segment_command(
    source: Annotated[Path, typer.Argument(metavar="FILE|FOLDER", help="The clouds to label.")],
    out: Annotated[Path, typer.Option(help="A cloud file, a .seg for the labels alone, or a folder.")],
    model: ModelOption = None,
    mapping: LabelMapOption = None,
    up: UpOption = None,
    forward: ForwardOption = None,
    confidence: Annotated[bool, typer.Option("--confidence", help="Add a field of that name.")] = False,
    device: DeviceOption = Device.AUTO,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Label clouds with a model. What it writes counts as pre-labeled, never as ground truth."""
    from pointviewer.segmentation import outputs

    pairs = outputs.plan(source, out)
    for _, target in pairs:
        refuse_overwrite(target, force)
    scorer = _scorer(model, source if source.is_dir() else source.parent, mapping, up, forward, device)
    from pointviewer.segmentation.evaluation import for_file

    results, refusals = [], []
    with progress_bar() as progress:
        for index, (path, target) in enumerate(pairs):
            try:
                of_file = for_file(progress, path, index, len(pairs))
                results.append(_segment_file(scorer, path, target, confidence, force, of_file))
            except PointViewerError as error:
                refusals.append(error)
    for refusal in refusals[:-1]:
        tell(f"pointviewer: {refusal}")
    if refusals:
        raise PointViewerError(f"{refusals[-1]}" + f" (other files labeled: {len(results)})" * bool(results))
    lines = [
        f"{each['out']}: {each['points']:,} points" + (f", IoU {each['iou']:.1f}" if "iou" in each else "")
        for each in results
    ]
    about = {"model": scorer.model.name, "device": scorer.model.device_label}
    report(about | {"files": results}, "\n".join(lines), as_json)


def _segment_file(
    scorer: "Scorer", path: Path, out: Path, with_confidence: bool, force: bool, progress: Progress
) -> dict[str, Any]:
    from pointviewer.segmentation import outputs

    truth = scorer.read(path)
    if scorer.mapping:
        scorer.check(truth)
    prediction = scorer.predict(truth, progress=progress)
    labeled = outputs.labeled_copy(truth.cloud, prediction, scorer.mapping, with_confidence)
    for replaced in outputs.files_replaced(out, labeled):
        refuse_overwrite(replaced, force)
    for note in outputs.write_prediction(out, labeled, scorer.model.classes, scorer.mapping):
        tell(note)
    counts = {
        each.name: int((prediction.labels == each.value).sum()) for each in scorer.model.classes.classes
    }
    result = {"file": str(path), "out": str(out), "points": len(labeled), "parts": counts}
    if scorer.mapping or not label_map.needs_mapping(truth.values, truth.stated, scorer.model.classes):
        score = scorer.compare(truth, prediction)
        if score.iou is not None:
            result |= _mean_scores([score], scorer)
    else:
        names = ", ".join(f"{each.value} {each.name}" for each in scorer.model.classes.classes)
        tell(f"{path}: its labels are not the model's. {out.name} has {names} instead; see --label-map")
    return result


@evaluate.command("parts")
def evaluate_command(
    dataset: DatasetArgument,
    split: Annotated[str, typer.Option(help="train, val, test or all.")] = "val",
    model: ModelOption = None,
    clicks: Annotated[int, typer.Option(min=0, max=100, help="Also score after simulated clicks.")] = 0,
    category: CategoryOption = None,
    mapping: LabelMapOption = None,
    up: UpOption = None,
    forward: ForwardOption = None,
    csv: Annotated[Path | None, typer.Option(help="Write each file's scores here.")] = None,
    picture: Annotated[Path | None, typer.Option(help="Draw IoU against clicks into this PNG.")] = None,
    device: DeviceOption = Device.AUTO,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Score a model against reviewed labels. IoU is the mean over the shapes, in percent."""
    for path in filter(None, (csv, picture)):
        refuse_overwrite(path, force)
    scorer = _scorer(model, dataset, mapping, up, forward, device)
    from pointviewer.segmentation.batch import write_scores_csv
    from pointviewer.segmentation.charts import Chart, draw_charts
    from pointviewer.segmentation.evaluation import evaluate_parts

    with progress_bar() as progress:
        scores = evaluate_parts(scorer, split, category, clicks, progress)
    means = _mean_scores(scores, scorer)
    curve = [
        means["iou"],
        *(100 * fmean(each.click_ious[click] for each in scores) for click in range(clicks)),
    ]
    if csv:
        write_scores_csv(csv, scores, scorer.model.classes)
    if picture:
        draw_charts(
            picture, Chart("IoU, %", "simulated clicks", range(clicks + 1), {scorer.model.name: curve})
        )
    lines = [
        f"{scorer.model.name} on {len(scores)} shapes ({split}): "
        f"IoU {curve[0]:.2f}, accuracy {means['accuracy']:.2f}",
        *(f"  {name}: {iou:.2f}" for name, iou in means["part_iou"].items()),
        *(f"IoU after click {click}: {curve[click]:.2f}" for click in range(1, clicks + 1)),
    ]
    about = {"model": scorer.model.name, "device": scorer.model.device_label, "split": split}
    report(about | {"shapes": len(scores)} | means | {"iou_by_clicks": curve}, "\n".join(lines), as_json)


def _scorer(
    model: str | None, folder: Path, mapping: str | None, up: str | None, forward: str | None, device: Device
) -> "Scorer":
    poses_with(up, forward)
    classes = model_info(model).classes
    if mapping is None:
        values = label_map.load_mapping(folder, classes)
    else:
        values = label_map.completed(label_map.parse_mapping(mapping), classes)
    from pointviewer.segmentation.evaluation import Scorer
    from pointviewer.segmentation.parts.model import load_model

    return Scorer(load_model(model, device.value), folder, values, up, forward)


def _mean_scores(scores: list["FileScore"], scorer: "Scorer") -> dict[str, Any]:
    names = [each.name for each in scorer.model.classes.classes]
    return {
        "iou": 100 * fmean(each.iou or 0 for each in scores),
        "accuracy": 100 * fmean(each.accuracy or 0 for each in scores),
        "part_iou": {
            name: 100 * fmean(each.part_ious[part] for each in scores) for part, name in enumerate(names)
        },
    }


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
