import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from projects import stored
from tiled import convert, is_alive, tree, wait_for, workers_of, write_clouds

import pointviewer as pv
from pointviewer.errors import Canceled
from pointviewer.folders import staffing
from pointviewer.folders.converting import ConvertJob
from pointviewer.folders.in_place import prelabel_folder, survey_folder
from pointviewer.folders.models import ModelChoice, ModelJob
from pointviewer.folders.pool import Pool
from pointviewer.folders.staffing import Staff
from pointviewer.project.classes import named_classes
from pointviewer.project.project import Project
from pointviewer.project.provenance import Status
from pointviewer.samples.airplane import airplane

ALONE = Staff(workers=1)


@pytest.fixture
def clouds(tmp_path):
    return write_clouds(tmp_path / "in")


def test_files_and_classes_do_not_depend_on_who_is_fastest(clouds, tmp_path):
    for number, names in ((0, "abc"), (1, "xyz"), (2, "xyz")):
        (clouds / f"classes.{number}.ply.json").write_text(json.dumps(named_classes(*names).to_json()))
    assert not convert(clouds, tmp_path / "one", staff=ALONE)
    assert not convert(clouds, tmp_path / "two", "0.slow")
    assert tree(tmp_path / "one") == tree(tmp_path / "two")
    assert [stored(tmp_path / "two" / f"{number}.pts").classes.get(1).name for number in range(3)] == [*"axx"]


def test_a_worker_that_dies_costs_at_most_its_file(clouds, tmp_path):
    convert(clouds, tmp_path / "whole", staff=ALONE)
    errors = convert(clouds, out := tmp_path / "out", "1.midway", "2.after", "3.always", "4.bug")
    assert (
        [*errors] == ["3.ply", "4.ply"]
        and "worker ended" in errors["3.ply"]
        and "KeyError" in errors["4.ply"]
    )
    assert sorted(path.name for path in out.glob("*.p[at]*")) == ["0.pts", "1.pts", "2.pts", "5.pts"]
    (tmp_path / "mishaps" / "3.always").unlink()
    assert (
        not convert(clouds, out, staff=ALONE) and tree(out) == tree(tmp_path / "whole") and not workers_of()
    )


def test_cancel_leaves_no_worker_and_no_draft(clouds, tmp_path):
    def cancel(stage, share):
        if not (tmp_path / "mishaps" / "1.endless").exists() and [*(tmp_path / "out").glob(".*.part")]:
            raise Canceled

    with pytest.raises(Canceled):
        convert(clouds, tmp_path / "out", "1.endless", progress=cancel)
    assert not workers_of() and not [name for name in tree(tmp_path / "out") if ".part" in name]


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals to a group of processes")
@pytest.mark.parametrize("ending", ["kill", "ctrl+c"])
def test_workers_end_with_their_parent_and_the_next_run_goes_on(clouds, tmp_path, ending):
    script = (
        "import sys, tiled\ntry: tiled.convert(*sys.argv[1:], '1.endless')\nexcept KeyboardInterrupt: pass"
    )
    parent = subprocess.Popen(
        [sys.executable, "-c", script, clouds, out := tmp_path / "out"],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_for(lambda: (out / "5.seg").exists() and not (tmp_path / "mishaps" / "1.endless").exists())
    children, written = psutil.Process(parent.pid).children(), (out / "0.pts").stat().st_mtime_ns
    assert len(workers_of(parent.pid)) == 2
    parent.kill() if ending == "kill" else os.killpg(parent.pid, signal.SIGINT)
    assert parent.communicate(timeout=60)[1] == b""
    wait_for(lambda: not any(map(is_alive, children)))
    assert not [*out.glob(".*.part")] and not (out / "1.pts").exists()
    assert not convert(clouds, out, staff=ALONE) and not convert(clouds, tmp_path / "whole", staff=ALONE)
    assert tree(out) == tree(tmp_path / "whole") and (out / "0.pts").stat().st_mtime_ns == written
    assert not [*out.rglob("scratch-*")]


def test_workers_are_as_many_as_pay_and_as_cores_and_memory_allow(clouds, monkeypatch):
    def size(paths, staff=None):
        with (staff or Staff()).hired(job, paths) as workers:
            workers.expect(0)
            return workers._size if isinstance(workers, Pool) else 0

    job, few = ConvertJob(Project(clouds)), [*clouds.glob("*.ply")]
    monkeypatch.setattr(staffing, "usable_cores", lambda: 8)
    monkeypatch.setattr(staffing, "free_bytes", lambda: 100 * job.worker_bytes)
    assert [size(few), size(few * 1000), size(few, Staff(3)), size(few[:1], Staff(3))] == [0, 8, 3, 0]
    monkeypatch.setattr(staffing, "free_bytes", lambda: 3 * job.worker_bytes)
    assert size(few * 1000) == 3


def test_ground_starts_workers_without_torch(clouds, tmp_path):
    command = (
        "-X",
        "importtime",
        "-m",
        "pointviewer",
        "ground",
        clouds,
        "--out",
        tmp_path / "out",
        "--workers",
        "2",
    )
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    assert done.stdout.count("are ground") == 6 and done.stderr.count(" pointviewer.folders.pool") == 3
    assert " torch" not in done.stderr


def test_a_large_folder_is_not_listed_for_each_file(tmp_path, monkeypatch):
    clouds, listed, listdir = write_clouds(tmp_path / "in", 12), [], os.listdir
    (out := tmp_path / "out").mkdir()
    for number in range(400):
        (out / f"{number}.jpg").touch()
    monkeypatch.setattr(os, "listdir", lambda folder: listed.append(folder) or listdir(folder))
    assert not convert(clouds, out, staff=ALONE) and 0 < listed.count(out) < 4


def test_workers_prelabel_and_score_as_one_process_does_and_one_undo_takes_it_back(tmp_path):
    found = []
    for name, staff in (("one", ALONE), ("two", Staff(workers=2))):
        for number in range(3):
            pv.write(tmp_path / name / f"{number}.ply", pv.PointCloud(airplane(600 + number).points))
        (tmp_path / name / "bad.ply").write_text("ply")
        job = ModelJob(project := Project(tmp_path / name), choices=[ModelChoice("airplane-pointnet")])
        changed, refusals = prelabel_folder(job, staff=staff)
        assert len(changed) == 3 and len(refusals) == 1 and "bad.ply" in refusals[0]
        assert {stored(path).status for path in changed} == {Status.PRELABELED}
        found.append(tree(tmp_path / name))
    assert found[0] == found[1] and len(np.unique(pv.read(min(changed)).labels)) > 2
    assert [bool(score.error) for score in survey_folder(job)] == [False] * 3 + [True]
    project.undo()
    assert {stored(path).status for path in changed} == {Status.UNLABELED} and not project.history.undoable
