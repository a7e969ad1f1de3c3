"""The commands that change poses and links. Those that need the surfaces run on a worker."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pointviewer.gui.align.display import AlignDisplay
from pointviewer.gui.align.editor import SOLVE, SiteEditor
from pointviewer.gui.align.options import Options
from pointviewer.gui.shell import dialogs
from pointviewer.progress import Progress
from pointviewer.survey import control, edits
from pointviewer.survey.solving import Aligner
from pointviewer.survey.state import SOURCE, Survey


class Solving:
    """Cutting a link and fixing a scan solve the site again, in the same step."""

    def __init__(self, editor: SiteEditor, display: AlignDisplay, options: Options) -> None:
        self._editor, self._actions, self._display, self._options = editor, editor.actions, display, options
        self._aligner = aligner = Aligner(editor.open_scans)
        ready = editor.no_pair, editor.busy
        editor.bind("align", lambda: self._run("Align", aligner.align, editor.survey), *ready)
        editor.bind("refine", lambda: self._run("Refine", aligner.refine, editor.space.survey), *ready)
        editor.bind("align_pairs", partial(self._from_pairs, True), *ready, self._too_few_pairs)
        editor.bind("pairs_alone", partial(self._from_pairs, False), *ready, self._too_few_pairs)
        editor.bind("onto_control", self._onto_control, editor.busy, self._no_control)
        editor.bind("next_pose", self._next_pose, editor.no_result, editor.busy, self._only_one_pose)
        editor.bind("fix_scans", self._fix, editor.no_site, editor.none_chosen, editor.busy)
        editor.bind("cut_links", self._cut, editor.no_site, self._no_link, editor.busy)
        editor.bind("accept_link", self._accept, editor.no_site, self._no_doubt, editor.busy)
        editor.bind("load_matrix", self._load_matrix, editor.busy)
        editor.bind(
            "reset_poses",
            lambda: self._do("Back to the Files' Poses", edits.as_in_files(editor.survey)),
            editor.not_posed,
            editor.busy,
        )
        editor.replaced.connect(aligner.forget)

    def _too_few_pairs(self) -> str | None:
        if not (pair := self._editor.pair):
            return "Choose a link, or two scans in the list."
        count = np.isfinite(control.pairs_between(self._editor.survey, *pair)).all(axis=(1, 2)).sum()
        enough = count >= 3 - self._options.level.isChecked()
        return None if enough else "Pick three or more points on the source, and as many on the target."

    def _no_control(self) -> str | None:
        enough = len(control.surveyed(self._editor.survey)) >= 3 - self._options.level.isChecked()
        return (
            None
            if enough
            else "It takes three control points with their surveyed coordinates, or two if level."
        )

    def _only_one_pose(self) -> str | None:
        return None if len(self._editor.survey.pair_poses) > 1 else "No other pose is plausible."

    def _no_link(self) -> str | None:
        return None if self._editor.chosen_links else "Choose a link, or a scan for all of its links."

    def _no_doubt(self) -> str | None:
        states = [link.state for link in self._editor.chosen_links]
        return None if states in (["doubtful"], ["contradicted"]) else "Choose one link that does not hold."

    def _do(self, name: str, survey: Survey) -> None:
        before = self._editor.space.placements
        self._editor.do(name, survey)
        scene = self._editor.space
        if np.linalg.norm(scene.placements - before, axis=(1, 2)).max() > 0.05 * min(1, *scene.sizes):
            self._display.frame_again()
            self._display.rebuild()

    def _next_pose(self) -> None:
        survey = self._editor.survey
        self._do("Next Pose", edits.with_pair_pose(survey, (survey.pose_number + 1) % len(survey.pair_poses)))

    def _load_matrix(self) -> None:
        survey, chosen = self._editor.survey, self._editor.chosen
        path = dialogs.choose_file("Load Matrix or Poses", ["Text (*.txt *.csv)", "All files (*)"])
        scan = min(SOURCE, len(survey) - 1) if not survey.is_site else chosen[0] if len(chosen) == 1 else None
        self._do("Load Matrix", edits.with_matrix(survey, path, scan))

    def _onto_control(self) -> None:
        self._do(
            "Move onto Control",
            control.onto_control(replace(self._editor.survey, limits=self._options.limits())),
        )

    def _fix(self) -> None:
        editor = self._editor
        survey = edits.with_fixed(editor.survey, editor.chosen)
        name = "Fix in Place" if survey.fixed > editor.survey.fixed else "Free Scans"
        if not survey.links:
            return editor.do(name, survey)
        self._run(name, self._aligner.solve, survey)

    def _cut(self) -> None:
        links = self._editor.chosen_links
        name = "Restore Link" if all(link.state == "cut" for link in links) else "Cut Link"
        self._run(name, self._aligner.solve, edits.with_cut(self._editor.survey, links))

    def _accept(self) -> None:
        (link,) = self._editor.chosen_links

        def work(survey: Survey, progress: Progress, **options: Any) -> Survey:
            return self._aligner.accept(survey, link, progress, **options)

        self._run("Accept Link", work, self._editor.survey)

    def _from_pairs(self, refine: bool) -> None:
        pair = self._editor.pair
        assert pair

        def work(survey: Survey, progress: Progress, **options: Any) -> Survey:
            return self._aligner.from_pairs(survey, pair[0], pair[1], refine, progress, **options)

        self._run("Align from Pairs" if refine else "Pose from Pairs Alone", work, self._editor.survey)

    def _run(self, name: str, work: Callable[..., Survey], survey: Survey) -> None:
        def take(found: Survey) -> None:
            self._actions["pick_pairs"].setChecked(False)
            if name in ("Align", "Refine"):
                self._editor.chosen = []
            # Points may have been picked or typed meanwhile.
            self._do(name, replace(found, points=self._editor.survey.points))

        survey = replace(survey, limits=self._options.limits())
        self._editor.jobs.start(SOLVE, "Aligning", partial(work, survey, **self._options.arguments()), take)
