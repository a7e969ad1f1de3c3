import json

import numpy as np
import pytest
from staged_drives import Staged

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.sequences.odometry import find_poses


def error(staged, poses, frames=slice(None), scale=1):
    truth = (np.linalg.inv(staged.poses[0]) @ staged.poses)[frames]
    return np.abs(np.array(poses)[:, :3, 3] / scale - truth[:, :3, 3]).max()


def test_poses_are_found_across_missing_frames_and_the_users_stay(tmp_path, cli):
    staged = Staged(tmp_path / "drive", 14)
    for frame in range(5, 10):
        (staged.frames / f"{frame:06}.bin").unlink()
    status, _, told = cli("align", staged.folder, "--sequence", "--out", tmp_path / "found.txt")
    assert status == 0 and "000005 to 000009" in told
    assert error(staged, np.loadtxt(tmp_path / "found.txt").reshape(-1, 3, 4), np.r_[:5, 10:14]) < 0.05
    own = (staged.folder / "poses.txt").read_bytes()
    assert cli("align", staged.folder, "--sequence", "--out", staged.folder / "poses.txt", "--force")[0] == 2
    assert (staged.folder / "poses.txt").read_bytes() == own


def test_poses_written_beside_a_calibration_are_read_back_right(tmp_path, cli):
    staged = Staged(tmp_path, 3)
    (tmp_path / "poses.txt").unlink()
    (tmp_path / "calib.txt").write_text("Tr: 0 -1 0 0 0 0 -1 -0.1 1 0 0 -0.3\n")
    assert cli("align", tmp_path, "--sequence", "--out", tmp_path / "poses.txt")[0] == 0
    assert error(staged, staged.open().poses) < 0.05


@pytest.mark.parametrize("scale", [0.1, 1])
def test_a_frame_that_fits_nowhere_is_named(tmp_path, cli, scale):
    staged = Staged(tmp_path / "drive", 5, suffix=".ply", labeled=[])
    for path in staged.frames.glob("*.ply"):
        formats.write(path, PointCloud(formats.read(path).points * scale))
    formats.write(staged.frames / "000003.ply", PointCloud(np.ones((3, 3))))
    status, text, _ = cli("align", staged.folder, "--sequence", "--out", tmp_path / "all.ply", "--json")
    assert (status, json.loads(text)["doubtful"]) == (1, ["000003.ply"])
    assert error(staged, json.loads(text)["poses"], scale=scale) < 0.06
    assert formats.read(tmp_path / "all.ply").fields["scan"].max() == 4


def test_found_poses_are_kept_where_no_tool_of_the_data_set_looks(tmp_path):
    staged = Staged(tmp_path, 3)
    (tmp_path / "poses.txt").unlink()
    (sequence := staged.open()).keep_found_poses(find_poses(sequence).poses)
    assert error(staged, staged.open().poses) < 0.05
    assert {path.name for path in tmp_path.iterdir()} == {"velodyne", "labels", ".pointviewer"}
