"""Reading two million colored points, beside Open3D."""

import tempfile
from functools import partial
from pathlib import Path

import open3d as o3d
from measure import Row, median_seconds, tiled_scan

import pointviewer as pv

POINTS = 2_000_000


def write_files(data: Path, folder: Path) -> dict[str, Path]:
    """Open3D writes the files, so that each is of the kind that its readers are made for."""
    scan = tiled_scan(data, POINTS)
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(scan.points))
    cloud.colors = o3d.utility.Vector3dVector(scan.colors / 255)
    files = {
        "binary PLY": folder / "binary.ply",
        "ASCII PLY": folder / "text.ply",
        ".pts": folder / "scan.pts",
    }
    for kind, path in files.items():
        o3d.io.write_point_cloud(str(path), cloud, write_ascii=kind != "binary PLY")
    return files


def run(data: Path) -> list[Row]:
    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for kind, path in write_files(data, Path(folder)).items():
            # These first readings also fill the disk cache, and load what loads on first use.
            if not len(pv.read(path)) == len(o3d.io.read_point_cloud(str(path)).points) == POINTS:
                raise RuntimeError(f"{path.name} was not read in full")
            ours = median_seconds(partial(pv.read, path))
            theirs = median_seconds(partial(o3d.io.read_point_cloud, str(path)))
            rows.append(Row(f"Reading 2M colored points, {kind}", ours, "Open3D", theirs))
    return rows
