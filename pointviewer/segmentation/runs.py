"""What the training runs of part and scene models share: their record, and going on from it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from pointviewer.errors import PointViewerError
from pointviewer.formats.safe_write import make_folder
from pointviewer.project.classes import ClassSet
from pointviewer.segmentation.catalog import ModelInfo, model_info
from pointviewer.segmentation.parts.settings import EpochRecord, TrainingSettings, checkpoint_path
from pointviewer.training.loop import Network, Run


@dataclass(kw_only=True)
class SegmenterRun(Run[Network]):
    """A run whose history is of EpochRecords."""

    on_epoch: Callable[[EpochRecord], None] = lambda record: None

    def record(self, finished: bool) -> dict[str, Any]:
        return {
            "device": self.device.label,
            # Time may have run out during the last validation; the run is not over until that is done.
            "done": 1.0 if finished else min(self.done, 0.999),
            "step": self.step,
            "seconds": self.seconds,
            "history": [asdict(epoch) for epoch in self.history],
        }

    def finish_after(self, earlier: dict[str, Any], optimizer_state: dict[str, Tensor]) -> None:
        """Goes on from a checkpoint's `record`, or with an empty one from the start."""
        self.step, self.earlier_seconds = earlier.get("step", 0), earlier.get("seconds", 0)
        self.history = [EpochRecord(**epoch) for epoch in earlier.get("history", [])]
        self.optimizer_state = optimizer_state
        make_folder(self.out.parent)
        for epoch in self.history:
            self.on_epoch(epoch)
        self.finish()


def stopped_run(out: Path) -> ModelInfo:
    if not (checkpoint := checkpoint_path(out)).exists():
        raise PointViewerError(f"{checkpoint}: there is no checkpoint to resume from")
    return model_info(checkpoint)


def resumed_settings(checkpoint: Path, earlier: dict[str, Any], anew: TrainingSettings) -> TrainingSettings:
    """Those that the run began with, except the device and any limit that is given anew."""
    last_epoch = earlier["history"][-1]["epoch"] if earlier["history"] else 0
    goes_further = (anew.epochs or 0) > last_epoch or 60 * (anew.minutes or 0) > earlier["seconds"]
    if earlier["done"] >= 1 and not goes_further:
        raise PointViewerError(f"{checkpoint}: that run is complete; give it more epochs or minutes to go on")
    settings = replace(TrainingSettings(**earlier["settings"]), device=anew.device)
    has_limit = anew.epochs or anew.minutes
    return replace(settings, epochs=anew.epochs, minutes=anew.minutes) if has_limit else settings


def require_same_classes(dataset: Path, classes: ClassSet, stopped: ModelInfo) -> None:
    if classes.values != stopped.classes.values:
        raise PointViewerError(f"{dataset}: its classes have changed since the run stopped; train anew")
