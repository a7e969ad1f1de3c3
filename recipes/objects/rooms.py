"""Furnished rooms, as a handheld depth camera reconstructs them."""

import furniture
import numpy as np
from sensors import Scan, Stage, camera_rays, fused
from solids import Floor, Solid, bounds, box, chance, log_uniform, moved, owned, paint, pick, rng, uniform

# How often each stands along a wall.
_WALL_FURNITURE = {
    furniture.desk: 3,
    furniture.sideboard: 3,
    furniture.wardrobe: 1.5,
    furniture.shelves: 2,
    furniture.sofa: 1.5,
    furniture.bed: 1.5,
    furniture.kitchen: 1.5,
    furniture.bathroom_fixture: 1.2,
    furniture.bin_: 2,
    furniture.floor_thing: 3,
    furniture.chair: 2,
    furniture.chair_row: 1,
    furniture.side_table: 1.5,
    furniture.odd_piece: 2.5,
    furniture.heap: 1,
}


def _framed(width: float, height: float, coat: np.ndarray, y: float) -> Solid:
    side = uniform(0.04, 0.1)
    posts = [box((side, 0.12, height), coat, (x, y, 0)) for x in (-width / 2, width / 2)]
    return posts[0] + posts[1] + box((width + side, 0.12, side), coat, (0, y, height - side / 2))


def _door(width: float, height: float, wall: np.ndarray) -> Solid:
    coat = pick(paint(0.03, 0.1), paint(0.03, 0.1), wall)
    frame = _framed(width, height, pick(coat, paint(0, 0.05)), uniform(-0.05, -0.02))
    leaf = box((width, 0.045, height), coat, (width / 2, 0, 0))
    leaf += box((0.12, 0.14, 0.04), paint(), (width - 0.1, 0, 1))
    if chance(0.6):
        return owned(frame + moved(leaf, -width / 2, uniform(-0.12, -0.01)))
    return owned(frame) + owned(moved(leaf, -width / 2, yaw=uniform(0.4, 2.9))) * chance(0.8)


def _window(width: float, height: float, sill: float) -> Solid:
    coat, y = paint(0, 0.03), uniform(-0.2, -0.04)
    solid = _framed(width, height, coat, y) + box(
        (width + 0.1, 0.28, 0.04), coat, (0, uniform(-0.13, -0.05), 0)
    )
    solid += box((0.06, 0.06, height), coat, (0, y, 0)) * chance(0.6)
    covered = pick(1, 1, uniform(0.1, 1))  # glass gives no points, but blinds do
    solid += box((width, 0.02, height * covered), paint(0.5, 0.1), (0, y, height * (1 - covered)))
    solid = moved(owned(solid), z=sill)
    if chance(0.4):
        low, wide = pick(0.05, sill - 0.1), width * uniform(0.25, 0.6)
        for x in pick((-width / 2,), (-width / 2 + 0.1, width / 2 - 0.1)):
            solid += moved(furniture.drape(wide, sill + height + 0.1 - low), x, 0.13, low)
    if chance(0.35):
        solid += owned(
            box((width * uniform(0.6, 1), uniform(0.1, 0.25), sill * 0.7), paint(0, 0), (0, 0.1, 0.08))
        )
    return solid


def _wall(length: float, height: float, coat: np.ndarray) -> tuple[Solid, list[Solid]]:
    """A wall along +X that faces +Y, with what is built into it or hangs on it; and its doors' footprints."""
    solid, doorways, x = [], [], 0.0
    skirting, lower = paint(0), pick(0.1, 0.1, 0.1, uniform(0.8, 1.3))

    def masonry(start: float, end: float, bottom: float, top: float) -> Solid:
        middle = (start + end) / 2
        piece = box((end - start, 0.25, top - bottom), coat, (middle, -0.125, bottom))
        return piece + box((end - start, 0.02, min(lower, top)), skirting, (middle, 0, 0)) * (bottom == 0)

    while x < length:
        kind, width = pick("door", "window", "hung", "hung", "bare", "bare"), uniform(0.8, 2)
        width = uniform(0.75, 1.05) if kind == "door" else width
        if x + width > length or x == 0:
            kind, width = "bare", uniform(0.1, 0.8)
        middle = x + width / 2
        if kind == "door":
            solid += masonry(x, x + width, 2.05, height) + moved(_door(width, 2.05, coat), middle)
            doorways.append(box((width, 0.7, 1), coat, (middle, 0.35, 0)))
        elif kind == "window":
            sill, top = uniform(0.6, 1.1), uniform(1.9, 2.3)
            solid += masonry(x, x + width, 0, sill) + masonry(x, x + width, top, height)
            solid += moved(_window(width, top - sill, sill), middle)
        else:
            solid += masonry(x, x + width, 0, height)
            if kind == "hung":
                solid += moved(furniture.wall_thing(), middle, 0, uniform(0.85, 1.5))
            elif chance(0.15):
                pillar = box((pick(0.12, uniform(0.3, 1)), uniform(0.2, 1.6), height), coat, (middle, 0, 0))
                solid += pillar
                doorways.append(pillar)
        x += width
    return solid, doorways


