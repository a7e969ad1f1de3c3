"""What a model, or Spread, says about a cloud."""

from dataclasses import dataclass

import numpy as np


@dataclass(eq=False)
class Prediction:
    """labels (N,) int32 and confidence (N,) float32 from 0 to 1, in the cloud's order.

    Rows that are not finite have the unlabeled value and confidence 0.
    """

    labels: np.ndarray
    confidence: np.ndarray
