"""Fits the weights in pointviewer/alignment/pairs/verdict.py, and prints them.

python recipes/alignment/fit_verdict.py scans/train/*

The examples are the poses that the search proposes: for pairs of these scenes' scans, whether they overlap or
not, and for simulated buildings that repeat. The pairs take turns with the bundled descriptor, the same at
larger voxels, and FPFH. The geometry's weights are fitted first, and then weighed against the descriptors.
The search itself uses the weights, so a run with the printed ones prints slightly different ones.
"""

import argparse
import itertools
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

import pointviewer as pv
from pointviewer.alignment.descriptors.matching import Features, match
from pointviewer.alignment.pairs import verdict
from pointviewer.alignment.pairs.evidence import Evidence
from pointviewer.alignment.pairs.icp import RIGID
from pointviewer.alignment.pairs.options import Options
from pointviewer.alignment.pairs.pipeline import COARSE_MATCHES, COARSER
from pointviewer.alignment.pairs.ransac import SAME_POSE
from pointviewer.alignment.pairs.search import Search
from pointviewer.alignment.scenes import LOW_OVERLAP_LOG, all_pairs
from pointviewer.alignment.sites.site import Link
from pointviewer.alignment.sites.solver import SiteSolver
from pointviewer.geometry.sampling import evenly
from pointviewer.progress import silent

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from alignment import buildings

# Of a scene that lists all its pairs, and of one that lists those which overlap much.
PAIRS = (220, 40)
STRANGERS = 80
BUILDINGS = 45
DESCRIPTORS = ("lcd", "coarse", "fpfh")
# The buildings are few, so each of their examples counts this much.
BUILDING_WEIGHT = 2.0
# A pose that is chained over other scans has drifted, so errors against it count this much.
CHAINED = 0.6


class Example(NamedTuple):
    """A proposed pose, and how many voxels it lies from the truth."""

    scene: str
    pair: tuple
    evidence: Evidence
    error: float


def proposed(search: Search, truth: np.ndarray) -> Iterator[tuple[Evidence, float]]:
    truth = search.target.from_file @ truth @ search.source.to_file
    return ((candidate.evidence, search.apart(candidate.pose, truth)) for candidate in search.from_matches())


def scene_examples(scene: Path) -> Iterator[Example]:
    paths, lists_all = sorted(scene.glob("cloud_bin_*.ply")), (scene / LOW_OVERLAP_LOG).exists()
    truths = {(paths.index(pair.source), paths.index(pair.target)): pair.truth for pair in all_pairs(scene)}
    pairs = evenly(np.array(list(truths)), PAIRS[not lists_all]).tolist()
    if lists_all:
        everyone = itertools.combinations(range(len(paths)), 2)
        unlisted = [pair for pair in everyone if pair not in truths and pair[::-1] not in truths]
        pairs += evenly(np.array(unlisted), STRANGERS).tolist()
    solver = SiteSolver([pv.read(path) for path in paths])
    links = [Link(*pair, truth, verified=True) for pair, truth in truths.items()]
    scans, poses = solver.scans, solver.solve(links=links).poses

    @cache
    def features(scan: int, descriptor: str) -> Features:
        surface = scans.surfaces[scan].coarsened(COARSER) if descriptor == "coarse" else scans.surfaces[scan]
        describer = Options("fpfh" if descriptor == "fpfh" else "lcd").describer(surface.voxel)
        return describer.describe(surface, False, silent)

    for (source, target), descriptor in zip(pairs, itertools.cycle(DESCRIPTORS)):
        matches = match(features(source, descriptor), features(target, descriptor))
        matches = matches.from_coarser(COARSER, COARSE_MATCHES) if descriptor == "coarse" else matches
        search = Search(scans.surfaces[source], scans.surfaces[target], RIGID, matches)
        truth = truths.get((source, target), np.linalg.solve(poses[target], poses[source]))
        for evidence, error in proposed(search, truth):
            error *= 1 if (source, target) in truths else CHAINED
            yield Example(scene.name, (source, target, descriptor), evidence, error)


def building_examples() -> Iterator[Example]:
    kinds = itertools.product((buildings.corridor, buildings.hall, buildings.offices), buildings.WAYS)
    for seed, (kind, way) in zip(range(BUILDINGS), itertools.cycle(kinds)):
        *clouds, truth = buildings.without_stations(kind, way, np.random.default_rng(seed))
        surfaces = Options().prepare(*clouds, silent)
        for surface in surfaces:
            surface.station = None  # between stations, these weights are not used
        matches = Options().describer(surfaces[1].voxel).match(*surfaces, silent)
        for found in proposed(Search(*surfaces, RIGID, matches), truth):
            yield Example("buildings", (seed, kind.__name__, way), *found)


def is_clear(example: Example) -> bool:
    """Neither nearly right, nor a building's repeat, which only the comparison with its rivals can tell."""
    contact = example.evidence.contact
    repeats = example.scene == "buildings" and contact.hovering < verdict.REPEATED_HOVERING * contact.snug
    is_wrong = example.error > 2 * SAME_POSE and not repeats
    return (example.error <= SAME_POSE or is_wrong) and np.isfinite(verdict.log_odds(example.evidence))


def fit(examples: list[Example]) -> dict[str, np.ndarray]:
    """Each is a constant, and the weights of the logarithms."""

    def table(chosen: list[Example], count: int) -> tuple[np.ndarray, list[bool], list[float]]:
        counts = np.array([verdict.log_counts(example.evidence)[:count] for example in chosen])
        weights = [BUILDING_WEIGHT if example.scene == "buildings" else 1 for example in chosen]
        return counts, [example.error <= SAME_POSE for example in chosen], weights

    def stacked(chosen: list[Example], count: int) -> np.ndarray:
        counts, right, weights = table(chosen, count)
        columns = np.column_stack([geometry.decision_function(counts[:, :4]), counts[:, 4:]])
        joint = LogisticRegression(max_iter=1000).fit(columns, right, weights)
        found = np.append(alone * joint.coef_[0, 0], joint.coef_[0, 1:])
        found[0] += joint.intercept_[0]
        return found

    clear = list(filter(is_clear, examples))
    geometry = LogisticRegression(max_iter=1000).fit(*table(clear, 4))
    alone = np.append(geometry.intercept_, geometry.coef_)
    return {
        "WITH_LIKENESS": stacked([example for example in clear if example.evidence.mismatch is not None], 6),
        "WITH_MATCHES": stacked([example for example in clear if example.scene != "buildings"], 5),
        "GEOMETRY_ALONE": alone,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenes", type=Path, nargs="+")
    scenes = parser.parse_args().scenes
    examples = [*itertools.chain(*map(scene_examples, scenes)), *building_examples()]
    for name, weights in fit(examples).items():
        print(name, "=", tuple(weights.round(2).tolist()))


if __name__ == "__main__":
    main()
