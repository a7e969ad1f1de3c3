"""The three ways to describe keypoints and match them, behind one interface. torch loads on first use."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from pointviewer.alignment.descriptors import fpfh
from pointviewer.alignment.descriptors.matching import Features, Matches, match
from pointviewer.alignment.surface import Surface
from pointviewer.progress import Progress, portion

if TYPE_CHECKING:
    import torch


Describe = Callable[[Surface, Progress], Features]
T = TypeVar("T")


class Descriptor(ABC):
    """Describes the keypoints of surfaces, and pairs those that look alike."""

    name: str
    # Of a patch: its radius in the surface's voxels, and its most points.
    radius: float
    num_points: int

    def match(self, source: Surface, target: Surface, progress: Progress) -> Matches:
        def match_by(describe: Describe) -> Matches:
            sides = (
                describe(source, portion(progress, 0, 0.45)),
                describe(target, portion(progress, 0.45, 0.9)),
            )
            return match(*sides, portion(progress, 0.9, 1))

        return self._run(match_by, source.colors is not None and target.colors is not None, source.cloud.name)

    def describe(self, surface: Surface, use_color: bool, progress: Progress) -> Features:
        """To be kept, and so in the CPU's memory."""
        return self._run(lambda describe: describe(surface, progress).on_cpu(), use_color, surface.cloud.name)

    @abstractmethod
    def _run(self, work: Callable[[Describe], T], use_color: bool, subject: str) -> T:
        """Calls `work` with the function that describes a surface; again, if a GPU fails in it."""


class Fpfh(Descriptor):
    """Histograms of the angles between normals; nothing is learned."""

    def __init__(self, radius: float | None = None, num_points: int | None = None) -> None:
        self.name, self.radius, self.num_points = "fpfh", radius or 5.0, num_points or 100

    def _run(self, work: Callable[[Describe], T], use_color: bool, subject: str) -> T:
        def describe(surface: Surface, progress: Progress) -> Features:
            return Features.at_keypoints(
                surface, fpfh.histograms(surface, self.radius, self.num_points, progress)
            )

        return work(describe)


class Learned(Descriptor):
    """The bundled encoder, or another that `train descriptor` wrote."""

    def __init__(self, model: Path | None, device: str, radius: float | None, num_points: int | None) -> None:
        from pointviewer.alignment.descriptors.encoder import PATCH_POINTS, PATCH_RADIUS
        from pointviewer.training.devices import Device

        self.name = f"lcd ({model.name})" if model else "lcd"
        self.radius, self.num_points = radius or PATCH_RADIUS, num_points or PATCH_POINTS
        self._model, self._device = model, Device(device)

    def _run(self, work: Callable[[Describe], T], use_color: bool, subject: str) -> T:
        import torch

        from pointviewer.alignment.descriptors import encoder

        def work_on(device: "torch.device") -> T:
            network = encoder.load_encoder(self._model, device) if self._model else encoder.bundled(device)

            @torch.inference_mode()
            def describe(surface: Surface, progress: Progress) -> Features:
                vectors = network(surface, use_color, self.radius, self.num_points, progress)
                return Features.at_keypoints(surface, vectors.numpy() if vectors.is_cpu else vectors, True)

            return work(describe)

        return self._device.run(work_on, subject)


class Checkpoint(Descriptor):
    """A folder in the LCD authors' layout."""

    # In the surface's voxels. It makes the inlier distance 0.075 at LCD's voxel size of 0.1.
    keypoint_spacing = 2

    def __init__(self, folder: Path, device: str, radius: float | None, num_points: int | None) -> None:
        from pointviewer.alignment.descriptors import lcd
        from pointviewer.training.devices import Device

        self.name = f"lcd ({folder.resolve().name})"
        self.radius = radius or self.keypoint_spacing * lcd.RADIUS / lcd.VOXEL_SIZE
        self.num_points, self._folder, self._device = num_points or lcd.NUM_POINTS, folder, Device(device)

    def _run(self, work: Callable[[Describe], T], use_color: bool, subject: str) -> T:
        from pointviewer.alignment.descriptors import lcd

        def work_on(device: "torch.device") -> T:
            encoder = lcd.load_checkpoint(self._folder, device)

            def describe(surface: Surface, progress: Progress) -> Features:
                sizes = self.keypoint_spacing * surface.voxel, self.radius * surface.voxel, self.num_points
                keypoints, vectors = lcd.describe_cloud(surface.cloud, encoder, *sizes, progress)
                points = (keypoints - surface.center) / surface.voxel
                distances, nearest = surface.tree.query(points, distance_upper_bound=4)
                kept = np.isfinite(distances)
                return Features(points[kept], surface.normals[nearest[kept]], vectors[kept])

            return work(describe)

        return self._device.run(work_on, subject)
