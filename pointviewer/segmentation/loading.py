"""From a model's name to the model, and from a cloud to the model that fits it."""

from pathlib import Path
from typing import TYPE_CHECKING

from pointviewer.segmentation.catalog import AnyInfo, find_model
from pointviewer.segmentation.plugins import PluginInfo, PluginModel

if TYPE_CHECKING:
    from pointviewer.segmentation.parts.model import Model
    from pointviewer.segmentation.scenes.model import SceneModel

    AnyModel = Model | SceneModel | PluginModel


def load_model(name_or_path: str | Path | None = None, device: str = "auto") -> "AnyModel":
    """A bundled model or a plug-in by its name, or a model file; None is the best model for airplanes."""
    return model_of(find_model(name_or_path), device)


def model_of(info: AnyInfo, device: str) -> "AnyModel":
    if isinstance(info, PluginInfo):
        return PluginModel(info)
    from pointviewer.segmentation.parts.model import Model
    from pointviewer.segmentation.scenes.model import SceneModel
    from pointviewer.training.devices import Device

    return (SceneModel if info.is_for_scenes else Model)(info, Device(device))
