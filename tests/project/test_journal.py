import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from projects import SUFFIXES, add_class, crash, paint, recovered, stored, window, write

import pointviewer as pv
from pointviewer import formats
from pointviewer.project.settings import ReadOptions


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_edits_after_the_first_save_of_an_unlabeled_file_come_back(tmp_path, suffix):
    project, scan = window(path := write(tmp_path / f"a{suffix}", labeled=False))
    paint(project, scan, range(10), 3)
    project.save()
    paint(project, scan, range(5, 20), 4)
    crash(project)
    assert np.array_equal(recovered(path)[1].labels.values, scan.labels.values)


@pytest.mark.parametrize("move", ["folder", "file", "to another disk"])
def test_edits_follow_a_file_that_moves_and_not_its_copy(tmp_path, move):
    project, scan = window(path := write(tmp_path / "old" / "a.ply"))
    paint(project, scan, range(10), 7)
    crash(project)
    shutil.copytree(path.parent, tmp_path / "copy")
    assert not recovered(tmp_path / "copy" / "a.ply")
    if move == "folder":
        moved = path.parent.rename(tmp_path / "new") / "a.ply"
    elif move == "file":
        moved = path.rename(path.with_name("b.ply"))
    else:
        moved = tmp_path / "copy" / "a.ply"
        path.unlink()
    assert np.array_equal(recovered(moved)[1].labels.values, scan.labels.values)


def test_a_second_window_leaves_the_first_ones_journal_alone(tmp_path):
    first, scan = window(path := write(tmp_path / "a.ply"))
    paint(first, scan, range(10), 7)
    second, looked_at = window(path)
    assert second.recovery(looked_at) is None
    paint(second, looked_at, [50], 2)
    second.close(path)
    crash(first)
    assert np.array_equal(recovered(path)[1].labels.values, scan.labels.values)


def test_recovered_edits_outlast_another_crash_and_undo_takes_them_away(tmp_path):
    project, scan = window(path := write(tmp_path / "a.ply"))
    paint(project, scan, range(10), add_class(project, scan, "moss"))
    crash(project)
    crash(recovered(path)[0])
    project, again = recovered(path)
    assert again.classes.get(again.labels.values[0]).name == "moss" and project.unsaved
    project.undo()
    assert not project.unsaved and not again.classes.named().classes and not recovered(path)


def test_edits_are_offered_for_their_own_points_and_field_only(tmp_path):
    project, scan = window(path := write(tmp_path / "a.ply", kind=np.arange(200, dtype="i4") % 3))
    paint(project, scan, range(10), 7)
    crash(project)
    assert not recovered(path, ReadOptions(label_field="kind"))
    write(path, seed=1)
    assert not recovered(path)


def test_a_journal_cut_anywhere_gives_its_whole_records(tmp_path):
    project, scan = window(path := write(tmp_path / "a.ply"))
    for value in (7, 8, 9):
        paint(project, scan, range(10), value)
    crash(project)
    whole, found = project.journal.path.read_bytes(), []
    for length in (*range(0, len(whole), 61), len(whole)):
        project.journal.path.write_bytes(whole[:length])
        if back := recovered(path):
            found.append(int(back[1].labels.values[0]))
            back[0].close(path)
    assert found == sorted(found) and set(found) == {7, 8, 9}


def test_a_failed_save_changes_no_status_and_keeps_the_journal(tmp_path, monkeypatch):
    project, scan = window(path := write(tmp_path / "a.ply"))
    paint(project, scan, range(50), 7, author=1)

    def full_disk(*_, **__):
        raise pv.PointViewerError("a.ply: no space left")

    monkeypatch.setattr(formats, "save_labels", full_disk)
    with pytest.raises(pv.PointViewerError):
        project.save()
    crash(project)
    assert (
        project.unsaved and stored(path).status == "reviewed" and recovered(path)[1].status == "pre-labeled"
    )


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_kills_at_random_moments_lose_nothing():
    script = Path(__file__).parents[2] / "scripts" / "kill_trials.py"
    run = subprocess.run([sys.executable, script, "--trials", "32"], capture_output=True, text=True)
    assert run.returncode == 0 and "32 trials, 0 failed" in run.stdout, run.stdout + run.stderr


def test_what_was_given_up_of_one_open_scan_stays_so_while_another_is_unsaved(tmp_path):
    project, first = window(write(tmp_path / "a.ply"))
    second = project.open(project.scan(write(tmp_path / "b.ply", seed=1)))
    for scan in (first, second):
        paint(project, scan, range(10), 7)
    project.close(first.path)
    crash(project)
    assert not recovered(first.path) and recovered(second.path)[1].labels.counts[7] == 10
