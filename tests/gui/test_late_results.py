"""A worker's result or a timer that comes after the user has gone on to something else."""

import csv
import shutil
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from driver import LEFT, NO_MODIFIER
from drives import small_drive
from PySide6.QtCore import QPoint, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QSpinBox
from survey.made_up import write_site
from towns import town

import pointviewer as pv
from pointviewer.gui.annotate import folder as folder_module
from pointviewer.gui.annotate import opening
from pointviewer.gui.annotate.editor import ASSIST, PREDICT
from pointviewer.gui.panels.training import TrainingPanel
from pointviewer.gui.shell.jobs import JobBar
from pointviewer.project.provenance import Status
from pointviewer.segmentation import spread
from pointviewer.segmentation.catalog import chosen_model, model_info
from pointviewer.segmentation.mapped import MappedModel
from pointviewer.selection.ground import finder
from pointviewer.selection.regions import RegionsByRank
from pointviewer.survey.solving import Aligner


@pytest.fixture
def tiles(user, tmp_path):
    pv.write(tmp_path / "tiles" / "a.laz", town(0, side=40, density=4))
    user.open(tmp_path / "tiles")


def spin(user, milliseconds=50):
    """Gives whatever is due its turn, for tests of what must not happen."""
    over = []
    QTimer.singleShot(milliseconds, lambda: over.append(True))
    user.wait_until(over.copy)


@contextmanager
def dragging(user, *pixels):
    handle = user.window.windowHandle()
    spots = [user.viewport.mapTo(user.window, QPoint(*map(round, pixel))) for pixel in pixels]
    QTest.mousePress(handle, LEFT, NO_MODIFIER, spots[0])
    QTest.mouseMove(handle, spots[-1])
    try:
        yield
    finally:
        QTest.mouseRelease(handle, LEFT, NO_MODIFIER, spots[-1])


def ended_job(user, kind, done):
    user.window.jobs.start(kind, "Working", lambda _: kind, done)
    user.window.jobs.active(kind).wait()


def test_a_result_waits_until_a_dialog_has_closed(user, walls):
    taken = []

    def answer(dialog):
        ended_job(user, "other", taken.append)
        spin(user)
        taken.append("answer")

    user.answers.append(answer)
    user.menu("merge_class")
    assert taken == ["answer", "other"]


def test_a_result_waits_until_a_stroke_has_ended(user, walls):
    taken = []
    user.key("B")
    with dragging(user, (300, 300), (320, 300)):
        ended_job(user, "other", taken.append)
        spin(user)
        taken.append("release")
    user.settle()
    assert taken == ["release", "other"]


def test_a_command_that_waits_for_one_kind_of_job_gets_no_other_result(user):
    taken = []
    for kind in ("other", "wanted"):
        ended_job(user, kind, taken.append)
    user.window.jobs.finish("wanted")
    assert taken == ["wanted"]


def test_commands_are_not_looked_over_while_a_worker_changes_the_project(user, walls):
    jobs, asked, release = user.window.jobs, [], threading.Event()
    user.window.editor.bind("through", list, lambda: asked.append(jobs.waiting))
    user.window.commands.refresh_soon()
    QTimer.singleShot(50, release.set)
    jobs.wait("Working", lambda _: release.wait())
    user.settle()
    assert asked and not any(asked)


def test_cancel_drops_the_clicks_that_were_waiting(user):
    jobs, taken, release = user.window.jobs, [], threading.Event()
    for name in ("first", "second"):
        jobs.enqueue(ASSIST, name, lambda _, name=name: release.wait() and name, taken.append)
    user.window.findChild(JobBar, "job").cancel_button.click()
    jobs.enqueue(ASSIST, "third", lambda _: "third", taken.append)
    release.set()
    user.settle()
    assert taken == ["third"]


def test_no_job_starts_once_the_window_has_closed(user, tmp_path):
    user.open(small_drive(tmp_path))
    user.key("Right", wait=False)
    assert user.window.close()
    started = []
    user.window.jobs.changed.connect(lambda: started.append(True))
    spin(user, 200)
    assert not started


def test_playing_does_not_bring_its_tab_back_to_the_front(user, tmp_path):
    user.open(small_drive(tmp_path))
    user.menu("play", wait=False)
    user.window.tabs.setCurrentWidget(user.window.align)
    user.settle()
    assert user.window.align.isVisible() and not user.window.commands["play"].isChecked()


def test_a_file_is_segmented_as_it_opens_though_its_folder_is_read_first(user, planes):
    user.menu("segment_each")
    user.open(planes / "c.pts")
    assert user.document.labels.all()


def test_a_model_that_is_chosen_during_the_check_stays_chosen(user, tiles):
    chooser = user.window.annotate.models.chooser
    user.menu("segment", wait=False)
    chooser.setCurrentText("street")
    chooser.activated.emit(chooser.currentIndex())
    user.settle()
    assert chooser.currentText() == "street"


def test_exported_scores_have_the_classes_of_the_model_that_turned_out_to_fit(user, tiles, tmp_path):
    user.answers.append(tmp_path / "scores.csv")
    user.menu("export_scores")
    with (tmp_path / "scores.csv").open(encoding="utf-8-sig") as table:
        assert any("building" in heading for heading in next(csv.reader(table)))


def test_a_class_that_is_added_during_segment_does_not_get_the_models_points(user, planes):
    for name in "ab":
        (planes / f"{name}.seg").unlink()
    user.open(planes / "c.pts")
    with user.holding(MappedModel, "predict") as predictions:
        user.menu("segment", wait=False)
        user.wait_until(predictions.copy)
        user.window.annotate.parts._commands.add("pitot tube")
        user.answers.append(lambda dialog: None)
    user.settle()
    assert user.document.classes.get(1).name == "pitot tube"
    assert user.document.labels.all() and not user.document.count(1)


