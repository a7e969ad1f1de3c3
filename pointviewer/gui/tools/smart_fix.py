"""The Smart fix tool. Clicks are worked off in order, so none is lost while the model is busy."""

from functools import partial

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.editor import ASSIST, Editor
from pointviewer.gui.annotate.models import Models
from pointviewer.gui.tools.gestures import Click
from pointviewer.gui.viewport.view import Hit, Viewport
from pointviewer.progress import Progress
from pointviewer.segmentation.model_run import ModelRun
from pointviewer.segmentation.smart_fix import Repair, repair
from pointviewer.wording import counted


class SmartFix(Click):
    """A click says that a point is of the chosen class, and the model repairs its region."""

    def __init__(self, editor: Editor, models: Models, viewport: Viewport) -> None:
        super().__init__(viewport, self._click)
        self._editor, self._models = editor, models

    def _click(self, hit: Hit) -> None:
        if not self._editor.document.editable(np.array([hit.rank]))[0]:
            return self._editor.said.emit("That point's class is locked.")
        self._models.when_ready(ASSIST, partial(self._fix, hit, self._editor.part))

    def _fix(self, hit: Hit, part: int, run: ModelRun) -> None:
        editor, document = self._editor, self._editor.document
        if part not in run.values and not run.info.is_for_scenes:
            name = document.classes.get(part).name
            raise PointViewerError(
                f"{run.info.name}: has no {document.noun} “{name}”. Choose one that it has, or another model."
            )

        def work(progress: Progress) -> Repair:
            return repair(document, run.load(progress), hit.rank, part, progress)

        def take(change_of: Repair) -> None:
            classes = run.named_in(document.classes)
            change = editor.do_for_all("Smart fix", partial(change_of, classes, hit.pane.section))
            editor.said.emit(
                f"Smart fix changed {counted(change.point_count, 'point')}. What you have painted stays."
            )

        editor.jobs.enqueue(ASSIST, "Smart fix", work, take)
