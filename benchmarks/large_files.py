"""Files of any size: a real airborne tile, laid side by side and written piece by piece."""

import sys
from collections.abc import Iterator
from pathlib import Path

import laspy
import numpy as np

_PLY_RECORD = np.dtype(
    [(axis, "<f4") for axis in "xyz"] + [(name, "u1") for name in ("red", "green", "blue")]
)


def _tiles(data: Path, count: int) -> Iterator[laspy.LasData]:
    tile = laspy.read(data / "files" / "airborne" / "town_77055_627755.laz")
    x, y, side = np.array(tile.X), np.array(tile.Y), int(np.ceil(np.sqrt(count / len(tile))))
    for number, start in enumerate(range(0, count, len(tile))):
        tile.X, tile.Y = x + np.ptp(x) * (number % side), y + np.ptp(y) * (number // side)
        yield tile if count - start >= len(tile) else tile[: count - start]


def write_town(data: Path, path: Path, count: int) -> Path:
    """A LAS or LAZ with all of the tile's fields and classes, or a colored binary PLY without labels."""
    if path.exists():
        return path
    if path.suffix != ".ply":
        with laspy.open(path, "w", header=next(_tiles(data, count)).header) as writer:
            for tile in _tiles(data, count):
                writer.write_points(tile.points)
        return path
    types = {"f": "float", "u": "uchar"}
    properties = "".join(f"property {types[_PLY_RECORD[name].kind]} {name}\n" for name in _PLY_RECORD.names)
    origin = next(_tiles(data, count)).xyz.min(axis=0)
    with path.open("wb") as stream:
        header = f"ply\nformat binary_little_endian 1.0\nelement vertex {count}\n{properties}end_header\n"
        stream.write(header.encode())
        for tile in _tiles(data, count):
            shade = np.minimum(tile.intensity / 8, 255)
            columns = [*(tile.xyz - origin).T, shade, 60 + 0.7 * shade, 0.6 * shade]
            stream.write(np.rec.fromarrays(columns, _PLY_RECORD).tobytes())
    return path


if __name__ == "__main__":  # DATA FILE POINTS
    write_town(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
