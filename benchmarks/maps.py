"""Wide maps and long streets, made of copies of real clouds."""

from pathlib import Path

import numpy as np
from carrying import labels_of

import pointviewer as pv
from pointviewer.project.sequence import Sequence


def side_by_side(tile: pv.PointCloud, count: int, in_a_row: bool = False) -> pv.PointCloud:
    """`count` points. Neighbors mirror each other, so that the ground has no steps."""
    copies = -(-count // len(tile))
    low, high = tile.points.min(axis=0), tile.points.max(axis=0)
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
    """The first labeled frames of a sequence as one cloud, without the street's thinly scanned ends."""
    sequence = Sequence.open(drive)
    points = np.vstack([sequence.world_points(frame) for frame in range(frames)])
    labels = np.concatenate([labels_of(drive, frame) & 0xFFFF for frame in range(frames)]).astype(np.int32)
    intensity = np.concatenate([sequence.scan(frame).cloud.fields["intensity"] for frame in range(frames)])
    low, high = np.percentile(points[:, 0], [2, 98])
    kept = (low < points[:, 0]) & (points[:, 0] < high)
    return pv.PointCloud(points[kept], labels=labels[kept], fields={"intensity": intensity[kept]})
