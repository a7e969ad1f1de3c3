import os
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QLineEdit

from pointviewer.gui.panels import parts
from pointviewer.project.class_file import load_classes
from pointviewer.project.presets import AIRPLANE

BLUE, RED, GREEN, PINK = (each.color for each in AIRPLANE.classes)


def changed(user, cloud):
    return user.document.labels != cloud.labels


def square(cloud, half):
    return (np.abs(cloud.points[:, 1:]) < half).all(axis=1)


def corners(user, half):
    return [user.pixel_of((10, y * half, z * half)) for y, z in ((-1, -1), (1, -1), (1, 1), (-1, 1))]


def click_cell(user, row, column):
    table = user.window.annotate.parts.table
    center = table.visualRect(table.model().index(row, column)).center()
    user.click((center.x(), center.y()), widget=table.viewport())


def test_the_brush_paints_what_is_drawn_under_it(user, walls):
    """Judged by the picture alone, so it holds only if drawing and picking agree at this pixel ratio."""
    ratio = user.viewport.devicePixelRatioF()
    assert ratio == float(os.environ.get("QT_SCALE_FACTOR", 1))
    user.key("B")
    user.key("3")
    target = (user.viewport.width() / 2 + 110, user.viewport.height() / 2 - 90)
    user.click(target)
    down, across = np.nonzero(user.pixels_in(GREEN))
    assert np.allclose((across.mean() / ratio, down.mean() / ratio), target, atol=3)
    assert np.hypot(across / ratio - target[0], down / ratio - target[1]).max() == pytest.approx(24, abs=5)
    assert (walls.labels[changed(user, walls)] == 1).all()


