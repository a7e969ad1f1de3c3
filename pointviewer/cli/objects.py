"""The commands around objects: evaluate objects."""

from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

from pointviewer.cli.app import Device, JsonOption, evaluate, progress_bar, report


@evaluate.command("objects")
def evaluate_command(
    dataset: Annotated[
        Path, typer.Argument(help="Clouds with object ids, a sequence, or a folder of those.")
    ],
    clicks: Annotated[int, typer.Option(min=1, max=100, help="Simulated clicks an object.")] = 5,
    min_points: Annotated[int, typer.Option(min=1, help="Leave out smaller objects.")] = 50,
    per_cloud: Annotated[int, typer.Option(min=1, help="Score at most so many objects a cloud.")] = 12,
    device: Annotated[Device, typer.Option(help="Has no effect: clicks run on the CPU.")] = Device.AUTO,
    as_json: JsonOption = False,
) -> None:
    """Score the Object tool against reviewed object ids. IoU is the mean over the objects, in percent."""
    from pointviewer.segmentation.objects.evaluation import evaluate_objects

    with progress_bar() as progress:
        scores = evaluate_objects(dataset, clicks, min_points, per_cloud, progress)
    curve = [100 * fmean(ious) for ious in zip(*(score.ious for score in scores), strict=True)]
    clouds = len({score.path for score in scores})
    lines = [f"{len(scores)} objects in {clouds} clouds"]
    lines += [f"IoU after click {click}: {iou:.2f}" for click, iou in enumerate(curve, 1)]
    each_object = [
        {"file": str(score.path), "id": score.id, "points": score.points}
        | {"iou_by_clicks": [100 * iou for iou in score.ious]}
        for score in scores
    ]
    result = {"clouds": clouds, "objects": len(scores), "iou_by_clicks": curve, "scores": each_object}
    report(result, "\n".join(lines), as_json)
