"""Labeling a file into a new one, marked so that the prediction never passes for ground truth."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.progress import Progress, silent
from pointviewer.project.class_file import find_classes, load_classes, variant_of
from pointviewer.project.classes import ClassSet
from pointviewer.project.copied_classes import implied_classes
from pointviewer.project.export import LABEL_SUFFIXES, Target, write_prediction
from pointviewer.project.files import label_key
from pointviewer.project.provenance import Author, Provenance
from pointviewer.project.scan import Scan
from pointviewer.segmentation.evaluation import FileScore, check_values, compare, truth_for
from pointviewer.segmentation.label_map import check_mapping, needs_mapping, with_model_classes
from pointviewer.segmentation.mapped import MappedModel
from pointviewer.segmentation.segmenter import Prediction


@dataclass
class Segmented:
    """What became of one file. It has a `score` if it came with trusted labels in the model's values."""

    labels: np.ndarray
    score: FileScore | None
    notes: list[str]


def segment_file(
    run: MappedModel,
    scan: Scan,
    surroundings: PointCloud,
    target: Target,
    with_confidence: bool = False,
    progress: Progress = silent,
) -> Segmented:
    """The model sees the `surroundings`, which begin with the scan's points. `target` may be a label file."""
    truth, out, own = truth_for(run, scan), target.path, slice(len(scan.cloud))
    if run.mapping:
        check_values(run, truth)
    prediction = run.predict(surroundings, progress=progress)
    prediction = Prediction(prediction.labels[own], prediction.confidence[own])
    cloud, provenance = scan.as_labeled()
    cloud.labels = prediction.labels
    cloud.fields = cloud.fields | ({"confidence": prediction.confidence} if with_confidence else {})
    provenance[label_key(cloud)] = Provenance.all_by(Author.MODEL, len(cloud))
    classes, notes = classes_at(out, run, scan), target.make_way(cloud)
    is_the_truth = truth.trusted.any() and paging.equal(scan.labels.values, prediction.labels)
    notes += write_prediction(target, cloud, provenance, classes, follows_copies=not is_the_truth)
    if not run.mapping and needs_mapping(truth.values, truth.stated, run.model.classes):
        names = ", ".join(f"{part.value} {part.name}" for part in run.classes.classes)
        note = f"{scan.path}: its labels are not the model's. {out.name} has {names} instead; see --label-map"
        return Segmented(prediction.labels, None, [*notes, note])
    score = compare(run, truth, prediction)
    return Segmented(prediction.labels, None if score.iou is None else score, notes)


def classes_at(out: Path, run: MappedModel, scan: Scan) -> ClassSet:
    """What the predicted values mean: the classes that hold at `out`, where the model's are among them."""
    variant, own = variant_of(scan.cloud, out), run.model.classes
    there = load_classes(out.parent, variant=variant)
    if there and (run.mapping or out.suffix.lower() in LABEL_SUFFIXES):
        check_mapping(str(find_classes(out.parent, variant=variant)), [], there, own, run.mapping)
    if run.mapping:
        return with_model_classes(there or scan.classes, own, run.mapping)
    known = there or implied_classes(variant)
    return own if needs_mapping([], known, own) else with_model_classes(known, own, None)
