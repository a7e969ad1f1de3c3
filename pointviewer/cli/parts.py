"""The commands around part models: segment and evaluate parts."""

from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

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
    app,
    evaluate,
    progress_bar,
    refuse_overwrite,
    report,
    tell,
)
from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress
from pointviewer.segmentation import label_map
from pointviewer.segmentation.catalog import model_info
from pointviewer.segmentation.parts.axes import poses_with

if TYPE_CHECKING:
    from pointviewer.segmentation.evaluation import FileScore, Scorer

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
