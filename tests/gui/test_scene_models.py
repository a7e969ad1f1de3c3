"""Segment, Smart fix and Train on tiles and streets."""

import laspy
import numpy as np
import pytest
from projects import stored
from towns import BUILDING, GROUND, OTHER, TREE, iou, town

import pointviewer as pv
from pointviewer.project.presets import ASPRS
from pointviewer.project.provenance import Author, Status
from pointviewer.samples.street import street
from pointviewer.segmentation.catalog import chosen_model
from pointviewer.segmentation.parts.settings import TrainingSettings
from pointviewer.segmentation.scenes import training

TOWNS = [town(seed, side=40, density=4) for seed in range(2)]


@pytest.fixture
def tiles(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "STEPS_PER_EPOCH", 2)
    monkeypatch.setattr(training, "_PROBED_CROPS", 4)
    for name, cloud in zip("ab", TOWNS, strict=True):
        pv.write(tmp_path / "tiles" / f"{name}.laz", pv.PointCloud(cloud.points))
    return tmp_path / "tiles"


def click_on(user, value, number=0):
    """From above, on a point in the middle of the first town's `number`-th lot that has this class."""
    cloud = TOWNS[0]
    lots = ((cloud.points[:, :2] - cloud.points[:, :2].min(axis=0)) // 20) @ (1, 2)
    rows = np.flatnonzero((cloud.labels == value) & (lots == number))
    corner = cloud.points[rows].min(axis=0) + np.array([14, 13, 0])
    user.click(user.pixel_of(corner if value == GROUND else np.median(cloud.points[rows], axis=0)))
    return rows


def dab(user):
    user.key("Ctrl+5")
    user.key("B")
    for value in (GROUND, TREE, BUILDING):
        user.window.editor.choose_part(value)
        for lot in range(3):
            click_on(user, value, lot)


def test_segment_picks_the_model_for_each_folder_and_asks_nothing(user, tiles, planes):
    chooser = user.window.annotate.models.chooser
    user.open(tiles)
    user.key("F5")
    assert chooser.currentText() == "auto: airborne" and "airborne" in user.window.message.text()
    assert iou(user.document.labels, TOWNS[0].labels, GROUND) > 0.9 and user.document.classes == ASPRS
    assert user.window.annotate.docks["Segmentation"].height() > 250
    user.key("Ctrl+S")
    assert stored(tiles / "a.laz").status == Status.PRELABELED and not (tiles / "classes.json").exists()
    user.answers.append("Pre-label")
    user.menu("prelabel")
    assert iou(pv.read(tiles / "b.laz").labels, TOWNS[1].labels, GROUND) > 0.9
    user.open(planes / "c.pts")
    user.key("F5")
    assert chooser.currentText() == "auto: airplane-neighborhood" and user.document.has_labels()
    user.choose(chooser, "airborne")
    user.choose(chooser, "auto: airplane-neighborhood")
    assert chosen_model(planes) is None


def test_a_street_in_an_old_las_file_gets_asprs_codes_that_it_can_hold(user, tmp_path):
    file = laspy.create(point_format=0)
    file.x, file.y, file.z = (points := street().points[::4]).T
    file.write(tmp_path / "street.las")
    user.open(tmp_path / "street.las")
    user.choose(user.window.annotate.models.chooser, "street")
    user.key("F5")
    user.key("Ctrl+S")
    scan, model = stored(tmp_path / "street.las"), pv.load_model("street")
    predicted = model.predict(scan.cloud).labels
    names = {
        (model.classes.get(theirs).name, scan.classes.get(ours).name)
        for theirs, ours in zip(predicted.tolist(), scan.labels.values.tolist(), strict=True)
    }
    asprs = {
        "road": "road surface",
        "terrain": "ground",
        "vegetation": "high vegetation",
        "other": "unlabeled",
    }
    assert len(names) > 2 and all(ours == asprs.get(theirs, theirs) for theirs, ours in names)
    assert len(scan.cloud) == len(points)


def test_smart_fix_gives_one_house_a_class_that_the_model_lacks(user, tiles):
    user.open(tiles)
    user.key("F5")
    user.key("Ctrl+5")
    before = user.document.labels.copy()
    user.add_classes("church")
    church = user.window.editor.part
    user.key("F")
    house = click_on(user, BUILDING)
    after = user.document.labels
    assert np.mean(after[house] == church) > 0.5 and np.mean(after[before == GROUND] == GROUND) > 0.98


def test_smart_fix_leaves_the_rest_of_spreads_labels_alone(user, tiles):
    user.open(tiles)
    dab(user)
    user.key("F6")
    user.key("F7")
    before = user.document.labels.copy()
    user.add_classes("car")
    user.key("F")
    car = click_on(user, OTHER)
    after, other_cars = user.document.labels, np.setdiff1d(np.flatnonzero(TOWNS[0].labels == OTHER), car)
    assert (after[car] == user.window.editor.part).any() and OTHER not in (*before, *after[other_cars])


def test_train_learns_a_scene_from_unsaved_dabs(user, tiles, monkeypatch):
    # A number of epochs, since in a given time a busy machine learns less.
    monkeypatch.setattr(TrainingSettings, "epochs_or", lambda *_: 4)
    user.open(tiles)
    dab(user)
    user.window.annotate.training.minutes.setValue(60)
    user.answers.append("Save")
    user.menu("train")
    assert chosen_model(tiles).is_for_scenes and chosen_model(tiles).classes.values == [
        GROUND,
        TREE,
        BUILDING,
    ]
    user.key("Right")
    user.key("F5")
    assert "my-model" in user.window.message.text()
    assert iou(user.document.labels, TOWNS[1].labels, BUILDING) > 0.7


def test_spreads_result_is_kept_as_a_model(user, tiles):
    user.open(tiles)
    dab(user)
    assert not user.window.commands["keep_spread"].isEnabled()
    user.key("F6")
    user.menu("keep_spread")
    assert (user.document.authors != Author.MODEL).all()
    predicted = pv.load_model(chosen_model(tiles).path).predict(TOWNS[1]).labels
    assert iou(predicted, TOWNS[1].labels, BUILDING) > 0.7


def test_a_labeled_tile_is_scored_on_the_classes_that_it_and_the_model_share(user, tmp_path):
    labels = np.where(np.arange(len(TOWNS[0])) < 50, 9, TOWNS[0].labels)
    pv.write(tmp_path / "a.laz", pv.PointCloud(TOWNS[0].points, labels=labels))
    user.open(tmp_path / "a.laz")
    user.key("F5")
    panel, scored = user.window.annotate.segmentation.scores, np.isin(labels, (GROUND, TREE, BUILDING))
    ious = [
        iou(user.document.prediction.labels[scored], labels[scored], value)
        for value in (GROUND, TREE, BUILDING)
    ]
    assert panel.headline.text().startswith(f"IoU {np.mean(ious):.1%}")
    assert sum(not panel.table.isRowHidden(row) for row in range(panel.table.rowCount())) == 3
    assert user.window.annotate.training.minutes.value() == 2


def test_spread_needs_no_dab_on_the_next_tile(user, tiles):
    user.open(tiles)
    dab(user)
    user.key("Ctrl+S")
    user.key("Right")
    user.key("F6")
    assert "also learned from 1 other file." in user.window.message.text()
    user.key("F7")
    assert iou(user.document.labels, TOWNS[1].labels, BUILDING) > 0.7


def test_what_a_reviewed_tile_leaves_unclassified_stays_so_on_the_next(user, tiles):
    user.open(tiles)
    for key in ("F5", "Ctrl+Return", "F6", "F7"):
        user.key(key)
    assert iou(user.document.labels, TOWNS[1].labels, BUILDING) > 0.8
    assert np.mean(user.document.labels[TOWNS[1].labels == OTHER] == OTHER) > 0.7
    assert user.document.classes == ASPRS
