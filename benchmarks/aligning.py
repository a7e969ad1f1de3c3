"""Alignment beside Open3D's tutorial pipeline and KISS-Matcher (pip install kiss-matcher), on the same pairs.

python benchmarks/aligning.py DATA [--pairs N]    recall in each scene, and the mean over the rooms
python benchmarks/aligning.py DATA --unrelated    how often clouds that share nothing are called aligned
"""

import argparse
import importlib.util
import json
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import open3d
import torch
from measure import Row, median_seconds, peak_megabytes

import pointviewer as pv
from pointviewer.alignment.descriptors import lcd
from pointviewer.alignment.pairs import evaluation
from pointviewer.alignment.scenes import LOG, LOW_OVERLAP_LOG, scored_pairs
from pointviewer.geometry.rigid import compose, move, random_motion
from pointviewer.geometry.sampling import evenly

# The plain LCD that the tests check ours against is also the one to time it against.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
from alignment import plain_lcd

ROOMS = ("redkitchen", "mit_lab")  # kitchen_rgb is redkitchen again
# Scenes, their list of pairs, and the voxel size that the peers are given. A right pose is within six voxels.
SETS = [
    (ROOMS, LOG, 0.05),
    (ROOMS, LOW_OVERLAP_LOG, 0.05),
    (("bunny",), LOG, 0.003),
    (("street",), LOG, 0.3),
]
TIMED_PAIRS = 12


def open3d_tutorial(source: pv.PointCloud, target: pv.PointCloud, voxel: float) -> SimpleNamespace:
    """FPFH, RANSAC and point-to-plane ICP, with the settings of Open3D's global registration tutorial."""
    steps, within = open3d.pipelines.registration, open3d.geometry.KDTreeSearchParamHybrid
    open3d.utility.random.seed(0)
    full = [
        open3d.geometry.PointCloud(open3d.utility.Vector3dVector(side.points)) for side in (source, target)
    ]
    thinned = [cloud.voxel_down_sample(voxel) for cloud in full]
    for cloud in (*thinned, full[1]):
        cloud.estimate_normals(within(2 * voxel, 30))
    features = [steps.compute_fpfh_feature(cloud, within(5 * voxel, 100)) for cloud in thinned]
    checks = [
        steps.CorrespondenceCheckerBasedOnEdgeLength(0.9),
        steps.CorrespondenceCheckerBasedOnDistance(1.5 * voxel),
    ]
    coarse = steps.registration_ransac_based_on_feature_matching(
        *thinned,
        *features,
        mutual_filter=True,
        max_correspondence_distance=1.5 * voxel,
        ransac_n=3,
        checkers=checks,
        criteria=steps.RANSACConvergenceCriteria(100_000, 0.999),
    )
    to_plane = steps.TransformationEstimationPointToPlane()
    fine = steps.registration_icp(*full, 0.4 * voxel, coarse.transformation, to_plane)
    return SimpleNamespace(transform=fine.transformation, verdict="none")


def kiss_matcher(source: pv.PointCloud, target: pv.PointCloud, voxel: float) -> SimpleNamespace:
    from kiss_matcher import KISSMatcher, KISSMatcherConfig

    found = KISSMatcher(KISSMatcherConfig(voxel)).estimate(
        source.points.astype(np.float32), target.points.astype(np.float32)
    )
    return SimpleNamespace(transform=compose(found.rotation, found.translation), verdict="none")


def aligners(voxel: float) -> dict[str, Callable]:
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    methods = {"PointViewer": pv.align, "Open3D": partial(open3d_tutorial, voxel=voxel)}
    # KISS-Matcher refuses voxels under 5 mm.
    if importlib.util.find_spec("kiss_matcher") and voxel >= 0.005:
        methods["KISS-Matcher"] = partial(kiss_matcher, voxel=voxel)
    return methods


def compare(scene: Path, log: str, voxel: float, count: int) -> dict[str, list[evaluation.Outcome]]:
    """The methods take turns on each pair, so that a change in the machine's load meets them all."""
    pairs, methods = evenly(np.array(scored_pairs(scene, log)), count), aligners(voxel)
    for method in methods.values():
        method(pv.read(pairs[0].source), pv.read(pairs[0].target))  # imports are not timed
    outcomes: dict[str, list[evaluation.Outcome]] = {name: [] for name in methods}
    for pair in pairs:
        for name, method in methods.items():
            outcomes[name] += evaluation.score_pairs([pair], method, 6 * voxel)
    return outcomes


