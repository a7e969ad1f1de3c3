"""Finding the ground with no setting: two small networks judge the lowest point of each cell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.errors import PointViewerError
from pointviewer.geometry.level import axis_vector
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.neighbors import kd_tree
from pointviewer.geometry.sampling import finite_chunks, sample_points, sample_rows, surrounds_scanner
from pointviewer.geometry.voxels import cell_keys, cell_numbers
from pointviewer.progress import Progress, in_chunks, portion, silent
from pointviewer.selection.ground.features import Around, Features, lowest_rows, smooth_surfaces
from pointviewer.selection.ground.frame import Frame, frame_for
from pointviewer.training.perceptrons import Weights, bundled_weights, log_odds

STAGE = "Finding the ground"
# In the frame's lengths, which are meters out of doors.
CELL = 0.7
_SAMPLED = 20_000
_TILE, _MARGIN = 500.0, 64.0
_MIN_ODDS = -0.5  # on land unlike any that they have learned, the networks miss ground rather than add to it
_THINNEST, _THICKEST, _THICKNESS_PER_SPACING, _THICKNESS_PER_SLOPE = 0.14, 0.4, 0.15, 0.4
_THINNEST_FLOOR, _FLOOR_BAND = 0.035, 0.06  # real meters
_MIN_FLOOR_SHARE = 0.2  # the floor is the lowest level with this share of the fullest level's cells


@dataclass
class Ground:
    """`mask` (N,) bool, and `heights` (N,) float32 above the ground: meters, and NaN where not finite."""

    mask: np.ndarray
    heights: np.ndarray


def find_ground(cloud: PointCloud, *, up: str | None = None, progress: Progress = silent) -> np.ndarray:
    """(N,) bool: the terrain, the street or the floor. `up` is an axis such as "+y", where Z is not up."""
    require_clouds(cloud)
    if up is not None and not re.fullmatch("[-+][xyz]", str(up)):
        raise PointViewerError(f"{up} is no axis; choose one of +x, -x, +y, -y, +z, -z")
    return ground_of(cloud.points, meters_per_unit(cloud), axis_vector(up) if up else None, progress).mask


def ground_reach(cloud: PointCloud, up: str | None = None) -> float:
    """How many meters of the neighboring tiles count for this one's ground; 0 if it is no tile of a map."""
    meters, sample = meters_per_unit(cloud), sample_points(cloud.points, _SAMPLED)
    if not len(sample) or surrounds_scanner(sample):
        return 0.0
    frame = frame_for(sample, len(cloud), meters, axis_vector(up) if up else None)
    return 0.0 if frame.is_room else _MARGIN / min(frame.magnification, 1)


def ground_of(
    points: np.ndarray,
    meters: np.ndarray,
    up: np.ndarray | None = None,
    progress: Progress = silent,
    weights: Weights | None = None,
) -> Ground:
    """`meters` (3,) are the points' units. `up` is a (3,) unit vector, which in a room may be rough."""
    ground = Ground(np.zeros(len(points), bool), np.full(len(points), np.nan, np.float32))
    if not len(sample := sample_rows(points, 20_000)):
        return ground
    frame = frame_for(points[sample], len(points), meters, up)
    keys, lowest = lowest_points(points, frame, portion(progress, 0, 0.2))
    is_ground = np.zeros(len(lowest), bool)
    for rows, is_inside in _tiles(lowest, portion(progress, 0.2, 0.8)):
        is_ground[rows[is_inside]] = _judge(centered(lowest[rows]), weights or bundled_weights("ground"))[
            is_inside
        ]
    if not is_ground.any():
        is_ground[np.argmin(lowest[:, 2])] = True
    if frame.is_room:
        is_ground[is_ground] = _on_floor(centered(lowest[is_ground]), _FLOOR_BAND * frame.magnification)
    levels, slopes, thickness = _surface(lowest, is_ground, portion(progress, 0.8, 0.9))
    thickness = thickness.clip(min=_THINNEST_FLOOR * frame.magnification)
    for rows, piece in finite_chunks(points, portion(progress, 0.9, 1), STAGE):
        placed = frame.place(piece)
        cells = np.searchsorted(keys, cell_keys(placed[:, :2], CELL))
        offsets = placed[:, :2] - lowest[cells, :2]
        heights = placed[:, 2] - levels[cells] - np.einsum("ij,ij->i", offsets, slopes[cells])
        ground.mask[rows] = abs(heights) < thickness[cells]
        ground.heights[rows] = heights / frame.magnification
    return ground


