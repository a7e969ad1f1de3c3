"""The window's speed and memory at 200 thousand, 2 million and 20 million points. Needs a display."""

import copy
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from measure import Row, median_seconds, tiled_scan
from PySide6.QtCore import QEventLoop, QPointF, QSize, Qt, QTimer
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

import pointviewer as pv
from pointviewer.gui.app import create_application
from pointviewer.gui.shell.window import MainWindow
from pointviewer.gui.viewport import drawing
from pointviewer.gui.viewport.camera import Camera
from pointviewer.gui.viewport.view import Viewport
from pointviewer.selection.volumes import Section

SIZES = {"200k": 200_000, "2M": 2_000_000, "20M": 20_000_000}


def run(data: Path) -> list[Row]:
    """Each size in a process of its own, so that its memory is its own."""
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, count in SIZES.items():
            path = Path(folder) / name / "scan.ply"
            path.parent.mkdir()
            pv.write(path, tiled_scan(data, count))
            environment = os.environ | {"POINTVIEWER_HOME": str(path.parent / "home")}
            command = [sys.executable, __file__, path, data]
            figures[name] = json.loads(subprocess.check_output(command, env=environment))
    small, middle, large = figures.values()
    rows = []
    for name, size in figures.items():
        sample = "all" if size["sampled"] == SIZES[name] else f"a sample of {size['sampled']:,}"
        peer = "`GLScatterPlotItem`'s frame of all"
        rows.append(
            Row(f"Orbiting frame, {name} points, from {sample}", size["frame"], peer, size["scatter"])
        )
        rows.append(
            Row(
                f"From the last move to the finished picture, {name}", size["finished"], peer, size["scatter"]
            )
        )
    rows.append(
        Row("The finished picture, 20M", large["finished"], "drawing every point", large["every_point"])
    )
    rows.append(Row("Pixels that differ between those two", large["differing"], unit="%"))
    rows.append(Row("Orbiting frame, 20M", large["frame"], "ours at 2M", middle["frame"]))
    touched = f"{large['touched']:,} and {middle['touched']:,} points"
    for work, title in (
        ("stroke", f"Brush stroke ({touched})"),
        ("pick", "Hover pick"),
        ("undo", "Undo"),
        ("step", "Stepping a profile"),
    ):
        rows.append(Row(f"{title}, 20M", large[work], "ours at 2M", middle[work]))
    for name, size in (("200k", small), ("20M", large)):
        for work, stall in size["stalls"].items():
            rows.append(Row(f"Longest stall: {work}, {name}", stall, "an idle frame", size["frame"]))
    return rows


def spin_until(condition: Callable[[], bool]) -> None:
    loop, timer = QEventLoop(), QTimer(interval=10)
    timer.timeout.connect(lambda: condition() and loop.quit())
    timer.start()
    loop.exec()


def _longest_stall(window: MainWindow, start: Callable[[], object]) -> float:
    """The longest gap between the ticks of a 5 ms timer, from `start` until the window is idle again."""
    ticks, timer = [time.perf_counter()], QTimer(interval=5)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    start()
    spin_until(lambda: window.jobs.idle and len(ticks) > 20)
    return float(np.diff(ticks).max())


def paint(view) -> None:
    """Until the frame is on the screen. `repaint` alone would put it off to the next refresh."""
    loop = QEventLoop()
    view.frameSwapped.connect(loop.quit, Qt.ConnectionType.QueuedConnection)
    view.update()
    loop.exec()


def _frame_seconds(view, turn: Callable[[], object], repeats: int) -> float:
    def frame() -> None:
        turn()
        paint(view)

    frame()
    return median_seconds(frame, repeats)


def _orbit_seconds(view, turn: Callable[[float], object], repeats: int) -> float:
    """To and fro around the first view, so that the cloud stays on the screen."""
    degrees = itertools.cycle([2] * 5 + [-2] * 10 + [2] * 5)
    return _frame_seconds(view, lambda: turn(next(degrees)), repeats)


