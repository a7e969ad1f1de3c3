"""Made-up scans for the alignment tests."""

import numpy as np

import pointviewer as pv
from pointviewer.geometry.rigid import move, random_motion, separation
from pointviewer.samples.room import room_pair, room_truth


def small_pair():
    """The sample room with a sixth of its points, and the true transform."""
    source, target = (pv.PointCloud(each.points[::6], each.colors[::6]) for each in room_pair())
    return source, target, room_truth()


def transformed(cloud, transform):
    return pv.PointCloud(move(cloud.points, transform), cloud.colors)


def motion(seed, reach=5):
    return random_motion(np.random.default_rng(seed), reach)


def error(found, truth, cloud):
    """The RMS distance of the cloud's points from where they belong."""
    points = cloud.points[cloud.finite_mask()]
    middle = np.eye(4)
    middle[:3, 3] = points[0]
    return separation(found @ middle, truth @ middle, points - points[0])


def write_scene(folder, source, target, truth):
    """Two fragments and their gt.log, in the 3DMatch layout."""
    folder.mkdir()
    pv.write(folder / "cloud_bin_0.ply", target)
    pv.write(folder / "cloud_bin_1.ply", source)
    rows = "\n".join("\t".join(map(str, row)) for row in truth)
    (folder / "gt.log").write_text(f"0\t1\t2\n{rows}\n")
    return folder


def room_views(count=4):
    """Overlapping parts of the sample room, each in a pose of its own, and the poses that put them back."""
    source, target = room_pair()
    points = np.vstack([move(source.points, room_truth()), target.points])
    random, (x, y, _) = np.random.default_rng(0), (points - np.median(points, axis=0)).T
    clouds, truths = [], []
    for number in range(count):
        facing = np.cos(np.arctan2(y, x) - 2 * np.pi * number / count)
        seen = (facing > -0.45) & (random.random(len(points)) < 30_000 / len(points))
        truths.append(motion(number))
        clouds.append(pv.PointCloud(move(points[seen], np.linalg.inv(truths[-1]))))
    return clouds, truths
