import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

import pointviewer as pv
from pointviewer.selection import regions
from pointviewer.selection.regions import RegionFinder, Shape

FLOOR, RAMP, WALL, BALL = range(4)


def scene(density=1500):
    """A floor that curls up into a ramp at one end and meets a wall at the other, under a floating ball."""
    random = np.random.default_rng(0)
    (a, b), (c, d), (e, f) = random.random((3, 2, density))
    directions = random.normal(size=(density // 2, 3))
    parts = [
        np.column_stack([a, b, 0 * a]),
        np.column_stack([1 + 0.7 * np.sin(c * 1.4), d, 0.7 - 0.7 * np.cos(c * 1.4)]),
        np.column_stack([0 * e, f, e]),
        0.2 * directions / np.linalg.norm(directions, axis=1, keepdims=True) + [0.6, 0.5, 0.6],
    ]
    points = np.vstack(parts)
    return points + random.normal(0, 0.001, points.shape), np.repeat(range(4), [len(each) for each in parts])


def closest(points, place):
    return int(np.nanargmin(np.linalg.norm(points - place, axis=1)))


def shares(indices, parts):
    return np.bincount(parts[indices], minlength=4) / np.bincount(parts)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (0.001, 0), (30, 4e6)])
def test_the_middle_tolerance_finds_each_shape_in_any_units(scale, shift):
    points, parts = scene()
    finder, seed = RegionFinder(points * scale + shift), closest(points, [0.5, 0.5, 0])
    piece, surface, plane = (shares(finder.grow(seed, shape).at(0.5), parts) for shape in Shape)
    assert piece[:3].min() > 0.99 and piece[BALL] == 0
    assert surface[[FLOOR, RAMP]].min() > 0.95 and surface[WALL] < 0.08 and surface[BALL] == 0
    assert plane[FLOOR] > 0.97 and plane[RAMP] < 0.25 and plane[WALL] < 0.05


def test_a_click_beside_a_crease_finds_the_surface_on_its_side():
    points, parts = scene()
    region = RegionFinder(points).grow(closest(points, [0.025, 0.5, 0]), Shape.SURFACE)
    found = shares(region.at(0.5), parts)
    assert found[FLOOR] > 0.95 and found[WALL] < 0.08


@pytest.mark.parametrize("shape", Shape)
def test_regions_grow_with_the_tolerance_from_the_seed(shape):
    points, _ = scene()
    region = RegionFinder(points.astype(np.float32)).grow(7, shape)
    selections = [set(region.at(tolerance).tolist()) for tolerance in np.linspace(0, 1, 11)]
    assert 7 in selections[0] and len(selections[0]) < len(selections[-1]) == len(region.at(1))
    assert all(smaller <= larger for smaller, larger in pairwise(selections))
    assert region.describe(0) != region.describe(1)


@pytest.mark.parametrize("shape", Shape)
def test_regions_do_not_cross_hidden_points(shape):
    points, _ = scene()
    usable = np.abs(points[:, 0] - 0.7) > 0.15
    selected = RegionFinder(points).grow(closest(points, [0.3, 0.5, 0]), shape, usable).at(0.5)
    assert len(selected) > 700 and points[selected, 0].max() < 0.55


def test_a_large_cloud_is_selected_through_a_sample(monkeypatch):
    monkeypatch.setattr(regions, "MAX_VOXELS", 4000)
    monkeypatch.setattr(regions.in_chunks, "__defaults__", (9000, *regions.in_chunks.__defaults__[1:]))
    points, parts = scene(density=15_000)
    points[::100] = np.nan
    selected = RegionFinder(points).grow(closest(points, [0.5, 0.5, 0]), Shape.PLANE).at(0.5)
    assert shares(selected, parts)[FLOOR] > 0.97
    assert np.abs(points[selected, 2]).max() < 0.02


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", Shape)
@pytest.mark.parametrize("points", [np.ones((1, 3)), np.ones((60, 3)), np.outer(np.arange(300.0), [1, 0, 0])])
def test_degenerate_clouds_are_one_region(points, shape):
    assert len(RegionFinder(points).grow(0, shape).at(0.5)) == len(points)


def test_points_without_a_position_are_refused():
    with pytest.raises(pv.PointViewerError, match="no point"):
        RegionFinder(np.empty((0, 3)))
    with pytest.raises(pv.PointViewerError, match="point 1"):
        RegionFinder(np.array([[0, 0, 0], [np.nan, 0, 0]])).grow(1, Shape.PIECE)


def test_importing_is_light():
    code = "import sys; from pointviewer.selection import doubt, regions; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_surface_crosses_the_lines_of_a_real_lidar_scan(real_data):
    cloud = pv.read(real_data / "files" / "scenes" / "rellis_000104.bin")
    concrete = np.flatnonzero(cloud.labels == 23)
    # The ground lies about a meter below the scanner, and under the trees it is labeled as tree too.
    trees = np.flatnonzero((cloud.labels == 4) & (cloud.points[:, 2] > -0.5))
    selected = RegionFinder(cloud.points).grow(concrete[len(concrete) // 2], Shape.SURFACE).at(0.5)
    assert np.isin(concrete, selected).mean() > 0.8 and not np.isin(trees, selected).any()
