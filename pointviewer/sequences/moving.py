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
_MAX_FOOT_HEIGHT, _MAX_VEHICLE_HEIGHT = 1.0, 4.5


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
    moves = _stands_with(sweep, passed, _MIN_POINTS)
    moves[sweep.feet_of(np.flatnonzero(moves))[0]] = True
    return moves


def may_move(sweep: Sweep, drive: Drive, frame: int) -> np.ndarray:
    """(M,) bool: the clusters of a vehicle's height that the frames around lack, be they gone or hidden."""
    lacking = ~sweep.is_ground
    for neighbor in neighbors_of(drive, frame, (-3, 3)):
        gaps = neighbor.tree.query(sweep.points[lacking], distance_upper_bound=1)[0]
        lacking[lacking] = gaps > 0.15 + 0.006 * sweep.ranges[lacking]
    is_low = sweep.cluster_shares(sweep.heights > _MAX_VEHICLE_HEIGHT) == 0
    return _stands_with(sweep, lacking, 2 * _MIN_POINTS) & is_low


def _stands_with(sweep: Sweep, flags: np.ndarray, count: int) -> np.ndarray:
    """(M,) bool: the clusters with many flags. A crown is full of gaps, but does not stand on the ground."""
    stands = sweep.cluster_shares(sweep.heights < _MAX_FOOT_HEIGHT) > 0
    has_enough = np.bincount(sweep.clusters, flags)[sweep.clusters] >= count
    return stands & has_enough & (sweep.cluster_shares(flags) >= _MIN_SHARE)
