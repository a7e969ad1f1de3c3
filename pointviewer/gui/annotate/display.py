"""Keeps the viewport a mirror of the document: which layers are shown, and how they are colored."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QSlider, QToolBar

from pointviewer import paging
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.framing import Framing, carried_section
from pointviewer.gui.annotate.ground import ground_is_ready
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.shell.widgets import configured, drop_down
from pointviewer.gui.viewport import tints
from pointviewer.gui.viewport.scene import (
    Attribute,
    AttributeCache,
    Coloring,
    Pane,
    PointItem,
    position_attribute,
)
from pointviewer.gui.viewport.sections import SectionDisplay
from pointviewer.gui.viewport.view import Viewport
from pointviewer.labeling.comparison import Comparison
from pointviewer.labeling.document import Document
from pointviewer.labeling.measuring import figure, length_unit
from pointviewer.project.change import OBJECTS
from pointviewer.selection.volumes import Section

OBJECT, CONFIDENCE, RGB, HEIGHT = "Object", "Confidence", "RGB", "Height"
ABOVE_GROUND = "Above Ground"
SPREAD = "Spread"
_FIELD = "Field: "
_BY_LABEL = 0  # the first coloring, named "Part" or "Class"


class Display(SectionDisplay):
    """Builds the viewport's panes from the document and the View menu."""

    def __init__(self, editor: Editor, viewport: Viewport) -> None:
        super().__init__(viewport)
        self._editor = editor
        self.framing = Framing(editor, viewport)
        self.camera = self.framing.camera
        self._document_shown: Document | None = None
        self._coloring_is_chosen = False  # by the user, in this folder
        self._coloring_offered = ""
        self._opened_blank = False  # without color or labels, so that only its heights tell things apart
        self._is_blank = self._has_colors = False
        self._unit = ""
        self._opacity_actions: list[QAction] = []
        self.keep_camera = False  # for the next document, which is the same cloud in another file
        self.comparing_view = "both"  # the one last used, which the next file's prediction gets too
        self.coloring = drop_down("What the points are colored by (C)", 10)
        self.coloring.activated.connect(lambda _: self._choose_coloring())
        self.opacity = configured(
            QSlider(Qt.Orientation.Horizontal),
            minimum=10,
            maximum=100,
            value=100,
            fixedWidth=90,
            toolTip="How much the labels cover the cloud's own colors",
            focusPolicy=Qt.FocusPolicy.TabFocus,
        )
        self.opacity.valueChanged.connect(lambda _: self.rebuild())
        self._attributes = AttributeCache()
        self._prediction_shown: Comparison | None = None
        editor.opened.connect(self._show_document)
        editor.restyled.connect(self.rebuild)
        editor.edited.connect(self._show_edit)
        editor.unseen_changed.connect(self._fetch_slots_again)
        editor.highlighted.connect(self._show_edit)
        editor.bind("view", self.rebuild, editor.no_prediction)
        editor.bind("view:labels", self.rebuild)
        editor.bind("next_coloring", self._next_coloring)

    def offer_opacity(self, bar: QToolBar) -> None:
        """Put the slider at the end of a bar, where it shows while labels lie over true colors."""
        self._opacity_actions = [
            bar.addWidget(plain_label("  Label opacity ", wrap=False)),
            bar.addWidget(self.opacity),
        ]
        for action in self._opacity_actions:
            action.setVisible(False)

    def isolate(self, ranks: np.ndarray | None) -> None:
        """Show these points alone, or with None all again."""
        self._editor.document.isolate(ranks)
        self._fetch_slots_again()

    def _fetch_slots_again(self) -> None:
        for key in ("labels", self._editor.document.prediction):
            self._attributes.mark_stale(key, np.True_)
        self._editor.restyled.emit()

    def show_view(self, name: str) -> None:
        self._editor.actions[f"view:{name}"].setChecked(True)
        self.rebuild()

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
        if self.section and not np.array_equal(self.section.up, document.up):
            self._profile_camera = None
        panes += filter(None, [self._profile_pane()])
        self._attributes.keep_only(panes)
        self.viewport.appearance.palette = self._palette()
        self.viewport.show_panes(panes)

    def _show_document(self) -> None:
        old, document = self._document_shown, self._editor.document
        self._document_shown, self._attributes, self._unit = document, AttributeCache(), length_unit(document)
        self._has_colors = tints.has_colors(document.index, document.cloud.colors)
        self._is_blank = self._opened_blank = not self._has_colors and not document.has_labels()
        section, self._profile_camera, way = self.section, None, None
        if old and (self.keep_camera or old.project.folder == document.project.folder):
            way = self.framing.follow(old)
        else:
            self._start_folder(is_first=old is None)
        self.rebuild()
        if section := carried_section(section, way):
            self.show_section(section, anew=True)
        self.framing.frame(way, self.keep_camera)
        self.keep_camera = False

    def _start_folder(self, is_first: bool) -> None:
        classes = self._editor.document.classes
        self._editor.part = next(iter(classes.values), classes.unlabeled[0])
        self._coloring_is_chosen, self._coloring_offered = False, self.coloring.currentText()
        self.opacity.blockSignals(True)
        self.opacity.setValue(100)
        self.opacity.blockSignals(False)
        self.framing.start_folder(is_first)
        self.folder_started.emit()

    def _show_edit(self) -> None:
        document = self._editor.document
        if not self.viewport.panes or self.viewport.panes[0].items[0].index is not document.index:
            return
        for key in ("labels", OBJECT):
            self._attributes.mark_stale(key, document.changed_blocks)
        document.changed_blocks[:] = False
        if not self._coloring_is_chosen and self.coloring.currentText() != self._usual_coloring():
            self.rebuild()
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
            document.noun.capitalize(),
            *[OBJECT] * (OBJECTS in document.scan.channels),
            *[CONFIDENCE] * bool(document.prediction),
            *[RGB] * self._has_colors,
            HEIGHT,
            *[ABOVE_GROUND] * (not document.is_shape),
        ]
        self.coloring.clear()
        self.coloring.addItems([*offered, *(_FIELD + name for name in scalars)])
        self._coloring_is_chosen |= chosen != self._coloring_offered
        is_kept = self._coloring_is_chosen and self.coloring.findText(chosen) >= 0
        self.coloring.setCurrentText(chosen if is_kept else self._usual_coloring())
        self._coloring_offered = self.coloring.currentText()
        for action in self._opacity_actions:
            action.setVisible(self._blends())

    def _blends(self) -> bool:
        return self._has_colors and self.coloring.currentIndex() == _BY_LABEL

    def _usual_coloring(self) -> str:
        document = self._editor.document
        if document.prediction or len(document.highlighted) or document.has_labels():
            self._is_blank = False  # from now on, the scale's colors would be taken for labels
        return HEIGHT if self._is_blank else document.noun.capitalize()

    def _choose_coloring(self) -> None:
        self._coloring_is_chosen = True
        self.rebuild()

    def _next_coloring(self) -> None:
        self.coloring.setCurrentIndex((self.coloring.currentIndex() + 1) % self.coloring.count())
        self._choose_coloring()

    def _pane_within(self, section: Section) -> Pane:
        view = self._editor.actions.choice("view")
        pane = self._pane("labels" if view == "both" else view, section)
        pane.start_height = float(self._editor.document.heights(section.start))
        return pane

    def _pane(self, view: str, section: Section | None = None) -> Pane:
        document, coloring = self._editor.document, self.coloring.currentText()
        index, prediction, predicted = document.index, document.prediction, view == "prediction"
        item = PointItem(
            index,
            self._attributes.get("positions", lambda: position_attribute(index)),
            self._attributes.get("labels", lambda: Attribute(index, document.shown_slots)),
            self._attributes.get(
                prediction, lambda: Attribute(index, partial(document.shown_slots, prediction=prediction))
            )
            if prediction
            else None,
            coloring=Coloring.PARTS,
            shows_prediction=predicted,
            shows_paint=view != "differences"
            and (not predicted or (prediction is not None and prediction.maker == SPREAD)),
            label_opacity=self.opacity.value() / 100 if self._blends() else 1.0,
            volumes=document.volumes(section),
            visible=partial(document.visible, predicted=predicted, section=section),
        )
        pane = Pane(
            self.camera, [item], _title(view, prediction) if len(index) else "This file has no points to draw"
        )
        pane.unit, pane.has_scale_bar = self._unit, not document.is_shape and len(index) > 1
        # Side by side, confidence is the prediction's; the labels keep their colors to compare it with.
        beside_confidence = (
            coloring == CONFIDENCE and self._editor.actions.choice("view") == "both" and not predicted
        )
        if view == "differences":
            item.coloring = Coloring.DIFFERENCES
        elif coloring == OBJECT:
            item.coloring, item.shows_paint = Coloring.TINT, False
            item.tint = self._attributes.get(OBJECT, lambda: tints.objects(index, document.scan))
        elif self.coloring.currentIndex() == _BY_LABEL or coloring == RGB or beside_confidence:
            if self._has_colors and (colors := document.cloud.colors) is not None:
                item.tint = self._attributes.get(RGB, lambda: tints.own_colors(index, colors))
            elif self._opened_blank:
                self._add_scale(pane, HEIGHT)
                item.tint_shades, pane.ramp = True, None
            if coloring == RGB:
                item.coloring = Coloring.TINT
        else:
            item.coloring = Coloring.TINT
            self._add_scale(pane, coloring)
        return pane

    def _add_scale(self, pane: Pane, coloring: str) -> None:
        document, up = self._editor.document, self.camera.up
        values_of: Callable[[np.ndarray], np.ndarray]
        if coloring == CONFIDENCE:
            assert document.prediction is not None
            # Doubt gets the bright end: it is what the user is looking for.
            values_of, (low, high) = (
                partial(document.index.by_row, document.prediction.confidence),
                (1.0, 0.5),
            )
            pane.ramp = ("sure", "50% or less")
        elif coloring == ABOVE_GROUND and ground_is_ready(self._editor):
            values_of, low = self._above_ground, 0.0
            high = tints.usual_range(values_of(document.index.sample_ranks()))[1]
            pane.ramp = ("ground", f"{high:.3g} m")
        else:
            values_of = (
                self._heights
                if coloring in (HEIGHT, ABOVE_GROUND)
                else partial(document.index.by_row, document.cloud.fields[coloring.removeprefix(_FIELD)])
            )
            low, high = tints.usual_range(values_of(document.index.sample_ranks()))
            pane.ramp = (f"{low:.4g}", f"{high:.4g}")
            if coloring == HEIGHT:
                step = (high - low or 1) / 50
                pane.ramp = (figure(low, step) + self._unit, figure(high, step) + self._unit)
        key = (coloring, *up, document.prediction if coloring == CONFIDENCE else None, pane.ramp)
        pane.items[0].tint = self._attributes.get(
            key, lambda: tints.scale(document.index, values_of, low, high)
        )

    def _above_ground(self, ranks: np.ndarray) -> np.ndarray:
        document = self._editor.document
        assert document.ground
        return paging.take(document.ground.heights, ranks)

    def _heights(self, ranks: np.ndarray) -> np.ndarray:
        document = self._editor.document
        return document.heights(document.index.positions_at(ranks))


def _title(view: str, prediction: Comparison | None) -> str:
    if prediction is None:
        return ""
    if view == "differences":
        return "Differences: where the prediction departs from the labels, in the predicted color"
    return "Labels" if view == "labels" else f"Prediction by {prediction.maker}"
