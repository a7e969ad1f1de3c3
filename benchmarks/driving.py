"""Odometry beside KISS-ICP's defaults, and the points that move: python benchmarks/driving.py DATA"""

import sys
import time
from pathlib import Path

import numpy as np
from carrying import FIRST_MOVING_CLASS, MIN_SPEED, labels_of
from kiss_icp.config import load_config
from kiss_icp.kiss_icp import KissICP

from pointviewer.project.sequence import Sequence
from pointviewer.sequences.moving import moving_points
from pointviewer.sequences.odometry import find_poses


def kiss_poses(sequence):
    config = load_config(None)
    config.data.deskew, config.registration.max_num_threads = False, 1
    odometry, poses = KissICP(config), []
    for frame in range(len(sequence)):
        odometry.register_frame(sequence.scan(frame).cloud.points, np.empty(0))
        poses.append(odometry.last_pose)
    return np.array(poses)


def drift(sequence, find):
    """The last position's error over the length of the path, the mean error, and the time."""
    truth, start = (np.linalg.inv(sequence.pose(0)) @ sequence.poses)[:, :3, 3], time.process_time()
    errors = np.linalg.norm(find(sequence)[:, :3, 3] - truth, axis=1)
    length = np.linalg.norm(np.diff(truth, axis=0), axis=1).sum()
    seconds = (time.process_time() - start) / len(sequence)
    return f"{100 * errors[-1] / length:.2f} | {100 * errors.mean():.1f} | {seconds:.2f}"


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
    print(
        "| Drive | Drift, % | Mean error, cm | CPU s a frame | KISS-ICP: drift | error | s |\n"
        + "|---" * 7
        + "|"
    )
    for folder in folders:
        sequence = Sequence.open(folder)
        ours = drift(sequence, lambda sequence: find_poses(sequence).poses)
        print(f"| {folder.name} | {ours} | {drift(sequence, kiss_poses)} |", flush=True)
    print(
        "\n| Drive | Moving points | Found, % | Of those found, moving, % | CPU s a frame |\n"
        + "|---" * 5
        + "|"
    )
    for folder in folders[-3:]:
        sequence, start = Sequence.open(folder), time.process_time()
        found = np.concatenate([moves for _, moves in moving_points(sequence, range(len(sequence)))])
        seconds = (time.process_time() - start) / len(sequence)
        truth = np.concatenate([truly_moving(sequence, folder, frame) for frame in range(len(sequence))])
        shares = [100 * (found & truth).sum() / max(flags.sum(), 1) for flags in (truth, found)]
        print(
            f"| {folder.name} | {truth.sum():,} | {shares[0]:.0f} | {shares[1]:.0f} | {seconds:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1])
