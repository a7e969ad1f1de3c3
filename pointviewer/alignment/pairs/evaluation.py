"""Scoring alignment on pairs whose true pose is known."""

import functools
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pointviewer import formats
from pointviewer.alignment.apply import moved
from pointviewer.alignment.result import Pose
from pointviewer.alignment.scale import measure_extent
from pointviewer.alignment.scenes import Pair
from pointviewer.cloud import PointCloud
from pointviewer.geometry.rigid import random_motion, turn_degrees
from pointviewer.progress import Progress, silent

MAX_DEGREES = 15.0
# The benchmark's 30 cm is for rooms. Scenes of another size altogether are scored in proportion.
ROOM_SHIFT = 0.3
ROOM_VOXEL = 0.05


@dataclass(frozen=True)
class Outcome:
    """How one pair came out; `degrees` and `shift` are its pose's errors."""

    source: str
    target: str
    right: bool
    verdict: str
    degrees: float
    shift: float
    seconds: float


def shift_tolerance(pairs: Sequence[Pair]) -> float:
    """30 cm for rooms in meters; for other scenes as many voxels as that is in a room."""
    some = pairs[:: max(1, len(pairs) // 5)]
    voxel = float(np.median([measure_extent(formats.read(pair.target)).voxel for pair in some]))
    return ROOM_SHIFT if ROOM_VOXEL / 3 < voxel < ROOM_VOXEL * 3 else ROOM_SHIFT * voxel / ROOM_VOXEL


def pose_errors(transform: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The rotation's error in degrees, and the shift's."""
    return turn_degrees(transform, truth), float(np.linalg.norm(transform[:3, 3] - truth[:3, 3]))


def score_pairs(
    pairs: Sequence[Pair],
    aligner: Callable[[PointCloud, PointCloud], Pose],
    max_shift: float,
    *,
    turned: bool = False,
    progress: Progress = silent,
) -> list[Outcome]:
    """`turned` first moves each source at random. Errors are measured with that motion taken out."""
    read = functools.lru_cache(maxsize=2)(formats.read)
    outcomes = []
    for index, pair in enumerate(pairs):
        progress(f"Aligning {pair.source.parent.name}", index / len(pairs))
        source, target, motion = read(pair.source), read(pair.target), np.eye(4)
        if turned:
            seed = zlib.crc32(f"{pair.source.name} {pair.target.name}".encode())
            motion = random_motion(np.random.default_rng(seed), 30 * max_shift)
            source = moved(source, motion)
        started = time.perf_counter()
        result = aligner(source, target)
        seconds = time.perf_counter() - started
        degrees, shift = pose_errors(result.transform @ motion, pair.truth)
        right = degrees < MAX_DEGREES and shift < max_shift
        outcomes.append(
            Outcome(pair.source.name, pair.target.name, right, result.verdict, degrees, shift, seconds)
        )
    return outcomes


def summarize(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Shares are in percent, and None where there is nothing to take a share of."""
    right = [outcome for outcome in outcomes if outcome.right]
    aligned = [outcome for outcome in outcomes if outcome.verdict == "aligned"]
    both = sum(outcome.right for outcome in aligned)

    def share(part: int, whole: Sequence[Outcome]) -> float | None:
        return 100 * part / len(whole) if whole else None

    def median(values: list[float]) -> float | None:
        return float(np.median(values)) if values else None

    return {
        "pairs": len(outcomes),
        "right": len(right),
        "recall": share(len(right), outcomes),
        "aligned": len(aligned),
        "aligned_precision": share(both, aligned),
        "aligned_recall": share(both, right),
        "median_degrees": median([outcome.degrees for outcome in right]),
        "median_shift": median([outcome.shift for outcome in right]),
        "median_seconds": median([outcome.seconds for outcome in outcomes]),
        "longest_seconds": max((outcome.seconds for outcome in outcomes), default=None),
    }


def mean_over_scenes(summaries: Sequence[dict[str, Any]]) -> dict[str, float | None]:
    """The shares of `summarize`, with each scene counting once, however many pairs it has."""
    means: dict[str, float | None] = {}
    for key in ("recall", "aligned_precision", "aligned_recall"):
        shares = [summary[key] for summary in summaries if summary[key] is not None]
        means[key] = float(np.mean(shares)) if shares else None
    return means
