"""Colored scans of a made-up room, which share parts of it and lie in different poses."""

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.geometry.rigid import compose, move, turn_about_z
from pointviewer.samples.solids import ball_points, box_points

POINTS_PER_SQUARE_METER = 2600
NOISE = 0.002
_WOOD, _DARK_WOOD, _SOFA = (176, 128, 82), (104, 72, 48), (62, 110, 140)

# Center, size and color, in meters with z up. The floor and the two walls are boxes without thickness.
_BOXES = [
    ((2.5, 1.6, 0), (5, 3.2, 0), (190, 170, 140)),
    ((2.5, 3.2, 1.1), (5, 0, 2.2), (222, 218, 204)),
    ((0, 1.6, 1.1), (0, 3.2, 2.2), (196, 210, 200)),
    ((2.2, 2.75, 0.22), (1.7, 0.8, 0.44), _SOFA),
    ((2.2, 3.05, 0.66), (1.7, 0.24, 0.44), _SOFA),
    ((1.25, 2.75, 0.32), (0.2, 0.84, 0.64), _SOFA),
    ((3.15, 2.75, 0.32), (0.2, 0.84, 0.64), _SOFA),
    ((1.65, 2.84, 0.6), (0.38, 0.16, 0.32), (230, 180, 60)),
    ((2.4, 1.5, 0.45), (1.1, 0.62, 0.04), _WOOD),
    *[((x, y, 0.215), (0.06, 0.06, 0.43), _DARK_WOOD) for x in (1.92, 2.88) for y in (1.26, 1.74)],
    ((2.65, 1.45, 0.52), (0.3, 0.22, 0.1), (170, 50, 50)),
    ((2.6, 3.17, 1.55), (0.9, 0.06, 0.55), (200, 96, 70)),
    ((0.24, 1.5, 0.8), (0.46, 1.1, 1.6), _DARK_WOOD),
    ((4.4, 2.9, 0.45), (0.9, 0.5, 0.9), _WOOD),
    ((3.3, 0.6, 0.2), (0.42, 0.42, 0.4), (120, 70, 130)),
    ((3.62, 2.85, 0.17), (0.28, 0.28, 0.34), (180, 100, 70)),
    ((0.7, 2.8, 0.65), (0.04, 0.04, 1.3), (60, 60, 60)),
]
# Center, radius and color.
_BALLS = [
    ((3.62, 2.85, 0.62), 0.3, (70, 140, 70)),
    ((0.7, 2.8, 1.45), 0.2, (250, 236, 180)),
    ((1.55, 0.75, 0.24), 0.24, (220, 80, 70)),
    ((2.15, 1.58, 0.58), 0.11, (235, 235, 240)),
]


def room_pair() -> tuple[PointCloud, PointCloud]:
    """The source and the target. `room_truth()` maps the one into the other."""
    source, target = _scan(1, 1.1, 5.0), _scan(2, 0.0, 3.8)
    source.points = move(source.points, np.linalg.inv(room_truth()))
    return source, target


def room_site(count: int = 6) -> tuple[list[PointCloud], list[np.ndarray]]:
    """Scans that go around the room, each level and turned its own way, and the poses that put them back."""
    clouds, truths = [], []
    for number, heading in enumerate(np.linspace(0, 2 * np.pi, count, endpoint=False)):
        whole, place = (
            _scan(10 + number, 0.0, 5.0),
            np.array([2.4 + 1.5 * np.cos(heading), 1.9 + 0.45 * np.sin(heading), 1.4]),
        )
        seen = np.flatnonzero(np.linalg.norm((whole.points - place)[:, :2], axis=1) < 1.9)[::2]
        truths.append(compose(turn_about_z(2.4 * number), place))
        assert whole.colors is not None
        clouds.append(PointCloud(move(whole.points[seen], np.linalg.inv(truths[-1])), whole.colors[seen]))
    return clouds, truths


def room_truth() -> np.ndarray:
    """(4, 4): a turn about the vertical, a slight tilt, and a shift."""
    cos, sin = np.cos(0.2), np.sin(0.2)
    tilt = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
    return compose(turn_about_z(1.1) @ tilt, np.array([1.0, -2.5, -0.3]))


def _scan(seed: int, start: float, end: float) -> PointCloud:
    """The part of the room between two values of x."""
    random = np.random.default_rng(seed)
    parts = [
        (box_points(np.array(center), np.array(size), POINTS_PER_SQUARE_METER, random), color)
        for center, size, color in _BOXES
    ]
    parts += [
        (center + ball_points(radius, POINTS_PER_SQUARE_METER, random), color)
        for center, radius, color in _BALLS
    ]
    points = np.concatenate([part for part, _ in parts])
    colors = np.concatenate([np.tile(color, (len(part), 1)) for part, color in parts])
    x, y, z = points.T
    colors[(z == 0) & (np.hypot((x - 2.4) / 1.3, (y - 1.5) / 0.85) < 1)] = (150, 66, 60)  # a rug
    shade = 0.85 + 0.06 * z + random.normal(0, 0.015, len(z))
    seen = (start <= x) & (x <= end)
    points += random.normal(0, NOISE, points.shape)
    return PointCloud(points[seen], np.clip(colors * shade[:, None], 0, 255).astype(np.uint8)[seen])
