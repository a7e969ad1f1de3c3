"""Messages and questions. File and class names pass through here, so nothing is ever read as markup."""

import html
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtCore import QFileInfo, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLabel,
    QLineEdit,
    QMessageBox,
    QWidget,
)

from pointviewer import formats
from pointviewer.errors import Canceled, PointViewerError
from pointviewer.formats.safe_write import make_folder
from pointviewer.gui.shell.settings import settings

CANCEL = "Cancel"


def plain_label(text: str = "", wrap: bool = True) -> QLabel:
    return QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)


def plain_tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is markup, so make it markup that shows `text` as it is."""
    return "<p style='white-space: pre-wrap'>" + html.escape(text) + "</p>"


def ask(
    text: str, detail: str, choices: Sequence[str], icon: QMessageBox.Icon = QMessageBox.Icon.Question
) -> str:
    """The chosen text. The first choice is the default; Escape is Cancel if offered, else the first."""
    box = QMessageBox(icon, "PointViewer", f"{text}\n\n{detail}".strip(), parent=_front_window())
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = {box.addButton(choice, QMessageBox.ButtonRole.ActionRole): choice for choice in choices}
    box.setDefaultButton(next(iter(buttons)))
    box.setEscapeButton(list(buttons)[choices.index(CANCEL) if CANCEL in choices else 0])
    box.exec()
    choice = next((text for button, text in buttons.items() if button is box.clickedButton()), CANCEL)
    box.deleteLater()
    if choice == CANCEL and len(choices) > 1:
        raise Canceled
    return choice


def show_error(text: str, detail: str = "") -> None:
    ask(text, detail, ["OK"], QMessageBox.Icon.Warning)


@contextmanager
def reporting() -> Iterator[None]:
    """Wraps whatever the user sets off: a refusal becomes a message, and Cancel just ends it."""
    try:
        yield
    except Canceled:
        pass
    except PointViewerError as error:
        show_error(str(error))


def cloud_filters(writable: bool = False) -> list[str]:
    def patterns(suffixes: Sequence[str]) -> str:
        return " ".join(f"*{suffix}" for suffix in suffixes)

    kinds = [
        f"{kind.title} ({patterns(kind.suffixes)})"
        for kind in formats.FORMATS
        if kind.writable or not writable
    ]
    return [
        f"Point clouds ({patterns(formats.WRITE_SUFFIXES if writable else formats.READ_SUFFIXES)})",
        *kinds,
    ]


def choose_file(title: str, filters: Sequence[str]) -> Path:
    return _choose(_file_dialog(title, filters, QFileDialog.FileMode.ExistingFile))


def choose_files(title: str, filters: Sequence[str]) -> list[Path]:
    _choose(dialog := _file_dialog(title, filters, QFileDialog.FileMode.ExistingFiles))
    return [*map(Path, dialog.selectedFiles())]


def choose_folder(title: str) -> Path:
    return _choose(_file_dialog(title, [], QFileDialog.FileMode.Directory))


def choose_output_folder(title: str) -> Path:
    """It may be a new one."""
    make_folder(folder := _choose(_file_dialog(title, [], QFileDialog.FileMode.Directory, _NewFolderDialog)))
    return folder


def choose_new_file(title: str, filters: Sequence[str], suggestion: Path) -> Path:
    """Asks before overwriting. A name typed without an extension gets the suggested one."""
    dialog = _file_dialog(title, filters, QFileDialog.FileMode.AnyFile)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suggestion.suffix)
    dialog.filterSelected.connect(
        lambda chosen: dialog.setDefaultSuffix(chosen.partition("*")[2].split()[0].rstrip(")"))
    )
    if suggestion.is_absolute():
        dialog.setDirectory(str(suggestion.parent))
    dialog.selectFile(suggestion.name)
    return _choose(dialog)


class FormDialog(QDialog):
    """A dialog with OK and Cancel; the subclass places `buttons`."""

    def __init__(self, title: str) -> None:
        super().__init__(_front_window())
        self.setWindowTitle(title)
        self.buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)


def ask_form(title: str, rows: dict[str, QWidget]) -> None:
    """Shows these widgets with their labels. Raises Canceled unless the user presses OK."""
    dialog = FormDialog(title)
    form = QFormLayout(dialog)
    for label, widget in rows.items():
        form.addRow(label, widget)
    form.addRow(dialog.buttons)
    run_dialog(dialog)


def run_dialog(dialog: QDialog) -> None:
    """Raises Canceled unless it is accepted. Its widgets can be read until the event loop runs again."""
    accepted = dialog.exec()
    dialog.deleteLater()
    if not accepted:
        raise Canceled


class _NewFolderDialog(QFileDialog):
    """Qt's own dialog takes a typed name only if there is such a folder. A native one has no such field."""

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if (field := self.findChild(QLineEdit, "fileNameEdit")) and (box := self.findChild(QDialogButtonBox)):
            choose = box.button(QDialogButtonBox.StandardButton.Open)
            # Qt judges the button anew at each of these.
            for signal in (field.textChanged, self.directoryEntered):
                signal.connect(lambda: choose.setEnabled(choose.isEnabled() or self._is_new()))

    def accept(self) -> None:
        QDialog.accept(self) if self._is_new() else super().accept()

    def _is_new(self) -> bool:
        return any(not QFileInfo.exists(name) for name in self.selectedFiles())


def _front_window() -> QWidget | None:
    shown = (
        widget
        for widget in QApplication.topLevelWidgets()
        if widget.objectName() == "main" and widget.isVisible()
    )
    return QApplication.activeModalWidget() or next(shown, None)


def _file_dialog(
    title: str, filters: Sequence[str], mode: QFileDialog.FileMode, kind: type[QFileDialog] = QFileDialog
) -> QFileDialog:
    dialog = kind(_front_window(), title, str(settings().value("folder", "")))
    dialog.setFileMode(mode)
    dialog.setNameFilters(filters)
    return dialog


def _choose(dialog: QFileDialog) -> Path:
    run_dialog(dialog)
    settings().setValue("folder", dialog.directory().path())
    return Path(dialog.selectedFiles()[0])
