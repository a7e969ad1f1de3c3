"""The axes finder: a tiny network that says how much a shape looks as if it stood in the training pose."""

import numpy as np
import torch
from torch import Tensor, nn

from pointviewer.segmentation.parts.axes import DEFAULT_AXES, POSES, turn_from
from pointviewer.segmentation.parts.layers import FOURIER_WIDTH, fourier_features, max_over_rows
from pointviewer.segmentation.parts.shapes import Shape, spread_evenly

_POINTS = 192
_WIDTH = 96
# Training sets the right pose against the few that score highest on a thinner sample, and one at random.
_RIVALS = 2
_VIEWS = 8
# How far another pose must outscore the usual one, in which most clouds come.
_USUAL_LEAD = 2.0


class AxesFinder(nn.Module):
    """A PointNet of two layers that scores a pose."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(FOURIER_WIDTH, 48), nn.ReLU(), nn.Linear(48, _WIDTH))
        self.head = nn.Sequential(
            nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1)
        )

    def forward(self, points: Tensor) -> Tensor:
        """(B, P, N, 3) points of B shapes in P poses to (B, P) scores."""
        pooled, _ = max_over_rows(self.layers(fourier_features(points)).flatten(0, 1))
        return self.head(pooled).view(points.shape[:2])

    def loss(self, points: Tensor, random: np.random.Generator) -> tuple[Tensor, float]:
        """For (B, N, 3) shapes that stand right: the loss, and the share whose pose it finds."""
        points = points[:, spread_evenly(points.shape[1], _POINTS, random), :]
        turns = _turns([pose for pose in POSES if pose != DEFAULT_AXES], points)
        with torch.no_grad():
            rivals = self(points[:, None, ::4] @ turns).topk(_RIVALS).indices
        rivals = torch.cat([rivals, torch.randint_like(rivals[:, :1], len(turns))], dim=1)
        scores = self(torch.cat([points[:, None], points[:, None] @ turns[rivals]], dim=1))
        return -scores.log_softmax(dim=1)[:, 0].mean(), float((scores.argmax(dim=1) == 0).float().mean())

    def find(
        self, sample: np.ndarray, poses: list[tuple[str, str]], usual: tuple[str, str]
    ) -> tuple[str, str]:
        """The up and forward axes, among `poses`, of an (N, 3) sample in the unit ball."""
        shape, random = Shape(sample), np.random.default_rng(0)
        rows = np.stack([spread_evenly(len(sample), _POINTS, random) for _ in range(_VIEWS)])
        points = next(self.parameters()).new_tensor(shape.points[rows])
        scores = self(points[:, None] @ _turns(poses, points)).mean(dim=0)
        scores[poses.index(usual)] += _USUAL_LEAD
        return poses[int(scores.argmax())]


def _turns(poses: list[tuple[str, str]], like: Tensor) -> Tensor:
    return like.new_tensor(np.stack([turn_from(*pose) for pose in poses]))
