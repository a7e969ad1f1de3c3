"""The panel of Select by Rule: a quantity, its histogram with a band on it, and the band's ends as text."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QWidget

from pointviewer.gui.shell.actions import Actions
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.shell.widgets import column, configured, drop_down, row
from pointviewer.labeling.rules import Histogram, bound_text


class RulePanel(QWidget):
    """The texts hold the bounds; the band writes them, and follows them."""

    changed = Signal()

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.quantity = drop_down("What the rule is about", 16)
        self.quantity.setMaxVisibleItems(24)
        self.low, self.high = (
            configured(QLineEdit(placeholderText=text), fixedWidth=80) for text in ("lowest", "highest")
        )
        self.unit, self.summary = plain_label(wrap=False), plain_label(wrap=False)
        self.summary.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.summary.setMinimumWidth(90)
        self.plot = configured(pg.PlotWidget(enableMenu=False), fixedHeight=96)
        self.plot.hideAxis("left")
        self.plot.hideButtons()
        self.plot.setMouseEnabled(False, False)
        self._bars = self.plot.plot(stepMode="center", fillLevel=0, brush="#7d8995", pen=None)
        self.band = pg.LinearRegionItem(brush=(255, 220, 80, 45), pen=pg.mkPen("#e6b400", width=4))
        self.plot.addItem(self.band, ignoreBounds=True)
        self._histogram: Histogram | None = None
        bounds = (plain_label("from"), self.low, plain_label("to"), self.high, self.unit)
        buttons = (actions.button("confirm", "Label"), actions.button("keep_limit", "Limit Tools"))
        column(self, row(self.quantity, *bounds, self.summary, *buttons, stretch=self.summary), self.plot)
        self.band.sigRegionChanged.connect(self._follow_band)
        for text in (self.low, self.high):
            text.textEdited.connect(self.changed)

    def show_histogram(self, histogram: Histogram, unit: str) -> None:
        self._histogram = histogram
        self._bars.setData(histogram.edges, np.sqrt(histogram.counts))
        self.plot.setXRange(*histogram.edges[[0, -1]], padding=0.02)
        self.band.blockSignals(True)
        self.band.setBounds(histogram.edges[[0, -1]])
        self.band.blockSignals(False)
        self.unit.setText(f"{unit}  ")

    def write_bounds(self, low: float, high: float) -> None:
        self.low.setText(bound_text(low))
        self.high.setText(bound_text(high))

    def place_band(self, low: float, high: float) -> None:
        if self._histogram and not self.band.moving and not any(line.moving for line in self.band.lines):
            self.band.blockSignals(True)
            self.band.setRegion(self._histogram.band(low, high))
            self.band.blockSignals(False)

    def _follow_band(self) -> None:
        assert self._histogram
        self.write_bounds(*self._histogram.bounds(*map(float, self.band.getRegion())))
        self.changed.emit()
