import json
import struct

import numpy as np
import pytest
from tiled import CORNER, land, tree, write_tiles
from towns import town

import pointviewer as pv
from pointviewer.crs import Crs
from pointviewer.folders.ground import GroundJob
from pointviewer.folders.rims import Mosaic
from pointviewer.folders.tasks import Task, Workers
from pointviewer.folders.tiles import Footprint, adjoining
from pointviewer.progress import silent
from pointviewer.project.project import Project
from pointviewer.project.scan import Scan

ROW = {"0_0": ["1_0"], "1_0": ["0_0", "2_0"], "2_0": ["1_0"]}


def neighbors(folder, up=None):
    project = Project(folder)
    rims = Mosaic(Workers(GroundJob(project, up)), project.paths, folder, silent).rims
    return {path.stem: [other.stem for other in rim.neighbors.values()] for path, rim in rims.items()}


def roof_as_ground(cloud, tiles, out, name="1_0.laz"):
    return np.mean(pv.read(out / name).labels[cloud.labels[tiles[name]] == 6] == 2)


@pytest.mark.parametrize("suffix", [".laz", ".ply"])
def test_a_roof_that_fills_a_tile_is_no_ground_beside_its_neighbors(cli, tmp_path, paged, suffix):
    tiles, name = write_tiles(tmp_path / "in", cloud := land(3, 2), suffix=suffix), f"1_0{suffix}"
    assert cli("ground", tmp_path / "in" / name, "--out", tmp_path / "alone")[0] == 0
    assert cli("ground", tmp_path / "in", "--out", tmp_path / "out")[0] == 0
    assert (
        roof_as_ground(cloud, tiles, tmp_path / "alone", name)
        > 0.2
        > 0.01
        > roof_as_ground(cloud, tiles, tmp_path / "out", name)
    )
    merged = pv.find_ground(cloud)
    assert all(
        np.mean((pv.read(tmp_path / "out" / name).labels == 2) == merged[rows]) > 0.99
        for name, rows in tiles.items()
    )


def test_a_scene_model_labels_tiles_as_the_merged_cloud_with_any_number_of_workers(cli, tmp_path):
    tiles = write_tiles(tmp_path / "in", cloud := town(side=52, density=4), side=26, suffix=".ply")
    model = pv.load_model("airborne")
    merged, command = (
        model.predict(pv.PointCloud(cloud.points)).labels,
        ("segment", tmp_path / "in", "--confidence"),
    )
    assert (
        cli(*command, "--out", tmp_path / "one")[0]
        == cli(*command, "--out", tmp_path / "two", "--workers", 2)[0]
        == 0
    )
    assert tree(tmp_path / "one") == tree(tmp_path / "two")
    together = sum(
        np.sum(pv.read(tmp_path / "one" / name).labels != merged[rows]) for name, rows in tiles.items()
    )
    alone = sum(
        np.sum(model.predict(pv.PointCloud(cloud.points[rows])).labels != merged[rows])
        for rows in tiles.values()
    )
    assert together < alone / 2


def test_each_tile_is_read_twice_and_not_once_a_neighbor(cli, tmp_path, monkeypatch):
    write_tiles(tmp_path / "in", land(3, 3, density=0.3))
    read, load = [], Scan.load
    monkeypatch.setattr(Scan, "load", lambda scan, *more: read.append(scan.path.name) or load(scan, *more))
    assert cli("ground", tmp_path / "in", "--out", tmp_path / "out")[0] == 0 and read.count("1_1.laz") == 2


def test_a_bad_neighbor_fails_no_tile_and_a_mended_one_outdates_its_neighbors(cli, tmp_path):
    def ground():
        result = json.loads(cli("ground", tmp_path / "in", "--out", tmp_path / "out", "--json")[1])
        written = [file["file"][-7] for file in result["files"] if "up_to_date" not in file]
        return "".join(written), len(result["failed"]), str(result["files"])

    write_tiles(tmp_path / "in", land(4, density=2))
    good = (bad := tmp_path / "in" / "1_0.laz").read_bytes()
    bad.write_bytes(good[:247] + struct.pack("<Q", 90_000) + good[255:])  # more points than it has
    written, failed, said = ground()
    assert (written, failed) == ("023", 1) and "1_0.laz could not be read" in said and ground()[:2] == ("", 1)
    bad.write_bytes(good)
    assert ground()[:2] == ("012", 0)
    (tmp_path / "in" / "3_0.laz").unlink()
    assert ground()[:2] == ("2", 0)


