"""Keeps the viewport a mirror of the document: which layers are shown, and how they are colored."""

from functools import partial

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtGui import QColor

from pointviewer.geometry.level import axis_vector, usual_up
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell.widgets import drop_down
from pointviewer.gui.viewport import tints
from pointviewer.gui.viewport.camera import Camera
from pointviewer.gui.viewport.scene import (
    Attribute,
    AttributeCache,
    Coloring,
    Pane,
    PointItem,
    position_attribute,
)
from pointviewer.gui.viewport.view import Viewport
from pointviewer.labeling.comparison import Comparison
from pointviewer.project.change import OBJECTS

PART, OBJECT, CONFIDENCE, RGB, HEIGHT = "Part", "Object", "Confidence", "RGB", "Height"
SPREAD = "Spread"
_FIELD = "Field: "


class Display(QObject):
    """Builds the viewport's panes from the document and the View menu."""

    def __init__(self, editor: Editor, viewport: Viewport) -> None:
        super().__init__(viewport)
        self._editor, self.viewport = editor, viewport
        self.camera = Camera()
        self.keep_camera = False  # for the next document, which is the same cloud in another file
        self.comparing_view = "both"  # the one last used, which the next file's prediction gets too
        self.coloring = drop_down("What the points are colored by (C)", 10)
        self.coloring.activated.connect(lambda _: self.rebuild())
        self._attributes = AttributeCache()
        self._prediction_shown: Comparison | None = None
        editor.opened.connect(self._show_document)
        editor.restyled.connect(self.rebuild)
        editor.edited.connect(self._show_edit)
        editor.highlighted.connect(self._show_edit)
        editor.bind("view", self.rebuild, editor.no_prediction)
        editor.bind("view:labels", self.rebuild)
        editor.bind("next_coloring", self._next_coloring)

    def isolate(self, ranks: np.ndarray | None) -> None:
        """Show these points alone, or with None all again."""
        document = self._editor.document
        document.isolate(ranks)
        for key in ("labels", document.prediction):
            self._attributes.mark_stale(key, np.True_)
        self._editor.restyled.emit()

    def show_view(self, name: str) -> None:
        self._editor.actions[f"view:{name}"].setChecked(True)
        self.rebuild()

    def orient(self) -> None:
        """Bring the camera in line with the View menu."""
        actions = self._editor.actions
        self.camera.perspective = not actions["orthographic"].isChecked()
        if self._editor.is_open:
            document, up = self._editor.document, actions.choice("up")
            self.camera.up = document.up = usual_up(document.index) if up == "auto" else axis_vector(up)

    def rebuild(self) -> None:
        if not self._editor.is_open:
            return
        document, actions = self._editor.document, self._editor.actions
        if document.prediction is None:
            actions["view:labels"].setChecked(True)
        self._prediction_shown = document.prediction
        self._offer_colorings()
        view = actions.choice("view")
        if view in ("both", "differences"):
            self.comparing_view = view
        panes = [self._pane(layer) for layer in (("labels", "prediction") if view == "both" else (view,))]
        self._attributes.keep_only(panes)
        self.viewport.appearance.palette = self._palette()
        self.viewport.show_panes(panes)

    def _show_document(self) -> None:
        self._attributes = AttributeCache()
        self.orient()
        self.rebuild()
        if not self.keep_camera:
            self.viewport.fit()
        self.keep_camera = False

    def _show_edit(self) -> None:
        document = self._editor.document
        if not self.viewport.panes or self.viewport.panes[0].items[0].index is not document.index:
            return
        for key in ("labels", OBJECT):
            self._attributes.mark_stale(key, document.changed_blocks)
        for pane in self.viewport.panes:
            pane.items[0].drawn[document.changed_blocks] = 0
        document.changed_blocks[:] = False
        offers_objects = self.coloring.findText(OBJECT) >= 0
        if document.prediction is not self._prediction_shown or offers_objects != (
            OBJECTS in document.scan.channels
        ):
            return self._editor.restyled.emit()
        palette = self._palette()
        # Drawing the edited blocks again is enough, unless points vanish, shrink or are recolored.
        vanishing = document.hidden or self._editor.actions.choice("view") == "differences"
        if vanishing or not np.array_equal(palette, self.viewport.appearance.palette):
            self.viewport.appearance.palette = palette
            self.viewport.restart()
        else:
            self.viewport.redraw()

    def _palette(self) -> np.ndarray:
        document, colors = self._editor.document, self._editor.colors()
        palette = np.zeros_like(self.viewport.appearance.palette)
        for value, color in colors.items():
            alpha = 0 if value in document.hidden else 128 if value in document.classes.unlabeled else 255
            shown = QColor(color)
            palette[document.slots.slot(value)] = (shown.red(), shown.green(), shown.blue(), alpha)
        return palette

    def _offer_colorings(self) -> None:
        document, chosen = self._editor.document, self.coloring.currentText()
        scalars = [
            name
            for name, values in document.cloud.fields.items()
            if values.ndim == 1 and values.dtype.kind in "iufb"
        ]
        offered = [
            PART,
            *[OBJECT] * (OBJECTS in document.scan.channels),
            *[CONFIDENCE] * bool(document.prediction),
            *[RGB] * (document.cloud.colors is not None),
            HEIGHT,
        ]
        self.coloring.clear()
        self.coloring.addItems([*offered, *(_FIELD + name for name in scalars)])
        self.coloring.setCurrentText(chosen)

    def _next_coloring(self) -> None:
        self.coloring.setCurrentIndex((self.coloring.currentIndex() + 1) % self.coloring.count())
        self.rebuild()

    def _pane(self, view: str) -> Pane:
        document, coloring = self._editor.document, self.coloring.currentText()
        index, prediction, predicted = document.index, document.prediction, view == "prediction"
        item = PointItem(
            index,
            self._attributes.get("positions", lambda: position_attribute(index)),
            self._attributes.get(
                "labels", lambda: Attribute(index, partial(document.shown_slots, document.label_slots))
            ),
            self._attributes.get(
                prediction, lambda: Attribute(index, partial(document.shown_slots, prediction.slots))
            )
            if prediction
            else None,
            coloring=Coloring.PARTS,
            shows_prediction=predicted,
            shows_paint=view != "differences"
            and (not predicted or (prediction is not None and prediction.maker == SPREAD)),
            clip=document.clip,
            visible=partial(document.visible, predicted=predicted),
        )
        pane = Pane(
            self.camera, [item], _title(view, prediction) if len(index) else "This file has no points to draw"
        )
        # Side by side, confidence is the prediction's; the labels keep their colors to compare it with.
        beside_confidence = (
            coloring == CONFIDENCE and self._editor.actions.choice("view") == "both" and not predicted
        )
        if view == "differences":
            item.coloring = Coloring.DIFFERENCES
        elif coloring == OBJECT:
            item.coloring, item.shows_paint = Coloring.TINT, False
            item.tint = self._attributes.get(OBJECT, lambda: tints.objects(index, document.scan))
        elif coloring in (PART, RGB) or beside_confidence:
            if (colors := document.cloud.colors) is not None:
                item.tint = self._attributes.get(RGB, lambda: tints.own_colors(index, colors))
            if coloring == RGB:
                item.coloring = Coloring.TINT
        else:
            item.coloring = Coloring.TINT
            self._add_scale(pane, coloring)
        return pane

    def _add_scale(self, pane: Pane, coloring: str) -> None:
        document, up = self._editor.document, self.camera.up
        if coloring == CONFIDENCE:
            assert document.prediction is not None
            # Doubt gets the bright end: it is what the user is looking for.
            values_of, (low, high) = document.prediction.confidence.__getitem__, (1.0, 0.5)
            pane.ramp = ("sure", "50% or less")
        else:
            values_of = (
                self._heights
                if coloring == HEIGHT
                else document.cloud.fields[coloring.removeprefix(_FIELD)].__getitem__
            )
            low, high = tints.usual_range(values_of(document.index.rows[document.index.sample_ranks()]))
            pane.ramp = (f"{low:.4g}", f"{high:.4g}")
        key = (coloring, *up, document.prediction)
        pane.items[0].tint = self._attributes.get(
            key, lambda: tints.scale(document.index, values_of, low, high)
        )

    def _heights(self, rows: np.ndarray) -> np.ndarray:
        document = self._editor.document
        return document.heights(document.index.positions.take(document.ranks[rows], axis=0))


def _title(view: str, prediction: Comparison | None) -> str:
    if prediction is None:
        return ""
    if view == "differences":
        return "Differences: where the prediction departs from the labels, in the predicted part's color"
    return "Labels" if view == "labels" else f"Prediction by {prediction.maker}"
