"""What a column means: by its name where it has one, and else by its values."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from pointviewer.formats.chunks import fits, is_scalar
from pointviewer.formats.refusals import Refusal

Triple = tuple[str, str, str]

AXES: Triple = ("x", "y", "z")
CHANNELS: Triple = ("red", "green", "blue")
NORMAL: Triple = ("nx", "ny", "nz")
COLUMN_ROLES = (*AXES, *CHANNELS, *NORMAL, "intensity", "label", "instance", "field")

# Spellings as `plain_name` leaves them, the surest first.
_AXIS_NAMES = (
    "x posx positionx pointx coordx xcoord xcoordinate points0 easting east e longitude lon long",
    "y posy positiony pointy coordy ycoord ycoordinate points1 northing north n latitude lat",
    "z posz positionz pointz coordz zcoord zcoordinate points2 elevation elev height h altitude alt",
)
_COLOR_NAMES = (
    "red green blue",
    "r g b",
    "diffusered diffusegreen diffuseblue",
    "colorred colorgreen colorblue",
    "colorr colorg colorb",
    "rf gf bf",
    "ambientred ambientgreen ambientblue",
)
_NORMAL_NAMES = ("nx ny nz", "normalx normaly normalz", "nornormalx nornormaly nornormalz")
_LABEL_NAMES = (
    "scalarlabel label labels scalarlabels class scalarclass classification scalarclassification "
    "classid labelid semantic semanticlabel semanticclass semclass seg part category "
    "objtag objecttag semantictag semantics semanticid semanticgt semanticseg semlabel sem segment "
    "scalarsemclass scalarsemantic scalarobjtag"
)
_INSTANCE_NAMES = (
    "instance instances instanceid instancelabel instancegt instanceidx instanceindex insclass inslabel "
    "instlabel instid inst ins objidx objid objectidx objectid objectindex object treeid"
)


def plain_name(name: str) -> str:
    """A name without case, separators or a unit in brackets: "Pos_X (m)" gives "posx"."""
    return re.sub(r"[(\[]\D*[)\]]|[\W_]", "", name.lower())


def _by_plain_name(names: Iterable[str]) -> dict[str, str]:
    return {plain_name(name): name for name in reversed(list(names))}


def _first_triple(names: Iterable[str], spellings: Iterable[str]) -> Triple | None:
    known = _by_plain_name(names)
    for first, second, third in map(str.split, spellings):
        if {first, second, third} <= known.keys():
            return known[first], known[second], known[third]
    return None


def axis_names(names: Iterable[str]) -> Triple | None:
    known = _by_plain_name(names)
    x, y, z = (next((known[each] for each in axis.split() if each in known), None) for axis in _AXIS_NAMES)
    return (x, y, z) if x and y and z else None


def color_names(names: Iterable[str]) -> Triple | None:
    return _first_triple(names, _COLOR_NAMES)


def normal_names(names: Iterable[str]) -> Triple | None:
    return _first_triple(names, _NORMAL_NAMES)


def label_names(names: Iterable[str]) -> list[str]:
    """Those of `names` that announce labels, the likeliest first."""
    known = _by_plain_name(names)
    return [known[spelling] for spelling in _LABEL_NAMES.split() if spelling in known]


def instance_names(names: Iterable[str]) -> list[str]:
    """Those of `names` that announce object ids, the likeliest first."""
    known = _by_plain_name(names)
    # CloudCompare puts "scalar_" before the name of each field.
    spellings = (prefix + spelling for spelling in _INSTANCE_NAMES.split() for prefix in ("", "scalar"))
    return [known[spelling] for spelling in spellings if spelling in known]


def unused_name(name: str, taken: Iterable[str]) -> str:
    taken = set(taken)
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return name if name not in taken else next(each for each in numbered if each not in taken)


def distinct(names: Iterable[str]) -> list[str]:
    """`names`, with a number after each one that repeats an earlier one."""
    result: list[str] = []
    for name in names:
        result.append(unused_name(name, result))
    return result


def unnamed(index: int) -> str:
    return f"column_{index + 1}"


def stated_names(roles: Sequence[str], file_names: Sequence[str]) -> list[str]:
    """The columns' names once the user has given each a role. An unknown role names a plain field."""
    if len(roles) != len(file_names):
        raise Refusal(f"has {len(file_names)} columns, but {len(roles)} roles were given: {','.join(roles)}")
    short = dict(zip("rgb", CHANNELS, strict=True)) | {role: role for role in COLUMN_ROLES}
    roles = [short.get(role.lower(), role) or "field" for role in roles]
    if twice := [role for role in roles if role != "field" and roles.count(role) > 1]:
        raise Refusal(f"two columns were given the role {twice[0]}")
    if not set(AXES) <= set(roles):
        raise Refusal("the columns' roles must include x, y and z")
    if 0 < len(set(CHANNELS) & set(roles)) < 3:
        raise Refusal("a color needs all of the roles red, green and blue")
    names = list(roles)
    for index, role in enumerate(roles):
        if role == "field":
            names[index] = unused_name(file_names[index], [*names, *AXES, *CHANNELS, "label"])
    return names


