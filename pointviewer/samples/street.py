"""A made-up street with parked cars, trees, lamps and people, to click objects in."""

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.project.classes import named_classes
from pointviewer.samples.solids import ball_points, box_points

CLASSES = named_classes("car", "person", "tree", "lamp", "road", "sidewalk", "building")
CAR, PERSON, TREE, LAMP, ROAD, SIDEWALK, BUILDING = CLASSES.values
_DENSITY = 110  # points a square meter
_CARS = [
    (4, -2.9, (180, 40, 40)),
    (9.4, -2.9, (215, 215, 220)),
    (17, -2.8, (40, 70, 150)),
    (12, 2.9, (45, 45, 50)),
    (24, 2.8, (200, 170, 50)),
]


def street() -> PointCloud:
    """In meters with z up, and with its true classes and object ids."""
    random = np.random.default_rng(0)
    parts: list[tuple[np.ndarray, tuple[int, int, int], int, int]] = []

    def box(center: tuple[float, ...], size: tuple[float, ...], density: float = _DENSITY) -> np.ndarray:
        return box_points(np.array(center), np.array(size), density, random, with_back=bool(size[1]))

    def add(value: int, *solids: tuple[np.ndarray, tuple[int, int, int]]) -> None:
        number = 1 + max((part[3] for part in parts), default=0) if value <= LAMP else 0
        parts.extend((points, color, value, number) for points, color in solids)

    road = box((15, 0, 0), (30, 8, 0))
    for x, y, paint in _CARS:
        road = road[np.abs((road[:, :2] - (x, y)) / (2, 0.8)).max(axis=1) > 1]
        body = box((x, y, 0.55), (4.3, 1.8, 0.65))
        wheels = [box((x + dx, y + dy, 0.2), (0.55, 0.2, 0.36)) for dx in (-1.3, 1.3) for dy in (-0.8, 0.8)]
        cabin = box((x - 0.2, y, 1.15), (2.2, 1.55, 0.55))
        is_roof = cabin[:, 2] > 1.42
        outer = body[np.abs((body[:, :2] - (x - 0.2, y)) / (1.1, 0.77)).max(axis=1) > 1]
        add(
            CAR,
            (outer, paint),
            (cabin[is_roof], paint),
            (cabin[~is_roof], (70, 90, 110)),
            (np.concatenate(wheels), (25, 25, 25)),
        )
    for x, y, coat in ((7, 5.6, (200, 90, 40)), (21.5, -5.4, (60, 140, 160))):
        head = np.add((x, y, 1.75), ball_points(0.12, 4 * _DENSITY, random))
        add(PERSON, (box((x, y, 0.88), (0.28, 0.45, 1.48), 3 * _DENSITY), coat), (head, (220, 180, 150)))
    for x, y in ((3, 4.9), (18.5, 4.9), (27, -4.9)):
        leaves = (x, y, 4.2) + ball_points(1.6, _DENSITY, random) * random.uniform(
            0.7, 1, (int(4 * np.pi * 1.6**2 * _DENSITY), 1)
        )
        add(TREE, (box((x, y, 1.6), (0.3, 0.3, 2.9), 2 * _DENSITY), (100, 75, 50)), (leaves, (70, 135, 60)))
    for x, y in ((10.5, 4.5), (27.5, 4.5), (13.3, -4.5)):
        pole = box((x, y, 2.6), (0.12, 0.12, 4.9), 4 * _DENSITY)
        add(
            LAMP,
            (pole, (120, 125, 130)),
            (box((x, 0.89 * y, 5.1), (0.25, 1.1, 0.12), 3 * _DENSITY), (235, 230, 200)),
        )
    is_line = (np.abs(road[:, 1]) < 0.1) & (road[:, 0] % 4 < 2)
    add(ROAD, (road[~is_line], (85, 85, 90)), (road[is_line], (235, 235, 235)))
    add(SIDEWALK, *((box((15, y, 0.06), (30, 3, 0.12)), (165, 160, 150)) for y in (-5.5, 5.5)))
    for x, height, plaster in ((5, 8, (205, 175, 140)), (15, 6.5, (175, 105, 85)), (25, 9, (200, 200, 190))):
        wall = box((x, 7, height / 2), (10, 0, height), _DENSITY / 1.5)
        is_window = (
            (wall[:, 0] % 2.5 > 0.7)
            & (wall[:, 0] % 2.5 < 1.8)
            & (wall[:, 2] % 3 > 1.1)
            & (wall[:, 2] % 3 < 2.5)
        )
        add(BUILDING, (wall[~is_window], plaster), (wall[is_window] + (0, 0.1, 0), (70, 90, 110)))
    points, colors, labels, ids = zip(*parts, strict=True)
    counts = list(map(len, points))
    shade = random.normal(1, 0.05, (sum(counts), 1))
    return PointCloud(
        (np.concatenate(points) + random.normal(0, 0.006, (sum(counts), 3))).astype(np.float32),
        np.clip(np.repeat(colors, counts, axis=0) * shade, 0, 255).astype(np.uint8),
        np.repeat(labels, counts),
        instances=np.repeat(ids, counts),
    )
