"""The dark and the light look, and icons to match."""

from dataclasses import dataclass
from functools import cache

import pyqtgraph as pg
import qdarkstyle
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QApplication

# After Okabe and Ito, then Tol: apart for the common kinds of color blindness.
SAFE_COLORS = (
    "#56b4e9",
    "#d55e00",
    "#009e73",
    "#f0e442",
    "#cc79a7",
    "#0072b2",
    "#e69f00",
    "#aa4499",
    "#999933",
)


@dataclass(frozen=True)
class Theme:
    """The colors of the dark or the light window."""

    palette: type
    backdrop: str  # behind the points
    dim: str  # points that do not matter now
    ink: str
    faint: str
    frame: str
    disabled: str


DARK = Theme(qdarkstyle.DarkPalette, "#13181e", "#4a525c", "#dfe1e2", "#8b98a5", "#455364", "#5d6b7a")
LIGHT = Theme(qdarkstyle.LightPalette, "#ffffff", "#d3d7dc", "#19232d", "#66727e", "#c0c4c8", "#aab0b6")
current = DARK

_REFINEMENTS = """
QToolButton[framed="true"] {{ border: 1px solid {frame}; border-radius: 4px; padding: 3px 6px; }}
QToolButton:disabled {{ background: transparent; }}
QTabBar::tab:top {{ padding: 4px 18px; }}
QListView::item:selected, QTableView::item:selected, QTreeView::item:selected:!active {{
    background: #346792; color: white;
}}
QToolButton:checked {{ background: #3d7bb8; }}
QToolButton:checked:disabled {{ background: transparent; }}
QToolButton#primary:enabled {{ background: #3d7bb8; color: white; font-weight: bold; }}
QToolButton#primary:hover:enabled {{ background: #4a8fd3; }}
QToolBar, QToolBar QLabel, QToolBar QSlider,
QToolBar QToolButton:!checked:!hover {{ background: transparent; }}
QToolBar {{ border: none; spacing: 3px; }}
QToolBar#options {{ min-height: 32px; max-height: 32px; padding: 0 6px; }}
QToolBar QLabel {{ font-weight: normal; }}
QStatusBar QWidget#job {{ background: transparent; }}
QComboBox {{ padding-left: 6px; min-height: 18px; }}
QComboBox::item:checked {{ height: 22px; }}
QComboBox::indicator {{ width: 0; image: none; }}
QPushButton {{ padding: 4px 12px; }}
QScrollArea, QTabWidget::pane {{ border: none; padding: 0; }}
QLabel#hint {{ color: {faint}; }}
QLabel#heading {{ font-size: 20pt; }}
"""


def apply_theme(light: bool) -> None:
    global current
    current = LIGHT if light else DARK
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    sheet = qdarkstyle.load_stylesheet(qt_api="pyside6", palette=current.palette) + _REFINEMENTS.format(
        **vars(current)
    )
    if sheet != application.styleSheet():
        application.setStyleSheet(sheet)
    pg.setConfigOptions(background=(0, 0, 0, 0), foreground="#7d8995", antialias=True)


def icon(name: str, color: str | None = None) -> QIcon:
    return _drawn_icon(name, color or current.ink, current.disabled)


@cache
def _drawn_icon(name: str, color: str, disabled_color: str) -> QIcon:
    """As pixmaps: qtawesome's own icons paint in Python, and so wait for every busy worker."""
    import qtawesome  # its fonts take a while to load, so they wait until the window is up

    glyph, drawn = qtawesome.icon(f"mdi6.{name}", color=color, color_disabled=disabled_color), QIcon()
    for size in (16, 20, 40):
        for mode in (QIcon.Mode.Normal, QIcon.Mode.Disabled):
            drawn.addPixmap(glyph.pixmap(size, mode), mode)
    return drawn


def swatch(color: str) -> QIcon:
    square = QPixmap(28, 28)
    square.fill(QColor(color))
    same_when_selected = QIcon(square)
    same_when_selected.addPixmap(square, QIcon.Mode.Selected)
    return same_when_selected
