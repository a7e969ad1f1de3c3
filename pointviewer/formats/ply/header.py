"""The header of a PLY file: read, and written again with only the vertex element changed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from pointviewer.formats import roles
from pointviewer.formats.refusals import Refusal, excerpt
from pointviewer.formats.remarks import remarks_among, with_remarks
from pointviewer.formats.table import ByteOrder

_MAX_HEADER_BYTES = 1 << 20
_BYTE_ORDERS: dict[str, ByteOrder] = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_CLASSIC_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "float": "f4", "double": "f8",
}  # fmt: skip
STANDARD_TYPES = {np.dtype(code): name for name, code in _CLASSIC_TYPES.items()}
_TYPES = {name: dtype for dtype, name in STANDARD_TYPES.items()} | {
    dtype.name: dtype for dtype in (*STANDARD_TYPES, *map(np.dtype, ("i8", "u8", "f2")))
}


@dataclass
class Property:
    """One column of an element: a number, or a list of them."""

    name: str
    dtype: np.dtype
    length_type: np.dtype | None = None  # set for a list
    line: int = field(default=-1, compare=False)

    def declaration(self) -> str:
        types = [
            STANDARD_TYPES.get(dtype, dtype.name)
            for dtype in (self.length_type, self.dtype)
            if dtype is not None
        ]
        return " ".join(["property", *(["list"] if len(types) == 2 else []), *types, self.name])


@dataclass
class Element:
    """One table of a PLY file, such as its vertices or its faces."""

    name: str
    count: int
    line: int
    properties: list[Property] = field(default_factory=list)

    @property
    def has_lists(self) -> bool:
        return any(declared.length_type is not None for declared in self.properties)

    def record(self, byte_order: ByteOrder) -> np.dtype:
        """One row's type, for an element without lists."""
        return np.dtype(
            [(declared.name, declared.dtype.newbyteorder(byte_order)) for declared in self.properties]
        )


@dataclass
class Header:
    """What a PLY file says before its data."""

    lines: list[str]
    newline: str
    encoding: str
    elements: list[Element]
    # The rows of the other elements, exactly as they stood before and after the vertices.
    before: bytes = b""
    after: bytes = b""

    @property
    def is_text(self) -> bool:
        return self.encoding == "ascii"

    @property
    def byte_order(self) -> ByteOrder:
        return _BYTE_ORDERS[self.encoding]

    @property
    def vertices(self) -> Element:
        for element in self.elements:
            if element.name.lower() in ("vertex", "vertices"):
                return element
        # DALES, for one, calls its points "testing".
        for element in self.elements:
            if roles.axis_names(declared.name for declared in element.properties):
                return element
        raise Refusal("has no vertex element, nor another with x, y and z")

    @property
    def remarks(self) -> list[str]:
        return remarks_among(self.lines, "comment")

    @property
    def others(self) -> list[Element]:
        return [element for element in self.elements if element is not self.vertices]

    def rewritten(
        self, count: int, properties: list[Property], keep_others: bool, remarks: Sequence[str]
    ) -> bytes:
        """This header for other vertices. Comments, and every line that is still true, stay as they are."""
        vertices = self.vertices
        lines = [[line] for line in self.lines]
        for element in [] if keep_others else self.others:
            for at in (element.line, *(declared.line for declared in element.properties)):
                lines[at] = []
        if count != vertices.count:
            # A range image states its grid so.
            lines = [
                [] if "".join(own).startswith(("obj_info num_cols", "obj_info num_rows")) else own
                for own in lines
            ]
            lines[vertices.line] = [f"element {vertices.name} {count}"]
        old = {declared.name: declared for declared in vertices.properties}
        for declared in vertices.properties:
            lines[declared.line] = []
        at = vertices.line
        for declared in properties:
            at = max(at, old[declared.name].line) if declared.name in old else at
            lines[at].append(
                self.lines[old[declared.name].line]
                if old.get(declared.name) == declared
                else declared.declaration()
            )
        remarked = with_remarks((line for group in lines for line in group), "comment", remarks, "element")
        text = "".join(line + self.newline for line in remarked)
        return text.encode(errors="surrogateescape")


def new_header() -> Header:
    lines = ["ply", "format binary_little_endian 1.0", "element vertex 0", "end_header"]
    return Header(lines, "\n", "binary_little_endian", [Element("vertex", 0, 2)])


def read_header(stream: BinaryIO) -> Header:
    """Leaves the stream at the first byte of the data."""
    data = stream.read(_MAX_HEADER_BYTES)
    if not (first := re.match(rb"(?i)(?:\xef\xbb\xbf)?\s*ply[ \t]*(\r\n|\r|\n)", data)):
        raise Refusal('is not a PLY file: it does not start with "ply"')
    # Binary data may itself start with an LF, which must not be taken for the end of a CRLF.
    ending = rb"\r" if first[1] == b"\r" else rb"(?:\r\n|\n|\Z)"
    if not (end := re.search(rb"[\r\n][ \t]*end_header[ \t]*" + ending, data)):
        raise Refusal("is cut off: its header has no end_header line")
    stream.seek(end.end())
    lines = [line.decode(errors="surrogateescape") for line in data[: end.end()].splitlines()]
    header = Header(lines, first[1].decode(), "", [])
    for index, line in enumerate(lines):
        try:
            _declare(header, index, line.split())
        except (KeyError, IndexError, ValueError) as error:
            spelled = excerpt(line.encode(errors="surrogateescape"))
            raise Refusal(f"line {index + 1} of its header is not valid PLY: {spelled}") from error
    if not header.encoding:
        raise Refusal("its header has no format line")
    return header


def _declare(header: Header, index: int, words: list[str]) -> None:
    match words:
        case ["format", encoding, *_] if encoding in _BYTE_ORDERS:
            header.encoding = encoding
        case ["element", name, count] if count.isdecimal():
            header.elements.append(Element(name, int(count), index))
        case ["property", "list", length_type, dtype, name] if _TYPES[length_type].kind != "f":
            _add(header.elements[-1], Property(name, _TYPES[dtype], _TYPES[length_type], index))
        case ["property", dtype, first_word, *more]:
            _add(header.elements[-1], Property(" ".join([first_word, *more]), _TYPES[dtype], None, index))
        case ["format" | "element" | "property", *_]:
            raise ValueError


def _add(element: Element, new: Property) -> None:
    name = new.name.encode(errors="surrogateescape").decode(errors="replace")
    new.name = roles.unused_name(name, (declared.name for declared in element.properties))
    element.properties.append(new)
