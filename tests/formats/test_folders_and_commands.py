"""Finding clouds and their labels in folders, and the commands `info` and `convert`."""

import json
import subprocess
import sys

import numpy as np
import pytest
from formats.cloud_checks import assert_same_cloud, small_cloud

import pointviewer as pv
from pointviewer import formats
from pointviewer.formats import refusals


def test_folders_list_in_natural_order_without_companions(tmp_path):
    for name in (
        "s10.PLY",
        "s2.pts",
        "S3.las",
        "s2.seg",
        ".hidden.ply",
        "README.txt",
        "classes.json",
        "more/s1.ply",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [each.name for each in formats.list_clouds(tmp_path)] == ["s2.pts", "S3.las", "s10.PLY"]


@pytest.mark.parametrize(
    "cloud_path, label_path",
    [
        ("val_data/Chair/a.pts", "val_label/Chair/a.seg"),
        ("03001627/points/a.pts", "03001627/points_label/a.seg"),
        ("velodyne/a.bin", "labels/a.label"),
    ],
)
def test_layouts_of_data_sets(cloud_path, label_path, tmp_path):
    cloud_path, label_path = tmp_path / cloud_path, tmp_path / label_path
    for each in (cloud_path, label_path):
        each.parent.mkdir(parents=True)
    pv.write(cloud_path, small_cloud(colors=False, labels=False))
    for folder in (tmp_path, cloud_path.parent.parent, cloud_path.parent):
        assert formats.list_clouds(folder) == [cloud_path]
    assert not formats.has_labels(cloud_path)
    cloud = pv.read(cloud_path)
    cloud.labels = np.arange(40)
    assert formats.save_labels(cloud) == label_path
    assert formats.has_labels(cloud_path) and pv.read(cloud_path).labels.tolist() == list(range(40))


@pytest.mark.parametrize("suffix", formats.WRITE_SUFFIXES)
@pytest.mark.parametrize("labeled", [False, True])
def test_has_labels(suffix, labeled, tmp_path):
    pv.write(tmp_path / f"a{suffix}", small_cloud(colors=False, labels=labeled))
    assert formats.has_labels(tmp_path / f"a{suffix}") == labeled


@pytest.mark.parametrize("suffix", formats.WRITE_SUFFIXES)
def test_clouds_past_the_limit_are_refused(suffix, tmp_path, monkeypatch):
    pv.write(tmp_path / f"a{suffix}", small_cloud(colors=False))
    monkeypatch.setattr(refusals, "MAX_POINTS", 39)
    with pytest.raises(pv.PointViewerError, match="40 points, and the limit is 39"):
        pv.read(tmp_path / f"a{suffix}")


def test_the_libraries_of_the_formats_load_on_first_use():
    code = "import sys, pointviewer.formats\n"
    code += "sys.exit(bool({'laspy', 'lzf', 'pye57', 'pyarrow'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_info(cli, tmp_path):
    (path := tmp_path / "点.XYZ").write_text("1 2 3 5\n4 5 6 5\nnan 9 9 7\n")
    status, out, _ = cli("info", path, "--json", "--label-field", "column_4")
    facts = json.loads(out)
    assert (status, facts["points"], facts["finite_points"], facts["bbox_max"]) == (0, 3, 2, [4, 5, 6])
    assert facts["label_counts"] == {"5": 2, "7": 1}
    assert "column_1 as z, column_2 as y" in cli("info", path, "--columns", "z,y,x,label")[1]


@pytest.mark.parametrize(
    "name, cause", [("none.ply", "No such file"), ("a.fbx", "cannot be read"), (".", "folder")]
)
def test_bad_input_is_one_line_and_status_2(name, cause, cli, tmp_path):
    (tmp_path / "a.fbx").write_text("v 1 2 3")
    status, out, error = cli("info", tmp_path / name)
    assert (status, out, error.count("\n")) == (2, "", 1) and cause in error


def test_convert_overwrites_neither_cloud_nor_labels_unasked(cli, tmp_path):
    pv.write(source := tmp_path / "a.ply", cloud := small_cloud())
    (tmp_path / "b.seg").write_text("1\n")
    for _ in range(2):
        status, _, error = cli("convert", source, tmp_path / "b.pts")
        assert status == 2 and "--force" in error
        assert cli("convert", source, tmp_path / "b.pts", "--force")[0] == 0
    assert_same_cloud(pv.read(tmp_path / "b.pts"), cloud)


def test_convert_drops_fields_only_when_told(cli, tmp_path):
    pv.write(source := tmp_path / "a.ply", small_cloud())
    assert "--drop-fields" in cli("convert", source, tmp_path / "b.bin")[2]
    status, out, _ = cli("convert", source, tmp_path / "b.bin", "--drop-fields", "--json")
    assert (status, json.loads(out)["notes"]) == (0, ["Left out: colors."])
