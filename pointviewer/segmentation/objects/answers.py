"""Asks the bundled network which points of a crop belong to the clicked object."""

from functools import cache

import numpy as np
import torch

from pointviewer.bundled import resource_path
from pointviewer.segmentation.objects.batch import Batch
from pointviewer.segmentation.objects.crops import Crop
from pointviewer.segmentation.objects.network import KIND, Clicks, ObjectNet
from pointviewer.training.weights import load_weights

_CERTAIN = 8.0


@cache
def bundled_network() -> ObjectNet:
    network = ObjectNet()
    network.load_state_dict(load_weights(resource_path("models", "objects.safetensors"), KIND)[0])
    return network.eval()


@torch.inference_mode()
def answer(crop: Crop, colors: np.ndarray | None, clicks: Clicks, view: int, rounds: int) -> np.ndarray:
    """A logit for each of the crop's points.

    The network learned to correct its own answers, so the clicks are played again in at most `rounds`
    rounds: each adds the oldest that the last answer contradicts, and the last adds all.
    """
    network, batch = bundled_network(), Batch([crop], [colors], [view])
    encoding = network.encode(batch)
    given: Clicks = (clicks[0][:1], [])
    last = None
    for rounds_left in reversed(range(rounds)):
        last = network.decode(batch, encoding, [given], last)
        logits = last[0].numpy()
        waiting = [[place for place in clicks[side] if place not in given[side]] for side in (0, 1)]
        if not any(waiting):
            break
        wrong = [[place for place in waiting[side] if (logits[place] > 0) == side][:1] for side in (0, 1)]
        added = wrong if any(wrong) and rounds_left > 1 else waiting
        given = (given[0] + added[0], given[1] + added[1])
    logits[clicks[0]], logits[clicks[1]] = _CERTAIN, -_CERTAIN
    return logits


@torch.inference_mode()
def uprightness(crops: list[Crop]) -> np.ndarray:
    """For crops of one size, the logit that Z points up in each."""
    return bundled_network().encode(Batch(crops, [None] * len(crops), [0] * len(crops))).upright.numpy()
