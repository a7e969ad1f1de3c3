"""Tools whose clicks preview a selection that Enter labels. It is found on a worker, and no input is lost."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from pointviewer.gui.annotate.editor import ASSIST, Editor
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.tools.gestures import Click
from pointviewer.gui.tools.toolbox import Toolbox
from pointviewer.gui.viewport.view import Hit
from pointviewer.progress import Progress

Found = TypeVar("Found")


@dataclass(eq=False)
class Pick(Generic[Found]):
    """The clicks of one selection, each with whether it adds, and the latest answer to them."""

    clicks: list[tuple[Hit, bool]] = field(default_factory=list)
    found: Found | None = None
    pending: int = 0  # answers still to come
    is_alone: bool = True  # whether no earlier clicks were still being worked off
    on_found: Callable[[Found], None] | None = None  # set by Enter


class PreviewTool(Click, Generic[Found]):
    """A subclass says what a click asks for, and which ranks the answer stands for."""

    def __init__(self, editor: Editor, toolbox: Toolbox) -> None:
        super().__init__(toolbox.viewport, self.clicked)
        self._editor, self._toolbox = editor, toolbox
        self.pick: Pick[Found] = Pick()
        self.summary = plain_label(wrap=False)

    def clicked(self, hit: Hit) -> None:
        raise NotImplementedError

    def ranks(self, found: Found) -> np.ndarray:
        raise NotImplementedError

    def describe(self, found: Found) -> str:
        return ""

    def committer(self) -> Callable[[Found], None]:
        """What Enter does with the answer, given what is chosen at this moment."""
        raise NotImplementedError

    def ask(self, title: str, find: Callable[[Progress], Found]) -> None:
        pick, jobs = self.pick, self._editor.jobs
        if not jobs.active(ASSIST):  # whatever was awaited has failed or was canceled
            pick.pending, pick.is_alone = 0, True
        elif not pick.pending:
            pick.is_alone = False
        pick.pending += 1

        def take(found: Found) -> None:
            pick.found, pick.pending = found, pick.pending - 1
            if pick is self.pick:
                self.preview()
            elif pick.on_found and not pick.pending:
                pick.on_found(found)

        jobs.enqueue(ASSIST, title, find, take)

    def confirm(self) -> None:
        if (pick := self.pick).clicks:
            pick.on_found, self.pick = self.committer(), Pick()
            self.preview()
            if pick.found is not None and not (pick.pending and self._editor.jobs.active(ASSIST)):
                pick.on_found(pick.found)

    def cancel(self) -> None:
        if self.pick.clicks:
            if self.pick.pending and self.pick.is_alone:
                self._editor.jobs.cancel(ASSIST)
            self.pick = Pick()
            self.preview()

    def preview(self) -> None:
        found = self.pick.found
        ranks = np.empty(0, np.int32) if found is None else self.ranks(found)
        self._editor.document.highlight(ranks)
        self.summary.setText("" if found is None else f"{len(ranks):,} points{self.describe(found)}")
        self._editor.highlighted.emit()
