"""The network over a scene of any size: in tiles whose margins hold all that a point's label rests on."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from pointviewer import paging
from pointviewer.geometry.sampling import surrounds_scanner
from pointviewer.geometry.tiles import Tile, Tiling, are_within, each_tile
from pointviewer.progress import Progress, in_chunks, portion, silent
from pointviewer.segmentation.scenes.heights import REACH, Relief
from pointviewer.segmentation.scenes.network import SceneNetwork, inputs_of
from pointviewer.segmentation.scenes.pyramid import pyramid_of
from pointviewer.segmentation.scenes.scene import Scene, spacing_of
from pointviewer.training.devices import fast_dtype

TILE_POINTS = 300_000  # with the margin
# In units. The longest side bounds the rasters of the heights.
_MARGIN, _LONGEST_SIDE = 72, 2000
_UNITS_PER_DOUBLING = 3

ChooseTiles = Callable[[list[Tile]], list[Tile]]


def unit_of(scene: Scene, voxel: float) -> float:
    """The length in meters by which the network measures: a sparse scene is seen through a wider lens."""
    spacing, sample = spacing_of(scene.points), paging.every(scene.points, len(scene) // 2000 + 1)
    return max(voxel, spacing) if surrounds_scanner(sample) else unit_for(spacing, voxel)


def unit_for(spacing: float, voxel: float) -> float:
    """For the tiles of a map it goes in steps, so that neighbors share their grids."""
    return voxel * 2 ** (round(_UNITS_PER_DOUBLING * np.log2(max(spacing / voxel, 1))) / _UNITS_PER_DOUBLING)


def tiles_of(points: np.ndarray, unit: float, limit: int) -> Iterator[np.ndarray]:
    """The rows of each tile of about `limit` points or fewer, without a margin."""
    tiling = Tiling(points)
    return (tiling.within(tile.box)[0] for tile in tiling.tiles(limit, unit, _LONGEST_SIDE * unit))


@torch.no_grad()
def run_tiles(
    network: SceneNetwork, scene: Scene, unit: float, progress: Progress = silent, choose: ChooseTiles = list
) -> Iterator[tuple[np.ndarray, Tensor, Tensor]]:
    """Some rows at a time, with their logits and features on the CPU."""
    tiling = Tiling(scene.points)
    tiles = tiling.tiles(TILE_POINTS, _MARGIN * unit, _LONGEST_SIDE * unit, portion(progress, 0, 0))
    for tile, of_tile in each_tile(choose(tiles), progress):
        yield from _run_tile(network, scene, unit, tiling, tile, of_tile)


def _run_tile(
    network: SceneNetwork, scene: Scene, unit: float, tiling: Tiling, tile: Tile, progress: Progress
) -> Iterator[tuple[np.ndarray, Tensor, Tensor]]:
    rows, points = tiling.within(tile.widened(tile.margin))
    own, around = np.flatnonzero(are_within(points, tile.box)), tile.widened(REACH * unit).clip(*tiling.box)
    level = np.median(points[:: len(points) // 100 + 1, 2])
    inputs = inputs_of(
        scene, unit, rows, Relief(around, unit, (piece for _, piece in tiling.pieces(around)), level)
    )
    levels = pyramid_of(points, unit, portion(progress, 0.1, 0.1))
    del points
    values = network.describe(
        levels, inputs, fast_dtype(network.head.weight.device), portion(progress, 0.5, 1)
    )
    for part in in_chunks(len(own), 16_384):
        logits, features = network.read_out(values[torch.from_numpy(own[part])])
        yield rows[own[part]], logits.cpu(), features.cpu()
