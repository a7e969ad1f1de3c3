"""Tracks: the objects of one class and id in all frames, where they are doubtful, splitting and joining."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.geometry.rigid import move
from pointviewer.labeling.objects import ObjectKey, Objects, free_ids
from pointviewer.progress import Progress, silent
from pointviewer.project.change import OBJECTS, Change, Edit
from pointviewer.project.provenance import unreviewed
from pointviewer.project.scan import Scan
from pointviewer.project.sequence import Sequence
from pointviewer.project.sequence_ids import SequenceIds

# An object of few points changes by chance.
_MAX_COUNT_RATIO, _COUNT_SLACK = 2.0, 15
_MAX_SWERVE, _MAX_GROWTH = 1.2, 1.5  # meters from one frame to the next


class Place(NamedTuple):
    """An object in one frame: its `center` (3,) in the world and its `size`, in meters."""

    points: int
    center: np.ndarray
    size: float
    reviewed: bool


@dataclass(eq=False)
class Track:
    """One object through the sequence. `places` are by frame, ascending."""

    key: ObjectKey
    places: dict[int, Place] = field(default_factory=dict)

    @property
    def span(self) -> tuple[int, int]:
        """The first frame and the last."""
        return min(self.places), max(self.places)

    @cached_property
    def doubts(self) -> dict[int, str]:
        """The frames to look at, each with the reason. One that a person has labeled is never among them."""
        frames, doubts = [*self.places], {}
        for index in range(1, len(frames)):
            pair = frames[index - 1 : index + 1]
            unsure = [frame for frame in pair if not self.places[frame].reviewed]
            if unsure and (reason := self._surprise(frames[max(index - 2, 0) : index + 1])):
                doubts[unsure[-1]] = reason
        return doubts

    def _surprise(self, frames: list[int]) -> str | None:
        """What is odd about the last of two or three frames."""
        first, before, now = (self.places[frame] for frame in (frames[0], *frames[-2:]))
        fewer, more = sorted((before.points, now.points))
        if frames[-1] - frames[-2] > 1 and more > _COUNT_SLACK:
            return "was out of sight"
        if len(frames) == 3:
            velocity = (before.center - first.center) / (frames[1] - frames[0])
            if np.linalg.norm(now.center - before.center - velocity * (frames[2] - frames[1])) > _MAX_SWERVE:
                return "jumps"
        if abs(now.size - before.size) > _MAX_GROWTH and fewer > _COUNT_SLACK:
            return "changes its size"
        return "gains or loses many points" if more > _MAX_COUNT_RATIO * fewer + _COUNT_SLACK else None


class Tracks:
    """`update` reads the frames that have changed since it last ran; at first, all that have objects."""

    def __init__(self, sequence: Sequence, ids: SequenceIds | None = None) -> None:
        self.sequence, self.ids = sequence, ids or SequenceIds(sequence)
        self.by_key: dict[ObjectKey, Track] = {}
        self._places: dict[int, dict[ObjectKey, Place]] = {}
        self._stale = set(range(len(sequence)))
        sequence.project.changed.connect(self._note)

    @property
    def is_current(self) -> bool:
        return not self._stale

    def update(self, progress: Progress = silent) -> dict[ObjectKey, Track]:
        """Returns the new `by_key`."""
        for done, frame in enumerate(frames := sorted(self._stale)):
            progress("Reading the tracks", done / len(frames))
            self._stale.discard(frame)
            self._places[frame] = self._read(frame) if self.ids.of(frame) else {}
        by_key: dict[ObjectKey, Track] = {}
        for frame, places in sorted(self._places.items()):
            for key, place in places.items():
                by_key.setdefault(key, Track(key)).places[frame] = place
        self.by_key = by_key
        return by_key

    def split(self, key: ObjectKey, frame: int, progress: Progress = silent) -> ObjectKey:
        """From this frame on, the track is a new object, whose key is returned. One undo step, and saved."""
        first, last = (track := self.update()[key]).span
        if not first < frame <= last:
            raise PointViewerError(
                f"Object {key.id} is in frames {first} to {last}; go to the first frame of its second part"
            )
        self.ids.reserve(scan := self.sequence.scan(last))
        new = ObjectKey(key.value, int(free_ids(scan)[0]))
        self._rename("Split Track", [key], new, [at for at in track.places if at >= frame], progress)
        return new

    def join(self, keys: Collection[ObjectKey], progress: Progress = silent) -> ObjectKey:
        """All become the one that begins first, whose key is returned. One undo step, and saved."""
        tracks = self.update()
        kept, *others = sorted(keys, key=lambda key: (tracks[key].span[0], -len(tracks[key].places)))
        frames = {frame for key in others for frame in tracks[key].places}
        self._rename("Join Tracks", others, kept, frames, progress)
        return kept

    def _rename(
        self, name: str, old: list[ObjectKey], new: ObjectKey, frames: Iterable[int], progress: Progress
    ) -> None:
        """Which points form the object is no surer than before, so each keeps its author."""

        def describe(scan: Scan, _: Progress) -> list[Edit]:
            classes, ids = scan.labels, scan.channel(OBJECTS)
            rows = np.flatnonzero(
                np.any([(classes.values == value) & (ids.values == id_) for value, id_ in old], 0)
            )
            others = rows[classes.values[rows] != new.value]
            return [
                classes.edit(others, new.value, classes.authors[others]),
                ids.edit(rows, new.id, ids.authors[rows]),
            ]

        project = self.sequence.project
        project.save()
        paths = [self.sequence.paths[frame] for frame in sorted(frames)]
        if refusals := project.change_files(name, paths, describe, progress)[1]:
            raise PointViewerError(
                f"{refusals[0]} (frames left as they were: {len(refusals)} of {len(paths)})"
            )

    def _read(self, frame: int) -> dict[ObjectKey, Place]:
        places, pose = {}, np.eye(4)
        with suppress(PointViewerError):  # without poses, a track is still an id in many frames
            pose = self.sequence.pose(frame)
        with suppress(PointViewerError):  # it is reported if the user goes there
            scan = self.sequence.scan(frame)
            objects, channels = Objects(scan), (scan.labels, scan.channel(OBJECTS))
            for key, found in objects.by_key.items():
                points = move(scan.cloud.points[found.rows], pose) * objects.scale
                if len(points := points[np.isfinite(points).all(axis=1)]):
                    low, high = points.min(axis=0), points.max(axis=0)
                    reviewed = not any(unreviewed(channel.authors[found.rows]).any() for channel in channels)
                    places[key] = Place(
                        len(points), (low + high) / 2, float(np.linalg.norm(high - low)), reviewed
                    )
        return places

    def _note(self, change: Change) -> None:
        self._stale |= {frame for frame in map(self.sequence.frame_of, change.paths) if frame is not None}
