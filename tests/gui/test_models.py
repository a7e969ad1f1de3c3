import csv
import shutil
import sys
import threading

import numpy as np
import pytest
from driver import Driver
from projects import stored
from PySide6.QtWidgets import QApplication, QComboBox, QSpinBox

import pointviewer as pv
from pointviewer import formats
from pointviewer.progress import silent
from pointviewer.project.class_file import load_classes, save_classes
from pointviewer.project.classes import named_classes
from pointviewer.project.presets import AIRPLANE
from pointviewer.project.provenance import Author, Status
from pointviewer.samples.airplane import airplane
from pointviewer.samples.room import room_pair
from pointviewer.segmentation import scores
from pointviewer.segmentation.catalog import chosen_model, model_info, models_folder
from pointviewer.segmentation.parts.model import Model
from pointviewer.segmentation.parts.settings import TrainingSettings
from pointviewer.segmentation.parts.training_data import read_training_data
from pointviewer.selection.regions import RegionFinder

BLUE, RED, GREEN, PINK = (each.color for each in AIRPLANE.classes)


def headline(user):
    return user.window.annotate.segmentation.scores.headline.text()


def test_open_segment_paint_undo_redo_save_and_reopen(user):
    user.menu("sample_airplane")
    path, original = user.document.path, pv.read(user.document.path)
    assert all(user.pixels_in(color).sum() > 500 for color in (BLUE, RED, GREEN, PINK))
    user.key("F5")
    assert np.array_equal(user.document.labels, original.labels) and not user.window.editor.unsaved
    assert user.window.annotate.segmentation.device_name.text().startswith("runs on")
    left, right = np.array_split(user.pixels_in(RED), 2, axis=1)
    assert len(user.viewport.panes) == 2 and right.sum() == pytest.approx(left.sum(), rel=0.2)
    predicted = user.document.prediction.labels
    assert np.mean(predicted == original.labels) > 0.85

    user.key("B")
    user.key("4")
    user.drag(user.pixel_of((0.45, 0, 0)), user.pixel_of((0.3, 0, 0)))
    painted = user.document.labels.copy()
    assert (painted != original.labels).sum() > 100
    iou = scores.shape_iou(scores.confusion(painted, predicted, AIRPLANE.values))
    assert headline(user).startswith(f"IoU {iou:.1%}")
    user.key("Alt+4")
    with_stroke = user.pixels_in(BLUE).sum()
    user.key("Ctrl+Z")
    assert (
        np.array_equal(user.document.labels, original.labels)
        and user.pixels_in(BLUE).sum() < with_stroke - 1000
    )
    user.key("Ctrl+Shift+Z")
    user.key("Ctrl+S")

    saved = pv.read(path)
    assert np.array_equal(saved.labels, painted) and np.array_equal(saved.points, original.points)
    assert np.array_equal(
        pv.read(path.parent / ".pointviewer" / "backups" / path.name).labels, original.labels
    )
    user.open(path)
    assert np.array_equal(user.document.labels, painted) and user.document.prediction is None


def test_segment_fills_an_unlabeled_cloud_and_counts_corrections(user, planes):
    user.open(planes / "c.pts")
    user.choose(user.window.annotate.models.chooser, "airplane-pointnet")
    user.key("F5")
    assert np.array_equal(user.document.labels, user.document.prediction.labels)
    assert headline(user) == "Labels unlike the prediction: 0" and user.window.editor.part == 1
    user.key("B")
    user.key("3")
    user.click(user.pixel_of((0.3, 0, 0)))
    corrected = np.sum(user.document.labels != user.document.prediction.labels)
    assert corrected and headline(user) == f"Labels unlike the prediction: {corrected}"
    user.key("Ctrl+S")
    assert stored(planes / "c.pts").status == Status.PRELABELED and load_classes(planes) == AIRPLANE
    user.key("Ctrl+Return")
    assert headline(user) == f"Labels unlike the prediction: {corrected}"
    for _ in range(3):
        user.key("Ctrl+Z")
    assert not user.document.has_labels()


def test_each_file_can_be_segmented_as_it_opens(user, planes):
    user.open(planes)
    user.menu("segment_each")
    assert user.document.prediction and not user.window.editor.unsaved
    user.key("Right")
    user.key("Right")
    assert user.document.path.name == "c.pts" and user.document.labels.all()


def test_accept_for_a_selection_and_for_all(user, planes):
    (planes / "a.seg").write_text("3\n" * 2600)
    user.open(planes / "a.pts")
    user.key("F5")
    user.key("Alt+1")
    predicted = user.document.prediction.labels
    user.key("A")
    user.click(user.pixel_of((0.3, 0, 0)))
    taken = user.document.labels != 3
    assert 0 < taken.sum() < 300 and np.array_equal(user.document.labels[taken], predicted[taken])
    user.key("F7")
    assert np.array_equal(user.document.labels, predicted) and user.document.scan.status == Status.PRELABELED


