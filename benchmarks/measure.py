"""What every benchmark shares: a result row, medians, peak memory and real scans of any size."""

import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

import pointviewer as pv
from pointviewer.paging import shrink_heap


@dataclass
class Row:
    """Our figure, and the one that it is set beside, if any, in the same unit."""

    work: str
    ours: float
    beside: str = ""
    theirs: float = 0
    unit: str = "s"


def median_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peak_megabytes(work: Callable[[], object]) -> float:
    """How far resident memory rises above its present level while `work` runs."""
    shrink_heap()  # or memory that earlier work has freed would be reused unseen
    process = psutil.Process()
    before = peak = process.memory_info().rss
    finished = threading.Event()

    def watch() -> None:
        nonlocal peak
        while not finished.wait(0.005):
            peak = max(peak, process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        work()
    finally:
        finished.set()
        watcher.join()
    return (peak - before) / 1e6


def tiled_scan(data: Path, count: int) -> pv.PointCloud:
    """A real colored room, repeated side by side until it has `count` points."""
    room = pv.read(data / "files" / "scenes" / "lcd_000.ply")
    tiles = -(-count // len(room))
    side = int(np.ceil(np.sqrt(tiles)))
    step = np.ptp(room.points, axis=0) * 1.02
    shifts = [step * (tile % side, tile // side, 0) for tile in range(tiles)]
    points = np.concatenate([room.points + shift for shift in shifts])[:count]
    return pv.PointCloud(points, np.tile(room.colors, (tiles, 1))[:count])


def peak_of_process(*command: object, home: Path) -> tuple[float, str]:
    """The most megabytes that the command ever had resident, mapped files included, and its output."""
    environment = os.environ | {"POINTVIEWER_HOME": str(home)}
    # By way of a small process, since a child's peak starts at its parent's.
    report = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    output = subprocess.check_output([sys.executable, "-c", report, *map(str, command)], env=environment)
    *lines, peak = output.decode().splitlines()
    return int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6, "\n".join(lines)
