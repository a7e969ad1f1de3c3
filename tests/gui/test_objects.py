import json

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

import pointviewer as pv
from pointviewer.gui.panels import parts
from pointviewer.project.change import OBJECTS
from pointviewer.project.class_file import load_classes, save_classes
from pointviewer.samples.street import CAR, CLASSES, LAMP, TREE, street


@pytest.fixture
def labeled(user, tmp_path):
    pv.write(tmp_path / "street.ply", truth := street())
    save_classes(tmp_path, CLASSES)
    user.open(tmp_path / "street.ply")
    user.key("P")
    user.key("Ctrl+5")
    listed(user)
    return truth


def listed(user):
    user.settle()
    return [found.key for found in user.window.annotate.objects.rows.objects]


def choose(user, *places):
    table = user.window.annotate.objects.table
    for count, place in enumerate(places):
        table.scrollTo(table.model().index(place, 1))
        modifier = Qt.KeyboardModifier.ControlModifier if count else Qt.KeyboardModifier.NoModifier
        QTest.mouseClick(
            table.viewport(),
            Qt.MouseButton.LeftButton,
            modifier,
            QPoint(80, table.rowViewportPosition(place) + 9),
        )
    user.settle()


def ids(user):
    return user.document.scan.channels[OBJECTS].values


def test_the_cloud_holds_still_when_the_first_object_brings_the_dock(user):
    def on_screen(point):
        return user.viewport.mapToGlobal(user.viewport.rect().topLeft()).x() + user.pixel_of(point)[0]

    user.menu("sample_street")
    user.key("Ctrl+5")
    width, next_car = user.viewport.width(), on_screen((12, 2.9, 1.42))
    user.click(user.pixel_of((17, -2.8, 1.42)))
    user.key("Return")
    assert user.viewport.width() < width and on_screen((12, 2.9, 1.42)) == pytest.approx(next_car, abs=10)


def test_a_click_and_enter_make_an_object_and_more_clicks_correct_it(user):
    truth, tab = street(), user.window.annotate
    user.menu("sample_street")
    user.key("Ctrl+5")
    assert tab.docks["Objects"].isHidden()
    user.click(user.pixel_of((17, -2.8, 1.42)))
    previewed = len(user.document.highlighted)
    user.click(user.pixel_of((12, 2.9, 1.42)))
    assert tab.object_tool.pick.clicks[1][1] and len(user.document.highlighted) > previewed
    user.key("Backspace")
    user.click(user.pixel_of((18.8, -2.8, 0.87)))
    assert tab.object_tool.pick.clicks[1][0].rank not in user.document.highlighted
    user.key("Backspace")
    assert len(user.document.highlighted) == previewed and not user.window.editor.unsaved
    user.key("Return")
    user.key("3")
    user.click(user.pixel_of((3, 4.9, 5.6)))
    user.key("Return")
    assert listed(user) == [(CAR, 1), (TREE, 2)] and tab.docks["Objects"].isVisible()
    user.key("Ctrl+S")
    saved = pv.read(user.document.path)
    found = saved.instances == 1
    assert (
        found.sum() == previewed
        and np.bincount(truth.instances[found]).argmax() == 3
        and set(saved.labels[found]) == {CAR}
    )
    user.key("Ctrl+Z")
    assert listed(user) == [(CAR, 1)]


def test_any_tool_adds_to_an_object_and_takes_from_it(user, labeled):
    user.key("I")
    user.click(user.pixel_of((4, -2.9, 1.42)))
    assert user.window.editor.chosen_objects == [(CAR, 1)]
    user.key("Y")
    user.click(user.pixel_of((4, 0, 0)))
    added = (ids(user) == 1) & (labeled.instances == 0)
    assert added.sum() > 10 and set(user.document.labels[added]) == {CAR}
    user.key("M")
    user.key("X")
    user.key("T")
    user.drag(user.pixel_of((4, 2, 0)), user.pixel_of((12, -5, 0)))
    left = (labeled.instances == 1) & (ids(user) == 0)
    assert left.sum() > 500 and set(user.document.labels[left]) == {CAR}
    assert np.array_equal(ids(user) == 2, labeled.instances == 2)
    user.key("4")
    user.key("Shift+J")
    user.drag(user.pixel_of((20, 1, 0)), user.pixel_of((21, -1, 0)))
    assert listed(user)[-1] == (LAMP, 14)


def test_the_dock_finds_isolates_merges_splits_reclassifies_and_deletes(user, labeled, tmp_path):
    assert len(listed(user)) == 13
    choose(user, 0, 1)
    user.menu("merge_objects")
    assert len(listed(user)) == 12
    user.menu("split_object")
    assert len(listed(user)) == 13 and user.window.annotate.display.coloring.currentText() == "Object"
    choose(user, listed(user).index((CAR, 3)))
    drawn = user.picture().max(axis=-1) > 50
    user.key("Shift+I")
    assert 200 < (user.picture().max(axis=-1) > 50).sum() < drawn.sum() / 20
    user.key("Shift+I")
    user.menu("find_object")
    user.finish_flight()
    assert np.allclose(
        user.viewport.panes[0].camera.pivot + user.document.index.origin, (17, -2.8, 0.72), atol=0.1
    )
    user.key("4")
    user.menu("reclassify_objects")
    assert set(user.document.labels[labeled.instances == 3]) == {LAMP} and (LAMP, 3) in listed(user)
    user.answers += [lambda dialog: None, tmp_path / "one.ply"]
    user.menu("export_object_points")
    assert np.array_equal(pv.read(tmp_path / "one.ply").points, labeled.points[labeled.instances == 3])
    user.key("Del")
    assert not ids(user)[labeled.instances == 3].any() and len(listed(user)) == 12
    user.window.annotate.objects.search.setText("tree")
    assert listed(user) == [(TREE, 8), (TREE, 9), (TREE, 10)]
    user.answers.append(tmp_path / "objects.json")
    user.menu("export_objects")
    assert len(json.loads((tmp_path / "objects.json").read_text())["objects"]) == 12


