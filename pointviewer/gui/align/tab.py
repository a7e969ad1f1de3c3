"""The Align tab: two slots or a list of scans, one button, the verdict, and the scans in a viewport."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QHBoxLayout, QTabWidget, QVBoxLayout, QWidget

from pointviewer.alignment.result import Alignment
from pointviewer.cloud import PointCloud
from pointviewer.gui.align.display import AlignDisplay
from pointviewer.gui.align.distances import DistancePanel
from pointviewer.gui.align.editor import MEASURE, SIDES, SOLVE, SiteEditor
from pointviewer.gui.align.links import LinksPanel
from pointviewer.gui.align.options import Options
from pointviewer.gui.align.points import PointsPanel
from pointviewer.gui.align.report import Report
from pointviewer.gui.align.results import Results
from pointviewer.gui.align.scans import Scans
from pointviewer.gui.align.solving import Solving
from pointviewer.gui.align.tables import ScanList
from pointviewer.gui.align.tools import Tools
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.opening import Opening
from pointviewer.gui.panels.clipping import ClippingPanel
from pointviewer.gui.shell import theme
from pointviewer.gui.shell.dialogs import plain_label, plain_tooltip
from pointviewer.gui.shell.jobs import JobBar
from pointviewer.gui.shell.widgets import FileDrops, column, row, scrolling, yielding
from pointviewer.gui.viewport.view import Viewport
from pointviewer.survey import edits
from pointviewer.survey.document import SiteDocument
from pointviewer.survey.members import Member
from pointviewer.survey.state import Survey
from pointviewer.survey.wording import scan_color

_TOOLS = ("tool:orbit", "tool:move", "tool:control", "tool:profile", "tool:measure", "clip_scans", "fit")


class AlignTab(QWidget):
    """A panel or a button shows only while it has something to hold."""

    def __init__(self, labeling: Editor, opening: Opening) -> None:
        super().__init__()
        self.editor = editor = SiteEditor(labeling)
        self._actions = editor.actions
        self.viewport = Viewport()
        self.viewport.overlay.placeholder = "Drop two scans or a folder of many here, or try Help > Samples"
        self.scans, self.distances = Scans(editor), DistancePanel(editor)
        self.display = AlignDisplay(editor, self.viewport, self.distances)
        self.options, self.report = Options(editor), Report()
        self.scan_list, self.links = ScanList(editor), LinksPanel(editor)
        self.points, self.clipping = PointsPanel(editor, self.display), ClippingPanel(editor, self.display)
        self.tools = Tools(editor, self.display, self.points.chosen_row)
        self._solving = Solving(editor, self.display, self.options)
        self._results = Results(editor, opening, self.distances)
        self.names = {side: yielding(plain_label()) for side in SIDES}
        self.progress = JobBar().follow(editor.jobs, SOLVE, MEASURE)
        self._for_two: list[QWidget] = []
        self._lay_out()
        editor.bind("clip_scans", self._offer_panels)
        editor.changed.connect(self._mirror)
        self.viewport.laid_out.connect(self._offer_panels)
        self._mirror()

    def show_alignment(self, source: PointCloud, target: PointCloud, result: Alignment) -> None:
        members = self.editor.jobs.wait(
            "Opening the scans",
            lambda progress: [Member.of(cloud, None, progress) for cloud in (target, source)],
        )
        self.editor.show(SiteDocument(edits.with_pair_pose(replace(Survey.of(members), result=result), 0)))

    def _lay_out(self) -> None:
        def button(name: str, text: str | None = "", for_two: bool = False) -> QWidget:
            made = self._actions.button(name, text)
            self._for_two += [made] * for_two
            return made

        panel, align, self._report_button = QWidget(), button("align"), button("save_report", "Save Report…")
        align.setObjectName("primary")
        align.setMinimumHeight(34)
        self._for_two += map(self._slot, SIDES)
        self._column = column(
            panel,
            self.scan_list,
            *self._for_two,
            self.options,
            row(align, button("swap", for_two=True), stretch=align),
            self.progress,
            self.report,
            row(button("next_pose", for_two=True), button("refine"), self._report_button),
            row(button("pick_pairs"), button("align_pairs")),
            row(button("copy_matrix"), button("save_matrix")),
            row(button("save_moved", "Save Moved…"), button("save_merged", "Save Merged…")),
            row(
                button("carry_to_target", "Labels to Target", True),
                button("carry_to_source", "Labels to Source", True),
            ),
        )
        self._column.addStretch()
        side_panel = scrolling(panel)
        side_panel.setFixedWidth(350)
        self.color_chooser = self._actions.chooser("scan_colors")
        bar = row(
            button("undo", None),
            button("redo", None),
            button("stage:before"),
            button("stage:coarse", for_two=True),
            button("stage:refined"),
            button("matches", for_two=True),
            *(button(name, None) for name in _TOOLS),
            plain_label("Color"),
            self.color_chooser,
        )
        bar.insertStretch(6)
        bar.setContentsMargins(4, 4, 4, 4)
        self.panels = QTabWidget(documentMode=True)
        self.panels.setFixedWidth(340)
        for title, page in (
            ("Links", self.links),
            ("Distances", self.distances),
            ("Clipping", self.clipping),
        ):
            self.panels.setTabVisible(self.panels.addTab(page, title), False)
        middle, view, whole = (
            row(self.viewport, self.panels, stretch=self.viewport),
            QVBoxLayout(),
            QHBoxLayout(self),
        )
        view.addLayout(bar)
        view.addLayout(middle, 1)
        view.addWidget(self.points)
        whole.setContentsMargins(0, 0, 0, 0)
        whole.setSpacing(0)
        whole.addWidget(side_panel)
        whole.addLayout(view, 1)

    def _slot(self, side: int) -> QWidget:
        slot, swatch, name = QWidget(), plain_label(), self.names[side]
        swatch.setPixmap(theme.swatch(scan_color(side)).pixmap(14, 14))
        buttons = (
            self._actions.button(f"open_{SIDES[side]}", "Open…"),
            self._actions.button(f"take_{SIDES[side]}", None),
        )
        column(slot, row(swatch, name, *buttons, stretch=name)).setContentsMargins(0, 0, 0, 0)
        FileDrops(slot, partial(self.scans.open_dropped, side=side))
        return slot

    def _mirror(self) -> None:
        survey = self.editor.survey
        for widget in self._for_two:
            widget.setVisible(not survey.is_site)
        for widget in (self.scan_list, self._report_button):
            widget.setVisible(survey.is_site)
        self._column.setStretch(0, int(survey.is_site))
        self._actions["save_matrix"].setIconText("Save Poses…" if survey.is_site else "Save Matrix…")
        for side, label in self.names.items():
            scan = self.scans.in_slot(side)
            label.setText(f"{SIDES[side].capitalize()}: {scan.name if scan else 'none yet'}")
            label.setToolTip(
                plain_tooltip(f"{scan.name}\n{len(scan.cloud):,} points" if scan else "Drop a file here")
            )
        self.report.show_state(survey)
        self._offer_panels()

    def _offer_panels(self) -> None:
        editor, actions = self.editor, self._actions
        wanted = [
            editor.survey.is_site and bool(editor.survey.links),
            actions.choice("scan_colors") == "distance",
            editor.is_open and (actions["clip_scans"].isChecked() or editor.space.clip is not None),
        ]
        for place, is_wanted in enumerate(wanted):
            if is_wanted != self.panels.isTabVisible(place):
                self.panels.setTabVisible(place, is_wanted)
                if is_wanted:
                    self.panels.setCurrentIndex(place)
        self.panels.setVisible(any(wanted) and not self.display.picking)
