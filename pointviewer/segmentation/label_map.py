"""How a folder's label values relate to a model's classes. A mapping leads from the data's to the model's."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.project import settings
from pointviewer.project.classes import ClassSet, LabelClass
from pointviewer.project.presets import ASPRS
from pointviewer.project.scan import Scan
from pointviewer.project.settings import LABEL_MAPS_FILE

# A model's class of this name is all that its others are not. Data may leave that unlabeled, as ASPRS does.
_OTHER = "other"
_ASPRS_CODES = {"road": 11, "terrain": 2, "vegetation": 5}


def values_to_map(scan: Scan) -> tuple[list[int], ClassSet | None]:
    """The label values of an open scan whose meaning matters, and what is stated about them."""
    named, labels = scan.classes.named(), scan.labels
    values = sorted(labels.counts) if labels.has_labels(named.unlabeled) else []
    # Without labels from elsewhere, no value can be misread: the zeros are simply points not labeled yet.
    if labels.authors.any():
        values = [value for value in values if value not in named.unlabeled]
    return values, named if named != ClassSet() else None


def mapping_of(scan: Scan, model_classes: ClassSet, folder: Path) -> tuple[dict[int, int] | None, bool]:
    """The saved or evident mapping of an open scan, if any, and whether the user has to be asked for one."""
    mapping = load_mapping(model_classes, scan.path.parent, folder)
    values, stated = values_to_map(scan)
    if mapping is not None or not needs_mapping(values, stated, model_classes):
        return mapping, False
    mapping = evident_mapping(scan.classes.values, stated, model_classes)
    return mapping, mapping is None


def with_model_classes(
    classes: ClassSet, model_classes: ClassSet, mapping: Mapping[int, int] | None
) -> ClassSet:
    """`classes`, with the model's name and color for each of its values that has no name yet."""
    mapping = mapping or {value: value for value in model_classes.values}
    mapping = {
        ours: theirs
        for ours, theirs in mapping.items()
        if ours not in classes.unlabeled or model_classes.get(theirs).name != _OTHER
    }
    unlabeled = tuple(value for value in classes.unlabeled if value not in mapping)
    classes = replace(classes, unlabeled=unlabeled or (min(0, *mapping, *classes.values) - 1,))
    unnamed = (value for value in mapping if classes.get(value) == LabelClass.unnamed(value))
    return classes.with_class(*(replace(model_classes.get(mapping[value]), value=value) for value in unnamed))


def needs_mapping(values_in_data: Iterable[int], stated: ClassSet | None, model_classes: ClassSet) -> bool:
    """Whether the data's values may mean something else than the model's."""
    values = {int(value) for value in values_in_data}
    ours = set(model_classes.values)
    if stated is None:
        # Beside other values, 0 may be a class as well as "unlabeled".
        return bool(values - ours) if values - {0} else 0 in ours
    ours -= _left_unlabeled(stated, model_classes)
    names, model_names = _names(stated), _names(model_classes)
    if all(value in names and names[value] == model_names.get(value) for value in ours):
        return False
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
    # Classes that were only renamed keep their values: some names still agree, or the values are the same.
    same_values = stated is not None and {*stated.values} == {*model_classes.values}
    if all(ours == theirs for ours, theirs in mapping.items()) and (mapping or same_values):
        mapping |= {value: value for value in model_classes.values if value in names}
    mapping |= {value: value for value in _left_unlabeled(stated or ClassSet(), model_classes)}
    shift = 0
    if not names and values - {0} and not values <= set(model_classes.values):
        shift = min(values) - min(model_classes.values)
        if not values <= {value + shift for value in model_classes.values}:
            shift = 0
    for part in model_classes.classes:
        if part.value not in mapping.values():
            # A value that the user has named stays theirs, unless the model has no name to set against it.
            taken = {*mapping, *unlabeled, *(names if part.value in _names(model_classes) else ())}
            mapping[next(value for value in count(part.value + shift) if value not in taken)] = part.value
    return mapping


def evident_mapping(
    values_in_data: Iterable[int], stated: ClassSet | None, model_classes: ClassSet
) -> dict[int, int] | None:
    """Into ASPRS codes, whose meaning nobody needs to be asked about; None for other classes.

    What they have no code for gets the lowest free values, since old LAS files hold none above 31.
    """
    names, model_names = _names(stated or ClassSet()), _names(model_classes)
    if (
        not stated
        or not _names(ASPRS).items() <= names.items()
        or len(model_names) < len(model_classes.classes)
    ):
        return None
    codes = _ASPRS_CODES | {name: value for value, name in names.items()} | {_OTHER: stated.unlabeled[0]}
    taken, mapping = {*values_in_data, *stated.values, *stated.unlabeled}, dict[int, int]()
    free = (value for value in count(1) if value not in taken)
    for theirs, name in model_names.items():
        mapping[codes[name] if name in codes and codes[name] not in mapping else next(free)] = theirs
    return mapping


def _left_unlabeled(stated: ClassSet, model_classes: ClassSet) -> set[int]:
    return {
        value for value, name in _names(model_classes).items() if name == _OTHER and value in stated.unlabeled
    }


def _names(classes: ClassSet) -> dict[int, str]:
    return {entry.value: entry.name.strip().casefold() for entry in classes.named().classes}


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

    def translation(rows: slice) -> np.ndarray:
        result = labels[rows].astype(np.result_type(labels, np.int32))
        for old, new in mapping.items():
            result[labels[rows] == old] = new
        return result

    return paging.computed(len(labels), translation)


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


def load_mapping(model_classes: ClassSet, *folders: Path) -> dict[int, int] | None:
    """What the user has said about a model with these classes, in the first of `folders` that knows."""
    saved = (settings.stored(folder, "maps", LABEL_MAPS_FILE).get(_key(model_classes)) for folder in folders)
    return next((parse_mapping(str(text)) for text in saved if text), None)


def save_mapping(folder: Path, model_classes: ClassSet, mapping: Mapping[int, int]) -> None:
    settings.store(folder, "maps", {_key(model_classes): format_mapping(mapping)}, LABEL_MAPS_FILE)


def _key(classes: ClassSet) -> str:
    return ", ".join(f"{entry.value} {entry.name}" for entry in classes.classes)
