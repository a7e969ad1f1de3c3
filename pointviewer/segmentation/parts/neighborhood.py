"""A small network that looks at each point's surroundings on three scales, and at the whole shape.

Only a few hundred support points go through it. Any other place is then labeled from its own surface and the
nearest support points, which keeps both training and large clouds cheap.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pointviewer.geometry.neighbors import kd_tree
from pointviewer.segmentation.parts.batches import transform_surface
from pointviewer.segmentation.parts.layers import (
    FOURIER_WIDTH,
    Labeler,
    PartNetwork,
    PointLayer,
    Recipe,
    fourier_features,
    max_over_rows,
    point_layers,
)
from pointviewer.segmentation.parts.shapes import Shape, spread_evenly

_FINE, _MIDDLE, _COARSE = 64, 112, 160
_NEIGHBORS = 10
_BLENDED = 3
_DESCRIPTION_WIDTH = FOURIER_WIDTH + 16
_VIEWS = 6
_SKIP_CHANCE = 0.1


def describe(points: Tensor, surface: Tensor) -> Tensor:
    """(..., 37): the position's Fourier features, and the local surface's spread, normal, offset and size."""
    xx, xy, xz, _, yy, yz, _, _, zz, *offset = surface.movedim(-1, 0).contiguous()
    size = xx + yy + zz + 1e-9
    xx, xy, xz, yy, yz, zz = (entry / size for entry in (xx, xy, xz, yy, yz, zz))
    # On a flat patch the covariance's adjugate is the normal's outer product, which has no sign to choose.
    normal = [yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy]
    normal += [xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz]
    length = normal[0] + normal[1] + normal[2] + 0.01
    local = [xx, xy, xz, yy, yz, zz, *(entry / length for entry in normal)]
    local += [*(axis * size.rsqrt() for axis in offset), 0.3 * size.log() + 2]
    return torch.cat([fourier_features(points), torch.stack(local, dim=-1)], dim=-1)


class Cloud:
    """A batch of point sets (B, N, 3) that can be searched. Its features are kept flat, as (B * N, C)."""

    def __init__(self, points: Tensor) -> None:
        self.points = points
        on_cpu = points.device.type == "cpu"
        self._trees = [kd_tree(shape) for shape in points.numpy()] if on_cpu else None

    def nearest(self, places: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The distances and flat rows, both (B * M, count), of the points nearest to (B, M, 3) places."""
        count = min(count, self.points.shape[1])
        if self._trees:
            found = [
                tree.query(shape, count) for tree, shape in zip(self._trees, places.numpy(), strict=True)
            ]
            distances, rows = (torch.from_numpy(np.stack(arrays)) for arrays in zip(*found, strict=True))
        else:
            distances, rows = torch.cdist(places, self.points).topk(count, largest=False)
        firsts = torch.arange(len(places), device=places.device)[:, None, None] * self.points.shape[1]
        return distances.float().flatten(0, 1), (rows + firsts).flatten(0, 1)

    def blend(self, features: Tensor, places: Tensor) -> Tensor:
        """The features at other places, weighted by nearness."""
        distances, rows = self.nearest(places, _BLENDED)
        weights = (distances + 0.005).pow(-2)
        weights /= weights.sum(dim=1, keepdim=True)
        gathered = features.index_select(0, rows.flatten()).view(*rows.shape, -1)
        return (gathered * weights[:, :, None]).sum(dim=1)


def neighbor_max(features: Tensor, neighbors: Tensor) -> Tensor:
    """For each row of `neighbors`, the channel-wise maximum of those rows. Only winners carry a gradient."""
    with torch.no_grad():
        _, places = max_over_rows(features.index_select(0, neighbors.flatten()).view(*neighbors.shape, -1))
    return features.gather(0, neighbors.gather(1, places))