@pytest.mark.parametrize("bounds", [(0,) * 6, (np.nan,) * 6, (5e5 + 90, 5e5, 54e5 + 30, 54e5, 310, 290)])
def test_bounds_that_are_blank_or_the_whole_surveys_are_not_believed(tmp_path, bounds):
    for name in write_tiles(tmp_path, land()):
        data = (tmp_path / name).read_bytes()
        (tmp_path / name).write_bytes(data[:179] + struct.pack("<6d", *bounds) + data[227:])
    assert neighbors(tmp_path) == ROW


def test_tiles_may_have_a_buffer_another_up_axis_and_their_merged_cloud_beside_them(tmp_path):
    write_tiles(tmp_path / "buffered", land(), buffer=4)
    pv.write(tmp_path / "buffered" / "merged.laz", land())
    assert neighbors(tmp_path / "buffered") == ROW
    for name in write_tiles(tmp_path, land(), suffix=".ply"):
        pv.write(tmp_path / name, pv.PointCloud(pv.read(tmp_path / name).points[:, [1, 2, 0]]))
    assert neighbors(tmp_path, "+y") == ROW


def test_what_is_no_tile_of_the_same_map_is_no_neighbor(tmp_path):
    for kind in ("epochs", "drive", "systems"):
        write_tiles(tmp_path / kind, land())
    assert neighbors(tmp_path / "epochs") == ROW
    pv.write(tmp_path / "epochs" / "later.laz", pv.read(tmp_path / "epochs" / "2_0.laz"))
    assert neighbors(tmp_path / "epochs") == {"0_0": ["1_0"], "1_0": ["0_0"]}
    np.savetxt(tmp_path / "drive" / "poses.txt", np.tile(np.eye(4)[:3].ravel(), (3, 1)))
    (middle := pv.read(tmp_path / "systems" / "1_0.laz")).source.crs = Crs("EPSG:25832")
    pv.write(tmp_path / "systems" / "1_0.laz", middle)
    square = (land(1).points - CORNER) / 30
    for number, shift in enumerate((0.1, 0.9)):
        pv.write(tmp_path / "scans" / f"{number}.ply", pv.PointCloud((square - shift) * 30))
        pv.write(tmp_path / "shapes" / f"{number}.ply", pv.PointCloud(square + np.array([number, 0, 0])))
    assert not any(neighbors(tmp_path / kind) for kind in ("drive", "systems", "scans", "shapes"))


def test_a_neighbor_at_another_height_is_left_out(tmp_path):
    write_tiles(tmp_path, land(2), suffix=".ply")
    pv.write(tmp_path / "1_0.ply", pv.PointCloud(pv.read(tmp_path / "1_0.ply").points - (0, 0, 48)))
    job = GroundJob(project := Project(tmp_path))
    mosaic = Mosaic(Workers(job), project.paths, tmp_path, silent)

    def grows(job, progress):
        cloud = pv.read(project.paths[0])
        return len(mosaic.rims[project.paths[0]].around(cloud, job)) > len(cloud)

    assert [outcome[:2] for _, outcome in mosaic.run([Task(project.paths[0], grows)], silent)] == [
        (False, None)
    ]


def test_thousands_of_tiles_and_of_copies():
    def box(x, y):
        return Footprint((x, y), (x + 99.9, y + 99.9), (1, 1), 10_000, "")

    tiles = {(x, y): box(100 * x, 100 * y) for x in range(50) for y in range(50)}
    found = adjoining(tiles | {(-1, number): box(9000, 9000) for number in range(2000)})
    assert found.keys() == tiles.keys() and len(found[7, 7]) == 8 and found[0, 0] == [(0, 1), (1, 0), (1, 1)]
