"""PointNet beside its plain forward pass, and how Segment and Smart fix grow with the cloud.

python benchmarks/segmenting.py DATA    validation IoU of the plain pass, and in each of the 24 poses in turn
"""

import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from measure import Row, median_seconds, peak_megabytes, tiled_scan
from plain_pointnet import plain_forward

import pointviewer as pv
from pointviewer.segmentation import scores
from pointviewer.segmentation.catalog import PART_NAMES
from pointviewer.segmentation.dataset import find_splits
from pointviewer.segmentation.parts import pointnet
from pointviewer.segmentation.parts.axes import POSES, turn_from
from pointviewer.segmentation.parts.model import Model
from pointviewer.segmentation.parts.shapes import Frame


@torch.inference_mode()
def plain_labels(model: Model, cloud: pv.PointCloud) -> np.ndarray:
    points = torch.from_numpy(Frame.around(cloud).normalize(cloud.points))[None]
    return np.array(model.classes.values)[plain_forward(model.modules.network, points)[0].argmax(dim=1)]


def first_prediction(model: Model, cloud: pv.PointCloud) -> None:
    model._last = None  # or a repeat would reuse it
    model.predict(cloud)


def run(data: Path) -> list[Row]:
    clouds = {"200k": 200_000, "2M": 2_000_000, "20M": 20_000_000}
    clouds = {size: tiled_scan(data, count) for size, count in clouds.items()}
    model = pv.load_model("airplane-pointnet", "cpu")
    with patch.object(pointnet, "fast_dtype", lambda device: torch.float32):
        ours = median_seconds(partial(first_prediction, model, clouds["200k"]), 5)
    plain = median_seconds(partial(plain_labels, model, clouds["200k"]))
    rows = [Row("PointNet, 200k points, float32", ours, "the plain forward pass", plain)]

    model, seconds, megabytes = pv.load_model(device="cpu"), {}, {}
    for size, cloud in clouds.items():
        work = partial(first_prediction, model, cloud)
        megabytes[size] = peak_megabytes(work)
        seconds[size] = median_seconds(work, 1 if size == "20M" else 3)
    plane = pv.read(find_splits(data / "parts" / "airplane")["val"][0])
    predicting = median_seconds(partial(first_prediction, model, plane), 9)
    return [
        *rows,
        Row("Segment, 2M points", seconds["2M"], "200k points", seconds["200k"]),
        Row("Segment, 20M points", seconds["20M"], "2M points", seconds["2M"]),
        Row("Segment's memory with its result, 20M", megabytes["20M"], "2M points", megabytes["2M"], "MB"),
        Row(
            "Smart fix, an airplane",
            median_seconds(lambda: model.predict(plane, {0: 1}), 9),
            "Segment",
            predicting,
        ),
    ]


def main(data: Path) -> None:
    planes = [pv.read(path) for path in find_splits(data / "parts" / "airplane")["val"]]

    def tell(title: str, predictions: list[np.ndarray]) -> None:
        pairs = zip(planes, predictions, strict=True)
        ious = [
            scores.shape_iou(scores.confusion(plane.labels, labels, [1, 2, 3, 4])) for plane, labels in pairs
        ]
        print(f"{title}: IoU {100 * np.mean(ious):.2f}", flush=True)

    tell("the plain pass", [*map(partial(plain_labels, pv.load_model("airplane-pointnet", "cpu")), planes)])
    turned = [
        pv.PointCloud(plane.points @ turn_from(*POSES[place % 24]).T) for place, plane in enumerate(planes)
    ]
    for model in map(pv.load_model, PART_NAMES):
        tell(f"{model.name}, turned", [model.predict(each).labels for each in turned])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
