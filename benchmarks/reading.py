"""Reading two million colored points, beside the faster of Open3D's two readers, and beside laspy."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import laspy
import numpy as np
import open3d as o3d
from measure import Row, median_seconds, tiled_scan

import pointviewer as pv

POINTS = 2_000_000

# Each gives the positions and the colors as arrays.
Reader = Callable[[Path], tuple[np.ndarray, np.ndarray]]


def by_pointviewer(path: Path) -> tuple[np.ndarray, np.ndarray]:
    cloud = pv.read(path)
    return cloud.points, cloud.colors


def by_open3d_tensor(path: Path) -> tuple[np.ndarray, np.ndarray]:
    cloud = o3d.t.io.read_point_cloud(str(path))
    return cloud.point.positions.numpy(), cloud.point.colors.numpy()


def by_open3d_legacy(path: Path) -> tuple[np.ndarray, np.ndarray]:
    cloud = o3d.io.read_point_cloud(str(path))
    return np.asarray(cloud.points), np.asarray(cloud.colors)


def by_laspy(path: Path) -> tuple[np.ndarray, np.ndarray]:
    las = laspy.read(path)
    return las.xyz, np.column_stack([las.red, las.green, las.blue])


OPEN3D = {"Open3D's tensor reader": by_open3d_tensor, "Open3D's legacy reader": by_open3d_legacy}
KINDS: dict[str, tuple[str, dict[str, Reader]]] = {
    "binary PLY": ("binary.ply", OPEN3D),
    "ASCII PLY": ("text.ply", OPEN3D),
    ".pts": ("scan.pts", OPEN3D),
    "LAS": ("scan.las", {"laspy": by_laspy}),
    "LAZ": ("scan.laz", {"laspy": by_laspy}),
}


def write(path: Path, scan: pv.PointCloud) -> None:
    """The peers write the files, so that each is of the kind that their readers are made for."""
    if path.suffix in (".las", ".laz"):
        header = laspy.LasHeader(point_format=2)
        header.scales = np.full(3, 0.001)
        las = laspy.LasData(header)
        las.x, las.y, las.z = scan.points.T
        las.red, las.green, las.blue = scan.colors.T * np.uint16(257)
        las.write(path)
    else:
        cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(scan.points))
        cloud.colors = o3d.utility.Vector3dVector(scan.colors / 255)
        o3d.io.write_point_cloud(str(path), cloud, write_ascii=path.stem != "binary")


def seconds(reader: Reader, path: Path, scan: pv.PointCloud) -> float:
    # This first reading also fills the disk cache, and loads what loads on first use.
    points, colors = reader(path)
    if colors.shape != scan.colors.shape or not np.allclose(points, scan.points, atol=0.001):
        raise RuntimeError(f"{reader.__name__} did not read {path.name} in full")
    return median_seconds(partial(reader, path))


def run(data: Path) -> list[Row]:
    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
    rows, scan = [], tiled_scan(data, POINTS)
    with tempfile.TemporaryDirectory() as folder:
        for kind, (name, peers) in KINDS.items():
            write(path := Path(folder, name), scan)
            theirs, peer = min((seconds(reader, path, scan), peer) for peer, reader in peers.items())
            rows.append(Row(f"2M colored points, {kind}", seconds(by_pointviewer, path, scan), peer, theirs))
    return rows
