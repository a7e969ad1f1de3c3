"""What the Align tab holds. Each state is immutable, so undo is a list of them."""

from dataclasses import dataclass, field, replace

import numpy as np
from PySide6.QtCore import QObject, Signal

from pointviewer.alignment.result import Alignment, Pose
from pointviewer.cloud import PointCloud
from pointviewer.geometry.blocks import PointIndex

SOURCE, TARGET = 0, 1
SIDES = ("source", "target")


@dataclass(eq=False)
class Side:
    """The source or the target, ready to draw."""

    cloud: PointCloud
    index: PointIndex


@dataclass(frozen=True, eq=False)
class State:
    """The two scans, the result, and the points picked by hand."""

    scans: tuple[Side | None, Side | None] = (None, None)
    result: Alignment | None = None
    pose_number: int = 0
    # For each side, the points picked by hand, in file coordinates. Twins have the same place.
    picks: tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]] = field(default=((), ()))

    @property
    def pair(self) -> tuple[Side, Side]:
        source, target = self.scans
        assert source is not None and target is not None
        return source, target

    @property
    def poses(self) -> list[Pose]:
        return [self.result, *self.result.alternatives] if self.result else []

    @property
    def pose(self) -> Pose:
        return self.poses[self.pose_number]

    def with_pick(self, side: int, point: np.ndarray) -> "State":
        source, target = self.picks
        return replace(
            self, picks=((*source, point), target) if side == SOURCE else (source, (*target, point))
        )


class Timeline(QObject):
    """The states so far, and which of them is on show."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._states = [State()]
        self._place = 0

    @property
    def now(self) -> State:
        return self._states[self._place]

    def advance(self, state: State) -> None:
        kept = self._states[: self._place + 1]
        # Steps go back one change of scans and no farther, since they hold whole clouds in memory.
        if state.scans != self.now.scans:
            kept = [state for state in kept if state.scans == self.now.scans]
        self._states, self._place = [*kept, state], len(kept)
        self.changed.emit()

    def can_step(self, direction: int) -> bool:
        return 0 <= self._place + direction < len(self._states)

    def step(self, direction: int) -> None:
        self._place += direction
        self.changed.emit()

    def no_pair(self) -> str | None:
        return None if all(self.now.scans) else "Choose a source and a target first."

    def no_result(self) -> str | None:
        return None if self.now.result else "Press Align first."
