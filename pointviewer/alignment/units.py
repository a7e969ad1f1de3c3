"""Aligning clouds in degrees or feet: solved in one unit of length, answered in the files' coordinates."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import numpy as np

from pointviewer import paging
from pointviewer.alignment.meshes import by_surface
from pointviewer.alignment.result import Alignment
from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.crs import DEGREE, METERS_IN
from pointviewer.errors import PointViewerError
from pointviewer.geometry.meters import meters_per_unit, scaled, units_of

_Arguments = ParamSpec("_Arguments")


def length_unit(cloud: PointCloud) -> float:
    """In meters, the unit that lengths are given in: that of x and y, or a meter for a cloud in degrees."""
    units = units_of(cloud)
    return METERS_IN.get(units.horizontal, 1.0) if units else 1.0


def lengths_per_unit(cloud: PointCloud) -> np.ndarray:
    """(3,) factors that take x, y and z to the cloud's `length_unit`."""
    return meters_per_unit(cloud) / length_unit(cloud)


def rescaled(transform: np.ndarray, source_factors: np.ndarray, target_factors: np.ndarray) -> np.ndarray:
    """The same transform, between the two clouds once each is multiplied by its factors."""
    return np.append(target_factors, 1)[:, None] * transform / np.append(source_factors, 1)


def _readings(source: PointCloud, target: PointCloud) -> list[np.ndarray]:
    """Factors (2, 3) that may take both clouds to the target's length unit, the likeliest first."""
    clouds = source, target
    stated = [(cloud, units.horizontal) for cloud in clouds if (units := units_of(cloud))]
    factors = np.array([meters_per_unit(cloud) for cloud in clouds]) / length_unit(target)
    if len(stated) == 1 and stated[0][1] != DEGREE:
        # A cloud that states no unit is a copy of its partner's kind, or else in meters.
        alike = np.tile(lengths_per_unit(stated[0][0]), (2, 1))
        return [alike] if np.array_equal(alike, factors) else [alike, factors]
    if [unit for _, unit in stated] == [DEGREE] * 2:
        (south, north), (other_south, other_north) = (
            np.nanquantile(paging.every(cloud.points, len(cloud) // 2000 + 1)[:, 1], [0.01, 0.99])
            for cloud in clouds
        )
        # Where both cover the same ground, one map of it distorts both alike.
        if south < other_north and other_south < north:
            factors[0, :2] = factors[1, :2]
    return [factors]


def common_factors(clouds: Sequence[PointCloud]) -> np.ndarray:
    """(N, 3) factors that take the clouds to the length unit of the first one that states any."""
    reference = next((cloud for cloud in clouds if units_of(cloud)), clouds[0])
    return np.array([_readings(cloud, reference)[0][0] for cloud in clouds])


def in_common_unit(solve: Callable[_Arguments, Alignment]) -> Callable[_Arguments, Alignment]:
    """Lets a function of `source` and `target` take them, its poses and its points in any units."""
    signature = inspect.signature(solve)

    @functools.wraps(solve)
    def solve_in_files(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Alignment:
        given = signature.bind(*args, **kwargs).arguments
        require_clouds(given["source"], given["target"])
        given |= {side: by_surface(given[side]) for side in ("source", "target")}
        likeliest, *others = _readings(given["source"], given["target"])
        results, refusals = [], []
        for factors in (likeliest, *others):
            try:
                results.append(_in_files(solve(**_scaled_arguments(given, factors)), factors))  # type: ignore[call-arg]
            except PointViewerError as refusal:
                refusals.append(refusal)
            if results and results[-1].verdict == "aligned":
                return results[-1]
        if not results:
            raise refusals[0]
        return results[0]

    return solve_in_files


def _scaled_arguments(given: dict[str, Any], factors: np.ndarray) -> dict[str, Any]:
    """Arguments of a wrong shape pass as they are, to be refused in the function's own words."""
    arguments = dict(given)
    for side, side_factors in zip(("source", "target"), factors, strict=True):
        arguments[side] = scaled(given[side], side_factors)
        if np.shape(given.get(f"{side}_points", ()))[1:] == (3,):
            arguments[f"{side}_points"] = given[f"{side}_points"] * side_factors
    for name in ("transform", "start"):
        if np.shape(given.get(name, ())) == (4, 4):
            arguments[name] = rescaled(np.asarray(given[name]), *factors)
    return arguments


def _in_files(result: Alignment, factors: np.ndarray) -> Alignment:
    for pose in (result, *result.alternatives):
        pose.transform = rescaled(pose.transform, *1 / factors)
        pose.coarse_transform = rescaled(pose.coarse_transform, *1 / factors)
        pose.matches = pose.matches / factors
    return result
