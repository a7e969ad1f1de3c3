"""The commands that choose, add, change, hide and lock classes."""

from dataclasses import replace
from functools import partial

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog, QWidget

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.editor import ASSIST, Editor
from pointviewer.gui.annotate.folder import VALUES
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.dialogs import ask_form, plain_label, run_dialog
from pointviewer.gui.shell.widgets import drop_down
from pointviewer.labeling import edits
from pointviewer.labeling.merging import files_sharing_classes, merge_class
from pointviewer.project import class_lists
from pointviewer.project.classes import LabelClass
from pointviewer.project.side_folder import classes_path
from pointviewer.wording import counted

_IN_ALL_FILES = "If other files of the folder have it, they and this one are saved now. Undo takes that back."


class ClassCommands:
    """What the Parts dock and the number keys set off."""

    def __init__(self, editor: Editor, parent: QWidget) -> None:
        self._editor, self._parent = editor, parent
        editor.bind("delete_class", self._delete, self.no_class_chosen)
        editor.bind("raise_class", partial(self._shift, -1), self.no_class_chosen)
        editor.bind("lower_class", partial(self._shift, +1), self.no_class_chosen)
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
            None if self._editor.part in self._editor.document.classes.by_value else "Choose a class first."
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
            f"Imported {counted(len(new.classes), 'class')}, from {new.values[0]} “{new.classes[0].name}” on."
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

    def add(self, typed: str) -> None:
        """Names, each perhaps behind its value and a colon. The first is chosen."""
        self._editor.jobs.finish(VALUES)
        scan = self._editor.document.scan
        new = class_lists.typed_classes(typed, scan.classes, scan.class_file.free_value())
        self._editor.do(edits.reclass(scan, "Add Classes", scan.classes.with_class(*new)))
        if new:
            self._editor.choose_part(new[0].value)
        least, most = formats.label_range(scan.cloud)
        if odd := [entry.value for entry in new if not least <= entry.value <= most]:
            self._editor.said.emit(
                f"This file holds labels from {least} to {most} only: {odd[0]} will need Save As."
            )

    def move(self, value: int, onto: int) -> None:
        """Puts a class in the place of another."""
        scan = self._editor.document.scan
        if value != onto and value in (order := scan.classes.values):
            place = order.index(onto) if onto in order else len(order)
            order.remove(value)
            self._editor.do(
                edits.reclass(
                    scan, "Reorder Classes", scan.classes.in_order([*order[:place], value, *order[place:]])
                )
            )

    def _shift(self, step: int) -> None:
        order = self._editor.document.classes.values
        if 0 <= (place := order.index(self._editor.part) + step) < len(order):
            self.move(self._editor.part, order[place])

    def _delete(self) -> None:
        """It is asked about only where that may save other files."""
        document, name = self._editor.document, self._changeable_name()
        is_new = self._editor.part not in document.scan.class_file.saved_values
        if not is_new and files_sharing_classes(self._editor.project, document.scan):
            dialogs.ask(
                f"Delete “{name}”, and leave its points unlabeled?", _IN_ALL_FILES, ["Delete", dialogs.CANCEL]
            )
        self._merge_into(document.classes.unlabeled[0], f"Deleted “{name}”.")

    def _changeable_name(self) -> str:
        document, value = self._editor.document, self._editor.part
        name = document.classes.get(value).name
        if value in document.locked | document.hidden:
            raise PointViewerError(
                f"“{name}” is hidden or locked, so it is not changed. Show and unlock it first."
            )
        return name

    def _merge_into(self, target: int, message: str) -> None:
        editor = self._editor
        for kind in (ASSIST, VALUES):
            editor.jobs.finish(kind)
        others = editor.jobs.wait(
            "Merging", partial(merge_class, editor.project, editor.document.scan, editor.part, target)
        )
        if target not in editor.document.classes.unlabeled:
            editor.choose_part(target)
        editor.said.emit(message + f" That also changed {counted(others, 'other file')}." * bool(others))

    def _merge(self) -> None:
        document, value = self._editor.document, self._editor.part
        into = drop_down("The class that gets the points", 18)
        for other in (*document.classes.without(value).values, document.classes.unlabeled[0]):
            into.addItem(document.classes.get(other).name, other)
        name = self._changeable_name()
        merged = plain_label(f"{name}, {document.count(value):,} points in this file")
        ask_form("Merge Class", {"Merge": merged, "Into": into, "": plain_label(_IN_ALL_FILES)})
        self._merge_into(into.currentData(), f"Merged “{name}”.")
