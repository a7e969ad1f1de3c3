"""Trains the ground filter's two networks: `train_ground.py DATA OUT`, with DATA as POINTVIEWER_DATA.

With `--leave-out` after OUT, it then trains once without each ISPRS sample, and scores that sample.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from made_up_land import made_up_land
from safetensors.numpy import save_file

import pointviewer as pv
from pointviewer.geometry.voxels import cell_numbers, lowest_rows
from pointviewer.selection.ground.features import Features
from pointviewer.selection.ground.finder import CELL, centered, ground_of
from pointviewer.training.perceptrons import log_odds

AIRBORNE = ("country_0299_6802", "country_0382_6565", "town_77050_627755", "town_77060_627755")
GROUND, DOUBTFUL = 2, (0, 1, 3, 9)  # the producers' low vegetation and leftovers lie in the ground too
STREET_GROUND = (40, 44, 48, 49, 60, 72)
VARIANTS, MADE_UP, POINTS_A_VARIANT, STEPS = 5, 130, 12_000, 9000


@dataclass
class Example:
    """The lowest points of one variant of a file, and those of them that are learned from."""

    name: str
    features: Features
    rows: np.ndarray
    is_ground: np.ndarray


def example(name, points, labels, random, hills, count=POINTS_A_VARIANT):
    """Turned, stretched, thinned and laid over made-up hills, with some false returns from below."""
    angle, kept = random.uniform(0, 2 * np.pi), random.random(len(points)) < random.uniform(0.6, 1.4)
    points, labels = points[kept] - points.mean(axis=0), labels[kept]
    points[:, :2] = points[:, :2] @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    points *= np.exp(random.uniform(-0.25, 0.25) + random.uniform(-0.1, 0.1, 3))
    for length in (200, 40, 15):
        wave = points[:, :2] @ random.normal(size=2) / length + random.uniform(0, 7)
        points[:, 2] += hills * random.random() * min(length, 60 * (length / 60) ** 1.5) * np.sin(wave)
    false = random.random(len(points)) < random.choice([0, 0.002])
    points[false, 2] -= np.where(labels[false] == GROUND, 2 + random.exponential(8, false.sum()), 0)
    labels[false & (labels == GROUND)] = 7
    lowest = lowest_rows(cell_numbers(points[:, :2], CELL), points[:, 2])
    rows = random.choice(np.flatnonzero(~np.isin(labels[lowest], DOUBTFUL)), count)
    return Example(name, Features(centered(points[lowest])), rows, labels[lowest][rows] == GROUND)


def examples(data, samples):
    random = np.random.default_rng(0)
    for name, cloud in samples.items():
        for variant in range(VARIANTS):
            yield example(name, cloud.points, cloud.labels, random, 0.06 * variant)
    for _ in range(MADE_UP):
        yield example("made up", *made_up_land(random), random, 0, POINTS_A_VARIANT // 3)
    for path in sorted((data / "scenes" / "kitti").glob("sequences/0[0-4]/velodyne/00000[09].bin")):
        cloud = pv.read(path)
        labels = np.where(np.isin(cloud.labels, STREET_GROUND), GROUND, cloud.labels)
        yield example("street", cloud.points, labels, random, 0.05, POINTS_A_VARIANT // 3)
    for name in AIRBORNE:
        cloud = pv.read(data / "files" / "airborne" / f"{name}.laz")
        for variant in range(3):
            center = cloud.points[random.integers(len(cloud)), :2]
            near = (abs(cloud.points[:, :2] - center) < 140).all(axis=1)
            yield example(name, cloud.points[near], cloud.labels[near], random, 0.2 * variant)


def fit(name, features, is_ground):
    torch.manual_seed(0)
    features, is_ground = torch.from_numpy(np.concatenate(features)), torch.from_numpy(is_ground).float()
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    network = torch.nn.Sequential(
        linear(features.shape[1], 96), relu(), linear(96, 32), relu(), linear(32, 1)
    )
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.008, total_steps=STEPS)
    noise = 0.1 * torch.randn(4096, features.shape[1])
    for step in range(STEPS):
        batch = torch.randint(len(features), (512,))
        odds = network(features[batch] + noise[step % 3584 :][:512])[:, 0]
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(odds, is_ground[batch]).backward()
        optimizer.step()
        schedule.step()
    return {f"{name}.{key}": value.numpy() for key, value in network.state_dict().items()}


def train(seen):
    is_ground = np.concatenate([one.is_ground for one in seen])
    weights = fit("shape", [one.features.of_shape(one.rows) for one in seen], is_ground)
    # On new data the first network errs more than on this, so the second learns from answers that are off.
    given = [
        np.vstack(
            [
                *one.features.given(
                    log_odds(one.features.of_shape(slice(None)), weights, "shape") + bias, one.rows
                )
            ]
        )
        for one, bias in zip(seen, np.random.default_rng(0).normal(0, 1, len(seen)), strict=True)
    ]
    return weights | fit("context", given, is_ground)


def main(data, out, leave_out=None):
    samples = {path.stem: pv.read(path) for path in sorted(Path(data, "scenes", "terrain").glob("*.ply"))}
    everything = list(examples(Path(data), samples))
    save_file(train(everything), out)
    if not leave_out:
        return
    errors = []
    for name, cloud in samples.items():
        weights = train([one for one in everything if one.name != name])
        errors.append(
            100
            * np.mean(ground_of(cloud.points, np.ones(3), weights=weights).mask != (cloud.labels == GROUND))
        )
        print(f"{name}: {errors[-1]:.2f}", flush=True)
    print(f"mean total error: {np.mean(errors):.2f}%")


if __name__ == "__main__":
    main(*sys.argv[1:])
