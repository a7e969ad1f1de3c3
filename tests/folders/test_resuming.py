import json
import os
import shutil

import numpy as np
import pytest
from projects import paint, stored, window
from tiled import convert, tree, write_clouds

import pointviewer as pv
from pointviewer.bundled import resource_path
from pointviewer.folders.converting import ConvertJob
from pointviewer.folders.copies import Copying
from pointviewer.folders.staffing import Staff
from pointviewer.formats import safe_write
from pointviewer.project.project import Project
from pointviewer.samples.airplane import airplane


@pytest.fixture
def run(cli, tmp_path):
    """Converts the folder, and gives the status, the names of the files written and failed, and messages."""
    write_clouds(tmp_path / "in", 3)

    def converted(*options, out="out", suffix="pts"):
        status, text, told = cli(
            "convert", tmp_path / "in", tmp_path / out, "--format", suffix, "--json", *options
        )
        result = json.loads(text or '{"files": [], "failed": []}')
        written = "".join(file["input"][-5] for file in result["files"] if not file.get("up_to_date"))
        return status, written, "".join(file["input"][-5] for file in result["failed"]), told

    return converted


def change(path):
    cloud = pv.read(path)
    pv.write(path, pv.PointCloud(cloud.points[1:], labels=cloud.labels[1:]))


def test_only_what_failed_is_missing_or_has_a_new_input_is_done_again(run, tmp_path):
    good = (bad := tmp_path / "in" / "1.ply").read_bytes()
    bad.write_bytes(good[:-9])
    assert run()[:3] == (2, "02", "1") and "1.ply: is cut off" in run()[3]
    bad.write_bytes(good)
    assert run()[:3] == (0, "1", "") and run()[:3] == (0, "", "")
    (tmp_path / "out" / "0.seg").unlink()
    change(tmp_path / "in" / "2.ply")
    assert run()[:3] == (0, "02", "") and len(pv.read(tmp_path / "out" / "2.pts")) == 49
    (tmp_path / "in" / "classes.json").write_text(json.dumps(pv.named_classes("moss").to_json()))
    assert run()[1] == "012" and stored(tmp_path / "out" / "1.pts").classes.get(1).name == "moss"
    assert run("--force")[1] == "012" and run("--force", "--resume")[1] == ""
    shutil.copytree(tmp_path / "out", tmp_path / "moved", copy_function=shutil.copy)
    assert run(out="moved") == (0, "", "", "")


def test_other_options_replace_nothing_unasked(run, tmp_path):
    run()
    before = tree(tmp_path / "out")
    status, written, _, told = run("--class", 1)
    assert (status, written) == (2, "") and "--resume" in told and tree(tmp_path / "out") == before
    assert run("--class", 1, "--resume")[:2] == (0, "012") and len(pv.read(tmp_path / "out" / "0.pts")) == 25


def test_a_file_from_elsewhere_is_never_replaced_without_force(run, tmp_path):
    (tmp_path / "out").mkdir()
    (theirs := tmp_path / "out" / "1.pts").write_text("1 2 3\n")
    assert run()[:2] == (2, "") and "--force" in run()[3] and [*tree(tmp_path / "out")] == ["1.pts"]
    assert run("--resume")[:3] == (2, "02", "1") and theirs.read_text() == "1 2 3\n"
    assert run("--resume", "--force")[:3] == (0, "1", "")
    for receipt in (tmp_path / "out" / ".pointviewer" / "jobs").glob("2-*.json"):
        receipt.write_text('{"version": 2}')
    assert run()[0] == 2 and "2.pts: exists already" in run()[3]


@pytest.mark.parametrize("suffix", ["pts", "laz"])
def test_corrections_outlast_a_new_input(run, tmp_path, suffix):
    run(suffix=suffix)
    project, scan = window(corrected := tmp_path / "out" / f"1.{suffix}")
    paint(project, scan, [0, 1], 2)
    project.save()
    for file in (tmp_path / "out").glob("1.*"):
        os.utime(file, (file.stat().st_mtime + 1,) * 2)
    status, written, _, told = run(suffix=suffix)
    assert (status, written) == (0, "") and "has been changed" in told
    change(tmp_path / "in" / "1.ply")
    status, _, failed, told = run("--resume", suffix=suffix)
    assert (status, failed) == (2, "1") and "corrected" in told and [*pv.read(corrected).labels[:2]] == [2, 2]


def test_a_review_is_a_correction_and_a_new_model_is_a_new_input(cli, tmp_path):
    for name in "ab":
        np.savetxt(tmp_path / f"{name}.xyz", airplane(500 + ord(name)).points)
    (model := tmp_path / "mine.safetensors").write_bytes(
        resource_path("models", "airplane-pointnet.safetensors").read_bytes()
    )
    command = "segment", tmp_path, "--out", tmp_path / "out", "--model", model
    assert cli(*command)[0] == 0 and cli(*command)[1] == "Files that were up to date: 2\n"
    project, scan = window(tmp_path / "out" / "a.xyz")
    project.mark_reviewed(scan)
    project.save()
    model.write_bytes(resource_path("models", "airplane-neighborhood.safetensors").read_bytes())
    status, text, told = cli(*command)
    assert (
        status == 2
        and "a.xyz: is out of date, but has been corrected" in told
        and "b.xyz: 598 points" in text
    )
    assert stored(tmp_path / "out" / "a.xyz").status == "reviewed"


def test_an_export_goes_past_that_of_another_folder_and_leaves_it(tmp_path):
    def export(source):
        copying = Copying(ConvertJob(Project(source)), source, tmp_path / "out", advice="left")
        return [copy.error and copy.error[-4:] for copy in copying.run(copying.plan(".ply"))]

    assert export(write_clouds(tmp_path / "a", 1)) == [None]
    change(write_clouds(tmp_path / "b", 2) / "0.ply")
    assert export(tmp_path / "b") == ["left", None] and len(pv.read(tmp_path / "out" / "0.ply")) == 50


def test_outputs_among_the_inputs_are_no_new_inputs(run, tmp_path):
    assert run(out="in")[:2] == (0, "012")
    (tmp_path / "in" / "1.pts").unlink()
    assert run(out="in")[:2] == (0, "1") and len([*(tmp_path / "in").glob("*.pts")]) == 3


def test_a_stop_before_or_after_any_rename_is_mended(tmp_path, monkeypatch):
    clouds, alone, rename = write_clouds(tmp_path / "in", 1), Staff(workers=1), safe_write._replace
    project, scan = window(clouds / "0.ply")
    paint(project, scan, [0], 1)
    project.save()
    convert(clouds, tmp_path / "whole", staff=alone)
    for stop in range(1, 100):
        renames = []

        def rename_and_stop(draft, target):
            rename(draft, target)
            renames.append(target)  # noqa: B023
            if len(renames) == stop:  # noqa: B023
                raise KeyboardInterrupt

        monkeypatch.setattr(safe_write, "_replace", rename_and_stop)
        try:
            convert(clouds, out := tmp_path / str(stop), staff=alone)
            break
        except KeyboardInterrupt:
            assert not convert(clouds, out, staff=alone) and tree(out) == tree(tmp_path / "whole")
    assert stop > 6
