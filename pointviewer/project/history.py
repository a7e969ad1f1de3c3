"""The steps that can be undone and redone, kept packed and within a budget."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pointviewer.project.change import Change

BUDGET_BYTES = 256 << 20


class Part(NamedTuple):
    """A packed change, and in a stored step the digest of its scan's points."""

    packed: bytes
    points: str


@dataclass(eq=False)
class Step:
    """Changes as they were carried out, packed. A step that is `stored` was saved at once, file by file."""

    name: str
    stored: bool = False

    def __post_init__(self) -> None:
        self.parts: list[Part] = []
        self.paths: set[Path] = set()
        self.new_files: set[Path] = set()  # the scans whose label file this step created
        self.point_count = self.size = 0

    def add(self, change: Change, points: str = "") -> bytes:
        self.parts.append(Part(packed := change.to_bytes(), points))
        self.paths |= change.paths
        self.point_count += change.point_count
        self.size += len(packed)
        return packed


class History:
    """Undoing a step gives the step that redoes it, so both lists hold what is to be reversed."""

    def __init__(self) -> None:
        self.undoable: list[Step] = []
        self.redoable: list[Step] = []

    def add(self, step: Step) -> None:
        """The oldest steps give way to the budget, but never the latest."""
        self.redoable.clear()
        self.undoable.append(step)
        size = sum(kept.size for kept in self.undoable)
        while size > BUDGET_BYTES and len(self.undoable) > 1:
            size -= self.undoable.pop(0).size

    @property
    def paths(self) -> set[Path]:
        """The scans that have to stay open for all steps to be undone and redone."""
        steps = (*self.undoable, *self.redoable)
        return set[Path]().union(*(step.paths for step in steps if not step.stored))

    def keep_within(self, scan_count: int, open_anyway: set[Path]) -> None:
        """The oldest steps give way until no more scans than this stay open for the sake of the others."""
        while len(self.undoable) > 1 and len(self.paths - open_anyway) > scan_count:
            self.undoable.pop(0)

    def forget(self, path: Path) -> None:
        """Drop the steps of a scan that is closed. Those that were stored can be undone from anywhere."""
        for steps in (self.undoable, self.redoable):
            steps[:] = [step for step in steps if step.stored or path not in step.paths]
