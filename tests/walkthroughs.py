"""The manual's walk-throughs, followed in the real window. A script takes their pictures too.

Each input that a page prints in bold, each text that it quotes from the screen, and each picture must come up
here in the same order. So a page cannot drift from the window.
"""

import json
from pathlib import Path

import laspy
import numpy as np
from manual import steps
from projects import stored
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel
from towns import iou

import pointviewer as pv
from pointviewer.geometry.rigid import move
from pointviewer.gui.panels.parts import NAME
from pointviewer.samples import airplane, drive, room, town
from pointviewer.user_folders import user_folder

SCREEN = (1366, 768)
DOCS = Path(__file__).parents[1] / "docs"


class Reader:
    """Someone who does what a page says. `photograph` gets each picture's name and the pixels to ring."""

    def __init__(self, user, page, photograph=lambda name, rings: None):
        self.user, self.window, self._photograph = user, user.window, photograph
        self.left = steps(DOCS / "walkthroughs" / f"{page}.md")
        self.window.resize(*SCREEN)
        user.settle()

    def read(self, kind, text):
        assert self.left[:1] == [(kind, text)], f"the page goes on with {self.left[:1]}"
        del self.left[0]

    def press(self, *keys):
        for key in keys:
            self.read("do", key)
            self.user.key(key.replace("Enter", "Return"))

    def menu(self, path, *answers):
        self.read("do", path)
        self.user.answers += answers
        menu = self.window.menuBar()
        for title in path.split(" > "):
            (entry,) = (entry for entry in menu.actions() if entry.text().strip("&…") == title)
            menu = entry.menu()
        self.user.menu(entry.objectName())

    def choose(self, box, text):
        self.read("do", text)
        self.user.choose(box, text)

    def choose_class(self, name):
        self.read("do", name)
        table, rows = self.window.annotate.parts.table, self.window.annotate.parts.rows
        names = [rows.text(value, NAME) for value in rows.values]
        table.scrollTo(cell := rows.index(names.index(name), NAME))
        self.user.click(table.visualRect(cell).center().toTuple(), table.viewport())

    def type(self, box, text):
        self.read("do", text)
        box.setFocus()
        box.selectAll()
        QTest.keyClicks(box, text)

    def sees(self, text):
        self.read("see", text)
        labels = self.window.findChildren(QLabel)
        self.user.wait_until(lambda: any(text in label.text() for label in labels if label.isVisible()))

    def picture(self, name, *rings):
        self.read("picture", name)
        self._photograph(name, rings)

    def spot(self, points, pane=0):
        """The pixel of the middlemost of these points that nothing hides."""
        for point in points[np.argsort(np.linalg.norm(points - points.mean(axis=0), axis=1))]:
            if self.user.shows(point, pixel := self.user.pixel_of(point, pane)):
                return pixel
        raise AssertionError("none of the points is in sight")


def parts(reader):
    user, truths = reader.user, [airplane.airplane(design=design) for design in airplane.FLEET]
    points, truth = truths[0].points, truths[0].labels
    third_engine = (truth == airplane.ENGINE) & (points[:, 0] < -0.2)
    reader.menu("Help > Samples > Folder of Airplanes")
    reader.press("F5")
    assert np.mean(user.document.labels[third_engine] == airplane.TAIL) > 0.7
    reader.picture("parts-segmented.png", spot := reader.spot(points[third_engine]))
    reader.press("4", "F")
    user.click(spot)
    assert np.mean(user.document.labels[third_engine] == airplane.ENGINE) > 0.7
    reader.picture("parts-fixed.png")
    reader.press("Ctrl+Enter", "F5", "Ctrl+Enter")
    for key in ("F5", "Ctrl+Return") * 2:
        user.key(key)
    reader.sees("4 reviewed")
    for path, truth in zip(saved("fleet/*.ply"), truths, strict=True):
        assert stored(path).status == "reviewed" and np.mean(pv.read(path).labels == truth.labels) > 0.9


