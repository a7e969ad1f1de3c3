"""Trains the bundled scene models.

PYTHONPATH=recipes/objects:scripts python recipes/scenes/train.py KIND DATA WORK OUT --minutes M

Simulated scans are kept in WORK. A run that was stopped goes on from its checkpoint.
"""

import argparse
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import solids
import torch

import pointviewer as pv
from pointviewer.progress import silent
from pointviewer.project.classes import ClassSet, LabelClass
from pointviewer.project.presets import ASPRS, SEMANTIC_KITTI
from pointviewer.segmentation.parts.settings import checkpoint_path
from pointviewer.segmentation.parts.shapes import shape_checksum
from pointviewer.segmentation.scenes.crops import Example, Variation
from pointviewer.segmentation.scenes.design import SceneDesign
from pointviewer.segmentation.scenes.network import SceneNetwork, load_network
from pointviewer.segmentation.scenes.scene import COLOR, scene_of
from pointviewer.segmentation.scenes.trainer import SceneRun
from pointviewer.training.devices import Device

AIRBORNE = SceneDesign(
    ClassSet((LabelClass(1, "other", "#a9b1ba"), *map(ASPRS.get, range(2, 7)))), 0.25, ("airborne",)
)
STREET = SceneDesign(
    ClassSet(tuple(map(SEMANTIC_KITTI.get, (10, 30, 40, 48, 50, 51, 70, 72, 80)))), 0.125, ("street",)
)
# For each label of a data set, the model's classes of which it is one.
Meanings = dict[int, tuple[int, ...]]
IGN: Meanings = {value: (value,) for value in range(1, 7)} | {9: (2,), 17: (1, 2)}
AHN: Meanings = {1: (1, 3, 4, 5), 2: (2,), 6: (6,)}
KITTI: Meanings = {value: (value,) for value in STREET.classes.values} | {
    **dict.fromkeys((13, 18, 252, 257, 258), (10,)),
    **dict.fromkeys((31, 32, 253, 254, 255), (30,)),
    **{44: (40,), 60: (40,), 49: (40, 48, 72), 52: (50, 51), 71: (70,), 81: (80,)},
}
PANDASET: Meanings = {
    **dict.fromkeys((7, 8, 9, 10), (40,)),
    **dict.fromkeys((13, 14, 15, 17, 18, 19), (10,)),
    **{
        5: (70,),
        6: (48, 72),
        11: (48,),
        12: (40, 48),
        30: (30,),
        31: (30,),
        36: (80,),
        41: (50,),
        42: (50, 51, 80),
    },
}


class Collection:
    """The examples of a run."""

    def __init__(self, design: SceneDesign) -> None:
        self.design = design
        self.examples: list[Example] = []
        self.validation: list[Example] = []
        self.alternatives: list[list[int]] = []
        self.digests: set[int] = set()

    def example(self, cloud: pv.PointCloud, meanings: Meanings, voxel: float) -> Example:
        scene, rows, _ = scene_of(cloud, voxel)
        # Too few of the files have color for a network to learn what it means.
        scene.measured[:, COLOR] = 0
        scene.points = (scene.points - np.median(scene.points, axis=0)).astype(np.float32)
        targets, values = np.full(len(rows), -1, np.int16), self.design.classes.values
        for label, members in meanings.items():
            indices = [values.index(value) for value in members]
            if len(indices) > 1 and indices not in self.alternatives:
                self.alternatives.append(indices)
            target = indices[0] if len(indices) == 1 else len(values) + self.alternatives.index(indices)
            targets[cloud.labels[rows] == label] = target
        return Example(scene, targets)

    def add(
        self, clouds: Iterator[pv.PointCloud], meanings: Meanings, share: float, variation: Variation
    ) -> None:
        """Together the clouds are drawn in proportion to `share`."""
        group = []
        for cloud in clouds:
            group.append(self.example(cloud, meanings, self.design.voxel / 2))
            self.digests |= {shape_checksum(cloud)} if cloud.source else set()
        for example in group:
            example.weight, example.variation = share / len(group), variation
        self.examples += group


def simulated(make: Callable[[], pv.PointCloud], count: int, work: Path) -> Iterator[pv.PointCloud]:
    for number in range(count):
        if not (path := work / f"{make.__name__}_{number}.pickle").exists():
            solids.seed(number)
            path.write_bytes(pickle.dumps(make()))
        yield pickle.loads(path.read_bytes())


