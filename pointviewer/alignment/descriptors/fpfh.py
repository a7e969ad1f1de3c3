"""Fast point feature histograms (Rusu et al. 2009), with the values that Open3D gives."""

import numpy as np
from scipy import sparse

from pointviewer.alignment.surface import Surface
from pointviewer.progress import Progress, in_chunks

_BINS = 11
_FIRST_BINS = _BINS * np.arange(3)[:, None]


def histograms(surface: Surface, radius: float, count: int, progress: Progress) -> np.ndarray:
    """Unit descriptors (N, 33) of the keypoints, each from at most `count` points within `radius` voxels."""
    points, simple, weights = surface.points, [], []
    # FPFH depends on the normals' signs. Facing the cloud's middle is a choice that no pose changes.
    inward = np.einsum("ij,ij->i", surface.normals, points.mean(axis=0) - points) >= 0
    table = np.vstack([points.T, np.where(inward, 1, -1) * surface.normals.T]).astype(np.float32, order="C")
    for chunk in in_chunks(len(points), 1 + 60_000 // count, progress, "Computing FPFH"):
        distances, rows = surface.tree.query(points[chunk], count, distance_upper_bound=radius, workers=-1)
        found = np.isfinite(distances) & (distances > 0)
        rows, counts = rows[found], found.sum(axis=1)
        angles = _pair_angles(table[:, chunk].repeat(counts, axis=1), table.take(rows, axis=1))
        bins = ((angles + 1) * (_BINS / 2)).astype(np.int8).clip(0, _BINS - 1) + _FIRST_BINS
        bins += (3 * _BINS * np.arange(len(counts))).repeat(counts)
        tallies = np.bincount(bins.ravel(), minlength=3 * _BINS * len(counts)).reshape(len(counts), -1)
        simple.append(tallies / counts.clip(1)[:, None])
        entries = 1 / distances[found] ** 2, rows, np.append(0, counts.cumsum())
        weights.append(sparse.csr_array(entries, (len(counts), len(points))))
    own = np.vstack(simple)
    around = sparse.vstack(weights)[surface.keypoints] @ own
    # Roots keep the few large bins, which every flat patch has, from deciding the distance.
    roots = np.sqrt(own[surface.keypoints] + 3 * around / around.sum(axis=1, keepdims=True).clip(1e-9))
    return (roots / np.linalg.norm(roots, axis=1, keepdims=True).clip(1e-9)).astype(np.float32)


def _pair_angles(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(3, N) from -1 to 1, for pairs of points with normals, (6, N) each: their Darboux frame's angles."""
    line, normal, other = second[:3] - first[:3], first[3:], second[3:]
    line /= np.linalg.norm(line, axis=0)
    rise, other_rise, facing = (
        np.einsum("ij,ij->j", *pair) for pair in ((normal, line), (other, line), (normal, other))
    )
    twist = sum(line[i] * (normal[i - 2] * other[i - 1] - normal[i - 1] * other[i - 2]) for i in range(3))
    # The frame stands on the point whose normal is nearer to the line.
    swapped = np.abs(rise) < np.abs(other_rise)
    rise, other_rise = np.where(swapped, -other_rise, rise), np.where(swapped, -rise, other_rise)
    sine = np.sqrt((1 - rise * rise).clip(1e-9))
    return np.array([np.arctan2((other_rise - rise * facing) / sine, facing) / np.pi, twist / sine, rise])
