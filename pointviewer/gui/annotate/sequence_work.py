"""What is worked out for a whole sequence: its poses, and the labels that are carried through it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from pointviewer.gui.annotate.editor import ASSIST, Editor
from pointviewer.gui.annotate.player import Player
from pointviewer.gui.annotate.saving import Saving
from pointviewer.gui.annotate.tracks import TrackCommands
from pointviewer.gui.shell import dialogs
from pointviewer.labeling.objects import ObjectKey
from pointviewer.progress import Progress
from pointviewer.wording import counted

if TYPE_CHECKING:
    from pointviewer.sequences.storing import Outcome


class SequenceWork:
    """Find Poses, Carry and Follow Objects."""

    def __init__(self, editor: Editor, player: Player, tracks: TrackCommands, saving: Saving) -> None:
        self._editor, self._player, self._tracks, self._saving = editor, player, tracks, saving
        editor.bind("find_poses", self._find_poses, player.no_sequence, self._has_poses)
        editor.bind("carry", self._carry, player.no_poses)
        editor.bind("follow_objects", self._follow, player.no_poses)

    def _has_poses(self) -> str | None:
        return None if self._player.playback.no_poses else "This sequence has its poses."

    def _find_poses(self) -> None:
        playback = self._player.playback

        def work(progress: Progress) -> str | None:
            from pointviewer.sequences.odometry import find_poses

            odometry = find_poses(playback.sequence, progress)
            playback.sequence.keep_found_poses(odometry.poses)
            return odometry.note(playback.sequence)

        try:
            note = self._editor.jobs.wait("Finding the poses", work)
        finally:  # where they cannot be stored, they hold for this run
            playback.check_poses()
            self._player.take_poses()
            self._tracks.read_anew()
        self._editor.said.emit(note or f"Found the poses of {len(playback.sequence):,} frames.")

    def _carry(self) -> None:
        def work(progress: Progress) -> "Outcome":
            from pointviewer.sequences.storing import carry

            return carry(self._player.playback.sequence, progress)

        outcome = self._store("Carrying", work)
        self._editor.said.emit(
            f"Carried the labels of {counted(len(outcome.keys), 'frame')}, and saved "
            f"{counted(len(outcome.changed), 'changed frame')}. Correct any, and carry again."
        )

    def _follow(self) -> None:
        self._editor.jobs.finish(ASSIST)
        playback, keys = self._player.playback, self._to_follow()
        if not keys:
            return self._editor.said.emit(
                "Click an object in this frame first (J), or choose one that is in it."
            )

        def work(progress: Progress) -> "Outcome":
            from pointviewer.sequences.finding import follow

            return follow(playback.sequence, playback.frame, keys, progress)

        outcome = self._store("Following", work)
        saved = counted(len(outcome.changed), "changed frame")
        self._editor.said.emit(f"Followed {counted(len(keys), 'object')}, and saved {saved}.")

    def _to_follow(self) -> set[ObjectKey]:
        """Of this frame's objects, those that are chosen, and those that are in no other frame yet."""
        frame = self._player.playback.frame
        return {
            key
            for key, track in self._tracks.current().items()
            if frame in track.places and (key in self._editor.chosen_objects or len(track.places) == 1)
        }

    def _store(self, title: str, work: Callable[[Progress], "Outcome"]) -> "Outcome":
        self._editor.jobs.finish(ASSIST)
        if self._editor.unsaved:
            self._saving.save()  # which asks what to do about a conflict

        def store(progress: Progress) -> "Outcome":
            outcome = work(progress)
            self._player.playback.sequence.complete_label_files(self._editor.document.scan.frames[0])
            return outcome

        outcome = self._editor.jobs.wait(title, store)
        if outcome.refusals:
            reasons = [*dict.fromkeys(map(str, outcome.refusals))]
            dialogs.show_error(f"Frames that were left out: {len(reasons):,}.", "\n".join(reasons[:10]))
        return outcome
