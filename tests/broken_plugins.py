"""Plug-ins that go wrong, each in its own way."""

import sys

import numpy as np

import pointviewer as pv


class Exits:
    def __init__(self):
        sys.exit("no license")


class Nameless:
    classes = ("low", "high")


class Fails:
    classes = pv.named_classes("low", "high")

    def predict(self, cloud, hints=None, *, progress):
        raise RuntimeError("out of\nluck")


class Short(Fails):
    def predict(self, cloud, hints=None, *, progress):
        return pv.Prediction(np.ones(3), np.ones(3))


class Strange(Fails):
    def predict(self, cloud, hints=None, *, progress):
        return pv.Prediction(np.full(len(cloud), 7), np.ones(len(cloud)))


class Unsure(Fails):
    def predict(self, cloud, hints=None, *, progress):
        return pv.Prediction(np.ones(len(cloud)), np.full(len(cloud), np.nan))


class Meddles(Fails):
    def predict(self, cloud, hints=None, *, progress):
        cloud.points *= 0
        cloud.fields.clear()
        return pv.Prediction(np.ones(len(cloud)), np.ones(len(cloud)))
