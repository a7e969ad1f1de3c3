"""From a candidate to a result: the last fit, its figures, and the files' coordinates."""

import numpy as np

from pointviewer.alignment.pairs.fine_fit import FEW_PATCHES, MANY_PATCHES, Patches, fit_patches
from pointviewer.alignment.pairs.search import IN_PLACE, Candidate, Search
from pointviewer.alignment.pairs.sizes import misfit_factor, size_text
from pointviewer.alignment.result import Pose, Verdict
from pointviewer.alignment.surface import INLIER_DISTANCE
from pointviewer.geometry.rigid import gaps, move, scale_of, turn_degrees
from pointviewer.progress import Progress

# A scan with more points, a tripod scan and one that was nearly in place get the most exact fit.
DENSE_SCAN = 200_000
# Keypoints place a scan to about this many voxels.
KEYPOINT_ERROR = 0.3
# Scans stay exactly as they were given if a fit cannot tell that from its own result. This chi-square is far
# above the textbook's, since patches share their points.
INSIGNIFICANT = 250


def finish(
    search: Search,
    candidate: Candidate,
    verdict: tuple[Verdict, str],
    pairs: np.ndarray,
    is_best: bool,
    progress: Progress,
) -> Pose:
    """`pairs` (M, 2, 3) are matches or picked points, in the surfaces' coordinates."""
    source, target, before = search.source, search.target, search.before
    apart = search.apart(candidate.pose, before)
    pose = before if apart < KEYPOINT_ERROR else candidate.pose
    is_survey = apart < IN_PLACE or source.station or len(source.detail) > DENSE_SCAN
    count = MANY_PATCHES if is_best and is_survey and verdict[0] != "failed" else FEW_PATCHES
    pose, remaining = fit_patches(source, target, pose, search.freedom, count, progress)
    if is_best and not search.freedom.scale and (factor := misfit_factor(search, candidate, pose, remaining)):
        verdict = "failed" if verdict[0] == "failed" else "uncertain", size_text(factor)
    if apart < 1 and remaining.significance(before @ np.linalg.inv(pose)) < INSIGNIFICANT:
        pose = before
    elif verdict[0] == "failed" and search.guess is not None:
        # A fit that cannot be trusted is no reason to take the user's pose away.
        pose, remaining = before, Patches(source, target, before, count).measure(before)
        candidate = search.weighed(before, before)
    inliers = pairs[gaps(pairs, pose) < INLIER_DISTANCE]
    travels = np.linalg.norm(move(source.points, pose) - move(source.points, before), axis=1)
    return Pose(
        target.to_file @ pose @ source.from_file,
        target.to_file @ candidate.start @ source.from_file,
        *verdict,
        overlap=candidate.evidence.overlap,
        rmse=remaining.rms * target.voxel,
        moved=float(travels.mean()) * target.voxel,
        turned=turn_degrees(pose / scale_of(pose), before / scale_of(before)),
        scale=scale_of(pose) * target.voxel / source.voxel if search.freedom.scale else 1.0,
        inliers=len(inliers),
        matches=inliers * [[source.voxel], [target.voxel]] + [source.center, target.center],
    )
