"""The ground of made-up hills, streets and rooms, and what the command writes."""

import json

import numpy as np
import pytest
from projects import paint, stored, window
from scipy.spatial.transform import Rotation

import pointviewer as pv
from pointviewer.project.class_file import save_classes
from pointviewer.project.presets import AIRPLANE
from pointviewer.project.provenance import Author, Status
from pointviewer.selection.ground.finder import ground_of


def hillside(length=150, density=1.0, slope=0.4):
    """Houses and trees on a wavy slope: points, and their heights above it."""
    random = np.random.default_rng(0)
    x, y = random.uniform(0, (length, 100), (int(length * 100 * density), 2)).T

    def land(x, y):
        return slope * x + 3 * np.sin(y / 15)

    roofs = land(x // 50 * 50 + 26, y // 50 * 50 + 20) + 7 - land(x, y)
    heights = np.where((abs(x % 50 - 20) < 6) & (abs(y % 50 - 20) < 8), roofs, 0)
    is_leaf = (y % 50 > 35) & (random.random(len(x)) < 0.6)
    heights += is_leaf * random.uniform(2, 15, len(x))
    return np.column_stack([x, y, land(x, y) + heights + random.normal(0, 0.03, len(x))]), heights


def room():
    """A floor that is not seen under a bed and a table, four walls and a ceiling."""
    random = np.random.default_rng(0)
    floor, ceiling, walls = random.uniform(0, (5, 4, 2.5), (3, 15_000, 3))
    x, y, _ = floor.T
    floor[:, 2] = 0.45 * ((x < 2) & (y < 1.8)) + 0.75 * ((abs(x - 3.5) < 0.8) & (abs(y - 2.5) < 0.5))
    ceiling[:, 2] = 2.5
    walls[::4, 0], walls[1::4, 0], walls[2::4, 1], walls[3::4, 1] = 0, 5, 0, 4
    points = np.concatenate([floor, ceiling, walls])
    return points + random.normal(0, 0.004, points.shape), points[:, 2]


@pytest.mark.parametrize(("length", "density", "slope"), [(150, 1, 0.4), (100, 12, 0), (1400, 0.25, 0.1)])
def test_hills_of_any_density_and_size_at_map_coordinates(length, density, slope):
    points, heights = hillside(length, density, slope)
    ground = ground_of(points + np.array([7e5, 6e6, 300]), np.ones(3))
    assert np.mean(ground.mask != (heights == 0)) < 0.015
    assert np.quantile(abs(ground.heights - heights), 0.95) < 0.5


@pytest.mark.parametrize("tilt", [(0, 0, 0), (25, 10, 40)])
def test_the_floor_of_a_room_level_or_not(tilt):
    points, heights = room()
    ground = ground_of(Rotation.from_euler("xyz", tilt, degrees=True).apply(points), np.ones(3))
    assert ground.mask[heights == 0].mean() > 0.98 and ground.mask[heights > 0.08].mean() < 0.003
    assert np.quantile(abs(ground.heights - heights), 0.95) < 0.06


def test_the_lower_edge_of_a_wall_that_leaves_the_floor_behind_is_no_hill():
    x, y = np.mgrid[:4:0.02, :2:0.02].reshape(2, -1)
    floor, wall = np.column_stack([x, y, 0 * x])[x < 2], np.column_stack([x, 0 * x, y])
    points = np.vstack([floor, wall[y > (0.6 * (x - 2)).clip(0, 0.4)]])
    mask = pv.find_ground(pv.PointCloud(points))
    assert mask[: len(floor)].all() and not mask[points[:, 2] > 0.2].any()


def test_a_small_patch_of_rolling_lawn_is_all_ground():
    x, y = np.mgrid[:10:0.08, :10:0.08].reshape(2, -1)
    assert pv.find_ground(pv.PointCloud(np.column_stack([x, y, 0.3 * np.sin(x / 2) * np.cos(y / 2)]))).all()


def test_a_sparse_cloud_takes_no_more_steps_for_being_wide():
    points, steps = np.random.default_rng(0).uniform(0, (20_000, 20_000, 1), (400, 3)), []
    assert pv.find_ground(pv.PointCloud(points), progress=lambda *step: steps.append(step)).mean() > 0.9
    assert len(steps) < 10


def test_other_axes_feet_strays_and_rows_that_are_not_finite(tmp_path):
    points, heights = hillside()
    assert np.mean(pv.find_ground(pv.PointCloud(points[:, [1, 2, 0]]), up="+y") != (heights == 0)) < 0.015
    odd = [(np.nan, 0, 0), (40, 40, -60), (1e9, 1e9, 0), (np.inf, 1e30, 0)]
    feet = np.vstack([odd, points / 0.3048])
    np.savetxt(tmp_path / "a.csv", feet, delimiter=",", header="x (ft),y (ft),z (ft)", comments="")
    mask = pv.find_ground(pv.read(tmp_path / "a.csv"))
    assert not mask[[0, 1, 3]].any() and np.mean(mask[4:] != (heights == 0)) < 0.015
    with pytest.raises(pv.PointViewerError, match="no axis"):
        pv.find_ground(pv.PointCloud(points), up="z")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "points", [np.empty((0, 3)), np.ones((1, 3)), np.ones((40, 3)), np.eye(3), np.outer(range(50), [1, 0, 0])]
)
def test_hardly_a_cloud(points):
    mask = pv.find_ground(pv.PointCloud(points))
    assert mask.dtype == bool and mask.shape == (len(points),) and mask.any() == bool(len(points))


