"""Control points: pairs picked on two scans, and points whose surveyed coordinates are known."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.formats.refusals import Refusal, excerpt, naming
from pointviewer.formats.text.dialect import Dialect, is_comment, sniff
from pointviewer.formats.text.encoding import as_utf8
from pointviewer.geometry.rigid import fit_pairs, move
from pointviewer.survey.state import UNKNOWN, ControlPoint, Point, Survey

# Points must spread across their line by this share of their spread along it.
_MIN_WIDTH = 0.02
_NEEDED = {False: "three that do not lie on one line", True: "two that lie apart, seen from above"}
_WITH_THOUSANDS = r"[-+]?\d{1,3}([, ]\d{3}){2}([.,]\d+)?"
_HEADINGS = (r"x|e|east|easting", r"y|n|north|northing", r"z|h|height|elev|elevation|rl")


def places(survey: Survey, points: Sequence[ControlPoint]) -> np.ndarray:
    """(K, 2, 3): where each point and its twin lie in the site's frame, in meters."""
    poses = survey.members.to_meters @ np.vstack([survey.poses, [np.eye(4)]])
    ends = [(point.scan, -1 if point.twin_scan is None else point.twin_scan) for point in points]
    coordinates = np.reshape([(point.point, point.twin) for point in points], (-1, 2, 1, 3))
    return move(coordinates, poses[np.array(ends, int).reshape(-1, 2)])[:, :, 0]


def residuals(survey: Survey) -> np.ndarray:
    """(K, 3) in meters, from each twin to its point; NaN while one is incomplete."""
    ends = places(survey, survey.points)
    return ends[:, 0] - ends[:, 1]


def residuals_alone(survey: Survey, source: int, target: int) -> np.ndarray:
    """Those of the pairs between two scans, under the pose that they give. NaN until they give one."""
    rows = rows_between(survey, source, target)
    try:
        pose = survey.poses[target] @ pose_from_pairs(survey, source, target)
    except PointViewerError:
        return np.full((len(rows), 3), np.nan)
    return residuals(survey.placed([source], pose, "points"))[rows]


def rms(offsets: np.ndarray) -> float | None:
    lengths = np.linalg.norm(offsets, axis=1)
    return float(np.sqrt(np.nanmean(lengths**2))) if np.isfinite(lengths).any() else None


def rows_between(survey: Survey, source: int, target: int) -> list[int]:
    return [
        row for row, point in enumerate(survey.points) if {point.scan, point.twin_scan} == {source, target}
    ]


def pairs_between(survey: Survey, source: int, target: int) -> np.ndarray:
    """(M, 2, 3) in the two files' coordinates, NaN where a pair is incomplete."""
    points = (survey.points[row] for row in rows_between(survey, source, target))
    return np.reshape(
        [(own.point, own.twin)[:: 1 if own.scan == source else -1] for own in points], (-1, 2, 3)
    )


def with_point(survey: Survey, row: int, point: ControlPoint) -> Survey:
    """In place of that row, or after the last."""
    return replace(survey, points=(*survey.points[:row], point, *survey.points[row + 1 :]))


def without_points(survey: Survey, rows: Sequence[int]) -> Survey:
    return replace(survey, points=tuple(point for row, point in enumerate(survey.points) if row not in rows))


def new_point(survey: Survey, scan: int, twin_scan: int | None = None) -> ControlPoint:
    """An empty one with a free name: 1, 2 ... between two scans, and C1, C2 ... if it is surveyed."""
    rows = range(len(survey.points)) if twin_scan is None else rows_between(survey, scan, twin_scan)
    names = ("C" * (twin_scan is None) + str(number) for number in range(1, len(rows) + 2))
    taken = {survey.points[row].name for row in rows}
    return ControlPoint(next(name for name in names if name not in taken), scan, twin_scan=twin_scan)


