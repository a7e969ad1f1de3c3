"""The Annotate tab: puts the viewport, the toolbars and the docks together around one Editor."""

from collections.abc import Callable
from contextlib import nullcontext
from copy import deepcopy
from pathlib import Path

from PySide6.QtCore import QByteArray, QMargins, QSize, Qt, Signal
from PySide6.QtGui import QKeySequence, QResizeEvent, QShortcut
from PySide6.QtWidgets import (
    QDockWidget,
    QMainWindow,
    QSizePolicy,
    QStackedWidget,
    QTabWidget,
    QToolBar,
    QWidget,
)

from pointviewer.formats.reading import cloud_path
from pointviewer.gui.annotate.classes import ClassCommands
from pointviewer.gui.annotate.display import Display
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.exporting import Exporting
from pointviewer.gui.annotate.folder import Folder
from pointviewer.gui.annotate.folder_work import FolderWork
from pointviewer.gui.annotate.ground import GroundCommands
from pointviewer.gui.annotate.models import Models
from pointviewer.gui.annotate.motion import MotionCommands
from pointviewer.gui.annotate.objects import ObjectCommands
from pointviewer.gui.annotate.opening import Opening
from pointviewer.gui.annotate.player import Player
from pointviewer.gui.annotate.predicting import Predicting
from pointviewer.gui.annotate.reminders import Reminders
from pointviewer.gui.annotate.saving import Saving
from pointviewer.gui.annotate.sequence_work import SequenceWork
from pointviewer.gui.annotate.tracks import TrackCommands
from pointviewer.gui.annotate.welcome import Welcome
from pointviewer.gui.panels.clipping import ClippingPanel
from pointviewer.gui.panels.files import FilesPanel
from pointviewer.gui.panels.objects import ObjectsPanel
from pointviewer.gui.panels.parts import PartsPanel
from pointviewer.gui.panels.segmentation import SegmentationPanel
from pointviewer.gui.panels.timeline import TimelineBar
from pointviewer.gui.panels.training import TrainingPanel
from pointviewer.gui.shell.actions import Actions
from pointviewer.gui.shell.commands import VIEWPORT_ONLY
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.shell.jobs import Jobs
from pointviewer.gui.shell.settings import remember_path
from pointviewer.gui.shell.widgets import column, configured, scrolling
from pointviewer.gui.tools.object_tool import ObjectTool
from pointviewer.gui.tools.options_bar import OptionsBar
from pointviewer.gui.tools.rule_tool import RuleTool
from pointviewer.gui.tools.shape_tool import ShapeTool
from pointviewer.gui.tools.smart_fix import SmartFix
from pointviewer.gui.tools.toolbox import Toolbox
from pointviewer.gui.tools.viewing import ViewingTools
from pointviewer.gui.viewport.pointer import Pointer
from pointviewer.gui.viewport.view import Hit, Viewport
from pointviewer.labeling.document import Document
from pointviewer.labeling.measuring import point_summary
from pointviewer.project.copied_steps import copy_steps
from pointviewer.project.settings import ReadOptions

_LEFT, _RIGHT = Qt.DockWidgetArea.LeftDockWidgetArea, Qt.DockWidgetArea.RightDockWidgetArea
_LEAST_CLASSES_HEIGHT, _SCORES_HEIGHT = 190, 300
_TOOLBAR = (
    ("open", "open_folder", "save", "undo", "redo"),
    (
        "tool:orbit",
        "tool:brush",
        "tool:lasso",
        "tool:box",
        "tool:shape",
        "tool:object",
        "tool:rule",
        "tool:fix",
        "tool:pick",
    ),
    ("tool:profile", "tool:measure", "fit", "orthographic"),
)


