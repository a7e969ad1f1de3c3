"""Clouds and labels in the layouts of Semantic3D, Pointcept and nuScenes, and what a folder lists."""

import json

import numpy as np
import pytest
from formats.cloud_checks import assert_same_cloud, yard

import pointviewer as pv
from pointviewer import formats
from pointviewer.formats.datasets.layouts import place_of


def test_semantic3d(tmp_path):
    scene = yard()
    path = tmp_path / "square_station1_xyz_intensity_rgb.txt"
    np.savetxt(path, np.column_stack([scene.points, np.arange(600) - 2000, scene.colors]), "%.10g")
    cloud = pv.read(path)
    cloud.labels = scene.labels
    assert formats.save_labels(cloud) == path.with_suffix(".labels")
    np.testing.assert_array_equal(np.loadtxt(path.with_suffix(".labels"), np.uint8), scene.labels)
    np.testing.assert_array_equal(formats.read_label_file(path.with_suffix(".labels")), scene.labels)
    assert_same_cloud(pv.read(path), cloud)
    assert formats.list_clouds(tmp_path) == [path]


def pointcept_scene(folder, labels="segment"):
    scene = yard()
    folder.mkdir(parents=True)
    ids = np.select([scene.labels == 2, scene.labels == 5], [0, 1], -1)
    arrays = {"coord": scene.points.astype("f4"), "color": scene.colors, "normal": np.ones((600, 3), "f4")}
    for name, array in (
        arrays | {labels: scene.labels[:, None].astype("i2"), "instance": ids[:, None]}
    ).items():
        np.save(folder / name, array)
    return scene, ids


@pytest.mark.parametrize("labels", ["segment", "segment20"])
def test_a_pointcept_scene_is_one_cloud_and_takes_its_edits(labels, tmp_path):
    scene, ids = pointcept_scene(folder := tmp_path / "Area_1" / "office_1", labels)
    for listed in (tmp_path, folder.parent, folder):
        assert formats.list_clouds(listed) == [folder]
    assert formats.is_cloud(folder) and formats.has_labels(folder) and not formats.is_cloud(folder.parent)
    cloud = pv.read(folder / "coord.npy")
    assert (cloud.source.path, formats.normal_fields(cloud)) == (folder, ("nx", "ny", "nz"))
    np.testing.assert_array_equal(cloud.colors, scene.colors)
    np.testing.assert_array_equal(cloud.instances, ids + 1)
    cloud.labels[:3], cloud.instances = -1, np.where(ids == 1, 0, ids + 1)
    formats.save_labels(cloud, fields=[cloud.instance_field])
    segment = np.load(folder / f"{labels}.npy")
    assert (segment.dtype, segment.tolist()) == (np.int16, cloud.labels[:, None].tolist())
    np.testing.assert_array_equal(np.load(folder / "instance.npy"), np.where(ids == 0, 0, -1)[:, None])
    assert not formats.changed_on_disk(cloud)
    assert_same_cloud(pv.read(folder), cloud)


def test_another_array_of_a_scene_as_the_labels(tmp_path):
    scene, _ = pointcept_scene(folder := tmp_path / "scene", "segment20")
    np.save(folder / "segment200.npy", scene.labels * 30)
    cloud = pv.read(folder, label_field="segment200")
    cloud.labels += 1
    formats.save_labels(cloud)
    np.testing.assert_array_equal(np.load(folder / "segment200.npy"), scene.labels * 30 + 1)
    np.testing.assert_array_equal(pv.read(folder).labels, scene.labels)


def test_object_0_of_a_scene_survives_conversion(tmp_path):
    pointcept_scene(folder := tmp_path / "scene")
    np.save(folder / "instance.npy", np.arange(600) % 3)
    pv.write(tmp_path / "a.ply", pv.read(folder))
    np.testing.assert_array_equal(pv.read(tmp_path / "a.ply").instances, np.arange(600) % 3 + 1)


