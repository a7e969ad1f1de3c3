"""A made-up town as an aircraft scans it, in ASPRS codes."""

import numpy as np

import pointviewer as pv

OTHER, GROUND, TREE, BUILDING = 1, 2, 5, 6


def town(seed=0, side=60.0, density=6.0):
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
    return pv.PointCloud(np.column_stack([places, heights]) + corner, labels=labels)


def iou(labels, truth, value):
    return np.sum((labels == value) & (truth == value)) / np.sum((labels == value) | (truth == value))
