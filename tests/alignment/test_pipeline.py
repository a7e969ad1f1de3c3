import numpy as np
import pytest
from alignment.scans import error, motion, small_pair, transformed

import pointviewer as pv
from pointviewer.alignment import surface
from pointviewer.alignment.pairs.pipeline import align_pairs
from pointviewer.errors import Canceled
from pointviewer.geometry.rigid import compose, gaps, move
from pointviewer.samples.room import room_pair

SOURCE, TARGET, TRUTH = small_pair()


def test_the_sample_pair_aligns_and_reports_how():
    source, target = room_pair()
    done = []
    result = pv.align(source, target, progress=lambda stage, share: done.append(share))
    assert (result.verdict, result.descriptor) == ("aligned", "lcd")
    assert (
        error(result.transform, TRUTH, source) < 0.001 < error(result.coarse_transform, TRUTH, source) < 0.2
    )
    assert 0.6 < result.overlap < 0.9
    assert 0 < result.rmse < result.settings.inlier_distance
    assert result.matches.shape == (result.inliers, 2, 3) and result.inliers > 50
    assert gaps(result.matches, result.transform).max() < result.settings.inlier_distance
    assert done == sorted(done) and done[0] >= 0 and done[-1] <= 1


@pytest.mark.parametrize("descriptor", ["lcd", "fpfh"])
def test_each_descriptor_works_from_any_pose_and_without_color(descriptor):
    source = pv.PointCloud(move(SOURCE.points, motion(1)))
    result = pv.align(source, TARGET, descriptor)
    assert (result.verdict, result.descriptor) == ("aligned", descriptor)
    assert error(result.transform, TRUTH @ np.linalg.inv(motion(1)), source) < 0.003


def test_the_same_input_gives_the_same_result():
    assert np.array_equal(pv.align(SOURCE, TARGET).transform, pv.align(SOURCE, TARGET).transform)


def test_units_do_not_matter():
    meters = pv.align(SOURCE, TARGET)
    millimeters = pv.align(*(pv.PointCloud(1000 * each.points, each.colors) for each in (SOURCE, TARGET)))
    assert millimeters.settings.voxel_size == pytest.approx(1000 * meters.settings.voxel_size, rel=0.01)
    assert millimeters.transform[:3, 3] == pytest.approx(1000 * meters.transform[:3, 3], abs=2)


def test_map_coordinates_lose_no_precision():
    on_map = compose(np.eye(3), np.array([512_345.0, 5_412_345.0, 300.0]))
    truth = on_map @ motion(2) @ np.linalg.inv(on_map)
    source = transformed(TARGET, on_map)
    result = pv.align(source, transformed(source, truth))
    assert result.verdict == "aligned"
    assert error(result.transform, truth, source) < 1e-5


def test_clouds_that_are_already_aligned_are_a_success():
    result = pv.align(TARGET, TARGET)
    assert result.verdict == "aligned"
    assert result.transform == pytest.approx(np.eye(4), abs=1e-8)


def test_missing_rows_repeats_and_outliers_are_passed_over():
    source, target = room_pair()
    outliers = np.random.default_rng(0).uniform(source.points.min(0), source.points.max(0), (8000, 3))
    junk = [np.full((50, 3), np.nan), [[np.inf, 0, 0], [1e30, 0, 0]], np.zeros((100_000, 3)), outliers]
    result = pv.align(pv.PointCloud(np.concatenate([source.points, *junk])), target)
    assert result.verdict == "aligned"
    assert error(result.transform, TRUTH, source) < 0.003


def test_a_large_cloud_is_thinned_evenly_across_its_chunks():
    points = np.random.default_rng(0).random((surface.MAX_DETAIL + 200_000, 3)) * (10, 10, 0)
    prepared = surface.prepare(pv.PointCloud(points), np.zeros(3), 1.0)
    assert (len(prepared.points), len(prepared.detail)) == (10 * 10, 80 * 80)


def scatter(seed, size):
    return pv.PointCloud(move(np.random.default_rng(seed).random((6000, 3)) * size, motion(seed)))


