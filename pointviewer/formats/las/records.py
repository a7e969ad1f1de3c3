"""The records of a LAS file that PointViewer understands: its CRS, its class names, and remarks."""

import struct
from collections.abc import Sequence

from pointviewer.crs import Crs
from pointviewer.formats.las.container import WKT, Container, Key

_REMARKS: Key = (b"PointViewer", 1)
_ERASED: Key = (b"PointViewer", 2)
_CLASS_LOOKUP: Key = (b"LASF_Spec", 0)
_LOOKUP_ENTRY = struct.Struct("<B15s")
_PROJECTION = b"LASF_Projection"
_WKT_RECORDS: tuple[Key, ...] = ((_PROJECTION, 2112), (b"liblas", 2112))
_GEOTIFF_RECORDS: tuple[Key, ...] = tuple((_PROJECTION, number) for number in (34735, 34736, 34737))


def _text(data: bytes | None) -> str:
    return (data or b"").partition(b"\0")[0].decode(errors="replace")


def remarks_in(container: Container) -> list[str]:
    return _text(container.find(_REMARKS)).splitlines()


def put_remarks(container: Container, remarks: Sequence[str]) -> None:
    container.remove(*_REMARKS)
    if remarks:
        container.put(_REMARKS, "".join(f"{remark}\n" for remark in remarks).encode(), b"Remarks")


def was_erased(container: Container) -> bool:
    return container.find(_ERASED) is not None


def put_erased(container: Container, erased: bool) -> None:
    """Says that the classification holds the labels, although it is blank and extra bytes are named so."""
    container.remove(*_ERASED)
    if erased:
        container.put(_ERASED, b"classification", b"Label field")


def class_names_in(container: Container) -> dict[int, str]:
    lookup = container.find(_CLASS_LOOKUP) or b""
    entries = _LOOKUP_ENTRY.iter_unpack(lookup[: len(lookup) - len(lookup) % _LOOKUP_ENTRY.size])
    return {value: name for value, data in entries if (name := _text(data).strip())}


def put_class_names(container: Container, names: dict[int, str]) -> None:
    """A name has room for 15 bytes."""
    cut = {value: name.encode()[:15].decode(errors="ignore").encode() for value, name in names.items()}
    entries = [_LOOKUP_ENTRY.pack(*entry) for entry in sorted(cut.items())]
    container.put(_CLASS_LOOKUP, b"".join(entries).ljust(256 * _LOOKUP_ENTRY.size, b"\0"), b"Classification")


def crs_in(container: Container) -> Crs | None:
    keys, numbers, texts = (container.find(key) or b"" for key in _GEOTIFF_RECORDS)
    wkt = _text(container.find(_WKT_RECORDS[0]) or container.find(_WKT_RECORDS[1])).strip("' \n")
    # A directory of its 8-byte head alone has no keys.
    return Crs(wkt, (keys, numbers, texts)) if wkt or len(keys) > 8 else None


def put_crs(container: Container, crs: Crs | None, format_id: int) -> None:
    """State `crs` in place of any other. Point formats from 6 on take WKT only, and WKT needs LAS 1.4."""
    header, takes_geotiff = container.header, format_id < 6
    if crs == crs_in(container) and (takes_geotiff or header["encoding"] & WKT):
        return
    container.remove(_PROJECTION)
    container.remove(*_WKT_RECORDS[1])
    as_wkt = crs is not None and not (takes_geotiff and crs.geotiff[0] and not crs.text) and bool(crs.wkt)
    if crs and as_wkt:
        container.put(_WKT_RECORDS[0], crs.wkt.encode() + b"\0", b"OGC coordinate system WKT")
        header["minor"] = max(int(header["minor"]), 4)
    elif crs:
        for key, data in zip(_GEOTIFF_RECORDS, crs.geotiff, strict=True):
            if data:
                container.put(key, data, b"GeoTIFF")
    header["encoding"] = int(header["encoding"]) & ~WKT | (WKT if as_wkt or not takes_geotiff else 0)
