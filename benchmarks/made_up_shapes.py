"""Things that are no airplanes, made of boxes, tubes and balls."""

from collections.abc import Iterator

import numpy as np

# Each piece: its form, its center and its half sizes. A tube runs along y.
_THINGS = {
    "ball": [("ball", (0, 0, 0), (1, 1, 1))],
    "box": [("box", (0, 0, 0), (1, 0.7, 0.5))],
    "floor": [("box", (0, 0, 0), (1, 0.01, 0.8))],
    "strip": [("box", (0, 0, 0), (1, 0.03, 0.25))],
    "pipe": [("tube", (0, 0, 0), (0.12, 1, 0.12))],
    "table": [("box", (0, 0.6, 0), (1, 0.04, 0.6))]
    + [("tube", (x, 0, z), (0.05, 0.6, 0.05)) for x in (-0.9, 0.9) for z in (-0.5, 0.5)],
    "car": [("box", (0, 0, 0), (1, 0.17, 0.4)), ("box", (-0.1, 0.3, 0), (0.5, 0.13, 0.36))]
    + [("ball", (x, -0.17, z), (0.16, 0.16, 0.05)) for x in (-0.6, 0.6) for z in (-0.4, 0.4)],
    "guitar": [
        ("ball", (0, -0.55, 0), (0.35, 0.3, 0.05)),
        ("ball", (0, -0.2, 0), (0.27, 0.22, 0.05)),
        ("box", (0, 0.5, 0), (0.04, 0.5, 0.02)),
    ],
    "knife": [("box", (0.35, 0, 0), (0.65, 0.1, 0.005)), ("box", (-0.65, 0.03, 0), (0.35, 0.06, 0.04))],
    "pistol": [("box", (0, 0.3, 0), (0.8, 0.12, 0.07)), ("box", (-0.55, -0.2, 0), (0.17, 0.4, 0.08))],
    "lamp": [
        ("tube", (0, 0.7, 0), (0.3, 0.2, 0.3)),
        ("tube", (0, 0, 0), (0.03, 0.8, 0.03)),
        ("ball", (0, -0.8, 0), (0.25, 0.04, 0.25)),
    ],
    "laptop": [("box", (0, 0, 0), (0.5, 0.02, 0.7)), ("box", (-0.5, 0.45, 0), (0.015, 0.45, 0.7))],
    "skateboard": [("box", (0, 0, 0), (1, 0.015, 0.25))]
    + [("ball", (x, -0.12, z), (0.07, 0.07, 0.05)) for x in (-0.65, 0.65) for z in (-0.2, 0.2)],
    "person": [("ball", (0, 0.35, 0), (0.13, 0.38, 0.22)), ("ball", (0, 0.85, 0), (0.11, 0.13, 0.1))]
    + [("tube", (0, -0.5, z), (0.08, 0.5, 0.08)) for z in (-0.12, 0.12)]
    + [("tube", (0, 0.25, z), (0.05, 0.38, 0.05)) for z in (-0.29, 0.29)],
    "tree": [("ball", (0, 0.4, 0), (0.5, 0.6, 0.5)), ("tube", (0, -0.6, 0), (0.06, 0.4, 0.06))],
}


def made_up_shapes(variants: int = 10, count: int = 2500) -> Iterator[tuple[str, np.ndarray]]:
    """Each thing's name and its (count, 3) points, in several proportions."""
    random = np.random.default_rng(0)
    for _ in range(variants):
        yield "noise", random.normal(size=(count, 3)) * random.uniform(0.2, 1, 3)
        for name, pieces in _THINGS.items():
            areas = np.array([np.dot(sizes, np.roll(sizes, 1)) for _, _, sizes in pieces])
            counts = random.multinomial(count, areas / areas.sum())
            points = [_piece(*piece, share, random) for piece, share in zip(pieces, counts, strict=True)]
            yield name, np.vstack(points) * random.uniform(0.75, 1.3, 3)


def _piece(form: str, center: tuple, sizes: tuple, count: int, random: np.random.Generator) -> np.ndarray:
    points = random.uniform(-1, 1, (count, 3))
    if form == "box":
        faces = 1 / np.array(sizes)
        points[np.arange(count), random.choice(3, count, p=faces / faces.sum())] = random.choice(
            [-1, 1], count
        )
    else:
        axes = [0, 2] if form == "tube" else [0, 1, 2]
        points[:, axes] /= np.linalg.norm(points[:, axes], axis=1, keepdims=True)
    return center + points * sizes
