"""The changes that need no solver. Each gives the new state."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from pointviewer.alignment import apply
from pointviewer.alignment.sites.files import read_poses
from pointviewer.alignment.sites.site import Link
from pointviewer.alignment.units import rescaled
from pointviewer.survey.state import SOURCE, TARGET, PosedBy, Survey


def as_in_files(survey: Survey) -> Survey:
    """A scan stays fixed only if it lay so already."""
    poses = survey.members.file_poses
    fixed = frozenset(scan for scan in survey.fixed if np.array_equal(poses[scan], survey.poses[scan]))
    return _all_anew(replace(survey, fixed=fixed), poses, "files")


def with_matrix(survey: Survey, path: Path, scan: int | None) -> Survey:
    """From a file with a 4x4 for `scan`, or with a pose for each scan."""
    from pointviewer.alignment.pairs.icp import Freedom
    from pointviewer.alignment.pairs.options import check_transform

    def checked(pose: np.ndarray, member: int) -> np.ndarray:
        # A matrix between two units is rigid only in one.
        frame, own = np.diag(survey.members.to_meters)[:3], np.diag(in_meters[member])[:3]
        center = survey.members[member].center * own
        rigid = check_transform(
            rescaled(pose, own, frame), str(path), center, Freedom(scale=not survey.is_site)
        )
        return rescaled(rigid, 1 / own, 1 / frame)

    in_meters, numbers = survey.members.to_meters @ survey.members.file_poses, apply.read_numbers(path)
    if scan is not None and (numbers is None or len(numbers) <= 16):
        return survey.placed([scan], checked(apply.read_matrix(path), scan), "matrix")
    poses = [checked(pose, member) for member, pose in enumerate(read_poses(path, len(survey)))]
    return _all_anew(survey, np.array(poses), "matrix")


def moving_with(survey: Survey, scan: int) -> list[int]:
    """What a drag of this scan moves: a group that is not joined stays in one piece."""
    return [scan] if scan in survey.joined else survey.group_of(scan)


def dragged(survey: Survey, scans: list[int], motion: np.ndarray) -> Survey:
    """`motion` (4, 4), or one for each scan, is in the site's frame, in meters."""
    to_meters = survey.members.to_meters
    return survey.placed(scans, np.linalg.solve(to_meters, motion @ to_meters @ survey.poses[scans]), "hand")


def with_fixed(survey: Survey, scans: Collection[int]) -> Survey:
    """Fixes them where they are, or frees them if all are fixed."""
    return replace(
        survey, fixed=survey.fixed - {*scans} if survey.fixed >= {*scans} else survey.fixed | {*scans}
    )


def with_cut(survey: Survey, links: Collection[Link]) -> Survey:
    """Cuts them, or restores them if all are cut. Solving says what a restored link is worth."""
    restores = all(link.state == "cut" for link in links)
    return replace(
        survey,
        links=tuple(
            replace(link, state="doubtful" if restores else "cut") if link in links else link
            for link in survey.links
        ),
    )


def with_pair_pose(survey: Survey, number: int) -> Survey:
    """Two scans in one of the poses of their result."""
    pose, poses = survey.pair_poses[number], survey.poses.copy()
    poses[SOURCE] = poses[TARGET] @ pose.transform
    is_aligned = pose.verdict == "aligned"
    link = Link(SOURCE, TARGET, pose.transform, pose.overlap, pose.rmse, verified=is_aligned, state="used")
    links = (link,) * (pose.verdict != "failed")
    return replace(survey, poses=poses, links=links, posed_by="surfaces", pose_number=number)


def swapped(survey: Survey) -> Survey:
    """Source and target, as their files lie."""
    points = [
        point._replace(scan=1 - point.scan)
        if point.twin_scan is None
        else point._replace(point=point.twin, twin=point.point)
        for point in survey.points
    ]
    return replace(Survey.of(survey.members[::-1]), points=tuple(points), limits=survey.limits)


def _all_anew(survey: Survey, poses: np.ndarray, by: PosedBy) -> Survey:
    poses, fixed = poses.copy(), list(survey.fixed)
    poses[fixed] = survey.poses[fixed]
    return replace(survey, poses=poses, links=(), posed_by=by, only_refined=False, result=None, problems=())
