"""The panel of Select by Rule: a quantity, its histogram with a band on it, and the band's ends as text."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from pointviewer.gui.panels.plots import HISTOGRAM, place_band, still_plot
from pointviewer.gui.shell.actions import Actions
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.shell.widgets import column, configured, drop_down, row, yielding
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
        self.unit, self.summary = plain_label(wrap=False), yielding(plain_label())
        self.summary.setMinimumWidth(90)
        self.plot = configured(pg.PlotWidget(plotItem=still_plot()), fixedHeight=96)
        self._bars = self.plot.plot(**HISTOGRAM)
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
        with QSignalBlocker(self.band):
            self.band.setBounds(histogram.edges[[0, -1]])
        self.unit.setText(f"{unit}  ")

    def write_bounds(self, low: float, high: float) -> None:
        self.low.setText(bound_text(low))
        self.high.setText(bound_text(high))

    def place_band(self, low: float, high: float) -> None:
        if self._histogram:
            place_band(self.band, self._histogram.band(low, high).tolist())

    def _follow_band(self) -> None:
        assert self._histogram
        self.write_bounds(*self._histogram.bounds(*map(float, self.band.getRegion())))
        self.changed.emit()