@pytest.mark.parametrize("ratio", ["1.5", "2"])
def test_the_brush_at_other_pixel_ratios(ratio):
    test = f"{__file__}::test_the_brush_paints_what_is_drawn_under_it"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    run = subprocess.run(command, env=os.environ | {"QT_SCALE_FACTOR": ratio}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


def test_a_stroke_is_one_step_and_e_erases(user, walls):
    user.key("B")
    user.key("4")
    user.drag(*corners(user, 0.5))
    painted = changed(user, walls)
    assert painted.sum() > 300 and len(user.window.editor.project.history.undoable) == 1
    user.hold(Qt.Key.Key_E)
    user.drag(*corners(user, 0.5))
    user.hold(Qt.Key.Key_E, down=False)
    assert np.array_equal(user.document.labels == 0, painted)
    user.key("Ctrl+Z")
    assert user.pixels_in(PINK).any()
    user.key("Ctrl+Z")
    assert not changed(user, walls).any() and not user.pixels_in(PINK).any()


def test_space_orbits_while_a_tool_is_active(user, walls):
    user.key("B")
    user.key("3")
    user.hold(Qt.Key.Key_Space)
    user.drag((300, 200), (350, 200))
    user.hold(Qt.Key.Key_Space, down=False)
    assert user.viewport.panes[0].camera.turn == -20 and not changed(user, walls).any()


@pytest.mark.parametrize("through", [False, True])
@pytest.mark.parametrize("gesture", ["box", "lasso", "polygon"])
def test_outlines_select_the_front_or_all_the_way_through(user, walls, gesture, through):
    user.key("M" if gesture == "box" else "G")
    user.key("3")
    if through:
        user.key("T")
    outline = corners(user, 0.35)
    if gesture == "polygon":
        for corner in [*outline[:2], (20, 20)]:
            user.click(corner)
        user.key("Backspace")
        for corner in outline[2:]:
            user.click(corner)
        assert not changed(user, walls).any()
        user.key("Return")
    else:
        user.drag(*(outline[::2] if gesture == "box" else outline))
    assert np.array_equal(changed(user, walls), square(walls, 0.35) & (through | (walls.labels == 1)))


def test_escape_drops_a_polygon(user, walls):
    user.key("G")
    user.key("3")
    for corner in corners(user, 0.35):
        user.click(corner)
    user.key("Esc")
    user.key("Return")
    assert not changed(user, walls).any()


@pytest.mark.parametrize("guard", ["hide", "lock", "over"])
def test_guarded_classes_stay(user, walls, guard):
    user.key("M")
    user.key("T")
    user.key("3")
    if guard == "over":
        user.choose(user.window.annotate.toolbox.over, "wing")
    else:
        click_cell(user, 0, parts.SHOWN if guard == "hide" else parts.LOCKED)
    user.drag(*corners(user, 0.35)[::2])
    assert np.array_equal(changed(user, walls), square(walls, 0.35) & (walls.labels == 2))


def test_hiding_locking_and_recoloring_fetch_no_points(user, walls):
    assert user.pixels_in(BLUE).sum() > 20 * user.pixels_in(RED).sum()
    fetched = user.viewport.renderer.buffers.fetched_points
    user.key("2")
    user.key("Shift+H")
    assert not user.pixels_in(BLUE).any() and user.pixels_in(RED).sum() > 50_000
    user.key("L")
    user.answers.append(lambda dialog: dialog.setCurrentColor("#ffff00"))
    user.menu("recolor_class")
    assert user.pixels_in("#ffff00").sum() > 50_000
    assert user.viewport.renderer.buffers.fetched_points == fetched


def test_the_eyedropper_and_the_hover_readout(user, walls):
    user.key("B")
    user.key("3")
    user.key("I")
    user.click(user.pixel_of((10, 0.5, -0.5)))
    assert user.window.editor.part == 1 and user.window.commands.choice("tool") == "brush"
    user.wait_until(lambda: not user.window.annotate.pointer._hover.isActive())
    assert user.window.readout.text() == "10.000  0.500  -0.500   |   body"


def test_classes_are_added_renamed_searched_merged_and_saved(user, walls, tmp_path):
    user.add_classes("<b>flap</b> & slat")
    panel = user.window.annotate.parts
    user.key("2")
    user.key("F2")
    QTest.keyClicks(editor := panel.table.findChild(QLineEdit), "back")
    QTest.keyClick(editor, Qt.Key.Key_Return)
    user.settle()
    user.key("Ctrl+F")
    QTest.keyClicks(panel.search, "FLAP")
    assert panel.rows.values == [5]
    QTest.keyClick(panel.search, Qt.Key.Key_Return)
    assert user.window.editor.part == 5
    user.key("1")
    user.answers.append(lambda dialog: dialog.findChild(QComboBox).setCurrentText("back"))
    user.menu("merge_class")
    assert user.document.count(2) == len(walls)
    user.key("Ctrl+S")
    assert [each.name for each in load_classes(tmp_path).classes] == [
        "back",
        "tail",
        "engine",
        "<b>flap</b> & slat",
    ]
    for _ in range(3):
        user.key("Ctrl+Z")
    assert user.document.classes == AIRPLANE and not changed(user, walls).any()


def test_tools_touch_only_the_slice(user, walls):
    user.key("Z")
    user.key("PgUp")
    low, high = user.document.clip[:, 2] + user.document.index.origin[2]
    rows_drawn = np.flatnonzero(user.pixels_in(BLUE).any(axis=1))
    assert np.allclose(rows_drawn[[0, -1]], [user.pixel_of((10, 0, z))[1] for z in (high, low)], atol=9)
    user.key("M")
    user.key("T")
    user.key("3")
    user.drag((2, 2), (user.viewport.width() - 2, user.viewport.height() - 2))
    heights = walls.points[changed(user, walls), 2]
    assert len(heights) >= 8 * 122 and heights.min() >= low - 1e-6 and heights.max() <= high + 1e-6


def test_dragging_a_band_clips_the_cloud(user, walls):
    tab = user.window.annotate
    tab.docks["Clipping"].raise_()
    user.wait_until(lambda: tab.clipping.ranges)
    tab.clipping.ranges[0].setRegion((8, 9.5))
    assert user.pixels_in(RED).any() and not user.pixels_in(BLUE).any()


def test_select_by_shape_previews_then_labels(user, walls):
    tool = user.window.annotate.shape_tool
    user.key("W")
    user.key("4")
    user.choose(tool.kind, "Plane")
    before = user.picture()
    user.click(user.pixel_of((10, 0, 0)))
    assert len(user.document.highlighted) == len(walls) / 2 and not changed(user, walls).any()
    assert np.abs(user.picture() - before).mean() > 10
    user.key("Return")
    assert np.array_equal(changed(user, walls), walls.labels == 1) and not len(user.document.highlighted)
