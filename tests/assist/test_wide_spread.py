"""Spread on maps for which its own voxels would be too coarse."""

import gc
import weakref

import numpy as np
import pytest
from assist.airborne import GROUND, airborne_scan

import pointviewer as pv
from pointviewer import paging
from pointviewer.errors import Canceled
from pointviewer.segmentation import spread as spreading
from pointviewer.segmentation.scenes import tiles
from pointviewer.segmentation.spread.wide import WideMap

LIMIT = 1200


@pytest.fixture(autouse=True)
def few_voxels(monkeypatch):
    monkeypatch.setattr(spreading, "MAX_VOXELS", LIMIT)


@pytest.fixture
def land():
    return airborne_scan(1)


def hints_for(labels):
    random = np.random.default_rng(0)
    rows = np.concatenate([random.choice(np.flatnonzero(labels == value), 30) for value in np.unique(labels)])
    return rows, labels[rows]


@pytest.mark.parametrize("up", [2, 1])
def test_the_ground_under_trees_is_told_from_them(land, up):
    cloud = pv.PointCloud(np.roll(land.points, up - 2, axis=1), fields=land.fields)
    labels = pv.spread(cloud, hints_for(land.labels)).labels
    assert np.mean(labels == land.labels) > 0.99
    assert np.mean(labels[land.fields["return_number"] == 2] == GROUND) > 0.99


def test_dabs_on_points_that_are_unlike_their_exemplars_do_not_relabel_those(land):
    owner, _, _, exemplars = spreading.described(land)
    of_exemplar = land.labels[exemplars.rows][owner]
    rows = np.union1d(hints_for(land.labels)[0], np.flatnonzero(of_exemplar != land.labels))
    misled = np.isin(owner, owner[of_exemplar != land.labels])
    misled[rows] = False
    labels = pv.spread(land, (rows, land.labels[rows])).labels
    assert misled.sum() > 30 and np.mean(labels[misled] == land.labels[misled]) > 0.8


def test_far_from_all_dabs_it_does_not_matter_which_lay_nearest(land, monkeypatch):
    monkeypatch.setattr(spreading, "MAX_VOXELS", 4000)
    ground = np.flatnonzero(land.labels == GROUND)
    x = land.points[:, 0] - land.points[:, 0].min()
    # Two classes of the same look, painted at opposite ends.
    rows = np.concatenate([ground[x[ground] < 3], ground[x[ground] > 147]])
    labels = pv.spread(land, (rows, np.where(x[rows] < 75, 20, 21))).labels
    far = ground[abs(abs(x[ground] - 75) - 35) < 10]
    assert np.mean((labels[far] == 20) == (x[far] < 75)) < 0.63


def test_labels_on_every_point_of_a_half_reach_the_other(land):
    half = np.flatnonzero(land.points[:, 0] < np.median(land.points[:, 0]))
    assert np.mean(pv.spread(land, (half, land.labels[half])).labels == land.labels) > 0.995


def test_what_is_kept_does_not_keep_the_cloud_alive():
    reference = weakref.ref(cloud := airborne_scan(1))
    assert spreading.described(cloud).exemplars
    del cloud
    gc.collect()
    assert reference() is None


def test_only_outdoor_clouds_with_too_many_voxels_are_wide(land):
    def is_wide(cloud, limit):
        return WideMap.of(cloud, limit, lambda *_: None) is not None

    ball = np.random.default_rng(0).normal(size=(30_000, 3))
    assert is_wide(land, LIMIT) and not is_wide(land, len(land))
    assert not is_wide(airborne_scan(1, side=20, houses=1, trees=2), 10_000)
    assert not is_wide(pv.PointCloud(40 * ball / np.linalg.norm(ball, axis=1, keepdims=True)), LIMIT)


@pytest.mark.parametrize("sign", ["color", "field"])
def test_what_the_network_does_not_read_can_carry_a_class(land, sign):
    is_wet = (land.points[:, :2] // 7).sum(axis=1) % 3 == 0
    moisture = is_wet + np.random.default_rng(0).normal(0, 0.1, len(land))
    if sign == "field":
        land.fields["moisture"] = moisture
    else:
        land.colors = (120 + moisture[:, None] * (-30, 10, -30)).astype(np.uint8)
    truth = np.where(is_wet & (land.labels == GROUND), 9, land.labels)
    assert np.mean(pv.spread(land, hints_for(truth)).labels == truth) > 0.85


@pytest.mark.filterwarnings("error")
def test_broken_rows_are_left_out(land):
    hints = hints_for(land.labels)
    broken = np.setdiff1d(np.arange(40), hints[0])[:4]
    land.points[broken, 0] = [np.nan, np.inf, 1e300, 1e12]
    land.fields["moisture"] = np.where(
        np.arange(len(land)) % 9, np.random.default_rng(0).random(len(land)), np.nan
    )
    prediction = pv.spread(land, hints)
    assert not prediction.labels[broken[:3]].any() and not prediction.confidence[broken[:3]].any()
    assert np.mean(prediction.labels == land.labels) > 0.98


def test_a_cloud_on_the_disk_is_labeled_as_well(paged, land, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_POINTS", 20_000)
    fields = {name: paging.copy(values) for name, values in land.fields.items()}
    prediction = pv.spread(pv.PointCloud(paging.copy(land.points), fields=fields), hints_for(land.labels))
    assert paging.is_paged(prediction.labels) and np.mean(prediction.labels == land.labels) > 0.99


def test_a_few_tiles_teach_every_class_to_another_map(land, monkeypatch):
    monkeypatch.setattr(tiles, "_LONGEST_SIDE", 40)
    looked_at, run_tile = [], tiles._run_tile
    monkeypatch.setattr(tiles, "_run_tile", lambda *given: looked_at.append(given) or run_tile(*given))
    labels = land.labels.copy()
    labels[land.points[:, 0].argmin()] = 9
    lesson = spreading.lesson_of(land, (np.arange(len(land)), labels))
    assert len(looked_at) == 8 and len(lesson.examples.pop(9)) == 1
    monkeypatch.undo()
    other = airborne_scan(2, pulses=6000, side=70, houses=4, trees=25)
    assert np.mean(pv.spread(other, {}, lessons=[lesson]).labels == other.labels) > 0.97


def test_progress_only_rises_and_a_canceled_round_leaves_nothing_half_done(land):
    def cancel(stage, _):
        if stage == "Measuring shapes":
            raise Canceled

    shares, hints = [], hints_for(land.labels)
    with pytest.raises(Canceled):
        pv.spread(land, hints, progress=cancel)
    prediction = pv.spread(land, hints, progress=lambda _, share: shares.append(share))
    assert np.diff(shares).min() > -1e-9 and np.mean(prediction.labels == land.labels) > 0.99
