"""Checks before the window opens, so that a machine that cannot show it is told what to do."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pointviewer.errors import PointViewerError

LEAST_OPENGL = (3, 3)
# What Qt's wheels expect of a Linux system, and the Debian package that has it.
_QT_LIBRARIES = {
    "libGL.so.1": "libgl1",
    "libEGL.so.1": "libegl1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
}
_X11_LIBRARIES = {
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
}


def prepare_platform() -> None:
    if sys.platform != "linux":
        return
    environment = os.environ
    if not environment.get("QT_QPA_PLATFORM"):
        if not environment.get("DISPLAY") and not environment.get("WAYLAND_DISPLAY"):
            raise PointViewerError(
                "the window needs a display, and neither DISPLAY nor WAYLAND_DISPLAY is set. Start it from a "
                "desktop or over `ssh -X`; the commands in `pointviewer --help` need none"
            )
        # Where Wayland offers X11 too, that is the better path: docks cannot be dragged under Wayland.
        environment["QT_QPA_PLATFORM"] = "xcb" if environment.get("DISPLAY") else "wayland"
    on_wayland = environment["QT_QPA_PLATFORM"].startswith("wayland")
    # PyOpenGL guesses from the session's type, and must use the same interface as Qt.
    environment.setdefault("PYOPENGL_PLATFORM", "egl" if on_wayland else "glx")
    needed = _QT_LIBRARIES if on_wayland else _QT_LIBRARIES | _X11_LIBRARIES
    if missing := [library for library in needed if not library_loads(library)]:
        packages = " ".join(needed[library] for library in missing)
        raise PointViewerError(
            f"Qt needs {', '.join(missing)}. On Debian or Ubuntu, run: sudo apt install {packages}"
        )


@contextmanager
def explaining_failure() -> Iterator[None]:
    """Qt aborts the process when it cannot reach the display. End it with advice instead."""
    from PySide6.QtCore import QtMsgType, qInstallMessageHandler

    heard: list[str] = []

    def listen(kind: QtMsgType, context: object, message: str) -> None:
        heard.append(message.strip().partition("\n")[0])
        if kind == QtMsgType.QtFatalMsg:
            advice = "Check DISPLAY, WAYLAND_DISPLAY and QT_QPA_PLATFORM, or start it from a desktop"
            print(f"pointviewer: the window cannot open: {heard[0]}. {advice}", file=sys.stderr, flush=True)
            os._exit(2)

    previous = qInstallMessageHandler(listen)
    yield
    qInstallMessageHandler(previous)


def describe_opengl() -> str:
    """The version and the renderer. Raises PointViewerError if OpenGL is missing or too old."""
    from PySide6.QtGui import QOffscreenSurface, QOpenGLContext

    context, surface = QOpenGLContext(), QOffscreenSurface()
    surface.create()
    works = context.create() and context.makeCurrent(surface)
    found = (context.format().majorVersion(), context.format().minorVersion())
    if not works or found < LEAST_OPENGL:
        state = "this display has {}.{}".format(*found) if works else "this display does not offer it"
        raise PointViewerError(
            "the window needs OpenGL {}.{}, and ".format(*LEAST_OPENGL)
            + f"{state}. Update the graphics driver. "
            "On Linux, Mesa can draw in software: sudo apt install libgl1-mesa-dri libglx-mesa0, "
            "then start with LIBGL_ALWAYS_SOFTWARE=1"
        )
    gl_renderer = 0x1F01
    renderer = context.functions().glGetString(gl_renderer)
    context.doneCurrent()
    return f"{found[0]}.{found[1]} on {renderer}"


def require_opengl() -> None:
    try:
        describe_opengl()
    except PointViewerError as error:
        # Someone who started it from an icon has no terminal to read the message in.
        if not sys.stderr or not sys.stderr.isatty():
            _show_briefly(f"PointViewer: {error}")
        raise


def _show_briefly(text: str) -> None:
    from PySide6.QtCore import QTimer
    from PySide6.QtGui import QGuiApplication
    from PySide6.QtWidgets import QMessageBox

    if QGuiApplication.platformName() not in ("offscreen", "minimal"):
        box = QMessageBox(QMessageBox.Icon.Critical, "PointViewer", text)
        QTimer.singleShot(20_000, box, box.close)  # a script that started it must not hang
        box.exec()


def library_loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
