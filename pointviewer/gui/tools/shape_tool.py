"""Select by shape: a click grows a region, a slider previews its tolerance, and Enter labels it."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSlider

from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell.widgets import configured, drop_down
from pointviewer.gui.tools.previewing import PreviewTool
from pointviewer.gui.tools.toolbox import Toolbox
from pointviewer.gui.viewport.view import Hit
from pointviewer.progress import Progress
from pointviewer.selection.regions import Region, Shape

_SHAPES = {"Smooth surface": Shape.SURFACE, "Plane": Shape.PLANE, "Connected piece": Shape.PIECE}


class ShapeTool(PreviewTool[Region]):
    """Each click starts a new region."""

    def __init__(self, editor: Editor, toolbox: Toolbox) -> None:
        super().__init__(editor, toolbox)
        self.kind = drop_down("What one click selects", 13)
        self.kind.addItems(list(_SHAPES))
        self.kind.activated.connect(
            lambda _: self.clicked(self.pick.clicks[0][0]) if self.pick.clicks else None
        )
        self.tolerance = configured(
            QSlider(Qt.Orientation.Horizontal), maximum=100, value=50, toolTip="Tolerance"
        )
        self.tolerance.valueChanged.connect(lambda _: self.preview())

    def clicked(self, hit: Hit) -> None:
        document, shape = self._editor.document, _SHAPES[self.kind.currentText()]
        self.pick.clicks = [(hit, True)]

        def grow(progress: Progress) -> Region:
            usable = document.visible_mask(hit.item.shows_prediction, hit.pane.section)
            return document.regions.grow(hit.rank, shape, usable, document.up, progress)

        self.ask("Finding the shape", grow)

    def ranks(self, found: Region) -> np.ndarray:
        return found.at(self.tolerance.value() / 100)

    def describe(self, found: Region) -> str:
        return f", {found.describe(self.tolerance.value() / 100)}"

    def committer(self) -> Callable[[Region], None]:
        tolerance, labeler = self.tolerance.value() / 100, self._toolbox.labeler()
        return lambda region: self._toolbox.label(region.at(tolerance), labeler)
