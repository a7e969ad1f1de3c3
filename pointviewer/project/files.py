"""Reading and writing a cloud together with the provenance of its labels: `pv.read` and `pv.write`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary, finalize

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
from pointviewer.project.provenance import Author, Provenance, label_digest, shape_digest, unreviewed
from pointviewer.project.records import OBJECT_KEY, USUAL_KEY, Record
from pointviewer.project.settings import ReadOptions, chosen_options


@dataclass(eq=False)
class _Origin:
    """Labels as a script read them. Their record is looked up only if they are written again."""

    path: Path
    key: str
    values: np.ndarray
    shape: str
    remarks: Sequence[str]


# Scripts pass labels about as bare arrays, so this process knows those that it has predicted or read.
_predictions: WeakValueDictionary[int, np.ndarray] = WeakValueDictionary()
_origins: dict[int, _Origin] = {}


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
    """Without reading its points. A LAS file's classes may be in use anywhere in it."""
    return bool(chosen_options(path)) or path.suffix.lower() in (".las", ".laz") or formats.has_labels(path)


def label_key(cloud: PointCloud) -> str:
    """Tells the cloud's label field from its others. The usual one has no name before its first save."""
    field = cloud.source and cloud.source.label_field
    if not field or has_asprs_field(cloud):
        return USUAL_KEY
    usual = "classification" not in cloud.fields or bool(cloud.source and cloud.source.format != "las")
    return USUAL_KEY if usual and roles.label_names([field, *cloud.fields])[:1] == [field] else field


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
    source = cloud.source
    for key, values in _label_arrays(cloud).items():
        origin = _Origin(
            source.path.absolute(), key, values.copy(), shape_digest(cloud.points), source.remarks
        )
        source.origins[key] = _origins[id(values)] = origin
        finalize(values, _origins.pop, id(values), None)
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
    origins = (cloud.source.origins if cloud.source else {}).copy()
    if id(cloud.labels) in _origins:
        origins[label_key(cloud)] = _origins[id(cloud.labels)]
    with naming(Path(path)):
        cloud = checked(cloud)
    known = {
        key: Provenance.all_by(Author.FILE, len(cloud))
        if reviewed
        else _traced(cloud, values, origins.get(key))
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
    shape = shape_digest(cloud.points)
    same_format = source is not None and source.format == file_format.name
    for key, values in _label_arrays(cloud).items():
        record = Record(label_digest(values, shape), provenance[key], follows_copies)
        kept[key if same_format or key == OBJECT_KEY else USUAL_KEY] = record
    written: dict[str, Record | None] = {label_key(cloud): None, OBJECT_KEY: None, **kept}
    remarks = records.as_remarks(written, shape, source.remarks if source else ())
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


def _traced(cloud: PointCloud, values: np.ndarray, origin: _Origin | None) -> Provenance:
    """Who gave labels that a script is about to write, as far as their content tells."""
    before = None
    if origin:
        before = records.find(origin.path, origin.key, origin.values, origin.shape, origin.remarks).provenance
    same = np.mean(values == origin.values) if origin and len(origin.values) == len(values) > 0 else 0
    if before and same == 1:
        return before
    if any(np.array_equal(values, predicted) for predicted in list(_predictions.values())):
        return Provenance.all_by(Author.MODEL, len(cloud))
    if stored := records.known_to_user(label_digest(values, shape_digest(cloud.points)), len(cloud)):
        return stored
    # A few changes are corrections. Many are a renumbering or another order, which makes no label true.
    if before and origin and same > 0.5:
        return Provenance(
            np.where(values == origin.values, before.authors, np.uint8(Author.FILE)), before.finished
        )
    is_doubtful = before is not None and unreviewed(before.authors).any()
    return Provenance.all_by(Author.UNKNOWN if is_doubtful else Author.FILE, len(cloud))
