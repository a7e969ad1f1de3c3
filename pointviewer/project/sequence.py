"""A drive: the frames of a folder in order, with their poses. Nothing is read before it is asked for."""

import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets import drives
from pointviewer.formats.datasets.companions import companion_for, existing_companions, layout_folder
from pointviewer.formats.label_files import is_kitti
from pointviewer.formats.reading import stamp
from pointviewer.formats.refusals import naming
from pointviewer.formats.safe_write import write_json, write_zeros
from pointviewer.geometry.rigid import move
from pointviewer.geometry.sampling import are_placed, evenly, robust_extent
from pointviewer.geometry.voxels import shared_cells
from pointviewer.progress import Progress, silent
from pointviewer.project import settings
from pointviewer.project.project import Project
from pointviewer.project.provenance import Status
from pointviewer.project.scan import Scan
from pointviewer.project.settings import ReadOptions
from pointviewer.project.side_folder import locked, side_folder
from pointviewer.project.statuses import status_on_disk

FOUND_POSES_FILE, FORMAT_VERSION = "found_poses.json", 1
_TRACED_VIEWPOINTS = 200
_MAX_FRAME_BYTES, _MIN_STREET_SIZE, _MIN_SHARED_CELLS = 32 << 20, 10.0, 0.38


class Sequence:
    """The frames of one folder of a project, numbered from 0 in name order."""

    def __init__(self, project: Project, folder: Path | None = None) -> None:
        """`folder` is that of the frames. It is needed where the project holds several sequences."""
        self.project = project
        self.paths = project.paths
        if folder and self.paths and not self.paths[0].parent == self.paths[-1].parent == folder:
            self.paths = [path for path in self.paths if path.parent == folder]
        elif self.paths and self.paths[-1].parent != project.folder:  # a map may lie beside velodyne/
            is_loose = self.paths[0].parent == project.folder
            self.paths = (
                [path for path in self.paths if path.parent != project.folder] if is_loose else self.paths
            )
        if not self.paths:
            raise PointViewerError(f"{folder or project.folder}: holds no point clouds")
        self.folder = self.paths[0].parent
        if self.paths[-1].parent != self.folder:
            one = drives.home_of(self.paths[-1].parent)
            raise PointViewerError(f"{project.folder}: holds several sequences; name one, such as {one}")
        self._numbers = drives.numbers_in([path.name for path in self.paths])
        self._viewpoints: dict[int, np.ndarray] = {}

    @classmethod
    def open(cls, folder: str | Path, options: ReadOptions | None = None) -> "Sequence":
        """Any folder of clouds, whether or not it `is_evident`."""
        return cls(Project(formats.cloud_path(Path(folder).absolute()), options))

    def __len__(self) -> int:
        return len(self.paths)

    def frame_of(self, path: Path) -> int | None:
        return self._frames.get(path.name) if path.parent == self.folder else None

    def scan(self, frame: int, progress: Progress = silent) -> Scan:
        """Loaded, and with any unsaved edits. One that is not open in the project is read anew each time."""
        return self.project.current(self.paths[frame], progress)

    def status(self, frame: int) -> Status:
        """A frame that was carried is pre-labeled, as is all of a model's work."""
        scan = self.project.open_scans.get(self.paths[frame])
        return scan.status if scan else status_on_disk(self.project, self.paths[frame])

    @cached_property
    def poses_file(self) -> Path | None:
        """The user's own, which is never written."""
        return drives.poses_file_of(self.folder)

    @property
    def has_poses(self) -> bool:
        """Whether anything states them. Asking for one may still show a fault."""
        return bool(self.poses_file) or self._found_poses is not None or self._has_viewpoints

    def pose(self, frame: int) -> np.ndarray:
        """(4, 4), from the frame's coordinates into the world."""
        is_placed = self._listed_poses is None and self._lie_in_world
        return np.eye(4) if is_placed else self.sensor_pose(frame)

    def sensor_pose(self, frame: int) -> np.ndarray:
        """(4, 4), from the sensor into the world: `pose`, unless the files hold world coordinates."""
        return self._viewpoint(frame) if self._listed_poses is None else self._listed_poses[frame]

    @property
    def poses(self) -> np.ndarray:
        """(N, 4, 4), each frame's `pose`. Raises PointViewerError if there are none, or too few."""
        return np.array([self.pose(frame) for frame in range(len(self))])

    def sensor_path(self) -> np.ndarray:
        """(K, 3) places of the sensor in the world, close enough to each other to be drawn as a line."""
        if self._listed_poses is not None:
            return self._listed_poses[:, :3, 3]
        frames = np.linspace(0, len(self) - 1, min(len(self), _TRACED_VIEWPOINTS)).round().astype(int)
        return np.array([self._viewpoint(frame)[:3, 3] for frame in frames])

    def world_points(self, frame: int, scan: Scan | None = None) -> np.ndarray:
        """(N, 3) of the frame, whose `scan` may be at hand already."""
        return move((scan or self.scan(frame)).cloud.points, self.pose(frame))

    def use_found_poses(self, poses: np.ndarray) -> None:
        """(N, 4, 4) from an odometry, for this run alone."""
        self._listed_poses = self._found_poses = np.array(poses)

    def keep_found_poses(self, poses: np.ndarray) -> None:
        """(N, 4, 4) from an odometry. They go into the side folder, and hold while the user's do not."""
        by_name = {path.name: pose[:3].ravel().tolist() for path, pose in zip(self.paths, poses, strict=True)}
        self.use_found_poses(poses)
        with locked(self.folder):
            write_json(
                side_folder(self.folder) / FOUND_POSES_FILE, {"version": FORMAT_VERSION, "poses": by_name}
            )

    def notes(self) -> list[str]:
        """What the user should know: the frames that are missing."""
        if not self._numbers or (numbers := drives.counted(self._numbers)) is None:
            return []
        gaps, digits = drives.missing_numbers(numbers), len(self._numbers[0])
        if labels := layout_folder(self.folder):
            # Label files tell of frames that are missing at either end.
            for step, end in ((-1, numbers[0]), (+1, numbers[-1])):
                last = end
                while (labels / f"{last + step:0{digits}}.label").exists():
                    last += step
                gaps += [range(min(end + step, last), max(end + step, last) + 1)] * bool(last != end)
        named = drives.name_runs(
            (f"{gap[0]:0{digits}}", f"{gap[-1]:0{digits}}") for gap in sorted(gaps, key=min)
        )
        return [f"{self.folder}: these frames are missing: {named}."] if gaps else []

    def complete_label_files(self, model: Scan) -> None:
        """SemanticKITTI's tools want a label file for each scan. Those that lack one get a blank one.

        `model` is any loaded frame.
        """
        labels, target = layout_folder(self.folder), model.source.label_path
        if not (
            labels and labels.is_dir() and target and is_kitti(target) and model.classes.unlabeled[0] == 0
        ):
            return
        with locked(self.folder), naming(labels):
            named = {entry.name.partition(".")[0] for entry in labels.iterdir()}
            point_bytes = model.path.stat().st_size / len(model.cloud)
            for path in (path for path in self.paths if path.name.partition(".")[0] not in named):
                if (count := path.stat().st_size / point_bytes).is_integer() and not existing_companions(
                    path
                ):
                    write_zeros(blank := companion_for(path), 4 * int(count))
                    if scan := self.project.open_scans.get(path):
                        scan.source.details.stamps[blank] = stamp(blank)

    def declare(self, is_sequence: bool) -> None:
        """The user's word, which from now on overrules what `is_evident` would find."""
        settings.store(self.folder, "sequence", {"declared": is_sequence})

    def is_evident(self) -> bool:
        """Whether the folder is surely a sequence, and no set of unrelated clouds. It may read two frames."""
        if len(self) < 2:
            return False
        if (declared := settings.stored(self.folder, "sequence").get("declared")) is not None:
            return bool(declared)
        if drives.is_kitti_sequence(self.folder) or self.has_poses:
            return True
        with suppress(PointViewerError, OSError):
            if self._numbers and self.paths[0].is_file() and self.paths[0].stat().st_size < _MAX_FRAME_BYTES:
                size = robust_extent(first) if len(first := self._sample(0)) else 0
                # Shapes of one kind are as like each other as frames are, but small.
                if size > _MIN_STREET_SIZE:
                    return shared_cells(first, self._sample(1), size / 50) > _MIN_SHARED_CELLS
        return False

    @cached_property
    def _frames(self) -> dict[str, int]:
        return {path.name: frame for frame, path in enumerate(self.paths)}

    @cached_property
    def _listed_poses(self) -> np.ndarray | None:
        """None where the frames' own viewpoints hold."""
        from pointviewer.formats.datasets.frame_poses import poses_of_frames

        if self.poses_file:
            try:
                return poses_of_frames(self.poses_file, self.paths, self._numbers)
            except PointViewerError:
                if self._found_poses is None:
                    raise
        elif self._has_viewpoints:
            return None
        elif self._found_poses is None:
            raise PointViewerError(
                f"{drives.home_of(self.folder)}: has no poses.txt; find the poses with align --sequence"
            )
        return self._found_poses

    @cached_property
    def _found_poses(self) -> np.ndarray | None:
        """None unless there is one for every frame. They can always be found again."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads((side_folder(self.folder) / FOUND_POSES_FILE).read_bytes())
            if record["version"] == FORMAT_VERSION:
                rows = [[*record["poses"][path.name], 0, 0, 0, 1] for path in self.paths]
                return np.array(rows, float).reshape(len(self), 4, 4)
        return None

    @cached_property
    def _has_viewpoints(self) -> bool:
        with suppress(PointViewerError):
            if all(path.name.lower().endswith(".pcd") for path in self.paths):
                others = (len(self) // 2, len(self) - 1)
                return any(not np.allclose(self._viewpoint(0), self._viewpoint(frame)) for frame in others)
        return False

    def _viewpoint(self, frame: int) -> np.ndarray:
        from pointviewer.formats.pcd import read_viewpoint

        if frame not in self._viewpoints:
            with naming(self.paths[frame]):
                self._viewpoints[frame] = read_viewpoint(self.paths[frame])
        return self._viewpoints[frame]

    @cached_property
    def _lie_in_world(self) -> bool:
        """Some programs store the points as the sensor saw them, and others move them by the viewpoint."""
        first = self._sample(0)
        size = robust_extent(first) if len(first) else 1.0
        # A frame that is far enough on to tell, and still shows the same place.
        for frame in np.unique(np.geomspace(1, len(self) - 1, 24).round().astype(int)):
            moved = np.linalg.inv(self._viewpoint(0)) @ self._viewpoint(frame) - np.eye(4)
            if np.linalg.norm(moved[:3, 3]) / size + np.abs(moved[:3, :3]).max() > 0.1:
                break
        later = self._sample(frame)
        placed = move(first, self._viewpoint(0)), move(later, self._viewpoint(frame))
        return shared_cells(first, later, size / 100) > shared_cells(*placed, size / 100)

    def _sample(self, frame: int) -> np.ndarray:
        points = self.scan(frame).cloud.points
        return evenly(points[are_placed(points)], 50_000)
