"""Select by shape: a click grows a region, a slider previews its tolerance, and Enter labels it."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSlider

from pointviewer.gui.annotate.editor import ASSIST, Editor
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.shell.widgets import configured, drop_down
from pointviewer.gui.tools.gestures import Click
from pointviewer.gui.tools.toolbox import Toolbox
from pointviewer.gui.viewport.view import Hit
from pointviewer.progress import Progress
from pointviewer.selection.regions import Region, Shape

_SHAPES = {"Smooth surface": Shape.SURFACE, "Plane": Shape.PLANE, "Connected piece": Shape.PIECE}


class ShapeTool(Click):
    def __init__(self, editor: Editor, toolbox: Toolbox) -> None:
        super().__init__(toolbox.viewport, self._grow)
        self._editor, self._toolbox = editor, toolbox
        self._seed: Hit | None = None
        self._region: Region | None = None
        self.kind = drop_down("What one click selects", 13)
        self.kind.addItems(list(_SHAPES))
        self.kind.activated.connect(lambda _: self._seed and self._grow(self._seed))
        self.tolerance = configured(
            QSlider(Qt.Orientation.Horizontal), maximum=100, value=50, toolTip="Tolerance"
        )
        self.tolerance.valueChanged.connect(lambda _: self._preview())
        self.summary = plain_label(wrap=False)

    def confirm(self) -> None:
        if self._region:
            ranks = self._editor.document.highlighted
            self.cancel()
            self._toolbox.ensure_class()
            self._toolbox.label(ranks)

    def cancel(self) -> None:
        if self._seed:
            self._editor.jobs.cancel(ASSIST)
            self._seed = self._region = None
            self._preview()

    def _grow(self, seed: Hit) -> None:
        self._seed, document, shape = seed, self._editor.document, _SHAPES[self.kind.currentText()]

        def grow(progress: Progress) -> Region:
            usable = document.visible_mask(seed.item.shows_prediction)
            return document.regions(progress).grow(seed.rank, shape, usable)

        self._editor.jobs.start(ASSIST, "Finding the shape", grow, self._show)

    def _show(self, region: Region) -> None:
        self._region = region
        self._preview()

    def _preview(self) -> None:
        tolerance = self.tolerance.value() / 100
        ranks = self._region.at(tolerance) if self._region else np.empty(0, np.int32)
        self._editor.document.highlight(ranks)
        self.summary.setText(
            f"{len(ranks):,} points, {self._region.describe(tolerance)}" if self._region else ""
        )
        self._editor.edited.emit()
