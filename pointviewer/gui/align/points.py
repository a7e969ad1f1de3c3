"""The table of picked pairs and control points, with their residuals."""

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt
from PySide6.QtGui import QGuiApplication, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from pointviewer.errors import PointViewerError
from pointviewer.gui.align.display import AlignDisplay
from pointviewer.gui.align.editor import SiteEditor
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.widgets import column, configured, hint, row, yielding
from pointviewer.survey import control, wording
from pointviewer.survey.state import ControlPoint

NAME, SCAN, X, TWIN_SCAN, TWIN_X, RESIDUALS = 0, 1, 2, 5, 6, 9
_HEADINGS = ["Name", "Scan", *"XYZ", "Twin on", *"XYZ", "dX", "dY", "dZ", "Residual"]
_ROW_HEIGHT, _MAX_ROWS = 22, 5


class PointsPanel(QWidget):
    """While pairs are picked, it has only those of the two scans."""

    def __init__(self, editor: SiteEditor, display: AlignDisplay) -> None:
        super().__init__()
        self._editor, self._display, button = editor, display, editor.actions.button
        self._rows: list[int] = []
        self.table, self.summary = QTableWidget(0, len(_HEADINGS)), yielding(hint())
        self.table.setHorizontalHeaderLabels(_HEADINGS)
        configured(self.table.horizontalHeader(), minimumSectionSize=60, stretchLastSection=True)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        configured(
            self.table.verticalHeader(),
            visible=False,
            minimumSectionSize=_ROW_HEIGHT,
            defaultSectionSize=_ROW_HEIGHT,
        )
        self.table.itemChanged.connect(self._take_typed)
        self.table.itemSelectionChanged.connect(editor.actions.refresh_soon)
        self.table.installEventFilter(self)
        self._for_pairs, self._for_control = button("pairs_alone"), button("onto_control")
        buttons = (
            button("add_point", "Add Row"),
            button("remove_points", "Remove"),
            self._for_pairs,
            self._for_control,
        )
        column(self, row(self.summary, *buttons, stretch=self.summary), self.table)
        editor.bind("add_point", self._add)
        editor.bind(
            "remove_points",
            self._remove,
            lambda: None if self.table.selectedItems() else "Choose rows of the table first.",
        )
        editor.bind("load_control", self._load)
        editor.changed.connect(self._mirror)
        self.hide()

    def chosen_row(self) -> int | None:
        return next((self._rows[item.row()] for item in self.table.selectedItems()), None)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """What is typed into the table is no command, and what is pasted goes into its cell."""
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.KeyPress
            and event.matches(QKeySequence.StandardKey.Paste)
        ):
            if (item := self.table.currentItem()) and item.column() < RESIDUALS:
                item.setText(QGuiApplication.clipboard().text())
            return True
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.ShortcutOverride
            and event.text()
            and event.text().isprintable()
        ):
            event.setAccepted(not event.modifiers() & Qt.KeyboardModifier.ControlModifier)
        return False

    def _mirror(self) -> None:
        survey, pair = self._editor.survey, self._display.picking
        count = len(self._rows)
        # Once two scans are linked, their pairs have done their work.
        self._rows = (
            control.rows_between(survey, *pair)
            if pair
            else [
                place
                for place, point in enumerate(survey.points)
                if point.twin_scan is None
                or not survey.link_between(point.scan, point.twin_scan)
                or (survey.is_site and self._editor.chosen == sorted([point.scan, point.twin_scan]))
            ]
        )
        offsets = control.residuals(survey)[self._rows]
        if pair:
            offsets = control.residuals_alone(survey, *pair)
        points = [survey.points[place] for place in self._rows]
        with QSignalBlocker(self.table):
            self.table.setRowCount(len(points))
            for place, (point, offset) in enumerate(zip(points, offsets, strict=True)):
                for cell, text in enumerate([*self._texts(point), *wording.residual_cells(survey, offset)]):
                    if not (item := self.table.item(place, cell)):
                        self.table.setItem(place, cell, item := QTableWidgetItem())
                        item.setTextAlignment(
                            Qt.AlignmentFlag.AlignVCenter
                            | (Qt.AlignmentFlag.AlignRight if cell else Qt.AlignmentFlag.AlignLeft)
                        )
                        if cell >= RESIDUALS:
                            item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                    item.setText(text)
        # Of one height while picking, so that the scans do not move between two clicks.
        height = self.table.horizontalHeader().sizeHint().height() + 8
        self.table.setFixedHeight(height + _ROW_HEIGHT * (_MAX_ROWS if len(points) > 4 and not pair else 4))
        if len(points) > count:
            self.table.scrollToBottom()
        rms = control.rms(offsets)
        under = "the pose from these pairs alone" if pair else "the present poses"
        self.summary.setText(
            "" if rms is None else f"Residuals under {under}: {survey.members.length_text(rms)} (RMS)"
        )
        self._for_pairs.setVisible(bool(pair) or any(point.twin_scan is not None for point in points))
        self._for_control.setVisible(any(point.twin_scan is None for point in points))
        self.setVisible(
            bool(points or pair)
            or (self._editor.is_open and self._editor.actions.choice("tool") == "control")
        )

    def _texts(self, point: ControlPoint) -> list[str]:
        survey = self._editor.survey
        return [
            point.name,
            str(point.scan),
            *control.coordinate_texts(survey, point.scan, point.point),
            "survey" if point.twin_scan is None else str(point.twin_scan),
            *control.coordinate_texts(survey, point.twin_scan, point.twin),
        ]

    def _take_typed(self, item: QTableWidgetItem) -> None:
        survey, place, cell, text = self._editor.survey, self._rows[item.row()], item.column(), item.text()
        point = survey.points[place]
        try:
            if cell == NAME:
                point = point._replace(name=text.strip() or point.name)
            elif cell in (SCAN, TWIN_SCAN):
                point = control.with_typed_scan(survey, point, text, cell == TWIN_SCAN)
            elif cell < TWIN_SCAN:
                point = point._replace(point=control.typed(point.point, cell - X, text))
            else:
                point = point._replace(twin=control.typed(point.twin, cell - TWIN_X, text))
        except PointViewerError as refusal:
            self._mirror()
            return self._editor.said.emit(str(refusal))
        self._editor.do("Type a Point", control.with_point(survey, place, point))

    def _add(self) -> None:
        editor, survey = self._editor, self._editor.survey
        wants_pair = (
            editor.pair
            and editor.actions.choice("tool") != "control"
            and not any(point.twin_scan is None for point in survey.points)
        )
        scans = self._display.picking or (editor.pair if wants_pair else None) or (self._usual_scan(),)
        editor.actions["pick_pairs"].setChecked(len(scans) == 2)
        editor.do(
            "Add a Point", control.with_point(survey, len(survey.points), control.new_point(survey, *scans))
        )
        self.table.setCurrentCell(len(self._rows) - 1, X)
        self.table.setFocus()

    def _remove(self) -> None:
        rows = [self._rows[item.row()] for item in self.table.selectedItems()]
        self.table.clearSelection()
        self._editor.do("Remove Points", control.without_points(self._editor.survey, rows))

    def _load(self) -> None:
        path = dialogs.choose_file("Load Control Points", ["Text (*.csv *.txt)", "All files (*)"])
        self._editor.do(
            "Load Control Points", control.with_listed(self._editor.survey, path, self._usual_scan())
        )
        self._editor.actions["tool:control"].trigger()
        self._editor.said.emit("Choose a row, and click its point on a scan.")

    def _usual_scan(self) -> int:
        return next(iter(self._editor.chosen), 0)
