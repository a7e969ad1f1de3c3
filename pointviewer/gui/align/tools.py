"""What the mouse does in the Align tab: pick points, drag a scan, and the profile and the ruler."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QGuiApplication, QPainter

from pointviewer.geometry.rigid import compose, move
from pointviewer.gui.align.display import AlignDisplay
from pointviewer.gui.align.editor import SiteEditor
from pointviewer.gui.shell.actions import ALIGN, ANNOTATE
from pointviewer.gui.tools.gestures import Click
from pointviewer.gui.tools.measure import MeasureTool
from pointviewer.gui.tools.profile import ProfileTool
from pointviewer.gui.viewport.pointer import Pointer, Tool
from pointviewer.gui.viewport.scales import draw_caption
from pointviewer.gui.viewport.scene import Pane
from pointviewer.gui.viewport.view import Hit
from pointviewer.survey import control, edits
from pointviewer.survey.state import SOURCE, Point

_RADIANS_A_PIXEL = 0.005
_ADVICE = {
    "move": "Drag a scan to shift it. With Shift it turns, and with Ctrl it tilts. Then Refine (F6).",
    "control": "Click a point whose surveyed coordinates you know, and type them into the table.",
    "profile": "Click the two ends of the profile.",
    "measure": "Click two points, on any scans.",
}


class Tools:
    """Binds the tools' commands, and marks the control points."""

    def __init__(
        self, editor: SiteEditor, display: AlignDisplay, chosen_row: Callable[[], int | None]
    ) -> None:
        self._editor, self._actions, self._display = editor, editor.actions, display
        self._chosen_row, viewport = chosen_row, display.viewport
        self.pointer = Pointer(viewport)
        self.profile, self.measure = (
            ProfileTool(editor, display),
            MeasureTool(editor, self.pointer, self._facts),
        )
        self._picker = Click(viewport, self._pick_pair)
        self._tools: dict[str, Tool] = {
            "orbit": Tool(),
            "move": MoveTool(editor, display),
            "control": Click(viewport, self._pick_control),
            "profile": self.profile,
            "measure": self.measure,
        }
        for name in self._tools:
            editor.bind(f"tool:{name}", self._switch_tool)
        for name in ("move", "control"):
            self._actions.bind(f"tool:{name}", list, lambda: "This works on the Align tab.", tab=ANNOTATE)
        editor.bind("pick_pairs", self._switch_picking, editor.no_pair, self._no_two)
        editor.bind("mend_link", self._actions["pick_pairs"].trigger, editor.no_site, self._no_two)
        editor.bind("cancel", self._cancel)
        viewport.addAction(self._actions["cancel"])
        viewport.overlay.decorations.append(self._mark_points)
        editor.changed.connect(self._use_tool)
        editor.replaced.connect(self._put_tool_away)
        self._name = "orbit"

    def _no_two(self) -> str | None:
        return None if self._editor.pair else "Choose a link, or with Ctrl two scans in the list."

    def _switch_tool(self) -> None:
        self._name = self._actions.choice("tool")
        for switch in ("pick_pairs", "matches"):
            self._actions[switch].setChecked(False)
        self._editor.changed.emit()
        self._editor.said.emit(_ADVICE.get(self._name, ""))

    def _switch_picking(self) -> None:
        self._put_tool_away()
        self._editor.changed.emit()

    def _put_tool_away(self) -> None:
        self._name = "orbit"
        self._actions.show_tool(self._name, ALIGN)
        self._use_tool()

    def _use_tool(self) -> None:
        tool = self._picker if self._display.picking else self._tools[self._name]
        if tool is not self.pointer.tool:
            self.pointer.use(tool)

    def _cancel(self) -> None:
        is_dragging = bool(self._display.dragged)
        self.pointer.cancel()
        if not (is_dragging or self._display.picking):
            self._editor.choose([])

    def _picked(self, hit: Hit) -> tuple[int, Point]:
        scan = self._display.scan_at(hit)
        x, y, z = self._editor.survey.members[scan].cloud.points[hit.item.index.rows[hit.rank]].tolist()
        return scan, (x, y, z)

    def _pick_pair(self, hit: Hit) -> None:
        pair = self._display.picking
        assert pair
        self._editor.do("Pick Point", control.with_pick(self._editor.survey, *pair, *self._picked(hit)))

    def _pick_control(self, hit: Hit) -> None:
        picked = control.with_surveyed_pick(self._editor.survey, *self._picked(hit), self._chosen_row())
        self._editor.do("Pick Control Point", picked)

    def _facts(self, hit: Hit) -> list[tuple[str, str]]:
        survey, (scan, point) = self._editor.space.survey, self._picked(hit)
        placed = move(np.array([point]), survey.poses[scan])[0]
        facts = [
            ("Scan", survey.members[scan].name),
            *zip("XYZ", control.coordinate_texts(survey, None, placed), strict=True),
        ]
        if (distances := self._display.distances.found) and scan in distances.by_scan:
            gap = float(distances.by_scan[scan][hit.item.index.rows[hit.rank]])
            facts.append(("Distance", survey.members.length_text(gap)))
        return facts

    def _mark_points(self, painter: QPainter, pane: Pane) -> None:
        for point in () if self._display.picking or pane.section else self._editor.survey.points:
            if point.twin_scan is None and np.isfinite(point.point).all():
                draw_caption(
                    painter,
                    pane,
                    self._editor.space.place(point.scan, np.array([point.point]))[0],
                    f"{point.name}\n▼",
                )


