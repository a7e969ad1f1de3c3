"""Hiding the points of a sequence that move, or showing them alone."""

from functools import partial

from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.player import Player
from pointviewer.sequences.motion_masks import MotionMasks

MOTION = "motion"
_TITLE, _FRAMES_AHEAD = "Finding what moves", 10
_HIDE, _ALONE = "hide_moving", "only_moving"


class MotionCommands:
    """The choice holds for the other frames of the sequence too."""

    def __init__(self, editor: Editor, player: Player) -> None:
        self._editor, self._actions = editor, editor.actions
        self._masks: MotionMasks | None = None
        editor.bind(_HIDE, partial(self._switch, _ALONE), player.no_poses)
        editor.bind(_ALONE, partial(self._switch, _HIDE), player.no_poses)
        editor.opened.connect(self._carry_on)

    def _switch(self, other: str) -> None:
        self._actions[other].setChecked(False)
        self._editor.jobs.cancel(MOTION)
        try:
            if self._is_wanted() and (playback := self._editor.playback):
                self._masks = self._masks or MotionMasks(playback.sequence)
                self._editor.jobs.wait(_TITLE, partial(self._masks.find, playback.shown))
        except BaseException:
            self._switch_off()
            raise
        finally:
            self._mirror()

    def _is_wanted(self) -> bool:
        return self._actions[_HIDE].isChecked() or self._actions[_ALONE].isChecked()

    def _switch_off(self) -> None:
        for name in (_HIDE, _ALONE):
            self._actions[name].setChecked(False)

    def _carry_on(self) -> None:
        """Stepping does not wait for the frames that are not known yet."""
        jobs, playback = self._editor.jobs, self._editor.playback
        if playback is None:
            jobs.cancel(MOTION)
            self._masks = None
            self._switch_off()
        elif self._masks and self._is_wanted() and not self._masks.knows(playback.shown):
            jobs.start(
                MOTION, _TITLE, partial(self._masks.find, playback.shown), lambda _: self._look_ahead()
            )
        self._mirror()

    def _look_ahead(self) -> None:
        self._mirror()
        if self._masks and (playback := self._editor.playback) and len(playback.shown) == 1:
            ahead = range(playback.frame, playback.frame + _FRAMES_AHEAD)
            self._editor.jobs.start(MOTION, _TITLE, partial(self._masks.find, ahead), lambda _: None)

    def _mirror(self) -> None:
        document, playback, hidden = self._editor.document, self._editor.playback, None
        if playback and self._masks and self._is_wanted() and self._masks.knows(playback.shown):
            hidden = self._masks.by_rank(document, playback.shown) ^ self._actions[_ALONE].isChecked()
        if hidden is not None or document.hidden_by_motion is not None:
            document.hidden_by_motion = hidden
            self._editor.unseen_changed.emit()
