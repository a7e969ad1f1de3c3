"""A click of the Object tool, in a large cloud beside a small one."""

from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from measure import Row, median_seconds, tiled_scan

import pointviewer as pv
from pointviewer.geometry.blocks import build_index
from pointviewer.segmentation.objects.finder import ObjectFinder


def click_seconds(cloud: pv.PointCloud) -> dict[str, float]:
    first, *others = np.random.default_rng(0).integers(len(cloud), size=10).tolist()
    near = np.linalg.norm(cloud.points[:200_000] - cloud.points[1000], axis=1).argsort()
    select, index = partial(pv.select_object, cloud), build_index(cloud)
    finder = ObjectFinder(index.positions, cloud.colors[index.rows], index)
    return {
        "The first click, in the window": median_seconds(partial(finder.find, [first]), 1),
        "The first click, from Python": median_seconds(partial(select, [first]), 1),
        "A click on another object": median(median_seconds(partial(select, [row]), 1) for row in others),
        "The fifth click on an object": median_seconds(
            partial(select, near[[0, 2000, 4000]], near[[1000, 6000]]), 5
        ),
    }


def run(data: Path) -> list[Row]:
    pv.select_object(tiled_scan(data, 10_000), [0])  # loads the network
    small, large = (click_seconds(tiled_scan(data, count)) for count in (200_000, 20_000_000))
    return [Row(f"{work}, 20M points", large[work], "200k points", small[work]) for work in large]
