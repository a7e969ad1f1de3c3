"""A model as it applies to one folder: with that folder's label values and axes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress, silent
from pointviewer.project.classes import ClassSet
from pointviewer.segmentation.hints import Hints
from pointviewer.segmentation.label_map import in_data_values, translated, with_model_classes
from pointviewer.segmentation.segmenter import GivenHints, Prediction

if TYPE_CHECKING:
    from pointviewer.segmentation.loading import AnyModel


class Misfit(PointViewerError):
    """The cloud is unlike those that the model was trained on, and nobody has asked for this model."""


@dataclass(frozen=True)
class MappedModel:
    """A Segmenter whose hints and predictions are in the data's values."""

    model: "AnyModel"
    mapping: Mapping[int, int] | None = None  # the data's value -> the model's; None if they are the same
    up: str | None = None
    forward: str | None = None
    named: bool = True  # whether the user chose it; if not, it labels only the clouds that fit it

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def classes(self) -> ClassSet:
        return with_model_classes(ClassSet(), self.model.classes, self.mapping)

    def misfit(self, cloud: PointCloud) -> str | None:
        return self.model.misfit(cloud, self.up)

    def was_trained_on(self, cloud: PointCloud) -> bool:
        """Then its score on this cloud says nothing about others."""
        from pointviewer.segmentation.parts.shapes import shape_checksum

        return bool(self.model.info.trained_on) and shape_checksum(cloud) in self.model.info.trained_on

    def require_fit(self, cloud: PointCloud) -> None:
        if not self.named and (reason := self.misfit(cloud)):
            raise Misfit(f"{cloud.name}: does not fit the model {self.name}: {reason}")

    def predict(
        self, cloud: PointCloud, hints: GivenHints | None = None, *, progress: Progress = silent
    ) -> Prediction:
        given = Hints.checked(hints, cloud)
        own_hints = given.rows, translated(given.labels, self.mapping)
        own = self.model.predict(cloud, own_hints, up=self.up, forward=self.forward, progress=progress)
        return Prediction(in_data_values(own.labels, self.mapping), own.confidence)
