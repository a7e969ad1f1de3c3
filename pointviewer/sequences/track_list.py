"""A sequence's objects with a box for each frame, and its tracks, for other programs."""

from pathlib import Path
from typing import Any

import numpy as np

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.geometry.boxes import level_axes
from pointviewer.geometry.rigid import move
from pointviewer.labeling.object_list import objects_in_file
from pointviewer.progress import Progress, for_files, portion, silent
from pointviewer.project.project import Project
from pointviewer.project.sequence import Sequence
from pointviewer.sequences.tracks import Tracks

Entries = list[dict[str, Any]]


def objects_in(
    project: Project, source: Path, up: str | None, progress: Progress
) -> tuple[Entries, Entries | None, list[str]]:
    """Of a cloud or of the project's folder: the objects; the tracks, if it is a sequence; and notes."""
    paths = project.paths if formats.is_folder(source) else [source]
    if not paths:
        raise PointViewerError(f"{source}: holds no point clouds")
    if (
        len(paths) > 1
        and paths[0].parent == paths[-1].parent
        and (sequence := Sequence(project)).is_evident()
    ):
        return *describe_tracks(sequence, up, progress), sequence.notes()
    scans = (
        project.scan(path).load(step) for path, step in zip(paths, for_files(progress, paths), strict=True)
    )
    return [entry for scan in scans for entry in objects_in_file(project, scan, up)], None, []


def describe_tracks(
    sequence: Sequence, up: str | None = None, progress: Progress = silent
) -> tuple[Entries, Entries]:
    """The objects of each frame, with their place in the world too; and the tracks."""
    entries, names = [], {}
    for frame, of_file in enumerate(for_files(portion(progress, 0, 0.7), sequence.paths)):
        for entry in objects_in_file(sequence.project, sequence.scan(frame, of_file), up):
            names[entry["class"]] = entry["name"]
            entries.append(
                entry
                | {"frame": frame}
                | (_in_world(entry, sequence.pose(frame)) if sequence.has_poses else {})
            )
    tracks = Tracks(sequence).update(portion(progress, 0.7, 1))
    return entries, [
        {
            "id": key.id,
            "class": key.value,
            "name": names[key.value],
            "first": track.span[0],
            "last": track.span[1],
            "frames": [*track.places],
            "doubtful": sorted(track.doubts),
        }
        for key, track in sorted(tracks.items(), key=lambda item: item[0][::-1])
    ]


def _in_world(entry: dict[str, Any], pose: np.ndarray) -> dict[str, Any]:
    level = level_axes(np.array(entry["up"]))[:2]
    x, y = level @ pose[:3, :3] @ ([np.cos(entry["yaw"]), np.sin(entry["yaw"])] @ level)
    yaw = (np.arctan2(y, x) + np.pi / 2) % np.pi - np.pi / 2
    return {"world_center": move(np.array([entry["center"]]), pose)[0].tolist(), "world_yaw": float(yaw)}