def with_pick(survey: Survey, source: int, target: int, scan: int, picked: Point) -> Survey:
    """A click on one of two scans completes the first pair that lacks it, or begins a new one."""
    for row in rows_between(survey, source, target):
        point = survey.points[row]
        if np.isnan(point.point if point.scan == scan else point.twin).any():
            filled = point._replace(point=picked) if point.scan == scan else point._replace(twin=picked)
            return with_point(survey, row, filled)
    begun = with_point(survey, len(survey.points), new_point(survey, source, target))
    return with_pick(begun, source, target, scan, picked)


def with_surveyed_pick(survey: Survey, scan: int, picked: Point, chosen: int | None = None) -> Survey:
    """A click places the `chosen` row if it still lacks a place, else the first that does, or a new one."""
    waiting = [
        row
        for row, point in enumerate(survey.points)
        if point.twin_scan is None and np.isnan(point.point).any()
    ]
    row = chosen if chosen in waiting else next(iter(waiting), len(survey.points))
    point = survey.points[row] if waiting else new_point(survey, scan)
    return with_point(survey, row, point._replace(scan=scan, point=picked))


def fitted(pairs: np.ndarray, level: bool, scale: bool) -> np.ndarray:
    """`fit_pairs`, refusing pairs that leave the pose open."""
    flat = (pairs - pairs.sum(axis=0) / max(len(pairs), 1)) * (1, 1, not level)
    for side in flat.swapaxes(0, 1):
        along, across, _ = np.linalg.svd(np.vstack([side, np.zeros((3, 3))]), compute_uv=False)
        if not along or (not level and across <= _MIN_WIDTH * along):
            raise PointViewerError(f"These points leave the pose open: it takes {_NEEDED[level]}.")
    return fit_pairs(pairs, level, scale)


def pose_from_pairs(survey: Survey, source: int, target: int) -> np.ndarray:
    """The (4, 4) between the two files that their complete pairs give, and nothing else."""
    pairs, in_meters = (
        pairs_between(survey, source, target),
        survey.members.to_meters @ survey.members.file_poses,
    )
    pairs = pairs[np.isfinite(pairs).all(axis=(1, 2))] * [
        np.diag(in_meters[scan])[:3] for scan in (source, target)
    ]
    motion = fitted(pairs, survey.limits.level, survey.limits.scale)
    return np.linalg.solve(in_meters[target], motion @ in_meters[source])


def surveyed(survey: Survey) -> list[ControlPoint]:
    return [point for point in survey.points if point.twin_scan is None and point.is_complete]


def onto_control(survey: Survey) -> Survey:
    """Moves each group that has enough surveyed points onto them, in one piece, and fixes it there.

    Scans that lie as in their files are no group, unless none has enough points by itself.
    """
    groups = [survey.joined, *(group for group in survey.groups if group[0] not in survey.joined)]
    alone = [[scan] for scan in range(len(survey)) if survey.posed_by == "files"]
    motions = _motions_onto_control(survey, alone) or _motions_onto_control(survey, groups)
    if not motions:
        raise PointViewerError(
            f"These points leave the pose open: it takes {_NEEDED[survey.limits.level]}, on joined scans."
        )
    to_meters = survey.members.to_meters
    for group, motion in motions:
        poses = np.linalg.solve(to_meters, motion @ to_meters @ survey.poses[group])
        anchor = group[: survey.is_site and survey.fixed.isdisjoint(group)]
        survey = replace(survey.placed(group, poses, "points"), fixed=survey.fixed | {*anchor})
    return survey


def _motions_onto_control(survey: Survey, groups: list[list[int]]) -> list[tuple[list[int], np.ndarray]]:
    motions = []
    for group in groups:
        with suppress(PointViewerError):
            pairs = places(survey, [point for point in surveyed(survey) if point.scan in group])
            motions.append((group, fitted(pairs, survey.limits.level, survey.limits.scale)))
    return motions


