"""How many numbers of which type make a point, in a file that holds nothing but the numbers.

Each column of a cloud has values of its own kind, so a number's place in its record tells something of its
value. That holds under the right width and its multiples only. benchmarks/guessing.py tries this on scans.
"""

from typing import BinaryIO

import numpy as np

FLOAT32, FLOAT64 = np.dtype("<f4"), np.dtype("<f8")
WIDTHS = range(3, 13)
_WINDOW = 720  # numbers in a row that are compared with one another
_LEAST_DEVIATIONS = 5  # from what chance gives, for a width to count


class Sample:
    """Runs of numbers from all over a file."""

    def __init__(self, stream: BinaryIO, size: int, dtype: np.dtype, windows: int) -> None:
        total = size // dtype.itemsize
        length = min(_WINDOW, total)
        starts = np.linspace(0, total - length, min(windows, -(-total // _WINDOW)), dtype=np.int64)
        self.places = starts[:, None] + np.arange(length)
        self.values = np.zeros(self.places.shape, dtype)
        for start, window in zip(starts, self.values, strict=True):
            stream.seek(start * dtype.itemsize)
            stream.readinto(window)  # type: ignore[attr-defined]

    def column(self, index: int, width: int) -> np.ndarray:
        return self.values[self.places % width == index]

    def has_coordinates(self, width: int) -> bool:
        """Labels and other whole numbers, read as floats, are absurdly small, or repeat one byte."""
        axes = self.values[self.places % width < 3]
        codes = axes[axes != 0].view(np.uint8).reshape(-1, axes.itemsize)
        repeats = np.count_nonzero((codes[:, :-1] == codes[:, 1:]).all(axis=1) & (codes[:, 0] != 0xFF))
        return _sensible_share(axes) > 0.5 and bool(repeats <= 0.3 * len(codes) or len(codes) < 30)


def _sensible_share(values: np.ndarray) -> float:
    """Of the numbers that are neither zero nor missing, the share of a size that a length could have."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return np.count_nonzero((sizes > 1e-9) & (sizes < 1e9)) / len(sizes) if len(sizes) else 1


@np.errstate(all="ignore")
def number_type(stream: BinaryIO, size: int) -> np.dtype:
    """The lower half of a double, read as a float, is zero or noise."""
    doubles = Sample(stream, size, FLOAT64, 3).values.ravel()
    lower_halves = doubles.view(FLOAT32)[::2]
    are_floats = lower_halves.any() and _sensible_share(lower_halves) > 0.55
    has_values = len(doubles) > 5 and doubles[::2].any() and doubles[1::2].any()
    return FLOAT64 if has_values and not are_floats and _sensible_share(doubles) > 0.7 else FLOAT32


def _symbols(values: np.ndarray) -> np.ndarray:
    """0 to 15: the eighth of its window that each number lies in, and whether it is whole."""
    length = values.shape[1]
    step = length // (8 if length > 240 else 4) + 1
    edges = np.sort(values, axis=1)[:, step::step]
    ranks = np.array([np.searchsorted(*pair) for pair in zip(edges, values, strict=True)])
    return 2 * ranks + (values == np.rint(values))


def _information(sample: Sample) -> dict[int, tuple[float, float]]:
    """For each width: the G statistic of place against symbol beyond its expectation, and its deviation."""
    windows, length = sample.values.shape
    symbols = _symbols(sample.values) + 16 * np.arange(windows)[:, None]
    totals = np.bincount(symbols.ravel(), minlength=16 * windows)
    counts = np.arange(length + 1)
    n_log_n = counts * np.log(np.maximum(counts, 1))
    base = windows * n_log_n[length] - n_log_n[totals].sum()
    result = {}
    for width in WIDTHS:
        places = counts[:-1] % width
        cells = np.bincount((symbols * width + places).ravel())
        statistic = 2 * (n_log_n[cells].sum() - windows * n_log_n[np.bincount(places)].sum() + base)
        freedom = max(1, np.count_nonzero(totals) - windows) * (width - 1)
        result[width] = (statistic - freedom, np.sqrt(2 * freedom))
    return result


def _traits(sample: Sample, start: int, width: int) -> list[float] | None:
    """Of the three columns from `start`: the shares of whole numbers, of unit vectors, and from 0 to 1."""
    at = sample.places[:, :-2] % width == start
    triples = np.lib.stride_tricks.sliding_window_view(sample.values, 3, axis=1)[at].astype(np.float64)
    triples = triples[np.isfinite(triples).all(axis=1) & triples.any(axis=1)]
    if not len(triples):
        return None
    is_unit = np.abs((triples**2).sum(axis=1) - 1) < 0.01
    is_fraction = ((triples >= 0) & (triples <= 1)).all(axis=1)
    return [*(triples == np.rint(triples)).mean(axis=0), is_unit.mean(), is_fraction.mean() ** 8]


def _repeats(sample: Sample, narrow: int, wide: int) -> bool:
    """Whether a wide record is only several narrow ones, as where a scanner's beams take turns."""
    traits = [_traits(sample, start, wide) for start in range(0, wide, narrow)]
    known = [shares for shares in traits if shares]
    # Three empty columns after three others are a color or a normal that was never filled in.
    return (narrow > 3 or len(known) == len(traits)) and (not known or np.ptp(known, axis=0).max() < 0.6)


@np.errstate(all="ignore")
def evident_width(sample: Sample) -> int | None:
    """The width that the numbers show; None if they are too few, or all of one kind."""
    if sample.values.size < 2 * max(WIDTHS):
        return None
    information = _information(sample)
    shown = {
        width: excess
        for width, (excess, deviation) in information.items()
        if excess > _LEAST_DEVIATIONS * deviation
    }
    if not shown:
        return None
    best, deviation = information[max(shown, key=shown.__getitem__)]
    wide = min(width for width, excess in shown.items() if excess >= min(0.9 * best, best - 2 * deviation))
    while divisors := [width for width in shown if width < wide and wide % width == 0]:
        narrow = max(divisors, key=shown.__getitem__)
        if not _repeats(sample, narrow, wide) or (narrow == 3 and shown[narrow] < 0.6 * shown[wide]):
            break
        wide = narrow
    return wide
