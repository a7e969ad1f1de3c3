"""PCD, LAS, KITTI, .npy and E57, checked against other libraries' readers and writers."""

import pickle
from dataclasses import replace

import laspy
import lzf
import numpy as np
import pye57
import pypcd4
import pytest
from formats.cloud_checks import assert_same_cloud, small_cloud

import pointviewer as pv
from pointviewer import formats
from pointviewer.formats.pcd import lzf_pieces

MAP_ORIGIN = np.array([627279.376, 4841945.628, 139.007])


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".pts"])
def test_open3d_reads_what_we_write(suffix, tmp_path):
    import open3d as o3d

    cloud = small_cloud()
    pv.write(tmp_path / f"a{suffix}", cloud)
    theirs = o3d.io.read_point_cloud(str(tmp_path / f"a{suffix}"))
    np.testing.assert_array_equal(theirs.points, cloud.points)
    np.testing.assert_allclose(np.asarray(theirs.colors) * 255, cloud.colors)


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
@pytest.mark.parametrize("count", [6, 70_000])
def test_an_organized_pcd_with_gaps_takes_labels(encoding, count, tmp_path):
    path, values = tmp_path / "a.pcd", (np.arange(count * 4).reshape(-1, 4) % 8).astype(np.float32)
    values[1, :3] = np.nan
    original = pypcd4.PointCloud.from_xyzi_points(values)
    original.metadata.width, original.metadata.height = count // 2, 2
    original.save(path, pypcd4.Encoding(encoding))
    cloud = pv.read(path)
    cloud.labels = np.arange(count)
    formats.save_labels(cloud)
    theirs = pypcd4.PointCloud.from_path(path)
    assert (theirs.metadata.height, theirs.metadata.data.value) == (2, encoding)
    np.testing.assert_array_equal(theirs.numpy(("x", "y", "z", "intensity")), values)
    np.testing.assert_array_equal(theirs.pc_data["label"], cloud.labels)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(pv.PointViewerError, match=r"a\.pcd"):
        pv.read(path)


@pytest.mark.parametrize("distinct_bytes", [1, 3, 256])
def test_lzf_in_pieces_gives_what_it_does_at_once(distinct_bytes, monkeypatch):
    random = np.random.default_rng(0)
    data = b"".join(random.integers(0, distinct_bytes, 7000, np.uint8).tobytes() * 2 for _ in range(20))
    monkeypatch.setattr(lzf_pieces, "PIECE_BYTES", 500)
    packed = lzf.compress(data, 2 * len(data))
    pieces = list(lzf_pieces.decompress(packed, len(data)))
    assert b"".join(pieces) == data and len(pieces) > 1


def test_pcd_padding_and_alpha_are_kept(tmp_path):
    header = b"FIELDS x y z _ rgba _\nSIZE 4 4 4 1 4 1\nTYPE F F F U U U\n"
    header += b"COUNT 1 1 1 4 1 2\nPOINTS 1\nDATA binary\n"
    original = header + np.float32([1, 2, 3]).tobytes() + b"pad!" + bytes([30, 20, 10, 99]) + b"ab"
    (tmp_path / "a.pcd").write_bytes(original)
    cloud = pv.read(tmp_path / "a.pcd")
    assert (cloud.colors.tolist(), cloud.fields) == ([[10, 20, 30]], {})
    pv.write(tmp_path / "b.pcd", cloud)
    assert (tmp_path / "b.pcd").read_bytes() == original


@pytest.mark.parametrize("suffix", sorted(set(formats.WRITE_SUFFIXES) - {".bin"}))
def test_a_cloud_moved_to_map_coordinates_keeps_its_precision(suffix, tmp_path):
    pv.write(tmp_path / f"near{suffix}", small_cloud())
    cloud = pv.read(tmp_path / f"near{suffix}")
    moved = replace(cloud, points=cloud.points * np.pi + MAP_ORIGIN)
    pv.write(tmp_path / f"far{suffix}", moved)
    np.testing.assert_allclose(pv.read(tmp_path / f"far{suffix}").points, moved.points, rtol=0, atol=1e-6)
    with pytest.raises(pv.PointViewerError, match="no longer those"):
        formats.save_labels(moved)


def old_las(path):
    header = laspy.LasHeader(version="1.2", point_format=1)
    header.scales, header.offsets = [0.01] * 3, MAP_ORIGIN.round()
    header.vlrs.append(laspy.VLR("someone", 7, "their own", b"\1\2\3"))
    header.add_extra_dim(laspy.ExtraBytesParams("height", "i2", scales=[0.1], offsets=[5]))
    las = laspy.LasData(header)
    las.x, las.y, las.z = (small_cloud().points + MAP_ORIGIN).T
    las.withheld, las.height = np.arange(40) % 2, np.arange(40) / 10
    las.write(path)
    return las


@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_las_takes_labels_within_its_range_only(suffix, tmp_path):
    original = old_las(path := tmp_path / f"a{suffix}")
    cloud = pv.read(path)
    assert (formats.label_range(cloud), formats.has_labels(path)) == ((0, 31), False)
    cloud.labels[:] = 31
    formats.save_labels(cloud)
    original.classification[:] = 31
    saved = laspy.read(path)
    assert saved.points.array.tobytes() == original.points.array.tobytes()
    assert saved.vlrs.get_by_id("someone")[0].record_data == b"\1\2\3"
    assert formats.has_labels(path)
    cloud.labels[0] = 32
    with pytest.raises(pv.PointViewerError, match=r"0 to 31, not 32.*\.ply"):
        formats.save_labels(cloud)


