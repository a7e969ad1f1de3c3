"""From the evidence to a class for each voxel."""

import numpy as np

from pointviewer.sequences.evidence import Evidence


def decide(evidence: Evidence) -> np.ndarray:
    """(M,) classes."""
    values = evidence.values.copy()
    values[evidence.voxels] = evidence.candidates[:, 0]
    return values
