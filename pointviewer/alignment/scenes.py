"""Scans with known poses in the 3DMatch layout: cloud_bin_N.ply beside a gt.log."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointviewer.errors import PointViewerError

LOG = "gt.log"
LOW_OVERLAP_LOG = "gt_low_overlap.log"


@dataclass(frozen=True, eq=False)
class Pair:
    """Two scans, and the true pose between them."""

    source: Path
    target: Path
    # (4, 4), source into target.
    truth: np.ndarray
    # Whether the two fragments follow each other in their recording.
    neighbors: bool


def read_pairs(scene: Path, log: str = LOG) -> list[Pair]:
    """A record `i j n` is followed by the matrix that maps cloud j into cloud i."""
    path = scene / log
    try:
        records = np.array(path.read_text(encoding="utf-8").split(), dtype=np.float64).reshape(-1, 19)
    except OSError as error:
        raise PointViewerError(f"{path}: cannot be read: {error.strerror}") from error
    except ValueError as error:
        raise PointViewerError(f"{path}: is not a list of `i j n` lines, each with a 4x4 matrix") from error
    if not len(records) or not np.isfinite(records).all():
        raise PointViewerError(f"{path}: holds no pairs, or numbers that are not finite")
    pairs = [
        Pair(
            scene / f"cloud_bin_{j:.0f}.ply",
            scene / f"cloud_bin_{i:.0f}.ply",
            truth.reshape(4, 4),
            j == i + 1,
        )
        for (i, j), truth in zip(records[:, :2].tolist(), records[:, 3:], strict=True)
    ]
    for cloud in (path for pair in pairs for path in (pair.source, pair.target)):
        if not cloud.is_file():
            raise PointViewerError(f"{cloud}: is named in {log} but does not exist")
    return pairs


def scored_pairs(scene: Path, log: str = LOG) -> list[Pair]:
    """As in the 3DMatch benchmark, whose scenes have a low-overlap list, neighbors are too easy to count."""
    in_benchmark = (scene / LOW_OVERLAP_LOG).exists()
    pairs = [pair for pair in read_pairs(scene, log) if not (in_benchmark and pair.neighbors)]
    if not pairs:
        raise PointViewerError(
            f"{scene / log}: lists only neighbors, which this scene's benchmark leaves out"
        )
    return pairs


def all_pairs(scene: Path) -> list[Pair]:
    """Every pair whose pose is known, to learn from."""
    low_overlap = read_pairs(scene, LOW_OVERLAP_LOG) if (scene / LOW_OVERLAP_LOG).exists() else []
    return read_pairs(scene) + low_overlap
