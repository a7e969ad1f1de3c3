"""PointNet for part segmentation (Qi et al. 2017)."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pointviewer.segmentation.parts.layers import (
    Labeler,
    PartNetwork,
    PointLayer,
    Recipe,
    max_over_rows,
    point_layers,
)
from pointviewer.segmentation.parts.shapes import Shape, spread_evenly
from pointviewer.training.devices import fast_dtype

_LOCAL_WIDTH = 64
_ORTHOGONALITY_WEIGHT = 1e-3
# At the full rate the two transforms swing, and the rest of the network never converges.
_TRANSFORM_RATE_SHARE = 0.02


class PooledLayer(PointLayer):
    """A point layer followed by the maximum over each shape's points: (B, N, C) to (B, D).

    Only the point that wins a channel needs a gradient, and the batch statistics follow from the input's
    covariance. So training never stores, or goes back through, the wide (B, N, D) product.
    """

    def forward(self, features: Tensor) -> Tensor:
        if not self.training:
            return functional.linear(features, *self.folded()).amax(dim=1).relu()
        with torch.autocast(features.device.type, enabled=False):
            return self._pool_by_batch_statistics(features.float())

    def _pool_by_batch_statistics(self, features: Tensor) -> Tensor:
        weight, norm = self.linear.weight, self.norm
        center = features.mean(dim=(0, 1))
        centered = features - center
        rows = centered.flatten(0, 1)
        variance = ((weight @ (rows.T @ rows / len(rows))) * weight).sum(dim=1).clamp(min=0)
        scaled = weight * (norm.weight * (variance + norm.eps).rsqrt())[:, None]
        with torch.no_grad():
            assert norm.running_mean is not None and norm.running_var is not None and norm.momentum
            norm.running_mean.lerp_(weight @ center, norm.momentum)
            norm.running_var.lerp_(variance * len(rows) / (len(rows) - 1), norm.momentum)
            winners = [
                max_over_rows((shape @ scaled.T)[None])[1] + index * len(shape)
                for index, shape in enumerate(centered)
            ]
        winning = rows.index_select(0, torch.cat(winners).flatten()).view(len(features), *weight.shape)
        return ((winning * scaled).sum(dim=2) + norm.bias).relu()


class TransformNet(nn.Module):
    """A T-Net: (B, N, W) to one (W, W) matrix a shape, which starts as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.layers = point_layers(width, 64, 128)
        self.pooled = PooledLayer(128, 1024)
        self.hidden = nn.Sequential(nn.Linear(1024, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU())
        self.change = nn.Linear(256, width * width)
        nn.init.zeros_(self.change.weight)
        nn.init.zeros_(self.change.bias)

    def forward(self, features: Tensor) -> Tensor:
        return self.matrix(self.pooled(self.layers(features)))

    def matrix(self, pooled: Tensor) -> Tensor:
        change = self.change(self.hidden(pooled)).view(-1, self.width, self.width)
        return change + torch.eye(self.width, device=pooled.device)


class PointNet(PartNetwork):
    """With both T-Nets, and the paper's widths."""

    recipe = Recipe(points=384, batch_size=16, rate=0.002, weight_decay=0.05)
    feature_width = 128
    uses_surface = False
    labels_every_point = True

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.input_transform = TransformNet(3)
        self.local_layers = point_layers(3, 64, _LOCAL_WIDTH)
        self.feature_transform = TransformNet(_LOCAL_WIDTH)
        self.global_layers = point_layers(_LOCAL_WIDTH, 64, 128)
        self.pooled = PooledLayer(128, 1024)
        self.joining = PointLayer(_LOCAL_WIDTH + 1024, 512)
        self.head = point_layers(512, 256, 128, self.feature_width)
        self.classifier = nn.Linear(self.feature_width, class_count)

    def forward(self, points: Tensor, surface: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        _, transform, local, whole = self._encode(points)
        local_weight, global_weight = self.joining.linear.weight.tensor_split([_LOCAL_WIDTH], dim=1)
        joined = self.joining.finish((local @ local_weight.T).add_((whole @ global_weight.T)[:, None]))
        features = self.head(joined)
        skew = transform @ transform.mT - torch.eye(_LOCAL_WIDTH, device=points.device)
        return self.classifier(features), features, _ORTHOGONALITY_WEIGHT * skew.square().sum((1, 2)).mean()

    def labeler(self, shape: Shape, points: int, mirrors: list[int]) -> Labeler:
        """Takes the transforms and the global feature from a sample, and folds them into six small layers."""
        device = self.classifier.weight.device
        # A maximum grows with the number of points, so the sample stays near the size seen in training.
        rows = spread_evenly(len(shape.points), min(len(shape.points), 2 * points), np.random.default_rng(0))
        turn, transform, _, whole = self._encode(torch.from_numpy(shape.points[rows]).to(device)[None])
        (first_weight, first_bias), second = _folded(self.local_layers)
        weight, bias = self.joining.folded()
        joining = (
            weight[:, :_LOCAL_WIDTH] @ transform[0].T,
            bias + weight[:, _LOCAL_WIDTH:] @ whole[0],
        )
        dtype = fast_dtype(device)
        narrow_layers = [(w.to(dtype), b.to(dtype)) for w, b in (joining, *_folded(self.head))]
        first = first_weight @ turn[0].T, first_bias

        def label(places: np.ndarray) -> tuple[Tensor, Tensor]:
            # Coordinates need more digits than the narrow floats have, so the first layers stay float32.
            features = functional.linear(torch.from_numpy(places).to(device), *first).relu_()
            features = functional.linear(features, *second).relu_().to(dtype)
            for layer in narrow_layers:
                features = functional.linear(features, *layer).relu_()
            return self.classifier(features.float()), features.float()

        return label

    def parameter_groups(self) -> list[dict]:
        rest = [tensor for name, tensor in self.named_parameters() if "_transform." not in name]
        transforms = [*self.input_transform.parameters(), *self.feature_transform.parameters()]
        return [{"params": rest}, {"params": transforms, "share": _TRANSFORM_RATE_SHARE}]

    def _encode(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The two transforms, the transformed point features, and the global feature."""
        turn = self.input_transform(points)
        local = self.local_layers(points @ turn)
        transform = self.feature_transform(local)
        local = local @ transform
        return turn, transform, local, self.pooled(self.global_layers(local))


def _folded(layers: Iterable[nn.Module]) -> list[tuple[Tensor, Tensor]]:
    return [layer.folded() for layer in layers if isinstance(layer, PointLayer)]
