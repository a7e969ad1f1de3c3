"""The verdict, its figures, the matrix and the histogram of remaining distances."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QWidget

from pointviewer.alignment.wording import fit_text
from pointviewer.gui.align.state import TARGET, State
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.shell.widgets import column, hint
from pointviewer.gui.viewport.tints import RAMP

_VERDICTS = {
    "aligned": ("Aligned", "#35b56a"),
    "uncertain": ("Uncertain", "#e0a030"),
    "failed": ("Not aligned", "#ff5a52"),
}
_WAYS_ON = "If the scans do overlap, pick point pairs by hand, or refine the pose on show."
_BARS = 32


class Report(QWidget):
    """The verdict, the figures and the matrix of the pose on show."""

    def __init__(self) -> None:
        super().__init__()
        self.verdict, self.reason, self.figures, self.matrix = (
            plain_label(),
            plain_label(),
            hint(),
            plain_label(wrap=False),
        )
        self.matrix.setStyleSheet(
            f"font: 8pt '{QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()}'"
        )
        for label in (self.figures, self.matrix):
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.histogram: pg.PlotWidget | None = None
        self._layout = column(self, self.verdict, self.reason, self.figures, self.matrix)
        self._layout.setContentsMargins(0, 0, 0, 0)

    def show_state(self, state: State) -> None:
        for label in (self.verdict, self.figures, self.matrix):
            label.setVisible(state.result is not None)
        if state.result is None:
            ready = "Press Align. The scans may start in any pose, and in any unit that they share."
            return self.reason.setText(ready if all(state.scans) else "Open or drop two scans that overlap.")
        pose, result, settings = state.pose, state.result, state.result.settings
        word, color = _VERDICTS[pose.verdict]
        self.verdict.setText(
            word + f"   (pose {state.pose_number + 1} of {len(state.poses)})" * (len(state.poses) > 1)
        )
        self.verdict.setStyleSheet(f"font-size: 13pt; font-weight: bold; color: {color}")
        self.reason.setText(pose.reason if pose.verdict == "aligned" else f"{pose.reason} {_WAYS_ON}")
        patches = (
            f"Descriptor {result.descriptor}, radius {settings.radius:.3g}, "
            f"{settings.num_points} points a patch\n"
        )
        self.figures.setText(
            f"{fit_text(pose, settings, state.pair[TARGET].cloud)}\n"
            f"Overlap {pose.overlap:.0%}, {pose.inliers:,} inlier matches, "
            f"{result.seconds:.1f} s\n{patches if settings.num_points else ''}"
            f"Voxel {settings.voxel_size:.3g}, inlier distance {settings.inlier_distance:.3g}"
        )
        self.matrix.setText(
            "\n".join("{: .4f} {: .4f} {: .4f} {: .4f}".format(*row) for row in pose.transform)
        )

    def show_distances(self, distances: np.ndarray | None, far: float) -> None:
        if self.histogram:
            self.histogram.setVisible(distances is not None)
        if distances is None:
            return
        if self.histogram is None:
            self.histogram = pg.PlotWidget(enableMenu=False)
            self.histogram.setFixedHeight(110)
            self.histogram.setMouseEnabled(False, False)
            self.histogram.hideAxis("left")
            self.histogram.hideButtons()
            self._layout.addWidget(self.histogram)
        sample = distances[:: 1 + len(distances) // 200_000]
        counts, edges = np.histogram(sample[sample < far], _BARS, (0, far))
        shades = RAMP[np.linspace(0, 255, _BARS).astype(int)].tolist()
        self.histogram.clear()
        self.histogram.addItem(
            pg.BarGraphItem(x0=edges[:-1], x1=edges[1:], height=counts, brushes=shades, pen=pg.mkPen(None))
        )
        self.histogram.setTitle(f"Remaining distance; {np.mean(sample >= far):.0%} lie farther", size="9pt")
