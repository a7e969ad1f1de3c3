"""A simulated user, who clicks on the wrong point that lies farthest from any right one."""

import torch
from torch import Tensor

from pointviewer.segmentation.parts.corrector import Corrector
from pointviewer.segmentation.parts.losses import part_loss

_TRAINING_CLICKS = 4
_CANDIDATES = 96
_PAINTED_POINTS = 12
_PAINTING_CHANCE = 0.2


def correction_loss(
    corrector: Corrector, points: Tensor, parts: Tensor, logits: Tensor, features: Tensor
) -> Tensor:
    """The mean loss after each of a few clicks on a batch. Some shapes have painted points as well."""
    evidence = corrector.evidence(points, logits, features)
    count, size = parts.shape
    rows = torch.randint(size, (count, _PAINTED_POINTS), device=parts.device)
    is_painted = torch.rand(count, 1, device=parts.device) < _PAINTING_CHANCE
    given = torch.where(is_painted, parts.gather(1, rows), -1)
    losses = []
    for _ in range(_TRAINING_CLICKS):
        is_right = (logits.argmax(dim=2) == parts).scatter(1, rows[:, _PAINTED_POINTS:], True)
        click = _clicks(points, is_right, parts >= 0)
        rows, given = torch.cat([rows, click], dim=1), torch.cat([given, parts.gather(1, click)], dim=1)
        logits = corrector(evidence, corrector.fit(evidence.at(rows), given))
        losses.append(part_loss(logits, parts))
    return torch.stack(losses).mean()


def _clicks(points: Tensor, is_right: Tensor, is_known: Tensor) -> Tensor:
    """(B, 1) rows: `scores.next_click` for a batch, among a sample of the wrong points."""
    wanted = torch.rand_like(points[..., 0]) + (is_known & ~is_right) + is_known
    rows = wanted.topk(min(_CANDIDATES, points.shape[1])).indices
    candidates = points.take_along_dim(rows[..., None], dim=1)
    depth = torch.cdist(candidates, points + 9.0 * ~is_right[..., None]).amin(dim=2)
    # Real users do not hit the very middle.
    depth = depth * (1 + 0.2 * torch.rand_like(depth)) * is_known.gather(1, rows)
    return rows.gather(1, depth.argmax(dim=1, keepdim=True))
