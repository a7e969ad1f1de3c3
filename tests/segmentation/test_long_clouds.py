"""Models and the ground on clouds whose arrays lie on the disk."""

from dataclasses import replace

import numpy as np
import pytest
from memory import allocated
from towns import BUILDING, GROUND, iou, town

import pointviewer as pv
from pointviewer import paging
from pointviewer.geometry import cells, sampling, tiles
from pointviewer.geometry.meters import scaled
from pointviewer.geometry.voxels import cell_keys
from pointviewer.project.project import Project
from pointviewer.segmentation.evaluation import score_scan
from pointviewer.segmentation.mapped import MappedModel
from pointviewer.segmentation.scenes import tiles as scene_tiles
from pointviewer.selection.ground import finder

IN_MEMORY = paging.Limits(10**9, 1 << 30)


@pytest.fixture
def small_pieces(paged, monkeypatch):
    monkeypatch.setattr(paging, "limits", paging.Limits(1000, 100_000))
    for module, name in ((cells, "PILE_POINTS"), (cells, "CHUNK"), (sampling, "CHUNK"), (tiles, "_RUN")):
        monkeypatch.setattr(module, name, 3000)


def on_disk(cloud):
    fields = {name: paging.copy(values) for name, values in cloud.fields.items()}
    return replace(cloud, points=paging.copy(cloud.points), fields=fields)


def awkward_town(**size):
    """In no order, with strays, rows that are not finite, and many beams without a return."""
    cloud = town(**size)
    cloud.points[:4] = [[np.nan] * 3, [np.inf, 0, 0], [1e12, -1e12, 5], cloud.points[3] + (5000, 0, 0)]
    cloud.points[4::20] = 0
    cloud.fields["intensity"] = np.random.default_rng(0).integers(100, size=len(cloud)) + 20 * cloud.labels
    return cloud


def test_scattered_rows_are_taken_and_put_a_stretch_at_a_time(small_pieces):
    values, rows = np.arange(90_000.0).reshape(-1, 3), np.random.default_rng(0).integers(30_000, size=5000)
    array = paging.copy(values)
    assert np.array_equal(paging.take(array, rows), values[rows])
    values[rows] = new = -np.arange(15_000).reshape(-1, 3)
    paging.put(array, rows, new)
    assert np.array_equal(array, values)


@pytest.mark.parametrize("columns", [False, True])
def test_each_cell_is_found_once_with_its_first_or_lowest_point(small_pieces, columns):
    points = awkward_town(side=80).points
    found = cells.occupied_cells(paging.copy(points), lambda some: 2 * some, 1.4, columns=columns)
    keys = cell_keys(2 * points[2:, : 3 - columns], 1.4)
    order = np.argsort(points[2:, 2]) if columns else np.arange(len(keys))
    expected = 2 + order[np.unique(keys[order], return_index=True)[1]]
    assert sorted(map(tuple, found.points)) == sorted(map(tuple, 2 * points[expected]))
    assert np.array_equal(found.points, 2 * points[found.rows]) and paging.is_paged(found.points)
    assert list(found.owner[:2]) == [-1, -1] and np.array_equal(keys[found.rows[found.owner[2:]] - 2], keys)
    steps = np.linalg.norm(found.points[500:, :2] - found.points[:-500, :2], axis=1)
    assert np.median(steps) < 50  # 80 in the cloud's order


def test_tiles_hold_each_point_once_and_keep_to_their_limits_where_points_crowd(small_pieces):
    random = np.random.default_rng(0)
    points = np.vstack(
        [random.uniform(0, 900, (9000, 3)), random.normal(300, 9, (30_000, 3)), [[1e14, 0, 0]]]
    )
    tiling = tiles.Tiling(points)
    found = tiling.tiles(6000, 10, 400)
    assert sorted(np.concatenate([tiling.within(tile.box)[0] for tile in found])) == [*range(len(points))]
    assert max(len(tiling.within(tile.widened(tile.margin))[0]) for tile in found) <= 6000
    assert max(np.ptp(tile.box, axis=0).max() for tile in found) <= 400
    assert min(tile.margin for tile in found) < 10 == max(tile.margin for tile in found)
    for center in points[[0, 10_000, -1]] * (1, 1, 0.5):
        expected = np.sort(np.linalg.norm(points - center, axis=1))[:500]
        distances, rows = tiling.nearest(center, 500)
        assert np.allclose([distances, np.linalg.norm(points[rows] - center, axis=1)], expected)


