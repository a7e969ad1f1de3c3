"""The class lists of other tools: SemanticKITTI's YAML, a LAS classification lookup, and plain names."""

import csv
import io
import json
import re
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats.refusals import Refusal, naming
from pointviewer.formats.safe_write import safe_write
from pointviewer.project.classes import ClassSet, LabelClass, default_color, whole_number
from pointviewer.project.presets import ASPRS

FILTERS = {
    "SemanticKITTI YAML": ".yaml",
    "Names": ".txt",
    "Table": ".csv",
    "LAS lookup": ".las",
    "PointViewer": ".json",
}
_LARGEST_BYTES = 1 << 22
_NO_LABEL = re.compile(
    r"un(label+ed|classified|defined|annotated)|void|_*(ignored?|background)_*|(created,? )?never class.*",
    re.I,
)
# "10 car", "10: car" or "10,car", perhaps with a color behind it.
_NUMBERED = re.compile(
    r"(-?\d+(?:\.0*)?)(?:[:=,;]\s*|\s+[:=]\s+|\s+)(.*?)(?:\s*[,;\t ]\s*(#[0-9a-fA-F]{6}))?[\s,;]*"
)


def read_class_list(path: Path) -> ClassSet:
    """Names without values count from 1, or from 0 if the first says "unlabeled"."""
    suffix = path.suffix.lower()
    with naming(path):
        try:
            if formats.is_las(path):
                found = lookup_of(formats.read(path))
            elif path.stat().st_size > _LARGEST_BYTES:
                raise ValueError(f"it is larger than {_LARGEST_BYTES >> 20} MB")
            elif suffix in (".yaml", ".yml", ".json"):
                found = _from_document(_text(path), suffix)
            else:
                found = from_lines(_text(path))
        except ValueError as error:
            raise Refusal(f"is no class list: {error}") from error
        if not found.classes:
            raise Refusal("names no classes")
    return found


def lookup_of(cloud: PointCloud) -> ClassSet:
    """The classes that a LAS file names itself."""
    return _class_set(formats.class_names(cloud), {}, ASPRS)


def imported(classes: ClassSet, new: ClassSet) -> ClassSet:
    """`classes` with the names, colors and order of `new`. A class that `new` lacks stays."""
    kept = [value for value in classes.unlabeled if value not in new.by_value]
    unlabeled = tuple(dict.fromkeys([*kept, *(value for value in new.unlabeled if not kept or value >= 0)]))
    return (
        replace(classes.without(*unlabeled), unlabeled=unlabeled)
        .with_class(*new.classes)
        .in_order(new.values)
    )


def from_lines(text: str) -> ClassSet:
    """A name a line, each perhaps behind its value. Raises ValueError."""
    lines = [line for line in map(str.strip, text.splitlines()) if line.strip(",;\t") and line[0] != "#"]
    numbered = [_NUMBERED.fullmatch(line) for line in lines]
    rows = [match for match in numbered if match]
    # A table may have a heading. A list that numbers only some names, such as "2 wheeler", numbers none.
    if not rows or not all(numbered[1:]) or (not numbered[0] and not re.search(r"[,;\t]", lines[0])):
        return _counted([_cell(line.rstrip(",;")) for line in lines])
    values = [whole_number(row[1], "") for row in rows]
    if twice := [value for value in set(values) if values.count(value) > 1]:
        raise ValueError(f"two classes have the value {twice[0]}")
    names = {value: _cell(row[2]) for value, row in zip(values, rows, strict=True)}
    return _class_set(names, {value: row[3] for value, row in zip(values, rows, strict=True) if row[3]})


def typed_classes(text: str, classes: ClassSet, free_value: int) -> list[LabelClass]:
    """From "road, tree, 10: car". A name that `classes` has stands for that class, and gives it no twin."""
    entries = [
        re.fullmatch(r"(?:(-?\d{1,9})\s*[:=]\s*)?(.*)", part.strip())
        for part in re.split(r"[,;\t\r\n]", text)
    ]
    named = [(int(entry[1]) if entry[1] else None, entry[2]) for entry in entries if entry and entry[2]]
    stated, new = {value for value, _ in named}, []
    free = (value for value in count(free_value) if value not in stated)
    for value, name in named:
        same = [
            old
            for old in classes.classes
            if old.name.casefold() == name.casefold() and value in (None, old.value)
        ]
        value = next(free) if value is None and not same else value
        if not same and value in (*classes.named().values, *classes.unlabeled):
            raise PointViewerError(
                f"the value {value} is already “{classes.get(value).name}”, so no class was added"
            )
        new.append(same[0] if same else LabelClass(value, name, default_color(value)))  # type: ignore[arg-type]
        classes = classes.with_class(new[-1])
    return new


