"""Label and align 3D point clouds. Importing this loads neither Qt nor torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError

if TYPE_CHECKING:
    from pointviewer.alignment.pairs.pipeline import align
    from pointviewer.alignment.sites.solver import align_many
    from pointviewer.project.scripts import read, write
    from pointviewer.segmentation.objects.finder import select_object
    from pointviewer.segmentation.parts.model import load_model
    from pointviewer.segmentation.spread import spread
    from pointviewer.selection.ground.finder import find_ground

__all__ = [
    "PointCloud",
    "PointViewerError",
    "align",
    "align_many",
    "find_ground",
    "load_model",
    "read",
    "select_object",
    "spread",
    "write",
]

_LOADED_ON_FIRST_USE = {
    "align": "pointviewer.alignment.pairs.pipeline",
    "align_many": "pointviewer.alignment.sites.solver",
    "find_ground": "pointviewer.selection.ground.finder",
    "load_model": "pointviewer.segmentation.parts.model",
    "read": "pointviewer.project.scripts",
    "select_object": "pointviewer.segmentation.objects.finder",
    "spread": "pointviewer.segmentation.spread",
    "write": "pointviewer.project.scripts",
}


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_FIRST_USE:
        raise AttributeError(f"module 'pointviewer' has no attribute {name!r}")
    return getattr(import_module(_LOADED_ON_FIRST_USE[name]), name)
