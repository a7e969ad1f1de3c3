"""The objects of a sequence through all its frames: keeping them current, and the commands on them."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from pointviewer.gui.annotate.editor import ASSIST, Editor
from pointviewer.gui.annotate.objects import ObjectCommands
from pointviewer.gui.annotate.player import Player
from pointviewer.labeling.objects import ObjectKey
from pointviewer.sequences.tracks import Track, Tracks

_TRACKS, _TITLE = "tracks", "Reading the tracks"
_READ_UNASKED = 300  # the tracks of a sequence with more frames are read once an object is chosen


class TrackCommands(QObject):
    """They act on the chosen objects."""

    updated = Signal()

    def __init__(self, editor: Editor, player: Player, objects: ObjectCommands) -> None:
        super().__init__(editor)
        self._editor, self._player, self._objects = editor, player, objects
        self._tracks: Tracks | None = None
        self._is_wanted = False
        self._soon = editor.jobs.timer(300, self._update)
        editor.bind("split_track", self._split, player.no_sequence, partial(self._too_few, 1))
        editor.bind("join_tracks", self._join, player.no_sequence, partial(self._too_few, 2))
        editor.bind("next_doubtful_frame", self._next_doubt, player.no_sequence)
        player.moved.connect(self._follow_player)
        editor.edited.connect(lambda: self._tracks and self._soon.start())
        editor.objects_chosen.connect(self._want)

    @property
    def by_key(self) -> dict[ObjectKey, Track]:
        """As they were last read; none without a sequence."""
        return self._tracks.by_key if self._tracks else {}

    @property
    def chosen(self) -> list[Track]:
        return [self.by_key[key] for key in self._editor.chosen_objects if key in self.by_key]

    def current(self) -> dict[ObjectKey, Track]:
        self._editor.jobs.finish(ASSIST)
        self._editor.jobs.finish(_TRACKS)
        if self._tracks and not self._tracks.is_current:
            self._editor.jobs.wait(_TITLE, self._tracks.update)
            self.updated.emit()
        return self.by_key

    def read_anew(self) -> None:
        self._editor.jobs.cancel(_TRACKS)
        self._tracks = None
        if playback := self._editor.playback:
            self._tracks = Tracks(playback.sequence, playback.ids)
            self._is_wanted = len(playback.sequence) <= _READ_UNASKED
            self._soon.start()
        self.updated.emit()

    def find(self) -> None:
        """Flies to the chosen objects, if need be in the nearest frame that has one."""
        if not self._objects.chosen and (
            frames := [frame for track in self.chosen for frame in track.places]
        ):
            self._player.go(min(frames, key=lambda frame: abs(frame - self._player.playback.frame)))
        self._objects.find()

    def _follow_player(self) -> None:
        playback = self._editor.playback
        if (playback and playback.sequence) is not (self._tracks and self._tracks.sequence):
            self.read_anew()

    def _want(self) -> None:
        if self._editor.chosen_objects and not self._is_wanted:
            self._is_wanted = True
            self._soon.start()

    def _update(self) -> None:
        jobs = self._editor.jobs
        if jobs.running(_TRACKS):
            self._soon.start()
        elif self._tracks and self._is_wanted and not self._tracks.is_current:
            jobs.start(_TRACKS, _TITLE, self._tracks.update, lambda _: self.updated.emit())

    def _too_few(self, count: int) -> str | None:
        if len(self._editor.chosen_objects) >= count:
            return None
        return f"Choose {'a track' if count == 1 else 'two or more tracks'} in the Objects dock first."

    def _split(self) -> None:
        self.current()
        if self._tracks and self.chosen:
            key, frame = self.chosen[0].key, self._player.playback.frame
            new = self._editor.jobs.wait("Splitting", partial(self._tracks.split, key, frame))
            self._show(new, f"From frame {frame} on, {self._editor.object_name(key)} is {new.id} now.")

    def _join(self) -> None:
        self.current()
        if self._tracks and len(keys := [track.key for track in self.chosen]) > 1:
            kept = self._editor.jobs.wait("Joining", partial(self._tracks.join, keys))
            self._show(kept, f"Joined {len(keys):,} tracks into {self._editor.object_name(kept)}.")

    def _show(self, key: ObjectKey, message: str) -> None:
        self.current()
        self._editor.choose_objects([key])
        self._editor.said.emit(f"{message} The frames are saved.")

    def _next_doubt(self) -> None:
        """Of the chosen tracks, and after their last doubt, of the next track that has any."""
        tracks, frame = (
            sorted(self.current().values(), key=lambda track: track.key[::-1]),
            self._player.playback.frame,
        )
        place = tracks.index(self.chosen[0]) + 1 if self.chosen else 0
        later = sorted(
            ((at, track) for track in self.chosen for at in track.doubts if at > frame),
            key=lambda doubt: doubt[0],
        )
        firsts = [(min(track.doubts), track) for track in tracks[place:] + tracks[:place] if track.doubts]
        if not firsts:
            return self._editor.said.emit("No track has a doubtful frame.")
        frame, track = (later or firsts)[0]
        self._player.go(frame, 1)
        self._editor.choose_objects([track.key])
        self._objects.find()
        self._editor.said.emit(
            f"In frame {frame}, {self._editor.object_name(track.key)} {track.doubts[frame]}."
        )
