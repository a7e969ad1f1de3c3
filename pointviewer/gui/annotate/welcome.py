"""What the Annotate tab shows before a cloud is open."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QListWidget, QListWidgetItem, QWidget

from pointviewer import formats
from pointviewer.gui.shell.actions import Actions
from pointviewer.gui.shell.dialogs import plain_label, plain_tooltip, reporting
from pointviewer.gui.shell.settings import recent_paths
from pointviewer.gui.shell.widgets import column, configured, hint, row


class Welcome(QWidget):
    """Ways to open a cloud, the samples, and recent files."""

    def __init__(self, actions: Actions, open_path: Callable[[Path], None]) -> None:
        super().__init__()
        heading = plain_label("Drop a point cloud or a folder here")
        heading.setObjectName("heading")
        card = QWidget(maximumWidth=520)
        layout = column(
            card,
            heading,
            hint("  ".join(formats.READ_SUFFIXES)),
            row(actions.button("open"), actions.button("open_folder")),
            hint("No data at hand? Try a sample:"),
            row(
                actions.button("sample_fleet", "Label Airplanes"),
                actions.button("sample_tiles", "Classify Tiles"),
            ),
            row(
                actions.button("sample_drive", "Label a Drive"), actions.button("sample_site", "Align a Site")
            ),
        )
        layout.setSpacing(10)
        if paths := recent_paths()[:6]:
            recent = configured(
                QListWidget(),
                horizontalScrollBarPolicy=Qt.ScrollBarPolicy.ScrollBarAlwaysOff,
                maximumHeight=150,
            )
            for path in paths:
                QListWidgetItem(f"{path.name}   ({path.parent.name})", recent).setToolTip(
                    plain_tooltip(str(path))
                )
            recent.clicked.connect(reporting()(lambda place: open_path(paths[place.row()])))
            layout.addWidget(hint("Recent"))
            layout.addWidget(recent)
        layout.insertStretch(0, 2)
        layout.addStretch(3)
        QHBoxLayout(self).addWidget(card)
