"""Training a part model on a labeled folder: from new weights, another model's, or a checkpoint."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pointviewer.errors import PointViewerError
from pointviewer.formats.safe_write import check_writable
from pointviewer.progress import Progress, silent
from pointviewer.segmentation.catalog import Design, ModelInfo, model_info, part_design
from pointviewer.segmentation.parts.axes import DEFAULT_AXES, nearest_pose
from pointviewer.segmentation.parts.batches import mirror_axes
from pointviewer.segmentation.parts.domain import Domain
from pointviewer.segmentation.parts.modules import NETWORKS, Modules, load_modules
from pointviewer.segmentation.parts.settings import (
    DEFAULT_EPOCHS,
    NETWORK_NAMES,
    EpochRecord,
    TrainingSettings,
)
from pointviewer.segmentation.parts.trainer import PartRun
from pointviewer.segmentation.parts.training_data import TrainingData, read_training_data
from pointviewer.segmentation.runs import require_same_classes, resumed_settings, stopped_run
from pointviewer.training.devices import Device


def train_parts(
    dataset: Path,
    out: Path,
    settings: TrainingSettings,
    *,
    resume: bool = False,
    progress: Progress = silent,
    on_epoch: Callable[[EpochRecord], None] = lambda record: None,
    warn: Callable[[str], None] = lambda message: None,
) -> PartRun:
    """The finished run. Canceled from `progress` leaves a checkpoint, and the best model so far."""
    device = Device(settings.device)
    check_writable(out)
    optimizer_state: dict[str, Tensor] = {}
    earlier: dict[str, Any] = {}
    if resume:
        design = part_design(stopped := stopped_run(out))
        modules, optimizer_state, earlier = load_modules(stopped.path, design)
        settings = resumed_settings(stopped.path, earlier, settings)
        data = read_training_data(
            dataset, settings, design.axes, progress, stopped.trained_on, stopped.validation_files
        )
        require_same_classes(dataset, data.classes, stopped)
    else:
        base = None if settings.start_from is None else model_info(settings.start_from)
        design, modules, data = _fresh_start(dataset, settings, base, progress)
    if data.ignores_zero:
        warn("Points labeled 0 are taken as unlabeled. If 0 is a class, train with --zero-is-class.")

    # The first release scored a run without validation shapes on its training shapes.
    unscored = {} if data.validation else {"accuracy": None, "iou": None}
    earlier["history"] = [epoch | unscored for epoch in earlier.get("history", [])]
    run = PartRun(
        out=out,
        network=modules,
        device=device,
        epochs=settings.epochs_or(DEFAULT_EPOCHS),
        minutes=settings.minutes,
        progress=progress,
        epochs_per_record=settings.validate_every,
        settings=settings,
        design=design,
        data=data,
        on_epoch=on_epoch,
        kept=EpochRecord(**earlier["kept"] | unscored) if earlier.get("kept") and out.exists() else None,
        axes_accuracy=earlier.get("axes_accuracy", 0.0),
    )
    run.finish_after(earlier, optimizer_state)
    return run


def _fresh_start(
    dataset: Path, settings: TrainingSettings, base: ModelInfo | None, progress: Progress
) -> tuple[Design, Modules, TrainingData]:
    network = part_design(base).network if base else settings.network or NETWORK_NAMES[0]
    if base and settings.network not in (None, network):
        raise PointViewerError(f"{base.path}: is a {network} network, not a {settings.network} network")
    axes = nearest_pose(settings.up, settings.forward, part_design(base).axes if base else DEFAULT_AXES)
    data = read_training_data(dataset, settings, axes, progress, base.trained_on if base else frozenset())
    if base and settings.freeze and data.classes.values != base.classes.values:
        raise PointViewerError(f"{dataset}: its classes are not those of the frozen model {base.name}")
    points = settings.points or (part_design(base).points if base else NETWORKS[network].recipe.points)
    mirrors = mirror_axes(data.train, len(data.classes.classes))
    # Too few shapes to train an axes finder may still use the one that knows their kind.
    same_kind = base if base and base.classes == data.classes else None
    design = Design(
        network, data.classes, points, *axes, mirrors, bool(same_kind and part_design(same_kind).finds_axes)
    )
    torch.manual_seed(settings.seed)
    modules = Modules(design)
    if base:
        modules.adopt(load_modules(base.path, part_design(base))[0])
    modules.domain = Domain.of((shape.points for shape in data.train), modules.domain if same_kind else None)
    return design, modules, data
