"""The bundled encoder's input: who neighbors whom, in numbers that no rotation changes."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pointviewer.alignment.surface import KEYPOINT_SPACING, Surface
from pointviewer.geometry.neighbors import kd_tree, nearest
from pointviewer.geometry.voxels import central_rows

PAIR_FEATURES = 14
NEAR_NEIGHBORS = 12
FAR_NEIGHBORS = 18
FAR_SPACING = 2.2 * KEYPOINT_SPACING


@dataclass
class Neighborhoods:
    """K neighbors for each of N keypoints. Channels come first, which keeps the arithmetic vectorized."""

    rows: Tensor  # (N, K)
    features: Tensor  # (PAIR_FEATURES, N, K)
    directions: Tensor  # (3, N, K), of unit length
    # (N, K), summing to 1 and falling to 0 at the rim, so that it matters little who is last to be let in.
    weights: Tensor


def point_table(surface: Surface, use_color: bool, device: torch.device) -> Tensor:
    """(11, N): position, normal, spreads and color, which is the same everywhere when it is not used."""
    colors = surface.colors if use_color and surface.colors is not None else np.zeros_like(surface.points)
    columns = np.concatenate([surface.points.T, surface.normals.T, surface.spreads.T, colors.T])
    return torch.from_numpy(np.ascontiguousarray(columns, np.float32)).to(device)


def patches(surface: Surface, table: Tensor, centers: np.ndarray, radius: float, count: int) -> Neighborhoods:
    """The nearest `count` points within `radius` of the rows `centers`, filled up by repetition."""
    distances, rows = surface.tree.query(surface.points[centers], count, distance_upper_bound=radius)
    found = np.isfinite(distances)
    width = found.sum(axis=1).max()
    rows = np.where(found, rows, rows[:, :1])[:, :width]
    return _relate(table[:, centers], table, rows, radius / 2)


def surroundings(surface: Surface, table: Tensor) -> tuple[Neighborhoods, Neighborhoods]:
    """Each keypoint's nearest keypoints, and its nearest among a sparser set that reaches farther."""
    points = surface.points[surface.keypoints]
    table = table[:, surface.keypoints]

    def among(rows: np.ndarray, count: int, spacing: float) -> Neighborhoods:
        return _relate(table, table, rows[nearest(kd_tree(points[rows]), points, count)[1]], 1.5 * spacing)

    return (
        among(np.arange(len(points)), NEAR_NEIGHBORS, KEYPOINT_SPACING),
        among(central_rows(points / FAR_SPACING), FAR_NEIGHBORS, FAR_SPACING),
    )


def gather(table: Tensor, rows: Tensor) -> Tensor:
    """The columns `rows` (N, K) of a table (C, M), as (C, N, K)."""
    return table.gather(1, rows.reshape(1, -1).expand(len(table), -1)).unflatten(1, rows.shape)


def _relate(centers: Tensor, table: Tensor, neighbor_rows: np.ndarray, unit: float) -> Neighborhoods:
    rows = torch.from_numpy(neighbor_rows).to(table.device)
    here, there = centers[:, :, None], gather(table, rows)
    offsets = there[:3] - here[:3]
    lengths = (offsets * offsets).sum(0).add(1e-6).sqrt()
    directions = offsets / lengths
    normal, other = here[3:6], there[3:6]
    rise, other_rise = (normal * directions).sum(0), (other * directions).sum(0)
    facing = (normal * other).sum(0)
    turns = [directions[i] * (normal[i - 2] * other[i - 1] - normal[i - 1] * other[i - 2]) for i in range(3)]
    twist = torch.stack(turns).sum(0)
    reach = (lengths / unit).clamp(max=3)
    red, green, blue = there[8:] - here[8:]
    # Each normal enters each feature an even number of times, or under abs, so its sign drops out.
    features = [
        2 * reach - 2,
        3 * rise.abs(),
        3 * rise.abs() * reach,
        3 * other_rise.abs(),
        3 - 3 * facing.abs(),
        8 * rise * other_rise * facing,
        4 * twist * facing,
        4 * twist * rise * other_rise,
        3 * twist.abs(),
        5 * there[6] - 1,
        5 * there[7] - 4,
        2 * (red + green + blue),
        10 * (red - green),
        10 * (blue - green),
    ]
    weights = 1.05 - (lengths / lengths.amax(1, keepdim=True)) ** 2
    return Neighborhoods(rows, torch.stack(features), directions, weights / weights.sum(1, keepdim=True))
