"""What the columns are that a file does not name, judged by their values."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.formats.chunks import fits, is_scalar
from pointviewer.formats.label_columns import label_columns
from pointviewer.formats.roles import AXES, CHANNELS, NORMAL, unnamed


def guessed_names(values: Sequence[np.ndarray], scanner_style: bool = False) -> list[str | None]:
    """Names for the unnamed columns that follow x, y and z; None for a plain field.

    `scanner_style` says that the file has a count line, and so by custom its intensity before its color.
    """
    names: list[str | None] = []
    while rest := values[len(names) :]:
        is_color = "red" not in names and _color_kind(rest[:3]) is not None
        if "nx" not in names and _is_normal(rest[:3]) and not (scanner_style and _are_bytes(rest[:3])):
            names += NORMAL
        elif is_color and not _intensity_leads(rest, scanner_style):
            names += CHANNELS
        elif names[-1:] == ["nz"] and is_scalar(rest[0]) and fits(rest[0], np.int64):
            names.append("label")
        else:
            names.append(None)
    if names[:1] == [None] and is_scalar(values[0]) and (scanner_style or names[1:2] == ["red"]):
        names[0] = "intensity"
    return names


def name_label_columns(
    names: list[str | None], points: np.ndarray, values: Sequence[np.ndarray], path: Path
) -> bool:
    """Fill in the last of the guessed `names`, if they are labels and perhaps object ids."""
    if names[-1:] != [None] or "label" in names:
        return False
    found = label_columns(points, values[-2 if names[-2:] == [None, None] else -1 :], path)
    names[len(names) - len(found) :] = found
    return bool(found)


def _sample(columns: Sequence[np.ndarray]) -> np.ndarray:
    step = len(columns[0]) // 50_000 + 1
    return np.column_stack([paging.every(column, step) for column in columns]).astype(np.float64)


def _three_numbers(columns: Sequence[np.ndarray]) -> bool:
    return len(columns) == 3 and len(columns[0]) > 0 and all(map(is_scalar, columns))


def _are_bytes(columns: Sequence[np.ndarray]) -> bool:
    return all(fits(column, np.uint8) for column in columns)


def _color_kind(columns: Sequence[np.ndarray]) -> str | None:
    """How three columns spell a color, if they could be one."""
    if not _three_numbers(columns):
        return None
    if _are_bytes(columns):
        return "bytes"
    sample = _sample(columns)
    if not np.all((sample >= 0) & (sample <= 65535)):
        return None
    brightest = np.array([paging.extremes(column)[1] for column in columns])
    if brightest.max() <= 1.001:
        return "unit"
    # Anything may lie between 0 and 255, or 65535; the channels of a color at least have one scale.
    has_fractions, one_scale = (sample % 1 != 0).any(axis=0), brightest.min() > 0.3 * brightest.max()
    if one_scale and has_fractions.all() and 32 < brightest.max() <= 255.001:
        return "fractions"
    if one_scale and not has_fractions.any() and len(sample) > 20 and sample.std(axis=0).all():
        in_steps = any(not (sample % step).any() for step in (256, 257))
        return "16 bits" if in_steps or np.corrcoef(sample.T).min() > 0.5 else None
    return None


def _is_normal(columns: Sequence[np.ndarray]) -> bool:
    if not _three_numbers(columns):
        return False
    with np.errstate(over="ignore"):
        lengths = np.hypot.reduce(_sample(columns), axis=1)
    # Tools write zeros or NaN where they could not estimate a normal.
    estimated = lengths[lengths > 0]
    return 2 * len(estimated) > len(lengths) and np.mean(np.abs(estimated - 1) < 0.02) > 0.98


def _intensity_leads(columns: Sequence[np.ndarray], scanner_style: bool) -> bool:
    """Of four columns that could each be a color channel, whether the first is the odd one out."""
    if not _color_kind(columns[1:4]) or _is_normal(columns[3:6]):
        return False
    first_is_byte, second_is_byte, _, last_is_byte = (fits(column, np.uint8) for column in columns[:4])
    if first_is_byte != last_is_byte:
        return last_is_byte == second_is_byte
    sample = _sample(columns[:4])
    varies = sample.std(axis=0) > 0
    if varies[1] and varies[2] and varies[0] != varies[3]:
        return not varies[0]
    if varies.all():
        # The channels of real colors rise and fall together.
        likeness = np.corrcoef(sample.T)
        lead = likeness[3, 1:3].mean() - likeness[0, 1:3].mean()
        if abs(lead) > max(0.1, 3 / np.sqrt(len(sample))):
            return lead > 0
    return scanner_style


def numbers_the_points(first: Sequence[object], following: Sequence[np.ndarray]) -> bool:
    """Whether a first column of whole numbers or names is a survey's point numbers rather than x."""
    with np.errstate(invalid="ignore"):
        have_fractions = all((column % 1 > 0).any() for column in following[:2])
    return len(first) > 2 and len(set(first)) > 0.9 * len(first) and have_fractions


def reads_back(
    points: np.ndarray,
    names: Sequence[str],
    values: Sequence[np.ndarray],
    scanner_style: bool = False,
    path: Path | None = None,
) -> bool:
    """Whether the rules for unnamed columns would give these columns their names again.

    `path` is the file's, or None if a label file keeps any column from being taken for labels.
    """
    guessed = guessed_names(values[3:], scanner_style)
    if path:
        name_label_columns(guessed, points, values[3:], path)
    return list(names) == [*AXES, *(guess or unnamed(index) for index, guess in enumerate(guessed, 3))]