class AnnotateTab(QMainWindow):
    """A main window of its own, so that it can have docks."""

    hovered = Signal(str)

    def __init__(self, actions: Actions, jobs: Jobs, open_path: Callable[[Path], None]) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self.viewport = Viewport()
        self.pointer = Pointer(self.viewport)
        self.editor = editor = Editor(actions, jobs)
        self.folder = Folder(jobs)
        for signal in (editor.opened, editor.edited):
            signal.connect(self.folder.note_edits)
        self.display = Display(editor, self.viewport)
        self.saving = Saving(editor, self._show_saved, self._show_again)
        self.exporting = Exporting(editor)
        self.player = Player(editor, self.viewport)
        self.opening = Opening(editor, self.folder, self.saving, self.player, self.viewport)
        self.models = Models(editor, self.folder)
        self.toolbox = Toolbox(editor, self.pointer)
        self.display.folder_started.connect(self.toolbox.start_folder)
        self.shape_tool = ShapeTool(editor, self.toolbox)
        self.toolbox.tools |= {"shape": self.shape_tool, "fix": SmartFix(editor, self.models, self.viewport)}
        self.toolbox.tools["object"] = self.object_tool = ObjectTool(editor, self.toolbox)
        editor.bind("tool:fix", lambda: self.toolbox.use("fix"), editor.no_points, self.models.missing)
        self.viewing = ViewingTools(editor, self.display, self.toolbox, self.pointer)
        self.toolbox.tools["rule"] = self.rule_tool = RuleTool(editor, self.toolbox, self)
        self._ground, self.reminders = GroundCommands(editor), Reminders(editor, self.viewport)
        self._predicting = Predicting(editor, self.models, self.display)
        self.object_commands = ObjectCommands(editor, self.display, self.toolbox, self.exporting)
        self.tracks = TrackCommands(editor, self.player, self.object_commands)
        self._motion = MotionCommands(editor, self.player)
        self._sequence_work = SequenceWork(editor, self.player, self.tracks, self.saving)

        self._pages = QStackedWidget()
        self._pages.addWidget(Welcome(actions, open_path))
        self._pages.addWidget(self.viewport)
        self.timeline = TimelineBar(editor, self.folder, self.player, self.tracks)
        self.setCentralWidget(middle := QWidget())
        configured(
            column(middle, self._pages, self.timeline), spacing=0, contentsMargins=QMargins()
        ).setStretch(0, 1)
        self._add_toolbars(actions)
        self._add_docks(actions)
        self._first_layout = self.saveState()
        for key, name in ((Qt.Key.Key_Up, "previous"), (Qt.Key.Key_Down, "next")):
            QShortcut(
                QKeySequence(key),
                self.viewport,
                actions[name].trigger,
                context=Qt.ShortcutContext.WidgetShortcut,
            )
        editor.opened.connect(self._show_viewport)
        editor.wants_keys.connect(self.viewport.setFocus)
        self._hit: Hit | None = None
        self.pointer.hovered.connect(self._read_out)
        editor.edited.connect(lambda: self._read_out(self._hit))

    def restore_layout(self, layout: QByteArray | None = None) -> None:
        if layout is None or not self.restoreState(layout):
            self.restoreState(self._first_layout)
            self.resizeDocks(
                [self.docks["Files"], self.docks["Parts"]], [215, 310], Qt.Orientation.Horizontal
            )
            self.resizeDocks(
                [self.docks["Parts"], self.docks["Segmentation"]], [230, 400], Qt.Orientation.Vertical
            )
        self._show_objects(self.editor.is_open and bool(self.editor.document.objects.by_key))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._make_room_for_classes()

    def _add_toolbars(self, actions: Actions) -> None:
        bar = configured(QToolBar("Tools", movable=False), objectName="tools")
        for group in _TOOLBAR:
            bar.addActions([actions[name] for name in group])
            bar.addSeparator()
        segment = actions.button("segment")
        segment.setObjectName("primary")
        spacer = QWidget(styleSheet="background: transparent")
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.view_chooser = actions.chooser("view")
        predicting = (segment, actions.button("spread"), actions.button("accept"))
        for widget in (
            *predicting,
            spacer,
            plain_label("View"),
            self.view_chooser,
            plain_label("Color"),
            self.display.coloring,
        ):
            bar.addWidget(widget)
        options = OptionsBar(self.editor, self.toolbox, self.shape_tool, self.object_tool)
        self.display.offer_opacity(options)
        for widget in (self.viewport, self.shape_tool.tolerance, self.shape_tool.kind):
            widget.addActions([actions[name] for name in VIEWPORT_ONLY])
        for toolbar in (bar, options):
            toolbar.setIconSize(QSize(20, 20))
        self.addToolBar(bar)
        self.addToolBarBreak()
        self.addToolBar(options)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)

    def _add_docks(self, actions: Actions) -> None:
        editor = self.editor
        self.files = FilesPanel(
            editor, self.folder, self.opening, FolderWork(editor, self.folder, self.models)
        )
        self.clipping = ClippingPanel(editor, self.display)
        self.parts = PartsPanel(editor, ClassCommands(editor, self))
        self.objects = ObjectsPanel(editor, self.display, self.tracks)
        self.segmentation = SegmentationPanel(editor, self.models)
        self.training = TrainingPanel(editor, self.folder, self.models)
        self.docks: dict[str, QDockWidget] = {}
        for title, panel, area in (
            ("Files", self.files, _LEFT),
            ("Clipping", self.clipping, _LEFT),
            ("Objects", self.objects, _LEFT),
            ("Parts", self.parts, _RIGHT),
            ("Segmentation", scrolling(self.segmentation), _RIGHT),
            ("Training", scrolling(self.training), _RIGHT),
        ):
            self.docks[title] = dock = configured(QDockWidget(title, self), objectName=title)
            dock.setWidget(panel)
            self.addDockWidget(area, dock)
            actions.submenus["Panels"].addAction(dock.toggleViewAction())
        self.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.South)
        for front, behind in (("Files", "Clipping"), ("Segmentation", "Training")):
            self.tabifyDockWidget(self.docks[front], self.docks[behind])
            self.docks[front].raise_()
        self.docks["Objects"].hide()
        self.objects.filled.connect(self._show_objects)
        self.parts.wants_size.connect(self._make_room_for_classes)
        self.folder.listed.connect(self._make_room_for_figures)

    def _show_objects(self, shown: bool) -> None:
        files, objects = self.docks["Files"], self.docks["Objects"]
        # With the first object, the user is already aiming at the next one.
        with self.viewport.holding_still() if self.editor.unsaved else nullcontext():
            objects.setVisible(shown)
            if shown:
                self.resizeDocks([objects], [max(objects.width(), 300)], Qt.Orientation.Horizontal)
                self.resizeDocks([files, objects], [270, 330], Qt.Orientation.Vertical)
            if layout := self.layout():
                layout.activate()

    def _make_room_for_figures(self) -> None:
        """They stand before the files' names, whose middles would be cut out."""
        dock, names = self.docks["Files"], self.files.list
        lacking = names.sizeHintForColumn(0) - names.viewport().width() if self.folder.sort_key else 0
        if (width := min(dock.width() + lacking, self.width() // 4)) > dock.width():
            self.resizeDocks([dock], [width], Qt.Orientation.Horizontal)

    def _make_room_for_classes(self) -> None:
        """It gives back what it does not need only while the dock below is squeezed."""
        dock, (width, height) = self.docks["Parts"], self.parts.wanted_size
        height += dock.height() - self.parts.height()
        if min(width, self.width() // 3) > dock.width():
            self.resizeDocks([dock], [min(width, self.width() // 3)], Qt.Orientation.Horizontal)
        below = self.docks["Segmentation"]
        if self.parts.may_scroll:
            height = min(height, dock.height() + below.height() - _SCORES_HEIGHT)
        height = max(height, _LEAST_CLASSES_HEIGHT)
        is_squeezing = dock.height() - height > 40 and below.height() < _SCORES_HEIGHT
        if height > dock.height() or is_squeezing:
            rest = max(1, dock.height() + below.height() - height)
            self.resizeDocks([dock, below], [height, rest], Qt.Orientation.Vertical)

    def _show_viewport(self) -> None:
        self._read_out(None)
        self.docks["Parts"].setWindowTitle("Parts" if self.editor.document.is_shape else "Classes")
        self._pages.setCurrentWidget(self.viewport)
        if not self.files.list.hasFocus():
            self.viewport.setFocus()

    def _show_saved(self, path: Path) -> None:
        scan, self.display.keep_camera = self.editor.document.scan, True
        keeps_field = not scan.reads_usual_field and path.suffix.lower() == scan.path.suffix.lower()
        options = ReadOptions(label_field=scan.source.label_field) if keeps_field else None
        editor, steps = self.editor, deepcopy(self.editor.project.history)
        self.opening.open_file(cloud_path(path.absolute()), options, ask=False, keep_options=False)
        copy, history = editor.document.scan, editor.project.history
        editor.compute("Saving", lambda _: copy_steps(steps, scan, copy, history), len(scan.cloud), False)
        remember_path(path.absolute())

    def _show_again(self, document: Document) -> None:
        self.display.keep_camera = True
        self.editor.show(document)

    def _read_out(self, hit: Hit | None) -> None:
        self._hit = hit if hit and hit.item.index is self.editor.document.index else None
        self.hovered.emit(point_summary(self.editor.document, self._hit.rank) if self._hit else "")