def _scatter_view(cloud: pv.PointCloud, camera: Camera, size: QSize, origin: np.ndarray):
    """The same size, camera and colors, and points as small as our smallest. It has no window around it."""
    from pyqtgraph import Vector
    from pyqtgraph.opengl import GLScatterPlotItem, GLViewWidget

    view, focal = GLViewWidget(), camera.projection(size.width(), size.height()).focal
    colors = np.ones((len(cloud), 4), np.float32)
    colors[:, :3] = cloud.colors / np.float32(255)
    positions = (cloud.points - origin).astype(np.float32)
    view.addItem(GLScatterPlotItem(pos=positions, color=colors, size=2, glOptions="opaque"))
    view.setCameraParams(
        center=Vector(*camera.pivot),
        distance=camera.distance,
        elevation=camera.elevation,
        azimuth=camera.turn,
        fov=np.degrees(2 * np.arctan(size.width() / 2 / focal)),
    )
    view.resize(size)
    view.show()
    spin_until(view.isValid)
    return view


@contextmanager
def every_point() -> Iterator[None]:
    with patch.multiple(drawing, UNSIEVED_POINTS=np.inf, UNSIEVED_SAMPLE=np.inf, UNTHINNED_POINTS=np.inf):
        yield


def finished_picture(viewport: Viewport) -> np.ndarray:
    viewport.restart()
    viewport.finish_picture()
    image = viewport.grabFramebuffer().convertToFormat(QImage.Format.Format_RGBX8888)
    return np.array(image.constBits()).reshape(-1, 4)[:, :3].astype(int)


def compare_pictures(ours: np.ndarray, whole: np.ndarray, viewport: Viewport) -> tuple[float, float]:
    """Of the pixels that show a point, the percent that differ by a 32nd or more, and that show none."""
    background = np.multiply(viewport.appearance.background, 255)
    ours_shown, shown = (np.abs(picture - background).max(axis=1) > 1 for picture in (ours, whole))
    differing = np.abs(ours - whole).max(axis=1) >= 8
    return 100 * differing.sum() / shown.sum(), 100 * (shown & ~ours_shown).sum() / shown.sum()


def _measure_drawing(window: MainWindow, figures: dict) -> None:
    viewport, cloud = window.annotate.viewport, window.editor.document.cloud
    window.commands["up:+z"].trigger()
    viewport.fit()
    viewport.finish_picture()
    pane, first_turn = viewport.panes[0], viewport.panes[0].camera.turn

    def turn(degrees: float) -> None:
        pane.camera.turn += degrees
        viewport.move_camera()

    def finish() -> None:
        turn(0.1)
        spin_until(lambda: viewport.complete)
        paint(viewport)

    figures["frame"] = _orbit_seconds(viewport, turn, 59)
    if len(cloud) == SIZES["200k"]:  # in turns, since the machine's speed drifts by more than they differ
        scatter = _scatter_view(cloud, pane.camera, viewport.size(), window.editor.document.index.origin)
        both = ((viewport, turn), (scatter, lambda degrees: scatter.orbit(degrees, 0)))
        rounds = [[_orbit_seconds(view, move, 19) for view, move in both] for _ in range(9)]
        figures["frame"], figures["scatter"] = np.median(rounds, axis=0).tolist()
        scatter.close()
    figures["sampled"] = int(pane.items[0].drawn.sum())
    figures["finished"] = median_seconds(finish)
    if len(cloud) == SIZES["20M"]:
        ours, pictures = finished_picture(viewport), []
        with every_point():
            figures["every_point"] = median_seconds(lambda: pictures.append(finished_picture(viewport)), 1)
        figures["differing"] = compare_pictures(ours, pictures[0], viewport)[0]
    turn(first_turn - pane.camera.turn)
    viewport.finish_picture()


