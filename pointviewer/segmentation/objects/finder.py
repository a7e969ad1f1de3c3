"""From clicks to the points of an object, in a cloud of any size, unit and pose."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.errors import PointViewerError
from pointviewer.geometry.blocks import PointIndex
from pointviewer.geometry.meters import in_meters
from pointviewer.geometry.sampling import are_placed
from pointviewer.segmentation.objects.runs import Runs
from pointviewer.segmentation.objects.search import Search, Surroundings
from pointviewer.segmentation.objects.upright import turn_upright

# Smaller clouds are prepared once, as a whole. In larger ones a sample is drawn around each first click.
_WHOLE_UP_TO = 150_000
_DRAWN = 60_000
# Of a sample of at most 5,000 rows.
_MIN_PILE = 50


class ObjectFinder:
    """Finds objects in one cloud, and keeps what it has prepared. Use it from one thread at a time."""

    def __init__(
        self, points: np.ndarray, colors: np.ndarray | None = None, index: PointIndex | None = None
    ) -> None:
        """(N, 3) points and their uint8 colors, neither of which is copied or read before the first click.

        If the points are the positions of an `index`, passing it spares that click a pass over them.
        """
        self._points, self._colors, self._index = points, colors, index
        self._surroundings: Surroundings | None = None
        self._drawn_around = -1

    def find(
        self,
        inside: Iterable[int],
        outside: Iterable[int] = (),
        usable: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> np.ndarray:
        """The ascending indices of the object's points. Clicks are indices, oldest first.

        `usable` tells for indices whether they may be selected. The others still count as surroundings.
        """
        inside, outside = self._checked(inside), self._checked(outside)
        if both := set(inside) & set(outside):
            raise PointViewerError(f"point {min(both)} is clicked both inside and outside")
        if not inside:
            return np.empty(0, np.intp)
        search = Search(self._points, self._colors, self._around(inside[0]), inside, outside)

        def allowed(found: np.ndarray) -> np.ndarray:
            for place in self._no_returns:
                if (self._points[inside] != place).any(axis=1).all():
                    found = found[(paging.take(self._points, found) != place).any(axis=1)]
            if usable is not None:
                found = found[usable(found)]
            return found[~np.isin(found, [*inside, *outside], kind="sort")]

        parts = chain(map(allowed, search.members(self._runs)), [np.array(inside)])
        (members := paging.joined(parts, len(self._points), np.intp)).sort()
        return members

    @cached_property
    def _runs(self) -> Runs:
        return Runs(self._points, self._index)

    @cached_property
    def _turn(self) -> np.ndarray:
        return turn_upright(self._points)

    @cached_property
    def _no_returns(self) -> np.ndarray:
        """The places that very many rows share. Scanners put their beams without a return at the origin."""
        places, counts = np.unique(
            paging.every(self._points, len(self._points) // 5000 + 1), axis=0, return_counts=True
        )
        return places[counts >= _MIN_PILE]

    def _around(self, click: int) -> Surroundings:
        is_large = len(self._points) > _WHOLE_UP_TO
        if self._surroundings is None or (is_large and click != self._drawn_around):
            rows = (
                self._runs.around(self._points[click], _DRAWN) if is_large else np.arange(len(self._points))
            )
            self._surroundings, self._drawn_around = (
                Surroundings(self._points, self._colors, rows, self._turn),
                click,
            )
        return self._surroundings

    def _checked(self, clicks: Iterable[int]) -> list[int]:
        listed = list(clicks) if np.iterable(clicks) else [clicks]
        for click in listed:
            if isinstance(click, bool) or not isinstance(click, int | np.integer):
                raise PointViewerError(f"a click is the index of a point, not {click!r}")
            if not 0 <= click < len(self._points):
                raise PointViewerError(f"there is no point {click} among {len(self._points)}")
            if not are_placed(self._points[[click]])[0]:
                raise PointViewerError(f"point {click} has no finite position, and cannot be clicked")
        return list(dict.fromkeys(np.array(listed, np.intp).tolist()))


# With each finder, the arrays that it was made for and a few of their points, to notice a change.
_finders: WeakKeyDictionary[PointCloud, tuple[tuple, bytes, ObjectFinder]] = WeakKeyDictionary()


def select_object(cloud: PointCloud, inside: Iterable[int], outside: Iterable[int] = ()) -> np.ndarray:
    """(N,) bool: the object that holds the points `inside` and not those `outside`, both oldest first."""
    require_clouds(cloud)
    if cloud.colors is not None and np.shape(cloud.colors) != cloud.points.shape:
        raise PointViewerError(f"{cloud.name}: colors must have shape {cloud.points.shape}")
    probe = paging.every(cloud.points, len(cloud) // 5000 + 1).tobytes()
    (points, colors), known, finder = _finders.get(cloud, ((None, None), b"", None))
    if finder is None or points is not cloud.points or colors is not cloud.colors or known != probe:
        finder = ObjectFinder(in_meters(cloud).points, cloud.colors)
        _finders[cloud] = (cloud.points, cloud.colors), probe, finder
    mask = paging.zeros(len(cloud), bool)
    try:
        paging.put(mask, finder.find(inside, outside), True)
    except PointViewerError as error:
        raise PointViewerError(f"{cloud.name}: {error}") from error
    return mask
