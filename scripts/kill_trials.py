"""Kills labeling processes at random moments, and checks that no finished stroke is lost and no file damaged.

    .venv/bin/python scripts/kill_trials.py [--trials 1000] [--seed 0]

Each trial makes a folder in one format, labeled or not. One or two processes work on its files through
`Project`, as windows do: they paint, add classes, undo, save, save as another format and switch files. Before
and after each action they say what their half of each file's points should hold. After SIGKILL, every file
must read, and with its recovery must hold the state from before or after the action that was under way.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np

import pointviewer as pv
from pointviewer.labeling.edits import reclass, relabel
from pointviewer.project.change import Change
from pointviewer.project.classes import LabelClass
from pointviewer.project.export import save_as
from pointviewer.project.project import Project
from pointviewer.project.provenance import Author
from pointviewer.project.scan import ChangedOnDisk

WRITTEN = (".ply", ".pcd", ".las", ".laz", ".pts", ".xyz", ".txt", ".csv", ".asc", ".npy", ".bin")
KINDS = (*WRITTEN, "ascii.ply", "ascii.pcd", "kitti.bin", ".e57", ".obj")
COUNT = 400
POINTS = np.random.default_rng(0).integers(-8000, 8000, (COUNT, 3)) / 8


def make_folder(root, kind, labeled):
    folder = root / ("velodyne" if kind == "kitti.bin" else "clouds")
    folder.mkdir()
    if kind == "kitti.bin":
        (root / "labels").mkdir()
    labels = 2 + (POINTS[:, 0] > 0) if labeled else None
    rows = POINTS if labels is None else np.column_stack([POINTS, labels])
    names = ["x", "y", "z", "label"][: rows.shape[1]]
    for stem in "ab":
        path = folder / f"{stem}.{kind.split('.')[1]}"
        if kind == "ascii.ply":
            head = [
                "ply",
                "format ascii 1.0",
                f"element vertex {COUNT}",
                *(f"property float {n}" for n in names),
            ]
            np.savetxt(path, rows, "%.7g", header="\n".join([*head, "end_header"]), comments="")
        elif kind == "ascii.pcd":
            head = [
                f"FIELDS {' '.join(names)}",
                *(word + f" {x}" * len(names) for word, x in (("SIZE", 4), ("TYPE", "F"))),
            ]
            head += [f"WIDTH {COUNT}", "HEIGHT 1", f"POINTS {COUNT}", "DATA ascii"]
            np.savetxt(path, rows, "%.7g", header="\n".join(["VERSION 0.7", *head]), comments="")
        elif kind == ".e57":
            import pye57

            with pye57.E57(str(path), mode="w") as file:
                file.write_scan_raw(
                    {f"cartesian{axis}": POINTS[:, at].copy() for at, axis in enumerate("XYZ")}
                )
        elif kind == ".obj":
            np.savetxt(path, POINTS, "v %.7g %.7g %.7g")
        else:
            pv.write(path, pv.PointCloud(POINTS, labels=labels))
    return folder


def state_of(scan, rows):
    """By name where a window made the class, since its value may have to give way to another window's."""
    names = {entry.value: entry.name for entry in scan.classes.classes if entry.name.startswith("window")}
    names |= dict.fromkeys(scan.classes.unlabeled, "unlabeled")
    values, authors = scan.labels.values[rows].tolist(), scan.labels.authors[rows].tolist()
    return tuple((names.get(value, value), author) for value, author in zip(values, authors, strict=True))


