import os
import sys
from pathlib import Path

import numpy as np
import pytest
from projects import COUNT, add_class, crash, paint, points, some_labels, stored, window, write

import pointviewer as pv
from pointviewer.formats import safe_write
from pointviewer.labeling.edits import relabel
from pointviewer.labeling.merging import merge_class
from pointviewer.project import history, settings
from pointviewer.project.change import OBJECTS, Change
from pointviewer.project.class_file import load_classes, save_classes
from pointviewer.project.classes import named_classes
from pointviewer.project.presets import ASPRS
from pointviewer.project.project import Project
from pointviewer.project.provenance import Author, Status
from pointviewer.project.settings import ReadOptions
from pointviewer.project.statuses import status_on_disk

LAYOUTS = {
    "SemanticKITTI": ("00/velodyne/000000.bin", "00/labels"),
    "ShapeNet": ("02691156/points/a.pts", "02691156/points_label"),
    "ShapeNet's splits": ("train_data/Jet/a.pts", "train_label/Jet"),
    "flat splits": ("train_data/a.pts", "train_label"),
}


@pytest.mark.parametrize(("cloud", "labels"), LAYOUTS.values(), ids=LAYOUTS)
def test_nothing_of_ours_lies_among_a_data_sets_files(tmp_path, monkeypatch, cloud, labels):
    path = write(tmp_path / cloud)

    def theirs():
        by_walking = [*path.parent.rglob("*"), *(tmp_path / labels).rglob("*"), *tmp_path.glob("*_data/*")]
        return {
            *by_walking,
            *(found for ending in ("bin", "label", "pts", "seg") for found in tmp_path.rglob(f"*.{ending}")),
        }

    before, meanwhile, replace = theirs(), set(), Path.replace
    monkeypatch.setattr(Path, "replace", lambda *paths: meanwhile.update(theirs()) or replace(*paths))
    project, scan = window(path)
    paint(project, scan, range(10), add_class(project, scan, "moss"), Author.MODEL)
    project.save()
    settings.store(path.parent, "model", {"chosen": "airplane-pointnet"})
    assert theirs() == meanwhile == before
    again = Project(tmp_path / cloud.split("/")[0]).scan(path).load()
    assert again.status == Status.PRELABELED and again.classes.get(again.labels.values[0]).name == "moss"


def test_one_change_holds_many_scans_and_channels(tmp_path):
    paths = [write(tmp_path / f"{seed}.ply", seed=seed) for seed in range(3)]
    project = Project(tmp_path)
    rows, edits = np.arange(10), []
    for scan in [project.open(project.scan(path)) for path in paths]:
        edits += relabel(scan, rows, 7, Author.USER)
        edits += [
            scan.channel(OBJECTS).edit(rows, 5, Author.MODEL),
            scan.channel("shift").edit(rows, 2, Author.USER),
        ]
    project.do(Change("All", edits))
    assert len(project.history.undoable) == 1
    project.undo()
    assert not project.unsaved
    project.redo()
    project.open_scans[paths[0]].save()  # the crash comes in the middle of saving
    crash(project)
    later = Project(tmp_path)
    for path in paths[1:]:
        later.recover(later.recovery(later.open(later.scan(path))))
    later.save()
    for scan in map(stored, paths):
        assert scan.labels.counts[7] == 10
        assert scan.cloud.instances.sum() == 50 and scan.cloud.fields["shift"].sum() == 20
        statuses = [scan.channel(name).status((0,)) for name in (scan.labels.name, OBJECTS, "shift")]
        assert statuses == [Status.REVIEWED, Status.PRELABELED, Status.BEGUN]


def test_the_history_keeps_within_its_budget(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "BUDGET_BYTES", 3000)
    project, scan = window(write(tmp_path / "a.ply"))
    for seed in range(1, 30):
        paint(project, scan, range(COUNT), some_labels(seed))
    kept = len(project.history.undoable)
    assert 2 < kept < 15 and sum(step.size for step in project.history.undoable) <= 3000
    for _ in range(kept):
        project.undo()
    assert np.array_equal(scan.labels.values, some_labels(29 - kept)) and project.unsaved


