"""Simulated streets as scanners on cars see them, and real frames mixed anew. SemanticKITTI's classes."""

import numpy as np
from aerial import COAT, Rays, classed, crown, tree
from outdoors import house, person, pole, vehicle
from solids import (
    Floor,
    Solid,
    bounds,
    box,
    chance,
    cylinder,
    log_uniform,
    moved,
    pick,
    ripples,
    rng,
    sheet,
    uniform,
)

import pointviewer as pv

CAR, PERSON, ROAD, SIDEWALK, BUILDING, FENCE, VEGETATION, TERRAIN, POLE = 10, 30, 40, 48, 50, 51, 70, 72, 80
# Rough brightness in the near infrared, from 0 to 1.
_SHINE = {CAR: 0.12, PERSON: 0.22, ROAD: 0.22, SIDEWALK: 0.29, VEGETATION: 0.33, TERRAIN: 0.36}


def _strip(
    start: float, end: float, near: float, far: float, levels: tuple[float, float], value: int
) -> Solid:
    """Ground along X, with a riser at its near edge."""
    across = np.linspace(near, far, 12 if value == TERRAIN else 2)
    x, y = np.meshgrid(np.linspace(start, end, 9), np.r_[near - 0.02, across])
    grid = np.stack([x, y, np.interp(y, (near, far), levels)], -1)
    if value == TERRAIN:
        grid[2:-1, :, 2] += uniform(0, 0.08) * ripples(grid[2:-1], 4)[..., 0]
    grid[0, :, 2] -= 0.4
    return classed(sheet(grid, COAT), value)


def _boundary(kind: str, length: float) -> Solid:
    """Along X, about the origin."""
    height = uniform(0.7, 2.2)
    if kind == "hedge":
        size = (length, uniform(0.7, 2), height * 1.3)
        leaves = crown(size, 2500)
        if chance(0.5):  # clipped
            leaves = [*box((length, size[1] * 0.7, height * 0.9), COAT), *leaves]
        return classed(leaves, VEGETATION)
    if kind == "wall":
        return classed(box((length, uniform(0.05, 0.35), height), COAT), FENCE)
    if kind == "rail":
        solid, step, post = box((length, 0.08, 0.32), COAT, (0, 0, 0.43)), pick(2, 4), (0.1, 0.08, 0.7)
    else:
        step = log_uniform(0.1, 0.3)
        solid, post = (
            box((length, 0.25, pick(0.05, uniform(0.2, 0.7))), COAT),
            (step * uniform(0.2, 0.8), 0.03, height),
        )
        solid += box((length, 0.04, 0.06), COAT, (0, 0, height * 0.85))
    for x in np.arange(-length / 2, length / 2, step):
        solid += box(post, COAT, (x, 0, 0))
    return classed(solid, FENCE)


def _building() -> Solid:
    """With its front on the X axis."""
    solid = house() if chance(0.6) else box((uniform(10, 30), 12, uniform(5, 16)), COAT, (0, 0, -1))
    low, high = bounds(solid)
    solid = moved(solid, 0, -low[1])
    for _ in range(rng.integers(14)):  # sills, porches and balconies
        size = (uniform(0.8, 3), pick(0.8, 0.9, uniform(1, 3)), pick(0.15, uniform(0.8, 2.2)))
        solid += box(size, COAT, (uniform(low[0], high[0]) * 0.8, 0.3, uniform(0, 0.7) * high[2]))
    return classed(solid, BUILDING)


