"""A made-up town as an aircraft scans it, in ASPRS codes."""

import numpy as np

from pointviewer.cloud import PointCloud

OTHER, GROUND, TREE, BUILDING, WIRE = 1, 2, 5, 6, 14
TILE_COUNT = 3
_TILE_SIDE = 60


def town(seed: int = 0, side: float = 60.0, density: float = 6.0) -> PointCloud:
    """Lots of 20 m, each with a house, a tree and a car."""
    random = np.random.default_rng(seed)
    places = random.uniform(0, side, (int(side**2 * density), 2))
    lots = (places // 20).astype(int) @ (1, 100)
    plans = random.random((lots.max() + 1, 4))[lots]
    x, y = (places % 20).T
    heights, labels = np.zeros(len(x)), np.full(len(x), GROUND)
    house = (abs(x - 7) < 4 + plans[:, 0]) & (abs(y - 8) < 4 + 2 * plans[:, 1])
    heights[house], labels[house] = (6 + 3 * plans[:, 2] - 0.6 * abs(x - 7))[house], BUILDING
    crown = 3.2**2 - (x - 16) ** 2 - (y - 5 - 4 * plans[:, 3]) ** 2
    leaf = (crown > 0) & (random.random(len(x)) < 0.75)
    heights[leaf], labels[leaf] = 7 + np.sqrt(crown[leaf]) * random.uniform(-0.8, 1, leaf.sum()), TREE
    car = (abs(x - 14) < 2.1) & (abs(y - 17) < 0.9)
    heights[car], labels[car] = np.where(abs(x[car] - 14) < 1.1, 1.45, 0.95), OTHER
    heights += 0.03 * places[:, 0] + random.normal(0, 0.02, len(x))
    corner = (500_000 + side * seed, 5_400_000, 300)
    return PointCloud(np.column_stack([places, heights]) + corner, labels=labels)


def town_tiles() -> list[PointCloud]:
    """Adjoining tiles from west to east, with a power line along one street."""
    length, random = TILE_COUNT * _TILE_SIDE, np.random.default_rng(0)
    whole = town(side=length, density=8)
    corner = whole.points.min(axis=0).round()
    along, wire = random.uniform(0, length, 12 * length), random.integers(3, size=12 * length)
    sag = 4 * (2 * along / length - 1) ** 2
    wires = np.column_stack([along, 36.4 + 0.6 * wire, 13 + 0.03 * along + sag + 1.2 * (wire == 1)])
    points = np.vstack([whole.points, corner + random.normal(wires, 0.02)])
    assert whole.labels is not None
    labels = np.append(whole.labels, np.full(len(wires), WIRE))
    column, row, _ = ((points - corner) // _TILE_SIDE).T
    masks = ((column == tile) & (row == 0) for tile in range(TILE_COUNT))
    return [PointCloud(points[inside], labels=labels[inside]) for inside in masks]