class MoveTool(Tool):
    """Drags the source, the chosen scan, or else the one under the cursor. One drag is one step."""

    drags = True
    cursor = Qt.CursorShape.SizeAllCursor

    def __init__(self, editor: SiteEditor, display: AlignDisplay) -> None:
        self._editor, self._display, self._viewport = editor, display, display.viewport
        self._last, self._grip = QPointF(), np.zeros(3)
        self._pane: Pane | None = None

    def press(self, position: QPointF) -> None:
        editor, hit, survey = self._editor, self._viewport.pick(position), self._editor.space.survey
        under = [self._display.scan_at(hit)] if hit else []
        held = editor.chosen or under if survey.is_site else [min(SOURCE, len(survey) - 1)]
        scans = sorted({moving for scan in held for moving in edits.moving_with(survey, scan)})
        if obstacle := editor.busy() or (
            "A fixed scan stays in place. Free it first." if survey.fixed & {*scans} else None
        ):
            return editor.said.emit(obstacle)
        if scans:
            on_held = hit and under[0] in scans
            self._grip = (
                hit.item.in_scene(hit.rank) if hit and on_held else editor.space.placements[scans[0], :3, 3]
            )
            self._last, self._pane = position, self._viewport.locate(position)[0]
            self._display.dragged = dict.fromkeys(scans, np.eye(4))

    def drag(self, position: QPointF) -> None:
        from scipy.spatial.transform import Rotation

        if not (self._display.dragged and (pane := self._pane)):
            return
        step, self._last, camera = position - self._last, position, pane.camera
        (right, down, away), keys = camera.axes(), QGuiApplication.keyboardModifiers()
        turn, shift = np.zeros(3), np.zeros(3)
        if keys & Qt.KeyboardModifier.ShiftModifier:
            turn = step.x() * self._editor.space.up
        elif keys & Qt.KeyboardModifier.ControlModifier:
            turn = step.y() * right - step.x() * down
        else:
            depth = 1 + camera.perspective * (self._grip - camera.pivot) @ away / camera.distance
            shift = (
                (step.x() * right + step.y() * down) * depth / camera.pixels_per_unit(pane.width, pane.height)
            )
        rotation = Rotation.from_rotvec(_RADIANS_A_PIXEL * turn).as_matrix()
        motion = compose(rotation, self._grip + shift - rotation @ self._grip)
        self._grip = self._grip + shift
        self._display.dragged = {scan: motion @ so_far for scan, so_far in self._display.dragged.items()}
        self._display.rebuild()

    def release(self, position: QPointF) -> None:
        dragged, self._display.dragged, scene = self._display.dragged, {}, self._editor.space
        if any((motion != np.eye(4)).any() for motion in dragged.values()):
            motions = np.array([scene.in_frame(scan, motion) for scan, motion in dragged.items()])
            self._editor.do("Move by Hand", edits.dragged(scene.survey, list(dragged), motions))
            self._editor.choose(list(dragged) if scene.survey.is_site else [])
            self._editor.said.emit(_ADVICE["move"])

    def cancel(self) -> None:
        if self._display.dragged:
            self._display.dragged = {}
            self._display.rebuild()
