"""The Training dock: learn from the folder's reviewed files while labeling goes on."""

import re
from dataclasses import replace
from pathlib import Path

import pyqtgraph as pg
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDoubleSpinBox, QLineEdit, QSizePolicy, QWidget

from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.folder import Folder
from pointviewer.gui.annotate.models import Models
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.actions import ANNOTATE
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.shell.widgets import AfterFirstPaint, column, configured, drop_down, hint, row
from pointviewer.progress import Progress
from pointviewer.project.provenance import Status
from pointviewer.segmentation.catalog import models_folder
from pointviewer.segmentation.parts.settings import NETWORK_NAMES, EpochRecord, TrainingSettings, can_resume
from pointviewer.training.weights import SUFFIX

TRAIN = "train"


class TrainingPanel(QWidget):
    """Starts, stops and resumes a run on the open folder, and plots it."""

    _epoch_ended = Signal(object)

    def __init__(self, editor: Editor, folder: Folder, models: Models) -> None:
        super().__init__()
        self._editor, self._jobs, self._folder, self._models = editor, editor.jobs, folder, models
        self.records: list[EpochRecord] = []
        self._writing: Path | None = None
        self._curves: list[pg.PlotDataItem] = []
        self.name = configured(QLineEdit("my-model"), toolTip="The new model's name in the model list")
        self.start = drop_down(
            "Train a new network, or fine-tune the model that the Segmentation dock has chosen"
        )
        for network in NETWORK_NAMES:
            self.start.addItem(f"New {network} network", network)
        self.start.addItem("Fine-tune the chosen model")
        self.minutes = QDoubleSpinBox(minimum=0.1, maximum=10_000, decimals=1, value=5, suffix=" min")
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
            row(plain_label("Name"), self.name, self.minutes, stretch=self.name),
            self.start,
            row(*(actions.button(name) for name in ("train", "stop_training", "resume_training"))),
            self.state,
            actions.button("prelabel"),
        )
        actions.bind("train", self._train, folder.missing, self._running, self._no_labels, tab=ANNOTATE)
        actions.bind(
            "resume_training",
            lambda: self._run(resume=True),
            folder.missing,
            self._running,
            self._not_resumable,
            tab=ANNOTATE,
        )
        actions.bind(
            "stop_training",
            lambda: self._jobs.cancel(TRAIN),
            lambda: None if self._jobs.active(TRAIN) else "Nothing is training.",
        )
        self.name.textChanged.connect(actions.refresh_soon)
        self._epoch_ended.connect(self._add_record)
        self._jobs.changed.connect(self._offer_model)
        AfterFirstPaint(self, self._add_plots)

    def _add_plots(self) -> None:
        plots = pg.GraphicsLayoutWidget()
        plots.setMinimumHeight(110)
        plots.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        plots.ci.setContentsMargins(0, 0, 0, 0)
        for title, color in (("Loss", "#ff9442"), ("Validation IoU", "#35b56a")):
            plot = plots.addPlot(enableMenu=False)
            plot.setTitle(title, size="9pt")
            plot.setMouseEnabled(False, False)
            plot.hideButtons()
            plot.setLimits(xMin=0, minXRange=10)
            self._curves.append(
                plot.plot(pen=pg.mkPen(color, width=2), symbolPen=color, symbolBrush=color, symbolSize=3)
            )
        self._layout.insertWidget(4, plots, 1)
        self._draw_curves()

    def _out(self) -> Path:
        assert self._folder.path is not None
        return models_folder(self._folder.path) / (
            re.sub(r"[^\w -]", "_", self.name.text().strip() or "my-model")[:80] + SUFFIX
        )

    def _running(self) -> str | None:
        return "Training is under way." if self._jobs.running(TRAIN) else None

    def _no_labels(self) -> str | None:
        return (
            None
            if set(self._folder.statuses.values()) - {Status.UNLABELED, None}
            else "Label and save a file first."
        )

    def _not_resumable(self) -> str | None:
        return None if can_resume(self._out()) else "No stopped run has this name."

    def _train(self) -> None:
        if self._out().exists():
            dialogs.ask(
                f"The folder has a model named {self._out().stem}. Replace it?",
                "",
                ["Replace", dialogs.CANCEL],
            )
        self._run(resume=False)

    def _run(self, resume: bool) -> None:
        folder, out, models = self._folder.path, self._out(), self._models
        assert folder is not None
        settings = TrainingSettings(
            network=self.start.currentData(),
            minutes=self.minutes.value(),
            device=models.device.currentText(),
            up=models.up.currentData(),
            forward=models.forward.currentData(),
        )
        if settings.network is None:
            if reason := models.missing():
                raise PointViewerError(reason)
            settings = replace(settings, start_from=models.chooser.currentData().reference)

        def work(progress: Progress) -> None:
            from pointviewer.segmentation.parts.training import train_parts

            train_parts(
                folder, out, settings, resume=resume, progress=progress, on_epoch=self._epoch_ended.emit
            )

        self.records = []
        self._draw_curves()
        self.state.setText("Reading the folder's labels…")
        self._jobs.start(
            TRAIN,
            "Training",
            work,
            lambda _: self._editor.said.emit(f"{out.stem} is trained, and chosen in the model list"),
        )
        self._writing = out

    def _offer_model(self) -> None:
        """However a run has ended, its best model so far joins the list."""
        if self._writing and not self._jobs.running(TRAIN):
            out, self._writing = self._writing, None
            if out.exists():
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
