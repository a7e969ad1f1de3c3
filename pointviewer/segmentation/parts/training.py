"""A training run: from a labeled folder to a model file, with checkpoints on the way."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pointviewer.errors import Canceled, PointViewerError
from pointviewer.formats.safe_write import check_writable, make_folder
from pointviewer.progress import Progress, silent
from pointviewer.segmentation.charts import draw_training_curves
from pointviewer.segmentation.parts.modules import OPTIMIZER_PREFIX
from pointviewer.segmentation.parts.settings import (
    DEFAULT_EPOCHS,
    MODEL_KIND,
    EpochRecord,
    TrainingSettings,
    checkpoint_path,
    curves_path,
)
from pointviewer.segmentation.parts.trainer import Trainer
from pointviewer.segmentation.parts.training_start import Start, fresh_start, resumed_start
from pointviewer.training.devices import device_label, memory_guard, pick_device
from pointviewer.training.schedule import Schedule
from pointviewer.training.weights import save_weights

_CHECKPOINT_SECONDS = 20
# Fewer validation shapes than this pick a lucky epoch more often than a good one.
_FEWEST_TO_CHOOSE_BY = 20
_MOST_TRAINING_SHAPES_SCORED = 32


@dataclass
class TrainingResult:
    """`kept` is the epoch whose weights are in the model file."""

    kept: EpochRecord
    history: list[EpochRecord]
    train_shapes: int
    validation_shapes: int


def train_parts(
    dataset: Path,
    out: Path,
    settings: TrainingSettings,
    *,
    resume: bool = False,
    progress: Progress = silent,
    on_epoch: Callable[[EpochRecord], None] | None = None,
    warn: Callable[[str], None] | None = None,
) -> TrainingResult:
    """Writes the model to `out`, and beside it a checkpoint and a picture of the curves.

    A resumed run keeps the settings that it began with, except the device and any limit that is given anew.
    Canceled from `progress` leaves a checkpoint to resume from, and the best model so far.
    """
    device = pick_device(settings.device)
    check_writable(out)
    with memory_guard(device, str(dataset)):
        start = (
            resumed_start(dataset, checkpoint_path(out), settings, progress)
            if resume
            else fresh_start(dataset, settings, progress)
        )
        if warn and start.data.ignores_zero:
            warn("Points labeled 0 are taken as unlabeled. If 0 is a class, train with --zero-is-class.")
        make_folder(out.parent)
        trainer = Trainer(start.modules, start.design, start.train, start.settings, device, progress)
        trainer.optimizer.restore(start.optimizer.items())
        return _Run(
            start, trainer, out, device_label(device), progress, on_epoch or (lambda _: None)
        ).finish()


@dataclass
class _Run:
    start: Start
    trainer: Trainer
    out: Path
    device_name: str
    progress: Progress
    on_epoch: Callable[[EpochRecord], None]
    _losses: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        settings, earlier = self.start.settings, self.start.earlier
        epochs = settings.epochs or (None if settings.minutes else DEFAULT_EPOCHS)
        steps = epochs and epochs * self.trainer.steps_per_epoch
        self._schedule = Schedule(steps, settings.minutes, earlier.get("step", 0), earlier.get("seconds", 0))
        self._history = [EpochRecord(**each) for each in earlier.get("history", [])]
        self._kept = EpochRecord(**earlier["kept"]) if earlier.get("kept") and self.out.exists() else None
        self._keeps_last = settings.keep_last or len(self.start.validation) < _FEWEST_TO_CHOOSE_BY
        self._saved_at = -math.inf
        self.trainer.axes_accuracy = earlier.get("axes_accuracy", 0.0)

    def finish(self) -> TrainingResult:
        # A folder that cannot be written shows now, and not after the first epoch.
        draw_training_curves(curves_path(self.out), self._history or [EpochRecord(0, 0, 0, 0, 0)], True)
        for record in self._history:
            self.on_epoch(record)
        period = self.trainer.steps_per_epoch * self.start.settings.validate_every
        try:
            while True:
                self._report()
                self._step()
                finished = self._schedule.finished
                if finished or self._schedule.step % period == 0:
                    self._end_epoch(finished)
                if finished:
                    break
        except (Canceled, KeyboardInterrupt):
            if self._schedule.step:
                # Time may have run out during the last validation; the run is not over until that is done.
                self._save_progress(min(self._schedule.done, 0.999))
            raise
        assert self._kept
        data = self.start.data
        return TrainingResult(self._kept, self._history, len(data.train), len(data.validation))

    @property
    def _epoch(self) -> int:
        return max(1, math.ceil(self._schedule.step / self.trainer.steps_per_epoch))

    def _report(self) -> None:
        self.progress(f"Training, epoch {self._epoch}", self._schedule.done)

    def _step(self) -> None:
        number = self._schedule.step
        self._losses.append(self.trainer.step(number, self._schedule.advance()))
        if not math.isfinite(self._losses[-1]):
            raise PointViewerError(f"{self.out}: training diverged in epoch {self._epoch}; lower the rate")

    def _end_epoch(self, finished: bool) -> None:
        shapes = self.start.validation or self.start.train[:_MOST_TRAINING_SHAPES_SCORED]
        accuracy, iou = self.trainer.validate(shapes, self._report)
        record = EpochRecord(self._epoch, float(np.mean(self._losses)), accuracy, iou, self._schedule.seconds)
        self._history.append(record)
        self._losses.clear()
        if not self._keeps_last and (self._kept is None or iou > self._kept.iou):
            self._save_model(record)
        if finished or record.seconds - self._saved_at > _CHECKPOINT_SECONDS:
            self._save_progress(1.0 if finished else min(self._schedule.done, 0.999))
        self.on_epoch(record)

    def _save_progress(self, done: float) -> None:
        if self._keeps_last or self._kept is None:
            self._save_model(self._history[-1] if self._history else None)
        state = {OPTIMIZER_PREFIX + name: each for name, each in self.trainer.optimizer.state().items()}
        tensors = self.trainer.modules.tensors() | state
        save_weights(checkpoint_path(self.out), MODEL_KIND, tensors, self._record(done))
        if self._history:
            draw_training_curves(curves_path(self.out), self._history, bool(self.start.validation))
        self._saved_at = self._schedule.seconds

    def _save_model(self, scores: EpochRecord | None) -> None:
        self._kept = scores
        tensors = self.trainer.modules.tensors()
        save_weights(self.out, MODEL_KIND, tensors, self._record(self._schedule.done), half=True)

    def _record(self, done: float) -> dict[str, Any]:
        settings = self.start.settings
        # Only its name, since a model file may be passed on.
        origin = settings.start_from and Path(settings.start_from).name
        training = {
            "settings": asdict(replace(settings, start_from=origin)),
            "device": self.device_name,
            "train_shapes": len(self.start.train),
            "validation_files": self.start.data.drawn_for_validation,
            "done": done,
            "step": self._schedule.step,
            "seconds": self._schedule.seconds,
            "axes_accuracy": self.trainer.axes_accuracy,
            "kept": self._kept and asdict(self._kept),
            "history": [asdict(each) for each in self._history],
        }
        design = replace(self.start.design, finds_axes=self.trainer.finds_axes)
        return {"design": design.to_json(), "training": training}
