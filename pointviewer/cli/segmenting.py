"""The commands that run a model: segment, evaluate parts and evaluate scene."""

from collections.abc import Sequence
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
    ResumeOption,
    SceneDatasetArgument,
    SchedulerOption,
    UpOption,
    WorkersOption,
    app,
    evaluate,
    open_project,
    progress_bar,
    refuse_overwrite,
    report,
    tell,
    write_copies,
)
from pointviewer.segmentation.catalog import AnyInfo, find_model, usual_models

if TYPE_CHECKING:
    from pointviewer.folders.models import ModelChoice
    from pointviewer.project.project import Project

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
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    resume: ResumeOption = False,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Label clouds with a model. What it writes counts as pre-labeled, never as ground truth."""
    from pointviewer.folders.copies import Copying
    from pointviewer.folders.models import SegmentJob
    from pointviewer.folders.staffing import Staff
    from pointviewer.project.export import plan

    def line(file: dict[str, Any]) -> str:
        score = f", IoU {file['iou']:.1f}" if "iou" in file else ""
        return f"{file['out']}: {file['points']:,} points by {file['model']}{score}"

    def summed_up(files: list[dict[str, Any]]) -> dict[str, Any]:
        usual = {key: mode(file[key] for file in files) if files else None for key in ("model", "device")}
        return usual | {"files": files}

    project = open_project(source, None, label_field)
    choices = _choices(
        [model] if model else usual_models(), mapping, plan(source, out)[0][0].parent, project.folder
    )
    job = SegmentJob(project, up, choices, bool(model), forward, device.value, confidence)
    copying = Copying(job, source, out, Staff(workers, scheduler), force, resume)
    write_copies(copying, copying.plan(), ("file", "out"), line, as_json, summed_up)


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
    from pointviewer.folders.models import ModelJob

    choices = _choices([model], mapping, *_folders_of(dataset, project))
    run = ModelJob(project, up, choices, True, forward, device.value).model()
    from pointviewer.segmentation.charts import Chart, draw_charts
    from pointviewer.segmentation.evaluation import evaluate_parts
    from pointviewer.segmentation.score_tables import mean_scores, write_scores_csv

    with progress_bar() as progress:
        scores = evaluate_parts(run, project, split, category, clicks, progress)
    means = mean_scores(scores, run.model.classes)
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
    from pointviewer.folders.models import ModelJob
    from pointviewer.segmentation.dataset import find_splits
    from pointviewer.segmentation.scenes.evaluation import evaluate_scene

    first, project = next(iter(find_splits(dataset).values()))[0], open_project(dataset, None, label_field)
    models = [model] if model else [info for info in usual_models() if info.is_for_scenes]
    choices = _choices(models, mapping, *_folders_of(dataset, project))
    job = ModelJob(project, up, choices, bool(model), None, device.value)
    run = job.model() if model else job.model_for(project.scan(first).load().cloud)[0]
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


def _choices(
    models: Sequence[AnyInfo | str | None], mapping: str | None, *folders: Path
) -> list["ModelChoice"]:
    """Each model with the label map that is given, or else with the one that is stored for it."""
    from pointviewer.folders.models import ModelChoice
    from pointviewer.segmentation.label_map import completed, load_mapping, parse_mapping

    def choice(info: AnyInfo) -> ModelChoice:
        if mapping is None:
            return ModelChoice(info.reference, load_mapping(info.classes, *folders))
        return ModelChoice(info.reference, completed(parse_mapping(mapping), info.classes))

    return [choice(model if isinstance(model, AnyInfo) else find_model(model)) for model in models]
