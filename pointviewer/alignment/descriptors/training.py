"""Learning the patch descriptor from scans with known poses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pointviewer import formats
from pointviewer.alignment.descriptors.encoder import KIND, PATCH_POINTS, PATCH_RADIUS, Encoder
from pointviewer.alignment.descriptors.examples import Example, Scan, draw_example
from pointviewer.alignment.scenes import Pair, all_pairs
from pointviewer.alignment.surface import INLIER_DISTANCE
from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress, silent
from pointviewer.training.devices import Device
from pointviewer.training.loop import Run
from pointviewer.training.optimizer import Optimizer
from pointviewer.training.weights import load_weights, save_weights

DEFAULT_EPOCHS = 16
RATE = 0.004
WEIGHT_DECAY = 0.03
SHARPNESS = 16.0
# Keypoints between the inlier distance and this many voxels apart are neither partners nor rivals.
RIVAL_DISTANCE = 2.5
_STATE = "descriptor's training state"


def state_path(out: Path) -> Path:
    """Where an unfinished run keeps what it needs to resume."""
    return out.with_name(out.name + ".resume")


def train_descriptor(
    scenes: Sequence[Path],
    out: Path,
    *,
    epochs: int | None = None,
    minutes: float | None = None,
    resume: bool = False,
    device: str = "auto",
    progress: Progress = silent,
    on_epoch: Callable[[dict[str, Any]], None] = lambda scores: None,
) -> dict[str, Any]:
    """Writes the model to `out` and returns its record. An epoch has one step for each pair."""
    chosen, by_scene = Device(device), [all_pairs(scene) for scene in scenes]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = Encoder()
    tensors: dict[str, Tensor] = {}
    earlier: dict[str, Any] = {"step": 0, "seconds": 0, "history": [], "limits": (DEFAULT_EPOCHS, None)}
    if resume:
        if not state_path(out).exists():
            raise PointViewerError(f"{state_path(out)}: there is no unfinished run to resume")
        tensors, earlier = load_weights(state_path(out), _STATE)
        network.load_state_dict({name: tensors.pop(f"network.{name}") for name in network.state_dict()})
    if epochs is None and minutes is None:
        epochs, minutes = earlier["limits"]
    run = _DescriptorRun(
        out=out,
        network=network,
        device=chosen,
        epochs=epochs,
        minutes=minutes,
        progress=progress,
        optimizer_state=tensors,
        step=earlier["step"],
        earlier_seconds=earlier["seconds"],
        history=earlier["history"],
        by_scene=by_scene,
        on_epoch=on_epoch,
    )
    run.finish()
    record = {
        "network": network.shape,
        "patch": {"radius_in_voxels": PATCH_RADIUS, "points": PATCH_POINTS, "input": "point-pair features"},
        "scenes": [scene.resolve().name for scene in scenes],
        "pairs": run.steps_per_epoch,
        "steps": run.step,
        "scored_on": "training pairs",
        "history": run.history,
    }
    if run.history:
        save_weights(out, KIND, run.network.state_dict(), record, half=True)
    state_path(out).unlink()
    if not run.history:
        raise PointViewerError(
            f"{scenes[0]}: nothing was learned: no pair that was tried overlaps under its pose"
        )
    return record


@dataclass(kw_only=True)
class _DescriptorRun(Run[Encoder]):
    by_scene: list[list[Pair]]
    on_epoch: Callable[[dict[str, Any]], None]

    def __post_init__(self) -> None:
        self._pairs = [pair for scene in self.by_scene for pair in scene]
        # A large scene is drawn from more often than a small one, but not in proportion.
        self._odds = np.array([len(scene) ** -0.3 for scene in self.by_scene for _ in scene])
        self.steps_per_epoch, self._scans = len(self._pairs), {}
        for path in dict.fromkeys(path for pair in self._pairs for path in (pair.source, pair.target)):
            self.progress("Reading the scans", 0)
            self._scans[path] = Scan.of(formats.read(path))

    def make_optimizer(self) -> Optimizer:
        matrices = [tensor for tensor in self.network.parameters() if tensor.dim() == 2]
        others = [tensor for tensor in self.network.parameters() if tensor.dim() != 2]
        return Optimizer([{"params": matrices, "muon": True}, {"params": others}], RATE, WEIGHT_DECAY)

    def loss(self, number: int, device: torch.device) -> tuple[Tensor, list[float]] | None:
        random = np.random.default_rng(number)
        pair = self._pairs[random.choice(len(self._pairs), p=self._odds / self._odds.sum())]
        example = draw_example(self._scans[pair.source], self._scans[pair.target], pair.truth, random)
        return matching_loss(self.network, example, device) if example else None

    def end_epoch(self, means: list[float], device: torch.device) -> None:
        self.history.append({"epoch": self.epoch, "loss": round(means[0], 4), "matched": round(means[1], 4)})
        self.on_epoch(self.history[-1])

    def save(self, finished: bool) -> None:
        tensors = self.network.state_dict(prefix="network.") | self.optimizer.state()
        state = {"step": self.step, "seconds": self.seconds, "history": self.history}
        save_weights(state_path(self.out), _STATE, tensors, state | {"limits": (self.epochs, self.minutes)})


def matching_loss(
    network: Encoder, example: Example, device: torch.device
) -> tuple[Tensor, list[float]] | None:
    """The contrastive loss of picking a keypoint's partners among all of the other view's keypoints.

    Also its value, and the share whose nearest descriptor is a partner. None where hardly any has one.
    """
    here, there = (torch.from_numpy(places).float().to(device) for places in example.places)
    distances = torch.cdist(here, there)
    if (distances.amin(1) < INLIER_DISTANCE).sum() < 20:
        return None
    first, second = (network(surface, example.use_color) for surface in example.surfaces)
    logits = SHARPNESS * first @ second.T
    losses, hits = [], []
    for scores, gaps in ((logits, distances), (logits.T, distances.T)):
        shared = gaps.amin(1) < INLIER_DISTANCE
        scores, gaps = scores[shared], gaps[shared]
        partners, odds = gaps < INLIER_DISTANCE, scores.exp()
        right, wrong = (odds * partners).sum(1), (odds * (gaps > RIVAL_DISTANCE)).sum(1)
        losses.append(torch.log1p(wrong / right))
        hits.append(partners.gather(1, scores.argmax(1, keepdim=True)))
    loss = torch.cat(losses).mean()
    return loss, [loss.item(), torch.cat(hits).float().mean().item()]
