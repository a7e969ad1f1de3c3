"""Teaching a scene model the user's classes, from reviewed files or from dabs."""

from collections.abc import Callable
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.formats.safe_write import check_writable
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.sampling import robust_extent, sample_points
from pointviewer.progress import Progress, silent
from pointviewer.project.classes import ClassSet
from pointviewer.segmentation.catalog import ModelInfo, model_info, scene_design
from pointviewer.segmentation.dataset import nothing_to_train_on
from pointviewer.segmentation.parts.settings import (
    EpochRecord,
    TrainingSettings,
)
from pointviewer.segmentation.parts.shapes import shape_checksum
from pointviewer.segmentation.runs import require_same_classes, resumed_settings, stopped_run
from pointviewer.segmentation.scenes.crops import Example, draw_crop
from pointviewer.segmentation.scenes.design import SceneDesign
from pointviewer.segmentation.scenes.kinds import AIRBORNE, STREET, kind_of
from pointviewer.segmentation.scenes.network import FEATURES, SceneNetwork, load_network
from pointviewer.segmentation.scenes.scene import turn_upright
from pointviewer.segmentation.scenes.trainer import SceneRun
from pointviewer.segmentation.scenes.training_data import (
    Areas,
    TrainingData,
    as_many_as_fit,
    classes_of,
    labeled_scenes,
    pieces_of,
    read_training_data,
)
from pointviewer.training.devices import Device

STEPS_PER_EPOCH, DEFAULT_EPOCHS = 50, 10
_RATE, _RATE_FOR_DABS = 0.002, 0.0003
_PROBED_CROPS = 24
_VOXELS_ACROSS_A_ROOM = 200


def train_scene(
    dataset: Path,
    out: Path,
    settings: TrainingSettings,
    *,
    resume: bool = False,
    progress: Progress = silent,
    on_epoch: Callable[[EpochRecord], None] = lambda record: None,
) -> SceneRun:
    """The finished run, which goes on from the bundled model for that kind of scene unless another is named.

    Canceled from `progress` leaves a checkpoint and the latest model.
    """
    device = Device(settings.device)
    check_writable(out)
    if resume:
        design = scene_design(stopped := stopped_run(out))
        network, state, earlier = load_network(stopped.path)
        settings = resumed_settings(stopped.path, earlier, settings)
        scenes = labeled_scenes(dataset, settings, progress)
        inherited, areas = frozenset(earlier["inherited"]), Areas(**earlier["areas"])
        data = read_training_data(dataset, scenes, settings, design.voxel, inherited, areas, progress)
        require_same_classes(dataset, data.classes, stopped)
        data.trained_on |= stopped.trained_on
    else:
        scenes = labeled_scenes(dataset, settings, progress)
        if (first := next(scenes, None)) is None:
            raise nothing_to_train_on(dataset)
        base, design = _starting_point(first[0].cloud, settings)
        scenes, first = chain(iter([first]), scenes), None  # so that its cloud goes once it is used
        data = read_training_data(dataset, scenes, settings, design.voxel, base.trained_on, Areas(), progress)
        design, state, earlier = replace(design, classes=data.classes), {}, {}
        network = _with_new_head(base, design, data.train, progress)
    run = _new_run(out, settings, device, design, network, data, progress)
    run.on_epoch = on_epoch
    run.finish_after(earlier, state)
    return run