def _measure_editing(window: MainWindow, figures: dict) -> None:
    """Close up on the first room, which is the same in every size, so that the same points are touched."""
    viewport, document, tab = window.annotate.viewport, window.editor.document, window.annotate
    camera, room = viewport.panes[0].camera, document.cloud.points[:200_000] - document.index.origin
    camera.turn, camera.elevation = -90, 90
    camera.fit(room[::50], viewport.width(), viewport.height())
    viewport.finish_picture()
    path = [QPointF(viewport.width() / 2 + step, viewport.height() / 2) for step in range(-100, 100, 10)]
    brush, strokes, undos = tab.toolbox.tools["brush"], [], []

    def stroke() -> None:
        for position in path:
            brush.drag(position)
        brush.release(path[-1])
        paint(viewport)

    def undo() -> None:
        window.commands["undo"].trigger()
        paint(viewport)

    # A first dab makes the class. Undoing that too would draw every point again.
    brush.drag(path[0])
    brush.release(path[0])
    viewport.finish_picture()
    for _ in range(7):
        strokes.append(median_seconds(stroke, 1))
        figures["touched"] = window.editor.project.history.undoable[-1].point_count
        window.commands.refresh()
        undos.append(median_seconds(undo, 1))
    figures["stroke"], figures["undo"] = statistics.median(strokes), statistics.median(undos)
    figures["pick"] = median_seconds(lambda: [viewport.pick(position) for position in path], 5) / len(path)
    stroke()


def _measure_profile(window: MainWindow, figures: dict) -> None:
    """A slab of 10 cm from corner to corner, until its first frame."""
    display, document = window.annotate.display, window.editor.document
    window.commands["up:+z"].trigger()
    display.show_section(Section(*document.index.bounds(), document.up, 0.1), anew=True)
    window.commands.refresh()
    figures["step"] = _frame_seconds(display.viewport, window.commands["profile_ahead"].trigger, 9)
    display.show_section(None)


def _measure_stalls(window: MainWindow, data: Path, stalls: dict) -> None:
    def command(name: str) -> Callable[[], None]:
        return lambda: (window.commands.refresh(), window.commands[name].trigger())

    def first_use(_) -> None:
        import torch

        torch.optim.AdamW([torch.zeros(1, requires_grad=True)])  # imports as much again
        import pointviewer.segmentation.parts.training  # noqa: F401

    stalls["saving"] = _longest_stall(window, command("save"))
    stalls["the one-time imports (torch, SciPy)"] = _longest_stall(
        window, lambda: window.jobs.wait("", first_use)
    )
    window.annotate.models.chooser.setCurrentIndex(1)
    window.annotate.models.chooser.activated.emit(1)  # a model runs on a room only if it was chosen
    stalls["segmenting"] = _longest_stall(window, command("segment"))
    window.tabs.setCurrentWidget(window.align)
    for name in ("take_source", "take_target"):
        command(name)()
    window.align.viewport.finish_picture()
    stalls["aligning"] = _longest_stall(window, command("align"))
    if len(window.editor.document.cloud) == SIZES["200k"]:
        vases = window.editor.document.path.parent / "vases"
        vases.mkdir()
        for path in pv.formats.list_clouds(data / "parts" / "vase")[:10]:
            pv.write(vases / path.name, pv.read(path))
        window.open(vases)
        window.annotate.docks["Training"].raise_()
        window.annotate.training.minutes.setValue(0.2)
        spin_until(lambda: window.jobs.idle)
        stalls["training"] = _longest_stall(window, command("train"))


def open_window() -> MainWindow:
    window = MainWindow()
    window.resize(1280, 720)
    window.show()
    return window


def _measure(path: Path, data: Path) -> dict:
    window = open_window()
    _longest_stall(window, lambda: None)
    viewport = window.annotate.viewport
    figures: dict = {"stalls": {"loading": _longest_stall(window, lambda: window.open(path))}}
    cloud = window.editor.document.cloud
    _measure_drawing(window, figures)
    first_view = copy.deepcopy(viewport.panes[0].camera), viewport.size(), window.editor.document.index.origin
    _measure_editing(window, figures)
    _measure_profile(window, figures)
    if len(cloud) != SIZES["2M"]:
        _measure_stalls(window, data, figures["stalls"])
    window.hide()
    if "scatter" not in figures:
        scatter = _scatter_view(cloud, *first_view)
        figures["scatter"] = _orbit_seconds(scatter, lambda degrees: scatter.orbit(degrees, 0), 3)
    return figures


if __name__ == "__main__":
    application = create_application()
    print(json.dumps(_measure(Path(sys.argv[1]), Path(sys.argv[2]))))
    QApplication.quit()
