"""Telling an unnamed column of labels from intensities and ring numbers, and remembering the answer.

benchmarks/guessing.py tries the rules on labeled scans.
"""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.formats.chunks import chunks, fits, is_scalar
from pointviewer.formats.datasets.layouts import place_of
from pointviewer.formats.safe_write import write_json
from pointviewer.geometry.sampling import are_placed
from pointviewer.user_folders import user_folder

MAX_CLASSES = 64
_LEAST_AGREEMENT = 0.5  # with the nearest neighbor: 0 is chance, and 1 is always
_SAMPLE_ROWS, _PROBES = 20_000, 160


def _sample(points: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
    # At random, since an even step could fall on one beam of a scanner.
    count = len(points)
    draw = np.random.default_rng(0).choice(count, min(count, _SAMPLE_ROWS), replace=False)
    sample = paging.take(points, draw)
    usable = draw[are_placed(sample) & sample.any(axis=1)]
    return [paging.take(values, usable) for values in (points, *columns)]


def _are_whole(values: np.ndarray) -> bool:
    return is_scalar(values) and fits(values[:1000], np.int64) and fits(values, np.int64)


def _nearest_ranks(points: np.ndarray, ranks: np.ndarray, of_other_rank: bool = False) -> np.ndarray:
    """For each of the first points: the rank of its nearest neighbor. A tree would take longer to build."""
    centered = (points - np.median(points[:_PROBES], axis=0)).T.astype(np.float32, order="C")
    squares, nearest = (centered**2).sum(axis=0), []
    for index, probe in enumerate(centered.T[:_PROBES]):
        distances = squares - (2 * probe) @ centered
        distances[ranks == ranks[index] if of_other_rank else index] = np.inf
        nearest.append(distances.argmin())
    return ranks[nearest]


def _spread_within(values: np.ndarray, ranks: np.ndarray) -> float:
    """The share of the values' variance that is left once their rank is known."""
    means = np.bincount(ranks, values) / np.bincount(ranks)
    return float(np.var(values - means[ranks]) / (np.var(values) or np.inf))


def _are_beams(points: np.ndarray, ranks: np.ndarray) -> bool:
    """Each of a scanner's beams keeps its angle of elevation, and not its height."""
    elevation = np.arctan2(points[:, 2], np.hypot(points[:, 0], points[:, 1]))
    return _spread_within(elevation, ranks) < min(0.02, _spread_within(points[:, 2], ranks) / 2)


def holds_labels(points: np.ndarray, values: np.ndarray) -> bool:
    """Whether these are few whole numbers that form patches."""
    if not _are_whole(values) or len(np.unique(values[:2000])) > MAX_CLASSES:
        return False
    points, values = _sample(points, values)
    _, ranks, counts = np.unique(values, return_inverse=True, return_counts=True)
    if not 2 <= len(counts) <= min(MAX_CLASSES, len(values) / 5):
        return False
    # Rare values are probed as often as common ones, or a cloud of nearly one class would say nothing.
    order = np.argsort(np.random.default_rng(0).random(len(ranks)) * np.maximum(counts[ranks], 100))
    points, ranks = points[order], ranks[order]
    own = ranks[:_PROBES]
    chance = np.mean(counts[own]) / len(ranks)
    if np.mean(_nearest_ranks(points, ranks) == own) - chance < _LEAST_AGREEMENT * (1 - chance):
        return False
    # Next to a measured value, such as a ring or a smooth intensity, lies the next higher or lower one.
    if len(counts) >= 12 and np.mean(np.abs(_nearest_ranks(points, ranks, True) - own) == 1) > 0.8:
        return False
    return len(counts) < 4 or not _are_beams(points, ranks)


def holds_objects_of(points: np.ndarray, ids: np.ndarray, labels: np.ndarray) -> bool:
    """Whether `labels` are labels, and `ids` part them further into objects that each have one class."""
    if not (_are_whole(ids) and _are_whole(labels)):
        return False
    _, id_sample, label_sample = _sample(points, ids, labels)
    pairs = np.unique(np.column_stack([id_sample, label_sample])[id_sample > 0], axis=0)
    objects = len(np.unique(pairs[:, 0]))
    return 1 < objects == len(pairs) < len(id_sample) / 5 and holds_labels(points, labels)


def _note_paths(path: Path, points: np.ndarray, labels: np.ndarray) -> list[Path]:
    """Named after the content, so that one is found for a renamed file and, by this user, for a copy."""
    total = np.sum([labels[rows].sum(dtype=np.int64) for rows in chunks(len(labels))], dtype=np.int64)
    sample = np.append(paging.every(labels, len(labels) // 4096 + 1), total).astype(np.int64)
    with np.errstate(over="ignore"):
        name = hashlib.sha256(points[:8].astype(np.float32).tobytes() + sample.tobytes()).hexdigest()[:32]
    return [place_of(path.parent).side_folder / "columns" / name, user_folder("columns") / name]


def remember(path: Path, points: np.ndarray, labels: np.ndarray) -> None:
    """Edits can leave a column that no longer looks like labels, and it must still be read as them."""
    beside, users = _note_paths(path, points, labels)
    write_json(beside, {"file": path.name})
    with suppress(PointViewerError):
        write_json(users, {})


def label_columns(points: np.ndarray, last: Sequence[np.ndarray], path: Path) -> list[str]:
    """The names of those of a file's last one or two columns that are labels and object ids."""
    for count in range(len(last), 0, -1):
        if all(map(_are_whole, last[-count:])) and any(
            map(os.path.isfile, _note_paths(path, points, last[-count]))
        ):
            return ["label", "instance"][:count]
    if len(last) == 2 and holds_objects_of(points, last[1], last[0]):
        return ["label", "instance"]
    return ["label"] if holds_labels(points, last[-1]) else []
