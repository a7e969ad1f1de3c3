import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pointviewer as pv
from pointviewer import formats
from pointviewer.labeling import edits, storage
from pointviewer.labeling.history import History
from pointviewer.project.change import Change
from pointviewer.project.classes import AIRPLANE, ClassSet, load_classes, save_classes
from pointviewer.project.journal import Journal
from pointviewer.project.review import Author, Status, recorded_status, trusted_mask

COUNT = 300


def write_cloud(folder, labeled=True):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(COUNT, 3))
    points[7] = np.nan
    pv.write(folder / "a.ply", pv.PointCloud(points, labels=rng.integers(0, 4, COUNT) if labeled else None))
    return folder / "a.ply"


def opened(path):
    document = storage.open_document(path, storage.ReadOptions(), AIRPLANE)
    return History(document, Journal(document.cloud))


def predict(document, label=2):
    document.set_prediction("test", [1, 2, 3, 4], np.full(COUNT, label, np.int32), np.ones(COUNT, np.float32))


def snapshot(document):
    return document.labels.tolist(), document.review.authors.tolist(), document.review.status


ranks = st.lists(st.integers(0, COUNT - 2), unique=True, max_size=40).map(
    lambda each: np.array(each, np.int32)
)
strokes = st.tuples(st.lists(ranks, min_size=1, max_size=3), st.sampled_from([0, 1, 2, -5, 70_000]))


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(strokes | st.sampled_from(["undo", "redo", "accept", "merge"]), max_size=12))
def test_any_steps_undo_redo_and_replay_from_the_journal(steps):
    with tempfile.TemporaryDirectory() as folder:
        path = write_cloud(Path(folder))
        history = opened(path)
        document = history.document
        predict(document)
        states = [snapshot(document)]
        for step in steps:
            depth = len(history.undoable)
            if step in ("undo", "redo"):
                getattr(history, step)()
                assert snapshot(document) == states[len(history.undoable)]
                continue
            if step == "accept":
                history.do(edits.accept_all(document))
            elif step == "merge":
                history.do(edits.merge_class(document, 1, 3))
            else:
                for dab in step[0]:
                    history.extend_stroke(edits.paint(document, dab, step[1]))
                history.end_stroke()
            assert len(history.undoable) - depth in (0, 1)
            if len(history.undoable) > depth:
                states[depth + 1 :] = [snapshot(document)]

        drawn = np.delete(document.labels, 7)
        assert all(document.count(value) == np.sum(drawn == value) for value in (0, *document.classes.values))
        values, matrix = document.prediction.confusion(document.slots.values, (0,))
        assert matrix[:, values.index(2)].tolist() == [np.sum(drawn == value) for value in values]

        history.journal.flush()
        again = opened(path)
        again.recover(again.journal.read())
        assert snapshot(again.document) == snapshot(document)
        while history.undoable:
            history.undo()
        assert snapshot(document) == states[0] and not history.unsaved and not history.journal.path.exists()


def test_hidden_locked_and_clipped_points_are_never_changed(tmp_path):
    history = opened(write_cloud(tmp_path))
    document, before = history.document, history.document.labels.copy()
    document.hidden, document.locked = {1}, {3}
    document.clip = np.array([[0, -9, -9], [9, 9, 9]]) - document.index.origin
    predict(document, 4)
    changeable = np.isin(before, (0, 2)) & (document.cloud.points[:, 0] >= 0)
    for change in (edits.paint(document, np.arange(COUNT - 1), 4), edits.accept_all(document)):
        assert np.array_equal(np.sort(change.rows), np.flatnonzero(changeable))


def test_a_models_labels_never_pass_for_ground_truth(tmp_path):
    history = opened(path := write_cloud(tmp_path, labeled=False))
    predict(history.document)
    history.do(edits.accept_all(history.document))
    history.do(edits.paint(history.document, np.arange(10), 3))
    storage.save(history)
    storage.export(tmp_path / "b.pts", history.document.cloud, history.document.review, AIRPLANE, False)
    for saved in (path, tmp_path / "b.pts"):
        document = opened(saved).document
        assert document.review.status == Status.PRELABELED
        assert trusted_mask(document.labels, document.review, document.classes).sum() == 10
        assert edits.hints(document)[1].tolist() == [3] * 10


