"""Fits the network that weighs Spread's evidence, to simulated users on many kinds of cloud.

PYTHONPATH=recipes/objects:scripts python recipes/scenes/fit_spread.py DATA AIRBORNE OUT

AIRBORNE is the model of `train.py airborne --hold-out`, to which Amsterdam is as new as a user's tiles are.
None of the clouds that Spread is scored on takes part.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import solids
import things
import torch
from aerial import airborne_scan
from perceptron import fitted, save
from rooms import room
from streets import street_scan

import pointviewer as pv
from pointviewer.geometry.neighbors import nearest
from pointviewer.segmentation.spread import described, learned
from pointviewer.segmentation.spread.learning import evidence

ROWS = 500
random = np.random.default_rng(0)


@dataclass
class Round:
    """A sample of the patches after some dabs."""

    evidence: torch.Tensor  # (n, C, E)
    truth: torch.Tensor  # (n,)
    weights: torch.Tensor  # (n,) how many patches each stands for


def furnished_room() -> pv.PointCloud:
    """Floor, walls, and the objects in a few classes, of which the largest are one object each."""
    scan = room()
    sizes, heights = np.bincount(owners := np.unique(scan.owners, return_inverse=True)[1]), scan.points[:, 2]
    labels = 3 + np.argsort(np.argsort(-sizes))[owners].clip(max=random.integers(3, 7))
    labels[scan.owners == 0] = np.where(heights < np.quantile(heights, 0.02) + 0.06, 1, 2)[scan.owners == 0]
    return pv.PointCloud(scan.points, (255 * scan.colors.clip(0, 1)).astype(np.uint8), labels)


def clouds(data: Path) -> Iterator[pv.PointCloud]:
    def some(pattern: str, count: int) -> list[Path]:
        paths = sorted(data.glob(pattern))
        return [paths[index] for index in random.integers(len(paths), size=count)]

    things.shape_files.update({kind: some(f"parts/{kind}/**/*.pts", 10) for kind in ("chair", "vase")})
    for pattern, count in (
        ("scenes/kitti/sequences/0[56]/velodyne/*", 7),
        ("scenes/pandaset/sequences/*/velodyne/*", 2),
        ("files/airborne/amsterdam*", 2),
        ("files/airborne/town*", 2),
        ("scenes/terrain/*.ply", 1),
        ("parts/**/*.pts", 3),
    ):
        yield from map(pv.read, some(pattern, count))
    for cloud in map(pv.read, some("scenes/tabletop/*.ply", 1)):
        yield pv.PointCloud(cloud.points, cloud.colors, 1 + cloud.instances.clip(max=5))
    for make in (airborne_scan, airborne_scan, street_scan, *[furnished_room] * 4):
        solids.seed(2, random.integers(10**6))
        yield make()


def distorted(cloud: pv.PointCloud) -> pv.PointCloud:
    """Often as a sensor would give it that the scene networks do not know."""
    if random.random() < 0.5 or len(cloud) < 40_000:
        return cloud
    rows = np.flatnonzero(random.random(len(cloud)) < random.uniform(0.3, 1))
    fields = {name: values[rows] for name, values in cloud.fields.items() if random.random() < 0.7}
    points = cloud.points[rows] * np.exp(random.normal(0, 0.3) + random.normal(0, 0.2, 3))
    return pv.PointCloud(
        points, None if cloud.colors is None else cloud.colors[rows], cloud.labels[rows], fields
    )


def user(
    cloud: pv.PointCloud, judge: Callable[[torch.Tensor], torch.Tensor], style: str, is_stubborn: bool
) -> Iterator[Round]:
    """Dabs at the errors. Some also select whole surfaces, or have painted the cloud's other half before."""
    owner, patches, *_ = described(cloud)
    tree, labels = patches.features.tree, np.zeros(len(patches.features) + 1, int)
    labels[owner] = cloud.labels
    values, counts = np.unique(labels[patches.seeds], return_counts=True)
    values = values[(values > 0) & (counts >= 8)]
    values = np.sort(random.permutation(values)[: random.integers(4, 13)])
    truth = np.where(np.isin(labels, values), np.searchsorted(values, labels), -1)[:-1]
    hinted, before, is_here = np.full(len(truth), -1), np.full(len(truth), -1), np.ones(len(truth), bool)

    def dab(into: np.ndarray, center: int, size: int, where: np.ndarray) -> None:
        around = nearest(tree, tree.data[[center]], size)[1][0]
        into[around[(truth[around] == truth[center]) & where[around]]] = truth[center]

    if style == "next file":
        across = tree.data[:, :2] @ random.normal(size=2)
        is_here, size = across > np.median(across), solids.pick(50, 200, 20_000)
        for value in random.integers(len(values), size=random.integers(2, 5) * len(values)):
            if len(found := np.flatnonzero((truth == value) & ~is_here)):
                dab(before, random.choice(found), size, ~is_here)
    elsewhere = [patches.learned_of(np.flatnonzero(before == value)[::-1]) for value in range(len(values))]
    scored = np.flatnonzero((truth[patches.seeds] >= 0) & is_here[patches.seeds])
    wanted, predicted = truth[patches.seeds[scored]], np.full(len(scored), -1)
    size, aims_at_worst = solids.pick(50, 50, 50, 15, 200), random.random() < 0.7
    for dabs in (0, 1, 2, 4) if style == "next file" else (len(values), 1, 2, 3, 4, 5, 6, 8):
        is_wrong = predicted != wanted
        ious = np.array(
            [
                np.sum(~is_wrong & (wanted == value)) / (1 + np.sum((wanted == value) | (predicted == value)))
                for value in range(len(values))
            ]
        )
        for _ in range(dabs):
            worst = ious.argmin()
            ious[worst] += 0.02 if is_stubborn else 0.1
            errors = is_wrong & ((wanted == worst) if aims_at_worst or (predicted < 0).all() else True)
            if errors.any() or (errors := is_wrong & (predicted == worst)).any():
                center = patches.seeds[random.choice(scored[errors])]
                is_large = (
                    style == "selections" and random.random() < 0.7 * np.mean(wanted == truth[center]) ** 0.5
                )
                dab(
                    hinted, center, int(len(truth) * random.uniform(0.05, 0.6)) if is_large else size, is_here
                )
        shown = np.union1d(hinted[hinted >= 0], before[before >= 0])
        if len(shown) < 2:
            continue
        places = np.where(hinted < 0, -1, np.searchsorted(shown, hinted))
        table = torch.from_numpy(
            np.stack([*evidence(patches, places, [elsewhere[value] for value in shown])], axis=1)[scored]
        )
        predicted = shown[judge(table).argmax(dim=1).numpy()]
        chances = np.isin(wanted, shown) / np.bincount(wanted)[wanted] ** 0.6
        if chances.any():
            rows = random.choice(len(scored), ROWS, p=chances / chances.sum())
            weights = torch.tensor(1 / chances[rows]).float()
            yield Round(
                table[rows], torch.from_numpy(np.searchsorted(shown, wanted[rows])), weights / weights.mean()
            )


