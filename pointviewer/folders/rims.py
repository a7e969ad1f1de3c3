"""The points of adjoining tiles that are labeled together with a tile, so that no seam shows.

Each tile is read once to cut a piece for each of its neighbors. The pieces wait in a scratch folder.
"""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.folders.tasks import Job, Outcome, Task, Workers
from pointviewer.folders.tiles import Footprint, adjoining, footprints_of, level_axes
from pointviewer.formats.reading import stamp
from pointviewer.formats.refusals import naming
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.neighbors import kd_tree
from pointviewer.geometry.sampling import finite_chunks, sample_rows
from pointviewer.progress import Progress, in_chunks, portion

_POINTS, _COLORS = "#points", "#colors"
_SEAM_POINTS = 50_000
_MAX_STEP = 1.0  # meters in height across a seam
_CUT_WEIGHT = 0.1


@dataclass
class TileJob(Job):
    """A job whose labels rest on a point's surroundings."""

    up: str | None = None

    has_colors: ClassVar[bool] = False

    @property
    def takes_rims(self) -> bool:
        return False

    def rim_meters(self, tile: Footprint) -> float:
        raise NotImplementedError

    def takes_field(self, name: str) -> bool:
        return False


@dataclass(frozen=True)
class Rim:
    """Where a tile's pieces lie. Each is named after the state of the neighbor that it is cut from."""

    folder: Path
    tile: Footprint
    neighbors: Mapping[str, Path]

    def present(self) -> list[str]:
        """A neighbor that cannot be read leaves no piece."""
        if not self.folder.is_dir():
            raise PointViewerError(f"{self.folder}: was removed while the job ran")
        return [name for name in self.neighbors if (self.folder / name).exists()]

    def around(self, cloud: PointCloud, job: TileJob) -> PointCloud:
        """The cloud's points, and after them those of each neighbor that it meets without a step."""
        meets = _seam_test(cloud, self.tile, level_axes(job.up))
        pieces = [piece for name in self.present() if meets((piece := _mapped(self.folder / name))[_POINTS])]
        if not pieces:
            return cloud
        arrays = {name: _joined(name, own, pieces) for name, own in _arrays(cloud, job).items()}
        return PointCloud(arrays.pop(_POINTS), arrays.pop(_COLORS, None), None, arrays, cloud.source)


class Mosaic:
    """The rims of a folder's files, and the tasks that cut them."""

    def __init__(
        self,
        workers: Workers,
        paths: Sequence[Path],
        scratch: Path,
        progress: Progress,
        known: Mapping[Path, Footprint] | None = None,
    ) -> None:
        job = workers.job
        self._workers, self.footprints = workers, dict[Path, Footprint]()
        if isinstance(job, TileJob) and job.takes_rims:
            self.footprints = footprints_of(workers, paths, job.up, known or {}, progress)
        neighbors = adjoining(self.footprints) if self.footprints else {}
        names = {path: _piece_name(path) for path in neighbors}
        self.rims = {
            path: Rim(scratch / str(number), self.footprints[path], {names[other]: other for other in others})
            for number, (path, others) in enumerate(neighbors.items())
        }

    def run(self, tasks: Sequence[Task], progress: Progress) -> Iterator[tuple[Task, Outcome]]:
        """Each of `tasks` once its rim is cut. They sweep across the map, so few pieces wait at a time."""
        users: dict[Path, list[tuple[Path, Footprint]]] = {}
        tiles = sorted((task for task in tasks if task.path in self.rims), key=self._place)
        cuts: dict[Path, Task] = {}
        ordered = []
        for task in tiles:
            with naming((rim := self.rims[task.path]).folder):
                rim.folder.mkdir()
            for name, neighbor in rim.neighbors.items():
                if neighbor not in cuts:
                    work = partial(_cut, neighbor, users.setdefault(neighbor, []))
                    ordered.append(cuts.setdefault(neighbor, Task(neighbor, work, weight=_CUT_WEIGHT)))
                users[neighbor].append((rim.folder / name, rim.tile))
            ordered.append(task)
        for task in tiles:
            # After its own cut too, since the task may replace its file.
            sources = [task.path, *self.rims[task.path].neighbors.values()]
            task.after = [*task.after, *(cuts[path] for path in sources if path in cuts)]
        ordered += [task for task in tasks if task.path not in self.rims]
        for task, outcome in self._workers.run(ordered, progress):
            if task is not cuts.get(task.path):
                if task.path in self.rims:
                    shutil.rmtree(self.rims[task.path].folder, ignore_errors=True)
                yield task, outcome

    def _place(self, task: Task) -> tuple[float, float]:
        return tuple(self.footprints[task.path].low)  # type: ignore[return-value]


