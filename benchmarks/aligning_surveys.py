"""Alignment on what surveyors bring: buildings that repeat, strips, other scales, crops and stray points.

python benchmarks/aligning_surveys.py DATA [PART]...

The parts are buildings, stationless, corridor, precision, scale and robustness.
"""

import argparse
import itertools
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.spatial.transform import Rotation

import pointviewer as pv
from pointviewer.alignment.scenes import scored_pairs
from pointviewer.alignment.surface import Surface
from pointviewer.geometry.rigid import compose, move, random_motion

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from alignment import buildings
from alignment.buildings import mean_error

# In meters: the mean error of a right pose.
RIGHT = 0.1
# The seeds below these were used to design the method.
BUILDING_SEEDS = range(100, 105)
STATIONLESS_SEEDS = range(200, 215)


def tally(name: str, outcomes: list[tuple[str, float]], right: float = RIGHT) -> str:
    errors = [error for _, error in outcomes if error < right]
    aligned = Counter(error < right for verdict, error in outcomes if verdict == "aligned")
    count = f"{len(errors):3} of {len(outcomes):<3} right, within {1000 * max(errors, default=0):.1f} mm"
    return f'{name:32}{count}; "aligned": {aligned[True]} right, {aligned[False]} wrong'


def outcome(source: pv.PointCloud, target: pv.PointCloud, truth: np.ndarray, **options) -> tuple[str, float]:
    result = pv.align(source, target, **options)
    return result.verdict, mean_error(result.transform, truth, source)


def simulated_buildings(_: Path) -> Iterator[str]:
    for kind in (buildings.corridor, buildings.hall, buildings.offices):
        outcomes = []
        for seed in BUILDING_SEEDS:
            random = np.random.default_rng(seed)
            building, degrees = kind(random), random.uniform(0.7, 1.2)
            scans = [building.scan(number, random, degrees) for number in range(4)]
            pairs = (0, 1), (1, 3), (0, 3), (2, 0), (1, 2)
            for (first, second), state in zip(pairs, np.roll(buildings.STATES, seed), strict=True):
                outcomes.append(outcome(*buildings.as_pair(scans[first], scans[second], state, random)))
        yield tally(kind.__name__, outcomes)


def without_stations(_: Path) -> Iterator[str]:
    """Some of these clouds would pass for a tripod's, so none is let have a station."""
    with mock.patch.object(Surface, "station", None):
        for kind in (buildings.corridor, buildings.hall, buildings.offices):
            cases = zip(STATIONLESS_SEEDS, itertools.cycle(buildings.WAYS))
            pairs = (
                buildings.without_stations(kind, way, np.random.default_rng(seed)) for seed, way in cases
            )
            yield tally(f"{kind.__name__}, no stations", [outcome(*pair) for pair in pairs])


def corridor(data: Path) -> Iterator[str]:
    random, pairs = np.random.default_rng(0), scored_pairs(data / "scans" / "test" / "corridor")
    scans = [
        ((pv.read(pair.source).points, pair.truth), (pv.read(pair.target).points, np.eye(4)))
        for pair in pairs
    ]
    for state in buildings.STATES:
        yield tally(
            f"corridor, {state}", [outcome(*buildings.as_pair(*pair, state, random)) for pair in scans]
        )


def open3d_icp(source: pv.PointCloud, target: pv.PointCloud, reach: float) -> np.ndarray:
    import open3d

    steps = open3d.pipelines.registration
    clouds = [
        open3d.geometry.PointCloud(open3d.utility.Vector3dVector(side.points)) for side in (source, target)
    ]
    clouds[1].estimate_normals()
    return steps.registration_icp(
        *clouds, reach, np.eye(4), steps.TransformationEstimationPointToPlane()
    ).transformation


def slip(random: np.random.Generator, shift: float, degrees: float) -> np.ndarray:
    turn, direction = (vector / np.linalg.norm(vector) for vector in random.normal(size=(2, 3)))
    return compose(Rotation.from_rotvec(degrees * turn, degrees=True).as_matrix(), shift * direction)