@pytest.mark.parametrize("suffix", [".laz", ".ply", ".xyz"])
def test_the_command_writes_class_2_as_pre_labeled(cli, tmp_path, suffix):
    path, out = tmp_path / "in" / f"a{suffix}", tmp_path / "out"
    pv.write(path, pv.PointCloud(hillside(60)[0].round(2)))
    status, printed, _ = cli("ground", path.parent, "--out", out, "--json")
    scan, mask = stored(out / path.name), pv.find_ground(pv.read(path))
    assert status == 0 and json.loads(printed)["files"][0]["ground"] == mask.sum()
    assert np.array_equal(scan.labels.values == 2, mask) and scan.classes.get(2).name == "ground"
    assert scan.status == Status.PRELABELED
    assert cli("ground", path, "--out", out / path.name)[0] == 2


def test_the_command_keeps_other_classes_and_paint_and_says_what_it_overrules(cli, tmp_path):
    points, heights = hillside(60)
    low, high = np.flatnonzero(points[:, 1] < 5), np.flatnonzero(heights > 5)
    labels = np.where(heights > 0, 6, 1)
    labels[low[:20]], labels[high[:10]] = 9, 2
    pv.write(path := tmp_path / "a.las", pv.PointCloud(points, labels=labels, instances=labels))
    project, scan = window(path)
    paint(project, scan, low[30:35], 11)
    project.save()
    status, _, message = cli("ground", path, "--out", path, "--force")
    after = stored(path)
    assert status == 0 and "points that came with a label have another" in message and "is kept as" in message
    assert set(after.labels.values[low[30:35]]) == {11} and set(after.labels.values[high[:10]]) == {1}
    assert set(after.labels.values[high[10:]]) == {6} and set(after.labels.authors[high[10:]]) == {
        Author.FILE
    }
    assert not after.cloud.instances[low[:20]].any() and after.cloud.instances[high[10:]].all()


def test_where_2_means_something_else_the_two_are_never_mixed(cli, tmp_path):
    points, heights = hillside(60)
    pv.write(path := tmp_path / "a.ply", pv.PointCloud(points, labels=np.where(heights > 0, 3, 1)))
    save_classes(tmp_path, AIRPLANE)
    status, _, message = cli("ground", path, "--out", tmp_path / "b.ply")
    assert status == 2 and "2 is “wing”" in message
    status, _, message = cli("ground", path, "--out", tmp_path / "out" / "b.ply")
    assert "none of its labels" in message and set(pv.read(tmp_path / "out" / "b.ply").labels) == {0, 2}
