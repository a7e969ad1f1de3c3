import gc
import weakref

import numpy as np
import pytest
from assist.airborne import BUILDING, GROUND, TREE, airborne_scan
from dabs import simulate_dabs

import pointviewer as pv
from pointviewer.errors import Canceled
from pointviewer.geometry.neighbors import kd_tree
from pointviewer.labeling.edits import relabel
from pointviewer.project.change import Change
from pointviewer.project.classes import ClassSet
from pointviewer.project.project import Project
from pointviewer.project.provenance import Author
from pointviewer.samples import street
from pointviewer.segmentation import spread as spreading
from pointviewer.segmentation.spread import elsewhere
from pointviewer.segmentation.spread.elsewhere import painted_elsewhere
from pointviewer.segmentation.spread.features import upright
from pointviewer.segmentation.spread.fields import measured_fields


@pytest.fixture
def town():
    return airborne_scan(1, pulses=6000, side=70, houses=4, trees=25)


def few_of_each_class(cloud, count=12):
    random = np.random.default_rng(0)
    indices = np.concatenate(
        [random.choice(np.flatnonzero(cloud.labels == value), count) for value in np.unique(cloud.labels)]
    )
    return indices, cloud.labels[indices]


def stages_of(cloud, hints):
    stages = set()
    pv.spread(cloud, hints, progress=lambda stage, done: stages.add(stage))
    return stages


def test_dabs_tell_ground_trees_and_buildings_apart(town):
    *_, ious = simulate_dabs(town, dabs=10, seed=0)
    assert set(ious) == {GROUND, TREE, BUILDING}
    assert min(ious.values()) > 0.8


def test_a_scan_with_y_up_is_labeled_like_one_with_z_up(town):
    turned = pv.PointCloud(np.roll(town.points, -1, axis=1), fields=town.fields)
    hints = few_of_each_class(town)
    assert np.mean(pv.spread(turned, hints).labels == town.labels) > 0.93
    assert np.array_equal(upright(turned.points), town.points)


def test_color_alone_can_carry_a_class():
    random = np.random.default_rng(0)
    red = random.random(2000) < 0.3
    colors = np.where(red[:, None], [200, 40, 40], [60, 160, 60]) + random.integers(0, 30, (2000, 3))
    cloud = pv.PointCloud(random.random((2000, 3)) * [1, 1, 0], colors.astype(np.uint8), red + 1)
    assert np.mean(pv.spread(cloud, few_of_each_class(cloud, 50)).labels == cloud.labels) > 0.97


def test_hints_keep_any_integer_label_even_against_their_neighbors(town):
    indices, labels = few_of_each_class(town)
    hints = dict(zip(indices.tolist(), (labels * 100_000 - 300_000).tolist(), strict=True)) | {0: 0}
    prediction = pv.spread(town, hints)
    assert prediction.labels[list(hints)].tolist() == list(hints.values())
    assert set(prediction.labels) == set(hints.values())
    assert (prediction.labels.dtype, prediction.confidence.dtype) == (np.int32, np.float32)
    assert (prediction.confidence[list(hints)] == 1).all()
    assert 0 < prediction.confidence.min() < 0.9


def test_the_result_is_repeatable_and_blind_to_labels_and_bookkeeping(town):
    order = np.arange(len(town))
    leaks = {
        "Classification": town.labels,
        "mystery": town.labels * 1.5,
        "gps_time": town.labels + order / 1e6,
    }
    leaky = pv.PointCloud(town.points, labels=town.labels, fields=town.fields | leaks | {"column_7": order})
    plain = pv.PointCloud(town.points, fields=town.fields)
    hints = few_of_each_class(town)
    assert np.array_equal(pv.spread(leaky, hints).confidence, pv.spread(plain, hints).confidence)


def test_a_field_of_unknown_name_is_used_only_if_it_looks_measured():
    noise, runs = np.random.default_rng(0).random(5000), np.arange(5000) // 50 * 7 % 101
    fields = {
        "moisture": noise,
        "thing": runs,
        "instance": noise,
        "ReturnNumber": runs % 3,
        "rows": noise[:9],
    }
    assert list(measured_fields(pv.PointCloud(np.zeros((5000, 3)), fields=fields))) == [
        "moisture",
        "ReturnNumber",
    ]


