"""The main window: two tabs, the menus and the status bar."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize
from PySide6.QtGui import QCloseEvent, QShowEvent
from PySide6.QtWidgets import QMainWindow, QTabWidget

from pointviewer.gui.align.tab import AlignTab
from pointviewer.gui.annotate.editor import ASSIST, GROUND
from pointviewer.gui.annotate.folder import SURVEY
from pointviewer.gui.annotate.motion import MOTION
from pointviewer.gui.annotate.opening import choose_cloud
from pointviewer.gui.annotate.tab import AnnotateTab
from pointviewer.gui.panels.training import TRAIN
from pointviewer.gui.shell import dialogs, theme
from pointviewer.gui.shell.actions import ALIGN, ANNOTATE, Actions
from pointviewer.gui.shell.dialogs import plain_label, reporting
from pointviewer.gui.shell.help import show_about, show_keys
from pointviewer.gui.shell.jobs import JobBar, Jobs
from pointviewer.gui.shell.settings import recent_paths, settings
from pointviewer.gui.shell.view_commands import ViewCommands
from pointviewer.gui.shell.widgets import AfterFirstPaint, FileDrops, timer, yielding
from pointviewer.survey.stored import SUFFIX

_MESSAGE_MILLISECONDS = 12_000


class MainWindow(QMainWindow):
    """Holds the Annotate and Align tabs, and the jobs of both."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("main")
        self.jobs = Jobs(self)
        self.commands = actions = Actions(self, self.jobs)
        theme.apply_theme(actions["light"].isChecked())
        self.annotate = AnnotateTab(actions, self.jobs, self.open)
        self.editor = self.annotate.editor
        self.align = AlignTab(self.editor, self.annotate.opening)
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.addTab(self.annotate, ANNOTATE)
        self.tabs.addTab(self.align, ALIGN)
        self.setCentralWidget(self.tabs)
        self._view = ViewCommands(
            actions, {ANNOTATE: self.annotate.viewport, ALIGN: self.align.viewport}, self._restyle
        )
        self.annotate.viewport.must_wait = self.align.viewport.must_wait = lambda: self.jobs.waiting
        self.jobs.is_dragging = lambda: self.annotate.pointer.is_down or self.align.tools.pointer.is_down
        self._add_status_bar()
        self._bind_commands()
        FileDrops(self, self._drop)
        self.tabs.currentChanged.connect(self._switch_tab)
        self.editor.wants_front.connect(lambda: self.tabs.setCurrentWidget(self.annotate))
        for signal in (self.editor.opened, self.editor.edited, self.editor.restyled):
            signal.connect(self._describe_document)
        for signal in (self.align.editor.changed, self.tabs.currentChanged):
            signal.connect(self._show_title)
        self.resize(QSize(1280, 800).boundedTo(self.screen().availableSize() - QSize(0, 40)))  # a title bar
        self.restoreGeometry(settings().value("geometry", QByteArray()))  # type: ignore[arg-type]
        self._view.apply_appearance()
        self._restyle()
        self._describe_document()
        actions.refresh()
        AfterFirstPaint(self, actions.paint_icons)

    def open(self, path: Path) -> None:
        if path.suffix.lower() != SUFFIX:
            return self.annotate.opening.open(path)
        self.tabs.setCurrentWidget(self.align)
        self.align.scans.open([path])

    def showEvent(self, event: QShowEvent) -> None:
        # Docks take their sizes as shares of the tab, so the tab must have its own first.
        if not event.spontaneous():
            self.annotate.restore_layout(settings().value("layout"))

    def closeEvent(self, event: QCloseEvent) -> None:
        event.ignore()
        if self.jobs.waiting:
            return
        with reporting():
            self.annotate.pointer.interrupt()
            if self.jobs.active(TRAIN):
                dialogs.ask(
                    "A model is training. Stop it and quit?",
                    "Resume goes on with it next time.",
                    ["Quit", dialogs.CANCEL],
                )
            self.annotate.saving.ask_before_leaving()
            self.align.scans.ask_before_leaving()
            self.jobs.shut_down()
            self.align.editor.document.close()
            if self.editor.is_open:
                self.editor.project.close(*self.editor.project.open_scans)
            settings().setValue("geometry", self.saveGeometry())
            settings().setValue("layout", self.annotate.saveState())
            self.commands.save_switches()
            event.accept()

    def _add_status_bar(self) -> None:
        self.summary, self.readout = plain_label(wrap=False), plain_label(wrap=False)
        self.message = yielding(plain_label())
        progress = JobBar().follow(self.jobs, TRAIN, SURVEY, ASSIST, GROUND, MOTION)
        progress.setObjectName("job")
        self.statusBar().addPermanentWidget(self.summary)
        self.statusBar().addPermanentWidget(self.message, 1)
        self.statusBar().addPermanentWidget(self.readout)
        self.statusBar().addPermanentWidget(progress)
        self._expiry = timer(self, _MESSAGE_MILLISECONDS, self.message.clear)
        self.editor.said.connect(self.message.setText)
        self.editor.said.connect(lambda _: self._expiry.start())
        self.editor.opened.connect(self.message.clear)
        self.tabs.currentChanged.connect(self.message.clear)
        self.annotate.hovered.connect(self.readout.setText)

    def _bind_commands(self) -> None:
        bind = self.commands.bind
        bind("open", lambda: self.open(choose_cloud()), tab=ANNOTATE)
        bind("open_folder", lambda: self.open(dialogs.choose_folder("Open Folder")))
        bind("quit", self.close)
        bind("reset_layout", self.annotate.restore_layout)
        bind("light", self._switch_theme)
        for sample in self.commands.submenus["Samples"].actions():
            if name := sample.objectName():
                bind(name, partial(self._open_sample, name.removeprefix("sample_")))
        bind("keys", partial(show_keys, self))
        bind("about", show_about)
        self.commands.submenus["Open Recent"].aboutToShow.connect(self._list_recent)

    def _list_recent(self) -> None:
        menu = self.commands.submenus["Open Recent"]
        menu.clear()
        for path in recent_paths():
            menu.addAction(str(path).replace("&", "&&"), reporting()(partial(self.open, path)))
        if menu.isEmpty():
            menu.addAction("Nothing has been opened yet").setEnabled(False)

    def _open_sample(self, name: str) -> None:
        from pointviewer.samples.files import kept_sample

        paths = self.jobs.wait("Making the sample", lambda _: kept_sample(name), cancelable=False)
        if name == "room":
            self.tabs.setCurrentWidget(self.align)
            self.align.scans.open_pair(paths)
        elif name == "site":
            self.tabs.setCurrentWidget(self.align)
            self.align.scans.open([paths[0].parent])
        else:
            self.open(paths[0] if name in ("airplane", "street") else paths[0].parent)
        if name == "street":
            self.annotate.toolbox.use("object")

    def _drop(self, paths: list[Path]) -> None:
        if self.commands.tab == ALIGN:
            self.align.scans.open_dropped(paths)
        else:
            self.open(paths[0])

    def _switch_tab(self, place: int) -> None:
        self.annotate.pointer.interrupt()
        self.annotate.player.pause()
        self.commands.switch_tab(self.tabs.tabText(place))
        self.summary.setVisible(self.commands.tab == ANNOTATE)

    def _switch_theme(self) -> None:
        theme.apply_theme(self.commands["light"].isChecked())
        self.commands.paint_icons()
        self._view.apply_appearance()

    def _restyle(self) -> None:
        self.annotate.display.framing.orient()
        self.align.editor.mirror()
        if self.editor.is_open:
            self.editor.restyled.emit()

    def _show_title(self) -> None:
        """Of what the tab in front holds."""
        site, name = self.align.editor.document, ""
        if self.commands.tab == ALIGN and self.align.editor.is_open:
            name = site.title + " *" * (site.unsaved and not site.is_casual)
        elif self.commands.tab == ANNOTATE and self.editor.is_open:
            name = self.editor.document.cloud.name + " *" * self.editor.unsaved
        self.setWindowTitle(f"{name.replace('[*]', '[*][*]')} - PointViewer" if name else "PointViewer")

    def _describe_document(self) -> None:
        self._show_title()
        if not self.editor.is_open:
            return
        document = self.editor.document
        gaps = len(document.cloud) - len(document.index)
        facts = [
            f"{len(document.cloud):,} points" + f" ({gaps:,} not finite)" * bool(gaps),
            document.scan.status,
        ]
        facts += ["clipped"] * (document.clip is not None) + ["leveled"] * (document.floor is not None)
        self.summary.setText(", ".join(facts) + "   ")
        columns = document.cloud.source.columns if document.cloud.source else []
        self.summary.setToolTip(dialogs.plain_tooltip("\n".join(f"{name}: {role}" for name, role in columns)))
