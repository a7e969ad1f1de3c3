import json
import shutil

import numpy as np
import pytest
from staged_drives import Staged, add_solids, packed, paint

from pointviewer import formats
from pointviewer.errors import Canceled
from pointviewer.project.change import OBJECTS, Change
from pointviewer.project.provenance import Author, Status
from pointviewer.samples import drive
from pointviewer.samples.drive import BUILDING, CAR, ONCOMING_CAR, PERSON, POLE, ROAD, SIDEWALK
from pointviewer.sequences.storing import carry

FENCE, TRUCK = 51, 18


def accuracy(staged, frame):
    return np.mean(staged.stored(frame) & 0xFFFF == staged.truth[frame] & 0xFFFF)


def test_labels_go_forward_and_backward_as_a_models_work_in_one_step(tmp_path):
    staged = Staged(tmp_path, 9, labeled=[4])
    outcome = carry(sequence := staged.open())
    assert (outcome.keys, outcome.changed) == ([4], [0, 1, 2, 3, 5, 6, 7, 8])
    for frame in (0, 8):
        assert accuracy(staged, frame) > 0.97
        assert staged.iou(frame, CAR, ONCOMING_CAR) > 0.9
        assert staged.iou(frame, CAR, 4) > 0.9
        assert (staged.open().scan(frame).labels.authors == Author.MODEL).all()
    assert np.array_equal(staged.stored(4), staged.truth[4])
    assert staged.open().status(4) == Status.REVIEWED
    sequence.project.undo()
    assert not any(staged.stored(frame).any() for frame in outcome.changed)


def test_a_correction_stays_and_improves_the_frames_around_it(tmp_path):
    staged = Staged(tmp_path)
    carry(sequence := staged.open())

    def is_at_pole(frame):
        return (staged.truth[frame] == POLE) & (sequence.world_points(frame)[:, 0] < 5)

    paint(sequence, 3, is_at_pole(3), FENCE)
    assert carry(sequence).keys == [0, 3]
    assert (staged.stored(3)[is_at_pole(3)] == FENCE).all()
    assert (staged.open().scan(3).labels.authors[is_at_pole(3)] == Author.USER).all()
    for frame in (2, 4, 5):
        assert np.mean(staged.stored(frame)[is_at_pole(frame)] == FENCE) > 0.8
        assert staged.iou(frame, CAR, ONCOMING_CAR) > 0.9


def test_a_second_carry_replaces_its_own_work_in_a_corrected_frame_too(tmp_path):
    staged = Staged(tmp_path, 3)
    carry(sequence := staged.open())
    paint(sequence, 2, np.arange(len(staged.truth[2])) < 20, ROAD)
    paint(sequence, 0, staged.truth[0] == BUILDING, FENCE)
    carry(sequence)
    assert np.mean(staged.stored(2)[staged.truth[2] == BUILDING] == FENCE) > 0.98


def test_another_models_labels_in_a_frame_that_the_user_has_worked_on_are_carried(tmp_path):
    staged = Staged(tmp_path, 3, labeled=[])
    sequence = staged.open()
    for frame, values in ((0, staged.truth[0] & 0xFFFF), (2, FENCE)):
        scan = sequence.project.open(sequence.scan(frame))
        sequence.project.do(
            Change("Segment", [scan.labels.edit(np.arange(len(scan.cloud)), values, Author.MODEL)])
        )
    paint(sequence, 0, staged.truth[0] == POLE, POLE)
    carry(sequence)
    assert accuracy(staged, 0) == 1
    assert accuracy(staged, 2) > 0.97


def test_the_rest_of_a_partly_labeled_frame_is_filled_but_not_what_was_erased(tmp_path):
    staged = Staged(tmp_path, 2, labeled=[])
    x = (sequence := staged.open()).scan(0).cloud.points[:, 0]
    paint(sequence, 0, x > -3, staged.truth[0][x > -3] & 0xFFFF)
    paint(sequence, 0, x < -20, 0)
    carry(sequence)
    filled = (x <= -3) & (x >= -20)
    assert np.mean(staged.stored(0)[filled] & 0xFFFF == staged.truth[0][filled] & 0xFFFF) > 0.9
    assert not staged.stored(0)[x < -20].any()


