"""Per-point colors other than the parts: a cloud's own, or a scale over some quantity."""

from collections.abc import Callable

import numpy as np

from pointviewer.geometry.blocks import PointIndex
from pointviewer.gui.viewport.scene import Attribute

# Lightness rises steadily, so the scale reads with any color vision, and starts clear of the background.
RAMP_STOPS = np.array([(84, 60, 190), (44, 132, 214), (38, 186, 170), (150, 218, 84), (255, 236, 80)])
RAMP = np.column_stack(
    [
        *(np.interp(np.arange(256), np.linspace(0, 255, 5), channel) for channel in RAMP_STOPS.T),
        np.full(256, 255),
    ]
).astype(np.uint8)


def own_colors(index: PointIndex, colors: np.ndarray) -> Attribute:
    def fetch(ranks: slice) -> np.ndarray:
        rows = index.rows[ranks]
        padded = np.empty((len(rows), 4), np.uint8)
        padded[:, :3] = colors.take(rows, axis=0)
        return padded

    return Attribute(index, fetch)


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """The range without its extremes, which would squeeze everything else into one color."""
    finite = values[np.isfinite(values)].astype(float)
    if not len(finite):
        return 0.0, 1.0
    low, high = np.quantile(finite, [0.01, 0.99])
    return (low, high) if high > low else (finite.min(), finite.max())


def scale(
    index: PointIndex, values_of: Callable[[np.ndarray], np.ndarray], low: float, high: float
) -> Attribute:
    """Colors for `values_of(rows)`, from `low` to `high`; `low` may be the greater."""

    def fetch(ranks: slice) -> np.ndarray:
        share = (values_of(index.rows[ranks]).astype(float) - low) / (high - low or 1)
        return RAMP.take((np.nan_to_num(share).clip(0, 1) * 255).astype(np.uint8), axis=0)

    return Attribute(index, fetch)
