"""The commands that choose, add, change, hide and lock classes."""

from dataclasses import replace
from functools import partial

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog, QLineEdit, QSpinBox, QWidget

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.dialogs import ask_form, plain_label, run_dialog
from pointviewer.gui.shell.widgets import drop_down
from pointviewer.labeling import edits
from pointviewer.labeling.merging import merge_class
from pointviewer.project import class_lists
from pointviewer.project.classes import LabelClass, default_color
from pointviewer.project.side_folder import classes_path


class ClassCommands:
    """What the Parts dock and the number keys set off."""

    def __init__(self, editor: Editor, parent: QWidget) -> None:
        self._editor, self._parent = editor, parent
        editor.bind("add_class", self._add)
        editor.bind("recolor_class", self.recolor, self.no_class_chosen)
        editor.bind("merge_class", self._merge, self.no_class_chosen)
        editor.bind("import_classes", self._import)
        editor.bind("export_classes", self._export)
        editor.bind("hide_class", lambda: self.toggle_hidden(editor.part))
        editor.bind("lock_class", lambda: self.toggle_locked(editor.part))
        editor.bind("isolate_class", self._isolate)
        for key in range(1, 10):
            editor.bind(f"part_{key}", partial(self._choose, key), partial(self._no_such_class, key))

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

    def _choose(self, key: int) -> None:
        self._editor.choose_part(self._editor.document.scan.class_file.keys[key])

    def _no_such_class(self, key: int) -> str | None:
        return None if key in self._editor.document.scan.class_file.keys else "No class has this key."

    def _put(self, step: str, new: LabelClass) -> None:
        scan = self._editor.document.scan
        self._editor.do(edits.reclass(scan, step, scan.classes.with_class(new)))

    def _import(self) -> None:
        path = dialogs.choose_file(
            "Import Classes",
            ["Class lists (*.yaml *.yml *.txt *.names *.csv *.json *.las *.laz)", "All files (*)"],
        )
        scan = self._editor.document.scan
        new = self._editor.jobs.wait(f"Reading {path.name}", lambda _: class_lists.read_class_list(path))
        self._editor.do(edits.reclass(scan, "Import Classes", class_lists.imported(scan.classes, new)))
        self._editor.said.emit(
            f"Classes imported: {len(new.classes):,}, from {new.values[0]} “{new.classes[0].name}” on."
        )

    def _export(self) -> None:
        scan = self._editor.document.scan
        filters = [f"{title} (*{suffix})" for title, suffix in class_lists.FILTERS.items()]
        suggestion = classes_path(scan.path.parent).with_suffix(".yaml")
        path = dialogs.choose_new_file("Export Classes", filters, suggestion)
        self._editor.jobs.wait(
            f"Writing {path.name}",
            lambda _: class_lists.write_class_list(path, scan.classes),
            cancelable=False,
        )
        self._editor.said.emit(f"Wrote the classes to {path.name}")

    def _add(self) -> None:
        document = self._editor.document
        name, value = (
            QLineEdit(placeholderText="such as grass"),
            QSpinBox(minimum=-(2**31), maximum=2**31 - 1),
        )
        value.setValue(min(document.scan.class_file.free_value(), value.maximum()))
        ask_form("Add Class", {"Name": name, "Value in the file": value})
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
        rows: dict[str, QWidget] = {
            "Merge": plain_label(f"{name}, {document.count(value):,} points in this file"),
            "Into": into,
        }
        ask_form(
            "Merge Class",
            rows
            | {"": plain_label("If other files of the folder have it, they and this one are saved now.")},
        )
        project, target = self._editor.project, into.currentData()
        others = self._editor.jobs.wait(
            "Merging", partial(merge_class, project, document.scan, value, target)
        )
        self._editor.choose_part(target)
        self._editor.said.emit(f"Merged “{name}”. Other files that had it: {others:,}.")