def test_a_late_result_is_dropped_and_cancel_works(user, planes):
    user.open(planes / "b.pts")
    for interrupt in (
        user.window.annotate.segmentation.progress.cancel_button.click,
        lambda: user.key("Right", wait=False),
    ):
        with user.holding(Model, "predict") as predictions:
            user.key("F5", wait=False)
            user.wait_until(predictions.copy)
            interrupt()
        user.settle()
        assert user.document.prediction is None
    assert user.document.path.name == "c.pts" and not user.document.has_labels()


def test_a_file_that_is_no_model_is_refused(user, planes):
    user.open(planes / "a.pts")
    user.answers += [planes / "a.seg", "OK"]
    user.menu("choose_model")
    assert "a.seg" in user.messages[0]


def test_labels_that_count_from_zero_are_mapped_once(user, planes):
    for name in "ab":
        np.savetxt(planes / f"{name}.seg", np.loadtxt(planes / f"{name}.seg") - 1, "%d")
    suggested = []
    user.open(planes)
    user.answers.append(lambda dialog: suggested.extend(box.value() for box in dialog.findChildren(QSpinBox)))
    for key in ("F5", "Right", "F5"):
        user.key(key)
    assert suggested == [0, 1, 2, 3] and user.document.classes.get(0).name == "body"
    assert np.mean(user.document.prediction.labels == np.loadtxt(planes / "b.seg")) > 0.85


def test_smart_fix_repairs_a_region_and_keeps_what_was_painted(user, planes):
    truth = pv.read(planes / "a.pts")
    left_wing = (truth.labels == 2) & (truth.points[:, 2] > 0.25)
    np.savetxt(planes / "a.seg", np.where(left_wing, 3, truth.labels), "%d")
    user.open(planes / "a.pts")
    user.key("B")
    user.key("4")
    user.click(user.pixel_of((0.45, 0, 0)))
    user.key("Ctrl+S")
    user.open(planes / "a.pts")
    before = user.document.labels.copy()
    user.key("F5")
    user.key("Alt+1")
    user.key("2")
    user.key("F")
    user.click(user.pixel_of(truth.points[left_wing].mean(axis=0)))
    assert np.mean(user.document.labels[left_wing] == 2) > 0.9
    assert np.array_equal(user.document.labels[~left_wing], before[~left_wing])
    assert np.sum(user.document.authors == Author.USER) > 5 and headline(user).startswith("IoU")
    user.key("Ctrl+Z")
    assert np.array_equal(user.document.labels, before)


def test_spread_labels_a_scene_from_dabs(user, tmp_path):
    rng = np.random.default_rng(0)
    ground = np.column_stack([rng.uniform(0, 20, (12_000, 2)), rng.normal(0, 0.01, 12_000)])
    crowns = [rng.normal((x, y, 5), 0.7, (1500, 3)) for x, y in ((4, 4), (15, 5), (6, 15), (16, 16))]
    pv.write(tmp_path / "park.ply", pv.PointCloud(np.concatenate([ground, *crowns])))
    user.open(tmp_path / "park.ply")
    user.key("Ctrl+5")
    user.key("B")
    user.click(user.pixel_of((10, 10, 0)))
    user.answers.append("OK")
    user.key("F6")
    assert "two classes" in user.messages[0]
    user.add_classes("tree")
    user.click(user.pixel_of((4, 4, 6)))
    user.key("F6")
    first = user.document.prediction
    user.click(user.pixel_of((15, 5, 6)))
    assert user.document.prediction is not first
    user.click(user.pixel_of((16, 10, 0)))
    user.click(user.pixel_of((6, 15, 6)))
    user.key("F7")
    assert np.mean(user.document.labels == np.repeat([1, 2], [12_000, 6000])) > 0.95


def test_train_stop_resume_and_prelabel(user, planes, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)  # loading it stalls the window
    panel, labels_before = user.window.annotate.training, (planes / "a.seg").read_bytes()
    user.open(planes)
    user.window.annotate.docks["Training"].raise_()
    user.menu("train", wait=False)
    user.wait_until(lambda: panel.records)
    user.key("Right", wait=False)
    assert user.document.path.name == "b.pts"
    user.menu("stop_training")
    stopped_at = len(panel.records)
    panel.minutes.setValue(0.1)
    user.menu("resume_training")
    assert len(panel.records) > stopped_at and len(panel._curves[0].getData()[0]) == len(panel.records)
    assert "no validation" in panel.state.text() and not panel._curves[1].scatter.data.size
    assert user.window.annotate.models.chooser.currentText() == "my-model"
    user.answers.append("Pre-label")
    user.menu("prelabel")
    assert user.window.annotate.folder.statuses[planes / "c.pts"] == Status.PRELABELED
    assert pv.read(planes / "c.pts").labels.all() and (planes / "a.seg").read_bytes() == labels_before


