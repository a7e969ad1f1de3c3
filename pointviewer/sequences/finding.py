"""Finding objects of one frame in all others, without touching any other label."""

from collections.abc import Collection, Iterator

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.labeling.objects import ObjectKey
from pointviewer.progress import Progress, silent
from pointviewer.project.change import OBJECTS, Relabel
from pointviewer.project.history import Step
from pointviewer.project.provenance import Author
from pointviewer.project.scan import Scan
from pointviewer.project.sequence import Sequence
from pointviewer.sequences.drive import Drive
from pointviewer.sequences.following import MAX_MISSED, Follower
from pointviewer.sequences.given import Given
from pointviewer.sequences.storing import Outcome

FOLLOW = "Follow Objects"


def follow(
    sequence: Sequence, frame: int, keys: Collection[ObjectKey], progress: Progress = silent
) -> Outcome:
    """Forward and backward from `frame` until they are out of sight. One undo step, saved frame by frame."""
    sequence.project.save()
    outcome, step = Outcome([frame]), Step(FOLLOW, stored=True)
    drive = Drive(sequence, reference=frame)
    for done, (other, rows_by_key) in enumerate(_found(drive, frame, keys, outcome.refusals)):
        progress("Following", done / len(sequence))

        def describe(
            scan: Scan, _: Progress, found: dict[ObjectKey, np.ndarray] = rows_by_key
        ) -> list[Relabel]:
            return _edits(scan, keys, found)

        path = sequence.paths[other]
        outcome.refusals += sequence.project.change_files(FOLLOW, [path], describe, step=step)[1]
        outcome.changed += [other] * (path in step.paths)
    outcome.changed.sort()
    return outcome


def _found(
    drive: Drive, start: int, keys: Collection[ObjectKey], refusals: list[PointViewerError]
) -> Iterator[tuple[int, dict[ObjectKey, np.ndarray]]]:
    """Frames, with an (N,) bool for each object found. What a person has said of them is heeded."""
    for frames in (range(start, len(drive)), range(start, -1, -1)):
        follower = Follower()
        for frame in frames:
            try:
                sweep, scan = drive.sweep(frame), drive.sequence.scan(frame)
            except PointViewerError as refusal:
                refusals.append(refusal.with_traceback(None))
                continue
            follower.step(sweep)
            given = Given.of(scan, is_key=False).at(sweep.rows)
            if frame == start:
                given.has_id[:] = True
            # A frame that was painted before its objects were told apart denies nothing.
            follower.correct(given.values, given.has_id, given.ids, given.has_id, only=keys)
            if all(target.missed > MAX_MISSED for target in follower.targets):
                break
            if frame != start:
                numbers = np.arange(len(sweep))
                yield (
                    frame,
                    {seen.key: sweep.at_rows(np.isin(numbers, seen.voxels)) for seen in follower.sightings()},
                )


def _edits(scan: Scan, keys: Collection[ObjectKey], found: dict[ObjectKey, np.ndarray]) -> list[Relabel]:
    given, classes, objects = Given.of(scan, is_key=False), scan.labels, scan.channel(OBJECTS)
    values, ids = given.values.astype(np.int64), given.ids.astype(np.int64)
    for key in keys:  # what an earlier try has taken for them
        earlier = given.open_id & (given.values == key.value) & (given.ids == key.id)
        ids[earlier], values[earlier & given.open_value] = 0, scan.classes.unlabeled[0]
    for key, inside in found.items():
        inside = inside & given.open_id & (given.open_value | (given.values == key.value))
        values[inside], ids[inside] = key.value, key.id
    rows, id_rows = np.flatnonzero(values != given.values), np.flatnonzero(ids != given.ids)
    return [
        classes.edit(rows, values[rows], np.where(ids[rows] != 0, Author.MODEL, Author.FILE)),
        objects.edit(id_rows, ids[id_rows], np.where(ids[id_rows] != 0, Author.MODEL, Author.FILE)),
    ]