def mapping(reader):
    user, truths = reader.user, town.town_tiles()
    corner = truths[0].points.min(axis=0)

    def along_wires(height, pane=0):
        return [user.pixel_of(np.add(corner, (east, 37, height)), pane) for east in (-2, 62)]

    reader.menu("Help > Samples > Airborne Tiles")
    reader.press("F5")
    assert np.mean(user.document.labels[truths[0].labels == town.WIRE] == town.BUILDING) > 0.7
    reader.picture("mapping-segmented.png")
    reader.press("Ctrl+5", "S")
    for end in along_wires(17):
        user.click(end)
    reader.type(reader.window.annotate.viewing.profile.bar.width_box, "6")
    reader.press("Enter")
    reader.choose_class("wire conductor")
    reader.press("Shift+Up")
    user.drag(*along_wires(12, pane=-1))
    reader.picture("mapping-fixed.png", *along_wires(12, pane=-1))
    reader.press("Shift+S", "Ctrl+Enter", "F6", "F7")
    reader.picture("mapping-next.png")
    reader.press("Ctrl+Enter", "F6", "F7", "Ctrl+Enter")
    reader.sees("3 reviewed")
    for path, truth in zip(saved("tiles/*.laz"), truths, strict=True):
        labels = laspy.read(path).classification
        assert min(iou(labels, truth.labels, value) for value in np.unique(truth.labels)) > 0.85


def driving(reader):
    user, first = reader.user, drive.drive_frame(0)
    cars, fence = (drive.ONCOMING_CAR, 4), 51
    reader.menu("Help > Samples > Drive")
    reader.press("F5")
    reader.picture(
        "driving-segmented.png", *(reader.spot(first.points[first.instances == car]) for car in cars)
    )
    reader.choose_class("car")
    reader.press("J")
    for car in cars:
        user.click(reader.spot(first.points[first.instances == car]))
        reader.press("Enter")
    reader.press("F8", "V")
    reader.picture("driving-carried.png")
    reader.press("D")
    reader.choose_class("building")
    reader.press("M", "T")
    reader.choose(reader.window.annotate.toolbox.over, "fence")
    before = user.document.count(fence)
    user.drag((5, 40), (user.viewport.width() - 5, user.viewport.height() - 5))
    assert user.document.count(fence) < before / 4
    reader.picture("driving-fixed.png")
    reader.press("T", "Ctrl+S")
    reader.menu("Edit > Objects > Export Objects", exported := user_folder("tracks.json"))
    tracks = json.loads(exported.read_text())["tracks"]
    assert [track["frames"] for track in tracks] == [[*range(drive.FRAME_COUNT)]] * 2
    last, truth = pv.read(saved("drive/velodyne/*.bin")[-1]), drive.drive_frame(drive.FRAME_COUNT - 1)
    assert stored(last.source.path).status == "pre-labeled"
    assert np.mean(last.labels == truth.labels) > 0.95
    for track, car in zip(tracks, cars, strict=True):
        assert iou(last.instances == track["id"], truth.instances == car, True) > 0.85


def survey(reader):
    user, (scans, poses) = reader.user, room.room_site()
    into_first = np.linalg.inv(poses[0])
    reader.menu("Help > Samples > Site of Six Scans")
    reader.press("F5")
    reader.sees("All 6 scans are in one frame")
    reader.picture("survey-aligned.png")
    reader.press("S")
    ends = (
        move(np.array([(0.7, 1.5, 0), (4.2, 1.5, 0)]), into_first) - reader.window.align.editor.space.origin
    )
    for x, y, _ in zip(*user.viewport.panes[0].projection().project(ends), strict=True):
        user.click((x, y))
    assert len(user.viewport.profile.visible_sample()) > 500
    reader.picture("survey-profile.png")
    reader.press("Shift+S")
    reader.choose(reader.window.align.color_chooser, "Remaining Distance")
    reader.picture("survey-distances.png")
    reader.press("Ctrl+S")
    assert len(json.loads(user_folder("samples/site/site.pvsite").read_text())["scans"]) == len(scans)
    reader.menu("Align > Save Merged Cloud", merged := user_folder("merged.ply"))
    reader.menu("Align > Save Report", report := user_folder("report.pdf"))
    truth = np.vstack([move(scan.points, into_first @ pose) for scan, pose in zip(scans, poses, strict=True)])
    assert np.abs(pv.read(merged).points - truth).max() < 0.005 and report.read_bytes().startswith(b"%PDF")


def saved(pattern):
    return sorted(user_folder("samples").glob(pattern))


WALKTHROUGHS = {"parts": parts, "mapping": mapping, "driving": driving, "survey": survey}
