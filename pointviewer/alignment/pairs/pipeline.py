"""Aligning two clouds: from nothing, from a pose that is nearly right, or from points picked by hand."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from pointviewer.alignment.descriptors import Descriptor, Fpfh
from pointviewer.alignment.descriptors.matching import Matches, pool
from pointviewer.alignment.pairs import sizes
from pointviewer.alignment.pairs.finishing import finish
from pointviewer.alignment.pairs.icp import Freedom
from pointviewer.alignment.pairs.options import Options, check_pairs, check_transform
from pointviewer.alignment.pairs.search import Candidate, Search, judge_among
from pointviewer.alignment.pairs.verdict import is_plausible, judge_as_lcd, log_odds
from pointviewer.alignment.result import Alignment, Pose, Settings
from pointviewer.alignment.scale import measure_extent
from pointviewer.alignment.surface import INLIER_DISTANCE, Surface
from pointviewer.alignment.units import in_common_unit
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.geometry.rigid import fit_pairs, scale_of
from pointviewer.progress import Progress, portion, silent

MAX_ALTERNATIVES = 3
# Surfaces of more voxels than this are first matched at larger ones. That ends the search at these log-odds.
COARSE_FROM = 2000
COARSER = 1.7
COARSE_MATCHES = 500
SURE = 3.0
_NO_PAIRS = np.empty((0, 2, 3))


@in_common_unit
def align(
    source: PointCloud,
    target: PointCloud,
    descriptor: str = "auto",
    logdir: str | Path | None = None,
    voxel_size: float | None = None,
    *,
    start: np.ndarray | None = None,
    scale: bool = False,
    level: bool = False,
    radius: float | None = None,
    num_points: int | None = None,
    model: str | Path | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Alignment:
    """The transform of source into target, whatever pose they start in, with a verdict on it.

    A 4x4 `start` is refined, and no other pose is taken. `scale` lets the transform resize the source, and
    `level` lets it turn about z only.

    `descriptor` is "auto", "lcd" or "fpfh". `logdir` is a checkpoint folder in the LCD authors' layout, and
    `model` a file from `train descriptor`. Lengths are in the target's unit, or in meters if that is
    degrees, and derived where not given.
    """
    started = time.perf_counter()
    options = Options(descriptor, logdir, voxel_size, radius, num_points, model, device)
    freedom = Freedom(bool(level), bool(scale))
    if start is not None:
        return _from_guess(source, target, start, _NO_PAIRS, voxel_size, freedom, progress)

    def attempt(factor: float, progress: Progress) -> tuple[Search, list[Candidate]]:
        surfaces = options.prepare(source, target, portion(progress, 0, 0.2), factor)
        matches = options.describer(surfaces[1].voxel).match(*surfaces, portion(progress, 0.2, 0.8))
        search = Search(*surfaces, freedom._replace(scale=True), matches)
        return search, search.from_matches(portion(progress, 0.8, 1))

    def size_ratio() -> float:
        return measure_extent(target).voxel / measure_extent(source).voxel

    def other_unit(progress: Progress) -> str | None:
        factors = [] if scale else sizes.unit_factors(size_ratio())
        factor, convincing = sizes.find_factor(attempt, factors, progress)
        return sizes.size_text(factor) if convincing else None

    factor = 1.0
    if scale:
        factor, _ = sizes.find_factor(attempt, sizes.likely_factors(size_ratio()), portion(progress, 0, 0.6))
        progress = portion(progress, 0.6, 1)
    try:
        surfaces = options.prepare(source, target, portion(progress, 0, 0.15), factor)
    except PointViewerError as refusal:
        if reason := other_unit(portion(progress, 0.15, 1)):
            raise PointViewerError(f"{source.name}: {reason}") from refusal
        raise
    describer = options.describer(surfaces[1].voxel)
    search = Search(*surfaces, freedom)
    name, candidates = find_poses(search, describer, options, portion(progress, 0.15, 0.8))
    assert search.matches is not None

    best, *others = candidates
    shown = [best]
    if judge_among(best, candidates)[0] != "failed":
        shown += [other for other in others if is_plausible(other.evidence, best.evidence)][:MAX_ALTERNATIVES]
    poses, marks = [], np.linspace(0.8, 0.95, len(shown) + 1)
    for place, candidate in enumerate(shown):
        verdict = judge_among(candidate, candidates)
        verdict = verdict if logdir is None else judge_as_lcd(candidate.evidence, verdict)
        step = portion(progress, marks[place], marks[place + 1])
        poses.append(finish(search, candidate, verdict, search.matches.points, candidate is best, step))
    if poses[0].verdict != "aligned" and (reason := other_unit(portion(progress, 0.95, 1))):
        poses = [replace(poses[0], verdict="failed", reason=reason)]
    return _alignment(poses, name, options.settings(surfaces[1].voxel, describer), started)


def find_poses(
    search: Search, describer: Descriptor, options: Options, progress: Progress
) -> tuple[str, list[Candidate]]:
    """By ever more matches, until a pose is beyond doubt. Also names the descriptors that it took."""
    surfaces = search.source, search.target
    # Between two stations, poses come from the walls, and more matches add nothing.
    sighted = all(surface.station for surface in surfaces)
    if options.may_hurry and all(len(side.points) > COARSE_FROM and not side.station for side in surfaces):
        search.matches = coarse_matches(describer, *surfaces, portion(progress, 0, 0.2))
        candidates = search.from_matches(portion(progress, 0.2, 0.3))
        if judge_among(candidates[0], candidates)[0] == "aligned" and log_odds(candidates[0].evidence) > SURE:
            return describer.name, candidates
    search.matches = describer.match(*surfaces, portion(progress, 0.3, 0.6))
    candidates = search.from_matches(portion(progress, 0.6, 0.7))
    if not options.may_pool or sighted or judge_among(candidates[0], candidates)[0] == "aligned":
        return describer.name, candidates
    search.matches = pool(search.matches, Fpfh().match(*surfaces, portion(progress, 0.7, 0.85)))
    return f"{describer.name} + fpfh", search.from_matches(portion(progress, 0.85, 1))


def coarse_matches(describer: Descriptor, source: Surface, target: Surface, progress: Progress) -> Matches:
    """Of fewer and wider patches, which take a third of the time, and are enough for most pairs."""
    matches = describer.match(source.coarsened(COARSER), target.coarsened(COARSER), progress)
    return matches.from_coarser(COARSER, COARSE_MATCHES)


@in_common_unit
def align_pairs(
    source: PointCloud,
    target: PointCloud,
    source_points: np.ndarray,
    target_points: np.ndarray,
    *,
    voxel_size: float | None = None,
    scale: bool = False,
    level: bool = False,
    progress: Progress = silent,
) -> Alignment:
    """The best fit near the pose that joins three or more pairs of points (M, 3), in file coordinates."""
    pairs = check_pairs(source, target, source_points, target_points)
    transform = fit_pairs(pairs, scale=scale)
    return _from_guess(source, target, transform, pairs, voxel_size, Freedom(level, scale), progress)


def _from_guess(
    source: PointCloud,
    target: PointCloud,
    transform: np.ndarray,
    pairs: np.ndarray,
    voxel_size: float | None,
    freedom: Freedom,
    progress: Progress,
) -> Alignment:
    started = time.perf_counter()
    transform = check_transform(transform, source.name, measure_extent(source).center, freedom)
    factor = scale_of(transform) if freedom.scale else 1
    surfaces = Options(voxel_size=voxel_size).prepare(source, target, portion(progress, 0, 0.5), factor)
    picked = (pairs - [surface.center for surface in surfaces]) / [[surface.voxel] for surface in surfaces]
    search = Search(*surfaces, freedom, guess=surfaces[1].from_file @ transform @ surfaces[0].to_file)
    candidates = search.from_guess(portion(progress, 0.5, 0.7))
    verdict = judge_among(candidates[0], candidates)
    pose = finish(search, candidates[0], verdict, picked, True, portion(progress, 0.7, 1))
    pose.coarse_transform = transform
    name, voxel = "picked pairs" if len(pairs) else "none", surfaces[1].voxel
    return _alignment([pose], name, Settings(voxel, 0.0, 0, INLIER_DISTANCE * voxel), started)


def _alignment(poses: list[Pose], name: str, settings: Settings, started: float) -> Alignment:
    best, seconds = vars(poses[0]), time.perf_counter() - started
    return Alignment(**best, alternatives=poses[1:], descriptor=name, settings=settings, seconds=seconds)