def test_review_finds_the_wrong_file_and_the_wrong_region(user, planes, tmp_path):
    cloud = pv.read(planes / "b.pts")
    np.savetxt(
        planes / "b.seg", np.where(cloud.points[:, 0] > 0.3, 4, pv.load_model().predict(cloud).labels), "%d"
    )
    user.open(planes)
    user.choose(user.window.annotate.files.order, "Disagreement")
    assert user.window.annotate.folder.files[0].name == "b.pts"
    for key in ("Left", "F5", "N"):
        user.key(key)
    user.finish_flight()
    assert (user.viewport.panes[0].camera.pivot + user.document.index.origin)[0] > 0.25
    user.answers.append(tmp_path / "scores.csv")
    user.menu("export_scores")
    with (tmp_path / "scores.csv").open(encoding="utf-8-sig") as table:
        header, *rows = csv.reader(table)
    assert len(rows) == 3 and any("wing" in heading for heading in header)


def test_real_airplanes_are_named_and_scored(user, real_data, tmp_path):
    source = sorted((real_data / "parts/airplane/val_data/Airplane").iterdir())[0]
    for kind, suffix in (("data", ".pts"), ("label", ".seg")):
        (folder := tmp_path / f"val_{kind}" / "Airplane").mkdir(parents=True)
        shutil.copy(source.parents[2] / f"val_{kind}" / "Airplane" / (source.stem + suffix), folder)
    user.open(tmp_path)
    assert user.document.classes == AIRPLANE and user.document.up[1] == 1
    user.key("F5")
    assert np.mean(user.document.prediction.labels == user.document.labels) > 0.8 and "IoU" in headline(user)


@pytest.fixture
def room(tmp_path):
    pv.write(tmp_path / "room" / "room.ply", room_pair()[0])
    return tmp_path / "room" / "room.ply"


def test_a_cloud_that_does_not_fit_gets_no_labels_and_undo_leaves_no_classes(user, room):
    user.open(room)
    user.answers.append("OK")
    user.key("F5")
    assert (
        "Spread" in user.messages[0] and not user.document.has_labels() and not user.document.classes.classes
    )
    user.menu("segment_each")
    assert "does not fit" in user.window.message.text() and not user.window.editor.unsaved
    user.answers.append("Use It Anyway")
    user.key("F5")
    assert user.document.has_labels() and user.document.classes == AIRPLANE
    user.key("Ctrl+Z")
    assert (
        not user.document.classes.classes and not user.document.prediction and not user.window.editor.unsaved
    )


def test_a_better_model_replaces_prelabels_and_undo_takes_each_back(user, planes):
    shutil.copy(planes / "b.pts", planes / "d.pts")
    models, cloud = user.window.annotate.models, pv.read(planes / "d.pts")
    user.open(planes / "c.pts")
    user.choose(models.chooser, "airplane-pointnet")
    user.answers.append("Pre-label")
    user.menu("prelabel")
    first = pv.read(planes / "d.pts").labels
    assert np.array_equal(user.document.labels, pv.read(planes / "c.pts").labels) and first.all()
    user.key("N")
    assert "Doubtful region 1" in user.window.message.text() and not user.window.editor.unsaved
    user.key("Home")
    user.key("B")
    user.key("4")
    user.click(user.pixel_of((0.45, 0, 0)))
    painted = user.document.authors == Author.USER
    user.choose(models.chooser, "airplane-neighborhood")
    user.answers.append("Pre-label")
    user.menu("prelabel")
    second = pv.read(planes / "d.pts").labels
    assert np.array_equal(second, pv.load_model().predict(cloud).labels) and (first != second).any()
    assert painted.any() and (pv.read(planes / "c.pts").labels[painted] == 4).all()
    user.key("Right")
    for expected in (first, np.zeros(len(cloud))):
        user.answers.append("Undo")
        user.key("Ctrl+Z")
        assert np.array_equal(user.document.labels, expected)
    assert (
        not (planes / "d.seg").exists()
        and user.window.annotate.folder.statuses[planes / "d.pts"] == Status.UNLABELED
    )
    assert np.array_equal(pv.read(planes / "c.pts").labels, 4 * painted)


