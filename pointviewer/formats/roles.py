"""What a column means: by its name where it has one, and else by its values."""

import re
from collections.abc import Iterable, Sequence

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
    "colourred colourgreen colourblue",
    "rf gf bf",
    "ambientred ambientgreen ambientblue",
)
_NORMAL_NAMES = ("nx ny nz", "normalx normaly normalz", "nornormalx nornormaly nornormalz")
_LABEL_NAMES = (
    "scalarlabel label labels scalarlabels class scalarclass classification scalarclassification "
    "classid labelid semantic semanticlabel semanticclass semclass seg part category"
)
# These give way to a label file.
_FURTHER_LABEL_NAMES = (
    "objtag objecttag semantictag semantics semanticid semanticgt semanticseg semlabel sem segment "
    "scalarsemclass scalarsemantic scalarobjtag"
)
# What stands around the x, y and z, or the 0, 1 and 2, in the names of a vector's components.
_POSITION_STEM = re.compile(
    r"\d*(m|mm|cm|ft)?|[px]|field|.*(pos(?!e)|point|coord|loc|xyz|vert|world|global|cent[er]|utm|map|lidar).*"
)
_COLOR_STEM = re.compile(r"(rgba?|colou?rs?|col)(255)?")
_NORMAL_STEM = re.compile(r"(point|vertex)?(n|norm|normals?)")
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


def _components(names: Iterable[str], stem: re.Pattern[str], *markings: str) -> Triple | None:
    """Three names that differ in one mark only, such as "Points:0" to "Points:2", or "X1 (m)" to "Z1 (m)"."""
    known = _by_plain_name(names)
    for marks in markings:
        for name in reversed(known):
            for at in (match.start() for match in re.finditer(marks[0], name)):
                first, second, third = (known.get(name[:at] + mark + name[at + 1 :]) for mark in marks)
                rest = name[:at] + name[at + 1 :]
                is_other = stem is _POSITION_STEM and re.search("norm|col|rgb|vel|std|err|sigma", rest)
                if first and second and third and rest and stem.fullmatch(rest) and not is_other:
                    return first, second, third
    return None


def axis_names(names: Iterable[str]) -> Triple | None:
    known = _by_plain_name(names := list(names))
    x, y, z = (next((known[name] for name in axis.split() if name in known), None) for axis in _AXIS_NAMES)
    return (x, y, z) if x and y and z else _components(names, _POSITION_STEM, "xyz", "012", "123")


def color_names(names: Iterable[str]) -> Triple | None:
    return _first_triple(names := list(names), _COLOR_NAMES) or _components(names, _COLOR_STEM, "012", "rgb")


def normal_names(names: Iterable[str]) -> Triple | None:
    return _first_triple(names := list(names), _NORMAL_NAMES) or _components(
        names, _NORMAL_STEM, "xyz", "012"
    )


def label_names(names: Iterable[str], usual_only: bool = False) -> list[str]:
    """Those of `names` that announce labels, the likeliest first."""
    known = _by_plain_name(names)
    spellings = _LABEL_NAMES.split() + ([] if usual_only else _FURTHER_LABEL_NAMES.split())
    return [known[spelling] for spelling in spellings if spelling in known]


def instance_names(names: Iterable[str]) -> list[str]:
    """Those of `names` that announce object ids, the likeliest first."""
    known = _by_plain_name(names)
    # CloudCompare puts "scalar_" before the name of each field.
    spellings = (prefix + spelling for spelling in _INSTANCE_NAMES.split() for prefix in ("", "scalar"))
    return [known[spelling] for spelling in spellings if spelling in known]


def unused_name(name: str, taken: Iterable[str]) -> str:
    taken = set(taken)
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return name if name not in taken else next(free for free in numbered if free not in taken)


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
