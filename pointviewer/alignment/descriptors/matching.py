"""Pairing keypoints whose descriptors are nearest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pointviewer.alignment.surface import Surface
from pointviewer.progress import Progress, in_chunks, portion, silent

MAX_MATCHES = 1000
# Descriptor pairs that are compared at a time.
_BLOCK = 500_000


@dataclass
class Features:
    """Keypoints (N, 3) in their surface's coordinates, their normals, and unit descriptors (N, D)."""

    points: np.ndarray
    normals: np.ndarray
    # An array; or a tensor, since descriptors that a GPU has made stay there to be matched.
    vectors: Any

    @classmethod
    def at_keypoints(cls, surface: Surface, vectors: Any) -> "Features":
        return cls(surface.points[surface.keypoints], surface.normals[surface.keypoints], vectors)

    def on_cpu(self) -> "Features":
        is_array = isinstance(self.vectors, np.ndarray)
        return self if is_array else Features(self.points, self.normals, self.vectors.numpy(force=True))


@dataclass
class Matches:
    """points and normals (M, 2, 3): of the source keypoint, then of the target keypoint. Likeliest first."""

    points: np.ndarray
    normals: np.ndarray

    def __len__(self) -> int:
        return len(self.points)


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
    )


def pool(first: Matches, second: Matches) -> Matches:
    """Both descriptors' matches, taking turns, and each pair of keypoints once."""
    turns = np.argsort(np.concatenate([np.arange(len(first)), np.arange(len(second))]), kind="stable")
    points = np.concatenate([first.points, second.points])[turns]
    once = np.sort(np.unique(points.reshape(-1, 6), axis=0, return_index=True)[1])
    return Matches(points[once], np.concatenate([first.normals, second.normals])[turns][once])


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
