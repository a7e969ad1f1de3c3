"""The Clipping dock: a box, or a slice of height, outside which nothing is drawn or changed."""

from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QWidget

from pointviewer.geometry.level import level_frame
from pointviewer.gui.panels.plots import HISTOGRAM, place_band, still_plot
from pointviewer.gui.shell.widgets import AfterFirstPaint, column, hint, row
from pointviewer.gui.tools.viewed import Viewed
from pointviewer.gui.viewport.sections import SectionDisplay
from pointviewer.selection.volumes import UNBOUNDED, block_extents

_SLICE_SHARE = 0.15  # of the cloud's usual height


class ClippingPanel(QWidget):
    """Its three axes are the file's, or once the view is leveled, those turned to stand on the floor."""

    def __init__(self, editor: Viewed, display: SectionDisplay) -> None:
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
        self._plotted_up = np.zeros(3)
        editor.opened.connect(self._draw_histograms)
        editor.restyled.connect(self._follow_up)
        AfterFirstPaint(self, self._add_plots)

    def _add_plots(self) -> None:
        plots = pg.GraphicsLayoutWidget()
        plots.ci.setContentsMargins(0, 0, 0, 0)
        for axis in range(3):
            plots.addItem(plot := still_plot(), row=axis, col=0)
            band = pg.LinearRegionItem(brush=(76, 154, 255, 45), pen=pg.mkPen("#4c9aff", width=3))
            band.sigRegionChanged.connect(partial(self._drag, axis))
            self._plots.append(plot)
            self.ranges.append(band)
        self._layout.insertWidget(1, plots, 1)
        self._draw_histograms()

    def _not_clipped(self) -> str | None:
        return "Nothing is clipped." if self._editor.space.clip is None else None

    def _box(self) -> np.ndarray:
        """A side that was never moved is infinite, so that a slice fits the next tile too."""
        clip = self._editor.space.clip
        return (UNBOUNDED if clip is None else clip).astype(float)

    def _bounds(self) -> np.ndarray:
        space = self._editor.space
        low, high = block_extents(space.index, level_frame(space.up))
        return np.array([low.min(0), high.max(0)]) if len(low) else np.zeros((2, 3))

    def _sample(self) -> np.ndarray:
        space = self._editor.space
        return space.index.positions_at(space.index.sample_ranks()) @ level_frame(space.up).T

    def _height_axis(self) -> tuple[int, float]:
        """Which of the three it is, and -1 if it points down."""
        up = self._editor.space.up
        return (axis := int(np.abs(up).argmax())), np.sign(up[axis])

    def _scale(self, axis: int) -> tuple[float, float]:
        """The plot shows (place + offset) / unit: the file's coordinates, or meters from the floor."""
        space, (height_axis, sign) = self._editor.space, self._height_axis()
        if space.floor is None:
            return space.index.origin[axis], space.index.scale[axis]
        return -level_frame(space.up)[axis] @ space.floor, sign if axis == height_axis else 1

    def _plotted(self, axis: int, places: np.ndarray) -> np.ndarray:
        offset, unit = self._scale(axis)
        return (places + offset) / unit

    def _clip(self, box: np.ndarray | None) -> None:
        self._editor.space.clip = None if box is None else box.astype(np.float32)
        self._editor.restyled.emit()
        self._mirror_box()

    def _slice(self) -> None:
        (axis, sign), box = self._height_axis(), self._box()
        height = np.ptp(np.quantile(self._sample()[:, axis], [0.01, 0.99]))
        middle = sign * self._camera.pivot @ self._editor.space.up
        box[:, axis] = middle + np.array([-0.5, 0.5]) * _SLICE_SHARE * height
        self._clip(box)
        self._editor.said.emit("Page Up and Page Down move the slice. Shift+Z shows the whole cloud.")

    def _shift(self, direction: int) -> None:
        (axis, sign), box = self._height_axis(), self._box()
        low, high = self._bounds()[:, axis]
        ends = np.where(np.isinf(box[:, axis]), (low, high), box[:, axis])
        box[:, axis] = ends + np.ptp(ends) / 2 * direction * sign
        if box[0, axis] <= high and box[1, axis] >= low:
            self._clip(box)

    def _drag(self, axis: int, band: pg.LinearRegionItem) -> None:
        if self._editor.is_open:
            box, (offset, unit) = self._box(), self._scale(axis)
            box[:, axis] = np.sort(np.multiply(band.getRegion(), unit) - offset)
            self._clip(box)

    def _follow_up(self) -> None:
        if not np.array_equal(self._plotted_up, self._editor.space.up):
            self._draw_histograms()

    def _draw_histograms(self) -> None:
        if not self._plots or not self._editor.is_open:
            return
        space, sample, bounds = self._editor.space, self._sample(), self._bounds()
        self._plotted_up = space.up
        for axis, (plot, band) in enumerate(zip(self._plots, self.ranges, strict=True)):
            counts, edges = np.histogram(self._plotted(axis, sample[:, axis]), 60)
            is_height = space.floor is not None and axis == self._height_axis()[0]
            plot.setTitle("Height above the floor" if is_height else "XYZ"[axis], size="9pt")
            plot.clear()
            plot.plot(edges, np.sqrt(counts), **HISTOGRAM)
            plot.addItem(band, ignoreBounds=True)
            plot.setXRange(*sorted(self._plotted(axis, bounds[:, axis])), padding=0.05)
        self._mirror_box()

    def _mirror_box(self) -> None:
        box = np.where(np.isinf(self._box()), self._bounds(), self._box())
        for axis, band in enumerate(self.ranges):
            place_band(band, sorted(self._plotted(axis, box[:, axis])))
