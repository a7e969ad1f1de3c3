"""Carrying from frame 0 alone, beside the nearest point: python benchmarks/carrying.py DATA [DRIVE ...]

A DRIVE is a KITTI sequence such as 05, or pandaset. By default those that nothing was fitted to.
"""

import shutil
import sys
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from pointviewer.geometry.neighbors import kd_tree
from pointviewer.project.sequence import Sequence
from pointviewer.sequences.drive import Drive
from pointviewer.sequences.storing import carry_into

# Car, road, sidewalk, building, fence, vegetation, terrain and pole. PandaSet has five of them.
KITTI_GROUPS = ((10, 252), (40, 44, 60), (48,), (50,), (51,), (70, 71), (72,), (80, 81))
PANDASET_GROUPS = ((13, 14), (7, 8, 9, 10), (11,), (41,), (5,))
UNSEEN = ("05", "06")
FIRST_MOVING_CLASS, MIN_SPEED, MIN_POINTS = 252, 0.1, 30


class Score:
    """IoU in percent: of the classes over all points, and the mean over objects."""

    def __init__(self, groups):
        self.groups, self.counts, self.objects = groups, np.zeros((len(groups), 2)), defaultdict(list)

    def add(self, truth, found, objects):
        scored = np.isin(truth & 0xFFFF, np.concatenate(self.groups))
        for counts, group in zip(self.counts, self.groups, strict=True):
            counts += overlap(*(np.isin(labels[scored] & 0xFFFF, group) for labels in (truth, found)))
        for key, moves in objects.items():
            if np.count_nonzero(truth == key) >= MIN_POINTS:
                self.objects[moves].append(np.divide(*overlap(truth == key, found == key)))

    def __str__(self):
        both, either = self.counts[self.counts[:, 1] > 0].T
        means = (both / either, self.objects[False], self.objects[True])
        return " | ".join(f"{100 * np.mean(ious):.1f} ({len(ious)})" if len(ious) else "-" for ious in means)


def overlap(first, second):
    return np.count_nonzero(first & second), np.count_nonzero(first | second)


def labels_of(folder, frame):
    return np.fromfile(folder / "labels" / f"{frame:06}.label", "<u4")


def objects_of(sequence, folder, is_kitti):
    """Those of frame 0, and whether each moves: by its class, or else by its way to frame 9."""
    first, later, objects = labels_of(folder, 0), labels_of(folder, 9), {}
    points = sequence.world_points(0), sequence.world_points(9)
    for key, count in zip(*np.unique(first[first >> 16 > 0], return_counts=True), strict=True):
        if count >= MIN_POINTS and is_kitti:
            objects[key] = bool(key & 0xFFFF >= FIRST_MOVING_CLASS)
        elif count >= MIN_POINTS and key in later:
            way = points[1][later == key].mean(axis=0) - points[0][first == key].mean(axis=0)
            objects[key] = bool(np.linalg.norm(way) > 9 * MIN_SPEED)
    return objects


def carried(folder, work):
    """The folder of what is carried from frame 0."""
    shutil.copytree(
        folder, work / "drive", ignore=lambda at, names: sorted(names)[1:] * at.endswith("labels")
    )
    carry_into(Sequence.open(work / "drive"), work / "out", lambda path: None)
    return work / "out"


def main(data, *names):
    scores = {}
    for name in names or (*UNSEEN, "pandaset"):
        is_kitti = name != "pandaset"
        folder = Path(
            data, "scenes", *(("kitti", "sequences", name) if is_kitti else (name, "sequences", "002"))
        )
        sequence = Sequence.open(folder)
        tree, objects = kd_tree(sequence.world_points(0)), objects_of(sequence, folder, is_kitti)
        with TemporaryDirectory() as work:
            # The model `street` has seen PandaSet's labels, and those of KITTI up to 04.
            with nullcontext() if name in UNSEEN else patch.object(Drive, "_street_model", None):
                out = carried(folder, Path(work))
            for frame in (9,) if is_kitti else (9, 19, 29, 39, 55):
                nearest = labels_of(folder, 0)[tree.query(sequence.world_points(frame))[1]]
                for method, found in (("nearest point", nearest), ("carry", labels_of(out, frame))):
                    row = "KITTI" if is_kitti else "PandaSet", frame, method
                    score = scores.setdefault(row, Score(KITTI_GROUPS if is_kitti else PANDASET_GROUPS))
                    score.add(labels_of(folder, frame), found, objects)
    print("| Data | Frame | Method | Classes | Still objects | Moving objects |\n" + "|---" * 6 + "|")
    for row, score in scores.items():
        print("|", " | ".join(map(str, row)), "|", score, "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