def lowest_points(
    points: np.ndarray, frame: Frame, progress: Progress = silent
) -> tuple[np.ndarray, np.ndarray]:
    """The occupied cells' keys, ascending, and the lowest point of each, (M, 3) in the frame."""

    def lowest(placed: np.ndarray) -> np.ndarray:
        return placed[lowest_rows(cell_numbers(placed[:, :2], CELL), placed[:, 2])]

    pieces = [lowest(frame.place(piece)) for _, piece in finite_chunks(points, progress, STAGE)]
    found = lowest(np.concatenate(pieces))
    return cell_keys(found[:, :2], CELL), found


def centered(points: np.ndarray) -> np.ndarray:
    return (points - np.median(points, axis=0)).astype(np.float32)


def _judge(points: np.ndarray, weights: Weights) -> np.ndarray:
    features = Features(points)
    return (
        log_odds(features.given(log_odds(features.of_shape, weights, "shape")), weights, "context")
        > _MIN_ODDS
    )


def _on_floor(points: np.ndarray, band: float) -> np.ndarray:
    """(M,) bool. Where the floor is not seen, the lowest points are a bed's or a wall's, and no terrace."""
    heights = np.sort(points[:, 2])
    counts = np.searchsorted(heights, heights + band) - np.arange(len(heights))
    level = heights[np.argmax(counts >= _MIN_FLOOR_SHARE * counts.max())]
    surfaces = smooth_surfaces(Around(points, np.arange(len(points))), step=0.1, slope=0.25)
    return np.isin(surfaces, surfaces[abs(points[:, 2] - level - band / 2) <= band])


def _tiles(points: np.ndarray, progress: Progress) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows of each occupied tile with its margin, and which of them are the tile's own."""
    places = points[:, :2] / _TILE + 0.5
    order = np.argsort(numbers := cell_numbers(places), kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
    tiles = {tuple(np.floor(places[rows[0]])): rows for rows in groups}
    done = 0
    for (x, y), own in tiles.items():
        progress(STAGE, done / len(points))
        adjoining = dict.fromkeys(product((x - 1, x, x + 1), (y - 1, y, y + 1)))
        rows = np.concatenate([tiles[tile] for tile in adjoining if tile in tiles])
        rows = rows[(abs(places[rows] - (x + 0.5, y + 0.5)) <= 0.5 + _MARGIN / _TILE).all(axis=1)]
        yield rows, numbers[rows] == numbers[own[0]]
        done += len(own)


def _surface(lowest: np.ndarray, is_ground: np.ndarray, progress: Progress) -> tuple[np.ndarray, ...]:
    """The ground's level (M,), slopes (M, 2) and thickness (M,) at each cell's lowest point."""
    levels, slopes, spacing = lowest[:, 2].copy(), np.empty((len(lowest), 2)), np.empty(len(lowest))
    tree = kd_tree(lowest[among := np.flatnonzero(is_ground), :2])
    for part in in_chunks(len(lowest), 100_000, progress, STAGE):
        around = Around(lowest, among, part, tree)
        rises, slopes[part, 0], slopes[part, 1], _ = around.plane()
        levels[part] += np.where(is_ground[part], 0, rises)
        spacing[part] = around.distances[:, -1] * is_ground[part]
    # The less is known of the ground, the farther a point may lie from it.
    thickness = (_THICKNESS_PER_SPACING * (spacing - CELL)).clip(_THINNEST, _THICKEST)
    return levels, slopes, thickness + _THICKNESS_PER_SLOPE * np.hypot(*slopes.T).clip(max=1.5)
