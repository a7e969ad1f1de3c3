"""Per-point colors other than the parts: a cloud's own, or a scale over some quantity."""

from collections.abc import Callable

import numpy as np

from pointviewer.geometry.blocks import PointIndex
from pointviewer.gui.viewport.scene import Attribute
from pointviewer.project.change import OBJECTS
from pointviewer.project.classes import default_color
from pointviewer.project.scan import Scan
from pointviewer.ramp import RAMP_STOPS
from pointviewer.selection.volumes import sample_blocks

RAMP = np.column_stack(
    [
        *(np.interp(np.arange(256), np.linspace(0, 255, 5), channel) for channel in RAMP_STOPS.T),
        np.full(256, 255),
    ]
).astype(np.uint8)
_NO_OBJECT = np.array([62, 66, 72, 255])
_OBJECT_COLORS = np.array(
    [(*bytes.fromhex(default_color(100 + step)[1:]), 255) for step in range(255)], np.uint8
)


def has_colors(index: PointIndex, colors: np.ndarray | None) -> bool:
    """Many LAS files have the fields for color, and black or white in all of them."""
    if colors is None:
        return False
    ranks = sample_blocks(index, np.ones(len(index.low), bool), 20_000)
    sample = index.colors_at(colors, ranks)
    return bool(sample.any() and (sample < 255).any())


def own_colors(index: PointIndex, colors: np.ndarray) -> Attribute:
    def fetch(ranks: np.ndarray) -> np.ndarray:
        padded = np.empty((len(ranks), 4), np.uint8)
        padded[:, :3] = index.colors_at(colors, ranks)
        return padded

    return Attribute(index, fetch)


def objects(index: PointIndex, scan: Scan) -> Attribute:
    """A color for each object, and for the points of none a hint of their class's."""

    def fetch(ranks: np.ndarray) -> np.ndarray:
        rows = index.rows[ranks]
        classes, ids = scan.labels.values[rows], scan.channel(OBJECTS).values[rows]
        values, places = np.unique(classes, return_inverse=True)
        own = [[*bytes.fromhex(scan.classes.get(value).color[1:]), 255] for value in values.tolist()]
        hints = (0.25 * np.array(own) + 0.75 * _NO_OBJECT).astype(np.uint8)
        return np.where(ids[:, None] != 0, object_colors(classes, ids), hints[places])

    return Attribute(index, fetch)


def object_colors(classes: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """(N, 4) uint8. Objects of one class with ids in a row get hues far apart."""
    return _OBJECT_COLORS[(ids % 255 + 97 * (classes % 255)) % 255]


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
    """Colors for `values_of(ranks)`, from `low` to `high`; `low` may be the greater."""

    def fetch(ranks: np.ndarray) -> np.ndarray:
        share = (values_of(ranks).astype(float) - low) / (high - low or 1)
        return RAMP.take((np.nan_to_num(share).clip(0, 1) * 255).astype(np.uint8), axis=0)

    return Attribute(index, fetch)
