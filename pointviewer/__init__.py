"""Label and align 3D point clouds. Importing this loads neither Qt nor torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError

if TYPE_CHECKING:
    from pointviewer.alignment.pairs.pipeline import align
    from pointviewer.alignment.sites.solver import align_many
    from pointviewer.project.classes import ClassSet, LabelClass, named_classes
    from pointviewer.project.scripts import read, write
    from pointviewer.segmentation.loading import load_model
    from pointviewer.segmentation.objects.finder import select_object
    from pointviewer.segmentation.segmenter import Prediction, Segmenter
    from pointviewer.segmentation.spread import spread
    from pointviewer.selection.ground.finder import find_ground

__all__ = [
    "ClassSet",
    "LabelClass",
    "PointCloud",
    "PointViewerError",
    "Prediction",
    "Segmenter",
    "align",
    "align_many",
    "find_ground",
    "load_model",
    "named_classes",
    "read",
    "select_object",
    "spread",
    "write",
]

_LOADED_ON_FIRST_USE = {
    "ClassSet": "pointviewer.project.classes",
    "LabelClass": "pointviewer.project.classes",
    "Prediction": "pointviewer.segmentation.segmenter",
    "Segmenter": "pointviewer.segmentation.segmenter",
    "align": "pointviewer.alignment.pairs.pipeline",
    "align_many": "pointviewer.alignment.sites.solver",
    "find_ground": "pointviewer.selection.ground.finder",
    "load_model": "pointviewer.segmentation.loading",
    "named_classes": "pointviewer.project.classes",
    "read": "pointviewer.project.scripts",
    "select_object": "pointviewer.segmentation.objects.finder",
    "spread": "pointviewer.segmentation.spread",
    "write": "pointviewer.project.scripts",
}


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_FIRST_USE:
        raise AttributeError(f"module 'pointviewer' has no attribute {name!r}")
    return getattr(import_module(_LOADED_ON_FIRST_USE[name]), name)
