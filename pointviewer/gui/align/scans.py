"""Filling the source and target slots."""

from functools import partial
from pathlib import Path

from pointviewer.geometry.blocks import build_index
from pointviewer.gui.align.state import SIDES, SOURCE, TARGET, Side, State, Timeline
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.opening import choose_cloud
from pointviewer.gui.shell.actions import ALIGN
from pointviewer.progress import Progress, portion
from pointviewer.project.files import read_cloud


class Scans:
    """The commands that choose the source and the target."""

    def __init__(self, timeline: Timeline, editor: Editor) -> None:
        self._timeline, self._editor = timeline, editor
        bind = partial(editor.actions.bind, tab=ALIGN)
        for side, name in enumerate(SIDES):
            bind(f"open_{name}", partial(self._choose, side))
            bind(
                f"take_{name}",
                partial(self._take, side),
                lambda: None if editor.is_open else "The Annotate tab has no cloud.",
            )
        bind("open", lambda: self._choose(self._free_side()))
        bind("swap", self._swap, lambda: None if any(timeline.now.scans) else "There is nothing to swap.")

    def open(self, side: int, path: Path) -> None:
        def read(progress: Progress) -> Side:
            cloud = read_cloud(path.absolute(), progress=portion(progress, 0, 0.5))
            return Side(cloud, build_index(cloud, portion(progress, 0.5, 1)))

        self._put(side, self._editor.jobs.wait(f"Opening {path.name}", read))

    def open_dropped(self, paths: list[Path], side: int | None = None) -> None:
        """Two files fill both slots; one goes to `side`, or else to the first empty slot."""
        sides = (SOURCE, TARGET) if len(paths) > 1 else (self._free_side() if side is None else side,)
        for place, path in zip(sides, paths, strict=False):
            self.open(place, path)

    def _free_side(self) -> int:
        return (
            SOURCE if self._timeline.now.scans[SOURCE] is None or self._timeline.now.scans[TARGET] else TARGET
        )

    def _choose(self, side: int) -> None:
        self.open(side, choose_cloud(f"Open {SIDES[side].capitalize()}"))

    def _take(self, side: int) -> None:
        self._put(side, Side(self._editor.document.cloud, self._editor.document.index))

    def _put(self, side: int, scan: Side) -> None:
        source, target = self._timeline.now.scans
        self._timeline.advance(State((scan, target) if side == SOURCE else (source, scan)))

    def _swap(self) -> None:
        now = self._timeline.now
        self._timeline.advance(State(now.scans[::-1], picks=now.picks[::-1]))
