"""The speed of the work on a drive, and, run as a command, the scores of its poses and moving points.

python benchmarks/driving.py DATA
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from carrying import FIRST_MOVING_CLASS, MIN_SPEED, carried, labels_of
from measure import Row, median_seconds

from pointviewer.project.sequence import Sequence
from pointviewer.sequences.moving import moving_points
from pointviewer.sequences.odometry import find_poses


def kiss_poses(sequence):
    from kiss_icp.config import load_config
    from kiss_icp.kiss_icp import KissICP

    config = load_config(None)
    config.data.deskew = False
    odometry, poses = KissICP(config), []
    for frame in range(len(sequence)):
        odometry.register_frame(sequence.scan(frame).cloud.points, np.empty(0))
        poses.append(odometry.last_pose)
    return np.array(poses)


def our_poses(sequence):
    return find_poses(sequence).poses


def run(data):
    kitti, pandaset = (data / "scenes" / name for name in ("kitti/sequences/05", "pandaset/sequences/002"))

    def a_frame(work, folder):
        sequence = Sequence.open(folder)
        return median_seconds(lambda: work(sequence), 1) / len(sequence)

    for work in (our_poses, kiss_poses):
        a_frame(work, kitti)  # imports are not timed
    rows = [
        Row(f"A frame's pose, {name}", a_frame(our_poses, folder), "KISS-ICP", a_frame(kiss_poses, folder))
        for name, folder in (("10 of KITTI", kitti), ("56 of PandaSet", pandaset))
    ]
    moving = a_frame(lambda sequence: [*moving_points(sequence, range(len(sequence)))], kitti)
    with tempfile.TemporaryDirectory() as work:
        carrying = a_frame(lambda _: carried(kitti, Path(work)), kitti)
    return [
        *rows,
        Row("A frame's moving points, 10 of KITTI", moving),
        Row("Carry, a frame of those", carrying),
    ]


def drift(sequence, find):
    """The last position's error in percent of the path, and the mean error in centimeters."""
    truth = (np.linalg.inv(sequence.pose(0)) @ sequence.poses)[:, :3, 3]
    errors = np.linalg.norm(find(sequence)[:, :3, 3] - truth, axis=1)
    length = np.linalg.norm(np.diff(truth, axis=0), axis=1).sum()
    return f"drift {100 * errors[-1] / length:.2f}%, mean error {100 * errors.mean():.1f} cm"


def truly_moving(sequence, folder, frame):
    """By SemanticKITTI's classes, or else by each object's way in the frames around."""
    labels = labels_of(folder, frame)
    if "kitti" in folder.parts:
        return labels & 0xFFFF >= FIRST_MOVING_CLASS
    ends = max(frame - 4, 0), min(frame + 4, len(sequence) - 1)
    around = [(sequence.world_points(end), labels_of(folder, end)) for end in ends]
    moves = np.zeros(len(labels), bool)
    for key in np.unique(labels[labels >> 16 > 0]):
        if all(key in keys for _, keys in around):
            first, last = (points[keys == key].mean(axis=0) for points, keys in around)
            moves |= (labels == key) & (np.linalg.norm(last - first) > MIN_SPEED * (ends[1] - ends[0]))
    return moves


def main(data):
    folders = sorted(Path(data, "scenes").glob("*/sequences/*"))
    for folder in folders:
        sequence = Sequence.open(folder)
        print(
            f"{folder.name}: {drift(sequence, our_poses)}; KISS-ICP {drift(sequence, kiss_poses)}", flush=True
        )
    for folder in folders[-3:]:
        sequence = Sequence.open(folder)
        found = np.concatenate([moves for _, moves in moving_points(sequence, range(len(sequence)))])
        truth = np.concatenate([truly_moving(sequence, folder, frame) for frame in range(len(sequence))])
        recall, precision = ((found & truth).sum() / max(flags.sum(), 1) for flags in (truth, found))
        print(
            f"{folder.name}: of {truth.sum():,} moving points, recall {recall:.0%}, precision {precision:.0%}"
        )


if __name__ == "__main__":
    main(sys.argv[1])