def test_what_the_users_classes_do_not_cover_stays_unlabeled(tmp_path):
    staged = Staged(tmp_path, 4, labeled=[])
    sequence = staged.open()
    for value in (ROAD, SIDEWALK):
        paint(sequence, 0, staged.truth[0] == value, value)
    paint(sequence, 0, staged.truth[0] == packed(CAR, ONCOMING_CAR), CAR, 9)
    carry(sequence)
    found, truth = staged.stored(3), staged.truth[3]
    assert np.mean(found[truth == BUILDING] == 0) > 0.9
    assert np.mean(found[truth == ROAD] == ROAD) > 0.95
    assert np.mean(found[truth == packed(CAR, ONCOMING_CAR)] == packed(CAR, 9)) > 0.9


def test_far_walls_do_not_become_road_where_only_the_ground_is_labeled(tmp_path, monkeypatch):
    add_solids(monkeypatch, lambda frame: [(FENCE, (x, 0, 2), (0.3, 20, 4), 0) for x in (-20, 32)])
    monkeypatch.setitem(drive._BRIGHTNESS, FENCE, drive._BRIGHTNESS[ROAD])
    staged = Staged(tmp_path, 2, labeled=[])
    sequence, classes = staged.open(), staged.truth[0] & 0xFFFF
    points = sequence.world_points(0)
    near = np.isin(classes, (BUILDING, CAR, POLE)) & (np.abs(points[:, 0] - 3) < 14)
    paint(sequence, 0, near, classes[near])
    # A ground finder also takes the foot of a wall.
    paint(sequence, 0, points[:, 2] < 0.3, ROAD)
    carry(sequence)
    is_wall = (staged.truth[1] == FENCE) & (sequence.world_points(1)[:, 2] > 1)
    assert np.mean(staged.stored(1)[is_wall] == ROAD) < 0.05
    assert np.mean(staged.stored(1)[staged.truth[1] == ROAD] == ROAD) > 0.95


def test_a_moving_object_keeps_its_id_while_it_is_hidden(tmp_path, monkeypatch):
    add_solids(monkeypatch, lambda frame: [(FENCE, (13, 0.3, 1.5), (16, 0.2, 3), 0)] * (3 <= frame <= 6))
    staged = Staged(tmp_path, 9)
    assert not (staged.truth[5] == packed(CAR, ONCOMING_CAR)).any()
    carry(staged.open())
    assert staged.iou(8, CAR, ONCOMING_CAR) > 0.85


def test_two_classes_may_use_one_id(tmp_path, monkeypatch):
    add_solids(
        monkeypatch, lambda frame: [(PERSON, (9, 0.15 * frame - 4, 0.9), (0.5, 0.5, 1.8), ONCOMING_CAR)]
    )
    staged = Staged(tmp_path, 6)
    carry(staged.open())
    assert min(staged.iou(5, value, ONCOMING_CAR) for value in (CAR, PERSON)) > 0.85


def test_what_moves_is_followed_without_an_id_and_from_every_labeled_frame(tmp_path, monkeypatch):
    add_solids(monkeypatch, lambda frame: [(TRUCK, (1.5 * frame - 8, 1.9, 1.6), (7, 2.4, 2.6), 0)])
    staged = Staged(tmp_path, 5, labeled=[])
    paint(sequence := staged.open(), 0, staged.truth[0] == TRUCK, TRUCK)
    paint(sequence, 4, staged.truth[4] == packed(CAR, ONCOMING_CAR), CAR, ONCOMING_CAR)
    carry(sequence)
    assert staged.iou(4, TRUCK, 0) > 0.8
    assert staged.iou(1, CAR, ONCOMING_CAR) > 0.8


def test_a_canceled_carry_can_be_undone(tmp_path):
    staged = Staged(tmp_path, 4, beams=12)

    def cancel(stage, done):
        if staged.stored(1).any():
            raise Canceled

    with pytest.raises(Canceled):
        carry(sequence := staged.open(), cancel)
    sequence.project.undo()
    assert not staged.stored(1).any()


def test_labels_equal_to_the_users_do_not_discredit_them(tmp_path):
    staged = Staged(tmp_path, 2, beams=12)
    shutil.copy(staged.frames / "000000.bin", staged.frames / "000001.bin")
    np.savetxt(tmp_path / "poses.txt", np.tile(np.eye(4)[:3].ravel(), (2, 1)))
    np.full(len(staged.truth[0]), packed(ROAD, 0), "<u4").tofile(tmp_path / "labels" / "000000.label")
    carry(staged.open())
    assert np.array_equal(staged.stored(0), staged.stored(1))
    assert [staged.open().status(frame) for frame in (0, 1)] == [Status.REVIEWED, Status.PRELABELED]


