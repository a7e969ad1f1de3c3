"""LCD's own patches and encoder (Pham et al. 2020), for checkpoints in its authors' layout."""

import json
import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pointviewer.alignment.surface import MAX_VOXELS, too_fine
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.geometry.neighbors import kd_tree
from pointviewer.geometry.voxels import cell_means, cell_numbers
from pointviewer.progress import Progress, in_chunks, silent
from pointviewer.training.devices import fast_dtype

# The original settings, for rooms in meters.
VOXEL_SIZE = 0.1
RADIUS = 0.15
NUM_POINTS = 1024
BATCH = 128
_LAYERS = (("mlp1", 0), ("mlp1", 3), ("mlp2", 0), ("mlp2", 3), ("mlp2", 6))
_NORM_EPSILON = 1e-5


@dataclass
class LcdEncoder:
    """The per-point layers as (weight (in, out), bias), with batch norm folded in, and the last layer."""

    layers: list[tuple[Tensor, Tensor]]
    head: tuple[Tensor, Tensor]

    def encode(self, patches: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Unit descriptors of patches (B, K, 6), of which only the first `counts` (B,) points differ."""
        *hidden, (weight, bias) = self.layers
        batch = torch.from_numpy(patches).to(weight.device, weight.dtype)
        # A processor is fastest on one patch, which stays in its cache; a GPU on all of them at once.
        on_cpu = weight.device.type == "cpu"
        groups = (
            [patch[None, :count] for patch, count in zip(batch, counts, strict=True)] if on_cpu else [batch]
        )
        maxima = []
        for group in groups:
            points = group.flatten(0, 1)
            for hidden_weight, hidden_bias in hidden:
                points = torch.addmm(hidden_bias, points, hidden_weight).relu_()
            maxima.append((points @ weight).unflatten(0, group.shape[:2]).amax(1))
        # Bias and ReLU keep the order of values, so they can follow the maximum.
        pooled = (torch.cat(maxima).float() + bias).relu_()
        return functional.normalize(functional.linear(pooled, *self.head), dim=1).cpu().numpy()


def load_checkpoint(folder: Path, device: torch.device) -> LcdEncoder:
    """Reads config.json and model.pth. Only tensors are unpickled, so no code in the file runs."""
    size = _embedding_size(folder / "config.json")
    path = folder / "model.pth"
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise PointViewerError(f"{path}: cannot be read: {error.strerror or error}") from error
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError) as error:
        raise PointViewerError(
            f"{path}: is damaged, or holds more than tensors, and is not loaded"
        ) from error
    try:
        state = {name: tensor.float() for name, tensor in checkpoint["pointnet"].items()}
        layers = [_folded(state, f"encoder.{block}", index) for block, index in _LAYERS]
        head = state["encoder.fc.weight"], state["encoder.fc.bias"]
        probe = LcdEncoder(layers, head).encode(np.ones((1, 1, 6), np.float32), np.ones(1, int))
    except (LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise PointViewerError(f"{path}: does not hold LCD's encoder for colored points ({error})") from error
    if probe.shape[1] != size:
        raise PointViewerError(f"{path}: gives {probe.shape[1]} dimensions, but config.json says {size}")
    if not np.isfinite(probe).all():
        raise PointViewerError(f"{path}: holds numbers that are not finite")
    dtype = fast_dtype(device) if device.type == "cuda" else torch.float32
    return LcdEncoder(
        [(weight.to(device, dtype), bias.to(device, dtype)) for weight, bias in layers],
        (head[0].to(device), head[1].to(device)),
    )


def require_color(cloud: PointCloud) -> np.ndarray:
    if cloud.colors is None:
        raise PointViewerError(f"{cloud.name}: has no color, which LCD's checkpoints need")
    return cloud.colors


def describe_cloud(
    cloud: PointCloud,
    encoder: LcdEncoder,
    voxel_size: float = VOXEL_SIZE,
    radius: float = RADIUS,
    num_points: int = NUM_POINTS,
    progress: Progress = silent,
) -> tuple[np.ndarray, np.ndarray]:
    """Keypoints (N, 3) in file coordinates, and their descriptors (N, size)."""
    points, colors, finite = cloud.points, require_color(cloud), cloud.finite_mask()
    if not finite.all():
        points, colors = points[finite], colors[finite]
    keypoints = _voxel_centroids(points, voxel_size, progress)
    if len(keypoints) > MAX_VOXELS:
        raise too_fine(cloud)
    tree = kd_tree(points)
    described, descriptors = [], []
    size = max(1, BATCH * NUM_POINTS // max(num_points, NUM_POINTS))
    for block in in_chunks(len(keypoints), size, progress, "Describing patches"):
        distances, rows = tree.query(keypoints[block], np.arange(num_points) + 1, distance_upper_bound=radius)
        found = np.isfinite(distances)
        filled = found[:, 0]
        if filled.any():
            centers, rows = keypoints[block][filled], np.where(found, rows, rows[:, :1])[filled]
            offsets = (points[rows] - centers[:, None]) / radius
            patches = np.concatenate([offsets, colors[rows] / np.float32(255)], axis=2, dtype=np.float32)
            descriptors.append(encoder.encode(patches, found[filled].sum(axis=1)))
            described.append(centers)
    if not described:
        raise PointViewerError(
            f"{cloud.name}: no patch of radius {radius:g} holds a point; choose a larger one"
        )
    return np.concatenate(described), np.concatenate(descriptors)


def _voxel_centroids(points: np.ndarray, size: float, progress: Progress) -> np.ndarray:
    """On Open3D's grid, which starts half a voxel below the lowest point."""
    blocks = list(in_chunks(len(points)))
    lowest = np.min([points[block].min(axis=0) for block in blocks], axis=0) - size / 2
    # Whole voxels are added, so that the grid is the same but centered on the cloud.
    origin = lowest + np.round((np.median(points[:: len(blocks) * 10], axis=0) - lowest) / size) * size
    means, counts = [], []
    for block in blocks:
        progress("Describing patches", 0)
        scaled = (points[block] - origin) / size
        cells = cell_numbers(scaled)
        means.append(cell_means(scaled, cells))
        counts.append(np.bincount(cells))
    partial = np.concatenate(means)
    return origin + size * cell_means(partial, cell_numbers(partial), np.concatenate(counts))


def _embedding_size(path: Path) -> int:
    try:
        return int(json.loads(path.read_bytes())["embedding_size"])
    except OSError as error:
        raise PointViewerError(f"{path}: cannot be read: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise PointViewerError(f"{path}: is not JSON with an embedding_size") from error


def _folded(state: dict[str, Tensor], block: str, index: int) -> tuple[Tensor, Tensor]:
    convolution, norm = f"{block}.{index}", f"{block}.{index + 1}"
    scale = state[f"{norm}.weight"] / (state[f"{norm}.running_var"] + _NORM_EPSILON).sqrt()
    shift = state.get(f"{convolution}.bias", 0) - state[f"{norm}.running_mean"]
    weight = state[f"{convolution}.weight"].flatten(1).T * scale
    return weight.contiguous(), shift * scale + state[f"{norm}.bias"]
