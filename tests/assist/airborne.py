"""Made-up airborne scans with known classes."""

import numpy as np

import pointviewer as pv

GROUND, SHRUB, TREE, BUILDING = 2, 3, 5, 6


def airborne_scan(seed, pulses=30_000, side=150.0, houses=14, trees=120, shrubs=0, relief=8.0):
    """Hills with gabled houses, trees and shrubs, in map coordinates, with up to two returns a pulse."""
    random = np.random.default_rng(seed)
    waves, phases = random.normal(0, 0.03, (2, 6)), random.uniform(0, 6.3, 6)

    def terrain(places):
        return relief / 3 * np.sin(places @ waves + phases).sum(axis=-1)

    places = random.uniform(0, side, (pulses, 2))
    ground = terrain(places)
    top, labels = ground.copy(), np.full(pulses, GROUND)
    brightness = 110 + 40 * np.sin(places @ waves[:, 0] * 5) * np.sin(places @ waves[:, 1] * 4)
    ground_brightness = brightness.copy()

    def cover(label, inside, heights, shade):
        hit = inside & (heights > top) & (labels != BUILDING)
        top[hit], labels[hit], brightness[hit] = heights[hit], label, shade

    for center in random.uniform(0, side, (houses, 2)):
        turn = random.uniform(0, np.pi)
        along, across = np.abs(
            (places - center) @ [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]
        ).T
        roof = terrain(center) + random.uniform(6, 12) - across * random.choice([0, 0.4, 0.7])
        inside = (along < random.uniform(5, 14)) & (across < random.uniform(4, 7))
        cover(BUILDING, inside, roof, random.uniform(50, 170))
    for label, count, lowest, highest in [(SHRUB, shrubs, 0.4, 2), (TREE, trees, 4, 20)]:
        for center in random.uniform(0, side, (count, 2)):
            height = random.uniform(lowest, highest)
            outward = np.linalg.norm(places - center, axis=1) / (1.5 + height * random.uniform(0.1, 0.25))
            crown = (1 - 0.4 * outward**2 - random.exponential(0.12, pulses)).clip(0.3)
            cover(label, outward < 1, ground + height * crown, random.uniform(60, 130))

    pierced = np.isin(labels, [SHRUB, TREE]) & (top - ground > 1.5) & (random.random(pulses) < 0.3)
    points = np.vstack([np.column_stack([places, top]), np.column_stack([places, ground])[pierced]])
    points += random.normal(0, 0.04, points.shape) + np.array([500_000, 4_200_000, 300])
    second = np.ones(pierced.sum(), dtype=np.uint8)
    intensity = np.concatenate([brightness * np.where(pierced, 0.6, 1), ground_brightness[pierced] * 0.4])
    fields = {
        "intensity": (intensity * random.lognormal(0, 0.25, len(points))).astype(np.uint16),
        "return_number": np.concatenate([np.ones(pulses, dtype=np.uint8), 2 * second]),
        "number_of_returns": np.concatenate([1 + pierced.astype(np.uint8), 2 * second]),
    }
    return pv.PointCloud(points, labels=np.concatenate([labels, GROUND * second]), fields=fields)
