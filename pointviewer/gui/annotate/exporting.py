"""Export Points: writing what is visible, a class or an object to a file of its own."""

import re
from pathlib import Path

import numpy as np
from PySide6.QtCore import QLocale
from PySide6.QtWidgets import QCheckBox, QComboBox

from pointviewer.gui.annotate.editor import ASSIST, Editor
from pointviewer.gui.annotate.saving import export_cloud, suggested_copy
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.widgets import LengthBox, configured
from pointviewer.progress import Progress, portion
from pointviewer.project import export
from pointviewer.project.excerpts import Excerpt


class Exporting:
    """The open file stays open, with whatever is unsaved of it."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        editor.bind("export_points", self.export_points, editor.no_points)

    def export_points(self) -> None:
        editor, document = self._editor, self._editor.document
        editor.jobs.finish(ASSIST)
        visible, classes = editor.visible_rows(), document.classes
        offered = [("all points", len(document.cloud), Excerpt())]
        if visible is not None:
            offered.insert(0, ("visible points", len(visible), Excerpt(visible)))
        for value in sorted(classes.values, key=lambda value: value != editor.part):
            offered.append((classes.get(value).name, document.count(value), Excerpt(classes=[value])))
        self._export([offer for offer in offered if offer[1]])

    def export_rows(self, rows: np.ndarray, name: str) -> None:
        """`name` says what these rows are, such as "car 12"."""
        self._export([(name, len(rows), Excerpt(rows))])

    def _export(self, offered: list[tuple[str, int, Excerpt]]) -> None:
        scan = self._editor.document.scan
        which, strays = QComboBox(), QCheckBox("Leave out stray points")
        which.addItems([f"{name} ({count:,})" for name, count, _ in offered])
        strays.setToolTip("Points that are far more alone than their neighbors")
        spacing = configured(
            LengthBox(decimals=3, maximum=1000, singleStep=0.05, suffix=" m"),
            locale=QLocale.c(),
            toolTip="Keep one point in each cube of this size",
        )
        dialogs.ask_form("Export Points", {"Take": which, "Thin to (0 keeps all)": spacing, "": strays})
        name, _, excerpt = offered[which.currentIndex()]
        excerpt.spacing, excerpt.without_strays = spacing.value() or None, strays.isChecked()
        ending = re.sub(r"\W+", "_", name.removesuffix(" points"))[:40]
        suggestion = suggested_copy(self._editor, ending)
        counts = []

        def write(path: Path, drop_fields: bool, progress: Progress) -> list[str]:
            cloud, provenance = excerpt.taken_from(scan, path, portion(progress, 0, 0.5))
            counts.append(len(cloud))
            return export.save_as(
                self._editor.project, scan, path, drop_fields, portion(progress, 0.5, 1), (cloud, provenance)
            )

        path = export_cloud(self._editor.jobs, "Export Points", suggestion, scan.as_labeled()[0], write)
        self._editor.said.emit(f"Wrote {counts[-1]:,} of {len(scan.cloud):,} points to {path.name}")
