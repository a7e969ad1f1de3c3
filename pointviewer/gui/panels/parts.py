"""The Parts dock: the legend, and the place to choose, name, hide and lock classes."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QPoint, Qt
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTableView, QWidget

from pointviewer.gui.annotate.classes import ClassCommands
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell import theme
from pointviewer.gui.shell.dialogs import plain_tooltip, reporting
from pointviewer.gui.shell.widgets import column, configured, row

KEY, COLOR, NAME, COUNT, SHOWN, LOCKED = range(6)
_WIDTHS = {KEY: 20, COLOR: 26, COUNT: 80, SHOWN: 26, LOCKED: 26}
_Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole


class _ClassRows(QAbstractTableModel):
    def __init__(self, editor: Editor, commands: ClassCommands) -> None:
        super().__init__(editor)
        self._editor, self._commands = editor, commands
        self.values: list[int] = []
        self.colors: dict[int, str] = {}

    def rowCount(self, parent: _Index | None = None) -> int:
        return len(self.values)

    def columnCount(self, parent: _Index | None = None) -> int:
        return LOCKED + 1

    def flags(self, index: _Index) -> Qt.ItemFlag:
        nameable = (
            index.column() == NAME and self.values[index.row()] not in self._editor.document.classes.unlabeled
        )
        return super().flags(index) | Qt.ItemFlag.ItemIsEditable if nameable else super().flags(index)

    def setData(self, index: _Index, value: Any, role: int = 0) -> bool:
        self._commands.rename(self.values[index.row()], str(value))
        return True

    def data(self, index: _Index, role: int = 0) -> Any:
        document, value, cell = self._editor.document, self.values[index.row()], index.column()
        if role in (_Role.DisplayRole, _Role.EditRole):
            keys = document.scan.class_file.keys
            if cell == KEY:
                return next((str(key) for key, keyed in keys.items() if keyed == value), None)
            if cell == NAME:
                name = document.classes.get(value).name
                # Where the key's number is not the value in the file, it would be taken for it.
                differs = (
                    any(key != keyed for key, keyed in keys.items())
                    and value in document.classes.named().values
                )
                return f"{name} ({value})" if differs and role == _Role.DisplayRole else name
            if cell == COUNT:
                return f"{document.count(value):,}"
        elif role == _Role.DecorationRole:
            if cell == COLOR:
                return theme.swatch(self.colors[value])
            if cell == SHOWN:
                return (
                    theme.icon("eye-off-outline", "#e0a030")
                    if value in document.hidden
                    else theme.icon("eye-outline")
                )
            if cell == LOCKED:
                locked = value in document.locked
                return (
                    theme.icon("lock", "#e0a030")
                    if locked
                    else theme.icon("lock-open-variant-outline", theme.current.faint)
                )
        elif role == _Role.TextAlignmentRole and cell == COUNT:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        elif role == _Role.ToolTipRole:
            tips = {SHOWN: "Hide or show (H)", LOCKED: "Lock or unlock (L)", COLOR: "Double-click to recolor"}
            return tips.get(cell) or plain_tooltip(
                f"{document.classes.get(value).name}: the value {value} in the file"
            )
        return None


class PartsPanel(QWidget):
    def __init__(self, editor: Editor, commands: ClassCommands) -> None:
        super().__init__()
        self._editor, self._commands = editor, commands
        self.rows = _ClassRows(editor, commands)
        self.search = QLineEdit(placeholderText="Search classes", clearButtonEnabled=True)
        self.search.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.table = table = configured(
            QTableView(showGrid=False, wordWrap=False), editTriggers=QTableView.EditTrigger.DoubleClicked
        )
        table.setModel(self.rows)
        table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        table.setSelectionMode(QTableView.SelectionMode.NoSelection)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(24)
        header = table.horizontalHeader()
        header.hide()
        header.setMinimumSectionSize(16)
        header.setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        for cell, width in _WIDTHS.items():
            header.resizeSection(cell, width)
        buttons = (
            editor.actions.button(f"{verb}_class", None)
            for verb in ("add", "rename", "recolor", "merge", "isolate")
        )
        column(self, row(self.search, *buttons, stretch=self.search), table)
        table.pressed.connect(self._press)
        table.doubleClicked.connect(reporting()(self._double_click))
        table.customContextMenuRequested.connect(self._show_menu)
        self.search.textChanged.connect(lambda _: self._mirror())
        self.search.returnPressed.connect(self._choose_found)
        for signal in (editor.opened, editor.edited, editor.restyled, editor.part_chosen):
            signal.connect(self._mirror)
        editor.bind("rename_class", self._rename, commands.no_class_chosen)
        editor.bind("search_classes", self.search.setFocus)

    def _mirror(self) -> None:
        if not self._editor.is_open:
            return
        classes, wanted = self._editor.document.classes, self.search.text().strip().casefold()
        everything = (*classes.values, classes.unlabeled[0])
        values = [
            value
            for value in everything
            if wanted in classes.get(value).name.casefold() or wanted == str(value)
        ]
        self.rows.colors = self._editor.colors()
        if values != self.rows.values:
            self.rows.beginResetModel()
            self.rows.values = values
            self.rows.endResetModel()
        selection = self.table.selectionModel()
        if self._editor.part not in values:
            selection.clear()
        elif not selection.isRowSelected(place := values.index(self._editor.part)):
            selection.select(
                self.rows.index(place, NAME),
                selection.SelectionFlag.ClearAndSelect | selection.SelectionFlag.Rows,
            )
            self.table.scrollTo(self.rows.index(place, NAME))
        self.table.viewport().update()

    def _press(self, index: QModelIndex) -> None:
        switches = {SHOWN: self._commands.toggle_hidden, LOCKED: self._commands.toggle_locked}
        switches.get(index.column(), self._editor.choose_part)(self.rows.values[index.row()])

    def _double_click(self, index: QModelIndex) -> None:
        if index.column() == COLOR:
            self._editor.actions["recolor_class"].trigger()
        elif index.column() in (SHOWN, LOCKED):
            self._press(index)

    def _show_menu(self, position: QPoint) -> None:
        self._editor.actions.submenus["Parts"].popup(self.table.viewport().mapToGlobal(position))

    def _choose_found(self) -> None:
        if self.rows.values:
            self._editor.choose_part(self.rows.values[0])
        self.search.clear()
        self.search.clearFocus()

    def _rename(self) -> None:
        self.search.clear()
        self.table.edit(self.rows.index(self.rows.values.index(self._editor.part), NAME))
