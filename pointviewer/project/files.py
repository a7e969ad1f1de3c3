"""Reading and writing a cloud together with the provenance of its labels: `pv.read` and `pv.write`."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np

from pointviewer import formats
from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.errors import PointViewerError
from pointviewer.formats import roles
from pointviewer.formats.reading import cloud_path
from pointviewer.formats.refusals import naming
from pointviewer.formats.registry import format_of
from pointviewer.formats.writing import checked
from pointviewer.progress import Progress, silent
from pointviewer.project import records
from pointviewer.project.presets import has_asprs_field
from pointviewer.project.provenance import Author, Provenance, Status, label_digest, unreviewed
from pointviewer.project.records import OBJECT_KEY, USUAL_KEY, Record
from pointviewer.project.settings import ReadOptions, chosen_options

# Scripts pass labels about as bare arrays, so this process remembers which it has predicted, and the digests
# of those that it has read as ground truth.
_predictions: WeakValueDictionary[int, np.ndarray] = WeakValueDictionary()
_read_as_truth: deque[str] = deque(maxlen=4096)


def remember_prediction(labels: np.ndarray) -> None:
    _predictions[id(labels)] = labels


def read_cloud(path: Path, options: ReadOptions | None = None, progress: Progress = silent) -> PointCloud:
    """By `options`, or else as was chosen for the folder. A file that lacks a chosen field is unlabeled."""
    if options is not None:
        return formats.read(path, options.columns, options.label_field, progress=progress)
    for chosen, names in chosen_options(path):
        if not chosen.columns:
            return formats.read(path, None, chosen.label_field, may_be_new=True, progress=progress)
        with suppress(PointViewerError):  # those columns are not this file's
            cloud = formats.read(path, chosen.columns, progress=progress)
            if cloud.source and [name for name, _ in cloud.source.columns] == names:
                return cloud
    return formats.read(path, progress=progress)


def may_have_labels(path: Path) -> bool:
    """Without reading its points."""
    return bool(chosen_options(path)) or formats.has_labels(path)


def label_key(cloud: PointCloud) -> str:
    """Tells the cloud's label field from its others. The usual one has no name before its first save."""
    field = cloud.source and cloud.source.label_field
    if not field or has_asprs_field(cloud):
        return USUAL_KEY
    usual = "classification" not in cloud.fields or bool(cloud.source and cloud.source.format != "las")
    return USUAL_KEY if usual and roles.label_names([field, *cloud.fields])[:1] == [field] else field


def find_record(cloud: PointCloud, key: str, values: np.ndarray) -> Record:
    assert cloud.source
    return records.find(cloud.source.path, key, values, cloud.points, cloud.source.remarks)


def read(
    path: str | Path,
    columns: str | Sequence[str] | None = None,
    label_field: str | None = None,
    *,
    progress: Progress = silent,
) -> PointCloud:
    """Read a cloud with its labels, from a field of its own or else from a label file.

    `columns` gives each column of a text file or an array its role; `label_field` names the labels' field.
    Without either, the file is read as was chosen for its folder in the window.
    """
    cloud = read_cloud(cloud_path(path), ReadOptions.given(columns, label_field), progress)
    assert cloud.source
    for key, values in _label_arrays(cloud).items():
        record = find_record(cloud, key, values)
        if record.provenance.status == Status.REVIEWED:
            _read_as_truth.append(record.digest)
        # The copy tells later which labels the caller has changed.
        cloud.source.reviews[key] = record, values.copy() if record.provenance.authors.any() else None
    return cloud


def write(
    path: str | Path,
    cloud: PointCloud,
    *,
    reviewed: bool = False,
    drop_fields: bool = False,
    progress: Progress = silent,
) -> list[str]:
    """Write a cloud in the format of its extension. Returns notes on whatever was not carried over as it was.

    A model's labels stay marked as such, unless `reviewed` says that a person has checked them. Labels and
    fields that the format cannot hold are refused; `drop_fields` leaves such fields out instead.
    """
    require_clouds(cloud)
    with naming(Path(path)):
        cloud = checked(cloud)
    known = {
        key: Provenance.all_by(Author.FILE, len(cloud)) if reviewed else _traced(cloud, key, values)
        for key, values in _label_arrays(cloud).items()
    }
    return write_cloud(Path(path), cloud, known, drop_fields, progress)


def write_cloud(
    path: Path,
    cloud: PointCloud,
    provenance: Mapping[str, Provenance],
    drop_fields: bool = False,
    progress: Progress = silent,
    follows_copies: bool = True,
) -> list[str]:
    """`provenance` has an entry for the labels, under their `label_key`, and one for any object ids."""
    source, kept, file_format = cloud.source, {}, format_of(path, writing=True)
    same_format = source is not None and source.format == file_format.name
    for key, values in _label_arrays(cloud).items():
        record = Record(label_digest(values, cloud.points), provenance[key], follows_copies)
        kept[key if same_format or key == OBJECT_KEY else USUAL_KEY] = record
    written: dict[str, Record | None] = {label_key(cloud): None, OBJECT_KEY: None, **kept}
    remarks = records.as_remarks(written, cloud.points, source.remarks if source else ())
    with recorded([path], kept):
        return formats.write(path, cloud, drop_fields=drop_fields, remarks=remarks, progress=progress)


@contextmanager
def recorded(paths: Sequence[Path], kept: Mapping[str, Record]) -> Iterator[None]:
    """Around the writing of labels that the clouds at `paths` will read."""
    for folder in {path.parent for path in paths}:
        records.keep_by_content(folder, kept.values())
    yield
    for path in paths:
        records.keep_by_name(path, kept)


def _label_arrays(cloud: PointCloud) -> dict[str, np.ndarray]:
    arrays = {label_key(cloud): cloud.labels, OBJECT_KEY: cloud.instances}
    return {key: values for key, values in arrays.items() if values is not None}


def _traced(cloud: PointCloud, key: str, values: np.ndarray) -> Provenance:
    """Who gave labels that a script is about to write, as far as their content tells."""
    digest = label_digest(values, cloud.points)
    as_read, read_values = (cloud.source.reviews if cloud.source else {}).get(key, (None, None))
    if as_read and as_read.digest == digest:
        return as_read.provenance
    if digest not in _read_as_truth and any(np.array_equal(values, known) for known in _predictions.values()):
        return Provenance.all_by(Author.MODEL, len(cloud))
    if stored := records.known_to_user(digest, len(cloud)):
        return stored
    if read_values is not None and digest not in _read_as_truth:
        before = as_read.provenance
        # A few changes are corrections. Many are a renumbering or another order, which makes no label true.
        if len(read_values) == len(values) and np.mean(same := values == read_values) > 0.5:
            return Provenance(np.where(same, before.authors, np.uint8(Author.FILE)), before.finished)
        if unreviewed(before.authors).any():
            return Provenance.all_by(Author.UNKNOWN, len(cloud))
    return Provenance.all_by(Author.FILE, len(cloud))