@pytest.fixture
def folder(tmp_path):
    save_classes(tmp_path, named_classes("one", "two", "three", "four"))
    return [write(tmp_path / name, seed=seed) for seed, name in enumerate(("a.ply", "b.pts", "c.laz"))]


def test_a_merge_reaches_every_file_and_is_undone_in_every_file(folder):
    project, scan = window(folder[0])
    assert merge_class(project, scan, 3, 4) == 2
    for seed, other in enumerate(map(stored, folder)):
        assert np.array_equal(other.labels.values, np.where(some_labels(seed) == 3, 4, some_labels(seed)))
        assert other.status == Status.REVIEWED and other.classes.values == [1, 2, 4]
    scan = project.open(project.scan(folder[1]), alone=True)
    row = np.flatnonzero(some_labels(1) == 3)[0]
    paint(project, scan, [row], 1)
    project.save()
    project.open(project.scan(folder[2]), alone=True)
    project.undo()
    for seed, other in enumerate(map(stored, folder)):
        assert np.flatnonzero(other.labels.values != some_labels(seed)).tolist() == [row] * (seed == 1)
        assert other.classes.get(3).name == "three"


def test_a_class_stays_while_a_file_that_has_it_cannot_be_changed(folder):
    folder[1].with_suffix(".seg").chmod(0o444)
    project, scan = window(folder[0])
    with pytest.raises(pv.PointViewerError, match=r"b\.seg.*read-only"):
        merge_class(project, scan, 3, 4)
    assert [3 in stored(path).labels.counts for path in folder] == [False, True, False]
    assert load_classes(folder[0].parent).get(3).name == "three"


def test_a_merge_that_no_other_file_needs_is_an_edit_like_any_other(folder):
    project, scan = window(folder[0])
    paint(project, scan, range(5), 1)
    assert merge_class(project, scan, 1, 2) == 0
    assert project.unsaved and 1 not in scan.classes.values and 1 in load_classes(folder[0].parent).values


@pytest.mark.parametrize("values", [(1, 2, 3, 4), (10, 20, 30, 40)])
def test_a_number_key_keeps_its_class_from_file_to_file(tmp_path, values):
    for name, present in (("a", values[::3]), ("b", values), ("c", values[1:])):
        pv.write(tmp_path / f"{name}.ply", pv.PointCloud(points(), labels=np.resize(present, COUNT)))
    project = Project(tmp_path)
    first, second, third = (
        dict(project.open(project.scan(path), True).class_file.keys) for path in project.paths
    )
    assert first.items() <= second.items() and second == third and sorted(third.values()) == [*values]
    assert values[0] > 1 or first == {1: 1, 4: 4}


@pytest.mark.skipif(not hasattr(os, "setxattr"), reason="this is how Linux keeps them")
def test_saving_keeps_access_lists_and_extended_attributes(tmp_path):
    entries = ((1, 6, -1), (2, 6, 4321), (4, 4, -1), (16, 6, -1), (32, 0, -1))  # user 4321 may write too
    access = b"\2\0\0\0" + np.array([*entries], "<u2,<u2,<i4").tobytes()
    attributes = {"user.survey": b"north", "system.posix_acl_access": access}
    project, scan = window(path := write(tmp_path / "a.ply"))
    try:
        for name, value in attributes.items():
            os.setxattr(path, name, value)
    except OSError:
        pytest.skip("the file system has none")
    os.utime(path, (0, 0))
    paint(project, scan, [0], 9)
    project.save(overwrite=True)
    assert {name: os.getxattr(path, name) for name in attributes} == attributes and path.stat().st_mtime > 0


@pytest.mark.skipif(sys.platform == "win32", reason="it stands in for macOS's fcntl")
def test_macos_is_told_to_flush_the_drives_cache(tmp_path, monkeypatch):
    import fcntl

    calls = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: calls.append(command))
    safe_write.write_json(tmp_path / "a.json", {})
    assert calls == [51]


