"""PointNet layer by layer as the paper draws it: what the fast paths are checked against."""

import torch

from pointviewer.segmentation.parts.layers import PointLayer


def plain_forward(network, points, pooled=slice(None)):
    """(B, N, K) logits of (B, N, 3) points. The transforms and the global feature come from rows `pooled`."""

    def pool(layers, last, features):
        return PointLayer.forward(last, layers(features[:, pooled])).amax(dim=1)

    def transformed(net, features):
        return features @ net.matrix(pool(net.layers, net.pooled, features))

    local = network.local_layers(transformed(network.input_transform, points))
    local = transformed(network.feature_transform, local)
    whole = pool(network.global_layers, network.pooled, local)[:, None].expand(-1, points.shape[1], -1)
    return network.classifier(network.head(network.joining(torch.cat([local, whole], dim=2))))
