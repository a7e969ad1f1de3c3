"""Puts the tools that look and measure into the toolbox: Profile with its lines, Measure and Level."""

from functools import partial

import numpy as np

from pointviewer.geometry.level import fit_floor, upward
from pointviewer.gui.annotate.display import Display
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.tools.gestures import Click, Line
from pointviewer.gui.tools.measure import MeasureTool
from pointviewer.gui.tools.profile import ProfileTool
from pointviewer.gui.tools.toolbox import Toolbox
from pointviewer.gui.viewport.pointer import Pointer
from pointviewer.gui.viewport.view import Hit
from pointviewer.labeling.measuring import point_facts

_LINES = ("above", "below")


class ViewingTools:
    """Binds their commands, and levels the view."""

    def __init__(self, editor: Editor, display: Display, toolbox: Toolbox, pointer: Pointer) -> None:
        self._editor, self._framing, self._toolbox = editor, display.framing, toolbox
        self.profile = ProfileTool(editor, display, _LINES)
        self.measure = MeasureTool(editor, pointer, lambda hit: point_facts(editor.document, hit.rank))
        level = Click(display.viewport, self._level)
        toolbox.tools |= {"profile": self.profile, "measure": self.measure, "level": level}
        astray = partial(editor.said.emit, "Draw the line in the profile, below the 3D view.")
        for side in _LINES:
            toolbox.tools[side] = Line(toolbox, side == "above", astray)
            editor.bind(f"tool:{side}", partial(toolbox.use, side), self.profile.missing)
        editor.bind("unlevel", lambda: self._framing.level(None), self._not_leveled)
        display.viewport.laid_out.connect(self._drop_line_tool)

    def _not_leveled(self) -> str | None:
        return "The view is not leveled." if self._editor.document.floor is None else None

    def _drop_line_tool(self) -> None:
        if self.profile.missing() and self._editor.actions.choice("tool") in _LINES:
            self._toolbox.use("profile")

    def _level(self, hit: Hit) -> None:
        document = self._editor.document
        if (plane := fit_floor(document.index, hit.rank)) is None:
            return self._editor.said.emit("It is not flat there. Click an open stretch of the floor.")
        up = upward(document.index, *plane, document.up, hit.pane.camera.axes()[2])
        tilt = np.degrees(np.arccos(np.clip(up @ document.up, -1, 1)))
        self._framing.level((plane[0], up))
        self._toolbox.go_back()
        self._editor.said.emit(
            f"Leveled the view by {tilt:.1f}°. Heights count from this floor; the file is unchanged."
        )
