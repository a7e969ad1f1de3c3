"""Part of a scan: which points it takes, and what they keep."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointviewer import formats, paging
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats.subsets import subset
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.sampling import are_placed
from pointviewer.geometry.thinning import strays, thinned_rows
from pointviewer.progress import Progress, silent
from pointviewer.project.change import OBJECTS
from pointviewer.project.provenance import Provenance
from pointviewer.project.scan import Scan

_MIN_SPACING = 1e-9


@dataclass(eq=False)
class Excerpt:
    """The points that meet all that is given. Strays are left out before the rest is thinned."""

    rows: np.ndarray | None = None
    classes: Sequence[int | str] = ()  # values or names
    object_id: int | None = None
    spacing: float | None = None  # meters
    without_strays: bool = False

    def __post_init__(self) -> None:
        if self.spacing is not None and not _MIN_SPACING <= self.spacing < np.inf:
            raise PointViewerError(f"{self.spacing:g} is no spacing to thin to; give a length above 0")

    def rows_of(self, scan: Scan, progress: Progress = silent) -> np.ndarray:
        """Ascending. Refuses if there are none."""
        points, given = scan.cloud.points, paging.full(len(scan.cloud), self.rows is None, bool)
        if self.rows is not None:
            paging.put(given, self.rows, True)
        values = [value for name in self.classes for value in _values(scan, name)]
        ids = None if self.object_id is None else scan.channel(OBJECTS).values

        def is_taken(part: slice) -> np.ndarray:
            taken = given[part] & (np.isin(scan.labels.values[part], values) if self.classes else True)
            if ids is not None:
                taken &= (ids[part] == self.object_id) & (ids[part] > 0)
            return taken & are_placed(points[part]) if self.spacing or self.without_strays else taken

        rows = paging.rows_where(len(points), is_taken)
        if ids is not None and not self.classes:
            self._require_one_class(scan, rows)
        if not len(rows):
            raise PointViewerError(f"{scan.path}: has none of the points that were asked for")
        meters = meters_per_unit(scan.cloud)

        def in_meters(rows: np.ndarray) -> np.ndarray:
            return paging.computed(len(rows), lambda part: paging.take(points, rows[part]) * meters)

        if self.without_strays:
            is_stray = strays(in_meters(rows), progress)
            rows = paging.take(rows, paging.rows_where(len(rows), lambda part: ~is_stray[part]))
        return paging.take(rows, thinned_rows(in_meters(rows), self.spacing)) if self.spacing else rows

    def taken_from(
        self, scan: Scan, path: Path, progress: Progress = silent
    ) -> tuple[PointCloud, dict[str, Provenance]]:
        """As `Scan.as_labeled`, to be written to `path`, which must leave the scan's own files alone."""
        whole, provenance = scan.as_labeled()
        own = [file for file in (scan.path, scan.source.label_path) if file and file.exists()]
        for replaced in formats.files_replaced(path, whole):
            if any(replaced.samefile(file) for file in own):
                raise PointViewerError(
                    f"{replaced}: would be replaced by a part of itself; choose another name"
                )
        # A whole copy's other fields find their records by digest; a part's have new digests.
        rows, provenance = self.rows_of(scan, progress), scan.other_provenance() | provenance
        return subset(whole, rows), {
            key: Provenance(paging.take(known.authors, rows), known.finished)
            for key, known in provenance.items()
        }

    def _require_one_class(self, scan: Scan, rows: np.ndarray) -> None:
        values = sorted(paging.tally(len(rows), lambda part: scan.labels.values[rows[part]]))
        if len(values) > 1:
            names = ", ".join(scan.classes.get(value).name for value in values)
            raise PointViewerError(
                f"{scan.path}: several classes have an object {self.object_id} ({names}); say which class"
            )


def _values(scan: Scan, name: int | str) -> Sequence[int]:
    """The label values of a class that is given by its value or its name."""
    classes, wanted = scan.classes, str(name).strip().casefold()
    if wanted.removeprefix("-").isdecimal():
        return [int(wanted)]
    if wanted == "unlabeled":
        return classes.unlabeled
    if values := [entry.value for entry in classes.classes if entry.name.casefold() == wanted]:
        return values
    names = ", ".join(f"{value} {classes.get(value).name}" for value in sorted(scan.labels.counts)[:30])
    raise PointViewerError(f"{scan.path}: has no class “{name}”; it has {names}")
