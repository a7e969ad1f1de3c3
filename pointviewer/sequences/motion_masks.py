"""Which points of each frame move, kept at a bit a point so that they are found only once."""

from collections.abc import Iterable

import numpy as np

from pointviewer.labeling.document import Document
from pointviewer.progress import Progress, silent
from pointviewer.project.sequence import Sequence


class MotionMasks:
    """`find` may run on a worker while the others are asked."""

    def __init__(self, sequence: Sequence) -> None:
        self.sequence, self._packed = sequence, dict[int, np.ndarray]()

    def knows(self, frames: Iterable[int]) -> bool:
        return all(frame in self._packed for frame in frames)

    def find(self, frames: Iterable[int], progress: Progress = silent) -> None:
        from pointviewer.sequences.moving import moving_points

        wanted = [frame for frame in frames if frame not in self._packed and frame < len(self.sequence)]
        for frame, moves in moving_points(self.sequence, wanted, progress) if wanted else ():
            self._packed[frame] = np.packbits(moves)

    def by_rank(self, document: Document, frames: range) -> np.ndarray:
        """(M,) bool for a document of these frames."""
        masks = [
            np.unpackbits(self._packed[frame], count=len(scan.cloud))
            for frame, scan in zip(frames, document.scan.frames, strict=True)
        ]
        return np.concatenate(masks).view(bool)[document.index.rows]
