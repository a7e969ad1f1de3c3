"""The changes that need the scans' surfaces. They take long, and each gives the new state."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pointviewer import paging
from pointviewer.alignment.result import Alignment
from pointviewer.alignment.sites.site import Link, Site
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.geometry.rigid import move
from pointviewer.progress import Progress, portion, silent
from pointviewer.selection.volumes import Volume
from pointviewer.survey import control, edits
from pointviewer.survey.members import MemberFile, OpenScans, files_of
from pointviewer.survey.state import SOURCE, TARGET, Limits, Survey

if TYPE_CHECKING:
    from pointviewer.alignment.sites.solver import SiteSolver


class Aligner:
    """Aligns two scans or a site within the survey's limits, and keeps what it has learned of a site.

    `options` are the descriptor's, as `pv.align` takes them.
    """

    def __init__(self, open_scans: Callable[[], OpenScans] = dict) -> None:
        self._open_scans = open_scans
        self._solver: tuple[object, SiteSolver] | None = None
        # A canceled run may still be winding down when the next begins.
        self._lock = threading.Lock()

    def forget(self) -> None:
        self._solver = None

    def align(self, survey: Survey, progress: Progress = silent, **options: Any) -> Survey:
        """From any poses. A site keeps its fixed scans, and the links that were cut or mended."""
        if survey.is_site:
            return self._with_solver(replace(survey, only_refined=False), "align", options, progress)
        return self._as_pair(survey, "align", options, progress)

    def refine(self, survey: Survey, progress: Progress = silent, **options: Any) -> Survey:
        """Only near the present poses."""
        if survey.is_site:
            return self._with_solver(replace(survey, only_refined=True), "refine", options, progress)
        return self._as_pair(survey, "align", options | {"start": survey.between(SOURCE, TARGET)}, progress)

    def solve(self, survey: Survey, progress: Progress = silent, **options: Any) -> Survey:
        """The poses that suit a site's links as they are."""
        if not survey.links:
            return survey
        solved = self._with_solver(
            replace(survey, limits=Limits(survey.limits.level)), "solve", options, progress
        )
        return replace(solved, limits=survey.limits)

    def from_pairs(
        self,
        survey: Survey,
        source: int,
        target: int,
        refine: bool,
        progress: Progress = silent,
        **options: Any,
    ) -> Survey:
        """Joins two scans by the pairs picked on them, and with `refine` then by their surfaces."""
        transform = control.pose_from_pairs(survey, source, target)
        if survey.is_site:
            return self._linked(survey, Link(source, target, transform), refine, options, progress)
        if not refine:
            return survey.placed([source], survey.poses[target] @ transform, "points")
        pairs = control.pairs_between(survey, source, target)
        pairs = pairs[np.isfinite(pairs).all(axis=(1, 2))]
        if len(pairs) < 3:
            return self._as_pair(survey, "align", options | {"start": transform}, progress)
        picked = {"source_points": pairs[:, 0], "target_points": pairs[:, 1]}
        return self._as_pair(
            survey, "align_pairs", picked | {"voxel_size": options.get("voxel_size")}, progress
        )

    def accept(self, survey: Survey, link: Link, progress: Progress = silent, **options: Any) -> Survey:
        """Makes a link that does not hold the user's own."""
        return self._linked(survey, link, True, options, progress)

    def _linked(
        self, survey: Survey, rough: Link, refine: bool, options: dict[str, Any], progress: Progress
    ) -> Survey:
        with self._lock:
            solver = self._solver_for(survey, options, portion(progress, 0, 0.8))
            link = solver.link(rough.source, rough.target, rough.transform, refine, survey.limits.level)
        return self.solve(survey.with_link(link), portion(progress, 0.8, 1), **options)

    def _as_pair(
        self, survey: Survey, function: str, arguments: dict[str, Any], progress: Progress
    ) -> Survey:
        progress("Starting", 0)
        from pointviewer.alignment.pairs import pipeline

        target, source = usable_clouds(survey, self._open_scans())
        freedom = {"level": survey.limits.level, "scale": survey.limits.scale}
        result: Alignment = getattr(pipeline, function)(
            source, target, **arguments, **freedom, progress=progress
        )
        return edits.with_pair_pose(replace(survey, result=result), 0)

    def _with_solver(
        self, survey: Survey, method: str, options: dict[str, Any], progress: Progress
    ) -> Survey:
        with self._lock:
            solver = self._solver_for(survey, options, portion(progress, 0, 0.15))
            site: Site = getattr(solver, method)(
                survey.poses, survey.fixed, survey.links, survey.limits.level, portion(progress, 0.15, 1)
            )
        problems = tuple(site.problems.values())
        return replace(
            survey, poses=site.poses, links=tuple(site.links), posed_by="surfaces", problems=problems
        )

    def _solver_for(self, survey: Survey, options: dict[str, Any], progress: Progress) -> "SiteSolver":
        progress("Starting", 0)
        from pointviewer.alignment.sites.solver import SiteSolver

        # What a region holds depends on the poses, and what a class holds on the labels of the moment.
        is_whole = survey.limits.classes is None and survey.limits.region is None
        if is_whole and self._solver and self._solver[0] == (survey.members, options):
            return self._solver[1]
        solver = SiteSolver(usable_clouds(survey, self._open_scans()), progress, **options)
        if is_whole:
            self._solver = (survey.members, options), solver
        return solver


def usable_clouds(survey: Survey, open_scans: OpenScans) -> list[PointCloud]:
    """Of each scan, the points within the survey's limits. A scan without labels is used in all classes."""
    files = files_of(survey.members, open_scans)
    return [_usable(survey, scan, file) for scan, file in enumerate(files)]


def _usable(survey: Survey, scan: int, file: MemberFile) -> PointCloud:
    member, limits, labels = survey.members[scan], survey.limits, None
    if limits.classes is not None:
        labeled = file.read()
        if (own := labeled.cloud.labels) is not None and _values(own) - {*labeled.classes.unlabeled}:
            labels = own[member.mesh.nearest_vertices] if member.mesh else own
    cloud, region = member.cloud, limits.region and Volume(np.eye(3), np.array(limits.region))
    if labels is None and not region:
        return cloud

    def is_kept(rows: slice) -> np.ndarray:
        inside = (
            region.contains(move(cloud.points[rows], survey.in_meters[scan])) if region else np.ones(1, bool)
        )
        return inside if labels is None else inside & np.isin(labels[rows], limits.classes or ())

    if not len(rows := paging.rows_where(len(cloud), is_kept)) and not survey.is_site:
        raise PointViewerError(f"{member.name}: none of its points lie in the chosen classes and region")
    colors = None if cloud.colors is None else paging.take(cloud.colors, rows)
    return PointCloud(paging.take(cloud.points, rows), colors, source=cloud.source)


def _values(labels: np.ndarray) -> set[int]:
    return set(paging.tally(len(labels), labels.__getitem__))


def classes_in(survey: Survey, open_scans: OpenScans, progress: Progress = silent) -> dict[int, str]:
    """The name of each value that the scans' labels have."""
    names: dict[int, str] = {}
    for place, file in enumerate(files_of(survey.members, open_scans)):
        progress(file.name, place / len(survey))
        cloud, _, classes = file.read()
        if cloud.labels is not None and (values := _values(cloud.labels)) - {*classes.unlabeled}:
            names |= {value: classes.get(value).name for value in values}
    return dict(sorted(names.items()))
