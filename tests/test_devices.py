"""Simulated GPUs: nothing can be read back from torch's meta device, and "cpu:0" works until told not to."""

import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from alignment import plain_lcd
from alignment.scans import small_pair, write_scene

import pointviewer as pv
from pointviewer.alignment import descriptors
from pointviewer.alignment.descriptors.training import train_descriptor
from pointviewer.samples.airplane import airplane
from pointviewer.segmentation.parts.settings import TrainingSettings
from pointviewer.segmentation.parts.training import train_parts
from pointviewer.training import devices, loop
from pointviewer.training.weights import load_weights

META, WORKING = torch.device("meta"), torch.device("cpu:0")


@pytest.fixture
def gpu(monkeypatch):
    """Makes a device the GPU that `auto` picks."""

    def install(device):
        monkeypatch.setattr(devices, "_GPUS", {"cuda": device})
        monkeypatch.setattr(devices, "_works", lambda device: True)

    return install


def test_a_card_without_kernels_is_not_picked(monkeypatch):
    monkeypatch.setattr(torch, "get_device_module", lambda device: SimpleNamespace(is_available=lambda: True))
    monkeypatch.setattr(devices, "_GPUS", {"cuda": META})
    assert devices.Device("auto").current == devices.CPU
    with pytest.raises(pv.PointViewerError, match="no cuda device that it can run on"):
        devices.Device("cuda")
    monkeypatch.setattr(devices, "_GPUS", {"cuda": META, "mps": WORKING})
    assert devices.Device("auto").current == WORKING


@pytest.mark.parametrize("name", ["airplane-neighborhood", "airplane-pointnet"])
def test_prediction_goes_on_on_the_cpu(gpu, caplog, name):
    gpu(META)
    model, plane = pv.load_model(name), airplane(900)
    expected = pv.load_model(name, "cpu").predict(plane, {0: 3}).labels
    for _ in range(2):
        assert np.array_equal(model.predict(plane, {0: 3}).labels, expected)
    assert caplog.text.count("the GPU failed") == 1


def test_describing_goes_on_on_the_cpu(gpu, caplog, tmp_path):
    gpu(META)
    source, target, _ = small_pair()
    assert np.array_equal(
        pv.align(source, target).transform, pv.align(source, target, device="cpu").transform
    )
    plain_lcd.write_checkpoint(tmp_path, 64)
    assert pv.align(target, target, logdir=tmp_path, num_points=16).verdict == "aligned"
    assert caplog.text.count("the GPU failed") == 2


def test_matching_goes_on_on_the_cpu(gpu, monkeypatch):
    def fail_once(*arguments):
        monkeypatch.setattr(descriptors, "match", match)
        raise torch.OutOfMemoryError("CUDA out of memory")

    gpu(WORKING)
    match = descriptors.match
    monkeypatch.setattr(descriptors, "match", fail_once)
    assert pv.align(*small_pair()[:2]).verdict == "aligned"


@pytest.mark.parametrize("kind", ["parts", "descriptor"])
def test_training_goes_on_from_its_last_checkpoint_and_ends_the_same(gpu, monkeypatch, tmp_path, kind):
    def train(name):
        if kind == "parts":
            train_parts(tmp_path, tmp_path / name, TrainingSettings(epochs=3, points=128, batch_size=64))
        else:
            train_descriptor([tmp_path / "room"], tmp_path / name, epochs=6)
        return load_weights(tmp_path / name, kinds[kind])

    def fail_in_the_fifth(optimizer, factor):
        steps.append(factor)
        if len(steps) == 5:
            for group in optimizer._groups:
                for parameter in group["params"]:
                    parameter.data.fill_(np.nan)
            raise RuntimeError("CUDA error: unspecified launch failure")
        step(optimizer, factor)

    kinds = {"parts": "part model", "descriptor": "patch descriptor"}
    if kind == "parts":
        pv.write(tmp_path / "a.ply", airplane(400))
    else:
        write_scene(tmp_path / "room", *small_pair())
    expected, _ = train("unbroken")
    gpu(WORKING)
    steps, step = [], loop.Optimizer.step
    monkeypatch.setattr(loop.Optimizer, "step", fail_in_the_fifth)
    weights, record = train("broken")
    torch.testing.assert_close(weights, expected, atol=2e-3, rtol=0)
    epochs = [scores["epoch"] for scores in record.get("training", record)["history"]]
    assert 6 < len(steps) < 11 and epochs == list(range(1, epochs[-1] + 1))


def test_two_threads_never_share_an_apple_gpu(gpu):
    gpu(torch.device("mps"))
    used = []

    def second_job():
        used.append(devices.Device().run(lambda device: device.type, "second"))

    def first_job(device):
        used.append(device.type)
        (thread := threading.Thread(target=second_job)).start()
        thread.join()

    devices.Device().run(first_job, "first")
    second_job()
    assert used == ["mps", "cpu", "mps"]


def test_smart_fix_solves_on_the_cpu(monkeypatch):
    def solve(kernel, wanted):
        places.append(kernel.device.type)
        return wanted

    places, corrector = [], pv.load_model(device="cpu").modules.corrector.to(META)
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: torch.zeros(tensor.shape))
    monkeypatch.setattr(torch.linalg, "solve", solve)
    hinted = corrector.evidence(*(torch.zeros(1, 5, width, device=META) for width in (3, 4, 64)))
    assert corrector.fit(hinted, torch.zeros(1, 5, dtype=int, device=META)).weights.is_meta and places == [
        "cpu"
    ]


def test_aligning_needs_no_open3d(monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    floors = [pv.PointCloud(np.random.default_rng(seed).random((4000, 3)) * (3, 3, 0.002)) for seed in (0, 1)]
    assert pv.align(*floors).descriptor == "lcd + fpfh"
