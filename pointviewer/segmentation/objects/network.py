"""The network behind the Object tool.

The encoder looks at a crop without its clicks, and tells how likely each pair of neighbors is to lie on one
object. The decoder gets each point's distance from the clicks along those links, and its own last answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from torch import Tensor, nn
from torch.nn import functional

from pointviewer.segmentation.objects.batch import (
    EDGE_WIDTH,
    POINT_WIDTH,
    Batch,
    gathered,
    shortened,
    squared_lengths,
)
from pointviewer.segmentation.parts.layers import max_over_rows
from pointviewer.segmentation.parts.neighborhood import neighbor_max

KIND = "object model"
_FINE, _MIDDLE, _COARSE = 48, 96, 128
_HEADS = 4
_CLICK_WIDTH = 32
# Costs of paths along the links are cut off here.
_FARTHEST = 30.0

# The places in a crop of the clicks inside the object, and of those outside.
Clicks = tuple[list[int], list[int]]


@dataclass
class Encoding:
    """What the encoder has made of a batch. All scores are logits."""

    features: list[Tensor]  # for each level
    links: list[Tensor]  # whether the ends of each of the batch's links lie on one object
    on_object: Tensor  # for each point, whether it lies on any object
    upright: Tensor  # for each crop, whether its Z points up
    graph: csr_array  # the cost of crossing each link


class _Local(nn.Module):
    """How far the neighbors' features and positions reach beyond a point's own."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.values, self.of_place = nn.Linear(width, width, bias=False), nn.Linear(3, width, bias=False)
        self.own, self.around = nn.Linear(width, 2 * width), nn.Linear(width, 2 * width, bias=False)
        self.out = nn.Linear(2 * width, width, bias=False)

    def forward(self, features: Tensor, batch: Batch, level: int) -> Tensor:
        normed = self.norm(features)
        values = self.values(normed) + self.of_place(batch.places[level])
        around = neighbor_max(values, batch.neighbors[level]) - values
        return features + self.out((self.own(normed) + self.around(around)).relu_())


class _Attention(nn.Module):
    """Among all points of the coarsest level. Some heads keep to what is near."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.project, self.out = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width, bias=False)
        self.mix = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))

    def forward(self, features: Tensor, batch: Batch) -> Tensor:
        projected = self.project(self.norms[0](features)).view(batch.size, batch.counts[2], 3, _HEADS, -1)
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)
        # Written out, since the fused kernel's backward pass is slow on the CPU.
        scores = queries * queries.shape[-1] ** -0.5 @ keys.mT + batch.nearness.to(queries.dtype)
        mixed = scores.softmax(dim=-1) @ values
        features = features + self.out(mixed.transpose(1, 2).reshape(features.shape))
        return features + self.mix(self.norms[1](features))


class _Hourglass(nn.Module):
    """Down through the three levels and up again, with so many blocks at each of the five stops."""

    def __init__(self, blocks: tuple[int, int, int, int, int]) -> None:
        super().__init__()
        widths = (_FINE, _MIDDLE, _COARSE)
        self.descending = nn.ModuleList(self._locals(widths[at], blocks[at]) for at in range(2))
        self.ascending = nn.ModuleList(self._locals(widths[at], blocks[4 - at]) for at in range(2))
        self.attention = nn.ModuleList(_Attention(_COARSE) for _ in range(blocks[2]))
        self.down = nn.ModuleList(nn.Linear(2 * widths[at], widths[at + 1]) for at in range(2))
        self.up = nn.ModuleList(nn.Linear(widths[at + 1], widths[at], bias=False) for at in range(2))

    @staticmethod
    def _locals(width: int, count: int) -> nn.ModuleList:
        return nn.ModuleList(_Local(width) for _ in range(count))

    def forward(self, features: Tensor, batch: Batch, added: Sequence[Tensor]) -> list[Tensor]:
        """Gives each level's features. `added` joins the two coarser levels on the way down."""
        levels = []
        for level, blocks in enumerate(self.descending):
            for block in blocks.children():
                features = block(features, batch, level)
            levels.append(features)
            kept = batch.kept[level]
            pooled = [features.index_select(0, kept), neighbor_max(features, batch.neighbors[level][kept])]
            features = self.down[level](torch.cat(pooled, dim=1)) + added[level]
        for block in self.attention:
            features = block(features, batch)
        levels.append(features)
        for level in (1, 0):
            features = levels[level] + batch.raised(self.up[level](features), level)
            for block in self.ascending[level].children():
                features = block(features, batch, level)
            levels[level] = features
        return levels


