"""The Align tab's open site, what is chosen in it, and the Qt signals by which its views learn of changes."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from pointviewer.alignment.sites.site import Link
from pointviewer.geometry.level import axis_vector, usual_up
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.actions import ALIGN, Obstacle
from pointviewer.gui.shell.settings import remember_path
from pointviewer.gui.viewport.camera import Camera
from pointviewer.survey import edits
from pointviewer.survey.document import SiteDocument
from pointviewer.survey.members import OpenScans
from pointviewer.survey.scene import Scene
from pointviewer.survey.state import SOURCE, TARGET, Survey

SOLVE, MEASURE = "align", "measure"
SIDES = {SOURCE: "source", TARGET: "target"}


class SiteEditor(QObject):
    """`survey` is the document's state, and `space` has the one on show, which may be that from before."""

    replaced = Signal()  # by another document
    changed = Signal()  # the state, or what is chosen
    opened = Signal()  # the scans are drawn in other places
    restyled = Signal()
    said = Signal(str)

    def __init__(self, labeling: Editor) -> None:
        super().__init__(labeling)
        self.labeling, self.actions, self.jobs = labeling, labeling.actions, labeling.jobs
        self.document = SiteDocument()
        self.space = Scene(self.survey, axis_vector("+z"), Camera().axes()[0])
        self.chosen: list[int] = []
        self.lone_side = SOURCE  # the slot of a scan that has no partner yet
        self.said.connect(labeling.said)
        for signal in (self.changed, self.restyled):
            signal.connect(self.actions.refresh_soon)
        for verb in ("Undo", "Redo"):
            self.actions.bind(
                verb.lower(), partial(self._step, verb), partial(self._no_step, verb), tab=ALIGN
            )
        self.bind("stage:before", self.mirror)
        self.bind("stage:coarse", self.mirror, self.no_result)
        self.bind("stage:refined", self.mirror, self.not_posed)

    @property
    def survey(self) -> Survey:
        return self.document.survey

    @property
    def is_open(self) -> bool:
        return len(self.survey) > 0

    @property
    def pair(self) -> tuple[int, int] | None:
        """The source and the target: of two scans those, and in a site the two that are chosen."""
        survey = self.survey
        if not survey.is_site or len(self.chosen) != 2:
            return (SOURCE, TARGET) if len(survey) == 2 else None

        def looseness(scan: int) -> tuple[bool, bool, int]:
            return scan not in survey.fixed, scan not in survey.joined, scan

        return max(self.chosen, key=looseness), min(self.chosen, key=looseness)

    @property
    def chosen_links(self) -> list[Link]:
        """All of one chosen scan, or those among several."""
        chosen = {*self.chosen}
        return [link for link in self.survey.links if chosen and (link.pair <= chosen or chosen < link.pair)]

    def open_scans(self) -> OpenScans:
        return dict(self.labeling.project.open_scans) if self.labeling.is_open else {}

    def bind(self, name: str, run: Callable[[], object], *obstacles: Obstacle) -> None:
        """Handle a command that needs a scan."""
        self.actions.bind(name, run, self.no_points, *obstacles, tab=ALIGN)

    def no_points(self) -> str | None:
        return None if self.is_open else "Open or drop scans first."

    def no_pair(self) -> str | None:
        return None if len(self.survey) > 1 else "Choose a source and a target first."

    def no_site(self) -> str | None:
        return None if self.survey.is_site else "This is for three or more scans."

    def not_two(self) -> str | None:
        return "This is for two scans. Close the site first." if self.survey.is_site else None

    def no_result(self) -> str | None:
        return (
            "This is for two scans."
            if self.survey.is_site
            else None
            if self.survey.result
            else "Press Align first."
        )

    def not_posed(self) -> str | None:
        return "Press Align first." if self.survey.posed_by == "files" else None

    def none_chosen(self) -> str | None:
        return None if self.chosen else "Choose scans in the list first."

    def busy(self) -> str | None:
        return "An alignment is under way." if self.jobs.active(SOLVE) else None

    def show(self, document: SiteDocument) -> None:
        self.jobs.cancel(SOLVE, MEASURE)
        self.document.close()
        self.document, self.chosen = document, []
        self.space = Scene(Survey(), self.space.up, Camera().axes()[0])
        self._show_step(Survey())
        self.replaced.emit()

    def do(self, name: str, survey: Survey) -> None:
        before = self.survey
        self.document.do(name, survey)
        if not self.document.is_casual:  # so that it is found again after a crash
            remember_path(self.document.path)
        self.said.emit("")
        self._show_step(before)

    def follow(self, step: Callable[..., object], title: str) -> object:
        """Runs a step of the document's own, which may read scans."""
        self.jobs.cancel(SOLVE)
        before, result = self.survey, self.jobs.wait(title, step)
        self._show_step(before)
        self.show_notes()
        return result

    def show_notes(self) -> None:
        notes, self.document.notes = self.document.notes, []
        if notes:
            dialogs.show_error("\n".join(notes[:8]), f"And {len(notes) - 8} more." * (len(notes) > 8))

    def choose(self, scans: list[int]) -> None:
        if scans != self.chosen:
            self.chosen = scans
            self.changed.emit()

    def mirror(self) -> None:
        """Brings the scene in line with the state, the stage and the View menu."""
        survey, old, actions = self.survey, self.space, self.actions
        if self.not_posed() or (actions.choice("stage") == "coarse" and not survey.result):
            actions["stage:before" if self.not_posed() else "stage:refined"].setChecked(True)
        if actions.choice("stage") == "before" and not self.not_posed():
            survey = edits.as_in_files(survey)
        elif actions.choice("stage") == "coarse":
            survey = survey.placed([SOURCE], survey.poses[TARGET] @ survey.pair_pose.coarse_transform, "hand")
        axis = actions.choice("up")
        up = (
            axis_vector(axis)
            if axis != "auto"
            else usual_up(survey.members[survey.anchor].index)
            if len(survey)
            else old.up
        )
        self.space = new = Scene(survey, up, -Camera(up=up).axes()[0], old)
        if (new.placements.tobytes(), *up) != (old.placements.tobytes(), *old.up):
            self.opened.emit()
        self.changed.emit()

    def _show_step(self, before: Survey) -> None:
        survey = self.survey
        has_moved = (survey.poses.tobytes(), survey.posed_by) != (before.poses.tobytes(), before.posed_by)
        if survey.members != before.members:
            self.chosen = []
        if has_moved or survey.members != before.members:
            self.jobs.cancel(SOLVE)
        if has_moved or survey.result is not before.result:
            self.actions["stage:refined"].setChecked(True)
        self.mirror()
        self.labeling.warn_if_not_journaled(self.document.journal)

    def _no_step(self, verb: str) -> str | None:
        steps = self.document.history.undoable if verb == "Undo" else self.document.history.redoable
        return None if steps else f"There is nothing to {verb.lower()}."

    def _step(self, verb: str) -> None:
        name = self.follow(self.document.undo if verb == "Undo" else self.document.redo, verb)
        self.said.emit(f"{'Undid' if verb == 'Undo' else 'Redid'}: {name}")
