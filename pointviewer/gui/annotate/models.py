"""Which model is chosen, where it runs, and how its classes relate to the folder's."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal

from pointviewer.errors import Canceled, PointViewerError
from pointviewer.gui.annotate.editor import ASSIST, Editor
from pointviewer.gui.annotate.folder import Folder
from pointviewer.gui.annotate.mapping import mapping_for
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.actions import ANNOTATE
from pointviewer.gui.shell.settings import settings
from pointviewer.gui.shell.widgets import drop_down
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
from pointviewer.segmentation.model_run import ModelRun
from pointviewer.segmentation.parts.axes import AXES

_AUTO = "auto"
_WAYS_ON = (
    "Nothing was labeled. Add your classes (Ctrl+N), paint a dab of each (B) and press Spread (F6). "
    "Train then makes a model of your own from what you have labeled."
)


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
        self.chooser.currentIndexChanged.connect(self._offer_axes)
        folder.listed.connect(self.refresh)
        editor.actions.bind("choose_model", self._choose_file, tab=ANNOTATE)
        editor.bind("map_labels", self._map_labels, self.missing)
        self.refresh()

    def missing(self) -> str | None:
        return None if self.chooser.count() else "There is no model: train or load one."

    def refresh(self, select: Path | None = None) -> None:
        """Lists the models again. Chosen is `select`, else the folder's model, else the one last used."""
        folder, chosen = self._folder.path, None
        here = chosen_model(folder) if folder else None
        self._chosen_here = here.reference if here else None
        models = {info.reference: info for info in list_models(folder)}
        with suppress(PointViewerError):
            if wanted := select or self._chosen_here or str(settings().value("model", "")):
                chosen = find_model(wanted)
                self._elsewhere |= {} if chosen.reference in models else {chosen.reference: chosen}
        self.chooser.clear()
        if models:
            self._add(_AUTO, next(iter(models.values())), "the bundled model that fits the cloud")
        for info in (models | self._elsewhere).values():
            self._add(info.name, info, info.description)
            if chosen and info.reference == chosen.reference:
                self.chooser.setCurrentIndex(self.chooser.count() - 1)
        if select:
            self._remember_choice()
        self._editor.actions.refresh_soon()

    def _add(self, text: str, info: AnyInfo, tip: str) -> None:
        self.chooser.addItem(text, info)
        self.chooser.setItemData(
            self.chooser.count() - 1, dialogs.plain_tooltip(tip), Qt.ItemDataRole.ToolTipRole
        )

    def _show_picked(self, info: AnyInfo) -> None:
        """The first entry stands for whichever model has fitted last."""
        self.chooser.setItemText(0, f"{_AUTO}: {info.name}")
        self.chooser.setItemData(0, info)
        self.chooser.setCurrentIndex(0)
        self._offer_axes()

    def when_ready(self, kind: str, then: Callable[[ModelRun], object], quietly: bool = False) -> None:
        """Calls `then` once the open cloud is known to fit the model, and its values to be the model's.

        Unless the user chose the model for this folder, a bundled one that fits may take its place.
        The check is a job of this `kind`. `quietly` turns the question about a misfit into a message.
        """
        if isinstance(info := self.chooser.currentData(), ModelInfo) and not info.path.exists():
            self.refresh()
        info, up, forward = (box.currentData() for box in (self.chooser, self.up, self.forward))
        choice, document = self._chosen_here, self._editor.document
        named, cloud = info.reference == choice, document.scan.frames[0].cloud
        run = ModelRun(info, self.device.currentText(), up, forward, None, named, self.device_known.emit)

        def go_on(found: tuple[AnyInfo, str | None]) -> None:
            model, misfit = found
            if misfit and self._cleared != (document.scan, model.reference):
                text = f"{cloud.name} does not fit the model {model.name}, nor another bundled one: {misfit}."
                if quietly:
                    return self._editor.said.emit(text)
                if dialogs.ask(text, _WAYS_ON, ["OK", "Use It Anyway"]) == "OK":
                    raise Canceled
            self._cleared = document.scan, model.reference
            if self._chosen_here == choice and (model != info or self.chooser.currentIndex() == 0):
                self._show_picked(model)
            then(replace(run, info=model, mapping=mapping_for(self._editor, model)))

        if self._cleared != (document.scan, info.reference):
            self._editor.jobs.enqueue(kind, "Segmenting", partial(run.fitting, cloud), go_on)
        elif self._editor.jobs.active(kind):  # it waits for its turn
            self._editor.jobs.enqueue(kind, "Segmenting", lambda _: (info, None), go_on)
        else:
            go_on((info, None))

    def _map_labels(self) -> None:
        self._editor.jobs.finish(ASSIST)
        mapping_for(self._editor, self.chooser.currentData(), ask=True)

    def _offer_axes(self) -> None:
        info = self.chooser.currentData()
        self.forward.setEnabled(not (info and info.is_for_scenes))

    def _remember_choice(self) -> None:
        info = self.chooser.currentData() if self.chooser.currentIndex() else None
        self._chosen_here = info.reference if info else None
        settings().setValue("model", self._chosen_here or "")
        if self._folder.path:
            with suppress(PointViewerError):  # it then holds for this run
                choose_model(self._folder.path, info)

    def _choose_file(self) -> None:
        self.refresh(
            model_info(dialogs.choose_file("Load Model", ["Models (*.safetensors)", "All files (*)"])).path
        )
