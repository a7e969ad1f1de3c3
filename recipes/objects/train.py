"""Trains the object model on what make_scenes.py wrote.

python recipes/objects/train.py SCENES/train OUT.safetensors MINUTES

MINUTES is processor time on one thread. A stopped run goes on from its checkpoint.
"""

import sys
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

import pointviewer as pv
from pointviewer.geometry.neighbors import kd_tree
from pointviewer.segmentation.objects.batch import Batch
from pointviewer.segmentation.objects.crops import Crop
from pointviewer.segmentation.objects.detail import point_sizes
from pointviewer.segmentation.objects.network import KIND, Clicks, ObjectNet
from pointviewer.training.optimizer import Optimizer
from pointviewer.training.weights import load_weights, save_weights

# Each kind of scene: its share of the crops, and how often its colors are withheld.
KINDS = {
    "rooms": (0.45, 0.12),
    "tables": (0.23, 0.15),
    "osd": (0.06, 0.1),
    "streets": (0.09, 0.85),
    "kitti": (0.08, 1),
    "pandaset": (0.025, 1),
    "towns": (0.05, 0.6),
    "airborne": (0.015, 1),
}
# The points in a crop, and the crops in a batch.
SHAPES = ((1024, 8), (1024, 8), (1024, 8), (1024, 8), (1536, 6), (2048, 4))
RATE = 4e-3
rng = np.random.default_rng(0)


class Scene:
    """A cloud with Z up, and its objects."""

    def __init__(self, path: Path) -> None:
        cloud = pv.read(path)
        self.owners = cloud.instances.astype(np.int16)
        points = cloud.points - np.median(cloud.points, axis=0)
        if path.parent.name == "osd":
            table = points[self.owners == 0]
            up = np.linalg.eigh(np.cov(table.T))[1][:, 0]
            up *= np.sign((points[self.owners > 0].mean(0) - table.mean(0)) @ up)
            points = Rotation.align_vectors([0, 0, 1], up)[0].apply(points)
        self.points, self.colors = points.astype(np.float32), cloud.colors
        self.sizes = point_sizes(self.points)
        counts = np.bincount(self.owners)
        weights = (counts >= 40) * np.minimum(counts / (200 if path.parent.name == "rooms" else 80), 1) ** 1.5
        weights[0] = 0
        self.weights = weights / max(weights.sum(), 1e-9)


@dataclass
class Example:
    """A crop, and how far its simulated user has come."""

    kind: str
    crop: Crop
    colors: np.ndarray | None
    owners: np.ndarray
    target: np.ndarray
    is_unusual: bool
    is_upright: bool
    clicks: Clicks
    last: Tensor


def recolored(colors: np.ndarray) -> np.ndarray:
    colors = (colors[:, rng.permutation(3)] if rng.random() < 0.3 else colors) / 255
    gray = colors.mean(axis=1, keepdims=True)
    colors = (gray + rng.uniform(0.4, 1.2) * (colors - gray)).clip(0, 1) ** rng.uniform(0.6, 1.3)
    return (colors * rng.uniform(0.7, 1.2) + rng.normal(0, rng.uniform(0, 0.015), colors.shape)).clip(0, 1)


def unusual_target(crop: Crop, owners: np.ndarray) -> np.ndarray:
    """The object with a neighbor, or a piece of it: people differ on what one object is."""
    target = owners == owners[0]
    if rng.random() < 0.55:
        touching = owners[: len(crop.neighbors[1])][crop.neighbors[1][target[: len(crop.neighbors[1])]]]
        others = touching[(touching != owners[0]) & (touching > 0)]
        return target | (owners == rng.choice(others)) if len(others) else target
    if target.sum() < 30:
        return target
    axes = np.linalg.eigh(np.cov(crop.points[target, :2].T))[1]
    along = crop.points @ (np.r_[axes[:, 1], 0] if rng.random() < 0.6 else np.array([0, 0, 1]))
    cut = np.quantile(along[target], rng.uniform(0.25, 0.75))
    return target & ((along > cut) == (along[0] > cut))


