import os
import zlib

import numpy as np
import pytest
from projects import add_class, crash, paint, recovered, some_labels, stored, window, write

import pointviewer as pv
from pointviewer.labeling.edits import reclass
from pointviewer.project.class_file import load_classes, save_classes
from pointviewer.project.classes import LabelClass
from pointviewer.project.presets import ASPRS
from pointviewer.project.scan import ChangedOnDisk


def name_at(scan, row):
    return scan.classes.get(int(scan.labels.values[row])).name


@pytest.mark.parametrize("ending", ["save", "crash"])
@pytest.mark.parametrize("second_file", ["a.ply", "b.ply"])
def test_classes_added_in_two_windows_get_a_value_each(tmp_path, ending, second_file):
    paths = write(tmp_path / "a.ply"), write(tmp_path / second_file)
    (first, ours), (second, theirs) = map(window, paths)
    paint(first, ours, [0], add_class(first, ours, "grass"))
    paint(second, theirs, [1], add_class(second, theirs, "tree"))
    assert ours.labels.values[0] == theirs.labels.values[1]
    first.save()
    if ending == "crash":
        crash(second)
        second = recovered(paths[1])[0]
    elif second_file == "a.ply":
        second.reload(theirs)
    second.save()
    assert (name_at(stored(paths[0]), 0), name_at(stored(paths[1]), 1)) == ("grass", "tree")


def test_each_window_saves_only_what_it_changed_about_the_classes(tmp_path):
    (first, ours), (second, theirs) = window(write(tmp_path / "a.ply")), window(write(tmp_path / "b.ply"))
    first.do(reclass(ours, "Rename", ours.classes.with_class(LabelClass(2, "road", "#111111"))))
    second.do(reclass(theirs, "Rename", theirs.classes.with_class(LabelClass(3, "car", "#222222"))))
    for project, scan in ((first, ours), (second, theirs), (first, ours)):
        paint(project, scan, [0], int(scan.labels.values[0]) % 3 + 2)
        project.save()
    assert [entry.name for entry in load_classes(tmp_path).named().classes] == ["road", "car"]


def test_both_windows_edits_of_one_file_can_be_kept(tmp_path):
    path = write(tmp_path / "a.pts")
    (first, ours), (second, theirs) = window(path), window(path)
    paint(first, ours, range(10), 7)
    paint(second, theirs, range(30), 9)
    second.undo()
    paint(second, theirs, range(8, 20), 8)
    first.save()
    with pytest.raises(ChangedOnDisk):
        second.save()
    second.reload(theirs)
    second.save()
    assert pv.read(path).labels.tolist() == [7] * 8 + [8] * 12 + some_labels()[20:].tolist()


def test_a_file_that_changed_on_disk_cannot_be_marked_reviewed(tmp_path):
    project, scan = window(path := write(tmp_path / "a.pts", labeled=False))
    paint(project, scan, range(10), 2, author=1)
    project.save()
    np.savetxt(tmp_path / "a.seg", some_labels(), "%d")
    with pytest.raises(ChangedOnDisk):
        project.mark_reviewed(scan)
    assert not project.unsaved and not stored(path).labels.authors.any()


def test_two_windows_that_crash_on_one_file_are_both_recovered(tmp_path):
    path = write(tmp_path / "a.ply")
    windows = [window(path), window(path)]
    for row, (project, scan) in enumerate(windows):
        paint(project, scan, [row], add_class(project, scan, f"class of {row}"))
    for project, _ in windows:
        crash(project)
    project, scan = recovered(path)
    assert [name_at(scan, row) for row in (0, 1)] == ["class of 0", "class of 1"]
    project.undo()
    assert not project.unsaved


def test_a_draft_that_another_running_process_is_writing_is_left_alone(tmp_path):
    draft = tmp_path / f".{zlib.crc32(b'a.ply'):08x}-{os.getppid()}-0.part"
    with draft.open("wb"):
        write(tmp_path / "a.ply")
    assert draft.exists()


def test_a_new_class_gives_way_to_a_value_that_has_come_to_mean_unlabeled(tmp_path):
    project, scan = window(path := write(tmp_path / "a.ply", labeled=False))
    paint(project, scan, [0], add_class(project, scan, "moss"))
    save_classes(tmp_path, ASPRS)
    project.save()
    assert name_at(stored(path), 0) == "moss"
