"""What a run starts with: new weights, those of another model, or its own checkpoint."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress
from pointviewer.segmentation.catalog import Design, model_info
from pointviewer.segmentation.parts.axes import DEFAULT_AXES, nearest_pose, turn_from
from pointviewer.segmentation.parts.batches import mirror_axes
from pointviewer.segmentation.parts.domain import Domain
from pointviewer.segmentation.parts.modules import NETWORKS, Modules, load_modules
from pointviewer.segmentation.parts.settings import NETWORK_NAMES, TrainingSettings
from pointviewer.segmentation.parts.shapes import Shape
from pointviewer.segmentation.parts.training_data import TrainingData, read_training_data


@dataclass
class Start:
    settings: TrainingSettings
    design: Design
    modules: Modules
    train: list[Shape]
    validation: list[Shape]
    data: TrainingData
    # What a checkpoint holds of the run so far.
    optimizer: dict[str, Tensor] = field(default_factory=dict)
    earlier: dict[str, Any] = field(default_factory=dict)


def fresh_start(dataset: Path, settings: TrainingSettings, progress: Progress) -> Start:
    base = None if settings.start_from is None else model_info(settings.start_from)
    network = base.design.network if base else settings.network or NETWORK_NAMES[0]
    if base and settings.network not in (None, network):
        raise PointViewerError(f"{base.path}: is a {network} network, not a {settings.network} network")
    usual_axes = (base.design.up, base.design.forward) if base else DEFAULT_AXES
    axes = nearest_pose(settings.up, settings.forward, usual_axes)
    data = read_training_data(dataset, settings, progress)
    train, validation = _shapes(data, axes, progress)
    points = settings.points or (base.design.points if base else NETWORKS[network].recipe.points)
    design = Design(
        network, data.classes, points, *axes, tuple(mirror_axes(train, len(data.classes.classes)))
    )
    if base and design.classes == base.classes:
        # Too few shapes to train an axes finder may still use the one that knows their kind.
        design = replace(design, finds_axes=base.design.finds_axes)
    torch.manual_seed(settings.seed)
    modules = Modules(design)
    inherited = None
    if base:
        trained = load_modules(base.path, base.design)[0]
        if settings.freeze and (design.classes.values != base.classes.values):
            raise PointViewerError(f"{dataset}: its classes are not those of the frozen model {base.name}")
        modules.adopt(trained)
        inherited = trained.domain if design.classes == base.classes else None
    modules.domain = Domain.of((shape.points for shape in train), inherited)
    return Start(settings, design, modules, train, validation, data)


def resumed_start(dataset: Path, checkpoint: Path, anew: TrainingSettings, progress: Progress) -> Start:
    if not checkpoint.exists():
        raise PointViewerError(f"{checkpoint}: there is no checkpoint to resume from")
    design = model_info(checkpoint).design
    modules, optimizer, earlier = load_modules(checkpoint, design)
    settings = replace(TrainingSettings(**earlier["settings"]), device=anew.device)
    if anew.epochs or anew.minutes:
        settings = replace(settings, epochs=anew.epochs, minutes=anew.minutes)
    goes_further = (settings.epochs or 0) > (earlier["history"] or [{"epoch": 0}])[-1]["epoch"] or (
        60 * (settings.minutes or 0) > earlier["seconds"]
    )
    if earlier["done"] >= 1 and not ((anew.epochs or anew.minutes) and goes_further):
        raise PointViewerError(f"{checkpoint}: that run is complete; give it more epochs or minutes to go on")
    data = read_training_data(dataset, settings, progress, kept_back_before=earlier["validation_files"])
    if data.classes.values != design.classes.values:
        raise PointViewerError(f"{dataset}: its classes have changed since the run stopped; train anew")
    train, validation = _shapes(data, (design.up, design.forward), progress)
    return Start(settings, design, modules, train, validation, data, optimizer, earlier)


def _shapes(data: TrainingData, axes: tuple[str, str], progress: Progress) -> tuple[list[Shape], list[Shape]]:
    turn, shapes = turn_from(*axes), []
    for sample in (*data.train, *data.validation):
        progress("Preparing the shapes", 0)
        shapes.append(sample.shape(data.classes, turn))
    return shapes[: len(data.train)], shapes[len(data.train) :]
