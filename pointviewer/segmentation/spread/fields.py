"""Which of a file's fields Spread may learn from: measurements, never bookkeeping or earlier labels."""

import re

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud

MAX_FIELDS = 12
_RETURNS = re.compile(r"return_?(number|index|count|num)|(number|num)_?of_?returns")
_BRIGHTNESS = re.compile(r"intensity|reflect|remission|amplitude|infrared|^nir$|^i$")
_BOOKKEEPING = re.compile(
    r"class|label|semantic|segment|instance|object|cluster|categor|truth|predict|confidence"
    r"|time|stamp|index|order|source|user|flag|scan|ring|channel|wave_?packet|^t$|idx?$|^(row|col|column)$"
)
_MIN_MEASURED_VALUES = 32


def measured_fields(cloud: PointCloud) -> dict[str, np.ndarray]:
    """The (N,) fields that describe the surface that was hit, by name."""
    measured = {
        name: values
        for name, values in cloud.fields.items()
        if values.shape == (len(cloud),) and values.dtype.kind in "iuf" and _is_measured(name.lower(), values)
    }
    return dict(list(measured.items())[:MAX_FIELDS])


def measurements(
    colors: np.ndarray | None, fields: dict[str, np.ndarray], rows: np.ndarray, judged: int | None = None
) -> list[np.ndarray]:
    """One array for each field at `rows`, and color as brightness and two hues that a shadow leaves alone.

    Left out is what does not vary in the first `judged` rows, by default in all.
    """
    columns = [paging.take(values, rows) for values in fields.values()]
    if colors is not None:
        red, green, blue = paging.take(colors, rows).T.astype(np.float32)
        brightness = red + green + blue + 1
        columns += [brightness, green / brightness, (red - blue) / brightness]
    return [column for column in columns if (column[:judged] != column[0]).any()]


def _is_measured(name: str, values: np.ndarray) -> bool:
    if _RETURNS.search(name):
        return True
    if _BOOKKEEPING.search(name):
        return False
    if _BRIGHTNESS.search(name):
        return True
    # A name that says nothing: codes have few values or long runs of one, and counters hardly ever turn.
    pairs = np.linspace(0, len(values) - 2, np.clip(len(values) - 1, 0, 50_000), dtype=np.int64)
    these, following = paging.take(values, pairs), paging.take(values, pairs + 1)
    if len(np.unique(these)) < _MIN_MEASURED_VALUES:
        return False
    return bool(min(np.mean(following > these), np.mean(following < these)) > 0.2)
