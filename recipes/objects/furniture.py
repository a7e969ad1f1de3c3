"""Furniture, alone and in its usual groups. Each piece is centered on the origin and faces +Y."""

from itertools import product

import numpy as np
from solids import (
    Solid,
    bounds,
    box,
    chance,
    copied,
    cushion,
    cylinder,
    lathe,
    moved,
    owned,
    paint,
    pick,
    ripples,
    rng,
    sheet,
    uniform,
)
from things import bag, carton, clutter, gadget, lamp, modeled, plant, small_thing


def _legs(width: float, depth: float, height: float, coat: np.ndarray) -> Solid:
    side = uniform(0.02, 0.07)
    corners = product((side - width / 2, width / 2 - side), (side - depth / 2, depth / 2 - side))
    return [mesh for x, y in corners for mesh in box((side, side, height), coat, (x, y, 0))]


def chair() -> Solid:
    if chance(0.35):
        return owned(modeled("chair", uniform(0.75, 1.05)))
    if chance(0.15):
        return owned(_upholstery(uniform(0.65, 0.95), paint()))
    cover, frame = paint(), paint(0, 0.05)
    width, depth, seat, thick = uniform(0.4, 0.56), uniform(0.4, 0.54), uniform(0.4, 0.5), uniform(0.04, 0.11)
    solid = cushion((width, depth, thick), cover, (0, 0, seat - thick), uniform(0.2, 0.6))
    if chance(0.45):
        solid += cylinder(0.03, seat - thick, frame)
        for spoke in range(5):
            solid += moved(box((0.3, 0.04, 0.05), frame, (0.15, 0, 0.04)), yaw=spoke * 1.257)
    elif chance(0.8):  # scanners often miss thin legs altogether
        solid += _legs(width, depth, seat - thick, frame)
    if chance(0.92):
        top, gap = uniform(0.33, 0.65), pick(0, uniform(0.05, 0.2))
        back = cushion((width, thick, top - gap), cover, (0, 0, gap), uniform(0.2, 0.6))
        back[0].vertices[:, 1] += uniform(0, 1.2) * back[0].vertices[:, 0] ** 2
        if chance(0.25):  # slats
            rails = np.linspace(gap, top, rng.integers(2, 5))
            back = [mesh for z in rails for mesh in box((width, 0.025, 0.06), frame, (0, 0, z - 0.03))]
            back += _legs(width, 0.1, top, frame)
        for x in pick((0,), (-0.42 * width, 0.42 * width)):
            back += box((0.04, 0.03, gap + 0.1), frame, (x, 0, -0.05))
        solid += moved(back, 0, -depth / 2, seat, pitch=uniform(0, 0.25))
        if chance(0.08):  # a coat over the back
            solid += cushion(
                (width + 0.06, 0.2, 0.6), paint(), (0, -depth / 2 - 0.05, seat + top - 0.55), 0.6, 0.025
            )
    for x in (-width / 2 - 0.02, width / 2 + 0.02) if chance(0.45) else ():
        solid += box((0.05, depth * 0.7, 0.035), frame, (x, -0.04, seat + 0.19))
        solid += box((0.03, 0.04, 0.24), frame, (x, 0.05, seat - 0.05))
    return owned(solid)


def _upholstery(width: float, coat: np.ndarray) -> Solid:
    depth, seat, top, arm = uniform(0.7, 0.95), uniform(0.38, 0.48), uniform(0.7, 0.95), uniform(0.08, 0.24)
    feet, roundness, elbow = pick(0, uniform(0.04, 0.2)), uniform(0.12, 0.45), uniform(0.52, 0.7)
    solid = box((width - 0.06, depth - 0.06, seat - 0.12 - feet), coat, (0, 0, feet))
    solid += _legs(width, depth, feet + 0.01, paint())
    solid += cushion((width, 0.2, top - 0.15), coat, (0, 0.1 - depth / 2, feet), roundness)
    seats = max(1, round(width / uniform(0.6, 1)))
    for x in (np.arange(seats) + 0.5 - seats / 2) * (width - arm) / seats:
        solid += cushion(((width - arm) / seats, depth, 0.2), coat, (x, 0.02, seat - 0.2), roundness, 0.008)
        solid += cushion((width / seats, 0.22, top - seat), coat, (x, 0.2 - depth / 2, seat), 0.45, 0.012)
    for x in ((arm - width) / 2, (width - arm) / 2) if chance(0.85) else ():
        solid += cushion((arm, depth, elbow - feet), coat, (x, 0, feet), roundness)
    return solid


