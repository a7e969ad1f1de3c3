import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import pointviewer as pv
from pointviewer.gui.shell import theme
from pointviewer.gui.shell.commands import MENUS, commands_in
from pointviewer.gui.shell.jobs import Job
from pointviewer.gui.viewport import budget


@pytest.mark.parametrize("perspective", [False, True])
def test_zoom_pan_pivot_and_fit(user, walls, perspective):
    if perspective:
        user.key("P")
        user.key("Home")
    point, other = (10, 0.6, 0.4), (10, 0.5, 0.4)
    start, gap = user.pixel_of(point), user.pixel_of(point)[0] - user.pixel_of(other)[0]
    user.scroll(start, 4)
    assert np.allclose(user.pixel_of(point), start, atol=0.5)
    assert user.pixel_of(point)[0] - user.pixel_of(other)[0] > 1.8 * gap
    spot = user.viewport.mapTo(user.window, QPoint(*map(round, start)))
    QTest.mouseDClick(user.window.windowHandle(), Qt.MouseButton.LeftButton, pos=spot)
    center = np.array([user.viewport.width(), user.viewport.height()]) / 2
    assert np.allclose(user.pixel_of(point), center, atol=0.5)
    user.drag((100, 100), (130, 80), button=Qt.MouseButton.RightButton)
    assert np.allclose(user.pixel_of(point) - center, (30, -20), atol=0.5)
    user.key("Home")
    assert np.allclose(user.pixel_of(point), start, atol=0.5)


def test_the_up_axis_points_up(user, walls):
    user.menu("up:-y")
    assert user.document.up.tolist() == [0, -1, 0]
    user.key("Ctrl+1")
    assert user.pixel_of((10, -1, 0))[1] < user.pixel_of((10, 1, 0))[1] - 300


def test_a_field_colors_the_points_and_a_screenshot_shows_it(user, walls, tmp_path):
    user.choose(user.window.annotate.display.coloring, "Field: heat")
    user.answers.append(tmp_path / "shot.png")
    user.key("F12")
    shot = np.array(Image.open(tmp_path / "shot.png").convert("RGB"), float)
    cold, hot = (shot[round(y), round(x)] for x, y in (user.pixel_of((10, side, 0)) for side in (-1, 1)))
    assert cold.argmax() == 2 and hot.argmin() == 2


def test_a_resting_camera_draws_every_point_and_edits_reach_undrawn_ones(user, tmp_path, monkeypatch):
    monkeypatch.setattr(budget.Budget, "points", lambda self: 20_000)
    points = np.random.default_rng(0).uniform(0, 10, (150_000, 3)) * (1, 1, 0.01)
    pv.write(tmp_path / "field.ply", pv.PointCloud(points))
    user.open(tmp_path / "field.ply")
    user.viewport.finish_picture()
    user.viewport.panes[0].camera.orbit(1, 0)
    user.viewport.grabFramebuffer()
    assert 19_000 < user.viewport.panes[0].items[0].drawn.sum() < 21_000
    user.wait_until(lambda: user.viewport.complete)
    assert user.viewport.panes[0].items[0].drawn.sum() == len(points)
    user.key("M")
    user.key("T")
    user.drag((1, 1), (user.viewport.width() - 2, user.viewport.height() - 2))
    assert (user.document.labels == 1).all()


def test_map_coordinates_draw_like_local_ones(user, tmp_path):
    points = np.random.default_rng(0).uniform(0, 0.2, (3000, 3)) + 5
    pictures = []
    for name, shift in (("near.ply", 0), ("far.ply", (627_000, 4_841_000, 100))):
        pv.write(tmp_path / name, pv.PointCloud(points + shift))
        user.open(tmp_path / name)
        pictures.append(user.picture())
    assert pictures[0].std() > 10 and np.abs(pictures[0] - pictures[1]).mean() < 0.5


def test_the_light_theme_and_safe_colors(user, walls):
    user.menu("light")
    user.menu("safe_colors")
    picture = user.picture()
    assert (picture[2, 2] == 255).all() and user.pixels_in(theme.SAFE_COLORS[0], picture).sum() > 50_000
    user.menu("light")
    assert not user.window.editor.unsaved


def test_no_key_does_two_things_and_disabled_commands_say_why(user, walls):
    commands = [command for menu in MENUS.values() for command in commands_in(menu)]
    for tab in range(2):
        user.window.tabs.setCurrentIndex(tab)
        actions = [user.window.commands[command.name] for command in commands]
        keys = [key.toString() for action in actions if action.isEnabled() for key in action.shortcuts()]
        assert len(keys) == len(set(keys)) and all(keys)
        assert all(("<i>" in action.toolTip()) != action.isEnabled() for action in actions)
    assert user.window.commands["larger_points"].shortcut() == QKeySequence(Qt.Key.Key_Plus)


def test_waiting_ends_even_if_the_thread_outlives_its_signal(user, monkeypatch):
    wait, answers, rescued = Job.wait, [False] * 3, []
    monkeypatch.setattr(Job, "wait", lambda job, *limit: answers.pop() if answers else wait(job, *limit))
    rescue = QTimer(singleShot=True, interval=20_000)
    rescue.timeout.connect(lambda: (rescued.append(True), answers.clear(), QApplication.exit()))
    rescue.start()
    assert user.window.jobs.wait("Working", lambda _: 7) == 7 and not rescued
    rescue.stop()


def test_every_menu_fits_a_laptop_screen(user):
    assert max(entry.menu().sizeHint().height() for entry in user.window.menuBar().actions()) < 620