def with_listed(survey: Survey, path: Path, scan: int) -> Survey:
    """Surveyed coordinates from a file. They go to the points of the same names, and else to new ones."""
    for name, coordinates in read_control(path):
        named = (row for row, own in enumerate(survey.points) if (own.name, own.twin_scan) == (name, None))
        row = next(named, len(survey.points))
        point = survey.points[row] if row < len(survey.points) else ControlPoint(name, scan)
        survey = with_point(survey, row, point._replace(twin=coordinates))
    return survey


def read_control(path: Path) -> list[tuple[str, Point]]:
    """Lines of a name and x, y and z, or of those alone. Headings may give another order."""
    with naming(path):
        with as_utf8(path) as (stream, _):
            text = stream.read().decode("utf-8-sig", "replace")
        lines = {n: line for n, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;"')}
        rows = [line for line in lines.values() if not is_comment(line)]
        dialect, found = (sniff(rows) or (Dialect(),))[0], dict[str, Point]()
        has_names = any(len([*filter(None, dialect.cells(line))]) > 3 for line in rows)
        columns: list[int] | None = None
        for number, line in lines.items():
            cells = dialect.cells(line.lstrip("#/%") if is_comment(line) else line)
            if not found and (is_comment(line) or sum(map(dialect.is_number, cells)) < 2):
                columns = _named_columns(cells) or columns
            elif not is_comment(line):
                order = columns or ([1, 2, 3] if has_names else [0, 1, 2])
                x, y, z = (dialect.value(cells[place]) if place < len(cells) else np.nan for place in order)
                name = f"C{len(found) + 1}" if 0 in order else cells[0]
                if not np.isfinite(x + y + z):
                    raise Refusal(f"line {number} is not a name and three numbers: {excerpt(line.encode())}")
                if name in found:
                    raise Refusal(f"line {number} has the name {excerpt(name.encode())} a second time")
                found[name] = x, y, z
        if not found:
            raise Refusal("holds no control points: lines of a name, x, y and z")
    return list(found.items())


def coordinate_texts(survey: Survey, scan: int | None, point: Point | np.ndarray) -> list[str]:
    """In a scan's file, or with None in the site's frame: to a tenth of a millimeter, also in degrees."""
    decimals = [9 if meters > 1 else 4 for meters in survey.members[scan or 0].index.scale]
    return [
        f"{value:.{count}f}" if np.isfinite(value) else ""
        for value, count in zip(point, decimals, strict=True)
    ]


def with_typed_scan(survey: Survey, point: ControlPoint, text: str, of_twin: bool) -> ControlPoint:
    """A scan goes by its number. A twin without one is surveyed."""
    text, other = text.strip(), point.scan if of_twin else point.twin_scan
    if of_twin and "survey".startswith(text.lower()):
        return point._replace(twin_scan=None)
    if text not in [str(scan) for scan in range(len(survey)) if scan != other]:
        raise PointViewerError(
            f"Type the number of another scan, from 0 to {len(survey) - 1}" + ", or “survey”" * of_twin
        )
    return point._replace(twin_scan=int(text)) if of_twin else point._replace(scan=int(text))


def typed(point: Point, axis: int, text: str) -> Point:
    """With one coordinate as typed, or all three if so many were pasted."""
    if not text.strip():
        return (*point[:axis], *UNKNOWN[:1], *point[axis + 1 :])  # type: ignore[return-value]
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if (sniffed := sniff([text])) and sniffed[1] == 3 and not re.fullmatch(_WITH_THOUSANDS, text):
        values = [*map(sniffed[0].value, sniffed[0].cells(text))]
    else:
        values = [*point[:axis], Dialect().value(text.replace(",", ".")), *point[axis + 1 :]]
    if np.isinf(values).any() or np.isnan(values[axis]):
        raise PointViewerError(f"“{text}” is not a number. Type it without a unit or thousands separators.")
    return values[0], values[1], values[2]


def _named_columns(cells: list[str]) -> list[int] | None:
    words = [re.split(r"[\s_(\[]", cell.lower())[0] for cell in cells]
    found = [[place for place, word in enumerate(words) if re.fullmatch(names, word)] for names in _HEADINGS]
    return [places[0] for places in found] if all(found) else None
