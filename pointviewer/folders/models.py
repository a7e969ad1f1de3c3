"""Jobs that run a model: which one, with which rim, and the job of `segment`."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.folders.outputs import CopyJob
from pointviewer.folders.receipts import digest_of
from pointviewer.folders.rims import Rim, TileJob
from pointviewer.folders.tiles import Footprint
from pointviewer.progress import Progress
from pointviewer.project.classes import ClassSet
from pointviewer.project.export import Target
from pointviewer.project.scan import Scan
from pointviewer.segmentation.catalog import AnyInfo, ModelInfo, find_model
from pointviewer.segmentation.loading import model_of
from pointviewer.segmentation.mapped import MappedModel, first_fitting
from pointviewer.segmentation.parts.axes import poses_with
from pointviewer.segmentation.scenes.design import SceneDesign

_WAYS_ON = (
    ". Label it from a few dabs with Spread in the window, train a model with `pointviewer train`, "
    "or name one with --model, which always runs"
)
# In a scene model's units: what its network sees, and what its heights rest on.
_NARROW_RIM, _WIDE_RIM = 80, 190
_GPU_WORKERS = 2  # one prepares a cloud while the other has the GPU


@dataclass(frozen=True)
class ModelChoice:
    """A model that may run, by its `reference`, and the values that the data has for its classes."""

    reference: str
    mapping: Mapping[int, int] | None = None


@dataclass
class ModelJob(TileJob):
    """Unless `named`, a cloud gets the first of the `choices` that fits it."""

    choices: Sequence[ModelChoice] = ()
    named: bool = True
    forward: str | None = None
    device: str = "auto"

    worker_bytes: ClassVar[int] = 1200 << 20
    points_a_start: ClassVar[int] = 200_000
    has_colors: ClassVar[bool] = True

    def __post_init__(self) -> None:
        poses_with(self.up, self.forward)

    @cached_property
    def _infos(self) -> list[AnyInfo]:
        return [find_model(choice.reference) for choice in self.choices]

    @cached_property
    def _loaded(self) -> dict[int, MappedModel]:
        return {}

    def model(self, place: int = 0) -> MappedModel:
        if place not in self._loaded:
            loaded, mapping = model_of(self._infos[place], self.device), self.choices[place].mapping
            self._loaded[place] = MappedModel(loaded, mapping, self.up, self.forward)
        return self._loaded[place]

    def prepare(self) -> None:
        self.model()

    def worker_limit(self) -> int:
        # Asking torch takes seconds, so a machine without a GPU's driver is spared that.
        has_driver = sys.platform == "darwin" or shutil.which("nvidia-smi") or shutil.which("rocm-smi")
        if self.device == "cpu" or (self.device == "auto" and not has_driver):
            return super().worker_limit()
        from pointviewer.training.devices import CPU, Device

        return super().worker_limit() if Device(self.device).current == CPU else _GPU_WORKERS

    @property
    def takes_rims(self) -> bool:
        return any(info.is_for_scenes for info in self._infos)

    def rim_meters(self, tile: Footprint) -> float:
        """The wide rim changes few labels more, so a tile gets it only as far as it is cheap."""
        designs = (getattr(info, "design", None) for info in self._infos)
        unit = max(tile.spacing, *(design.voxel for design in designs if isinstance(design, SceneDesign)))
        return min(max(_NARROW_RIM * unit, tile.sides.min() / 10), _WIDE_RIM * unit)

    def takes_field(self, name: str) -> bool:
        from pointviewer.segmentation.scenes.scene import is_measured

        return is_measured(name)

    def fitting(self, cloud: PointCloud) -> MappedModel | None:
        return self.model() if self.named else first_fitting(map(self.model, range(len(self.choices))), cloud)

    def model_for(self, cloud: PointCloud, rim: Rim | None = None) -> tuple[MappedModel, PointCloud]:
        """Also the cloud to predict on, whose first points are those of `cloud`."""
        run = self.fitting(cloud)
        if rim and (surroundings := rim.around(cloud, self)) is not cloud:
            # A sliver at the edge of a survey looks like nothing by itself.
            wider = run if run and run.is_for_scenes else self.fitting(surroundings)
            if wider and wider.reach(surroundings):
                return wider, surroundings
        if run is None:
            raise PointViewerError(f"{cloud.name}: {self._misfit(cloud)}")
        return run, cloud

    def _misfit(self, cloud: PointCloud) -> str:
        if len(self.choices) == 1:
            return f"does not fit the model {self.model().name}: {self.model().misfit(cloud)}"
        return f"does not fit a bundled model ({', '.join(info.name for info in self._infos)}){_WAYS_ON}"


@dataclass
class SegmentJob(CopyJob, ModelJob):
    """Each cloud with a model's labels."""

    with_confidence: bool = False

    @property
    def options(self) -> dict[str, Any]:
        models = [asdict(choice) for choice in self.choices]
        axes = {"up": self.up, "forward": self.forward}
        return {"name": "segment", "models": models, "confidence": self.with_confidence} | axes

    @property
    def basis(self) -> object:
        return [
            digest_of(info.path) if isinstance(info, ModelInfo) else version(info.package)
            for info in self._infos
        ]

    def classes_for(self, scan: Scan, out: Path) -> ClassSet:
        from pointviewer.segmentation.outputs import classes_at

        return classes_at(out, self.model_for(scan.cloud)[0], scan)

    def write(self, scan: Scan, target: Target, rim: Rim | None, progress: Progress) -> dict[str, Any]:
        from pointviewer.segmentation.outputs import segment_file
        from pointviewer.segmentation.score_tables import mean_scores

        run, surroundings = self.model_for(scan.cloud, rim)
        done = segment_file(run, scan, surroundings, target, self.with_confidence, progress)
        tally, counts = paging.tally(len(done.labels), done.labels.__getitem__), dict[str, int]()
        for part in run.classes.classes:
            counts[part.name] = counts.get(part.name, 0) + tally[part.value]
        about = {
            "model": run.name,
            "device": run.model.device_label,
            "points": len(done.labels),
            "parts": counts,
        }
        return (
            about
            | (mean_scores([done.score], run.model.classes) if done.score else {})
            | {"notes": done.notes}
        )