def joined(paths: list[Path]) -> pv.PointCloud:
    """Adjoining tiles as one cloud."""
    tiles = [pv.read(path) for path in paths]
    fields = {
        name: np.concatenate([tile.fields[name] for tile in tiles])
        for name in ("intensity", "return_number", "number_of_returns")
    }
    points, labels = (
        np.concatenate([getattr(tile, name) for tile in tiles]) for name in ("points", "labels")
    )
    return pv.PointCloud(points, labels=labels, fields=fields)


def airborne(data: Path, work: Path, holds_out: bool) -> Collection:
    from aerial import airborne_scan

    collection, folder = Collection(AIRBORNE), data / "files/airborne"
    real = Variation(scale=1.25, tilt=0.02, hills=0.45, thinning=80, missing=0.2)
    places = [("town_*", IGN, 0.27), ("country_0[23][09]*", IGN, 0.17)]
    for pattern, meanings, share in (("country_0382*", IGN, 0.12), ("amsterdam_*", AHN, 0.1)):
        if holds_out:
            clouds = map(pv.read, folder.glob(pattern))
            collection.validation += [collection.example(cloud, meanings, AIRBORNE.voxel) for cloud in clouds]
        else:
            places.append((pattern, meanings, share))
    for pattern, meanings, share in places:
        paths = sorted(folder.glob(pattern))
        collection.add(
            iter([joined(paths)]) if pattern == "town_*" else map(pv.read, paths), meanings, share, real
        )
        collection.digests |= {shape_checksum(pv.read(path)) for path in paths}
    collection.add(simulated(airborne_scan, 220, work), IGN, 0.36, Variation(1.15, 0.01, 0, 8, 0.3))
    return collection


def street(data: Path, work: Path) -> Collection:
    from streets import mixed, street_scan

    def frames(pattern: str) -> list[pv.PointCloud]:
        return [pv.read(path) for path in sorted((data / "scenes").glob(pattern))]

    collection, variation = Collection(STREET), Variation(1.2, 0.02, 0.1, 5, 0.25)
    kitti, made_up = frames("kitti/sequences/0[0-4]/velodyne/*.bin"), list(simulated(street_scan, 200, work))
    solids.seed(0)
    collection.add(iter(kitti), KITTI, 0.3, variation)
    collection.add((mixed(kitti, kitti + made_up[:50]) for _ in range(200)), KITTI, 0.3, variation)
    collection.add(iter(frames("pandaset/sequences/*/velodyne/*[05].bin")), PANDASET, 0.08, variation)
    collection.add(iter(made_up), KITTI, 0.32, variation)
    scored = {
        label: members for label, members in KITTI.items() if members != (30,) and label not in (13, 18)
    }
    for cloud in frames("kitti/sequences/0[56]/velodyne/*0[09].bin"):
        collection.validation.append(collection.example(cloud, scored, STREET.voxel))
    return collection


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("airborne", "street"))
    for name in ("data", "work", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--rate", type=float, default=0.006)
    parser.add_argument("--from", dest="start", type=Path, help="a model of the same kind to go on from")
    parser.add_argument(
        "--hold-out", action="store_true", help="airborne: without Amsterdam and country_0382"
    )
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    if options.kind == "airborne":
        collection = airborne(options.data, options.work, options.hold_out)
    else:
        collection = street(options.data, options.work)
    torch.manual_seed(0)
    network, state, earlier = SceneNetwork(len(collection.design.classes.classes)), {}, {}
    if checkpoint_path(options.out).exists():
        network, state, earlier = load_network(checkpoint_path(options.out))
    elif options.start:
        network = load_network(options.start)[0]
    SceneRun(
        out=options.out,
        network=network,
        device=Device(),
        epochs=None,
        minutes=options.minutes,
        progress=silent,
        steps_per_epoch=600,
        optimizer_state=state,
        step=earlier.get("step", 0),
        earlier_seconds=earlier.get("seconds", 0),
        design=collection.design,
        examples=collection.examples,
        validation=collection.validation,
        alternatives=collection.alternatives,
        rate=options.rate,
        seed=int(bool(options.start)),
        facts={"trained_on": sorted(collection.digests), "validation_files": []},
        on_epoch=lambda record: print(f"{record.seconds:.0f} s, {record}", flush=True),
    ).finish()


if __name__ == "__main__":
    main()
