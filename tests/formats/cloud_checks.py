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