def _furnished(width: float, depth: float, height: float) -> Solid:
    wall_coat, floor = paint(0.05, 0.08), Floor()
    wall_coat[:6] = 0.45 + 0.5 * wall_coat[:6]
    solid = box((width + 2, depth + 2, 0.1), paint(0.25, 0.08), (width / 2, depth / 2, -0.1))
    if chance(0.25):
        solid += box((*uniform(1, 2.5, 2), 0.012), paint(0.7), (width / 2, depth / 2, 0))
    if chance(0.2):
        solid += box((width, depth, 0.1), wall_coat, (width / 2, depth / 2, height))
    corners = [(0, 0, width), (width, 0, depth), (width, depth, width), (0, depth, depth)]
    for side, (x, y, length) in enumerate(corners):
        wall, doorways = _wall(length, height, wall_coat if chance(0.85) else paint())
        solid += moved(wall, x, y, yaw=side * np.pi / 2)
        for doorway in doorways:
            floor.claim(moved(doorway, x, y, yaw=side * np.pi / 2))
    for _ in range(rng.poisson(width * depth / 13) if min(width, depth) > 3.2 else 0):
        group = pick(*[furniture.dining_set] * 4, furniture.desk, furniture.sofa, furniture.chair_row)()
        yaw = pick(0, np.pi / 2, np.pi, uniform(0, 6))
        group = moved(group, uniform(1.5, width - 1.5), uniform(1.5, depth - 1.5), yaw=yaw)
        solid += group * floor.claim(group, 0.15)
    makers = list(_WALL_FURNITURE)
    shares = rng.dirichlet(list(_WALL_FURNITURE.values()))
    for side, (x, y, length) in enumerate(corners):
        along = pick(0, uniform(0, 0.6))
        while along < length - 0.4:
            group = makers[rng.choice(len(makers), p=shares)]()
            group = moved(group, yaw=rng.normal(0, pick(0.005, 0.005, 0.08)))
            low, high = bounds(group)
            group = moved(group, along - low[0], pick(0, 0.03, uniform(0, 0.2)) - low[1])
            group = moved(group, x, y, yaw=side * np.pi / 2)
            if along + high[0] - low[0] < length + 0.05 and floor.claim(group, 0.05):
                solid += group
                along += high[0] - low[0] + pick(0, 0.03, uniform(0, 0.3), uniform(0, 1))
            else:
                along += 0.25
    for _ in range(rng.integers(6)):
        thing = pick(
            furniture.chair, furniture.chair, furniture.floor_thing, furniture.side_table, furniture.odd_piece
        )()
        thing = moved(thing, uniform(0.5, width - 0.5), uniform(0.5, depth - 0.5), yaw=uniform(0, 6))
        solid += thing * floor.claim(thing, 0.1)
    return solid


def room() -> Scan:
    width, depth, height = log_uniform(2.4, 9), log_uniform(2.1, 7), uniform(2.35, 3)
    stage = Stage(_furnished(width, depth, height), uniform(1, 3))
    is_close_up = chance(0.15)  # a few views of one corner, finely sampled
    views = rng.integers(2, 6) if is_close_up else rng.integers(25, 70)
    eyes = uniform((0.2 * width, 0.2 * depth, 1.1), (0.8 * width, 0.8 * depth, 1.8), (views, 3))
    angles = uniform(0, 1 if is_close_up else 2 * np.pi, views) + uniform(0, 6)
    targets = eyes + np.c_[np.cos(angles), np.sin(angles), uniform(-1.1, uniform(-0.1, 0.3), views)]
    columns = int((200_000 / views / 0.75) ** 0.5)
    rays = np.array([camera_rays(eye, target, columns) for eye, target in zip(eyes, targets, strict=True)])
    scan, kept = stage.cast(eyes[:, None], rays, uniform(3.5, 5.5), 0.15)
    view = kept // rays.shape[1]
    scan.colors *= rng.normal(1, 0.05, (views, 1))[view]
    beside = np.searchsorted(kept, kept + (rng.integers(-1, 2, (views, 2)) @ (1, columns))[view])
    scan.colors += uniform(0, 0.8) * (scan.colors[beside.clip(0, len(kept) - 1)] - scan.colors)
    scan.points += rng.normal(0, pick(0.002, 0.002, 0.005, uniform(0.005, 0.02)), (views, 3))[view]
    scan = fused(scan, uniform(0.012, 0.02) if is_close_up else uniform(0.02, 0.036), 50_000)
    stage.shade(scan, 0.8)
    return scan
