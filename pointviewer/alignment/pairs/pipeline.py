"""Aligning two clouds: from nothing, from a pose that is nearly right, or from points picked by hand."""

import time
from pathlib import Path

import numpy as np

from pointviewer.alignment.descriptors import Fpfh
from pointviewer.alignment.descriptors.matching import pool
from pointviewer.alignment.pairs import icp
from pointviewer.alignment.pairs.options import Options, check_pairs, check_transform
from pointviewer.alignment.pairs.search import Candidate, find_candidates, judge_among, refine_guess
from pointviewer.alignment.pairs.verdict import is_plausible, judge, judge_as_lcd
from pointviewer.alignment.result import Alignment, Pose, Settings, Verdict
from pointviewer.alignment.surface import INLIER_DISTANCE, Surface
from pointviewer.alignment.units import in_common_unit
from pointviewer.cloud import PointCloud
from pointviewer.geometry.rigid import fit_rigid, gaps
from pointviewer.progress import Progress, portion, silent

MAX_ALTERNATIVES = 3


@in_common_unit
def align(
    source: PointCloud,
    target: PointCloud,
    descriptor: str = "auto",
    logdir: str | Path | None = None,
    voxel_size: float | None = None,
    *,
    radius: float | None = None,
    num_points: int | None = None,
    model: str | Path | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Alignment:
    """The transform of source into target, whatever pose they start in, with a verdict on it.

    `descriptor` is "auto", "lcd" or "fpfh". `logdir` is a checkpoint folder in the LCD authors' layout, and
    `model` a file from `train descriptor`. Lengths are in the target's unit, or in meters if that is
    degrees, and derived where not given.
    """
    started = time.perf_counter()
    options = Options(descriptor, logdir, voxel_size, radius, num_points, model, device)
    surfaces = options.prepare(source, target, portion(progress, 0, 0.15))
    describer = options.describer(surfaces[0].voxel)
    name = describer.name
    matches = describer.match(*surfaces, portion(progress, 0.15, 0.5))
    candidates = find_candidates(*surfaces, matches, portion(progress, 0.5, 0.6))
    if options.may_pool and judge_among(candidates[0], candidates)[0] != "aligned":
        name += " + fpfh"
        matches = pool(matches, Fpfh().match(*surfaces, portion(progress, 0.6, 0.75)))
        candidates = find_candidates(*surfaces, matches, portion(progress, 0.75, 0.85))

    best, *others = candidates
    shown = [best]
    if judge_among(best, candidates)[0] != "failed":
        shown += [other for other in others if is_plausible(other.evidence, best.evidence)][:MAX_ALTERNATIVES]
    poses, marks = [], np.linspace(0.85, 1, len(shown) + 1)
    for place, candidate in enumerate(shown):
        verdict = judge_among(candidate, candidates)
        verdict = verdict if logdir is None else judge_as_lcd(candidate.evidence, verdict)
        step = portion(progress, marks[place], marks[place + 1])
        poses.append(_finish(surfaces, candidate, matches.points, verdict, step))
    return _alignment(poses, name, options.settings(surfaces[0].voxel, describer), started)


@in_common_unit
def refine(
    source: PointCloud,
    target: PointCloud,
    transform: np.ndarray,
    *,
    voxel_size: float | None = None,
    progress: Progress = silent,
) -> Alignment:
    """The best fit near `transform`, judged by geometry alone."""
    transform = check_transform(transform, source)
    return _from_guess(source, target, transform, np.empty((0, 2, 3)), voxel_size, progress)


@in_common_unit
def align_pairs(
    source: PointCloud,
    target: PointCloud,
    source_points: np.ndarray,
    target_points: np.ndarray,
    *,
    voxel_size: float | None = None,
    progress: Progress = silent,
) -> Alignment:
    """The best fit near the pose that joins three or more pairs of points (M, 3), in file coordinates."""
    pairs = check_pairs(source, target, source_points, target_points)
    middles = pairs.mean(axis=0)
    centered = pairs - middles
    transform = fit_rigid(centered[:, 0], centered[:, 1], np.ones((1, len(pairs))))[0]
    transform[:3, 3] = middles[1] - transform[:3, :3] @ middles[0]
    return _from_guess(source, target, transform, pairs, voxel_size, progress)


def _from_guess(
    source: PointCloud,
    target: PointCloud,
    transform: np.ndarray,
    pairs: np.ndarray,
    voxel_size: float | None,
    progress: Progress,
) -> Alignment:
    started = time.perf_counter()
    surfaces = Options(voxel_size=voxel_size).prepare(source, target, portion(progress, 0, 0.5))
    voxel = surfaces[0].voxel
    picked = (pairs - [surface.center for surface in surfaces]) / voxel
    guess = surfaces[1].from_file @ transform @ surfaces[0].to_file
    best = refine_guess(*surfaces, guess, portion(progress, 0.5, 0.7))
    pose = _finish(surfaces, best, picked, judge(best.evidence, None), portion(progress, 0.7, 1))
    pose.coarse_transform = transform
    name = "picked pairs" if len(pairs) else "none"
    return _alignment([pose], name, Settings(voxel, 0.0, 0, INLIER_DISTANCE * voxel), started)


def _alignment(poses: list[Pose], name: str, settings: Settings, started: float) -> Alignment:
    best, seconds = vars(poses[0]), time.perf_counter() - started
    return Alignment(**best, alternatives=poses[1:], descriptor=name, settings=settings, seconds=seconds)


def _finish(
    surfaces: tuple[Surface, Surface],
    candidate: Candidate,
    pairs: np.ndarray,
    verdict: tuple[Verdict, str],
    progress: Progress,
) -> Pose:
    """Refines a candidate on the clouds' own points, and takes it to file coordinates."""
    source, target = surfaces
    pose = icp.fit_points(source, target, candidate.pose, progress)
    inliers = pairs[gaps(pairs, pose) < INLIER_DISTANCE]
    return Pose(
        target.to_file @ pose @ source.from_file,
        target.to_file @ candidate.start @ source.from_file,
        *verdict,
        overlap=candidate.evidence.overlap,
        rmse=icp.rmse(source, target, pose) * source.voxel,
        inliers=len(inliers),
        matches=inliers * source.voxel + [source.center, target.center],
    )
