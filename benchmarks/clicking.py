"""A click of the Object tool in small and large clouds, beside segmenting two airplanes."""

from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from measure import Row, median_seconds, tiled_scan
from segmenting import first_prediction

import pointviewer as pv
from pointviewer.geometry.blocks import build_index
from pointviewer.segmentation.dataset import find_splits
from pointviewer.segmentation.objects.finder import ObjectFinder


def run(data: Path) -> list[Row]:
    plane = pv.read(find_splits(data / "parts" / "airplane")["val"][0])
    two_planes = 2 * median_seconds(partial(first_prediction, pv.load_model(device="cpu"), plane), 9)
    pv.select_object(plane, [0])  # loads the network
    seconds = {}
    for size, count in {"200k": 200_000, "20M": 20_000_000}.items():
        cloud = tiled_scan(data, count)
        first, *others = np.random.default_rng(0).integers(count, size=10).tolist()
        select = partial(pv.select_object, cloud)
        seconds[f"The first click in {size} points"] = median_seconds(partial(select, [first]), 1)
        seconds[f"A click on another object, {size}"] = median(
            median_seconds(partial(select, [click]), 1) for click in others
        )
        near = np.linalg.norm(cloud.points[:200_000] - cloud.points[1000], axis=1).argsort()
        five_clicks = partial(select, near[[0, 2000, 4000]], near[[1000, 6000]])
        seconds[f"The fifth click on an object, {size}"] = median_seconds(five_clicks, 5)
    index = build_index(cloud)
    finder = ObjectFinder(index.positions, cloud.colors[index.rows], index)
    seconds["The first click in the window, 20M"] = median_seconds(partial(finder.find, [first]), 1)
    return [Row(work, ours, "segmenting two airplanes", two_planes) for work, ours in seconds.items()]
