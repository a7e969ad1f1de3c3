"""Simulated airborne scans: villages and woods on hills, with several returns a pulse. ASPRS classes."""

from dataclasses import replace

import numpy as np
import open3d as o3d
from made_up_land import noise, terrain
from outdoors import hall, house, person, pole, vehicle
from scipy import ndimage
from solids import (
    Floor,
    Solid,
    bounds,
    box,
    chance,
    cylinder,
    leaves,
    log_uniform,
    moved,
    paint,
    pick,
    rng,
    scaled,
    sheet,
    uniform,
)

import pointviewer as pv

OTHER, GROUND, LOW, MEDIUM, HIGH, BUILDING = range(1, 7)
_CELL = 0.5  # of the terrain's raster
COAT = paint()


def classed(solid: Solid, value: int) -> Solid:
    return [replace(mesh, owner=value) for mesh in solid]


class Rays:
    """A scene whose meshes' owners are their classes."""

    def __init__(self, solid: Solid) -> None:
        starts = np.cumsum([0] + [len(mesh.vertices) for mesh in solid])
        triangles = np.concatenate(
            [mesh.triangles + start for mesh, start in zip(solid, starts, strict=False)]
        )
        self._scene = o3d.t.geometry.RaycastingScene(nthreads=1)
        vertices = np.concatenate([mesh.vertices for mesh in solid])
        self._scene.add_triangles(vertices.astype(np.float32), triangles.astype(np.uint32))
        self._mesh_of = np.repeat(np.arange(len(solid)), [len(mesh.triangles) for mesh in solid])
        self.classes = np.array([mesh.owner for mesh in solid])

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which rays hit, where, and which mesh."""
        rays = np.hstack(np.broadcast_arrays(origins, directions)).astype(np.float32)
        hits = self._scene.cast_rays(rays, nthreads=1)
        ranges = hits["t_hit"].numpy()
        hit = np.flatnonzero(np.isfinite(ranges))
        return (
            hit,
            rays[hit, :3] + rays[hit, 3:] * ranges[hit, None],
            self._mesh_of[hits["primitive_ids"].numpy()[hit]],
        )


def crown(size: tuple[float, float, float], number: int, taper: float = 0) -> Solid:
    """Foliage of any thickness, from nearly bare to closed."""
    leaf = (np.prod(size) ** (2 / 3) / number * log_uniform(0.3, 3)) ** 0.5
    return leaves(size, number, leaf, COAT, taper)


def tree(width: float, number: int) -> Solid:
    taper = pick(0, 0, uniform(0, 1))
    height, trunk = width * uniform(0.4, 1.3 + taper), uniform(0.2, 1 + width * 0.7)
    foliage = moved(crown((width, width * uniform(0.7, 1.2), height), number, taper), z=trunk)
    return foliage + cylinder(width * 0.025, trunk + height / 2, COAT, (0, 0, -0.5))


def _shed() -> Solid:
    size = (uniform(2.5, 8), uniform(2.5, 5), uniform(3.2, 4.5))
    roof = box(
        (size[0] + 0.5, size[1] + 0.5, pick(0.1, uniform(0.3, 1.5))),
        COAT,
        (0, 0, size[2] - 1),
        (pick(1, 0.3), pick(1, 0.02)),
    )
    return box(size, COAT, (0, 0, -1)) + roof


def _villa() -> Solid:
    """Small hipped roofs that lean on each other."""
    solid, slope, eaves = [], uniform(0.2, 0.8), uniform(2.4, 4)
    for _ in range(rng.integers(1, 6)):
        long, wide, at = uniform(5, 12), uniform(4, 7), uniform(-5, 5, 2)
        top = eaves + pick(0, 0, uniform(-0.5, 3))
        part = box((long - 1, wide - 1, top + 6), COAT, (0, 0, -6))
        part += box((long, wide, slope * wide / 2), COAT, (0, 0, top), (max(0.02, 1 - wide / long), 0.01))
        solid += moved(part, *at, yaw=pick(0, np.pi / 2))
    return solid


def _warehouse() -> Solid:
    long, wide, eaves, bays = uniform(25, 90), uniform(15, 60), uniform(4, 13), pick(1, 1, 2, 4)
    solid, slope = box((long, wide, eaves + 3), COAT, (0, 0, -3)), pick(0.002, uniform(0.03, 0.35))
    for bay in range(bays):
        solid += box(
            (long, wide / bays, slope * wide / bays / 2),
            COAT,
            (0, wide * ((bay + 0.5) / bays - 0.5), eaves),
            (1, 0.01),
        )
    for _ in range(rng.integers(12)):
        solid += box(
            (*uniform(1, 4, 2), uniform(0.3, 2)), COAT, (*uniform(-0.4, 0.4, 2) * (long, wide), eaves)
        )
    return solid


def _terrace() -> Solid:
    """A row of town houses, with balconies and extensions."""
    solid, deep, height, x = [], uniform(9, 14), uniform(6, 20), -25.0
    while x < 25:
        wide, top = uniform(5, 14), height + pick(0, uniform(-4, 4))
        x += wide / 2
        solid += box((wide, deep, top + 3), COAT, (x, 0, -3))
        solid += box((wide, deep, uniform(0.2, 4)), COAT, (x, 0, top), (1, pick(0.01, 0.6, 1)))
        solid += box((0.7, 1.2, uniform(2, 5)), COAT, (x - wide / 2, uniform(-4, 4), top))
        solid += box(
            (wide * uniform(0.4, 1), uniform(4, 12), uniform(5, 9)), COAT, (x, deep / 2, -3)
        ) * chance(0.5)
        for level in np.arange(3, top - 1, 3) if chance(0.5) else ():
            solid += box((wide * 0.6, 2.4, 1), COAT, (x, pick(-1, 1) * deep / 2, level))
        x += wide / 2
    return solid


def airborne_scan() -> pv.PointCloud:
    density = pick(log_uniform(0.3, 3), log_uniform(3, 30), log_uniform(8, 30))
    side = min(198.0, (70_000 / density) ** 0.5)
    x, y = np.mgrid[:400, :400] * _CELL
    land = terrain(rng, x, y) * pick(0.05, 0.3, 0.6, 1, 1.2)
    land += pick(0, 0, uniform(0, 0.5)) * x + uniform(0, 0.08) * noise(rng, 1.5)
    solid, floor, grid_angle = [], Floor(), uniform(0, 3)

    def placed(thing: Solid, value: int, east: float, north: float, yaw: float = 0, lift: float = 0) -> Solid:
        level = ndimage.map_coordinates(land, [[east / _CELL], [north / _CELL]], order=1, mode="nearest")[0]
        return classed(moved(thing, east, north, level + lift, yaw), value)

    makers = pick(
        (house, house, _shed),
        (_villa, _villa, _shed, house),
        (hall, _terrace, house, _shed),
        (_warehouse, hall, house, _shed),
    )
    roofed = np.zeros(land.shape, bool)
    for _ in range(1 + rng.poisson(side**2 * log_uniform(0.0002, 0.006))):
        (east, north), plan = uniform(0, side, 2), scaled(pick(*makers)(), uniform(0.8, 1.15))
        yaw = grid_angle + pick(0, np.pi / 2, uniform(0, 3))
        building = placed(plan, BUILDING, east, north, yaw, uniform(0, 0.4))
        if floor.claim(building):
            low, high = bounds(plan)
            along = (x - east) * np.cos(yaw) + (y - north) * np.sin(yaw)
            across = (y - north) * np.cos(yaw) - (x - east) * np.sin(yaw)
            outside = np.max([low[0] - along, along - high[0], low[1] - across, across - high[1]], axis=0)
            level = land[int(east / _CELL), int(north / _CELL)]
            plot = ((uniform(1.5, 7) - outside) / uniform(0.5, 4)).clip(0, 1) * ~roofed
            land += (level - land) * plot * ((land > level) | chance(0.6))
            roofed |= outside < 0
            solid += building

    def free_places(count: int, cover: np.ndarray | None = None) -> np.ndarray:
        places = uniform(0, side, (count, 2))
        cells = tuple((places / _CELL).astype(int).T)
        return places[~roofed[cells] & (True if cover is None else cover[cells])]

    detail = int(np.clip(40 * density, 60, 700))
    for width, share in ((log_uniform(4, 12), 2.0), (log_uniform(1.5, 4), 1.0)):
        kinds = [tree(width * log_uniform(0.6, 1.5), max(20, int(detail * width / 8))) for _ in range(10)]
        cover = noise(rng, uniform(10, 50)) > uniform(-0.6, 1)
        woods = free_places(min(2500, int(share * uniform(0.2, 1) * (side / width) ** 2)), cover)
        for place in np.vstack(
            [woods if chance(0.75) else woods[:0], free_places(int(side**2 * uniform(0, 0.005)))]
        ):
            solid += placed(pick(*kinds), HIGH, *place, uniform(0, 6), uniform(-1, 0))
    for place in free_places(int(side**2 * uniform(0, 0.008))):
        size = pick(
            (log_uniform(1, 14), uniform(0.8, 2.5), uniform(1, 3.5)), (*uniform(1, 6, 2), uniform(0.5, 1.5))
        )
        solid += placed(crown(size, detail // 2), HIGH, *place, grid_angle + pick(0, np.pi / 2), -0.3)
    cars = [vehicle() for _ in range(6)]
    for place in free_places(int(side**2 * uniform(0, 0.002))):
        yaw, step = grid_angle + pick(0, np.pi / 2), pick((0, 2.7), (5.6, 0))
        for number in range(pick(1, 1, 3, 6)):
            offset = number * np.array(step) @ [[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]]
            solid += placed(pick(*cars), OTHER, *place + offset, yaw)
    for place in free_places(int(side**2 * uniform(0, 0.003))):
        fence = box((uniform(5, 20), uniform(0.05, 0.3), uniform(1.8, 3)), COAT, (0, 0, -1))
        solid += placed(pick(fence, fence, pole(), person()), OTHER, *place, grid_angle + pick(0, np.pi / 2))
    step = 1 if side < 100 else 2
    patch = np.stack([x, y, land], -1)[: int(side / _CELL) + 3 : step, : int(side / _CELL) + 3 : step]
    return _scanned(Rays(solid + classed(sheet(patch, COAT), GROUND)), land, side, density)


def _scanned(rays: Rays, land: np.ndarray, side: float, density: float) -> pv.PointCloud:
    origins, directions, strips = [], [], pick(1, 2, 3)
    for _ in range(strips):
        step, stretch, angle = (strips / density) ** 0.5, log_uniform(1, 2), uniform(0, 3)
        grid = np.mgrid[-side : side : step * stretch, -side : side : step / stretch].reshape(2, -1).T
        grid = grid @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]] + side / 2
        grid += rng.normal(0, step * (log_uniform(0.02, 0.5) if density > 3 else 1), grid.shape)
        grid = grid[((grid > 0) & (grid < side)).all(axis=1)]
        direction = np.r_[rng.normal(0, 0.2, 2), -1]
        origins.append(np.c_[grid, land[tuple((grid / _CELL).astype(int).T)]] - 50 * direction)
        directions.append(np.tile(direction / np.linalg.norm(direction), (len(grid), 1)))
    origins, directions = np.vstack(origins), np.vstack(directions)
    pulses, echoes, porous, gap = np.arange(len(origins)), [], uniform(0.15, 0.75), uniform(0.5, 2)
    for number in range(1, 6):
        hit, points, meshes = rays.cast(origins, directions[pulses])
        pulses = pulses[hit]
        echoes.append((pulses, points, meshes, np.full(len(hit), number)))
        # The beam's rim reaches past leaves, and past the edge of a roof.
        through = (rays.classes[meshes] == HIGH) & (rng.random(len(hit)) < porous)
        beside = points + rng.normal(0, 0.08, points.shape) * (1, 1, 0) - 0.5 * directions[pulses]
        again, lower, _ = rays.cast(beside, directions[pulses])
        edge = np.zeros(len(hit), bool)
        edge[again] = (points[again, 2] - lower[:, 2] > gap) & (rays.classes[meshes[again]] != HIGH)
        origins = np.where(edge[:, None], beside, points + gap * directions[pulses])[through | edge]
        pulses = pulses[through | edge]
        if not len(pulses):
            break
    pulses, points, meshes, numbers = map(np.concatenate, zip(*echoes, strict=True))
    labels, counts = rays.classes[meshes], np.bincount(pulses)[pulses]
    cells = tuple((points[:, :2] / _CELL).astype(int).clip(0, 399).T)
    grass = (
        (labels == GROUND)
        & (noise(rng, 8)[cells] > uniform(0, 1.5))
        & (rng.random(len(labels)) < uniform(0, 0.5))
    )
    points[grass, 2] += uniform(0.15, 0.7, grass.sum())
    heights = points[:, 2] - ndimage.map_coordinates(land, points[:, :2].T / _CELL, order=1, mode="nearest")
    labels = np.where(grass | (labels == HIGH), LOW + np.digitize(heights, (0.5, 1.5)), labels)
    labels[heights < 0.1] = GROUND
    points += rng.normal(0, log_uniform(0.008, 0.04), points.shape)
    shine = np.exp(rng.normal(0, 0.4, len(rays.classes)))[meshes] * np.exp(0.3 * noise(rng, 6)[cells])
    shine *= np.where(
        np.isin(labels, (MEDIUM, HIGH)), uniform(0.5, 1.1) * uniform(0.3, 1.5, len(labels)), 1
    ) / counts ** uniform(0.2, 1)
    fields = {
        "intensity": shine * rng.normal(1, 0.1, len(shine)),
        "return_number": numbers,
        "number_of_returns": counts,
    }
    return pv.PointCloud(points, labels=labels, fields=fields)
