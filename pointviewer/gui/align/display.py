"""Shows the two scans: apart or aligned, in yellow and blue, by distance or in their own colors."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Signal

from pointviewer.alignment import apply
from pointviewer.alignment.units import as_they_lie, rescaled
from pointviewer.geometry.level import axis_vector, usual_up
from pointviewer.gui.align.state import SIDES, SOURCE, TARGET, Side, Timeline
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell.actions import ALIGN
from pointviewer.gui.viewport import tints
from pointviewer.gui.viewport.camera import Camera
from pointviewer.gui.viewport.scene import AttributeCache, Pane, PointItem, position_attribute
from pointviewer.gui.viewport.view import Viewport

COLORS = ((1.0, 0.706, 0.0), (0.0, 0.651, 0.929))
MEASURE = "measure"
_MAX_LINES = 300
_FAR = 2.0  # the distance scale ends at this many inlier distances


class AlignDisplay(QObject):
    """Builds the viewport's panes from the state on show."""

    measured = Signal(object, float)  # the source's distances or None, and the end of the scale

    def __init__(self, timeline: Timeline, editor: Editor, viewport: Viewport) -> None:
        super().__init__(viewport)
        self._timeline, self._actions, self._jobs, self._viewport = (
            timeline,
            editor.actions,
            editor.jobs,
            viewport,
        )
        self._camera, self._side_cameras = Camera(), (Camera(), Camera())
        self._attributes = AttributeCache()
        self._framed: object = None
        self._distances: np.ndarray | None = None
        self._measured_for: object = None
        bind = partial(self._actions.bind, tab=ALIGN)
        for name in ("stage", "scan_colors:distance", "matches"):
            bind(name, self.rebuild, timeline.no_result)
        for name in ("stage:before", "scan_colors:plain"):
            bind(name, self.rebuild)
        bind("scan_colors:own", self.rebuild, self._no_colors)
        timeline.changed.connect(self.rebuild)

    def shown_transform(self) -> np.ndarray:
        now, stage = self._timeline.now, self._actions.choice("stage")
        if now.result is None or stage == "before":
            return as_they_lie(*(scan.cloud for scan in now.pair)) if all(now.scans) else np.eye(4)
        return now.pose.transform if stage == "refined" else now.pose.coarse_transform

    def rebuild(self) -> None:
        now, actions = self._timeline.now, self._actions
        if now.result is None:
            actions["stage:before"].setChecked(True)
            actions["matches"].setChecked(False)
        if {"distance": self._timeline.no_result(), "own": self._no_colors()}.get(
            actions.choice("scan_colors")
        ):
            actions["scan_colors:plain"].setChecked(True)
        if not all(now.scans):
            actions["pick_pairs"].setChecked(False)
        self._measure()
        picking, apart = actions["pick_pairs"].isChecked(), actions["matches"].isChecked()
        panes = [self._picking_pane(side) for side in (SOURCE, TARGET)] if picking else self._joint_panes()
        up, scans = actions.choice("up"), [scan for scan in now.scans if scan]
        for pane in panes:
            pane.camera.up = usual_up(scans[-1].index) if up == "auto" else axis_vector(up)
            pane.camera.perspective = not actions["orthographic"].isChecked()
        self._attributes.keep_only(panes)
        self._viewport.show_panes(panes)
        # Framed anew whenever the scans may have left the picture, but not from RANSAC's pose to ICP's.
        framing = (
            now.scans,
            picking,
            apart,
            up,
            not picking and actions.choice("stage") != "before" and now.pose,
        )
        if framing != self._framed:
            self._framed = framing
            self._viewport.fit()

    def _no_colors(self) -> str | None:
        colored = any(scan and scan.cloud.colors is not None for scan in self._timeline.now.scans)
        return None if colored else "These scans have no colors."

    def _item(self, side: int, scan: Side) -> PointItem:
        item = PointItem(
            scan.index,
            self._attributes.get(scan.index, partial(position_attribute, scan.index)),
            color=COLORS[side],
        )
        if self._actions.choice("scan_colors") == "own" and scan.cloud.colors is not None:
            item.tint = self._attributes.get(scan, partial(tints.own_colors, scan.index, scan.cloud.colors))
        return item

    def _picking_pane(self, side: int) -> Pane:
        scan, picks = self._timeline.now.pair[side], self._timeline.now.picks
        pane = Pane(
            self._side_cameras[side],
            [self._item(side, scan)],
            f"{SIDES[side].capitalize()}: click point {len(picks[side]) + 1}",
        )
        pane.markers = scan.index.from_file(np.reshape(picks[side], (-1, 3)))
        return pane

    def _joint_panes(self) -> list[Pane]:
        now = self._timeline.now
        pane = Pane(self._camera, [self._item(side, scan) for side, scan in enumerate(now.scans) if scan])
        if len(pane.items) < 2:
            return [pane] if pane.items else []
        source, target = pane.items
        transform = rescaled(self.shown_transform(), source.index.scale, target.index.scale)
        # In float64 and about the two origins, so that map coordinates keep their precision on the GPU.
        source.placement = transform.copy()
        source.placement[:3, 3] += transform[:3, :3] @ source.index.origin - target.index.origin
        sizes = [float(np.linalg.norm(np.ptp(item.index.bounds(), axis=0))) for item in pane.items]
        far_apart = np.linalg.norm(source.placement[:3, 3]) > 5 * sum(sizes)
        if far_apart or self._actions["matches"].isChecked():
            source.placement[:3, 3] = source.placement[:3, 3] * (not far_apart) - self._camera.axes()[
                0
            ] * 0.4 * sum(sizes)
            pane.title = "The source is drawn beside the target" + ": in the files they lie far apart" * bool(
                far_apart
            )
        if self._actions["matches"].isChecked():
            matches = now.pose.matches[:: 1 + len(now.pose.matches) // _MAX_LINES]
            starts = (
                source.index.from_file(matches[:, 0]) @ source.placement[:3, :3].T + source.placement[:3, 3]
            )
            pane.lines = np.stack([starts, target.index.from_file(matches[:, 1])], axis=1)
        if (distances := self._distances) is not None and self._actions.choice("scan_colors") == "distance":
            scale: Callable = partial(tints.scale, source.index, distances.__getitem__, 0, self._far())
            source.tint, target.color = self._attributes.get(self._measured_for, scale), (0.36, 0.39, 0.43)
            pane.ramp = ("0", f"{self._far():.3g} or more")
        return [pane]

    def _far(self) -> float:
        result = self._timeline.now.result
        return _FAR * result.settings.inlier_distance if result else 0.0

    def _measure(self) -> None:
        now, transform = self._timeline.now, self.shown_transform()
        wanted = (
            (now.scans, transform.tobytes()) if self._actions.choice("scan_colors") == "distance" else None
        )
        if wanted == self._measured_for and (self._distances is not None or self._jobs.active(MEASURE)):
            return
        self._jobs.cancel(MEASURE)
        self._measured_for, self._distances = wanted, None
        self.measured.emit(None, 0.0)
        if wanted:
            work = partial(apply.distances, now.pair[SOURCE].cloud, now.pair[TARGET].cloud, transform)
            self._jobs.start(MEASURE, "Measuring distances", work, self._show_distances)

    def _show_distances(self, distances: np.ndarray) -> None:
        self._distances = distances
        self.measured.emit(distances, self._far())
        self.rebuild()
