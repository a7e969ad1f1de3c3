"""The list of scans, and what the tab's lists share."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QSizePolicy,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from pointviewer.gui.align.editor import SiteEditor
from pointviewer.gui.shell import theme
from pointviewer.gui.shell.dialogs import plain_label, plain_tooltip
from pointviewer.gui.shell.widgets import column, configured, row, yielding
from pointviewer.survey import wording


class RowList(QTreeWidget):
    """Rows of texts, of which several can be chosen. One column takes the spare room."""

    def __init__(self, headings: list[str], wide: int) -> None:
        super().__init__()
        configured(
            self,
            headerLabels=headings,
            rootIsDecorated=False,
            uniformRowHeights=True,
            selectionMode=QAbstractItemView.SelectionMode.ExtendedSelection,
            textElideMode=Qt.TextElideMode.ElideMiddle,
            minimumHeight=90,
        )
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        configured(self.header(), stretchLastSection=False, minimumSectionSize=20)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(wide, QHeaderView.ResizeMode.Stretch)

    def chosen_rows(self) -> list[int]:
        return sorted(map(self.indexOfTopLevelItem, self.selectedItems()))

    def fill(
        self, rows: Sequence[list[str]], colors: Sequence[str], chosen: Sequence[int]
    ) -> list[QTreeWidgetItem]:
        """In place, so that the list stays scrolled as it was."""
        with QSignalBlocker(self):
            while self.topLevelItemCount() > len(rows):
                self.takeTopLevelItem(len(rows))
            items = [self.topLevelItem(place) or QTreeWidgetItem(self) for place in range(len(rows))]
            is_new_choice = self.chosen_rows() != list(chosen)
            for place, (item, texts, color) in enumerate(zip(items, rows, colors, strict=True)):
                if item.data(0, Qt.ItemDataRole.UserRole) != color:
                    item.setData(0, Qt.ItemDataRole.UserRole, color)
                    item.setIcon(0, theme.swatch(color))
                for cell, text in enumerate(texts):
                    item.setText(cell, text)
                if is_new_choice:
                    item.setSelected(place in chosen)
            if is_new_choice and chosen:
                self.scrollToItem(items[chosen[0]])
        return items


class ScanList(QWidget):
    """A site's name and its scans."""

    def __init__(self, editor: SiteEditor) -> None:
        super().__init__()
        self._editor, button = editor, editor.actions.button
        self.name, self.list = yielding(plain_label()), RowList(["No.", "Scan", "Held by"], 1)
        self.list.itemSelectionChanged.connect(lambda: editor.choose(self.list.chosen_rows()))
        self._fix = button("fix_scans")
        heading = row(self.name, button("save", None), button("close_site", None), stretch=self.name)
        buttons = row(
            self._fix,
            button("isolate_scans", "Show Alone"),
            button("add_scans", None),
            button("remove_scans", None),
            stretch=self._fix,
        )
        layout = column(self, heading, self.list, buttons)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setStretch(1, 1)
        editor.changed.connect(self._mirror)

    def _mirror(self) -> None:
        editor, survey = self._editor, self._editor.survey
        if not survey.is_site:
            return
        self.name.setText(f"{editor.document.title}{' *' * editor.document.unsaved}   {len(survey)} scans")
        self.name.setToolTip(plain_tooltip(str(editor.document.path)))
        scans = range(len(survey))
        rows = [[str(scan), survey.members[scan].name, wording.scan_state(survey, scan)] for scan in scans]
        for scan, item in enumerate(self.list.fill(rows, [*map(wording.scan_color, scans)], editor.chosen)):
            member = survey.members[scan]
            motion = "Moved {}, turned {}".format(*wording.motion_cells(survey, scan))
            size = f"{len(member.mesh.faces):,} faces" if member.mesh else f"{len(member.cloud):,} points"
            item.setToolTip(1, plain_tooltip(f"{member.name}\n{size}\n{motion}"))
        is_fixed = editor.chosen and survey.fixed >= {*editor.chosen}
        editor.actions["fix_scans"].setIconText("Free" if is_fixed else "Fix in Place")
