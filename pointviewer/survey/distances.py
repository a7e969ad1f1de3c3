"""How far each point lies from the surface of the other scans, or of a mesh."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, TypeVar

import numpy as np

from pointviewer.alignment.apply import nearest_rows
from pointviewer.cloud import PointCloud
from pointviewer.geometry.neighbors import QUERY_CHUNK, kd_tree, nearest, principal_axes
from pointviewer.geometry.rigid import move, scale_of
from pointviewer.labeling.measuring import round_length
from pointviewer.progress import Progress, in_chunks, portion, silent
from pointviewer.survey.state import TARGET, Survey

_STAGE = "Measuring distances"
_PATCH_POINTS = 8
# Scans meet where they are within so many spacings. Farther off, the nearest point stands for the surface.
_MEETING_SPACINGS = 10
_FAR_SHARE = 0.25
_SAMPLE_POINTS = 200_000
Item = TypeVar("Item")


class _Gathered(NamedTuple):
    """Points (N, 3) of several scans, and the scan and the row (N, 2) of each."""

    points: np.ndarray
    owners: np.ndarray


@dataclass(eq=False)
class Distances:
    """In meters, (N,) float32 for each measured scan, by its number. NaN where a row was not measured."""

    by_scan: dict[int, np.ndarray]
    against: str  # what they were measured to, in words
    meeting: float  # up to this distance, two surfaces count as the same

    def sample(self) -> np.ndarray:
        values = np.concatenate([own[np.isfinite(own)] for own in self.by_scan.values()])
        return values[:: 1 + len(values) // _SAMPLE_POINTS]

    def usual_end(self) -> float:
        """A round end for a scale that shows the noise at its foot, and what is off in its upper half."""
        near = (sample := self.sample())[sample < self.meeting]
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
        search.to_points(references, search.meeting, portion(progress, 0, 0.5))
        search.to_patches(references, portion(progress, 0.5, 0.9))
        search.to_points(references, np.inf, portion(progress, 0.9, 1))
    names = (
        "the other scans" if references == measured else ", ".join(members[scan].name for scan in references)
    )
    return Distances(search.found, names, search.meeting)


class _Search:
    """Lowers the distances of the measured scans' points, step by step."""

    def __init__(self, survey: Survey, measured: list[int], count: int | None) -> None:
        self._survey, self._members = survey, survey.members
        self.meeting = _MEETING_SPACINGS * survey.members.spacing or 1.0
        self._poses = survey.members.to_meters @ survey.poses
        # About the site, so that map coordinates cost no digits.
        self._poses[:, :3, 3] -= move(survey.members[measured[0]].center[None], self._poses[measured[0]])
        self._asked = {scan: survey.members[scan].sample_rows(count) for scan in measured}
        self.found = {scan: np.full(len(survey.members[scan].cloud), np.nan, np.float32) for scan in measured}
        # The scan and the row of each point's nearest neighbor.
        self._partners = {scan: np.full((len(own), 2), -1, np.int32) for scan, own in self.found.items()}

    def to_meshes(self, meshes: list[int], progress: Progress) -> None:
        for (mesh, scan), step in _steps([*product(meshes, self.found)], progress):
            rows, model = self._asked[scan], self._members[mesh].mesh
            assert model
            points = move(self._members[scan].cloud.points[rows], self._survey.between(scan, mesh))
            gaps = model.distances(points, step) * scale_of(self._poses[mesh])
            self.found[scan][rows] = np.fmin(self.found[scan][rows], gaps)

    def to_points(self, references: list[int], reach: float, progress: Progress) -> None:
        """For the points that have no distance yet. From afar, fewer points stand for a surface."""
        open_rows = {scan: rows[np.isnan(self.found[scan][rows])] for scan, rows in self._asked.items()}
        # Any two scans differ in some bit of their places, so halving by each bit brings all pairs together.
        sides = [
            [[scan for place, scan in enumerate(references) if place >> bit & 1 == side] for side in order]
            for bit in range((len(references) - 1).bit_length())
            for order in ((0, 1), (1, 0))
        ]
        for (askers, others), step in _steps(sides or [[list(self.found), references]], progress):
            asked = self._gathered({scan: open_rows[scan] for scan in askers})
            share = 1 if np.isfinite(reach) else _FAR_SHARE
            searched = self._gathered(
                {
                    scan: (own := self._members[scan]).sample_rows(
                        max(_SAMPLE_POINTS // 10, int(share * len(own.index)))
                    )
                    for scan in others
                }
            )
            clouds = PointCloud(asked.points), PointCloud(searched.points)
            for places, gaps, partners in nearest_rows(*clouds, np.eye(4), reach, _STAGE, step):
                for scan in np.unique(asked.owners[places, 0]).tolist():
                    own_places = np.flatnonzero(asked.owners[places, 0] == scan)
                    rows = asked.owners[places[own_places], 1]
                    nearer = ~(gaps[own_places] >= self.found[scan][rows])
                    self.found[scan][rows[nearer]] = gaps[own_places[nearer]]
                    self._partners[scan][rows[nearer]] = searched.owners[partners[own_places[nearer]]]

    def to_patches(self, references: list[int], progress: Progress) -> None:
        for other, step in _steps(references, progress):
            tree = kd_tree(self._placed(other, self._members[other].index.rows))
            for scan, found in self.found.items():
                near = np.flatnonzero(self._partners[scan][:, 0] == other)
                for block in in_chunks(len(near), QUERY_CHUNK, step, _STAGE):
                    rows = near[block]
                    partners = self._placed(other, self._partners[scan][rows, 1])
                    patches = tree.data[nearest(tree, partners, _PATCH_POINTS)[1]]
                    found[rows] = np.fmin(found[rows], _to_patches(self._placed(scan, rows), patches))

    def _placed(self, scan: int, rows: np.ndarray) -> np.ndarray:
        return move(self._members[scan].cloud.points[rows], self._poses[scan])

    def _gathered(self, rows: dict[int, np.ndarray]) -> _Gathered:
        owners = [np.column_stack([np.full_like(own, scan), own]) for scan, own in rows.items()]
        return _Gathered(
            np.vstack([self._placed(scan, own) for scan, own in rows.items()]), np.vstack(owners)
        )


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
