"""Small clouds, and working on them through a Project as the window does."""

import numpy as np

import pointviewer as pv
from pointviewer.labeling.edits import reclass, relabel
from pointviewer.project.change import Change
from pointviewer.project.classes import LabelClass
from pointviewer.project.project import Project
from pointviewer.project.provenance import Author

COUNT = 200
SUFFIXES = (".ply", ".pcd", ".las", ".laz", ".pts", ".csv", ".npy", ".bin")


def points(seed=0):
    return np.random.default_rng(seed).integers(-800, 800, (COUNT, 3)) / 8


def some_labels(seed=0):
    return np.random.default_rng([seed, 1]).integers(2, 5, COUNT)


def write(path, labeled=True, seed=0, **fields):
    pv.write(path, pv.PointCloud(points(seed), labels=some_labels(seed) if labeled else None, fields=fields))
    return path


def window(path, options=None):
    project = Project(path.parent)
    return project, project.open(project.scan(path, options))


def stored(path, options=None):
    return Project(path.parent).scan(path, options).load()


def paint(project, scan, rows, value, author=Author.USER):
    project.do(Change("Paint", relabel(scan, np.array(rows), value, author)))


def add_class(project, scan, name):
    new = LabelClass(scan.class_file.free_value(), name, "#123456")
    project.do(reclass(scan, "Add Class", scan.classes.with_class(new)))
    return new.value


def prelabel(path, seed=5, options=None):
    """Saves made-up labels as a model's, and returns them."""
    project, scan = window(path, options)
    paint(project, scan, range(COUNT), some_labels(seed), Author.MODEL)
    project.save()
    return scan.labels.values


def crash(project):
    """What the system does when a process dies: its lock goes, and its journal stays."""
    project.journal.release()


def recovered(path, options=None):
    """The project and the scan after saying yes to recovery; None if that is not offered."""
    project, scan = window(path, options)
    if recovery := project.recovery(scan):
        project.recover(recovery)
        return project, scan
    return None