def keep_as_model(
    cloud: PointCloud,
    labels: np.ndarray,
    classes: ClassSet,
    out: Path,
    settings: TrainingSettings,
    progress: Progress = silent,
) -> SceneRun:
    """A scene model that labels as `labels` (N,) do, such as Spread's. A guess gives it no score."""
    check_writable(out)
    base, design = _starting_point(cloud, settings)
    known = paging.computed(len(cloud), lambda rows: ~np.isin(labels[rows], classes.unlabeled))
    labeled = replace(cloud, labels=labels)
    found = pieces_of(labeled, known, design.voxel, settings.up, Areas(), np.eye(4), progress)
    pieces = as_many_as_fit(found, np.random.default_rng(0))
    design = replace(design, classes=classes_of(pieces, classes, cloud.name))
    examples = [piece.example(design.classes.values) for piece in pieces]
    trained_on = base.trained_on | {shape_checksum(cloud)}
    data = TrainingData(examples, [], design.classes, trained_on, base.trained_on, Areas(held_out=[]))
    network = _with_new_head(base, design, examples, progress)
    settings = replace(settings, epochs=settings.epochs_or(2))
    run = _new_run(out, settings, Device(settings.device), design, network, data, progress)
    run.finish_after({}, {})
    return run


def _new_run(
    out: Path,
    settings: TrainingSettings,
    device: Device,
    design: SceneDesign,
    network: SceneNetwork,
    data: TrainingData,
    progress: Progress,
) -> SceneRun:
    known = sum(len(rows) for example in data.train for rows in example.rows_by_target)
    return SceneRun(
        out=out,
        network=network,
        device=device,
        epochs=settings.epochs_or(DEFAULT_EPOCHS),
        minutes=settings.minutes,
        progress=progress,
        steps_per_epoch=STEPS_PER_EPOCH,
        epochs_per_record=settings.validate_every,
        design=design,
        examples=data.train,
        validation=data.validation,
        # A few dabs are soon learned by heart, at the cost of all that the network knew.
        rate=settings.rate or float(np.interp(known, (2000, 20_000), (_RATE_FOR_DABS, _RATE))),
        seed=settings.seed,
        facts={
            "settings": settings.to_json(),
            "trained_on": sorted(data.trained_on),
            "inherited": sorted(data.inherited),
            "areas": asdict(data.areas),
        },
    )


def _starting_point(cloud: PointCloud, settings: TrainingSettings) -> tuple[ModelInfo, SceneDesign]:
    """The model to go on from, and its design as it suits this kind of cloud."""
    kind = kind_of(cloud, turn_upright(settings.up))
    base = model_info(settings.start_from or (AIRBORNE if kind == AIRBORNE else STREET))
    design = scene_design(base)
    if kind in design.kinds:
        return base, design
    extent = robust_extent(sample_points(cloud.points, 20_000) * meters_per_unit(cloud))
    voxel = (
        design.voxel if kind in (AIRBORNE, STREET) else min(extent / _VOXELS_ACROSS_A_ROOM, design.voxel / 2)
    )
    return base, replace(design, voxel=max(voxel, 1e-6), kinds=(kind,))


@torch.no_grad()
def _with_new_head(
    base: ModelInfo, design: SceneDesign, examples: list[Example], progress: Progress
) -> SceneNetwork:
    """The base network with its last layer fitted to the new classes, so that training starts from there."""
    from sklearn.linear_model import LogisticRegression

    network, random, count = load_network(base.path)[0], np.random.default_rng(0), len(design.classes.classes)
    # A row of zeros for each class, which no crop may happen to show.
    seen, targets = [np.zeros((count, FEATURES), np.float32)], [np.arange(count)]
    for _ in range(_PROBED_CROPS):
        progress("Preparing the network", 0)
        levels, inputs, wanted = draw_crop(examples[random.integers(len(examples))], design.voxel, random)
        known = random.permutation(np.flatnonzero(wanted >= 0))[:500]
        seen.append(network(levels, inputs, torch.float32)[1].numpy()[known])
        targets.append(wanted[known])
    fit = LogisticRegression(C=0.01, class_weight="balanced", tol=1e-3).fit(
        np.vstack(seen), np.concatenate(targets)
    )
    signs = np.array([-0.5, 0.5]) if count == 2 else np.ones(count)
    network.head = torch.nn.Linear(FEATURES, count)
    network.head.weight.copy_(torch.from_numpy(signs[:, None] * fit.coef_))
    network.head.bias.copy_(torch.from_numpy(signs * fit.intercept_))
    return network
