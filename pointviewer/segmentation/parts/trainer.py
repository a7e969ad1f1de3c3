"""What the training loop does with a part model: a step, a pass of validation, and the files."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pointviewer.segmentation.catalog import Design
from pointviewer.segmentation.parts.batches import Batch, augment, draw_batch
from pointviewer.segmentation.parts.clicks import correction_loss
from pointviewer.segmentation.parts.losses import part_loss
from pointviewer.segmentation.parts.modules import Modules
from pointviewer.segmentation.parts.settings import (
    MODEL_KIND,
    EpochRecord,
    TrainingSettings,
    checkpoint_path,
)
from pointviewer.segmentation.parts.shapes import Shape
from pointviewer.segmentation.parts.training_data import TrainingData
from pointviewer.segmentation.parts.variants import PLENTY, with_variants
from pointviewer.segmentation.runs import SegmenterRun
from pointviewer.segmentation.scores import accuracy, confusion, shape_iou
from pointviewer.training.optimizer import Optimizer
from pointviewer.training.weights import save_weights, with_optimizer_state

_TRUSTED_AXES_ACCURACY = 0.95
_STEPS_PER_CORRECTION = 3
# Fewer validation shapes than this pick a lucky epoch more often than a good one.
_MIN_SHAPES_TO_CHOOSE_BY = 20


@dataclass(kw_only=True)
class PartRun(SegmenterRun[Modules]):
    """A run that writes the model to `out`, and beside it a checkpoint."""

    settings: TrainingSettings
    design: Design
    data: TrainingData
    # The epoch whose weights are in the model file.
    kept: EpochRecord | None = None
    axes_accuracy: float = 0.0

    def __post_init__(self) -> None:
        settings, train = self.settings, self.data.train
        self._shapes = with_variants(train, self.design.mirrors, settings.seed, self.progress)
        # The axes finder is judged on its training batches, which says nothing if it can learn them by heart.
        self._trains_finder = len(train) >= PLENTY
        self._keeps_last = settings.keep_last or len(self.data.validation) < _MIN_SHAPES_TO_CHOOSE_BY
        self._batch_size = settings.batch_size or self.network.network.recipe.batch_size
        # A few shapes are gone through many times an epoch, each time in another variant.
        self.steps_per_epoch = max(len(train) // self._batch_size, 128 // self._batch_size, 1)

    def make_optimizer(self) -> Optimizer:
        settings, modules, recipe = self.settings, self.network, self.network.network.recipe
        groups = [] if settings.freeze else modules.network.parameter_groups()
        groups += [{"params": list(module.parameters())} for module in (modules.finder, modules.corrector)]
        decay = recipe.weight_decay if settings.weight_decay is None else settings.weight_decay
        return Optimizer(groups, settings.rate or recipe.rate, decay, plain=settings.plain)

    def loss(self, number: int, device: torch.device) -> tuple[Tensor, list[float]]:
        settings, modules = self.settings, self.network
        epoch, place = divmod(number, self.steps_per_epoch)
        order = np.random.default_rng([settings.seed, 1, epoch]).permutation(len(self._shapes))
        chosen = order.take(place * self._batch_size + np.arange(self._batch_size), mode="wrap")
        random = np.random.default_rng([settings.seed, 0, number])
        torch.manual_seed(random.integers(2**31))
        batch = self._draw([self._shapes[index] for index in chosen], random, device)
        batch = augment(batch, list(self.design.mirrors), random)
        modules.train()
        modules.network.train(not settings.freeze)
        with torch.set_grad_enabled(not settings.freeze):
            logits, features, penalty = self._forward(batch)
            loss = part_loss(logits, batch.parts, with_iou=not settings.plain)
        total = loss + penalty
        if self._trains_finder:
            axes_loss, axes_accuracy = modules.finder.loss(batch.points, random)
            self.axes_accuracy += 0.02 * (axes_accuracy - self.axes_accuracy)
            total = total + axes_loss
        if settings.freeze or number % _STEPS_PER_CORRECTION == 0:
            seen = (tensor.detach()[:, 1::2] for tensor in (batch.points, batch.parts, logits, features))
            fixing_loss = correction_loss(modules.corrector, *seen)
            total, loss = total + fixing_loss, fixing_loss if settings.freeze else loss
        return total, [loss.item()]

    def end_epoch(self, means: list[float], device: torch.device) -> None:
        share_right, iou = self._validate(device)
        record = EpochRecord(self.epoch, means[0], share_right, iou, self.seconds)
        self.history.append(record)
        if not self._keeps_last and (self.kept is None or (record.iou or 0) > (self.kept.iou or 0)):
            self._save_model(record)
        self.on_epoch(record)

    def save(self, finished: bool) -> None:
        if self._keeps_last or self.kept is None:
            self._save_model(self.history[-1] if self.history else None)
        checkpoint = with_optimizer_state(self.network.tensors(), self.optimizer.state())
        save_weights(checkpoint_path(self.out), MODEL_KIND, checkpoint, self._description(finished))

    @torch.no_grad()
    def _validate(self, device: torch.device) -> tuple[float, float] | tuple[None, None]:
        """The mean accuracy and IoU on one fixed sample of each shape: a quick estimate of the full score."""
        if not self.data.validation:
            return None, None
        self.network.eval()
        random, values, matrices = np.random.default_rng(0), range(len(self.design.classes.classes)), []
        for start in range(0, len(self.data.validation), self._batch_size):
            self.report()
            batch = self._draw(self.data.validation[start : start + self._batch_size], random, device)
            pairs = zip(batch.parts.cpu(), self._forward(batch)[0].argmax(dim=2).cpu(), strict=True)
            matrices += [confusion(truth.numpy(), predicted.numpy(), values) for truth, predicted in pairs]
        return float(np.mean([*map(accuracy, matrices)])), float(np.mean([*map(shape_iou, matrices)]))

    def _draw(self, shapes: list[Shape], random: np.random.Generator, device: torch.device) -> Batch:
        return draw_batch(shapes, self.design.points, self.network.network.uses_surface, random, device)

    def _forward(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        # bfloat16 has the range of float32, so the loss needs no scaling.
        narrow = batch.points.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
        with torch.autocast("cuda" if narrow else "cpu", torch.bfloat16, enabled=narrow):
            logits, features, penalty = self.network.network(batch.points, batch.surface)
        return logits.float(), features.float(), penalty

    def _save_model(self, scores: EpochRecord | None) -> None:
        self.kept = scores
        save_weights(
            self.out, MODEL_KIND, self.network.tensors(), self._description(self.done >= 1), half=True
        )

    def _description(self, finished: bool) -> dict[str, Any]:
        training = self.record(finished) | {
            "settings": self.settings.to_json(),
            "train_shapes": len(self.data.train),
            "trained_on": sorted(self.data.trained_on),
            "validation_files": self.data.drawn_for_validation,
            "axes_accuracy": self.axes_accuracy,
            "kept": self.kept and asdict(self.kept),
        }
        finds_axes = (
            self.axes_accuracy >= _TRUSTED_AXES_ACCURACY if self._trains_finder else self.design.finds_axes
        )
        return {"design": replace(self.design, finds_axes=finds_axes).to_json(), "training": training}
