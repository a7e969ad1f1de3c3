"""The dialog that shows how a file is read, and lets the user say otherwise."""

from pathlib import Path

from PySide6.QtWidgets import QComboBox, QTableWidget, QTableWidgetItem

from pointviewer import formats
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell.dialogs import FormDialog, plain_label, run_dialog
from pointviewer.gui.shell.widgets import column, configured, drop_down, row
from pointviewer.labeling.storage import ReadOptions


def ask_read_options(path: Path, current: ReadOptions, editor: Editor) -> ReadOptions:
    if preview := editor.jobs.wait(f"Reading {path.name}", lambda _: formats.preview_columns(path)):
        return _ask_columns(path, list(current.columns or preview[0]), preview[1])
    if editor.is_open and editor.document.path == path:
        cloud = editor.document.cloud
    else:
        cloud = editor.jobs.wait(
            f"Reading {path.name}", lambda progress: formats.read(path, progress=progress)
        )
    assert cloud.source is not None
    table = _table(["In the file", "Read as"], [list(each) for each in cloud.source.columns])
    field = drop_down("The field that is shown, edited and saved as the labels", 20)
    field.addItem("(as usual for this format)")
    for name in dict.fromkeys(filter(None, [cloud.source.label_field, *formats.label_candidates(cloud)])):
        field.addItem(name, name)
    field.setCurrentText(current.label_field or "")
    dialog = FormDialog("Label Field")
    column(
        dialog,
        plain_label(path.name),
        table,
        row(plain_label("Labels are in"), field, stretch=field),
        dialog.buttons,
    )
    run_dialog(dialog)
    return ReadOptions(label_field=field.currentData())


def _ask_columns(path: Path, roles: list[str], rows: list[list[str]]) -> ReadOptions:
    table = _table([str(place) for place in range(1, len(roles) + 1)], [[], *rows])
    choosers = [QComboBox(editable=True) for _ in roles]
    for place, (chooser, role) in enumerate(zip(choosers, roles, strict=True)):
        chooser.addItems(list(formats.COLUMN_ROLES))
        chooser.setCurrentText(role)
        table.setCellWidget(0, place, chooser)
    dialog = FormDialog("Columns")
    column(
        dialog,
        plain_label(f"Say what each column of {path.name} is. Any other name makes a plain field."),
        table,
        dialog.buttons,
    )
    dialog.resize(min(1000, 60 + 102 * max(len(roles), 5)), 420)
    run_dialog(dialog)
    return ReadOptions(columns=tuple(chooser.currentText().strip() for chooser in choosers))


def _table(headings: list[str], rows: list[list[str]]) -> QTableWidget:
    table = configured(
        QTableWidget(len(rows), len(headings)), editTriggers=QTableWidget.EditTrigger.NoEditTriggers
    )
    table.setHorizontalHeaderLabels(headings)
    table.horizontalHeader().setStretchLastSection(True)
    table.verticalHeader().hide()
    for down, texts in enumerate(rows):
        for across, text in enumerate(texts):
            table.setItem(down, across, QTableWidgetItem(text))
    return table
