"""From the evidence to a class for each voxel, by a perceptron that scores each candidate."""

from functools import cache

import numpy as np
from safetensors.numpy import load_file

from pointviewer.bundled import resource_path
from pointviewer.selection.ground.finder import Weights, log_odds
from pointviewer.sequences.evidence import Evidence

NETWORK = "weighing"


@cache
def bundled_weights() -> Weights:
    return load_file(resource_path("models", "carrying.safetensors"))


def decide(evidence: Evidence) -> np.ndarray:
    """(M,) classes."""
    values, measures = evidence.values.copy(), evidence.measures
    if len(measures):
        odds = log_odds(measures.reshape(-1, measures.shape[2]), bundled_weights(), NETWORK)
        best = odds.reshape(len(measures), -1).argmax(axis=1)
        values[evidence.voxels] = evidence.candidates[np.arange(len(best)), best]
    return values
