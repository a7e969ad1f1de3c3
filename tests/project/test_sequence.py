"""A folder of frames as one thing: its poses in each style, and what is said when some are missing."""

import numpy as np
import pytest
from projects import prelabel, write
from scipy.spatial.transform import Rotation

import pointviewer as pv
from pointviewer.geometry.rigid import compose, move
from pointviewer.project.project import Project
from pointviewer.project.provenance import Status
from pointviewer.project.sequence import Sequence

TO_CAMERA = np.array([[0, -1, 0, 0.1], [0, 0, -1, -0.05], [1, 0, 0, -0.3], [0, 0, 0, 1]])


def pose_at(time):
    return compose(Rotation.from_euler("z", 0.04 * time).as_matrix(), np.array([time, 0.3 * time, 0]))


POSES = np.array([pose_at(frame) for frame in range(6)])


def world(seed=0):
    random = np.random.default_rng(seed)
    return np.repeat(random.uniform(-30, 30, (60, 3)), 50, axis=0) + random.normal(0, 0.6, (3000, 3))


def frames(folder, name="{:06}.bin", numbers=range(6)):
    for number in numbers:
        pv.write(folder / name.format(number), pv.PointCloud(move(world(), np.linalg.inv(pose_at(number)))))
    return folder


def kitti_lines(poses):
    return "".join(" ".join(map(str, pose[:3].ravel())) + "\n" for pose in poses)


def tum_lines(times, start=0):
    rows = (
        (start + time, *pose_at(time)[:3, 3], *Rotation.from_euler("z", 0.04 * time).as_quat())
        for time in times
    )
    return "# timestamp tx ty tz qx qy qz qw\n" + "".join(" ".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def kitti(tmp_path):
    folder = frames(tmp_path / "sequences" / "00" / "velodyne").parent
    (folder / "poses.txt").write_text(kitti_lines(TO_CAMERA @ POSES @ np.linalg.inv(TO_CAMERA)))
    (folder / "calib.txt").write_text(f"P0: {'1 ' * 12}\nTr: {kitti_lines([TO_CAMERA])}")
    return folder


@pytest.mark.parametrize("level", [".", "velodyne", "../.."])
def test_the_cameras_poses_become_the_scanners(kitti, level):
    sequence = Sequence.open((kitti / level).resolve())
    assert sequence.is_evident() and not sequence.notes()
    assert np.allclose(sequence.poses, POSES)
    assert np.allclose(sequence.world_points(5), world(), atol=1e-4)


def test_a_map_beside_the_frames_is_none_of_them(kitti):
    write(kitti / "map.ply")
    assert np.allclose(Sequence.open(kitti).poses, POSES)


def test_a_scanners_poses_beside_a_calibration_stay(kitti):
    (kitti / "poses.txt").write_text(kitti_lines(POSES))
    assert np.allclose(Sequence.open(kitti).poses, POSES)


def test_a_cameras_poses_need_the_calibration(kitti):
    (kitti / "calib.txt").unlink()
    with pytest.raises(pv.PointViewerError, match=r"calib\.txt"):
        Sequence.open(kitti).pose(0)


def test_missing_frames_are_named_and_the_others_keep_their_poses(kitti):
    prelabel(kitti / "velodyne" / "000005.bin")
    for number in (1, 2, 5):
        (kitti / "velodyne" / f"{number:06}.bin").unlink()
    sequence = Sequence.open(kitti)
    assert sequence.notes()[0].endswith("missing: 000001 to 000002, 000005.")
    assert np.allclose(sequence.poses, POSES[[0, 3, 4]])


def test_too_few_poses_name_the_frames_without_one(kitti):
    (kitti / "poses.txt").write_text(kitti_lines(POSES[:4]))
    with pytest.raises(
        pv.PointViewerError, match=r"4 poses for 6 frames, and none for 000004.bin to 000005.bin"
    ):
        Sequence.open(kitti).pose(0)


@pytest.mark.parametrize(
    "text",
    [
        kitti_lines(POSES),
        "\ufeff" + kitti_lines(POSES).replace(" ", ";").replace(".", ",").replace("\n", "\r\n\r\n"),
        "".join(" ".join(map(str, row)) + "\n" for pose in POSES for row in pose),
        tum_lines(range(6), start=1e9),
        tum_lines(range(6)).replace(" ", ",").replace("#,", ""),
        "\n".join(",".join(["note", *line.split()[::-1]]) for line in tum_lines(range(6))[2:].splitlines()),
    ],
    ids=["kitti", "spreadsheet", "4x4", "tum", "csv", "named"],
)
def test_any_folder_with_poses(tmp_path, text):
    (frames(tmp_path, "scan_{}.ply") / "poses.txt").write_text(text, encoding="utf-8", newline="")
    assert np.allclose(Sequence.open(tmp_path).poses, POSES)


def test_poses_are_found_by_the_times_in_the_names(tmp_path):
    frames(tmp_path / "lidar", "170000000{}000000000.ply")
    (tmp_path / "trajectory.txt").write_text(tum_lines(np.arange(-1, 7, 0.3), start=1_700_000_000))
    assert np.allclose(Sequence.open(tmp_path).poses, POSES, atol=1e-5)


def test_more_poses_than_frames_are_not_guessed_at(tmp_path):
    (frames(tmp_path) / "poses.txt").write_text(tum_lines(np.arange(0, 6, 0.3)))
    with pytest.raises(pv.PointViewerError, match="which pose is which frame's"):
        Sequence.open(tmp_path).pose(0)


@pytest.mark.parametrize(("old", "new"), [("1.0 ", "x "), ("1.0 ", ""), ("1.0 ", "7 ")])
def test_a_damaged_line_is_named(tmp_path, old, new):
    lines = kitti_lines(POSES[1:]) + kitti_lines(POSES[:1]).replace(old, new, 1)
    (frames(tmp_path) / "poses.txt").write_text(lines)
    with pytest.raises(pv.PointViewerError, match=r"poses\.txt: line 6"):
        Sequence.open(tmp_path).pose(0)


@pytest.mark.parametrize("in_world", [False, True])
def test_viewpoints(tmp_path, in_world):
    for frame, pose in enumerate(POSES):
        path = tmp_path / f"{frame}.pcd"
        pv.write(path, pv.PointCloud(world() if in_world else move(world(), np.linalg.inv(pose))))
        stated = (*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True))
        path.write_bytes(path.read_bytes().replace(b"0 0 0 1 0 0 0", " ".join(map(str, stated)).encode(), 1))
    sequence = Sequence.open(tmp_path)
    assert sequence.is_evident()
    assert np.allclose(sequence.world_points(5), world(), atol=1e-4)
    assert np.allclose(sequence.sensor_path(), POSES[:, :3, 3])


