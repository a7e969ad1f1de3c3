"""Finding the ground with no setting: two small networks judge the lowest point of each cell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.errors import PointViewerError
from pointviewer.geometry.cells import occupied_cells
from pointviewer.geometry.level import axis_vector
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.sampling import finite_chunks, sample_points, sample_rows, surrounds_scanner
from pointviewer.geometry.tiles import Tile, Tiling, are_within, each_tile
from pointviewer.geometry.voxels import cell_numbers, lowest_rows
from pointviewer.progress import Progress, in_chunks, portion, silent
from pointviewer.selection.ground.features import CHUNK, Around, Features, smooth_surfaces
from pointviewer.selection.ground.frame import frame_for
from pointviewer.training.perceptrons import Weights, bundled_weights, log_odds

STAGE = "Finding the ground"
# In the frame's lengths, which are meters out of doors.
CELL = 0.7
_SAMPLED = 20_000
_LONGEST_SIDE, _MARGIN = 700.0, 64.0
# A tile has at most so many cells with the near part of its margin. Beyond that, one cell in four is enough.
TILE_CELLS, _NEAR_MARGIN = 100_000, 12.0
_COMMON_GRID = 28  # meters, a multiple of every grid here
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
    ground = Ground(paging.zeros(len(points), bool), paging.full(len(points), np.nan, np.float32))
    if not len(sample := sample_points(points, _SAMPLED)):
        return ground
    frame = frame_for(sample, len(points), meters, up)
    cells = occupied_cells(points, frame.place, CELL, columns=True, progress=portion(progress, 0, 0.15))
    tiling, long = Tiling(cells.points), paging.is_long(len(points))
    tiles = tiling.tiles(TILE_CELLS, _NEAR_MARGIN, _LONGEST_SIDE)
    is_ground = paging.zeros(len(cells.rows), bool, long)
    for tile, of_tile in each_tile(tiles, portion(progress, 0.15, 0.8)):
        of_tile(STAGE, 0)
        rows, lowest, own = _with_margin(tiling, tile)
        paging.put(is_ground, rows[own], _judge(centered(lowest), own, weights or bundled_weights("ground")))
    if not len(known := _ground_sample(cells.points, is_ground)):
        is_ground[np.argmin(cells.points[:, 2])] = True
    elif frame.is_room:
        _keep_floor(tiling, tiles, is_ground, known[:, 2], _FLOOR_BAND * frame.magnification)
    known, surfaces = _ground_sample(cells.points, is_ground), paging.zeros((len(is_ground), 4), long=long)
    for tile, of_tile in each_tile(tiles, portion(progress, 0.8, 0.9)):
        of_tile(STAGE, 0)
        for rows, found in _surfaces(tiling, tile, is_ground, known):
            paging.put(surfaces, rows, found)
    for rows, piece in finite_chunks(points, portion(progress, 0.9, 1), STAGE):
        x, y, z = frame.place(piece).T
        level, east, north, thickness = paging.take(surfaces, cells.owner[rows]).T
        heights = z - level - east * x - north * y
        ground.mask[rows] = abs(heights) < thickness.clip(min=_THINNEST_FLOOR * frame.magnification)
        ground.heights[rows] = heights / frame.magnification
    return ground


def centered(points: np.ndarray) -> np.ndarray:
    """As float32, and still on the world's grids."""
    middle = np.median(points[:: len(points) // 1000 + 1], axis=0)
    return (points - (middle / _COMMON_GRID).round() * _COMMON_GRID).astype(np.float32)


def _with_margin(tiling: Tiling, tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows and the points of a tile and its margin, and which of them are the tile's own."""
    rows, points = tiling.within(tile.widened(_MARGIN))
    kept = are_within(points, tile.widened(tile.margin))
    if len(far := np.flatnonzero(~kept)):
        kept[far[lowest_rows(cell_numbers(points[far, :2], 2 * CELL), points[far, 2])]] = True
        rows, points = rows[kept], points[kept]
    return rows, points, np.flatnonzero(are_within(points, tile.box))


def _judge(points: np.ndarray, own: np.ndarray, weights: Weights) -> np.ndarray:
    features = Features(points)
    odds = [log_odds(features.of_shape(part), weights, "shape") for part in in_chunks(len(points), CHUNK)]
    odds = [log_odds(table, weights, "context") for table in features.given(np.concatenate(odds), own)]
    return np.concatenate(odds) > _MIN_ODDS


def _ground_sample(lowest: np.ndarray, is_ground: np.ndarray) -> np.ndarray:
    return paging.take(lowest, sample_rows(lowest, _SAMPLED, among=is_ground))


def _keep_floor(
    tiling: Tiling, tiles: list[Tile], is_ground: np.ndarray, heights: np.ndarray, band: float
) -> None:
    """Where the floor is not seen, the lowest points are a bed's or a wall's, and no terrace."""
    heights = np.sort(heights)
    counts = np.searchsorted(heights, heights + band) - np.arange(len(heights))
    level = heights[np.argmax(counts >= _MIN_FLOOR_SHARE * counts.max())]
    for tile in tiles:
        rows, points = tiling.within(tile.widened(tile.margin))
        if not (kept := paging.take(is_ground, rows)).any():
            continue
        rows, points, everything = rows[kept], points[kept], np.arange(kept.sum())
        chunks = Around.in_chunks(points, everything, everything)
        links = [(around.rows, around.are_smooth(step=0.1, slope=0.25)) for _, around in chunks]
        surfaces = smooth_surfaces(*map(np.vstack, zip(*links, strict=True)))
        is_floor = np.isin(surfaces, surfaces[abs(points[:, 2] - level - band / 2) <= band])
        paging.put(is_ground, rows[~is_floor & are_within(points, tile.box)], False)


def _surfaces(
    tiling: Tiling, tile: Tile, is_ground: np.ndarray, known: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some of a tile's rows, and (n, 4) of the ground there: its level at 0, its slopes and its thickness.

    `known` is a sample of all the ground, for where none lies within the margin.
    """
    rows, points = tiling.within(box := tile.widened(_MARGIN))
    own, points = (
        np.flatnonzero(are_within(points, tile.box)),
        np.vstack([points, known[~are_within(known, box)]]),
    )
    is_ground = np.r_[paging.take(is_ground, rows), np.ones(len(points) - len(rows), bool)]
    for these, around in Around.in_chunks(points, own, np.flatnonzero(is_ground)):
        (x, y, z), (rises, east, north, _) = points[these].T, around.plane()
        level = z + np.where(is_ground[these], 0, rises) - east * x - north * y
        # The less is known of the ground, the farther a point may lie from it.
        spacing = around.distances[:, -1] * is_ground[these]
        thickness = (_THICKNESS_PER_SPACING * (spacing - CELL)).clip(_THINNEST, _THICKEST)
        thickness += _THICKNESS_PER_SLOPE * np.hypot(east, north).clip(max=1.5)
        yield rows[these], np.column_stack([level, east, north, thickness])
