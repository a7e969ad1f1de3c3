"""Points on simple solids, from which the made-up scenes are built."""

import numpy as np


def box_points(
    center: np.ndarray, size: np.ndarray, density: float, random: np.random.Generator, with_back: bool = False
) -> np.ndarray:
    """The faces that a scanner would see, at `density` points a square meter: not the underside."""
    faces = []
    for axis, side in ((0, 0.5), (0, -0.5), (1, -0.5), (2, 0.5), *[(1, 0.5)] * with_back):
        if side < 0 and axis == 0 and not size[0]:
            continue
        face = random.uniform(-0.5, 0.5, (int(np.delete(size, axis).prod() * density), 3))
        face[:, axis] = side
        faces.append(center + face * size)
    return np.concatenate(faces)


def ball_points(radius: float, density: float, random: np.random.Generator) -> np.ndarray:
    directions = random.normal(size=(int(4 * np.pi * radius**2 * density), 3))
    return radius * directions / np.linalg.norm(directions, axis=1, keepdims=True)