def _piece_name(path: Path) -> str:
    return hashlib.sha256(repr((path.name, (stamp(path) or ())[:2])).encode()).hexdigest()[:16]


def _arrays(cloud: PointCloud, job: TileJob) -> dict[str, np.ndarray]:
    arrays = {name: values for name, values in cloud.fields.items() if job.takes_field(name)}
    colors = {_COLORS: cloud.colors} if job.has_colors and cloud.colors is not None else {}
    numbers = {
        name: values for name, values in arrays.items() if values.ndim == 1 and values.dtype.kind in "iuf"
    }
    return {_POINTS: cloud.points} | colors | numbers


def _cut(path: Path, users: Sequence[tuple[Path, Footprint]], job: TileJob, progress: Progress) -> None:
    """A piece is an empty .npy that gives the type of the records, and then those."""
    arrays = _arrays(cloud := job.scan(path).load(portion(progress, 0, 0.8)).cloud, job)
    record = np.dtype([(name, values.dtype, values.shape[1:]) for name, values in arrays.items()])
    drafts = [piece.with_suffix(".part") for piece, _ in users]
    with naming(drafts[0].parent), ExitStack() as files:
        streams = [files.enter_context(draft.open("wb")) for draft in drafts]
        for stream in streams:
            np.save(stream, np.empty(0, record))
        for rows, points in finite_chunks(cloud.points, portion(progress, 0.8, 1)):
            places = points[:, level_axes(job.up)]
            for stream, (_, tile) in zip(streams, users, strict=True):
                distances = tile.distances(places)
                taken = rows[(distances > 0) & (distances < job.rim_meters(tile))]
                records = np.empty(len(taken), record)
                for name, values in arrays.items():
                    records[name] = values[taken]
                stream.write(records.tobytes())
        files.close()
        for draft in drafts:
            draft.replace(draft.with_suffix(""))


def _mapped(path: Path) -> np.ndarray:
    with naming(path), path.open("rb") as stream:
        record, start = np.load(stream).dtype, stream.tell()
        return paging.mapped(stream, (path.stat().st_size,), np.dtype(np.uint8), False)[start:].view(record)


def _joined(name: str, own: np.ndarray, pieces: Sequence[np.ndarray]) -> np.ndarray:
    """What a neighbor has not measured gets the tile's usual value."""
    usual = np.median(paging.every(own, len(own) // 1000 + 1), axis=0)
    parts = [
        piece[name]
        if name in (piece.dtype.names or ())
        else np.broadcast_to(usual, (len(piece), *usual.shape))
        for piece in pieces
    ]
    whole, start = paging.zeros((len(own) + sum(map(len, parts)), *own.shape[1:]), own.dtype), 0
    for part in (own, *parts):
        for rows in in_chunks(len(part)):
            whole[start:][rows] = part[rows]
        start += len(part)
    return whole


def _seam_test(cloud: PointCloud, tile: Footprint, axes: list[int]) -> Callable[[np.ndarray], bool]:
    """Whether a neighbor's points go on where the tile's end. With another datum or origin they do not."""
    meters = meters_per_unit(cloud)

    def at_seam(points: np.ndarray) -> np.ndarray:
        near = paging.computed(
            len(points), lambda rows: abs(tile.distances(points[rows][:, axes])) < tile.gap
        )
        return paging.take(points, sample_rows(points, _SEAM_POINTS, near)) * meters

    own = at_seam(cloud.points)
    from_above, in_space = kd_tree(own[:, axes]), kd_tree(own)

    def meets(points: np.ndarray) -> bool:
        other = at_seam(points)
        across = from_above.query(other[:: (step := len(other) // 2000 + 1), axes])[0]
        if not (is_close := across < tile.gap).any():
            return False
        steps = in_space.query(other[::step][is_close])[0] - across[is_close]
        return bool(np.quantile(steps, 0.25) < _MAX_STEP)

    return meets
