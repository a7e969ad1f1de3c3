"""The commands that run a model: segment, evaluate parts and evaluate scene."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from statistics import fmean, mode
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
    SceneDatasetArgument,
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
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress
from pointviewer.segmentation.catalog import AnyInfo, find_model, usual_models
from pointviewer.segmentation.parts.axes import poses_with

if TYPE_CHECKING:
    from pointviewer.project.project import Project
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
    from pointviewer.segmentation.outputs import segment_file

    pairs, check = plan(source, out), partial(refuse_overwrite, force=force)
    for _, target in pairs:
        check(target)
    project = open_project(source, None, label_field)
    folders = [pairs[0][0].parent, project.folder]
    model_for = _model_chooser(
        model, usual_models(), partial(_mapped_model, folders, mapping, up, forward, device)
    )

    def label(path: Path, target: Path, progress: Progress) -> dict[str, Any]:
        scan = project.scan(path).load()
        run = model_for(scan.cloud)
        done = segment_file(run, scan, target, check, confidence, progress)
        for note in done.notes:
            tell(note)
        counts: dict[str, int] = {}
        for part in run.classes.classes:
            counts[part.name] = counts.get(part.name, 0) + done.count(part.value)
        about = {
            "model": run.name,
            "device": run.model.device_label,
            "points": len(done.labels),
            "parts": counts,
        }
        return about | (_mean_scores([done.score], run) if done.score else {})

    results, refusals = label_each(pairs, label)
    refuse_files(refusals, f"other files labeled: {len(results)}" * bool(results))
    lines = [
        f"{file['out']}: {file['points']:,} points by {file['model']}"
        + (f", IoU {file['iou']:.1f}" if "iou" in file else "")
        for file in results
    ]
    about = {key: mode(file[key] for file in results) for key in ("model", "device")}
    report(about | {"files": results}, "\n".join(lines), as_json)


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
    run = _mapped_model(_folders_of(dataset, project), mapping, up, forward, device, model)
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


@evaluate.command("scene")
def evaluate_scene_command(
    dataset: SceneDatasetArgument,
    model: ModelOption = None,
    mapping: LabelMapOption = None,
    label_field: LabelFieldOption = None,
    up: UpOption = None,
    device: DeviceOption = Device.AUTO,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Score a model against reviewed labels. IoU is over all points together, in percent."""
    from pointviewer.segmentation.dataset import find_splits
    from pointviewer.segmentation.scenes.evaluation import evaluate_scene

    first, project = next(iter(find_splits(dataset).values()))[0], open_project(dataset, None, label_field)
    load = partial(_mapped_model, _folders_of(dataset, project), mapping, up, None, device)
    for_scenes = [info for info in usual_models() if info.is_for_scenes]
    run = load(model) if model else _model_chooser(None, for_scenes, load)(project.scan(first).load().cloud)
    with progress_bar() as progress:
        scores = evaluate_scene(run, project, progress, dataset if dataset.is_file() else None)
    if scores.is_training_data:
        tell(f"{run.name} was trained on these files, so this is no validation.")
    by_class, coarse = (
        {name: 100 * iou for name, iou in ious.items()} for ious in (scores.class_ious, scores.coarse_ious)
    )
    result: dict[str, Any] = {
        "model": run.name,
        "device": run.model.device_label,
        "files": [*map(str, scores.paths)],
        "is_training_data": scores.is_training_data,
        "iou": 100 * scores.iou,
        "accuracy": 100 * scores.accuracy,
        "class_iou": by_class,
        "coarse_iou": fmean(coarse.values()) if coarse else None,
    }
    lines = [
        f"{run.name}: IoU {result['iou']:.2f}, accuracy {result['accuracy']:.2f}; "
        f"files scored: {len(scores.paths)}",
        *(f"  {name}: {iou:.2f}" for name, iou in by_class.items()),
        *[f"IoU over {', '.join(coarse)}: {result['coarse_iou'] or 0:.2f}"] * bool(coarse),
    ]
    report(result, "\n".join(lines), as_json)


def _folders_of(dataset: Path, project: "Project") -> list[Path]:
    return (
        [dataset, *dict.fromkeys(path.parent for path in project.paths)]
        if dataset.is_dir()
        else [dataset.parent]
    )


def _model_chooser(
    name: str | None, usual: list[AnyInfo], load: Callable[[str], "MappedModel"]
) -> Callable[[PointCloud], "MappedModel"]:
    """Gives the named model for any cloud, or else the first of the `usual` ones that fits it."""
    from pointviewer.segmentation.mapped import first_fitting

    names, load = [name] if name else [info.name for info in usual], cache(load)
    first = load(names[0])  # a bad option is refused once, and not for each file

    def model_for(cloud: PointCloud) -> "MappedModel":
        if run := first if name else first_fitting(map(load, names), cloud):
            return run
        raise PointViewerError(f"{cloud.name}: does not fit a bundled model ({', '.join(names)}){_WAYS_ON}")

    return model_for


def _mapped_model(
    folders: list[Path],
    mapping: str | None,
    up: str | None,
    forward: str | None,
    device: Device,
    name: str | None,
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

    return MappedModel(load_model(name, device.value), values, up, forward)


def _mean_scores(scores: list["FileScore"], run: "MappedModel") -> dict[str, Any]:
    names = [part.name for part in run.model.classes.classes]
    return {
        "iou": 100 * fmean(score.iou or 0 for score in scores),
        "accuracy": 100 * fmean(score.accuracy or 0 for score in scores),
        "part_iou": {
            name: 100 * fmean(score.part_ious[part] for score in scores) for part, name in enumerate(names)
        },
    }
