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
