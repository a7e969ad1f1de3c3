"""One step of training, and one pass of validation."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from pointviewer.progress import Progress
from pointviewer.segmentation.catalog import Design
from pointviewer.segmentation.parts.batches import Batch, augment, draw_batch
from pointviewer.segmentation.parts.clicks import correction_loss
from pointviewer.segmentation.parts.losses import part_loss
from pointviewer.segmentation.parts.modules import Modules
from pointviewer.segmentation.parts.settings import TrainingSettings
from pointviewer.segmentation.parts.shapes import Shape
from pointviewer.segmentation.parts.variants import PLENTY, with_variants
from pointviewer.segmentation.scores import accuracy, confusion, shape_iou
from pointviewer.training.optimizer import Optimizer

_TRUSTED_AXES_ACCURACY = 0.95
_STEPS_A_CORRECTION = 3


class Trainer:
    def __init__(
        self,
        modules: Modules,
        design: Design,
        shapes: list[Shape],
        settings: TrainingSettings,
        device: torch.device,
        progress: Progress,
    ) -> None:
        self.modules = modules.to(device)
        self.axes_accuracy = 0.0
        self._design, self._settings, self._device = design, settings, device
        self._shapes = with_variants(
            shapes, design.mirrors, settings.seed, lambda: progress("Preparing the shapes", 0)
        )
        # The axes finder is judged on its training batches, which says nothing if it can learn them by heart.
        self._trains_finder = len(shapes) >= PLENTY
        recipe = modules.network.recipe
        self.batch_size = settings.batch_size or recipe.batch_size
        # A few shapes are gone through many times an epoch, each time in another variant.
        self.steps_per_epoch = max(len(shapes) // self.batch_size, 128 // self.batch_size, 1)
        groups = [] if settings.freeze else modules.network.parameter_groups()
        groups += [{"params": list(each.parameters())} for each in (modules.finder, modules.corrector)]
        decay = recipe.weight_decay if settings.weight_decay is None else settings.weight_decay
        self.optimizer = Optimizer(groups, settings.rate or recipe.rate, decay, plain=settings.plain)

    @property
    def finds_axes(self) -> bool:
        return (
            self.axes_accuracy >= _TRUSTED_AXES_ACCURACY if self._trains_finder else self._design.finds_axes
        )

    def step(self, number: int, rate_factor: float) -> float:
        """The part network's loss. All chance follows from the seed and `number`, so a run can resume."""
        settings, modules = self._settings, self.modules
        random = np.random.default_rng([settings.seed, 0, number])
        torch.manual_seed(random.integers(2**31))
        batch = augment(self._draw(self._shapes_of_step(number), random), list(self._design.mirrors), random)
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
        if settings.freeze or number % _STEPS_A_CORRECTION == 0:
            seen = (each.detach()[:, 1::2] for each in (batch.points, batch.parts, logits, features))
            fixing_loss = correction_loss(modules.corrector, *seen)
            total, loss = total + fixing_loss, fixing_loss if settings.freeze else loss
        total.backward()
        self.optimizer.step(1.0 if settings.plain else rate_factor)
        return loss.item()

    @torch.no_grad()
    def validate(self, shapes: list[Shape], between_batches: Callable[[], None]) -> tuple[float, float]:
        """The mean accuracy and IoU on one fixed sample of each shape: a quick estimate of the full score."""
        self.modules.eval()
        random, values = np.random.default_rng(0), range(len(self._design.classes.classes))
        matrices = []
        for start in range(0, len(shapes), self.batch_size):
            between_batches()
            batch = self._draw(shapes[start : start + self.batch_size], random)
            predicted = self._forward(batch)[0].argmax(dim=2).cpu().numpy()
            matrices += [
                confusion(*pair, values) for pair in zip(batch.parts.cpu().numpy(), predicted, strict=True)
            ]
        return float(np.mean([*map(accuracy, matrices)])), float(np.mean([*map(shape_iou, matrices)]))

    def _shapes_of_step(self, number: int) -> list[Shape]:
        epoch, place = divmod(number, self.steps_per_epoch)
        order = np.random.default_rng([self._settings.seed, 1, epoch]).permutation(len(self._shapes))
        places = np.arange(place * self.batch_size, (place + 1) * self.batch_size)
        return [self._shapes[index] for index in order.take(places, mode="wrap")]

    def _draw(self, shapes: list[Shape], random: np.random.Generator) -> Batch:
        return draw_batch(
            shapes, self._design.points, self.modules.network.uses_surface, random, self._device
        )

    def _forward(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        # bfloat16 has the range of float32, so the loss needs no scaling.
        narrow = self._device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        with torch.autocast("cuda", torch.bfloat16) if narrow else nullcontext():
            logits, features, penalty = self.modules.network(batch.points, batch.surface)
        return logits.float(), features.float(), penalty
