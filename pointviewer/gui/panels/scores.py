"""How the prediction compares with the labels, kept current through every edit."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QSizePolicy, QTableWidget, QTableWidgetItem, QWidget

from pointviewer.gui.annotate.display import SPREAD
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell import theme
from pointviewer.gui.shell.dialogs import plain_label, plain_tooltip
from pointviewer.gui.shell.widgets import column, configured, hint
from pointviewer.segmentation import scores

_MAX_CLASSES = 64  # nobody reads a larger matrix


class ScoresPanel(QWidget):
    """IoU and the confusion matrix, or how many labels differ."""

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor = editor
        self.headline, self.note = plain_label(), hint()
        self.headline.setStyleSheet("font-weight: bold")
        self.table = configured(
            QTableWidget(),
            editTriggers=QTableWidget.EditTrigger.NoEditTriggers,
            focusPolicy=Qt.FocusPolicy.NoFocus,
        )
        self.table.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.table.setMinimumHeight(110)
        self.table.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.horizontalHeader().setMinimumSectionSize(40)
        self.table.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)
        self.table.verticalHeader().setDefaultSectionSize(21)
        self.table.verticalHeader().setMaximumWidth(90)
        self.table.setStyleSheet("QTableView, QHeaderView::section { font-size: 8pt; padding: 0; }")
        layout = column(self, self.headline, self.note, self.table)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setStretchFactor(self.table, 1)
        layout.addStretch()
        self._soon = editor.jobs.timer(40, self._mirror)  # once for many dabs of a stroke
        for signal in (editor.opened, editor.edited, editor.restyled):
            signal.connect(lambda: self._soon.isActive() or self._soon.start())
        self._mirror()

    def _mirror(self) -> None:
        headline, note, scored = (
            "",
            "Segment (F5) predicts each point's label. "
            "With no model for your classes, paint a few dabs and Spread (F6).",
            False,
        )
        if self._editor.is_open and (prediction := (document := self._editor.document).prediction):
            values, matrix = prediction.confusion(document.slots.values, document.classes.unlabeled)
            if prediction.can_be_scored and not document.is_shape:  # as `evaluate scene`: the model's classes
                matrix[~np.isin(values, prediction.values)] = 0
            scored = prediction.can_be_scored and bool(matrix.any())
            if scored:
                iou = scores.shape_iou(matrix) if document.is_shape else scores.scene_iou(matrix)
                headline = f"IoU {iou:.1%}     Accuracy {scores.accuracy(matrix):.1%}"
                note = "Rows are the labels, columns the prediction."
                if prediction.was_trained_on:
                    note = f"The model was trained on this file, so this is no validation. {note}"
                self._fill(values[:_MAX_CLASSES], matrix)
            elif prediction.maker == SPREAD:
                note = "Dab where Spread is wrong. Accept (F7) takes the rest into the labels."
            else:
                headline = f"Labels unlike the prediction: {matrix.sum() - np.trace(matrix):,}"
                note = (
                    "There is no ground truth to score against here. Ctrl+Enter saves the file as reviewed."
                )
        self.headline.setText(headline)
        self.headline.setVisible(bool(headline))
        self.note.setText(note)
        self.table.setVisible(bool(scored))

    def _fill(self, values: list[int], matrix: np.ndarray) -> None:
        names = [self._editor.document.classes.get(value).name for value in values]
        colors, ious, is_shape = (
            self._editor.colors(),
            scores.part_ious(matrix),
            self._editor.document.is_shape,
        )
        self.table.setRowCount(len(names))
        self.table.setColumnCount(len(names) + 1)
        self.table.setHorizontalHeaderLabels(["IoU", *names])
        for down, (value, name) in enumerate(zip(values, names, strict=True)):
            self.table.setVerticalHeaderItem(
                down, QTableWidgetItem(theme.swatch(colors.get(value, "gray")), name)
            )
            absent = not matrix[down].any() and not matrix[:, down].any()
            # A scene is scored on the classes that its labels have.
            self.table.setRowHidden(down, not (is_shape or matrix[down].any()))
            self.table.setColumnHidden(down + 1, not is_shape and absent)
            self._put(
                down,
                0,
                "none" if absent else f"{100 * ious[down]:.1f}",
                f"The IoU of {name}" + "; a part in neither layer scores 100" * is_shape,
            )
            for across, count in enumerate(matrix[down, : len(names)]):
                cell = self._put(
                    down,
                    across + 1,
                    _brief(count),
                    f"{count:,} points labeled {name}, predicted {names[across]}",
                )
                shade = QColor("#35b56a" if down == across else "#ff5a52")
                shade.setAlphaF(0.55 * float(count / max(1, matrix[down].sum())) ** 0.5)
                cell.setBackground(shade)

    def _put(self, down: int, across: int, text: str, tip: str) -> QTableWidgetItem:
        cell = QTableWidgetItem(text)
        cell.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
        cell.setToolTip(plain_tooltip(tip))
        self.table.setItem(down, across, cell)
        return cell


def _brief(count: int) -> str:
    """In at most four letters, so that it fits a cell."""
    for unit, letter in ((1_000_000, "M"), (1000, "k")):
        if count >= max(10_000, 0.9995 * unit):
            return f"{count / unit:.{int(count < 9.95 * unit)}f}{letter}"
    return str(count or "")
