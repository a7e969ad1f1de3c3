"""A sequence in the window: stepping, the camera, and many frames at once."""

import json

import numpy as np
import pytest
from drives import paint_ahead, play, small_drive, stored_labels
from projects import crash
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

import pointviewer as pv
from pointviewer.gui.panels.objects import FRAMES
from pointviewer.labeling import edits, objects
from pointviewer.labeling.objects import ObjectKey
from pointviewer.samples.drive import CAR, ONCOMING_CAR, POLE, ROAD, drive_frame, drive_pose


@pytest.fixture
def drive(tmp_path, user):
    user.open(folder := small_drive(tmp_path, 8, 24))
    return folder


def paint_middle(user, value):
    user.window.editor.choose_part(value)
    user.key("M")
    x, y = user.viewport.width() / 2, user.viewport.height() / 2
    user.drag((x - 80, y - 60), (x + 80, y + 60))


def strip_pixel(user, frame):
    return user.window.annotate.timeline.strip.x_of(frame + 0.5), 14


def test_only_a_sequence_has_a_timeline(user, drive, planes):
    timeline = user.window.annotate.timeline
    assert timeline.isVisible()
    user.open(planes)
    assert not timeline.isVisible()
    user.menu("as_sequence")
    assert timeline.isVisible()


def test_stepping_asks_nothing_and_undo_goes_back_there(user, drive):
    user.key("Right")
    paint_middle(user, POLE)
    strip = user.window.annotate.timeline.strip
    user.click(strip_pixel(user, 5), strip)
    assert user.document.path.stem == "000005" and len(set(strip.statuses[:3])) == 3
    paint_middle(user, CAR)
    user.key("Right")
    user.key("Ctrl+Z")
    assert user.document.path.stem == "000005" and not user.document.has_labels()
    user.key("Ctrl+S")
    assert [labels.any() for labels in stored_labels(drive)] == [True, True] + [False] * 6


def test_leaving_the_sequence_asks_once_for_all_frames(user, drive, planes):
    for _ in range(2):
        user.key("Right")
        paint_middle(user, POLE)
    user.answers = ["Save"]
    user.open(planes)
    assert user.messages == ["Save your changes to 2 frames?"] and stored_labels(drive)[2].any()


def test_the_camera_rides_along_or_stays_in_the_world(user, drive):
    def pixel_of(place, frame):
        return user.pixel_of((np.linalg.inv(drive_pose(frame)) @ [*place, 1])[:3])

    hood, pole = user.pixel_of((2, 0, 0)), (20, 6.5, 2)
    user.key("Right")
    assert np.allclose(user.pixel_of((2, 0, 0)), hood, atol=0.1)
    user.key("Shift+V")
    before = pixel_of(pole, 1)
    user.key("Ctrl+End")
    assert np.allclose(pixel_of(pole, 7), before, atol=0.1)
    user.key("V")
    assert np.allclose(user.pixel_of(pole), before, atol=0.1)


def test_playing_stops_at_the_end(user, drive):
    user.key("K", wait=False)
    user.wait_until(lambda: not user.window.commands["play"].isChecked())
    assert user.document.path.stem == "000007"


def test_a_range_is_painted_and_spread_in_one_step_each(user, drive):
    strip, shift = user.window.annotate.timeline.strip, Qt.KeyboardModifier.ShiftModifier
    ends = [QPoint(*map(round, strip_pixel(user, frame))) for frame in (0, 4)]
    QTest.mousePress(strip, Qt.MouseButton.LeftButton, shift, ends[0])
    QTest.mouseMove(strip, ends[1])
    QTest.mouseRelease(strip, Qt.MouseButton.LeftButton, shift, ends[1])
    user.settle()
    assert user.window.windowTitle().startswith("frames 0 to 4")
    paint_middle(user, POLE)
    user.key("F6")
    user.key("F7")
    assert len(user.window.editor.project.history.undoable) == 2
    user.key("Ctrl+S")
    assert [labels.all() for labels in stored_labels(drive)] == [True] * 5 + [False] * 3
    user.key("Ctrl+Z")
    assert 0 < np.mean(user.document.scan.frames[3].labels.values != 0) < 1


def test_a_frame_that_changed_on_the_disk_is_kept_too(user, drive):
    user.key("V")
    paint_middle(user, POLE)
    other = play(drive, 3)
    paint_ahead(other, CAR, 30)
    other.project.save()
    user.answers = ["Keep Both"]
    user.key("Ctrl+S")
    assert set(stored_labels(drive)[3]) == {0, CAR, POLE} and set(stored_labels(drive)[6]) == {0, POLE}


def test_recovery_is_offered_for_all_frames(user, tmp_path):
    playback = play(folder := small_drive(tmp_path))
    playback.go(2, 3)
    paint_ahead(playback, POLE)
    crash(playback.project)
    user.answers = ["Recover"]
    user.open(folder)
    assert user.messages[0].startswith("3 frames have edits that were never saved")
    user.key("Ctrl+S")
    assert POLE in stored_labels(folder)[4]


