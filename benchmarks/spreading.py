"""Spread's speed, and, run as a command, its accuracy under simulated dabs.

python benchmarks/spreading.py LABELED_FILE [--dabs 30] [--seeds 5] [--unlabeled 0 ...] [--points 5000000]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from dabs import simulate_dabs
from maps import side_by_side, stacked
from measure import Row, median_seconds, peak_megabytes, tiled_scan

import pointviewer as pv
from pointviewer.segmentation.spread import learned, wide


def _hints(cloud: pv.PointCloud) -> dict[int, int]:
    """Thirty runs of fifty points, in three classes."""
    starts = np.linspace(0, len(cloud) - 50, 30, dtype=int).tolist()
    return {start + step: 1 + dab % 3 for dab, start in enumerate(starts) for step in range(50)}


def _first_round(cloud: pv.PointCloud) -> None:
    # A new cloud object has no features yet.
    pv.spread(pv.PointCloud(cloud.points, cloud.colors), _hints(cloud))


def run(data: Path) -> list[Row]:
    small, medium, large = (tiled_scan(data, count) for count in (200_000, 2_000_000, 20_000_000))
    further_round = partial(pv.spread, small, _hints(small))
    further_round()
    seconds, megabytes = [], []
    for cloud in (small, medium, large):
        timed = partial(median_seconds, partial(_first_round, cloud), repeats=1)
        megabytes.append(peak_megabytes(lambda timed=timed: seconds.append(timed())))
    town = side_by_side(pv.read(data / "files" / "airborne" / "town_77055_627755.laz"), 10_000_000)
    segment = partial(pv.load_model("airborne").predict, town)
    spreading, segmenting = (
        median_seconds(work, repeats=1) for work in (partial(pv.spread, town, _hints(town)), segment)
    )
    again = median_seconds(partial(pv.spread, town, _hints(town)))
    return [
        Row("Spread, 2M points", seconds[1], "200k points", seconds[0]),
        Row("Spread, 20M points", seconds[2], "2M points", seconds[1]),
        Row("Spread's memory with its result, 20M points", megabytes[2], "2M points", megabytes[1], "MB"),
        Row("Spread, a further round", median_seconds(further_round), "the first round", seconds[0]),
        Row("Spread on a wide map, 10M points of a town", spreading, "Segment", segmenting),
        Row("A further round there", again, "the first round", spreading),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Spread's mean IoU under simulated dabs.")
    parser.add_argument("file", type=Path, help="a labeled cloud, or a drive to stack ten frames of")
    parser.add_argument("--dabs", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=5, help="how many runs, seeded from 0 up")
    parser.add_argument("--unlabeled", type=int, nargs="+", default=[0], help="labels that are not scored")
    parser.add_argument("--scored", type=int, nargs="+", help="or the only ones that are")
    parser.add_argument("--features-of", type=Path, help="a scene model that has not seen the file")
    parser.add_argument("--points", type=int, help="lay copies side by side; those of a drive in a row")
    parser.add_argument("--plain", action="store_true", help="treat no cloud as a wide map")
    options = parser.parse_args()
    if options.plain:
        wide.MIN_REFINEMENT = np.inf
    if options.features_of:
        learned.bundled_model = lambda _: pv.load_model(options.features_of)
    is_drive = options.file.is_dir()
    cloud = stacked(options.file) if is_drive else pv.read(options.file)
    if options.points:
        cloud = side_by_side(cloud, options.points, is_drive)
    if options.scored:
        options.unlabeled = np.setdiff1d(cloud.labels, options.scored).tolist()
    curves = []
    for seed in range(options.seeds):
        rounds = list(simulate_dabs(cloud, options.dabs, seed, options.unlabeled))
        curves.append([100 * np.mean(list(ious.values())) for ious in rounds])
        classes = ", ".join(f"{value}: {100 * iou:.0f}" for value, iou in rounds[-1].items())
        print(f"seed {seed}: {curves[-1][-1]:.1f} ({classes})", flush=True)
    for dabs in sorted({*range(10, options.dabs, 10), options.dabs}):
        print(f"mean IoU after {dabs} dabs: {np.mean(curves, axis=0)[dabs - 1]:.1f}")


if __name__ == "__main__":
    main()