def precision(data: Path) -> Iterator[str]:
    def errors(source: np.ndarray, target: np.ndarray, motion: np.ndarray, reach: float) -> list[float]:
        clouds, truth = (pv.PointCloud(move(source, motion)), pv.PointCloud(target)), np.linalg.inv(motion)
        return [outcome(*clouds, truth)[1], mean_error(open3d_icp(*clouds, reach), truth, clouds[0])]

    def line(name: str, ours: float, theirs: float) -> str:
        return f"{name:44}{1000 * ours:8.1f} mm, Open3D's ICP {1000 * theirs:8.1f} mm"

    random, of_strips = np.random.default_rng(0), []
    room = pv.read(data / "files" / "scenes" / "lcd_000.ply").points
    yield line("lcd_000, interleaved", *errors(room[::2], room[1::2], slip(random, 0.02, 0.5), 0.05))
    for path in sorted((data / "files" / "airborne").glob("*.laz")):
        points = pv.read(path).points
        points = points - points.mean(axis=0)
        across, first = (
            (points[:, 0] - points[:, 0].min()) / np.ptp(points[:, 0]),
            random.random(len(points)) < 0.5,
        )
        for overlap in (1 / 3, 3 / 4):
            width = 1 / (2 - overlap)
            strips = points[first & (across < width)], points[~first & (across > 1 - width)]
            of_strips.append(errors(*strips, slip(random, 0.7, 0.1), 1.0))
            yield line(f"{path.stem}, {overlap:.0%}", *of_strips[-1])
    yield line(f"the median of {len(of_strips)} pairs of strips", *np.median(of_strips, axis=0))
    yield line("the worst of each", *np.max(of_strips, axis=0))


def real_clouds(data: Path) -> Iterator[np.ndarray]:
    """Rooms that the descriptor has not learned from."""
    yield pv.read(data / "files" / "scenes" / "lcd_000.ply").points
    for scene, number in itertools.product(("redkitchen", "mit_lab"), (5, 20, 35)):
        yield pv.read(data / "scans" / "test" / scene / f"cloud_bin_{number}.ply").points


def halves(points: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    first = random.random(len(points)) < 0.5
    return points[first], points[~first]


def scale(data: Path) -> Iterator[str]:
    random = np.random.default_rng(0)
    for factor in (1.02, 1.1, 0.4, 1 / 0.3048, 1000):
        noticed, found = 0, []
        for points in real_clouds(data):
            source, target = halves(points, random)
            source = source[source[:, 0] < np.quantile(source[:, 0], 0.7)]
            motion = random_motion(random, 3) @ np.diag([factor] * 3 + [1])
            clouds = pv.PointCloud(move(source, motion)), pv.PointCloud(target)
            try:
                noticed += "--scale" in pv.align(*clouds).reason
            except pv.PointViewerError as error:
                noticed += "--scale" in str(error)
            found.append(outcome(*clouds, np.linalg.inv(motion), scale=True))
        yield tally(f"x {factor:.3g}: {noticed} noticed; --scale", found)


def robustness(data: Path) -> Iterator[str]:
    random, outcomes = np.random.default_rng(0), {"a crop of 5%": [], "10% stray points": []}
    for points in real_clouds(data):
        source, target = halves(points, random)
        for _ in range(3):
            distances = np.linalg.norm(source - random.choice(source), axis=1)
            crop, motion = source[distances < np.quantile(distances, 0.05)], random_motion(random, 3)
            clouds = (
                pv.PointCloud(move(crop, motion)),
                pv.PointCloud(points[::-1] if len(crop) < 1000 else target),
            )
            outcomes["a crop of 5%"].append(outcome(*clouds, np.linalg.inv(motion)))
        for reach in (0.5, 1.5, 5):
            low, high = points.mean(axis=0) + np.outer((-reach, reach), np.ptp(points, axis=0))
            sides = [
                np.vstack([side, random.uniform(low, high, (len(side) // 10, 3))])
                for side in (source, target)
            ]
            result = pv.align(pv.PointCloud(move(sides[0], motion)), pv.PointCloud(sides[1]))
            error = mean_error(result.transform @ motion, np.eye(4), pv.PointCloud(source))
            outcomes["10% stray points"].append((result.verdict, error))
    return (tally(name, found) for name, found in outcomes.items())


PARTS = {
    "buildings": simulated_buildings,
    "stationless": without_stations,
    "corridor": corridor,
    "precision": precision,
    "scale": scale,
    "robustness": robustness,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*")
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        for line in PARTS[part](arguments.data):
            print(line, flush=True)


if __name__ == "__main__":
    main()
