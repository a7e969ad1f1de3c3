"""The ground filter's speed, and, run as a command, its error on data that it has not learned from.

python benchmarks/ground.py DATA    with `pdal` on the PATH, also the error of PDAL's SMRF with its defaults
"""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measure import Row, median_seconds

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
    return pv.PointCloud(np.concatenate(copies))


def run(data):
    fields, town = (pv.read(data / "files" / "airborne" / f"{name}.laz") for name in AIRBORNE[2:])
    pv.find_ground(town)  # loads the libraries
    clouds = {"a town": repeated(town, 4), "the same town": repeated(town, 9), "sparse fields": fields}
    return [
        Row(f"The ground, {len(cloud):,} points of {name}", median_seconds(partial(pv.find_ground, cloud), 1))
        for name, cloud in clouds.items()
    ]


def smrf(cloud):
    with tempfile.TemporaryDirectory() as folder:
        pv.write(Path(folder, "in.las"), cloud)
        subprocess.run(["pdal", "translate", "in.las", "out.las", "smrf"], cwd=folder, check=True)
        return pv.read(Path(folder, "out.las")).labels == 2


def total_error(path, find, ground=(2,), unscored=(0,)):
    """In percent, from the positions alone."""
    cloud = pv.read(path)
    wrong = find(pv.PointCloud(cloud.points)) != np.isin(cloud.labels, ground)
    return 100 * wrong[~np.isin(cloud.labels, unscored)].mean()


def main(data):
    def tell(name, error):
        print(f"{name}: {error:.1f}%", flush=True)

    tiles = [data / "files" / "airborne" / f"{name}.laz" for name in AIRBORNE]
    for path in tiles:
        tell(path.stem, total_error(path, pv.find_ground))
    for name in ("05", "06"):
        path = data / "scenes" / "kitti" / "sequences" / name / "velodyne" / "000000.bin"
        tell(f"KITTI {name}", total_error(path, pv.find_ground, STREET_GROUND, STREET_UNKNOWN))
    for number in (0, 20, 40):
        path = data / "scenes" / "tabletop" / f"learn{number}.ply"
        tell(f"tabletop {number}", total_error(path, pv.find_ground, [1]))
    if shutil.which("pdal"):
        for path in tiles:
            tell(f"SMRF, {path.stem}", total_error(path, smrf))
        # Ours has learned from these, so scripts/train_ground.py scores it, leaving each out in turn.
        errors = {path.stem: total_error(path, smrf) for path in sorted(data.glob("scenes/terrain/*.ply"))}
        for name, error in (errors | {"their mean": np.mean([*errors.values()])}).items():
            tell(f"SMRF, {name}", error)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
