"""The Classes dock: the legend, and the place to choose, add, name, order, hide and lock classes."""

from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QEvent,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QPoint,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTableView, QWidget

from pointviewer.gui.annotate.classes import ClassCommands
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell import theme
from pointviewer.gui.shell.dialogs import plain_tooltip, reporting
from pointviewer.gui.shell.widgets import column, configured, row
from pointviewer.project.presets import ASPRS

KEY, COLOR, VALUE, NAME, COUNT, SHOWN, LOCKED = range(7)
_WIDTHS = {KEY: 18, COLOR: 24, SHOWN: 24, LOCKED: 24}
_ROW_HEIGHT, _ROWS_AT_ONCE, _CELL_PADDING = 18, 21, 12
_TIPS = {
    KEY: "The key that chooses it",
    COLOR: "Double-click to recolor",
    VALUE: "Its value in the file",
    SHOWN: "Hide or show (H)",
    LOCKED: "Lock or unlock (L)",
}
_Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole


class _ClassRows(QAbstractTableModel):
    def __init__(self, editor: Editor, commands: ClassCommands) -> None:
        super().__init__(editor)
        self._editor, self._commands = editor, commands
        self.values: list[int] = []
        self.colors: dict[int, str] = {}
        self.keys: dict[int, int] = {}  # by value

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

    def text(self, value: int, cell: int) -> str | None:
        document = self._editor.document
        if cell == COUNT:
            return f"{document.count(value):,}"
        texts = {
            KEY: str(self.keys.get(value, "")),
            VALUE: str(value),
            NAME: document.classes.get(value).name,
        }
        return texts.get(cell)

    def data(self, index: _Index, role: int = 0) -> Any:
        document, value, cell = self._editor.document, self.values[index.row()], index.column()
        if role in (_Role.DisplayRole, _Role.EditRole):
            return self.text(value, cell)
        if role == _Role.DecorationRole and cell == COLOR:
            return theme.swatch(self.colors[value])
        if role == _Role.DecorationRole and cell == SHOWN:
            return (
                theme.icon("eye-off-outline", "#e0a030")
                if value in document.hidden
                else theme.icon("eye-outline")
            )
        if role == _Role.DecorationRole and cell == LOCKED:
            is_locked = value in document.locked
            return theme.icon(
                *(("lock", "#e0a030") if is_locked else ("lock-open-variant-outline", theme.current.faint))
            )
        if role == _Role.ForegroundRole and cell == KEY:
            return QColor(theme.current.faint)
        if role == _Role.TextAlignmentRole and cell in (VALUE, COUNT):
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role == _Role.ToolTipRole:
            return _TIPS.get(cell) or plain_tooltip(f"{document.classes.get(value).name}\nDrag it to reorder")
        return None