def test_las_makes_room_for_colors_and_fields(tmp_path):
    old_las(tmp_path / "a.las")
    cloud = pv.read(tmp_path / "a.las")
    cloud.colors = small_cloud().colors
    cloud.fields |= {"intensity": np.linspace(0, 1, 40), "distance": np.float32(range(40))}
    (note,) = pv.write(tmp_path / "b.las", cloud)
    theirs = laspy.read(tmp_path / "b.las")
    assert "intensity_2" in note
    np.testing.assert_array_equal(theirs.intensity_2, cloud.fields["intensity"])
    np.testing.assert_array_equal(theirs.height, cloud.fields["height"])
    np.testing.assert_array_equal(theirs.distance, range(40))
    np.testing.assert_array_equal(theirs.red >> 8, cloud.colors[:, 0])


@pytest.mark.parametrize(
    "suffix, label", [(".las", 300), (".laz", -1), (".bin", 70_000), (".ply", 2**53 + 1)]
)
def test_labels_are_never_wrapped(suffix, label, tmp_path):
    cloud = pv.PointCloud(np.zeros((1, 3)), labels=np.array([label]))
    with pytest.raises(pv.PointViewerError, match=f"{label}.*renumber"):
        pv.write(tmp_path / f"a{suffix}", cloud)
    assert not list(tmp_path.iterdir())


def test_kitti_instance_ids_survive(tmp_path):
    scan = np.float32([[1, 2, 3, 0.5], [4, 5, 6, 0.25]])
    scan.tofile(tmp_path / "a.bin")
    np.uint32([10 | 7 << 16, 40]).tofile(tmp_path / "a.label")
    cloud = pv.read(tmp_path / "a.bin")
    cloud.labels[0] = 252
    formats.save_labels(cloud)
    assert pv.write(tmp_path / "b.bin", cloud) == []
    for name in "ab":
        assert np.fromfile(tmp_path / f"{name}.label", "<u4").tolist() == [252 | 7 << 16, 40]
        assert (tmp_path / f"{name}.bin").read_bytes() == scan.tobytes()


def test_kitti_refuses_what_it_would_lose(tmp_path):
    with pytest.raises(formats.FieldsNotHeld, match="colors"):
        pv.write(tmp_path / "a.bin", small_cloud())
    with pytest.raises(pv.PointViewerError, match="float32"):
        pv.write(tmp_path / "a.bin", pv.PointCloud([MAP_ORIGIN]))
    assert pv.write(tmp_path / "a.bin", small_cloud(), drop_fields=True) == ["Left out: colors."]


@pytest.mark.parametrize("order", "CF")
def test_a_plain_array_stays_plain(order, tmp_path):
    array = np.array([[1, 2, 3, 0, 0, 1, 12], [4, 5, 6, 0.6, 0.8, 0, 13]], ">f4", order=order)
    np.save(tmp_path / "a.npy", array)
    cloud = pv.read(tmp_path / "a.npy")
    assert formats.normal_fields(cloud) == ("nx", "ny", "nz")
    cloud.labels[0] = array[0, 6] = 14
    formats.save_labels(cloud)
    saved = np.load(tmp_path / "a.npy")
    assert (saved.tolist(), saved.itemsize) == (array.tolist(), 4)


def test_fields_make_a_structured_array(tmp_path):
    cloud = small_cloud()
    cloud.fields |= {"глубина": np.arange(40.0), "pair": np.ones((40, 2), np.int16)}
    pv.write(tmp_path / "a.npy", cloud)
    assert np.load(tmp_path / "a.npy")["глубина"].tolist() == list(range(40))
    assert np.loadtxt(tmp_path / "a.seg").tolist() == cloud.labels.tolist()
    assert_same_cloud(pv.read(tmp_path / "a.npy"), cloud)


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{"x": 1}], object))
    (tmp_path / "b.npy").write_bytes(pickle.dumps(np.zeros((2, 3))))
    for name, cause in (("a.npy", "pickled"), ("b.npy", "no .npy file")):
        with pytest.raises(pv.PointViewerError, match=cause):
            pv.read(tmp_path / name)


def test_e57_scans_are_moved_by_their_poses(tmp_path):
    path = tmp_path / "скан.e57"
    scan = {"cartesianX": np.array([1.0, 2]), "cartesianY": np.zeros(2), "cartesianZ": np.array([0, 3.0])}
    with pye57.E57(str(path), "w") as file:
        file.write_scan_raw(scan | {"cartesianInvalidState": np.int8([0, 2])})
        quarter_turn = np.array([1, 0, 0, 1]) / np.sqrt(2)
        file.write_scan_raw(
            scan | {"intensity": np.float32([5, 6])}, rotation=quarter_turn, translation=MAP_ORIGIN
        )
    cloud = pv.read(path)
    wanted = [[1, 0, 0], [np.nan] * 3, *(np.array([[0, 1, 0], [0, 2, 3]]) + MAP_ORIGIN)]
    np.testing.assert_allclose(cloud.points, wanted, rtol=0, atol=1e-8)
    assert (cloud.fields["intensity"].tolist(), cloud.source.label_path) == ([0, 0, 5, 6], None)
    assert cloud.fields["scan"].tolist() == [0, 0, 1, 1]
    path.write_bytes(path.read_bytes()[:-1024])
    with pytest.raises(pv.PointViewerError, match="cut off"):
        pv.read(path)