def _pillow(width: float) -> Solid:
    size = (width, uniform(0.35, 0.48), uniform(0.12, 0.2))
    return owned(cushion(size, paint(0.4, 0.4), roundness=uniform(0.5, 0.8), lumps=0.012))


def sofa() -> Solid:
    width, coat = uniform(1.3, 2.6), paint()
    solid = _upholstery(width, coat)
    if chance(0.25):
        wing = uniform(0.8, 1.5)
        solid += moved(_upholstery(wing, coat), width / 2 - 0.42, 0.3 + wing / 2, yaw=np.pi / 2)
    solid = owned(solid)
    for _ in range(rng.integers(4)):
        x = uniform(-0.4, 0.4) * width
        solid += moved(_pillow(uniform(0.38, 0.55)), x, -0.08, 0.6, rng.normal(0, 0.3), -uniform(0.7, 1.3))
    if chance(0.5):
        solid += moved(
            table(uniform(0.6, 1.2), uniform(0.45, 0.7), uniform(0.35, 0.5)), -0.2, uniform(0.9, 1.3)
        )
    return solid + clutter(width - 0.4, 0.4, (0, 0.15, 0.43), 1)


def table(width: float, depth: float, height: float, is_round: bool = False, density: float = 3) -> Solid:
    top, thick = paint(0.1, 0.08), uniform(0.02, 0.07)
    frame, under = pick(top, paint(0, 0.05)), height - thick
    kind = "post" if is_round and chance(0.7) else pick("legs", "legs", "legs", "panels", "drawers", "post")
    solid = (
        cylinder(width / 2, thick, top, (0, 0, under))
        if is_round
        else box((width, depth, thick), top, (0, 0, under))
    )
    inner = 0.7 if is_round else 1
    if kind == "post":
        for x in (0,) if width < 1.4 else (-width / 3, width / 3):
            solid += cylinder(uniform(0.03, 0.1), under, frame, (x, 0, 0))
            solid += cylinder(depth * 0.3, 0.03, frame, (x, 0, 0))
    elif kind == "legs" or is_round:
        solid += _legs(width * inner, depth * inner, under, frame)
        if chance(0.5):
            at = pick(under - 0.08, under - 0.08, 0.12 if height < 0.6 else under - 0.08)
            solid += box((width * inner - 0.08, depth * inner - 0.08, 0.08), frame, (0, 0, at))
    else:
        for side in (-1, 1):
            wide = min(0.42, width / 3) if kind == "drawers" and chance(0.6) else 0.03
            solid += box((wide, depth - 0.04, under), frame, (side * (width - wide) / 2, 0, 0))
        solid += box((width, 0.02, under * 0.5), frame, (0, 0.03 - depth / 2, under * 0.5)) * chance(0.5)
    for _ in range(rng.poisson(width * depth * density * 1.5)):  # papers and trifles count as the table
        at = uniform(-0.3, 0.3, 2) * (width, depth)
        trifle = pick(box((0.3, 0.21, uniform(0.002, 0.02)), paint(0.5)), small_thing(uniform(0.06, 0.13)))
        solid += moved(trifle, *at, height, uniform(0, 6))
    return owned(solid) + clutter(width * inner, depth * inner, (0, 0, height), density)


def side_table() -> Solid:
    width = uniform(0.4, 0.8)
    return table(width, width * uniform(0.7, 1), uniform(0.4, 0.75), chance(0.3), 5)


