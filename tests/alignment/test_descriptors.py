from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import torch
from alignment import plain_lcd
from alignment.scans import error, motion, small_pair, transformed
from scipy.spatial import KDTree

import pointviewer as pv
from pointviewer.alignment.descriptors import Features, fpfh, lcd, patches
from pointviewer.alignment.descriptors.encoder import load_encoder
from pointviewer.alignment.descriptors.matching import match
from pointviewer.alignment.pairs.options import Options
from pointviewer.alignment.pairs.pipeline import coarse_matches
from pointviewer.alignment.surface import prepare
from pointviewer.bundled import resource_path
from pointviewer.geometry.neighbors import flattest_axes
from pointviewer.geometry.rigid import compose
from pointviewer.progress import silent

CPU = torch.device("cpu")
_, ROOM, _ = small_pair()


@pytest.mark.parametrize("size", [64, 128, 256])
def test_a_checkpoint_gives_the_plain_encoders_descriptors(tmp_path, size):
    plain = plain_lcd.write_checkpoint(tmp_path, size)
    # Some patches are full at these settings, and others are filled up by repetition.
    settings = {"voxel_size": 0.5, "radius": 0.3, "num_points": 100}
    expected_points, expected = plain_lcd.describe(ROOM, plain, **settings)
    points, found = lcd.describe_cloud(ROOM, lcd.load_checkpoint(tmp_path, CPU), **settings)
    offsets, order = KDTree(points).query(expected_points)
    assert found.shape == expected.shape == (len(points), size)
    assert offsets.max() < 1e-9
    assert np.abs(found[order] - expected).max() < 1e-4


def test_a_checkpoint_aligns_at_the_original_settings(tmp_path):
    plain_lcd.write_checkpoint(tmp_path, 64)
    # Random weights know nothing of rotation, but they do recognize a patch that was only shifted.
    shift = compose(np.eye(3), np.array([4.0, -3, 2]))
    result = pv.align(ROOM, transformed(ROOM, shift), logdir=tmp_path)
    assert tuple(vars(result.settings).values()) == pytest.approx((0.1, 0.15, 1024, 0.075))
    assert result.verdict == "aligned" and tmp_path.name in result.descriptor
    assert error(result.transform, shift, ROOM) < 1e-6
    with pytest.raises(pv.PointViewerError, match="no color"):
        pv.align(pv.PointCloud(ROOM.points), ROOM, logdir=tmp_path)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda folder: (folder / "config.json").unlink(), "config.json: cannot be read"),
        (lambda folder: (folder / "config.json").write_text("[]"), "config.json: is not JSON"),
        (
            lambda folder: (folder / "config.json").write_text('{"embedding_size": 128}'),
            "gives 64 dimensions",
        ),
        (lambda folder: (folder / "model.pth").unlink(), "model.pth: cannot be read"),
        (lambda folder: (folder / "model.pth").write_bytes(b"not a model"), "is damaged"),
        (lambda folder: torch.save({"pointnet": Fraction(1)}, folder / "model.pth"), "more than tensors"),
        (lambda folder: torch.save({"pointnet": {}}, folder / "model.pth"), "does not hold LCD's encoder"),
    ],
)
def test_a_spoiled_checkpoint_is_refused(tmp_path, spoil, words):
    plain_lcd.write_checkpoint(tmp_path, 64)
    spoil(tmp_path)
    with pytest.raises(pv.PointViewerError, match=words):
        lcd.load_checkpoint(tmp_path, CPU)


def test_the_bundled_encoder_ignores_rotation_and_the_normals_signs(monkeypatch):
    # The grids that pick keypoints do turn with the axes, so both sides are given the same rows.
    monkeypatch.setattr(patches, "central_rows", lambda points: np.arange(0, len(points), 3))
    monkeypatch.setattr("pointviewer.alignment.surface.central_rows", patches.central_rows)
    random = np.random.default_rng(0)
    surface = prepare(ROOM, np.zeros(3), 0.12)
    turn, signs = motion(3)[:3, :3], random.choice((-1, 1), (len(surface.points), 1))
    turned = replace(surface, points=surface.points @ turn, normals=surface.normals @ turn * signs)
    encoder = load_encoder(resource_path("models", "rooms-descriptor.safetensors"), CPU)
    before, after = (encoder(view, True).numpy() for view in (surface, turned))
    assert np.abs(before - after).max() < 1e-3
    assert np.abs(before - encoder(surface, False).numpy()).max() > 0.05


def test_fpfh_gives_open3ds_histograms():
    import open3d

    surface = prepare(ROOM, np.zeros(3), 0.12)
    toward_middle = ((surface.points.mean(axis=0) - surface.points) * surface.normals).sum(
        axis=1, keepdims=True
    )
    cloud = open3d.t.geometry.PointCloud(surface.points.astype(np.float32))
    cloud.point.normals = (surface.normals * np.sign(toward_middle)).astype(np.float32)
    theirs = open3d.t.pipelines.registration.compute_fpfh_feature(cloud, 60, 5.0).numpy()[surface.keypoints]
    ours = fpfh.histograms(surface, 5.0, 60, silent)
    assert np.abs(ours**2 - theirs / theirs.sum(axis=1, keepdims=True)).mean() < 1e-5


def test_the_lcd_room_has_its_1469_patches(real_data, tmp_path):
    plain_lcd.write_checkpoint(tmp_path, 64)
    room = pv.read(real_data / "files" / "scenes" / "lcd_000.ply")
    assert len(lcd.describe_cloud(room, lcd.load_checkpoint(tmp_path, CPU), num_points=4)[0]) == 1469


def test_tensors_match_as_arrays_do():
    random = np.random.default_rng(0)
    sides = []
    for count in (300, 200):
        vectors = random.normal(size=(count, 16))
        sides.append(
            (*random.random((2, count, 3)), vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
        )
    as_arrays = match(*(Features(*side) for side in sides))
    as_tensors = match(*(Features(*side[:2], torch.from_numpy(side[2])) for side in sides))
    assert len(as_arrays) > 300 and np.array_equal(as_arrays.points, as_tensors.points)


def test_keypoints_look_alike_in_the_right_pose_and_not_in_one_that_only_shares_the_floor():
    source, target, truth = small_pair()
    surfaces = Options().prepare(source, target, silent)
    describer = Options().describer(surfaces[1].voxel)
    slid = compose(np.eye(3), np.array([0.9, 0.7, 0])) @ truth
    right, wrong = (surfaces[1].from_file @ pose @ surfaces[0].to_file for pose in (truth, slid))
    for matches in (describer.match(*surfaces, silent), coarse_matches(describer, *surfaces, silent)):
        assert matches.likeness.mismatch(right) < 0.02
        assert matches.likeness.mismatch(wrong) > 0.05


def test_the_flattest_axes_are_those_of_eigh_also_for_points_on_a_line():
    points = np.random.default_rng(0).normal(size=(200, 10, 3)) * [1, 0.5, 0.01] @ motion(1)[:3, :3]
    points[0], points[1] = 0, np.outer(np.arange(10), [1, 2, 2])
    variances, axes = np.linalg.eigh(points.mT @ points)
    deviations, normals = flattest_axes(points.mT @ points)
    assert deviations == pytest.approx(np.sqrt(np.abs(variances)), abs=0.01)
    assert np.abs(np.einsum("ni,ni->n", normals, axes[:, :, 0])) == pytest.approx(1)
