"""Writes the scenes that the object model is trained and validated on, as PLY files with object ids.

python recipes/objects/make_scenes.py DATA OUT

OUT/train/KIND and OUT/val/KIND share no place and no seed. Files that exist are kept.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import solids
import things
from outdoors import street, town
from rooms import room
from scipy import ndimage
from sensors import Scan
from tabletops import tabletop

import pointviewer as pv

# Each simulator, and how many scenes it makes for training.
SIMULATORS = {"rooms": (room, 400), "tables": (tabletop, 700), "streets": (street, 140), "towns": (town, 85)}
VALIDATION_SCENES = 12
VALIDATION_SEQUENCES = ("05", "06")
# Neighbors in the numbering show the same things rearranged, so whole runs are held out.
VALIDATION_TABLETOPS = (*range(6, 9), *range(14, 17), *range(23, 26), *range(30, 33), *range(42, 45))


def write(path: Path, points: np.ndarray, colors: np.ndarray | None, owners: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    ids = np.unique(np.r_[0, owners], return_inverse=True)[1][1:].astype(np.uint16)
    pv.write(path, pv.PointCloud(points, colors, instances=ids))


def buildings_and_trees(cloud: pv.PointCloud) -> np.ndarray:
    """Ids for an airborne tile's connected buildings, and for the trees that stand alone."""
    owners = np.zeros(len(cloud), np.int64)
    cell = max(0.5, 1.5 * (np.ptp(cloud.points[:, :2], axis=0).prod() / len(cloud)) ** 0.5)
    cells = ((cloud.points[:, :2] - cloud.points[:, :2].min(0)) / cell).astype(int)
    for value, widest in ((6, np.inf), (5, 14)):
        members = cloud.labels == value
        plan = np.zeros(cells.max(0) + 1, bool)
        plan[*cells[members].T] = True
        patches = ndimage.label(plan, np.ones((3, 3)))[0]
        widths = [max(span.stop - span.start for span in spans) for spans in ndimage.find_objects(patches)]
        ids = patches[*cells[members].T]
        owners[members] = (2 * ids + value % 2) * (cell * np.r_[0, widths][ids] < widest)
    return owners


def real_scenes(data: Path) -> Iterator[tuple[str, pv.PointCloud, np.ndarray]]:
    for path in sorted(data.glob("scenes/tabletop/*.ply")):
        split = "val" if int(path.stem.removeprefix("learn")) in VALIDATION_TABLETOPS else "train"
        cloud = pv.read(path)
        yield f"{split}/osd/{path.stem}", cloud, cloud.instances
    for path in sorted(data.glob("files/airborne/*.laz")):
        cloud = pv.read(path)
        split = "val" if path.stem.startswith(("amsterdam", "country_0382")) else "train"
        cloud.points -= cloud.points.min(axis=0)
        cloud.colors = None
        yield f"{split}/airborne/{path.stem}", cloud, buildings_and_trees(cloud)
    for path in sorted(data.glob("scenes/*/sequences/*/velodyne/*.bin")):
        source, sequence, frame = path.parts[-5], path.parts[-3], int(path.stem)
        split = "val" if source == "kitti" and sequence in VALIDATION_SEQUENCES else "train"
        if (split == "train" or frame in (0, 9)) and (source == "kitti" or frame % 3 == 0):
            cloud = pv.read(path)
            ids = cloud.instances.astype(np.int64)
            yield f"{split}/{source}/{sequence}_{frame}", cloud, (ids << 16 | cloud.labels) * (ids > 0)


def main(data: Path, out: Path) -> None:
    for name, cloud, owners in real_scenes(data):
        if not (out / f"{name}.ply").exists():
            write(out / f"{name}.ply", cloud.points, cloud.colors, owners)
    for category in ("chair", "vase"):
        things.shape_files[category] = sorted(data.glob(f"parts/{category}/train_data/*/*"))
    jobs = [
        (number / total, split, kind, number)
        for kind, (_, total) in SIMULATORS.items()
        for split, count in (("val", VALIDATION_SCENES), ("train", total))
        for number in range(count)
    ]
    for _, split, kind, number in sorted(jobs):
        path = out / split / kind / f"{number}.ply"
        if not path.exists():
            solids.seed(number, list(SIMULATORS).index(kind), split == "val")
            scan: Scan = SIMULATORS[kind][0]()
            colors = scan.colors + solids.rng.normal(0, 0.008, scan.colors.shape)
            write(path, scan.points, (colors.clip(0, 1) * 255).astype(np.uint8), scan.owners)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
