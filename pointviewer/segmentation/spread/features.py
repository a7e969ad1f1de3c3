"""What Spread knows about each point: its place, its height above the ground, and its surroundings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pointviewer.geometry.neighbors import QUERY_CHUNK, kd_tree, nearest, principal_axes, typical_spacing
from pointviewer.geometry.voxels import cell_keys, cell_means, cell_numbers
from pointviewer.progress import Progress, in_chunks

if TYPE_CHECKING:
    from scipy.spatial import KDTree

NEIGHBORS = 16
# Sizes of voxels and of ground cells, in point spacings. Scale 0 is the sample itself.
SHAPE_SCALES = (0, 2, 4, 8, 16)
GROUND_SCALES = (2, 5, 12, 30, 75)
PLACE_DIRECTIONS = 6
_STEPS = 4095


@dataclass
class Features:
    """What is known of M sampled points, in columns that neither units nor outliers change."""

    table: np.ndarray  # (M, F) uint16, from 0 to _STEPS
    offers: np.ndarray  # (F,) how many times each column is among those that a tree draws from
    weights: np.ndarray  # (F,) float32, summing to 1: each column's part in the distance between two voxels
    tree: "KDTree"  # of the voxels

    def __len__(self) -> int:
        return len(self.table)

    def of(self, voxels: np.ndarray | slice) -> np.ndarray:
        """(n, F) float32, from 0 to 1."""
        return self.table[voxels] * np.float32(1 / _STEPS)

    def offered(self, voxels: np.ndarray | slice) -> np.ndarray:
        """The same, with each column as many times as it is offered to a tree."""
        return self.of(voxels).take(np.arange(len(self.offers)).repeat(self.offers), axis=1)


def describe(points: np.ndarray, measurements: list[np.ndarray], progress: Progress) -> Features:
    """Features of (M, 3) centered points, each with (M,) measurements such as intensity and color."""
    points = upright(points)
    tree = kd_tree(points)
    spacing = typical_spacing(tree)
    values = np.array([ranked(column) for column in measurements], np.float32).reshape(-1, len(points)).T
    places = [ranked(column) for column in _places(points)]
    own = [ranked(column) for column in values.T]
    surroundings = []
    for step, scale in enumerate(GROUND_SCALES):
        progress("Finding the ground", 0.2 * step / len(GROUND_SCALES))
        height, depth = _heights(points, scale * spacing)
        # Not by rank, which would stretch the ground's noise and close the gap above it.
        own.append(stretched(np.arcsinh(4 * height / spacing)))
        surroundings.append(ranked(depth))

    smooth = _smoother(tree)
    for step, scale in enumerate(SHAPE_SCALES):
        tick = partial(progress, "Measuring shapes", 0.3 + 0.7 * step / len(SHAPE_SCALES))
        shapes = _shapes(points, values, scale * spacing, tick)
        ranks = np.column_stack([ranked(column) for column in shapes.T])
        # The offset from the local surface is all that tells grass from the soil beneath it: keep it sharp.
        ranks[:, 1:] = smooth(ranks[:, 1:])
        surroundings.extend(ranks.T)
    # What describes the voxel itself would be outnumbered by the many columns on its surroundings.
    counts = [len(places), len(own), len(surroundings)]
    offers, weights = np.repeat([1, 2, 1], counts), np.repeat([3, 3, 1], counts)
    table = np.column_stack(places + own + surroundings)
    return Features(table, offers, (weights / weights.sum()).astype(np.float32), tree)


def upright(points: np.ndarray) -> np.ndarray:
    return points @ upright_turn(points)


def upright_turn(points: np.ndarray) -> np.ndarray:
    """(3, 3) that puts the vertical axis last. That is z, unless the cloud lies flat across x or y."""
    low, high = np.percentile(points, [2, 98], axis=0)
    spans = high - low
    thinnest, middle, _ = np.argsort(spans)
    up = thinnest if spans[thinnest] < 0.6 * spans[middle] else 2
    return np.roll(np.eye(3), 2 - up, axis=1)


def ranked(values: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    """Each value's place among all, so that neither units nor outliers matter. NaN ranks last."""
    marks = np.sort(values[:: max(len(values) // 1000, 1)] if among is None else among)
    return (np.searchsorted(marks, values) * (_STEPS / len(marks))).astype(np.uint16)


def stretched(values: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    low, high = np.percentile((values if among is None else among).astype(float), [0.2, 99.8])
    return (((values - low) / (high - low or 1)).clip(0, 1) * _STEPS).astype(np.uint16)


def _places(points: np.ndarray) -> Iterator[np.ndarray]:
    """Position along several directions, so that the trees' cuts need not follow the axes."""
    for angle in np.linspace(0, np.pi, PLACE_DIRECTIONS, endpoint=False):
        yield points[:, 0] * np.cos(angle) + points[:, 1] * np.sin(angle)
    yield points[:, 2]


def _heights(points: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """Height above the lowest points of the surrounding cells, and depth below their highest."""
    rising = np.argsort(points[:, 2])
    keys = cell_keys(points[:, :2], cell)
    cells, first = np.unique(keys[rising], return_index=True)
    lowest, column = points[rising[first]], np.searchsorted(cells, keys)
    highest = lowest[:, 2].copy()
    np.maximum.at(highest, column, points[:, 2])

    tree = kd_tree(lowest[:, :2])
    planes, tops = np.empty((len(lowest), 3)), np.empty(len(lowest))
    for chunk in in_chunks(len(lowest), QUERY_CHUNK):
        around = nearest(tree, lowest[chunk, :2], 12)[1]
        planes[chunk] = _lower_planes(((lowest[around] - lowest[chunk, None]) / cell).clip(-1e3, 1e3))
        tops[chunk] = highest[around[:, :5]].max(axis=1)
    offsets = points - lowest[column]
    ground = (planes[column, :2] * offsets[:, :2]).sum(axis=1) + planes[column, 2] * cell
    return offsets[:, 2] - ground, tops[column] - points[:, 2]


def _lower_planes(neighborhoods: np.ndarray) -> np.ndarray:
    """(N, 3) slopes in x and y and the level at the origin, of planes that sink under roofs and crowns."""
    heights = neighborhoods[..., 2:]
    design = np.concatenate([neighborhoods[..., :2], np.ones_like(heights)], axis=2)
    weights = nearness = 1 / (1 + (neighborhoods[..., :2] ** 2).sum(axis=2, keepdims=True))
    toward_level = np.diag([1e-2, 1e-2, 0])
    for _ in range(4):
        weighted = (design * weights / weights.sum(axis=1, keepdims=True)).transpose(0, 2, 1)
        planes = np.linalg.solve(weighted @ design + toward_level, weighted @ heights)
        above = (heights - design @ planes).clip(0)
        weights = nearness / (1 + (above / (above.mean(axis=1, keepdims=True) + 1e-3)) ** 2) ** 2
    return planes[..., 0]


def _shapes(points: np.ndarray, values: np.ndarray, voxel: float, tick: Callable[[], None]) -> np.ndarray:
    """(M, 8 + V) at one scale: the offset from the local surface, its shape, and the mean of the values."""
    nodes, node_values = points, values
    if voxel:
        nodes, node_values = np.hsplit(
            cell_means(np.hstack([points, values]), cell_numbers(points, voxel)), [3]
        )
    tree = kd_tree(nodes)
    described = np.empty((len(nodes), 7 + values.shape[1]), dtype=np.float32)
    centers, normals = np.empty_like(nodes), np.empty_like(nodes)
    for chunk in in_chunks(len(nodes), QUERY_CHUNK):
        tick()
        around = nearest(tree, nodes[chunk], NEIGHBORS)[1]
        centers[chunk], deviations, axes = principal_axes(nodes[around])
        normals[chunk] = axes[:, :, 0] * np.where(axes[:, 2:, 0] < 0, -1, 1)
        thin, wide, long = deviations.T + 1e-30
        tall = np.linalg.norm(axes[:, 2] * deviations, axis=1)
        shape = [thin / long, wide / long, tall / long, thin, long, tall, normals[chunk, 2]]
        described[chunk] = np.column_stack([*shape, node_values[around].mean(axis=1)])

    blended = np.empty((len(points), 1 + described.shape[1]), dtype=np.float32)
    for chunk in in_chunks(len(points), QUERY_CHUNK):
        tick()
        distances, around = nearest(tree, points[chunk], 3 if voxel else 1)
        weights = 1 / (distances + (0.2 * voxel or 1))
        weights /= weights.sum(axis=1, keepdims=True)
        offsets = points[chunk, None] - centers[around]
        blended[chunk, 0] = np.einsum("nk,nkd,nkd->n", weights, offsets, normals[around])
        blended[chunk, 1:] = np.einsum("nk,nkf->nf", weights, described[around])
    return blended


def _smoother(tree: "KDTree") -> Callable[[np.ndarray], np.ndarray]:
    """A function that averages (M, F) columns over each voxel's neighbors, and theirs."""
    from scipy.sparse import csr_array

    around = np.vstack([nearest(tree, tree.data[chunk], 12)[1] for chunk in in_chunks(tree.n, QUERY_CHUNK)])
    count = around.shape[1]
    weights = np.full(around.size, 1 / count, dtype=np.float32)
    mean = csr_array((weights, around.ravel(), np.arange(0, around.size + 1, count)), shape=(tree.n, tree.n))
    return lambda columns: mean @ (mean @ (mean @ (mean @ columns.astype(np.float32))))