def write_class_list(path: Path, classes: ClassSet) -> None:
    """In the form that the extension stands for."""
    entries = [classes.get(classes.unlabeled[0]), *classes.classes]
    suffix, stream = path.suffix.lower(), io.StringIO()
    if suffix in (".yaml", ".yml"):
        import yaml

        labels = {entry.value: entry.name for entry in entries}
        colors = {entry.value: [*bytes.fromhex(entry.color[1:])[::-1]] for entry in entries}
        yaml.safe_dump({"labels": labels}, stream, allow_unicode=True, sort_keys=False)
        yaml.safe_dump({"color_map": colors}, stream, default_flow_style=None, sort_keys=False)
    elif suffix == ".json":
        json.dump(classes.to_json(), stream, indent=2, ensure_ascii=False)
    elif suffix == ".csv":
        stream.write("\ufeff")  # makes Excel read UTF-8
        rows = ((entry.value, as_text(entry.name), entry.color) for entry in entries)
        csv.writer(stream).writerows([("value", "name", "color"), *rows])
    elif suffix in (".txt", ".names"):
        counts_up = [entry.value for entry in entries] == [*range(len(entries))]
        stream.writelines(f"{entry.value} " * (not counts_up) + f"{entry.name}\n" for entry in entries)
    elif not formats.is_las(path):
        raise PointViewerError(f"{path}: class lists are written as {', '.join(FILTERS.values())}")
    if formats.is_las(path):
        _write_lookup(path, {entry.value: entry.name for entry in entries})
    else:
        with safe_write(path) as file:
            file.write(stream.getvalue().encode(errors="replace"))


def as_text(cell: str) -> str:
    """Keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n")) else cell


def _write_lookup(path: Path, names: dict[int, str]) -> None:
    """Into the LAS file at `path`, which keeps its points; a new file has none."""
    from pointviewer.formats.las.records import put_class_names

    if odd := [value for value in names if not 0 <= value <= 255]:
        raise PointViewerError(f"{path}: a LAS lookup holds values from 0 to 255, not {odd[0]}")
    formats.keep_backup(path)
    if not path.exists():
        formats.write(path, PointCloud(np.empty((0, 3))))
    cloud = formats.read(path)
    assert cloud.source
    put_class_names(cloud.source.details.header, names)
    formats.write(path, cloud, remarks=cloud.source.remarks)


def _text(path: Path) -> str:
    from charset_normalizer import from_path

    return str(from_path(path).best() or "")


def _cell(text: str) -> str:
    """Without the quotes and the apostrophe that a spreadsheet needs."""
    text = text[1:-1].replace('""', '"') if len(text) > 1 and text[0] == text[-1] == '"' else text
    return text[1:] if as_text(text[1:]) == text else text


def _from_document(text: str, suffix: str) -> ClassSet:
    import yaml

    try:
        # All as text, so that a class named "no" or "007" stays so.
        document = json.loads(text) if suffix == ".json" else yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(error) from error
    known: dict[str, Any] = document if isinstance(document, dict) else {}
    if isinstance(own := known.get("classes"), list) and any(isinstance(entry, dict) for entry in own):
        return ClassSet.from_json(known)
    names = next(
        (known[key] for key in ("labels", "names", "classes", "class_names") if key in known), document
    )
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return _counted(names)
    if not isinstance(names, dict) or any(isinstance(name, dict | list) for name in names.values()):
        raise ValueError('it needs "labels" with a name for each value')

    def value_of(key: object) -> int:
        return whole_number(key, f"{key!r} is no whole number")

    colors = {}
    for key, blue_green_red in (
        known.get("color_map") if isinstance(known.get("color_map"), dict) else {}
    ).items():  # type: ignore[union-attr]
        if not isinstance(blue_green_red, list) or len(blue_green_red) != 3:
            raise ValueError(f"the color of {key} is not three numbers")
        colors[value_of(key)] = "#" + bytes(map(value_of, blue_green_red[::-1])).hex()
    return _class_set({value_of(key): str(name or "") for key, name in names.items()}, colors)


def _counted(names: list[str]) -> ClassSet:
    return _class_set(dict(enumerate(names, 0 if names and _NO_LABEL.fullmatch(names[0]) else 1)), {})


def _class_set(names: dict[int, str], colors: dict[int, str], usual: ClassSet | None = None) -> ClassSet:
    blank = tuple(value for value, name in names.items() if _NO_LABEL.fullmatch(name))
    unlabeled = tuple(
        value for value in (usual or ClassSet()).unlabeled if value in blank or value not in names
    )
    unlabeled = tuple(dict.fromkeys(unlabeled + blank if usual else blank or unlabeled)) or (min(names) - 1,)
    classes, taken = [], {"#000000"}  # black would not show
    for value, name in names.items():
        if value not in unlabeled:
            # SemanticKITTI gives a moving class the color of the still one.
            wishes = (colors.get(value), usual and usual.get(value).color, default_color(value))
            taken.add(
                color := next((wish for wish in wishes if wish and wish not in taken), default_color(value))
            )
            classes.append(LabelClass(value, name or LabelClass.unnamed(value).name, color))
    return ClassSet(tuple(classes), unlabeled)
