"""A short drive, and going through it as the window does."""

import numpy as np

from pointviewer.labeling import edits
from pointviewer.labeling.document import Document
from pointviewer.labeling.playback import Playback
from pointviewer.project.sequence import Sequence
from pointviewer.samples.files import write_drive


def small_drive(folder, frame_count=6, beams=12):
    write_drive(folder / "drive", frame_count, beams, labeled_frames=1)
    return folder / "drive"


def play(folder, frame=0):
    sequence = Sequence.open(folder)
    return Playback(sequence, Document(sequence.project, sequence.project.open(sequence.scan(frame))))


def ranks_ahead(document, x=12):
    """Of the points beyond this x, which in a stack is the world's."""
    return np.flatnonzero(document.index.to_file(document.index.positions)[:, 0] > x)


def paint_ahead(playback, value, x=12):
    playback.project.do(edits.paint(playback.document, ranks_ahead(playback.document, x), value))


def stored_labels(folder):
    return [np.fromfile(path, "<u4") for path in sorted((folder / "labels").iterdir())]
