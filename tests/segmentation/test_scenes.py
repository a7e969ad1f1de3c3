"""The scene network and the bundled scene models."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from towns import BUILDING, GROUND, OTHER, TREE, iou, town

import pointviewer as pv
from pointviewer.geometry.tiles import Tiling
from pointviewer.project.project import Project
from pointviewer.samples import street
from pointviewer.segmentation.mapped import MappedModel
from pointviewer.segmentation.scenes import tiles
from pointviewer.segmentation.scenes.evaluation import evaluate_scene
from pointviewer.segmentation.scenes.kinds import kind_of
from pointviewer.segmentation.scenes.network import SceneNetwork, inputs_of
from pointviewer.segmentation.scenes.pyramid import joined, pyramid_of
from pointviewer.segmentation.scenes.scene import scene_of
from pointviewer.selection.ground.finder import ground_reach


@pytest.fixture(scope="module")
def airborne():
    return pv.load_model("airborne", "cpu")


@pytest.mark.parametrize(("side", "density"), [(200, 0.3), (60, 6), (20, 1000)])
def test_airborne_classifies_a_town_at_any_density(airborne, side, density):
    cloud = town(side=side, density=density)
    labels = airborne.predict(cloud).labels
    assert min(iou(labels, cloud.labels, value) for value in (GROUND, BUILDING)) > 0.8
    # At the lowest density a tree is seven points.
    assert iou(labels, cloud.labels, TREE) > (0.5 if density < 1 else 0.8)
    assert airborne.misfit(cloud) is None


def test_street_finds_the_cars_and_houses_of_the_sample():
    cloud = street.street()
    labels = pv.load_model("street", "cpu").predict(cloud).labels
    assert np.mean(labels[cloud.labels == street.CAR] == 10) > 0.7
    assert np.mean(labels[cloud.labels == street.BUILDING] == 50) > 0.7


def test_tiles_leave_no_seams(monkeypatch):
    cloud = town(side=240, density=1.5)
    whole = pv.load_model("airborne", "cpu").predict(cloud)
    monkeypatch.setattr(tiles, "TILE_POINTS", 50_000)
    assert [tile.margin for tile in Tiling(cloud.points).tiles(50_000, 56, 1000)] == [56] * 4
    tiled = pv.load_model("airborne", "cpu").predict(cloud)
    at_seam = (abs(cloud.points - cloud.points.mean(axis=0))[:, :2] < 3).any(axis=1)
    assert np.mean(whole.labels[at_seam] == tiled.labels[at_seam]) > 0.998
    assert np.quantile(abs(whole.confidence - tiled.confidence)[at_seam], 0.99) < 0.03


def test_only_tiles_of_a_map_need_a_rim_of_their_neighbors(airborne):
    dense, sparse = town(density=20), town(side=300, density=0.25)
    assert 40 < MappedModel(airborne).reach(dense) < 60 and 300 < airborne.reach(sparse) < 450
    assert ground_reach(dense) == ground_reach(sparse) == 64
    x, y = np.random.default_rng(0).normal(size=(2, 30_000)) * np.geomspace(2, 30, 30_000)
    for points in (np.column_stack([x, y, 0 * x]), dense.points / 10, np.empty((0, 3))):
        assert airborne.reach(pv.PointCloud(points)) == ground_reach(pv.PointCloud(points)) == 0
    assert MappedModel(pv.load_model()).reach(dense) == 0


def test_feet_and_another_up_axis_give_the_same_labels(airborne, tmp_path):
    cloud = town()
    expected = airborne.predict(cloud).labels
    np.savetxt(
        tmp_path / "feet.csv", cloud.points / 0.3048, "%.4f", ",", header="x_ft,y_ft,z_ft", comments=""
    )
    assert np.mean(airborne.predict(pv.read(tmp_path / "feet.csv")).labels == expected) > 0.99
    lying = pv.PointCloud(cloud.points[:, [1, 2, 0]])
    assert np.mean(airborne.predict(lying, up="+y").labels == expected) > 0.98
    assert airborne.misfit(lying, "+y") is None


def test_rows_that_are_not_finite_and_strays_spoil_nothing(airborne):
    cloud = town()
    expected, points = airborne.predict(cloud).labels, cloud.points.copy()
    points[:4] = [[np.nan] * 3, [0, 0, 0], [1e12, -1e12, 5], points[3] - (0, 0, 80)]
    found = airborne.predict(pv.PointCloud(points, fields={"intensity": np.full(len(points), np.nan)}))
    assert (found.labels[0], found.confidence[0]) == (0, 0)
    assert np.isfinite(found.confidence).all()
    assert np.mean(found.labels == expected) > 0.98


@pytest.mark.parametrize(
    "points", [np.empty((0, 3)), np.ones((1, 3)), np.ones((500, 3)), np.outer(range(900), (1, 0, 0))]
)
def test_clouds_without_a_surface_get_labels_but_do_not_fit(airborne, points):
    found = airborne.predict(pv.PointCloud(points))
    assert len(found.labels) == len(points)
    assert np.isfinite(found.confidence).all()
    assert "land seen from above" in airborne.misfit(pv.PointCloud(points))


def test_returns_are_used_where_the_file_has_them(airborne):
    cloud = town(density=0.3, side=200)
    counts = np.where(cloud.labels == BUILDING, 2, 1)  # as if the roofs let light through
    porous = replace(cloud, fields={"return_number": np.ones(len(cloud), int), "number_of_returns": counts})
    roofs = [np.mean(airborne.predict(given).labels == BUILDING) for given in (cloud, porous)]
    assert roofs[1] < 0.8 * roofs[0]


def test_each_kind_of_place_is_known():
    random = np.random.default_rng(0)
    faces = random.uniform(0, 1, (60_000, 3))
    faces[np.arange(len(faces)), random.integers(3, size=len(faces))] = random.integers(2, size=len(faces))
    ball = random.normal(size=(3000, 3))
    assert kind_of(town()) == "airborne"
    assert kind_of(street.street()) == "street"
    assert kind_of(pv.PointCloud(faces * (6, 4, 2.6))) == "room"
    assert kind_of(pv.PointCloud(faces * (40, 20, 5))) == "room"
    assert kind_of(pv.PointCloud(40 * ball / np.linalg.norm(ball, axis=1, keepdims=True))) == "shape"


@pytest.mark.parametrize("length", [700, 1000, 2000, 4000])
def test_a_long_street_is_told_from_a_strip_of_land(length):
    random, count = np.random.default_rng(0), 500_000
    along, heights = random.uniform(0, length, count) + 500_000, random.normal(0, 0.02, count)
    crowded = np.where(random.random(count) < 0.9, random.normal(0, 3, count), random.uniform(-45, 45, count))
    for kind, across in (("street", crowded), ("airborne", random.uniform(-45, 45, count))):
        assert kind_of(pv.PointCloud(np.column_stack([along, across, heights]))) == kind


def test_the_hand_written_gradients_are_right():
    scene = scene_of(town(side=20, density=2), 0.25)[0]
    levels, inputs = joined([pyramid_of(scene.points, 0.7)]), inputs_of(scene, 0.7, np.arange(len(scene)))
    torch.manual_seed(0)
    network = SceneNetwork(3)

    def loss():
        return network(levels, inputs, torch.float32)[0].double().square().mean()

    loss().backward()
    for weight in (network.down[0][0].message.weight, network.entries[1].weight, network.entries[3].weight):
        step = 1e-2 * weight.grad / weight.grad.norm()
        with torch.no_grad():
            weight += step
            above = loss()
            weight -= 2 * step
            below = loss()
            weight += step
        assert (above - below).item() == pytest.approx(2e-2 * weight.grad.norm().item(), rel=0.05)


def test_one_click_gives_a_whole_roof_a_class_that_the_model_never_saw(airborne):
    cloud = town()
    lot = ((cloud.points[:, :2] - cloud.points[:, :2].min(axis=0)) // 20 == 1).all(axis=1)
    roof = lot & (cloud.labels == BUILDING)
    click = np.flatnonzero(roof)[0]
    labels = airborne.predict(cloud, {int(click): 64}).labels
    assert np.mean(labels[roof] == 64) > 0.8
    assert np.mean(labels[cloud.labels != BUILDING] == 64) < 0.01
    assert 64 not in airborne.predict(cloud).labels


def test_evaluation_counts_what_a_producer_does_not_tell_apart_as_other(airborne, tmp_path):
    cloud = town()
    cloud.labels[cloud.labels == TREE] = OTHER
    pv.write(tmp_path / "tile.laz", cloud)
    scores = evaluate_scene(MappedModel(airborne), Project(tmp_path))
    labels = airborne.predict(pv.read(tmp_path / "tile.laz")).labels
    labels = np.where(np.isin(labels, (GROUND, BUILDING)), labels, OTHER)
    expected = {"other": OTHER, "ground": GROUND, "building": BUILDING}
    assert scores.class_ious == pytest.approx(
        {name: iou(labels, cloud.labels, value) for name, value in expected.items()}
    )
    assert scores.coarse_ious["the rest"] == scores.class_ious["other"] > 0.8
    assert not scores.is_training_data
