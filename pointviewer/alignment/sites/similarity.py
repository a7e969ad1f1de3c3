"""Which scans look alike, and so are worth aligning: a bag of words over their keypoints' descriptors."""

import numpy as np

from pointviewer.geometry.sampling import evenly
from pointviewer.progress import Progress

WORDS = 4000
MAX_KEYPOINTS = 3000


def similarities(descriptors: list[np.ndarray], progress: Progress) -> np.ndarray:
    """(N, N) cosines between scans, from each one's unit descriptors (K, D).

    The words are descriptors of the scans themselves. Those that many scans have, such as a floor's, count
    little (Sivic and Zisserman 2003).
    """
    descriptors = [evenly(vectors, MAX_KEYPOINTS) for vectors in descriptors]
    words = evenly(np.vstack(descriptors), min(WORDS, 100 * len(descriptors)))
    counts = np.zeros((len(descriptors), len(words)))
    for scan, vectors in enumerate(descriptors):
        progress("Comparing the scans", scan / len(descriptors))
        counts[scan] = np.bincount((vectors @ words.T).argmax(axis=1), minlength=len(words))
    bags = np.sqrt(counts) * np.log((len(counts) + 1) / np.count_nonzero(counts, axis=0).clip(1))
    bags /= np.linalg.norm(bags, axis=1, keepdims=True)
    return bags @ bags.T
