"""What Spread keeps of a wide map between its rounds, and how dabs join that.

People dab where the prediction is wrong, which is often where a point is unlike its exemplar. Were that
exemplar to take the dab's label, it would teach the wrong thing. So a dab comes with its own features.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import vstack

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.geometry.neighbors import kd_tree
from pointviewer.geometry.sampling import evenly
from pointviewer.progress import in_chunks
from pointviewer.segmentation.hints import Hints
from pointviewer.segmentation.scenes.scene import is_measured
from pointviewer.segmentation.spread.features import Features, ranked, stretched
from pointviewer.segmentation.spread.fields import measured_fields, measurements
from pointviewer.segmentation.spread.patches import Patches

UNHINTED = np.iinfo(np.int64).max
# What the network does not read, such as color, would be outnumbered by its many features.
_UNREAD_WEIGHT = 6
_ADDED_PER_EXEMPLAR, _ADDED_PER_CLASS = 8, 5000
_REFERENCE_ROWS = 5000


def unread_fields(cloud: PointCloud) -> dict[str, np.ndarray]:
    """The measurements that the network does not see."""
    return {name: values for name, values in measured_fields(cloud).items() if not is_measured(name)}


class Exemplars:
    """E `rows` of a cloud, which it does not keep alive.

    `voxels` (N,) has the network's voxel of each row, and `learned` (M, L) the features of each voxel.
    `to_meters` (3, 3) also turns Z up.
    """

    def __init__(
        self,
        cloud: PointCloud,
        rows: np.ndarray,
        voxels: np.ndarray,
        learned: np.ndarray,
        to_meters: np.ndarray,
    ) -> None:
        self.rows, self._voxels, self._learned, self._to_meters = rows, voxels, learned, to_meters
        self._own_voxels = paging.take(voxels, rows)
        self._center = np.median(paging.take(cloud.points, rows), axis=0)

    def describe(self, cloud: PointCloud, rows: np.ndarray) -> tuple[Features, np.ndarray]:
        """Of any rows, on the same scales: all their features, and the learned ones alone.

        The place on the map is none of them: people dab where they have zoomed in, and mean the whole map.
        """
        reference = evenly(self.rows, _REFERENCE_ROWS)
        rows, known = np.concatenate([reference, rows]), len(reference)
        points = (paging.take(cloud.points, rows) - self._center) @ self._to_meters
        learned = paging.take(self._learned, paging.take(self._voxels, rows))
        measured = measurements(cloud.colors, unread_fields(cloud), rows, known)
        columns = [ranked(column[known:], column[:known]) for column in (*measured, points[:, 2])]
        columns += [
            stretched(column[known:], column[:known]) for column in learned.T if np.diff(column[:known]).any()
        ]
        offers = np.where(np.arange(len(columns)) < len(measured), _UNREAD_WEIGHT, 1)
        weights = (offers / offers.sum()).astype(np.float32)
        return Features(np.column_stack(columns), offers, weights, kd_tree(points[known:])), learned[known:]

    def with_dabs(
        self, cloud: PointCloud, owner: np.ndarray, patches: Patches, given: Hints
    ) -> tuple[Patches, np.ndarray]:
        """The patches with some hinted voxels after the exemplars, and the label of each, or UNHINTED."""
        labels = np.full(len(self.rows), UNHINTED)
        slots = np.full((len(self.rows), _ADDED_PER_EXEMPLAR), -1)
        for chunk in in_chunks(len(given.rows)):
            owners, voxels = (paging.take(array, given.rows[chunk]) for array in (owner, self._voxels))
            placed = np.flatnonzero(voxels >= 0)
            owners, voxels = owners[placed], voxels[placed]
            is_own = self._own_voxels[owners] == voxels
            labels[owners[is_own]] = given.labels[chunk][placed[is_own]]
            slots[owners, voxels % _ADDED_PER_EXEMPLAR] = chunk.start + placed
        owners = np.nonzero(slots >= 0)[0]
        hints = slots[slots >= 0]
        added = paging.take(given.labels, hints)
        is_news = added != labels[owners]
        if not is_news.any():
            return patches, labels
        kept = np.concatenate(
            [
                evenly(np.flatnonzero(is_news & (added == value)), _ADDED_PER_CLASS)
                for value in np.unique(added[is_news])
            ]
        )
        more, learned = self.describe(cloud, paging.take(given.rows, hints[kept]))
        table = np.vstack([patches.features.table, more.table])
        tree = kd_tree(np.vstack([patches.features.tree.data, more.tree.data]))
        return replace(
            patches,
            features=replace(patches.features, table=table, tree=tree),
            learned=np.vstack([patches.learned, learned]),
            shares=vstack([patches.shares, patches.shares[owners[kept]]], format="csr"),
        ), np.concatenate([labels, added[kept]])
