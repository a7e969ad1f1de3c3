"""Building blocks that the networks share, written for speed on the CPU."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pointviewer.segmentation.parts.shapes import Shape

_OCTAVES = 3
FOURIER_WIDTH = 3 + 6 * _OCTAVES

# Takes (M, 3) places on one shape; gives their (M, K) logits and (M, F) features.
Labeler = Callable[[np.ndarray], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Recipe:
    """The training defaults of a network."""

    points: int
    batch_size: int
    rate: float
    weight_decay: float


class PartNetwork(nn.Module):
    """What the trainer and the model need of a network."""

    recipe: Recipe
    classifier: nn.Linear
    feature_width: int
    uses_surface: bool
    # Whether a labeler is cheap enough to be asked about every point of a large cloud.
    labels_every_point: bool

    def forward(self, points: Tensor, surface: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """For (B, N, 3) points in a Shape's order: (B, N, K) logits, (B, N, F) features, and a penalty."""
        raise NotImplementedError

    def labeler(self, shape: Shape, points: int, mirrors: list[int]) -> Labeler:
        """The fast path for one shape. The network was trained on `points` points and these mirror axes."""
        raise NotImplementedError

    def parameter_groups(self) -> list[dict]:
        """Groups for the Optimizer; a group's "share" scales the learning rate."""
        raise NotImplementedError


class PointLayer(nn.Module):
    """Linear, batch norm and ReLU on the last axis."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        return self.finish(self.linear(features))

    def finish(self, product: Tensor) -> Tensor:
        return self.norm(product.flatten(0, -2)).relu_().view(product.shape)

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weight and bias of the one linear layer that equals linear and batch norm after training."""
        assert self.norm.running_mean is not None and self.norm.running_var is not None
        scale = self.norm.weight * (self.norm.running_var + self.norm.eps).rsqrt()
        return self.linear.weight * scale[:, None], self.norm.bias - self.norm.running_mean * scale


def point_layers(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(PointLayer(inputs, outputs) for inputs, outputs in pairwise(widths)))


def fourier_features(points: Tensor) -> Tensor:
    """(..., 3) to (..., FOURIER_WIDTH): the position and its sines, which let small networks learn detail."""
    angles = torch.cat([points * (math.pi * 2**octave) for octave in range(_OCTAVES)], dim=-1)
    return torch.cat([2 * points, 0.5 * angles.sin(), 0.5 * angles.cos()], dim=-1)


def max_over_rows(values: Tensor) -> tuple[Tensor, Tensor]:
    """values.max(dim=1) for (B, N, C). Channels-last pooling is vectorized on the CPU, and max is not."""
    image = values.unsqueeze(2).permute(0, 3, 1, 2)
    largest, rows = functional.max_pool2d(image, (values.shape[1], 1), return_indices=True)
    return largest.flatten(1), rows.flatten(1)