class ObjectNet(nn.Module):
    """Encodes crops once, and decodes them for each set of clicks."""

    def __init__(self) -> None:
        super().__init__()
        self.of_edges = nn.Linear(EDGE_WIDTH, 32)
        self.of_points = _two_layers(POINT_WIDTH + 32, 96, _FINE)
        self.of_places = nn.ModuleList(_two_layers(3, 64, width) for width in (_MIDDLE, _COARSE))
        self.encoder = _Hourglass((1, 2, 2, 1, 1))
        self.link_ends = nn.Sequential(nn.LayerNorm(_FINE), nn.Linear(_FINE, 16))
        self.link_bias = nn.Sequential(nn.LayerNorm(_FINE), nn.Linear(_FINE, 3))
        self.upright = nn.Sequential(nn.LayerNorm(_COARSE), _two_layers(_COARSE, 64, 1))
        self.of_clicks = _two_layers(_CLICK_WIDTH, 64, _FINE)
        self.decoder = _Hourglass((0, 1, 2, 1, 1))
        self.inside = nn.Sequential(nn.LayerNorm(_FINE), nn.Linear(_FINE, 1))

    def encode(self, batch: Batch) -> Encoding:
        edges = max_over_rows(self.of_edges(batch.edges))[0].relu()
        features = self.of_points(torch.cat([batch.described.to(edges.dtype), edges], dim=1))
        added = [layers(places) for layers, places in zip(self.of_places, batch.places[1:], strict=True)]
        levels = self.encoder(features, batch, added)
        ends, biases = self.link_ends(levels[0]).float(), self.link_bias(levels[0]).float()
        links = []
        for level, (starts, targets) in enumerate(batch.links):
            gaps = (gathered(ends, targets) - ends.index_select(0, starts)[:, None]).abs().sum(dim=2)
            bias = biases[:, level]
            links.append(4 + bias[starts, None] + gathered(bias[:, None], targets)[..., 0] - 0.7 * gaps)
        upright = self.upright(levels[2]).float().view(batch.size, -1).mean(dim=1)
        return Encoding(levels, links, biases[:, 2], upright, _graph(batch, links))

    def decode(
        self, batch: Batch, encoding: Encoding, clicks: Sequence[Clicks], last: Tensor | None
    ) -> Tensor:
        """(crops, points) logits. `last` is the answer before the newest clicks."""
        inside, outside = (_from_clicks(batch, encoding, side) for side in zip(*clicks, strict=True))
        before = torch.zeros(len(inside), 1) if last is None else (last.detach().view(-1, 1) / 2).tanh()
        # Which side's clicks are nearer: along the links, and through the air.
        contest = (outside[:, :2] - inside[:, :2]) / (outside[:, :2] + inside[:, :2] + 0.01)
        described = torch.cat([inside, outside, contest, before, before.abs()], dim=1)
        features = encoding.features[0] + self.of_clicks(described)
        features = self.decoder(features, batch, encoding.features[1:])[0]
        return 2 * self.inside(features).float().view(batch.size, -1)


def _two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


@torch.no_grad()
def _graph(batch: Batch, links: list[Tensor]) -> csr_array:
    costs = torch.cat([functional.softplus(-logits).flatten() + 0.002 for logits in links])
    starts = torch.cat([starts.repeat_interleave(targets.shape[1]) for starts, targets in batch.links])
    targets = torch.cat([targets.flatten() for _, targets in batch.links])
    graph = csr_array((costs.double(), (starts.int(), targets.int())), shape=(len(batch.points),) * 2)
    return graph.maximum(graph.T)


@torch.no_grad()
@torch.autocast("cpu", enabled=False)
def _from_clicks(batch: Batch, encoding: Encoding, clicks: Sequence[list[int]]) -> Tensor:
    """How each point stands to the nearest of one side's clicks. The first two columns are distances."""
    count = batch.counts[0]
    sources = [place + count * crop for crop, places in enumerate(clicks) for place in places]
    described = torch.zeros(len(batch.points), (_CLICK_WIDTH - 4) // 2)
    if sources:
        costs = dijkstra(encoding.graph, indices=sources, min_only=True, limit=_FARTHEST)
        cost = torch.from_numpy(costs).float().clamp(max=_FARTHEST)[:, None]
        most = max(map(len, clicks))
        padded = torch.tensor([((places or [0]) * most)[:most] for places in clicks])
        padded += count * torch.arange(batch.size)[:, None]
        distances = torch.cdist(batch.points.view(batch.size, -1, 3), batch.points[padded])
        nearest = padded.gather(1, distances.argmin(dim=2)).flatten()
        offsets = batch.points - batch.points[nearest]
        distance = squared_lengths(offsets).sqrt()
        contrasts = batch.colors - batch.colors[nearest]
        off_plane = (offsets * batch.normals[nearest]).sum(dim=1, keepdim=True).abs()
        columns = [0.7 * cost.log1p(), distance.asinh(), 2 * (-cost).exp(), 2 * (-5 * cost).exp()]
        columns += [2 * (-distance / batch.spacing[nearest]).exp(), 2 * (-4 * distance).exp()]
        columns += [shortened(offsets), (-3 * contrasts[:, :1].abs()).exp()]
        columns += [(-4 * squared_lengths(contrasts[:, 1:]).sqrt()).exp(), (-15 * off_plane).exp()]
        columns += [(batch.normals * batch.normals[nearest]).sum(dim=1, keepdim=True).abs(), 1 + 0 * cost]
        described = torch.cat(columns, dim=1)
    unclicked = torch.tensor([not places for places in clicks]).repeat_interleave(count)
    described[unclicked] = 0
    described[unclicked, :2] = 2.5
    return described
