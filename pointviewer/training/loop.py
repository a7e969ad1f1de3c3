"""The one training loop: a schedule of steps or minutes, checkpoints, and going on after a GPU fails."""

import copy
import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from pointviewer.errors import Canceled, PointViewerError
from pointviewer.progress import Progress
from pointviewer.training.devices import Device
from pointviewer.training.optimizer import Optimizer

Network = TypeVar("Network", bound=nn.Module)
_WARM_UP = 0.04
_LOWEST_RATE = 0.005
_CHECKPOINT_SECONDS = 20


@dataclass(kw_only=True)
class Run(ABC, Generic[Network]):
    """Trains a network until `epochs` or `minutes` are over. A time budget shortens the whole schedule.

    All chance in a step must follow from its number, so that a resumed run ends where an unbroken one does.
    """

    out: Path
    network: Network
    device: Device
    epochs: int | None
    minutes: float | None
    progress: Progress
    steps_per_epoch: int = 1
    epochs_per_record: int = 1
    # What a checkpoint holds of the run so far.
    optimizer_state: dict[str, Tensor] = field(default_factory=dict)
    step: int = 0
    earlier_seconds: float = 0.0
    history: list[Any] = field(default_factory=list)

    @abstractmethod
    def make_optimizer(self) -> Optimizer: ...

    @abstractmethod
    def loss(self, number: int, device: torch.device) -> tuple[Tensor, list[float]] | None:
        """What step `number` minimizes, and figures to average over the epoch. None skips the step."""

    @abstractmethod
    def end_epoch(self, means: list[float], device: torch.device) -> None:
        """Adds a record to `history`."""

    @abstractmethod
    def save(self, finished: bool) -> None:
        """Writes what a stopped run resumes from, or a finished one's result."""

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self._started

    @property
    def epoch(self) -> int:
        return max(1, math.ceil(self.step / self.steps_per_epoch))

    @property
    def done(self) -> float:
        """The share of the run that lies behind, 0 to 1."""
        by_steps = self.step / (self.epochs * self.steps_per_epoch) if self.epochs else 0.0
        return min(1.0, max(by_steps, self.seconds / (60 * self.minutes) if self.minutes else 0.0))

    def report(self) -> None:
        self.progress(f"Training, epoch {self.epoch}", self.done)

    def finish(self) -> None:
        """Canceled from `progress` leaves a checkpoint."""
        self._started: float = time.monotonic()
        self._saved_at = -math.inf
        self._remember(self.optimizer_state)
        self.device.run(self._train, str(self.out), wait=True)

    def _remember(self, optimizer_state: dict[str, Tensor]) -> None:
        """Nothing can be read back from a GPU that has failed, so the CPU goes on from this copy."""
        state = {name: tensor.to("cpu", copy=True) for name, tensor in optimizer_state.items()}
        self._fallback = copy.deepcopy(self.network).cpu(), state, self.step, len(self.history)

    def _train(self, device: torch.device) -> None:
        network, state, self.step, records = copy.deepcopy(self._fallback)
        del self.history[records:]
        self.network = network.to(device)
        self.optimizer = self.make_optimizer()
        self.optimizer.restore(state)
        figures, finished = [], False
        try:
            while not finished:
                self.report()
                self.step += 1
                rate_factor = _rate_factor(self.done)
                if outcome := self.loss(self.step - 1, device):
                    if not math.isfinite(outcome[1][0]):
                        raise PointViewerError(
                            f"{self.out}: training diverged in epoch {self.epoch}; lower the rate"
                        )
                    outcome[0].backward()
                    self.optimizer.step(rate_factor)
                    figures.append(outcome[1])
                finished = self.done >= 1
                if figures and (finished or self.step % (self.steps_per_epoch * self.epochs_per_record) == 0):
                    self.end_epoch(
                        [sum(column) / len(figures) for column in zip(*figures, strict=True)], device
                    )
                    figures.clear()
                # The first checkpoint follows the first epoch, unless that is a long one.
                is_due = (
                    self.seconds - max(self._saved_at, -math.inf if self.history else 0) > _CHECKPOINT_SECONDS
                )
                if finished or is_due:
                    self.save(finished)
                    self._saved_at = self.seconds
                    self._remember(self.optimizer.state())
        except (Canceled, KeyboardInterrupt):
            if self.step:
                self.save(finished=False)
            raise


def _rate_factor(done: float) -> float:
    """A warm-up, then a cosine decay."""
    decay = (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2
    return max(_LOWEST_RATE, done / _WARM_UP if done < _WARM_UP else decay)
