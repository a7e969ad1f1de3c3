import csv
import json

import numpy as np
import pytest
from projects import crash, paint, recovered, stored, window

import pointviewer as pv
from pointviewer.geometry.boxes import upright_box
from pointviewer.labeling import objects
from pointviewer.labeling.document import Document
from pointviewer.labeling.merging import merge_class
from pointviewer.labeling.objects import ObjectKey, Objects
from pointviewer.project.change import OBJECTS
from pointviewer.project.provenance import Author, Status
from pointviewer.samples.street import CAR, LAMP, PERSON, TREE, street


@pytest.fixture(scope="module")
def truth():
    whole = street()
    return pv.PointCloud(whole.points[::3], labels=whole.labels[::3], instances=whole.instances[::3])


def opened(path, cloud):
    pv.write(path, cloud)
    project, scan = window(path)
    return project, scan, Document(project, scan).objects


def sizes(found):
    return {key: entry.rows.tolist() for key, entry in found.by_key.items()}


@pytest.mark.parametrize(
    "name", ["a.ply", "a.pcd", "a.laz", "a.pts", "a.csv", "a.npy", "velodyne/000000.bin"]
)
def test_objects_are_saved_recovered_and_read_again(tmp_path, truth, name):
    project, scan, _ = opened(path := tmp_path / name, pv.PointCloud(truth.points))
    project.do(objects.create(scan, np.arange(100), 10))
    project.save()
    project.do(objects.create(scan, np.arange(50, 300), 11))
    crash(project)
    recovered(path)[0].save()
    cloud = pv.read(path)
    assert cloud.instances[:301].tolist() == [1] * 50 + [2] * 250 + [0] and cloud.labels[
        [0, 50]
    ].tolist() == [10, 11]
    assert (stored(path).channels[OBJECTS].authors[:300] == Author.USER).all()
    if "velodyne" in name:
        assert np.fromfile(tmp_path / "labels" / "000000.label", "<u4")[50] == 2 << 16 | 11


def test_a_repainted_point_leaves_its_object_until_undo(tmp_path, truth):
    project, scan, _ = opened(path := tmp_path / "a.bin", truth)
    rows = np.flatnonzero(truth.instances == 1)
    paint(project, scan, rows[:10], TREE)
    paint(project, scan, rows[10:20], CAR)
    project.save()
    assert pv.read(path).instances[rows[:20]].tolist() == [0] * 10 + [1] * 10
    project.undo()
    project.undo()
    assert np.array_equal(scan.channels[OBJECTS].values, truth.instances)


def test_ids_that_came_without_classes_outlast_prelabeling(tmp_path, truth):
    project, scan, _ = opened(tmp_path / "a.ply", pv.PointCloud(truth.points, instances=truth.instances))
    for value in (1, 2):
        paint(project, scan, range(len(truth)), value, Author.MODEL)
    assert np.array_equal(scan.channels[OBJECTS].values, truth.instances)


def test_the_list_follows_any_edits_and_two_classes_may_share_an_id(tmp_path, truth):
    pv.write(
        tmp_path / "a.bin", pv.PointCloud(truth.points, labels=truth.labels, instances=truth.instances % 4)
    )
    project, scan = window(tmp_path / "a.bin")
    document, rng = Document(project, scan), np.random.default_rng(0)
    found = document.objects
    assert {ObjectKey(CAR, 2), ObjectKey(PERSON, 2)} <= found.by_key.keys()
    for step in rng.integers(0, 7, 60):
        listed = [*found.by_key.values()]
        some, rows = (
            [listed[at] for at in rng.choice(len(listed), 2, replace=False)],
            np.sort(rng.choice(3000, 200, False)),
        )
        count = len(listed)
        if step == 0:
            project.do(objects.merge(scan, some)[0])
            assert len(found.by_key) == count - 1
        elif step == 1:
            project.do(objects.reclassify(scan, some, LAMP, found)[0])
            assert len(found.by_key) == count
        elif step == 2:
            project.do(objects.take_from(scan, rows, some[0].key))
        elif step == 3:
            paint(project, scan, rows, TREE)
        elif step == 4:
            project.undo()
        else:
            project.do(objects.create(scan, rows, CAR))
        assert sizes(found) == sizes(Objects(scan))


