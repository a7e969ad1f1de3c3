"""Segmenters that other installed packages add. Their code runs only once the user has asked for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.errors import Canceled, PointViewerError
from pointviewer.progress import Progress, in_chunks, silent
from pointviewer.project.classes import ClassSet
from pointviewer.segmentation.hints import Hints
from pointviewer.segmentation.segmenter import GivenHints, Prediction, Segmenter

GROUP = "pointviewer.segmenters"


@dataclass(frozen=True)
class PluginInfo:
    """An installed plug-in. Only `classes` imports it."""

    entry: EntryPoint
    package: str
    validation_files: tuple[str, ...] = ()
    trained_on: frozenset[int] = frozenset()
    is_for_scenes: bool = False

    @property
    def name(self) -> str:
        return self.entry.name

    reference = name

    @property
    def description(self) -> str:
        return f"a plug-in from the package {self.package}"

    @property
    def classes(self) -> ClassSet:
        return _made(self)[1]


def installed_plugins() -> dict[str, PluginInfo]:
    entries = sorted(entry_points(group=GROUP), key=lambda entry: entry.name)
    return {
        entry.name: PluginInfo(entry, entry.dist.name if entry.dist else entry.module) for entry in entries
    }


class PluginModel:
    """A plug-in's Segmenter, held to the protocol. It works on a copy of the cloud, and cannot harm it."""

    device_label = "the plug-in's device"

    def __init__(self, info: PluginInfo) -> None:
        self.info, self.name = info, info.name
        self._segmenter, self.classes = _made(info)

    def misfit(self, cloud: PointCloud, up: str | None = None) -> str | None:
        require_clouds(cloud)
        if not hasattr(self._segmenter, "misfit"):
            return None
        with _blaming(self.info, f"failed on {cloud.name}"):
            return self._segmenter.misfit(_copy_of(cloud))

    def predict(
        self,
        cloud: PointCloud,
        hints: GivenHints | None = None,
        *,
        up: str | None = None,
        forward: str | None = None,
        progress: Progress = silent,
    ) -> Prediction:
        """A plug-in gets its hints as two arrays, or None. It is not told the axes."""
        require_clouds(cloud)
        given, finite = Hints.checked(hints, cloud), cloud.finite_mask()
        progress("Segmenting", 0)
        with _blaming(self.info, f"failed on {cloud.name}"):
            pair = (paging.copy(given.rows), paging.copy(given.labels)) if len(given.rows) else None
            answer = self._segmenter.predict(_copy_of(cloud), pair, progress=progress)
            labels, confidence = np.asarray(answer.labels), np.asarray(answer.confidence)
            if not labels.shape == confidence.shape == finite.shape:
                raise ValueError(f"it must give a label and a confidence for each of {len(cloud):,} points")
            known = [*self.classes.values, *self.classes.unlabeled, *given.values()]
            checked = paging.zeros(len(cloud), np.int32), paging.zeros(len(cloud), np.float32)
            for rows in in_chunks(len(cloud)):
                found = np.where(finite[rows], labels[rows], self.classes.unlabeled[0])
                chances = np.where(finite[rows], confidence[rows].astype(np.float32), 0)
                if len(strange := found[~np.isin(found, known)]):
                    raise ValueError(f"it gave the label {strange[0]}, which is none of its classes")
                if not ((chances >= 0) & (chances <= 1)).all():
                    raise ValueError("its confidence must lie between 0 and 1")
                checked[0][rows], checked[1][rows] = found, chances
        return given.prediction(cloud, *checked)


@cache
def _made(info: PluginInfo) -> tuple[Segmenter, ClassSet]:
    with _blaming(info, "cannot be loaded"):
        segmenter = info.entry.load()()
        if not isinstance(segmenter.classes, ClassSet) or not segmenter.classes.classes:
            raise TypeError('its classes must be a pv.ClassSet, such as pv.named_classes("low", "high")')
        return segmenter, ClassSet.from_json(segmenter.classes.to_json())


def _copy_of(cloud: PointCloud) -> PointCloud:
    def copied(values: Any) -> Any:
        return paging.copy(values) if isinstance(values, np.ndarray) and values.ndim else deepcopy(values)

    arrays = {name: copied(getattr(cloud, name)) for name in ("points", "colors", "labels")}
    fields = {name: copied(values) for name, values in cloud.fields.items()}
    return replace(cloud, source=cloud.source and replace(cloud.source), fields=fields, **arrays)


@contextmanager
def _blaming(info: PluginInfo, what: str) -> Iterator[None]:
    try:
        yield
    except Canceled:
        raise
    except (Exception, SystemExit) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise PointViewerError(
            f"{info.name}: this plug-in of the package {info.package} {what}: {cause}"
        ) from error
