"""The sample town, and how well a class of it is found."""

import numpy as np

from pointviewer.samples.town import BUILDING, GROUND, OTHER, TREE, town

__all__ = ["BUILDING", "GROUND", "OTHER", "TREE", "iou", "town"]


def iou(labels, truth, value):
    return np.sum((labels == value) & (truth == value)) / np.sum((labels == value) | (truth == value))
