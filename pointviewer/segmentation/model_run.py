"""A model with the device, the axes and the label values that it is to run with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from pointviewer.cloud import PointCloud
from pointviewer.formats.reading import stamp
from pointviewer.progress import Progress
from pointviewer.project.classes import ClassSet
from pointviewer.segmentation.catalog import AnyInfo, usual_models
from pointviewer.segmentation.label_map import with_model_classes
from pointviewer.segmentation.loading import model_of
from pointviewer.segmentation.mapped import MappedModel, first_fitting

if TYPE_CHECKING:
    from pointviewer.segmentation.loading import AnyModel


@dataclass(frozen=True)
class ModelRun:
    """All that a worker needs to run the chosen model."""

    info: AnyInfo
    device: str
    up: str | None
    forward: str | None
    mapping: dict[int, int] | None  # the data's value -> the model's
    named: bool  # whether the user chose it for this folder; if not, it labels only the clouds that fit it
    report_device: Callable[[str], None]

    @property
    def values(self) -> list[int]:
        """The model's classes, as the data's values."""
        return list(self.mapping) if self.mapping else self.info.classes.values

    def named_in(self, classes: ClassSet) -> ClassSet:
        return with_model_classes(classes, self.info.classes, self.mapping)

    def load(self, progress: Progress) -> MappedModel:
        progress("Loading the model", 0)
        model = _loaded(self.info, stamp(Path(self.info.reference)), self.device)
        self.report_device(model.device_label)
        return MappedModel(model, self.mapping, self.up, self.forward)

    def fitting(self, cloud: PointCloud, progress: Progress) -> tuple[AnyInfo, str | None]:
        """This model if it is named or fits, else a bundled one that fits. Failing that, this and why not."""
        model = self.load(progress)
        if self.named or not (misfit := model.misfit(cloud)):
            return self.info, None
        others = (replace(self, info=other).load(progress) for other in usual_models() if other != self.info)
        return (found.model.info, None) if (found := first_fitting(others, cloud)) else (self.info, misfit)


@lru_cache(maxsize=4)
def _loaded(info: AnyInfo, version: object, device: str) -> "AnyModel":
    return model_of(info, device)
