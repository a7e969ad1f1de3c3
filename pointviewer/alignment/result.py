"""What an alignment returns."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Verdict = Literal["aligned", "uncertain", "failed"]


@dataclass(frozen=True)
class Settings:
    """The settings that were used, as given or as derived. Lengths are in the files' units."""

    voxel_size: float
    radius: float
    num_points: int
    inlier_distance: float


@dataclass(eq=False)
class Pose:
    """One way to lay the source on the target. Transforms are (4, 4), in file coordinates."""

    transform: np.ndarray
    # Where refinement started: RANSAC's pose, or the one that the user gave.
    coarse_transform: np.ndarray
    verdict: Verdict
    reason: str
    # The share of the smaller cloud's surface that lies within the inlier distance of the other cloud.
    overlap: float
    # The RMS distance between the two surfaces where they meet, and not between their points; else 0.
    rmse: float
    # From the start, or else from where the files lie: the source's mean travel, and its turn in degrees.
    moved: float
    turned: float
    # The factor that the transform resizes the source by, beyond the units that the files state.
    scale: float
    inliers: int
    # (inliers, 2, 3): the source point and the target point of each match, each in its file's coordinates.
    matches: np.ndarray


@dataclass(eq=False)
class Alignment(Pose):
    """The best pose, and how it was found."""

    # Other distinct, plausible poses, best first.
    alternatives: list[Pose]
    descriptor: str
    settings: Settings
    seconds: float
