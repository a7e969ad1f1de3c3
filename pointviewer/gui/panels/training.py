"""The Training dock: learn from the folder's labels while labeling goes on."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDoubleSpinBox, QLineEdit, QSizePolicy, QWidget

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.display import SPREAD
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.folder import Folder
from pointviewer.gui.annotate.models import Models
from pointviewer.gui.panels.plots import still_plot
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.shell.widgets import AfterFirstPaint, column, configured, drop_down, hint, row
from pointviewer.progress import Progress
from pointviewer.project.provenance import Author, Status
from pointviewer.segmentation.catalog import models_folder
from pointviewer.segmentation.parts.settings import (
    NETWORK_NAMES,
    EpochRecord,
    TrainingSettings,
    can_resume,
    checkpoint_path,
)
from pointviewer.training.weights import SUFFIX

TRAIN = "train"
_MINUTES_FOR_PARTS, _MINUTES_FOR_SCENES = 5, 2
_FINE_TUNE = "Fine-tune the chosen model"


class TrainingPanel(QWidget):
    """Starts, stops and resumes a run on the open folder, and plots it."""

    _began = Signal(str)
    _epoch_ended = Signal(object)

    def __init__(self, editor: Editor, folder: Folder, models: Models) -> None:
        super().__init__()
        self._editor, self._jobs, self._folder, self._models = editor, editor.jobs, folder, models
        self.records: list[EpochRecord] = []
        self._writing: Path | None = None
        self._curves: list[pg.PlotDataItem] = []
        self.name = configured(QLineEdit("my-model"), toolTip="The new model's name in the model list")
        self.start = drop_down(
            "What training starts from. Automatic tells shapes from scenes by the open cloud"
        )
        self.start.addItem("Automatic")
        for network in NETWORK_NAMES:
            self.start.addItem(f"Parts: a new {network} network", network)
        self.start.addItem(_FINE_TUNE)
        self.minutes = QDoubleSpinBox(
            minimum=0.1, maximum=10_000, decimals=1, value=_MINUTES_FOR_PARTS, suffix=" min"
        )
        self.minutes.setToolTip(
            "The time budget. The schedule is fitted to it, so the run ends fully trained."
        )
        self.state = hint(
            "Learns your classes from the folder's saved labels: "
            "reviewed files, and the points that you painted in the others."
        )
        actions = editor.actions
        self._layout = column(
            self,
            row(*(actions.button(name) for name in ("train", "stop_training", "resume_training"))),
            row(plain_label("Name"), self.name, self.minutes, stretch=self.name),
            self.start,
            row(actions.button("prelabel"), actions.button("keep_spread", "Keep Spread")),
            self.state,
        )
        editor.bind("train", self._train, folder.missing, self._running, self._no_labels)
        editor.bind("keep_spread", self._keep_spread, folder.missing, self._running, self._no_spread)
        editor.bind(
            "resume_training",
            lambda: self._run(resume=True),
            folder.missing,
            self._running,
            self._not_resumable,
        )
        actions.bind(
            "stop_training",
            lambda: self._jobs.cancel(TRAIN),
            lambda: None if self._jobs.active(TRAIN) else "Nothing is training.",
        )
        self.name.textChanged.connect(actions.refresh_soon)
        self._usual_minutes = self.minutes.value()
        editor.opened.connect(self._suggest_minutes)
        self._began.connect(self.state.setText)
        self._epoch_ended.connect(self._add_record)
        self._jobs.changed.connect(self._offer_model)
        AfterFirstPaint(self, self._add_plots)

    def _add_plots(self) -> None:
        plots = pg.GraphicsLayoutWidget()
        plots.setMinimumHeight(110)
        plots.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        plots.ci.setContentsMargins(0, 0, 0, 0)
        for title, color in (("Loss", "#ff9442"), ("Validation IoU", "#35b56a")):
            plots.addItem(plot := still_plot(has_left_axis=True))
            plot.setTitle(title, size="9pt")
            plot.setLimits(xMin=0, minXRange=10)
            self._curves.append(
                plot.plot(pen=pg.mkPen(color, width=2), symbolPen=color, symbolBrush=color, symbolSize=3)
            )
        self._layout.insertWidget(5, plots, 1)
        self._draw_curves()

    def _suggest_minutes(self) -> None:
        """Scenes go on from a trained network, and need less time. What the user has set stays."""
        if self.minutes.value() == self._usual_minutes:
            self._usual_minutes = (
                _MINUTES_FOR_PARTS if self._editor.document.is_shape else _MINUTES_FOR_SCENES
            )
            self.minutes.setValue(self._usual_minutes)

    def _out(self) -> Path:
        assert self._folder.path is not None
        return models_folder(self._folder.path) / (
            re.sub(r"[^\w -]", "_", self.name.text().strip() or "my-model")[:80] + SUFFIX
        )

    def _running(self) -> str | None:
        return "Training is under way." if self._jobs.running(TRAIN) else None

    def _no_labels(self) -> str | None:
        is_labeled = self._editor.is_open and self._editor.document.has_labels()
        any_saved = set(self._folder.statuses.values()) - {Status.UNLABELED, None}
        return None if is_labeled or any_saved else "Label a file first; in a scene, dabs are enough."

    def _not_resumable(self) -> str | None:
        return None if can_resume(self._out()) else "No stopped run has this name."

    def _no_spread(self) -> str | None:
        prediction = self._editor.document.prediction
        return None if prediction and prediction.maker == SPREAD else "Spread (F6) first."

    def _ask_to_replace(self) -> None:
        if self._out().exists():
            question = f"The folder has a model named {self._out().stem}. Replace it?"
            dialogs.ask(question, "", ["Replace", dialogs.CANCEL])

    def _train(self) -> None:
        if self._editor.unsaved:
            dialogs.ask("Training learns from saved labels. Save yours now?", "", ["Save", dialogs.CANCEL])
            self._editor.actions["save"].trigger()
        if not self._editor.unsaved:
            self._ask_to_replace()
            self._run(resume=False)

    def _settings(self) -> TrainingSettings:
        models = self._models
        settings = TrainingSettings(
            network=self.start.currentData(),
            minutes=self.minutes.value(),
            device=models.device.currentText(),
            up=models.up.currentData(),
            forward=models.forward.currentData(),
        )
        if self.start.currentText() != _FINE_TUNE:
            return settings
        if reason := models.missing():
            raise PointViewerError(reason)
        return replace(settings, start_from=models.chooser.currentData().reference)

    def _run(self, resume: bool) -> None:
        folder, out, settings = self._folder.path, self._out(), self._settings()
        example = self._editor.document.scan.frames[0].cloud
        assert folder is not None

        def work(progress: Progress) -> None:
            from pointviewer.segmentation.parts.training import train_parts
            from pointviewer.segmentation.scenes.training import train_scene
            from pointviewer.segmentation.training import learns_scenes

            is_scene = learns_scenes(example, settings, checkpoint_path(out) if resume else None)
            self._began.emit(f"Learning {'the classes of scenes' if is_scene else 'the parts of shapes'}…")
            train = train_scene if is_scene else train_parts
            train(folder, out, settings, resume=resume, progress=progress, on_epoch=self._epoch_ended.emit)

        self._start(out, work)

    def _keep_spread(self) -> None:
        self._ask_to_replace()
        document, out = self._editor.document, self._out()
        assert document.prediction is not None
        authors, painted, spread = document.authors, document.labels, document.prediction.labels
        cloud, classes, settings = document.cloud, document.classes, replace(self._settings(), minutes=None)

        def work(progress: Progress) -> None:
            from pointviewer.segmentation.scenes.training import keep_as_model

            self._began.emit("Learning Spread's labels…")
            # What the user has painted since counts too.
            labels = paging.computed(
                len(cloud), lambda rows: np.where(authors[rows] == Author.USER, painted[rows], spread[rows])
            )
            for record in keep_as_model(cloud, labels, classes, out, settings, progress).history:
                self._epoch_ended.emit(record)

        self._start(out, work)

    def _start(self, out: Path, work: Callable[[Progress], None]) -> None:
        self.records = []
        self._draw_curves()
        self.state.setText("Reading the labels…")

        def announce(_: None) -> None:
            chosen = ", and chosen in the model list: Segment (F5) uses it"
            self._editor.said.emit(f"{out.stem} is trained{chosen * self._is_of_this_folder(out)}.")

        self._jobs.start(TRAIN, "Training", work, announce)
        self._writing = out

    def _is_of_this_folder(self, out: Path) -> bool:
        """The user may have gone on to another while it was trained."""
        return out.parent == self._out().parent

    def _offer_model(self) -> None:
        """However a run has ended, its best model so far joins the list."""
        if self._writing and not self._jobs.running(TRAIN):
            out, self._writing = self._writing, None
            if out.exists() and self._is_of_this_folder(out):
                self._models.refresh(out)
            ending = "Stopped" if can_resume(out) else "Done" if self.records else "Nothing was trained"
            self.state.setText(f"{ending} after {self.records[-1]}." if self.records else f"{ending}.")

    def _add_record(self, record: EpochRecord) -> None:
        # After a GPU has failed, the last few epochs are trained again.
        self.records = [*(earlier for earlier in self.records if earlier.epoch < record.epoch), record]
        self.state.setText(f"After {record}")
        self._draw_curves()

    def _draw_curves(self) -> None:
        losses = {record.epoch: record.loss for record in self.records}
        ious = {record.epoch: 100 * record.iou for record in self.records if record.iou is not None}
        for curve, values in zip(self._curves, (losses, ious), strict=False):
            curve.setData([*values], [*values.values()])
