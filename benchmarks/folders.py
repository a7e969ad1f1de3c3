"""How folder jobs scale, and, run as a command, what the neighbors' rims change at the seams of real tiles.

python benchmarks/folders.py DATA
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import Row

import pointviewer as pv

PLAIN_LOOP = """
import sys, pathlib, pointviewer as pv
model = pv.load_model("airborne", "cpu")
for path in pathlib.Path(sys.argv[1]).glob("*.laz"):
    cloud = pv.read(path)
    cloud.labels = model.predict(cloud).labels
    pv.write(pathlib.Path(sys.argv[2], path.name), cloud)
"""
TILES = {"town": ("town_*", 3.0), "country": ("country_*_6802*", 10.0)}  # and the meters that count as a seam


def seconds(*arguments):
    """Of a new Python process, from its start to its end."""
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def segment(source, out, *options):
    command = "-m", "pointviewer", "segment", source, "--out", out, "--model", "airborne", "--device", "cpu"
    return seconds(*command, *options)


def write_towns(data, folder, copies, apart):
    """The six tiles again and again. With `apart`, none adjoins another."""
    for number, path in enumerate(sorted(data.glob("files/airborne/town_*"))):
        cloud = pv.read(path)
        cloud.points[:, 1] += 500 * number * apart
        for copy in range(copies):
            cloud.points[:, 0] += 500
            pv.write(folder / f"{copy}_{path.name}", cloud)
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.laz")}


def run(data):
    from distributed import LocalCluster

    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        tiles, work = write_towns(data, root / "apart", 6, apart=True), "Segment, 36 tiles that do not adjoin"
        plain = seconds("-c", PLAIN_LOOP, tiles, root / "plain")
        one, two = (segment(tiles, root / f"pool {count}", "--workers", count) for count in (1, 2))
        yield Row(f"{work}, 1 worker", one, "a plain loop on all cores", plain)
        yield Row(f"{work}, 2 workers", two, "1 worker", one)
        for count, pool in ((1, one), (2, two)):
            with LocalCluster(
                n_workers=count,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            ) as cluster:
                taken = segment(tiles, root / f"dask {count}", "--scheduler", cluster.scheduler_address)
            yield Row(f"{work}, Dask with {count}", taken, "as many of our own", pool)
        if any(contents(root / name) != contents(root / "pool 1") for name in ("pool 2", "dask 1", "dask 2")):
            raise SystemExit("The files differ")
        yield Row(f"{work}, again with nothing to do", segment(tiles, root / "pool 2"), "the first time", two)
        rims = segment(write_towns(data, root / "adjoining", 6, apart=False), root / "rims", "--workers", 2)
        yield Row("Segment, 36 tiles of 50 m that adjoin in sixes, 2 workers", rims, "without neighbors", two)


def seams(clouds, width):
    """(N,) bool of all their points: those that lie this near another tile's box."""
    boxes = [(cloud.points[:, :2].min(axis=0), cloud.points[:, :2].max(axis=0)) for cloud in clouds]

    def near_others(own):
        places, others = clouds[own].points[:, :2], boxes[:own] + boxes[own + 1 :]
        return (
            np.min([np.maximum(low - places, places - high).max(axis=1) for low, high in others], axis=0)
            < width
        )

    return np.concatenate([near_others(own) for own in range(len(clouds))])


def main(data):
    model = pv.load_model("airborne")
    labelers = {"ground": pv.find_ground, "segment": lambda cloud: model.predict(cloud).labels}
    print("| Tiles | Job | Labeled | Differs from merged | At the seams | Accuracy at the seams |")
    for name, (pattern, width) in TILES.items():
        paths = sorted(data.glob(f"files/airborne/{pattern}"))
        clouds = [pv.read(path) for path in paths]
        fields = {key: np.concatenate([cloud.fields[key] for cloud in clouds]) for key in clouds[0].fields}
        colors = None if clouds[0].colors is None else np.concatenate([cloud.colors for cloud in clouds])
        whole = pv.PointCloud(np.concatenate([cloud.points for cloud in clouds]), colors, None, fields)
        classes, at_seam = np.concatenate([cloud.labels for cloud in clouds]), seams(clouds, width)
        for job, label in labelers.items():
            with tempfile.TemporaryDirectory() as folder:
                for path in paths:
                    shutil.copy(path, folder)
                seconds("-m", "pointviewer", job, folder, "--out", out := Path(folder, "out"))
                written = np.concatenate([pv.read(out / path.name).labels for path in paths])
            truth, written = (labels == 2 if job == "ground" else labels for labels in (classes, written))
            merged, alone = label(whole), np.concatenate([*map(label, clouds)])
            for way, labels in (("each alone", alone), ("with rims", written), ("merged", merged)):
                shares = labels != merged, (labels != merged)[at_seam], (labels == truth)[at_seam]
                figures = " | ".join(f"{100 * share.mean():.2f}" for share in shares)
                print(f"| {name} | {job} | {way} | {figures} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
