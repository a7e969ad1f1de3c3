"""The still plots of the panels, and the bands that are dragged on them."""

from collections.abc import Sequence

import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker

HISTOGRAM = {"stepMode": "center", "fillLevel": 0, "brush": "#7d8995", "pen": None}


def still_plot(has_left_axis: bool = False) -> pg.PlotItem:
    """One that the mouse neither pans nor zooms."""
    plot = pg.PlotItem(enableMenu=False)
    plot.showAxis("left", has_left_axis)
    plot.hideButtons()
    plot.setMouseEnabled(False, False)
    return plot


def place_band(band: pg.LinearRegionItem, ends: Sequence[float]) -> None:
    """Without a signal, and not while the user drags it."""
    if not band.moving and not any(line.moving for line in band.lines):
        with QSignalBlocker(band):
            band.setRegion(ends)
