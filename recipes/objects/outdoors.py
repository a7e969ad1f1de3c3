"""Streets as a car's scanner sees them, and towns as an airborne one does."""

from itertools import product

import numpy as np
from sensors import Scan, Stage, fused
from solids import (
    Floor,
    Solid,
    bounds,
    box,
    chance,
    cushion,
    cylinder,
    leaves,
    log_uniform,
    moved,
    owned,
    paint,
    pick,
    ring,
    ripples,
    rng,
    scaled,
    sheet,
    uniform,
)
from things import gadget


def vehicle() -> Solid:
    """Along X. Windows are openings, since they return little."""
    coat, dark = paint(0, 0.4), paint(0, 0) * (0.2, 0.2, 0.2, 0.2, 0.2, 0.2, 1, 1)
    length, width, waist, clear = uniform(3.5, 5), uniform(1.6, 1.9), uniform(0.8, 1.1), uniform(0.15, 0.3)
    if chance(0.12):
        length, width, height = uniform(5, 11), uniform(2, 2.5), uniform(2, 3.3)
        solid = box((length - 1.7, width, height - 0.5), coat, (-0.85, 0, 0.5))
        solid += cushion((1.9, width, height * 0.7), pick(coat, paint()), (length / 2 - 0.9, 0, 0.35), 0.25)
    else:
        solid = cushion((length, width, waist - clear), coat, (0, 0, clear), uniform(0.2, 0.45))
        cabin, rise = length * uniform(0.55, 0.78), uniform(0.45, 0.75)
        at = (-uniform(0.3, 0.95) * (length - cabin) / 2, 0, waist - 0.08)
        glass = box((cabin, width * 0.92, rise), dark, at, (uniform(0.55, 0.8), 0.8))
        lower, upper = glass[0].vertices[:4], glass[0].vertices[4:]
        solid += glass * chance(0.4) + cushion((*np.ptp(upper, axis=0)[:2], 0.12), coat, upper.mean(0) - 0.05)
        for foot, head in zip(lower, upper, strict=True):
            solid += sheet(np.array([[foot, foot * (0.88, 0.92, 1)], [head, head * (0.85, 0.9, 1)]]), coat)
            solid += cushion((0.25, 0.5, 0.55), dark, foot * (0.35, 0.45, 0.75))
    for x, y in product((-0.31 * length, 0.31 * length), (-width / 2 + 0.22, width / 2)):
        solid += moved(cylinder(0.32, 0.22, dark), x, y, 0.32, pitch=np.pi / 2)
    return owned(solid)


def _figure() -> Solid:
    top, trousers, stride = paint(0.2, 0.5), paint(), uniform(0, 0.35)
    solid = cushion((0.28, 0.44, 0.68), top, (0, 0, 0.82), 0.7) + cushion(
        (0.2, 0.18, 0.26), paint(), (0, 0, 1.48), 1
    )
    for side in (-1, 1):
        leg = cushion((0.17, 0.17, 0.95), trousers, (0, 0, -0.92), 0.6)
        solid += moved(leg, 0, side * 0.1, 0.9, roll=side * stride)
        solid += moved(
            cushion((0.1, 0.1, 0.65), top, (0, 0, -0.65)), 0, side * 0.26, 1.43, roll=-side * stride
        )
    return scaled(solid, uniform(0.85, 1.1))


def person() -> Solid:
    return moved(owned(_figure()), yaw=uniform(0, 6))


def cycle() -> Solid:
    coat, bulk = paint(), pick(0.06, 0.06, uniform(0.2, 0.45))
    solid = cushion((1.2, bulk, 0.15 + bulk), coat, (0, 0, 0.55 - bulk / 2)) + box(
        (0.06, 0.6, 0.06), coat, (0.45, 0, 1)
    )
    for x in (-0.55, 0.55):
        solid += moved(ring(0.31, 0.02 + bulk / 6, coat), x, 0, 0.34) + box(
            (0.06, 0.06, 0.65), coat, (x * 0.7, 0, 0.35)
        )
    solid += moved(_figure(), -0.3, 0, 0.15, roll=0.2) * chance(0.35)
    return moved(owned(solid), yaw=pick(0, uniform(0, 6)))


def pole() -> Solid:
    coat, height = paint(0, 0.1), uniform(2.2, 8)
    head = box((0.05, 0.7, 0.7), paint(), (0, 0, height - 0.7)) if height < 4 else []
    return owned(
        cylinder(uniform(0.04, 0.12), height, coat) + (head or box((0.2, 1.6, 0.15), coat, (0, 0.7, height)))
    )


def _green() -> np.ndarray:
    green = np.array([0.22, 0.33, 0.15]) * uniform(0.6, 1.5) * uniform(0.85, 1.15, 3)
    return np.r_[green, green * 1.4, 3, 0]


