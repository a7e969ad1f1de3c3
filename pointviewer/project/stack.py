"""Frames laid together in the world. To the tools they are one scan, whose edits go to each frame's own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pointviewer.cloud import PointCloud, Source
from pointviewer.geometry.rigid import move
from pointviewer.progress import Progress, silent
from pointviewer.project.change import CLASSES, OBJECTS, Edit, Labels, Relabel, joined
from pointviewer.project.channel import Channel
from pointviewer.project.provenance import Provenance
from pointviewer.project.scan import Scan


class Stack(Scan):
    """Its rows are those of one frame after another. It has no file: its `path` only names it."""

    def __init__(
        self, name: str, frames: list[Scan], poses: list[np.ndarray], progress: Progress = silent
    ) -> None:
        super().__init__(frames[0].path.with_name(name), lambda _: self.class_file)
        self._frames, self.class_file = frames, frames[0].class_file
        self.starts = np.cumsum([0, *(len(frame.cloud) for frame in frames)])
        self._start_of = {frame.path: int(start) for frame, start in zip(frames, self.starts, strict=False)}
        points = np.empty((self.starts[-1], 3))
        for place, (frame, pose) in enumerate(zip(frames, poses, strict=True)):
            progress("Placing the frames", place / len(frames))
            with np.errstate(invalid="ignore", over="ignore"):
                points[self.starts[place] : self.starts[place + 1]] = move(frame.cloud.points, pose)
        colors = [frame.cloud.colors for frame in frames if frame.cloud.colors is not None]
        self.cloud = PointCloud(
            points,
            np.concatenate(colors) if len(colors) == len(frames) else None,
            fields=_shared_fields([frame.cloud for frame in frames]),
            source=Source(self.path, frames[0].source.format),
        )
        self.channel(CLASSES)
        if any(OBJECTS in frame.channels for frame in frames):
            self.channel(OBJECTS)

    @property
    def frames(self) -> list[Scan]:
        return self._frames

    @property
    def unsaved(self) -> bool:
        return any(frame.unsaved for frame in self._frames)

    @property
    def needs_another_file(self) -> bool:
        return False

    def channel(self, name: str) -> Channel:
        if name not in self.channels:
            parts = [frame.channel(name) for frame in self._frames]
            provenance = Provenance(np.concatenate([part.authors for part in parts]), self._finished(name))
            values = np.concatenate([part.values for part in parts])
            self.channels[name] = Channel(self.path, name, values, provenance)
        return self.channels[name]

    def dealt(self, edit: Edit) -> Iterator[Edit]:
        """An edit of the stack as those of its frames."""
        if not isinstance(edit, Relabel):
            yield replace(edit, path=self._frames[0].path)
            return
        if (np.diff(edit.rows) < 0).any():
            edit = edit.at(np.argsort(edit.rows))
        cuts = np.searchsorted(edit.rows, self.starts)
        for place in np.flatnonzero(np.diff(cuts)):
            part = edit.at(slice(cuts[place], cuts[place + 1]))
            yield replace(part, path=self._frames[place].path, rows=part.rows - int(self.starts[place]))

    def follow(self, edits: list[Edit]) -> list[Edit]:
        """Takes over what was done to its frames, and returns that as its own edits."""
        done = [edit for edit in edits if isinstance(edit, Relabel) and edit.path in self._start_of]
        if len({(edit.path, edit.channel) for edit in done}) < len(done):
            done = [edit for edit in joined("", done).edits if isinstance(edit, Relabel)]
        own: list[Edit] = []
        for name in dict.fromkeys(edit.channel for edit in done):
            parts, channel = [edit for edit in done if edit.channel == name], self.channel(name)
            channel.finished = self._finished(name)
            before, after = (
                Labels(
                    np.concatenate([labels.values for labels in side]),
                    np.concatenate([labels.authors for labels in side]),
                    channel.finished,
                )
                for side in ([part.before for part in parts], [part.after for part in parts])
            )
            rows = np.concatenate([part.rows + self._start_of[part.path] for part in parts])
            own.append(edit := Relabel(self.path, before, after, name, rows))
            channel.apply(edit)
        return own

    def _is_in_file(self, name: str) -> bool:
        """It has no file to tell, so an export takes all its channels."""
        return True

    def _finished(self, name: str) -> bool:
        return all(frame.channel(name).finished for frame in self._frames)


def _shared_fields(clouds: list[PointCloud]) -> dict[str, np.ndarray]:
    """The numbers that every frame has for each point, such as the intensity."""
    return {
        name: np.concatenate([cloud.fields[name] for cloud in clouds])
        for name in clouds[0].fields
        if all(name != cloud.instance_field and np.ndim(cloud.fields.get(name, 0)) == 1 for cloud in clouds)
    }
