"""Training examples, and the crops that are drawn from them, each time turned, scaled and thinned anew."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from pointviewer.geometry.voxels import first_rows
from pointviewer.segmentation.scenes.heights import REACH
from pointviewer.segmentation.scenes.network import inputs_of
from pointviewer.segmentation.scenes.pyramid import Level, pyramid_of
from pointviewer.segmentation.scenes.scene import COLOR, INTENSITY, RETURNS, Scene, spacing_of

CROP_POINTS = 10_000
# The points around a crop that count for its heights, as a multiple of its own.
_SURROUNDINGS = 5
_SPARSEST = 2.4  # meters between points


@dataclass(frozen=True)
class Variation:
    """How far crops may differ from their example. The defaults suit a model for more of the same data."""

    scale: float = 1.15
    tilt: float = 0.02  # radians
    hills: float = 0.0  # the steepest slope that is laid under a crop
    thinning: float = 2.0  # the most points of which one is kept
    missing: float = 0.1  # how often each measurement is withheld


@dataclass(eq=False)
class Example:
    """A scene with `targets` (M,), which are -1 where nothing is known. `weight` is how often it is drawn."""

    scene: Scene
    targets: np.ndarray
    weight: float = 1.0
    variation: Variation = Variation()

    @cached_property
    def spacing(self) -> float:
        return spacing_of(self.scene.points)

    @cached_property
    def rows_by_target(self) -> list[np.ndarray]:
        targets = np.unique(self.targets[self.targets >= 0])
        return [np.flatnonzero(self.targets == target).astype(np.int32) for target in targets]


def draw_crop(
    example: Example, voxel: float, random: np.random.Generator
) -> tuple[list[Level], np.ndarray, np.ndarray]:
    """A pyramid, its inputs and its targets, around a point whose class is known."""
    variation, points = example.variation, example.scene.points
    shares = np.sqrt([len(rows) for rows in example.rows_by_target])
    center = random.choice(example.rows_by_target[random.choice(len(shares), p=shares / shares.sum())])
    most = np.clip((_SPARSEST / max(example.spacing, voxel / 10)) ** 2, 1, variation.thinning)
    thinning = most ** random.random() if random.random() < 0.4 else 1
    scale = variation.scale ** random.uniform(-1, 1)
    unit = max(voxel, example.spacing * scale * thinning**0.5) * 1.15 ** random.uniform(-1, 1)

    east, north = (points[:, axis] - points[center, axis] for axis in (0, 1))
    distances = east**2 + north**2
    rows = np.flatnonzero(distances < (REACH * unit) ** 2)
    rows = _nearest(rows, distances[rows], int(_SURROUNDINGS * CROP_POINTS * thinning))
    rows = np.append(center, random.permutation(rows)[: int(len(rows) / thinning)])
    moved = _moved(points[rows] - points[center], scale, variation, random)
    kept = first_rows(moved, voxel)
    rows, scene = (
        rows[kept],
        Scene(moved[kept], _remeasured(example.scene.measured[rows[kept]], variation, random)),
    )
    inside = _nearest(np.arange(len(rows)), distances[rows], CROP_POINTS)
    return (
        pyramid_of(scene.points[inside], unit),
        inputs_of(scene, unit, inside),
        example.targets[rows[inside]],
    )


def _nearest(rows: np.ndarray, distances: np.ndarray, count: int) -> np.ndarray:
    return rows if len(rows) <= count else rows[np.sort(np.argpartition(distances, count)[:count])]


def _moved(points: np.ndarray, scale: float, variation: Variation, random: np.random.Generator) -> np.ndarray:
    angles = [random.uniform(0, 2 * np.pi), *random.normal(0, variation.tilt, 2)]
    stretch = scale * variation.scale ** (random.uniform(-1, 1, 3) * (0.4, 0.4, 1))
    points = points @ (Rotation.from_euler("zxy", angles).as_matrix() * stretch)
    if variation.hills and random.random() < 0.5:
        slope = variation.hills * random.random() ** 2
        for length in (random.uniform(10, 25), random.uniform(30, 100)):
            phases = points[:, :2] @ random.normal(0, 0.7, 2) / length + random.uniform(0, 2 * np.pi)
            points[:, 2] += slope * length * np.sin(phases) * (0.4 if length < 30 else 1)
    if random.random() < 0.3:
        points += random.standard_normal(points.shape, np.float32) * random.uniform(0, 0.02)
    return points + random.uniform(0, 10, 3)


def _remeasured(measured: np.ndarray, variation: Variation, random: np.random.Generator) -> np.ndarray:
    """As another sensor, on another day, might have measured it."""
    measured = measured.astype(np.float32)
    for group in (INTENSITY, COLOR):
        is_there, values = measured[:, group.start, None], measured[:, group.start + 1 : group.stop]
        spread = 0.15 + variation.missing / 2
        values *= np.exp(random.normal(0, spread))
        values += is_there * (
            random.normal(0, spread)
            + random.uniform(0, spread) * random.standard_normal((len(values), 1), np.float32)
        )
    for group in (INTENSITY, RETURNS, COLOR):
        if random.random() < variation.missing:
            measured[:, group] = 0
    return measured