def _side(curb: float, is_town: bool, floor: Floor, yaw: float) -> Solid:
    """All that lies beside the road, on the side of positive Y."""
    solid, things, start = [], [], -60.0
    walk, verge, rise = uniform(1.2, 4.5), uniform(0.8, 3.5), uniform(0.04, 0.16)
    plans = [((SIDEWALK, walk),)] * 3 + [
        ((TERRAIN, verge), (SIDEWALK, walk)),
        ((SIDEWALK, walk), (TERRAIN, verge)),
    ]
    usual = pick(*plans) if is_town else pick(((TERRAIN, verge),), *plans[2:])
    boundaries = [
        pick("wall", "pickets", "hedge", "hedge", None, None)
        if is_town
        else pick("rail", "hedge", "wall", None, None)
        for _ in range(3)
    ]
    while start < 60:
        end = start + uniform(8, 24)
        if is_town and chance(0.08):  # a side street
            solid += _strip(start, start + 7, curb, curb + 50, (0, 0), ROAD)
            start += 7
            continue
        near, level, middle = curb, rise * pick(1, 1, 1, 0.3), (start + end) / 2
        for value, width in usual if chance(0.8) else pick(*plans):
            solid += _strip(start, end, near, near + width, (level, level + 0.025 * width), value)
            near, level = near + width, level + 0.025 * width + rng.normal(0, 0.015)
        if kind := pick(*boundaries):
            solid += moved(_boundary(kind, (end - start) * uniform(0.7, 1)), middle, near + 0.1, level - 0.05)
            if kind != "hedge" and chance(0.4):
                solid += moved(
                    _boundary("hedge", (end - start) * 0.8), middle, near + uniform(0.7, 1.6), level
                )
        slope = pick(0, rng.normal(0, 0.02 if is_town else 0.15))
        solid += _strip(
            start,
            end,
            near,
            near + 45,
            (level, level + 45 * slope),
            pick(TERRAIN, TERRAIN, TERRAIN, SIDEWALK if is_town else TERRAIN),
        )
        setback = pick(0, uniform(1, 12)) if kind is None else uniform(2, 12)
        if has_house := chance(0.8 if is_town else 0.1):
            solid += moved(_building(), middle, near + setback, level + setback * slope)
        for _ in range(rng.integers(5 if is_town else 10)):
            depth = uniform(-1, setback if has_house else 25)
            plant = pick(tree(uniform(2.5, 9), 1800), crown((*uniform(1, 5, 2), uniform(0.8, 4)), 1200))
            solid += moved(
                classed(plant, VEGETATION), uniform(start, end), near + depth + 1, level + depth * slope - 0.2
            )
        for _ in range(rng.integers(4)):
            post = cylinder(uniform(0.03, 0.07), uniform(0.8, 3), COAT)
            thing = pick(
                classed(pole(), POLE), classed(pole(), POLE), classed(post, POLE), classed(person(), PERSON)
            )
            things.append(moved(thing, uniform(start, end), uniform(curb + 0.2, near), rise, uniform(0, 6)))
        start = end
    x, angle, y = -45.0, pick(0, 0, 0, np.pi / 2), curb + pick(-1, -1, 0, 1.2)
    while x < 45:
        things.append(
            moved(
                classed(vehicle(), CAR), x, y if chance(0.8) else uniform(0, curb), 0, angle + pick(0, np.pi)
            )
        )
        x += 3 + 2.5 * (angle == 0) + pick(uniform(0, 1), uniform(1, 30))
    standing = (moved(thing, yaw=yaw) for thing in things)
    return moved(solid, yaw=yaw) + [mesh for thing in standing if floor.claim(thing) for mesh in thing]