def test_a_prediction_with_the_old_mapping_is_dropped(user, planes):
    def swap(dialog):
        for box, value in zip(dialog.findChildren(QSpinBox), (2, 1), strict=False):
            box.setValue(value)

    user.open(planes)
    with user.holding(MappedModel, "predict") as predictions:
        user.menu("segment", wait=False)
        user.wait_until(predictions.copy)
        user.answers.append(swap)
        user.menu("map_labels", wait=False)
        assert not user.window.jobs.active(PREDICT)
    user.settle()
    assert user.document.prediction is None


def test_spread_does_not_bring_back_a_class_that_was_deleted_meanwhile(user, planes, tmp_path):
    for suffix in (".pts", ".seg"):
        shutil.copy(planes / f"a{suffix}", tmp_path)
    shutil.rmtree(planes)
    user.open(tmp_path / "a.pts")
    user.key("4")
    with user.holding(spread, "spread") as spreads:
        user.menu("spread", wait=False)
        user.wait_until(spreads.copy)
        user.menu("delete_class", wait=False)
    user.settle()
    assert user.document.classes.values == user.document.prediction.values == [1, 2, 3]


def test_a_model_that_was_trained_on_the_last_folder_is_not_chosen_for_this_one(user, planes, tmp_path):
    user.open(planes)
    panel, release = user.window.findChild(TrainingPanel), threading.Event()
    (out := panel._out()).parent.mkdir(parents=True)
    panel._start(out, lambda _: release.wait() and shutil.copy(model_info().path, out))
    pv.write(other := tmp_path / "other" / "a.ply", pv.read(planes / "a.pts"))
    user.window.open(other)
    release.set()
    user.settle()
    assert chosen_model(other.parent) is None and user.window.message.text() == "my-model is trained."


def test_escape_in_one_tool_keeps_what_was_confirmed_in_another(user, walls):
    user.key("4")
    user.key("W")
    with user.holding(RegionsByRank, "grow"):
        user.click(user.pixel_of((10, 0, 0)), wait=False)
        for key in ("Return", "J"):
            user.key(key, wait=False)
        user.click(user.pixel_of((10, 0.5, 0)), wait=False)
        user.key("Esc", wait=False)
    user.settle()
    assert np.array_equal(user.document.labels == 4, walls.labels == 1)


def test_the_ground_is_labeled_for_the_axis_that_is_up_now(user, tmp_path):
    across, along = np.mgrid[:50:0.5, :50:0.5].reshape(2, -1)
    is_roof = (abs(across - 12) < 4) & (abs(along - 25) < 4)
    pv.write(tmp_path / "a.las", pv.PointCloud(np.column_stack([7.0 * is_roof, across, along])))
    user.open(tmp_path / "a.las")
    with user.holding(finder, "ground_of") as searches:
        user.menu("hide_ground", wait=False)
        user.wait_until(searches.copy)
        for command in ("hide_ground", "up:+x"):
            user.menu(command, wait=False)
    user.menu("label_ground")
    assert np.array_equal(user.document.labels == 2, ~is_roof)


@pytest.mark.parametrize("key", ["Home", "Right"])
def test_a_flight_ends_when_another_view_is_asked_for(user, planes, key):
    user.open(planes)
    user.viewport._flight.setDuration(2000)
    user.viewport.fly_to(np.full(3, 50.0), 1)
    user.key(key)
    user.finish_flight()
    assert np.abs(user.viewport.panes[0].camera.pivot).max() < 1


def test_a_polygon_is_dropped_when_a_prediction_halves_the_view(user, planes):
    user.open(planes)
    user.scroll((300, 300), 1)
    user.key("G")
    with user.holding(MappedModel, "predict"):
        user.menu("segment", wait=False)
        for corner in ((5, 5), (700, 5), (350, 550)):
            user.click(corner, wait=False)
    user.settle()
    user.key("Return")
    assert len(user.viewport.panes) == 2 and not user.window.editor.unsaved


def test_a_file_that_was_read_ahead_for_the_folder_as_it_was_opened_before_is_not_shown(user, planes):
    read, release, held = opening.read_document, threading.Event(), []

    def slow_once(project, path, *more):
        document = read(project, path, *more)
        if path.name == "b.pts" and not held:
            held.append(path)
            release.wait()
        return document

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(opening, "read_document", slow_once)
        user.window.open(planes)
        user.wait_until(held.copy)
        user.window.open(planes)
        user.wait_until(lambda: not user.window.jobs.active("read ahead"))
        release.set()
    user.settle()
    user.key("Right")
    assert user.document.project is user.window.annotate.folder.project


def test_statuses_of_an_earlier_reading_do_not_stay(user, planes, monkeypatch):
    user.open(planes / "c.pts")
    folder, jobs = user.window.annotate.folder, user.window.jobs
    monkeypatch.setattr(folder_module, "_STATUSES_AT_ONCE", 1)
    folder.read_statuses(anew=True)
    jobs.active(folder_module.LIST).wait()
    (planes / "a.seg").unlink()
    folder.read_statuses(anew=True)
    user.settle()
    assert folder.statuses[planes / "a.pts"] == Status.UNLABELED


def test_an_alignment_does_not_undo_a_drag_that_ended_after_it_began(user, tmp_path):
    user.window.tabs.setCurrentWidget(tab := user.window.align)
    tab.scans.open_pair(sorted(write_site(tmp_path).glob("*.ply"))[:2])
    user.choose(tab.options.descriptor, "FPFH")
    user.key("D")
    with user.holding(Aligner, "_as_pair"), dragging(user, (300, 300), (340, 300)):
        user.menu("align", wait=False)
    user.settle()
    assert tab.editor.survey.posed_by == "hand"
