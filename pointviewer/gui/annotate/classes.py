"""The commands that choose, add, change, hide and lock classes."""

from dataclasses import replace
from functools import partial

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog, QFormLayout, QLineEdit, QSpinBox, QWidget

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell.dialogs import FormDialog, plain_label, run_dialog
from pointviewer.gui.shell.widgets import drop_down
from pointviewer.labeling import edits
from pointviewer.project.change import Change
from pointviewer.project.classes import LabelClass, default_color


class ClassCommands:
    def __init__(self, editor: Editor, parent: QWidget) -> None:
        self._editor, self._parent = editor, parent
        editor.bind("add_class", self._add)
        editor.bind("recolor_class", self.recolor, self.no_class_chosen)
        editor.bind("merge_class", self._merge, self.no_class_chosen)
        editor.bind("hide_class", lambda: self.toggle_hidden(editor.part))
        editor.bind("lock_class", lambda: self.toggle_locked(editor.part))
        editor.bind("isolate_class", self._isolate)
        for place in range(9):
            editor.bind(
                f"part_{place + 1}", partial(self._choose, place), partial(self._no_such_class, place)
            )

    def no_class_chosen(self) -> str | None:
        return (
            "Choose a class first." if self._editor.part in self._editor.document.classes.unlabeled else None
        )

    def rename(self, value: int, name: str) -> None:
        old = self._editor.document.classes.get(value)
        if name.strip() and name.strip() != old.name:
            self._put("Rename Class", replace(old, name=name.strip()))

    def recolor(self) -> None:
        old = self._editor.document.classes.get(self._editor.part)
        dialog = QColorDialog(QColor(old.color), self._parent)
        run_dialog(dialog)
        self._put("Recolor Class", replace(old, color=dialog.selectedColor().name()))

    def toggle_hidden(self, value: int) -> None:
        self._editor.document.hidden = self._editor.document.hidden ^ self._with_synonyms(value)
        self._editor.restyled.emit()

    def toggle_locked(self, value: int) -> None:
        self._editor.document.locked = self._editor.document.locked ^ self._with_synonyms(value)
        self._editor.restyled.emit()

    def _with_synonyms(self, value: int) -> set[int]:
        unlabeled = self._editor.document.classes.unlabeled
        return set(unlabeled) if value in unlabeled else {value}

    def _isolate(self) -> None:
        document = self._editor.document
        others = {*document.classes.values, *document.classes.unlabeled} - self._with_synonyms(
            self._editor.part
        )
        document.hidden = set() if document.hidden == others else others
        self._editor.restyled.emit()

    def _choose(self, place: int) -> None:
        self._editor.choose_part(self._editor.document.classes.values[place])

    def _no_such_class(self, place: int) -> str | None:
        return (
            None if place < len(self._editor.document.classes.classes) else "There are not so many classes."
        )

    def _put(self, step: str, new: LabelClass) -> None:
        self._editor.do(Change(step, classes=self._editor.document.classes.with_class(new)))

    def _add(self) -> None:
        document = self._editor.document
        name, value = (
            QLineEdit(placeholderText="such as grass"),
            QSpinBox(minimum=-(2**31), maximum=2**31 - 1),
        )
        value.setValue(min(document.classes.free_value(), value.maximum()))
        _ask("Add Class", {"Name": name, "Value in the file": value})
        number, (least, most) = value.value(), formats.label_range(document.cloud)
        if number in (*document.classes.values, *document.classes.unlabeled):
            raise PointViewerError(
                f"{document.cloud.name}: the value {number} is already “{document.classes.get(number).name}”"
            )
        self._put(
            "Add Class", LabelClass(number, name.text().strip() or f"class {number}", default_color(number))
        )
        self._editor.choose_part(number)
        if not least <= number <= most:
            self._editor.said.emit(
                f"This file holds labels from {least} to {most} only: {number} will need Save As."
            )

    def _merge(self) -> None:
        document, value = self._editor.document, self._editor.part
        into = drop_down("The class that gets the points", 18)
        for other in (*document.classes.without(value).values, document.classes.unlabeled[0]):
            into.addItem(document.classes.get(other).name, other)
        name = document.classes.get(value).name
        if value in document.locked | document.hidden:
            raise PointViewerError(
                f"“{name}” is hidden or locked, so it is not changed. Show and unlock it first."
            )
        _ask(
            "Merge Class",
            {"Merge": plain_label(f"{name}, {document.count(value):,} points in this file"), "Into": into},
        )
        target = into.currentData()
        self._editor.do_for_all("Merging", lambda: edits.merge_class(document, value, target))
        self._editor.choose_part(target)


def _ask(title: str, rows: dict[str, QWidget]) -> None:
    dialog = FormDialog(title)
    form = QFormLayout(dialog)
    for label, widget in rows.items():
        form.addRow(label, widget)
    form.addRow(dialog.buttons)
    run_dialog(dialog)
