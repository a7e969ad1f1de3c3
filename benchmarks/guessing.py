"""How often files without a header are read right, made from real clouds: `python guessing.py DATA`."""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import pointviewer as pv
from pointviewer.formats.label_columns import holds_labels

SOURCES = {
    "street": "scenes/kitti/sequences/*/velodyne/000000.bin",
    "pandaset": "scenes/pandaset/sequences/*/velodyne/0000?0.bin",
    "off-road": "files/scenes/*.bin",
    "airborne": "files/airborne/*.laz",
    "tabletop": "scenes/tabletop/**/*.p??",
    "terrain": "scenes/terrain/**/*.p??",
    "shape": "parts/*/val_data/**/*.pts",
    "room": "scans/test/kitchen_rgb/*.ply",
}


def clouds(data: Path) -> Iterator[tuple[str, pv.PointCloud]]:
    for kind, pattern in SOURCES.items():
        paths = sorted(data.glob(pattern))
        yield from ((kind, pv.read(path)) for path in paths[:: len(paths) // 4 + 1])


def records(cloud: pv.PointCloud, random: np.random.Generator) -> Iterator[np.ndarray]:
    """The cloud with 0 to 4 further columns, in its own order, shuffled, and as a few hundred points."""
    count = len(cloud)
    points = cloud.points - (np.nanmean(cloud.points, 0) if np.nanmax(cloud.points) > 1e4 else 0)
    intensity, ring = cloud.fields.get("intensity", random.random(count)), np.arange(count) % 32
    colors = random.integers(0, 256, (count, 3)) if cloud.colors is None else cloud.colors
    normals = random.normal(size=(count, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    for more in (
        [],
        [intensity],
        [intensity, ring],
        [colors],
        [colors / 255],
        [normals],
        [intensity, colors],
    ):
        table = np.column_stack([points, *more])
        shuffled = random.permutation(table)
        yield from (table, shuffled, shuffled[:240], table[firing_order(points)])


def firing_order(points: np.ndarray) -> np.ndarray:
    """As a spinning scanner stores points: by azimuth, with a low and a high beam in turn."""
    by_height = np.argsort(np.arctan2(points[:, 2], np.hypot(points[:, 0], points[:, 1])))
    halves = by_height[: len(points) // 2 * 2].reshape(2, -1)
    azimuths = np.arctan2(points[halves, 1], points[halves, 0])
    return np.take_along_axis(halves, np.argsort(azimuths), axis=1).T.ravel()


def width_outcome(table: np.ndarray, path: Path) -> str:
    table.tofile(path)
    try:
        return "right" if len(pv.read(path)) == len(table) else "wrong"
    except pv.PointViewerError:
        return "asked or refused"


def other_columns(cloud: pv.PointCloud, kind: str) -> Iterator[tuple[str, np.ndarray]]:
    """Columns of few whole numbers that are no labels."""
    if (intensity := cloud.fields.get("intensity")) is not None:
        for levels in (8, 32, 255):
            yield "intensity", np.rint(intensity / intensity.max() * levels)
    if "return_number" in cloud.fields:
        yield "return number", cloud.fields["return_number"]
    if kind in ("street", "off-road"):
        elevation = np.arctan2(cloud.points[:, 2], np.hypot(*cloud.points.T[:2]))
        for beams in (16, 64):
            yield "ring", np.digitize(elevation, np.linspace(elevation.min(), elevation.max(), beams))


def main(data: Path) -> None:
    random, outcomes = np.random.default_rng(0), Counter[tuple[str, str]]()
    with tempfile.TemporaryDirectory() as folder:
        for kind, cloud in clouds(data):
            for table in records(cloud, random):
                for dtype in ("<f4", "<f8"):
                    outcomes[
                        "raw records", width_outcome(table[:50_000].astype(dtype), Path(folder, "a.bin"))
                    ] += 1
            if cloud.labels is not None and len(np.unique(cloud.labels)) > 1:
                outcomes[
                    f"labels, {kind}", "right" if holds_labels(cloud.points, cloud.labels) else "missed"
                ] += 1
            for name, values in other_columns(cloud, kind):
                outcomes[name, "wrong" if holds_labels(cloud.points, values) else "right"] += 1
    for (what, outcome), count in sorted(outcomes.items()):
        print(f"{what}: {count} {outcome}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
