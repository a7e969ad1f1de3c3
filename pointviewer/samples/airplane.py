"""Airliners built from a few formulas, with their true parts, in ShapeNet's pose: nose +X, up +Y."""

from typing import NamedTuple

import numpy as np

from pointviewer.cloud import PointCloud

BODY, WING, TAIL, ENGINE = 1, 2, 3, 4
_BODY_RADIUS = 0.052
_GRID = 200
_Point = tuple[float, float, float]


class Design(NamedTuple):
    """Where the right half's parts are, in lengths of the fuselage. The left half mirrors it."""

    wing: tuple[_Point, _Point] = ((0.15, -0.028, 0), (-0.12, 0.015, 0.48))  # the leading edge's root and tip
    tailplane: tuple[_Point, _Point] = ((-0.39, 0.025, 0), (-0.49, 0.04, 0.18))
    engines: tuple[_Point, ...] = ((0.15, -0.055, 0.17),)  # their fronts


_AIRLINER = Design()
_T_TAIL = ((-0.45, 0.2, 0), (-0.53, 0.2, 0.16))
FLEET = (
    # A third engine in the fin, which the bundled model takes for the tail: something to fix.
    Design(engines=((0.15, -0.055, 0.17), (-0.28, 0.085, 0))),
    Design(engines=((0.15, -0.055, 0.15), (0.06, -0.04, 0.3))),
    Design(((0.08, -0.028, 0), (-0.12, 0.015, 0.44)), _T_TAIL, ((-0.19, 0.025, 0.075),)),
    Design(((0.17, 0.045, 0), (0.08, 0.04, 0.52)), _T_TAIL, ((0.21, 0.02, 0.17),)),
)


def airplane(count: int = 8000, seed: int = 0, design: Design = _AIRLINER) -> PointCloud:
    rng = np.random.default_rng(seed)
    along, around = np.meshgrid(np.linspace(0, 1, _GRID), np.linspace(0, 2 * np.pi, _GRID), indexing="ij")
    surfaces = [
        (BODY, _fuselage(along, around)),
        (TAIL, _foil(along, around, root=(-0.33, 0.02, 0), tip=(-0.47, 0.21, 0), chords=(0.15, 0.055))),
    ]
    half = [
        (WING, _foil(along, around, *design.wing, chords=(0.23, 0.04))),
        (TAIL, _foil(along, around, *design.tailplane, chords=(0.1, 0.035))),
        *((ENGINE, _engine(along, around, front)) for front in design.engines if front[2]),
    ]
    surfaces += [(part, grid * (1, 1, side)) for side in (-1, 1) for part, grid in half]
    surfaces += [(ENGINE, _engine(along, around, front)) for front in design.engines if not front[2]]
    points = np.concatenate([grid.reshape(-1, 3) for _, grid in surfaces])
    labels = np.repeat([part for part, _ in surfaces], _GRID**2).astype(np.int32)
    areas = np.concatenate(
        [np.linalg.norm(np.cross(*np.gradient(grid, axis=(0, 1))), axis=2).ravel() for _, grid in surfaces]
    )
    radius, height = _profile(0.5 - points[:, 0])
    areas[(labels != BODY) & (np.hypot(points[:, 1] - height, points[:, 2]) < radius)] = (
        0  # inside the fuselage
    )
    chosen = rng.choice(len(points), count, replace=False, p=areas / areas.sum())
    return PointCloud(points[chosen].round(5), labels=labels[chosen])


def _profile(along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fuselage's radius and the height of its axis, from the nose at 0 to the tail at 1."""
    nose = np.sqrt(1 - (1 - (along / 0.13).clip(0, 1)) ** 2)
    taper = ((along - 0.68) / 0.32).clip(0, 1) ** 1.6
    return _BODY_RADIUS * nose * (1 - 0.85 * taper), 0.6 * _BODY_RADIUS * taper


def _fuselage(along: np.ndarray, around: np.ndarray) -> np.ndarray:
    radius, height = _profile(along)
    return np.stack([0.5 - along, height + radius * np.sin(around), radius * np.cos(around)], axis=-1)


def _foil(
    along: np.ndarray, around: np.ndarray, root: tuple, tip: tuple, chords: tuple[float, float]
) -> np.ndarray:
    """A tapering wing whose leading edge runs from `root` to `tip`."""
    span = np.subtract(tip, root)
    across = np.cross(span, (1, 0, 0))
    chord = np.interp(along, (0, 1), chords)
    backward = np.multiply.outer(chord * (1 - np.cos(around)) / 2, (-1, 0, 0))
    thickness = np.multiply.outer(0.04 * chord * np.sin(around), across / np.linalg.norm(across))
    return root + np.multiply.outer(along, span) + backward + thickness


def _engine(along: np.ndarray, around: np.ndarray, front: tuple) -> np.ndarray:
    radius = 0.028 * np.interp(along, (0, 0.2, 0.6, 1), (0.85, 1, 0.95, 0.45))
    return front + np.stack([-0.115 * along, radius * np.sin(around), radius * np.cos(around)], axis=-1)
