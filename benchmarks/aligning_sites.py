"""Aligning many scans, each site shuffled and each scan turned and shifted at random.

python benchmarks/aligning_sites.py SCENE...       folders of cloud_bin_N.ply with a gt.log, and their mean
python benchmarks/aligning_sites.py --simulated 3  so many tripod surveys of each kind of building
"""

import argparse
import itertools
import sys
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


def score(name: str, clouds: list[pv.PointCloud], truths: Truths, max_shift: float, seed: int) -> np.ndarray:
    """The percentages of the pairs that are right, and that are joined wrongly. It prints them too."""
    moved, places, motions = shuffled(clouds, 30 * max_shift, seed)
    site = pv.align_many(moved)
    degrees, shifts = errors(site, places, motions, truths).T
    right = (degrees < evaluation.MAX_DEGREES) & (shifts < max_shift)
    shares = 100 * np.mean([right, ~right & np.isfinite(shifts)], axis=1)
    sizes = "+".join(str(len(members)) for members in site.members)
    tell(f"{name}, {len(clouds)} scans as {sizes}, {len(truths)} pairs", shares)
    return shares


def tell(name: str, shares: np.ndarray) -> None:
    print(f"{name}: {shares[0]:.1f}% right, {shares[1]:.1f}% joined wrongly", flush=True)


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
    real = [score(scene.name, *read_scene(scene), arguments.seed) for scene in arguments.scenes]
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.simulated)
    simulated = [score(*survey, 0.1, arguments.seed) for survey in surveys(seeds)]
    for name, shares in (("mean over the scenes", real), ("mean over the simulated surveys", simulated)):
        if len(shares) > 1:
            tell(name, np.mean(shares, axis=0))


if __name__ == "__main__":
    main()
