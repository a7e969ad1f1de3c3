"""LCD written the plain way, with random weights: the reference for ours."""

import json
from itertools import pairwise

import numpy as np
import open3d
import torch
from torch import nn


def per_point(*widths):
    pairs = pairwise(widths)
    return nn.Sequential(
        *[layer for a, b in pairs for layer in (nn.Conv1d(a, b, 1), nn.BatchNorm1d(b), nn.ReLU())]
    )


class Encoder(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.stn1, self.stn2 = nn.Linear(3, 3), nn.Linear(64, 64)  # in the file, but unused
        self.mlp1, self.mlp2 = per_point(6, 64, 64), per_point(64, 64, 128, 1024)
        self.fc = nn.Linear(1024, size)

    def forward(self, patches):
        return nn.functional.normalize(self.fc(self.mlp2(self.mlp1(patches.transpose(1, 2))).max(2).values))


def write_checkpoint(folder, size):
    """Writes config.json and model.pth, and returns their encoder."""
    torch.manual_seed(size)
    encoder = Encoder(size).eval()
    for layer in encoder.modules():
        if isinstance(layer, nn.Conv1d):
            nn.init.kaiming_normal_(layer.weight)
        if isinstance(layer, nn.BatchNorm1d):
            for values in (layer.running_mean, layer.bias.data):
                values.normal_(0, 0.1)
            for values in (layer.running_var, layer.weight.data):
                values.uniform_(0.5, 1.5)
    state = nn.ModuleDict({"encoder": encoder, "decoder": nn.Linear(size, 6)}).state_dict()
    torch.save({"pointnet": state, "patchnet": {}}, folder / "model.pth")
    config = {
        "embedding_size": size,
        "input_channels": 6,
        "output_channels": 6,
        "normalize": True,
        "device": "cuda",
    }
    (folder / "config.json").write_text(json.dumps(config))
    return encoder


def describe(cloud, encoder, voxel_size=0.1, radius=0.15, num_points=1024):
    """Keypoints and descriptors, one patch at a time."""
    whole = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(cloud.points))
    keypoints = np.array(whole.voxel_down_sample(voxel_size).points)
    tree = open3d.geometry.KDTreeFlann(whole)
    patches = []
    for keypoint in keypoints:
        rows = np.resize(
            np.asarray(tree.search_hybrid_vector_3d(keypoint, radius, num_points)[1]), num_points
        )
        patches.append(np.hstack([(cloud.points[rows] - keypoint) / radius, cloud.colors[rows] / 255]))
    with torch.no_grad():
        batches = torch.from_numpy(np.array(patches, np.float32)).split(128)
        return keypoints, torch.cat([encoder(batch) for batch in batches]).numpy()
