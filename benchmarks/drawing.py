"""How far the finished picture is from one of every point, in many kinds of view. Needs a display.

Each figure is the worst of three clouds of 2M points: rooms, airborne tiles and a street.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
from measure import Row, tiled_scan
from window import compare_pictures, every_point, finished_picture, open_window, spin_until

import pointviewer as pv
from pointviewer.gui.app import create_application
from pointviewer.gui.shell.window import MainWindow
from pointviewer.gui.viewport import drawing
from pointviewer.selection.volumes import UNBOUNDED, Section

POINTS = 2_000_000
THINNED = "ten times as far, and thinned as a cloud of over 32M is"


def run(data: Path) -> list[Row]:
    application, worst = create_application(), defaultdict(lambda: np.zeros(2))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["POINTVIEWER_HOME"] = folder
        for name, cloud in _scenes(data):
            (path := Path(folder) / name / "scan.ply").parent.mkdir()
            pv.write(path, cloud)
            window = open_window()
            window.open(path)
            spin_until(lambda window=window: window.jobs.idle)
            for view in _views(window):
                viewport = window.annotate.viewport
                with patch.object(drawing, "UNTHINNED_POINTS", 0 if view == THINNED else POINTS):
                    ours = finished_picture(viewport)
                with every_point():
                    shares = compare_pictures(ours, finished_picture(viewport), viewport)
                worst[view] = np.maximum(worst[view], shares)
            window.hide()
    application.quit()
    thinned = worst.pop(THINNED)
    return [
        *(Row(f"Pixels that differ: {view}", shares[0], unit="%") for view, shares in worst.items()),
        Row("Holes, in the worst of these views", max(shares[1] for shares in worst.values()), unit="%"),
        Row(f"Pixels that differ: {THINNED}", thinned[0], unit="%"),
        Row("Holes in that view", thinned[1], unit="%"),
    ]


def _scenes(data: Path) -> Iterator[tuple[str, pv.PointCloud]]:
    """Each has classes, of which one is rare."""
    room = tiled_scan(data, POINTS)
    room.labels = np.where(np.arange(POINTS) % 20_011, 1 + (room.colors[:, 0] > 128), 3).astype(np.int32)
    yield "rooms", room
    towns = [pv.read(path) for path in sorted((data / "files" / "airborne").glob("town_*"))]
    yield "airborne", _side_by_side([towns] * 6, (0, 100, 0))
    frames = sorted((data / "scenes" / "kitti" / "sequences").glob("0[01]/velodyne/*.bin"))
    yield "street", _side_by_side([[pv.read(path)] for path in frames], (6, 0, 0))


def _side_by_side(groups: list[list[pv.PointCloud]], step: tuple[float, float, float]) -> pv.PointCloud:
    points = [
        cloud.points + np.multiply(step, place) for place, group in enumerate(groups) for cloud in group
    ]
    labels = [cloud.labels for group in groups for cloud in group]
    return pv.PointCloud(np.concatenate(points)[:POINTS], labels=np.concatenate(labels)[:POINTS])


def _views(window: MainWindow) -> Iterator[str]:
    display, document = window.annotate.display, window.editor.document
    camera, (low, high) = display.camera, np.quantile(document.index.positions[::100], [0.02, 0.98], axis=0)
    window.commands["up:+z"].trigger()
    camera.turn, camera.elevation = -50, 30
    display.viewport.fit()
    yield "the whole cloud"
    distance, camera.distance = camera.distance, camera.distance * 10
    yield THINNED
    camera.distance, camera.elevation = distance / 5, 8
    yield "close and low"
    camera.distance, camera.elevation = distance / 2, 30
    document.highlight(np.arange(0, len(document.index), 7, dtype=np.int32))
    window.editor.highlighted.emit()
    yield "every seventh point highlighted"
    document.highlight(np.empty(0, np.int32))
    window.editor.highlighted.emit()
    values, counts = np.unique(document.labels, return_counts=True)
    document.hidden = set(values.tolist()) - {int(values[counts.argmin()])}
    display.rebuild()
    yield "the rarest class alone"
    document.hidden, document.clip = set(), UNBOUNDED.copy()
    document.clip[1, 2] = (low[2] + high[2]) / 2
    display.rebuild()
    yield "the top clipped away"
    document.clip = None
    display.isolate(np.arange(0, len(document.index), 1001))
    yield "one point in a thousand isolated"
    display.isolate(None)
    display.show_section(Section(low, high, document.up, np.linalg.norm(high - low) / 20), anew=True)
    yield "with a wide profile"
    display.show_section(None)
    predicted = np.where(np.arange(len(document.cloud)) % 101, document.labels, values[-1])
    document.set_prediction("a model", values.tolist(), predicted, np.ones(len(predicted), np.float32))
    display.show_view("differences")
    camera.distance, camera.elevation = distance / 5, 8
    yield "Differences at one point in a hundred, close and low"
