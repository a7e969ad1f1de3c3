"""Seeded sequences of edits, undo, saves, copies, crashes and reopening, beside a plain model of them."""

import shutil
from itertools import count
from typing import NamedTuple

import numpy as np
import pytest
from projects import COUNT, SUFFIXES, crash, recovered, some_labels, stored, window, write

import pointviewer as pv
from pointviewer import formats
from pointviewer.labeling.edits import relabel
from pointviewer.project.change import Change
from pointviewer.project.export import save_as
from pointviewer.project.provenance import Author


class State(NamedTuple):
    labels: tuple
    authors: tuple
    finished: bool

    @property
    def status(self):
        if max(self.labels) < 2:
            return "unlabeled"
        return "pre-labeled" if Author.MODEL in self.authors else "reviewed" if self.finished else "begun"

    def shown_by(self, scan):
        channel = scan.labels
        found = tuple(channel.values.tolist()), tuple(channel.authors.tolist()), scan.status
        return found == (self.labels, self.authors, self.status)


class Labeler:
    def __init__(self, root, seed):
        self.rng, self.root, self.serial = np.random.default_rng(seed), root, count()
        labeled = bool(seed // len(SUFFIXES) % 2)
        path = write(root / "first" / f"a{SUFFIXES[seed % len(SUFFIXES)]}", labeled)
        labels = some_labels() if labeled else stored(path).labels.values
        self.on_disk = {path: State(tuple(labels.tolist()), (0,) * COUNT, labeled)}
        # A bare copy of a file without room for remarks has the provenance last saved for its very labels.
        self.bare_copies, self.last_saved = set(), {}
        self.open(path)

    def expected(self, path):
        state = self.on_disk[path]
        return self.last_saved.get(state.labels, state) if path in self.bare_copies else state

    def keep(self, path, state):
        self.on_disk[path] = state
        self.bare_copies.discard(path)
        if state.labels != tuple(some_labels()):
            self.last_saved[state.labels] = state

    def open(self, path):
        self.project, self.scan = window(path)
        self.states, self.place = [self.expected(path)], 0

    @property
    def state(self):
        return self.states[self.place]

    def advance(self, state):
        if state != self.state:
            self.states[self.place + 1 :], self.place = [state], self.place + 1

    def new_path(self, suffix=None):
        return self.root / f"folder {next(self.serial)}" / f"b{suffix or self.rng.choice(SUFFIXES)}"

    def paint(self, author=Author.USER):
        labels, authors = list(self.state.labels), list(self.state.authors)
        for _ in range(self.rng.integers(1, 4)):
            rows, value = self.rng.choice(COUNT, 30, replace=False), int(self.rng.integers(2, 30))
            self.project.extend_stroke(Change("Paint", relabel(self.scan, rows, value, author)))
            for row in rows:
                labels[row], authors[row] = value, author
        if self.rng.random() < 0.15:
            return self.project.cancel_stroke()
        self.project.end_stroke()
        self.advance(State(tuple(labels), tuple(authors), self.state.finished))

    def accept(self):
        self.paint(Author.MODEL)

    def review(self):
        self.project.mark_reviewed(self.scan)
        if self.state.status in ("begun", "pre-labeled"):
            authors = tuple(
                Author.APPROVED if author == Author.MODEL else author for author in self.state.authors
            )
            self.advance(State(self.state.labels, authors, True))

    def undo(self):
        self.project.undo()
        self.place = max(self.place - 1, 0)

    def redo(self):
        self.project.redo()
        self.place = min(self.place + 1, len(self.states) - 1)

    def save(self):
        if self.project.unsaved:
            self.project.save()
            self.keep(self.scan.path, self.state)

    def save_as(self):
        if self.state.status != "unlabeled":
            save_as(self.project, self.scan, path := self.new_path(), drop_fields=True)
            self.keep(path, self.state)

    def convert(self):
        if (state := self.expected(self.scan.path)).status != "unlabeled":
            pv.write(path := self.new_path(), pv.read(self.scan.path), drop_fields=True)
            self.keep(path, state)

    def copy(self):
        source, path = self.scan.path, self.new_path(self.scan.path.suffix)
        path.parent.mkdir()
        for file in source.parent.glob("[!.]*"):
            shutil.copy(
                file, path.parent / file.name.replace(f"{source.stem}.", "b.", file.stem == source.stem)
            )
        self.on_disk[path] = self.on_disk[source]
        if not formats.read_remarks(path):
            self.bare_copies.add(path)

    def reopen(self):
        self.project.close(self.scan.path)
        self.open([*self.on_disk][self.rng.integers(len(self.on_disk))])

    def crash(self):
        if self.scan.path in self.bare_copies:
            return
        state, path = self.state, self.scan.path
        crash(self.project)
        self.open(path)
        self.project, self.scan = recovered(path) or (self.project, self.scan)
        self.advance(state)


ACTIONS = [
    *["paint", "accept", "undo", "save"] * 2,
    "review",
    "redo",
    "save_as",
    "convert",
    "copy",
    "reopen",
    "crash",
]


@pytest.mark.parametrize("seed", range(32))
def test_no_sequence_gives_a_wrong_label_or_provenance(tmp_path, seed):
    labeler, done = Labeler(tmp_path, seed), []
    for action in labeler.rng.choice(ACTIONS, 60):
        done.append(str(action))
        getattr(labeler, action)()
        assert labeler.state.shown_by(labeler.scan), done
    for path in labeler.on_disk:
        assert labeler.expected(path).shown_by(stored(path)), (path, done)
