import json

import numpy as np
import pytest
import torch
from PIL import Image

import pointviewer as pv
from pointviewer.errors import Canceled
from pointviewer.segmentation.parts.settings import MODEL_KIND, TrainingSettings, can_resume
from pointviewer.segmentation.parts.training import train_parts
from pointviewer.training.weights import load_weights

SMALL = ("--points", 128, "--batch-size", 8, "--device", "cpu")


def snowman(seed, count=400):
    """Two balls of the classes 7 and 300, with a third of the points unlabeled."""
    random = np.random.default_rng(seed)
    points = random.normal(size=(count, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    labels = np.where(np.arange(count) < count / 3, 7, 300)
    points[labels == 7] = points[labels == 7] / 2 + (0, 1.5, 0)
    return pv.PointCloud(points, labels=labels * (random.random(count) > 0.33)), labels


@pytest.fixture
def snowmen(tmp_path):
    (folder := tmp_path / "snowmen").mkdir()
    for seed in range(5):
        pv.write(folder / f"{seed}.ply", snowman(seed)[0])
    return folder


@pytest.mark.parametrize("start", [("--network", "pointnet"), ("--from", "airplane-neighborhood"), ()])
def test_any_classes_are_learned_and_take_hints(cli, snowmen, tmp_path, start):
    out = tmp_path / "model.safetensors"
    status, text, _ = cli("train", "parts", snowmen, "--out", out, "--epochs", 3, "--json", *start, *SMALL)
    result = json.loads(text)
    assert status == 0 and (result["train_shapes"], result["validation_shapes"]) == (4, 1)
    assert result["history"][-1]["loss"] < result["history"][0]["loss"]
    assert Image.open(result["curves"]).width > 1000
    model, (cloud, truth) = pv.load_model(out), snowman(99, 3000)
    assert model.classes.values == [7, 300] and np.mean(model.predict(cloud).labels == truth) > 0.9
    assert np.sum(model.predict(cloud, {2999: 7}).labels[1000:] == 7) > 1
    assert cli("train", "parts", snowmen, "--out", out)[0] == 2


def test_a_resumed_run_ends_where_an_unbroken_one_does(snowmen, tmp_path):
    def stop_midway(stage, done):
        if done > 0.6:
            raise Canceled

    settings = TrainingSettings(epochs=2, points=128, device="cpu")
    whole, broken = tmp_path / "whole.safetensors", tmp_path / "broken.safetensors"
    train_parts(snowmen, whole, settings)
    with pytest.raises(Canceled):
        train_parts(snowmen, broken, settings, progress=stop_midway)
    assert can_resume(broken)
    train_parts(snowmen, broken, TrainingSettings(device="cpu"), resume=True)
    first, second = (load_weights(path, MODEL_KIND)[0] for path in (whole, broken))
    assert not can_resume(broken) and all(torch.allclose(first[name], second[name]) for name in first)


def test_a_time_budget_ends_a_run(snowmen, tmp_path):
    out = tmp_path / "model.safetensors"
    result = train_parts(snowmen, out, TrainingSettings(minutes=0.01, epochs=100_000, points=128))
    assert result.kept.epoch < 100_000 and pv.load_model(out).classes.values == [7, 300]


def test_a_models_own_labels_are_not_trained_on(cli, fleet, tmp_path):
    assert cli("segment", fleet, "--out", tmp_path / "predicted")[0] == 0
    status, _, message = cli("train", "parts", tmp_path / "predicted", "--out", tmp_path / "m.safetensors")
    assert status == 2 and "no file has labels to train on" in message
    assert cli("evaluate", "parts", tmp_path / "predicted")[0] == 2


@pytest.mark.parametrize("files", [1, 4])
def test_too_few_files_get_no_score(cli, snowmen, tmp_path, files):
    for seed in range(files, 5):
        (snowmen / f"{seed}.ply").unlink()
    status, text, told = cli(
        "train", "parts", snowmen, "--out", tmp_path / "m", "--epochs", 1, "--json", *SMALL
    )
    result = json.loads(text)
    assert (status, result["train_shapes"], result["validation_shapes"]) == (0, files, 0)
    assert result["iou"] is result["accuracy"] is result["history"][0]["iou"] is None
    assert "no validation" in told and "IoU" not in told
    assert Image.open(result["curves"]).width < 1000


def test_what_was_trained_on_before_or_under_another_name_is_no_validation(snowmen, tmp_path):
    def validated(name, **choices):
        run = train_parts(
            snowmen, tmp_path / name, TrainingSettings(epochs=1, points=128, batch_size=64, **choices)
        )
        return run.data.drawn_for_validation

    assert validated("first", holdout=0) == []
    assert validated("second", start_from=tmp_path / "first") == []
    for seed in range(5, 10):
        pv.write(snowmen / f"{seed}.ply", snowman(seed)[0])
    assert validated("third", start_from=tmp_path / "second") in [[f"{seed}.ply"] for seed in range(5, 10)]
    for seed in range(10):
        pv.write(snowmen / f"{seed}.ply", snowman(0)[0])
    assert validated("copies") == []