def test_windows_waits_for_a_file_that_is_briefly_held(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(13, "in use")] * 3, Path.replace

    def held(*paths):
        if refusals:
            raise refusals.pop()
        return replace(*paths)

    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(Path, "replace", held)
    safe_write.write_json(tmp_path / "a.json", [1])
    assert "1" in (tmp_path / "a.json").read_text()


def test_a_tile_with_a_few_labels_at_its_end_is_listed_and_merged(tmp_path):
    for name in "ab":
        pv.write(tmp_path / f"{name}.laz", pv.PointCloud(np.resize(points(), (30_000, 3))))
        project, scan = window(tmp_path / f"{name}.laz")
        paint(project, scan, [29_999], 5)
        project.save()
    assert status_on_disk(project, tmp_path / "a.laz") == Status.BEGUN
    assert merge_class(project, scan, 5, 6) == 1 and pv.read(tmp_path / "a.laz").labels[-1] == 6


@pytest.mark.parametrize("first", ["a.ply", "tile.las"])
def test_the_first_classes_of_one_kind_of_file_do_not_redefine_the_others(tmp_path, first):
    for name in ("a.ply", "tile.las"):
        pv.write(tmp_path / name, pv.PointCloud(points(), labels=np.resize([1, 2], COUNT)))
    before = {name: stored(tmp_path / name).classes for name in ("a.ply", "tile.las")}
    project, scan = window(tmp_path / first)
    merge_class(project, scan, 2, add_class(project, scan, "chair"))
    project.save()
    (other,) = before.keys() - {first}
    assert stored(tmp_path / other).classes == before[other] and 2 in stored(tmp_path / other).labels.counts
    assert stored(tmp_path / first).classes.named() == scan.classes.named()


def test_a_second_label_field_leaves_the_first_ones_classes_alone(tmp_path):
    save_classes(tmp_path, classes := named_classes("one", "two", "three", "four"))
    path, zone = write(tmp_path / "a.ply", zone=some_labels(1).astype("i4")), ReadOptions(label_field="zone")
    project, scan = window(path, zone)
    merge_class(project, scan, 3, 4)
    project.save()
    assert stored(path).classes == classes and stored(path, zone).classes.values == [1, 2, 4]


def test_the_value_of_a_merged_class_is_not_given_out_again(folder):
    project, scan = window(folder[0])
    merge_class(project, scan, 4, 2)
    assert scan.class_file.free_value() == stored(folder[1]).class_file.free_value() == 5


def test_clouds_of_one_stem_keep_their_labels_apart(tmp_path):
    paths = [write(tmp_path / f"a{suffix}", labeled=False) for suffix in (".xyz", ".npy", ".ply")]
    for value, path in enumerate(paths, 2):
        project, scan = window(path)
        assert scan.status == Status.UNLABELED
        for rows in (range(5), range(10)):
            paint(project, scan, rows, value)
            project.save()
    assert [pv.read(path).labels[9] for path in paths] == [2, 3, 4]


def test_a_link_to_a_data_sets_folder_keeps_its_layout(tmp_path):
    path = write(tmp_path / "sequences" / "00" / "velodyne" / "000000.bin")
    (tmp_path / "scans").symlink_to(path.parent)
    project, scan = window(tmp_path / "scans" / path.name)
    assert scan.status == Status.REVIEWED
    paint(project, scan, [0], 9)
    project.save()
    assert pv.read(path).labels[0] == 9 and [*path.parent.iterdir()] == [path] == Project(tmp_path).paths


def test_a_file_converted_to_las_keeps_what_its_labels_mean(cli, folder, tmp_path_factory):
    out, tiles = tmp_path_factory.mktemp("out"), tmp_path_factory.mktemp("tiles")
    assert cli("convert", folder[0], out / "a.laz")[0] == 0
    assert stored(out / "a.laz").classes == stored(folder[0]).classes
    write(tiles / "tile.laz")
    assert cli("convert", folder[0], tiles / "a.laz")[0] == 0
    assert stored(tiles / "a.laz").classes == stored(folder[0]).classes
    assert stored(tiles / "tile.laz").classes == ASPRS
