"""More shapes from a few: the same parts in other proportions, which a network cannot learn by heart."""

import numpy as np

from pointviewer.progress import Progress
from pointviewer.segmentation.parts.shapes import Shape

# From this many shapes on, the data has variety enough of its own.
PLENTY = 100
_WANTED = 600
_KNOTS = 7
# The logarithms of the factors on a stretch of the shape: its length, and its girth.
_LENGTH, _GIRTH = 0.7, 0.35
_STRETCH = 0.25
_DROP_CHANCE = 0.25
_MIN_POINTS = 16


def with_variants(
    shapes: list[Shape], mirrors: tuple[int, ...], seed: int, progress: Progress
) -> list[Shape]:
    if len(shapes) >= PLENTY:
        return shapes
    random = np.random.default_rng([seed, 2])
    # Deforming along a mirror axis would break a symmetry that the real shapes have.
    axes = [axis for axis in range(3) if axis not in mirrors] or [0, 1, 2]
    present = [set(np.unique(shape.parts).tolist()) for shape in shapes]
    optional = set.union(*present) - set.intersection(*present) - {-1}
    variants = []
    for number in range(_WANTED):
        progress("Preparing the shapes", 0)
        shape = shapes[number % len(shapes)]
        dropped = [part for part in sorted(optional) if random.random() < _DROP_CHANCE]
        variants.append(_deformed(shape, random.choice(axes), dropped, random))
    return variants


def _deformed(shape: Shape, axis: int, dropped: list[int], random: np.random.Generator) -> Shape:
    """Stretches of the shape along `axis` get another length and girth, and the `dropped` parts go."""
    strength, along = random.random() ** 0.5, shape.points[:, axis]
    knots = np.linspace(along.min(), along.max() + 1e-6, _KNOTS)
    lengths = np.exp(strength * random.uniform(-_LENGTH, _LENGTH, _KNOTS - 1))
    girth = np.interp(along, knots, np.exp(strength * random.uniform(-_GIRTH, _GIRTH, _KNOTS)))
    points = shape.points * girth[:, None] * np.exp(strength * random.uniform(-_STRETCH, _STRETCH))
    points[:, axis] = np.interp(along, knots, np.cumsum([0, *lengths * np.diff(knots)]))
    # Where the surface shrinks, so does its share of the points, as in an even scan.
    area = girth * np.interp(along, (knots[1:] + knots[:-1]) / 2, lengths)
    kept = (random.random(len(area)) < area / np.quantile(area, 0.7)) & ~np.isin(shape.parts, dropped)
    if kept.sum() < max(_MIN_POINTS, len(kept) / 3):
        return shape
    points = points[kept] - points[kept].mean(axis=0)
    return Shape(points / (np.linalg.norm(points, axis=1).max() or 1), shape.parts[kept])
