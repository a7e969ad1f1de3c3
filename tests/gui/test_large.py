"""The window on a cloud that goes through the block cache."""

import time

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import pointviewer as pv
from pointviewer import cache_space, paging
from pointviewer.gui.viewport.view import Viewport
from pointviewer.labeling.glimpse import Glimpse
from pointviewer.project.provenance import Status


@pytest.fixture
def hills(tmp_path, user, paged):
    x, y = np.random.default_rng(0).random((2, 60_000)) * 100
    for name in "ab":
        labels = np.where(x < 50, 2, 6)
        pv.write(tmp_path / f"{name}.laz", pv.PointCloud(np.c_[x, y, 3 * np.sin(x / 9)], labels=labels))
    return tmp_path / "a.laz"


def while_reading(monkeypatch, act):
    """Holds the reader up until `act` has been given the view that shows the file."""
    add, seen, timer = Glimpse.add, [], QTimer(interval=20)

    def slowly(glimpse, points, total):
        add(glimpse, points, total)
        deadline = time.monotonic() + 60
        while not seen and time.monotonic() < deadline:
            time.sleep(0.01)

    def look():
        view = (dialog := QApplication.activeModalWidget()) and dialog.findChild(Viewport)
        if view and view.panes[0].items[0].drawn.any():
            timer.stop()
            act(view)
            seen.append(True)

    monkeypatch.setattr(Glimpse, "add", slowly)
    timer.timeout.connect(look)
    timer.start()
    return seen


def test_it_is_turned_while_it_is_read_then_painted_saved_and_opened_again(user, hills, monkeypatch):
    def turn(view):
        QTest.mousePress(view, Qt.MouseButton.LeftButton, pos=QPoint(100, 100))
        QTest.mouseMove(view, QPoint(200, 100))
        QTest.mouseRelease(view, Qt.MouseButton.LeftButton, pos=QPoint(200, 100))

    seen = while_reading(monkeypatch, turn)
    user.open(hills.parent)
    assert seen and user.viewport.panes[0].camera.turn == pytest.approx(-90)
    assert paging.is_paged(user.document.labels) and len(cache_space.entries()) == 1  # b is not read ahead
    before = user.document.labels.copy()
    user.key("M")
    user.key("3")
    user.drag((20, 20), (user.viewport.width() / 2, user.viewport.height() - 20))
    labels, color = user.document.labels.copy(), user.window.editor.colors()[user.window.editor.part]
    assert np.count_nonzero(labels != before) > 1000 and user.pixels_in(color).sum() > 1000
    user.key("Ctrl+Return")
    assert user.document.path.name == "b.laz" and np.array_equal(pv.read(hills).labels, labels)
    monkeypatch.setattr(pv.formats, "read", None)
    user.key("Left")
    assert np.array_equal(user.document.labels, labels) and user.document.scan.status == Status.REVIEWED
    assert user.pixels_in(color).sum() > 1000


def test_a_cancel_while_it_is_read_keeps_the_last_cloud(user, hills, monkeypatch):
    user.open(hills)
    seen = while_reading(monkeypatch, lambda view: view.window().reject())
    user.key("Right")
    assert seen and user.document.path == hills and len(cache_space.entries()) == 1
