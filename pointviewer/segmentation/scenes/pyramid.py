"""Ever coarser voxels of a scene, each with its neighbors and the shape that they form.

Nothing here changes when the scene is turned about Z, so the network need not learn that from examples.
"""

from dataclasses import dataclass

import numpy as np
import torch

from pointviewer.geometry.neighbors import kd_tree
from pointviewer.geometry.voxels import cell_means, cell_numbers
from pointviewer.progress import Progress, in_chunks, silent

# The voxels of each level, in units.
LEVELS = (1.0, 2.2, 5.0, 11.0, 24.0)
NEIGHBORS = 12
# Each point listens to its neighbors in four ways: to all, to those above, below, and in its own plane.
KERNELS = 4
_OWN_SHAPE = 13
SHAPE = _OWN_SHAPE + 4
# Small enough to stay in the processor's cache.
_CHUNK = 4096


@dataclass(eq=False)
class Level:
    """M voxels."""

    shape: np.ndarray  # (M, SHAPE) float16
    neighbors: np.ndarray  # (M, NEIGHBORS) int32
    weights: np.ndarray  # (M, KERNELS, NEIGHBORS) float16, summing to 1 over the neighbors
    parents: np.ndarray  # (M,) in the next level; empty in the last


def pyramid_of(points: np.ndarray, unit: float, progress: Progress = silent) -> list[Level]:
    """Of (M, 3) points in meters, which are the first level."""
    origin, counts = points[0], np.ones(len(points), int)
    levels: list[Level] = []
    below: tuple[np.ndarray, np.ndarray] | None = None
    for size in LEVELS:
        if levels:
            parents = levels[-1].parents = cell_numbers(points, size * unit)
            points, counts = cell_means(points, parents), np.bincount(parents)
        places = np.ascontiguousarray((points - origin).T, np.float32)
        level, normals = _level(places, size * unit, progress)
        level.shape[:, _OWN_SHAPE - 1] = np.log(counts) - 1
        if below:
            offsets, normals_above = below[0] - places[:, parents], normals[:, parents]
            rise = (offsets * normals_above).sum(axis=0)
            heights = _length(np.array([offsets[2], rise * normals_above[2], abs(rise)]))
            agreement = 2 * (below[1] * normals_above).sum(axis=0) ** 2 - 1
            levels[-1].shape[:, _OWN_SHAPE:] = np.vstack([heights, agreement]).T
        levels.append(level)
        below = places, normals
    return levels


def joined(pyramids: list[list[Level]]) -> list[Level]:
    """Several scenes as one batch, with idle voxels after theirs that round up each level's size.

    The processor's matrix kernels are compiled anew for every size, which takes longer than running them.
    """
    sizes = np.array([[len(level.shape) for level in levels] for levels in pyramids])
    steps = np.maximum(128, 2 ** (np.log2(totals := sizes.sum(axis=0)).astype(int) - 2))
    idle = steps - totals % steps
    padding = [
        Level(
            np.zeros((count, SHAPE), np.float32),
            np.zeros((count, NEIGHBORS), np.int32),
            np.zeros((count, KERNELS, NEIGHBORS), np.float32),
            np.full(count, last),
        )
        for count, last in zip(idle, np.roll(idle, -1) - 1, strict=True)
    ]
    starts = np.vstack([0 * totals, sizes.cumsum(axis=0)]).T.tolist()
    return [
        Level(
            np.concatenate([level.shape for level in levels]),
            np.concatenate([level.neighbors + start for level, start in zip(levels, own, strict=True)]),
            np.concatenate([level.weights for level in levels]),
            np.concatenate([level.parents + start for level, start in zip(levels, above, strict=True)]),
        )
        for levels, own, above in zip(
            zip(*pyramids, padding, strict=True), starts, starts[1:] + starts[:1], strict=True
        )
    ]


