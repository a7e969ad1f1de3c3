"""What aligning many scans returns. Scans are numbered from 0, in the order in which they were given."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

LinkState = Literal["used", "contradicted", "doubtful", "cut"]


@dataclass(frozen=True, eq=False)
class Link:
    """How two scans lie to each other, by their own surfaces. Lengths are in the first scan's length unit."""

    source: int
    target: int
    # (4, 4), from the source's file coordinates into the target's.
    transform: np.ndarray
    # As those of a pair's `Pose`.
    overlap: float = 0.0
    rmse: float = 0.0
    # From 0 to 1: how likely the transform is right, judged by these two scans alone.
    confidence: float = 1.0
    # Whether the search found that the scans around it bear it out. Only such links, and the user's, join.
    verified: bool = False
    by_user: bool = False
    # Solving sets this, but keeps "cut". A link is contradicted if its scans are joined in another way.
    state: LinkState = "doubtful"
    # How far the solved poses leave the shared surface from where the link puts it; None between groups.
    residual: float | None = None

    @property
    def pair(self) -> frozenset[int]:
        return frozenset((self.source, self.target))


@dataclass(eq=False)
class Site:
    """A pose and a group for each scan, and the links between them."""

    # (N, 4, 4), into the frame of the group's first scan. That one, or any that is fixed, keeps its start.
    poses: np.ndarray
    # Scans that are joined with confidence share a number. They count from 0, in the order of the scans.
    groups: list[int]
    links: list[Link] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    voxel_size: float = 0.0
    # By scan: why it could not take part.
    problems: dict[int, str] = field(default_factory=dict)

    @property
    def members(self) -> list[list[int]]:
        """The scans of each group, the largest group first."""
        groups = [np.flatnonzero(np.equal(self.groups, group)).tolist() for group in np.unique(self.groups)]
        return sorted(groups, key=len, reverse=True)
