"""The dialog that shows how a file is read, and lets the user say otherwise."""

from pathlib import Path

from PySide6.QtWidgets import QComboBox, QTableWidget, QTableWidgetItem

from pointviewer import formats
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell.dialogs import FormDialog, plain_label, reporting, run_dialog
from pointviewer.gui.shell.widgets import column, configured, drop_down, row
from pointviewer.project.settings import ReadOptions

_NUMBERS = {"float32": "floats (32 bits each)", "float64": "doubles (64 bits each)"}


def ask_read_options(path: Path, current: ReadOptions, editor: Editor) -> ReadOptions:
    preview, readings = editor.jobs.wait(
        f"Reading {path.name}", lambda _: (formats.preview_columns(path), formats.possible_columns(path))
    )
    if preview:
        dialog = ColumnsDialog(path, list(current.columns or ()), preview, readings)
        run_dialog(dialog)
        return ReadOptions(columns=dialog.columns())
    if editor.is_open and editor.document.path == path:
        cloud = editor.document.cloud
    else:
        cloud = editor.jobs.wait(
            f"Reading {path.name}", lambda progress: formats.read(path, progress=progress)
        )
    assert cloud.source is not None
    table = _table(["In the file", "Read as"], [list(pair) for pair in cloud.source.columns])
    field = drop_down("The field that is shown, edited and saved as the labels", 20)
    field.addItem("(as usual for this format)")
    for name in dict.fromkeys(filter(None, [cloud.source.label_field, *formats.label_candidates(cloud)])):
        field.addItem(name, name)
    field.setCurrentText(current.label_field or "")
    form = FormDialog("Label Field")
    column(
        form,
        plain_label(path.name),
        table,
        row(plain_label("Labels are in"), field, stretch=field),
        form.buttons,
    )
    run_dialog(form)
    return ReadOptions(label_field=field.currentData())


class ColumnsDialog(FormDialog):
    """A file's first rows under a role for each column; for raw records, also a choice of the record."""

    def __init__(
        self,
        path: Path,
        stated: list[str],
        preview: tuple[list[str], list[list[str]]],
        readings: list[list[str]],
    ) -> None:
        super().__init__("Columns")
        self._path, self._table = path, _table([], [])
        self._choosers: list[QComboBox] = []
        self.record = drop_down("How many numbers of which type make a point", 28)
        if readings and stated:
            stated = stated if stated[0] in _NUMBERS else [readings[0][0], *stated]
            others = [
                reading for reading in readings if (reading[0], len(reading)) != (stated[0], len(stated))
            ]
            # What was stated for another file of the folder may not fit this one.
            readings = [stated, *others] if len(others) < len(readings) else readings
        for reading in readings:
            self.record.addItem(f"{len(reading) - 1} {_NUMBERS[reading[0]]}", reading)
        column(
            self,
            plain_label(f"Say what each column of {path.name} is. Any other name makes a plain field."),
            *([row(plain_label("Each point is"), self.record, stretch=self.record)] if readings else []),
            self._table,
            self.buttons,
        )
        self.record.currentIndexChanged.connect(self._show_record)
        if readings:
            self._show_record()
        else:
            self._show(stated if len(stated) == len(preview[0]) else preview[0], preview[1])
        self.resize(min(1000, 60 + 102 * max(len(self._choosers), 7 if readings else 5)), 420)

    def columns(self) -> tuple[str, ...]:
        number_type = (self.record.currentData() or [])[:1]
        return (*number_type, *(chooser.currentText().strip() for chooser in self._choosers))

    def _show_record(self) -> None:
        with reporting():
            if preview := formats.preview_columns(self._path, columns=self.record.currentData()):
                self._show(*preview)

    def _show(self, roles: list[str], rows: list[list[str]]) -> None:
        _fill(self._table, [str(place) for place in range(1, len(roles) + 1)], [[], *rows])
        self._choosers = [QComboBox(editable=True) for _ in roles]
        for place, (chooser, role) in enumerate(zip(self._choosers, roles, strict=True)):
            chooser.addItems(list(formats.COLUMN_ROLES))
            chooser.setCurrentText(role)
            self._table.setCellWidget(0, place, chooser)


def _table(headings: list[str], rows: list[list[str]]) -> QTableWidget:
    table = configured(QTableWidget(), editTriggers=QTableWidget.EditTrigger.NoEditTriggers)
    table.horizontalHeader().setStretchLastSection(True)
    table.verticalHeader().hide()
    _fill(table, headings, rows)
    return table


def _fill(table: QTableWidget, headings: list[str], rows: list[list[str]]) -> None:
    table.setColumnCount(0)
    table.setColumnCount(len(headings))
    table.setRowCount(len(rows))
    table.setHorizontalHeaderLabels(headings)
    for down, texts in enumerate(rows):
        for across, text in enumerate(texts):
            table.setItem(down, across, QTableWidgetItem(text))
