"""Smart fix: one click on a wrong region, and the model repairs all of it."""

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.models import ModelRun, Models
from pointviewer.gui.tools.gestures import Click
from pointviewer.gui.viewport.view import Hit, Viewport
from pointviewer.labeling import edits
from pointviewer.labeling.document import Document
from pointviewer.progress import Progress
from pointviewer.project.change import Change
from pointviewer.project.review import Author
from pointviewer.selection.regions import Shape


class SmartFix(Click):
    def __init__(self, editor: Editor, models: Models, viewport: Viewport) -> None:
        super().__init__(viewport, self._fix)
        self._editor, self._models = editor, models

    def _fix(self, hit: Hit) -> None:
        run, document, part = self._models.prepare(), self._editor.document, self._editor.part
        if part not in run.values():
            name = document.classes.get(part).name
            raise PointViewerError(
                f"{run.info.name}: has no part “{name}”. Choose one of its parts, or another model."
            )
        if not document.editable(np.array([hit.rank]))[0]:
            return self._editor.said.emit("That point's class is locked.")
        change = self._editor.jobs.wait(
            "Smart fix", lambda progress: _repair(document, run, hit.rank, part, progress)
        )
        self._editor.do(change)
        self._editor.said.emit(
            f"Points changed by Smart fix: {len(change.rows):,}. What you have painted stays."
        )


def _repair(document: Document, run: ModelRun, rank: int, part: int, progress: Progress) -> Change:
    clicked = int(document.index.rows[rank])
    rows, labels = edits.hints(document)
    usable = np.isin(labels, run.values()) & (rows != clicked)
    hinted = run.predict(
        document, (np.append(rows[usable], clicked), np.append(labels[usable], part)), progress
    ).labels
    region = np.zeros(len(hinted), bool)
    if document.review.authors[clicked] == Author.FILE and document.labels[clicked] != part:
        # The file's own labels are someone's work: only the wrong patch under the click gives way.
        wrong = (document.labels == document.labels[clicked]) & (hinted == part)
        patch = document.regions(progress).grow(rank, Shape.PIECE, wrong[document.index.rows]).at(0.5)
        region[document.index.rows[patch]] = True
    return edits.smart_fix(document, clicked, hinted, region)
