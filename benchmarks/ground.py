"""The ground filter on data that it has not learned from: python benchmarks/ground.py DATA"""

import sys
import time
from pathlib import Path

import numpy as np

import pointviewer as pv

AIRBORNE = ("amsterdam_2386_9702", "amsterdam_2397_9705", "country_0300_6802", "town_77055_627760")
# Road, parking, sidewalk, other ground, markings and terrain; and what is not scored.
STREET_GROUND, STREET_UNKNOWN = (40, 44, 48, 49, 60, 72), (0, 1)


def repeated(cloud, times):
    """Mirrored into `times` by `times` tiles, so that the land goes on without a step."""
    points = cloud.points - cloud.points.min(axis=0)
    size, tiles = (
        np.ptp(points, axis=0) * (1, 1, 0),
        [np.array([x, y, 0]) for x, y in np.ndindex(times, times)],
    )
    copies = [tile * size + np.where(tile % 2, size - points, points) for tile in tiles]
    return pv.PointCloud(np.concatenate(copies), labels=np.tile(cloud.labels, len(tiles)))


def score(name, cloud, ground, unscored):
    cloud, start = cloud if isinstance(cloud, pv.PointCloud) else pv.read(cloud), time.process_time()
    found, seconds = pv.find_ground(pv.PointCloud(cloud.points)), time.process_time() - start
    scored = ~np.isin(cloud.labels, unscored)
    found, truth = found[scored], np.isin(cloud.labels[scored], ground)
    errors = (f"{100 * wrong.mean():.1f}" for wrong in (found != truth, truth & ~found, found & ~truth))
    print(f"| {name} | {len(cloud):,} | {' | '.join(errors)} | {seconds:.2f} |", flush=True)


def main(data):
    pv.find_ground(pv.PointCloud(np.eye(3)))  # loads the libraries
    print("| Cloud | Points | Total error, % | Missed | Wrongly ground | CPU seconds |\n" + "|---" * 6 + "|")
    for name in AIRBORNE:
        score(name, data / "files" / "airborne" / f"{name}.laz", [2], [0])
    for sequence in (data / "scenes" / "kitti" / "sequences" / name for name in ("05", "06")):
        score(f"KITTI {sequence.name}", sequence / "velodyne" / "000000.bin", STREET_GROUND, STREET_UNKNOWN)
    for number in (0, 20, 40):
        score(f"tabletop {number}", data / "scenes" / "tabletop" / f"learn{number}.ply", [1], [0])
    town = pv.read(data / "files" / "airborne" / f"{AIRBORNE[-1]}.laz")
    for times in (4, 18):
        score(f"the town, {times**2} times", repeated(town, times), [2], [0])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
