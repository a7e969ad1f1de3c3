"""A file's points a block at a time, for clouds that do not fit into memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.formats.reading import read, readable_format, split_roles
from pointviewer.formats.refusals import naming
from pointviewer.progress import in_chunks


def skim_points(path: Path) -> Iterator[np.ndarray]:
    """(n, 3) runs of points from all over a file, each quick to read; none in some formats."""
    with naming(path):
        if skim := getattr(readable_format(path).module, "skim_points", None):
            yield from skim(path)


def read_blocks(
    path: str | Path, rows_per_block: int, columns: str | Sequence[str] | None = None
) -> Iterator[np.ndarray]:
    """The points that `read` gives, as (n, 3) float64 arrays in file order. Only the last may be shorter.

    Binary PLY, binary PCD, LAS, LAZ and .bin are streamed; any other file is read whole first.
    """
    path = Path(path)
    if rows_per_block < 1:
        raise PointViewerError(f"{path}: a block must have at least one row, not {rows_per_block}")
    with naming(path):
        file_format = readable_format(path)
        stream_points = getattr(file_format.module, "stream_points", None)
        # `read` refuses roles for a file that names its own fields.
        takes_roles = file_format.free_columns or not columns
        if (
            stream_points
            and takes_roles
            and (blocks := stream_points(path, split_roles(columns), rows_per_block))
        ):
            yield from blocks
            return
    points = read(path, columns).points
    yield from (points[rows] for rows in in_chunks(len(points), rows_per_block))
