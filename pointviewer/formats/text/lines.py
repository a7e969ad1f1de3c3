"""A text file as blocks of whole lines, whatever its line ends."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from pointviewer import paging
from pointviewer.formats.refusals import Refusal
from pointviewer.progress import Progress, silent

BLOCK_BYTES = 1 << 20
SPACE, LF, CR = b" \n\r"


@dataclass
class Lines:
    """A block of whole lines, with their numbers in the file."""

    data: bytes
    offsets: np.ndarray  # (n + 1,) int32: where each line starts, and where the last one ends
    first_number: int  # of its first line in the file, counted from 1

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def line(self, index: int | np.integer) -> bytes:
        return self.data[self.offsets[index] : self.offsets[index + 1]]

    def filled(self) -> np.ndarray:
        """(n,) bool: the lines that hold more than white space."""
        codes, starts = np.frombuffer(self.data, np.uint8), self.offsets[:-1]
        filled = codes[starts] > SPACE
        return filled if filled.all() else np.maximum.reduceat(codes, starts) > SPACE


def _line_offsets(data: bytes) -> np.ndarray:
    codes = np.frombuffer(data, np.uint8)
    ends = codes == LF
    if CR in data:
        ends[:-1] |= (codes[:-1] == CR) & ~ends[1:]
    ends[-1] = True
    return np.concatenate([[0], np.flatnonzero(ends) + 1], dtype=np.int32)


class LineReader:
    """Reads on from the stream's position, and leaves it just past the lines that it has handed out."""

    def __init__(
        self, stream: BinaryIO, lines_before: int = 0, progress: Progress = silent, stage: str = ""
    ) -> None:
        self.stream, self.lines_before, self.progress, self.stage = stream, lines_before, progress, stage
        self.size = os.fstat(stream.fileno()).st_size

    def blocks(self, count: int | None = None, what: str = "points") -> Iterator[Lines]:
        """All that is left, or else exactly `count` lines that are not blank, each one of `what`."""
        found = 0
        while found != count and (block := self._next_block()):
            if count is not None:
                filled = np.flatnonzero(block.filled())[: count - found]
                found += len(filled)
                if found == count:
                    offsets = block.offsets[: filled[-1] + 2]
                    self.stream.seek(int(offsets[-1]) - len(block.data), os.SEEK_CUR)
                    block = Lines(block.data[: offsets[-1]], offsets, block.first_number)
            self.lines_before += len(block)
            yield block
        if count is not None and found < count:
            raise Refusal(f"is cut off: it announces {count} {what}, but has {found}")

    def expect_end(self) -> None:
        for block in self.blocks():
            if (filled := np.flatnonzero(block.filled())).size:
                raise Refusal(
                    f"has more rows than its header announces, from line {block.first_number + filled[0]}"
                )

    def _next_block(self) -> Lines | None:
        self.progress(self.stage, self.stream.tell() / max(self.size, 1))
        paging.trim()
        data = self.stream.read(BLOCK_BYTES)
        if len(data) == BLOCK_BYTES:
            # A CR at the very end may be half of a CRLF.
            end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            if end == 0:
                raise Refusal(f"line {self.lines_before + 1} is longer than {BLOCK_BYTES} bytes")
            self.stream.seek(end - len(data), os.SEEK_CUR)
            data = data[:end]
        return Lines(data, _line_offsets(data), self.lines_before + 1) if data else None
