"""A copy keeps what its labels mean, and the files that it joins keep theirs."""

import gc
import weakref

import numpy as np
import pytest
from projects import COUNT, SUFFIXES, add_class, paint, stored, window, write

import pointviewer as pv
from pointviewer.project.class_file import save_classes
from pointviewer.project.classes import named_classes
from pointviewer.project.export import save_as
from pointviewer.project.presets import AIRPLANE, ASPRS
from pointviewer.project.project import Project
from pointviewer.project.scan import Scan

OWN = named_classes("moss", "rock", "fern", "log")


def meaning(path):
    scan = stored(path)
    return [scan.classes.get(value).name for value in scan.labels.values.tolist()]


@pytest.fixture
def source(tmp_path):
    path = write(tmp_path / "source" / "a.csv")
    save_classes(path.parent, OWN)
    project, scan = window(path)
    paint(project, scan, range(5), 1)
    paint(project, scan, range(5, 10), 0)
    project.save()
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("classes_there", [None, AIRPLANE])
@pytest.mark.parametrize("way", ["save as", "file", "part", "folder"])
def test_a_copy_among_other_classes(tmp_path, cli, source, suffix, classes_there, way):
    copy = tmp_path / "there" / f"a{suffix}"
    others = [write(copy.with_name(name), seed=1) for name in ("b.ply", "c.laz")]
    if classes_there:
        save_classes(copy.parent, classes_there)
    before = [*map(meaning, others)]
    if way == "save as":
        save_as(*window(source), copy)
    else:
        paths = (source.parent, copy.parent, "--format", suffix) if way == "folder" else (source, copy)
        assert cli("convert", *paths, *["--thin", 0.001] * (way == "part"))[0] == 0
    assert meaning(copy) == meaning(source) and [*map(meaning, others)] == before


def test_asprs_codes_keep_their_meaning_in_another_format(tmp_path, cli):
    save_classes(tmp_path, AIRPLANE)
    assert cli("convert", tile := write(tmp_path / "tiles" / "a.laz"), tmp_path / "a.ply")[0] == 0
    assert meaning(tmp_path / "a.ply") == meaning(tile) and stored(tile).classes == ASPRS


def test_an_unnamed_class_does_not_become_unlabeled_in_las(tmp_path):
    write(tmp_path / "tile.laz")
    project, scan = window(write(tmp_path / "a.ply", labeled=False))
    paint(project, scan, range(5), 1)
    save_as(project, scan, tmp_path / "a.laz")
    assert meaning(tmp_path / "a.laz")[4:6] == ["class 1", "unlabeled"]


def test_a_files_own_classes_are_edited_and_replaced_with_it(tmp_path, cli, source):
    tile, copy = write(tmp_path / "tile.laz"), tmp_path / "copy.laz"
    save_as(*window(source), copy)
    project, scan = window(copy)
    paint(project, scan, [0], add_class(project, scan, "twig"))
    project.save()
    assert meaning(copy) == ["twig", *meaning(source)[1:]] and stored(tile).classes == ASPRS

    too_high = tmp_path / "other" / "a.ply"
    pv.write(too_high, pv.PointCloud(pv.read(tile).points, labels=np.arange(COUNT) * 2))
    save_classes(too_high.parent, AIRPLANE)
    assert cli("convert", too_high, copy, "--force")[0] == 2 and meaning(copy)[0] == "twig"
    assert cli("convert", tile, copy, "--force")[0] == 0 and meaning(copy) == meaning(tile)


def test_refusals_hold_no_clouds(tmp_path, monkeypatch):
    for name in "abc":
        write(tmp_path / f"{name}.ply")
    loaded, load = weakref.WeakSet(), Scan.load
    monkeypatch.setattr(Scan, "load", lambda scan, *more: loaded.add(scan) or load(scan, *more))

    def refuse(*_):
        raise pv.PointViewerError("no")

    project = Project(tmp_path)
    refusals = project.change_files("Nothing", project.paths, refuse)[1]
    gc.collect()
    assert [*map(str, refusals)] == ["no"] * 3 and not loaded


def test_files_whose_values_mean_different_things_are_not_trained_on_together(tmp_path, cli, source):
    write(tmp_path / "there" / "a.laz", seed=1)
    save_as(*window(source), tmp_path / "there" / "b.laz")
    status, _, message = cli("train", "parts", tmp_path / "there", "--out", tmp_path / "m", "--epochs", 1)
    assert status == 2 and "its value 1 is moss" in message