def loss_on(rounds: list[Round], network: torch.nn.Module) -> torch.Tensor:
    """Mostly the mean IoU itself; the cross-entropy keeps the chances meaningful."""
    losses = []
    # The later users count more.
    for drawn in (rounds[index] for index in (len(rounds) * random.random(4) ** 0.4).astype(int)):
        logits = network(drawn.evidence + 0.1 * torch.randn(drawn.evidence.shape[1:]))[..., 0]
        chances, truth = (2 * logits).softmax(dim=1), torch.eye(logits.shape[1])[drawn.truth]
        shared = drawn.weights @ (chances * truth)
        ious = shared / (drawn.weights @ (chances + truth) - shared + 1e-3)
        entropy = torch.nn.functional.cross_entropy(logits, drawn.truth, reduction="none")
        losses.append(0.4 * (entropy * drawn.weights**0.5).mean() - ious.mean())
    return sum(losses) / len(losses)


def main(data: Path, airborne: Path, out: Path) -> None:
    models = {"airborne": pv.load_model(airborne), "street": pv.load_model("street")}
    rounds: list[Round] = []
    network = lambda table: table[..., 2:3]  # noqa: E731  (the first users follow the forests' votes)
    # In the last pass the networks are swapped, as if the data were new to them, and users keep to one class.
    for is_hard in (False, False, False, True):
        learned.bundled_model = dict(
            zip(models, [*models.values()][:: -1 if is_hard else 1], strict=True)
        ).get
        for cloud in map(distorted, clouds(data)):
            for style in ("dabs", solids.pick("selections", "next file")):
                rounds += user(cloud, lambda table, network=network: network(table)[..., 0], style, is_hard)
        network = fitted(rounds[0].evidence.shape[2], 48, partial(loss_on, rounds), 2000)
        save(network, "spread", out)
        print(len(rounds), "rounds", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