def _level(places: np.ndarray, size: float, progress: Progress) -> tuple[Level, np.ndarray]:
    """Of (3, M) places. Also their normals (3, M), which point up."""
    count, tree = places.shape[1], kd_tree(places.T)
    level = Level(
        np.zeros((count, SHAPE), np.float16),
        np.empty((count, NEIGHBORS), np.int32),
        np.empty((count, KERNELS, NEIGHBORS), np.float16),
        np.empty(0, np.intp),
    )
    for chunk in in_chunks(count, 16 * _CHUNK, lambda *_: progress("Measuring shapes", 0)):
        # With a bound, a stray point's neighbors do not depend on where a tile ends.
        found = tree.query(
            tree.data[chunk], NEIGHBORS, distance_upper_bound=10 * size, workers=torch.get_num_threads()
        )[1]
        level.neighbors[chunk] = np.where(found < count, found, found[:, :1])
    normals = np.empty_like(places)
    for chunk in in_chunks(count, _CHUNK, lambda *_: progress("Measuring shapes", 0)):
        offsets = places.take(level.neighbors[chunk].T, axis=1) - places[:, None, chunk]
        shape, normals[:, chunk], weights = _describe(offsets, size)
        # torch converts to half precision several times as fast as numpy.
        torch.from_numpy(level.shape)[chunk, : len(shape)] = torch.from_numpy(shape.T)
        torch.from_numpy(level.weights)[chunk] = torch.from_numpy(weights.transpose(2, 0, 1))
    return level, normals


def _describe(offsets: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From (3, K, n) offsets to the neighbors: shapes (12, n), normals (3, n) and weights (KERNELS, K, n)."""
    mean = offsets.mean(axis=1)
    x, y, z = offsets - mean[:, None]
    xx, yy, zz, xy, xz, yz = (
        np.einsum("kn,kn->n", *pair) / len(x) for pair in ((x, x), (y, y), (z, z), (x, y), (x, z), (y, z))
    )
    variance = xx + yy + zz + (size / 1000) ** 2
    radius = np.sqrt(variance)
    xx, yy, zz = (square / variance + 1e-5 for square in (xx, yy, zz))
    xy, xz, yz = xy / variance, xz / variance, yz / variance
    # The covariance's adjugate is nearly the normal times itself, and costs a tenth of its eigenvectors.
    ab, ac, bc = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - yz * xx
    adjugate = np.array([[yy * zz - yz**2, ab, ac], [ab, xx * zz - xz**2, bc], [ac, bc, xx * yy - xy**2]])
    area = np.trace(adjugate).clip(1e-12)
    adjugate /= area
    normals = adjugate[adjugate.diagonal().argmax(axis=1), :, np.arange(len(area))].T
    normals = (adjugate * (adjugate * normals).sum(axis=1)).sum(axis=1)
    normals /= np.copysign(np.sqrt((normals**2).sum(axis=0)) + 1e-12, normals[2])
    off_plane = np.einsum("dkn,dn->kn", offsets, normals)
    rise, thickness = -off_plane.mean(axis=0), off_plane.std(axis=0)
    shape = [
        np.log(radius / size).clip(-2) * 2,
        6 * np.sqrt(area) - 2.5,
        5 * thickness / radius - 1,
        2 * normals[2] ** 2 - 1,
        3 * np.sqrt(zz) - 1,
        2 * mean[2] / radius,
        3 * np.hypot(mean[0], mean[1]) / radius - 1,
        np.log(thickness + 0.005) + 3,
        *_length(np.array([rise * normals[2], abs(rise), offsets[2].min(axis=0), offsets[2].max(axis=0)])),
    ]
    upward = np.exp((offsets[2] / radius).clip(-4, 4) * 2.5)
    weights = np.array([np.ones_like(upward), upward, 1 / upward, 1 / (1 + (10 * off_plane / radius) ** 2)])
    return np.array(shape), normals, weights / weights.sum(axis=1, keepdims=True)


def _length(meters: np.ndarray) -> np.ndarray:
    """Centimeters and meters both come out near 1."""
    return np.arcsinh(meters * 25) / 2
