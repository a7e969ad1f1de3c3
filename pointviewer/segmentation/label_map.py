"""How a folder's label values relate to a model's classes. A mapping leads from the data's to the model's."""

import json
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.formats.safe_write import SIDE_FOLDER, make_folder, safe_write
from pointviewer.project.classes import ClassSet

FORMAT_VERSION = 1


def needs_mapping(values_in_data: Iterable[int], stated: ClassSet | None, model_classes: ClassSet) -> bool:
    """Whether the data's values may mean something else than the model's."""
    values = {int(value) for value in values_in_data}
    ours = set(model_classes.values)
    if stated is None:
        # Beside other values, 0 may be a class as well as "unlabeled".
        return bool(values - ours) if values - {0} else 0 in ours
    names, model_names = _names(stated), _names(model_classes)
    renamed = any(names[value] != model_names[value] for value in names.keys() & model_names.keys())
    moved = any(name in names.values() and names.get(value) != name for value, name in model_names.items())
    unexplained = values - ours - set(stated.unlabeled) - names.keys()
    return renamed or moved or bool(unexplained) or bool(ours & set(stated.unlabeled))


def suggest_mapping(
    values_in_data: Iterable[int], stated: ClassSet | None, model_classes: ClassSet
) -> dict[int, int]:
    """One data value for every class of the model: by name where there are names, else by their order."""
    names = _names(stated) if stated else {}
    unlabeled = set(stated.unlabeled) if stated else set()
    values = {int(value) for value in values_in_data} - unlabeled
    by_name = {name: value for value, name in names.items()}
    mapping = {by_name[name]: value for value, name in _names(model_classes).items() if name in by_name}
    shift = 0
    if not names and values - {0} and not values <= set(model_classes.values):
        shift = min(values) - min(model_classes.values)
        if not values <= {value + shift for value in model_classes.values}:
            shift = 0
    for each in model_classes.classes:
        if each.value not in mapping.values():
            # A value that the user has named stays theirs, unless the model has no name to set against it.
            taken = {*mapping, *unlabeled, *(names if each.value in _names(model_classes) else ())}
            mapping[next(value for value in count(each.value + shift) if value not in taken)] = each.value
    return mapping


def _names(classes: ClassSet) -> dict[int, str]:
    return {each.value: each.name.strip().casefold() for each in classes.named().classes}


def parse_mapping(text: str) -> dict[int, int]:
    """From "0:1,1:2" or "0=1,1=2"."""
    try:
        pairs = [pair.replace("=", ":").split(":") for pair in text.split(",")]
        mapping = {int(np.int32(ours)): int(np.int32(theirs)) for ours, theirs in pairs}
    except (ValueError, OverflowError) as error:
        raise PointViewerError(f"the label map {text!r} is not of the form 0:1,1:2 (data:model)") from error
    if len(mapping) < len(pairs):
        raise PointViewerError(f"the label map {text!r} names one of the data's values twice")
    return mapping


def format_mapping(mapping: Mapping[int, int]) -> str:
    return ",".join(f"{ours}:{theirs}" for ours, theirs in sorted(mapping.items()))


def translated(labels: np.ndarray, mapping: Mapping[int, int] | None) -> np.ndarray:
    """The labels with each key of `mapping` replaced by its value."""
    if not mapping:
        return labels
    result = labels.astype(np.result_type(labels, np.int32))
    for old, new in mapping.items():
        result[labels == old] = new
    return result


def in_data_values(labels: np.ndarray, mapping: Mapping[int, int] | None) -> np.ndarray:
    """A model's labels as the data's values. Where several values share a class, the lowest stands for it."""
    return translated(
        labels, {theirs: ours for ours, theirs in sorted((mapping or {}).items(), reverse=True)}
    )


def check_mapping(
    subject: str,
    values_in_data: list[int],
    stated: ClassSet | None,
    model_classes: ClassSet,
    mapping: Mapping[int, int] | None,
) -> None:
    """Refuses values that are not known to be the model's, and a mapping that does not explain them."""
    if mapping is None:
        if needs_mapping(values_in_data, stated, model_classes):
            guess = format_mapping(suggest_mapping(values_in_data, stated, model_classes))
            raise PointViewerError(
                f"{subject}: its label values may not be the model's ({_key(model_classes)}); "
                f"say which is which, as in --label-map {guess}"
            )
        return
    if strangers := set(mapping.values()) - {*model_classes.values}:
        raise PointViewerError(
            f"{subject}: the label map leads to {min(strangers)}, which is no class of the model"
        )
    explained = {*mapping, *((*stated.values, *stated.unlabeled) if stated else (0, -1))}
    if left_out := set(values_in_data) - explained:
        raise PointViewerError(f"{subject}: has the value {min(left_out)}, which the label map leaves out")


def completed(mapping: Mapping[int, int], model_classes: ClassSet) -> dict[int, int]:
    """The mapping with a free value for each class that it lacks, such as the engines of a glider."""
    whole = dict(mapping)
    for value in model_classes.values:
        if value not in whole.values():
            whole[max(whole) + 1] = value
    return whole


def load_mapping(folder: Path, model_classes: ClassSet) -> dict[int, int] | None:
    """What the user has settled for this folder and a model with these classes."""
    return _saved(folder).get(_key(model_classes))


def save_mapping(folder: Path, model_classes: ClassSet, mapping: Mapping[int, int]) -> None:
    mappings = _saved(folder) | {_key(model_classes): dict(mapping)}
    record = {
        "version": FORMAT_VERSION,
        "maps": {key: format_mapping(each) for key, each in mappings.items()},
    }
    make_folder(_path(folder).parent)
    with safe_write(_path(folder)) as stream:
        stream.write(json.dumps(record, indent=2).encode() + b"\n")


def _path(folder: Path) -> Path:
    return folder / SIDE_FOLDER / "label_maps.json"


def _key(classes: ClassSet) -> str:
    return ", ".join(f"{each.value} {each.name}" for each in classes.classes)


def _saved(folder: Path) -> dict[str, dict[int, int]]:
    path = _path(folder)
    if not path.exists():
        return {}
    try:
        record = json.loads(path.read_bytes())
        if record["version"] != FORMAT_VERSION:
            raise ValueError(f"format version {record['version']} needs a newer PointViewer")
        return {key: parse_mapping(text) for key, text in record["maps"].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError, PointViewerError) as error:
        raise PointViewerError(f"{path}: the label maps cannot be read: {error}") from error
