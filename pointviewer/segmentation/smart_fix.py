"""Smart fix: one click on a wrong region, and the model repairs all of it."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.geometry.level import axis_vector
from pointviewer.geometry.meters import in_meters, scaled
from pointviewer.labeling import edits
from pointviewer.labeling.document import Document
from pointviewer.progress import Progress, in_chunks, silent
from pointviewer.project.change import Change
from pointviewer.project.classes import ClassSet
from pointviewer.project.provenance import Author
from pointviewer.segmentation.mapped import MappedModel
from pointviewer.segmentation.scenes.design import SceneDesign
from pointviewer.selection.regions import RegionFinder, Shape
from pointviewer.selection.vicinity import Vicinity
from pointviewer.selection.volumes import Section

# In a larger scene the model sees the click's vicinity alone.
WHOLE_UP_TO = 1_000_000
# Its radius, in voxels or in spacings of the points: a hint's reach, and what the network sees around that.
RADIUS = 160

# From the classes that come with the fix, and the profile that was clicked in.
Repair = Callable[[ClassSet | None, Section | None], Change]


@dataclass(eq=False)
class _Part:
    """The ascending `rows` of a document that a click works on, and their cloud."""

    rows: np.ndarray
    cloud: PointCloud
    vicinity: Vicinity | None = None
    design: SceneDesign | None = None
    regions: RegionFinder | None = None


_last_parts: WeakKeyDictionary[Document, _Part] = WeakKeyDictionary()


def repair(
    document: Document, model: MappedModel, rank: int, value: int, progress: Progress = silent
) -> Repair:
    """For a click that says that the point at `rank` is a `value`.

    In a scene, hints may have any class, and only what they change is taken: the rest may be Spread's work.
    """
    part, row = _part_around(document, model, rank), int(document.index.rows[rank])
    clicked, count, in_a_scene = bisect_left(part.rows, row), len(part.rows), model.is_for_scenes
    labels, authors = (paging.take(array, part.rows) for array in (document.labels, document.authors))
    known, unlabeled = model.classes.values, document.classes.unlabeled

    def painted(some: slice) -> np.ndarray:
        usable = ~np.isin(labels[some], unlabeled) & (in_a_scene | np.isin(labels[some], known))
        return some.start + np.flatnonzero(usable & (authors[some] == Author.USER) & (part.rows[some] != row))

    told = paging.joined(chain(map(painted, in_chunks(count)), [np.array([clicked])]), count, np.int32)
    told_labels = paging.copy(paging.take(labels, told))
    told_labels[-1] = value
    hinted = model.predict(part.cloud, (told, told_labels), progress=progress).labels
    plain = model.predict(part.cloud, progress=progress).labels if in_a_scene else labels
    region, was = paging.zeros(count, bool), labels[clicked]
    if was != value and (authors[clicked] not in (Author.MODEL, Author.USER) or was != plain[clicked]):
        # These labels are not the model's: only the wrong patch under the click gives way.
        wrong = paging.computed(count, lambda some: (labels[some] == was) & (hinted[some] == value))
        part.regions = part.regions or RegionFinder(in_meters(part.cloud).points, progress)
        paging.put(region, part.regions.grow(clicked, Shape.PIECE, wrong).at(0.5), True)
    if in_a_scene:
        region[clicked] = True
        for some in in_chunks(count):
            hinted[some] = np.where(region[some] | (hinted[some] != plain[some]), hinted[some], labels[some])
    return partial(edits.smart_fix, document, row, hinted, region, among=part.rows)


def _part_around(document: Document, model: MappedModel, rank: int) -> _Part:
    index, cloud, part = document.index, document.cloud, _last_parts.get(document)
    design = (
        getattr(model.model, "design", None) if model.is_for_scenes and len(index) > WHOLE_UP_TO else None
    )
    if part and part.design == design and (not part.vicinity or part.vicinity.serves(index, rank)):
        return part
    if design is None:
        part = _Part(
            paging.computed(len(cloud), lambda some: np.arange(some.start, some.stop, dtype=np.int32)), cloud
        )
    else:
        from pointviewer.segmentation.scenes.scene import measured_part

        up = axis_vector(model.up or "+z")
        near = Vicinity.around(index, rank, up, RADIUS * design.voxel, int(np.pi * RADIUS**2))
        (rows := paging.take(index.rows, near.ranks)).sort()
        around = measured_part(cloud, rows, paging.take(cloud.points, rows))
        part = _Part(rows, scaled(around, index.scale), near, design)
    _last_parts[document] = part
    return part
