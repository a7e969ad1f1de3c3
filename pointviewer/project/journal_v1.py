"""Reads the journals of release 0.1: one a file, named after its path, with new labels alone."""

import hashlib
import io
import json
import os
from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.project.change import Edit, Reclass
from pointviewer.project.classes import ClassSet
from pointviewer.project.provenance import Author, Status, unreviewed
from pointviewer.project.scan import Scan
from pointviewer.user_folders import user_folder

SIGNATURE = b"PointViewer journal 1\n"


def journal_paths(scan: Scan) -> list[Path]:
    """The name holds the label field as it was on opening, when the file may have had none yet."""
    points, paths = scan.cloud.points, []
    if not any(user_folder("journals").glob("*.journal")):  # which spares a large cloud many scattered reads
        return []
    for field in dict.fromkeys(["" if scan.reads_usual_field else None, scan.source.label_field]):
        identity = hashlib.sha256(os.fsencode(scan.path.resolve()) + f"{len(points)} {field or ''}".encode())
        identity.update(paging.every(points, max(1, len(points) // 10_000)).tobytes())
        paths += [user_folder("journals") / f"{identity.hexdigest()[:32]}.journal"] * (field is not None)
    return list(filter(Path.is_file, paths))


def edits_of(records: list[bytes], scan: Scan) -> list[Edit]:
    channel, classes, status = scan.labels, scan.classes, None
    values, authors = channel.values.astype(np.int64), channel.authors.copy()
    authors[authors == Author.APPROVED] = Author.MODEL
    for stream in map(io.BytesIO, records):
        header = json.loads(stream.readline())
        rows, new_values, new_authors = (np.load(stream) for _ in range(3))
        values[rows], authors[rows] = new_values, new_authors
        classes = ClassSet.from_json(header["classes"]) if header["classes"] else classes
        status = header["status"] or status
    if finished := (status or scan.status) == Status.REVIEWED:
        authors[unreviewed(authors)] = Author.APPROVED
    rows = np.flatnonzero((values != channel.values) | (authors != channel.authors))
    edit = channel.edit(rows, values[rows], authors[rows])
    edit.after.finished = finished
    return [Reclass(scan.path, scan.classes, classes), edit]
