"""Getting a prediction, from a model or by spreading the user's dabs, and taking it into the labels."""

import time
from contextlib import suppress
from functools import partial

import numpy as np
from PySide6.QtCore import QTimer

from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.display import SPREAD, Display
from pointviewer.gui.annotate.editor import PREDICT, Editor
from pointviewer.gui.annotate.models import Models
from pointviewer.gui.shell.actions import ANNOTATE
from pointviewer.labeling import edits
from pointviewer.labeling.document import Document
from pointviewer.progress import Progress
from pointviewer.project.change import Change
from pointviewer.project.review import Author, Status
from pointviewer.segmentation.segmenter import Prediction


class Predicting:
    def __init__(self, editor: Editor, models: Models, display: Display) -> None:
        self._editor, self._jobs, self._models, self._display = editor, editor.jobs, models, display
        self._spreading = False  # then each further stroke spreads again
        self._doubts: list[tuple[np.ndarray, float]] = []
        self._doubt_place = 0
        editor.bind("segment", self._segment, editor.no_points, models.missing, self._busy)
        editor.bind("spread", self._spread, editor.no_points, self._busy)
        editor.bind("accept", self._accept, editor.no_prediction)
        editor.bind("next_doubt", self._fly_to_doubt, editor.no_prediction)
        editor.stroke_ended.connect(self._spread_again)
        editor.opened.connect(self._forget)
        editor.actions.bind("segment_each", self._segment_if_asked, tab=ANNOTATE)
        # Later, so that a question about the labels' values finds the cloud on show.
        editor.opened.connect(lambda: QTimer.singleShot(0, editor, self._segment_if_asked))

    def _busy(self) -> str | None:
        return "A prediction is under way." if self._jobs.active(PREDICT) else None

    def _forget(self) -> None:
        self._spreading, self._doubts = False, []

    def _segment_if_asked(self) -> None:
        actions = self._editor.actions
        if actions["segment_each"].isChecked() and not self._jobs.waiting:
            actions.refresh()
            actions["segment"].trigger()

    def _segment(self) -> None:
        run, document, started = self._models.prepare(), self._editor.document, time.perf_counter()
        fill = not document.has_labels()

        def show(prediction: Prediction) -> None:
            self._forget()
            self._show(document, run.info.name, run.values(), prediction)
            if fill:
                self._take("Segment")
                if self._editor.part in document.classes.unlabeled:  # or the first stroke would erase
                    self._editor.choose_part(run.values()[0])
            if self._editor.actions.choice("view") == "labels" and not fill:
                self._display.show_view(self._display.comparing_view)
            outcome = "They are your labels now: correct them" if fill else "Your labels are unchanged"
            seconds = time.perf_counter() - started
            self._editor.said.emit(f"Predicted {len(document.index):,} points in {seconds:.1f} s. {outcome}.")

        self._jobs.start(PREDICT, "Segmenting", partial(run.predict, document, None), show)

    def _spread(self) -> None:
        document = self._editor.document
        hints = self._editor.compute(
            "Spreading", lambda _: edits.hints(document, with_file_labels=True), len(document.index)
        )
        values = np.unique(hints[1]).tolist()
        if len(values) < 2:
            raise PointViewerError(
                f"{document.cloud.name}: Spread learns from your dabs. Paint two classes or more first."
            )

        def work(progress: Progress) -> Prediction:
            from pointviewer.segmentation.spread import spread

            return spread(document.cloud, hints, progress=progress)

        def show(prediction: Prediction) -> None:
            self._spreading, self._doubts = True, []
            self._show(document, SPREAD, values, prediction)
            if self._editor.actions.choice("view") == "labels":
                self._display.show_view("prediction")
            self._editor.said.emit(
                "Dab where it is wrong, and it spreads again. Accept (F7) takes it into the labels."
            )

        self._jobs.start(PREDICT, "Spreading", work, show)

    def _spread_again(self) -> None:
        if self._spreading and self._editor.actions.choice("view") != "labels":
            with suppress(PointViewerError):  # the stroke has erased a class; the last prediction stays
                self._spread()

    def _show(self, document: Document, maker: str, values: list[int], prediction: Prediction) -> None:
        lay_beside = partial(document.set_prediction, maker, values, prediction.labels, prediction.confidence)
        self._editor.compute("Comparing", lambda _: lay_beside(), len(document.index), cancelable=False)
        assert document.prediction is not None
        document.prediction.can_be_scored = maker != SPREAD and document.review.status == Status.REVIEWED
        self._editor.restyled.emit()
        self._editor.announce_edit()

    def _accept(self) -> None:
        self._jobs.cancel(PREDICT)
        self._spreading = False
        change = self._take("Accept")
        self._display.show_view("labels")
        self._editor.said.emit(f"Accepted the prediction for {len(change.rows):,} points")

    def _take(self, step_name: str) -> Change:
        document = self._editor.document
        assert document.prediction is not None
        document.prediction.can_be_scored = False
        return self._editor.do_for_all("Labeling", partial(edits.accept_all, document, step_name))

    def _fly_to_doubt(self) -> None:
        document = self._editor.document
        if self._doubt_place >= len(self._doubts):
            self._doubts = self._jobs.wait(
                "Looking for doubtful regions", lambda _: doubts(document), cancelable=False
            )
            self._doubt_place = 0
        if not self._doubts:
            return self._editor.said.emit(
                "The model has no doubts about what is visible and not yet painted."
            )
        center, radius = self._doubts[self._doubt_place]
        # With enough around it to tell where on the shape it is.
        self._display.viewport.fly_to(
            center, max(1.5 * radius, 10 * float(np.median(document.index.spacing)))
        )
        self._doubt_place += 1
        self._editor.said.emit(
            f"Doubtful region {self._doubt_place} of {len(self._doubts)}. Home shows the whole cloud."
        )


def doubts(document: Document) -> list[tuple[np.ndarray, float]]:
    """Centers and radii of the regions worth a look, worst first."""
    from pointviewer.selection.doubt import doubtful_regions

    prediction, ranks = document.prediction, document.index.sample_ranks(500_000)
    assert prediction is not None
    ranks = ranks[document.visible(ranks)]
    rows = document.index.rows[ranks]
    labels = document.labels[rows]
    disagrees = (labels != prediction.labels[rows]) & ~np.isin(labels, document.classes.unlabeled)
    authors = document.review.authors[rows]
    doubt = np.where(disagrees & (authors == Author.FILE), 1, 1 - prediction.confidence[rows]) * (
        authors != Author.USER
    )
    return doubtful_regions(document.index.positions[ranks], doubt.astype(np.float32))
