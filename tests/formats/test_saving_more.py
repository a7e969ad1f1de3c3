"""What is saved beside the labels: remarks, other fields of whole numbers, and labels in a new field."""

import laspy
import numpy as np
import pypcd4
import pytest
from formats.cloud_checks import assert_same_cloud, empty_source, small_cloud

import pointviewer as pv
from pointviewer import formats

KINDS = ["a.ply", "text.ply", "a.pcd", "text.pcd", "packed.pcd", "a.las", "a.laz"]
REMARKS = ["status reviewed", " end_header # DATA ascii ", "", *["x" * 240] * 197]


def file_of_kind(name, folder, labels=True):
    """A labeled file with a narrow field `zone`."""
    path, cloud = folder / name, small_cloud(labels=labels)
    cloud.fields["zone"] = np.arange(40, dtype=np.uint8)
    if encoding := {"text": "ascii", "packed": "binary_compressed"}.get(path.stem):
        cloud.source = empty_source(path, encoding)
    pv.write(path, cloud)
    return path


def points_by_other_readers(path):
    import open3d

    if path.suffix in (".las", ".laz"):
        return [laspy.read(path).xyz]
    found = [np.asarray(open3d.io.read_point_cloud(str(path)).points)]
    return found + (
        [pypcd4.PointCloud.from_path(path).numpy(("x", "y", "z"))] if path.suffix == ".pcd" else []
    )


@pytest.mark.parametrize("name", KINDS)
def test_remarks_are_replaced_and_leave_no_trace(name, tmp_path):
    original = (path := file_of_kind(name, tmp_path)).read_bytes()
    cloud = pv.read(path)
    for remarks in (REMARKS, ["one"]):
        formats.save_labels(cloud, remarks=remarks)
        assert formats.read_remarks(path) == pv.read(path).source.remarks == cloud.source.remarks == remarks
        for points in points_by_other_readers(path):
            np.testing.assert_array_equal(points, cloud.points)
    copy = tmp_path / f"copy{path.suffix}"
    for remarks in (["two"], []):
        formats.write(copy, pv.read(path), remarks=remarks)
        assert formats.read_remarks(copy) == remarks
    formats.save_labels(cloud)
    assert path.read_bytes() == original


def test_remarks_need_room_and_plain_text(tmp_path):
    formats.write(tmp_path / "a.xyz", small_cloud(), remarks=["one"])
    assert formats.read_remarks(tmp_path / "a.xyz") == [] and not formats.holds_remarks("a.xyz")
    assert formats.holds_remarks("a.LAZ")
    for remarks in (["a\nelement"], ["Höhe"], ["x" * 241], [""] * 201):
        with pytest.raises(pv.PointViewerError, match=r"a\.ply: .*remark"):
            formats.write(tmp_path / "a.ply", small_cloud(), remarks=remarks)


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("labels", [True, False])
def test_fields_are_added_widened_and_saved_again(name, labels, tmp_path):
    cloud = pv.read(path := file_of_kind(name, tmp_path, labels))
    steps = [{"object": np.arange(40, dtype=np.uint8)}, {"zone": np.arange(40) * -1000}]
    steps += [{}, {"object": np.arange(40) * 2**33, "more": np.arange(40)}]
    for changes in steps:
        cloud.fields |= changes | {"unsaved": np.ones(40)}
        cloud.labels = cloud.labels if changes else np.arange(40) % 7
        formats.save_labels(cloud, fields=list(changes))
        del cloud.fields["unsaved"]
        assert_same_cloud(pv.read(path), cloud)


@pytest.mark.parametrize("name", KINDS)
def test_a_field_is_saved_without_the_labels(name, tmp_path):
    cloud = pv.read(path := file_of_kind(name, tmp_path))
    labels, cloud.labels = cloud.labels, None
    cloud.fields["zone"][:] = 3
    formats.save_labels(cloud, fields=["zone"])
    cloud.labels = labels
    assert_same_cloud(pv.read(path), cloud)


def test_fields_and_remarks_go_into_a_file_whose_labels_lie_beside_it(tmp_path):
    path = file_of_kind("a.ply", tmp_path, labels=False)
    (tmp_path / "a.seg").write_text("1\n" * 40)
    cloud = pv.read(path)
    cloud.labels[:], cloud.fields["zone"][:] = 2, 3
    assert formats.save_labels(cloud, fields=["zone"], remarks=["one"]).read_text() == "2\n" * 40
    assert_same_cloud(found := pv.read(path), cloud)
    assert found.source.remarks == ["one"] and found.source.label_field is None


def test_a_standard_las_dimension_takes_what_it_holds(tmp_path):
    cloud = pv.read(path := file_of_kind("a.las", tmp_path))
    cloud.fields["user_data"] = np.arange(40)
    formats.save_labels(cloud, fields=["user_data"])
    cloud.fields["user_data"] = np.arange(40) * 10
    with pytest.raises(pv.PointViewerError, match=r"user_data .* 0 to 255"):
        formats.save_labels(cloud, fields=["user_data"])
    assert list(laspy.read(path).user_data) == list(range(40))


@pytest.mark.parametrize("name", [*KINDS, "a.csv", "a.xyz", "a.npy"])
def test_labels_go_into_a_field_that_is_new(name, tmp_path):
    path = file_of_kind(name, tmp_path, labels=name not in ("a.xyz", "a.npy"))
    path.with_suffix(".seg").write_text("1\n" * 40)
    before, cloud = pv.read(path), formats.read(path, label_field="species", may_be_new=True)
    assert cloud.labels is None and (before.source.label_field or "zone") in cloud.fields
    for labels in (np.arange(40), np.arange(40) - 70_000):
        cloud.labels = labels
        assert formats.save_labels(cloud) == path
        assert_same_cloud(formats.read(path, label_field="species", may_be_new=True), cloud)
    np.testing.assert_array_equal(pv.read(path).labels, before.labels)


@pytest.mark.parametrize("name", ["a.bin", "a.npy"])
def test_a_new_label_field_needs_room(name, tmp_path):
    pv.write(path := tmp_path / name, small_cloud(colors=False, labels=False))
    cloud = formats.read(path, label_field="species", may_be_new=True)
    cloud.labels = np.arange(40)
    with pytest.raises(pv.PointViewerError, match="has no place"):
        formats.save_labels(cloud)