def test_boxes_are_drawn_on_demand(user, labeled):
    before = user.viewport.overlay.grab().toImage()
    user.key("Shift+B")
    x, y = user.pixel_of((17, -2.8 - 0.92, 1))
    after = user.viewport.overlay.grab().toImage()
    assert any(
        before.pixel(round(x), round(y) + dy) != after.pixel(round(x), round(y) + dy) for dy in range(-2, 3)
    )


def test_a_class_splits_into_five_thousand_objects(user, tmp_path):
    rng = np.random.default_rng(0)
    corners = np.column_stack([*np.divmod(np.arange(5000), 71), np.zeros(5000)]) * 4.0
    pv.write(
        tmp_path / "a.ply",
        pv.PointCloud(
            (corners[:, None] + rng.normal(0, 0.05, (5000, 30, 3))).reshape(-1, 3),
            labels=np.ones(150_000, int),
        ),
    )
    user.open(tmp_path / "a.ply")
    user.menu("split_class")
    assert len(listed(user)) == 5000
    user.window.annotate.objects.table.selectAll()
    user.settle()
    user.menu("merge_objects")
    assert len(listed(user)) == 1


def test_classes_are_typed_reordered_and_deleted_without_a_dialog(user, tmp_path):
    pv.write(tmp_path / "a.ply", pv.PointCloud(street().points[::20]))
    user.open(tmp_path / "a.ply")
    user.add_classes("road, tree; 40: traffic light on an overhead gantry, Road")
    table = user.window.annotate.parts.table
    assert user.document.classes.values == [1, 2, 40] and table.model().text(40, parts.VALUE) == "40"
    assert table.columnWidth(parts.NAME) > table.fontMetrics().horizontalAdvance(
        user.document.classes.get(40).name
    )
    user.drag(*((120, table.rowViewportPosition(place) + 8) for place in (2, 1, 0)), widget=table.viewport())
    user.key("2")
    assert user.document.classes.values == [40, 1, 2] and user.window.editor.part == 1
    user.key("Alt+Down")
    user.key("Ctrl+S")
    assert load_classes(tmp_path).values == [40, 2, 1]
    user.key("B")
    user.click(user.pixel_of((15, 0, 0)))
    assert user.document.has_labels()
    user.key("Shift+Del")
    assert user.document.classes.values == [40, 2] and not user.document.has_labels()


def test_twenty_classes_show_at_once_on_a_laptop(user, labeled):
    user.window.resize(1366, 700)
    user.settle()
    user.add_classes(", ".join(f"kind {number}" for number in range(13)))
    table = user.window.annotate.parts.table
    assert len(user.document.classes.classes) == 20 and table.viewport().height() >= 20 * table.rowHeight(0)
    assert user.window.height() == 700


def test_a_list_of_classes_that_must_scroll_leaves_the_segmentation_dock_whole(user, labeled):
    user.window.resize(1366, 700)
    user.settle()
    user.add_classes(", ".join(f"kind {number}" for number in range(26)))
    tab = user.window.annotate
    assert tab.docks["Segmentation"].widget().verticalScrollBar().maximum() == 0
    assert tab.parts.table.viewport().height() >= 7 * tab.parts.table.rowHeight(0)


def test_taking_from_an_object_never_turns_into_erasing_or_painting_a_ghost(user, labeled, tmp_path):
    commands = user.window.commands
    choose(user, 0)
    user.key("4")
    user.menu("reclassify_objects")
    user.key("Y")
    user.key("X")
    user.key("Ctrl+Z")
    assert not user.window.editor.chosen_objects
    assert not commands["into_object"].isChecked() and not commands["erase"].isChecked()
    user.key("1")
    choose(user, 0)
    user.key("Y")
    user.key("Shift+Del")
    assert not commands["into_object"].isChecked()
    user.key("Ctrl+Z")
    assert user.document.scan.class_file.keys[1] == CAR


def test_the_preview_is_what_enter_makes_and_outlasts_a_change_of_coloring(user, labeled):
    user.choose(user.window.annotate.toolbox.over, "tree")
    user.key("5")
    user.key("L")
    user.key("4")
    user.key("J")
    user.click(user.pixel_of((17, -2.8, 1.42)))
    user.key("C")
    previewed = np.sort(user.document.index.rows[user.document.highlighted])
    user.key("Return")
    assert len(previewed) > 100 and np.array_equal(np.flatnonzero(ids(user) == 14), previewed)


def test_accepting_spread_leaves_peoples_labels_theirs(user, tmp_path):
    truth = street()
    labels = np.where(np.arange(len(truth)) % 90, truth.labels, 0)[::9]
    pv.write(tmp_path / "a.ply", pv.PointCloud(truth.points[::9], labels=labels))
    user.open(tmp_path / "a.ply")
    user.key("F6")
    user.key("F7")
    assert user.document.labels.all() and np.array_equal(user.document.scan.labels.trusted((0,)), labels > 0)


def test_the_scores_get_their_room_back_after_many_classes(user, labeled):
    user.add_classes(", ".join(f"kind {number}" for number in range(13)))
    user.key("Ctrl+S")
    assert user.window.annotate.docks["Segmentation"].height() < 150
    user.menu("sample_airplane")
    assert user.window.annotate.docks["Segmentation"].height() > 280
