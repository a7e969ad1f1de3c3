"""Getting a prediction, from a model or by spreading the user's dabs, and taking it into the labels."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.display import SPREAD, Display
from pointviewer.gui.annotate.editor import PREDICT, Editor
from pointviewer.gui.annotate.mapping import mapping_for
from pointviewer.gui.annotate.models import Models
from pointviewer.gui.shell.actions import ANNOTATE
from pointviewer.labeling import edits
from pointviewer.progress import Progress, portion
from pointviewer.project.change import Change
from pointviewer.project.classes import ClassSet
from pointviewer.project.provenance import Status
from pointviewer.segmentation.hints import Hints
from pointviewer.segmentation.model_run import ModelRun
from pointviewer.segmentation.segmenter import Prediction, predict_frames
from pointviewer.wording import counted


class Predicting:
    """Segment, Spread, Accept and Next Doubtful Region."""

    def __init__(self, editor: Editor, models: Models, display: Display) -> None:
        self._editor, self._jobs, self._models, self._display = editor, editor.jobs, models, display
        self._spreading = False  # then each further stroke spreads again
        self._doubts: list[tuple[np.ndarray, float]] = []
        self._doubt_place = 0
        editor.bind(
            "segment",
            lambda: models.when_ready(PREDICT, self._segment),
            editor.no_points,
            models.missing,
            editor.predicting,
        )
        editor.bind("spread", self._spread, editor.no_points, editor.predicting)
        editor.bind("accept", self._accept, editor.no_prediction)
        editor.bind("next_doubt", self._next_doubt, self._nothing_to_doubt)
        editor.stroke_ended.connect(self._spread_again)
        editor.opened.connect(self._forget)
        editor.actions.bind("segment_each", self._segment_if_asked, tab=ANNOTATE)
        # Later, so that a question about the labels' values finds the cloud on show.
        editor.opened.connect(editor.jobs.timer(0, self._segment_if_asked).start)

    def _forget(self) -> None:
        self._spreading, self._doubts = False, []

    def _segment_if_asked(self) -> None:
        editor = self._editor
        can_run = editor.is_open and not (editor.no_points() or self._models.missing() or editor.predicting())
        if editor.actions["segment_each"].isChecked() and can_run:
            self._models.when_ready(PREDICT, self._segment, quietly=True)

    def _segment(self, run: ModelRun, then: Callable[[], object] | None = None) -> None:
        """Fills a cloud without labels, and else shows the prediction beside them or goes on to `then`."""
        editor, document, started = self._editor, self._editor.document, time.perf_counter()
        old_classes = document.classes

        def show(result: tuple[Prediction, bool]) -> None:
            # Classes that were added meanwhile may have taken the model's values.
            if document.classes != old_classes and (mapping := mapping_for(editor, run.info)) != run.mapping:
                return self._segment(replace(run, mapping=mapping), then)
            self._forget()
            fill, classes = not document.has_labels(), run.named_in(document.classes)
            if not fill:
                editor.project.adopt_classes(document.scan, classes)
            self._lay_beside(
                run.info.name, [value for value in run.values if value in classes.values], *result
            )
            if fill:
                self._take("Segment", classes)
            editor.restyled.emit()
            if then:
                then()
                return
            if editor.actions.choice("view") == "labels" and not fill:
                self._display.show_view(self._display.comparing_view)
            outcome = "They are your labels now: correct them" if fill else "Your labels are unchanged"
            seconds = time.perf_counter() - started
            editor.said.emit(
                f"{run.info.name} predicted {len(document.index):,} points in {seconds:.1f} s. {outcome}."
            )

        def work(progress: Progress) -> tuple[Prediction, bool]:
            model = run.load(progress)
            return predict_frames(model, document.scan, progress), model.was_trained_on(document.cloud)

        self._jobs.start(PREDICT, "Segmenting", work, show)

    def _spread(self, again: bool = False) -> None:
        document, old_values = self._editor.document, {*self._editor.document.classes.values}
        hints = self._editor.compute(
            "Spreading", lambda _: edits.hints(document, with_file_labels=True), len(document.index)
        )

        def work(progress: Progress) -> tuple[list[int], Prediction, int] | None:
            from pointviewer.segmentation.spread import spread
            from pointviewer.segmentation.spread.elsewhere import painted_elsewhere

            lessons = painted_elsewhere(document.project, document.scan, portion(progress, 0, 0.3))
            values = sorted({*Hints(*hints).values()}.union(*(lesson.examples for lesson in lessons)))
            if len(values) < 2:
                return None
            return (
                values,
                spread(document.cloud, hints, lessons=lessons, progress=portion(progress, 0.3, 1)),
                len(lessons),
            )

        def show(result: tuple[list[int], Prediction, int] | None) -> None:
            if result is None:
                if again:  # the stroke has erased a class; the last prediction stays
                    return
                raise PointViewerError(
                    f"{document.cloud.name}: Spread learns from your dabs. Paint two classes or more first."
                )
            values, prediction, other_files = result
            if (old_values - {*document.classes.values}) & {*values}:  # it would bring a deleted class back
                return self._spread(again)
            self._spreading, self._doubts = True, []
            self._editor.project.see_values({document.scan.class_file: {*values}})
            self._lay_beside(SPREAD, values, prediction)
            self._editor.restyled.emit()
            if self._editor.actions.choice("view") == "labels":
                self._display.show_view("prediction")
            self._editor.said.emit(
                f"Spread also learned from {counted(other_files, 'other file')}. " * bool(other_files)
                + "Dab where it is wrong, and it spreads again. Accept (F7) takes it into the labels."
            )

        self._jobs.start(PREDICT, "Spreading", work, show)

    def _spread_again(self) -> None:
        if self._spreading and self._editor.actions.choice("view") != "labels":
            self._spread(again=True)

    def _lay_beside(self, maker: str, values: list[int], prediction: Prediction, seen: bool = False) -> None:
        document = self._editor.document
        compare = partial(document.set_prediction, maker, values, prediction.labels, prediction.confidence)
        self._editor.compute("Comparing", lambda _: compare(), len(document.index), cancelable=False)
        assert document.prediction is not None
        document.prediction.was_trained_on, document.prediction.was_told = seen, maker == SPREAD
        document.prediction.can_be_scored = maker != SPREAD and document.scan.status == Status.REVIEWED

    def _accept(self) -> None:
        self._jobs.cancel(PREDICT)
        self._spreading = False
        change = self._take("Accept")
        self._display.show_view("labels")
        self._editor.said.emit(f"Accepted the prediction for {change.point_count:,} points")

    def _take(self, step_name: str, classes: ClassSet | None = None) -> Change:
        document = self._editor.document
        assert document.prediction is not None
        document.prediction.can_be_scored = False
        return self._editor.do_for_all("Labeling", partial(edits.accept_all, document, step_name, classes))

    def _nothing_to_doubt(self) -> str | None:
        if self._editor.document.prediction:
            return None
        unlabeled = None if self._editor.document.has_labels() else self._editor.no_prediction()
        return unlabeled or self._models.missing() or self._editor.predicting()

    def _next_doubt(self) -> None:
        """A file's pre-labels come without their confidence, so the model is asked again."""
        if self._editor.document.prediction:
            self._fly_to_doubt()
        else:
            self._models.when_ready(PREDICT, partial(self._segment, then=self._fly_to_doubt))

    def _fly_to_doubt(self) -> None:
        document = self._editor.document
        if self._doubt_place >= len(self._doubts):
            self._doubts = self._jobs.wait(
                "Looking for doubtful regions", lambda _: document.doubts(), cancelable=False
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
