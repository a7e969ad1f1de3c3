"""Searching among a site's scans region by region, so that no tree has to hold a large scan whole."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from pointviewer.geometry.blocks import BLOCK, CHUNK
from pointviewer.geometry.rigid import move
from pointviewer.progress import Progress, in_chunks, portion
from pointviewer.survey.state import Survey

if TYPE_CHECKING:
    from scipy.spatial import KDTree

# Points farther apart than this share of the searched cloud's size are far whichever partner they get.
_NEAR_SHARE, _FAR_SLACK = 0.01, 0.05
REGION_BLOCKS = 1024  # of all scans together: four million points
_CORNERS = np.array([*product((False, True), repeat=3)])
Rows = dict[int, np.ndarray]  # by scan, ascending


def regions(
    survey: Survey, asking: Sequence[int], searched: Sequence[int], margin: float, progress: Progress
) -> Iterator[tuple[Rows, Rows, Progress]]:
    """Each finite row of the `asking` scans once, with at least the `searched` within `margin` meters."""
    boxes = {scan: _block_boxes(survey, scan) for scan in {*asking, *searched}}
    centers = np.vstack([own.mean(axis=0) for own in boxes.values()])
    slack = np.array([[-margin], [margin]])

    def split(box: np.ndarray, step: Progress) -> Iterator[tuple[Rows, Rows, Progress]]:
        low, high = box + slack
        blocks = {
            scan: np.flatnonzero(((own[1] >= low) & (own[0] <= high)).all(axis=1))
            for scan, own in boxes.items()
        }
        inside = centers[_within(centers, box)]
        spans = np.ptp(inside, axis=0) if len(inside) else np.zeros(3)
        if not any(len(blocks[scan]) for scan in asking):
            return
        if sum(map(len, blocks.values())) <= REGION_BLOCKS or spans.max() <= margin:
            asked = {scan: _rows_within(survey, scan, blocks[scan], box) for scan in asking}
            yield (
                asked,
                {scan: _rows_within(survey, scan, blocks[scan], box + slack) for scan in searched},
                step,
            )
            return
        along = inside[:, axis := spans.argmax()]
        cut = np.clip(np.median(along), along.min() + margin / 4, along.max() - margin / 4)
        for side in (0, 1):
            half = box.copy()
            half[1 - side, axis] = cut
            yield from split(half, portion(step, side / 2, (side + 1) / 2))

    return split(np.array([[-np.inf] * 3, [np.inf] * 3]), progress)


def _block_boxes(survey: Survey, scan: int) -> np.ndarray:
    """(2, blocks, 3): the lowest and the highest corner of a box around each block, in the site's frame."""
    index = survey.members[scan].index
    corners = move(np.where(_CORNERS[:, None], index.high, index.low), survey.placements[scan])
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def _within(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    return ((points >= box[0]) & (points < box[1])).all(axis=1)


def _rows_within(survey: Survey, scan: int, blocks: np.ndarray, box: np.ndarray) -> np.ndarray:
    index, found = survey.members[scan].index, [np.empty(0, np.int32)]
    for part in in_chunks(len(blocks), CHUNK // BLOCK):
        ranks = index.ranks_in(blocks[part])
        found.append(index.rows[ranks[_within(move(index.positions[ranks], survey.placements[scan]), box)]])
    return np.sort(np.concatenate(found))


def nearest_within(searched: "KDTree", points: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Distances (N,) and rows of the tree. Where none is within `reach`, the distance is infinite."""
    # A repeated point, such as a scanner's missing returns, is slow to search and is asked for once.
    keys = (points - points[:1]) @ (1.0, np.e, np.pi)
    _, distinct, copies = np.unique(keys, return_index=True, return_inverse=True)
    # An exact search from far away visits a large part of a dense cloud.
    near = (
        reach if np.isfinite(reach) else _NEAR_SHARE * float(np.linalg.norm(searched.maxes - searched.mins))
    )
    gaps, rows = searched.query(points[distinct], distance_upper_bound=np.nextafter(near, np.inf), workers=-1)
    if near < reach:
        far = np.isinf(gaps)
        gaps[far], rows[far] = searched.query(points[distinct[far]], eps=_FAR_SLACK, workers=-1)
    return gaps[copies], rows[copies]