def guessed_names(values: Sequence[np.ndarray], scanner_style: bool = False) -> list[str | None]:
    """Names for the unnamed columns that follow x, y and z; None for a plain field.

    `scanner_style` says that the file has a count line, and so by custom its intensity before its color.
    """
    names: list[str | None] = []
    while rest := values[len(names) :]:
        if "nx" not in names and _is_normal(rest[:3]):
            names += NORMAL
        elif "red" not in names and _is_color(rest[:3]) and not _intensity_leads(rest, scanner_style):
            names += CHANNELS
        elif names[-1:] == ["nz"] and is_scalar(rest[0]) and fits(rest[0], np.int64):
            names.append("label")
        else:
            names.append(None)
    if names[:1] == [None] and is_scalar(values[0]) and (scanner_style or names[1:2] == ["red"]):
        names[0] = "intensity"
    return names


def _sample(columns: Sequence[np.ndarray]) -> np.ndarray:
    step = len(columns[0]) // 50_000 + 1
    return np.column_stack([column[::step] for column in columns]).astype(np.float64)


def _three_numbers(columns: Sequence[np.ndarray]) -> bool:
    return len(columns) == 3 and len(columns[0]) > 0 and all(map(is_scalar, columns))


def _is_color(columns: Sequence[np.ndarray]) -> bool:
    return _three_numbers(columns) and all(fits(column, np.uint8) for column in columns)


def _is_normal(columns: Sequence[np.ndarray]) -> bool:
    if not _three_numbers(columns):
        return False
    lengths = np.hypot.reduce(_sample(columns), axis=1)
    # Tools write zeros or NaN where they could not estimate a normal.
    estimated = lengths[lengths > 0]
    return 2 * len(estimated) > len(lengths) and np.mean(np.abs(estimated - 1) < 0.02) > 0.98


def _intensity_leads(columns: Sequence[np.ndarray], scanner_style: bool) -> bool:
    """Of four columns that could each be a color channel, whether the first is the odd one out."""
    if not _is_color(columns[1:4]) or _is_normal(columns[3:6]):
        return False
    sample = _sample(columns[:4])
    varies = sample.std(axis=0) > 0
    if varies[1] and varies[2] and varies[0] != varies[3]:
        return not varies[0]
    if varies.all():
        # The channels of real colors rise and fall together.
        likeness = np.corrcoef(sample.T)
        lead = likeness[3, 1:3].mean() - likeness[0, 1:3].mean()
        if abs(lead) > max(0.1, 3 / np.sqrt(len(sample))):
            return lead > 0
    return scanner_style


def reads_back(names: Sequence[str], values: Sequence[np.ndarray], scanner_style: bool = False) -> bool:
    """Whether the rules for unnamed columns would give these columns their names again."""
    guessed = guessed_names(values[3:], scanner_style)
    return list(names) == [*AXES, *(guess or unnamed(index) for index, guess in enumerate(guessed, 3))]