def test_our_files_stay_out_of_pointcepts_splits_and_apart(tmp_path):
    folders = [tmp_path / area / "office_1" for area in ("Area_1", "Area_2")]
    for folder in folders:
        pointcept_scene(folder)
    places = [place_of(level) for folder in folders for level in (folder, folder.parent)]
    assert {place.root for place in places} == {tmp_path}
    assert len({place.side_folder for place in places}) == 4


def test_nuscenes_labels_are_found_through_its_tables(tmp_path):
    scene, scans = yard(), tmp_path / "samples" / "LIDAR_TOP"
    for folder in (scans, labels := tmp_path / "lidarseg" / "v1.0-mini", tables := tmp_path / "v1.0-mini"):
        folder.mkdir(parents=True)
    paths = [scans / f"n008__LIDAR_TOP__{time}.pcd.bin" for time in (1, 2)]
    for path in paths:
        np.column_stack([scene.points, np.ones(600), np.arange(600) % 32]).astype("f4").tofile(path)
    scene.labels.astype("u1").tofile(label_file := labels / "ab12_lidarseg.bin")
    records = [
        {"token": token, "filename": f"samples/LIDAR_TOP/{path.name}"}
        for token, path in zip(("ab12", "cd34"), paths, strict=True)
    ]
    (tables / "sample_data.json").write_text(json.dumps(records, indent=0))
    record = {"sample_data_token": "ab12", "filename": "lidarseg/v1.0-mini/ab12_lidarseg.bin"}
    (tables / "lidarseg.json").write_text(json.dumps([record]))
    assert formats.list_clouds(tmp_path) == paths and list(map(formats.has_labels, paths)) == [True, False]
    assert place_of(scans).root == place_of(labels).root == tmp_path
    np.testing.assert_array_equal(pv.read(paths[0]).labels, scene.labels)
    for path in paths:
        cloud = pv.read(path)
        cloud.labels, cloud.instances = scene.labels + 20, np.arange(600)
        formats.save_labels(cloud, fields=[cloud.instance_field])
        assert_same_cloud(pv.read(path), cloud)
    assert list(labels.glob("*.bin")) == [label_file] and label_file.read_bytes() == bytes(
        (scene.labels + 20).tolist()
    )
    assert formats.label_range(pv.read(paths[0])) == (0, 255)
    with pytest.raises(pv.PointViewerError, match="holds labels"):
        pv.read(label_file)


def test_only_clouds_are_listed(tmp_path):
    pose = np.array([[0, -1, 0, 2.5], [1, 0, 0, 3.5], [0, 0, 1, 4.5], [0, 0, 0, 1]])
    tables = {
        "a_to_b": pose,
        "K": np.array([[525, 0, 319.5], [0, 525, 239.5], [0, 0, 1]]),
        "00": np.tile(pose[:3].ravel(), (30, 1)),
        "groundtruth": np.array([[time + 0.5, 1, 2, 3, 0, 0.6, 0, 0.8] for time in range(30)]),
        "weights": np.arange(30) / 7,
        "cloud": yard().points,
        "corners": yard(4).points,
    }
    for name, table in tables.items():
        np.savetxt(tmp_path / f"{name}.txt", table)
        np.save(tmp_path / f"{name}.npy", table)
    np.save(tmp_path / "stack.npy", np.tile(pose, (9, 1, 1)))
    (tmp_path / "run.txt").write_text("Epoch 1 loss 0.5 accuracy 0.7\nSaving the model\n" * 9)
    (tmp_path / "curves.csv").write_text("epoch,loss,accuracy\n1,0.5,0.7\n2,0.4,0.8\n")
    (tmp_path / "000001.txt").write_text(
        "P0: 7.0 0 6.0 0 0 7.0 1.8 0 0 0 1 0\nP1: 7.0 0 6.0 3 0 7.0 1.8 0 0 0 1 0\n"
    )
    (tmp_path / "damaged.txt").write_text("1 2 3\n4 5 6\n7 8\n1 1 1\n")
    names = [path.name for path in formats.list_clouds(tmp_path)]
    assert names == ["cloud.npy", "cloud.txt", "corners.npy", "corners.txt", "damaged.txt"]
