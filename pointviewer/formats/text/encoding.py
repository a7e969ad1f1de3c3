"""Text files in any encoding that spreadsheets and shells write, as the UTF-8 that the readers take."""

import codecs
import locale
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pointviewer.formats.refusals import Refusal

UTF8 = "utf_8"
_ENCODINGS = [UTF8, "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251", "cp932", "gb18030"]
_SAMPLE_BYTES = 1 << 16


def _encoding_of(sample: bytes) -> str:
    if sample.removeprefix(codecs.BOM_UTF8).isascii() and b"\0" not in sample[:200]:
        return UTF8
    from charset_normalizer import from_bytes

    if len(sample) == _SAMPLE_BYTES:
        sample = sample[: sample.rfind(b"\n") // 4 * 4 + 4] or sample  # not within a character
    match = from_bytes(sample, threshold=0.5, cp_isolation=[*_ENCODINGS, locale.getencoding()]).best()
    name = match.encoding if match else UTF8
    # With the byte order in its name, a codec passes the mark on as text, and so a save writes it back.
    return name + ("_le" if sample[0] == 0xFF else "_be") if name in ("utf_16", "utf_32") else name


def _recode(source: BinaryIO, target: BinaryIO, old: str, new: str) -> None:
    decoder = codecs.getincrementaldecoder(old)("surrogateescape")
    try:
        while data := source.read(_SAMPLE_BYTES):
            target.write(decoder.decode(data).encode(new, "surrogateescape"))
        target.write(decoder.decode(b"", final=True).encode(new, "surrogateescape"))
    except UnicodeError as error:
        raise Refusal(f"is cut off or damaged: it is not {old} text throughout") from error


@contextmanager
def as_utf8(path: Path) -> Iterator[tuple[BinaryIO, str]]:
    """The file's text as a stream of UTF-8, and the encoding that it has on the disk."""
    with path.open("rb") as stream:
        encoding = _encoding_of(stream.read(_SAMPLE_BYTES))
        stream.seek(0)
        if encoding == UTF8:
            yield stream, encoding
            return
        with tempfile.TemporaryFile() as copy:
            _recode(stream, copy, encoding, UTF8)
            copy.seek(0)
            yield copy, encoding


@contextmanager
def from_utf8(stream: BinaryIO, encoding: str) -> Iterator[BinaryIO]:
    """A stream that takes UTF-8, which reaches `stream` in `encoding`."""
    if encoding == UTF8:
        yield stream
        return
    with tempfile.TemporaryFile() as draft:
        yield draft
        draft.seek(0)
        _recode(draft, stream, UTF8, encoding)
