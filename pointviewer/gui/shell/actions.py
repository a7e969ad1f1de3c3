"""The commands as Qt actions: who handles each on which tab, and why one is disabled."""

import html
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QComboBox, QMainWindow, QMenu, QSizePolicy, QToolButton

from pointviewer.gui.shell import theme
from pointviewer.gui.shell.commands import MENUS, REMEMBERED, VIEWPORT_ONLY, Command, Menu
from pointviewer.gui.shell.dialogs import reporting
from pointviewer.gui.shell.jobs import Jobs
from pointviewer.gui.shell.settings import settings
from pointviewer.gui.shell.widgets import configured

# Says why a command cannot run now, or returns nothing.
Obstacle = Callable[[], str | None]
ANNOTATE, ALIGN = "Annotate", "Align"


@dataclass
class _Handler:
    run: Callable[[], object]
    obstacles: tuple[Obstacle, ...]


class Actions(QObject):
    """A Qt action for every command, in the menus of a window."""

    about_to_run = Signal(str)

    def __init__(self, window: QMainWindow, jobs: Jobs) -> None:
        super().__init__(window)
        self.tab = ANNOTATE
        self.submenus: dict[str, QMenu] = {}
        self._commands: dict[str, Command] = {}
        self._actions: dict[str, QAction] = {}
        self._groups: dict[str, QActionGroup] = {}
        self._handlers: dict[str, dict[str | None, _Handler]] = {}
        self._tools: dict[str, str] = {}
        self._obstacles: dict[str, str | None] = {}  # as the actions show them
        self._refresher = jobs.timer(0, self.refresh)
        for title, entries in MENUS.items():
            self._fill(window.menuBar().addMenu(title), entries)

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def bind(
        self, name: str, run: Callable[[], object], *obstacles: Obstacle, tab: str | None = None
    ) -> None:
        """Handle a command, or every choice of a group, on one tab or on all."""
        for command in (
            [name]
            if name in self._actions
            else [action.objectName() for action in self._groups[name].actions()]
        ):
            self._handlers.setdefault(command, {})[tab] = _Handler(run, obstacles)

    def choice(self, group: str) -> str:
        return self._groups[group].checkedAction().objectName().partition(":")[2]

    def switch_tab(self, tab: str) -> None:
        """Each tab keeps its own tool."""
        self._tools[self.tab], self.tab = self.choice("tool"), tab
        self[f"tool:{self._tools.get(tab, 'orbit')}"].setChecked(True)
        self.refresh()

    def show_tool(self, name: str, tab: str) -> None:
        """Marks it as that tab's tool, also while the other tab is in front."""
        self._tools[tab] = name
        if tab == self.tab:
            self[f"tool:{name}"].setChecked(True)

    def refresh_soon(self) -> None:
        self._refresher.start()

    def refresh(self) -> None:
        self._refresher.stop()
        for name, action in self._actions.items():
            command, obstacle = self._commands[name], self._obstacle(name)
            if self._obstacles.get(name, "") == obstacle:
                continue
            self._obstacles[name] = obstacle
            key = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            heading = f"<b>{command.text.rstrip('…')}</b>" + (f" ({html.escape(key)})" if key else "")
            action.setEnabled(not obstacle)
            action.setToolTip(
                f"{heading}<br>{command.tip}" + (f"<br><i>{html.escape(obstacle)}</i>" if obstacle else "")
            )

    def paint_icons(self) -> None:
        for name, command in self._commands.items():
            if command.icon:
                self._actions[name].setIcon(theme.icon(command.icon))

    def button(self, name: str, text: str | None = "") -> QToolButton:
        """A button with the command's own text, with another `text`, or with None for the icon alone."""
        button = configured(QToolButton(), focusPolicy=Qt.FocusPolicy.TabFocus)
        if text:
            self[name].setIconText(text)
        button.setDefaultAction(self[name])
        if text is not None:
            button.setProperty("framed", True)
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            button.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        return button

    def chooser(self, group: str) -> QComboBox:
        """A drop-down list that mirrors a group of choices."""
        choices, box = (
            self._groups[group].actions(),
            configured(QComboBox(), focusPolicy=Qt.FocusPolicy.TabFocus),
        )
        box.addItems([action.text() for action in choices])
        box.activated.connect(lambda place: choices[place].trigger())

        def mirror() -> None:
            for place, action in enumerate(choices):
                box.model().item(place).setEnabled(action.isEnabled())  # type: ignore[attr-defined]
                box.setItemData(place, action.toolTip(), Qt.ItemDataRole.ToolTipRole)
                if action.isChecked():
                    box.setCurrentIndex(place)
                    box.setToolTip(action.toolTip())

        for action in choices:
            action.changed.connect(mirror)
        return box

    def save_switches(self) -> None:
        for name, action in self._actions.items():
            if name.partition(":")[0] in REMEMBERED:
                settings().setValue(f"switches/{name}", action.isChecked())

    def _fill(self, menu: QMenu, entries: Menu) -> None:
        menu.setToolTipsVisible(True)
        for entry in entries:
            if entry is None:
                menu.addSeparator()
            elif isinstance(entry, tuple):
                self.submenus[entry[0]] = menu.addMenu(entry[0])
                self._fill(self.submenus[entry[0]], entry[1])
            else:
                menu.addAction(self._create(entry))

    def _create(self, command: Command) -> QAction:
        action = QAction(command.text, self)
        action.setObjectName(command.name)
        action.setShortcuts([QKeySequence(key) for key in command.keys.split()])
        if command.icon:
            action.setIcon(theme.swatch("transparent"))  # holds the place, so the layout does not jump
        if command.name in VIEWPORT_ONLY:
            action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        group, is_choice, _ = command.name.partition(":")
        if is_choice:
            self._groups[group] = self._groups.get(group) or QActionGroup(self)
            self._groups[group].addAction(action)
        if command.checked is not None:
            action.setCheckable(True)
            action.setIconVisibleInMenu(False)  # an icon would take the place of the check mark
            remembered = (
                settings().value(f"switches/{command.name}", command.checked, bool)
                if group in REMEMBERED
                else None
            )
            action.setChecked(bool(command.checked if remembered is None else remembered))
        action.triggered.connect(partial(self._run, command.name))
        self._commands[command.name], self._actions[command.name] = command, action
        return action

    def _handler(self, name: str) -> _Handler | None:
        handlers = self._handlers[name]
        return handlers.get(self.tab) or handlers.get(None)

    def _obstacle(self, name: str) -> str | None:
        if handler := self._handler(name):
            return next(filter(None, (obstacle() for obstacle in handler.obstacles)), None)
        return f"This works on the {next(iter(self._handlers[name]))} tab."

    def _run(self, name: str, _checked: bool = False) -> None:
        self.about_to_run.emit(name)
        if (handler := self._handler(name)) and not self._obstacle(name):
            with reporting():
                handler.run()
        self.refresh()
