"""Nearest neighbors, and the planes through them."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.spatial import KDTree

# Rows whose neighborhoods are held in memory at a time.
QUERY_CHUNK = 20_000


def kd_tree(points: np.ndarray, *, balanced: bool = False) -> "KDTree":
    """Of finite points. Balancing doubles the time to build, and pays where queries far outnumber points."""
    from scipy.spatial import KDTree

    return KDTree(points, leafsize=16, balanced_tree=balanced, compact_nodes=balanced)


def nearest(tree: "KDTree", points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices, both (N, K), where K is `count` or the size of a smaller tree."""
    distances, indices = tree.query(points, min(count, tree.n))
    return distances.reshape(len(points), -1), indices.reshape(len(points), -1)


def typical_spacing(tree: "KDTree") -> float:
    """The side of the square that a point of a surface typically has to itself."""
    distances, _ = nearest(tree, tree.data[:: max(tree.n // 5000, 1)], 9)
    return float(np.median(distances[:, -1])) / 1.6 or 1.0


def principal_axes(
    neighborhoods: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of (N, K, 3) points: centers (N, 3), ascending deviations (N, 3), their axes (N, 3, 3) as columns.

    So `axes[:, :, 0]` are the normals, of either sign. Weights are (N, K).
    """
    weights = np.ones((1, 1, neighborhoods.shape[1])) if weights is None else weights[:, None]
    shares = weights / weights.sum(axis=2, keepdims=True)
    centers = shares @ neighborhoods
    offsets = neighborhoods - centers
    variances, axes = np.linalg.eigh((offsets.mT * shares) @ offsets)
    return centers[:, 0], np.sqrt(np.abs(variances)), axes
