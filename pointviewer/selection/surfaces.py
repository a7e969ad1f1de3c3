"""The surface around each point, and the links between points, whatever the density and the scan pattern."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pointviewer.geometry.neighbors import QUERY_CHUNK, kd_tree, nearest, principal_axes, typical_spacing
from pointviewer.geometry.voxels import first_rows
from pointviewer.progress import Progress, in_chunks

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NEIGHBORS = 14
LINKS = 9
# Voxel sizes, in point spacings. The coarse ones reach from one line of a LiDAR scan to the next.
SCALES = (0, 2, 4, 8, 16)
# A neighborhood that is narrower than this share of its length is a line, and has no normal.
_NARROWEST = 0.3
# Coarser neighborhoods round off corners, so one is tried only on a surface rougher than this, in degrees.
_SMOOTH = 6.0


@dataclass
class Surfaces:
    """For each of M points, the flattest neighborhood found, and whom it is linked to."""

    normals: np.ndarray  # (M, 3), of either sign
    bend: np.ndarray  # (M,) degrees by which the neighborhood departs from its plane
    reach: np.ndarray  # (M,) the neighborhood's radius
    gap: np.ndarray  # (M,) the radius of the smallest neighborhood that is more than a line
    links: "csr_array"  # (M, M) symmetric, short and long; only where entries stand matters


def find_surfaces(points: np.ndarray, progress: Progress) -> Surfaces:
    """Surfaces of (M, 3) distinct points."""
    from scipy.sparse import csr_array

    count = len(points)
    tree = kd_tree(points)
    spacing = typical_spacing(tree)
    normals, bend = np.zeros((count, 3)), np.full(count, np.inf)
    reach, gap = np.zeros(count), np.zeros(count)
    is_line = np.ones(count, dtype=bool)
    links = csr_array((count, count), dtype=bool)
    for step, scale in enumerate(SCALES):
        is_node = np.zeros(count, dtype=bool)
        is_node[first_rows(points, scale * spacing) if scale else slice(None)] = True
        nodes = np.flatnonzero(is_node).astype(np.int32)
        if scale and len(nodes) < 2 * NEIGHBORS:
            break
        tree = kd_tree(points[nodes])
        # Noise is outgrown within three steps; beyond them, only lines look further.
        undecided = is_line | ((bend > _SMOOTH) & (scale <= 8))
        asking = np.flatnonzero(undecided | is_node).astype(np.int32)
        ends = []
        for chunk in in_chunks(len(asking), QUERY_CHUNK):
            progress("Finding surfaces", (step + chunk.start / len(asking)) / len(SCALES))
            rows = asking[chunk]
            distances, around = nearest(tree, points[rows], NEIGHBORS)
            ends.append(nodes[around[:, :LINKS]])
            _, deviations, axes = principal_axes(points[nodes[around]])
            thin, wide, long = deviations.T
            flat = wide > _NARROWEST * long
            bent = np.degrees(np.arctan2(thin, wide))
            better = np.where(is_line[rows], flat | (scale == 0), flat & (bent < 0.6 * bend[rows]))
            better &= undecided[rows]
            taken = rows[better]
            normals[taken], bend[taken] = axes[better, :, 0], bent[better]
            reach[taken] = distances[better, -1]
            gap[taken] = np.where(is_line[taken], reach[taken], gap[taken])
            is_line[taken] = ~flat[better]
        targets = np.vstack(ends)
        pairs = (np.repeat(asking, targets.shape[1]), targets.ravel())
        links += csr_array((np.ones(targets.size, dtype=bool), pairs), shape=links.shape)
    return Surfaces(normals, bend, reach, gap, links + links.T)