def test_too_few_poses_are_told_and_the_frames_still_open(user, tmp_path):
    poses = small_drive(tmp_path) / "poses.txt"
    poses.write_text("".join(poses.read_text().splitlines(True)[:5]))
    user.answers = ["OK"]
    user.open(poses.parent)
    assert "none for 000005.bin" in user.messages[0] and not user.window.commands["many_frames"].isEnabled()
    user.key("Right")
    assert user.document.path.stem == "000001"


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def span_in_dock(user, key):
    rows = user.window.annotate.objects.rows
    return next(
        (rows.index(row, FRAMES).data() for row, found in enumerate(rows.objects) if found.key == key), None
    )


def test_a_drive_is_carried_and_its_tracks_are_split_and_joined(user, tmp_path):
    user.open(small_drive(tmp_path, 6, 48))
    user.key("F8")
    user.key("Ctrl+End")
    truth, car, editor = drive_frame(5), ObjectKey(CAR, ONCOMING_CAR), user.window.editor
    assert np.mean(user.document.labels == truth.labels) > 0.95 and user.document.scan.status == "pre-labeled"
    user.wait_until(lambda: span_in_dock(user, car) == "0\N{EN DASH}5")
    editor.choose_objects([car])
    user.key("Left")
    assert user.window.annotate.timeline.strip.track == [*range(6)]
    user.menu("split_track")
    (new,) = editor.chosen_objects
    user.wait_until(
        lambda: (span_in_dock(user, car), span_in_dock(user, new)) == ("0\N{EN DASH}3", "4\N{EN DASH}5")
    )
    editor.choose_objects([car])
    user.window.annotate.tracks.find()
    assert user.document.path.stem == "000003"
    editor.choose_objects([car, new])
    user.settle()
    user.menu("join_tracks")
    user.answers = [tmp_path / "tracks.json"]
    user.menu("export_objects")
    tracks = {
        track["id"]: track["frames"] for track in json.loads((tmp_path / "tracks.json").read_text())["tracks"]
    }
    assert tracks[car.id] == [*range(6)] and new.id not in tracks


def test_a_new_object_is_followed_and_a_gap_in_its_track_is_pointed_to(user, drive):
    user.key("Right")
    editor, car = user.window.editor, np.flatnonzero(drive_frame(1, 24).instances == 4)
    editor.do(objects.create(user.document.scan, car, CAR))
    user.key("Shift+F8")
    assert user.window.message.text().startswith("Followed 1 object,")
    assert iou(stored_labels(drive)[6] != 0, drive_frame(6, 24).instances == 4) > 0.8
    user.window.annotate.player.go(3)
    editor.do(objects.delete(user.document.scan, [*user.document.objects.by_key.values()]))
    user.key("Ctrl+Home")
    user.key("Shift+N")
    assert user.document.path.stem == "000004" and "out of sight" in user.window.message.text()


def test_what_moves_is_hidden_from_the_tools_or_shown_alone(user, drive):
    truth = np.concatenate([drive_frame(frame, 24).instances for frame in range(8)])[:, None] == [
        ONCOMING_CAR,
        4,
    ]
    user.key("V")
    user.key("D")
    everything = np.arange(len(user.document.index))
    user.window.editor.do(edits.paint(user.document, everything, ROAD))
    moving, parked = (np.mean(user.document.labels[rows] == ROAD) for rows in truth.T)
    assert moving < 0.35 and parked > 0.99
    user.key("Shift+D")
    assert np.mean(truth[user.document.index.rows[user.document.visible(everything)], 0]) > 0.7
    user.key("Ctrl+End")
    user.key("V")
    assert 0 < user.document.visible_mask().mean() < 0.1


def test_poses_are_found_with_the_button(user, tmp_path):
    (small_drive(tmp_path, 4, 32) / "poses.txt").unlink()
    user.open(tmp_path / "drive")
    user.menu("find_poses")
    found = user.window.editor.playback.sequence.pose(3)
    assert np.allclose(found, np.linalg.inv(drive_pose(0)) @ drive_pose(3), atol=0.1)
    assert user.window.commands["many_frames"].isEnabled() and not (tmp_path / "drive" / "poses.txt").exists()


def test_save_as_writes_the_frames_as_one_cloud_and_leaves_them_open(user, drive, tmp_path):
    user.key("V")
    paint_middle(user, POLE)
    user.answers = [tmp_path / "map.ply"]
    user.key("Ctrl+Shift+S")
    written = pv.read(tmp_path / "map.ply")
    assert np.array_equal(written.labels, user.document.labels) and user.window.editor.unsaved
    assert np.allclose(written.points, user.document.cloud.points, atol=1e-4)
