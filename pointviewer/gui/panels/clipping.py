"""The Clipping dock: a box, or a slice of height, outside which nothing is drawn or changed."""

from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QWidget

from pointviewer.gui.annotate.display import Display
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell.widgets import AfterFirstPaint, column, hint, row

_SLICE_SHARE = 0.15  # of the cloud's usual height


class ClippingPanel(QWidget):
    def __init__(self, editor: Editor, display: Display) -> None:
        super().__init__()
        self._editor, self._camera = editor, display.camera
        self._plots: list[pg.PlotItem] = []
        self.ranges: list[pg.LinearRegionItem] = []
        button = editor.actions.button
        slicing = button("slice")
        self._layout = column(
            self,
            hint("Drag a band's edges to cut the cloud, its middle to move it. Tools touch only the inside."),
            row(slicing, button("lower_slice", None), button("raise_slice", None), stretch=slicing),
            button("clear_clip"),
        )
        editor.bind("slice", self._slice, editor.no_points)
        editor.bind("raise_slice", lambda: self._shift(+1), self._not_clipped)
        editor.bind("lower_slice", lambda: self._shift(-1), self._not_clipped)
        editor.bind("clear_clip", lambda: self._clip(None), self._not_clipped)
        editor.opened.connect(self._draw_histograms)
        AfterFirstPaint(self, self._add_plots)

    def _add_plots(self) -> None:
        plots = pg.GraphicsLayoutWidget()
        plots.ci.setContentsMargins(0, 0, 0, 0)
        for axis, name in enumerate("XYZ"):
            plot = plots.addPlot(row=axis, col=0, enableMenu=False)
            plot.setTitle(name, size="9pt")
            plot.hideAxis("left")
            plot.hideButtons()
            plot.setMouseEnabled(False, False)
            band = pg.LinearRegionItem(brush=(76, 154, 255, 45), pen=pg.mkPen("#4c9aff", width=3))
            band.sigRegionChanged.connect(partial(self._drag, axis))
            self._plots.append(plot)
            self.ranges.append(band)
        self._layout.insertWidget(1, plots, 1)
        self._draw_histograms()

    def _not_clipped(self) -> str | None:
        return "Nothing is clipped." if self._editor.document.clip is None else None

    def _box(self) -> np.ndarray:
        document = self._editor.document
        return document.index.bounds() if document.clip is None else document.clip.astype(float)

    def _sample(self) -> np.ndarray:
        index = self._editor.document.index
        return index.positions[index.sample_ranks()]

    def _clip(self, box: np.ndarray | None) -> None:
        self._editor.document.clip = None if box is None else box.astype(np.float32)
        self._editor.restyled.emit()
        self._mirror_box()

    def _slice(self) -> None:
        axis, box = np.abs(self._camera.up).argmax(), self._box()
        height = np.ptp(np.quantile(self._sample()[:, axis], [0.01, 0.99]))
        box[:, axis] = self._camera.pivot[axis] + np.array([-0.5, 0.5]) * _SLICE_SHARE * height
        self._clip(box)
        self._editor.said.emit("Page Up and Page Down move the slice. Shift+Z shows the whole cloud.")

    def _shift(self, direction: int) -> None:
        axis, box = np.abs(self._camera.up).argmax(), self._box()
        low, high = self._editor.document.index.bounds()[:, axis]
        box[:, axis] += np.ptp(box[:, axis]) / 2 * direction * np.sign(self._camera.up[axis])
        if box[0, axis] <= high and box[1, axis] >= low:
            self._clip(box)

    def _drag(self, axis: int, band: pg.LinearRegionItem) -> None:
        if self._editor.is_open:
            box = self._box()
            box[:, axis] = self._editor.document.index.from_file(np.reshape(band.getRegion(), (2, 1)))[
                :, axis
            ]
            self._clip(box)

    def _draw_histograms(self) -> None:
        if not self._plots or not self._editor.is_open:
            return
        index, sample = self._editor.document.index, self._sample()
        for axis, (plot, band) in enumerate(zip(self._plots, self.ranges, strict=True)):
            counts, edges = np.histogram(sample[:, axis].astype(float), 60)
            plot.clear()
            plot.plot(
                index.to_file(edges[:, None])[:, axis],
                np.sqrt(counts),
                stepMode="center",
                fillLevel=0,
                brush="#7d8995",
                pen=None,
            )
            plot.addItem(band, ignoreBounds=True)
            plot.setXRange(*index.to_file(index.bounds())[:, axis], padding=0.05)
        self._mirror_box()

    def _mirror_box(self) -> None:
        for band, ends in zip(self.ranges, self._editor.document.index.to_file(self._box()).T, strict=False):
            if not band.moving and not any(line.moving for line in band.lines):
                band.blockSignals(True)
                band.setRegion(ends)
                band.blockSignals(False)
