"""A user's work on 200 million points, beside the same on 2 million. Needs a display, and 35 GB of disk.

One window opens the file, turns it, paints it and saves it; a second one opens it again. The saved labels are
checked by another reader. `large.py FILE segment` and `large.py FILE spread` run those on a file, and accept.
"""

import json
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

import laspy
import numpy as np
from large_files import write_town
from measure import Row, median_seconds, peak_of_process
from PySide6.QtCore import QPointF, QTimer
from PySide6.QtWidgets import QApplication
from window import paint, spin_until

from pointviewer.gui.app import create_application
from pointviewer.gui.shell.dialogs import FormDialog
from pointviewer.gui.shell.window import MainWindow
from pointviewer.gui.viewport.view import Viewport
from pointviewer.progress import in_chunks

LARGE, SMALL = 200_000_000, 2_000_000
_TIMES = {
    "picture": "first picture",
    "ready": "ready for painting",
    "again": "second opening, to its picture",
    "frame": "orbiting frame",
    "finished": "finished picture",
    "stroke": "first stroke",
    "saving": "saving",
}


def run(data: Path) -> list[Row]:
    rows = []
    for suffix in (".laz", ".ply"):
        large, small = (_work_on(data, count, suffix) for count in (LARGE, SMALL))
        name = f"200M {suffix[1:].upper()}"
        rows.append(Row(f"{name}: peak memory", large["peak"], "at 2M", small["peak"], "MB"))
        rows += [Row(f"{name}: {work}", large[key], "at 2M", small[key]) for key, work in _TIMES.items()]
    return rows


def _work_on(data: Path, count: int, suffix: str) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        path, figures, peaks = write_town(data, Path(folder) / f"town{suffix}", count), {}, []
        for task in ("edit", "reopen"):
            peak, output = peak_of_process(sys.executable, __file__, path, task, home=Path(folder) / "home")
            figures |= json.loads(output)
            peaks.append(peak)
        if not figures["painted"] == figures["reopened"] == _checksum(_labels_in(path)):
            raise SystemExit(f"{path}: does not hold the labels that were painted")
    return figures | {"peak": max(peaks)}


def _labels_in(path: Path) -> Iterator[np.ndarray]:
    if path.suffix == ".laz":
        with laspy.open(path) as reader:
            yield from (points.classification for points in reader.chunk_iterator(1_000_000))
        return
    with path.open("rb") as stream:
        while stream.readline() != b"end_header\n":
            pass
        while len(records := np.fromfile(stream, [("rest", "V15"), ("label", "<i4")], 1_000_000)):
            yield records["label"]


def _checksum(parts: Iterator[np.ndarray]) -> int:
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(np.asarray(part).astype(np.int32).data, checksum)
    return checksum


def _open(window: MainWindow, path: Path) -> tuple[float, float]:
    """The seconds until any view has drawn points, and until the document is on show."""
    started, drawn, timer = time.perf_counter(), [], QTimer(interval=10)

    def look() -> None:
        views = [view for view in QApplication.allWidgets() if isinstance(view, Viewport)]
        if any(item.drawn.any() for view in views for pane in view.panes for item in pane.items):
            drawn.append(time.perf_counter() - started)
            timer.stop()

    timer.timeout.connect(look)
    timer.start()
    window.open(path)
    spin_until(lambda: window.annotate.viewport.panes[0].items[0].drawn.any())
    ready = time.perf_counter() - started
    timer.stop()
    return min([*drawn, ready]), ready


def _gesture(window: MainWindow, tool_name: str, *shares: tuple[float, float]) -> None:
    viewport, tool = window.annotate.viewport, window.annotate.toolbox.tools[tool_name]
    spots = [QPointF(x * viewport.width(), y * viewport.height()) for x, y in shares]
    tool.press(spots[0])
    for spot in spots[1:]:
        tool.drag(spot)
    tool.release(spots[-1])
    paint(viewport)


def _command(window: MainWindow, name: str) -> float:
    started = time.perf_counter()
    window.commands.refresh()
    window.commands[name].trigger()
    spin_until(lambda: window.jobs.idle)
    return time.perf_counter() - started


def _edit(window: MainWindow) -> dict:
    viewport, figures = window.annotate.viewport, {}
    camera = viewport.panes[0].camera
    figures["frame"] = median_seconds(
        lambda: (camera.orbit(5, 0), viewport.move_camera(), paint(viewport)), 41
    )
    figures["finished"] = median_seconds(lambda: (camera.orbit(5, 0), viewport.finish_picture()))
    whole = camera.distance
    camera.distance = 60.0  # the same few houses in every size
    viewport.finish_picture()
    stroke = [(x, 0.5) for x in np.linspace(0.4, 0.6, 20)]
    figures["stroke"] = median_seconds(lambda: _gesture(window, "brush", *stroke), 1)
    camera.distance = whole
    window.commands["through"].setChecked(True)
    window.editor.choose_part(9)
    _gesture(window, "box", (0.01, 0.01), (0.4, 0.99))
    figures["boxed"] = window.editor.project.history.undoable[-1].point_count
    for name in ("undo", "redo"):
        _command(window, name)
    figures["saving"] = _command(window, "save")
    return figures


def _confirm_form() -> None:
    if isinstance(dialog := QApplication.activeModalWidget(), FormDialog):
        dialog.accept()


def _predict(window: MainWindow, command: str) -> dict:
    # On a painted cloud, Segment asks how its labels map to the model's classes.
    QTimer(window, interval=200, timeout=_confirm_form).start()
    figures = {command: _command(window, command)}
    assert window.editor.document.prediction
    return figures | {"accept": _command(window, "accept")}


def _measure(path: Path, task: str) -> dict:
    window = MainWindow()
    window.resize(1280, 720)
    window.show()
    spin_until(window.isVisible)
    picture, ready = _open(window, path)
    if task == "edit":
        figures = {"picture": picture, "ready": ready} | _edit(window)
    else:
        figures = {"again": ready} | ({} if task == "reopen" else _predict(window, task))
    spin_until(lambda: window.jobs.idle)
    labels = window.editor.document.labels
    checksum = _checksum(labels[rows] for rows in in_chunks(len(labels)))
    window.editor.project.journal.clear()
    return figures | {"painted" if task == "edit" else "reopened": checksum}


if __name__ == "__main__":
    application = create_application()
    print(json.dumps(_measure(Path(sys.argv[1]), sys.argv[2])))
