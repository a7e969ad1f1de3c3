"""How well one click on a floor levels a scan: `python benchmarks/leveling.py DATA`.

The reference is the least-squares plane of all points labeled table or road; clicks are random ones of those.
"""

import sys
from pathlib import Path

import numpy as np

import pointviewer as pv
from pointviewer.geometry.blocks import build_index
from pointviewer.geometry.level import fit_floor

_TABLE, _ROAD = 1, 40
_CLICKS_A_SCAN = 10


def errors_in_degrees(path: Path, floor_class: int) -> list[float]:
    """NaN for a click that was refused."""
    cloud = pv.read(path)
    index = build_index(cloud)
    ranks = np.flatnonzero(cloud.labels[index.rows] == floor_class)
    reference = np.linalg.eigh(np.cov(index.positions[ranks].T))[1][:, 0]
    planes = (fit_floor(index, rank) for rank in np.random.default_rng(0).choice(ranks, _CLICKS_A_SCAN))
    return [np.degrees(np.arccos(min(1, abs(plane[1] @ reference)))) if plane else np.nan for plane in planes]


if __name__ == "__main__":
    scenes = Path(sys.argv[1]) / "scenes"
    for name, pattern, value in (
        ("tabletops", "tabletop/*.ply", _TABLE),
        ("streets", "kitti/sequences/*/velodyne/000000.bin", _ROAD),
    ):
        errors = np.concatenate([errors_in_degrees(path, value) for path in sorted(scenes.glob(pattern))])
        median, worst = np.nanquantile(errors, [0.5, 0.95])
        refused = np.isnan(errors).sum()
        print(
            f"{name}: {len(errors)} clicks, {refused} refused; median {median:.2f}°, 95% within {worst:.2f}°"
        )
