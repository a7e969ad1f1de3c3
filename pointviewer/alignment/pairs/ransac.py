"""RANSAC that samples only matches which could all be right together."""

import numpy as np

from pointviewer.alignment.descriptors.matching import Matches
from pointviewer.alignment.surface import INLIER_DISTANCE
from pointviewer.geometry.rigid import fit_rigid, separation

SAMPLES = 200
SAMPLE_SIZE = 4
# Two right matches keep their distance within this many voxels, and their normals' cosine within this.
LENGTH_TOLERANCE = 1.5
COSINE_TOLERANCE = 0.3
# Poses that put the source within this many voxels of each other count as one.
SAME_POSE = 4.0
MAX_POSES = 12
# A pose with less than this share of the best one's support is not worth verifying.
MIN_SUPPORT = 0.3


def propose_poses(matches: Matches) -> list[np.ndarray]:
    """Distinct transforms of source into target, the one that most matches support first."""
    if len(matches) < SAMPLE_SIZE:
        return []
    source, target = matches.points[:, 0], matches.points[:, 1]
    poses = fit_rigid(source, target, _guided_samples(_compatibility(matches)))
    for reach in (2 * INLIER_DISTANCE, 1.5 * INLIER_DISTANCE):
        poses = fit_rigid(source, target, _closeness(poses, matches, reach))
    support = _closeness(poses, matches, 1.5 * INLIER_DISTANCE).sum(axis=1)
    least = max(MIN_SUPPORT * support.max(), 1.0)
    distinct: list[np.ndarray] = []
    while len(distinct) < MAX_POSES and support.max() >= least:
        distinct.append(poses[support.argmax()])
        support[separation(poses, distinct[-1], source) < SAME_POSE] = 0
    return distinct


def _compatibility(matches: Matches) -> np.ndarray:
    """(M, M) float32: 1 where one rigid motion could explain both matches."""
    lengths, cosines = [], []
    for side in range(2):
        points = (matches.points[:, side] - np.median(matches.points[:, side], axis=0)).astype(np.float32)
        normals = matches.normals[:, side].astype(np.float32)
        squares, ones = (points * points).sum(axis=1), np.ones(len(points), np.float32)
        squared = np.column_stack([-2 * points, squares, ones]) @ np.vstack([points.T, ones, squares])
        lengths.append(np.sqrt(np.abs(squared, out=squared), out=squared))
        products = normals @ normals.T.copy()
        cosines.append(np.abs(products, out=products))
    # Matches that lie close together agree whether they are right or not.
    compatible = lengths[0] > 2 * INLIER_DISTANCE
    for (first, second), tolerance in ((lengths, LENGTH_TOLERANCE), (cosines, COSINE_TOLERANCE)):
        first -= second
        compatible &= np.abs(first, out=first) < tolerance
    return compatible.astype(np.float32)


def _guided_samples(compatible: np.ndarray) -> np.ndarray:
    """(SAMPLES, M) weights. Each sample grows from one match by the match that most of its allies accept.

    Counting shared allies is the second-order compatibility of SC2-PCR (Chen et al. 2022).
    """
    count = len(compatible)
    # Seeds are spread over all matches, and lie denser among the likelier ones.
    seeds = np.unique((np.linspace(0, 1, SAMPLES) ** 1.5 * (count - 1)).astype(int))
    samples = np.zeros((len(seeds), count), np.float32)
    samples[np.arange(len(seeds)), seeds] = 1
    allies = compatible[seeds]
    shared = allies @ compatible
    for _ in range(SAMPLE_SIZE - 1):
        chosen = (allies * shared).argmax(axis=1)
        samples[np.arange(len(seeds)), chosen] = 1
        allies *= compatible[chosen]
    return samples + allies


def _closeness(poses: np.ndarray, matches: Matches, reach: float) -> np.ndarray:
    """(H, M): 1 where a pose joins a match exactly, falling to 0 where it leaves it `reach` apart."""
    source, target = matches.points[:, 0], matches.points[:, 1]
    rotations, shifts = poses[:, :3, :3], poses[:, :3, 3]
    # |Rs + t - q|² multiplied out, so that all poses meet all matches in one matrix product.
    of_poses = [
        rotations.reshape(-1, 9),
        (shifts[:, None] @ rotations)[:, 0],
        shifts,
        (shifts**2).sum(axis=1),
    ]
    products = (target[:, :, None] * source[:, None]).reshape(-1, 9)
    of_matches = [-2 * products, 2 * source, -2 * target, np.ones(len(source))]
    squares = np.column_stack(of_poses) @ np.column_stack(of_matches).T
    squares += (matches.points**2).sum(axis=(1, 2))
    squares *= -1 / reach**2
    squares += 1
    return np.maximum(squares, 0, out=squares)
