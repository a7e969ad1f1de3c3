"""Airborne scans of made-up land, with the cliffs, terraces, dams and bridges that real samples lack."""

import numpy as np
from scipy import ndimage

GROUND, OTHER = 2, 5
_SIDE = 400  # raster cells of half a meter


def noise(random, meters):
    """Smooth, about -1 to 1, with hills about this wide."""
    knots = int(_SIDE / 2 / meters) + 3
    return ndimage.zoom(random.normal(0, 0.6, (knots, knots)), _SIDE / knots + 0.01, order=3)[:_SIDE, :_SIDE]


def _turned(random, x, y):
    """Coordinates along and across a line through a random place."""
    (east, north), angle = random.uniform(0, _SIDE / 2, 2), random.uniform(0, 2 * np.pi)
    x, y = x - east, y - north
    return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)


def terrain(random, x, y):
    steepness, roughness = random.choice([0.03, 0.1, 0.25, 0.5]), random.uniform(0, 1) ** 2
    land = steepness * (random.random() * _turned(random, x, y)[0] + 25 * noise(random, 70))
    if random.random() < 0.6:  # terraces, or the benches of a quarry
        step, riser = np.exp(random.uniform(0, 2.5)), random.uniform(0.03, 0.4)
        stairs = step * (land // step + ((land / step % 1 - 0.5) / riser + 0.5).clip(0, 1))
        land += (stairs - land) * (3 * noise(random, 60) + 0.8).clip(0, 0.95)
    for _ in range(random.integers(4)):  # cliffs and retaining walls
        across = _turned(random, x, y)[1] + random.uniform(0, 25) * noise(random, 35)
        height = np.exp(random.uniform(0, 2.7)) * (0.6 + noise(random, 60)).clip(0)
        land += height * (across / np.exp(random.uniform(-1, 2.3))).clip(0, 1)
    for _ in range(random.integers(6)):  # dams, heaps, ditches and pits
        along, across = _turned(random, x, y)
        beyond = (abs(along) - random.choice([0, 10, 200])).clip(0)
        outside = np.hypot(beyond, across + 5 * noise(random, 30)) - random.uniform(1, 7)
        height = random.uniform(0.7, 7)
        land += random.choice([-1, 1]) * (height - random.uniform(0.4, 1.2) * outside).clip(0, height)
    return land + roughness * (1.2 * noise(random, 14) + 0.25 * noise(random, 4))


def _build(random, x, y, land):
    """The heights of roofs, decks and cars, or -inf. `land` is dug and filled around them."""
    top = np.full_like(land, -np.inf)
    for _ in range(random.integers(3)):  # a bridge over a cutting
        along, across = _turned(random, x, y)
        depth = random.uniform(4, 9)
        cut = (depth - random.uniform(0.6, 3) * (abs(along) - random.uniform(3, 18))).clip(0, depth)
        top = np.where(
            (abs(across) < random.uniform(1.5, 7)) & (cut > 0.5), ndimage.gaussian_filter(land, 4), top
        )
        land -= cut
    kinds = ((random.choice([0, 2, 5]), 12, 40, 20), (random.choice([2, 15, 50]), 3, 10, 10), (20, 1, 2.3, 0))
    for count, least, greatest, storeys in kinds:
        for _ in range(count):
            along, across = _turned(random, x, y)
            length, width = random.uniform(least, greatest, 2)
            outside = np.maximum(abs(along) - length, abs(across) - width)
            inside = outside < 0
            if least > 10 and random.random() < 0.5:  # a courtyard
                inside &= outside > -random.uniform(8, 15)
            level = np.quantile(land[inside], random.uniform(0.4, 1))
            if storeys and random.random() < 0.4:
                land += (level - land) * ((random.uniform(2, 7) - outside) / random.uniform(0.5, 4)).clip(
                    0, 1
                )
            eaves = level + (2.3 + storeys * random.random() ** 2 if storeys else random.uniform(0.8, 2))
            pitch = random.choice([0, random.uniform(0.1, 0.9)]) * (storeys > 0)
            roof = eaves + pitch * (width - abs(across)).clip(0, 7)
            roof += (along > random.uniform(-length, 2 * length)) * random.uniform(0, 0.5) * storeys
            top = np.where(inside, np.maximum(top, roof), top)
    return top


def made_up_land(random):
    """Points (N, 3) over 200 by 200 m, and their labels."""
    x, y = np.mgrid[:_SIDE, :_SIDE] / 2
    land = terrain(random, x, y)
    top = _build(random, x, y, land)
    spacing = random.uniform(0.9, 2.6)
    rows, columns = np.mgrid[
        -50 : 250 : spacing * (stretch := random.uniform(1, 1.4)), -50 : 250 : spacing / stretch
    ]
    places = np.column_stack([rows.ravel(), columns.ravel()])
    places += random.normal(0, random.uniform(0.03, 0.4) * spacing, places.shape)
    places = places[((places > 0) & (places < _SIDE / 2 - 1)).all(axis=1)]
    at = tuple((2 * places).round().astype(int).T)
    ground = ndimage.map_coordinates(land, 2 * places.T, order=1)
    heights = np.maximum(ground, top[at])
    for width, tallest in (
        (random.uniform(8, 40), random.uniform(6, 28)),
        (4, random.uniform(1, 5)),
    ):  # plants
        cover = (noise(random, width) + 0.5 * noise(random, 4) - random.uniform(-0.3, 1.3))[at]
        is_hit = (cover > 0) & (random.random(len(places)) < random.uniform(0.3, 0.9))
        crowns = 0.5 + tallest * (0.3 + 2 * cover).clip(0, 1) * random.random(len(places)) ** random.uniform(
            0.2, 1
        )
        heights = np.where(is_hit, np.maximum(heights, ground + crowns), heights)
    labels = np.where(heights > ground, OTHER, GROUND)
    points = np.column_stack([places, heights + random.normal(0, random.uniform(0.02, 0.08), len(places))])
    seen = noise(random, 50)[at] < random.uniform(0.5, 2.5)  # water, and the gaps between strips
    return points[seen], labels[seen]
