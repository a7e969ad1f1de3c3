"""Works the real window with mouse and key events, and answers its dialogs as a user would."""

import threading
import time
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
from PySide6.QtCore import QPoint, QPointF, QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QColor, QImage, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialogButtonBox, QFileDialog, QLineEdit, QMessageBox

from pointviewer.gui.shell.jobs import JobBar
from pointviewer.gui.shell.window import MainWindow

LEFT = Qt.MouseButton.LeftButton
NO_MODIFIER = Qt.KeyboardModifier.NoModifier


class Driver:
    def __init__(self, size=(1280, 720)):
        self.messages = []  # the text of every message box so far
        self.answers = []  # for the dialogs to come: a button's text, a path, or a function that fills a form
        self.unexpected = []
        self._is_answering = False
        self._watcher = QTimer(interval=15)
        self._watcher.timeout.connect(self._answer)
        self._watcher.start()
        self.window = MainWindow()
        self.window.resize(*size)
        self.window.show()
        self.activate()

    def activate(self):
        self.window.activateWindow()
        self.wait_until(self.window.isActiveWindow)

    def close(self):
        site = self.window.align.editor.document
        self.answers = ["Discard"] * (self.window.editor.unsaved + (site.unsaved and not site.is_casual))
        self.window.jobs.shut_down()
        closed = self.window.close()
        self._watcher.stop()
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, 52)  # deferred deletions
        return closed

    @property
    def document(self):
        return self.window.editor.document

    @property
    def viewport(self):
        return self.window.tabs.currentWidget().viewport

    def wait_until(self, condition):
        deadline = time.monotonic() + 240
        while not condition():
            assert time.monotonic() < deadline, "the window never got there"
            QApplication.processEvents()
            time.sleep(0.003)

    def settle(self):
        """Until no job runs, and no list, score or preview is about to be brought up to date."""

        def is_at_rest():
            QApplication.processEvents()
            return self.window.jobs.idle

        self.wait_until(lambda: is_at_rest() and is_at_rest())
        if self.window.isVisible():
            self.activate()

    def finish_flight(self):
        self.wait_until(lambda: not self.viewport._flight.state().value)

    @contextmanager
    def holding(self, owner, name):
        """Workers that have called this function get no further until the block ends. Gives their calls."""
        release, function, calls = threading.Event(), getattr(owner, name), []

        def held(*arguments, **options):
            result = function(*arguments, **options)
            if threading.current_thread() is not threading.main_thread():
                calls.append(arguments)
                release.wait(240)
            return result

        with patch.object(owner, name, held):
            try:
                yield calls
            finally:
                release.set()

    def open(self, path):
        self.answers.insert(0, path)
        self.key("Ctrl+Shift+O" if path.is_dir() else "Ctrl+O")

    def key(self, keys, wait=True):
        QTest.keySequence(self.window.windowHandle(), QKeySequence(keys))
        if wait:
            self.settle()

    def add_classes(self, typed):
        self.key("Ctrl+N")
        QTest.keyClicks(QApplication.focusWidget(), typed)
        self.key("Return")

    def hold(self, key, down=True):
        (QTest.keyPress if down else QTest.keyRelease)(self.window.windowHandle(), key)

    def menu(self, name, wait=True):
        assert self.window.commands[name].isEnabled(), self.window.commands[name].toolTip()
        self.window.commands[name].trigger()
        if wait:
            self.settle()

    def choose(self, box, text):
        box.setCurrentIndex(place := box.findText(text))
        assert place >= 0
        box.activated.emit(place)
        self.settle()

    def drag(self, *pixels, button=LEFT, widget=None, wait=True):
        """Through the window, so that the events find their widget as real ones do."""
        handle = self.window.windowHandle()
        spots = [(widget or self.viewport).mapTo(self.window, QPoint(round(x), round(y))) for x, y in pixels]
        QTest.mouseMove(handle, spots[0])
        QTest.mousePress(handle, button, NO_MODIFIER, spots[0])
        for spot in spots[1:]:
            QTest.mouseMove(handle, spot)
        QTest.mouseRelease(handle, button, NO_MODIFIER, spots[-1])
        if wait:
            self.settle()

    def click(self, pixel, widget=None, wait=True):
        self.drag(pixel, widget=widget, wait=wait)

    def scroll(self, pixel, notches):
        spot, turn, buttons = QPointF(*pixel), QPoint(0, 120 * notches), Qt.MouseButton.NoButton
        wheel = QWheelEvent(
            spot, spot, QPoint(), turn, buttons, NO_MODIFIER, Qt.ScrollPhase.NoScrollPhase, False
        )
        QApplication.sendEvent(self.viewport, wheel)

    def pixel_of(self, point, pane=0, item=0):
        """Where a point, in its file's coordinates, is in the viewport."""
        shown = self.viewport.panes[pane]
        projection = shown.selector(shown.items[item]).projection
        x, y, _ = projection.project(np.array([point], float) - shown.items[item].index.origin)
        return float(x[0] + shown.left), float(y[0] + shown.top)

    def shows(self, point, pixel):
        """Whether `point` is what the user sees at `pixel`, and not something in front of it."""
        hit = self.viewport.pick(QPointF(*map(round, pixel)))
        return (
            bool(hit)
            and np.linalg.norm(hit.item.index.positions[hit.rank] + hit.item.index.origin - point) < 0.04
        )

    def picture(self):
        """(height, width, 3) of what is drawn, in device pixels."""
        self.viewport.finish_picture()
        image = self.viewport.grabFramebuffer().convertToFormat(QImage.Format.Format_RGBX8888)
        return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3].astype(float)

    def pixels_in(self, color, picture=None):
        """A mask of the pixels that show `color`, however they are shaded."""
        picture = self.picture() if picture is None else picture
        wanted = np.array(QColor(color).getRgb()[:3], float)
        brightness = np.linalg.norm(picture, axis=-1)
        return (picture @ wanted > 0.998 * brightness * np.linalg.norm(wanted)) & (brightness > 90)

    def _accept(self, file_dialog):
        """Outside the watcher's tick, since it may ask before overwriting."""
        self._is_answering = False
        file_dialog.accept()

    def _answer(self):
        dialog = QApplication.activeModalWidget()
        if dialog is None or dialog.findChild(JobBar) or self._is_answering:
            return
        if isinstance(dialog, QMessageBox):
            self.messages.append(dialog.text())
        if not self.answers:
            self.unexpected.append(dialog.text() if isinstance(dialog, QMessageBox) else dialog.windowTitle())
            dialog.reject()
        elif isinstance(dialog, QMessageBox):
            wanted = self.answers.pop(0)
            QTest.mouseClick(next(each for each in dialog.buttons() if each.text() == wanted), LEFT)
        elif isinstance(dialog, QFileDialog) and callable(self.answers[0]):
            self.answers.pop(0)(dialog)
        elif isinstance(dialog, QFileDialog):
            # Without the focus, typing would also select a file of that name in the folder on show.
            with QSignalBlocker(field := dialog.findChild(QLineEdit, "fileNameEdit")):
                field.setText(str(self.answers.pop(0)))
            self._is_answering = True
            QTimer.singleShot(0, dialog, lambda: self._accept(dialog))
        else:
            self.answers.pop(0)(dialog)
            QTest.mouseClick(
                dialog.findChild(QDialogButtonBox).button(QDialogButtonBox.StandardButton.Ok), LEFT
            )
