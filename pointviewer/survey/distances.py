"""How far each point lies from the surface of the other scans, or of a mesh."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TypeVar

import numpy as np

from pointviewer import paging
from pointviewer.geometry.neighbors import QUERY_CHUNK, kd_tree, nearest, principal_axes
from pointviewer.geometry.rigid import move, scale_of
from pointviewer.labeling.measuring import round_length
from pointviewer.progress import Progress, in_chunks, portion, silent
from pointviewer.survey.nearby import Rows, nearest_within, regions
from pointviewer.survey.state import TARGET, Survey

_STAGE = "Measuring distances"
_PATCH_POINTS = 8
# Scans meet where they are within so many spacings. Farther off, the nearest point stands for the surface.
_MEETING_SPACINGS = 10
_FAR_SHARE, _MAX_FAR_POINTS = 0.25, 4_000_000
_SAMPLE_POINTS = 200_000
Item = TypeVar("Item")


@dataclass(eq=False)
class Distances:
    """In meters, (N,) float32 for each measured scan, by its number. NaN where a row was not measured."""

    by_scan: dict[int, np.ndarray]
    against: str  # what they were measured to, in words
    meeting: float  # up to this distance, two surfaces count as the same
    sample: np.ndarray = field(init=False)  # of all that were measured

    def __post_init__(self) -> None:
        parts = [own[rows] for own in self.by_scan.values() for rows in in_chunks(len(own))]
        step = 1 + sum(np.count_nonzero(np.isfinite(part)) for part in parts) // _SAMPLE_POINTS
        self.sample = np.concatenate([part[np.isfinite(part)][::step].copy() for part in parts])

    def usual_end(self) -> float:
        """A round end for a scale that shows the noise at its foot, and what is off in its upper half."""
        near = self.sample[self.sample < self.meeting]
        return round_length(
            max(12 * float(np.median(near)), self.meeting / 100) if len(near) else self.meeting
        )


def measure(
    survey: Survey, scans: Sequence[int], progress: Progress = silent, count: int | None = None
) -> Distances:
    """To any meshes among `scans`; else from a pair's source to its target, or from each to all others.

    With `count`, only about so many points of each scan are measured.
    """
    members = survey.members
    meshes = [scan for scan in scans if members[scan].mesh]
    meshes = meshes[:1] if len(meshes) == len(scans) else meshes
    references = meshes or list(scans if survey.is_site else [TARGET])
    measured = [scan for scan in scans if scan not in references] or list(scans)
    search = _Search(survey, measured, count)
    if meshes:
        search.to_meshes(meshes, progress)
    else:
        search.to_surfaces(references, portion(progress, 0, 0.9))
        search.from_afar(references, portion(progress, 0.9, 1))
    names = (
        "the other scans" if references == measured else ", ".join(members[scan].name for scan in references)
    )
    return Distances(search.found, names, search.meeting)


class _Search:
    """Lowers the distances of the measured scans' points, step by step."""

    def __init__(self, survey: Survey, measured: list[int], count: int | None) -> None:
        self._survey, self._members, self._count = survey, survey.members, count
        self.meeting = _MEETING_SPACINGS * survey.members.spacing or 1.0
        self._asked = {scan: survey.members[scan].sample_rows(count) for scan in measured}
        self.found = {
            scan: paging.full(len(survey.members[scan].cloud), np.nan, np.float32) for scan in measured
        }

    def to_meshes(self, meshes: list[int], progress: Progress) -> None:
        for (mesh, scan), step in _steps([*product(meshes, self.found)], progress):
            model, into_mesh = self._members[mesh].mesh, np.linalg.inv(self._survey.in_meters[mesh])
            assert model
            for part in in_chunks(len(self._asked[scan]), QUERY_CHUNK, step, _STAGE):
                points = move(self._survey.place(scan, rows := self._asked[scan][part]), into_mesh)
                self._lower(scan, rows, model.distances(points) / scale_of(into_mesh))

    def to_surfaces(self, references: list[int], progress: Progress) -> None:
        """For the points that meet another scan: to the patch around their nearest neighbor."""
        for asked, searched, step in regions(
            self._survey, [*self.found], references, 2 * self.meeting, progress
        ):
            if self._count is not None:
                asked = {scan: np.intersect1d(rows, self._asked[scan], True) for scan, rows in asked.items()}
            places = {scan: self._survey.place(scan, rows) for scan, rows in searched.items()}
            partners = self._partners(asked, places, portion(step, 0, 0.55))
            for other, of_other in _steps(references, portion(step, 0.55, 1)):
                tree = kd_tree(places[other])
                for scan, (owners, their_rows) in partners.items():
                    near = np.flatnonzero(owners == other)
                    for part in in_chunks(len(near), QUERY_CHUNK, of_other, _STAGE):
                        rows = asked[scan][near[part]]
                        patches = tree.data[
                            nearest(tree, tree.data[their_rows[near[part]]], _PATCH_POINTS)[1]
                        ]
                        self._lower(scan, rows, _to_patches(self._survey.place(scan, rows), patches))

    def from_afar(self, references: list[int], progress: Progress) -> None:
        """For the points that have no distance yet. There, fewer points stand for a surface."""

        def unmeasured(scan: int) -> np.ndarray:
            return paging.kept(self._asked[scan], lambda rows: np.isnan(self.found[scan][rows]))

        def sample(scan: int) -> np.ndarray:
            count = min(int(_FAR_SHARE * len(self._members[scan].index)), _MAX_FAR_POINTS // len(references))
            return self._survey.place(scan, self._members[scan].sample_rows(max(_SAMPLE_POINTS // 10, count)))

        open_rows = {scan: unmeasured(scan) for scan in self.found}
        for (askers, others), step in _steps(self._sides(references), progress):
            tree = kd_tree(np.vstack([*map(sample, others)]))
            for scan, of_scan in _steps(askers, step):
                for part in in_chunks(len(open_rows[scan]), QUERY_CHUNK, of_scan, _STAGE):
                    rows = open_rows[scan][part]
                    self._lower(scan, rows, nearest_within(tree, self._survey.place(scan, rows), np.inf)[0])

    def _partners(
        self, asked: Rows, places: dict[int, np.ndarray], progress: Progress
    ) -> dict[int, np.ndarray]:
        """By scan, (2, K): the scan of each asked row's nearest neighbor, or -1, and its row in `places`."""
        partners = {scan: np.full((2, len(rows)), -1, np.int32) for scan, rows in asked.items()}
        for (askers, others), step in _steps(self._sides([*places]), progress):
            tree = kd_tree(np.vstack([places[other] for other in others]))
            starts = np.cumsum([0, *(len(places[other]) for other in others)])
            for scan, of_scan in _steps(askers, step):
                for part in in_chunks(len(asked[scan]), QUERY_CHUNK, of_scan, _STAGE):
                    rows = asked[scan][part]
                    gaps, found = nearest_within(tree, self._survey.place(scan, rows), self.meeting)
                    nearer = np.flatnonzero(np.isfinite(gaps) & ~(gaps >= self.found[scan][rows]))
                    owners = np.searchsorted(starts, found[nearer], "right") - 1
                    partners[scan][:, part.start + nearer] = (
                        np.take(others, owners),
                        found[nearer] - starts[owners],
                    )
                    self.found[scan][rows[nearer]] = gaps[nearer]
        return partners

    def _sides(self, references: list[int]) -> list[list[list[int]]]:
        """Who asks whom. Any two scans differ in some bit of their places, so these halves meet all."""
        sides = [
            [[scan for place, scan in enumerate(references) if place >> bit & 1 == side] for side in order]
            for bit in range((len(references) - 1).bit_length())
            for order in ((0, 1), (1, 0))
        ]
        return sides or [[list(self.found), references]]

    def _lower(self, scan: int, rows: np.ndarray, gaps: np.ndarray) -> None:
        self.found[scan][rows] = np.fmin(self.found[scan][rows], gaps)


def _steps(items: list[Item], progress: Progress) -> Iterator[tuple[Item, Progress]]:
    for place, item in enumerate(items):
        progress(_STAGE, place / len(items))
        yield item, portion(progress, place / len(items), (place + 1) / len(items))


def _to_patches(points: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """(N,) to the flat disc through each patch (N, K, 3), so that gaps between points do not count."""
    centers, _, axes = principal_axes(patches)
    radii = np.linalg.norm(patches - centers[:, None], axis=2).max(axis=1)
    height, *along = np.einsum("nx,nxa->an", points - centers, axes)
    return np.hypot(height, np.maximum(np.hypot(*along) - radii, 0))