def dining_set() -> Solid:
    is_round = chance(0.25)
    width = uniform(0.7, 1.4) if is_round else uniform(0.8, 3.2)
    depth = width if is_round else uniform(0.6, 1.3)
    solid, seat = table(width, depth, uniform(0.7, 0.78), is_round, pick(0, 1, 3)), chair()
    if is_round:
        number = rng.integers(2, 6)
        places = [(0, width / 2, angle * 2 * np.pi / number) for angle in range(number)]
    else:
        number = max(1, int(width / uniform(0.56, 0.85)))
        along = (np.arange(number) + 0.5 - number / 2) * width / number
        places = [(x, depth / 2, yaw) for x in along for yaw in (0, np.pi)]
        places += [(0, width / 2, yaw) for yaw in (np.pi / 2, -np.pi / 2) if chance(0.4)]
    for x, edge, yaw in places:
        if chance(0.85):
            drawn_up = moved(copied(seat), x, -edge - uniform(-0.15, 0.35), yaw=rng.normal(0, pick(0.1, 0.5)))
            solid += moved(drawn_up, yaw=yaw)
    return solid


def chair_row() -> Solid:
    seat = chair()
    step = np.subtract(*bounds(seat)[::-1])[0] + uniform(-0.01, 0.12)
    number = rng.integers(2, 6)
    places = (np.arange(number) - number / 2) * step
    return [
        mesh for x in places for mesh in moved(copied(seat), x, rng.normal(0, 0.03), 0, rng.normal(0, 0.07))
    ]


def screen(width: float) -> Solid:
    coat = paint(0.1, 0)
    coat[:3] *= pick(0.15, 0.3, 1)
    lift = uniform(0.05, 0.18)
    solid = box((width, uniform(0.03, 0.08), width * 0.6), coat, (0, 0, lift))
    return owned(solid + box((0.07, 0.04, lift + 0.1), coat, (0, -0.04, 0)) + box((0.25, 0.18, 0.02), coat))


def desk() -> Solid:
    width, depth, height = uniform(1, 2), uniform(0.55, 0.85), uniform(0.7, 0.78)
    solid = table(width, depth, height, density=4)
    monitor = screen(uniform(0.42, 0.62))
    for x in pick((), (0,), (0.2,), (-0.3, 0.3)):
        solid += moved(copied(monitor), x, 0.18 - depth / 2, height, x + rng.normal(0, 0.15))
    if chance(0.5):
        solid += owned(box((0.44, 0.15, 0.03), paint(), (0, depth / 2 - 0.15, height)))
    if chance(0.4):
        size = (uniform(0.18, 0.42), 0.45, uniform(0.4, 0.65))
        solid += owned(box(size, paint(), (pick(-1, 1) * (width / 2 - 0.28), 0.05, 0)))
    if chance(0.85):
        solid += moved(chair(), uniform(-0.3, 0.3), depth / 2 + uniform(-0.1, 0.5), 0, rng.normal(np.pi, 0.6))
    if chance(0.2):
        solid += moved(shelves(width, 0.28, uniform(0.4, 0.8)), 0, 0.14 - depth / 2, uniform(1.25, 1.4))
    return solid


def cabinet(width: float, depth: float, height: float, coat: np.ndarray | None = None) -> Solid:
    coat = paint(0.05, 0.08) if coat is None else coat
    front, handle, plinth = pick(coat, coat, coat, paint(0.05)), paint(), pick(0, uniform(0.04, 0.12))
    solid = box((width, depth, height - plinth), coat, (0, 0, plinth))
    solid += box((width - 0.04, depth - 0.12, plinth + 0.01), coat)
    columns, rows = max(1, round(width / uniform(0.4, 0.8))), pick(1, 1, 2, max(1, int(height / 0.25)))
    wide, high = width / columns, (height - plinth) / rows
    for column, row in product(range(columns), range(rows)):
        x, z = (column + 0.5) * wide - width / 2, plinth + row * high
        solid += box((wide - 0.025, 0.03, high - 0.025), front, (x, depth / 2, z))
        solid += box((0.12, 0.05, 0.025), handle, (x, depth / 2 + 0.02, z + high * 0.7))
    return owned(solid)


