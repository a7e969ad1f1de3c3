import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import crash, recovered, window

import pointviewer as pv
from pointviewer.labeling import edits
from pointviewer.labeling.document import Document
from pointviewer.labeling.merging import merge_class
from pointviewer.project.export import save_as
from pointviewer.project.presets import AIRPLANE
from pointviewer.project.provenance import Author, Status

COUNT = 300


def write_cloud(folder, labeled=True):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(COUNT, 3))
    points[7] = np.nan
    pv.write(folder / "a.ply", pv.PointCloud(points, labels=rng.integers(0, 4, COUNT) if labeled else None))
    return folder / "a.ply"


def opened(path):
    project, scan = window(path)
    project.adopt_classes(scan, AIRPLANE)
    return project, Document(project, scan)


def predict(document, label=2):
    document.set_prediction("test", [label], np.full(COUNT, label, np.int32), np.ones(COUNT, np.float32))


def snapshot(scan):
    return scan.labels.values.tolist(), scan.labels.authors.tolist(), scan.status


ranks = st.lists(st.integers(0, COUNT - 2), unique=True, max_size=40).map(
    lambda each: np.array(each, np.int32)
)
strokes = st.tuples(st.lists(ranks, min_size=1, max_size=3), st.sampled_from([0, 1, 2, -5, 70_000]))


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(strokes | st.sampled_from(["undo", "redo", "accept", "merge"]), max_size=12))
def test_any_steps_undo_redo_and_replay_from_the_journal(steps):
    with tempfile.TemporaryDirectory() as folder:
        path = write_cloud(Path(folder))
        project, document = opened(path)
        predict(document)
        states = [snapshot(document.scan)]
        for step in steps:
            depth = len(project.history.undoable)
            if step in ("undo", "redo"):
                getattr(project, step)()
                predict(document)
                assert snapshot(document.scan) == states[len(project.history.undoable)]
                continue
            if step == "accept":
                project.do(edits.accept_all(document))
            elif step == "merge":
                merge_class(project, document.scan, 1, 3)
                predict(document)
            else:
                for dab in step[0]:
                    project.extend_stroke(edits.paint(document, dab, step[1]))
                project.end_stroke()
            assert len(project.history.undoable) - depth in (0, 1)
            if len(project.history.undoable) > depth:
                states[depth + 1 :] = [snapshot(document.scan)]

        drawn = np.delete(document.labels, 7)
        assert all(document.count(value) == np.sum(drawn == value) for value in (0, *document.classes.values))
        values, matrix = document.prediction.confusion(document.slots.values, (0,))
        assert matrix[:, values.index(2)].tolist() == [np.sum(drawn == value) for value in values]

        crash(project)
        later, again = recovered(path) or window(path)
        assert snapshot(again) == snapshot(document.scan)
        later.close(path)
        while project.history.undoable:
            project.undo()
        assert (
            snapshot(document.scan) == states[0] and not project.unsaved and not project.journal.path.exists()
        )


def test_hidden_locked_and_clipped_points_are_never_changed(tmp_path):
    _, document = opened(write_cloud(tmp_path))
    before = document.labels.copy()
    document.hidden, document.locked = {1}, {3}
    document.clip = np.array([[0, -9, -9], [9, 9, 9]]) - document.index.origin
    predict(document, 4)
    changeable = np.isin(before, (0, 2)) & (document.cloud.points[:, 0] >= 0)
    for change in (edits.paint(document, np.arange(COUNT - 1), 4), edits.accept_all(document)):
        assert np.array_equal(change.edits[0].rows, np.flatnonzero(changeable))


def test_a_models_labels_never_pass_for_ground_truth(tmp_path):
    project, document = opened(path := write_cloud(tmp_path, labeled=False))
    predict(document)
    project.do(edits.accept_all(document))
    project.do(edits.paint(document, np.arange(10), 3))
    project.save()
    save_as(project, document.scan, tmp_path / "b.pts")
    for saved in (path, tmp_path / "b.pts"):
        document = opened(saved)[1]
        assert document.scan.status == Status.PRELABELED
        assert document.scan.labels.trusted((0,)).sum() == 10
        assert edits.hints(document)[1].tolist() == [3] * 10


def test_smart_fix_leaves_what_people_made_outside_the_clicked_region(tmp_path):
    project, document = opened(write_cloud(tmp_path))
    project.do(edits.paint(document, document.ranks[[10, 11]], 1))
    before, region = document.labels.copy(), np.arange(COUNT) < 20
    project.do(edits.smart_fix(document, 3, np.full(COUNT, 4), region))
    kept = ((before != 0) & ~region) | np.isin(np.arange(COUNT), (7, 10, 11))
    assert np.array_equal(document.labels, np.where(kept, before, 4))
    assert document.authors[3] == Author.USER