def test_the_chosen_model_is_there_after_a_restart(user, planes):
    (own := models_folder(planes)).mkdir(parents=True)
    shutil.copy(model_info().path, own / "mine.safetensors")
    user.open(planes)
    user.choose(user.window.annotate.models.chooser, "mine")
    user._watcher.stop()
    later = Driver()
    later.open(planes.rename(planes.with_name("moved")))
    assert later.window.annotate.models.chooser.currentText() == "mine"
    assert later.close()
    user._watcher.start()


def test_map_labels_keeps_the_values_of_renamed_classes(user, planes):
    save_classes(planes, named_classes("Rumpf", "Flügel", "Heck", "Motor"))
    suggested = []
    user.open(planes)
    user.answers.append(lambda dialog: suggested.extend(box.value() for box in dialog.findChildren(QSpinBox)))
    user.key("F5")
    assert suggested == [1, 2, 3, 4] and user.document.classes.values == [1, 2, 3, 4]


def test_the_chosen_label_field_is_what_sort_and_prelabel_use(user, tmp_path):
    for seed in range(3):
        plane = airplane(2600, seed)
        truth = {"part": (plane.labels if seed else 5 - plane.labels).astype("i4")} if seed < 2 else {}
        pv.write(
            tmp_path / f"{seed}.ply",
            pv.PointCloud(plane.points, labels=np.full(2600, 1 + seed), fields=truth),
        )
    user.open(tmp_path / "1.ply")
    user.answers.append(lambda dialog: dialog.findChild(QComboBox).setCurrentText("part"))
    user.menu("reassign")
    user.choose(user.window.annotate.files.order, "Disagreement")
    folder = user.window.annotate.folder
    assert folder.figure(tmp_path / "0.ply") > 0.8 and folder.figure(tmp_path / "1.ply") < 0.15
    user.answers.append("Pre-label")
    user.menu("prelabel")
    cloud = formats.read(tmp_path / "2.ply")
    assert set(cloud.labels) == {3} and np.mean(cloud.fields["part"] == plane.labels) > 0.85
    assert read_training_data(tmp_path, TrainingSettings(), ("+y", "+x"), silent).classes.values == [
        1,
        2,
        3,
        4,
    ]


@pytest.mark.parametrize("tool", ["W", "F"])
def test_clicks_made_while_surfaces_are_being_found_all_count(user, planes, monkeypatch, tool):
    truth, release, find = pv.read(planes / "a.pts"), threading.Event(), RegionFinder.__init__
    wings = [(truth.labels == 2) & (side * truth.points[:, 2] > 0.25) for side in (1, -1)]
    np.savetxt(planes / "a.seg", np.where(wings[0] | wings[1], 3, truth.labels), "%d")
    monkeypatch.setattr(
        RegionFinder, "__init__", lambda *arguments: (release.wait(60) and find(*arguments)) or None
    )
    user.open(planes / "a.pts")
    user.key("2")
    user.key(tool)
    monkeypatch.setattr(user, "settle", QApplication.processEvents)
    for wing in wings:
        user.click(user.pixel_of(truth.points[wing].mean(axis=0)))
        user.key("Return")
    user.key("1")
    threading.Timer(0.2, release.set).start()
    user.menu("save")
    saved = np.loadtxt(planes / "a.seg")
    assert all((saved[wing] == 2).any() for wing in wings)


def test_smart_fix_follows_a_click_that_contradicts_the_model(user, planes):
    user.open(planes / "c.pts")
    user.key("F5")
    before, points = user.document.labels.copy(), user.document.cloud.points
    user.key("4")
    user.key("F")
    user.click(user.pixel_of(points[(before == 2) & (points[:, 2] > 0.25)].mean(axis=0)))
    assert (
        np.sum((user.document.labels == 4) & (before == 2)) > 10
        and np.sum(user.document.authors == Author.USER) == 1
    )


def test_a_plugin_is_listed_and_runs_beside_broken_ones(user, room, plugins):
    user.open(room)
    chooser, heights = user.window.annotate.models.chooser, user.document.cloud.points[:, 2]
    user.choose(chooser, "absent")
    user.answers.append("OK")
    user.key("F5")
    assert "package broken cannot be loaded" in user.messages[0] and not user.document.has_labels()
    user.choose(chooser, "high-low")
    user.key("F5")
    assert np.array_equal(user.document.labels == 2, heights > np.median(heights))
    assert user.document.classes.get(2).name == "high" and user.document.scan.status == Status.PRELABELED
    assert chosen_model(room.parent).name == "high-low"


def test_the_next_files_labels_are_drawn_at_once(user, planes):
    user.open(planes / "b.pts")
    user.key("Right")
    assert not user.pixels_in(RED).any()
    user.key("F5")
    assert user.pixels_in(RED).sum() > 500
