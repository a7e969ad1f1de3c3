"""Going through a sequence, a frame or a range at a time, without losing edits or the way to undo them."""

from contextlib import suppress

import numpy as np

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.geometry.blocks import PointIndex, build_index
from pointviewer.labeling.document import Document, Placement
from pointviewer.progress import Progress, for_files, portion, silent
from pointviewer.project.journal import Recovery, abandoned_paths
from pointviewer.project.scan import Scan
from pointviewer.project.sequence import Sequence
from pointviewer.project.sequence_ids import SequenceIds
from pointviewer.project.stack import Stack

MAX_STACKED_POINTS = 50_000_000
MAX_FRAMES_KEPT_FOR_UNDO = 300
_FRAMES_AHEAD = 2


class Playback:
    """Keeps open in the project the frames on show, and those that are unsaved or in a step to undo."""

    def __init__(self, sequence: Sequence, document: Document) -> None:
        """`document` is one of the frames, and open."""
        self.sequence, self.project, self.document = sequence, sequence.project, document
        frame = sequence.frame_of(document.path)
        assert frame is not None
        self.frame, self.shown = frame, range(frame, frame + 1)
        self.frame_points = max(1, len(document.cloud))
        self.max_count = min(len(sequence), max(1, MAX_STACKED_POINTS // self.frame_points))
        self._ready: dict[int, tuple[Scan, PointIndex]] = {frame: (document.scan, document.index)}
        self.ids = SequenceIds(sequence)
        self.ids.reserve(document.scan)
        self.no_poses: str | None = None  # why the frames cannot be placed
        self.check_poses()

    def check_poses(self) -> None:
        """Also once they have been found."""
        try:
            self.sequence.pose(self.frame)
            self.no_poses = None
        except PointViewerError as error:
            self.no_poses = str(error)
        self.place(self.document)

    def span(self, frame: int, count: int) -> range:
        """`count` frames from this one on, or else the last ones."""
        start = max(0, min(frame, len(self.sequence) - count))
        return range(start, min(start + count, len(self.sequence)))

    def is_ready(self, frame: int) -> bool:
        return frame in self._ready

    def go(self, frame: int, count: int = 1, progress: Progress = silent, anew: bool = False) -> Document:
        """The document of that `span`. If it cannot be read, all stays as it was."""
        span = self.span(frame, count)
        if span != self.shown or anew:
            document = self._stacked(span, progress) if len(span) > 1 else self._single(frame, progress)
            self._switch(document)
            self.document, self.shown = document, span
        self.frame = frame
        self.place(self.document)
        return self.document

    def place(self, document: Document) -> None:
        to_world = sensor = np.eye(4)
        if not self.no_poses:
            sensor = self.sequence.sensor_pose(self.frame)
            to_world = to_world if isinstance(document.scan, Stack) else self.sequence.pose(self.frame)
        document.placement = Placement(to_world, sensor)

    def read_ahead(self, direction: int, progress: Progress = silent) -> None:
        """Prepares the frames around this one. It changes nothing in the project, so the user may go on."""
        ahead = [self.frame + direction * step for step in (*range(1, _FRAMES_AHEAD + 1), -1)]
        for frame in ahead:
            if 0 <= frame < len(self.sequence) and frame not in self._ready:
                with suppress(PointViewerError):  # it is reported if the user goes there
                    self._prepare(frame, progress)

    def recoveries(self, progress: Progress = silent) -> list[Recovery]:
        """What a crash left unsaved of any frame. Those frames are opened."""
        folder, found = self.sequence.folder, list[Recovery]()
        # A path that is gone may have been this folder's before it was moved.
        names = {path.name for path in abandoned_paths() if not path.exists() or path.parent.samefile(folder)}
        paths = [path for path in self.sequence.paths if path.name in names or path == self.document.path]
        for path, of_file in zip(paths, for_files(progress, paths), strict=True):
            with suppress(PointViewerError):  # its edits stay in the journal until it can be read
                scan = self.project.open_scans.get(path) or self.project.open(
                    self.project.scan(path).load(of_file)
                )
                found += filter(None, [self.project.recovery(scan)])
        return found

    def reload(self, progress: Progress = silent) -> Document:
        """Lays the unsaved edits over the frames that another program has changed."""
        for scan in [*self.project.open_scans.values()]:
            if scan.unsaved and formats.changed_on_disk(scan.cloud):
                self.project.reload(scan)
        return self.go(self.frame, len(self.shown), progress, anew=True)

    def _scan(self, frame: int, progress: Progress) -> Scan:
        path = self.sequence.paths[frame]
        ready = self._ready.get(frame)
        scan = self.project.open_scans.get(path) or (ready and ready[0])
        is_current = scan and (scan.unsaved or not formats.changed_on_disk(scan.cloud))
        return scan if scan and is_current else self.project.scan(path).load(progress)

    def _prepare(self, frame: int, progress: Progress) -> tuple[Scan, PointIndex]:
        scan, ready = self._scan(frame, portion(progress, 0, 0.5)), self._ready.get(frame)
        if ready is None or ready[0] is not scan:
            ready = scan, build_index(scan.cloud, portion(progress, 0.5, 1))
            near = {
                other: kept for other, kept in self._ready.items() if abs(other - frame) <= _FRAMES_AHEAD + 1
            }
            self._ready = near | {frame: ready}
        return ready

    def _single(self, frame: int, progress: Progress) -> Document:
        scan, index = self._prepare(frame, progress)
        return Document(self.project, scan, index=index)

    def _stacked(self, span: range, progress: Progress) -> Document:
        if len(span) > self.max_count:
            raise PointViewerError(
                f"{self.sequence.folder}: at most {self.max_count:,} of these frames can be shown together, "
                f"which is {MAX_STACKED_POINTS:,} points"
            )
        poses = [self.sequence.pose(frame) for frame in span]
        reading = for_files(portion(progress, 0, 0.3), self.sequence.paths[span.start : span.stop])
        scans = [self._scan(frame, of_file) for frame, of_file in zip(span, reading, strict=True)]
        stack = Stack(f"frames {span[0]} to {span[-1]}", scans, poses, portion(progress, 0.3, 0.4))
        return Document(self.project, stack, portion(progress, 0.4, 1))

    def _switch(self, document: Document) -> None:
        project, frames = self.project, document.scan.frames
        project.end_stroke()
        project.stack = document.scan if isinstance(document.scan, Stack) else None
        for scan in frames:
            if not project.is_open(scan):
                project.open(scan)
        needed = {
            scan.path for scan in (*frames, *filter(lambda scan: scan.unsaved, project.open_scans.values()))
        }
        project.history.keep_within(MAX_FRAMES_KEPT_FOR_UNDO, needed)
        project.close(*project.open_scans.keys() - needed - project.history.paths)
