"""Things that stand, lie, touch and are stacked on a table, as one depth image shows them."""

import numpy as np
from sensors import Scan, Stage, camera_rays, fused
from solids import (
    Floor,
    Solid,
    bounds,
    box,
    chance,
    cylinder,
    grounded,
    moved,
    owned,
    paint,
    pick,
    ripples,
    rng,
    uniform,
)
from things import carton, small_thing, vessel


def _thing(size: float) -> Solid:
    """Mostly of a plain shape, since a compound one looks like a stack."""
    return small_thing(size) if chance(0.2) else owned(pick(carton(size), vessel(size * 0.8)))


def _stack() -> Solid:
    size, solid, top = uniform(0.12, 0.3), [], 0.0
    for above in reversed(range(pick(1, 1, 1, 2, 2, 3))):
        thing = _thing(size)
        if above:
            thing = owned(
                carton(size) if chance(0.75) else cylinder(size * 0.35, size * uniform(0.2, 0.5), paint(0.6))
            )
            low, high = bounds(thing)
            thing = (
                grounded(moved(thing, roll=np.pi / 2))
                if high[2] > 1.5 * (high - low)[0] and chance(0.6)
                else thing
            )
        elif chance(0.12):
            thing = grounded(moved(thing, pitch=np.pi / 2))
        solid += moved(thing, *rng.normal(0, 0.015, 2), top, pick(rng.normal(0, 0.1), uniform(0, 6)))
        top, size = bounds(solid)[1][2], size * uniform(0.6, 1.1)
        if top > 0.25:
            break
    if chance(0.35):  # a neighbor that touches it, or leans on it
        neighbor = grounded(moved(_thing(uniform(0.1, 0.25)), roll=pick(0, 0, -uniform(0.2, 1.1))))
        x = bounds(solid)[1][0] - bounds(neighbor)[0][0] - uniform(0, 0.01)
        solid += moved(neighbor, x, rng.normal(0, 0.03))
    return solid


def _half_hidden() -> Solid:
    """A wide thing, and toward -Y a narrow one that cuts it in two."""
    length, coat = uniform(0.15, 0.32), paint(0.75, 0.5, 0.1)
    lying = grounded(moved(cylinder(uniform(0.025, 0.045), length, coat), roll=np.pi / 2))
    wide = pick(lying, *[box((length, uniform(0.03, 0.12), uniform(0.04, 0.2)), coat)] * 2)
    width, height, coat = uniform(0.035, 0.08), uniform(0.14, 0.28), paint(0.75, 0.5, 0.1)
    narrow = pick(cylinder(width / 2, height, coat), box((width, uniform(0.04, 0.16), height), coat))
    y = bounds(wide)[0][1] - bounds(narrow)[1][1] - uniform(0, 0.05)
    return owned(wide) + moved(owned(narrow), rng.normal(0, 0.02), y)


def tabletop() -> Scan:
    solid = box((*uniform(0.8, 1.6, 2), 0.03), paint(0.15, 0.1), (0, 0, -0.03))
    if chance(0.3):
        solid += box((6, 6, 0.1), paint(), (0, 0, -0.85)) + box(
            (6, 0.1, 3), paint(), (0, uniform(0.4, 1), -1)
        )
    floor, spread, yaw = Floor(), uniform(0.15, 0.35), uniform(0, 6)
    things: Solid = []
    for _ in range(pick(0, 1, 1, 2)):
        pair = moved(moved(_half_hidden(), *uniform(-0.2, 0.2, 2), yaw=rng.normal(0, 0.3)), yaw=-yaw)
        things += pair * floor.claim(pair, 0.012)
    for _ in range(rng.integers(2, 45)):
        stack = moved(_stack(), *uniform(-spread, spread, 2), yaw=pick(0, np.pi / 2, uniform(0, 6)))
        things += stack * floor.claim(stack, 0.012)
    stage = Stage(solid + moved(things, yaw=yaw), 0.5)
    elevation, distance = uniform(0.45, 1.2), uniform(0.65, 1.2)
    azimuths = -np.pi / 2 + (uniform(-2, 2, 4) if chance(0.15) else rng.normal(0, 0.3, 1))
    eyes = np.c_[np.cos(azimuths), np.sin(azimuths), np.full(len(azimuths), np.tan(elevation))]
    eyes *= distance * np.cos(elevation)
    columns = rng.integers(200, 330) if len(eyes) == 1 else 180
    rays = np.array([camera_rays(eye, rng.normal(0, 0.04, 3), columns) for eye in eyes])
    scan, kept = stage.cast(eyes[:, None], rays, 2.5, uniform(0.1, 0.3))
    if len(eyes) > 1:
        return fused(scan, uniform(0.003, 0.006), 50_000)
    # Depth comes in steps of disparity, and the color image lies a pixel or two beside it.
    offsets = scan.points - eyes[0]
    depths = offsets @ -eyes[0] / distance
    noise = uniform(0.0003, 0.0012) * (ripples(scan.points, 0.03, 8)[:, 0] + rng.normal(0, 0.6, len(kept)))
    step = uniform(0.001, 0.0032)
    measured = 1 / (np.round((1 / depths + noise) / step) * step)
    scan.points = eyes[0] + offsets * (measured / depths)[:, None]
    beside = np.searchsorted(kept, kept + rng.integers(-2, 3) + columns * rng.integers(-1, 2))
    scan.colors = 0.75 * scan.colors[beside.clip(0, len(kept) - 1)] + 0.25 * scan.colors
    return scan[ripples(scan.points, 0.1, 8)[:, 0] < uniform(1.8, 3.5)]
