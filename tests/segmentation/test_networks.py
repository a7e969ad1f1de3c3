import copy

import numpy as np
import pytest
import torch
from plain_pointnet import plain_forward

import pointviewer as pv
from pointviewer.segmentation import scores
from pointviewer.segmentation.parts import pointnet
from pointviewer.segmentation.parts.layers import PointLayer
from pointviewer.segmentation.parts.shapes import Frame, Shape
from pointviewer.segmentation.scores import next_click


def test_pointnet_has_the_papers_size_and_starts_with_identities():
    network = pointnet.PointNet(4)
    assert sum(each.numel() for each in network.parameters()) == pytest.approx(3.54e6, rel=0.005)
    for transform in (network.input_transform, network.feature_transform):
        assert torch.equal(transform(torch.rand(2, 50, transform.width))[0], torch.eye(transform.width))


def test_the_tuned_pass_gives_the_plain_one(plane, monkeypatch):
    monkeypatch.setattr(pointnet, "fast_dtype", lambda device: torch.float32)
    network = pv.load_model("airplane-pointnet", "cpu").modules.network
    shape = Shape(Frame.around(plane).normalize(plane.points))
    plain = plain_forward(network, torch.from_numpy(shape.points)[None])[0]
    from_all_points = network.labeler(shape, len(shape.points), [])(shape.points)[0]
    from_a_sample = network.labeler(shape, 384, [])(shape.points)[0]
    assert torch.allclose(from_all_points, plain, atol=2e-3)
    assert (from_a_sample.argmax(1) == plain.argmax(1)).float().mean() > 0.98


def test_bfloat16_is_used_only_where_it_is_native_and_changes_hardly_a_label(plane, monkeypatch):
    class Watching(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            if function is torch.nn.functional.linear:
                multiplied.add(arguments[0].dtype)
            return function(*arguments, **options or {})

    labels = []
    for native in (False, True):
        multiplied = set()
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda native=native: {"avx512_bf16": native})
        with Watching():
            labels.append(pv.load_model("airplane-pointnet", "cpu").predict(plane).labels)
        assert (torch.bfloat16 in multiplied) == native
    assert np.mean(labels[0] == labels[1]) > 0.99


def test_the_pooled_layer_trains_as_a_plain_layer_and_a_maximum():
    torch.manual_seed(0)
    ours, features = pointnet.PooledLayer(8, 32), torch.randn(3, 40, 8)
    ours.norm.weight.data.normal_()
    plain = copy.deepcopy(ours)
    results = ours(features), PointLayer.forward(plain, features).amax(dim=1)
    for result in results:
        result.square().sum().backward()
    assert torch.allclose(*results, atol=1e-4)
    assert torch.allclose(ours.linear.weight.grad, plain.linear.weight.grad, atol=1e-2)
    assert torch.allclose(ours.norm.running_var, plain.norm.running_var, atol=1e-5)


def test_a_part_absent_from_both_sides_scores_one():
    matrix = scores.confusion(np.array([1, 1, 2, 2]), np.array([1, 2, 2, 2]), [1, 2, 3])
    assert scores.part_ious(matrix) == pytest.approx([1 / 2, 2 / 3, 1]) and scores.accuracy(matrix) == 0.75


def test_a_simulated_click_goes_deepest_into_the_error():
    line = np.outer(np.arange(10), (1, 0, 0))
    assert next_click(line, np.array([1, 0, 1, 1, 0, 0, 0, 0, 0, 1], bool)) == 6
    assert next_click(line, np.ones(10, bool)) is None
