"""Wide maps and long streets, made of copies of real clouds."""

from pathlib import Path

import numpy as np
from carrying import labels_of

import pointviewer as pv
from pointviewer.project.sequence import Sequence


def side_by_side(tile: pv.PointCloud, count: int, in_a_row: bool = False) -> pv.PointCloud:
    """`count` points. Neighbors mirror each other, so that the ground has no steps."""
    copies = -(-count // len(tile))
    low, high = np.percentile(tile.points, [2 * in_a_row, 100 - 2 * in_a_row], axis=0)
    side, parts = copies if in_a_row else int(np.ceil(np.sqrt(copies))), []
    for copy in range(copies):
        place = np.array([copy % side, copy // side, 0])
        parts.append(np.where(place % 2, low + high - tile.points, tile.points) + place * (high - low))
    return pv.PointCloud(
        np.vstack(parts)[:count],
        labels=np.resize(tile.labels, count),
        fields={name: np.resize(values, count) for name, values in tile.fields.items()},
    )


def stacked(drive: Path, frames: int = 10) -> pv.PointCloud:
    """The first labeled frames of a sequence, as one cloud."""
    sequence = Sequence.open(drive)
    clouds = [sequence.scan(frame).cloud for frame in range(frames)]
    return pv.PointCloud(
        np.vstack([sequence.world_points(frame) for frame in range(frames)]),
        labels=np.concatenate([labels_of(drive, frame) & 0xFFFF for frame in range(frames)]).astype(np.int32),
        fields={"intensity": np.concatenate([cloud.fields["intensity"] for cloud in clouds])},
    )
