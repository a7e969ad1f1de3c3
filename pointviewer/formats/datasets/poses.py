"""Files that list where a sensor was: KITTI's matrices, TUM's quaternions, and KITTI's calibration."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointviewer.formats.refusals import Refusal, excerpt, naming
from pointviewer.formats.text.dialect import Dialect, is_comment, sniff
from pointviewer.formats.text.encoding import as_utf8
from pointviewer.geometry.rigid import compose, from_quaternions

_TUM_WIDTH = 8
_WIDTHS = (4, _TUM_WIDTH, 12, 13, 16, 17)
# As TUM, ROS and EuRoC name them.
_TUM_NAMES = (
    "t|time.*|.*stamp.*",
    *(f"(t|p|pos|.*position|prsr)?{axis}" for axis in "xyz"),
    *(f"(q|quat|.*orientation|qrs){axis}" for axis in "xyzw"),
)


@dataclass
class Trajectory:
    """`poses` (N, 4, 4) from the sensor into the world, and their `times` (N,) if the file has any."""

    poses: np.ndarray
    times: np.ndarray | None = None

    def at(self, times: np.ndarray) -> np.ndarray:
        """(K, 4, 4) between the nearest poses. Beyond the ends, those stay."""
        from scipy.spatial.transform import Rotation, Slerp

        assert self.times is not None
        known, firsts = np.unique(self.times, return_index=True)
        poses, times = self.poses[firsts], times.clip(known[0], known[-1])
        turns = Slerp(known, Rotation.from_matrix(poses[:, :3, :3]))(times).as_matrix()
        return compose(turns, np.column_stack([np.interp(times, known, axis) for axis in poses[:, :3, 3].T]))


def read_trajectory(path: Path) -> Trajectory:
    """A line holds a 3x4 or 4x4 row by row, perhaps after a time; or a time, a position and a quaternion."""
    with naming(path):
        lines = _lines(path)
        dialect = (sniff([line for _, line in lines[:8] if not is_comment(line)]) or (Dialect(),))[0]
        numbers, rows = _table(lines, dialect)
        if rows.shape[1] not in _WIDTHS or (rows.shape[1] == 4 and len(rows) % 4):
            raise Refusal(
                f"has {rows.shape[1]} numbers a line; a pose is the 12 numbers of a 3x4 matrix, "
                "or 8 as in “time x y z qx qy qz qw”"
            )
        if rows.shape[1] == 4:
            numbers, rows = numbers[::4], rows.reshape(-1, 16)
        times = rows[:, 0] if rows.shape[1] not in (12, 16) else None
        if rows.shape[1] == _TUM_WIDTH:
            quaternions = np.roll(rows[:, 4:], 1, axis=1)
            is_rigid = np.abs(np.linalg.norm(quaternions, axis=1) - 1) < 0.01
            poses = compose(from_quaternions(quaternions), rows[:, 1:4])
        else:
            matrices = rows[:, rows.shape[1] % 4 :][:, :12].reshape(-1, 3, 4)
            turns = matrices[:, :, :3]
            is_rigid = np.abs(turns @ turns.mT - np.eye(3)).max(axis=(1, 2)) < 0.02
            poses = compose(turns, matrices[:, :, 3])
        if not is_rigid.all():
            raise Refusal(f"line {numbers[is_rigid.argmin()]} is no pose: it holds no rotation")
    return Trajectory(poses, times)


def read_times(path: Path) -> np.ndarray:
    """KITTI's times.txt: a number a line."""
    with naming(path):
        return _table(_lines(path), Dialect(), least_width=1)[1][:, 0]


def read_calibration(path: Path) -> np.ndarray | None:
    """`Tr` of KITTI's calib.txt, the (4, 4) from the scanner into the camera; None if there is none."""
    with naming(path):
        for number, line in _lines(path):
            key, _, rest = line.partition(":")
            if key.strip() == "Tr":
                matrix = _table([(number, rest)], Dialect())[1]
                if matrix.size != 12 or abs(np.linalg.det(matrix.reshape(3, 4)[:, :3]) - 1) > 0.05:
                    raise Refusal(f"line {number}: Tr is not the 12 numbers of a rigid motion")
                return np.vstack([matrix.reshape(3, 4), [0, 0, 0, 1]])
    return None


def _lines(path: Path) -> list[tuple[int, str]]:
    """Those that hold anything, with their numbers."""
    with as_utf8(path) as (stream, _):
        lines = stream.read().decode("utf-8-sig", "replace").splitlines()
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip(' \t,;"\x1a')]


def _named_columns(heading: str, dialect: Dialect) -> list[int]:
    """Those of a time, a position and a quaternion, in TUM's order; none unless all are named."""
    names = [re.sub(r"\[.*\]|[\W_]", "", cell.lower()) for cell in dialect.cells(heading.lstrip("#% "))]
    found = [[place for place, name in enumerate(names) if re.fullmatch(tum, name)] for tum in _TUM_NAMES]
    return [places[0] for places in found] if all(found) else []


def _table(
    lines: list[tuple[int, str]], dialect: Dialect, least_width: int = 3
) -> tuple[list[int], np.ndarray]:
    """The line number of each row, and the rows."""
    numbers, rows, columns = list[int](), list[list[float]](), list[int]()
    for number, line in lines:
        cells = [] if is_comment(line) else dialect.cells(line)
        if not rows and sum(map(dialect.is_number, cells)) < least_width:
            columns = _named_columns(line, dialect) or columns
        elif cells:
            named = [cells[place] for place in columns if place < len(cells)]
            cells = named if columns else [*filter(None, cells)]
            try:
                row = [*map(float if dialect.decimal == "." else dialect.value, cells)]
            except ValueError:
                row = [math.nan]
            if not math.isfinite(sum(row)):
                cell = next((cell for cell in cells if not math.isfinite(dialect.value(cell))), line)
                raise Refusal(f"line {number} holds {excerpt(cell.encode())}, which is no number")
            if rows and len(row) != len(rows[0]):
                raise Refusal(f"line {number} has {len(row)} numbers, and those before it {len(rows[0])}")
            numbers.append(number)
            rows.append(row)
    if not rows:
        raise Refusal("holds no rows of numbers")
    return numbers, np.array(rows)
