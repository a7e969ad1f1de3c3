"""Writing a prediction to a new file, marked so that it never passes for ground truth."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats.backups import keep_copy
from pointviewer.formats.datasets.companions import KITTI_LABEL, SEG
from pointviewer.formats.datasets.layouts import SPLITS
from pointviewer.formats.label_files import write_labels
from pointviewer.formats.refusals import naming
from pointviewer.formats.safe_write import make_folder, safe_write
from pointviewer.progress import silent
from pointviewer.project.classes import FILE_NAME, ClassSet, load_classes, save_classes
from pointviewer.project.review import Author, Review, Status, record_first
from pointviewer.segmentation.label_map import check_mapping, in_data_values
from pointviewer.segmentation.segmenter import Prediction

LABEL_SUFFIXES = (SEG, KITTI_LABEL)


def plan(source: Path, out: Path) -> list[tuple[Path, Path]]:
    """Each cloud of `source`, and where its labels go."""
    if not source.exists():
        raise PointViewerError(f"{source}: there is no such file or folder")
    if not source.is_dir():
        is_folder = out.is_dir() or not out.suffix
        return [(source, _copy_in(out, Path(source.name)) if is_folder else out)]
    if out.is_file() or (
        not out.is_dir() and out.suffix.lower() in (*formats.READ_SUFFIXES, *LABEL_SUFFIXES)
    ):
        raise PointViewerError(f"{out}: names a file, but the clouds of a folder need a folder")
    paths = formats.list_clouds(source)
    if not paths:
        raise PointViewerError(f"{source}: holds no point clouds")
    return [(path, _copy_in(out, path.relative_to(source))) for path in paths]


def _copy_in(folder: Path, relative: Path) -> Path:
    """Under its own name, or as PLY if its format cannot be written."""
    writable = relative.suffix.lower() in formats.WRITE_SUFFIXES
    return folder / (relative if writable else relative.with_name(f"{relative.name}.ply"))


def labeled_copy(
    cloud: PointCloud, prediction: Prediction, mapping: Mapping[int, int] | None, with_confidence: bool
) -> PointCloud:
    fields = cloud.fields | ({"confidence": prediction.confidence} if with_confidence else {})
    return replace(cloud, labels=in_data_values(prediction.labels, mapping), fields=fields)


def files_replaced(out: Path, cloud: PointCloud) -> list[Path]:
    return [out] if out.suffix.lower() in LABEL_SUFFIXES else formats.files_replaced(out, cloud)


def write_prediction(
    out: Path, cloud: PointCloud, classes: ClassSet, mapping: Mapping[int, int] | None = None
) -> list[str]:
    """Writes the labeled cloud, or to a .seg or .label its labels alone. Returns notes for the user."""
    assert cloud.source and cloud.labels is not None
    make_folder(out.parent)
    there = load_classes(out.parent)
    if there:
        check_mapping(str(out.parent / FILE_NAME), [], there, classes, mapping)
    # A class set speaks for its whole folder, so it is not put beside labels that may mean something else.
    names_classes = not (there or mapping or any(map(formats.has_labels, formats.list_clouds(out.parent))))
    review = Review(Status.PRELABELED, np.full(len(cloud), Author.MODEL, np.uint8))
    notes = []
    with ExitStack() as records:
        for owner in _owners(out, cloud.source.path):
            records.enter_context(record_first(owner, review))
        # A first backup may be older than the corrections that are about to be replaced.
        for replaced in filter(Path.is_file, files_replaced(out, cloud)):
            notes.append(f"The old {replaced.name} is kept as {keep_copy(replaced)}")
        if out.suffix.lower() in LABEL_SUFFIXES:
            with naming(out), safe_write(out) as stream:
                write_labels(stream, out, cloud, cloud.labels, silent)
        else:
            notes += formats.write(out, cloud)
    if names_classes:
        save_classes(out.parent, classes)
    return notes


def _owners(out: Path, source: Path) -> set[Path]:
    """The clouds that will read the labels in `out`, now or once the source is copied beside them."""
    if out.suffix.lower() not in LABEL_SUFFIXES:
        return {out}
    folders = [out.parent, *filter(Path.is_dir, _cloud_folders_of(out.parent))]
    namesakes = [folder / (out.stem + suffix) for folder in folders for suffix in formats.READ_SUFFIXES]
    return {*filter(Path.is_file, namesakes)} or {out.with_suffix(source.suffix)}


def _cloud_folders_of(label_folder: Path) -> list[Path]:
    """Where the layouts of data sets would keep the clouds of these labels."""
    folder = label_folder.absolute()
    cloud_names = {"points_label": "points", "labels": "velodyne"}
    cloud_names |= {f"{split}_label": f"{split}_data" for split in SPLITS}
    return [
        level.with_name(cloud_names[level.name]) / folder.relative_to(level)
        for level in (folder, folder.parent)
        if level.name in cloud_names
    ]
