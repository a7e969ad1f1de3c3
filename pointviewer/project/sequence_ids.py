"""The object ids that a sequence uses, so that a new object gets one that no frame has."""

from contextlib import suppress

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.companions import existing_companions
from pointviewer.formats.label_files import is_kitti, read_ids
from pointviewer.project.change import OBJECTS
from pointviewer.project.files import may_have_labels
from pointviewer.project.scan import Scan
from pointviewer.project.sequence import Sequence


class SequenceIds:
    """Reads each frame once, and of SemanticKITTI's only the label file."""

    def __init__(self, sequence: Sequence) -> None:
        self._sequence, self._stored = sequence, dict[int, set[int]]()
        sequence.project.saved.connect(self._note)

    def reserve(self, scan: Scan) -> None:
        """From now on, a new object in this frame or any other gets none of these ids."""
        scan.class_file.ids_in_sequence = self.all

    def all(self) -> set[int]:
        return set().union(*map(self.of, range(len(self._sequence))))

    def of(self, frame: int) -> set[int]:
        """With any unsaved edits. A frame that cannot be read has none."""
        path = self._sequence.paths[frame]
        if scan := self._sequence.project.open_scans.get(path):
            return _ids(scan)
        if frame not in self._stored:
            found = set()
            with suppress(PointViewerError):
                if (companions := existing_companions(path)) and is_kitti(companions[0]):
                    found = set(np.flatnonzero(np.bincount(read_ids(companions[0]))).tolist()) - {0}
                elif may_have_labels(path):
                    found = _ids(self._sequence.scan(frame))
            self._stored[frame] = found
        return self._stored[frame]

    def _note(self, scan: Scan) -> None:
        if (frame := self._sequence.frame_of(scan.path)) is not None:
            self._stored[frame] = _ids(scan)


def _ids(scan: Scan) -> set[int]:
    return scan.channels[OBJECTS].counts.keys() - {0} if OBJECTS in scan.channels else set()
