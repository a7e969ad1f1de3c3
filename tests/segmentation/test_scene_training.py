"""Teaching a scene model the user's classes."""

import numpy as np
import pytest
from towns import BUILDING, GROUND, OTHER, TREE, iou, town

import pointviewer as pv
from pointviewer import paging
from pointviewer.errors import Canceled
from pointviewer.progress import silent
from pointviewer.project.classes import named_classes
from pointviewer.project.project import Project
from pointviewer.segmentation.mapped import MappedModel
from pointviewer.segmentation.parts.settings import TrainingSettings, can_resume
from pointviewer.segmentation.scenes import training, training_data
from pointviewer.segmentation.scenes.evaluation import evaluate_scene
from pointviewer.segmentation.scenes.training import keep_as_model, train_scene
from pointviewer.segmentation.scenes.training_data import Areas, labeled_scenes, read_training_data

QUICK = TrainingSettings(epochs=1, device="cpu")
OWN = {GROUND: 7, TREE: 3, OTHER: 3, BUILDING: 11}


@pytest.fixture(autouse=True)
def short_epochs(monkeypatch):
    monkeypatch.setattr(training, "STEPS_PER_EPOCH", 3)
    monkeypatch.setattr(training, "_PROBED_CROPS", 4)


def own_town(seed):
    cloud = town(seed, density=2)
    cloud.labels = np.vectorize(OWN.get)(cloud.labels)
    return cloud


def data_of(folder, trained_on=frozenset()):
    return read_training_data(
        folder, labeled_scenes(folder, QUICK, silent), QUICK, 0.25, trained_on, Areas(), silent
    )


def test_dabs_on_one_tile_teach_its_neighbor(tmp_path):
    cloud, neighbor, random = own_town(0), own_town(1), np.random.default_rng(0)
    dabs = np.concatenate([random.choice(np.flatnonzero(cloud.labels == value), 60) for value in (3, 7, 11)])
    cloud.labels = np.where(np.isin(np.arange(len(cloud)), dabs), cloud.labels, 0)
    pv.write(tmp_path / "tile.ply", cloud)
    train_scene(tmp_path, tmp_path / "mine.safetensors", QUICK)
    model = pv.load_model(tmp_path / "mine.safetensors")
    labels = model.predict(neighbor).labels
    assert min(iou(labels, neighbor.labels, value) for value in (3, 7, 11)) > 0.85
    assert model.misfit(neighbor) is None


def test_validation_is_on_areas_that_no_file_trains_on_not_even_a_copy(tmp_path):
    for name in ("tile.ply", "copy.ply"):
        pv.write(tmp_path / name, own_town(0))
    data = data_of(tmp_path)
    trained = np.any([example.targets >= 0 for example in data.train], axis=0)
    scored = np.any([example.targets >= 0 for example in data.validation], axis=0)
    assert 0.1 < scored.mean() <= 0.2
    assert (trained ^ scored).all()
    assert not data_of(tmp_path, data.trained_on).validation


def test_unclassified_is_a_class_only_in_a_finished_file(tmp_path):
    pv.write(tmp_path / "tile.laz", town(density=2))
    assert [entry.name for entry in data_of(tmp_path).classes.classes] == [
        "other",
        "ground",
        "high vegetation",
        "building",
    ]


def test_a_models_own_labels_are_not_trained_on(tmp_path):
    cloud = town(density=2)
    cloud.labels = pv.load_model("airborne").predict(cloud).labels
    pv.write(tmp_path / "tile.laz", cloud)
    with pytest.raises(pv.PointViewerError, match="no file has labels to train on"):
        train_scene(tmp_path, tmp_path / "mine.safetensors", QUICK)


def test_a_stopped_run_resumes_with_its_areas_and_its_files_are_known_as_seen(tmp_path):
    pv.write(tmp_path / "tile.ply", own_town(0))
    out, settings = tmp_path / "mine.safetensors", TrainingSettings(epochs=2, device="cpu")

    def stop(stage, done):
        if done > 0.6:
            raise Canceled

    with pytest.raises(Canceled):
        train_scene(tmp_path, out, settings, progress=stop)
    assert can_resume(out)
    run = train_scene(tmp_path, out, TrainingSettings(device="cpu"), resume=True)
    assert (run.step, can_resume(out)) == (6, False)
    assert [record.iou > 0.8 for record in run.history] == [True, True]
    assert evaluate_scene(MappedModel(pv.load_model(out)), Project(tmp_path)).is_training_data


def test_a_prediction_is_kept_as_a_model_without_a_score(tmp_path):
    cloud, neighbor = own_town(0), own_town(1)
    classes = named_classes(*"abcdefghijk")
    run = keep_as_model(cloud, cloud.labels, classes, tmp_path / "kept.safetensors", QUICK)
    model = pv.load_model(tmp_path / "kept.safetensors")
    assert run.kept.iou is None
    assert [entry.name for entry in model.classes.classes] == ["c", "g", "k"]
    assert np.mean(model.predict(neighbor).labels == neighbor.labels) > 0.95


def test_a_paged_cloud_gives_the_same_examples(tmp_path):
    cloud = own_town(0)
    cloud.labels[::3] = 0
    cloud.points[5] = np.nan
    pv.write(tmp_path / "tile.ply", cloud)
    wanted = data_of(tmp_path).train
    with paging.limited(paging.Limits(1000, 1 << 20)):
        found = data_of(tmp_path).train
    assert len(found) == len(wanted) > 0
    for one, other in zip(found, wanted, strict=True):
        assert np.array_equal(one.targets, other.targets)
        assert np.array_equal(one.scene.points, other.scene.points)


def test_one_large_cloud_is_not_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(training_data, "_PIECE_POINTS", 300)
    monkeypatch.setattr(training_data, "MAX_POINTS", 4000)
    cloud = own_town(0)
    run = keep_as_model(cloud, cloud.labels, named_classes(*"abcdefghijk"), tmp_path / "m.safetensors", QUICK)
    assert 2000 < sum(len(example.scene) for example in run.examples) <= 4000 < len(cloud)


def test_a_part_model_is_no_start(tmp_path):
    pv.write(tmp_path / "tile.ply", own_town(0))
    with pytest.raises(pv.PointViewerError, match="is a part model, not a scene model"):
        train_scene(tmp_path, tmp_path / "mine.safetensors", TrainingSettings(start_from="airplane-pointnet"))


def test_each_file_is_read_once(tmp_path, monkeypatch):
    pv.write(tmp_path / "tile.ply", own_town(0))
    read, truth = [], training_data.scene_truth
    monkeypatch.setattr(training_data, "scene_truth", lambda *given: read.append(1) or truth(*given))
    train_scene(tmp_path, tmp_path / "mine.safetensors", QUICK)
    assert len(read) == 1
