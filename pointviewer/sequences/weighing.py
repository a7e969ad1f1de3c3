"""From the evidence to a class for each voxel, by a perceptron that scores each candidate."""

import numpy as np

from pointviewer.sequences.evidence import Evidence
from pointviewer.training.perceptrons import bundled_weights, log_odds

NETWORK = "weighing"


def decide(evidence: Evidence) -> np.ndarray:
    """(M,) classes."""
    values, measures = evidence.values.copy(), evidence.measures
    if len(measures):
        odds = log_odds(measures.reshape(-1, measures.shape[2]), bundled_weights("carrying"), NETWORK)
        best = odds.reshape(len(measures), -1).argmax(axis=1)
        values[evidence.voxels] = evidence.candidates[np.arange(len(best)), best]
    return values
