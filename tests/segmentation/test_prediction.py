import pickle

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

import pointviewer as pv
from pointviewer.errors import Canceled
from pointviewer.samples.airplane import airplane
from pointviewer.segmentation.parts.axes import POSES, turn_from


def test_every_point_gets_a_label_the_same_on_every_run(model, plane):
    first, again = model.predict(plane), pv.load_model(model.name, "cpu").predict(plane)
    assert np.mean(first.labels == plane.labels) > 0.88
    assert first.confidence.min() >= 0.25 and first.confidence.max() <= 1
    assert np.array_equal(first.labels, again.labels) and np.array_equal(first.confidence, again.confidence)


def test_units_position_and_density_do_not_matter(model, plane):
    far_away = pv.PointCloud(plane.points * 37_000 + (5e5, 4e6, 100))
    assert np.mean(model.predict(far_away).labels == model.predict(plane).labels) > 0.995
    dense = airplane(40_000)
    assert np.mean(model.predict(dense).labels == dense.labels) > 0.88


def test_the_axes_are_found_or_stated(model, plane):
    upright = model.predict(plane).labels
    for up, forward in POSES[::5]:
        turned = pv.PointCloud(plane.points @ turn_from(up, forward).T)
        for stated in ({}, {"up": up, "forward": forward}):
            assert np.mean(model.predict(turned, **stated).labels == upright) > 0.97
    assert np.mean(model.predict(plane, up="+z", forward="-y").labels == upright) < 0.8
    with pytest.raises(pv.PointViewerError, match="different axes"):
        model.predict(plane, up="+x", forward="-x")


@pytest.mark.parametrize("points", [np.empty((0, 3)), np.ones((1, 3)), np.ones((70, 3)), np.eye(3)])
def test_degenerate_clouds_get_labels(model, points):
    prediction = model.predict(pv.PointCloud(points), {0: 2} if len(points) else None)
    assert len(prediction.labels) == len(points) and set(prediction.labels) <= {1, 2, 3, 4}
    assert np.isfinite(prediction.confidence).all()


def test_rows_that_are_not_finite_stay_unlabeled(model, plane):
    plane.points[::10] = np.nan
    prediction = model.predict(plane)
    assert np.array_equal(prediction.labels == 0, ~plane.finite_mask())


def test_a_hint_is_kept_and_its_region_follows(model, plane):
    before = model.predict(plane).labels
    tip = int(plane.points[:, 2].argmax())
    after = model.predict(plane, hints={tip: 3}).labels
    assert before[tip] == 2 and after[tip] == 3 and 5 < np.sum(after != before) < len(plane) / 4
    everything = dict(enumerate([4, 77] * 1300))
    assert model.predict(plane, everything).labels.tolist() == list(everything.values())


@pytest.mark.parametrize("hints", [{2600: 1}, {-1: 1}, {0: 1.5}, {0: 2**40}])
def test_bad_hints_are_refused(model, plane, hints):
    with pytest.raises(pv.PointViewerError, match="hint"):
        model.predict(plane, hints)


def test_cancel_stops_the_work(model, plane):
    def cancel(stage, done):
        if done > 0.5:
            raise Canceled

    with pytest.raises(Canceled):
        model.predict(plane, progress=cancel)


def test_running_out_of_memory_is_a_clear_message(plane, monkeypatch):
    def exhaust(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory")

    model = pv.load_model()
    monkeypatch.setattr(model.modules.network, "labeler", exhaust)
    with pytest.raises(pv.PointViewerError, match="ran out of memory"):
        model.predict(plane)


def test_files_that_are_no_models_are_refused_and_run_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "pickled.pth").write_bytes(pickle.dumps(Trap()))
    (tmp_path / "cut.safetensors").write_bytes(pv.load_model().info.path.read_bytes()[:90_000])
    save_file({"weight": np.zeros(3)}, tmp_path / "foreign.safetensors")
    for name in ("pickled.pth", "cut.safetensors", "foreign.safetensors", "missing"):
        with pytest.raises(pv.PointViewerError, match=name):
            pv.load_model(tmp_path / name)
    assert not (tmp_path / "ran").exists()