class Gather(nn.Module):
    """How far the neighbors' features and positions reach beyond a point's own, along learned directions."""

    def __init__(self, inputs: int, outputs: int, reach: float) -> None:
        super().__init__()
        self.reach = reach
        self.of_features = nn.Linear(inputs, outputs, bias=False)
        self.of_position = nn.Linear(3, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, features: Tensor, cloud: Cloud, neighbors: Tensor) -> Tensor:
        """The first of each row of `neighbors` is the point itself."""
        values = self.of_features(features) + self.of_position(cloud.points.flatten(0, 1) / self.reach)
        return self.norm(neighbor_max(values, neighbors) - values.index_select(0, neighbors[:, 0]))


class LocalBlock(nn.Module):
    """A residual step among the neighbors of one scale."""

    def __init__(self, width: int, reach: float) -> None:
        super().__init__()
        self.gather = Gather(width, width, reach)
        self.mix = nn.Sequential(
            PointLayer(width, width * 3 // 2), nn.Linear(width * 3 // 2, width, bias=False)
        )
        nn.init.constant_(self.gather.norm.weight, 0.5)

    def forward(self, features: Tensor, cloud: Cloud, neighbors: Tensor) -> Tensor:
        change = self.gather(features, cloud, neighbors)
        change = change + self.mix(features + change)
        if not self.training:
            return features + change
        # Skipping the block for some shapes keeps the network from learning the training set by heart.
        kept = functional.dropout(change.new_ones(len(cloud.points), 1), _SKIP_CHANCE)
        return torch.addcmul(features, change, kept.repeat_interleave(cloud.points.shape[1], dim=0))


class Descent(nn.Module):
    """From one scale to the next coarser one."""

    def __init__(self, inputs: int, outputs: int, reach: float) -> None:
        super().__init__()
        self.gather = Gather(inputs, outputs, reach)
        self.own = PointLayer(inputs, outputs)

    def forward(self, features: Tensor, cloud: Cloud, neighbors: Tensor) -> Tensor:
        return self.own(features.index_select(0, neighbors[:, 0])) + self.gather(features, cloud, neighbors)


class NeighborhoodNet(PartNetwork):
    """Down three scales and up again, with attention on the coarsest."""

    recipe = Recipe(points=1024, batch_size=16, rate=0.004, weight_decay=0.1)
    feature_width = _FINE
    uses_surface = True
    labels_every_point = False

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.embedding = point_layers(_DESCRIPTION_WIDTH, _FINE)
        self.fine_down = nn.ModuleList(LocalBlock(_FINE, 0.08) for _ in range(2))
        self.to_middle = Descent(_FINE, _MIDDLE, 0.1)
        self.middle_down = nn.ModuleList(LocalBlock(_MIDDLE, 0.2) for _ in range(2))
        self.to_coarse = Descent(_MIDDLE, _COARSE, 0.25)
        self.coarse_position = nn.Linear(3, _COARSE)
        self.attention = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(_COARSE, 4, 2 * _COARSE, 0.0, batch_first=True, norm_first=True)
                for _ in range(2)
            ),
            nn.LayerNorm(_COARSE),
        )
        self.from_coarse = nn.Linear(_COARSE, _MIDDLE, bias=False)
        self.from_whole = nn.Linear(2 * _COARSE, _MIDDLE)
        self.whole_classifier = nn.Linear(2 * _COARSE, class_count)
        self.middle_up = LocalBlock(_MIDDLE, 0.2)
        self.from_middle = PointLayer(_MIDDLE, _FINE)
        self.fine_up = LocalBlock(_FINE, 0.08)
        self.place = nn.Linear(_DESCRIPTION_WIDTH, _FINE, bias=False)
        self.from_fine = nn.Linear(_FINE, _FINE, bias=False)
        self.head = nn.Sequential(nn.BatchNorm1d(_FINE), nn.ReLU(inplace=True), PointLayer(_FINE, _FINE))
        self.classifier = nn.Linear(_FINE, class_count)

    def forward(self, points: Tensor, surface: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        assert surface is not None
        description = describe(points, surface)
        support = Cloud(points[:, ::2])
        encoded = self._encode(support, description[:, ::2])
        return *self._decode(support, *encoded, points, description), points.new_zeros(())

    def labeler(self, shape: Shape, points: int, mirrors: list[int]) -> Labeler:
        """Averages over several samples of the shape, mirrored ones among them."""
        tensor = self.classifier.weight.new_tensor
        random = np.random.default_rng(0)
        rows = np.stack([spread_evenly(len(shape.points), points // 2, random) for _ in range(_VIEWS)])
        signs = np.ones((_VIEWS, 3))
        for bit, axis in enumerate(mirrors):
            signs[:, axis] = (-1) ** (np.arange(_VIEWS) >> bit)
        views = torch.diag_embed(tensor(signs))
        support = Cloud(tensor(shape.points[rows]) @ views)
        encoded = self._encode(
            support, describe(support.points, transform_surface(tensor(shape.surface[rows]), views))
        )

        def label(places: np.ndarray) -> tuple[Tensor, Tensor]:
            seen = tensor(places) @ views
            description = describe(seen, transform_surface(tensor(shape.surface_at(places)), views))
            logits, features = self._decode(support, *encoded, seen, description)
            return logits.mean(dim=0), features.mean(dim=0)

        return label

    def parameter_groups(self) -> list[dict]:
        def is_hidden(name: str, parameter: Tensor) -> bool:
            return parameter.dim() == 2 and min(parameter.shape) > 3 and "classifier" not in name

        named = list(self.named_parameters())
        return [
            {"params": [tensor for name, tensor in named if is_hidden(name, tensor)], "muon": True},
            {"params": [tensor for name, tensor in named if not is_hidden(name, tensor)]},
        ]

    def _encode(self, fine: Cloud, description: Tensor) -> tuple[Tensor, Tensor]:
        """The support points' features, and a (B, 1, K) leaning of each whole shape toward each class."""
        middle, coarse = Cloud(fine.points[:, 1::4]), Cloud(fine.points[:, 5::16])
        _, fine_neighbors = fine.nearest(fine.points, _NEIGHBORS)
        _, middle_neighbors = middle.nearest(middle.points, _NEIGHBORS)

        def of_every_fourth(neighbors: Tensor) -> Tensor:
            return neighbors.unflatten(0, (len(description), -1))[:, 1::4].flatten(0, 1)

        at_fine = self.embedding(description.flatten(0, 1))
        for block in self.fine_down:
            at_fine = block(at_fine, fine, fine_neighbors)
        at_middle = self.to_middle(at_fine, fine, of_every_fourth(fine_neighbors))
        for block in self.middle_down:
            at_middle = block(at_middle, middle, middle_neighbors)
        at_coarse = self.to_coarse(at_middle, middle, of_every_fourth(middle_neighbors))
        at_coarse = self.attention(
            at_coarse.view(len(description), -1, _COARSE) + self.coarse_position(2 * coarse.points)
        )
        whole = 0.5 * torch.cat([at_coarse.mean(dim=1), at_coarse.amax(dim=1)], dim=1)[:, None]

        from_coarse = (self.from_coarse(at_coarse) + self.from_whole(whole)).flatten(0, 1)
        at_middle = self.middle_up(
            at_middle + coarse.blend(from_coarse, middle.points), middle, middle_neighbors
        )
        at_fine = at_fine + middle.blend(self.from_middle(at_middle), fine.points)
        return self.from_fine(self.fine_up(at_fine, fine, fine_neighbors)), self.whole_classifier(whole)

    def _decode(
        self, support: Cloud, encoded: Tensor, leaning: Tensor, places: Tensor, description: Tensor
    ) -> tuple[Tensor, Tensor]:
        features = self.head(support.blend(encoded, places) + self.place(description.flatten(0, 1)))
        features = features.view(*places.shape[:2], -1)
        return self.classifier(features) + leaning, features
