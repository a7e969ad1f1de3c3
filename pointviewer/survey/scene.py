"""Where a site's scans are drawn: in meters, about an origin near them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.geometry.blocks import PointIndex, build_index
from pointviewer.geometry.rigid import compose, move, scale_of
from pointviewer.selection.volumes import Volume
from pointviewer.survey.state import Point, Survey

_OVERVIEW_POINTS = 60_000
# Scans that lie so many times the size of all apart would be specks in one picture.
_FAR = 5


def shifted(shift: np.ndarray) -> np.ndarray:
    return compose(np.eye(3), shift)


class Scene:
    """It keeps the origin and the clipping box of the `last` scene, unless that was of another place."""

    floor: np.ndarray | None = None

    def __init__(
        self, survey: Survey, up: np.ndarray, aside: np.ndarray, last: "Scene | None" = None
    ) -> None:
        """Scans that lie far from the others are drawn beside them, in the direction `aside`."""
        self.survey, self.up = survey, up
        poses = survey.placements.copy()
        middles = poses[:, :3, 3].copy()
        self.sizes = [
            float(np.linalg.norm(np.ptp(member.index.bounds(), axis=0))) * scale_of(pose)
            for member, pose in zip(survey.members, poses, strict=True)
        ]
        reach = _FAR * sum(self.sizes)
        anchor = middles[survey.anchor] if len(survey) else np.zeros(3)
        is_near = last is not None and len(last.survey) > 0 and np.linalg.norm(anchor - last.origin) <= reach
        self.origin: np.ndarray = last.origin if last and is_near else anchor
        self.clip: np.ndarray | None = last.clip if last and is_near else None
        # (N, 3): how far each scan is drawn from where it lies.
        self.shifts, far = np.zeros((len(survey), 3)), np.linalg.norm(middles - anchor, axis=1) > reach
        for place in range(1, len(survey)):
            if far.any():
                together = far & (np.linalg.norm(middles - middles[far.argmax()], axis=1) <= reach)
                self.shifts[together] = anchor - middles[far.argmax()] + aside * place * 0.8 * max(self.sizes)
                far &= ~together
        poses[:, :3, 3] += self.shifts - self.origin
        self.placements = poses  # (N, 4, 4), from each scan's index

    @cached_property
    def index(self) -> PointIndex:
        """A sample of all scans as they are drawn."""
        count = _OVERVIEW_POINTS // max(len(self.survey), 1)
        samples = [
            move(member.index.positions_at(member.index.sample_ranks(count)), placement)
            for member, placement in zip(self.survey.members, self.placements, strict=True)
        ]
        index = build_index(PointCloud(np.vstack([np.empty((0, 3)), *samples])))
        positions, low, high = (
            own + index.origin.astype(np.float32) for own in (index.positions, index.low, index.high)
        )
        scale = np.diag(self.survey.members.to_meters)[:3]
        return replace(index, origin=self.origin, positions=positions, low=low, high=high, scale=scale)

    @property
    def volumes(self) -> list[Volume]:
        return [] if self.clip is None else [Volume(np.eye(3), self.clip)]

    @property
    def region(self) -> tuple[Point, Point] | None:
        """The clipping box in the site's frame."""
        return None if self.clip is None else tuple(map(tuple, (self.clip + self.origin).tolist()))  # type: ignore[return-value]

    def clip_to(self, region: tuple[Point, Point] | None) -> None:
        self.clip = None if region is None else (np.array(region) - self.origin).astype(np.float32)

    def place(self, scan: int, points: np.ndarray) -> np.ndarray:
        """(N, 3) in the scan's file, as they are drawn."""
        return move(self.survey.members[scan].index.from_file(points), self.placements[scan])

    def in_frame(self, scan: int, motion: np.ndarray) -> np.ndarray:
        """The motion in the site's frame that takes a scan to where `motion` takes its picture."""
        return shifted(self.origin) @ motion @ shifted(self.shifts[scan] - self.origin)
