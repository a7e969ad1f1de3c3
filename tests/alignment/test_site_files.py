import gc
import json
import weakref

import numpy as np
import pytest
from alignment.scans import error, room_views

import pointviewer as pv
from pointviewer.alignment.sites import files
from pointviewer.alignment.sites.solver import SiteSolver
from pointviewer.geometry.rigid import move
from pointviewer.project.project import Project
from pointviewer.project.provenance import Status
from pointviewer.project.scripts import remember_prediction

CLOUDS, TRUTHS = (values[:3] for values in room_views())
POSES = np.linalg.inv(TRUTHS[0]) @ TRUTHS
NAMES = "scan2.ply", "scan10.pcd", "scan11.ply"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "scans").mkdir()
    for name, cloud in zip(NAMES, CLOUDS, strict=True):
        pv.write(tmp_path / "scans" / name, cloud)
    return tmp_path / "scans"


def scans_of(folder):
    project = Project(folder)
    return files.scans_in(project, project.paths)


def test_a_folder_gives_a_line_for_each_scan_in_name_order(cli, folder):
    out = folder / "result.txt"
    status, printed, _ = cli("align", folder, "--out", out)
    assert status == 0 and printed == out.read_text()
    assert np.loadtxt(out).shape == (3, 12)
    assert max(map(error, files.read_poses(out, 3), POSES, CLOUDS)) < 0.005
    status, _, err = cli("align", folder, "--out", out)
    assert status == 2 and "--force" in err
    status, printed, _ = cli("align", folder, "--start", out, "--json")
    assert status == 0 and json.loads(printed)["scans"] == list(NAMES)


def test_a_scan_that_is_not_joined_is_named_and_kept_out_of_the_frame(cli, folder, tmp_path):
    pv.write(folder / "a_stray.ply", pv.PointCloud(np.random.default_rng(0).random((3000, 3))))
    status, printed, err = cli("align", folder, "--out", tmp_path / "all.ply", "--json")
    assert status == 1 and "a_stray.ply" in err and json.loads(printed)["groups"] == [0, 1, 1, 1]
    assert np.bincount(pv.read(tmp_path / "all.ply").fields["scan"]).tolist() == [0, *map(len, CLOUDS)]
    assert cli("align", folder, "--out", tmp_path / "moved")[0] == 1
    assert {path.name for path in (tmp_path / "moved").glob("[!.]*")} == {*NAMES, "group_0"}
    moved = pv.read(tmp_path / "moved" / NAMES[1]).points
    assert np.abs(moved - move(CLOUDS[1].points, POSES[1])).max() < 0.01


def test_only_the_file_that_was_read_last_stays_in_memory(folder):
    project, read = Project(folder), []
    current = project.current

    def watched(path):
        scan = current(path)
        read.append(weakref.ref(scan.cloud.points))
        return scan

    project.current = watched
    scans = files.scans_in(project, project.paths)
    solver = SiteSolver(scans)
    gc.collect()
    assert len(solver.scans) == 3
    assert [points() is not None for points in read] == [False] * 5 + [True]


def test_no_scan_is_overwritten_even_by_force(cli, folder):
    for out in (folder, folder / NAMES[0]):
        status, _, err = cli("align", folder, "--out", out, "--force")
        assert status == 2 and "is one of the scans" in err


def test_bad_input_is_refused_before_the_work(cli, folder, tmp_path):
    (tmp_path / "one.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 0")
    for arguments, words in (
        ([folder / NAMES[0]], "holds one scan"),
        ([tmp_path / "nothing"], "no such file"),
        ([folder, "--out", tmp_path / "all.doc"], "all.doc"),
        ([folder, "--start", tmp_path / "one.txt"], "does not hold 3 poses"),
        ([folder, "--scale"], "--scale"),
    ):
        status, _, err = cli("align", *arguments)
        assert status == 2 and words in err


def test_a_models_labels_stay_a_models_when_moved_and_merged(folder, tmp_path):
    labeled = pv.PointCloud(CLOUDS[2].points, labels=np.arange(len(CLOUDS[2])) % 3 + 1)
    remember_prediction(labeled, labeled.labels)
    pv.write(folder / NAMES[2], labeled)
    out = tmp_path / "out"
    files.save_merged(out / "all.ply", scans_of(folder), POSES)
    files.save_moved(out, scans_of(folder), POSES)
    for name in ("all.ply", NAMES[2]):
        scan = Project(out).current(out / name)
        assert scan.status == Status.PRELABELED
        assert np.array_equal(scan.labels.values[-len(labeled) :], labeled.labels)


def test_the_scans_of_one_ptx_are_aligned(cli, tmp_path):
    header = "{}\n1\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1"
    with (tmp_path / "site.ptx").open("w") as stream:
        for cloud in CLOUDS:
            np.savetxt(stream, cloud.points, "%.4f", header=header.format(len(cloud)), comments="")
    assert cli("align", tmp_path / "site.ptx", "--out", tmp_path / "moved")[0] == 0
    for number, (cloud, pose) in enumerate(zip(CLOUDS, POSES, strict=True)):
        moved = pv.read(tmp_path / "moved" / f"site_{number + 1}.ply").points
        assert np.abs(moved - move(cloud.points, pose)).max() < 0.01
