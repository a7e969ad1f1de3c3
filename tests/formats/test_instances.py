"""Object ids: where files keep them, and in which convention."""

from dataclasses import replace

import numpy as np
import pytest
from formats.cloud_checks import small_cloud

import pointviewer as pv
from pointviewer import formats

POINTS = np.arange(12).reshape(4, 3) / 8


@pytest.mark.parametrize("suffix", formats.WRITE_SUFFIXES)
def test_a_cloud_built_with_ids_is_written_with_them(suffix, tmp_path):
    cloud = pv.PointCloud(POINTS, labels=np.array([1, 2, 2, 3]), instances=[0, 7, 7, 300])
    pv.write(tmp_path / f"a{suffix}", cloud)
    found = pv.read(tmp_path / f"a{suffix}")
    assert found.instances.tolist() == found.fields[found.instance_field].tolist() == [0, 7, 7, 300]


@pytest.mark.parametrize(
    "label, instance",
    [
        ("ObjTag", "ObjIdx"),
        ("sem_class", "ins_class"),
        ("semantic", "scalar_Instance"),
        ("class", "object_id"),
    ],
)
def test_the_names_that_data_sets_use(label, instance, tmp_path):
    fields = {instance: np.uint32([0, 5, 5, 9]), label: np.uint32([1, 2, 2, 3])}
    pv.write(tmp_path / "a.ply", pv.PointCloud(POINTS, fields=fields))
    found = pv.read(tmp_path / "a.ply")
    assert (found.labels.tolist(), found.instances.tolist()) == ([1, 2, 2, 3], [0, 5, 5, 9])
    assert found.instance_field == instance


def test_ids_keep_their_files_way_to_say_none(tmp_path):
    pv.write(tmp_path / "a.ply", pv.PointCloud(POINTS, fields={"instance": np.int8([-100, 0, 1, -1])}))
    cloud = pv.read(tmp_path / "a.ply")
    assert cloud.instances.tolist() == [0, 1, 2, 0]
    cloud.instances = [500, 1, 0, 0]
    assert cloud.fields["instance"].tolist() == [499, 0, -100, -1]


def test_setting_ids_changes_no_copy_and_no_other_field():
    cloud = small_cloud(4)
    cloud.fields["instance"] = np.full(4, 0.5)
    assert cloud.instances is None
    copy = replace(cloud)
    copy.instances = np.arange(4)
    assert (cloud.instances, copy.instances.tolist()) == (None, [0, 1, 2, 3])
    assert copy.fields["instance"].tolist() == [0.5] * 4
    with pytest.raises(pv.PointViewerError, match="4 whole numbers"):
        copy.instances = [1, 2]


@pytest.mark.parametrize("suffix", formats.WRITE_SUFFIXES)
def test_new_ids_are_saved_and_follow_a_write(suffix, tmp_path):
    pv.write(path := tmp_path / f"a{suffix}", pv.PointCloud(POINTS, labels=np.array([1, 2, 2, 3])))
    cloud = pv.read(path)
    for ids in ([0, 1, 1, 2], [formats.instance_range(cloud)[1], 0, 0, 4]):
        before = {file: file.read_bytes() for file in tmp_path.iterdir() if file.is_file()}
        cloud.instances = ids
        formats.save_labels(cloud, fields=[cloud.instance_field])
        changed = {
            file for file in tmp_path.iterdir() if file.is_file() and before.get(file) != file.read_bytes()
        }
        assert changed <= {cloud.source.label_path, path.with_name(f"{path.name}.fields")}
        assert not formats.changed_on_disk(cloud)
        assert pv.read(path).instances.tolist() == ids
    pv.write(tmp_path / f"b{suffix}", pv.read(path))
    assert pv.read(tmp_path / f"b{suffix}").instances.tolist() == ids


def test_ids_beside_a_seg_stay_out_of_shapenets_folders(tmp_path):
    for name in ("train_data", "train_label"):
        (tmp_path / name / "Chair").mkdir(parents=True)
    np.savetxt(path := tmp_path / "train_data" / "Chair" / "a.pts", POINTS)
    cloud = pv.read(path)
    cloud.labels, cloud.instances = np.ones(4, int), [1, 1, 2, 2]
    formats.save_labels(cloud, fields=["instance"])
    assert sorted(file.name for file in tmp_path.glob("train_*/Chair/[!.]*")) == ["a.pts", "a.seg"]
    assert pv.read(path).instances.tolist() == [1, 1, 2, 2]


def test_a_table_with_a_header_gains_a_column(tmp_path):
    (path := tmp_path / "a.csv").write_text('"X (m)";Y;Z;Class\n1,50;2;3;7\n')
    cloud = pv.read(path)
    cloud.instances = [4]
    formats.save_labels(cloud, fields=["instance"])
    assert path.read_text() == '"X (m)";Y;Z;Class;instance\n1,50;2;3;7;4\n'


def test_ids_that_a_label_file_cannot_hold_are_refused(tmp_path):
    pv.write(tmp_path / "a.bin", pv.PointCloud(POINTS, labels=np.ones(4, int), instances=[1, 2, 3, 4]))
    cloud = pv.read(tmp_path / "a.bin")
    cloud.instances = [1, 2, 3, 70_000]
    with pytest.raises(pv.PointViewerError, match="ids up to 65535"):
        formats.save_labels(cloud, fields=["instance"])
