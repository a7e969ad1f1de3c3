"""A site's scans in memory, ready to draw and to align."""

import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.alignment.meshes import Mesh, mesh_of
from pointviewer.alignment.sites.files import Labeled, ScanFile, scans_in
from pointviewer.alignment.units import common_factors, length_unit, rescaled
from pointviewer.alignment.wording import length_text
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.geometry.blocks import PointIndex, build_index
from pointviewer.geometry.meters import units_of
from pointviewer.labeling.measuring import MAX_SPACING_IN_METERS
from pointviewer.progress import Progress, portion, silent
from pointviewer.project.project import Project
from pointviewer.project.provenance import points_digest
from pointviewer.project.scan import Scan

_MAX_MODEL_IN_METERS = 10  # a larger one may well be a part in millimeters
# The scans that are open for labeling, whose unsaved labels count instead of their files'.
OpenScans = dict[Path, Scan]


@dataclass(eq=False)
class Member:
    """One scan: a file, or a `part` of one that holds several. Its `cloud` is a mesh's surface."""

    path: Path
    part: int | None
    name: str
    digest: str
    cloud: PointCloud
    index: PointIndex
    mesh: Mesh | None = None

    @classmethod
    def of(
        cls,
        cloud: PointCloud,
        file: ScanFile | None = None,
        progress: Progress = silent,
        index: PointIndex | None = None,
    ) -> "Member":
        """`index` is the cloud's, if it is at hand."""
        assert cloud.source
        path, part, name = (
            (file.path, file.part, file.name) if file else (plain_path(cloud.source.path), None, cloud.name)
        )
        surface = mesh.surface if (mesh := mesh_of(cloud)) else cloud
        index = build_index(surface, progress) if mesh or index is None else index
        if not len(index):
            raise PointViewerError(f"{name}: has no points")
        return cls(path, part, name, points_digest(cloud.points), surface, index, mesh)

    @cached_property
    def center(self) -> np.ndarray:
        """(3,) in its file's coordinates."""
        return self.index.to_file(np.zeros(3))

    def sample_rows(self, count: int | None) -> np.ndarray:
        """Of about `count` finite points, or of all. A smaller sample lies within a larger one."""
        if count is None or count >= len(self.index):
            return self.index.rows
        return paging.take(self.index.rows, self.index.sample_ranks(count))

    def as_vertices(self) -> "Member":
        """With the points of its file, where those of a mesh's surface stand for them."""
        if not self.mesh:
            return self
        return replace(self, cloud=self.mesh.vertices, index=build_index(self.mesh.vertices), mesh=None)


class Members(tuple[Member, ...]):
    """The scans in their order. The site's frame has the units of the first one's file."""

    @cached_property
    def _factors(self) -> np.ndarray:
        return common_factors([member.cloud for member in self]) if self else np.ones((1, 3))

    @cached_property
    def file_poses(self) -> np.ndarray:
        """(N, 4, 4) that leave each scan where its file has it, and change only the unit."""
        return np.reshape(
            [rescaled(np.eye(4), 1 / own, 1 / self._factors[0]) for own in self._factors[: len(self)]],
            (-1, 4, 4),
        )

    @cached_property
    def length_unit(self) -> float:
        """In meters, that of a link's lengths."""
        return next((length_unit(member.cloud) for member in self if units_of(member.cloud)), 1.0)

    @cached_property
    def to_meters(self) -> np.ndarray:
        """(4, 4) from the site's frame. Where no unit is known, "meters" are the files' own numbers."""
        return np.diag([*self._factors[0] * self.length_unit, 1])

    @cached_property
    def spacing(self) -> float:
        """The usual distance between neighbors, in meters."""
        return float(np.median([np.median(member.index.spacing) for member in self])) if self else 0.0

    @cached_property
    def has_unit(self) -> bool:
        """Whether lengths are known to be in meters, or surely are."""
        models = [np.ptp(member.index.bounds(), axis=0).max() for member in self if member.mesh]
        is_plausible = self.spacing < MAX_SPACING_IN_METERS and max(models, default=0) < _MAX_MODEL_IN_METERS
        return is_plausible or any(units_of(member.cloud) for member in self)

    def length_text(self, meters: float) -> str:
        return length_text(meters, 1.0 if self.has_unit else None)


def plain_path(path: Path) -> Path:
    """The one spelling by which a site knows a file."""
    return Path(os.path.normpath(path.absolute()))


def read_members(path: Path, whole: bool = False, progress: Progress = silent) -> list[Member]:
    """Each scan of a file, or with `whole` all of them as one."""
    project = Project(path.parent)
    project.open_scans[path] = project.current(path, portion(progress, 0, 0.6))
    files = [ScanFile(path, project.current)] if whole else scans_in(project, [path])
    return [
        Member.of(
            file.read_points(), file, portion(progress, *0.6 + 0.4 * np.add(place, (0, 1)) / len(files))
        )
        for place, file in enumerate(files)
    ]


@dataclass(frozen=True)
class MemberFile(ScanFile):
    """A member's file as it is labeled now. `finish` may change what was read."""

    digest: str = ""
    finish: Callable[[Labeled], Labeled] | None = None

    def read(self) -> Labeled:
        labeled = super().read()
        if points_digest(labeled.cloud.points) != self.digest:
            raise PointViewerError(
                f"{self.name}: its points have changed since it was aligned; open it and align again"
            )
        return self.finish(labeled) if self.finish else labeled


def files_of(members: Iterable[Member], open_scans: OpenScans) -> list[MemberFile]:
    @functools.lru_cache(maxsize=1)
    def open_scan(path: Path) -> Scan:
        return open_scans.get(path) or Project(path.parent).current(path)

    return [MemberFile(member.path, open_scan, member.part, member.digest) for member in members]
