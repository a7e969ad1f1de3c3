"""Crops as the network's input: what is measured at each point and along each edge."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pointviewer.segmentation.objects.crops import Crop

POINT_WIDTH, EDGE_WIDTH = 32, 8
_FINE_LINKS = 6


def gathered(values: Tensor, rows: Tensor) -> Tensor:
    return values.index_select(0, rows.flatten()).view(*rows.shape, -1)


def squared_lengths(vectors: Tensor) -> Tensor:
    return torch.einsum("...i,...i->...", vectors, vectors)[..., None]


def shortened(offsets: Tensor) -> Tensor:
    """Near offsets as they are, far ones on a logarithmic scale."""
    lengths = squared_lengths(offsets).sqrt() + 1e-6
    return offsets * (lengths.asinh() / lengths)


def _normals(offsets: Tensor) -> tuple[Tensor, Tensor]:
    """From (M, K, 3) neighborhoods: their covariances of trace 1, and normals that shrink where not flat."""
    centered = offsets - offsets.mean(dim=1, keepdim=True)
    spread = centered.mT @ centered
    spread = spread / (spread.diagonal(dim1=1, dim2=2).sum(dim=1)[:, None, None] + 1e-12)
    # The adjugate's longest row lies along the normal.
    adjugate = torch.linalg.cross(spread.roll(1, 1), spread.roll(2, 1))
    longest = adjugate.diagonal(dim1=1, dim2=2).argmax(dim=1)
    normals = adjugate[torch.arange(len(spread)), longest]
    return spread, normals / (squared_lengths(normals).sqrt() + 0.01)


def _outer(normals: Tensor) -> Tensor:
    """The normal without its sign."""
    return torch.cat([normals * normals, 2 * normals * normals.roll(1, -1)], dim=-1)


class Batch:
    """Crops of one size as flat tensors, each turned about Z so that its walls and sides face the axes."""

    def __init__(
        self, crops: Sequence[Crop], colors: Sequence[np.ndarray | None], views: Sequence[int]
    ) -> None:
        """`colors` are those of the crops' points, 0 to 1. A view, 0 to 7, turns and mirrors it further."""
        self.size = len(crops)
        self.counts = [len(level) for level in crops[0].neighbors]
        self._join(crops)
        self.colors = torch.from_numpy(np.concatenate([self._shades(shades) for shades in colors])).float()
        points = torch.from_numpy(np.concatenate([crop.points for crop in crops]))
        offsets = gathered(points, self.neighbors[0]) - points[:, None]
        spread, normals = _normals(offsets)
        turns = self._turns(points, normals, views).repeat_interleave(self.counts[0], dim=0)
        self.points, self.normals = ((vectors[:, None] @ turns)[:, 0] for vectors in (points, normals))
        self.spacing = squared_lengths(offsets).sqrt().mean(dim=1) + 1e-5
        offsets = offsets @ turns / self.spacing[:, None]
        levels = [self.points, self.points[self.kept[0]], self.points[self.kept[0]][self.kept[1]]]
        self.edges = self._describe_edges(offsets)
        has_color = torch.tensor([shades is not None for shades in colors]).repeat_interleave(self.counts[0])
        self.described = self._describe_points(offsets, turns.mT @ spread @ turns, levels[1], has_color)
        # Positions on each level, scaled so that neighbors lie about 1 apart near the click.
        self.places = [shortened(level) * scale for level, scale in zip(levels, (8, 4, 2), strict=True)]
        coarsest = self.places[2].view(self.size, 1, -1, 3)
        # For each head of attention, how much it prefers what is near.
        self.nearness = torch.cdist(coarsest, coarsest) * -torch.tensor([0, 0.5, 1.5, 3])[:, None, None]
        self._shares = []
        for level, parents in enumerate(self.parents):
            gaps = squared_lengths(gathered(levels[level + 1], parents) - levels[level][:, None])[..., 0]
            weights = 1 / (gaps + 0.1 * gaps[:, -1:] + 1e-9)
            self._shares.append(weights / weights.sum(dim=1, keepdim=True))

    def _join(self, crops: Sequence[Crop]) -> None:
        def flat(tables: list[np.ndarray], count: int) -> Tensor:
            return torch.from_numpy(np.concatenate([table + count * at for at, table in enumerate(tables)]))

        counts = self.counts
        self.neighbors = [flat([crop.neighbors[at] for crop in crops], counts[at]) for at in range(3)]
        self.parents = [flat([crop.parents[at] for crop in crops], counts[at + 1]) for at in range(2)]
        # For each coarser level, its points' rows in the level below.
        self.kept = [flat([np.arange(counts[at + 1])] * self.size, counts[at]) for at in range(2)]
        # Starts and ends, as rows of the finest level. The longer links bridge gaps between scan lines.
        self.links = [
            (torch.arange(self.size * counts[0]), self.neighbors[0][:, 1 : _FINE_LINKS + 1]),
            (self.kept[0], self.kept[0][self.neighbors[1][:, 1:]]),
        ]

    def _describe_edges(self, offsets: Tensor) -> Tensor:
        """For each neighbor: its offset, the steps off both planes, the bend, and the contrasts."""
        normals, their_normals = self.normals[:, :, None], gathered(self.normals, self.neighbors[0])
        contrasts = gathered(self.colors, self.neighbors[0]) - self.colors[:, None]
        columns = [
            offsets,
            3 * (offsets @ normals).abs(),
            3 * (offsets * their_normals).sum(dim=2, keepdim=True).abs(),
            2 - 2 * (their_normals @ normals).abs(),
            (2 * contrasts[..., :1].abs() + 0.01).sqrt(),
            (4 * squared_lengths(contrasts[..., 1:]) + 1e-4).sqrt().sqrt(),
        ]
        return torch.cat(columns, dim=-1)[:, 1:]

    def _describe_points(self, offsets: Tensor, spread: Tensor, middle: Tensor, has_color: Tensor) -> Tensor:
        """Each point's place, its surface on two scales, and its color. The factors even out the ranges."""
        wide_normals = _normals(gathered(middle, self.neighbors[1]) - middle[:, None])[1]
        columns = [
            shortened(self.points),
            squared_lengths(self.points).sqrt().asinh(),
            squared_lengths(self.points[:, :2]).sqrt().asinh(),
            2 * _outer(self.normals),
            2 * _outer(wide_normals).index_select(0, self.parents[0][:, 0]),
            2 * spread.flatten(1)[:, [0, 1, 2, 4, 5, 8]],
            2 * offsets.mean(dim=1),
            self.colors,
            has_color[:, None],
            0.7 * self.spacing.log() + 1,
            (3 * self.points[:, 2:]).tanh(),
        ]
        return torch.cat(columns, dim=1)

    def _shades(self, colors: np.ndarray | None) -> np.ndarray:
        """Lightness and two hues, which shadows change little, relative to the crop's own."""
        if colors is None:
            return np.zeros((self.counts[0], 3))
        shades = np.log(colors + 0.08) @ np.array([[0.5, 1.5, 0.75], [0.5, -1.5, 0.75], [0.5, 0, -1.5]])
        return shades - shades.mean(axis=0)

    def _turns(self, points: Tensor, normals: Tensor, views: Sequence[int]) -> Tensor:
        votes = torch.complex(normals[:, 0], normals[:, 1]) ** 4 / (0.5 + squared_lengths(points)[:, 0])
        view = torch.tensor(views)
        angles = votes.view(self.size, -1).sum(dim=1).angle() / 4 + view * (torch.pi / 2)
        cos, sin, mirror, zero = angles.cos(), angles.sin(), 1 - 2 * (view // 4), 0 * angles
        turns = [cos * mirror, -sin, zero, sin * mirror, cos, zero, zero, zero, zero + 1]
        return torch.stack(turns, dim=1).view(-1, 3, 3)

    def raised(self, features: Tensor, level: int) -> Tensor:
        """The features of the next coarser level, blended onto the points of `level`."""
        blended = functional.embedding_bag(
            self.parents[level], features.float(), per_sample_weights=self._shares[level], mode="sum"
        )
        return blended.to(features.dtype)
