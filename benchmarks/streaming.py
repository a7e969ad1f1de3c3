"""The peak memory of the commands on a LAZ tile of 10 million points, beside that on a tenth of it."""

import sys
import tempfile
from pathlib import Path

from large_files import write_town
from measure import Row, peak_of_process

_COMMANDS = {
    "info": [],
    "convert": ["{}/copy.ply"],
    "ground": ["--out", "{}/ground.laz"],
    "segment": ["--out", "{}/segmented.laz"],
}


def run(data: Path) -> list[Row]:
    peaks: dict[str, list[float]] = {}
    for count in (10_000_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            path, home = write_town(data, Path(folder) / "town.laz", count), Path(folder) / "home"
            for name, rest in _COMMANDS.items():
                command = [sys.executable, "-m", "pointviewer", name, path, *(a.format(folder) for a in rest)]
                peaks.setdefault(name, []).append(peak_of_process(*command, home=home)[0])
            peer = [sys.executable, "-c", "import laspy, sys; laspy.read(sys.argv[1])", path]
            peaks.setdefault("laspy", []).append(peak_of_process(*peer, home=home)[0])
    rows = [Row(f"`{name}`, 10M points", peaks[name][0], "at 1M", peaks[name][1], "MB") for name in _COMMANDS]
    return [*rows, Row("`info`, 10M points", peaks["info"][0], "`laspy.read`", peaks["laspy"][0], "MB")]
