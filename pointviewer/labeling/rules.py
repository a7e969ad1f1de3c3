"""Rules: a range of some quantity, which selects points or limits the tools."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.geometry.blocks import chunks
from pointviewer.labeling.document import Document
from pointviewer.labeling.slots import SLOT_MASK
from pointviewer.progress import Progress, silent

ABOVE_GROUND = "Height above ground"
_BINS = 120


@dataclass(frozen=True)
class Quantity:
    """A number for each point: `at` takes (K,) ranks."""

    name: str
    at: Callable[[np.ndarray], np.ndarray]
    unit: str = ""


@dataclass(frozen=True)
class Rule:
    """Both bounds belong to the range. A point whose value is NaN meets no rule."""

    quantity: Quantity
    low: float = -np.inf
    high: float = np.inf

    def __call__(self, ranks: np.ndarray) -> np.ndarray:
        values = self.quantity.at(ranks)
        with np.errstate(over="ignore"):
            return (values >= self.low) & (values <= self.high)

    def __str__(self) -> str:
        low, high = map(bound_text, (self.low, self.high))
        span = f"{low} to {high}" if low and high else f"from {low}" if low else f"up to {high}"
        span = low if low == high else span
        return f"{self.quantity.name} {span} {self.quantity.unit}".strip() if span else self.quantity.name


@dataclass(frozen=True)
class Limit:
    """For `Document.limit`: the tools change only the points that meet all of these rules."""

    rules: tuple[Rule, ...]

    def __call__(self, ranks: np.ndarray) -> np.ndarray:
        return np.logical_and.reduce([rule(ranks) for rule in self.rules])

    def __str__(self) -> str:
        return "; ".join(map(str, self.rules))


def add_to_limit(document: Document, rule: Rule) -> None:
    """It takes the place of an earlier rule on the same quantity."""
    earlier = document.limit.rules if isinstance(document.limit, Limit) else ()
    document.limit = Limit((*(kept for kept in earlier if kept.quantity.name != rule.quantity.name), rule))


def quantities(document: Document) -> list[Quantity]:
    """What a rule can be about. Values that are not known yet, or no longer, are NaN."""
    cloud, index = document.cloud, document.index

    def by_row(values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        return partial(index.by_row, values)

    def above_ground(ranks: np.ndarray) -> np.ndarray:
        return paging.take(document.ground.heights, ranks) if document.ground else np.full(len(ranks), np.nan)

    def confidence(ranks: np.ndarray) -> np.ndarray:
        prediction = document.prediction
        return 100 * index.by_row(prediction.confidence, ranks) if prediction else np.full(len(ranks), np.nan)

    def height(ranks: np.ndarray) -> np.ndarray:
        # Rounded, so that a point at exactly a typed bound is not lost to the positions' float32.
        heights = document.heights(index.positions_at(ranks))
        return heights.round(4 if np.ptp(index.bounds(), axis=0).max() > 10 else 6)

    unit = "" if document.is_shape else "m"
    found = [Quantity("Height", height, unit)]
    found += [Quantity(ABOVE_GROUND, above_ground, unit)] * (not document.is_shape)
    found += [Quantity("Confidence", confidence, "%")] * bool(document.prediction)
    if cloud.colors is not None:
        found += map(Quantity, ("Red", "Green", "Blue"), map(by_row, cloud.colors.T))
    for name, values in cloud.fields.items():
        if values.dtype.kind in "iufb" and name != cloud.instance_field and values.shape[1:] <= (4,):
            columns = values.reshape(len(values), prod(values.shape[1:])).T
            names = [name] if values.ndim == 1 else [f"{name} {place}" for place in range(len(columns))]
            found += map(Quantity, names, map(by_row, columns))
    return found


def selected(
    document: Document,
    rule: Rule,
    only_over: int | None = None,
    among: np.ndarray | None = None,
    progress: Progress = silent,
) -> np.ndarray:
    """The ranks that meet the rule and that tools may change: of the whole cloud, or `among` these."""
    count, unlabeled = len(document.index), document.classes.unlabeled
    parts = (
        np.arange(part.start, part.stop, dtype=np.int32) if among is None else among[part]
        for part in chunks(count if among is None else len(among))
    )

    def meeting(ranks: np.ndarray) -> np.ndarray:
        progress("Selecting", ranks[0] / count)
        ranks = ranks[rule(ranks)]
        if only_over is not None:
            is_over = document.slots.flags(unlabeled if only_over in unlabeled else (only_over,))
            ranks = ranks[is_over[document.label_slots[ranks] & SLOT_MASK]]
        return ranks[document.editable(ranks)]

    return paging.joined(map(meeting, parts), count, np.int32)


@dataclass
class Histogram:
    """Of a sample of the visible points. Its first and last bins hold the extremes too."""

    counts: np.ndarray
    edges: np.ndarray
    decimals: int  # to which a bound that is picked on it is rounded
    median: float

    @classmethod
    def of(cls, document: Document, quantity: Quantity) -> "Histogram":
        ranks = document.index.sample_ranks(100_000)
        values = quantity.at(ranks[document.visible(ranks)]).astype(float)
        values = values[abs(values) < 1e30]
        values = values if len(values) else np.zeros(1)
        low, median, high = np.quantile(values, [0.001, 0.5, 0.999], method="nearest")
        is_whole = not (values % 1).any()
        if low == high or (is_whole and np.ptp(values) < _BINS):
            low, high = values.min(), values.max()
        if is_whole or low == high:
            step = np.ceil((high - low + 1) / _BINS)
            edges = low - 0.5 + step * np.arange(np.ceil((high - low + 1) / step) + 1)
        else:
            edges = np.linspace(low, high, _BINS + 1)
        decimals = 0 if is_whole else max(0, int(np.ceil(-np.log10(np.ptp(edges) / 300))))
        return cls(np.histogram(values.clip(low, high), edges)[0], edges, decimals, round(median, decimals))

    def bounds(self, left: float, right: float) -> tuple[float, float]:
        """Of a band on the histogram. At an end of it, there is no bound."""
        low, high = round(left, self.decimals) + 0.0, round(right, self.decimals) + 0.0
        if not self.decimals:  # the bars whose middles the band covers
            low, high = float(np.ceil(left)) + 0.0, float(max(np.floor(right), np.ceil(left))) + 0.0
        return -np.inf if left <= self.edges[0] else low, np.inf if right >= self.edges[-1] else high

    def band(self, low: float, high: float) -> np.ndarray:
        """(2,) the reverse of `bounds`."""
        slack = 0.0 if self.decimals else 0.45
        return np.clip([low - slack, high + slack], self.edges[0], self.edges[-1])


def bound_text(bound: float) -> str:
    return f"{bound:.15g}" if np.isfinite(bound) else ""


def typed_bounds(low: str, high: str) -> tuple[float, float]:
    """An empty text is no bound. A comma may stand for the decimal point, and a unit may follow."""
    bounds = []
    for text, unbounded in ((low.strip(), -np.inf), (high.strip(), np.inf)):
        if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", number := text.rstrip("m% ").replace("\u2212", "-")):
            raise PointViewerError(f"Write {text} with a point, or without the comma.")
        if text and not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", number):
            raise PointViewerError(f"“{text}” is no number.")
        bounds.append(float(number.replace(",", ".")) if text else unbounded)
    if bounds[0] > bounds[1]:
        raise PointViewerError("The first bound is above the second.")
    return bounds[0], bounds[1]
