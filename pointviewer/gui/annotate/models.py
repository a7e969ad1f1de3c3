"""Which model is chosen, where it runs, and how its classes relate to the folder's."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal

from pointviewer.errors import Canceled, PointViewerError
from pointviewer.formats.reading import stamp
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.folder import Folder
from pointviewer.gui.annotate.mapping import mapping_for
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.actions import ANNOTATE
from pointviewer.gui.shell.settings import settings
from pointviewer.gui.shell.widgets import drop_down
from pointviewer.progress import Progress
from pointviewer.project.classes import ClassSet
from pointviewer.project.scan import Scan
from pointviewer.segmentation.catalog import (
    AnyInfo,
    ModelInfo,
    choose_model,
    chosen_model,
    find_model,
    list_models,
    model_info,
)
from pointviewer.segmentation.label_map import with_model_classes
from pointviewer.segmentation.loading import model_of
from pointviewer.segmentation.parts.axes import AXES

if TYPE_CHECKING:
    from pointviewer.segmentation.loading import AnyModel
    from pointviewer.segmentation.mapped import MappedModel

_WAYS_ON = (
    "Nothing was labeled. Add your classes (Ctrl+N), paint a dab of each (B) and press Spread (F6). "
    "For a folder of shapes of one kind, label a few and press Train."
)


@dataclass(frozen=True)
class ModelRun:
    """All that a worker needs to run the chosen model, read off the widgets beforehand."""

    info: AnyInfo
    device: str
    up: str | None
    forward: str | None
    mapping: dict[int, int] | None  # the data's value -> the model's
    named: bool  # whether the user chose it for this folder; if not, it labels only the clouds that fit it
    report_device: Callable[[str], None]

    @property
    def values(self) -> list[int]:
        """The model's classes, as the data's values."""
        return list(self.mapping) if self.mapping else self.info.classes.values

    def named_in(self, classes: ClassSet) -> ClassSet:
        return with_model_classes(classes, self.info.classes, self.mapping)

    def load(self, progress: Progress) -> "MappedModel":
        from pointviewer.segmentation.mapped import MappedModel

        progress("Loading the model", 0)
        model = _loaded(self.info, stamp(Path(self.info.reference)), self.device)
        self.report_device(model.device_label)
        return MappedModel(model, self.mapping, self.up, self.forward, self.named)


@lru_cache(maxsize=4)
def _loaded(info: AnyInfo, version: object, device: str) -> "AnyModel":
    return model_of(info, device)


class Models(QObject):
    """The choosers of the Segmentation dock."""

    device_known = Signal(str)

    def __init__(self, editor: Editor, folder: Folder) -> None:
        super().__init__(editor)
        self._editor, self._folder = editor, folder
        self._elsewhere: dict[str, AnyInfo] = {}
        self._chosen_here: str | None = None
        self._cleared: tuple[Scan, str] | None = None  # the open scan, and a model that may run on it
        editor.opened.connect(lambda: setattr(self, "_cleared", None))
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
        self.chooser.activated.connect(lambda _: self._remember_choice())
        folder.listed.connect(self.refresh)
        editor.actions.bind("choose_model", self._choose_file, tab=ANNOTATE)
        editor.bind(
            "map_labels", lambda: mapping_for(editor, self.chooser.currentData(), ask=True), self.missing
        )
        self.refresh()

    def missing(self) -> str | None:
        return None if self.chooser.count() else "There is no model: train or load one."

    def refresh(self, select: Path | None = None) -> None:
        """Lists the models again. Chosen is `select`, else the folder's model, else the one last used."""
        folder = self._folder.path
        chosen = chosen_model(folder) if folder else None
        self._chosen_here = chosen.reference if chosen else None
        models = {info.reference: info for info in list_models(folder)}
        with suppress(PointViewerError):
            chosen = find_model(select or self._chosen_here or str(settings().value("model", "")) or None)
            self._elsewhere |= {} if chosen.reference in models else {chosen.reference: chosen}
        self.chooser.clear()
        for place, info in enumerate((models | self._elsewhere).values()):
            self.chooser.addItem(info.name, info)
            self.chooser.setItemData(
                place, dialogs.plain_tooltip(info.description), Qt.ItemDataRole.ToolTipRole
            )
            if chosen and info.reference == chosen.reference:
                self.chooser.setCurrentIndex(place)
        if select:
            self._remember_choice()
        self._editor.actions.refresh_soon()

    def when_ready(self, kind: str, then: Callable[[ModelRun], object], quietly: bool = False) -> None:
        """Calls `then` once the open cloud is known to fit the model, and its values to be the model's parts.

        The check is a job of this `kind`. `quietly` turns the question about a misfit into a message.
        """
        if isinstance(info := self.chooser.currentData(), ModelInfo) and not info.path.exists():
            self.refresh()
        info, up, forward = (box.currentData() for box in (self.chooser, self.up, self.forward))
        named, document = info.reference == self._chosen_here, self._editor.document
        run = ModelRun(info, self.device.currentText(), up, forward, None, named, self.device_known.emit)

        def check(progress: Progress) -> str | None:
            model = run.load(progress)
            return None if named else model.misfit(document.scan.frames[0].cloud)

        def go_on(misfit: str | None) -> None:
            if misfit and self._cleared != (document.scan, info.reference):
                text = f"{document.cloud.name} does not fit the model {info.name}: {misfit}."
                if quietly:
                    return self._editor.said.emit(text)
                if dialogs.ask(text, _WAYS_ON, ["OK", "Use It Anyway"]) == "OK":
                    raise Canceled
            self._cleared = document.scan, info.reference
            then(replace(run, mapping=mapping_for(self._editor, info)))

        if self._cleared == (document.scan, info.reference) and not self._editor.jobs.active(kind):
            go_on(None)
        else:
            self._editor.jobs.enqueue(kind, "Segmenting", check, go_on)

    def _remember_choice(self) -> None:
        info = self.chooser.currentData()
        self._chosen_here = info.reference
        settings().setValue("model", info.reference)
        if self._folder.path:
            with suppress(PointViewerError):  # it then holds for this run
                choose_model(self._folder.path, info)

    def _choose_file(self) -> None:
        self.refresh(
            model_info(dialogs.choose_file("Load Model", ["Models (*.safetensors)", "All files (*)"])).path
        )