class Window:
    def __init__(self, folder, number, seed, pipe):
        self.project, self.number, self.pipe = Project(folder), number, pipe
        self.rng, self.rows = np.random.default_rng([seed, number]), np.arange(number, COUNT, 2)
        self.paths, self.serial = sorted(folder.glob("[ab].*")), count()
        self.paths = [path for path in self.paths if path.suffix not in (".seg", ".label")]
        self.show(self.paths[self.rng.integers(2)])

    def show(self, path):
        self.scan = self.project.open(self.project.scan(path), alone=True)
        self.state = self.saved = state_of(self.scan, self.rows)
        self.earlier = []

    def expect(self, action, *states, path=None):
        self.pipe.send((action, path or self.scan.path, states))

    def paint(self):
        own = [entry for entry in self.scan.classes.classes if entry.name.startswith(f"window {self.number}")]
        if not own or self.rng.random() < 0.15:
            name = f"window {self.number} class {next(self.serial)}"
            new = LabelClass(self.scan.class_file.free_value(), name, "#808080")
            self.project.do(reclass(self.scan, "Add Class", self.scan.classes.with_class(new)))
            own, self.earlier = [new], []
        chosen, author = own[self.rng.integers(len(own))], self.rng.choice([Author.USER, Author.MODEL])
        dabs = [np.sort(self.rng.choice(len(self.rows), 20, replace=False)) for _ in range(3)]
        places = set(np.concatenate(dabs).tolist())
        after = tuple((chosen.name, author) if at in places else old for at, old in enumerate(self.state))
        self.expect("painting", self.state, after)
        for dab in dabs:
            self.project.extend_stroke(
                Change("Paint", relabel(self.scan, self.rows[dab], chosen.value, author))
            )
        self.project.end_stroke()
        self.earlier += [self.state] * (after != self.state)
        self.state = after

    def undo(self):
        if self.earlier:
            self.expect("undoing", self.state, self.earlier[-1])
            self.project.undo()
            self.state = self.earlier.pop()

    def save(self):
        if self.scan.needs_another_file:
            return self.save_as()
        self.expect("saving", self.state)
        try:
            if self.project.save():
                self.earlier = []
        except ChangedOnDisk:
            self.scan, self.earlier = self.project.reload(self.scan), []
            return self.save()
        self.saved = self.state

    def save_as(self):
        suffix = ".bin" if self.scan.path.parent.name == "velodyne" else self.rng.choice(WRITTEN)
        path = self.scan.path.with_name(f"copy_{self.number}_{next(self.serial)}{suffix}")
        self.expect("saving as", self.state)
        save_as(self.project, self.scan, path, drop_fields=True)
        self.expect("saving as", self.state, path=path)
        self.expect("switching", self.state, self.saved)
        old, saved = self.scan.path, self.saved
        self.show(path)
        self.expect("switching", saved, path=old)

    def switch(self):
        self.save()
        self.expect("switching", self.state)
        self.show(self.paths[self.rng.integers(2)])


def work(*arguments):
    os.environ["POINTVIEWER_HOME"] = str(arguments[0].parent / "home")
    window = Window(*arguments)
    actions = [window.paint] * 5 + [window.undo, window.save, window.save, window.save_as, window.switch]
    while True:
        window.expect("between actions", window.state)
        actions[window.rng.integers(len(actions))]()


def check(folder, expected):
    """Raises AssertionError or PointViewerError. `expected` has each window's allowed states by file."""
    project = Project(folder)
    for path in project.paths:
        scan = project.open(project.scan(path), alone=True)
        assert np.array_equal(scan.cloud.points, POINTS), f"{path.name}: its points have changed"
        if recovery := project.recovery(scan):
            project.recover(recovery)
        for number, allowed in enumerate(expected):
            state = state_of(scan, np.arange(number, COUNT, 2))
            assert state in allowed.get(path, [state]), (
                f"{path.name}: the work of window {number} is not whole"
            )
    assert {path for allowed in expected for path in allowed} <= {*project.paths}, "a file is missing"
    if folder.name == "velodyne":
        assert {path.suffix for path in folder.iterdir()} == {".bin"}
        assert {path.suffix for path in folder.with_name("labels").iterdir()} <= {".label"}


def trial(context, seed):
    """Returns what each window was doing when it was killed."""
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        os.environ["POINTVIEWER_HOME"] = str(Path(root, "home"))
        folder = make_folder(Path(root), KINDS[seed % len(KINDS)], labeled=rng.random() < 0.5)
        pipes = [context.Pipe(duplex=False) for _ in range(rng.integers(1, 3))]
        windows = [
            context.Process(target=work, args=(folder, at, seed, pipe[1])) for at, pipe in enumerate(pipes)
        ]
        expected, doing = [{} for _ in pipes], [None] * len(pipes)

        def listen(number):
            try:
                doing[number], path, states = pipes[number][0].recv()
            except (EOFError, OSError):
                return False
            expected[number][path] = states
            return True

        for number, window in enumerate(windows):
            window.start()
            pipes[number][1].close()
        for number in rng.permutation(len(windows)):
            # After so many words, and then at no particular moment.
            words = rng.integers(1, 60)
            while words and windows[number].is_alive():
                for ready in multiprocessing.connection.wait([pipe[0] for pipe in pipes]):
                    speaker = [pipe[0] for pipe in pipes].index(ready)
                    words -= listen(speaker) and speaker == number
            time.sleep(rng.uniform(0, 0.02))
            assert windows[number].is_alive(), "a window has failed"
            windows[number].kill()
            windows[number].join()
            while listen(number):
                pass
        check(folder, expected)
    return doing


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "filelock", "laspy", "pointviewer.formats.text.rows"])
    moments, failures = Counter(), 0
    for seed in range(options.seed, options.seed + options.trials):
        try:
            moments.update(trial(context, seed))
        except (AssertionError, pv.PointViewerError) as error:
            failures += 1
            print(f"seed {seed} ({KINDS[seed % len(KINDS)]}): {error}", flush=True)
            for child in multiprocessing.active_children():
                child.kill()
    print(f"{options.trials} trials, {failures} failed. Kills while {dict(moments)}")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
