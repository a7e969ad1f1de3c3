"""A part of a cloud keeps all that its points had, and nothing that spoke of the whole."""

import json

import laspy
import numpy as np
import pyproj
import pytest
from projects import COUNT, SUFFIXES, paint, points, prelabel, some_labels, stored, window, write

import pointviewer as pv
from pointviewer.geometry.thinning import strays
from pointviewer.project.change import OBJECTS, Change
from pointviewer.project.class_file import save_classes
from pointviewer.project.classes import named_classes
from pointviewer.project.provenance import Author, Status


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_class_keeps_its_points_fields_and_authors(cli, tmp_path, suffix):
    path, out = tmp_path / f"a{suffix}", tmp_path / "out" / f"b{suffix}"
    write(path, labeled=False, intensity=np.arange(COUNT, dtype=np.float32))
    prelabel(path)
    project, scan = window(path)
    paint(project, scan, range(50), 3)
    project.save()
    status, printed, _ = cli("convert", path, out, "--class", 3, "--json")
    rows, part = np.flatnonzero(scan.labels.values == 3), stored(out)
    assert status == 0 and json.loads(printed)["points"] == len(rows) < COUNT
    assert np.array_equal(part.cloud.points, points()[rows])
    assert np.array_equal(part.cloud.fields["intensity"], rows)
    assert np.array_equal(part.labels.authors, np.where(rows < 50, Author.USER, Author.MODEL))
    assert part.status == Status.PRELABELED


def test_las_keeps_deep_color_grid_and_crs_and_counts_anew(cli, tmp_path):
    las = laspy.create(point_format=7, file_version="1.4")
    las.header.scales = [0.005] * 3
    las.header.add_crs(pyproj.CRS.from_epsg(2154))
    las.vlrs.append(laspy.VLR("LAStools", 30, record_data=b"index"))
    las.x, las.y, las.z = points().T
    las.classification, las.red = some_labels(), np.arange(COUNT) * 301
    las.write(tmp_path / "a.laz")
    assert cli("convert", tmp_path / "a.laz", tmp_path / "b.laz", "--class", "Ground", "--class", 4)[0] == 0
    part, rows = laspy.read(tmp_path / "b.laz"), some_labels() != 3
    assert np.array_equal(part.red, las.red[rows]) and np.array_equal(part.X, las.X[rows])
    assert part.header.parse_crs().to_epsg() == 2154 and not part.vlrs.get_by_id("LAStools")
    assert np.allclose(part.header.maxs, points()[rows].max(axis=0))


def test_faces_and_grids_are_left_out_and_alpha_stays(cli, tmp_path):
    (tmp_path / "a.ply").write_text(
        "ply\nformat ascii 1.0\nobj_info num_cols 3\nelement vertex 3\nproperty float x\nproperty float y\n"
        "property float z\nproperty int label\nelement face 1\nproperty list uchar int vertex_indices\n"
        "end_header\n0.1 0 0 1\n1 0 0 2\n0 1 0 1\n3 0 1 2\n"
    )
    (tmp_path / "a.pcd").write_text(
        "FIELDS x y z rgba label\nSIZE 4 4 4 4 4\nTYPE F F F U U\nWIDTH 2\nHEIGHT 2\nPOINTS 4\nDATA ascii\n"
        "0 0 0 16777217 1\n1 0 0 5 2\n0 1 0 33554434 1\n1 1 0 7 2\n"
    )
    assert "1 face rows" in cli("convert", tmp_path / "a.ply", tmp_path / "b.ply", "--class", 1)[2]
    text = (tmp_path / "b.ply").read_text()
    assert "face" not in text and "num_cols" not in text and "vertex 2\nproperty float x" in text
    cli("convert", tmp_path / "a.pcd", tmp_path / "b.pcd", "--class", 1)
    text = (tmp_path / "b.pcd").read_text()
    assert "WIDTH 2\nHEIGHT 1\nPOINTS 2" in text and " 16777217 " in text and " 33554434 " in text


def test_an_object_is_a_class_and_an_id_and_takes_its_names_along(cli, tmp_path):
    ids, out = np.arange(COUNT) % 4, tmp_path / "out" / "b.ply"
    save_classes(tmp_path, named_classes("a", "chair", "desk", "lamp"))
    path = write(tmp_path / "a.ply", instance=ids)
    status, _, message = cli("convert", path, out, "--object", 2)
    assert status == 2 and "chair, desk, lamp" in message
    assert cli("convert", path, out, "--object", 2, "--class", "desk")[0] == 0
    part = stored(out)
    assert np.array_equal(part.cloud.points, points()[(ids == 2) & (some_labels() == 3)])
    assert set(part.cloud.instances) == {2} and part.classes.get(3).name == "desk"


def test_a_models_ids_stay_its_own_where_the_file_counts_them_from_0(cli, tmp_path):
    ids = np.where(some_labels() == 2, 0, np.arange(COUNT) % 2 * 5 - 1)
    project, scan = window(write(tmp_path / "a.pcd", instance=ids))
    rows = np.flatnonzero(ids == 4)
    project.do(Change("Split", [scan.channel(OBJECTS).edit(rows, 9, Author.MODEL)]))
    project.save()
    cli("convert", scan.path, tmp_path / "b.pcd", "--class", 3)
    authors = stored(tmp_path / "b.pcd").channel(OBJECTS).authors
    assert np.array_equal(authors == Author.MODEL, ids[some_labels() == 3] == 4)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.ply", ["--class", 2, "--force"], "a part of itself"),
        ("link.ply", ["--thin", 5, "--force"], "a part of itself"),
        ("b.ply", ["--class", 9], "none of the points"),
        ("b.ply", ["--class", "tree"], "no class “tree”"),
        ("b.ply", ["--object", 1], "none of the points"),
        ("b.ply", ["--thin", 0], "no spacing"),
        ("b.ply", ["--thin", "nan"], "no spacing"),
    ],
)
def test_refusals_write_nothing(cli, tmp_path, name, options, cause):
    before = write(path := tmp_path / "a.ply").read_bytes()
    (tmp_path / "link.ply").hardlink_to(path)
    status, _, message = cli("convert", path, tmp_path / name, *options)
    assert status == 2 and cause in message
    assert path.read_bytes() == before and not (tmp_path / "b.ply").exists()


def test_thinning_is_in_meters_and_strays_go_first(cli, tmp_path):
    x, y = np.mgrid[:40:1.0, :40:1.0].reshape(2, -1)
    rows = [*zip(x, y, 0 * x, strict=True), (20, 20, 30), (20, 20, 30), (np.nan, 0, 0)]
    np.savetxt(tmp_path / "a.csv", rows, delimiter=",", header="x (ft),y (ft),z (ft)", comments="")
    assert cli("convert", tmp_path / "a.csv", tmp_path / "b.ply", "--thin", 1.2192, "--drop-strays")[0] == 0
    kept = pv.read(tmp_path / "b.ply").points
    assert 100 <= len(kept) <= 121 and not kept[:, 2].any() and not (kept % 1).any()


def test_the_thin_far_parts_of_a_scan_do_not_stray():
    random = np.random.default_rng(0)
    reach, angle = 1 / random.uniform(0.01, 1, 20_000), random.uniform(0, 2 * np.pi, 20_000)
    floor = np.column_stack([reach * np.cos(angle), reach * np.sin(angle), 0 * reach])
    found = strays(np.vstack([[(1.5, 0, 0.5), (1.5, 0.01, 0.5), (0, 2, -0.7)], floor]))
    assert found[:3].all() and found[3:].sum() < 5
