"""The points that move: those whose place another frame saw to be empty."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress, silent
from pointviewer.project.sequence import Sequence
from pointviewer.sequences.drive import Drive
from pointviewer.sequences.sweep import Sweep

# The near ones see the same places; only the far ones show that a walker has left.
NEIGHBOR_STEPS = (-14, -7, -4, -2, 2, 4, 7, 14)
_MIN_SHARE, _MIN_POINTS = 0.3, 5
_MAX_FOOT_HEIGHT = 1.0


def moving_points(
    sequence: Sequence, frames: Iterable[int], progress: Progress = silent
) -> Iterator[tuple[int, np.ndarray]]:
    """Each of the frames, ascending, with an (N,) bool for its rows."""
    drive, frames = Drive(sequence, kept_sweeps=2 * max(NEIGHBOR_STEPS) + 4), sorted(frames)
    for place, frame in enumerate(frames):
        progress("Finding what moves", place / len(frames))
        sweep = drive.sweep(frame)
        yield frame, sweep.at_rows(moving_voxels(sweep, neighbors_of(drive, frame)))


def neighbors_of(drive: Drive, frame: int, steps: Iterable[int] = NEIGHBOR_STEPS) -> Iterator[Sweep]:
    for other in sorted({min(max(frame + step, 0), len(drive) - 1) for step in steps} - {frame}):
        with suppress(PointViewerError):  # a damaged frame is refused when its own turn comes
            yield drive.sweep(other)


def moving_voxels(sweep: Sweep, neighbors: Iterable[Sweep]) -> np.ndarray:
    """(M,) bool. Whole clusters are judged, since a long vehicle hides most of the place that it leaves."""
    above, passed = np.flatnonzero(~sweep.is_ground), np.zeros(len(sweep), bool)
    for neighbor in neighbors:
        passed[above] |= neighbor.sees_through(sweep.points[above])
    clusters = sweep.clusters
    feet = np.full(clusters.max(initial=0) + 1, np.inf)
    np.minimum.at(feet, clusters, sweep.heights.astype(float))
    # Beams pass between leaves, but a crown does not stand on the ground.
    is_candidate = (np.bincount(clusters, passed, len(feet)) >= _MIN_POINTS) & (feet < _MAX_FOOT_HEIGHT)
    moves = is_candidate[clusters] & (sweep.cluster_shares(passed) >= _MIN_SHARE)
    moves[sweep.feet_of(np.flatnonzero(moves))[0]] = True
    return moves
