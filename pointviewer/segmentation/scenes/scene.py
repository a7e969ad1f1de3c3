"""A cloud as the scene network takes it: one point a voxel, in meters, with what the sensor measured."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from pointviewer.cloud import PointCloud
from pointviewer.geometry.level import axis_vector
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.neighbors import kd_tree, nearest
from pointviewer.geometry.sampling import finite_chunks
from pointviewer.geometry.voxels import cell_keys
from pointviewer.progress import Progress, in_chunks, silent

# The columns of `Scene.measured`. Each group begins with a 1, and is all zeros where the file lacks it.
INTENSITY, RETURNS, COLOR = slice(0, 3), slice(3, 6), slice(6, 10)
MEASURED = COLOR.stop
_INTENSITY_NAME = re.compile(r"intensity|reflect|remission|amplitude|^i$")
_RETURN_NAME = re.compile(r"return_?(number|index|num)$")
_RETURN_COUNT_NAME = re.compile(r"(number|num)_?of_?returns|return_?count")
_SAMPLED = 20_000


@dataclass(eq=False)
class Scene:
    """`points` (M, 3) in meters with Z up, and `measured` (M, MEASURED) float16."""

    points: np.ndarray
    measured: np.ndarray

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: np.ndarray) -> "Scene":
        return Scene(self.points[rows], self.measured[rows])


def turn_upright(up: str | None) -> np.ndarray:
    """(3, 3) that takes row vectors to a frame in which this axis, such as "+y", is Z."""
    return Rotation.align_vectors([0, 0, 1], axis_vector(up or "+z"))[0].as_matrix().T


def scene_of(
    cloud: PointCloud, voxel: float, turn: np.ndarray | None = None, progress: Progress = silent
) -> tuple[Scene, np.ndarray, np.ndarray]:
    """The scene, the row (M,) of each of its points, and for each row (N,) its voxel, or -1 if not finite.

    `turn` (3, 3) takes row vectors to a frame in which Z is up.
    """
    to_meters = np.diag(meters_per_unit(cloud)) @ (np.eye(3) if turn is None else turn)

    def keyed() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows, points in finite_chunks(cloud.points, lambda *_: progress("Sampling", 0)):
            yield rows, cell_keys(points @ to_meters, voxel)

    firsts = [(np.empty(0, np.intp), np.empty(0, np.int64))]
    for rows, keys in keyed():
        keys, first = np.unique(keys, return_index=True)
        firsts.append((rows[first], keys))
    rows, keys = map(np.concatenate, zip(*firsts, strict=True))
    keys, first = np.unique(keys, return_index=True)
    voxels = np.full(len(cloud), -1, np.int32)
    for finite, wanted in keyed():
        voxels[finite] = np.searchsorted(keys, wanted)
    rows = rows[first]
    return Scene(cloud.points[rows] @ to_meters, measured_at(cloud, rows)), rows, voxels


def spacing_of(points: np.ndarray) -> float:
    """The side of the square that a typical one of the points has to itself, seen from above."""
    if len(points) > 10 * _SAMPLED:  # whole patches, since thinning would change the answer
        side = (
            np.ptp(np.percentile(points[:: len(points) // _SAMPLED, :2], [5, 95], axis=0), axis=0).max() / 40
        )
        if len(patches := points[cell_keys(points[:, :2], side or 1) % (len(points) // (5 * _SAMPLED)) == 0]):
            points = patches
    flat = points[:, :2]
    distances, _ = nearest(kd_tree(flat), flat[:: len(flat) // 2000 + 1], 13)
    return float(np.median(distances[:, -1])) / 2


def measured_at(cloud: PointCloud, rows: np.ndarray) -> np.ndarray:
    """(R, MEASURED) of these rows."""
    measured = np.zeros((len(rows), MEASURED), np.float16)
    sample = rows[:: len(rows) // _SAMPLED + 1]
    intensity, number, count = (
        _field(cloud, name) for name in (_INTENSITY_NAME, _RETURN_NAME, _RETURN_COUNT_NAME)
    )
    # Each sensor has a scale of its own, so only a value's place among the others says anything.
    marks = np.sort(np.nan_to_num(intensity[sample].astype(float))) if intensity is not None else np.empty(0)
    low, high = np.quantile(marks, [0.01, 0.9]) if len(marks) else (0, 0)
    has_returns = number is not None and count is not None and (count[sample] > 1).any()
    has_color = cloud.colors is not None and (cloud.colors[sample] != cloud.colors[sample[:1]]).any()
    for chunk in in_chunks(len(rows)):
        these, out = rows[chunk], measured[chunk]
        if intensity is not None and high > low:
            values = np.nan_to_num(intensity[these].astype(float)).clip(low, low + 3 * (high - low))
            ranks = np.searchsorted(marks, values) / len(marks)
            out[:, INTENSITY] = _flagged(3 * ranks - 1.5, 3 * (values - low) / (high - low) - 2)
        if number is not None and count is not None and has_returns:
            out[:, RETURNS] = _flagged(2 * (number[these] < count[these]), 2 * (number[these] > 1))
        if cloud.colors is not None and has_color:
            red, green, blue = cloud.colors[these].T.astype(np.float32)
            light = red + green + blue + 30
            hues = 15 * (green - (red + blue) / 2) / light, 10 * (red - blue) / light
            out[:, COLOR] = _flagged(light / 200 - 2, *np.tanh(hues))
    return measured


def is_measured(field: str) -> bool:
    """Whether the network reads a field of this name."""
    return any(name.search(field.lower()) for name in (_INTENSITY_NAME, _RETURN_NAME, _RETURN_COUNT_NAME))


def _flagged(*columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(columns[0])), *columns])


def _field(cloud: PointCloud, pattern: re.Pattern) -> np.ndarray | None:
    named = (np.asarray(values) for name, values in cloud.fields.items() if pattern.search(name.lower()))
    return next(
        (values for values in named if values.shape == (len(cloud),) and values.dtype.kind in "iuf"), None
    )
