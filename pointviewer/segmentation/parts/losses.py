"""What training minimizes."""

import torch
from torch import Tensor
from torch.nn import functional


def part_loss(logits: Tensor, parts: Tensor, *, with_iou: bool = True) -> Tensor:
    """Cross-entropy plus one minus each shape's soft IoU. logits (B, N, K); parts (B, N), -1 if unknown."""
    # With the few classes on the middle axis, softmax is vectorized along the points.
    log_chances = logits.float().mT.contiguous().log_softmax(dim=1)
    entropy = functional.nll_loss(log_chances, parts, ignore_index=-1, reduction="sum")
    known = (parts >= 0)[:, None]
    entropy = entropy / known.sum().clamp(min=1)
    if not with_iou:
        return entropy
    chances = log_chances.exp() * known
    truth = parts[:, None] == torch.arange(logits.shape[2], device=parts.device)[:, None]
    shared = (chances * truth).sum(dim=2)
    union = chances.sum(dim=2) + truth.sum(dim=2) - shared
    # The added point makes a part that is absent, and not predicted, score 1.
    return entropy + 1 - ((shared + 1) / (union + 1)).mean()