def test_the_ground_is_the_same_on_the_disk_and_nearly_so_in_tiles(small_pieces, monkeypatch):
    cloud = awkward_town(side=150, density=3)
    with paging.limited(IN_MEMORY):
        whole = finder.ground_of(cloud.points, np.ones(3))
    ground = finder.ground_of(paging.copy(cloud.points), np.ones(3))
    assert paging.is_paged(ground.mask) and paging.is_paged(ground.heights)
    assert np.array_equal(ground.mask, whole.mask) and np.array_equal(ground.heights, whole.heights, True)
    monkeypatch.setattr(finder, "TILE_CELLS", 15_000)
    assert np.mean(pv.find_ground(on_disk(cloud)) == whole.mask) > 0.998


def test_a_scene_gets_the_same_labels_on_the_disk_with_and_without_hints(small_pieces):
    cloud, model = awkward_town(), pv.load_model("airborne", "cpu")
    roofs = np.flatnonzero(cloud.labels == BUILDING)[:1500]
    for hints in (None, (roofs, np.full(len(roofs), 64))):
        with paging.limited(IN_MEMORY):
            expected = model.predict(cloud, hints)
        model.forget()
        found = model.predict(on_disk(cloud), hints)
        assert paging.is_paged(found.labels) and paging.is_paged(found.confidence)
        assert np.array_equal(found.labels, expected.labels)
        assert np.array_equal(found.confidence, expected.confidence)
    assert iou(found.labels, np.where(cloud.labels == BUILDING, 64, 0), 64) > 0.8


def test_a_tile_with_its_rim_gets_what_it_gets_in_the_whole():
    whole, model = town(side=220, density=1.5), pv.load_model("airborne", "cpu")
    x = whole.points[:, 0] - whole.points[:, 0].min()
    for label, rim in ((pv.find_ground, 64), (lambda cloud: model.predict(cloud).labels, 150)):
        taken = x < 40 + rim
        found = label(pv.PointCloud(whole.points[taken]))[x[taken] < 40]
        assert np.mean(found == label(whole)[x < 40]) > 0.9995


def test_a_shape_gets_the_same_parts_and_a_file_the_same_score_on_the_disk(small_pieces, tmp_path):
    cloud, model = town(side=40), pv.load_model(device="cpu")
    pv.write(tmp_path / "a.laz", cloud)
    run = MappedModel(pv.load_model("airborne", "cpu"), {1: 1, GROUND: 2, 3: 3, 4: 4, 5: 5, BUILDING: 6})

    def results():
        score = score_scan(run, Project(tmp_path).scan(tmp_path / "a.laz"))
        return model.predict(scaled(on_disk(cloud), np.full(3, 0.1)), {7: 2}).labels, score

    labels, score = results()
    with paging.limited(IN_MEMORY):
        expected, expected_score = results()
    assert paging.is_paged(labels) and np.array_equal(labels, expected)
    assert score == expected_score and score.iou > 0.7


def test_four_times_the_land_takes_no_more_memory(small_pieces, monkeypatch):
    monkeypatch.setattr(finder, "TILE_CELLS", 5000)
    monkeypatch.setattr(scene_tiles, "TILE_POINTS", 20_000)
    model = pv.load_model("airborne", "cpu")
    small, large = (on_disk(town(side=side, density=1)) for side in (160, 320))
    for work in (pv.find_ground, model.predict):
        work(town(side=20))
        assert allocated(lambda: work(large)) < 1.5 * allocated(lambda: work(small))  # noqa: B023
