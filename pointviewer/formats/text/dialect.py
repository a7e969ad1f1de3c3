"""How a text file spells its rows: what parts the cells, and what marks the decimals."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

# What spreadsheets, R and C runtimes write where there is no number.
MISSING = (
    "NA", "N/A", "n/a", "null", "NULL", "1.#QNAN", "-1.#QNAN", "-1.#IND", "-nan(ind)",
    "#N/A", "#VALUE!", "#DIV/0!", "#REF!", "#NUM!", "#NAME?", "#NULL!",
)  # fmt: skip
COMMENT = r"^\s*(?:#|//|%)"
_COMMENT = re.compile(COMMENT)
# A row whose first cell is a spreadsheet's error, in any language, only looks like a comment.
ERROR_CELL_FIRST = r"^\s*#(?:N/A|NV|[^\s,;]+[!?])[\s,;|]+[-+#\d]"


@dataclass(frozen=True)
class Dialect:
    """How a text file spells its cells and numbers."""

    delimiter: str = " "  # a space stands for any run of spaces and tabs
    decimal: str = "."

    @cached_property
    def _number(self) -> re.Pattern[str]:
        point = re.escape(self.decimal)
        digits = rf"(?:\d+{point}?\d*|{point}\d+)(?:e[-+]?\d+)?"
        return re.compile(rf"[-+]?(?:{digits}|nan|inf|infinity)", re.IGNORECASE | re.ASCII)

    def is_number(self, cell: str) -> bool:
        return cell in MISSING or (len(cell) < 400 and self._number.fullmatch(cell) is not None)

    def value(self, cell: str) -> float:
        """NaN for whatever is no number."""
        return float(
            cell.replace(self.decimal, ".") if self.is_number(cell) and cell not in MISSING else "nan"
        )

    def cells(self, line: str) -> list[str]:
        if '"' not in line:
            if self.delimiter == " ":
                return line.split()
            cells = line.split(self.delimiter)
        else:
            line = line.replace("\t", " ").strip() if self.delimiter == " " else line.strip("\r\n")
            cells = next(
                csv.reader([line[: csv.field_size_limit()]], delimiter=self.delimiter, skipinitialspace=True)
            )
        return [cell.strip() for cell in cells]


# Where two explain a file equally well, the earlier one is taken.
DIALECTS = (
    *(Dialect(delimiter, decimal) for delimiter in ";\t|" for decimal in ".,"),
    Dialect(",", "."),
    Dialect(" ", "."),
    Dialect(" ", ","),
    Dialect(",", ","),  # with each number in quotes
)


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line)) and not re.match(ERROR_CELL_FIRST, line)


def sniff(lines: Sequence[str]) -> tuple[Dialect, int] | None:
    """The dialect under which most lines are rows of three or more numbers, and those rows' width."""
    text = "".join(lines)
    best, best_score = None, (0, 0)
    for dialect in DIALECTS:
        if dialect.delimiter not in text and dialect.delimiter != " ":
            continue
        widths: Counter[int] = Counter()
        words = 0
        for cells in map(dialect.cells, lines):
            numbers = sum(map(dialect.is_number, cells))
            if numbers >= 3:
                widths[len(cells)] += 1
                words += len(cells) - numbers - cells.count("")
        for width, rows in widths.most_common(1):
            if (rows, -words) > best_score:
                best, best_score = (dialect, width), (rows, -words)
        if best_score == (len(lines), 0):
            break
    return best
