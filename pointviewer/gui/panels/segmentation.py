"""The Segmentation dock: the model, its device, its progress and its scores."""

from PySide6.QtWidgets import QWidget

from pointviewer.gui.annotate.editor import PREDICT, Editor
from pointviewer.gui.annotate.models import Models
from pointviewer.gui.panels.scores import ScoresPanel
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.shell.jobs import JobBar
from pointviewer.gui.shell.widgets import column, hint, row


class SegmentationPanel(QWidget):
    """Lays out the model's choosers above its scores."""

    def __init__(self, editor: Editor, models: Models) -> None:
        super().__init__()
        button = editor.actions.button
        self.device_name = hint()
        self.device_name.setWordWrap(False)
        self.progress = JobBar().follow(editor.jobs, PREDICT)
        self.scores = ScoresPanel(editor)
        layout = column(
            self,
            row(plain_label("Model"), models.chooser, button("choose_model", None), stretch=models.chooser),
            row(plain_label("Up"), models.up, plain_label("Forward"), models.forward),
            row(plain_label("Device"), models.device, self.device_name, stretch=self.device_name),
            row(button("segment"), button("next_doubt", "Next Doubt"), button("prelabel", None)),
            self.progress,
            self.scores,
        )
        layout.setStretchFactor(self.scores, 1)
        models.device_known.connect(self._name_device)

    def _name_device(self, name: str) -> None:
        self.device_name.setText(f"runs on {name}")
