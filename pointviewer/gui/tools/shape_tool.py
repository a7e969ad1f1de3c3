"""Select by shape: a click grows a region, a slider previews its tolerance, and Enter labels it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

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
from pointviewer.project.change import Change
from pointviewer.selection.regions import Region, Shape

_SHAPES = {"Smooth surface": Shape.SURFACE, "Plane": Shape.PLANE, "Connected piece": Shape.PIECE}


@dataclass(eq=False)
class _Pick:
    seed: Hit
    region: Region | None = None
    label: Callable[[], None] | None = None  # set by Enter


class ShapeTool(Click):
    """Clicks are worked off in order, so none is lost while the cloud's surfaces are being found."""

    def __init__(self, editor: Editor, toolbox: Toolbox) -> None:
        super().__init__(toolbox.viewport, self._grow)
        self._editor, self._toolbox = editor, toolbox
        self._pick: _Pick | None = None  # the one that is previewed
        self._awaited: list[_Pick] = []  # confirmed, and not yet found
        self.kind = drop_down("What one click selects", 13)
        self.kind.addItems(list(_SHAPES))
        self.kind.activated.connect(lambda _: self._pick and self._grow(self._pick.seed))
        self.tolerance = configured(
            QSlider(Qt.Orientation.Horizontal), maximum=100, value=50, toolTip="Tolerance"
        )
        self.tolerance.valueChanged.connect(lambda _: self._preview())
        self.summary = plain_label(wrap=False)

    def confirm(self) -> None:
        """Enter counts also while the shape is still being found."""
        if pick := self._pick:
            pick.label = partial(self._label, pick, self.tolerance.value() / 100, self._toolbox.labeler())
            self.cancel()
            if pick.region:
                pick.label()
            else:
                self._awaited.append(pick)

    def cancel(self) -> None:
        if pick := self._pick:
            if not pick.label and not pick.region and not self._awaited:
                self._editor.jobs.cancel(ASSIST)
            self._pick = None
            self._preview()

    def _grow(self, seed: Hit) -> None:
        document, shape = self._editor.document, _SHAPES[self.kind.currentText()]
        self._pick = pick = _Pick(seed)
        self._awaited = self._awaited if self._editor.jobs.active(ASSIST) else []

        def grow(progress: Progress) -> Region:
            usable = document.visible_mask(seed.item.shows_prediction)
            return document.regions(progress).grow(seed.rank, shape, usable)

        self._editor.jobs.enqueue(ASSIST, "Finding the shape", grow, partial(self._take, pick))

    def _take(self, pick: _Pick, region: Region) -> None:
        pick.region = region
        if pick.label:
            self._awaited.remove(pick)
            pick.label()
        elif pick is self._pick:
            self._preview()

    def _label(self, pick: _Pick, tolerance: float, labeler: Callable[[np.ndarray], Change]) -> None:
        assert pick.region
        self._toolbox.label(pick.region.at(tolerance), labeler)

    def _preview(self) -> None:
        tolerance, region = self.tolerance.value() / 100, self._pick and self._pick.region
        ranks = region.at(tolerance) if region else np.empty(0, np.int32)
        self._editor.document.highlight(ranks)
        self.summary.setText(f"{len(ranks):,} points, {region.describe(tolerance)}" if region else "")
        self._editor.highlighted.emit()
