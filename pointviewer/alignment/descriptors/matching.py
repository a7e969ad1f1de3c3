"""Pairing keypoints whose descriptors are nearest."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pointviewer.alignment.surface import INLIER_DISTANCE, Surface
from pointviewer.geometry.neighbors import kd_tree
from pointviewer.geometry.rigid import move
from pointviewer.progress import Progress, in_chunks, portion, silent

MAX_MATCHES = 1000
# So many keypoints of the source are each compared with their partner, and with so many others.
LIKENESS_POINTS = 1000
STRANGERS = 64
# Descriptor pairs that are compared at a time.
_BLOCK = 500_000


@dataclass
class Features:
    """Keypoints (N, 3) in their surface's coordinates, their normals, and unit descriptors (N, D)."""

    points: np.ndarray
    normals: np.ndarray
    # An array; or a tensor, since descriptors that a GPU has made stay there to be matched.
    vectors: Any
    # Whether they are our own encoder's, which tell places apart well enough to judge a pose by.
    learned: bool = False

    @classmethod
    def at_keypoints(cls, surface: Surface, vectors: Any, learned: bool = False) -> "Features":
        return cls(surface.points[surface.keypoints], surface.normals[surface.keypoints], vectors, learned)

    def on_cpu(self) -> "Features":
        is_array = isinstance(self.vectors, np.ndarray)
        return self if is_array else replace(self, vectors=self.vectors.numpy(force=True))


class Likeness:
    """Whether the keypoints that a pose brings together look alike, though few of them may be matches."""

    def __init__(self, source: Features, target: Features) -> None:
        rows = slice(None, None, len(source.points) // LIKENESS_POINTS + 1)
        self._points, self._vectors = source.points[rows], source.vectors[rows]
        self._tree, self._partners = kd_tree(target.points), target.vectors
        cosines = self._vectors @ target.vectors[:: len(target.points) // STRANGERS + 1].T
        # One part of a floor looks like any other, so only a clear difference counts.
        self._strangers = cosines - cosines.std() / 2
        # The features' voxel, in those of the poses.
        self.unit = 1.0

    def mismatch(self, pose: np.ndarray) -> float:
        """The chance that any keypoint of the target looks more like one of the source than its partner."""
        points = move(self._points * self.unit, pose) / self.unit
        distances, partners = self._tree.query(points, distance_upper_bound=INLIER_DISTANCE)
        near = np.isfinite(distances)
        cosines = np.einsum("ij,ij->i", self._vectors[near], self._partners[partners[near]])
        # A few partners prove little, so one that is a stranger itself is added.
        return float(((self._strangers[near] > cosines[:, None]).mean(axis=1).sum() + 0.3) / (near.sum() + 1))


@dataclass
class Matches:
    """points and normals (M, 2, 3): of the source keypoint, then of the target keypoint. Likeliest first."""

    points: np.ndarray
    normals: np.ndarray
    likeness: Likeness | None = None

    def __len__(self) -> int:
        return len(self.points)

    def from_coarser(self, factor: float, count: int) -> "Matches":
        """The likeliest of matches between coarsened surfaces, in the coordinates of the fine ones."""
        if self.likeness:
            self.likeness.unit = factor
        return Matches(self.points[:count] * factor, self.normals[:count], self.likeness)


def match(source: Features, target: Features, progress: Progress = silent) -> Matches:
    """Mutual nearest descriptors, followed by the one-way matches that come closest to being mutual."""
    forward, forward_gap = _nearest(source.vectors, target.vectors, portion(progress, 0, 0.5))
    backward, backward_gap = _nearest(target.vectors, source.vectors, portion(progress, 0.5, 1))
    one_way = np.flatnonzero(forward[backward] != np.arange(len(backward)))
    source_rows = np.concatenate([np.arange(len(forward)), backward[one_way]])
    target_rows = np.concatenate([forward, one_way])
    gaps = np.concatenate([forward_gap, backward_gap[one_way]])
    # 1 for a mutual match; more where either end has a better partner.
    regret = gaps / np.minimum(forward_gap[source_rows], backward_gap[target_rows])
    best = np.lexsort((gaps, regret))[:MAX_MATCHES]
    source_rows, target_rows = source_rows[best], target_rows[best]
    return Matches(
        np.stack([source.points[source_rows], target.points[target_rows]], axis=1),
        np.stack([source.normals[source_rows], target.normals[target_rows]], axis=1),
        Likeness(source.on_cpu(), target.on_cpu()) if source.learned else None,
    )


def pool(first: Matches, second: Matches) -> Matches:
    """Both descriptors' matches, taking turns, and each pair of keypoints once."""
    turns = np.argsort(np.concatenate([np.arange(len(first)), np.arange(len(second))]), kind="stable")
    points = np.concatenate([first.points, second.points])[turns]
    once = np.sort(np.unique(points.reshape(-1, 6), axis=0, return_index=True)[1])
    return Matches(points[once], np.concatenate([first.normals, second.normals])[turns][once], first.likeness)


def _nearest(queries: Any, vectors: Any, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the row of the nearest unit vector and half their squared distance."""
    blocks = in_chunks(len(queries), max(32, _BLOCK // len(vectors)), progress, "Matching descriptors")
    found = [(queries[block] @ vectors.T).argmax(1) for block in blocks]
    if isinstance(vectors, np.ndarray):
        rows = np.concatenate(found)
        cosines = np.einsum("ij,ij->i", queries, vectors[rows])
    else:
        import torch

        on_device = torch.cat(found)
        rows, cosines = on_device.numpy(force=True), (queries * vectors[on_device]).sum(1).numpy(force=True)
    return rows, np.maximum(1 - cosines, 1e-6)