def tree(width: float = 0) -> Solid:
    width, taper = width or log_uniform(3, 13), pick(0, 0, uniform(0, 1))
    crown, trunk = width * uniform(0.7, 1.3 + taper), uniform(1.5, 2 + width / 2)
    foliage = leaves((width, width, crown), 1200, width * uniform(0.02, 0.04), _green(), taper)
    return owned(
        moved(foliage, z=trunk) + cylinder(width * uniform(0.02, 0.04), trunk + crown / 2, paint(0, 0))
    )


def bush() -> Solid:
    size = (log_uniform(1, 6), uniform(0.8, 2), uniform(0.9, 2.5))
    return owned(moved(leaves(size, 700, 0.12, _green()), z=-0.25))


def house() -> Solid:
    walls, roof = paint(0.2, 0.1, 2), paint(0.15, 0.15, 4)
    length, width, height = log_uniform(6, 24), uniform(5, 13), pick(uniform(2.5, 7), uniform(3, 18))
    slope, solid = pick(0.01, uniform(0.3, 1), uniform(0.3, 1)), []
    for wing in range(pick(1, 1, 2, 3)):
        long, wide = np.array([length, width]) * (uniform(0.5, 0.85) if wing else 1)
        eaves, hip = (
            height * (pick(1, uniform(0.5, 1)) if wing else 1),
            pick(1, 1, max(0.05, 1 - wide / long)),
        )
        part = box((long, wide, eaves + 2), walls, (0, 0, -2))
        part += box((long + 0.6, wide + 0.6, slope * wide / 2), roof, (0, 0, eaves), (hip, 0.01))
        for _ in range(rng.integers(4)):
            at = (*uniform(-0.35, 0.35, 2) * (long, wide), eaves)
            part += box(
                (*uniform(0.5, 2.2, 2), slope * wide * 0.35 + uniform(0.4, 1.2)), pick(walls, roof), at
            )
        x, y = uniform(-0.35, 0.35) * length, pick(-1, 1) * width * 0.45
        solid += moved(part, x, y, yaw=pick(0, np.pi / 2)) if wing else part
    return owned(solid)


def hall() -> Solid:
    """A large building with wings around a yard, and machinery on its flat roof."""
    coat, height, wide, solid = paint(0.15, 0.1, 4), uniform(4, 20), uniform(8, 16), []
    length = uniform(20, 45)
    for side in range(rng.integers(1, 4)):
        top = height + pick(0, 0, uniform(-3, 3))
        wing = box((length, wide, top + 2), coat, (0, 0, -2))
        for y in (-wide / 2, wide / 2):
            wing += box((length, 0.4, uniform(0.1, 1)), coat, (0, y, top))
        for _ in range(rng.integers(8)):
            wing += box(
                (*uniform(1, 5, 2), uniform(0.5, 3)),
                paint(),
                (*uniform(-0.35, 0.35, 2) * (length, wide), top),
            )
        solid += moved(moved(wing, 0, (length - wide) / 2), yaw=side * np.pi / 2)
    return owned(solid)


def _ground(extent: float, roughness: float) -> Solid:
    x, y = np.meshgrid(*[np.linspace(-extent, extent, 60)] * 2)
    grid = np.stack([x, y, 0 * x], -1)
    grid[..., 2] = roughness * ripples(grid, 7)[..., 0]
    return sheet(grid, paint(0.8, 0.1, 12))


def _street() -> Solid:
    solid, floor = _ground(60, uniform(0, 0.04)), Floor()
    floor.claim(box((5, 2.4, 1), paint()))
    for yaw in (0, np.pi):
        curb, walk, rise = uniform(3, 9), uniform(1.2, 5), uniform(0.03, 0.18)
        side = box((120, 30, rise), paint(0.5, 0.1, 5), (0, curb + 15, 0))
        things = []
        x, angle, y = -40.0, pick(0, 0, 0, np.pi / 2, 0.9), curb + pick(-1, -1, 0, 1.2)
        while x < 40:
            things.append(
                moved(vehicle(), x, y + rng.normal(0, 0.15), 0, angle + pick(0, np.pi) + rng.normal(0, 0.04))
            )
            x += np.subtract(*bounds(things[-1])[::-1])[0] + pick(
                uniform(0.3, 1.2), uniform(0.3, 1.2), uniform(1, 12)
            )
        for _ in range(rng.integers(5)):
            things.append(moved(vehicle(), uniform(-35, 35), uniform(0, curb), 0, rng.normal(0, 0.2)))
        for _ in range(rng.integers(8, 30)):
            thing = pick(person, person, person, cycle, cycle, pole, bush, bush, lambda: owned(gadget(1.3)))()
            x, y = rng.normal(0, 14), curb + uniform(-1, walk)
            things.append(moved(thing, x, y, rise))
            if chance(0.25):
                things.append(
                    moved(pick(person, cycle)(), x + uniform(0.6, 1.2), y + rng.normal(0, 0.4), rise)
                )
        for x in np.arange(-45, 45, 15.0):
            if chance(0.6):
                size = (15, uniform(0.1, 0.5), uniform(0.5, 2.2))
                side += box(size, paint(), (x, curb + walk, 0))
            elif chance(0.6):
                side += moved(
                    leaves((16, 1.5, uniform(1.5, 3)), 2500, 0.15, _green()), x, curb + walk + 0.3, -0.4
                )
            if chance(0.7):
                building = house()
                things.append(
                    moved(building, x, curb + walk + pick(0, uniform(0, 8)) - bounds(building)[0][1])
                )
            if chance(0.5):
                side += moved(tree(uniform(3, 8)), x + uniform(-7, 7), curb + uniform(0.5, walk + 3))
        solid += moved(side, yaw=yaw)
        for thing in (moved(thing, yaw=yaw) for thing in things):
            solid += thing * floor.claim(thing)
    return solid


