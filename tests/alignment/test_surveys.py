"""Buildings that repeat, and the precision that surveys need."""

import functools

import numpy as np
import pytest
from alignment import buildings
from alignment.buildings import as_pair, mean_error
from alignment.scans import motion, small_pair, transformed

import pointviewer as pv
from pointviewer.alignment.pairs.options import Options
from pointviewer.alignment.surface import Surface
from pointviewer.alignment.wording import fit_text
from pointviewer.geometry.neighbors import kd_tree
from pointviewer.geometry.rigid import compose, move
from pointviewer.progress import silent


@functools.cache
def scans(kind, **options):
    random = np.random.default_rng(0)
    building = getattr(buildings, kind)(random, **options)
    return [building.scan(number, random) for number in range(2)]


def pair(kind, state, **options):
    return as_pair(*scans(kind, **options), state, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("kind", "state"),
    [("corridor", "raw"), ("corridor", "thinned"), ("hall", "moved"), ("offices", "in place")],
)
def test_tripod_scans_of_a_building_that_repeats_find_their_own_bay(kind, state):
    source, target, truth = pair(kind, state)
    result = pv.align(source, target)
    assert result.verdict == "aligned"
    assert mean_error(result.transform, truth, source) < 0.003


@pytest.mark.parametrize("state", ["raw", "in place"])
def test_bays_that_nothing_tells_apart_are_uncertain_and_scans_in_place_stay(state):
    source, target, truth = pair("corridor", state, crates=0, bays=40)
    result = pv.align(source, target)
    assert result.verdict == "uncertain" and result.alternatives
    assert state == "raw" or mean_error(result.transform, truth, source) < 0.01


def test_sparse_scans_two_bays_apart_are_found_though_they_share_few_pillars():
    random = np.random.default_rng(2)
    building, degrees = buildings.corridor(random), random.uniform(0.7, 1.2)
    source, target, truth = as_pair(
        *(building.scan(number, random, degrees) for number in (1, 3)), "sparse", random
    )
    assert mean_error(pv.align(source, target).transform, truth, source) < 0.01


def test_one_station_laid_on_the_other_is_not_confirmed_by_refining():
    (source, source_pose), (target, target_pose) = scans("corridor")
    truth = np.linalg.inv(target_pose) @ source_pose
    along = target_pose[0, :3]
    start = compose(truth[:3, :3], truth[:3, 3] - along * (along @ truth[:3, 3]))
    result = pv.align(pv.PointCloud(source), pv.PointCloud(target), start=start)
    assert result.verdict != "aligned" and "saw through" in result.reason


def test_without_stations_repetition_is_still_noticed(monkeypatch):
    monkeypatch.setattr(Surface, "station", None)
    result = pv.align(*pair("corridor", "raw")[:2], "lcd")
    assert result.verdict == "uncertain" and "repeats" in result.reason


def strips(shift):
    """Two samplings of hills with huts and trees, which overlap by half."""
    random = np.random.default_rng(0)
    x, y = random.uniform(-30, 30, (2, 40_000))
    huts = (np.sin(x / 3 + y * y / 400) > 0.5) & (np.cos(y / 2.3 + x * x / 300) > 0.4)
    trees = (np.sin(x / 4.1 + 1) * np.sin(y / 5.3) > 0.6) * (random.random(len(x)) < 0.7)
    z = (
        np.sin(x / 9)
        + np.cos(y / 7 + x / 20)
        + huts * (4 + np.abs(x % 4 - 2))
        + trees * random.uniform(2, 9, len(x))
    )
    points = np.column_stack([x, y, z + random.normal(0, 0.02, len(x))]) - (0, 0, 3)
    source, target = points[::2], points[1::2]
    return pv.PointCloud(source[source[:, 0] < 10] + shift), pv.PointCloud(target[target[:, 0] > -10])


def test_a_landscape_and_a_part_of_a_room_have_no_station():
    for clouds in (strips(0), small_pair()[:2]):
        assert [surface.station for surface in Options().prepare(*clouds, silent)] == [None, None]


def test_strips_are_fitted_far_below_their_point_spacing_and_the_report_says_how():
    shift = np.array([0.5, -0.4, 0.28])
    source, target = strips(shift)
    result = pv.align(source, target)
    assert mean_error(result.transform, compose(np.eye(3), -shift), source) < 0.01
    assert result.moved == pytest.approx(0.7, abs=0.01) and result.turned < 0.03
    assert result.rmse < 0.1, "the points are 0.4 apart"
    assert " cm, turned 0.0" in fit_text(result, result.settings, target)


def test_perfect_strips_are_left_where_they_are():
    result = pv.align(*strips(0))
    assert result.transform == pytest.approx(np.eye(4), abs=1e-9) and result.moved < 1e-9


def test_the_distance_between_surfaces_does_not_grow_with_point_spacing():
    source, target, _ = small_pair()
    source = transformed(source, motion(1))
    result = pv.align(source, target)
    spacing = kd_tree(target.points).query(move(source.points, result.transform))[0]
    assert result.rmse < np.median(spacing) / 3
