"""PointNet's speed beside its plain layers, and, run as a command, more scores of the part models.

python benchmarks/parts.py DATA    the validation airplanes without PointNet's sampling, and in the 24 poses
"""

import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from measure import Row, median_seconds, tiled_scan
from plain_pointnet import plain_forward
from segmenting import first_prediction

import pointviewer as pv
from pointviewer.segmentation import scores
from pointviewer.segmentation.catalog import PART_NAMES, part_design
from pointviewer.segmentation.dataset import find_splits
from pointviewer.segmentation.parts import pointnet
from pointviewer.segmentation.parts.axes import POSES, turn_from
from pointviewer.segmentation.parts.model import Model
from pointviewer.segmentation.parts.shapes import Frame


@torch.inference_mode()
def plain_labels(model: Model, cloud: pv.PointCloud, pooled: slice = slice(None)) -> np.ndarray:
    points = torch.from_numpy(Frame.around(cloud).normalize(cloud.points))[None]
    logits = plain_forward(model.modules.network, points, pooled)[0]
    return np.array(model.classes.values)[logits.argmax(dim=1)]


def run(data: Path) -> list[Row]:
    cloud, model = tiled_scan(data, 100_000), pv.load_model("airplane-pointnet", "cpu")
    sample_size = 2 * part_design(model.info).points
    with patch.object(pointnet, "fast_dtype", lambda device: torch.float32):
        ours = median_seconds(partial(first_prediction, model, cloud), 5)
    sampled = median_seconds(
        partial(plain_labels, model, cloud, slice(None, None, len(cloud) // sample_size))
    )
    whole = median_seconds(partial(plain_labels, model, cloud))
    return [
        Row("PointNet, 100k points, float32", ours, "its plain layers, pooling as many points", sampled),
        Row(f"The plain layers, pooling {sample_size} points", sampled, "pooling all", whole),
    ]


def mean_shape_iou(shapes: list[pv.PointCloud], predictions: list[np.ndarray]) -> float:
    """Of shapes with the parts 1 to 4, in percent."""
    pairs = zip(shapes, predictions, strict=True)
    matrices = (scores.confusion(shape.labels, labels, [1, 2, 3, 4]) for shape, labels in pairs)
    return 100 * float(np.mean([*map(scores.shape_iou, matrices)]))


def main(data: Path) -> None:
    planes = [pv.read(path) for path in find_splits(data / "parts" / "airplane")["val"]]
    plain = [*map(partial(plain_labels, pv.load_model("airplane-pointnet", "cpu")), planes)]
    print(f"PointNet, pooling all points: IoU {mean_shape_iou(planes, plain):.2f}", flush=True)
    turned = [
        pv.PointCloud(plane.points @ turn_from(*POSES[place % 24]).T) for place, plane in enumerate(planes)
    ]
    for model in map(pv.load_model, PART_NAMES):
        iou = mean_shape_iou(planes, [model.predict(plane).labels for plane in turned])
        print(f"{model.name}, turned: IoU {iou:.2f}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
