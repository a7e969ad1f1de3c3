"""`pv.read` and `pv.write`. Scripts hold labels as bare arrays, so provenance is traced by content."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from weakref import finalize, ref

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.formats.reading import cloud_path
from pointviewer.formats.refusals import naming
from pointviewer.formats.writing import checked
from pointviewer.progress import Progress, in_chunks, silent
from pointviewer.project import records
from pointviewer.project.files import label_arrays, label_key, read_cloud, write_cloud
from pointviewer.project.provenance import (
    Author,
    Provenance,
    Status,
    follows_from,
    label_digest,
    sample_step,
    shape_digest,
)
from pointviewer.project.settings import ReadOptions

_LATEST = 8  # of the arrays that are still in use, so many are compared with what is written


@dataclass(eq=False)
class _Origin:
    """Labels as they were read or predicted, and the X of some of their points to know those by."""

    labels: Callable[[], np.ndarray | None]  # a copy, or a weak reference where that would be too large
    sample_x: np.ndarray
    look_up: Callable[[], Provenance] = field(repr=False)

    @property
    def values(self) -> np.ndarray:
        return np.asarray(self.labels())

    @cached_property
    def provenance(self) -> Provenance:
        return self.look_up()

    def lives_on_in(self, points: np.ndarray, values: np.ndarray) -> bool:
        """Whether these are some of its points, with its labels under any numbers or with some left blank."""
        order = np.argsort(self.sample_x)
        known_x, known = self.sample_x[order], self.values[:: sample_step(len(self.values))][order]
        is_unique = np.searchsorted(known_x, known_x, "right") - np.searchsorted(known_x, known_x) == 1
        pairs = [np.empty((2, 0), np.int64)]
        for rows in in_chunks(len(points) * bool(len(known)), 1 << 20):
            places = np.searchsorted(known_x, points[rows, 0]).clip(max=len(known) - 1)
            found = (known_x[places] == points[rows, 0]) & is_unique[places] & (values[rows] > 0)
            pairs.append(np.array([known[places[found]], values[rows][found]]))
        old, new = np.concatenate(pairs, axis=1)
        return len(old) >= 20 and follows_from(old, new)


_origins: dict[int, _Origin] = {}  # by the id of the array that the script was given


def _remember(values: np.ndarray, origin: _Origin) -> _Origin:
    _origins[id(values)] = origin
    finalize(values, _origins.pop, id(values), None)
    return origin


def _sample_x(cloud: PointCloud) -> np.ndarray:
    return paging.every(cloud.points[:, 0], sample_step(len(cloud))).copy()


def remember_prediction(cloud: PointCloud, labels: np.ndarray) -> None:
    _remember(
        labels, _Origin(ref(labels), _sample_x(cloud), partial(Provenance.all_by, Author.MODEL, len(labels)))
    )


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
    for key, values in label_arrays(cloud).items():
        cloud.source.origins[key] = _remember_file(cloud, key, values)
    return cloud


def _remember_file(cloud: PointCloud, key: str, values: np.ndarray) -> _Origin:
    """The record is looked up only if something is written."""
    assert cloud.source
    path, shape, remarks = cloud.source.path.absolute(), shape_digest(cloud.points), cloud.source.remarks
    as_read = paging.copy(values)

    def look_up() -> Provenance:
        return records.find(path, key, as_read, shape, remarks).provenance

    return _remember(values, _Origin(lambda: as_read, _sample_x(cloud), look_up))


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
        for key, values in label_arrays(cloud).items()
    }
    return write_cloud(Path(path), cloud, known, drop_fields, progress)


def _traced(cloud: PointCloud, values: np.ndarray, own: _Origin | None) -> Provenance:
    """What a script has made of a model's labels is no ground truth either."""
    latest = [*filter(None, [own]), *list(_origins.values())[: -_LATEST - 1 : -1]]
    in_use = [origin.labels() for origin in latest]  # keeps them from being collected meanwhile
    latest = [origin for origin, labels in zip(latest, in_use, strict=True) if labels is not None]
    equal = [origin.provenance for origin in latest if np.array_equal(origin.values, values)]
    if equal and own and equal[0] is own.provenance:
        return own.provenance
    if stored := records.known_to_user(label_digest(values, shape_digest(cloud.points)), len(cloud)):
        return stored
    if equal:  # a prediction that is exactly right does not make the truth a guess
        return min(equal, key=lambda provenance: provenance.status != Status.REVIEWED)
    if own and len(own.values) == len(values) and np.mean(same := own.values == values) > 0.5:
        changed_by = Author.UNKNOWN if own.provenance.status == Status.PRELABELED else Author.FILE
        return Provenance(
            np.where(same, own.provenance.authors, np.uint8(changed_by)), own.provenance.finished
        )
    sources = (origin for origin in latest if origin is own or origin.lives_on_in(cloud.points, values))
    is_guess = any(origin.provenance.status == Status.PRELABELED for origin in sources)
    return Provenance.all_by(Author.UNKNOWN if is_guess else Author.FILE, len(cloud))
