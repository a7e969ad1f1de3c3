"""What a bundled scene network sees in each voxel. Unlike Spread's ranks, it means the same in every file."""

from dataclasses import replace
from functools import cache

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.geometry.sampling import VoxelSample, robust_extent
from pointviewer.progress import Progress
from pointviewer.segmentation.catalog import model_info
from pointviewer.segmentation.scenes.correction import FEATURE_STEP
from pointviewer.segmentation.scenes.kinds import AIRBORNE, STREET, kind_of
from pointviewer.segmentation.scenes.model import SceneModel
from pointviewer.segmentation.scenes.scene import measured_part, scene_of, spacing_of
from pointviewer.segmentation.spread.features import upright
from pointviewer.training.devices import Device

# Meters. A room or a shape is magnified to a street's width, and very sparse land is shrunk.
_STREET_WIDTH, _SPARSEST = 20, 2.5
MEASURED_WEIGHT = 2  # beside one of the network's features


def learned_features(cloud: PointCloud, sample: VoxelSample, progress: Progress) -> tuple[np.ndarray, str]:
    """(M, F) int8 in steps of FEATURE_STEP for a sample in meters, and the kind of scene that it is."""
    points = upright(sample.points)
    part = measured_part(cloud, sample.rows, points + sample.center)
    kind = kind_of(part)
    model = bundled_model(AIRBORNE if kind == AIRBORNE else STREET)
    if kind not in (AIRBORNE, STREET):
        points = points * (_STREET_WIDTH / robust_extent(points))
    points = points * (_SPARSEST / max(_SPARSEST, spacing_of(points)))
    scene, _, voxels = scene_of(replace(part, points=points), model.design.voxel)
    features = model.encode(scene, cloud.name, progress).features
    model.forget()
    return with_measurements(features, scene.measured)[voxels], kind


def with_measurements(features: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """The bundled networks ignore color, so what the sensor measured stands beside their features."""
    return np.hstack([features, (measured / FEATURE_STEP * MEASURED_WEIGHT).clip(-127, 127).astype(np.int8)])


@cache
def bundled_model(name: str) -> SceneModel:
    return SceneModel(model_info(name), Device("cpu"))
