"""The three ways to describe keypoints, behind one interface. Each loads its library on first use."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from pointviewer.alignment.surface import Surface
from pointviewer.bundled import resource_path
from pointviewer.geometry.open3d_loading import load_open3d
from pointviewer.progress import Progress

if TYPE_CHECKING:
    from torch import Tensor

    # Descriptors that a GPU has made stay there to be matched.
    Vectors = np.ndarray | Tensor

BUNDLED_MODEL = "rooms-descriptor.safetensors"


@dataclass
class Features:
    """Keypoints (N, 3) in their surface's coordinates, their normals, and unit descriptors (N, D)."""

    points: np.ndarray
    normals: np.ndarray
    vectors: "Vectors"


class Descriptor(Protocol):
    name: str
    # Of a patch: its radius in the surface's voxels, and its most points.
    radius: float
    num_points: int

    def describe(self, surface: Surface, use_color: bool, progress: Progress) -> Features: ...


class Learned:
    """The bundled encoder, or another that `train descriptor` wrote."""

    def __init__(self, model: Path | None, device: str, radius: float | None, num_points: int | None) -> None:
        from pointviewer.alignment.descriptors import encoder
        from pointviewer.training.devices import pick_device

        self.name = f"lcd ({model.name})" if model else "lcd"
        self.radius = radius or encoder.PATCH_RADIUS
        self.num_points = num_points or encoder.PATCH_POINTS
        self._device = pick_device(device)
        self._network = encoder.load_encoder(model or resource_path("models", BUNDLED_MODEL), self._device)

    def describe(self, surface: Surface, use_color: bool, progress: Progress) -> Features:
        import torch

        from pointviewer.training.devices import memory_guard

        with torch.inference_mode(), memory_guard(self._device, surface.cloud.name):
            vectors = self._network(surface, use_color, self.radius, self.num_points, progress)
        return _at_keypoints(surface, vectors.numpy() if vectors.is_cpu else vectors)


class Fpfh:
    """Fast point feature histograms (Rusu et al. 2009), from Open3D."""

    name = "fpfh"

    def __init__(self, radius: float | None = None, num_points: int | None = None) -> None:
        self.radius = radius or 5.0
        self.num_points = num_points or 100

    def describe(self, surface: Surface, use_color: bool, progress: Progress) -> Features:
        progress("Computing FPFH", 0)
        open3d = load_open3d()
        # FPFH depends on the normals' signs. Facing the cloud's middle is a choice that no pose changes.
        inward = np.einsum("ij,ij->i", surface.normals, surface.points.mean(axis=0) - surface.points) >= 0
        normals = np.where(inward[:, None], surface.normals, -surface.normals)
        # The tensor API releases the GIL; the legacy one would freeze the window.
        cloud = open3d.t.geometry.PointCloud(surface.points.astype(np.float32))
        cloud.point.normals = normals.astype(np.float32)
        histograms = open3d.t.pipelines.registration.compute_fpfh_feature(cloud, self.num_points, self.radius)
        # Roots keep the few large bins, which every flat patch has, from deciding the distance.
        roots = np.sqrt(np.maximum(histograms.numpy()[surface.keypoints], 0))
        return _at_keypoints(surface, roots / np.maximum(np.linalg.norm(roots, axis=1, keepdims=True), 1e-9))


class Checkpoint:
    """A folder in the LCD authors' layout."""

    # In the surface's voxels. It makes the inlier distance 0.075 at LCD's voxel size of 0.1.
    keypoint_spacing = 2

    def __init__(self, folder: Path, device: str, radius: float | None, num_points: int | None) -> None:
        from pointviewer.alignment.descriptors import lcd
        from pointviewer.training.devices import pick_device

        self.name = f"lcd ({folder.resolve().name})"
        self.radius = radius or self.keypoint_spacing * lcd.RADIUS / lcd.VOXEL_SIZE
        self.num_points = num_points or lcd.NUM_POINTS
        self._device = pick_device(device)
        self._encoder = lcd.load_checkpoint(folder, self._device)

    def describe(self, surface: Surface, use_color: bool, progress: Progress) -> Features:
        from pointviewer.alignment.descriptors.lcd import describe_cloud
        from pointviewer.training.devices import memory_guard

        sizes = self.keypoint_spacing * surface.voxel, self.radius * surface.voxel
        with memory_guard(self._device, surface.cloud.name):
            keypoints, vectors = describe_cloud(
                surface.cloud, self._encoder, *sizes, self.num_points, progress
            )
        points = (keypoints - surface.center) / surface.voxel
        distances, nearest = surface.tree.query(points, distance_upper_bound=4)
        kept = np.isfinite(distances)
        return Features(points[kept], surface.normals[nearest[kept]], vectors[kept])


def _at_keypoints(surface: Surface, vectors: "Vectors") -> Features:
    return Features(surface.points[surface.keypoints], surface.normals[surface.keypoints], vectors)
