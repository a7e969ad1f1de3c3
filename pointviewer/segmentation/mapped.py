"""A model as it applies to one folder: with that folder's label values and axes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, cast

from pointviewer.cloud import PointCloud
from pointviewer.progress import Progress, silent
from pointviewer.project.classes import ClassSet
from pointviewer.segmentation.hints import Hints
from pointviewer.segmentation.label_map import in_data_values, translated, with_model_classes
from pointviewer.segmentation.segmenter import GivenHints, Prediction

if TYPE_CHECKING:
    from pointviewer.segmentation.loading import AnyModel
    from pointviewer.segmentation.scenes.model import SceneModel


@dataclass(frozen=True)
class MappedModel:
    """A Segmenter whose hints and predictions are in the data's values."""

    model: "AnyModel"
    mapping: Mapping[int, int] | None = None  # the data's value -> the model's; None if they are the same
    up: str | None = None
    forward: str | None = None

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def classes(self) -> ClassSet:
        return with_model_classes(ClassSet(), self.model.classes, self.mapping)

    @property
    def is_for_scenes(self) -> bool:
        """Then it takes hints of any class, and is scored on the classes that the truth has."""
        return self.model.info.is_for_scenes

    def misfit(self, cloud: PointCloud) -> str | None:
        return self.model.misfit(cloud, self.up)

    def reach(self, cloud: PointCloud) -> float:
        """How many meters of the neighboring tiles count for its labels. Only scene models need any."""
        return cast("SceneModel", self.model).reach(cloud, self.up) if self.is_for_scenes else 0.0

    def was_trained_on(self, cloud: PointCloud) -> bool:
        """Then its score on this cloud says nothing about others."""
        from pointviewer.segmentation.parts.shapes import shape_checksum

        return bool(self.model.info.trained_on) and shape_checksum(cloud) in self.model.info.trained_on

    def predict(
        self, cloud: PointCloud, hints: GivenHints | None = None, *, progress: Progress = silent
    ) -> Prediction:
        given = Hints.checked(hints, cloud)
        mapping = self.mapping
        if mapping:  # a hint of a class that the model lacks may have the value of one that it has
            strangers = sorted({*given.values()} - mapping.keys())
            mapping = {
                **mapping,
                **dict(zip(strangers, count(self.model.classes.free_value()), strict=False)),
            }
        own_hints = given.rows, translated(given.labels, mapping)
        own = self.model.predict(cloud, own_hints, up=self.up, forward=self.forward, progress=progress)
        return Prediction(in_data_values(own.labels, mapping), own.confidence)


def first_fitting(models: Iterable[MappedModel], cloud: PointCloud) -> MappedModel | None:
    return next((model for model in models if model.misfit(cloud) is None), None)