def test_the_command_writes_what_semantic_kitti_demands(tmp_path, cli):
    staged, out = Staged(tmp_path / "drive", 3, beams=16), tmp_path / "out"
    before = sorted(staged.folder.rglob("*"))
    status, text, _ = cli("carry", staged.folder, "--out", out, "--json")
    assert (status, json.loads(text)["carried"]) == (0, ["000001.bin", "000002.bin"])
    assert sorted(staged.folder.rglob("*")) == before
    assert sorted(path.name for path in (out / "labels").iterdir()) == [f"{at:06}.label" for at in range(3)]
    written = [np.fromfile(out / "labels" / f"{at:06}.label", "<u4") for at in range(3)]
    assert np.array_equal(written[0], staged.truth[0])
    assert np.mean(written[2] == staged.truth[2]) > 0.95
    status, _, error = cli("carry", staged.folder, "--out", out)
    assert status == 2 and "--force" in error
    shutil.copytree(out / "labels", staged.folder / "labels", dirs_exist_ok=True)
    assert [*map(staged.open().status, range(3))] == [Status.REVIEWED, Status.PRELABELED, Status.PRELABELED]
    assert set(staged.open().scan(1).channel(OBJECTS).authors[written[1] >> 16 > 0]) == {Author.MODEL}
    assert cli("carry", staged.folder, "--out", staged.folder)[0] == 2
    assert cli("carry", staged.folder, "--out", staged.folder, "--force")[0] == 0
    assert len([*(staged.folder / "labels").iterdir()]) == 3


def test_a_folder_of_plain_clouds_with_odd_frames(tmp_path, cli):
    staged = Staged(tmp_path / "drive", 6, beams=16, suffix=".ply")
    cloud = formats.read(staged.frames / "000005.ply")
    cloud.points[:10], cloud.points[10:20] = np.nan, 0
    formats.write(staged.frames / "000005.ply", cloud)
    formats.write(staged.frames / "000001.ply", type(cloud)(np.ones((1, 3))))
    formats.write(staged.frames / "000002.ply", type(cloud)(np.full((5, 3), np.nan)))
    (staged.frames / "000003.ply").write_bytes(b"ply\nbroken")
    status, _, error = cli("carry", staged.folder, "--out", tmp_path / "out")
    assert status == 2 and "000003.ply" in error
    written = np.fromfile(tmp_path / "out" / "labels" / "000005.label", "<u4")
    assert not written[:20].any() and np.mean(written & 0xFFFF == staged.truth[5] & 0xFFFF) > 0.93
    assert len(carry(staged.open()).refusals) == 1
    assert np.array_equal(staged.stored(5), written)


def test_missing_poses_are_found_on_the_way(tmp_path, cli):
    staged = Staged(tmp_path / "drive", 4, beams=16)
    (staged.folder / "poses.txt").unlink()
    (staged.frames / "000002.bin").write_bytes(b"cut")
    status, _, told = cli("carry", staged.folder, "--out", tmp_path / "out")
    assert status == 2 and "has no poses" in told and "000002.bin" in told
    assert np.mean(np.fromfile(tmp_path / "out" / "labels" / "000003.label", "<u4") == staged.truth[3]) > 0.95
    assert not staged.open().has_poses


@pytest.mark.parametrize(("labeled", "poses", "words"), [([], 3, "no frame is labeled"), ([0], 2, "000002")])
def test_a_drive_without_labels_or_with_too_few_poses_is_refused(tmp_path, cli, labeled, poses, words):
    staged = Staged(tmp_path / "drive", 3, labeled, beams=8)
    np.savetxt(staged.folder / "poses.txt", staged.poses[:poses, :3].reshape(-1, 12))
    status, _, error = cli("carry", staged.folder, "--out", tmp_path / "out")
    assert status == 2 and words in error
    assert not (tmp_path / "out").exists()


def test_a_car_on_a_highway_is_followed_from_its_first_frame(tmp_path, monkeypatch):
    add_solids(monkeypatch, lambda frame: [(CAR, (22 - 3.5 * frame, -3.2, 0.9), (4.4, 1.2, 1.4), 20)])
    staged = Staged(tmp_path, 9)
    carry(staged.open())
    assert staged.iou(8, CAR, 20) > 0.85
