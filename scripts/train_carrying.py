"""Fits the perceptron that weighs a carry's evidence: python scripts/train_carrying.py DATA OUT

It learns from KITTI's sequences 00 to 04, and without the model `street`, which has seen their labels.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file

from pointviewer.project.sequence import Sequence
from pointviewer.sequences.appearance import MAX_EXAMPLES, TRAITS, Learner, balanced_sample, describe
from pointviewer.sequences.drive import Drive
from pointviewer.sequences.evidence import Labeled, gather
from pointviewer.sequences.weighing import NETWORK

FIRST_MOVING_CLASS = 252  # what moves is followed, and not weighed
WIDTH, STEPS, BATCH = 64, 2500, 384


def lessons(drive):
    """Evidence and truth: forward and backward, from a frame labeled in part, and without intensity."""
    sweeps = {frame: drive.sweep(frame) for frame in (0, 4, 9)}
    truth = {frame: drive.sequence.scan(frame).labels.values[sweep.rows] for frame, sweep in sweeps.items()}
    features = {frame: describe(sweep, drive.heading(frame)) for frame, sweep in sweeps.items()}

    def carried(key, frames, is_given=True):
        sweep, values = sweeps[key], truth[key]
        given = np.flatnonzero((values > 0) & is_given)
        taught = given[balanced_sample(values[given], MAX_EXAMPLES // 2)]
        learner = Learner([(features[key][taught], values[taught])])
        labeled = Labeled(sweep.points, values, 0 * values, sweep.is_ground, features[key][:, :TRAITS])
        labeled = labeled[given[values[given] < FIRST_MOVING_CLASS]]
        for frame in frames:
            yield gather(sweeps[frame], features[frame], drive.heading(frame), labeled, learner), truth[frame]

    yield from carried(0, (4, 9))
    yield from carried(9, (0, 4))
    # As if the drive had gone on, out of the labeled frame's sight.
    yield from carried(0, (9,), sweeps[0].points[:, 0] < 4)
    for frame in (4, 9):
        sweeps[frame].measurements = np.empty((len(sweeps[frame]), 0))
        features[frame] = describe(sweeps[frame], drive.heading(frame))
    yield from carried(4, (9,))


def examples(evidence, truth):
    """The measures of the voxels that have a right candidate, which that is, and the voxels' weights."""
    truth = truth[evidence.voxels]
    is_right = evidence.candidates == truth[:, None]
    usable = is_right.any(axis=1) & (truth < FIRST_MOVING_CLASS)
    _, classes, sizes = np.unique(truth[usable], return_inverse=True, return_counts=True)
    weights = (sizes[classes] + 300.0) ** -0.25
    return evidence.measures[usable], is_right[usable], weights / weights.sum()


def train(measures, is_right, weights):
    torch.manual_seed(0)
    mean, deviation = measures[::10].mean(axis=(0, 1)), measures[::10].std(axis=(0, 1)) + 1e-6
    layers = [torch.nn.Linear(*sizes) for sizes in ((len(mean), WIDTH), (WIDTH, WIDTH // 2), (WIDTH // 2, 1))]
    network = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, total_steps=STEPS)
    for rows in np.random.default_rng(0).choice(len(weights), (STEPS, BATCH), p=weights / weights.sum()):
        batch = torch.from_numpy((measures[rows] - mean) / deviation)
        chances = network(batch + 0.2 * torch.randn_like(batch[:, :1]))[..., 0].log_softmax(dim=1)
        optimizer.zero_grad()
        chances.masked_fill(torch.from_numpy(~is_right[rows]), -1e4).logsumexp(dim=1).mean().neg().backward()
        optimizer.step()
        schedule.step()
    fitted = {name: array.numpy() for name, array in network.state_dict().items()}
    fitted["0.weight"] = fitted["0.weight"] / deviation
    fitted["0.bias"] = fitted["0.bias"] - fitted["0.weight"] @ mean
    return {f"{NETWORK}.{name}": array for name, array in fitted.items()}


def main(data, out):
    folders = [Path(data, "scenes", "kitti", "sequences", f"{number:02}") for number in range(5)]
    found = [examples(*lesson) for folder in folders for lesson in lessons(Drive(Sequence.open(folder)))]
    save_file(train(*map(np.concatenate, zip(*found, strict=True))), out)


if __name__ == "__main__":
    main(*sys.argv[1:])
