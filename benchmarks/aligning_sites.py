"""Aligning many scans, each site shuffled and each scan turned and shifted at random.

python benchmarks/aligning_sites.py SCENE...       folders of cloud_bin_N.ply with a gt.log
python benchmarks/aligning_sites.py --simulated 3  so many tripod surveys of each kind of building
"""

import argparse
import itertools
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import pointviewer as pv
from pointviewer.alignment.pairs import evaluation
from pointviewer.alignment.scenes import all_pairs
from pointviewer.alignment.sites.site import Site
from pointviewer.geometry.rigid import move, random_motion

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from alignment import buildings

# The seeds below this one were used to design the method.
FIRST_SEED = 100
TIMED_PAIRS = 8

# By source and target: the true transform between them.
Truths = dict[tuple[int, int], np.ndarray]


def shuffled(clouds: list[pv.PointCloud], reach: float, seed: int) -> tuple[list, np.ndarray, np.ndarray]:
    """The moved clouds in their new order, each original's place in it, and each one's motion."""
    random = np.random.default_rng(seed)
    motions, order = np.array([random_motion(random, reach) for _ in clouds]), random.permutation(len(clouds))
    moved = [pv.PointCloud(move(clouds[scan].points, motions[scan]), clouds[scan].colors) for scan in order]
    return moved, np.argsort(order), motions


def errors(site: Site, places: np.ndarray, motions: np.ndarray, truths: Truths) -> np.ndarray:
    """(pairs, 2): in degrees and as a shift; nan where the two scans are not in one group."""
    poses, groups = site.poses[places] @ motions, np.array(site.groups)[places]
    return np.array(
        [
            evaluation.pose_errors(np.linalg.solve(poses[target], poses[source]), truth)
            if groups[source] == groups[target]
            else (np.nan, np.nan)
            for (source, target), truth in truths.items()
        ]
    )


def score(name: str, clouds: list[pv.PointCloud], truths: Truths, max_shift: float, seed: int) -> str:
    moved, places, motions = shuffled(clouds, 30 * max_shift, seed)
    pair_seconds = []
    for source, target in list(truths)[:: max(1, len(truths) // TIMED_PAIRS)]:
        started = time.process_time()
        pv.align(moved[places[source]], moved[places[target]])
        pair_seconds.append(time.process_time() - started)
    started = time.process_time()
    site = pv.align_many(moved)
    seconds = (time.process_time() - started) / len(clouds)
    degrees, shifts = errors(site, places, motions, truths).T
    right = (degrees < evaluation.MAX_DEGREES) & (shifts < max_shift)
    sizes = "+".join(str(len(members)) for members in site.members)
    return (
        f"{name:16}{len(clouds):3} scans as {sizes:14}{right.sum():4} of {len(truths):<4} pairs right, "
        f"{np.sum(~right & np.isfinite(shifts))} joined wrongly; "
        f"median error {1000 * np.median(shifts[right]) if right.any() else 0:.1f} mm; "
        f"{seconds:.2f} CPU s a scan, as {seconds / np.median(pair_seconds):.1f} pairs"
    )


def read_scene(scene: Path) -> tuple[list[pv.PointCloud], Truths, float]:
    pairs, paths = all_pairs(scene), sorted(scene.glob("cloud_bin_*.ply"))
    truths = {(paths.index(pair.source), paths.index(pair.target)): pair.truth for pair in pairs}
    return [pv.read(path) for path in paths], truths, evaluation.shift_tolerance(pairs)


def surveys(seeds: range) -> Iterator[tuple[str, list[pv.PointCloud], Truths]]:
    """Every pair of a building's scans is scored, whether or not they overlap."""
    for kind, seed in itertools.product((buildings.corridor, buildings.hall, buildings.offices), seeds):
        scans = buildings.survey(kind, np.random.default_rng(seed))
        truths = {
            (source, target): np.linalg.solve(scans[target][1], scans[source][1])
            for target, source in itertools.combinations(range(len(scans)), 2)
        }
        yield f"{kind.__name__} {seed}", [pv.PointCloud(points) for points, _ in scans], truths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenes", type=Path, nargs="*")
    parser.add_argument("--simulated", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0, help="of the order and the poses")
    arguments = parser.parse_args()
    for scene in arguments.scenes:
        print(score(scene.name, *read_scene(scene), arguments.seed), flush=True)
    for name, clouds, truths in surveys(range(FIRST_SEED, FIRST_SEED + arguments.simulated)):
        print(score(name, clouds, truths, 0.1, arguments.seed), flush=True)


if __name__ == "__main__":
    main()
