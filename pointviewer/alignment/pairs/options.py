"""What the caller may choose, checked, and completed from the clouds."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointviewer.alignment.descriptors import Checkpoint, Descriptor, Fpfh, Learned
from pointviewer.alignment.pairs.icp import Freedom
from pointviewer.alignment.pairs.search import leveled
from pointviewer.alignment.result import Settings
from pointviewer.alignment.scale import measure_extent, shared_voxel
from pointviewer.alignment.surface import INLIER_DISTANCE, Surface, prepare
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.geometry.rigid import compose, scale_of
from pointviewer.progress import Progress, portion

DESCRIPTORS = ("auto", "lcd", "fpfh")
PATCH_POINTS_RANGE = (4, 8192)
# Picked points must spread across their line by this share of their spread along it.
MIN_WIDTH = 0.02


@dataclass(frozen=True)
class Options:
    """The arguments of `align`."""

    descriptor: str = "auto"
    logdir: str | Path | None = None
    voxel_size: float | None = None
    radius: float | None = None
    num_points: int | None = None
    model: str | Path | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.descriptor not in DESCRIPTORS:
            raise PointViewerError(
                f"there is no descriptor called {self.descriptor}; choose auto, lcd or fpfh"
            )
        for name, length in (("voxel size", self.voxel_size), ("radius", self.radius)):
            if length is not None and not 0 < length < np.inf:
                raise PointViewerError(f"the {name} must be a positive length, not {length}")
        fewest, most = PATCH_POINTS_RANGE
        if self.num_points is not None and not fewest <= self.num_points <= most:
            raise PointViewerError(f"a patch holds {fewest} to {most} points, not {self.num_points}")
        if self.logdir is not None and self.model is not None:
            raise PointViewerError(f"{self.logdir}: give a checkpoint folder or a model file, not both")
        if self.descriptor == "fpfh" and (weights := self.logdir or self.model):
            raise PointViewerError(f"{weights}: holds weights for lcd, which fpfh does not use")

    @property
    def may_pool(self) -> bool:
        """Whether FPFH's matches may be added. A checkpoint is used alone, as its authors do."""
        return self.descriptor == "auto" and self.logdir is None

    @property
    def may_hurry(self) -> bool:
        """Whether wider patches may be tried first: not where their size was chosen."""
        return self.descriptor != "fpfh" and self.logdir is None and self.radius is None

    def prepare(
        self, source: PointCloud, target: PointCloud, progress: Progress, factor: float = 1
    ) -> tuple[Surface, Surface]:
        """The source counts as `factor` times its size."""
        progress("Measuring the clouds", 0)
        extents = measure_extent(source), measure_extent(target)
        if self.logdir is None:
            voxel = self.voxel_size or shared_voxel(extents[0].resized(factor), extents[1])
        else:
            from pointviewer.alignment.descriptors import lcd

            lcd.require_color(source)
            lcd.require_color(target)
            voxel = (self.voxel_size or lcd.VOXEL_SIZE) / Checkpoint.keypoint_spacing
        return (
            prepare(source, extents[0].center, voxel / factor, portion(progress, 0.1, 0.55)),
            prepare(target, extents[1].center, voxel, portion(progress, 0.55, 1)),
        )

    def describer(self, voxel: float) -> Descriptor:
        radius = self.radius and self.radius / voxel
        if radius is not None and radius < 1.5 and self.logdir is None:
            raise PointViewerError(
                f"a radius of {self.radius:g} holds no patch at a voxel size of {voxel:.3g}"
            )
        if self.logdir is not None:
            return Checkpoint(Path(self.logdir), self.device, radius, self.num_points)
        if self.descriptor == "fpfh":
            return Fpfh(radius, self.num_points)
        return Learned(None if self.model is None else Path(self.model), self.device, radius, self.num_points)

    def settings(self, voxel: float, describer: Descriptor) -> Settings:
        """For a checkpoint the voxel size is LCD's own: the spacing of the keypoints."""
        size = voxel if self.logdir is None else voxel * Checkpoint.keypoint_spacing
        return Settings(size, describer.radius * voxel, describer.num_points, INLIER_DISTANCE * voxel)


def check_transform(transform: np.ndarray, name: str, center: np.ndarray, freedom: Freedom) -> np.ndarray:
    """The transform, with the rounding of a saved matrix taken out of its rotation, and its tilt if level."""
    problem = PointViewerError(f"{name}: the starting pose is not a 4x4 of a rotation and a shift")
    try:
        transform = np.array(transform, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise problem from error
    if (
        transform.shape != (4, 4)
        or not np.isfinite(transform).all()
        or not np.allclose(transform[3], (0, 0, 0, 1))
    ):
        raise problem
    factor = scale_of(transform)
    left, stretches, right = np.linalg.svd(transform[:3, :3])
    if factor <= 0 or not np.allclose(stretches / factor, 1, atol=1e-2):
        raise problem
    if not freedom.scale and abs(factor - 1) > 1e-2:
        raise PointViewerError(f"{problem}: it also scales by {factor:.4g}, which needs --scale")
    linear = leveled(transform)[:3, :3] if freedom.level else left @ right
    linear = linear * (factor if freedom.scale else 1)
    # About the cloud itself: at map coordinates, a correction about the origin would carry it away.
    return compose(linear, transform[:3, 3] + (transform[:3, :3] - linear) @ center)


def check_pairs(
    source: PointCloud, target: PointCloud, source_points: np.ndarray, target_points: np.ndarray
) -> np.ndarray:
    """The picked points as (M, 2, 3)."""
    sides = [np.asarray(points, dtype=np.float64) for points in (source_points, target_points)]
    for cloud, points in zip((source, target), sides, strict=True):
        if points.shape[1:] != (3,) or len(points) < 3 or not np.isfinite(points).all():
            raise PointViewerError(f"{cloud.name}: pick at least three points on each cloud")
        along, across, _ = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
        if across <= MIN_WIDTH * along:
            raise PointViewerError(
                f"{cloud.name}: the picked points lie on one line; pick one well beside it"
            )
    if len(sides[0]) != len(sides[1]):
        raise PointViewerError(
            f"{source.name}: has {len(sides[0])} picked points, {target.name} {len(sides[1])}"
        )
    return np.stack(sides, axis=1)
