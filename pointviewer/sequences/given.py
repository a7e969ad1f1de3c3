"""Which labels a carry starts from, and which points it may label."""

import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.formats.safe_write import make_folder, safe_write
from pointviewer.progress import Progress, silent
from pointviewer.project.change import OBJECTS
from pointviewer.project.provenance import Author, unreviewed
from pointviewer.project.scan import Scan
from pointviewer.project.sequence import Sequence
from pointviewer.project.side_folder import side_folder

WHOLE_SHARE = 0.5  # a frame with this share of its points labeled counts as labeled throughout
_CARRIED_FOLDER = "carried"


@dataclass(eq=False)
class Given:
    """A frame's (N,) `values` and `ids`, which of them a carry starts from, and which it may replace."""

    values: np.ndarray
    ids: np.ndarray
    has_value: np.ndarray
    has_id: np.ndarray  # also where a person has said that a point is in no object
    open_value: np.ndarray
    open_id: np.ndarray

    @classmethod
    def of(cls, scan: Scan, is_key: bool) -> "Given":
        """In a key frame the labels of other models are given too: the user has seen them there."""
        classes, objects = scan.labels, scan.channel(OBJECTS)
        is_blank = np.isin(classes.values, scan.classes.unlabeled)
        is_blank |= (scan.cloud.labels is None) & (classes.authors == Author.FILE)
        guessed_value, guessed_id = (channel.authors == Author.MODEL for channel in (classes, objects))
        if is_key:
            carried_values, carried_ids = _carried(scan)
            guessed_value &= classes.values == carried_values
            guessed_id &= objects.values == carried_ids
        has_value = ~is_blank & ~guessed_value
        has_id = has_value & ~guessed_id & ((objects.values != 0) | (objects.authors == Author.USER))
        # A point that the user has erased is meant to have no label.
        open_value = guessed_value | (is_blank & (classes.authors != Author.USER))
        open_id = guessed_id | ((objects.values == 0) & (objects.authors != Author.USER))
        # A file from elsewhere counts as reviewed, even if it holds only a few labels.
        is_reviewed = classes.finished and not unreviewed(classes.authors).any() and has_value.any()
        if is_reviewed and (classes.authors.any() or has_value.mean() >= WHOLE_SHARE):
            open_value[:] = False
            if has_id.any():
                has_id, open_id = has_id | (has_value & ~guessed_id), guessed_id
        return cls(classes.values, objects.values, has_value, has_id, open_value, open_id)

    def at(self, rows: np.ndarray) -> "Given":
        return Given(*(array[rows] for array in vars(self).values()))


@dataclass
class Inventory:
    """What the frames of a sequence hold."""

    frames: list[int]  # those that can be read
    refusals: list[PointViewerError]
    keys: dict[int, int]  # the frames to start from -> their count of given points
    whole_keys: list[int]  # those that are labeled throughout
    finished: set[int]  # the key frames that have nothing left to label
    true_digests: set[str]  # of the labels from elsewhere, which equal ones of a model's must not discredit


def take_inventory(sequence: Sequence, progress: Progress = silent) -> Inventory:
    """Key frames are those that a person has worked on; also another model's, if none of them is whole."""
    found, counts, whole, touched = Inventory([], [], {}, [], set(), set()), dict[int, int](), [], set()
    open_values, open_ids, has_objects = set(), set(), False
    for frame in range(len(sequence)):
        progress("Reading the labels", frame / len(sequence))
        try:
            scan = sequence.scan(frame)
        except PointViewerError as refusal:
            found.refusals.append(refusal.with_traceback(None))
            continue
        found.frames.append(frame)
        found.true_digests |= scan.true_digests
        given = Given.of(scan, is_key=True)
        has_objects |= bool(given.ids.any())
        is_point = scan.cloud.finite_mask() & scan.cloud.points.any(axis=1)
        open_values |= {frame} if (given.open_value & is_point).any() else set()
        open_ids |= {frame} if (given.open_id & is_point).any() else set()
        if count := int(np.count_nonzero(given.has_value & is_point)):
            counts[frame] = count
            whole += [frame] * (count >= WHOLE_SHARE * int(is_point.sum()))
            if (given.has_value & (scan.labels.authors != Author.MODEL)).any():
                touched.add(frame)
    chosen = touched if touched.intersection(whole) else counts.keys()
    found.keys = {frame: count for frame, count in counts.items() if frame in chosen}
    found.whole_keys = [frame for frame in whole if frame in chosen]
    found.finished = found.keys.keys() - open_values - (open_ids if has_objects else set())
    return found


def remember_carried(scan: Scan, values: np.ndarray, ids: np.ndarray) -> None:
    """So that the next carry tells its own work from that of other models."""
    make_folder((path := _carried_path(scan)).parent)
    with safe_write(path) as stream:
        np.savez_compressed(stream, values=values, ids=ids)


def _carried(scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    """What the last carry gave each point. Without a record, something that equals no label."""
    with (
        suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error),
        np.load(_carried_path(scan)) as record,
    ):
        return record["values"].reshape(len(scan.cloud)), record["ids"].reshape(len(scan.cloud))
    return np.array(np.nan), np.array(np.nan)


def _carried_path(scan: Scan) -> Path:
    return side_folder(scan.path.parent) / _CARRIED_FOLDER / f"{scan.path.name}.npz"
