"""The Files dock: the folder's clouds, how far each has come, and their order for review."""

from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QListView, QWidget

from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.folder import SURVEY, Folder
from pointviewer.gui.annotate.folder_work import FolderWork
from pointviewer.gui.annotate.opening import Opening
from pointviewer.gui.shell import theme
from pointviewer.gui.shell.dialogs import plain_label, plain_tooltip, reporting
from pointviewer.gui.shell.widgets import column, configured, drop_down, hint, row
from pointviewer.project.provenance import Status

MARKS = {
    Status.UNLABELED: ("circle-outline", "#8b98a5"),
    Status.BEGUN: ("pencil-circle-outline", "#4c9aff"),
    Status.PRELABELED: ("circle-half-full", "#e0a030"),
    Status.REVIEWED: ("check-circle", "#35b56a"),
    None: ("help-circle-outline", "#8b98a5"),
}
_ORDERS = {"Name": None, "Uncertainty": "uncertainty", "Disagreement": "disagreement"}


class _FileRows(QAbstractListModel):
    def __init__(self, folder: Folder) -> None:
        super().__init__(folder)
        self._folder = folder

    def rowCount(self, parent: QModelIndex | QPersistentModelIndex | None = None) -> int:
        return len(self._folder.files)

    def data(self, index: QModelIndex | QPersistentModelIndex, role: int = 0) -> Any:
        if index.row() >= len(self._folder.files):
            return None
        path = self._folder.files[index.row()]
        status, figure = self._folder.status_of(path), self._folder.figure(path)
        if role == Qt.ItemDataRole.DisplayRole:
            return path.name if figure is None else f"{figure:.1%}  {path.name}"
        if role == Qt.ItemDataRole.DecorationRole:
            return theme.icon(*MARKS[status])
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tooltip(f"{path}\n{status or 'not known yet'}")
        return None


class FilesPanel(QWidget):
    """Lists the files, and opens the one that is clicked."""

    def __init__(self, editor: Editor, folder: Folder, opening: Opening, work: FolderWork) -> None:
        super().__init__()
        self._editor, self._folder, self._opening = editor, folder, opening
        self.list = configured(QListView(uniformItemSizes=True), textElideMode=Qt.TextElideMode.ElideMiddle)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._rows = _FileRows(folder)
        self.list.setModel(self._rows)
        self.order = drop_down(
            "Put the files first that the model is least sure of, or where it departs most from the labels"
        )
        for text, key in _ORDERS.items():
            self.order.addItem(text, key)
        self.summary = hint("No folder is open.")
        buttons = editor.actions.button
        finish = buttons("finish", "Reviewed, Next")
        stepping = row(buttons("previous", None), finish, buttons("next", None), stretch=finish)
        column(
            self,
            row(plain_label("Sort by"), self.order, stretch=self.order),
            self.list,
            self.summary,
            stepping,
        )
        self.order.activated.connect(reporting()(lambda _: work.sort(self.order.currentData())))
        # After the click has ended, since opening may ask a question.
        after_click = editor.jobs.timer(0, self._open_current)
        self.list.selectionModel().currentChanged.connect(lambda *_: after_click.start())
        folder.listed.connect(self._relist)
        folder.updated.connect(self._summarize)
        editor.opened.connect(self._mark_open_file)
        opening.player.moved.connect(self._mark_open_file)
        editor.jobs.changed.connect(self._mirror_order)

    def _relist(self) -> None:
        self._rows.beginResetModel()
        self._rows.endResetModel()
        self._mark_open_file()
        self._mirror_order()

    def _mirror_order(self) -> None:
        if not self._editor.jobs.active(SURVEY):
            self.order.setCurrentIndex(list(_ORDERS.values()).index(self._folder.sort_key))

    def _summarize(self) -> None:
        statuses = [*map(self._folder.status_of, self._folder.files)]
        counts = (f"{statuses.count(status):,} {status}" for status in reversed(Status) if status in statuses)
        self.summary.setText(", ".join(counts))
        self.list.viewport().update()

    def _mark_open_file(self) -> None:
        if self._editor.is_open and (place := self._folder.place_of(self._editor.file)) is not None:
            self.list.setCurrentIndex(self._rows.index(place))

    def _open_current(self) -> None:
        if (place := self.list.currentIndex().row()) < 0:
            return
        if not self._editor.is_open or self._folder.files[place] != self._editor.file:
            with reporting():
                self._opening.open_listed(self._folder.files[place])
            self._mark_open_file()
