"""Short simulated drives with their truth, to which a test may add solids of its own."""

from collections import defaultdict

import numpy as np

from pointviewer import formats
from pointviewer.project.change import OBJECTS, Change
from pointviewer.project.provenance import Author
from pointviewer.project.sequence import Sequence
from pointviewer.samples import drive

FIRST = 4  # of the sample's frames; by then the oncoming car is well in sight


class Staged:
    """In SemanticKITTI's layout. `truth` has each frame's class and id as a .label file packs them."""

    def __init__(self, folder, count=6, labeled=(0,), beams=24, first=FIRST, suffix=".bin"):
        self.folder, self.truth = folder, []
        self.frames = folder / "velodyne" if suffix == ".bin" else folder
        self.frames.mkdir(parents=True, exist_ok=True)
        self.poses = np.array([drive.drive_pose(first + frame) for frame in range(count)])
        np.savetxt(folder / "poses.txt", self.poses[:, :3].reshape(-1, 12))
        for frame in range(count):
            cloud = drive.drive_frame(first + frame, beams)
            self.truth.append(packed(cloud.labels, cloud.instances))
            if frame not in labeled:
                cloud.labels = cloud.instances = None
            formats.write(self.frames / f"{frame:06}{suffix}", cloud)

    def open(self):
        return Sequence.open(self.folder)

    def stored(self, frame):
        scan = self.open().scan(frame)
        return packed(scan.labels.values, scan.channel(OBJECTS).values)

    def iou(self, frame, value, id_, labels=None):
        found = (self.stored(frame) if labels is None else labels) == packed(value, id_)
        true = self.truth[frame] == packed(value, id_)
        return (found & true).sum() / (found | true).sum()


def packed(values, ids):
    return np.asarray(values, np.int64) | np.asarray(ids, np.int64) << 16


def paint(sequence, frame, where, value, id_=None):
    """As the user would, and saved."""
    scan, rows = sequence.project.open(sequence.scan(frame)), np.flatnonzero(where)
    edits = [scan.labels.edit(rows, value, Author.USER)]
    edits += [] if id_ is None else [scan.channel(OBJECTS).edit(rows, id_, Author.USER)]
    sequence.project.do(Change("Paint", edits))
    sequence.project.save()


def add_solids(monkeypatch, solids_in):
    """`solids_in(frame)` gives (class, center, size, id) of more boxes."""
    usual = drive._solids
    monkeypatch.setattr(drive, "_BRIGHTNESS", defaultdict(lambda: 0.5, drive._BRIGHTNESS))
    monkeypatch.setattr(
        drive,
        "_solids",
        lambda frame: usual(frame) + [drive._Solid(*box) for box in solids_in(frame - FIRST)],
    )
