"""Which points of a crop belong to the clicked object: those joined to it other than through the ground."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from pointviewer.segmentation.objects.crops import Crop

_REACH = 25
_GROUND_COST = 50


def answer(
    crop: Crop, colors: np.ndarray | None, clicks: tuple[list[int], list[int]], views: list[int], rounds: int
) -> np.ndarray:
    """A logit for each of the crop's points."""
    neighbors, heights = crop.neighbors[0], crop.points[:, 2]
    lengths = np.linalg.norm(crop.points[neighbors] - crop.points[:, None], axis=2)
    is_ground = heights < np.quantile(heights, 0.1) + 0.5 * np.median(lengths)
    costs = np.where(is_ground[neighbors] | is_ground[:, None], _GROUND_COST, 1.0).ravel()
    starts = np.arange(0, neighbors.size + 1, neighbors.shape[1])
    graph = csr_array((costs, neighbors.ravel(), starts), shape=(len(heights),) * 2)
    inside, outside = (
        dijkstra(graph, directed=False, indices=side, min_only=True) if side else np.inf for side in clicks
    )
    return np.where(inside < np.minimum(outside, _REACH), 4.0, -4.0)
