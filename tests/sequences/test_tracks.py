import csv
import json

import numpy as np
import pytest
from staged_drives import FIRST, Staged, packed, paint

from pointviewer.errors import PointViewerError
from pointviewer.labeling.objects import ObjectKey, free_ids
from pointviewer.project.change import OBJECTS, Change
from pointviewer.project.provenance import Author
from pointviewer.project.sequence_ids import SequenceIds
from pointviewer.samples.drive import BUILDING, CAR, ONCOMING_CAR, PERSON, ROAD, WALKER
from pointviewer.sequences.finding import follow
from pointviewer.sequences.moving import moving_points
from pointviewer.sequences.tracks import Tracks

ONCOMING = ObjectKey(CAR, ONCOMING_CAR)


def test_what_moves_is_found_and_nothing_else(tmp_path):
    staged = Staged(tmp_path, 10, beams=32)
    for frame, moves in moving_points(staged.open(), [4, 9]):
        ids = staged.truth[frame] >> 16
        assert moves[ids == ONCOMING_CAR].mean() > 0.9
        assert moves[~np.isin(ids, (ONCOMING_CAR, WALKER))].mean() < 0.002


def test_an_object_of_one_frame_is_found_in_the_others_and_nothing_else_changes(tmp_path):
    staged = Staged(tmp_path, 9, labeled=[])
    sequence, keys = staged.open(), [ONCOMING, ObjectKey(CAR, 4)]
    for key in [*keys, ObjectKey(CAR, 5)]:
        paint(sequence, 4, staged.truth[4] == packed(*key), *key)
    mistaken = np.flatnonzero(staged.truth[8] == packed(CAR, 4))[:5]
    paint(sequence, 8, np.isin(np.arange(len(staged.truth[8])), mistaken), ROAD)
    assert follow(sequence, 4, keys).changed == [0, 1, 2, 3, 5, 6, 7, 8]
    assert min(staged.iou(frame, *key) for frame in (0, 8) for key in keys) > 0.85
    assert set(staged.stored(0)) == {0, *(packed(*key).item() for key in keys)}
    assert (staged.stored(8)[mistaken] == ROAD).all()
    sequence.project.undo()
    assert not staged.stored(0).any()


def test_a_track_is_split_and_joined_in_one_step_each(tmp_path):
    staged = Staged(tmp_path, 5, labeled=range(5), beams=12)
    tracks = Tracks(sequence := staged.open())
    paint(sequence, 0, staged.truth[0] == BUILDING, BUILDING, 40)
    assert tracks.update()[ONCOMING].span == (0, 4)
    with pytest.raises(PointViewerError, match="frames 0 to 4"):
        tracks.split(ONCOMING, 0)
    second = tracks.split(ONCOMING, 3)
    assert second == (CAR, 41) and not tracks.is_current
    assert [tracks.update()[key].span for key in (ONCOMING, second)] == [(0, 2), (3, 4)]
    assert tracks.join([second, ONCOMING]) == ONCOMING
    assert np.array_equal(staged.stored(4), staged.truth[4])
    sequence.project.undo()
    assert tracks.update()[second].span == (3, 4)


def test_a_track_is_doubtful_where_a_model_lets_it_jump(tmp_path):
    staged = Staged(tmp_path, 6, labeled=range(6), beams=16)
    tracks = Tracks(sequence := staged.open())
    scan, truth = sequence.project.open(sequence.scan(4)), staged.truth[4]
    rows = np.flatnonzero(np.isin(truth, packed(CAR, [ONCOMING_CAR, 4])))
    sequence.project.do(
        Change(
            "Swap", [scan.channel(OBJECTS).edit(rows, ONCOMING_CAR + 4 - (truth[rows] >> 16), Author.MODEL)]
        )
    )
    doubts = {key.id: track.doubts for key, track in tracks.update().items() if track.doubts}
    assert doubts == {ONCOMING_CAR: {4: "jumps"}, 4: {4: "jumps"}}
    sequence.project.mark_reviewed(scan)
    assert not tracks.update()[ONCOMING].doubts


@pytest.mark.parametrize("suffix", [".bin", ".ply"])
def test_a_new_object_gets_an_id_that_no_frame_has(tmp_path, suffix):
    staged = Staged(tmp_path, 3, labeled=[2], beams=12, suffix=suffix)
    SequenceIds(sequence := staged.open()).reserve(sequence.scan(0))
    assert free_ids(sequence.scan(0))[0] == (staged.truth[2] >> 16).max() + 1
    paint(sequence, 1, staged.truth[1] == ROAD, ROAD, 70)
    sequence.project.close(sequence.paths[1])
    assert free_ids(sequence.scan(0))[0] == 71


def test_the_command_lists_a_box_for_each_frame_and_the_tracks(tmp_path, cli):
    staged = Staged(tmp_path / "drive", 4, labeled=range(4))
    for name in ("objects.json", "objects.csv"):
        assert cli("objects", staged.folder, "--out", tmp_path / name)[0] == 0
    listed = json.loads((tmp_path / "objects.json").read_text())
    boxes = [entry for entry in listed["objects"] if (entry["class"], entry["id"]) == (PERSON, WALKER)]
    ways = [np.subtract(box["world_center"][:2], (10 + 0.15 * (FIRST + box["frame"]), -8.3)) for box in boxes]
    assert boxes and np.abs(ways).max() < 0.3
    parked = [entry["world_yaw"] for entry in listed["objects"] if entry["id"] == 4]
    assert len(parked) == 4 and np.abs(parked).max() < 0.015
    track = next(track for track in listed["tracks"] if track["id"] == ONCOMING_CAR)
    assert (track["first"], track["last"], track["frames"]) == (0, 3, [0, 1, 2, 3])
    rows = list(csv.DictReader((tmp_path / "objects.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["world_y"]) for row in rows] == [
        entry["world_center"][1] for entry in listed["objects"]
    ]
