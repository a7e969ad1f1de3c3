import numpy as np
import pytest
from alignment.scans import motion

import pointviewer as pv
from pointviewer.alignment import apply

TURN = np.array([[0.0, -1, 0, 10], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


def with_normals(names, **more):
    fields = dict(zip(names, np.eye(3, dtype=np.float32), strict=True))
    return pv.PointCloud(np.eye(3), fields=fields | more)


def test_moving_turns_normals_and_keeps_the_rest():
    source = with_normals(("nx", "ny", "nz"), intensity=np.arange(3))
    source.labels = np.array([4, 5, 6])
    result = apply.moved(source, TURN)
    assert result.points[0].tolist() == [10, 1, 0]
    assert [result.fields[name][0] for name in ("nx", "ny", "nz")] == [0, 1, 0]
    assert result.labels.tolist() == [4, 5, 6] and result.fields["intensity"].tolist() == [0, 1, 2]
    assert source.fields["nx"][0] == source.points[0, 0] == 1


def test_merging_keeps_what_either_cloud_has():
    source = with_normals(("normal_x", "normal_y", "normal_z"), intensity=np.array([7, 8, 9], np.uint16))
    source.labels = np.array([1, 2, 3])
    target = with_normals(("nx", "ny", "nz"))
    target.colors = np.full((3, 3), 9, np.uint8)
    both = apply.merged(source, target, TURN)
    assert both.points[3].tolist() == [10, 1, 0]
    assert both.labels.tolist() == [0, 0, 0, 1, 2, 3]
    assert both.colors[:, 0].tolist() == [9, 9, 9, 160, 160, 160]
    assert sorted(both.fields) == ["intensity", "nx", "ny", "nz"]
    assert both.fields["ny"].tolist() == [0, 1, 0, 1, 0, 0]
    assert both.fields["intensity"].tolist() == [0, 0, 0, 7, 8, 9]


def test_a_saved_matrix_reads_back_exactly(tmp_path):
    transform = motion(0, 5e6)
    apply.save_matrix(tmp_path / "pose.txt", transform)
    assert np.array_equal(np.loadtxt(tmp_path / "pose.txt"), transform)


def test_the_viewpoint_of_a_pcd_moves_with_its_points(tmp_path):
    header = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nVIEWPOINT 1 0 0 0 1 0 0\nPOINTS 1\nDATA ascii\n"
    (tmp_path / "a.pcd").write_text(header + "1 2 3\n")
    pv.write(tmp_path / "b.pcd", apply.moved(pv.read(tmp_path / "a.pcd"), TURN))
    (line,) = (line for line in (tmp_path / "b.pcd").read_text().splitlines() if "VIEWPOINT" in line)
    assert list(map(float, line.split()[1:])) == pytest.approx([10, 1, 0, 0, 0.5**0.5, 0.5**0.5, 0])


def test_merging_keeps_objects_apart():
    source, target = (pv.PointCloud(np.eye(3), instances=np.array([0, 1, 2])) for _ in range(2))
    assert apply.merged(source, target, TURN).instances.tolist() == [0, 1, 2, 0, 3, 4]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_matrix_reads_as_shells_save_it(tmp_path, encoding):
    (tmp_path / "pose.txt").write_text(apply.matrix_text(TURN), encoding)
    assert np.array_equal(apply.read_matrix(tmp_path / "pose.txt"), TURN)
