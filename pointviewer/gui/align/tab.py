"""The Align tab: two slots, one button, the verdict, and the scans in a viewport."""

from functools import partial

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QVBoxLayout, QWidget

from pointviewer.alignment.result import Alignment
from pointviewer.cloud import PointCloud
from pointviewer.geometry.blocks import build_index
from pointviewer.gui.align.display import COLORS, MEASURE, AlignDisplay
from pointviewer.gui.align.options import Options
from pointviewer.gui.align.report import Report
from pointviewer.gui.align.results import Results
from pointviewer.gui.align.scans import Scans
from pointviewer.gui.align.solving import SOLVE, Solving
from pointviewer.gui.align.state import SIDES, Side, State, Timeline
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.opening import Opening
from pointviewer.gui.shell import theme
from pointviewer.gui.shell.actions import ALIGN
from pointviewer.gui.shell.dialogs import plain_label, plain_tooltip
from pointviewer.gui.shell.jobs import JobBar
from pointviewer.gui.shell.widgets import FileDrops, column, row, scrolling
from pointviewer.gui.tools.gestures import Click
from pointviewer.gui.viewport.pointer import Pointer, Tool
from pointviewer.gui.viewport.view import Hit, Viewport


class AlignTab(QWidget):
    """The viewport and the side panel for two scans."""

    def __init__(self, editor: Editor, opening: Opening) -> None:
        super().__init__()
        self._actions, self._jobs = editor.actions, editor.jobs
        self.viewport = Viewport()
        self.viewport.overlay.placeholder = "Drop two scans here, or try Help > Samples > Two Scans of a Room"
        self._pointer = Pointer(self.viewport)
        self.timeline = timeline = Timeline(self)
        self.scans = Scans(timeline, editor)
        self.display = AlignDisplay(timeline, editor, self.viewport)
        self.options, self.report = Options(), Report()
        self._solving = Solving(timeline, editor, self.display, self.options)
        self._results = Results(timeline, editor, opening)
        self.names = [plain_label(wrap=False) for _ in SIDES]
        self.progress = JobBar().follow(editor.jobs, SOLVE, MEASURE)
        self._lay_out()
        for name, direction in (("undo", -1), ("redo", +1)):
            self._actions.bind(
                name, partial(timeline.step, direction), partial(self._no_step, name, direction), tab=ALIGN
            )
        self._actions.bind("pick_pairs", self.display.rebuild, timeline.no_pair, tab=ALIGN)
        self._actions["pick_pairs"].toggled.connect(
            lambda on: self._pointer.use(Click(self.viewport, self._pick) if on else Tool())
        )
        self.display.measured.connect(self.report.show_distances)
        timeline.changed.connect(self._mirror)
        self._mirror()

    def show_alignment(self, source: PointCloud, target: PointCloud, result: Alignment) -> None:
        scans = self._jobs.wait(
            "Opening the scans",
            lambda progress: [Side(cloud, build_index(cloud, progress)) for cloud in (source, target)],
        )
        self.timeline.advance(State((scans[0], scans[1])))
        self._solving.show(result)

    def _lay_out(self) -> None:
        button, panel = self._actions.button, QWidget()
        align = button("align")
        align.setObjectName("primary")
        align.setMinimumHeight(34)
        column(
            panel,
            *(self._slot(side) for side in range(2)),
            self.options,
            row(align, button("swap"), stretch=align),
            self.progress,
            self.report,
            row(button("next_pose"), button("refine")),
            row(button("pick_pairs"), button("align_pairs")),
            row(button("copy_matrix"), button("save_matrix", "Save Matrix…")),
            row(button("save_moved", "Save Moved…"), button("save_merged", "Save Merged…")),
            row(button("carry_to_target", "Labels to Target"), button("carry_to_source", "Labels to Source")),
        ).addStretch()
        side_panel = scrolling(panel)
        side_panel.setFixedWidth(350)
        stages = (button(f"stage:{stage}") for stage in ("before", "coarse", "refined"))
        self.color_chooser = self._actions.chooser("scan_colors")
        bar = row(
            button("undo", None),
            button("redo", None),
            *stages,
            button("matches"),
            button("fit", None),
            plain_label("Color"),
            self.color_chooser,
        )
        bar.insertStretch(7)
        bar.setContentsMargins(4, 4, 4, 4)
        view, whole = QVBoxLayout(), QHBoxLayout(self)
        view.addLayout(bar)
        view.addWidget(self.viewport, 1)
        whole.setContentsMargins(0, 0, 0, 0)
        whole.setSpacing(0)
        whole.addWidget(side_panel)
        whole.addLayout(view, 1)

    def _slot(self, side: int) -> QWidget:
        slot, swatch, name = QWidget(), plain_label(), self.names[side]
        swatch.setPixmap(theme.swatch(QColor.fromRgbF(*COLORS[side]).name()).pixmap(14, 14))
        name.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        buttons = (
            self._actions.button(f"open_{SIDES[side]}", "Open…"),
            self._actions.button(f"take_{SIDES[side]}", None),
        )
        column(slot, row(swatch, name, *buttons, stretch=name)).setContentsMargins(0, 0, 0, 0)
        FileDrops(slot, partial(self.scans.open_dropped, side=side))
        return slot

    def _no_step(self, name: str, direction: int) -> str | None:
        return None if self.timeline.can_step(direction) else f"There is nothing to {name}."

    def _pick(self, hit: Hit) -> None:
        side = self.viewport.panes.index(hit.pane)
        scan = self.timeline.now.pair[side]
        self.timeline.advance(self.timeline.now.with_pick(side, scan.cloud.points[scan.index.rows[hit.rank]]))

    def _mirror(self) -> None:
        for label, side, scan in zip(self.names, SIDES, self.timeline.now.scans, strict=True):
            label.setText(f"{side.capitalize()}: {scan.cloud.name if scan else 'none yet'}")
            label.setToolTip(
                plain_tooltip(
                    f"{scan.cloud.name}\n{len(scan.cloud):,} points" if scan else "Drop a file here"
                )
            )
        self.report.show_state(self.timeline.now)
        self._actions.refresh_soon()