def draw_example(kind: str, scene: Scene, count: int) -> Example:
    members = np.flatnonzero(scene.owners == rng.choice(len(scene.weights), p=scene.weights))
    body = scene.points[members]
    spread = body.std(axis=0).max()
    central = np.linalg.norm(body - body.mean(0) - rng.normal(0, 0.08 * spread, 3), axis=1).argmin()
    click = members[central] if rng.random() < 0.7 else rng.choice(members)
    radius = np.quantile(np.linalg.norm(body - scene.points[click], axis=1), 0.9)
    # A wide range, or the network would take the crop's size for the object's.
    radius *= np.exp(rng.uniform(-1.5, 1.3) if rng.random() < 0.45 else rng.normal(0.1, 0.4))
    turn = Rotation.from_rotvec(rng.normal(0, rng.choice([0.01, 0.01, 0.08]), 3))
    if rng.random() < 0.1:
        turn = Rotation.from_euler(
            "zx", (rng.uniform(0, 7), rng.choice([1.57, 1.57, 3.14, rng.uniform(0.5, 3)]))
        )
    sizes = scene.sizes
    if kind in ("kitti", "pandaset", "osd") and rng.random() < 0.4:  # few real objects, so thin them too
        sizes = sizes * (rng.random(len(sizes), np.float32) < rng.uniform(min(1, 60 / len(members)), 1))
    crop = Crop.around(scene.points - scene.points[click], sizes, [click], radius, count)
    stretch = np.exp(rng.normal(0, 0.08, 3))
    crop.points = (turn.apply(crop.points * stretch)).astype(np.float32)
    colors = None if rng.random() < KINDS[kind][1] else recolored(scene.colors[crop.rows])
    if colors is not None and kind == "osd" and rng.random() < 0.7:  # or its few things are known by color
        owners = scene.owners[crop.rows]
        channels = rng.permuted(np.tile(np.arange(3), (owners.max() + 1, 1)), axis=1)[owners]
        colors = (
            np.take_along_axis(colors, channels, 1) * rng.uniform(0.5, 1.3, owners.max() + 1)[owners, None]
        )
    is_upright = turn.as_matrix()[2, 2] > 0.9
    owners = scene.owners[crop.rows]
    target = unusual_target(crop, owners) if rng.random() < 0.1 else owners == owners[0]
    is_unusual = (target != (owners == owners[0])).any()
    return Example(kind, crop, colors, owners, target, is_unusual, is_upright, ([0], []), torch.zeros(count))


def add_click(example: Example) -> None:
    """Mostly the wrong point that is farthest from any right one, as in scoring; else a less careful one."""
    truth = example.target
    wrong = (example.last.numpy() > 0) != truth
    wrong[example.clicks[0] + example.clicks[1]] = False
    places = np.flatnonzero(wrong)
    if len(places) in (0, len(wrong)) or rng.random() < 0.05:
        place = rng.choice(np.flatnonzero(truth)) if rng.random() < 0.5 else rng.integers(len(truth))
    else:
        points = example.crop.points
        depths = kd_tree(points[~wrong]).query(points[places])[0]
        place = places[np.argmax(depths * rng.uniform(rng.choice([0.8, 0.8, 0]), 1, len(places)))]
    example.clicks[0 if truth[place] else 1].append(int(place))


