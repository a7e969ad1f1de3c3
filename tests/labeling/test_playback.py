"""Stepping through a sequence, and labeling many of its frames at once."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from drives import paint_ahead, play, ranks_ahead, small_drive, stored_labels
from projects import crash

import pointviewer as pv
from pointviewer.labeling import edits, objects
from pointviewer.labeling import playback as playback_module
from pointviewer.labeling.merging import merge_class
from pointviewer.project.change import OBJECTS
from pointviewer.project.provenance import Status
from pointviewer.samples.drive import CAR, POLE, drive_pose
from pointviewer.segmentation.segmenter import Prediction, predict_frames


@pytest.fixture
def drive(tmp_path):
    return small_drive(tmp_path)


def is_ahead(sequence, frame, x=12):
    return sequence.world_points(frame)[:, 0] > x


def test_stepping_keeps_edits_and_undo_and_nothing_else(drive):
    playback = play(drive, 1)
    paint_ahead(playback, POLE)
    for frame in (2, 3, 4):
        playback.go(frame)
    assert [path.stem for path in playback.project.open_scans] == ["000001", "000004"]
    playback.project.save()
    playback.go(5)
    playback.project.undo()
    assert not playback.go(1).has_labels()


def test_the_oldest_steps_give_way_to_the_frames_kept(drive, monkeypatch):
    monkeypatch.setattr(playback_module, "MAX_FRAMES_KEPT_FOR_UNDO", 2)
    playback = play(drive)
    for frame in range(5):
        playback.go(frame)
        paint_ahead(playback, POLE)
    playback.go(5)
    assert len(playback.project.history.undoable) == 5  # they are unsaved, and stay open anyway
    playback.project.save()
    playback.go(4)
    assert len(playback.project.history.undoable) == len(playback.project.open_scans) == 3


def test_a_frame_that_was_read_ahead_is_not_stale(drive):
    playback, other = play(drive), play(drive, 1)
    playback.read_ahead(+1)
    paint_ahead(other, POLE)
    other.project.save()
    assert playback.is_ready(1) and playback.go(1).count(POLE)


def test_one_step_labels_all_frames_and_each_gets_its_file(drive):
    playback = play(drive)
    document, sequence, project = playback.go(1, 4), playback.sequence, playback.project
    paint_ahead(playback, POLE)
    painted = document.count(POLE)
    project.undo()
    assert not project.unsaved and not document.has_labels()
    project.redo()
    assert document.count(POLE) == painted
    project.save()
    sequence.complete_label_files(document.scan.frames[0])
    for frame, labels in enumerate(stored_labels(drive)[1:], 1):
        assert np.array_equal(labels, POLE * is_ahead(sequence, frame) * (frame < 5))
    assert [path.name for path in sorted((drive / "labels").iterdir())] == [f"{n:06}.label" for n in range(6)]
    assert [sequence.status(frame) for frame in (4, 5)] == [Status.BEGUN, Status.UNLABELED]


def test_a_stroke_with_a_new_class_is_one_step(drive):
    playback = play(drive)
    document, project = playback.go(1, 3), playback.project
    for x in (20, 12):
        project.extend_stroke(edits.paint(document, ranks_ahead(document, x), 7))
    project.end_stroke()
    assert np.array_equal(playback.sequence.scan(2).labels.values == 7, is_ahead(playback.sequence, 2))
    project.undo()
    assert not project.unsaved and 7 not in document.classes.values and not document.has_labels()


def test_an_object_spans_the_frames(drive):
    playback = play(drive)
    document = playback.go(1, 3)
    rows = np.sort(document.index.rows[ranks_ahead(document)])
    playback.project.do(objects.create(document.scan, rows, CAR))
    (key,) = document.objects.by_key
    assert np.array_equal(
        playback.go(3).scan.channel(OBJECTS).values == key.id, is_ahead(playback.sequence, 3)
    )
    playback.project.save()
    assert set(stored_labels(drive)[2]) == {0, key.id << 16 | CAR}


def test_a_range_is_reviewed_and_merged_frame_by_frame(drive):
    playback = play(drive, 1)
    paint_ahead(playback, 7)
    playback.go(2)
    paint_ahead(playback, 7)
    document = playback.go(2, 2)
    merge_class(playback.project, document.scan, 7, POLE)
    assert set(playback.sequence.scan(1).labels.counts) == {0, POLE} and document.count(POLE)
    playback.project.mark_reviewed(document.scan)
    assert [*map(playback.sequence.status, (1, 2, 3))] == [Status.BEGUN, Status.REVIEWED, Status.UNLABELED]


def test_a_model_gets_each_frame_as_the_sensor_saw_it(drive):
    class Near:
        def predict(self, cloud, progress):
            return Prediction(np.linalg.norm(cloud.points, axis=1) < 6, np.ones(len(cloud)))

    stack = play(drive).go(0, 6).scan
    sensors = np.repeat([drive_pose(frame)[:3, 3] for frame in range(6)], np.diff(stack.starts), axis=0)
    near = np.linalg.norm(stack.cloud.points - sensors, axis=1) < 6
    assert near.any() and np.array_equal(predict_frames(Near(), stack).labels, near)


def test_too_many_points_are_refused(drive, monkeypatch):
    monkeypatch.setattr(playback_module, "MAX_STACKED_POINTS", 6000)
    with pytest.raises(pv.PointViewerError, match="at most 2 of these frames"):
        play(drive).go(0, 3)


def test_all_frames_are_recovered_as_one_step(drive):
    playback = play(drive)
    playback.go(2, 3)
    paint_ahead(playback, POLE)
    crash(playback.project)
    again = play(drive.rename(drive.with_name("moved")))
    again.project.recover(*again.recoveries())
    assert [again.go(frame).count(POLE) > 0 for frame in range(1, 6)] == [False, True, True, True, False]
    again.project.undo()
    assert not again.project.unsaved


_SAVER = """
import sys, time
from drives import paint_ahead, play
playback = play(sys.argv[1])
playback.go(0, len(playback.sequence))
paint_ahead(playback, int(sys.argv[2]))
playback.project.saved.connect(lambda: print(flush=True))
playback.project.save()
time.sleep(60)
"""


def test_a_kill_amid_saving_loses_nothing(tmp_path):
    drive, random, interrupted = small_drive(tmp_path, 24), np.random.default_rng(0), 0
    for value in (1, 2, 3, 4):
        command = [sys.executable, "-c", _SAVER, drive, str(value)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[1]) as saver:
            for _ in range(random.integers(1, 12)):
                assert saver.stdout.readline()
            time.sleep(random.uniform(0, 0.01))
            saver.kill()
        playback = play(drive)
        interrupted += bool(found := playback.recoveries())
        playback.project.recover(*found)
        playback.project.save()
        stored = stored_labels(drive)
        assert len(stored) == 24
        for frame, labels in enumerate(stored):
            assert np.array_equal(labels == value, is_ahead(playback.sequence, frame))
    assert interrupted