def test_merging_classes_keeps_their_objects_apart(tmp_path, truth):
    project, scan, _ = opened(
        tmp_path / "a.bin", pv.PointCloud(truth.points, labels=truth.labels, instances=truth.instances % 5)
    )
    before = sorted(sizes(Objects(scan)).values())
    merge_class(project, scan, PERSON, CAR)
    assert sorted(sizes(Objects(scan)).values()) == before and PERSON not in scan.labels.counts


@pytest.mark.parametrize("unit", [1, 1000])
@pytest.mark.parametrize("value", [CAR, TREE, LAMP, PERSON])
def test_a_class_splits_into_its_objects_which_count_as_a_models(tmp_path, truth, value, unit):
    project, scan, _ = opened(tmp_path / "a.ply", pv.PointCloud(truth.points * unit, labels=truth.labels))
    project.do(objects.split_class(scan, np.flatnonzero(truth.labels == value)))
    true = [
        np.flatnonzero(truth.instances == number).tolist()
        for number in np.unique(truth.instances[truth.labels == value])
    ]
    assert sorted(sizes(Objects(scan)).values()) == sorted(true)
    project.save()
    assert stored(scan.path).status == Status.PRELABELED


def test_an_object_splits_at_its_gaps_or_says_why_not(tmp_path, truth):
    project, scan, _ = opened(tmp_path / "a.ply", truth)
    before = Objects(scan)
    change, key = objects.merge(scan, [before.by_key[CAR, 1], before.by_key[CAR, 2]])
    project.do(change)
    project.do(objects.split(scan, Objects(scan).by_key[key]))
    assert sorted(sizes(Objects(scan)).values()) == sorted(sizes(before).values())
    with pytest.raises(pv.PointViewerError, match="no gap"):
        objects.split(scan, before.by_key[CAR, 3])


def test_new_ids_stay_within_what_the_file_holds(tmp_path, truth):
    _, scan, _ = opened(
        tmp_path / "a.bin",
        pv.PointCloud(
            truth.points,
            labels=truth.labels,
            instances=np.where(truth.instances == 2, 65535, truth.instances),
        ),
    )
    assert objects.free_ids(scan).tolist() == [2]


@pytest.mark.parametrize("degrees", [-80, 0, 31.3])
def test_a_box_fits_a_car_that_is_seen_from_one_corner(degrees):
    rng, yaw = np.random.default_rng(0), np.radians(degrees)
    sides = [rng.uniform(0, size, (400, 3)) for size in ((4.4, 0.03, 1.5), (0.03, 1.8, 1.5))]
    turn = np.array([[np.cos(yaw), np.sin(yaw), 0], [-np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])
    points = (np.concatenate(sides) - (2.2, 0.9, 0.75)) @ turn + (5e5, 5e6, 40)
    box = upright_box(points[::2], np.split(points, 4), np.array([0, 0, 1.0]))
    assert np.allclose(box.size, (4.4, 1.8, 1.5), atol=0.05) and box.yaw == pytest.approx(yaw, abs=0.01)
    assert np.allclose(box.center, (5e5, 5e6, 40), rtol=0, atol=0.03)


def test_the_command_lists_a_file_or_a_sequence(cli, tmp_path, truth):
    for frame in range(2):
        pv.write(tmp_path / "00" / "velodyne" / f"{frame:06}.bin", truth)
    (tmp_path / "00" / "classes.json").write_text('{"classes": [{"value": 1, "name": "=car"}]}')
    assert cli("objects", tmp_path / "00" / "velodyne" / "000000.bin", "--out", tmp_path / "a.json")[0] == 0
    first, *others = json.loads((tmp_path / "a.json").read_text())["objects"]
    assert (first["id"], first["class"], first["name"], len(others)) == (1, CAR, "=car", 12)
    assert np.allclose(
        [*first["center"][:2], *first["size"], first["yaw"]], (4, -2.9, 4.3, 1.8, 1.42, 0), atol=0.08
    )
    assert cli("objects", tmp_path / "00", "--out", tmp_path / "new" / "a.csv")[0] == 0
    with (tmp_path / "new" / "a.csv").open(encoding="utf-8-sig") as table:
        rows = list(csv.DictReader(table))
    assert len(rows) == 26 and rows[13]["file"] == "velodyne/000001.bin" and rows[0]["name"] == "'=car"
    assert float(rows[0]["length"]) == first["size"][0]
    assert cli("objects", tmp_path / "00", "--out", tmp_path / "a.json")[0] == 2