@pytest.mark.parametrize(
    ("size", "words"), [((3, 3, 0.002), "slide"), ((3, 0, 0), "slide"), ((2, 2, 2), "noise")], ids=str
)
def test_planes_lines_and_noise_are_not_called_aligned(size, words):
    result = pv.align(scatter(1, size), scatter(2, size))
    assert result.verdict != "aligned" and words in result.reason
    assert result.descriptor == "lcd + fpfh"
    assert pv.align(scatter(1, size), TARGET, "lcd").verdict != "aligned"


def test_a_symmetric_shape_offers_its_other_poses():
    def box(seed):
        points = np.random.default_rng(seed).normal(size=(8000, 3))
        return pv.PointCloud(move(points / np.abs(points).max(1, keepdims=True) * (1, 1.5, 2), motion(seed)))

    result = pv.align(box(1), box(2))
    assert result.verdict == "uncertain" and "symmetric" in result.reason
    assert result.alternatives
    for other in result.alternatives:
        assert other.overlap > 0.95 and error(other.transform, result.transform, box(1)) > 1


@pytest.mark.parametrize(
    ("points", "words"),
    [
        (np.empty((0, 3)), "too few points"),
        (np.eye(3), "too few points"),
        (np.full((99, 3), np.nan), "too few points"),
        (np.ones((500, 3)), "identical"),
        (np.tile(np.eye(3), (50, 1)), "only 3 points are distinct"),
        (TARGET.points * 1000, "share a unit"),
    ],
)
def test_clouds_without_a_shape_get_a_clear_message(points, words):
    with pytest.raises(pv.PointViewerError, match=words):
        pv.align(pv.PointCloud(points), TARGET)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"descriptor": "sift"}, "no descriptor"),
        ({"voxel_size": 0}, "positive"),
        ({"voxel_size": float("nan")}, "positive"),
        ({"voxel_size": 100}, "no surface"),
        ({"voxel_size": 1e-9}, "no surface"),
        ({"radius": 1e-4}, "holds no patch"),
        ({"num_points": 1}, "a patch holds"),
        ({"descriptor": "fpfh", "model": "some.safetensors"}, "fpfh does not use"),
        ({"model": "missing.safetensors"}, "no such file"),
    ],
)
def test_impossible_settings_are_refused(options, words):
    with pytest.raises(pv.PointViewerError, match=words):
        pv.align(SOURCE, TARGET, **options)


def test_given_settings_are_used_and_reported():
    result = pv.align(SOURCE, TARGET, voxel_size=0.12, radius=0.4, num_points=1024)
    assert tuple(vars(result.settings).values()) == pytest.approx((0.12, 0.4, 1024, 0.18))
    assert result.verdict == "aligned"


def test_cancel_stops_the_work():
    def cancel(stage, done):
        if done > 0.3:
            raise Canceled

    with pytest.raises(Canceled):
        pv.align(SOURCE, TARGET, progress=cancel)


def test_refine_mends_a_rough_pose_but_does_not_bless_a_hopeless_one():
    rough = compose(np.eye(3), np.array([0.3, -0.2, 0.15])) @ TRUTH.round(3)
    result = pv.align(SOURCE, TARGET, start=rough)
    assert result.verdict == "aligned" and error(result.transform, TRUTH, SOURCE) < 0.003
    assert result.coarse_transform == pytest.approx(rough, abs=0.01)
    assert pv.align(SOURCE, TARGET, start=compose(np.eye(3), np.full(3, 99.0))).verdict == "failed"
    with pytest.raises(pv.PointViewerError, match="rotation and a shift"):
        pv.align(SOURCE, TARGET, start=np.diag([2.0, 2, 2, 1]))


def test_three_rough_picks_are_enough_unless_they_are_on_a_line():
    on_target = np.array([[1.2, 3.2, 2.0], [3.5, 0.2, 0.0], [2.4, 1.5, 0.47]])
    on_source = move(on_target, np.linalg.inv(TRUTH)) + np.random.default_rng(0).normal(0, 0.04, (3, 3))
    result = align_pairs(SOURCE, TARGET, on_source, on_target)
    assert result.verdict == "aligned" and error(result.transform, TRUTH, SOURCE) < 0.003
    assert result.inliers == 3
    with pytest.raises(pv.PointViewerError, match="one line"):
        align_pairs(SOURCE, TARGET, np.outer([1, 2, 3], [1, 1, 0]), on_target)
    with pytest.raises(pv.PointViewerError, match="at least three"):
        align_pairs(SOURCE, TARGET, on_source[:2], on_target[:2])
