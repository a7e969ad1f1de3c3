"""Running the alignment on a worker: from nothing, from the pose on show, or from picked pairs."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pointviewer.alignment.result import Alignment
from pointviewer.gui.align.display import AlignDisplay
from pointviewer.gui.align.options import Options
from pointviewer.gui.align.state import Timeline
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell.actions import ALIGN
from pointviewer.progress import Progress

SOLVE = "align"


class Solving:
    """The commands that find or refine a pose, on a worker."""

    def __init__(self, timeline: Timeline, editor: Editor, display: AlignDisplay, options: Options) -> None:
        self._timeline, self._actions, self._jobs, self._options = (
            timeline,
            editor.actions,
            editor.jobs,
            options,
        )
        bind, ready = partial(self._actions.bind, tab=ALIGN), (timeline.no_pair, self._busy)
        bind("align", lambda: self._run("align", **options.arguments()), *ready)
        bind(
            "refine",
            lambda: self._run("refine", transform=display.shown_transform(), **options.fit_arguments()),
            *ready,
        )
        bind("align_pairs", self._from_pairs, *ready, self._too_few_pairs)
        bind("next_pose", self._next_pose, timeline.no_result, self._only_one_pose)

    def show(self, result: Alignment) -> None:
        self._actions["stage:refined"].setChecked(True)
        self._actions["pick_pairs"].setChecked(False)
        self._timeline.advance(replace(self._timeline.now, result=result, pose_number=0))

    def _busy(self) -> str | None:
        return "An alignment is under way." if self._jobs.active(SOLVE) else None

    def _too_few_pairs(self) -> str | None:
        source, target = map(len, self._timeline.now.picks)
        return (
            None
            if source == target >= 3
            else "Pick three or more points on the source, and as many on the target."
        )

    def _only_one_pose(self) -> str | None:
        return None if len(self._timeline.now.poses) > 1 else "No other pose is plausible."

    def _next_pose(self) -> None:
        now = self._timeline.now
        self._actions["stage:refined"].setChecked(True)
        self._timeline.advance(replace(now, pose_number=(now.pose_number + 1) % len(now.poses)))

    def _from_pairs(self) -> None:
        source, target = map(np.array, self._timeline.now.picks)
        self._run("align_pairs", source_points=source, target_points=target, **self._options.fit_arguments())

    def _run(self, function: str, **arguments: Any) -> None:
        """`function` names one of the pipeline's, which is imported on the worker because that is slow."""
        scans = self._timeline.now.pair

        def work(progress: Progress) -> Alignment:
            progress("Starting", 0)
            from pointviewer.alignment.pairs import pipeline

            return getattr(pipeline, function)(
                *(scan.cloud for scan in scans), **arguments, progress=progress
            )

        self._jobs.start(
            SOLVE,
            "Aligning",
            work,
            lambda result: self.show(result) if scans == self._timeline.now.scans else None,
        )
