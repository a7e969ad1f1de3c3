"""Starting the window."""

import gc
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from pointviewer.bundled import resource_path
from pointviewer.gui.shell import preflight

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

    from pointviewer.alignment.result import Alignment
    from pointviewer.cloud import PointCloud


def create_application() -> "QApplication":
    """Raises PointViewerError, with what to do, where Qt cannot start."""
    preflight.prepare_platform()
    from PySide6.QtCore import Qt
    from PySide6.QtGui import QIcon, QSurfaceFormat
    from PySide6.QtWidgets import QApplication

    from pointviewer import paging

    paging.limits = paging.IN_WINDOW
    surface = QSurfaceFormat()
    surface.setRenderableType(QSurfaceFormat.RenderableType.OpenGL)
    surface.setVersion(*preflight.LEAST_OPENGL)
    surface.setProfile(QSurfaceFormat.OpenGLContextProfile.CoreProfile)
    QSurfaceFormat.setDefaultFormat(surface)
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_ShareOpenGLContexts)
    with preflight.explaining_failure():
        application = QApplication(["pointviewer"])
    application.setApplicationName("PointViewer")
    application.setDesktopFileName("pointviewer")
    application.setWindowIcon(QIcon(str(resource_path("icons", "pointviewer.png"))))
    # Each OpenGL call gives up the GIL, and must not wait the usual 5 ms to get it back from a worker.
    sys.setswitchinterval(0.0005)
    return application


def run_window(
    path: Path | None = None, alignment: "tuple[PointCloud, PointCloud, Alignment] | None" = None
) -> None:
    # Starting makes many objects that all stay, and going through them again and again takes a while.
    gc.disable()
    application = create_application()
    preflight.require_opengl()
    from PySide6.QtCore import QTimer

    from pointviewer import cache_space
    from pointviewer.gui.shell.crash_log import CrashLog
    from pointviewer.gui.shell.dialogs import reporting
    from pointviewer.gui.shell.window import MainWindow

    CrashLog(application)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the journal has the unsaved work
    window = MainWindow()
    window.show()
    gc.freeze()
    gc.enable()

    @reporting()
    def open_given() -> None:
        if path:
            window.open(path)
        if alignment:
            window.tabs.setCurrentWidget(window.align)
            window.align.show_alignment(*alignment)

    QTimer.singleShot(0, open_given)
    QTimer.singleShot(3000, cache_space.clean)
    application.exec()
