"""The Objects dock: every object with its class, count and size, and in a sequence its frames."""

from typing import Any

import numpy as np
from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTableView, QWidget

from pointviewer.gui.annotate.display import OBJECT, Display
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.tracks import TrackCommands
from pointviewer.gui.shell import theme
from pointviewer.gui.shell.dialogs import plain_tooltip, reporting
from pointviewer.gui.shell.widgets import column, configured, row
from pointviewer.gui.viewport.tints import object_colors
from pointviewer.labeling.document import Document
from pointviewer.labeling.objects import Object, ObjectKey

ID, CLASS, COUNT, SIZE, FRAMES = range(5)
_HEADINGS = ("Id", "Class", "Points", "Size", "Frames")
_BUTTONS = (
    "new_object",
    "find_object",
    "isolate_objects",
    "merge_objects",
    "split_object",
    "reclassify_objects",
    "delete_objects",
    "export_object_points",
    "object_boxes",
)
_TRACK_BUTTONS = ("follow_objects", "split_track", "join_tracks", "next_doubtful_frame")
_Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole


class _ObjectRows(QAbstractTableModel):
    """Boxes are fitted only for the rows that are seen."""

    def __init__(self, editor: Editor, display: Display, tracks: TrackCommands) -> None:
        super().__init__(editor)
        self._editor, self._display, self._tracks = editor, display, tracks
        self.objects: list[Object] = []
        self.document: Document  # theirs, which for a moment after a step is not the one on show

    def rowCount(self, parent: _Index | None = None) -> int:
        return len(self.objects)

    def columnCount(self, parent: _Index | None = None) -> int:
        return len(_HEADINGS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        return (
            _HEADINGS[section]
            if role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal
            else None
        )

    def value(self, found: Object, cell: int) -> Any:
        """What the column is sorted by."""
        document = self.document
        if cell == FRAMES:
            return track.span if (track := self._tracks.by_key.get(found.key)) else ()
        if cell == SIZE:
            return document.objects.box(found, document.up).size.tolist()
        return (found.key.id, document.classes.get(found.key.value).name, len(found.rows))[cell]

    def data(self, index: _Index, role: int = 0) -> Any:
        found, cell = self.objects[index.row()], index.column()
        doubts = track.doubts if (track := self._tracks.by_key.get(found.key)) else {}
        if role == _Role.ForegroundRole and not len(found.rows):
            return QColor(theme.current.faint)
        if role == _Role.DecorationRole and cell == FRAMES and doubts:
            return theme.icon("alert-outline", "#ff4a42")
        if role == _Role.ToolTipRole and cell == FRAMES and doubts:
            return plain_tooltip("\n".join([f"Frame {frame}: {why}" for frame, why in doubts.items()][:12]))
        if role == _Role.DisplayRole:
            value = self.value(found, cell)
            if cell == FRAMES:
                return "\N{EN DASH}".join(map(str, value))
            if cell == SIZE:
                decimals = 0 if max(value) >= 10 else 1 if max(value) >= 1 else 2
                return "\N{MULTIPLICATION SIGN}".join(
                    f"{length:.{decimals}f}"[decimals // 2 :] for length in value
                )
            return f"{value:,}" if cell == COUNT else str(value)
        if role == _Role.DecorationRole and cell == ID:
            if self._display.coloring.currentText() != OBJECT:
                return theme.swatch(self._editor.colors().get(found.key.value, "gray"))
            return theme.swatch("#" + bytes(object_colors(*np.array([found.key]).T)[0, :3]).hex())
        if role == _Role.TextAlignmentRole and cell in (COUNT, SIZE, FRAMES):
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role == _Role.ToolTipRole:
            size = "{:.3f} long, {:.3f} wide, {:.3f} high".format(*self.value(found, SIZE))
            return plain_tooltip(f"{self._editor.object_name(found.key)}: {size}\nDouble-click to fly there")
        return None


class ObjectsPanel(QWidget):
    """Mirrors the document's objects, and which of them are chosen."""

    filled = Signal(bool)  # when the first object comes, and when a cloud without any is opened

    def __init__(self, editor: Editor, display: Display, tracks: TrackCommands) -> None:
        super().__init__()
        self._editor, self._is_mirroring, self._has_objects = editor, False, False
        self._listed: tuple[object, ...] = ()
        self._tracks = tracks
        self.rows = _ObjectRows(editor, display, tracks)
        self.search = configured(
            QLineEdit(placeholderText="Search by class or id", clearButtonEnabled=True),
            focusPolicy=Qt.FocusPolicy.ClickFocus,
        )
        self.table = table = configured(
            QTableView(showGrid=False, wordWrap=False), focusPolicy=Qt.FocusPolicy.NoFocus
        )
        table.setModel(self.rows)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        table.setStyleSheet("QTableView, QHeaderView::section { font-size: 8pt; padding: 0; }")
        table.verticalHeader().hide()
        table.verticalHeader().setMinimumSectionSize(16)
        table.verticalHeader().setDefaultSectionSize(20)
        header = configured(
            table.horizontalHeader(), sectionsClickable=True, sortIndicatorShown=True, highlightSections=False
        )
        header.setSortIndicator(ID, Qt.SortOrder.AscendingOrder)
        header.setSectionResizeMode(CLASS, QHeaderView.ResizeMode.Stretch)
        for cell, width in ((ID, 54), (COUNT, 56), (SIZE, 78), (FRAMES, 72)):
            header.resizeSection(cell, width)
        self._track_buttons = [editor.actions.button(name, None) for name in _TRACK_BUTTONS]
        searching = row(self.search, *self._track_buttons, stretch=self.search)
        column(self, searching, table, row(*(editor.actions.button(name, None) for name in _BUTTONS)))
        self._soon = editor.jobs.timer(80, self._mirror)  # once for many dabs of a stroke
        for signal in (editor.edited, editor.restyled, tracks.updated, display.coloring.currentTextChanged):
            signal.connect(lambda *_: self._soon.isActive() or self._soon.start())
        for signal in (
            editor.lists_due,
            editor.objects_chosen,
            self.search.textChanged,
            header.sortIndicatorChanged,
        ):
            signal.connect(lambda *_: self._mirror())
        editor.lists_due.connect(self._note_opened)
        table.selectionModel().selectionChanged.connect(lambda *_: self._choose())
        table.doubleClicked.connect(lambda _: reporting()(tracks.find)())
        table.customContextMenuRequested.connect(
            lambda at: editor.actions.submenus["Objects"].popup(table.viewport().mapToGlobal(at))
        )

    def _note_opened(self) -> None:
        """Within a sequence the dock stays, or the view would jump from frame to frame."""
        self._note_filled(
            bool(self._editor.document.objects.by_key or (self._editor.playback and self._has_objects))
        )

    def _note_filled(self, has_objects: bool) -> None:
        if has_objects != self._has_objects:
            self._has_objects = has_objects
            self.filled.emit(has_objects)

    def _selected(self) -> list[ObjectKey]:
        ranges = self.table.selectionModel().selection()
        places = sorted({place for span in ranges for place in range(span.top(), span.bottom() + 1)})  # type: ignore[attr-defined]
        return [self.rows.objects[place].key for place in places]

    def _choose(self) -> None:
        if not self._is_mirroring:
            self._editor.choose_objects(self._selected())

    def _mirror(self) -> None:
        if not self._editor.is_open:
            return
        self._is_mirroring, document, header = True, self._editor.document, self.table.horizontalHeader()
        self.rows.document = document
        by_key, wanted = document.objects.by_key, self.search.text().strip().casefold()
        order = header.sortIndicatorSection(), header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
        is_sequence = self._editor.playback is not None
        if (
            listed := (by_key, self._tracks.by_key, is_sequence, wanted, order, document.classes)
        ) != self._listed:
            self._listed = listed
            by_key = {key: Object(key, np.empty(0, np.int32)) for key in self._tracks.by_key} | by_key
            header.setSectionHidden(SIZE, is_sequence)
            header.setSectionHidden(FRAMES, not is_sequence)
            for button in self._track_buttons:
                button.setVisible(is_sequence)
            matching = [
                found
                for key, found in by_key.items()
                if wanted == str(key.id)
                or wanted in document.classes.get(key.value).name.casefold()
                or wanted == self._editor.object_name(key).casefold()
            ]
            matching.sort(
                key=lambda found: (self.rows.value(found, order[0]), found.key.id), reverse=order[1]
            )
            position = self.table.verticalScrollBar().value()
            self.rows.beginResetModel()
            self.rows.objects = matching
            self.rows.endResetModel()
            self.table.verticalScrollBar().setValue(position)
            self._note_filled(self._has_objects or bool(by_key))
        if (chosen := set(self._editor.chosen_objects)) != set(self._selected()):
            selection, model = QItemSelection(), self.table.selectionModel()
            places = [place for place, found in enumerate(self.rows.objects) if found.key in chosen]
            for run in filter(len, np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)):
                selection.select(self.rows.index(run[0], ID), self.rows.index(run[-1], FRAMES))
            model.select(selection, model.SelectionFlag.ClearAndSelect)
            if places:
                self.table.scrollTo(self.rows.index(places[0], ID))
        self.table.viewport().update()
        self._is_mirroring = False
