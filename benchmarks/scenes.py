"""The scene network's speed, and, run as a command, what a user's teaching and clicking gain.

python benchmarks/scenes.py DATA AIRBORNE [teach|dabs|carry|fix ...]

AIRBORNE is the model of `recipes/scenes/train.py airborne --hold-out`, which has not seen the scored tiles.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from maps import side_by_side
from measure import Row, median_seconds

import pointviewer as pv
from pointviewer.geometry.neighbors import kd_tree
from pointviewer.segmentation import scores
from pointviewer.segmentation.label_map import translated
from pointviewer.segmentation.parts.settings import TrainingSettings
from pointviewer.segmentation.scenes.evaluation import KITTI_GROUPS
from pointviewer.segmentation.scenes.training import train_scene
from pointviewer.segmentation.spread import lesson_of

STREET_VALUES = [10, 40, 48, 50, 51, 70, 72, 80]


def run(data: Path) -> list[Row]:
    model = pv.load_model("airborne", "cpu")
    town, country = (
        pv.read(next(data.glob(f"files/airborne/{name}*"))) for name in ("town_77060_627760", "country_0300")
    )

    def seconds(cloud: pv.PointCloud, repeats: int = 1) -> float:
        return median_seconds(lambda: (model.forget(), model.predict(cloud)), repeats)

    tile, clicks = seconds(town, 3), iter(np.random.default_rng(0).integers(len(town), size=5).tolist())
    fix = median_seconds(lambda: model.predict(town, {next(clicks): 6}), 5)
    million, sparse = seconds(side_by_side(town, 10**6)), seconds(side_by_side(country, 10**6))
    return [
        Row("Segment, 1M points of a town", million),
        Row("Segment, 1M points at 0.3 a square meter", sparse, "the town", million),
        Row("Segment, 5M points of a town", seconds(side_by_side(town, 5 * 10**6)), "1M points", million),
        Row(f"Smart fix on a segmented tile of {len(town):,} points", fix, "Segment", tile),
    ]


def mean_iou(truth: np.ndarray, labels: np.ndarray, values: list[int]) -> float:
    labels = np.where(np.isin(labels, values), labels, -1)
    known = np.isin(truth, values)
    return 100 * float(
        np.nanmean(scores.class_ious(scores.confusion(truth[known], labels[known], [*values, -1])))
    )


def dabbed(cloud: pv.PointCloud, dabs: int) -> np.ndarray:
    """The rows of so many dabs of each class, at random places."""
    tree, random, rows = kd_tree(cloud.points), np.random.default_rng(0), []
    for value in np.unique(cloud.labels):
        around = tree.query(random.choice(cloud.points[cloud.labels == value], dabs), 50)[1].ravel()
        rows.append(around[cloud.labels[around] == value])
    return np.unique(np.concatenate(rows))


def in_largest_error(points: np.ndarray, is_right: np.ndarray) -> int:
    """The wrong point with the most wrong ones around it. In a scene, the deepest error is some far stray."""
    wrong = np.flatnonzero(~is_right)
    probes = wrong[:: 1 + len(wrong) // 500]
    return probes[(~is_right)[kd_tree(points).query(points[probes], 1000)[1]].sum(axis=1).argmax()]


def main(data: Path, airborne: Path, names: list[str]) -> None:
    dutch = [pv.read(path) for path in sorted(data.glob("files/airborne/amsterdam*"))]
    for name in {"teach", "dabs"} & {*names}:
        for tile, neighbor in (dutch, dutch[::-1]):
            with tempfile.TemporaryDirectory() as folder:
                rows = dabbed(tile, 10) if name == "dabs" else np.arange(len(tile))
                labels = np.zeros_like(tile.labels)
                labels[rows] = tile.labels[rows]
                pv.write(Path(folder, "tile.laz"), replace(tile, labels=labels))
                out = Path(folder, "taught.safetensors")
                train_scene(
                    Path(folder),
                    out,
                    TrainingSettings(start_from=airborne, minutes=2 if name == "teach" else 0.5),
                )
                iou = mean_iou(neighbor.labels, pv.load_model(out).predict(neighbor).labels, [1, 2, 6])
            print(f"{name}: from {tile.name} to its neighbor, IoU {iou:.1f}", flush=True)
    if "carry" in names:
        from pointviewer.segmentation.spread import learned

        learned.bundled_model = lambda _: pv.load_model(airborne)
        for tile, neighbor in (dutch, dutch[::-1]):
            rows = dabbed(tile, 10)
            labels = pv.spread(neighbor, {}, lessons=[lesson_of(tile, (rows, tile.labels[rows]))]).labels
            print(f"carry: Spread from {tile.name}, IoU {mean_iou(neighbor.labels, labels, [1, 2, 6]):.1f}")
    if "fix" in names:
        streets = [
            pv.read(path) for path in sorted(data.glob("scenes/kitti/sequences/0[56]/velodyne/*0[09].bin"))
        ]
        for model, clouds, values, groups in (
            (pv.load_model(airborne), dutch, [1, 2, 6], dict.fromkeys((3, 4, 5), 1)),
            (pv.load_model("street"), streets, STREET_VALUES, KITTI_GROUPS),
        ):
            curves = []
            for cloud in clouds:
                truth, hints, curve = translated(cloud.labels, groups), {}, []
                scored = np.flatnonzero(np.isin(truth, values))
                for _ in range(11):
                    labels = translated(model.predict(cloud, hints).labels, groups)
                    curve.append(mean_iou(truth, labels, values))
                    row = int(scored[in_largest_error(cloud.points[scored], (labels == truth)[scored])])
                    hints[row] = int(truth[row])
                curves.append(curve)
            print(
                f"fix: {model.name} after 0, 1, 5 and 10 clicks:",
                np.mean(curves, axis=0)[[0, 1, 5, 10]].round(1),
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or ["teach", "dabs", "carry", "fix"])
