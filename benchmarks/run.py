"""Runs the timed benchmarks, and prints each one's table as docs/performance.md has it.

DATA holds the public data sets (see CONTRIBUTING.md). Use a quiet machine, and a display.
"""

import argparse
import importlib
import re
import subprocess
import sys
import time
from pathlib import Path

from measure import Row

NAMES = (
    "starting",
    "window",
    "drawing",
    "timeline",
    "reading",
    "segmenting",
    "parts",
    "scenes",
    "spreading",
    "clicking",
    "ground",
    "folders",
    "driving",
    "aligning",
    "streaming",
    "assisting",
    "large",
)
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def rounded(number: float, digits: int) -> str:
    return f"{float(f'{number:.{digits}g}'):,.10g}"


def figure(amount: float, unit: str) -> str:
    return f"{rounded(1000 * amount, 2)} ms" if unit == "s" and amount < 1 else f"{rounded(amount, 3)} {unit}"


def table(name: str, rows: list[Row]) -> str:
    """The first line, which Markdown hides, marks the table's place in the page."""
    lines = [f"<!-- {name} -->", "| Work | Ours | Beside | Ours / theirs |", "|---|---|---|---|"]
    for row in rows:
        beside = f"{row.beside}, {figure(row.theirs, row.unit)}" if row.beside else ""
        ratio = rounded(row.ours / row.theirs, 2) if row.theirs and row.unit != "%" else ""
        lines.append(f"| {row.work} | {figure(row.ours, row.unit)} | {beside} | {ratio} |")
    return "\n".join(lines) + "\n"


def with_table(page: str, new: str) -> str:
    mark = new.splitlines()[0]
    page, count = re.subn(rf"^{mark}\n(\|.*\n)*", lambda _: new, page, flags=re.MULTILINE)
    if count != 1:
        raise SystemExit(f"{PAGE}: needs one line {mark} where the table is to stand")
    return page


def run_one(name: str, data: Path, writes: bool) -> None:
    started = time.monotonic()
    new = table(name, importlib.import_module(name).run(data))
    print(new, flush=True)
    print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    if writes:
        PAGE.write_text(with_table(PAGE.read_text(encoding="utf-8"), new), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"only these of: {', '.join(NAMES)}")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/performance.md")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    if len(options.names) == 1:
        return run_one(options.names[0], options.data, options.write)
    # Each in a process of its own, so that none finds another's imports, caches or memory.
    failed = [
        name
        for name in options.names or NAMES
        if subprocess.call([sys.executable, __file__, options.data, name, *["--write"] * options.write])
    ]
    if failed:
        raise SystemExit(f"These failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
