"""Painted meshes, from which the simulated scenes are put together. Lengths are meters, and Z is up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import TypeVar

import numpy as np
from scipy.spatial.transform import Rotation

rng = np.random.default_rng()
uniform = rng.uniform
_ids = count(1)
Item = TypeVar("Item")


def seed(*numbers: int) -> None:
    rng.bit_generator.state = np.random.default_rng(numbers).bit_generator.state


def chance(probability: float) -> bool:
    return rng.random() < probability


def pick(*items: Item) -> Item:
    return items[rng.integers(len(items))]


def log_uniform(low: float, high: float) -> float:
    return float(np.exp(uniform(np.log(low), np.log(high))))


@dataclass
class Mesh:
    """Triangles of one paint, and the id of the object that they belong to, or 0."""

    vertices: np.ndarray
    triangles: np.ndarray
    paint: np.ndarray  # two colors, the pattern's wave number, and the threshold between the colors
    owner: int = 0


Solid = list[Mesh]


def color(vivid: float = 0.25) -> np.ndarray:
    if chance(vivid):
        hue = uniform(0.03, 0.9, 3)
        return hue + uniform(0, 0.6) * (hue.mean() - hue)
    tint = pick((1, 1, 1), (1, 1, 1), (1, 0.93, 0.8), (1, 0.75, 0.5), (1, 0.65, 0.45), (0.85, 0.9, 1))
    return uniform(0.06, 0.95) * np.array(tint) * uniform(0.95, 1.05, 3)


def paint(patterned: float = 0.2, vivid: float = 0.25, grain: float = 0.3) -> np.ndarray:
    first = color(vivid)
    second = color(0.5) if chance(patterned) else first * uniform(0.85, 1.15)
    return np.r_[first, second, 6 / (grain * log_uniform(0.3, 3)), uniform(-0.3, 1.2)]


def owned(solid: Solid) -> Solid:
    """As one object."""
    owner = next(_ids)
    return [replace(mesh, owner=owner) for mesh in solid]


def copied(solid: Solid) -> Solid:
    """The same things once more, as other objects."""
    owners = {owner: owner and next(_ids) for owner in sorted({mesh.owner for mesh in solid})}
    return [replace(mesh, owner=owners[mesh.owner]) for mesh in solid]


def moved(
    solid: Solid, x: float = 0, y: float = 0, z: float = 0, yaw: float = 0, pitch: float = 0, roll: float = 0
) -> Solid:
    """Pitched about X, rolled about Y, turned about Z, then shifted."""
    turn = Rotation.from_euler("xyz", (pitch, roll, yaw)).as_matrix().T if yaw or pitch or roll else np.eye(3)
    return [Mesh(mesh.vertices @ turn + (x, y, z), mesh.triangles, mesh.paint, mesh.owner) for mesh in solid]


def scaled(solid: Solid, factors: float | np.ndarray) -> Solid:
    return [replace(mesh, vertices=mesh.vertices * factors) for mesh in solid]


def bounds(solid: Solid) -> tuple[np.ndarray, np.ndarray]:
    vertices = np.concatenate([mesh.vertices for mesh in solid])
    return vertices.min(0), vertices.max(0)


def grounded(solid: Solid) -> Solid:
    """Centered over the origin, and standing on it."""
    low, high = bounds(solid)
    return moved(solid, -(low[0] + high[0]) / 2, -(low[1] + high[1]) / 2, -low[2])


def sheet(grid: np.ndarray, coat: np.ndarray) -> Solid:
    """The surface through (rows, columns, 3) vertices."""
    index = np.arange(grid.shape[0] * grid.shape[1]).reshape(grid.shape[:2])
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    return [Mesh(grid.reshape(-1, 3), np.stack([a, b, c, a, c, d], -1).reshape(-1, 3), coat)]


_CORNERS = np.array([(x, y, z) for z in (0, 1) for y in (-0.5, 0.5) for x in (-0.5, 0.5)])
_SIDES = np.array([(0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (0, 2, 6, 4), (1, 3, 7, 5)])
_FACES = _SIDES[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def box(
    size: Sequence[float], coat: np.ndarray, at: Sequence[float] = (0, 0, 0), top: Sequence[float] = (1, 1)
) -> Solid:
    """`at` is the middle of its bottom. `top` narrows its top."""
    corners = _CORNERS * size
    corners[4:, :2] *= top
    return [Mesh(corners + at, _FACES, coat)]


def ripples(points: np.ndarray, length: float, terms: int = 5) -> np.ndarray:
    """Smooth noise of about unit size over (..., 3) points, in three channels."""
    phases = points @ rng.normal(0, 3.6 / length, (3, terms)) + uniform(0, 7, terms)
    return np.sin(phases.astype(np.float32)) @ rng.normal(0, (2 / terms) ** 0.5, (terms, 3))


def cushion(
    size: Sequence[float],
    coat: np.ndarray,
    at: Sequence[float] = (0, 0, 0),
    roundness: float = 0.4,
    lumps: float = 0,
) -> Solid:
    """A superellipsoid: a box at roundness 0, a ball at 1. `lumps` is the height of its dents."""
    latitude, longitude = np.meshgrid(np.linspace(-np.pi / 2, np.pi / 2, 13), np.linspace(0, 2 * np.pi, 25))
    ring = np.cos(latitude)
    ball = np.stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)], -1)
    grid = ball / np.linalg.norm(ball, 2 / roundness, axis=-1, keepdims=True) * size / 2
    if lumps:
        grid += lumps * ripples(grid, max(size) * uniform(0.3, 0.8))
    return sheet(grid + at + (0, 0, size[2] / 2), coat)


def lathe(
    radii: Sequence[float], heights: Sequence[float], coat: np.ndarray, at: Sequence[float] = (0, 0, 0)
) -> Solid:
    angles = np.linspace(0, 2 * np.pi, 21)
    x, y = np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles))
    return sheet(np.stack([x, y, np.outer(heights, np.ones_like(angles))], -1) + at, coat)


def cylinder(radius: float, height: float, coat: np.ndarray, at: Sequence[float] = (0, 0, 0)) -> Solid:
    return lathe((0, radius, radius, 0), (0, 0, height, height), coat, at)


def ring(radius: float, thickness: float, coat: np.ndarray) -> Solid:
    """Upright, in the XZ plane, around the origin."""
    angles = np.linspace(0, 2 * np.pi, 7)
    return moved(
        lathe(radius + thickness * np.cos(angles), thickness * np.sin(angles), coat), pitch=np.pi / 2
    )


def leaves(size: Sequence[float], number: int, leaf: float, coat: np.ndarray, taper: float = 0) -> Solid:
    """Loose triangles in a lumpy ellipsoid that stands on the origin. `taper` 1 makes it a cone."""
    centers = rng.normal(size=(number, 3))
    centers *= uniform(0.2, 1, (number, 1)) ** 0.33 / np.linalg.norm(centers, axis=1, keepdims=True)
    centers += 0.12 * ripples(centers, 1.2)
    centers[:, :2] *= 1 - 0.7 * taper * centers[:, 2:]
    corners = ((centers + np.array([0, 0, 1])) * size / 2)[:, None] + rng.normal(0, leaf, (number, 3, 3))
    return [Mesh(corners.reshape(-1, 3), np.arange(3 * number).reshape(-1, 3), coat)]


_TETRAHEDRON = np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)])


def beads(points: np.ndarray, radius: float, coat: np.ndarray) -> Solid:
    """A point cloud as something that rays can hit."""
    faces = 4 * np.arange(len(points))[:, None, None] + np.array([(0, 1, 2), (0, 1, 3), (0, 2, 3), (1, 2, 3)])
    return [Mesh((points[:, None] + radius * _TETRAHEDRON).reshape(-1, 3), faces.reshape(-1, 3), coat)]


class Floor:
    """Remembers the rectangles that are taken."""

    def __init__(self) -> None:
        self._taken: list[tuple[np.ndarray, np.ndarray]] = []

    def claim(self, solid: Solid, overlap: float = 0.02) -> bool:
        low, high = bounds(solid)
        low, high = low[:2] + overlap, high[:2] - overlap
        if any((low < far).all() and (near < high).all() for near, far in self._taken):
            return False
        self._taken.append((low, high))
        return True
