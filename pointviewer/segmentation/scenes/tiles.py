"""The network over a scene of any size: in tiles whose margins hold all that a point's label rests on."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from pointviewer.progress import Progress, portion, silent
from pointviewer.segmentation.scenes.heights import REACH
from pointviewer.segmentation.scenes.network import SceneNetwork, inputs_of
from pointviewer.segmentation.scenes.pyramid import pyramid_of
from pointviewer.segmentation.scenes.scene import Scene, spacing_of
from pointviewer.training.devices import fast_dtype

TILE_POINTS = 400_000
# In units. The longest side bounds the rasters of the heights.
_MARGIN, _SHORTEST_SIDE, _LONGEST_SIDE = 72, 200, 2000


def unit_of(scene: Scene, voxel: float) -> float:
    """The length in meters by which the network measures: a sparse scene is seen through a wider lens."""
    return max(voxel, spacing_of(scene.points))


def tiles_of(points: np.ndarray, unit: float, limit: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows of each tile, and those within REACH of it, which include its own."""
    waiting = [(np.arange(len(points)), np.arange(len(points)))]
    while waiting:
        own, around = waiting.pop()
        sides = [np.ptp(points[own, axis]) / unit for axis in (0, 1)]
        if max(sides) <= (_SHORTEST_SIDE if len(own) > limit else _LONGEST_SIDE):
            yield own, around[_within(points, own, around, REACH * unit)]
            continue
        places = points[own, axis := int(np.argmax(sides))]
        cut = places.min() / 2 + places.max() / 2
        for side in (1, -1):
            half = own[(places > cut) == (side > 0)]
            waiting.append((half, around[side * (points[around, axis] - cut) > -REACH * unit]))


@torch.no_grad()
def run_tiles(
    network: SceneNetwork, scene: Scene, unit: float, progress: Progress = silent
) -> Iterator[tuple[np.ndarray, Tensor, Tensor]]:
    """The rows of each tile, with their logits and features on the CPU."""
    done, dtype = 0, fast_dtype(network.head.weight.device)
    for own, around in tiles_of(scene.points, unit, TILE_POINTS):
        step = portion(progress, done / len(scene), (done + len(own)) / len(scene))
        near = np.flatnonzero(_within(scene.points, own, around, _MARGIN * unit))
        inputs = inputs_of(scene[around], unit, near)
        levels = pyramid_of(scene.points[around[near]], unit, portion(step, 0.1, 0.1))
        logits, features = network(levels, inputs, dtype, portion(step, 0.5, 1))
        inside = torch.from_numpy(np.searchsorted(around[near], own))
        yield own, logits.cpu()[inside], features.cpu()[inside]
        done += len(own)


def _within(points: np.ndarray, own: np.ndarray, around: np.ndarray, margin: float) -> np.ndarray:
    """(A,) bool: which of `around` lie within a margin of the box around `own`, seen from above."""
    inside = np.ones(len(around), bool)
    for axis in (0, 1):
        places, others = points[own, axis], points[around, axis]
        inside &= (others >= places.min() - margin) & (others <= places.max() + margin)
    return inside
