"""Clouds and comparisons that the tests of the formats share."""

import numpy as np

import pointviewer as pv


def small_cloud(count=40, colors=True, labels=True, seed=0):
    """Coordinates in eighths, which every format holds exactly."""
    random = np.random.default_rng(seed)
    return pv.PointCloud(
        random.integers(-80, 80, (count, 3)) / 8,
        random.integers(0, 256, (count, 3), np.uint8) if colors else None,
        random.integers(0, 9, count, np.int32) if labels else None,
    )


def assert_same_cloud(found, wanted):
    np.testing.assert_array_equal(found.points, wanted.points)
    np.testing.assert_array_equal(found.colors, wanted.colors)
    np.testing.assert_array_equal(found.labels, wanted.labels)
    assert found.fields.keys() == wanted.fields.keys()
    for name, values in wanted.fields.items():
        np.testing.assert_array_equal(found.fields[name], values, err_msg=name)


def yard(count=600, seed=0):
    """Ground, a wall and a box, labeled 1, 2 and 5, in no order. Coordinates are in 64ths."""
    random = np.random.default_rng(seed)
    labels = random.choice(np.int32([1, 2, 5]), count, p=[0.5, 0.3, 0.2])
    low = np.array([[-12, -9, -1.8], [15, -9, -1.5], [2, 3, -1.2]])[labels // 2]
    high = np.array([[12, 11, -1.7], [15.1, 11, 2.5], [4, 6, 0]])[labels // 2]
    colors = random.integers(0, 200, (count, 1)) + random.integers(0, 50, (count, 3))
    return pv.PointCloud(np.rint(random.uniform(low, high) * 64) / 64, colors.astype(np.uint8), labels)


def empty_source(path, encoding):
    """The source of a PLY or PCD file without points. A cloud that has it is written in that encoding."""
    lines = f"ply|format {encoding} 1.0|comment theirs|element vertex 0|property float x|property float y|"
    lines += "property float z|end_header|"
    if path.suffix == ".pcd":
        lines = "VERSION 0.7|FIELDS x y z|SIZE 4 4 4|TYPE F F F|COUNT 1 1 1|WIDTH 0|HEIGHT 1|POINTS 0|"
        lines += f"DATA {encoding}|"
    path.write_text(lines.replace("|", "\n"))
    return pv.read(path).source
