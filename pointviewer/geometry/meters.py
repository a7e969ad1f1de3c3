"""A cloud in meters, for showing and computing. `cloud.points` itself stays in the file's coordinates.

The way there is one factor an axis, so a 4x4 between two clouds in meters is also one between their files.
"""

import re
from dataclasses import replace

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.crs import DEGREE, FOOT, METER, METERS_IN, SURVEY_FOOT, Units

_SAMPLE_POINTS = 2000
# WGS 84. Other ellipsoids differ by a few hundred-thousandths.
_EQUATOR_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999014e-3
# Wider than this, columns named for degrees more likely hold a local frame.
_MAX_DEGREES_WIDE = 5.0
# Unnamed degrees look like a needle far from the origin, taller than any shape scaled to unit size.
_MIN_SLENDERNESS, _MIN_WIDTHS_FROM_ORIGIN, _MIN_HEIGHT = 300, 100, 2.0
_UNIT_WORDS = {
    SURVEY_FOOT: r"usft|ftus|us[ _-]?(?:survey[ _-]?)?(?:ft|foot|feet)",
    FOOT: r"ft|foot|feet",
    METER: r"m|met(?:er|re)s?",
    DEGREE: r"deg|degrees?|lon|long|lng|longitude|lat|latitude",
}


def _sample(cloud: PointCloud) -> np.ndarray:
    """Finite points, without the rows of zeros that stand for missing ones."""
    sample = paging.every(cloud.points, len(cloud) // _SAMPLE_POINTS + 1)
    return sample[np.isfinite(sample).all(axis=1) & sample[:, :2].any(axis=1)]


def _axis_names(cloud: PointCloud) -> list[str]:
    names = {role: name.lower() for name, role in (cloud.source.columns if cloud.source else ())}
    return [names.get(axis, "") for axis in "xyz"]


def _unit_in(name: str) -> str | None:
    found = (unit for unit, words in _UNIT_WORDS.items() if re.search(f"(?<![a-z])({words})(?![a-z])", name))
    return next(found, None)


def units_in_names(cloud: PointCloud) -> Units | None:
    """The units that the coordinates' columns are named for, such as `longitude` or `Z (ft)`."""
    x, y, z = map(_unit_in, _axis_names(cloud))
    return Units.of(x if x == y else None, None if z == DEGREE else z)


def units_of(cloud: PointCloud) -> Units | None:
    """By the cloud's CRS, else by its columns' names, else degrees if the values leave no doubt; or None."""
    crs = cloud.source.crs if cloud.source else None
    by_crs = crs.units if crs else None
    stated = by_crs or units_in_names(cloud)
    if stated and stated.horizontal != DEGREE:
        return stated
    if not len(sample := _sample(cloud)):
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        low, high = np.quantile(sample, [0.01, 0.99], axis=0)
        spans, reach = high - low, np.maximum(-low, high)[:2]
    width = spans[:2].max()
    if not (reach.min() <= 90 and reach.max() <= 360 and (by_crs or width <= _MAX_DEGREES_WIDE)):
        return None
    is_needle = spans[:2].all() and spans[2] > max(_MIN_HEIGHT, _MIN_SLENDERNESS * width)
    is_far = reach.max() > _MIN_WIDTHS_FROM_ORIGIN * width
    return stated or (Units(DEGREE, METER) if is_needle and is_far else None)


def meters_per_unit(cloud: PointCloud) -> np.ndarray:
    """(3,) factors that take x, y and z to meters; ones where the unit is not known."""
    if (units := units_of(cloud)) is None:
        return np.ones(3)
    if units.horizontal != DEGREE:
        return np.array([METERS_IN[unit] for unit in (units.horizontal, units.horizontal, units.vertical)])
    middle = np.median(_sample(cloud), axis=0)
    is_latitude_first = abs(middle[1]) > 90 or _axis_names(cloud)[0].startswith("lat")
    order = -1 if is_latitude_first else 1
    latitude = np.radians(middle[:2][::order][1])
    flattening = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    across = np.radians(_EQUATOR_RADIUS) / np.sqrt(flattening)
    east_north = [across * max(np.cos(latitude), 1e-6), across * (1 - _ECCENTRICITY_SQUARED) / flattening]
    return np.array([*east_north[::order], METERS_IN[units.vertical]])


def scaled(cloud: PointCloud, factors: np.ndarray) -> PointCloud:
    """The cloud with other coordinates, which its file no longer speaks for. All else is shared."""
    if (factors == 1).all():
        return cloud
    source = cloud.source and replace(cloud.source, crs=None, columns=[])
    if source and source.stations is not None:
        source.stations = source.stations * factors
    points = paging.computed(len(cloud), lambda rows: cloud.points[rows] * factors)
    return replace(cloud, points=points, source=source)


def in_meters(cloud: PointCloud) -> PointCloud:
    """The cloud itself, unless it is in degrees or feet; then a copy of its points in meters."""
    return scaled(cloud, meters_per_unit(cloud))
