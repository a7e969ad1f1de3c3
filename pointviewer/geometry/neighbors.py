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


def flattest_axes(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of (N, 3, 3): ascending deviations (N, 3), and the least one's axis (N, 3), of either sign.

    In closed form (Smith 1961), which is five times as fast as `eigh`, and good to about seven digits.
    """
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = np.ascontiguousarray(covariances.transpose(1, 2, 0))
    mean = (xx + yy + zz) / 3
    x, y, z = xx - mean, yy - mean, zz - mean
    size = np.sqrt((x * x + y * y + z * z + 2 * (xy * xy + xz * xz + yz * yz)) / 6)
    determinant = x * (y * z - yz * yz) - xy * (xy * z - yz * xz) + xz * (xy * yz - y * xz)
    angle = np.arccos(np.clip(determinant / (2 * size**3 + 1e-300), -1, 1)) / 3
    variances = mean + 2 * size * np.cos(angle + np.array([[2], [4], [0]]) * np.pi / 3)
    # Without the least variance, each column of the adjugate lies along its axis.
    x, y, z = xx - variances[0], yy - variances[0], zz - variances[0]
    across = xz * yz - xy * z, xy * yz - xz * y, xy * xz - x * yz
    adjugate = np.array(
        [
            [y * z - yz * yz, *across[:2]],
            [across[0], x * z - xz * xz, across[2]],
            [*across[1:], x * y - xy * xy],
        ]
    )
    axes = adjugate[np.einsum("iin->in", adjugate).argmax(axis=0), :, np.arange(len(mean))]
    lengths = np.sqrt(np.einsum("ni,ni->n", axes, axes))
    # Points on a line leave the axis open.
    undecided = lengths <= 1e-6 * mean**2
    axes[undecided], lengths[undecided] = np.linalg.eigh(covariances[undecided])[1][:, :, 0], 1
    return np.sqrt(np.abs(variances.T)), axes / lengths[:, None]
