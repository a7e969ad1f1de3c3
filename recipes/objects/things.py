"""Small things, which stand on tables, shelves and floors."""

from functools import cache
from pathlib import Path

import numpy as np
from solids import (
    Solid,
    beads,
    bounds,
    box,
    chance,
    cushion,
    cylinder,
    grounded,
    lathe,
    leaves,
    log_uniform,
    moved,
    owned,
    paint,
    pick,
    ring,
    rng,
    scaled,
    uniform,
)

import pointviewer as pv

shape_files: dict[str, list[Path]] = {}  # by category; filled by whoever makes scenes


@cache
def _shape(path: Path) -> tuple[np.ndarray, np.ndarray]:
    cloud = pv.read(path)
    points = cloud.points[:, [0, 2, 1]]
    points = (points - points.min(0)) / np.ptp(points[:, 2])
    points[:, :2] -= points[:, :2].max(0) / 2
    return points, cloud.labels


def modeled(category: str, height: float) -> Solid:
    """One of the part data set's shapes. A chair faces +Y."""
    points, parts = _shape(pick(*shape_files[category]))
    points = points * height * uniform(0.9, 1.1, 3)
    coats = paint(), paint()
    solid = beads(points[parts != 3], 0.02 * height, coats[0])
    solid += beads(points[parts == 3], 0.015 * height, pick(*coats))
    if category == "chair" and (parts == 1).any():
        x, y, _ = points[parts == 1].mean(0)
        return moved(solid, yaw=-np.pi / 2 - np.arctan2(y, x))
    return solid


def carton(size: float) -> Solid:
    width, depth, height = rng.permutation([1, uniform(0.45, 1), uniform(0.15, 0.8)]) * size
    coat = paint(0.75, 0.5, size * 0.5)
    solid = box((width, depth, height), coat)
    if chance(0.4):  # a face of another color
        solid += box((width, depth, size * 0.002), paint(0.75, 0.5, size * 0.5), (0, 0, height))
    return solid


def vessel(size: float) -> Solid:
    """A can, a mug, a bowl, a bottle or a vase."""
    coat, radius = paint(0.6, 0.6, size * 0.6), size * uniform(0.15, 0.35)
    kind = pick("can", "can", "mug", "mug", "bowl", "bottle", "vase")
    if kind == "can":
        height = size * uniform(0.4, 1)
        return cylinder(radius, height, coat) + cylinder(radius, size * 0.03, paint(), (0, 0, height))
    if kind == "bottle":
        radii = np.array([0, 1, 1, 0.35, 0.35, 0]) * radius * 0.7
        return lathe(radii, np.array([0, 0, uniform(0.5, 0.75), 0.85, 1, 1]) * size * 1.2, coat)
    if kind == "vase":
        radii = np.convolve(uniform(0.3, 1.5, 9), np.ones(3) / 3, "valid") * radius
        return lathe(radii, np.linspace(0, size, 7), coat)
    radius, height, foot = size * 0.26, size * uniform(0.45, 0.75), uniform(0.7, 1)
    if kind == "bowl":
        radius, height, foot = size * 0.5, size * uniform(0.12, 0.45), uniform(0.35, 0.6)
    radii, heights = np.array([0, foot, (foot + 2) / 3, 1]) * radius, np.array([0.03, 0.03, 0.5, 1]) * height
    solid = lathe(radii, heights, coat) + lathe(radii * 0.94, heights + 0.002, pick(coat, paint()))
    if kind == "mug" and chance(0.7):
        solid += moved(ring(height * 0.28, size * 0.035, coat), radius * 1.15, 0, height / 2)
    return solid


def bag(size: float) -> Solid:
    extent = rng.permutation([1, uniform(0.5, 1), uniform(0.3, 0.8)]) * size
    return cushion(extent, paint(0.4, 0.4, size), roundness=uniform(0.4, 1), lumps=size * uniform(0, 0.07))


def gadget(size: float) -> Solid:
    """A few shapes grown together: a toy, a tool or an appliance."""
    solid = pick(carton, bag, vessel)(size * 0.8)
    low, high = bounds(solid)
    for _ in range(rng.integers(1, 4)):
        limb = pick(carton, bag)(size * uniform(0.25, 0.6))
        for mesh in limb if chance(0.7) else ():
            mesh.paint = solid[0].paint
        solid += moved(limb, *uniform(low, high) * (1, 1, 0.8), yaw=pick(0, uniform(0, 6)))
    return solid


def plant(size: float) -> Solid:
    green = np.r_[uniform(0.5, 1.3) * np.array([0.2, 0.35, 0.12, 0.3, 0.45, 0.2]), 30, 0]
    pot = lathe((0, size * 0.12, size * 0.17, 0), (0, 0, size * 0.3, size * 0.3), paint())
    return pot + moved(leaves((size * 0.7, size * 0.7, size * 0.8), 120, size * 0.06, green), z=size * 0.27)


def lamp(size: float) -> Solid:
    coat, shade = paint(), min(size * uniform(0.2, 0.3), 0.22)
    solid = cylinder(shade * 0.6, 0.03, coat) + cylinder(uniform(0.015, 0.05), size - shade, coat)
    return solid + lathe((shade, shade * uniform(0.5, 1)), (size - 1.4 * shade, size), paint())


def small_thing(size: float) -> Solid:
    solid = pick(carton, carton, carton, vessel, vessel, bag, bag, gadget)(size)
    return owned(grounded(scaled(solid, uniform(0.9, 1.1, 3))))


def clutter(width: float, depth: float, at: tuple[float, float, float], density: float = 4) -> Solid:
    """Things on a surface whose middle is `at`; up to `density` a square meter."""
    solid: Solid = []
    for _ in range(rng.poisson(width * depth * density * uniform(0, 1.5))):
        size = min(log_uniform(0.12, 0.5), max(depth, 0.2))
        special = pick(plant, lamp, lambda height: modeled("vase", height * 0.7))
        thing = owned(special(uniform(0.3, 0.6))) if chance(0.12) else small_thing(size)
        x, y = uniform(-0.5, 0.5, 2) * np.maximum((width - size * 0.7, depth - size * 0.7), 0)
        solid += moved(thing, at[0] + x, at[1] + y, at[2], pick(0, uniform(0, 6)))
    return solid
