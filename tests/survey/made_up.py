"""A small site with its true poses, and a part with its CAD model."""

import numpy as np
import trimesh

import pointviewer as pv
from pointviewer.geometry.rigid import move
from pointviewer.samples.room import room_site
from pointviewer.survey.state import ControlPoint

CLOUDS, TRUTHS = room_site(4)
CLOUDS = [pv.PointCloud(cloud.points[::2]) for cloud in CLOUDS]
# Into the first scan.
POSES = np.linalg.solve(TRUTHS[0], np.array(TRUTHS))
# Places in the room.
MARKS = np.array([(1.9, 1.2, 0.45), (2.9, 1.8, 0.45), (2.2, 3.2, 1.3), (3.0, 2.4, 0.0)])


def write_site(folder):
    for number, cloud in enumerate(CLOUDS):
        pv.write(folder / f"s{number}.ply", cloud)
    return folder


def errors(survey, frame=None):
    """The largest distance of each scan's points from where they belong."""
    wanted = POSES if frame is None else frame @ POSES
    return [
        np.linalg.norm(move(cloud.points, pose - true), axis=1).max()
        for cloud, pose, true in zip(CLOUDS, survey.poses, wanted, strict=False)
    ]


def mark_on(scan, mark):
    return tuple(move(MARKS[[mark]], np.linalg.inv(TRUTHS[scan]))[0].tolist())


def ties(source, target):
    return tuple(
        ControlPoint(str(mark + 1), source, mark_on(source, mark), target, mark_on(target, mark))
        for mark in range(4)
    )


def bracket():
    """Three blocks, with vertices only at their corners."""
    bounds = [((0, 0, 0), (2, 1.2, 0.2)), ((0, 0, 0.2), (0.3, 1.2, 1)), ((1.2, 0.1, 0.2), (1.7, 0.5, 0.6))]
    return trimesh.util.concatenate([trimesh.creation.box(bounds=box) for box in bounds])
