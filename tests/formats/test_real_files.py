"""Files as other tools wrote them: each reads as its expected.json says, and takes labels unharmed."""

import json
import os
import shutil
from pathlib import Path

import laspy
import numpy as np
import pytest
from formats.cloud_checks import assert_same_cloud

import pointviewer as pv
from pointviewer import formats


def listed(keep):
    data = os.environ.get("POINTVIEWER_DATA")
    folders = [Path(data, "files", name) for name in ("public", "awkward", "layouts")] if data else []
    return [
        pytest.param(folder / name, expected, id=name)
        for folder in folders
        for name, expected in json.loads((folder / "expected.json").read_bytes()).items()
        if keep(expected)
    ]


readable = pytest.mark.parametrize("path, expected", listed(lambda expected: "points" in expected))


def private_copy(path, folder):
    if is_scene := path.name == "coord.npy":
        (folder := folder / path.parent.name).mkdir()
    for file in path.parent.iterdir():
        if is_scene or file == path or (file.stem == path.stem and file.suffix not in formats.READ_SUFFIXES):
            shutil.copyfile(file, folder / file.name)
    return folder / path.name


@readable
def test_reads_as_expected(path, expected):
    cloud = pv.read(path)
    finite = cloud.points[cloud.finite_mask()]
    assert (len(cloud), len(finite)) == (expected["points"], expected["finite_points"])
    if len(finite):
        layout = cloud.source.details
        single = layout.types[layout.axes[0]] == np.float32
        box = [expected["bbox_min"], expected["bbox_max"]]
        np.testing.assert_allclose(
            [finite.min(0), finite.max(0)], box, rtol=1e-7 if single else 1e-13, atol=1e-9
        )
    assert (cloud.colors is not None) == expected["has_color"]
    if "first_color" in expected:
        assert cloud.colors[0].tolist() == expected["first_color"]
    if "label_counts" in expected:
        values, counts = np.unique(cloud.labels, return_counts=True)
        assert dict(zip(map(str, values), counts, strict=True)) == expected["label_counts"]
    if "other_fields" in expected:
        assert {*cloud.fields, cloud.source.label_field} - {None, "scan"} == set(expected["other_fields"])


@pytest.mark.parametrize("path, expected", listed(lambda expected: "error_must_name" in expected))
def test_is_refused_as_expected(path, expected):
    with pytest.raises(pv.PointViewerError) as refusal:
        pv.read(path)
    assert all(str(word) in str(refusal.value) for word in expected["error_must_name"])


@readable
@pytest.mark.parametrize("way", ["save", "save as", "save over a vanished file"])
def test_relabeling_changes_nothing_else(path, expected, way, tmp_path):
    cloud = pv.read(copy := private_copy(path, tmp_path))
    cloud.labels = np.arange(len(cloud), dtype=np.int32) % 7
    target = copy
    if way == "save as" or cloud.source.label_path is None:
        target = tmp_path / f"new{copy.suffix if copy.suffix.lower() in formats.WRITE_SUFFIXES else '.ply'}"
        copy.unlink()
        pv.write(target, cloud)
    else:
        if way != "save" and cloud.source.label_path == copy:
            copy.unlink()
        formats.save_labels(cloud)
    assert_same_cloud(pv.read(target), cloud)
    if path.suffix in (".las", ".laz"):
        assert_same_las(laspy.read(target), laspy.read(path), cloud.labels)


def assert_same_las(new, old, labels):
    def records(las):
        kept = (each for each in (*las.vlrs, *(las.evlrs or ())) if each.user_id != "copc")
        return [(each.user_id, each.record_id, each.record_data_bytes()) for each in kept]

    old.classification = labels
    assert new.points.array.tobytes() == old.points.array.tobytes()
    assert (*new.header.scales, *new.header.offsets) == (*old.header.scales, *old.header.offsets)
    assert records(new) == records(old)


@readable
def test_converts_to_every_format_or_says_why_not(path, expected, tmp_path):
    cloud = pv.read(path)
    for suffix in (".ply", ".pcd", ".pts", ".csv", ".laz", ".npy", ".bin"):
        target = tmp_path / f"as_{suffix[1:]}{suffix}"
        try:
            pv.write(target, cloud, drop_fields=suffix == ".bin")
        except pv.PointViewerError as refusal:
            has_text = any(values.dtype.kind == "T" for values in cloud.fields.values())
            assert (suffix in (".laz", ".bin") or has_text) and "instead" in str(refusal)
            continue
        back = pv.read(target)
        finite = cloud.finite_mask()
        np.testing.assert_allclose(back.points[finite], cloud.points[finite], rtol=0, atol=5e-4)
        if cloud.labels is not None:
            np.testing.assert_array_equal(back.labels, cloud.labels)
        if suffix != ".bin" and cloud.colors is not None:
            np.testing.assert_array_equal(back.colors, cloud.colors)


def test_shapenet_folders_list_their_clouds_with_labels(real_data):
    clouds = formats.list_clouds(real_data / "parts" / "airplane")
    assert len(clouds) == 1958 + 391
    cloud = pv.read(clouds[0])
    np.testing.assert_array_equal(cloud.points, np.loadtxt(clouds[0]))
    np.testing.assert_array_equal(cloud.labels, np.loadtxt(cloud.source.label_path))
