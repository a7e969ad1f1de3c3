"""A cloud as the scene network takes it: one point a voxel, in meters, with what the sensor measured."""

import re
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.geometry.cells import occupied_cells
from pointviewer.geometry.level import axis_vector
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.neighbors import kd_tree, nearest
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

    cells = occupied_cells(cloud.points, lambda points: points @ to_meters, voxel, progress=progress)
    return Scene(cells.points, measured_at(cloud, cells.rows)), cells.rows, cells.owner


def spacing_of(points: np.ndarray) -> float:
    """The side of the square that a typical one of the points has to itself, seen from above.

    Of many points it looks at some runs, since thinning would change the answer. So neighbors have to be
    stored together, as in a scene.
    """
    runs, distances = [points], []
    if len(points) > 10 * _SAMPLED:
        starts = np.linspace(0, len(points) - _SAMPLED, min(len(points) // (2 * _SAMPLED), 64), dtype=int)
        runs = [points[start : start + _SAMPLED] for start in starts]
    for run in runs:
        probes = run[:: len(runs) * len(run) // 2000 + 1, :2]
        distances.append(nearest(kd_tree(run[:, :2]), probes, 13)[0][:, -1])
    return float(np.median(np.concatenate(distances))) / 2


def measured_at(cloud: PointCloud, rows: np.ndarray) -> np.ndarray:
    """(R, MEASURED) of these rows."""
    measured = paging.zeros((len(rows), MEASURED), np.float16, long=paging.is_paged(rows))
    sample = paging.every(rows, len(rows) // _SAMPLED + 1)
    intensity, number, count = (
        _field(cloud, name) for name in (_INTENSITY_NAME, _RETURN_NAME, _RETURN_COUNT_NAME)
    )
    # Each sensor has a scale of its own, so only a value's place among the others says anything.
    marks = np.empty(0) if intensity is None else np.sort(_floats_at(intensity, sample))
    low, high = np.quantile(marks, [0.01, 0.9]) if len(marks) else (0, 0)
    has_returns = number is not None and count is not None and (paging.take(count, sample) > 1).any()
    has_color = cloud.colors is not None and np.diff(paging.take(cloud.colors, sample), axis=0).any()
    for chunk in in_chunks(len(rows)):
        these, out = rows[chunk], measured[chunk]
        if intensity is not None and high > low:
            values = _floats_at(intensity, these).clip(low, low + 3 * (high - low))
            ranks = np.searchsorted(marks, values) / len(marks)
            out[:, INTENSITY] = _flagged(3 * ranks - 1.5, 3 * (values - low) / (high - low) - 2)
        if number is not None and count is not None and has_returns:
            numbers = paging.take(number, these)
            out[:, RETURNS] = _flagged(2 * (numbers < paging.take(count, these)), 2 * (numbers > 1))
        if cloud.colors is not None and has_color:
            red, green, blue = paging.take(cloud.colors, these).T.astype(np.float32)
            light = red + green + blue + 30
            hues = 15 * (green - (red + blue) / 2) / light, 10 * (red - blue) / light
            out[:, COLOR] = _flagged(light / 200 - 2, *np.tanh(hues))
    return measured


def is_measured(field: str) -> bool:
    """Whether the network reads a field of this name."""
    return any(name.search(field.lower()) for name in (_INTENSITY_NAME, _RETURN_NAME, _RETURN_COUNT_NAME))


def measured_part(cloud: PointCloud, rows: np.ndarray, points: np.ndarray) -> PointCloud:
    """A cloud of these `points`, with all that a scene model reads of these `rows`."""
    fields = {
        name: paging.take(np.asarray(values), rows)
        for name, values in cloud.fields.items()
        if np.shape(values) == (len(cloud),) and is_measured(name)
    }
    return PointCloud(
        points, None if cloud.colors is None else paging.take(cloud.colors, rows), fields=fields
    )


def _floats_at(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.nan_to_num(paging.take(values, rows).astype(float))


def _flagged(*columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(columns[0])), *columns])


def _field(cloud: PointCloud, pattern: re.Pattern) -> np.ndarray | None:
    named = (np.asarray(values) for name, values in cloud.fields.items() if pattern.search(name.lower()))
    return next(
        (values for values in named if values.shape == (len(cloud),) and values.dtype.kind in "iuf"), None
    )