def test_features_are_kept_until_the_cloud_changes(town):
    hints = few_of_each_class(town)
    assert "Measuring shapes" in stages_of(town, hints)
    assert "Measuring shapes" not in stages_of(town, hints)
    town.points[1234, 2] += 1
    assert "Measuring shapes" in stages_of(town, hints)
    town.fields["intensity"][5] += 1
    assert "Measuring shapes" in stages_of(town, hints)


def test_kept_features_do_not_keep_the_cloud_alive():
    cloud = pv.PointCloud(np.eye(3))
    pv.spread(cloud, {0: 1})
    reference = weakref.ref(cloud)
    del cloud
    gc.collect()
    assert reference() is None


def test_a_large_cloud_is_labeled_through_a_sample(town, monkeypatch):
    monkeypatch.setattr(spreading, "MAX_VOXELS", 1200)
    half = np.flatnonzero(town.points[:, 0] < np.median(town.points[:, 0]))
    prediction = pv.spread(town, (half, town.labels[half]))
    assert np.array_equal(prediction.labels[half], town.labels[half])
    assert np.mean(np.delete(prediction.labels == town.labels, half)) > 0.85


@pytest.mark.filterwarnings("error")
def test_broken_rows_are_left_out(town):
    hints = few_of_each_class(town)
    broken = np.setdiff1d(np.arange(40), hints[0])[:4]
    town.points[broken, 0] = [np.nan, np.inf, 1e300, 1e12]
    town.fields["moisture"] = np.where(
        np.arange(len(town)) % 9, np.random.default_rng(0).random(len(town)), np.nan
    )
    prediction = pv.spread(town, hints)
    assert not prediction.labels[broken[:3]].any() and not prediction.confidence[broken[:3]].any()
    assert np.mean(prediction.labels == town.labels) > 0.9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("points", [np.ones((1, 3)), np.ones((60, 3)), np.outer(np.arange(60), [1, 0, 0])])
def test_degenerate_clouds_get_labels(points):
    hints = {0: 4, len(points) - 1: 7}
    labels = pv.spread(pv.PointCloud(points), hints).labels
    assert labels[-1] == 7 and set(labels) == set(hints.values())


@pytest.mark.parametrize(
    ("hints", "cause"),
    [
        ({}, "nothing to spread"),
        ({400: 1}, "point 400"),
        ({-1: 1}, "point -1"),
        ({1: 1.5}, "integers"),
        ({1: 2**40}, "32 bits"),
        ({0: 1}, "no hinted point"),
        (([1, 2], [1]), "one label for each"),
        ((np.arange(400), np.arange(400)), "399 classes"),
    ],
)
def test_bad_hints_are_refused(hints, cause):
    points = np.random.default_rng(0).random((400, 3))
    points[0] = np.nan
    with pytest.raises(pv.PointViewerError, match=cause):
        pv.spread(pv.PointCloud(points), hints)


def test_a_canceled_round_leaves_nothing_half_done(town):
    def cancel(stage, done):
        if stage == "Measuring shapes":
            raise Canceled

    hints, shares = few_of_each_class(town), []
    with pytest.raises(Canceled):
        pv.spread(town, hints, progress=cancel)
    prediction = pv.spread(town, hints, progress=lambda stage, done: shares.append(done))
    assert np.mean(prediction.labels == town.labels) > 0.93
    assert shares == sorted(shares) and shares[-1] <= 1


def test_thirty_dabs_on_a_real_lidar_scan(real_data):
    cloud = pv.read(real_data / "files" / "scenes" / "rellis_000104.bin")
    *_, ious = simulate_dabs(cloud, dabs=30, seed=0)
    # One seed lies up to several points from the mean of five, which benchmarks/spreading.py measures.
    assert np.mean(list(ious.values())) > 0.44


