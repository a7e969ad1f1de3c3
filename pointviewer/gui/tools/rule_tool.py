"""Select by rule: a range on a histogram is previewed, and then labeled or kept as a limit on the tools."""

from functools import cached_property, partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QWidget

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.ground import ground_is_ready, wait_for_ground
from pointviewer.gui.panels.rule import RulePanel
from pointviewer.gui.tools.toolbox import Toolbox
from pointviewer.gui.viewport.pointer import Tool
from pointviewer.labeling import rules
from pointviewer.labeling.rules import ABOVE_GROUND, Histogram, Quantity, Rule
from pointviewer.progress import Progress, in_chunks
from pointviewer.selection.volumes import sample_blocks

_PREVIEW = "rule"
# While the band moves, a larger cloud previews a sample of this size, and all once the band rests.
_LIVE_POINTS, _REST_MILLISECONDS = 400_000, 150
# A paged cloud is previewed only then, and only by so many of the points in view.
_POINTS_IN_VIEW = 2_000_000
_NONE = np.empty(0, np.int32)


class RuleTool(Tool):
    """Dragging in the view orbits. The range of each quantity is remembered, also for the next file."""

    def __init__(self, editor: Editor, toolbox: Toolbox, window: QMainWindow) -> None:
        self._editor, self._toolbox, self._window = editor, toolbox, window
        self._is_active = self._is_spent = False  # spent: labeled, and so not previewed until it changes
        self._quantities: list[Quantity] = []
        self._bounds: dict[str, tuple[float, float]] = {}
        self._rule: Rule | None = None
        self._tool_before = "orbit"
        self._rest = editor.jobs.timer(_REST_MILLISECONDS, self._preview_all)
        actions = editor.actions
        editor.bind("keep_limit", self._keep_as_limit, self._no_rule)
        editor.bind("clear_limit", self._clear_limit, self._no_limit)
        actions["tool:rule"].toggled.connect(self._switch)
        actions["cancel"].triggered.connect(
            lambda: toolbox.use(self._tool_before) if self._is_active else None
        )
        for name in ("orbit", "brush", "lasso", "box", "shape", "object"):
            actions[f"tool:{name}"].toggled.connect(partial(self._note_tool, name))
        for signal in (editor.opened, editor.edited, editor.part_chosen):
            signal.connect(self._start_over)
        editor.restyled.connect(self._mirror)
        toolbox.over.activated.connect(self._start_over)

    @cached_property
    def panel(self) -> RulePanel:
        panel = RulePanel(self._editor.actions)
        panel.changed.connect(self._edit)
        panel.quantity.activated.connect(self._start_over)
        panel.quantity.activated.connect(self._editor.wants_keys)
        for done in (panel.low.returnPressed, panel.high.returnPressed, panel.band.sigRegionChangeFinished):
            done.connect(self._editor.wants_keys)
        return panel

    def confirm(self) -> None:
        if self._rule is None and self._quantity.name == ABOVE_GROUND:
            wait_for_ground(self._editor)
        if rule := self._rule:
            editor, over = self._editor, self._toolbox.over.currentData()
            select = partial(rules.selected, editor.document, rule, over, None)
            ranks = editor.compute("Selecting", select, len(editor.document.index))
            self._toolbox.label(ranks)
            self._is_spent = True
            self._show(_NONE, "")

    def camera_moved(self) -> None:
        if self._is_paged and self._rule and not self._is_spent:
            self._preview_at_rest()

    @property
    def _is_paged(self) -> bool:
        return paging.is_long(len(self._editor.document.index))

    @cached_property
    def _dock(self) -> QDockWidget:
        dock, area = QDockWidget(self._window), Qt.DockWidgetArea
        dock.setObjectName("Rule")
        dock.setTitleBarWidget(QWidget())
        dock.setWidget(self.panel)
        self.panel.setFixedHeight(self.panel.sizeHint().height())
        self._window.setCorner(Qt.Corner.BottomLeftCorner, area.LeftDockWidgetArea)
        self._window.setCorner(Qt.Corner.BottomRightCorner, area.RightDockWidgetArea)
        self._window.addDockWidget(area.BottomDockWidgetArea, dock)
        return dock

    @property
    def _quantity(self) -> Quantity:
        return self._quantities[self.panel.quantity.currentIndex()]

    def _note_tool(self, name: str, is_chosen: bool) -> None:
        self._tool_before = name if is_chosen else self._tool_before

    def _switch(self, is_active: bool) -> None:
        self._is_active, self._is_spent = is_active, False
        if is_active:  # the last tool's preview goes first, or it would take this one's along
            self._toolbox.tools[self._tool_before].cancel()
        self._dock.setVisible(is_active)
        self._show(_NONE, "")
        self._mirror()
        self._editor.wants_keys.emit()

    def _start_over(self) -> None:
        self._is_spent = False
        self._mirror()

    def _mirror(self) -> None:
        if not self._is_active:
            return
        panel, document = self.panel, self._editor.document
        self._quantities, chosen = rules.quantities(document), panel.quantity.currentText()
        panel.quantity.clear()
        panel.quantity.addItems([quantity.name for quantity in self._quantities])
        panel.quantity.setCurrentText(chosen)
        quantity, self._rule = self._quantity, None
        is_ready = len(document.index) > 0 and (
            quantity.name != ABOVE_GROUND or ground_is_ready(self._editor)
        )
        for widget in (panel.plot, panel.low, panel.high):
            widget.setEnabled(is_ready)
        histogram = Histogram.of(document, quantity)
        panel.show_histogram(histogram, quantity.unit)
        if not is_ready:
            return self._show(_NONE, "Finding the ground…" if len(document.index) else "")
        panel.write_bounds(*self._bounds.get(quantity.name, (float(histogram.median), np.inf)))
        self._preview()

    def _edit(self) -> None:
        self._is_spent = False
        self._preview()
        if rule := self._rule:
            self._bounds[rule.quantity.name] = rule.low, rule.high

    def _preview(self) -> None:
        panel, document = self.panel, self._editor.document
        self._editor.actions.refresh_soon()
        try:
            self._rule = Rule(self._quantity, *rules.typed_bounds(panel.low.text(), panel.high.text()))
        except PointViewerError as refusal:
            self._rule = None
            return self._show(_NONE, str(refusal))
        panel.place_band(self._rule.low, self._rule.high)
        if self._is_spent:
            return self._show(_NONE, "")
        if self._is_paged:
            return self._preview_at_rest()
        sample = document.index.sample_ranks(_LIVE_POINTS)
        ranks = rules.selected(document, self._rule, self._toolbox.over.currentData(), sample)
        if len(sample) == len(document.index):
            return self._show(ranks)
        self._show(ranks, _about(len(ranks) * len(document.index) // len(sample)))
        self._preview_at_rest()

    def _preview_at_rest(self) -> None:
        self._editor.jobs.cancel(_PREVIEW)  # it is outdated, and showing it would stop the timer
        self._rest.start()

    def _preview_all(self) -> None:
        assert self._rule
        document, pane = self._editor.document, self._toolbox.viewport.panes[0]
        select = partial(rules.selected, document, self._rule, self._toolbox.over.currentData())
        if not self._is_paged:
            return self._editor.jobs.start(_PREVIEW, "Selecting", partial(select, None), self._show)
        seen = pane.selector(pane.items[0]).footprints.touching(
            np.zeros(2), np.array([pane.width, pane.height])
        )

        def select_in_view(progress: Progress) -> tuple[np.ndarray, str]:
            ranks, sample = (
                sample_blocks(document.index, seen, _POINTS_IN_VIEW),
                document.index.sample_ranks(),
            )
            parts = (select(ranks[part]) for part in in_chunks(len(ranks), 50_000, progress, "Selecting"))
            return np.concatenate([_NONE, *parts]), _about(
                len(select(sample)) * len(document.index) // len(sample)
            )

        self._editor.jobs.start(_PREVIEW, "Selecting", select_in_view, lambda found: self._show(*found))

    def _show(self, ranks: np.ndarray, summary: str | None = None) -> None:
        self._rest.stop()
        self._editor.jobs.cancel(_PREVIEW)
        self._editor.document.highlight(ranks)
        self.panel.summary.setText(f"{len(ranks):,} points" if summary is None else summary)
        self._editor.highlighted.emit()

    def _no_rule(self) -> str | None:
        return None if self._is_active and self._rule else "Pick a range with Select by Rule (U) first."

    def _no_limit(self) -> str | None:
        return None if self._editor.document.limit else "The tools are not limited."

    def _keep_as_limit(self) -> None:
        assert self._rule
        rules.add_to_limit(self._editor.document, self._rule)
        self._toolbox.use("brush" if self._tool_before == "orbit" else self._tool_before)
        self._editor.restyled.emit()

    def _clear_limit(self) -> None:
        self._editor.document.limit = None
        self._editor.restyled.emit()


def _about(count: int) -> str:
    return f"about {round(count, -3):,} points"
