"""Remarks: PointViewer's own lines inside a file, kept where the format has room for comments."""

from collections.abc import Iterable, Sequence

from pointviewer.formats.refusals import Refusal

MAX_REMARKS, MAX_REMARK_LENGTH = 200, 240
_MARK = "PointViewer: "


def check_remarks(remarks: Sequence[str]) -> None:
    if len(remarks) > MAX_REMARKS:
        raise Refusal(f"takes at most {MAX_REMARKS} remarks, not {len(remarks)}")
    for remark in remarks:
        if len(remark) > MAX_REMARK_LENGTH or not (remark.isascii() and remark.isprintable()):
            raise Refusal(f"a remark is one line of at most {MAX_REMARK_LENGTH} ASCII characters")


def remarks_among(lines: Iterable[str], comment: str) -> list[str]:
    """The remarks in a header whose comments start with `comment`."""
    lead = f"{comment} {_MARK}"
    return [line.removeprefix(lead) for line in lines if line.startswith(lead)]


def with_remarks(lines: Iterable[str], comment: str, remarks: Sequence[str], above: str) -> list[str]:
    """The header with `remarks` in place of its old ones, above the first line that starts with `above`."""
    lead = f"{comment} {_MARK}"
    kept = [line for line in lines if not line.startswith(lead)]
    at = next(index for index, line in enumerate(kept) if line.lstrip().lower().startswith(above))
    return [*kept[:at], *(lead + remark for remark in remarks), *kept[at:]]
