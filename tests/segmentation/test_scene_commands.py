import json

import numpy as np
import pytest
from projects import stored
from towns import BUILDING, GROUND, OTHER, TREE, iou, town

import pointviewer as pv
from pointviewer.project.presets import AIRPLANE, ASPRS
from pointviewer.samples.airplane import airplane
from pointviewer.segmentation.mapped import MappedModel
from pointviewer.segmentation.scenes import training


def small_town(seed):
    return town(seed, side=40, density=4)


@pytest.fixture
def tiles(tmp_path):
    pv.write(tmp_path / "tiles" / "a.laz", small_town(0))
    return tmp_path / "tiles"


def test_segment_takes_the_model_that_fits_each_cloud(cli, tiles, tmp_path):
    cloud, out = small_town(1), tmp_path / "out"
    cloud.labels[:5] = 67  # as producers add to the standard's codes
    pv.write(tiles / "b.laz", cloud)
    pv.write(tiles / "c.ply", airplane(2600))
    pv.write(tiles / "d.ply", pv.PointCloud(cloud.points))
    status, text, told = cli("segment", tiles, "--out", out, "--json")
    result = json.loads(text)
    assert status == 0 and result["model"] == "airborne" and "label-map" not in told
    assert [file["model"] for file in result["files"]] == ["airborne"] * 2 + [
        "airplane-neighborhood",
        "airborne",
    ]
    assert stored(out / "b.laz").classes == ASPRS and stored(out / "c.ply").classes == AIRPLANE
    assert stored(out / "d.ply").classes.get(BUILDING).name == "building"
    assert iou(pv.read(out / "b.laz").labels, cloud.labels, GROUND) > 0.9 and result["files"][1]["iou"] > 50


def test_evaluate_scene_scores_all_points_together(cli, tiles):
    pv.write(tiles / "b.laz", small_town(1))
    status, text, _ = cli("evaluate", "scene", tiles, "--json")
    result, clouds = json.loads(text), [pv.read(path) for path in sorted(tiles.glob("*.laz"))]
    truth = np.concatenate([cloud.labels for cloud in clouds])
    predicted = np.concatenate([pv.load_model("airborne").predict(cloud).labels for cloud in clouds])
    assert (status, result["model"], result["is_training_data"]) == (0, "airborne", False)
    assert result["class_iou"]["building"] == pytest.approx(100 * iou(predicted, truth, BUILDING))
    three = [np.where(np.isin(labels, (GROUND, BUILDING)), labels, OTHER) for labels in (predicted, truth)]
    coarse = np.mean([iou(*three, value) for value in (GROUND, BUILDING, OTHER)])
    assert result["coarse_iou"] == pytest.approx(100 * coarse)


def test_segment_scores_a_tile_as_evaluate_does(cli, tiles, tmp_path):
    cloud = small_town(1)
    cloud.labels[cloud.labels == TREE] = OTHER  # some producers leave trees unclassified
    pv.write(tile := tiles / "b.laz", cloud)
    (segmented,) = json.loads(cli("segment", tile, "--out", tmp_path / "b.laz", "--json")[1])["files"]
    evaluated = json.loads(cli("evaluate", "scene", tile, "--json")[1])
    assert evaluated["files"] == [str(tile)] and segmented["iou"] == pytest.approx(evaluated["iou"])


def test_train_scene_resumes_and_its_own_tile_is_no_validation(cli, tiles, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "STEPS_PER_EPOCH", 2)
    monkeypatch.setattr(training, "_PROBED_CROPS", 4)
    out = tmp_path / "mine.safetensors"
    assert cli("train", "scene", tiles / "a.laz", "--out", out, "--epochs", 1)[0] == 0
    assert "--force" in cli("train", "scene", tiles, "--out", out)[2]
    result = json.loads(cli("train", "scene", tiles, "--out", out, "--epochs", 2, "--resume", "--json")[1])
    assert [record["epoch"] for record in result["history"]] == [1, 2] and result["iou"] > 50
    assert result["classes"]["6"] == "building" and (tmp_path / "mine.curves.png").exists()
    status, _, told = cli("evaluate", "scene", tiles, "--model", out)
    assert status == 0 and "no validation" in told
    wrong_kind = cli("train", "scene", tiles, "--out", tmp_path / "m", "--from", "airplane-pointnet")
    assert wrong_kind[0] == 2 and "not a scene model" in wrong_kind[2]


def test_a_hint_of_another_class_is_not_taken_for_the_models_of_that_value():
    cloud, model = small_town(0), pv.load_model("airborne")
    run = MappedModel(model, {100 + value: value for value in model.classes.values})
    row = int(np.flatnonzero(cloud.labels == BUILDING)[0])
    assert run.predict(cloud, {row: GROUND}).labels[row] == GROUND