def test_dabs_on_a_real_airborne_scan(real_data):
    cloud = pv.read(real_data / "files" / "public" / "pdal_mvk-thin.las")
    *_, ious = simulate_dabs(cloud, dabs=15, seed=0, unlabeled=(0, 1, 12))
    assert ious[GROUND] > 0.7 and np.mean(list(ious.values())) > 0.45


def test_spread_is_a_segmenter(town):
    town.points[0] = np.nan
    segmenter, hints = spreading.Spread(ClassSet(unlabeled=(-1,))), few_of_each_class(town)
    labels = segmenter.predict(town, hints).labels
    assert segmenter.misfit(town) is None and labels[0] == -1
    assert np.array_equal(labels[1:], pv.spread(town, hints).labels[1:])


def test_a_selected_wall_does_not_swamp_the_dabs_on_other_things():
    cloud = street.street()
    random, tree = np.random.default_rng(0), kd_tree(cloud.points)
    rows = [np.flatnonzero((cloud.labels == street.BUILDING) & (cloud.points[:, 1] > 0))]
    for value in set(cloud.labels.tolist()) - {street.BUILDING}:
        around = tree.query(random.choice(cloud.points[cloud.labels == value], 2), 30)[1].ravel()
        rows.append(around[cloud.labels[around] == value])
    assert len(rows[0]) > 200 * max(map(len, rows[1:]))
    rows = np.concatenate(rows)
    labels = pv.spread(cloud, (rows, cloud.labels[rows])).labels
    assert np.mean(labels[cloud.labels != street.BUILDING] == street.BUILDING) < 0.03
    assert np.mean(labels[cloud.labels == street.BUILDING] == street.BUILDING) > 0.85


def test_what_a_person_painted_in_other_files_counts_and_a_models_labels_do_not(tmp_path, town):
    following = airborne_scan(2, pulses=6000, side=70, houses=4, trees=25)
    for name, cloud in (("a.ply", town), ("b.ply", following), ("c.ply", town)):
        pv.write(tmp_path / name, pv.PointCloud(cloud.points, fields=cloud.fields))
    project, (rows, labels) = Project(tmp_path), few_of_each_class(town, 40)
    rows, first = np.unique(rows, return_index=True)

    def label(name, values, author):
        scan = project.open(project.scan(tmp_path / name).load(), alone=True)
        project.do(Change("Paint", relabel(scan, rows, values, author)))
        project.save()

    def spread_on_the_next():
        scan = project.open(project.scan(tmp_path / "b.ply").load(), alone=True)
        return pv.spread(scan.cloud, {}, lessons=painted_elsewhere(project, scan)).labels

    label("c.ply", np.full(len(rows), 40), Author.MODEL)
    with pytest.raises(pv.PointViewerError, match="nothing to spread"):
        spread_on_the_next()
    label("a.ply", labels[first], Author.USER)
    assert np.mean(spread_on_the_next() == following.labels) > 0.93
    label("a.ply", labels[first] + 10, Author.USER)
    assert np.mean(spread_on_the_next() == following.labels + 10) > 0.93


def test_a_painted_file_counts_behind_any_number_of_prelabeled_ones_and_few_large_ones_are_read(
    tmp_path, town, monkeypatch
):
    project, (rows, labels) = Project(tmp_path), few_of_each_class(town, 40)
    rows, first = np.unique(rows, return_index=True)
    for number in range(38):
        pv.write(path := tmp_path / f"{number:02}.ply", pv.PointCloud(town.points + number))
        scan = project.open(project.scan(path).load(), alone=True)
        author = Author.USER if number < 3 else Author.MODEL
        project.do(Change("Paint", relabel(scan, rows, labels[first] + 10 * number, author)))
        project.save()
    project, read = Project(tmp_path), []
    scan, make = project.scan(path).load(), project.scan
    monkeypatch.setattr(project, "scan", lambda path: read.append(path.name) or make(path))
    monkeypatch.setattr(elsewhere, "MAX_POINTS", 2 * len(town), raising=False)
    assert [min(lesson.examples) // 10 for lesson in painted_elsewhere(project, scan)] == [2, 1]
    assert read == ["02.ply", "01.ply"]