def sideboard() -> Solid:
    width, depth, height = uniform(0.4, 1.7), uniform(0.35, 0.65), uniform(0.5, 1.35)
    piece, solid = cabinet(width, depth, height), []
    for place in range(pick(1, 1, 1, 2, 3) if width < 1 else 1):
        x = place * (width + uniform(0.005, 0.05))
        solid += moved(copied(piece), x, rng.normal(0, 0.015)) + clutter(width, depth, (x, 0, height))
    if chance(0.35):
        solid += moved(pick(screen(width * 0.8), owned(gadget(0.6)), owned(carton(0.5))), z=height)
    return solid


def wardrobe() -> Solid:
    width, depth, height = uniform(0.55, 1.8), uniform(0.4, 0.75), uniform(1.45, 2.2)
    return cabinet(width, depth, height) + clutter(width, depth, (0, 0, height), 1.5)


def shelves(width: float = 0, depth: float = 0, height: float = 0) -> Solid:
    width, depth, height = width or uniform(0.6, 2), depth or uniform(0.25, 0.45), height or uniform(0.8, 2.1)
    coat, rows = paint(0.05, 0.08), max(1, round(height / uniform(0.3, 0.45)))
    frame = box((width, 0.02, height), coat, (0, -depth / 2, 0)) * chance(0.7)
    for x in np.linspace(-width / 2, width / 2, pick(2, 2, 2 + int(width / 0.7))):
        frame += box((0.025, depth, height), coat, (x, 0, 0))
    contents: Solid = []
    filled, has_books = uniform(0.3, 1), chance(0.6)
    for z in np.linspace(0.03, height, rows + 1):
        frame += box((width, depth, 0.025), coat, (0, 0, z - 0.025))
        x = 0.03 - width / 2
        while x < width / 2 - 0.25 and z < height:
            run = min(uniform(0.2, 0.9) if has_books else 0.3, width / 2 - x)
            if chance(filled) and has_books:
                books = []
                for at in np.arange(x + 0.03, x + run - 0.03, 0.06):
                    size = (0.06, depth * uniform(0.65, 0.85), height / rows * uniform(0.55, 0.8))
                    books += box(size, paint(0.3, 0.5), (at, 0.02, z))
                contents += owned(books)
            elif chance(filled):
                contents += moved(small_thing(uniform(0.18, 0.32)), x + 0.15, 0.02, z)
            x += run + uniform(0, 0.15)
    solid = owned(frame + contents) if chance(0.6) else owned(frame) + contents
    return solid + clutter(width, depth, (0, 0, height), 3)


def bed() -> Solid:
    width, length, height = uniform(0.9, 1.9), uniform(1.9, 2.15), uniform(0.42, 0.75)
    frame, linen, feet = paint(0.05, 0.05), paint(0.5, 0.35), pick(0, uniform(0.1, 0.3))
    solid = box((width, length, height - 0.2 - feet + 0.1), frame, (0, 0, feet)) + _legs(
        width, length, 0.3, frame
    )
    solid += cushion((width + 0.04, length, 0.28), pick(linen, paint()), (0, 0, height - 0.28), 0.15, 0.008)
    if chance(0.8):
        size = (width + 0.14, length * uniform(0.5, 0.85), uniform(0.2, 0.45))
        solid += cushion(
            size, linen, (0, (length - size[1]) / 2, height + 0.06 - size[2]), 0.2, uniform(0.01, 0.04)
        )
    for y, top in ((-length / 2, uniform(0.8, 1.3)), (length / 2, height + 0.1))[: pick(0, 1, 1, 2)]:
        solid += box((width + 0.05, 0.06, top), frame, (0, y, 0))
    solid, pillow = owned(solid), _pillow(uniform(0.5, 0.72))
    for x in (0,) if width < 1.3 else (-width / 4, width / 4):
        for row in range(pick(0, 1, 1, 2)):
            y, lean = 0.25 - length / 2 + 0.2 * row, uniform(0, 1.1)
            solid += moved(copied(pillow), x, y, height + 0.15 * lean, rng.normal(0, 0.15), -lean)
    stand = cabinet(0.48, 0.42, top := uniform(0.45, 0.7))
    for x in (side * (width / 2 + uniform(0.27, 0.4)) for side in (-1, 1) if chance(0.55)):
        solid += moved(copied(stand) + clutter(0.45, 0.4, (0, 0, top), 7), x, 0.23 - length / 2)
    return solid + clutter(width, length * 0.6, (0, 0.3, height + 0.02), 0.7)


