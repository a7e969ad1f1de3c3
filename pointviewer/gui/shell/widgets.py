"""Small pieces of layout that several panels use."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QDropEvent, QValidator
from PySide6.QtWidgets import (
    QComboBox,
    QDoubleSpinBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from pointviewer.gui.shell.dialogs import plain_label, reporting

Widget = TypeVar("Widget", bound=QObject)


def configured(widget: Widget, **properties: object) -> Widget:
    """Sets inherited Qt properties, which the type stubs of the constructors leave out."""
    for name, value in properties.items():
        getattr(widget, f"set{name[0].upper()}{name[1:]}")(value)
    return widget


def row(*widgets: QWidget, stretch: QWidget | None = None) -> QHBoxLayout:
    layout = QHBoxLayout()
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget, int(widget is stretch))
    return layout


def column(parent: QWidget, *parts: QWidget | QLayout) -> QVBoxLayout:
    layout = QVBoxLayout(parent)
    layout.setContentsMargins(6, 6, 6, 6)
    layout.setSpacing(5)
    for part in parts:
        layout.addWidget(part) if isinstance(part, QWidget) else layout.addLayout(part)
    return layout


def scrolling(content: QWidget) -> QScrollArea:
    """So that a panel scrolls in a small window instead of being cut off."""
    area = configured(
        QScrollArea(widgetResizable=True), horizontalScrollBarPolicy=Qt.ScrollBarPolicy.ScrollBarAlwaysOff
    )
    area.setWidget(content)
    area.setMinimumSize(300, 32)
    return area


def hint(text: str = "") -> QLabel:
    label = plain_label(text)
    label.setObjectName("hint")
    return label


def yielding(label: QLabel) -> QLabel:
    """One line that is cut off where room is short, instead of widening what holds it."""
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return configured(label, wordWrap=False)


def timer(parent: QObject, milliseconds: int, work: Callable[[], object]) -> QTimer:
    """Does the work once, so long after it was last started."""
    made = QTimer(parent, singleShot=True, interval=milliseconds)
    made.timeout.connect(work)
    return made


def drop_down(tip: str, letters: int = 8) -> QComboBox:
    """One whose width does not depend on the names in it."""
    box = configured(
        QComboBox(minimumContentsLength=letters), toolTip=tip, focusPolicy=Qt.FocusPolicy.TabFocus
    )
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box


class LengthBox(QDoubleSpinBox):
    """Takes a decimal point or a decimal comma, in any locale, and shows no needless zeros."""

    def textFromValue(self, value: float) -> str:
        return f"{value:g}"

    def valueFromText(self, text: str) -> float:
        return super().valueFromText(text.replace(",", "."))

    def validate(self, text: str, place: int) -> tuple[QValidator.State, str, int]:
        return super().validate(text.replace(",", "."), place)


class AfterFirstPaint(QObject):
    """Puts slow work off until a widget is seen. A dock behind another's tab is shown, but not painted."""

    def __init__(self, widget: QWidget, work: Callable[[], object]) -> None:
        super().__init__(widget)
        self._work = work
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Paint:
            watched.removeEventFilter(self)
            QTimer.singleShot(1, self, self._work)
        return False


class FileDrops(QObject):
    """Lets a widget take files dragged onto it."""

    def __init__(self, widget: QWidget, take: Callable[[list[Path]], object]) -> None:
        super().__init__(widget)
        self._take = take
        widget.setAcceptDrops(True)
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QDropEvent):
            return False
        if paths := [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]:
            event.acceptProposedAction()
            if event.type() == QEvent.Type.Drop:
                # Later, or a question about unsaved work would freeze the program that the file came from.
                QTimer.singleShot(0, self, reporting()(lambda: self._take(paths)))
        return True
