"""LZF a piece at a time. The library holds the GIL, for seconds if it is given a large cloud at once."""

from collections.abc import Iterator

import lzf

from pointviewer.formats.refusals import Refusal

PIECE_BYTES = 1 << 17
MAX_SHRINKAGE = 88  # a reference of 3 bytes stands for at most 264
_LONGEST_LITERAL = 32
_WINDOW_BYTES = 1 << 13  # how far back a reference reaches


def compress(data: bytes) -> bytes:
    """References only point backwards, so pieces that were compressed apart join into one valid block."""
    return lzf.compress(data, len(data) * 17 // 16 + 64)


def _token_start_after(packed: bytes | memoryview, at: int) -> int:
    """A token starts in any 33 bytes in a row, so where the walks from all of them meet, one starts too."""
    walks = set(range(at, at + _LONGEST_LITERAL + 1))
    while len(walks) > 1 and (first := min(walks)) < len(packed):
        walks.remove(first)
        control = packed[first]
        walks.add(first + (control + 2 if control < _LONGEST_LITERAL else 3 if control >> 5 == 7 else 2))
    return min(*walks, len(packed))


def _as_literals(data: bytes) -> bytes:
    runs = (data[at : at + _LONGEST_LITERAL] for at in range(0, len(data), _LONGEST_LITERAL))
    return b"".join(bytes([len(run) - 1]) + run for run in runs)


def decompress(packed: bytes | memoryview, size: int) -> Iterator[bytes]:
    """The `size` bytes that one block holds. Each piece is given the end of the last one to refer back to."""
    start, window = 0, b""
    while start < len(packed):
        end = _token_start_after(packed, start + PIECE_BYTES)
        room = len(window) + min(size, (end - start) * MAX_SHRINKAGE)
        try:
            data = lzf.decompress(_as_literals(window) + packed[start:end], room) if size else None
        except ValueError:
            data = None
        if data is None:
            raise Refusal("its compressed data is damaged")
        yield data[len(window) :]
        start, size, window = end, size - (len(data) - len(window)), data[-_WINDOW_BYTES:]
    if size:
        raise Refusal("its compressed data holds fewer points than it announces")
