"""How Segment and Smart fix grow with the cloud."""

from functools import partial
from pathlib import Path

from measure import Row, median_seconds, peak_megabytes, tiled_scan

import pointviewer as pv
from pointviewer.segmentation.dataset import find_splits
from pointviewer.segmentation.parts.model import Model


def first_prediction(model: Model, cloud: pv.PointCloud) -> None:
    model._last = None  # or a repeat would reuse it
    model.predict(cloud)


def run(data: Path) -> list[Row]:
    clouds = {"200k": 200_000, "2M": 2_000_000, "20M": 20_000_000}
    clouds = {size: tiled_scan(data, count) for size, count in clouds.items()}
    model, seconds, megabytes = pv.load_model(device="cpu"), {}, {}
    for size, cloud in clouds.items():
        work = partial(first_prediction, model, cloud)
        megabytes[size] = peak_megabytes(work)
        seconds[size] = median_seconds(work, 1 if size == "20M" else 3)
    plane = pv.read(find_splits(data / "parts" / "airplane")["val"][0])
    predicting = median_seconds(partial(first_prediction, model, plane), 9)
    return [
        Row("Segment, 2M points", seconds["2M"], "200k points", seconds["200k"]),
        Row("Segment, 20M points", seconds["20M"], "2M points", seconds["2M"]),
        Row("Segment's memory with its result, 20M", megabytes["20M"], "2M points", megabytes["2M"], "MB"),
        Row(
            "Smart fix on an airplane that is segmented",
            median_seconds(lambda: model.predict(plane, {0: 1}), 9),
            "Segment",
            predicting,
        ),
    ]
