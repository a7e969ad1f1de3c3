"""The commands around part models: segment and evaluate parts."""

from functools import partial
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
    LabelFieldOption,
    UpOption,
    app,
    evaluate,
    label_each,
    open_project,
    progress_bar,
    refuse_files,
    refuse_overwrite,
    report,
    tell,
)
from pointviewer.progress import Progress
from pointviewer.segmentation.catalog import find_model
from pointviewer.segmentation.parts.axes import poses_with

if TYPE_CHECKING:
    from pointviewer.segmentation.evaluation import FileScore
    from pointviewer.segmentation.mapped import MappedModel

_WAYS_ON = (
    ". Label it from a few dabs with Spread in the window, train a model with `pointviewer train`, "
    "or name one with --model, which always runs"
)
ModelOption = Annotated[
    str | None, typer.Option(help="A model file, or the name of a bundled model or a plug-in.")
]
LabelMapOption = Annotated[
    str | None, typer.Option("--label-map", help="The data's values and the model's, as in 0:1,1:2,2:3,3:4.")
]


@app.command("segment")
def segment_command(
    source: Annotated[Path, typer.Argument(metavar="FILE|FOLDER", help="The clouds to label.")],
    out: Annotated[Path, typer.Option(help="A cloud file, a .seg for the labels alone, or a folder.")],
    model: ModelOption = None,
    mapping: LabelMapOption = None,
    label_field: LabelFieldOption = None,
    up: UpOption = None,
    forward: ForwardOption = None,
    confidence: Annotated[bool, typer.Option("--confidence", help="Add a field of that name.")] = False,
    device: DeviceOption = Device.AUTO,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Label clouds with a model. What it writes counts as pre-labeled, never as ground truth."""
    from pointviewer.project.export import plan
    from pointviewer.segmentation.mapped import Misfit
    from pointviewer.segmentation.outputs import segment_file

    pairs, check = plan(source, out), partial(refuse_overwrite, force=force)
    for _, target in pairs:
        check(target)
    project = open_project(source, None, label_field)
    run = _mapped_model(model, [pairs[0][0].parent, project.folder], mapping, up, forward, device)

    def label(path: Path, target: Path, progress: Progress) -> dict[str, Any]:
        done = segment_file(run, project.scan(path), target, check, confidence, progress)
        for note in done.notes:
            tell(note)
        counts: dict[str, int] = {}
        for part in run.classes.classes:
            counts[part.name] = counts.get(part.name, 0) + int((done.labels == part.value).sum())
        about = {"points": len(done.labels), "parts": counts}
        return about | (_mean_scores([done.score], run) if done.score else {})

    results, refusals = label_each(
        pairs, label, lambda error: f"{error}{_WAYS_ON * isinstance(error, Misfit)}"
    )
    refuse_files(refusals, f"other files labeled: {len(results)}" * bool(results))
    lines = [
        f"{file['out']}: {file['points']:,} points" + (f", IoU {file['iou']:.1f}" if "iou" in file else "")
        for file in results
    ]
    report({"model": run.name, "device": run.model.device_label, "files": results}, "\n".join(lines), as_json)


@evaluate.command("parts")
def evaluate_command(
    dataset: DatasetArgument,
    split: Annotated[str, typer.Option(help="train, val, test or all.")] = "val",
    model: ModelOption = None,
    clicks: Annotated[int, typer.Option(min=0, max=100, help="Also score after simulated clicks.")] = 0,
    category: CategoryOption = None,
    mapping: LabelMapOption = None,
    label_field: LabelFieldOption = None,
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
    project = open_project(dataset, None, label_field)
    folders = [dataset, *dict.fromkeys(path.parent for path in project.paths)] if dataset.is_dir() else []
    run = _mapped_model(model, folders, mapping, up, forward, device)
    from pointviewer.segmentation.charts import Chart, draw_charts
    from pointviewer.segmentation.evaluation import evaluate_parts
    from pointviewer.segmentation.folder_jobs import write_scores_csv

    with progress_bar() as progress:
        scores = evaluate_parts(run, project, split, category, clicks, progress)
    means = _mean_scores(scores, run)
    curve = [
        means["iou"],
        *(100 * fmean(score.click_ious[click] for score in scores) for click in range(clicks)),
    ]
    if csv:
        write_scores_csv(csv, scores, run.model.classes)
    if picture:
        draw_charts(picture, Chart("IoU, %", "simulated clicks", range(clicks + 1), {run.model.name: curve}))
    lines = [
        f"{run.model.name} on {len(scores)} shapes ({split}): "
        f"IoU {curve[0]:.2f}, accuracy {means['accuracy']:.2f}",
        *(f"  {name}: {iou:.2f}" for name, iou in means["part_iou"].items()),
        *(f"IoU after click {click}: {curve[click]:.2f}" for click in range(1, clicks + 1)),
    ]
    about = {"model": run.model.name, "device": run.model.device_label, "split": split}
    report(about | {"shapes": len(scores)} | means | {"iou_by_clicks": curve}, "\n".join(lines), as_json)


def _mapped_model(
    name: str | None,
    folders: list[Path],
    mapping: str | None,
    up: str | None,
    forward: str | None,
    device: Device,
) -> "MappedModel":
    from pointviewer.segmentation import label_map

    poses_with(up, forward)
    classes = find_model(name).classes
    if mapping is None:
        values = label_map.load_mapping(classes, *folders)
    else:
        values = label_map.completed(label_map.parse_mapping(mapping), classes)
    from pointviewer.segmentation.loading import load_model
    from pointviewer.segmentation.mapped import MappedModel

    return MappedModel(load_model(name, device.value), values, up, forward, named=name is not None)


def _mean_scores(scores: list["FileScore"], run: "MappedModel") -> dict[str, Any]:
    names = [part.name for part in run.model.classes.classes]
    return {
        "iou": 100 * fmean(score.iou or 0 for score in scores),
        "accuracy": 100 * fmean(score.accuracy or 0 for score in scores),
        "part_iou": {
            name: 100 * fmean(score.part_ious[part] for score in scores) for part, name in enumerate(names)
        },
    }
