"""Learning the patch descriptor from scans with known poses."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pointviewer import formats
from pointviewer.alignment.descriptors.encoder import KIND, PATCH_POINTS, PATCH_RADIUS, Encoder
from pointviewer.alignment.descriptors.examples import KEPT_POINTS, Example, Scan, draw_example
from pointviewer.alignment.scale import measure_extent
from pointviewer.alignment.scenes import Pair, all_pairs
from pointviewer.alignment.surface import INLIER_DISTANCE
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress, silent
from pointviewer.training.devices import memory_guard, pick_device
from pointviewer.training.optimizer import Optimizer
from pointviewer.training.schedule import Schedule
from pointviewer.training.weights import load_weights, save_weights

DEFAULT_EPOCHS = 16
RATE = 0.004
WEIGHT_DECAY = 0.03
SHARPNESS = 16.0
# Keypoints between the inlier distance and this many voxels apart are neither partners nor rivals.
RIVAL_DISTANCE = 2.5
SAVE_SECONDS = 60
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
    by_scene = [all_pairs(scene) for scene in scenes]
    pairs = [pair for scene in by_scene for pair in scene]
    # A large scene is drawn from more often than a small one, but not in proportion.
    odds = np.array([len(scene) ** -0.3 for scene in by_scene for _ in scene])
    scans = _read_scans(pairs, progress)
    chosen = pick_device(device)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = Encoder().to(chosen)
    optimizer = _optimizer(network)
    run: dict[str, Any] = (
        _restore(state_path(out), network, optimizer) if resume else {"step": 0, "seconds": 0, "history": []}
    )
    if epochs is None and minutes is None:
        epochs, minutes = run.get("limits", (DEFAULT_EPOCHS, None))
    run["limits"] = epochs, minutes
    schedule = Schedule(epochs and epochs * len(pairs), minutes, run["step"], run["seconds"])

    def save_state() -> None:
        tensors = {f"network.{name}": each for name, each in network.state_dict().items()} | optimizer.state()
        save_weights(
            state_path(out), _STATE, tensors, run | {"step": schedule.step, "seconds": schedule.seconds}
        )

    save_state()  # an unwritable place is reported now, not after the run
    saved = time.monotonic()
    scores: list[tuple[float, float]] = []
    try:
        while not schedule.finished:
            progress(f"Training, epoch {schedule.step // len(pairs) + 1}", schedule.done)
            random = np.random.default_rng(schedule.step)
            pair = pairs[random.choice(len(pairs), p=odds / odds.sum())]
            example = draw_example(scans[pair.source], scans[pair.target], pair.truth, random)
            factor = schedule.advance()
            with memory_guard(chosen, pair.source.name):
                if example and (outcome := matching_loss(network, example)):
                    outcome[0].backward()
                    optimizer.step(factor)
                    scores.append((outcome[0].item(), outcome[1]))
            if scores and (schedule.step % len(pairs) == 0 or schedule.finished):
                loss, matched = np.mean(scores, axis=0).round(4).tolist()
                run["history"].append(
                    {"epoch": -(-schedule.step // len(pairs)), "loss": loss, "matched": matched}
                )
                on_epoch(run["history"][-1])
                scores.clear()
            if time.monotonic() - saved > SAVE_SECONDS:
                save_state()
                saved = time.monotonic()
    except BaseException:
        save_state()
        raise
    if not run["history"]:
        state_path(out).unlink()
        raise PointViewerError(
            f"{scenes[0]}: nothing was learned: no pair that was tried overlaps under its pose"
        )
    record = {
        "network": network.shape,
        "patch": {"radius_in_voxels": PATCH_RADIUS, "points": PATCH_POINTS, "input": "point-pair features"},
        "scenes": [scene.resolve().name for scene in scenes],
        "pairs": len(pairs),
        "steps": schedule.step,
        "history": run["history"],
    }
    save_weights(out, KIND, network.state_dict(), record, half=True)
    state_path(out).unlink()
    return record


def matching_loss(network: Encoder, example: Example) -> tuple[Tensor, float] | None:
    """The contrastive loss of picking a keypoint's partners among all of the other view's keypoints.

    Also the share whose nearest descriptor is a partner. None where there are hardly any partners.
    """
    device = network.patch.out.weight.device
    here, there = (torch.from_numpy(each).float().to(device) for each in example.places)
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
    return torch.cat(losses).mean(), torch.cat(hits).float().mean().item()


def _read_scans(pairs: list[Pair], progress: Progress) -> dict[Path, Scan]:
    scans = {}
    for path in dict.fromkeys(each for pair in pairs for each in (pair.source, pair.target)):
        progress("Reading the scans", 0)
        cloud = formats.read(path)
        rows = np.random.default_rng(0).permutation(np.flatnonzero(cloud.finite_mask()))[:KEPT_POINTS]
        colors = None if cloud.colors is None else cloud.colors[rows]
        scans[path] = Scan(PointCloud(cloud.points[rows], colors, source=cloud.source), measure_extent(cloud))
    return scans


def _optimizer(network: Encoder) -> Optimizer:
    matrices = [each for each in network.parameters() if each.dim() == 2]
    others = [each for each in network.parameters() if each.dim() != 2]
    return Optimizer([{"params": matrices, "muon": True}, {"params": others}], RATE, WEIGHT_DECAY)


def _restore(path: Path, network: Encoder, optimizer: Optimizer) -> dict[str, Any]:
    if not path.exists():
        raise PointViewerError(f"{path}: there is no unfinished run to resume")
    tensors, run = load_weights(path, _STATE)
    network.load_state_dict({name: tensors.pop(f"network.{name}") for name in network.state_dict()})
    optimizer.restore(tensors.items())
    return run
