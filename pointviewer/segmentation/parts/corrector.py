"""Smart fix: a small network that carries a few hints over to the regions that they speak for.

It is Gaussian process regression on the errors of the part network's logits. The kernel starts as nearness in
space and in the network's features, so it works untrained; training on simulated clicks then teaches it what
else belongs together, such as the engine on the other side.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDTH = 48
_EMBEDDING = 12
# The kernel is the sum of three, which start at these reaches in the unit ball.
# The wider two see mirror images.
_REACHES = (0.1, 0.2, 0.6)
_AMPLITUDES = (0.0, -1.0, -2.0)
_LOWEST_LOG_CHANCE = -8.0


@dataclass
class Evidence:
    """What the corrector knows about (B, N) points before any hint."""

    log_chances: Tensor  # (B, N, K)
    state: Tensor  # (B, N, W)
    embeddings: Tensor  # (B, N, H, E): where each of the kernels sees the point
    amplitudes: Tensor  # (B, N, H)

    def at(self, rows: Tensor) -> "Evidence":
        """That of the (B, J) rows."""
        shapes = torch.arange(len(rows), device=rows.device)[:, None]
        return Evidence(*(tensor[shapes, rows] for tensor in vars(self).values()))


@dataclass
class Fit:
    """What follows from (B, J) hints alone."""

    hinted: Evidence
    parts: Tensor  # (B, J, K) one-hot; all zero for padding
    weights: Tensor  # (B, J, K)
    summary: Tensor  # (B, 1, W)


class Corrector(nn.Module):
    """`evidence` describes points, `fit` solves for the hints, and a call gives the corrected logits."""

    def __init__(self, feature_width: int, class_count: int, mirrors: tuple[int, ...]) -> None:
        super().__init__()
        heads = len(_REACHES)
        self.mirrors = mirrors
        self.of_point = nn.Sequential(nn.Linear(feature_width + 2 * class_count + 3, _WIDTH), nn.ReLU())
        self.embedding = nn.Linear(_WIDTH + feature_width, heads * _EMBEDDING, bias=False)
        self.amplitude = nn.Linear(_WIDTH, heads)
        self.log_reaches = nn.Parameter(torch.tensor(_REACHES).log().repeat_interleave(3))
        self.margin = nn.Linear(_WIDTH + class_count, 1)
        self.of_hint = nn.Sequential(
            nn.Linear(_WIDTH + 2 * class_count, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH)
        )
        self.joining = nn.Linear(_WIDTH + (heads + 2) * class_count, _WIDTH)
        self.change = nn.Linear(_WIDTH, class_count, bias=False)
        nn.init.normal_(self.embedding.weight, std=1.2 / (_EMBEDDING * feature_width) ** 0.5)
        for layer in (self.amplitude, self.margin, self.change):
            nn.init.zeros_(layer.weight)
        self.amplitude.bias.data = torch.tensor(_AMPLITUDES)

    def evidence(self, points: Tensor, logits: Tensor, features: Tensor) -> Evidence:
        log_chances = logits.mT.contiguous().log_softmax(dim=1).mT.clamp(min=_LOWEST_LOG_CHANCE)
        features = functional.layer_norm(features, features.shape[-1:])
        folded = points.clone()
        folded[..., self.mirrors] = folded[..., self.mirrors].abs()
        state = self.of_point(
            torch.cat([features, 2 * log_chances.exp(), log_chances / 3, 4 * folded], dim=2)
        )
        places = torch.cat([points, folded, folded], dim=2) / self.log_reaches.exp()
        learned = self.embedding(torch.cat([state, features], dim=2))
        embeddings = torch.cat([half.unflatten(2, (len(_REACHES), -1)) for half in (places, learned)], dim=3)
        return Evidence(log_chances, state, embeddings, functional.softplus(self.amplitude(state)) + 0.02)

    def fit(self, hinted: Evidence, parts: Tensor) -> Fit:
        """parts (B, J): each hint's class index, or -1 for padding."""
        given = (parts >= 0)[..., None]
        chosen = functional.one_hot(parts.clamp(min=0), hinted.log_chances.shape[2]).float() * given
        # How far each rival class must fall for the chosen one to lead clearly. A hint that agrees asks
        # for no change, and so holds its surroundings in place.
        margin = 4 * functional.softplus(self.margin(torch.cat([hinted.state, chosen], dim=2)) + 0.5)
        own = (hinted.log_chances * chosen).sum(dim=2, keepdim=True)
        excess = (hinted.log_chances - own + margin).relu() * (1 - chosen) * given
        urgency = excess.amax(dim=2, keepdim=True)
        wanted = (chosen * urgency - excess) / 2

        kernel = _kernel(hinted, hinted, _nearness(hinted, hinted)) * given * given.mT
        noise = 0.03 * hinted.amplitudes.square().sum(dim=2)
        # The system is small, and on Apple GPUs solve is missing or has wrong gradients.
        weights = torch.linalg.solve((kernel + torch.diag_embed(noise)).cpu(), wanted.cpu()).to(wanted.device)
        told = self.of_hint(torch.cat([hinted.state, 2 * chosen, wanted / 2], dim=2))
        summary = (told * urgency).sum(dim=1, keepdim=True) / (urgency.sum(dim=1, keepdim=True) + 1)
        return Fit(hinted, chosen, weights, summary)

    def forward(self, evidence: Evidence, fit: Fit) -> Tensor:
        """(B, N, K): the logits in the light of the hints."""
        nearness = _nearness(evidence, fit.hinted)
        shift = _kernel(evidence, fit.hinted, nearness) @ fit.weights
        logits = evidence.log_chances + shift
        votes = (nearness @ fit.parts[:, None]).tanh().transpose(1, 2).flatten(2)
        chances = logits.mT.contiguous().softmax(dim=1).mT
        hidden = self.joining(torch.cat([evidence.state, 3 * votes, 2 * chances, shift / 2], dim=2))
        # Far from every hint nothing changes.
        gate = (4 * votes.sum(dim=2, keepdim=True)).tanh()
        return logits + 4 * gate * self.change((hidden + fit.summary).relu())


def _nearness(points: Evidence, hinted: Evidence) -> Tensor:
    """(B, H, N, J), from 0 to 1."""
    ours, theirs = points.embeddings.transpose(1, 2), hinted.embeddings.permute(0, 2, 3, 1)
    squared = ours.square().sum(dim=3, keepdim=True) + theirs.square().sum(dim=2, keepdim=True)
    return (1 + (squared - 2 * ours @ theirs).relu() / 2).pow(-2)


def _kernel(points: Evidence, hinted: Evidence, nearness: Tensor) -> Tensor:
    return (nearness * points.amplitudes.mT[..., None] * hinted.amplitudes.mT[:, :, None]).sum(dim=1)
