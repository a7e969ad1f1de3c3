"""From a file to a document. A large file goes through the block cache, and can be watched as it is read."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointviewer import cache_space, formats, paging
from pointviewer.formats.table import onlooker
from pointviewer.geometry.blocks import PointIndex
from pointviewer.labeling.document import Document, RankedLabels
from pointviewer.progress import Progress, portion, silent
from pointviewer.project import block_cache
from pointviewer.project.change import CLASSES
from pointviewer.project.project import Project
from pointviewer.project.scan import SavedScan, Scan
from pointviewer.project.settings import ReadOptions


@dataclass
class _Cached:
    scan: SavedScan
    index: PointIndex
    ranks: np.ndarray
    labels: RankedLabels


def read_document(
    project: Project,
    path: Path,
    options: ReadOptions | None = None,
    progress: Progress = silent,
    look_on: Callable[[np.ndarray, int], None] | None = None,
) -> Document:
    """`look_on` is given the points of a large file as they are read, and the count of them all."""
    scan = project.scan(path, options)
    if document := _from_cache(project, scan, progress):
        return document
    state, watching = block_cache.state_of(scan.path, scan.options), onlooker.set(look_on)
    try:
        with paging.for_keeping():
            document = Document(project, scan.load(portion(progress, 0, 0.5)), portion(progress, 0.5, 0.95))
    finally:
        onlooker.reset(watching)
    if not paging.is_long(len(scan.cloud)):
        return document
    _store(document, state, portion(progress, 0.95, 1))
    # The arrays of the first document are the cache's now, and must not be edited.
    return _from_cache(project, project.scan(path, options), silent) or document


def keep_saved(document: Document, progress: Progress = silent) -> None:
    """After a save, so that the file as it is now opens at once too."""
    scan = document.scan
    if paging.is_long(len(scan.cloud)) and scan.frames == [scan] and not scan.unsaved:
        _store(document, block_cache.state_of(scan.path, scan.options), progress)


def _store(document: Document, state: str, progress: Progress) -> None:
    scan = document.scan
    if not formats.changed_on_disk(scan.cloud):
        cached = _Cached(scan.as_saved(), document.index, document.ranks, document.ranked_labels())
        block_cache.store(scan.path, scan.options, state, cached, progress)


def _from_cache(project: Project, scan: Scan, progress: Progress) -> Document | None:
    cached: _Cached | None = block_cache.load(scan.path, scan.options)
    if cached is None or formats.changed_on_disk(cached.scan.cloud):
        return None
    cache_space.clean()
    scan.load(saved=cached.scan)
    # Its review record may have changed meanwhile, though the file has not.
    labels = cached.labels if scan.labels is cached.scan.channels[CLASSES].channel else None
    document = Document(project, scan, progress, cached.index, cached.ranks, labels)
    paging.expect_writing(scan.labels.values, scan.labels.authors, document.label_slots)
    return document
