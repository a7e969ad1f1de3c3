"""Pointcept's scenes: a folder is one cloud, with an array for each property."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pointviewer.formats import arrays, roles
from pointviewer.formats.datasets.companions import companion_for
from pointviewer.formats.datasets.layouts import SCENE_POINTS
from pointviewer.formats.refusals import Refusal, check_count, naming
from pointviewer.formats.table import READING, Table
from pointviewer.progress import Progress

NO_INSTANCE = -1
_TRIPLES = {"coord": roles.AXES, "color": roles.CHANNELS, "normal": roles.NORMAL}
_MAX_WIDTH = 16  # wider arrays are a network's features


def has_label_field(path: Path) -> bool:
    return False


def array_of(folder: Path, field: str) -> Path:
    if Path(field).name != field or field in _TRIPLES or any(field in names for names in _TRIPLES.values()):
        raise Refusal(f"has no array for the field {field!r}; save under another name")
    return folder / f"{field}.npy"


def _columns(file: Path, count: int) -> dict[str, np.ndarray]:
    array = arrays.mapped(file)
    if file.stem in _TRIPLES:
        if array.shape != (count, 3) or array.dtype.kind not in "iuf":
            raise Refusal(f"holds {array.dtype} of shape {array.shape}, not three numbers for {count} points")
        return dict(zip(_TRIPLES[file.stem], array.T, strict=True))
    if file.stem == "instance":
        if len(ids := arrays.first_column(array)) != count:
            raise Refusal(f"has {len(ids)} ids, but {SCENE_POINTS} has {count} points")
        return {file.stem: ids}
    if array.shape[:1] != (count,) or array.dtype.kind not in "biuf" or array[:1].size > _MAX_WIDTH:
        return {}
    return {file.stem: array.reshape(count) if array.size == count else array}


def read(path: Path, columns: Sequence[str] | None, progress: Progress) -> Table:
    with naming(coordinates := path / SCENE_POINTS):
        count = len(np.atleast_1d(arrays.mapped(coordinates)))
    check_count(count)
    others = {file for file in path.glob("*.npy") if not file.name.startswith(".")}
    files = [coordinates, *sorted(others - {coordinates, companion_for(path)})]
    sources: dict[str, np.ndarray] = {}
    for file in files:
        with naming(file):
            sources |= {name: values for name, values in _columns(file, count).items() if name not in sources}
    types = {name: np.dtype((values.dtype, values.shape[1:])) for name, values in sources.items()}
    table = Table(count, types, roles.AXES)
    for index, (name, values) in enumerate(sources.items()):
        progress(READING, index / len(sources))
        table.columns[name][:] = values
    table.stated, table.no_instance = True, NO_INSTANCE
    return table
