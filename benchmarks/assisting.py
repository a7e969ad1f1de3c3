"""What the window's assists add to its memory on a paged cloud, and how long they take, at two sizes."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from large_files import write_town
from measure import Row, peak_megabytes

import pointviewer as pv
from pointviewer import paging
from pointviewer.labeling import edits
from pointviewer.labeling.document import Document
from pointviewer.labeling.loading import read_document
from pointviewer.project.project import Project
from pointviewer.segmentation.mapped import MappedModel
from pointviewer.segmentation.objects.clicking import object_at, warm_up
from pointviewer.segmentation.smart_fix import repair
from pointviewer.selection.regions import Shape

# Lower than the window's, so that both sizes are treated as a far larger cloud is there.
LIMITS = paging.Limits(1_000_000, 64 << 20)
BUILDING = 6


def assists(document: Document, model: MappedModel) -> dict[str, Callable[[], object]]:
    ranks = len(document.index) // 2 + np.arange(50_000)
    first, second = ranks[document.labels[document.index.rows[ranks]] == BUILDING][:2].tolist()

    def spread() -> None:
        found = pv.spread(document.cloud, edits.hints(document, with_file_labels=True))
        document.set_prediction("Spread", [*range(7)], found.labels, found.confidence)

    return {
        "Smart fix, a first click": lambda: repair(document, model, first, 64)(None, None),
        "Smart fix, another nearby": lambda: repair(document, model, second, 65)(None, None),
        "Shape, a first click": lambda: document.regions.grow(first, Shape.SURFACE, None, document.up),
        "Shape, another nearby": lambda: document.regions.grow(second, Shape.SURFACE, None, document.up),
        "Object, a first click": lambda: object_at(document, [first], []),
        "Spread from labels on all points": spread,
        "Spread, a further round": spread,
        "Next Doubtful Region": document.doubts,
        "Finding the ground": document.find_ground,
    }


def measured(data: Path, count: int, model: MappedModel) -> dict[str, tuple[float, float]]:
    found = {}
    with tempfile.TemporaryDirectory() as folder, paging.limited(LIMITS):
        os.environ["POINTVIEWER_CACHE"] = str(Path(folder, "cache"))
        path = write_town(data, Path(folder, "town.laz"), count)
        for name, work in assists(read_document(Project(path.parent), path), model).items():
            start = time.process_time()
            found[name] = peak_megabytes(work), time.process_time() - start
    return found


def run(data: Path) -> list[Row]:
    model, tile = MappedModel(pv.load_model("airborne", "cpu")), pv.read(next(data.glob("files/airborne/t*")))
    warm_up()
    pv.spread(tile, {0: 1, 1: 2})
    small, large = (measured(data, count, model) for count in (2_000_000, 20_000_000))
    return [
        Row(f"{name}, 20M points: {what}", large[name][place], "2M points", small[name][place], unit)
        for name in large
        for place, (what, unit) in enumerate([("memory added", "MB"), ("CPU time", "s")])
    ]
