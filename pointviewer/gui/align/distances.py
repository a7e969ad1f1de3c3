"""The Distances panel: their histogram, and the range that the colors span."""

from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLocale, QSignalBlocker, Signal
from PySide6.QtWidgets import QDoubleSpinBox, QWidget

from pointviewer.gui.align.editor import MEASURE, SiteEditor
from pointviewer.gui.panels.plots import still_plot
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.shell.widgets import LengthBox, column, configured, hint, row
from pointviewer.gui.viewport.tints import RAMP
from pointviewer.survey.distances import Distances, measure

_BARS = 32


class DistancePanel(QWidget):
    """Measures on a worker whenever the scans on show have moved."""

    restyled = Signal()

    def __init__(self, editor: SiteEditor) -> None:
        super().__init__()
        self._editor = editor
        self.found: Distances | None = None
        self.scale = (0.0, 1.0)  # in meters
        self.is_typed = False
        self._sample = np.empty(0)
        self._wanted: object = None
        self.caption, self.figures = plain_label(), hint()
        self.histogram: pg.PlotWidget | None = None
        self.low, self.high = (
            configured(
                LengthBox(decimals=5, maximum=1e6),
                locale=QLocale.c(),
                keyboardTracking=False,
                stepType=QDoubleSpinBox.StepType.AdaptiveDecimalStepType,
                toolTip="The range of distances that the colors span",
            )
            for _ in range(2)
        )
        for box in (self.low, self.high):
            box.setMinimumWidth(80)
            box.valueChanged.connect(self._take_range)
        ends = row(plain_label("From"), self.low, plain_label("to"), self.high)
        self._layout = column(
            self,
            self.caption,
            ends,
            self.figures,
            editor.actions.button("save_distances", "Save as a Field…"),
        )
        self._layout.addStretch()
        editor.jobs.changed.connect(self._note_cancel)
        editor.replaced.connect(lambda: setattr(self, "is_typed", False))

    def missing(self) -> str | None:
        return None if self.found else "Color the scans by their remaining distance first."

    def measure(self, scans: list[int]) -> None:
        """Among these scans as they are shown. With fewer than two, there are no distances."""
        survey, jobs = self._editor.space.survey, self._editor.jobs
        wanted = (survey.members, survey.poses.tobytes(), scans) if len(scans) > 1 else None
        if wanted == self._wanted and (self.found or not wanted or jobs.active(MEASURE)):
            return
        jobs.cancel(MEASURE)
        self._wanted, self.found = wanted, None
        self.setEnabled(False)
        if wanted:
            jobs.start(MEASURE, "Measuring distances", partial(measure, survey, scans), self._show)

    def _note_cancel(self) -> None:
        if not self.found:
            self.caption.setText("Measuring…" if self._editor.jobs.active(MEASURE) else "Not measured.")

    def _show(self, distances: Distances) -> None:
        self.found, self._sample = distances, distances.sample
        self.caption.setText(f"Distance to the surface of {distances.against}")
        self.setEnabled(True)
        self._set_scale(self.scale if self.is_typed else (0.0, distances.usual_end()))

    def _take_range(self) -> None:
        low, high = self.low.value(), self.high.value()
        self.is_typed = True
        self._set_scale((low, high) if low < high else self.scale)

    def _set_scale(self, scale: tuple[float, float]) -> None:
        self.scale, members, sample = scale, self._editor.survey.members, self._sample
        for box, value in zip((self.low, self.high), scale, strict=True):
            with QSignalBlocker(box):
                box.setSuffix(" m" * members.has_unit)
                box.setValue(value)
        if self.histogram is None:
            self.histogram = configured(pg.PlotWidget(plotItem=still_plot()), fixedHeight=130)
            self._layout.insertWidget(1, self.histogram)
        counts, edges = np.histogram(sample, _BARS, scale)
        shades = RAMP[np.linspace(0, 255, _BARS).astype(int)].tolist()
        self.histogram.clear()
        self.histogram.addItem(
            pg.BarGraphItem(x0=edges[:-1], x1=edges[1:], height=counts, brushes=shades, pen=pg.mkPen(None))
        )
        self.histogram.setXRange(*scale, padding=0.12)
        self.histogram.getAxis("bottom").setTicks(
            [[(tick, members.length_text(tick)) for tick in edges[:: _BARS // 2]]]
        )
        within = sample[sample <= scale[1]]
        spread = map(members.length_text, np.quantile(within, [0.5, 0.95]) if len(within) else ())
        self.figures.setText(
            f"{1 - len(within) / len(sample):.1%} of the points lie farther, or have nothing opposite."
            + (" Of the others, half are within {} and 95% within {}.".format(*spread) if len(within) else "")
        )
        self.restyled.emit()
        self._editor.actions.refresh_soon()