class PartsPanel(QWidget):
    """Mirrors the class set, and asks for the room that it needs."""

    wants_size = Signal()

    def __init__(self, editor: Editor, commands: ClassCommands) -> None:
        super().__init__()
        self._editor, self._commands = editor, commands
        self._dragged: int | None = None
        self.wanted_size = (0, 0)  # the width for whole names, and the height for the rows
        self.may_scroll = False  # then the dock below comes first
        self.rows = _ClassRows(editor, commands)
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.new_names = QLineEdit(placeholderText="Add classes: road, tree, 10: car")
        self.new_names.setToolTip(
            "Type or paste names and press Enter (Ctrl+N). A value may stand before a colon."
        )
        self.table = table = configured(
            QTableView(showGrid=False, wordWrap=False), editTriggers=QTableView.EditTrigger.DoubleClicked
        )
        table.setModel(self.rows)
        table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        table.setSelectionMode(QTableView.SelectionMode.NoSelection)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        table.verticalHeader().hide()
        table.verticalHeader().setMinimumSectionSize(_ROW_HEIGHT)
        table.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        header = table.horizontalHeader()
        header.hide()
        header.setMinimumSectionSize(16)
        header.setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        for cell, width in (_WIDTHS | {VALUE: 24, COUNT: 24}).items():
            header.resizeSection(cell, width)
        buttons = (
            editor.actions.button(f"{verb}_class", None)
            for verb in ("rename", "recolor", "merge", "delete", "isolate")
        )
        layout = column(self, row(self.search, *buttons, stretch=self.search), table, self.new_names)
        layout.setContentsMargins(6, 2, 6, 2)
        layout.setSpacing(2)
        for field in (self.search, self.new_names):
            field.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        for watched in (table.viewport(), self.new_names):
            watched.installEventFilter(self)
        table.pressed.connect(self._press)
        table.doubleClicked.connect(reporting()(self._double_click))
        table.customContextMenuRequested.connect(self._show_menu)
        self.search.textChanged.connect(lambda _: self._mirror())
        self.search.returnPressed.connect(self._choose_found)
        self.new_names.returnPressed.connect(reporting()(self._add))
        for signal in (editor.lists_due, editor.edited, editor.restyled, editor.part_chosen):
            signal.connect(self._mirror)
        editor.bind("add_class", self.new_names.setFocus)
        editor.bind("rename_class", self._rename, commands.no_class_chosen)
        editor.bind("search_classes", self.search.setFocus)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            self.new_names.clear()
            self._editor.wants_keys.emit()
        elif (
            isinstance(event, QMouseEvent)
            and event.type() == QEvent.Type.MouseButtonRelease
            and watched is not self.new_names
        ):
            dragged, self._dragged = self._dragged, None
            if dragged is not None and (place := self.table.rowAt(round(event.position().y()))) >= 0:
                self._commands.move(dragged, self.rows.values[place])
        return False

    def _mirror(self) -> None:
        self.new_names.setEnabled(self._editor.is_open)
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
        self.rows.keys = {value: key for key, value in self._editor.document.scan.class_file.keys.items()}
        if values != self.rows.values:
            self.rows.beginResetModel()
            self.rows.values = values
            self.rows.endResetModel()
        self._fit(everything)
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

    def _fit(self, values: tuple[int, ...]) -> None:
        """Values and counts get the width that they need, and names the rest."""
        document, header = self._editor.document, self.table.horizontalHeader()
        longest_name = max((document.classes.get(value).name for value in values), key=len)
        widths = [
            self.table.fontMetrics().horizontalAdvance(text) + _CELL_PADDING
            for text in (max(map(str, values), key=len), f"{len(document.index):,}", longest_name)
        ]
        header.resizeSection(VALUE, widths[0])
        header.resizeSection(COUNT, widths[1])
        around = self.layout().minimumSize().height() - self.table.minimumSizeHint().height() + 12  # type: ignore[union-attr]
        # Few files use the later ASPRS classes.
        self.may_scroll = len(values) > _ROWS_AT_ONCE or {*ASPRS.classes} <= {*document.classes.classes}
        size = sum([*widths, *_WIDTHS.values(), 44]), around + _ROW_HEIGHT * len(values)
        if size != self.wanted_size:
            self.wanted_size = size
            self.wants_size.emit()

    def _add(self) -> None:
        """The keys then go back to the view, so that the next ones choose a class and a tool."""
        if self.new_names.text().strip():
            self._commands.add(self.new_names.text())
        self.new_names.clear()
        self.search.clear()
        self._editor.wants_keys.emit()

    def _press(self, index: QModelIndex) -> None:
        switches = {SHOWN: self._commands.toggle_hidden, LOCKED: self._commands.toggle_locked}
        self._dragged = None if index.column() in switches else self.rows.values[index.row()]
        switches.get(index.column(), self._editor.choose_part)(self.rows.values[index.row()])

    def _double_click(self, index: QModelIndex) -> None:
        if index.column() == COLOR:
            self._editor.actions["recolor_class"].trigger()
        elif index.column() in (SHOWN, LOCKED):
            self._press(index)

    def _show_menu(self, position: QPoint) -> None:
        self._dragged = None
        self._editor.actions.submenus["Classes"].popup(self.table.viewport().mapToGlobal(position))

    def _choose_found(self) -> None:
        if self.rows.values:
            self._editor.choose_part(self.rows.values[0])
        self.search.clear()
        self._editor.wants_keys.emit()

    def _rename(self) -> None:
        self.search.clear()
        self.table.edit(self.rows.index(self.rows.values.index(self._editor.part), NAME))
