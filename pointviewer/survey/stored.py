"""A site as JSON: in its file, in the journal and in the history. docs/stored.md describes it."""

import json
import math
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from pointviewer.alignment.result import Alignment, Pose, Settings
from pointviewer.alignment.sites.site import Link, LinkState
from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress, for_files, silent
from pointviewer.survey.members import Member, Members, plain_path, read_members
from pointviewer.survey.state import ControlPoint, Limits, Point, PosedBy, Survey

FORMAT_VERSION = 1
SUFFIX = ".pvsite"
Record = dict[str, Any]
_DAMAGE = (ValueError, KeyError, TypeError, IndexError, AttributeError)
_MAX_MATCHES = 300


def to_record(survey: Survey, folder: Path, with_matches: bool = False) -> Record:
    """Files are named from `folder`, so that a site moves along with its scans."""
    scans = [
        {
            "file": _relative(member.path, folder),
            "part": member.part,
            "points": member.digest,
            "fixed": place in survey.fixed,
            "pose": survey.poses[place],
        }
        for place, member in enumerate(survey.members)
    ]
    record = {
        "version": FORMAT_VERSION,
        "scans": scans,
        "links": [vars(link) for link in survey.links],
        "control": [point._asdict() for point in survey.points],
        "limits": vars(survey.limits),
        "posed_by": survey.posed_by,
        "only_refined": survey.only_refined,
        "problems": survey.problems,
    }
    if result := survey.result:
        record["pair"] = {
            "poses": [_pose_record(pose, with_matches) for pose in survey.pair_poses],
            "chosen": survey.pose_number,
            "descriptor": result.descriptor,
            "settings": vars(result.settings),
            "seconds": result.seconds,
        }
    return _plain(record)


def read_record(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
        if record["version"] != FORMAT_VERSION:
            raise PointViewerError(f"{path}: format version {record['version']} needs a newer PointViewer")
        scans_of(record, path.parent)
    except OSError as error:
        raise PointViewerError(f"{path}: cannot be read: {error.strerror}") from error
    except _DAMAGE as error:
        raise _damaged(path, error) from error
    return dict(record)


def scans_of(record: Record, folder: Path) -> list[tuple[Path, int | None]]:
    """The file and the part of each."""
    return [
        (plain_path(folder / entry["file"]), entry["part"] and int(entry["part"]))
        for entry in record["scans"]
    ]


def from_record(
    record: Record, path: Path, known: Iterable[Member] = (), progress: Progress = silent
) -> tuple[Survey, list[str]]:
    """The site whose file is `path`, and notes on scans that have changed, or are left out as unreadable."""
    files, known, notes = [file for file, _ in scans_of(record, path.parent)], list(known), []
    found: list[Member | None] = []
    try:
        for entry, file, step in zip(record["scans"], files, for_files(progress, files), strict=True):
            try:
                found.append(_member(file, entry["part"], known, step))
            except PointViewerError as refusal:
                found.append(None)
                notes.append(f"{refusal}. It is left out.")
            if (member := found[-1]) and member.digest != entry["points"]:
                notes.append(f"{member.name} has changed since the site was saved. Check its pose.")
        if not (present := [member for member in found if member]) and found:
            raise PointViewerError(
                f"{path}: none of its scans can be read. {notes[0].removesuffix(' It is left out.')}"
            )
        # A missing scan's place is held by another until its links and points have gone with it.
        survey = _survey(record, Members(member or replace(present[0]) for member in found))
        return survey if len(present) == len(found) else survey.with_members(present), notes
    except _DAMAGE as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> PointViewerError:
    cause = f"it lacks {error}" if isinstance(error, KeyError) else error
    return PointViewerError(f"{path}: is damaged, or is no site: {cause}; move it away to start anew")


def _member(file: Path, part: int | None, known: list[Member], progress: Progress) -> Member:
    def among(members: list[Member]) -> Member | None:
        return next((member for member in members if (member.path, member.part) == (file, part)), None)

    if not among(known):
        known += read_members(file, part is None, progress)
    if member := among(known):
        return member
    raise PointViewerError(f"{file}: no longer holds the same scans")


def _survey(record: Record, members: Members) -> Survey:
    def scan(number: int) -> int:
        return range(len(members)).index(number)

    links = [
        Link(
            scan(entry["source"]),
            scan(entry["target"]),
            _matrix(entry["transform"]),
            overlap=float(entry["overlap"]),
            rmse=float(entry["rmse"]),
            confidence=float(entry["confidence"]),
            verified=bool(entry["verified"]),
            by_user=bool(entry["by_user"]),
            state=entry["state"],
            residual=None if entry["residual"] is None else float(entry["residual"]),
        )
        for entry in record["links"]
    ]
    points = [
        ControlPoint(
            str(entry["name"]),
            scan(entry["scan"]),
            _point(entry["point"]),
            entry["twin_scan"] and scan(entry["twin_scan"]),
            _point(entry["twin"]),
        )
        for entry in record["control"]
    ]
    limits, pair = record["limits"], record.get("pair")
    if region := limits["region"]:
        region = _point(region[0], -math.inf), _point(region[1], math.inf)
    if record["posed_by"] not in get_args(PosedBy) or {link.state for link in links} - {*get_args(LinkState)}:
        raise ValueError("an unknown state")
    return Survey(
        members,
        np.reshape([_matrix(entry["pose"]) for entry in record["scans"]], (-1, 4, 4)),
        frozenset(place for place, entry in enumerate(record["scans"]) if entry["fixed"]),
        tuple(links),
        tuple(points),
        Limits(limits["level"], limits["scale"], limits["classes"] and tuple(limits["classes"]), region),
        record["posed_by"],
        bool(record["only_refined"]),
        _alignment(pair) if pair else None,
        range(len(pair["poses"])).index(pair["chosen"]) if pair else 0,
        tuple(record["problems"]),
    )


def _pose_record(pose: Pose, with_matches: bool) -> Record:
    matches: Any = pose.matches[:: 1 + len(pose.matches) // _MAX_MATCHES] if with_matches else []
    return {field.name: getattr(pose, field.name) for field in fields(Pose)} | {"matches": matches}


def _alignment(record: Record) -> Alignment:
    best, *others = (
        entry
        | {name: _matrix(entry[name]) for name in ("transform", "coarse_transform")}
        | {"matches": np.reshape(entry["matches"], (-1, 2, 3))}
        for entry in record["poses"]
    )
    return Alignment(
        **best,
        alternatives=[Pose(**other) for other in others],
        descriptor=record["descriptor"],
        settings=Settings(**record["settings"]),
        seconds=record["seconds"],
    )


def _matrix(rows: Any) -> np.ndarray:
    matrix = np.array(rows, float).reshape(4, 4)
    if not np.isfinite(matrix).all() or not np.linalg.det(matrix) > 0:
        raise ValueError("a pose is no motion")
    return matrix


def _point(numbers: list[float | None], missing: float = math.nan) -> Point:
    x, y, z = (missing if number is None else float(number) for number in numbers)
    return x, y, z


def _plain(value: Any) -> Any:
    """Of lists, dictionaries and finite numbers only, as JSON has them."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _relative(path: Path, folder: Path) -> str:
    with suppress(ValueError):  # on another drive
        path = Path(os.path.relpath(path, folder))
    return path.as_posix()
