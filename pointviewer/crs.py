"""A coordinate reference system as a file states it. pyproj loads only when its meaning is asked for."""

import struct
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

METER, FOOT, SURVEY_FOOT, DEGREE = "meter", "foot", "US survey foot", "degree"
METERS_IN = {METER: 1.0, FOOT: 0.3048, SURVEY_FOOT: 1200 / 3937}

# GeoTIFF's keys, and EPSG's codes for their values.
_MODEL, _GEOGRAPHIC, _PROJECTED, _LINEAR_UNIT, _VERTICAL, _VERTICAL_UNIT = 1024, 2048, 3072, 3076, 4096, 4099
_PROJECTED_MODEL, _GEOGRAPHIC_MODEL = 1, 2
_UNIT_CODES = {9001: METER, 9002: FOOT, 9003: SURVEY_FOOT}
_UNKNOWN_HEIGHT = 'VERT_CS["unknown height",VERT_DATUM["unknown",2005],UNIT["metre",1],AXIS["Up",UP]]'


@dataclass(frozen=True)
class Units:
    """The unit of x and y, and that of z: keys of `METERS_IN`, or `DEGREE` for x and y."""

    horizontal: str
    vertical: str

    @classmethod
    def of(cls, horizontal: str | None, vertical: str | None) -> "Units | None":
        """Heights without a unit of their own have that of x and y, or meters beside degrees."""
        if horizontal is None:
            return None
        return cls(horizontal, vertical or (METER if horizontal == DEGREE else horizontal))

    def __str__(self) -> str:
        return self.horizontal + (f", z in {self.vertical}" if self.vertical != self.horizontal else "")


@dataclass(frozen=True)
class Crs:
    """`text` is WKT or a code such as EPSG:2154; `geotiff` is the keys, their numbers and their texts."""

    text: str = ""
    geotiff: tuple[bytes, bytes, bytes] = (b"", b"", b"")

    @cached_property
    def _keys(self) -> dict[int, int]:
        directory = self.geotiff[0]
        entries = struct.iter_unpack("<4H", directory[8 : len(directory) // 8 * 8])
        return {key: value for key, location, _, value in entries if location == 0}

    @cached_property
    def _parsed(self) -> Any:
        """The pyproj.CRS, or None for one that is damaged or user-defined."""
        from pyproj import CRS
        from pyproj.crs import CompoundCRS
        from pyproj.exceptions import CRSError

        with suppress(CRSError):
            return CRS(self.text)
        keys = self._keys
        is_projected = _PROJECTED in keys or keys.get(_MODEL) == _PROJECTED_MODEL
        with suppress(CRSError, KeyError):
            plane = CRS.from_epsg(keys[_PROJECTED if is_projected else _GEOGRAPHIC])
            plane = _in_unit(plane, keys.get(_LINEAR_UNIT)) if is_projected else plane
            height = CRS(_UNKNOWN_HEIGHT) if _VERTICAL_UNIT in keys else None
            with suppress(CRSError, KeyError):
                # Old files give a datum's code here, which may mean something else by now.
                height = stated if (stated := CRS.from_epsg(keys[_VERTICAL])).is_vertical else height
            if height is None or len(plane.axis_info) > 2:
                return plane
            return CompoundCRS(plane.name, [plane, _in_unit(height, keys.get(_VERTICAL_UNIT))])
        return None

    @property
    def name(self) -> str:
        return self._parsed.name if self._parsed else "user-defined"

    @property
    def wkt(self) -> str:
        """In the first version of WKT, which LAS asks for, unless it came as WKT. Empty if there is none."""
        if "[" in self.text or not self._parsed:
            return self.text if "[" in self.text else ""
        from pyproj.exceptions import CRSError

        with suppress(CRSError):
            return self._parsed.to_wkt("WKT1_GDAL")
        return self._parsed.to_wkt()

    @cached_property
    def units(self) -> Units | None:
        if self._parsed and len(axes := self._parsed.axis_info) > 1:
            names = [_unit_name(axis.unit_conversion_factor) for axis in axes]
            horizontal = DEGREE if self._parsed.is_geographic else names[0]
            return Units.of(horizontal, names[2] if len(names) > 2 else None)
        horizontal, vertical = (
            _UNIT_CODES.get(self._keys.get(key, 0)) for key in (_LINEAR_UNIT, _VERTICAL_UNIT)
        )
        return Units.of(DEGREE if self._keys.get(_MODEL) == _GEOGRAPHIC_MODEL else horizontal, vertical)


def _unit_name(meters: float) -> str | None:
    name = min(METERS_IN, key=lambda name: abs(METERS_IN[name] - meters))
    # The feet of other old surveys differ from these by millionths.
    return name if abs(METERS_IN[name] / meters - 1) < 1e-4 else None


def _in_unit(crs: Any, code: int | None) -> Any:
    """A unit key overrules the unit that belongs to an EPSG code."""
    name = _UNIT_CODES.get(code or 0)
    if name is None or name == _unit_name(crs.axis_info[0].unit_conversion_factor):
        return crs
    description = crs.to_json_dict()
    description.pop("id", None)
    for axis in description.get("coordinate_system", {}).get("axis", ()):
        axis["unit"] = {"type": "LinearUnit", "name": name, "conversion_factor": METERS_IN[name]}
    return crs.from_json_dict(description)