def test_found_poses_are_kept_and_the_users_come_first(tmp_path):
    sequence = Sequence.open(frames(tmp_path))
    assert not sequence.has_poses
    sequence.keep_found_poses(POSES)
    assert np.allclose(Sequence.open(tmp_path).poses, POSES)
    assert not (tmp_path / "poses.txt").exists()
    (tmp_path / "poses.txt").write_text(kitti_lines(POSES[::-1]))
    assert np.allclose(Sequence.open(tmp_path).poses, POSES[::-1])


def test_unrelated_clouds_are_no_sequence(tmp_path):
    for number in range(3):
        pv.write(tmp_path / "streets" / f"{number}.ply", pv.PointCloud(world(number)))
        pv.write(tmp_path / "shapes" / f"{number}.ply", pv.PointCloud(world() / 30))
    assert not Sequence.open(tmp_path / "streets").is_evident()
    assert not Sequence.open(tmp_path / "shapes").is_evident()
    assert Sequence.open(frames(tmp_path / "drive", numbers=(0, 0.1, 0.2))).is_evident()


def test_a_data_set_is_told_to_name_a_sequence(kitti):
    frames(kitti.with_name("01") / "velodyne")
    with pytest.raises(pv.PointViewerError, match=r"several sequences.*01"):
        Sequence.open(kitti.parents[1])
    assert len(Sequence(Project(kitti.parents[1]), kitti / "velodyne")) == 6


def test_statuses(tmp_path):
    for number in range(3):
        write(tmp_path / f"{number}.bin", labeled=number == 0, seed=number)
    prelabel(tmp_path / "1.bin")
    sequence = Sequence.open(tmp_path)
    assert [*map(sequence.status, range(3))] == [Status.REVIEWED, Status.PRELABELED, Status.UNLABELED]
