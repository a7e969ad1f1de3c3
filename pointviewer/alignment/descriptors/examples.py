"""Training examples: two views of one place, changed at random in the ways that scans differ."""

from dataclasses import dataclass

import numpy as np

from pointviewer.alignment.scale import Extent, measure_extent, shared_voxel
from pointviewer.alignment.surface import Surface, prepare
from pointviewer.cloud import PointCloud
from pointviewer.geometry.neighbors import kd_tree
from pointviewer.geometry.rigid import move, random_motion

KEPT_POINTS = 40_000
# Small crops make more, and more varied, steps in the same time, and teach the network about rims.
CROP_SHARES = (0.25, 0.65)


@dataclass
class Scan:
    """As much of a training scan as is kept in memory."""

    cloud: PointCloud
    extent: Extent

    @classmethod
    def of(cls, cloud: PointCloud) -> "Scan":
        rows = np.random.default_rng(0).permutation(np.flatnonzero(cloud.finite_mask()))[:KEPT_POINTS]
        colors = None if cloud.colors is None else cloud.colors[rows]
        return cls(PointCloud(cloud.points[rows], colors, source=cloud.source), measure_extent(cloud))


@dataclass
class Example:
    """Two surfaces that overlap."""

    surfaces: tuple[Surface, Surface]
    # Both surfaces' keypoints in one frame, in voxels.
    places: tuple[np.ndarray, np.ndarray]
    use_color: bool


def draw_example(
    source: Scan, target: Scan, truth: np.ndarray, random: np.random.Generator
) -> Example | None:
    """None where the scans turn out to share nothing."""
    voxel = shared_voxel(source.extent, target.extent) * np.exp(random.uniform(-0.35, 0.25))
    views = [move(source.cloud.points, truth), target.cloud.points]
    probes = views[0][random.integers(len(views[0]), size=100)]
    tree = kd_tree(views[1][:: 1 + len(views[1]) // 5000])
    gaps = tree.query(probes, distance_upper_bound=2 * voxel)[0]
    if np.isinf(gaps).all():
        return None
    middle = probes[np.isfinite(gaps)][0]
    # Stretching and mirroring both views alike makes a room that the network has not seen.
    stretch = np.exp(random.uniform(-0.25, 0.25, 3)) * (random.choice((-1, 1)), 1, 1)
    warp = random_motion(random, 0)[:3, :3] * stretch / voxel
    use_color = source.cloud.colors is not None and target.cloud.colors is not None and random.random() < 0.7
    channels = random.permutation(3)
    surfaces, places = [], []
    for scan, view in zip((source, target), views, strict=True):
        points = (view - middle) @ warp
        rows = _crop(points, random)
        turn = random_motion(random, 0)[:3, :3]
        noise = random.normal(size=(len(rows), 3)) * 0.15 * random.random() ** 2
        colors = None
        if use_color and scan.cloud.colors is not None:
            exposure = np.exp(random.normal(0, 0.15) + random.normal(0, 0.03, 3))
            colors = np.clip(scan.cloud.colors[rows][:, channels] * exposure, 0, 255).astype(np.uint8)
        cropped = PointCloud(points[rows] @ turn + noise, colors, source=scan.cloud.source)
        surface = prepare(cropped, np.zeros(3), 1.0)
        surfaces.append(surface)
        places.append(surface.points[surface.keypoints] @ turn.T)
    return Example((surfaces[0], surfaces[1]), (places[0], places[1]), use_color)


def _crop(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The rows in a ball near the origin; now and then only some of them, as a sparser scanner gives."""
    offsets = points - random.normal(0, 5, 3)
    squares = np.einsum("ij,ij->i", offsets, offsets)
    rows = np.flatnonzero(squares <= np.quantile(squares, random.uniform(*CROP_SHARES)))
    share = random.uniform(0.35, 1) if random.random() < 0.2 else 1
    return rows[random.random(len(rows)) < share]