def unrelated_verdicts(data: Path, count: int = 100) -> dict[str, Counter]:
    """Verdicts on clouds that have no one right pose."""
    random = np.random.default_rng(0)

    def fragment(scene: str) -> pv.PointCloud:
        paths = sorted((data / "scans" / "test" / scene).glob("*.ply"))
        return pv.read(paths[random.integers(len(paths))])

    def scatter(height: float) -> pv.PointCloud:
        points = random.random((20_000, 3)) * (*random.uniform(2, 4, 2), height)
        return pv.PointCloud(move(points, random_motion(random, 3)))

    kinds = {
        "two rooms": (count, lambda: (fragment("redkitchen"), fragment("mit_lab"))),
        "two planes": (count // 10, lambda: (scatter(0.01), scatter(0.01))),
        "a plane and a room": (count // 10, lambda: (scatter(0.01), fragment("redkitchen"))),
        "two clouds of noise": (count // 10, lambda: (scatter(2), scatter(2))),
        "noise and a room": (count // 10, lambda: (scatter(2), fragment("redkitchen"))),
    }
    return {name: Counter(pv.align(*draw()).verdict for _ in range(n)) for name, (n, draw) in kinds.items()}


def dense_pair(data: Path, count: int) -> tuple[pv.PointCloud, pv.PointCloud]:
    """Two real fragments, each resampled to `count` points. Tiles would have no one right pose."""
    random = np.random.default_rng(0)
    pair = scored_pairs(data / "scans" / "test" / "kitchen_rgb")[0]

    def resampled(cloud: pv.PointCloud) -> pv.PointCloud:
        rows = random.integers(len(cloud), size=count)
        return pv.PointCloud(cloud.points[rows] + random.normal(0, 0.003, (count, 3)), cloud.colors[rows])

    return resampled(pv.read(pair.source)), resampled(pv.read(pair.target))


def growth_rows(data: Path) -> list[Row]:
    seconds, megabytes = {}, {}
    for millions in (0.2, 2, 20):
        work = partial(pv.align, *dense_pair(data, int(millions * 1e6)))
        megabytes[millions] = peak_megabytes(work)
        seconds[millions] = median_seconds(work, 1 if millions == 20 else 3)
    return [
        Row("Align, 2M points in each cloud", seconds[2], "200k points", seconds[0.2]),
        Row("Align, 20M points in each cloud", seconds[20], "2M points", seconds[2]),
        Row("Align's memory, 20M points", megabytes[20], "2M points", megabytes[2], "MB"),
    ]


def lcd_row(data: Path) -> Row:
    cloud = pv.read(data / "files" / "scenes" / "lcd_000.ply")
    with tempfile.TemporaryDirectory() as folder:
        plain = plain_lcd.write_checkpoint(Path(folder), 256)
        encoder = lcd.load_checkpoint(Path(folder), torch.device("cpu"))
    ours = median_seconds(lambda: lcd.describe_cloud(cloud, encoder), 1)
    theirs = median_seconds(lambda: plain_lcd.describe(cloud, plain), 1)
    return Row("LCD descriptors of `lcd_000.ply`", ours, "the plain loop and encoder", theirs)


def room_rows(scene: Path) -> list[Row]:
    """Means, since a median would hide the hard pairs, on which we search on."""
    outcomes = compare(scene, LOG, 0.05, TIMED_PAIRS)
    seconds = {name: float(np.mean([pair.seconds for pair in pairs])) for name, pairs in outcomes.items()}
    ours = seconds.pop("PointViewer")
    return [Row(f"A pair of {scene.name}", ours, peer, theirs) for peer, theirs in seconds.items()]


def site_row(scene: Path, pair_seconds: float) -> Row:
    scans = [pv.read(path) for path in sorted(scene.glob("cloud_bin_*.ply"))]
    seconds = median_seconds(partial(pv.align_many, scans), 1) / len(scans)
    return Row(f"All {len(scans)} scans of {scene.name}, for each scan", seconds, "a pair", pair_seconds)


def run(data: Path) -> list[Row]:
    kitchen, lab = (data / "scans" / "test" / room for room in ROOMS)
    rows = [*room_rows(kitchen), *room_rows(lab)]
    return [*rows, site_row(lab, rows[-1].ours), *growth_rows(data), lcd_row(data)]


def print_recalls(scenes: list[Path], log: str, voxel: float, count: int) -> None:
    summaries = defaultdict(list)
    for scene in scenes:
        for name, outcomes in compare(scene, log, voxel, count).items():
            summaries[name].append(scores := evaluation.summarize(outcomes))
            counts = f"{scores['right']} of {scores['pairs']}"
            print(f"{scene.name:12}{log:20}{name:14}{scores['recall']:5.1f}%, {counts}", flush=True)
    if len(scenes) > 1:
        for name, by_scene in summaries.items():
            print(f"{'mean':12}{log:20}{name:14}{evaluation.mean_over_scenes(by_scene)['recall']:5.1f}%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pairs", type=int, default=30, help="at most so many a scene, drawn at random")
    parser.add_argument("--unrelated", action="store_true")
    arguments = parser.parse_args()
    if arguments.unrelated:
        print(json.dumps(unrelated_verdicts(arguments.data), indent=2))
        return
    for names, log, voxel in SETS:
        print_recalls(
            [arguments.data / "scans" / "test" / name for name in names], log, voxel, arguments.pairs
        )


if __name__ == "__main__":
    main()