def test_smart_fix_leaves_what_people_made_outside_the_clicked_region(tmp_path):
    history = opened(write_cloud(tmp_path))
    document = history.document
    history.do(edits.paint(document, document.ranks[[10, 11]], 1))
    before, region = document.labels.copy(), np.arange(COUNT) < 20
    history.do(edits.smart_fix(document, 3, np.full(COUNT, 4), region))
    kept = ((before != 0) & ~region) | np.isin(np.arange(COUNT), (7, 10, 11))
    assert np.array_equal(document.labels, np.where(kept, before, 4))
    assert document.review.authors[3] == Author.USER


def test_a_failed_save_leaves_the_record_and_the_journal(tmp_path, monkeypatch):
    history = opened(path := write_cloud(tmp_path))
    predict(history.document)
    history.do(edits.accept_all(history.document))

    def full_disk(cloud, progress):
        raise pv.PointViewerError("a.ply: no space left")

    monkeypatch.setattr(formats, "save_labels", full_disk)
    with pytest.raises(pv.PointViewerError):
        storage.save(history)
    history.journal.flush()
    assert history.unsaved and recorded_status(path) is None and len(opened(path).journal.read()) == 1


def test_a_journal_cut_anywhere_gives_its_whole_records_and_takes_more(tmp_path):
    history = opened(path := write_cloud(tmp_path))
    for value in (1, 2, 3):
        history.do(edits.paint(history.document, np.arange(20), value))
    history.journal.flush()
    whole = history.journal.path.read_bytes()
    for length in range(0, len(whole), 97):
        history.journal.path.write_bytes(whole[:length])
        journal = Journal(history.document.cloud)
        kept = len(journal.read())
        journal.append(Change("Later", status=Status.REVIEWED))
        journal.flush()
        assert [each.name for each in opened(path).journal.read()] == ["Paint"] * kept + ["Later"]
    assert kept == 2


def test_a_journal_is_not_offered_for_other_points(tmp_path):
    history = opened(path := write_cloud(tmp_path))
    history.do(edits.paint(history.document, np.arange(20), 4))
    history.journal.flush()
    pv.write(path, pv.PointCloud(np.ones((COUNT, 3))))
    assert opened(path).journal.read() == []


PAINT_FOREVER = """
import sys, numpy as np
from pathlib import Path
from pointviewer.labeling import edits
from pointviewer.labeling import storage
from pointviewer.project.classes import ClassSet
from pointviewer.labeling.history import History
from pointviewer.project.journal import Journal
document = storage.open_document(Path(sys.argv[1]), storage.ReadOptions(), ClassSet())
history = History(document, Journal(document.cloud))
for stroke in range(10, 10_000):
    history.do(edits.paint(document, np.arange(50), stroke))
    print(stroke, flush=True)
"""


def test_a_kill_while_editing_loses_at_most_one_stroke(tmp_path):
    path = write_cloud(tmp_path)
    with subprocess.Popen(
        [sys.executable, "-c", PAINT_FOREVER, path], stdout=subprocess.PIPE, text=True
    ) as painter:
        done = [painter.stdout.readline() for _ in range(30)]
        painter.kill()
        done += painter.stdout.readlines()
    history = opened(path)
    history.recover(history.journal.read())
    assert history.document.labels.max() >= int(done[-1]) - 1


def test_class_sets_keep_any_name_and_read_as_people_type_them(tmp_path):
    classes = ClassSet.from_json({"classes": [{"value": -3, "name": "<b>=草</b>"}], "unlabeled": 255})
    save_classes(tmp_path, classes)
    assert load_classes(tmp_path) == classes and classes.unlabeled == (255,)
    (tmp_path / "classes.json").write_text(json.dumps(classes.to_json()), encoding="utf-8-sig")
    assert load_classes(tmp_path) == classes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"classes": [', "line 1"),
        ('{"version": 2, "classes": []}', "newer"),
        ('{"classes": [{"value": 0, "name": "body"}]}', "unlabeled"),
        ('{"classes": [{"value": 1, "color": "red"}]}', "#rrggbb"),
    ],
)
def test_a_bad_class_set_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "classes.json").write_text(text)
    with pytest.raises(pv.PointViewerError, match=rf"classes\.json.*{cause}"):
        load_classes(tmp_path)