def _basin(width: float, depth: float, height: float, hollow: float, coat: np.ndarray) -> Solid:
    """A block with a bowl in its top."""
    u, v = np.meshgrid(np.linspace(-1, 1, 17), np.linspace(-1, 1, 17))
    z = height - hollow * ((0.85 - (u**4 + v**4) ** 0.25) * 4).clip(0, 1)
    z[[0, -1]] = z[:, [0, -1]] = 0
    u, v = (u * 8 / 7).clip(-1, 1), (v * 8 / 7).clip(-1, 1)
    return sheet(np.stack([u * width / 2, v * depth / 2, z], -1), coat)


def kitchen() -> Solid:
    wood, worktop, solid, x = paint(0.05, 0.08), paint(0.3, 0.1, 0.1), [], 0.0
    has_upper, upper, one_piece = chance(0.7), uniform(1.35, 1.55), chance(0.25)
    for place in range(rng.integers(1, 5)):
        width = uniform(0.6, 0.8) if place % 2 else uniform(0.7, 2)
        if place % 2:  # a stove, a washer or a refrigerator
            height = pick(0.9, 0.9, uniform(1.5, 1.85))
            run = cabinet(width - 0.02, uniform(0.6, 0.75), height, paint(0.1, 0))
        else:
            base, counter = cabinet(width, 0.56, 0.72, wood), []
            base = owned(base + box((width, 0.04, 0.15), wood, (0, 0.27, 0.72)))
            sink = uniform(0.45, 0.65) * chance(0.5)
            rest = (width - sink) / 2
            for side in (-1, 1):
                counter += box((rest, 0.64, 0.04), worktop, (side * (width - rest) / 2, 0.02, 0.87))
                counter += box((sink, 0.1, 0.04), worktop, (0, 0.02 + side * 0.27, 0.87))
            counter += box((width, 0.02, 0.1), worktop, (0, -0.29, 0.91)) * chance(0.5)
            run = owned(base + counter) if one_piece else base + owned(counter)
            if sink:
                tap = cylinder(0.02, 0.25, metal := paint(0, 0), (0, -0.2, 0.19))
                run += moved(owned(_basin(sink, 0.46, 0.19, 0.16, metal) + tap), 0, 0.02, 0.73)
            run += clutter(width, 0.35, (0, -0.08, 0.91), 5)
            if has_upper:
                run += moved(cabinet(width, 0.32, 0.72, wood), 0, -0.14, upper)
        solid += moved(run, x + width / 2)
        x += width
    return solid


def bathroom_fixture() -> Solid:
    white = paint(0, 0)
    white[:6] = uniform(0.65, 0.95)
    kind = pick("toilet", "toilet", "tub", "sink")
    if kind == "tub":
        return owned(_basin(uniform(1.4, 1.7), 0.75, height := uniform(0.38, 0.55), height - 0.08, white))
    if kind == "sink":
        basin = moved(_basin(uniform(0.45, 0.7), 0.45, 0.18, 0.13, white), z=0.68)
        return owned(basin + cylinder(0.08, 0.7, white, (0, -0.08, 0)) * chance(0.5))
    solid = cushion((0.38, 0.52, 0.22), white, (0, 0.12, 0.2), 0.6) + cushion((0.24, 0.45, 0.3), white)
    return owned(solid + cushion((0.44, 0.2, 0.4), white, (0, -0.22, 0.37), 0.2) * chance(0.8))


def bin_() -> Solid:
    coat, width, height = paint(0.1, 0.4), uniform(0.25, 0.5), uniform(0.28, 0.8)
    if chance(0.5):
        piece = lathe((0, width * 0.4, width / 2, width * pick(0, 0.45)), (0.02, 0.02, height, height), coat)
    else:
        piece = _basin(width, width * uniform(0.65, 1), height, height * pick(0.02, 0.4, 0.9), coat)
    return [mesh for x in range(pick(1, 1, 2)) for mesh in moved(owned(piece), x * (width + 0.03))]


