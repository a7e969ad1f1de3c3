"""The three ways to describe keypoints and match them, behind one interface. torch loads on first use."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from pointviewer.alignment.descriptors import fpfh
from pointviewer.alignment.descriptors.matching import Features, Matches, match
from pointviewer.alignment.surface import Surface
from pointviewer.progress import Progress, portion

if TYPE_CHECKING:
    import torch


class Descriptor(Protocol):
    """Describes the keypoints of two surfaces, and pairs those that look alike."""

    name: str
    # Of a patch: its radius in the surface's voxels, and its most points.
    radius: float
    num_points: int

    def match(self, source: Surface, target: Surface, progress: Progress) -> Matches: ...


class Fpfh:
    """Histograms of the angles between normals; nothing is learned."""

    def __init__(self, radius: float | None = None, num_points: int | None = None) -> None:
        self.name, self.radius, self.num_points = "fpfh", radius or 5.0, num_points or 100

    def match(self, source: Surface, target: Surface, progress: Progress) -> Matches:
        def describe(surface: Surface, progress: Progress) -> Features:
            return Features.at_keypoints(
                surface, fpfh.histograms(surface, self.radius, self.num_points, progress)
            )

        return _match(describe, source, target, progress)


class Learned:
    """The bundled encoder, or another that `train descriptor` wrote."""

    def __init__(self, model: Path | None, device: str, radius: float | None, num_points: int | None) -> None:
        from pointviewer.alignment.descriptors.encoder import PATCH_POINTS, PATCH_RADIUS
        from pointviewer.training.devices import Device

        self.name = f"lcd ({model.name})" if model else "lcd"
        self.radius, self.num_points = radius or PATCH_RADIUS, num_points or PATCH_POINTS
        self._model, self._device = model, Device(device)

    def match(self, source: Surface, target: Surface, progress: Progress) -> Matches:
        import torch

        from pointviewer.alignment.descriptors import encoder

        use_color = source.colors is not None and target.colors is not None

        def match_on(device: "torch.device") -> Matches:
            network = encoder.load_encoder(self._model, device) if self._model else encoder.bundled(device)

            @torch.inference_mode()
            def describe(surface: Surface, progress: Progress) -> Features:
                vectors = network(surface, use_color, self.radius, self.num_points, progress)
                return Features.at_keypoints(surface, vectors.numpy() if vectors.is_cpu else vectors)

            return _match(describe, source, target, progress)

        return self._device.run(match_on, source.cloud.name)


class Checkpoint:
    """A folder in the LCD authors' layout."""

    # In the surface's voxels. It makes the inlier distance 0.075 at LCD's voxel size of 0.1.
    keypoint_spacing = 2

    def __init__(self, folder: Path, device: str, radius: float | None, num_points: int | None) -> None:
        from pointviewer.alignment.descriptors import lcd
        from pointviewer.training.devices import Device

        self.name = f"lcd ({folder.resolve().name})"
        self.radius = radius or self.keypoint_spacing * lcd.RADIUS / lcd.VOXEL_SIZE
        self.num_points, self._folder, self._device = num_points or lcd.NUM_POINTS, folder, Device(device)

    def match(self, source: Surface, target: Surface, progress: Progress) -> Matches:
        from pointviewer.alignment.descriptors import lcd

        def match_on(device: "torch.device") -> Matches:
            encoder = lcd.load_checkpoint(self._folder, device)

            def describe(surface: Surface, progress: Progress) -> Features:
                sizes = self.keypoint_spacing * surface.voxel, self.radius * surface.voxel, self.num_points
                keypoints, vectors = lcd.describe_cloud(surface.cloud, encoder, *sizes, progress)
                points = (keypoints - surface.center) / surface.voxel
                distances, nearest = surface.tree.query(points, distance_upper_bound=4)
                kept = np.isfinite(distances)
                return Features(points[kept], surface.normals[nearest[kept]], vectors[kept])

            return _match(describe, source, target, progress)

        return self._device.run(match_on, source.cloud.name)


def _match(
    describe: Callable[[Surface, Progress], Features], source: Surface, target: Surface, progress: Progress
) -> Matches:
    features = describe(source, portion(progress, 0, 0.45)), describe(target, portion(progress, 0.45, 0.9))
    return match(*features, portion(progress, 0.9, 1))