def street_scan() -> pv.PointCloud:
    floor, is_town, curbs = Floor(), chance(0.75), [log_uniform(1.8, 9), log_uniform(1.8, 9)]
    floor.claim(box((7, 2.4, 1), COAT))
    x, y = np.meshgrid(np.linspace(-70, 70, 60), np.linspace(-curbs[1] - 0.1, curbs[0] + 0.1, 9))
    camber = uniform(0, 0.02) * (y + curbs[1]) * (curbs[0] - y) / sum(curbs) * 2
    solid = classed(sheet(np.stack([x, y, camber], -1), COAT), ROAD)
    solid += _side(curbs[0], is_town, floor, 0) + _side(curbs[1], is_town, floor, np.pi)
    bend = pick(0, rng.normal(0, 0.004))
    for mesh in solid:
        mesh.vertices = mesh.vertices + np.outer(mesh.vertices[:, 0] ** 2, (0, bend, 0))
    rays = Rays(solid)
    if is_map := chance(0.2):  # a mapping van's scans, merged
        along = uniform(-20, 20, 200_000)
        origins = np.c_[along, bend * along**2, np.full(len(along), 2.3)]
        directions = rng.normal(size=origins.shape) * (1, 1, 0.5)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    else:
        beams, low, high = pick(
            *[(64, -24.8, 2.5)] * 4, (64, -22, 22), (32, -30, 10), (40, -16, 7), (128, -25, 15)
        )
        azimuths, elevations = np.meshgrid(
            np.linspace(0, 2 * np.pi, 1900 if beams < 100 else 1000),
            np.radians(np.linspace(low, high, beams)),
        )
        elevations = elevations + rng.normal(0, 0.001, (beams, 1))
        directions = np.stack([np.cos(azimuths), np.sin(azimuths), np.tan(elevations)], -1).reshape(-1, 3)
        directions *= np.cos(elevations).reshape(-1, 1)
        origins = np.tile([0, 0, uniform(1.65, 2)], (len(directions), 1))
    hit, points, meshes = rays.cast(origins, directions)
    labels, directions, ranges = (
        rays.classes[meshes],
        directions[hit],
        np.linalg.norm(points - origins[hit], axis=1),
    )
    errors = rng.normal(0, uniform(0.005, 0.02), len(hit))
    if not is_map:
        errors += rng.normal(0, uniform(0, 0.025), beams)[hit // azimuths.shape[1]]
    by_mesh = rng.random((2, len(rays.classes)))[:, meshes]
    grass = (0.01 + 0.1 * by_mesh[0] ** 2) / (0.15 - directions[:, 2].clip(max=0))
    errors -= np.where(labels == TERRAIN, grass, (labels == VEGETATION) * 0.1) * rng.exponential(
        0.5, len(hit)
    )
    points += directions * errors[:, None]
    shine = np.full(len(hit), 0.27)
    for value, usual in _SHINE.items():
        shine[labels == value] = usual * np.exp(rng.normal(0, 0.15))
    is_even = np.isin(labels, (ROAD, TERRAIN, SIDEWALK))
    shine *= np.exp((by_mesh[1] - 0.5) * np.where(is_even, 0.3, 1) + 0.1 * ripples(points, 3)[:, 0])
    shine += rng.normal(0, 1, len(hit)) * np.where(is_even, 0.05, 0.1)
    gaps = np.isin(labels, (CAR, BUILDING)) & (ripples(points, uniform(1, 2.5), 8)[:, 0] > uniform(0.9, 2))
    kept = ~gaps & (ranges < (25 if is_map else 60)) & (rng.random(len(hit)) > uniform(0, 0.1))
    points[:, 2] -= origins[0, 2]
    return pv.PointCloud(points[kept], labels=labels[kept], fields={"intensity": shine[kept].clip(0, 1)})


def mixed(frames: list[pv.PointCloud], donors: list[pv.PointCloud]) -> pv.PointCloud:
    """One frame with a sector of another, and with things from the donors, each at its own range.

    So the few real streets show their classes in company in which they never stood.
    """
    first, second = pick(*frames), pick(*frames)
    pieces = [(first, np.ones(len(first), bool), first.points)]
    if chance(0.5):
        middle, half = uniform(-np.pi, np.pi), uniform(0.6, 1.6)
        turned = _turned(second.points, pick(0, np.pi))
        pieces = [
            (first, ~_in_sector(first.points, middle, half), first.points),
            (second, _in_sector(turned, middle, half), turned),
        ]
    base = np.vstack([points[rows] for _, rows, points in pieces])
    is_ground = np.concatenate([np.isin(cloud.labels[rows], (40, 44, 48, 72)) for cloud, rows, _ in pieces])
    ground = base[is_ground]
    for values in (*[(80, 81)] * 3, (30, 254), (10, 252), (51,), (51,), (50,), (70, 71)):
        donor = pick(*donors)
        if not len(found := np.flatnonzero(np.isin(donor.labels, values))):
            continue
        center = donor.points[rng.choice(found)]
        distances = np.hypot(*(donor.points[:, :2] - center[:2]).T)
        rows = np.isin(donor.labels, values) & (distances < (uniform(4, 9) if values[0] in (50, 51) else 3))
        angle = uniform(0, 2 * np.pi)
        turned, place = _turned(donor.points, angle), _turned(center[None], angle)[0]
        reach = np.hypot(*(ground[:, :2] - place[:2]).T)
        if reach.min() < 1.5:
            turned[:, 2] += ground[reach.argmin(), 2] - np.quantile(donor.points[distances < 3, 2], 0.02)
            pieces.append((donor, rows, turned))
    return pv.PointCloud(
        np.vstack([points[rows] for _, rows, points in pieces]),
        labels=np.concatenate([cloud.labels[rows] for cloud, rows, _ in pieces]),
        fields={"intensity": np.concatenate([cloud.fields["intensity"][rows] for cloud, rows, _ in pieces])},
    )


def _turned(points: np.ndarray, angle: float) -> np.ndarray:
    cos, sin = np.cos(angle), np.sin(angle)
    return points @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def _in_sector(points: np.ndarray, middle: float, half: float) -> np.ndarray:
    return np.cos(np.arctan2(points[:, 1], points[:, 0]) - middle) > np.cos(half)
