"""Scale, level and a start; and what must not defeat a fit: a small crop, stray points, a hopeless guess."""

import numpy as np
import pytest
from alignment.scans import error, motion, small_pair, transformed
from scipy.spatial.transform import Rotation

import pointviewer as pv
from pointviewer.alignment import apply
from pointviewer.alignment.pairs.pipeline import align_pairs
from pointviewer.alignment.scale import measure_extent
from pointviewer.geometry.rigid import compose, move
from pointviewer.samples.room import room_pair

SOURCE, TARGET, TRUTH = small_pair()


def resized(factor):
    """The source at `factor` times its size, and its true transform."""
    resizing = np.diag([factor, factor, factor, 1])
    return transformed(SOURCE, resizing), TRUTH @ np.linalg.inv(resizing)


@pytest.mark.parametrize(
    ("factor", "words"), [(1.02, "2.0% too large"), (0.92, "8.0% too small"), (1 / 0.3048, "in feet")]
)
def test_another_scale_is_not_called_aligned_and_is_named(factor, words):
    result = pv.align(resized(factor)[0], TARGET)
    assert result.verdict != "aligned" and words in result.reason and result.scale == 1


def test_a_unit_too_far_off_to_try_is_named_in_the_refusal():
    with pytest.raises(pv.PointViewerError, match="in millimeters and the target in meters"):
        pv.align(resized(1000)[0], TARGET)


@pytest.mark.parametrize("factor", [1.07, 0.013, 730])
def test_any_scale_is_found(factor):
    source, truth = resized(factor)
    result = pv.align(source, TARGET, scale=True)
    assert result.verdict == "aligned" and error(result.transform, truth, source) < 0.003
    assert result.scale == pytest.approx(1 / factor, rel=1e-3)


def test_a_start_and_picked_pairs_may_hold_a_scale():
    source, truth = resized(40)
    refined = pv.align(source, TARGET, start=truth @ np.diag([1.03, 1.03, 1.03, 1]), scale=True)
    picks = source.points[[0, 5000, 12_000]]
    picked = align_pairs(source, TARGET, picks, move(picks, truth) + 0.05 * np.eye(3), scale=True)
    for result in (refined, picked):
        assert result.verdict == "aligned" and error(result.transform, truth, source) < 0.003
    with pytest.raises(pv.PointViewerError, match="needs --scale"):
        pv.align(source, TARGET, start=truth)


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".las"])
def test_a_resized_cloud_is_saved_with_unit_normals_and_all_its_detail(tmp_path, suffix):
    normals = dict(zip(("nx", "ny", "nz"), np.tile([0.0, 0.6, 0.8], (500, 1)).T, strict=True))
    pv.write(tmp_path / f"a{suffix}", pv.PointCloud(1000 * SOURCE.points[:500], fields=normals))
    cloud, transform = pv.read(tmp_path / f"a{suffix}"), TRUTH @ np.diag([0.0013] * 3 + [1])
    pv.write(tmp_path / f"b{suffix}", apply.moved(cloud, transform, TARGET))
    saved = pv.read(tmp_path / f"b{suffix}")
    assert saved.points == pytest.approx(move(cloud.points, transform), abs=1e-5)
    turned = [saved.fields[name][0] for name in pv.formats.normal_fields(saved)]
    assert turned == pytest.approx(TRUTH[:3, :3] @ [0, 0.6, 0.8], abs=1e-5)


def test_level_turns_about_z_alone():
    slip = compose(Rotation.from_euler("zx", [130, 0.3], degrees=True).as_matrix(), np.array([4, 1, 0.5]))
    source, truth = transformed(SOURCE, slip @ TRUTH), np.linalg.inv(slip)
    for start in (None, truth):
        result = pv.align(source, TARGET, start=start, level=True)
        assert result.transform[2, :3] == pytest.approx([0, 0, 1], abs=1e-12)
        assert result.verdict == "aligned" and error(result.transform, truth, source) < 0.02


def test_refining_leaves_a_pose_that_fails_where_it_was():
    start = TRUTH @ motion(3, reach=0.5)
    result = pv.align(SOURCE, TARGET, start=start)
    assert result.verdict == "failed" and result.moved == 0
    assert result.transform == pytest.approx(start)


def test_a_twentieth_of_a_scan_is_found_in_it():
    whole = room_pair()[1]
    distances = np.linalg.norm(whole.points - (2.4, 1.5, 0.47), axis=1)
    crop = pv.PointCloud(move(whole.points[distances < np.quantile(distances, 0.05)], motion(4)))
    assert error(pv.align(crop, whole).transform, np.linalg.inv(motion(4)), crop) < 0.003


@pytest.mark.parametrize("reach", [8, 30])
def test_a_tenth_of_stray_points_does_not_change_the_voxel_size(reach):
    points = room_pair()[0].points
    strays = np.random.default_rng(0).uniform(-reach, reach, (len(points) // 10, 3))
    clean, littered = (measure_extent(pv.PointCloud(rows)) for rows in (points, np.vstack([points, strays])))
    assert littered.voxel == pytest.approx(clean.voxel, rel=0.1)
