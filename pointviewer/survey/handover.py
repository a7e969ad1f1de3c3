"""What leaves a site: its poses, the moved scans, one merged cloud, and the distances as a field."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.alignment import apply
from pointviewer.alignment.sites import files
from pointviewer.alignment.sites.files import CheckReplaced, Labeled
from pointviewer.alignment.units import length_unit
from pointviewer.cloud import PointCloud
from pointviewer.formats import roles
from pointviewer.geometry.meters import units_of
from pointviewer.progress import Progress, silent
from pointviewer.survey.distances import Distances
from pointviewer.survey.members import Member, MemberFile, OpenScans, files_of
from pointviewer.survey.state import TARGET, Survey

DISTANCE_FIELD = "distance"


class Handover:
    """Results are in the units and the CRS of `frame`: a fixed scan if there is one, and else the first."""

    def __init__(self, survey: Survey, open_scans: OpenScans | None = None) -> None:
        self._survey, self._files = survey, files_of(survey.members, open_scans or {})
        self.frame = survey.anchor
        self.poses = np.linalg.solve(survey.members.file_poses[self.frame], survey.poses)
        self.joined = sorted(survey.joined, key=lambda scan: scan != self.frame)

    @property
    def moves_target(self) -> bool:
        """Whether two scans have both left their files' places, as onto control points."""
        return len(self.poses) == 2 and not np.allclose(self.poses[TARGET], np.eye(4), rtol=0, atol=1e-9)

    def save_poses(self, path: Path) -> None:
        """Of two scans the source's 4x4, and else a line for each scan."""
        self.refuse_own([path])
        if len(self.poses) <= 2 and not self.moves_target:
            return apply.save_matrix(path, self.poses[-1])
        files.save_poses(path, self.poses)

    def moved(self, scan: int) -> Labeled:
        labeled = self._file(scan, keeps_faces=True).read()
        return labeled._replace(cloud=apply.moved(labeled.cloud, self.poses[scan], self._frame_cloud))

    def moved_paths(self, folder: Path) -> list[Path]:
        return files.moved_paths(folder, [self._files[scan] for scan in self.joined])

    def save_moved(
        self, folder: Path, check_replaced: CheckReplaced, progress: Progress = silent
    ) -> list[str]:
        """The joined scans, each in a file of its own. Returns notes for the user."""
        self.refuse_own(self.moved_paths(folder))
        scans = [self._file(scan, keeps_faces=True) for scan in self.joined]
        return files.save_moved(folder, scans, self.poses[self.joined], check_replaced, progress)

    def merged(self, progress: Progress = silent) -> Labeled:
        """The joined scans. The field `scan` has each point's scan, by its number in the site."""
        return self._merged(self.joined, [self._file(scan) for scan in self.joined], progress)

    def with_distances(self, distances: Distances, progress: Progress = silent) -> Labeled:
        """The measured scans in one cloud, with the field `distance` in the unit of its coordinates."""
        unit = (
            length_unit(self._frame_cloud)
            if units_of(self._frame_cloud)
            else self._survey.members.length_unit
        )
        measured = [
            replace(self._files[scan], finish=partial(_with_field, self._survey.members[scan], own, unit))
            for scan, own in distances.by_scan.items()
        ]
        return self._merged(list(distances.by_scan), measured, progress)

    def refuse_own(self, paths: Sequence[Path]) -> None:
        """A scan that was replaced by its moved self would be moved twice when the site is opened again."""
        files.refuse_own_files(paths, self._files)

    @property
    def _frame_cloud(self) -> PointCloud:
        return self._survey.members[self.frame].cloud

    def _merged(self, scans: list[int], read: list[MemberFile], progress: Progress) -> Labeled:
        return files.merged(read, self.poses[scans], scans, progress, self._frame_cloud)

    def _file(self, scan: int, keeps_faces: bool = False) -> MemberFile:
        """Where a mesh's faces are lost, its surface stands for it, unless its vertices are labeled."""
        member, file = self._survey.members[scan], self._files[scan]
        if not member.mesh or (keeps_faces and member.path.suffix.lower() == ".ply"):
            return file
        return replace(file, finish=lambda own: _as_surface(member, own) if own.cloud.labels is None else own)


def _as_surface(member: Member, labeled: Labeled) -> Labeled:
    return Labeled(member.cloud, {}, labeled.classes)


def _with_field(member: Member, meters: np.ndarray, unit: float, labeled: Labeled) -> Labeled:
    values = paging.computed(len(meters), lambda rows: meters[rows] / unit)
    labeled = _as_surface(member, labeled) if member.mesh else labeled
    fields = dict(labeled.cloud.fields)
    if DISTANCE_FIELD in fields:
        fields[roles.unused_name(f"original_{DISTANCE_FIELD}", fields)] = fields[DISTANCE_FIELD]
    return labeled._replace(cloud=replace(labeled.cloud, fields=fields | {DISTANCE_FIELD: values}))
