"""What kind of place a cloud shows, which decides the model that fits it and the network that learns it."""

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.neighbors import kd_tree, nearest, principal_axes
from pointviewer.geometry.sampling import robust_extent, sample_rows
from pointviewer.geometry.voxels import cell_numbers
from pointviewer.segmentation.scenes.scene import RETURNS, measured_at, spacing_of

AIRBORNE, STREET, ROOM, SHAPE = "airborne", "street", "room", "shape"
WORDS = {AIRBORNE: "land seen from above", STREET: "a street", ROOM: "a room", SHAPE: "one object"}
# Meters.
_SMALLEST_ROOM, _SMALLEST_OUTDOORS, _LARGEST_BUILDING, _LOWEST_CEILING = 2, 15, 150, 2
_SPARSEST = 5
_BLOCK = 150
_SHAPE_POINTS, _SAMPLED = 20_000, 60_000


def kind_of(cloud: PointCloud, turn: np.ndarray | None = None) -> str:
    """SHAPE is also what is no place that we know. `turn` (3, 3) takes row vectors to where Z is up."""
    to_meters = np.diag(meters_per_unit(cloud)) @ (np.eye(3) if turn is None else turn)
    kind = _kind_of_part(cloud, rows := sample_rows(cloud.points, _SAMPLED), len(cloud), to_meters)
    if (
        kind not in (AIRBORNE, STREET)
        or robust_extent(paging.take(cloud.points, rows) @ to_meters) < 2 * _BLOCK
    ):
        return kind
    # From afar, a long street looks like a strip of land: evenly covered, and too thinly sampled for walls.
    rows = sample_rows(cloud.points, 20 * _SAMPLED)
    places, random, votes = paging.take(cloud.points, rows) @ to_meters[:, :2], np.random.default_rng(0), []
    for middle in random.choice(places, 3):
        near = rows[np.abs(places - middle).max(axis=1) < _BLOCK / 2]
        few = np.sort(random.permutation(near)[:_SAMPLED])
        votes.append(_kind_of_part(cloud, few, len(cloud) * len(near) / len(rows), to_meters))
    return next((other for other in (AIRBORNE, STREET) if votes.count(other) >= 2), kind)


def _kind_of_part(cloud: PointCloud, rows: np.ndarray, count: float, to_meters: np.ndarray) -> str:
    """Of `count` of the cloud's points, by a sample of their `rows`."""
    points = np.unique(paging.take(cloud.points, rows), axis=0) @ to_meters
    if len(points) < 200:
        return SHAPE
    middle = np.median(points, axis=0)
    points -= middle
    spans = np.ptp(np.percentile(points, [1, 99], axis=0), axis=0)
    width = spans[:2].max()
    if width < _SMALLEST_ROOM:
        return SHAPE
    floors, walls, ceilings = _surfaces(points)
    has_returns = measured_at(cloud, rows[::10])[:, RETURNS].any()
    if width < _SMALLEST_OUTDOORS or (ceilings > 0.12 and not has_returns):
        # Shapes come with few points, or centered and scaled to about 1.
        is_scaled = spans.max() < 3.5 and np.linalg.norm(middle) < 0.2 * spans.max()
        return ROOM if width < _LARGEST_BUILDING and count > _SHAPE_POINTS and not is_scaled else SHAPE
    is_surveyed = has_returns or np.hypot(*middle[:2]) > 20 * width
    if not is_surveyed and (spans[2] > 0.8 * width or floors < 0.08):
        return SHAPE
    cell, spacing = width / 24, spacing_of(points) * (len(rows) / count) ** 0.5
    counts = np.bincount(cell_numbers(points[:, :2], cell))
    # An aircraft covers the land evenly. A scanner on the ground sees walls, and puts most points close by.
    evenness = counts.mean() ** 2 / np.mean(counts**2.0)
    is_crowded = not has_returns and evenness < (0.3 if is_surveyed and walls < 0.03 else 0.55)
    if spacing < 0.6 and (is_crowded or walls > (0.3 if has_returns else 0.15)):
        return STREET if is_surveyed or count > _SHAPE_POINTS / 2 else SHAPE
    is_filled = len(counts) * cell**2 > 0.7 * _footprint(points) and evenness > 0.55
    return AIRBORNE if spacing < _SPARSEST and (is_surveyed or is_filled) else SHAPE


def _surfaces(points: np.ndarray) -> tuple[float, float, float]:
    """The shares of the points in level planes, in upright ones, and in level ones with room below."""
    probes = points[np.random.default_rng(0).permutation(len(points))[:3000]]
    _, deviations, axes = principal_axes(points[nearest(kd_tree(points), probes, 16)[1]])
    is_plane, upward = deviations[:, 0] < 0.25 * deviations[:, 1], abs(axes[:, 2, 0])
    level = probes[is_plane & (upward > 0.9)]
    walls = float(np.mean(is_plane & (upward < 0.2)))
    if not len(level):
        return 0.0, walls, 0.0
    distances, around = nearest(kd_tree(points[:, :2]), level[:, :2], 8)
    is_below = (distances < 0.3) & (points[around, 2] < level[:, 2:] - _LOWEST_CEILING)
    return len(level) / len(probes), walls, float(is_below.any(axis=1).sum() / len(probes))


def _footprint(points: np.ndarray) -> float:
    try:
        return ConvexHull(points[:, :2]).volume
    except QhullError:  # all on one line
        return np.inf
