import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import pointviewer as pv
from pointviewer.samples.airplane import airplane
from pointviewer.samples.room import room_pair
from pointviewer.segmentation.parts.axes import POSES, turn_from
from pointviewer.segmentation.parts.settings import TrainingSettings
from pointviewer.segmentation.parts.training import train_parts

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=(3000, 3))
OTHERS = {
    "room": room_pair()[0].points,
    "noise": NOISE,
    "sphere": NOISE / np.linalg.norm(NOISE, axis=1, keepdims=True),
    "box": NOISE / np.abs(NOISE).max(axis=1, keepdims=True) * (3, 2, 1),
    "tile": RANDOM.uniform(size=(3000, 3)) * (50, 50, 2),
    "street": RANDOM.uniform(size=(3000, 3)) * (80, 15, 3),
    "one point": np.ones((9, 3)),
    "nothing finite": np.full((9, 3), np.nan),
}


def vase(seed):
    random = np.random.default_rng(seed)
    height, angle = random.random(600), random.uniform(0, 2 * np.pi, 600)
    radius = np.interp(
        height, (0, 0.3, 0.7, 1), np.multiply((0.15, 0.35, 0.1, 0.2), random.uniform(0.7, 1.3, 4))
    )
    points = np.column_stack([radius * np.cos(angle), height, radius * np.sin(angle)])
    return pv.PointCloud(points, labels=1 + (height > 0.6))


def test_airplanes_fit_in_any_pose_size_and_density(model):
    for seed, pose in enumerate(POSES):
        points = airplane(150 * (1 + seed**2), seed).points
        points = np.random.default_rng(seed).normal(points, 0.004) @ turn_from(*pose)
        assert model.misfit(pv.PointCloud(points * 10.0 ** (seed % 7 - 3) + (5e5, 4e6, 9))) is None


@pytest.mark.parametrize("name", OTHERS)
def test_other_things_do_not_fit(model, name):
    assert model.name in model.misfit(pv.PointCloud(OTHERS[name]))


def test_a_model_of_ten_vases_knows_its_kind(tmp_path, plane):
    for seed in range(10):
        pv.write(tmp_path / f"{seed}.ply", vase(seed))
    train_parts(tmp_path, tmp_path / "vases.safetensors", TrainingSettings(epochs=1, points=128))
    model = pv.load_model(tmp_path / "vases.safetensors")
    assert sum(model.misfit(vase(seed)) is None for seed in range(10, 60)) >= 48
    assert model.misfit(plane) and model.misfit(pv.PointCloud(OTHERS["room"]))


def test_a_model_file_of_the_first_release_fits_everything(model, tmp_path):
    tensors = {name: array for name, array in load_file(model.info.path).items() if "domain." not in name}
    with safe_open(model.info.path, "numpy") as file:
        save_file(tensors, tmp_path / "old.safetensors", file.metadata())
    assert pv.load_model(tmp_path / "old.safetensors").misfit(pv.PointCloud(NOISE)) is None
