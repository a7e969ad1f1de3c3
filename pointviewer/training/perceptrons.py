"""The small bundled networks that weigh evidence. They run in numpy, so they need no torch."""

from collections.abc import Mapping
from functools import cache

import numpy as np
from safetensors.numpy import load_file

from pointviewer.bundled import resource_path

Weights = Mapping[str, np.ndarray]


@cache
def bundled_weights(name: str) -> Weights:
    return load_file(resource_path("models", f"{name}.safetensors"))


def log_odds(features: np.ndarray, weights: Weights, network: str) -> np.ndarray:
    """(M,) for (M, F) features, by the perceptron of this name among the weights."""
    for layer in (0, 2, 4):
        features = features @ weights[f"{network}.{layer}.weight"].T + weights[f"{network}.{layer}.bias"]
        features = np.maximum(features, 0) if layer < 4 else features
    return features[:, 0]
