"""A folder of scenes read for training: pieces with known labels, and the areas kept for validation."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.rigid import move
from pointviewer.geometry.sampling import robust_extent
from pointviewer.geometry.voxels import cell_keys
from pointviewer.progress import Progress, in_chunks, portion
from pointviewer.project.classes import ClassSet
from pointviewer.project.files import may_have_labels
from pointviewer.project.project import Project
from pointviewer.project.sequence import Sequence
from pointviewer.segmentation.dataset import (
    Truth,
    joined_classes,
    names_for_training,
    training_files,
)
from pointviewer.segmentation.parts.settings import TrainingSettings
from pointviewer.segmentation.parts.shapes import shape_checksum
from pointviewer.segmentation.scenes.crops import Example
from pointviewer.segmentation.scenes.design import MAX_CLASSES
from pointviewer.segmentation.scenes.scene import Scene, scene_of, turn_upright
from pointviewer.segmentation.scenes.tiles import tiles_of, unit_of
from pointviewer.segmentation.scenes.truth import OTHER, scene_truth
from pointviewer.segmentation.scores import class_indices

# Of a larger data set, pieces are drawn at random; 50 bytes a point.
MAX_POINTS = 20_000_000
_PIECE_POINTS, _VALIDATION_POINTS, _SAMPLED = 200_000, 300_000, 1_000_000
_AREAS_ACROSS, _WIDEST_AREA = 5, 800  # the latter in units


@dataclass(eq=False)
class Piece:
    """A part of a file: its scene, and the `labels` (K,) and `areas` (K,) of its `known` rows (K,)."""

    scene: Scene
    known: np.ndarray
    labels: np.ndarray
    areas: np.ndarray
    may_validate: bool = False
    may_train: bool = True

    def example(self, values: list[int], chosen: np.ndarray | slice = slice(None)) -> Example:
        targets = np.full(len(self.scene), -1, np.int16)
        targets[self.known[chosen]] = class_indices(self.labels[chosen], values)
        return Example(self.scene, targets, weight=float(np.sqrt(len(self.known))))


@dataclass
class Areas:
    """Squares of the map, `side` meters wide. Those with the keys `held_out` are never trained on."""

    side: float = 0.0
    held_out: list[int] | None = None


@dataclass
class TrainingData:
    """Nothing that is known in `validation` is known in `train`, or was trained on before."""

    train: list[Example]
    validation: list[Example]
    classes: ClassSet
    # Digests of the clouds in `train`, and of those that the starting weights were trained on.
    trained_on: frozenset[int]
    inherited: frozenset[int]  # the latter alone
    areas: Areas


def labeled_scenes(
    dataset: Path, settings: TrainingSettings, progress: Progress
) -> Iterator[tuple[Truth, bool, np.ndarray]]:
    """Each file with known labels, whether its layout keeps it for validation, and its pose in a drive."""
    (paths, kept_back), project = training_files(dataset, settings.category), Project(dataset)
    drives: dict[Path, Sequence] = {}
    for path in paths:
        progress("Reading the labeled files", 0)
        if not may_have_labels(path):
            continue
        truth = scene_truth(project.scan(path).load(portion(progress, 0, 0)), settings.zero_is_class)
        if truth.trusted.any():
            pose = np.eye(4)
            with suppress(PointViewerError):
                drive = drives[path.parent] = drives.get(path.parent) or Sequence(project, path.parent)
                if drive.has_poses and (frame := drive.frame_of(path)) is not None:
                    pose = drive.pose(frame)
            yield truth, path in kept_back, pose


def pieces_of(
    cloud: PointCloud,
    known: np.ndarray,
    voxel: float,
    up: str | None,
    areas: Areas,
    pose: np.ndarray,
    progress: Progress,
) -> Iterator[Piece]:
    """Those that hold some of the `known` (N,) rows. The first cloud sets the side of the areas."""
    if cloud.labels is None or not known.any():
        return
    turn = turn_upright(up)
    scene, rows, voxels = scene_of(cloud, voxel, turn, portion(progress, 0, 0))
    # A dab may have missed the very point that stands for its voxel.
    speaker = paging.zeros(len(scene), np.int32, long=paging.is_paged(rows))  # its row plus one
    for part in in_chunks(len(cloud)):
        found = np.flatnonzero(known[part] & (voxels[part] >= 0))
        paging.put(speaker, voxels[part][found], part.start + found + 1)
    for part in in_chunks(len(scene)):
        np.copyto(speaker[part], rows[part] + 1, where=paging.take(known, rows[part]))
    unit = unit_of(scene, voxel)
    if not areas.side:
        sample = paging.every(scene.points, len(scene) // _SAMPLED + 1)
        areas.side = min(robust_extent(sample[:, :2]) / _AREAS_ACROSS, _WIDEST_AREA * unit)
    for own in tiles_of(scene.points, unit, _PIECE_POINTS):
        progress("Reading the labeled files", 0)
        if len(found := np.flatnonzero(speaker[own])):
            piece, speakers = scene[own], speaker[own[found]] - 1
            piece.points = (piece.points - piece.points[0]).astype(np.float32)
            places = move(paging.take(cloud.points, speakers), pose) * meters_per_unit(cloud) @ turn
            labels = paging.take(cloud.labels, speakers)
            yield Piece(piece, found.astype(np.int32), labels, cell_keys(places[:, :2], areas.side))


def as_many_as_fit(pieces: Iterable[Piece], random: np.random.Generator) -> list[Piece]:
    """All of them, or some that are drawn at random and hold MAX_POINTS at most."""
    kept: list[Piece] = []
    share = 1.0
    for piece in pieces:
        kept += [piece] * (random.random() < share)
        while len(kept) > 10 and sum(len(each.scene) for each in kept) > MAX_POINTS:
            kept, share = [each for each in kept if random.random() < 0.8], 0.8 * share
    return kept


def read_training_data(
    dataset: Path,
    scenes: Iterator[tuple[Truth, bool, np.ndarray]],
    settings: TrainingSettings,
    voxel: float,
    trained_on: frozenset[int],
    areas: Areas,
    progress: Progress,
) -> TrainingData:
    """A resumed run brings its `areas`, and as `trained_on` only what its starting weights knew."""
    digests: set[int] = set()
    random, stated = np.random.default_rng(0), None

    def all_pieces() -> Iterator[Piece]:
        nonlocal stated
        for truth, is_kept_back, pose in scenes:
            digest, stated = shape_checksum(truth.cloud), joined_classes(stated, truth)
            is_unseen = digest not in trained_on and not (is_kept_back and digest in digests)
            if not is_kept_back:
                digests.add(digest)
            for piece in pieces_of(truth.cloud, truth.trusted, voxel, settings.up, areas, pose, progress):
                piece.may_validate, piece.may_train = is_unseen, not is_kept_back
                yield piece

    pieces = as_many_as_fit(all_pieces(), random)
    train = [piece for piece in pieces if piece.may_train]
    classes = classes_of(train, stated, str(dataset))
    if len(train) < len(pieces):
        areas.held_out = []
        validation = [
            piece.example(classes.values) for piece in pieces if piece.may_validate and not piece.may_train
        ]
    else:
        if areas.held_out is None:
            areas.held_out = _held_out(pieces, classes.values, settings.holdout)
        validation = [
            piece.example(classes.values, np.isin(piece.areas, areas.held_out))
            for piece in pieces
            if piece.may_validate
        ]
    examples = [piece.example(classes.values, ~np.isin(piece.areas, areas.held_out)) for piece in train]
    validation = [example for example in validation if example.rows_by_target]
    validation = [validation[index] for index in random.permutation(len(validation))]
    enough = (
        np.searchsorted(np.cumsum([len(example.scene) for example in validation]), _VALIDATION_POINTS) + 1
    )
    examples = [example for example in examples if example.rows_by_target]
    return TrainingData(examples, validation[:enough], classes, trained_on | digests, trained_on, areas)


def classes_of(pieces: list[Piece], stated: ClassSet | None, subject: str) -> ClassSet:
    """Those that occur in the pieces, named as stated."""
    values = sorted({value for piece in pieces for value in np.unique(piece.labels).tolist()})
    named = names_for_training(values, stated, subject, MAX_CLASSES)
    classes = (OTHER if value in named.unlabeled else named.get(value) for value in values)
    return ClassSet(tuple(classes), tuple(value for value in named.unlabeled if value not in values))


def _held_out(pieces: list[Piece], values: list[int], share: float) -> list[int]:
    """Areas drawn at random, such that every class keeps most of its points for training."""
    keys, places = np.unique(np.concatenate([piece.areas for piece in pieces]), return_inverse=True)
    classes = class_indices(np.concatenate([piece.labels for piece in pieces]), values)
    counts = np.bincount(places * len(values) + classes, minlength=len(keys) * len(values)).reshape(
        len(keys), -1
    )
    eligible = np.unique(
        np.concatenate([np.empty(0, np.int64), *(piece.areas for piece in pieces if piece.may_validate)])
    )
    totals, taken, chosen = counts.sum(axis=0), np.zeros(len(values)), []
    for area in np.random.default_rng(0).permutation(np.searchsorted(keys, eligible)):
        then = taken + counts[area]
        if then.sum() <= share * totals.sum() and (then <= max(share, 0.35) * totals).all():
            taken = then
            chosen.append(int(keys[area]))
    # A score on one class alone says nothing.
    return chosen if np.count_nonzero(taken) > 1 else []
