"""Clicks on a scan that is on show: they leave hidden and locked points and finished objects alone."""

from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from pointviewer import paging
from pointviewer.geometry.blocks import PointIndex
from pointviewer.labeling.document import Document
from pointviewer.project.change import OBJECTS
from pointviewer.segmentation.objects.finder import ObjectFinder

_finders: WeakKeyDictionary[Document, ObjectFinder] = WeakKeyDictionary()


@dataclass
class _ByRank:
    """Colors in the order of drawing, without a copy of them all."""

    colors: np.ndarray
    index: PointIndex

    def __getitem__(self, ranks: np.ndarray) -> np.ndarray:
        return self.index.by_row(self.colors, ranks)


def object_at(
    document: Document,
    inside: list[int],
    outside: list[int],
    visible: Callable[[np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """Clicks and result are ranks. An object that exists gives way only if it is clicked."""
    index, colors, objects = document.index, document.cloud.colors, document.scan.channels.get(OBJECTS)
    if document not in _finders:
        by_rank = None if colors is None else _ByRank(colors, index)
        _finders[document] = ObjectFinder(index.positions, by_rank, index)  # type: ignore[arg-type]

    def usable(ranks: np.ndarray) -> np.ndarray:
        shown = document.editable(ranks) & (visible(ranks) if visible else True)
        if objects is None:
            return shown
        return shown & np.isin(
            paging.take(objects.values, index.rows[ranks]), [0, *objects.values[index.rows[inside]]]
        )

    return _finders[document].find(inside, outside, usable)


def warm_up() -> None:
    """Loads what a first click would have to."""
    ObjectFinder(np.random.default_rng(0).random((200, 3))).find([0])