def floor_thing() -> Solid:
    if chance(0.25):
        return owned(pick(plant, lamp)(uniform(0.7, 1.7)))
    solid = owned(pick(bag, bag, carton, carton, gadget)(uniform(0.35, 0.8)))
    while chance(0.3):
        solid += moved(small_thing(uniform(0.3, 0.5)), z=bounds(solid)[1][2] - 0.01, yaw=rng.normal(0, 0.3))
    return solid


def odd_piece() -> Solid:
    """Furniture of no known kind: slabs, blocks and posts that share one frame."""
    size = np.array([uniform(0.4, 1.6), uniform(0.35, 0.9), uniform(0.4, 1.6)])
    coats, solid = (paint(), paint(), paint()), []
    lift = pick(0, 0, uniform(0.1, 0.6) * size[2])
    if lift:
        solid += _legs(*size[:2], pick(lift, size[2]), coats[1])
    for piece in range(rng.integers(2, 7)):
        shares = np.array([pick(1, 1, uniform(0.3, 1)) for _ in range(3)])
        shares[2 if piece == 0 else rng.integers(3)] = pick(0.06, uniform(0.1, 0.7))
        extent = shares * (size - (0, 0, lift))
        corner = (
            (size - (0, 0, lift) - extent) * [pick(0, 1, uniform()) for _ in range(3)] * (1, 1, piece > 0)
        )
        at = corner + (extent - size) * (0.5, 0.5, 0) + (0, 0, lift)
        coat = pick(coats[0], *coats)
        solid += pick(box(extent, coat, at), cushion(extent, coat, at, uniform(0.2, 0.7), 0.01))
    return owned(solid)


def heap() -> Solid:
    """Things dropped against each other, which may count as one."""
    solid: Solid = []
    for _ in range(rng.integers(2, 7)):
        at = (rng.normal(0, 0.25), rng.normal(0, 0.12), pick(0, 0, uniform(0, 0.3)))
        solid += moved(small_thing(uniform(0.25, 0.6)), *at, uniform(0, 6), rng.normal(0, 0.2))
    return owned(solid) if chance(0.25) else solid


def drape(width: float, height: float) -> Solid:
    """A curtain, a towel or a coat."""
    x, z = np.meshgrid(np.linspace(-width / 2, width / 2, 40), np.linspace(0, height, 6))
    grid = np.stack([x, uniform(0.01, 0.05) * np.sin(x * uniform(20, 45)), z], -1)
    return owned(sheet(grid + 0.02 * ripples(grid, 0.6), paint(0.35, 0.4)))


def wall_thing() -> Solid:
    """Something that hangs on a wall at y = 0, with its lower edge at z = 0."""
    kind = pick("picture", "picture", "picture", "board", "screen", "box", "cloth", "shelf", "cupboard")
    width, height = uniform(0.35, 1.1), uniform(0.35, 0.9)
    if kind in ("picture", "board"):
        face, thick = paint(0.9, 0.5), uniform(0.01, 0.08)
        if kind == "board":
            width, height, face = uniform(1, 2.6), uniform(0.9, 1.2), paint(0.1, 0.05)
        frame = box((width, thick, height), pick(face, paint(0)))
        return owned(frame + box((width - 0.08, thick + 0.004, height - 0.08), face, (0, 0, 0.04)))
    if kind == "cloth":
        coat = cushion((width * 0.6, 0.2, height), paint(0.3, 0.4), roundness=0.6, lumps=0.03)
        return moved(pick(owned(coat), drape(width * 0.6, height)), y=0.06)
    if kind == "screen":
        return moved(screen(width + 0.3), y=0.08)
    if kind == "shelf":
        return owned(box((width, 0.25, 0.03), paint(), (0, 0.12, 0))) + clutter(
            width, 0.25, (0, 0.12, 0.03), 9
        )
    if kind == "cupboard":
        return moved(cabinet(width, 0.3, height), y=0.15)
    return owned(cushion((width * 0.5, uniform(0.2, 0.4), height * 0.6), paint(), roundness=0.2))
