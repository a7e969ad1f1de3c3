"""Training batches: even samples of shapes, stretched, shifted and mirrored at random."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pointviewer.segmentation.parts.shapes import Shape, spread_evenly

_STRETCH = 0.18
_SHIFT = 0.04
# A part whose middle lies farther to one side than this share of its reach is one-sided.
_ONE_SIDED = 0.5


@dataclass
class Batch:
    """points (B, N, 3); parts (B, N), -1 where unknown; surface (B, N, 12) as Shape gives it."""

    points: Tensor
    parts: Tensor
    surface: Tensor | None

    def transformed(self, matrices: Tensor) -> "Batch":
        """Each shape multiplied from the right by its (3, 3) matrix."""
        surface = None if self.surface is None else transform_surface(self.surface, matrices)
        return Batch(self.points @ matrices, self.parts, surface)


def transform_surface(surface: Tensor, matrices: Tensor) -> Tensor:
    return surface @ torch.stack([torch.block_diag(matrix.kron(matrix), matrix) for matrix in matrices])


def draw_batch(
    shapes: list[Shape], points: int, with_surface: bool, random: np.random.Generator, device: torch.device
) -> Batch:
    rows = [spread_evenly(len(shape.points), points, random) for shape in shapes]

    def stacked(name: str) -> Tensor:
        arrays = [getattr(shape, name)[drawn] for shape, drawn in zip(shapes, rows, strict=True)]
        return torch.from_numpy(np.stack(arrays)).to(device)

    return Batch(stacked("points"), stacked("parts").long(), stacked("surface") if with_surface else None)


def augment(batch: Batch, mirrors: list[int], random: np.random.Generator) -> Batch:
    count = len(batch.points)
    scales = np.exp(random.uniform(-_STRETCH, _STRETCH, (count, 3)))
    scales[:, mirrors] *= random.choice([-1, 1], (count, len(mirrors)))
    batch = batch.transformed(torch.diag_embed(batch.points.new_tensor(scales)))
    batch.points += batch.points.new_tensor(random.uniform(-_SHIFT, _SHIFT, (count, 1, 3)))
    return batch


def mirror_axes(shapes: list[Shape], class_count: int) -> tuple[int, ...]:
    """The axes along which a mirror image keeps its labels: not so for a left wing and a right wing."""
    middles, reaches = np.zeros((class_count, 3)), np.zeros((class_count, 3))
    for shape in shapes:
        for part in np.unique(shape.parts[shape.parts >= 0]):
            points = shape.points[shape.parts == part]
            middles[part] += points.mean(axis=0)
            reaches[part] += np.abs(points).mean(axis=0)
    return tuple(np.flatnonzero((np.abs(middles) <= _ONE_SIDED * reaches).all(axis=0)).tolist())