def train_on(network: ObjectNet, examples: list[Example], log: dict[str, list[float]]) -> list[float]:
    """Two rounds of clicks. Leaves the gradients, and gives each example's IoU."""
    views = rng.integers(8, size=len(examples))
    batch = Batch([example.crop for example in examples], [example.colors for example in examples], views)
    owners = torch.from_numpy(np.concatenate([example.owners for example in examples]))
    truth = torch.from_numpy(np.stack([example.target for example in examples])).float()
    # Real outdoor scenes have ids on some kinds of objects only.
    is_complete = torch.tensor(
        [example.kind not in ("kitti", "pandaset", "airborne") for example in examples]
    )
    is_known = (is_complete.repeat_interleave(batch.counts[0]) | (owners > 0)).float()
    with torch.autocast("cpu", torch.bfloat16):
        encoding = network.encode(batch)
        loss = 0.3 * cross_entropy(encoding.on_object, (owners > 0).float(), is_known)
        upright = torch.tensor([float(example.is_upright) for example in examples])
        loss += 0.1 * cross_entropy(encoding.upright, upright, 3 - 2 * upright)
        for logits, (starts, targets) in zip(encoding.links, batch.links, strict=True):
            joined = (owners[starts, None] == owners[targets]).float()
            loss += cross_entropy(logits, joined, (3 - 2 * joined) * is_known[starts, None].clamp(min=0.3))
        log["encoder"].append(loss.item())
        for _ in range(2):
            for example in examples:
                for _ in range(rng.choice([1, 1, 1, 2]) if example.last.any() else 0):
                    add_click(example)
            last = torch.stack([example.last for example in examples])
            logits = network.decode(batch, encoding, [example.clicks for example in examples], last)
            chances = logits.sigmoid()
            overlap = (chances * truth).sum(1) / (chances + truth - chances * truth).sum(1)
            entropies = cross_entropy(logits, truth, reduction="none").sum(1) / (truth.sum(1) + 150)
            # One click cannot tell that the target is unusual.
            counts = torch.tensor(
                [bool(example.last.any() or not example.is_unusual) for example in examples]
            )
            loss += ((1 - overlap + 0.5 * entropies) * counts).mean()
            ious = (((logits > 0) * truth).sum(1) / torch.maximum(logits > 0, truth).sum(1)).tolist()
            for example, answer, iou in zip(examples, logits.detach(), ious, strict=True):
                example.last = answer
                if (clicks := sum(map(len, example.clicks))) <= 2 and not example.is_unusual:
                    log[f"{example.kind}{clicks}"].append(iou)
    loss.backward()
    return ious


def main(folder: Path, out: Path, minutes: float) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    scenes = {kind: [*map(Scene, sorted((folder / kind).glob("*.ply")))] for kind in KINDS}
    scenes = {kind: [scene for scene in found if scene.weights.any()] for kind, found in scenes.items()}
    network = ObjectNet()
    matrices = {weight for weight in network.parameters() if weight.dim() == 2 and min(weight.shape) >= 32}
    groups = [
        {"params": [weight for weight in network.parameters() if (weight in matrices) == muon], "muon": muon}
        for muon in (True, False)
    ]
    optimizer = Optimizer(groups, RATE, 0.02)
    checkpoint, record = out.with_suffix(".checkpoint"), {"steps": 0, "seconds": 0.0}
    if checkpoint.exists():
        tensors, record = load_weights(checkpoint, KIND)
        network.load_state_dict({name: tensors.pop(name) for name in network.state_dict()})
        optimizer.restore(tensors)
        rng.bit_generator.state = np.random.default_rng(record["steps"]).bit_generator.state
    started, log = time.process_time() - record["seconds"], defaultdict(list)
    unfinished: dict[int, deque[Example]] = defaultdict(deque)
    shares = [share for share, _ in KINDS.values()]
    while (done := record["seconds"] / (60 * minutes)) < 1:
        count, size = SHAPES[rng.integers(len(SHAPES))]
        waiting = unfinished[count]
        examples = [waiting.popleft() for _ in range(min(size // 2, max(0, len(waiting) - 20)))]
        while len(examples) < size:
            kind = rng.choice(list(KINDS), p=shares)
            example = draw_example(kind, scenes[kind][rng.integers(len(scenes[kind]))], count)
            examples += [example] * (len(example.owners) == count)
        ious = train_on(network, examples, log)
        waiting.extend(
            example for example, iou in zip(examples, ious, strict=True) if rng.random() < 0.5 * (iou < 0.95)
        )
        record = {"steps": record["steps"] + 1, "seconds": time.process_time() - started}
        with torch.autocast("cpu", torch.bfloat16):
            optimizer.step(min(record["steps"] / 100, 1, 0.01 + (1 - done) / 0.7))
        if record["steps"] % 250 == 0:
            print(record, *(f"{name} {100 * np.mean(log[name]):.1f}" for name in sorted(log)), flush=True)
            log.clear()
            save_weights(checkpoint, KIND, network.state_dict() | optimizer.state(), record)
            save_weights(out, KIND, network.state_dict(), record, half=True)
    save_weights(out, KIND, network.state_dict(), record, half=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]))
