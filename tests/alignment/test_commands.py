import json

import numpy as np
import pytest
import torch
from alignment.scans import error, motion, small_pair, write_scene

import pointviewer as pv
from pointviewer.alignment.descriptors.encoder import KIND
from pointviewer.alignment.descriptors.training import state_path, train_descriptor
from pointviewer.errors import Canceled
from pointviewer.training.weights import load_weights

SOURCE, TARGET, TRUTH = small_pair()


@pytest.fixture
def scene(tmp_path):
    return write_scene(tmp_path / "room", SOURCE, TARGET, TRUTH)


@pytest.fixture
def pair(scene):
    return scene / "cloud_bin_1.ply", scene / "cloud_bin_0.ply"


def test_align_prints_and_saves_the_matrix(cli, pair, tmp_path):
    status, out, err = cli("align", *pair, "--out", tmp_path / "pose.txt")
    assert status == 0 and err.startswith("aligned")
    assert error(np.loadtxt(out.splitlines()), TRUTH, SOURCE) < 0.003
    assert (tmp_path / "pose.txt").read_text() == out
    status, _, err = cli("align", *pair, "--out", tmp_path / "pose.txt")
    assert status == 2 and "--force" in err


def test_align_saves_the_moved_source_and_takes_lcds_spellings(cli, pair, tmp_path):
    options = "--voxel_size", 0.12, "--num_points", 24, "--json"
    status, out, _ = cli("align", *pair, "--out", tmp_path / "moved.ply", *options)
    result = json.loads(out)
    assert (status, result["verdict"]) == (0, "aligned")
    assert (result["settings"]["voxel_size"], result["settings"]["num_points"]) == (0.12, 24)
    moved = pv.read(tmp_path / "moved.ply")
    assert np.abs(moved.points - (SOURCE.points @ TRUTH[:3, :3].T + TRUTH[:3, 3])).max() < 0.01
    assert np.array_equal(moved.colors, SOURCE.colors)


def test_a_failure_exits_with_1_and_writes_nothing(cli, pair, tmp_path):
    pv.write(tmp_path / "noise.ply", pv.PointCloud(np.random.default_rng(0).random((3000, 3)) * 2))
    status, out, _ = cli("align", tmp_path / "noise.ply", pair[1], "--out", tmp_path / "pose.txt", "--json")
    assert (status, json.loads(out)["verdict"]) == (1, "failed")
    assert not (tmp_path / "pose.txt").exists()


def test_evaluate_tells_right_poses_from_wrong_ones(cli, scene, tmp_path):
    mislabeled = write_scene(tmp_path / "mislabeled", SOURCE, TARGET, motion(0))
    status, out, _ = cli("evaluate", "alignment", scene, mislabeled, "--turn", "--json")
    scores = json.loads(out)
    assert (status, scores["pairs"], scores["recall"], scores["aligned_precision"]) == (0, 2, 50, 50)
    assert [each["right"] for each in scores["scenes"]] == [1, 0]


def test_a_scene_with_many_pairs_counts_once_in_the_mean(cli, scene, tmp_path):
    (scene / "gt.log").write_text(((scene / "gt.log").read_text() + "\n") * 3)
    mislabeled = write_scene(tmp_path / "mislabeled", SOURCE, TARGET, motion(0))
    scores = json.loads(cli("evaluate", "alignment", scene, mislabeled, "--json")[1])
    assert (scores["pairs"], scores["recall"]) == (4, 75)
    # The second scene has no right result, so it has no say in the last share.
    assert scores["mean_over_scenes"] == {"recall": 50, "aligned_precision": 50, "aligned_recall": 100}
    assert "mean over the scenes: recall 50.0%" in cli("evaluate", "alignment", scene, mislabeled)[1]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("gt.log", "0 1 2\n1 0 0", "gt.log: is not a list"),
        ("gt.log", "", "gt.log: holds no pairs"),
        ("gt.log", "0 7 2\n" + "1 " * 16, "cloud_bin_7.ply"),
        ("gt_low_overlap.log", "", "only neighbors"),
    ],
)
def test_a_scene_that_cannot_be_scored_is_refused(cli, scene, name, text, words):
    (scene / name).write_text(text)
    status, _, err = cli("evaluate", "alignment", scene)
    assert status == 2 and words in err


def test_training_learns_and_its_model_aligns(cli, scene, pair, tmp_path):
    model = tmp_path / "own.safetensors"
    status, out, _ = cli("train", "descriptor", scene, "--out", model, "--epochs", 30, "--json")
    losses = [each["loss"] for each in json.loads(out)["history"]]
    assert status == 0 and np.mean(losses[-8:]) < np.mean(losses[:8]) - 0.2
    status, out, _ = cli("align", *pair, "--model", model, "--descriptor", "lcd", "--json")
    assert (status, json.loads(out)["descriptor"]) == (0, "lcd (own.safetensors)")


def test_a_resumed_run_ends_where_an_unbroken_one_does(cli, scene, tmp_path):
    def cancel(stage, done):
        if done >= 0.5:
            raise Canceled

    whole, broken = tmp_path / "whole.safetensors", tmp_path / "broken.safetensors"
    train_descriptor([scene], whole, epochs=4, device="cpu")
    with pytest.raises(Canceled):
        train_descriptor([scene], broken, epochs=4, device="cpu", progress=cancel)
    assert "--resume" in cli("train", "descriptor", scene, "--out", broken)[2]
    assert cli("train", "descriptor", scene, "--out", broken, "--resume", "--device", "cpu")[0] == 0
    torch.testing.assert_close(load_weights(broken, KIND)[0], load_weights(whole, KIND)[0], atol=2e-3, rtol=0)
    assert not state_path(broken).exists()


@pytest.mark.parametrize(("separator", "rows"), [(" ", 4), (", ", 3)])
def test_align_starts_from_a_saved_matrix_and_finds_a_scale(cli, pair, tmp_path, separator, rows):
    np.savetxt(tmp_path / "start.txt", (TRUTH @ np.diag([1.02] * 3 + [1]))[:rows], delimiter=separator)
    status, out, err = cli("align", *pair, "--start", tmp_path / "start.txt", "--scale", "--json")
    result = json.loads(out)
    assert (status, result["descriptor"]) == (0, "none") and "apart (RMSE); moved " in err
    assert result["scale"] == pytest.approx(1, abs=1e-3) and result["moved"] > 0.03


def test_level_is_passed_on_and_a_file_that_holds_no_matrix_is_named(cli, pair, tmp_path):
    assert json.loads(cli("align", *pair, "--level", "--json")[1])["transform"][2][:3] == pytest.approx(
        [0, 0, 1]
    )
    (tmp_path / "start.txt").write_text("1,0 0,0 0,0 0,0\n" * 4)
    for name in ("start.txt", "missing.txt"):
        status, _, err = cli("align", *pair, "--start", tmp_path / name)
        assert status == 2 and name in err
