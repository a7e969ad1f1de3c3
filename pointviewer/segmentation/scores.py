"""Accuracy and intersection over union, all from 0 to 1, and the simulated user whose clicks are scored."""

from collections.abc import Sequence

import numpy as np

from pointviewer.geometry.neighbors import kd_tree
from pointviewer.progress import in_chunks


def class_indices(labels: np.ndarray, values: Sequence[int]) -> np.ndarray:
    """Each label's place in `values`, or -1 where it has none."""
    if not len(values):
        return np.full(len(labels), -1)
    order = np.argsort(values)
    ascending = np.asarray(values)[order]
    places = np.searchsorted(ascending, labels).clip(max=len(values) - 1)
    return np.where(ascending[places] == labels, order[places], -1)


def confusion(
    truth: np.ndarray, predicted: np.ndarray, values: Sequence[int], among: np.ndarray | None = None
) -> np.ndarray:
    """(K, K) int64 counts; rows are the truth. It counts the points `among` with labels in `values`."""
    size = len(values)
    counts = np.zeros(size * size, np.int64)
    for chunk in in_chunks(len(truth)):
        rows, columns = class_indices(truth[chunk], values), class_indices(predicted[chunk], values)
        counted = (rows >= 0) & (columns >= 0) & (True if among is None else among[chunk])
        counts += np.bincount((rows * size + columns)[counted], minlength=size * size)
    return counts.reshape(size, size)


def accuracy(matrix: np.ndarray) -> float:
    return float(np.trace(matrix) / max(1, matrix.sum()))


def part_ious(matrix: np.ndarray) -> np.ndarray:
    """(K,); a part that is absent from both truth and prediction scores 1."""
    shared = np.diag(matrix)
    union = matrix.sum(axis=0) + matrix.sum(axis=1) - shared
    return np.where(union > 0, shared / np.maximum(union, 1), 1.0)


def class_ious(matrix: np.ndarray) -> np.ndarray:
    """(K,) as scenes are scored: NaN for a class that the truth lacks."""
    return np.where(matrix.any(axis=1), part_ious(matrix), np.nan)


def shape_iou(matrix: np.ndarray) -> float:
    """The mean over the parts; 0 where no point was counted."""
    return float(part_ious(matrix).mean()) if matrix.any() else 0.0


def scene_iou(matrix: np.ndarray) -> float:
    """The mean over the classes that the truth has; 0 where no point was counted."""
    return float(np.nanmean(class_ious(matrix))) if matrix.any() else 0.0


def next_click(points: np.ndarray, is_right: np.ndarray) -> int | None:
    """Of finite points, the wrong one that lies farthest from any right one; None if all are right."""
    wrong = np.flatnonzero(~is_right)
    if not len(wrong):
        return None
    if not is_right.any():
        return int(wrong[0])
    return int(wrong[kd_tree(points[is_right]).query(points[wrong])[0].argmax()])