def street() -> Scan:
    stage = Stage(_street(), 20)
    if chance(0.2):  # a mapping van's scans, merged
        eyes = np.c_[np.linspace(-15, 15, 30), np.zeros(30), np.full(30, 2.4)]
        rays = rng.normal(size=(30, 9000, 3)) * (1, 1, 0.5)
        scan, _ = stage.cast(eyes[:, None], rays / np.linalg.norm(rays, axis=2, keepdims=True), 22)
        return fused(scan, uniform(0.06, 0.12), 80_000)
    beams, low, high = pick((64, -24.8, 2), (64, -24.8, 2), (64, -17, 15), (32, -25, 10), (96, -22, 22))
    azimuths, elevations = np.meshgrid(
        np.linspace(0, uniform(3, 4), 1100) + uniform(0, 7), np.radians(np.linspace(low, high, beams))
    )
    flat = np.cos(elevations)
    rays = np.stack([flat * np.cos(azimuths), flat * np.sin(azimuths), np.sin(elevations)], -1).reshape(-1, 3)
    scan, kept = stage.cast(np.array([0, 0, uniform(1.6, 2.1)]), rays, 60, 0.02)
    errors = rng.normal(0, uniform(0.005, 0.02), len(kept)) + rng.normal(0, 0.015, beams)[kept // 1100]
    scan.points += rays[kept] * errors[:, None]
    lost = (scan.owners > 0) & (ripples(scan.points, 1, 8)[:, 0] > uniform(0.9, 2.5))  # dark and shiny paint
    return scan[~lost & (rng.random(len(kept)) > uniform(0, 0.15))]


def town() -> Scan:
    half = log_uniform(22, 60)
    solid, floor, yaw = _ground(half + 10, uniform(0, 0.15)), Floor(), pick(0, 0, 1)
    shares = (0.0002, uniform(0, 0.008), uniform(0.001, 0.012), 0.003, 0.004, 0.001)
    for maker, share in zip((hall, house, tree, vehicle, bush, pole), shares, strict=True):
        for _ in range(min(70, rng.poisson(share * 4 * half**2))):
            x, y = uniform(-half, half, 2)
            for _ in range(pick(1, 1, 3) if maker in (vehicle, tree) else 1):
                thing = moved(maker(), x, y, yaw=pick(0, np.pi / 2) + yaw * uniform(0, 3))
                width = np.subtract(*bounds(thing)[::-1])[0]
                solid += thing * floor.claim(thing, width * 0.27 if maker is tree else 0)
                x += width * (0.75 if maker is tree else 1.2)
    for _ in range(rng.integers(8)):
        fence = box((uniform(5, 25), uniform(0.2, 1), uniform(1, 2)), _green())
        solid += moved(fence, *uniform(-half, half, 2), yaw=pick(0, np.pi / 2))
    number = rng.integers(25_000, 70_000)
    rays = np.c_[rng.normal(0, 0.2, (3, 2)), -np.ones(3)][rng.integers(rng.integers(1, 4), size=number)]
    origins = np.c_[uniform(-half, half, (number, 2)), np.zeros(number)] - 60 * rays
    scan, _ = Stage(solid, 30).cast(origins, rays / np.linalg.norm(rays, axis=1, keepdims=True))
    scan.points += rng.normal(0, uniform(0.01, 0.05), scan.points.shape)
    scan.points[:, 2] += (
        scan.points[:, 0] * rng.normal(0, 0.05) + uniform(0, 1) * ripples(scan.points, 70)[:, 0]
    )
    return scan
