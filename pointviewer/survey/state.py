"""All that a site is at one moment. It is immutable, so a worker can use it while the user goes on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from pointviewer import paging
from pointviewer.alignment.result import Alignment, Pose
from pointviewer.alignment.sites.site import Link
from pointviewer.geometry.rigid import compose, move
from pointviewer.survey.members import Member, Members

# Of two scans, the first stays.
TARGET, SOURCE = 0, 1
Point = tuple[float, float, float]
UNKNOWN: Point = (np.nan, np.nan, np.nan)
PosedBy = Literal["files", "hand", "matrix", "points", "surfaces"]


class ControlPoint(NamedTuple):
    """A point on a scan, and its twin: on another scan, or with None as surveyed in the site's frame.

    Points on scans are in their files' coordinates. What is still to be picked or typed is NaN.
    """

    name: str
    scan: int
    point: Point = UNKNOWN
    twin_scan: int | None = None
    twin: Point = UNKNOWN

    @property
    def is_complete(self) -> bool:
        return bool(np.isfinite([self.point, self.twin]).all())


@dataclass(frozen=True)
class Limits:
    """What an alignment may do, and which points it may use."""

    level: bool = False
    scale: bool = False
    classes: tuple[int, ...] | None = None
    # A box in the site's frame, in meters: its lowest and its highest corner. A side may be infinite.
    region: tuple[Point, Point] | None = None


@dataclass(frozen=True, eq=False)
class Survey:
    """Scans, a pose for each from its file into the site's frame, and what holds them there."""

    members: Members = field(default_factory=Members)
    poses: np.ndarray = field(default_factory=lambda: np.empty((0, 4, 4)))
    fixed: frozenset[int] = frozenset()
    links: tuple[Link, ...] = ()
    points: tuple[ControlPoint, ...] = ()
    limits: Limits = Limits()
    posed_by: PosedBy = "files"
    only_refined: bool = False  # a site's links were fitted near given poses, and no rivals were looked for
    # Of two scans: what aligning them gave, and which of its poses they have.
    result: Alignment | None = None
    pose_number: int = 0
    problems: tuple[str, ...] = ()  # why scans could not take part

    @classmethod
    def of(cls, members: Sequence[Member]) -> "Survey":
        """As the files lie."""
        members = Members(members)
        return cls(members, members.file_poses)

    def __len__(self) -> int:
        return len(self.members)

    @property
    def is_site(self) -> bool:
        return len(self) > 2

    @property
    def pair_poses(self) -> list[Pose]:
        return [self.result, *self.result.alternatives] if self.result else []

    @property
    def pair_pose(self) -> Pose:
        return self.pair_poses[self.pose_number]

    @property
    def in_meters(self) -> np.ndarray:
        """(N, 4, 4) from each file into the site's frame in meters."""
        return self.members.to_meters @ self.poses

    @cached_property
    def placements(self) -> np.ndarray:
        """The same, from the positions of each scan's index."""
        to_files = [compose(np.diag(1 / member.index.scale), member.center) for member in self.members]
        return self.in_meters @ np.reshape(to_files, (-1, 4, 4))

    def place(self, scan: int, rows: np.ndarray) -> np.ndarray:
        """(K, 3): these rows of a scan in the site's frame, in meters."""
        return move(paging.take(self.members[scan].cloud.points, rows), self.in_meters[scan])

    @cached_property
    def groups(self) -> list[list[int]]:
        """The scans that hold together: first those with a fixed scan, then the largest."""
        return self.groups_by([self.fixed, *(link.pair for link in self.links if link.state == "used")])

    @property
    def joined(self) -> list[int]:
        """The scans in the site's frame. Until there are links, all count as lying where they belong."""
        has_groups = self.is_site and (self.links or self.posed_by == "surfaces")
        return self.groups[0] if has_groups else list(range(len(self)))

    @property
    def anchor(self) -> int:
        """The scan whose file the frame is, unless it was moved."""
        return min(self.fixed or self.joined)

    def groups_by(self, bonds: Sequence[frozenset[int]]) -> list[list[int]]:
        numbers = np.arange(len(self))
        for together in filter(None, bonds):
            numbers[np.isin(numbers, numbers[list(together)])] = numbers[min(together)]
        groups = [np.flatnonzero(numbers == number).tolist() for number in dict.fromkeys(numbers.tolist())]
        return sorted(groups, key=lambda group: (self.fixed.isdisjoint(group), -len(group)))

    def group_of(self, scan: int) -> list[int]:
        return next(group for group in self.groups if scan in group)

    def between(self, source: int, target: int) -> np.ndarray:
        """(4, 4) from the source's file into the target's."""
        return np.linalg.solve(self.poses[target], self.poses[source])

    def link_between(self, first: int, second: int) -> Link | None:
        return next((link for link in self.links if link.pair == {first, second}), None)

    def with_link(self, new: Link) -> "Survey":
        """In place of any between its scans."""
        return replace(self, links=(*(link for link in self.links if link.pair != new.pair), new))

    def with_members(self, members: Sequence[Member]) -> "Survey":
        """Scans that stay keep their poses, links and points. New ones lie as their files have them."""
        new = Survey.of(members)
        places = {
            old: new.members.index(member) for old, member in enumerate(self.members) if member in members
        }
        if not places:
            return new
        kept, poses = next(iter(places)), new.poses.copy()
        into_new_units = new.poses[places[kept]] @ np.linalg.inv(self.members.file_poses[kept])
        poses[list(places.values())] = into_new_units @ self.poses[list(places)]
        links = [
            replace(link, source=places[link.source], target=places[link.target])
            for link in self.links
            if link.pair <= places.keys() and (self.is_site or link.verified or link.by_user)
        ]
        points = [
            point._replace(scan=places[point.scan], twin_scan=places.get(point.twin_scan))  # type: ignore[arg-type]
            for point in self.points
            if {point.scan, point.twin_scan} <= {*places, None}
        ]
        fixed = frozenset(places[scan] for scan in self.fixed if scan in places and len(members) > 2)
        limits = replace(self.limits, scale=self.limits.scale and not new.is_site)
        posed_by = "hand" if self.posed_by == "surfaces" and not (links and new.is_site) else self.posed_by
        return Survey(
            new.members, poses, fixed, tuple(links), tuple(points), limits, posed_by, self.only_refined
        )

    def placed(self, scans: Collection[int], poses: np.ndarray, by: PosedBy) -> "Survey":
        """With new `poses` for these `scans`. Their links to all others no longer hold, but cuts stay."""
        all_poses = self.poses.copy()
        all_poses[list(scans)] = poses
        links = [link for link in self.links if link.state == "cut" or len(link.pair & {*scans}) != 1]
        whole = len(scans) == len(self) and self.posed_by == "surfaces"
        return replace(
            self,
            poses=all_poses,
            links=tuple(links),
            posed_by="surfaces" if whole else by,
            result=self.result if whole else None,
        )
