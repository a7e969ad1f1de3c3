"""The Object tool: a click selects a whole object, more clicks correct that, and Enter makes it one."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPainter, QPen

from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.tools.previewing import PreviewTool
from pointviewer.gui.tools.toolbox import Toolbox
from pointviewer.gui.viewport.scene import Pane
from pointviewer.gui.viewport.view import Hit
from pointviewer.labeling.slots import HIGHLIGHTED

_WARM_UP = "warm up"


class ObjectTool(PreviewTool[np.ndarray]):
    """A click on the preview cuts from it, and one beside it adds to it."""

    def __init__(self, editor: Editor, toolbox: Toolbox) -> None:
        super().__init__(editor, toolbox)
        self._is_warm = False
        toolbox.viewport.overlay.decorations.append(self._draw_clicks)
        editor.actions["tool:object"].toggled.connect(self._warm_up)

    def clicked(self, hit: Hit) -> None:
        adds = not self._editor.document.label_slots[hit.rank] & HIGHLIGHTED
        if self.pick.clicks and hit.rank == self.pick.clicks[0][0].rank:
            return
        self.pick.clicks = [*(click for click in self.pick.clicks if click[0].rank != hit.rank), (hit, adds)]
        self._find()

    def step_back(self) -> None:
        if len(self.pick.clicks) > 1:
            self.pick.clicks.pop()
            self._find()
        else:
            self.cancel()

    def ranks(self, found: np.ndarray) -> np.ndarray:
        return found

    def committer(self) -> Callable[[np.ndarray], None]:
        labeler = self._toolbox.labeler(new_object=True)
        return lambda ranks: self._toolbox.label(ranks, labeler)

    def _find(self) -> None:
        document, first = self._editor.document, self.pick.clicks[0][0]
        inside, outside = (
            [hit.rank for hit, adds in self.pick.clicks if adds == side] for side in (True, False)
        )

        def find(_: object) -> np.ndarray:
            from pointviewer.segmentation.objects.clicking import object_at

            return object_at(document, inside, outside, first.item.visible)

        self.ask("Finding the object", find)
        self._toolbox.viewport.overlay.update()

    def _warm_up(self) -> None:
        """Loads the network while the user aims."""

        def load(_: object) -> None:
            from pointviewer.segmentation.objects.clicking import warm_up

            with suppress(PointViewerError):  # the first click will say so
                warm_up()

        if not self._is_warm:
            self._is_warm = True
            self._editor.jobs.start(_WARM_UP, "Loading the model", load, lambda _: None)

    def _draw_clicks(self, painter: QPainter, pane: Pane) -> None:
        painter.setPen(QPen(QColor("black"), 1.5))
        for hit, adds in self.pick.clicks:
            if not pane.items[0].visible or not pane.items[0].visible(np.array([hit.rank]))[0]:
                continue
            x, y, _ = pane.camera.projection(pane.width, pane.height).project(
                hit.item.in_scene(np.array([hit.rank]))
            )
            painter.setBrush(QColor("#35d56a" if adds else "#ff4a42"))
            painter.drawEllipse(center := QPointF(x[0], y[0]), 7, 7)
            for step in (QPointF(4, 0), QPointF(0, 4))[: 1 + adds]:
                painter.drawLine(center - step, center + step)
