"""A made-up drive down a street, as a spinning scanner on a car would see it."""

from typing import NamedTuple

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.geometry.rigid import compose, turn_about_z
from pointviewer.project.presets import SEMANTIC_KITTI

CAR, PERSON, ROAD, SIDEWALK, BUILDING, TREE, POLE = 10, 30, 40, 48, 50, 70, 80
_BRIGHTNESS = {CAR: 0.1, PERSON: 0.3, ROAD: 0.2, SIDEWALK: 0.35, BUILDING: 0.3, TREE: 0.45, POLE: 0.4}
CLASSES = SEMANTIC_KITTI.without(*SEMANTIC_KITTI.by_value.keys() - _BRIGHTNESS.keys())
FRAME_COUNT = 12
ONCOMING_CAR, WALKER = 1, 2  # the ids of what moves
_RANGE = 50


class _Solid(NamedTuple):
    value: int
    center: tuple[float, float, float]
    size: tuple[float, float, float]
    id: int = 0
    is_ball: bool = False


def drive_pose(frame: int) -> np.ndarray:
    """(4, 4), from the scanner into the world. It changes lanes a little."""
    yaw = 0.06 * np.sin(frame / 5)
    return compose(turn_about_z(yaw), np.array([0.8 * frame, -1.2 - 0.24 * np.cos(frame / 5), 1.8]))


def drive_frame(frame: int, beams: int = 48) -> PointCloud:
    """In the scanner's coordinates, with its true classes and object ids."""
    random, pose, solids = np.random.default_rng(frame), drive_pose(frame), _solids(frame)
    turn, rise = np.meshgrid(
        np.linspace(-np.pi, np.pi, 20 * beams, endpoint=False), np.radians(np.linspace(-22, 8, beams))
    )
    rays = np.array([np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)]).reshape(3, -1)
    directions = (pose[:3, :3] @ rays).astype(np.float32)
    ranges = np.array([_distances(solid, pose[:3, 3], directions, random) for solid in solids])
    hit, nearest = ranges.min(axis=0) < _RANGE, ranges.argmin(axis=0)
    traits = np.array([(solid.value, solid.id, _BRIGHTNESS[solid.value]) for solid in solids])
    values, ids, brightness = traits[nearest[hit]].T
    points = rays[:, hit] * random.normal(ranges.min(axis=0)[hit], 0.01)
    return PointCloud(
        points.T.astype(np.float32),
        labels=values.astype(np.int32),
        fields={"intensity": random.normal(brightness, 0.03).clip(0, 1).astype(np.float32)},
        instances=ids.astype(np.int32),
    )


def _solids(frame: int) -> list[_Solid]:
    x: float
    y: float
    solids = [_Solid(ROAD, (0, 0, -0.5), (300, 12, 1))]
    solids += [_Solid(SIDEWALK, (0, y, -0.35), (300, 6, 1)) for y in (-9, 9)]
    for place, x in enumerate(range(-28, 70, 14)):
        for y in (-14, 14):
            solids.append(_Solid(BUILDING, (x + y / 4, y + place % 3 * 0.7, 4), (12, 8, 8 + place % 2 * 4)))
    for x, y in ((-8, 7.2), (8, 7.2), (17, -7.2), (30, 7.2), (42, -7.2)):
        solids += [_Solid(TREE, (x, y, 1), (0.35, 0.35, 2.6)), _Solid(TREE, (x, y, 3.4), (3, 3, 3), 0, True)]
    solids += [_Solid(POLE, (x, y, 2.5), (0.2, 0.2, 5)) for x, y in ((3, -6.5), (20, 6.5), (33, -6.5))]
    parked = [(-6, -4.9), (7, -4.9), (13, 4.9), (22, -4.9), (28, -4.9), (37, 4.9)]
    for id_, (x, y) in [(ONCOMING_CAR, (24 - 0.9 * frame, 1.9)), *enumerate(parked, WALKER + 1)]:
        solids += [
            _Solid(CAR, (x, y, 0.55), (4.3, 1.8, 0.7), id_),
            _Solid(CAR, (x, y, 1.2), (2.3, 1.6, 0.6), id_),
        ]
    return [*solids, _Solid(PERSON, (10 + 0.15 * frame, -8.3, 1.05), (0.35, 0.5, 1.75), WALKER)]


@np.errstate(all="ignore")
def _distances(
    solid: _Solid, origin: np.ndarray, rays: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """(N,) along the rays (3, N) to the solid; infinite for those that miss it."""
    center, half = (solid.center - origin).astype(np.float32), np.array(solid.size, np.float32) / 2
    if solid.is_ball:
        along = center @ rays
        entry = along - np.sqrt(along**2 - center @ center + half[0] ** 2)
        # Beams reach some way into a crown.
        return np.where(entry > 0, entry + random.uniform(0, 0.6, len(entry)), np.inf)
    low, high = (center - half)[:, None] / rays, (center + half)[:, None] / rays
    entry, leaving = np.minimum(low, high).max(axis=0), np.maximum(low, high).min(axis=0)
    return np.where((entry > 0) & (entry <= leaving), entry, np.inf)
