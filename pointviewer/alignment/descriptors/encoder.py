"""The bundled descriptor: a narrow PointNet over each patch, then context from the patches around it.

Besides its features a keypoint carries a few learned arrows, which turn with the cloud. Only their dot
products reach the features, so the network sees how neighbors are arranged but never the cloud's pose.
"""

import functools
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointviewer.alignment.descriptors import patches
from pointviewer.alignment.descriptors.patches import PAIR_FEATURES, Neighborhoods
from pointviewer.alignment.surface import Surface
from pointviewer.bundled import resource_path
from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress, in_chunks, portion, silent
from pointviewer.training.weights import load_weights

KIND = "patch descriptor"
STAGE = "Describing patches"
PATCH_RADIUS = 3.0
PATCH_POINTS = 20
ARROWS = 4
# Pairs of points that are worked on at a time.
BATCH_PAIRS = 60_000


class Arrows(nn.Module):
    """Turns first moments (N, 3, C) into arrows (3, ARROWS, N) and the invariants of those."""

    invariants = ARROWS * ARROWS + 2 * ARROWS

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = nn.Linear(channels, 2 * (ARROWS - 1), bias=False)

    def forward(self, moments: Tensor, normals: Tensor) -> tuple[Tensor, Tensor]:
        free, upright = (8 * self.mix(moments)).permute(1, 2, 0).contiguous().chunk(2, dim=1)
        normals = normals[:, None]
        arrows = free + 2 * normals * (normals * upright).sum(0)
        arrows = arrows * ((arrows * arrows).sum(0) + 0.25).rsqrt()
        # The cross product tells a shape from its mirror image.
        arrows = torch.cat([arrows, torch.linalg.cross(arrows[:, :1], arrows[:, 1:2], dim=0)], dim=1)
        along = (arrows * normals).sum(0)
        products = (arrows[:, :, None] * arrows[:, None]).sum(0).flatten(0, 1)
        return arrows, torch.cat([products, along * along, along * along.roll(1, 0)]).T


class PatchNet(nn.Module):
    """PointNet: the same layers on every point of a patch, then the maximum."""

    def __init__(self, width: int, hidden: int = 32) -> None:
        super().__init__()
        self.per_point = nn.Sequential(
            nn.Linear(PAIR_FEATURES, hidden),
            nn.ReLU(inplace=True),
            nn.Linear(hidden, hidden),
            nn.ReLU(inplace=True),
        )
        self.arrows = Arrows(hidden)
        self.out = nn.Linear(2 * hidden + Arrows.invariants, width)

    def forward(self, patch: Neighborhoods, normals: Tensor) -> tuple[Tensor, Tensor]:
        points = self.per_point(patch.features.flatten(1).T).unflatten(0, patch.rows.shape)
        basis = torch.cat([patch.weights[None], patch.directions * patch.weights])
        moments = basis.transpose(0, 1).contiguous() @ points
        arrows, invariants = self.arrows(moments[:, 1:], normals)
        return self.out(torch.cat([points.amax(1), moments[:, 0], invariants], dim=1)), arrows


class Context(nn.Module):
    """A convolution over neighboring keypoints, whose kernel is learned from how each pair lies."""

    def __init__(self, width: int, message: int = 24, kernels: int = 12) -> None:
        super().__init__()
        self.message = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, message))
        self.pair = nn.Linear(PAIR_FEATURES + 3 * ARROWS, 24)
        self.kernel = nn.Linear(24, kernels)
        self.arrows = Arrows(message)
        self.out = nn.Linear(kernels * message + Arrows.invariants, width)
        self.refine = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(inplace=True), nn.Linear(width, width)
        )

    def forward(
        self, features: Tensor, arrows: Tensor, around: Neighborhoods, normals: Tensor
    ) -> tuple[Tensor, Tensor]:
        messages = self.message(features)
        blocks = in_chunks(len(features), BATCH_PAIRS // around.rows.shape[1])
        pooled = torch.cat([self._pool(messages, arrows, around, block) for block in blocks])
        arrows, invariants = self.arrows(pooled[:, :3], normals)
        features = features + self.out(torch.cat([2 * pooled[:, 3:].flatten(1), invariants], dim=1))
        return features + self.refine(features), arrows

    def _pool(self, messages: Tensor, arrows: Tensor, around: Neighborhoods, block: slice) -> Tensor:
        rows, directions = around.rows[block], around.directions[:, block]
        here = arrows[:, :, block, None]
        there = patches.gather(arrows.flatten(0, 1), rows).unflatten(0, (3, ARROWS))
        toward = directions[:, None]
        pairs = torch.cat(
            [around.features[:, block], _dot(here, toward), _dot(there, toward), _dot(here, there)]
        )
        hidden = torch.addmm(self.pair.bias[:, None], self.pair.weight, pairs.flatten(1)).relu_()
        kernels = torch.addmm(self.kernel.bias[:, None], self.kernel.weight, hidden).unflatten(1, rows.shape)
        basis = torch.cat([directions, kernels]) * around.weights[block]
        sent = messages.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        return basis.transpose(0, 1).contiguous() @ sent


def _dot(first: Tensor, second: Tensor) -> Tensor:
    (x, y, z), (u, v, w) = first.unbind(), second.unbind()
    return (x * u).addcmul_(y, v).addcmul_(z, w)


class Encoder(nn.Module):
    """The whole network: a PatchNet, then layers of Context over near and far keypoints in turn."""

    def __init__(self, width: int = 64, size: int = 48, layers: int = 4) -> None:
        super().__init__()
        self.shape = {"width": width, "size": size, "layers": layers}
        self.patch = PatchNet(width)
        self.context = nn.ModuleList(Context(width) for _ in range(layers))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, size))

    def forward(
        self,
        surface: Surface,
        use_color: bool,
        radius: float = PATCH_RADIUS,
        count: int = PATCH_POINTS,
        progress: Progress = silent,
    ) -> Tensor:
        """Unit descriptors (N, size) of the surface's keypoints. The radius is in voxels."""
        table = patches.point_table(surface, use_color, self.patch.out.weight.device)
        keypoints = surface.keypoints
        normals = table[3:6, keypoints]
        batches = [
            self.patch(patches.patches(surface, table, keypoints[block], radius, count), normals[:, block])
            for block in in_chunks(len(keypoints), BATCH_PAIRS // count, portion(progress, 0, 0.3), STAGE)
        ]
        features = torch.cat([batch[0] for batch in batches])
        arrows = torch.cat([batch[1] for batch in batches], dim=2)
        near_and_far = patches.surroundings(surface, table)
        for index, layer in enumerate(self.context):
            progress(STAGE, 0.4 + 0.6 * index / len(self.context))
            features, arrows = layer(features, arrows, near_and_far[index % 2], normals)
        return functional.normalize(self.head(features), dim=1)


@functools.cache
def bundled(device: torch.device) -> Encoder:
    return load_encoder(resource_path("models", "rooms-descriptor.safetensors"), device)


def load_encoder(path: Path, device: torch.device) -> Encoder:
    tensors, record = load_weights(path, KIND)
    try:
        # On the meta device nothing is allocated, whatever sizes the record names.
        with torch.device("meta"):
            network = Encoder(**record["network"])
        network.load_state_dict(tensors, assign=True)
    except (KeyError, TypeError, RuntimeError) as error:
        raise PointViewerError(f"{path}: its weights do not fit the network that it describes") from error
    return network.requires_grad_(False).to(device)
