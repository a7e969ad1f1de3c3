"""The ground in the window: finding it when it is first needed, hiding it, and labeling it."""

from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.gui.annotate.editor import GROUND, Editor
from pointviewer.labeling import edits
from pointviewer.progress import in_chunks

_TITLE = "Finding the ground"


def ground_is_ready(editor: Editor) -> bool:
    """If it is not, it is found in the background, and `restyled` tells when."""
    document = editor.document
    if not document.knows_ground and not editor.jobs.active(GROUND):
        editor.jobs.start(GROUND, _TITLE, document.find_ground, lambda _: editor.restyled.emit())
    return document.knows_ground


def wait_for_ground(editor: Editor) -> None:
    editor.jobs.finish(GROUND)  # it may be for an axis that is no longer up
    if not ground_is_ready(editor):
        editor.jobs.finish(GROUND)


class GroundCommands:
    """Hide Ground and Label Ground. The ground stays hidden in the folder's next file."""

    def __init__(self, editor: Editor) -> None:
        self._editor, self._switch = editor, editor.actions["hide_ground"]
        self._folder: Path | None = None
        editor.bind("hide_ground", self._mirror, editor.no_points)
        editor.bind("label_ground", self._label, editor.no_points)
        editor.opened.connect(self._carry_on)
        editor.restyled.connect(self._mirror)

    def _carry_on(self) -> None:
        folder = self._editor.document.path.parent
        self._switch.setChecked(self._switch.isChecked() and folder == self._folder)
        self._folder = folder
        self._mirror()

    def _mirror(self) -> None:
        if self._editor.is_open:
            document, hides = self._editor.document, self._switch.isChecked()
            hidden = (
                document.ground.mask if hides and ground_is_ready(self._editor) and document.ground else None
            )
            if hidden is not document.hidden_ground:
                document.hidden_ground = hidden
                self._editor.unseen_changed.emit()

    def _label(self) -> None:
        editor, document = self._editor, self._editor.document
        wait_for_ground(editor)
        if not (document.knows_ground and (ground := document.ground)):
            return
        if editor.part in document.classes.unlabeled:
            editor.choose_part(document.scan.class_file.free_value())
        change = editor.do_for_all("Labeling", lambda: edits.label_ground(document, editor.part))
        others = sum(
            np.count_nonzero(
                paging.take(document.labels, document.index.rows[part][ground.mask[part]]) != editor.part
            )
            for part in in_chunks(len(ground.mask))
        )
        editor.said.emit(
            f"Ground: {change.point_count:,} points are now {document.classes.get(editor.part).name}."
            + f" {others:,} keep the class that they had." * bool(others)
        )
