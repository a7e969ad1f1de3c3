"""Opening a long drive, stepping through it, and 100 frames against one cloud of that size. Needs a display.

On a busy machine that draws without a GPU, set BENCHMARK_CLOCK=process_time.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
from measure import Row
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QApplication
from window import paint, spin_until

import pointviewer as pv
from pointviewer.gui.app import create_application
from pointviewer.gui.shell.window import MainWindow
from pointviewer.project.sequence import Sequence

SHORT, LONG, STACKED = 50, 4500, 100
_clock = getattr(time, os.environ.get("BENCHMARK_CLOCK", "perf_counter"))


def run(data: Path) -> list[Row]:
    """Each in a process of its own, so that its memory is its own."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)

        def measured(work: str, path: Path) -> dict:
            environment = os.environ | {"POINTVIEWER_HOME": str(root / "home")}
            return json.loads(
                subprocess.check_output([sys.executable, __file__, work, path], env=environment)
            )

        short, long = (
            measured("step", make_drive(data, root / str(count), count)) for count in (SHORT, LONG)
        )
        stack = measured("stack", root / str(LONG))
        cloud = measured("cloud", _merged(root / str(LONG), root / "cloud" / "cloud.bin"))
    rows = [
        Row(f"Opening {LONG:,} frames, to the first picture", long["open"], f"{SHORT} frames", short["open"]),
        Row(
            f"Memory of the window with {LONG:,} frames",
            long["memory"],
            f"{SHORT} frames",
            short["memory"],
            "MB",
        ),
        Row("A step, to its picture", long["step"], "a drawn frame", long["frame"]),
        Row("A jump to a frame that is not read ahead", long["jump"], "a drawn frame", long["frame"]),
    ]
    titles = {
        "open": "Showing",
        "frame": "Orbiting",
        "dab": "A dab on",
        "release": "Ending a stroke on",
        "undo": "Undo on",
    }
    rows += [
        Row(f"{title} {STACKED} frames", stack[work], "one cloud", cloud[work])
        for work, title in titles.items()
    ]
    return [*rows, Row(f"Memory with {STACKED} frames", stack["memory"], "one cloud", cloud["memory"], "MB")]


def make_drive(data: Path, folder: Path, count: int) -> Path:
    """Links to ten labeled frames of KITTI's, again and again along a straight road."""
    source = data.absolute() / "scenes" / "kitti" / "sequences" / "00"
    for kind, suffix in (("velodyne", "bin"), ("labels", "label")):
        (folder / kind).mkdir(parents=True)
        for frame in range(count):
            (folder / kind / f"{frame:06}.{suffix}").symlink_to(source / kind / f"{frame % 10:06}.{suffix}")
    poses = np.tile(np.eye(4)[:3].ravel(), (count, 1))
    poses[:, 3] = 0.75 * np.arange(count)
    np.savetxt(folder / "poses.txt", poses, "%.9e")
    return folder


def _merged(drive: Path, path: Path) -> Path:
    sequence = Sequence.open(drive)
    scans = [sequence.scan(frame) for frame in range(STACKED)]
    cloud = pv.PointCloud(
        np.concatenate([sequence.world_points(frame, scan) for frame, scan in enumerate(scans)]),
        labels=np.concatenate([scan.cloud.labels for scan in scans]),
        instances=np.concatenate([scan.cloud.instances for scan in scans]),
    )
    pv.write(path, cloud)
    return path


def _seconds(window: MainWindow, work: Callable[[], object]) -> float:
    """Until the picture is on the screen."""
    start = _clock()
    work()
    paint(window.annotate.viewport)
    return _clock() - start


def _rest(window: MainWindow) -> None:
    """As the user looks at a frame. The folder's statuses go on being read, and are left out."""
    window.jobs.cancel("list", "values")
    until = time.monotonic() + 0.3
    spin_until(lambda: time.monotonic() > until and window.jobs.idle)


def _measure_stepping(window: MainWindow, figures: dict) -> None:
    player, steps, jumps = window.annotate.player, [], []
    for _ in range(15):
        _rest(window)
        steps.append(_seconds(window, window.commands["next"].trigger))
    for frame in (40, 5, 30, 12, 45, 20, 35):
        _rest(window)
        jumps.append(_seconds(window, lambda frame=frame: player.go(frame)))
    figures |= {"step": statistics.median(steps), "jump": statistics.median(jumps)}


def _measure_painting(window: MainWindow, figures: dict) -> None:
    """From above, on the same 40 m of road."""
    viewport, brush = window.annotate.viewport, window.annotate.toolbox.tools["brush"]
    camera = viewport.panes[0].camera
    camera.up, camera.turn, camera.elevation, camera.distance = np.array([0.0, 0, 1]), -90, 90, 50
    camera.pivot = window.editor.document.index.from_file(np.array([35.0, 0, 0]))
    viewport.move_camera()
    figures["frame"] = _frame_seconds(window)
    path = [QPointF(viewport.width() / 2 + step, viewport.height() / 2) for step in range(-100, 100, 10)]
    dabs, releases, undos = [], [], []
    for _ in range(3):
        _rest(window)
        dabs += [_seconds(window, lambda position=position: brush.drag(position)) for position in path]
        releases.append(_seconds(window, lambda: brush.release(path[-1])))
        window.commands.refresh()
        undos.append(_seconds(window, window.commands["undo"].trigger))
    figures |= {
        "dab": statistics.median(dabs),
        "release": statistics.median(releases),
        "undo": statistics.median(undos),
    }


def _frame_seconds(window: MainWindow) -> float:
    viewport = window.annotate.viewport

    def orbit(step: int) -> None:
        viewport.panes[0].camera.orbit(step, 0)
        viewport.move_camera()

    return statistics.median(_seconds(window, lambda step=step: orbit(step)) for step in (5, -5) * 8)


def _measure(work: str, path: Path) -> dict:
    window = MainWindow()
    window.resize(1280, 720)
    window.show()
    _rest(window)
    figures = {"open": _seconds(window, lambda: window.open(path))}
    _rest(window)
    if work == "stack":
        figures["open"] = _seconds(window, lambda: window.annotate.player.go(0, STACKED))
    if work == "step":
        figures["frame"] = _frame_seconds(window)
    (_measure_stepping if work == "step" else _measure_painting)(window, figures)
    figures["memory"] = psutil.Process().memory_info().rss / 1e6
    window.jobs.shut_down()
    return figures


if __name__ == "__main__":
    application = create_application()
    print(json.dumps(_measure(sys.argv[1], Path(sys.argv[2]))))
    QApplication.quit()
