"""LAS files as other programs write them."""

import laspy
import numpy as np
import pyproj
from formats.cloud_checks import small_cloud

import pointviewer as pv

MAP_ORIGIN = np.array([627279.0, 4841945.0, 139.0])
FOOT = 1200 / 3937
LOCAL = pyproj.Proj(proj="aeqd", lon_0=-122.3, lat_0=47.6, ellps="WGS84")
# For each kind of file: its CRS, its scales, and the way there from meters.
KINDS = {
    "degrees": ("EPSG:4326", (1e-8, 1e-8, 1e-3), lambda p: np.c_[*LOCAL(*p.T[:2], inverse=True), p[:, 2]]),
    "meters": ("EPSG:32610", (1e-3,) * 3, lambda p: p + np.array([552000, 5272000, 0])),
    "feet": ("EPSG:2285", (1e-3,) * 3, lambda p: p / FOOT + (1278000, 222000, 0)),
    "heights in feet": ("EPSG:26910+6360", (1e-3,) * 3, lambda p: p / (1, 1, FOOT) + (552000, 5272000, 0)),
    "unstated": (None, (1e-3,) * 3, lambda p: p),
}


def their_las(points=None, crs=None, version="1.4", point_format=6, scales=(0.001,) * 3, **dimensions):
    points = small_cloud().points + MAP_ORIGIN if points is None else points
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.scales, header.offsets = np.array(scales), points[0].round()
    if crs:
        header.add_crs(pyproj.CRS(crs))
    las = laspy.LasData(header)
    las.x, las.y, las.z = points.T
    for name, values in {"return_number": 1, "number_of_returns": 1, **dimensions}.items():
        las[name] = np.broadcast_to(values, len(points))
    return las


def written(las, path, *respellings):
    """`respellings` are pairs of bytes of one length, for what laspy will not write."""
    las.write(path)
    data = path.read_bytes()
    for old, new in respellings:
        assert len(old) == len(new) and old in data
        data = data.replace(old, new)
    path.write_bytes(data)
    return path


def stored(points, kind, path, **options):
    crs, scales, convert = KINDS[kind]
    return pv.read(written(their_las(convert(points), crs, scales=scales, **options), path))
