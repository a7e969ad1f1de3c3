"""The header of a LAS file whose points were moved, or joined with another cloud's."""

import copy

import numpy as np

from pointviewer.formats.las.container import ADJUSTED_GPS_TIME, Container
from pointviewer.formats.las.dimensions import PointFormat

GPS_TIME = "gps_time"


def moved_header(container: Container, transform: np.ndarray, stretch: np.ndarray) -> Container:
    """As fine a grid as before. `stretch` (3,) is the old unit of each axis in the new one."""
    moved = copy.deepcopy(container)
    scales = moved.header["scales"]
    powers_of_ten = 10.0 ** np.floor(np.log10(np.abs(scales) * stretch) + 0.01)
    scales[:], moved.keeps_scale = np.where(np.abs(stretch - 1) < 0.01, scales, powers_of_ten), True
    return moved


def has_adjusted_time(container: Container) -> bool | None:
    """Whether GPS times count from 2011 rather than from the start of a week; None for a file without any."""
    has_times = GPS_TIME in PointFormat(container).dimensions
    return bool(container.header["encoding"] & ADJUSTED_GPS_TIME) if has_times else None


def merged_header(first: Container, second: Container) -> Container:
    """The first's records and offsets, the richer point format, the finer grid, and all extra bytes."""
    merged = copy.deepcopy(first)
    header = merged.header
    richest = max(first, second, key=lambda part: (part.format_id >= 6, has_adjusted_time(part) is not None))
    point_format = PointFormat(merged, richest.format_id)
    for extra in PointFormat(second).extras:
        point_format.dimensions.setdefault(extra.name, extra)
    point_format.describe_in(merged)
    header["minor"] = max(first.header["minor"], second.header["minor"])
    header["scales"], merged.keeps_scale = np.minimum(first.header["scales"], second.header["scales"]), True
    if has_adjusted_time(first) is None and has_adjusted_time(second):
        header["encoding"] |= ADJUSTED_GPS_TIME
    return merged


def blanks(container: Container) -> dict[str, np.ndarray | int]:
    """What a point from another cloud holds in the fields for which 0 would be wrong."""
    no_data = {extra.name: extra.no_data for extra in PointFormat(container).extras}
    stated = {name: blank for name, blank in no_data.items() if blank is not None}
    return {"return_number": 1, "number_of_returns": 1, **stated}
