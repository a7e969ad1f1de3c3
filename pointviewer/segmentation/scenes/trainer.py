"""What the training loop does with a scene model: a step, a pass of validation, and the files."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pointviewer.segmentation.parts.settings import EpochRecord, checkpoint_path
from pointviewer.segmentation.runs import SegmenterRun
from pointviewer.segmentation.scenes.crops import Example, draw_crop
from pointviewer.segmentation.scenes.design import SCENE_KIND, SceneDesign
from pointviewer.segmentation.scenes.network import SceneNetwork
from pointviewer.segmentation.scenes.pyramid import joined
from pointviewer.segmentation.scenes.tiles import run_tiles, unit_of
from pointviewer.segmentation.scores import accuracy, class_ious, confusion
from pointviewer.training.devices import fast_dtype
from pointviewer.training.optimizer import Optimizer
from pointviewer.training.weights import save_weights, with_optimizer_state

_WEIGHT_DECAY = 0.05
# A class that is a hundred times as rare counts four times as much.
_RARITY = 0.3
_SMOOTHING = 0.02


@dataclass(kw_only=True)
class SceneRun(SegmenterRun[SceneNetwork]):
    """A run that writes the latest model to `out`, and beside it a checkpoint."""

    design: SceneDesign
    examples: list[Example]
    # Their known targets lie in areas where those of `examples` are unknown.
    validation: list[Example]
    # Targets beyond the classes, each of which stands for any of these classes.
    alternatives: list[list[int]] = field(default_factory=list)
    rate: float
    crops: int = 2
    seed: int = 0
    # What else the file says about the training.
    facts: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        classes = len(self.design.classes.classes)
        self._allowed = torch.eye(classes + len(self.alternatives), classes)
        for target, members in enumerate(self.alternatives, classes):
            self._allowed[target, members] = 1
        self._chances = np.array([example.weight for example in self.examples], float)
        self._chances /= self._chances.sum()
        counts = (
            np.bincount(example.targets + 1, minlength=len(self._allowed) + 1)[1:]
            for example in self.examples
        )
        shares = self._chances @ np.array([count / count.sum() for count in counts])
        self._weights = torch.tensor(((self._allowed.numpy() @ shares[:classes]) + 1e-3) ** -_RARITY).float()

    @property
    def kept(self) -> EpochRecord | None:
        """The epoch whose weights are in the model file."""
        return self.history[-1] if self.history else None

    def make_optimizer(self) -> Optimizer:
        return Optimizer(self.network.parameter_groups(), self.rate, _WEIGHT_DECAY)

    def loss(self, number: int, device: torch.device) -> tuple[Tensor, list[float]] | None:
        random = np.random.default_rng([self.seed, number])
        drawn = random.choice(len(self.examples), self.crops, p=self._chances)
        crops = (draw_crop(self.examples[index], self.design.voxel, random) for index in drawn)
        pyramids, inputs, targets = zip(*crops, strict=True)
        known = np.flatnonzero((target := np.concatenate(targets)) >= 0)
        if not len(known):
            return None
        # Half precision would need the loss scaled, which bfloat16 does not.
        dtype = torch.bfloat16 if fast_dtype(device) == torch.bfloat16 else torch.float32
        logits, _ = self.network(joined(list(pyramids)), np.concatenate(inputs), dtype)
        wanted = torch.from_numpy(target[known]).long()
        allowed, weights = self._allowed[wanted].to(device), self._weights[wanted].to(device)
        log_chances = logits.index_select(0, torch.from_numpy(known).to(device)).log_softmax(dim=1)
        losses = -((log_chances.exp() * allowed).sum(dim=1) + 1e-7).log() - _SMOOTHING * log_chances.mean(
            dim=1
        )
        loss = (losses * weights).sum() / weights.sum()
        return loss, [loss.item()]

    def end_epoch(self, means: list[float], device: torch.device) -> None:
        classes = range(len(self.design.classes.classes))
        matrix = np.zeros((len(classes), len(classes)), np.int64)
        for example in self.validation:
            unit = unit_of(example.scene, self.design.voxel)
            for rows, logits, _ in run_tiles(self.network, example.scene, unit, lambda *_: self.report()):
                matrix += confusion(example.targets[rows], logits.numpy().argmax(axis=1), classes)
        share, iou = (
            (accuracy(matrix), float(np.nanmean(class_ious(matrix)))) if matrix.any() else (None, None)
        )
        self.history.append(EpochRecord(self.epoch, means[0], share, iou, self.seconds))
        self.on_epoch(self.history[-1])

    def save(self, finished: bool) -> None:
        training = self.facts | self.record(finished)
        record, tensors = {"design": self.design.to_json(), "training": training}, self.network.state_dict()
        checkpoint = with_optimizer_state(tensors, self.optimizer.state())
        save_weights(self.out, SCENE_KIND, tensors, record, half=True)
        save_weights(checkpoint_path(self.out), SCENE_KIND, checkpoint, record)
