"""The point cloud that every other part of the program passes around."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pointviewer import paging
from pointviewer.crs import Crs
from pointviewer.errors import PointViewerError
from pointviewer.progress import in_chunks

INSTANCE = "instance"


@dataclass
class Source:
    """The file that a cloud was read from, and what is needed to write it back unchanged."""

    path: Path
    format: str
    # The file that saving labels writes: `path`, a companion such as a .seg, or None if there is none.
    label_path: Path | None = None
    label_field: str | None = None
    # How each column or property was read: (its name in the file, its role).
    columns: list[tuple[str, str]] = field(default_factory=list)
    # The format module's own record of headers, types and other elements.
    details: Any = None
    # For `pv.write`: the labels and the object ids as `pv.read` found them.
    origins: dict[str, Any] = field(default_factory=dict)
    instance_field: str | None = None
    # What that field holds for a point of no object, and what is added to its other values to give the ids.
    no_instance: int = 0
    instance_offset: int = 0
    # PointViewer's own lines in the file's header.
    remarks: list[str] = field(default_factory=list)
    crs: Crs | None = None
    # (S, 3): where the file says that the scanner stood, for each of its scans.
    stations: np.ndarray | None = None


@dataclass(eq=False, init=False)
class PointCloud:
    """Points in file coordinates and file order. Rows that are not finite keep their place.

    points (N, 3) float64; colors (N, 3) uint8; labels (N,) integers; fields: every other per-point array.
    """

    points: np.ndarray
    colors: np.ndarray | None = None
    labels: np.ndarray | None = None
    fields: dict[str, np.ndarray] = field(default_factory=dict)
    source: Source | None = None

    def __init__(
        self,
        points: np.ndarray,
        colors: np.ndarray | None = None,
        labels: np.ndarray | None = None,
        fields: dict[str, np.ndarray] | None = None,
        source: Source | None = None,
        *,
        instances: np.ndarray | None = None,
    ) -> None:
        self.points = np.asarray(points, dtype=np.float64)
        self.colors, self.labels, self.source = colors, labels, source
        self.fields = {} if fields is None else fields
        if self.points.ndim != 2 or self.points.shape[1] != 3:
            raise PointViewerError(f"{self.name}: points must have shape (N, 3), not {self.points.shape}")
        if instances is not None:
            self.instances = instances

    def __len__(self) -> int:
        return len(self.points)

    @property
    def name(self) -> str:
        """What messages call this cloud."""
        return self.source.path.name if self.source else "the cloud"

    @property
    def instance_field(self) -> str | None:
        """The key in `fields` of the object ids, which stand there in their file's own convention."""
        if self.source and self.source.instance_field in self.fields:
            return self.source.instance_field
        named = (name for name in self.fields if re.fullmatch(rf"{INSTANCE}(_\d+)?", str(name)))
        return next((name for name in named if _are_ids(np.asarray(self.fields[name]))), None)

    @property
    def instances(self) -> np.ndarray | None:
        """(N,) object ids, 0 for none. This is a copy: assign to `instances` to change them."""
        if (name := self.instance_field) is None:
            return None
        stored, offset = np.asarray(self.fields[name]), self._instance_coding(name)[1]
        wide = paging.anywhere(len(stored), lambda rows: stored[rows] >= np.iinfo(np.int32).max)

        def ids_at(rows: slice) -> np.ndarray:
            is_object = stored[rows] > -offset
            ids = np.where(is_object, stored[rows], 0).astype(np.int64 if wide else np.int32, copy=False)
            return ids + is_object if offset else ids

        return paging.computed(len(stored), ids_at)

    @instances.setter
    def instances(self, ids: np.ndarray | None) -> None:
        name, old = self.instance_field, self.instances
        if ids is None:
            self.fields = {key: values for key, values in self.fields.items() if key != name}
            return
        ids = np.asarray(ids)
        if ids.shape != (len(self),) or not _are_ids(ids) or _lacks_any(ids):
            raise PointViewerError(f"{self.name}: object ids must be {len(self)} whole numbers, 0 for none")
        if name is None:
            numbered = (f"{INSTANCE}_{number}" for number in range(2, len(self.fields) + 3))
            names = (self.source and self.source.instance_field, INSTANCE, *numbered)
            name = next(name for name in names if name and name not in self.fields)
        blank, offset = self._instance_coding(name)
        before = np.asarray(self.fields.get(name, np.empty(0, np.int32)))

        def stored_at(rows: slice) -> np.ndarray:
            new = np.where(ids[rows] > 0, ids[rows].astype(np.int64) - offset, blank)
            if old is None or len(old) != len(ids):
                return new
            # A file may have several ways to say "no object", such as NaN; untouched points keep theirs.
            return np.where(old[rows] == ids[rows], before[rows], new)

        def holds_all(dtype: np.dtype) -> bool:
            parts = map(stored_at, in_chunks(len(ids)))
            return all(np.array_equal(part.astype(dtype), part, True) for part in parts)

        with np.errstate(invalid="ignore", over="ignore"):
            dtype = next(filter(holds_all, (before.dtype, np.dtype(np.int32))), stored_at(slice(0)).dtype)
            stored = paging.computed(len(ids), lambda rows: stored_at(rows).astype(dtype))
        # A new dictionary, since copies of a cloud share theirs.
        self.fields = self.fields | {name: stored}

    def _instance_coding(self, name: str) -> tuple[int, int]:
        source = self.source
        return (
            (source.no_instance, source.instance_offset)
            if source and source.instance_field == name
            else (0, 0)
        )

    def finite_mask(self) -> np.ndarray:
        """(N,) bool: the rows that are drawn and used in computing."""
        return paging.computed(len(self), lambda rows: are_finite(self.points[rows]))

    def extent(self) -> tuple[int, np.ndarray, np.ndarray]:
        """How many points are finite, and the lowest and the highest corner (3,) of their box."""
        count, low, high = 0, np.full(3, np.inf), np.full(3, -np.inf)
        for rows in in_chunks(len(self), 1 << 16):
            by_axis = self.points[rows].T.compress(are_finite(self.points[rows]), axis=1)
            count += by_axis.shape[1]
            low = np.minimum(low, by_axis.min(axis=1, initial=np.inf))
            high = np.maximum(high, by_axis.max(axis=1, initial=-np.inf))
        return count, low, high


def are_finite(points: np.ndarray) -> np.ndarray:
    x, y, z = points.T
    return np.isfinite(x) & np.isfinite(y) & np.isfinite(z)


def _lacks_any(ids: np.ndarray) -> bool:
    return paging.anywhere(len(ids), lambda rows: ~(ids[rows] >= 0))


def _are_ids(values: np.ndarray) -> bool:
    if values.ndim != 1 or values.dtype.kind not in "iuf":
        return False
    with np.errstate(invalid="ignore"):
        return values.dtype.kind != "f" or not paging.anywhere(
            len(values), lambda rows: ~np.isnan(values[rows]) & (values[rows] % 1 != 0)
        )


def require_clouds(*given: object) -> None:
    """For the Python API, where a path or a bare array is an easy mistake."""
    for argument in given:
        if not isinstance(argument, PointCloud):
            kind = type(argument).__name__
            raise PointViewerError(f"a {kind} is no cloud; pass pv.read(path) or pv.PointCloud(points)")
