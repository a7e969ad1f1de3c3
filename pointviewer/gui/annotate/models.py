"""Which model is chosen, where it runs, and how its classes relate to the folder's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal

from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.folder import Folder
from pointviewer.gui.annotate.mapping import settle_mapping
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.actions import ANNOTATE
from pointviewer.gui.shell.settings import settings
from pointviewer.gui.shell.widgets import drop_down
from pointviewer.labeling.document import Document
from pointviewer.progress import Progress
from pointviewer.segmentation.catalog import ModelInfo, list_models, model_info
from pointviewer.segmentation.label_map import in_data_values, translated
from pointviewer.segmentation.parts.axes import AXES
from pointviewer.segmentation.segmenter import Prediction

if TYPE_CHECKING:
    from pointviewer.segmentation.parts.model import Model


@dataclass(frozen=True)
class ModelRun:
    """All that a worker needs to run the chosen model, read off the widgets beforehand."""

    info: ModelInfo
    device: str
    up: str | None
    forward: str | None
    mapping: dict[int, int] | None  # the data's value -> the model's
    report_device: Callable[[str], None]

    def load(self, progress: Progress) -> "Model":
        progress("Loading the model", 0)
        model = _loaded(
            self.info.path, self.info.path.stat().st_mtime_ns if self.info.path.exists() else 0, self.device
        )
        self.report_device(model.device_label)
        return model

    def values(self) -> list[int]:
        """The model's classes, as the data's values."""
        return list(self.mapping) if self.mapping else self.info.classes.values

    def predict(
        self, document: Document, hints: tuple[np.ndarray, np.ndarray] | None, progress: Progress
    ) -> Prediction:
        """Hints and result are in the data's values."""
        if hints:
            hints = hints[0], translated(hints[1], self.mapping)
        prediction = self.load(progress).predict(
            document.cloud, hints, up=self.up, forward=self.forward, progress=progress
        )
        return Prediction(in_data_values(prediction.labels, self.mapping), prediction.confidence)


@lru_cache(maxsize=2)
def _loaded(path: Path, modified: int, device: str) -> "Model":
    from pointviewer.segmentation.parts.model import load_model

    return load_model(path, device)


class Models(QObject):
    device_known = Signal(str)

    def __init__(self, editor: Editor, folder: Folder) -> None:
        super().__init__(editor)
        self._editor, self._folder = editor, folder
        self._elsewhere: list[ModelInfo] = []
        self.chooser = drop_down("The model that Segment and Smart Fix use")
        self.device = drop_down("Where the model runs", 5)
        self.device.addItems(["auto", "cpu", "cuda", "mps"])
        self.up, self.forward = (
            drop_down(f"The cloud's {way} axis; auto leaves it to the model", 4) for way in ("up", "forward")
        )
        for box in (self.up, self.forward):
            box.addItem("auto")
            for axis in AXES:
                box.addItem(axis.upper(), axis)
        self.chooser.activated.connect(lambda _: settings().setValue("model", self.chooser.currentText()))
        folder.listed.connect(self.refresh)
        editor.actions.bind("choose_model", self._choose_file, tab=ANNOTATE)
        editor.bind(
            "map_labels", lambda: settle_mapping(editor, self.chooser.currentData(), ask=True), self.missing
        )
        self.refresh()

    def missing(self) -> str | None:
        return None if self.chooser.count() else "There is no model: train or load one."

    def refresh(self, select: Path | None = None) -> None:
        name = self.chooser.currentText() or str(settings().value("model", ""))
        self.chooser.clear()
        for place, info in enumerate([*list_models(self._folder.path), *self._elsewhere]):
            self.chooser.addItem(info.name, info)
            self.chooser.setItemData(
                place, dialogs.plain_tooltip(info.description), Qt.ItemDataRole.ToolTipRole
            )
            if info.path == select or (select is None and info.name == name):
                self.chooser.setCurrentIndex(place)
        self._editor.actions.refresh_soon()

    def prepare(self) -> ModelRun:
        """May ask how the folder's values map to the model's parts."""
        info, up, forward = (box.currentData() for box in (self.chooser, self.up, self.forward))
        return ModelRun(
            info,
            self.device.currentText(),
            up,
            forward,
            settle_mapping(self._editor, info),
            self.device_known.emit,
        )

    def _choose_file(self) -> None:
        info = model_info(dialogs.choose_file("Load Model", ["Models (*.safetensors)", "All files (*)"]))
        self._elsewhere = [*(each for each in self._elsewhere if each.path != info.path), info]
        self.refresh(info.path)
