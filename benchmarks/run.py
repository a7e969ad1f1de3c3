"""Runs the benchmarks and prints a Markdown table: python benchmarks/run.py DATA [NAME ...]

DATA holds the public data sets (see CONTRIBUTING.md). Use a quiet machine.
"""

import importlib
import sys
from pathlib import Path

NAMES = (
    "starting",
    "reading",
    "window",
    "timeline",
    "segmenting",
    "scenes",
    "fitting",
    "spreading",
    "clicking",
    "aligning",
)


def main(data: Path, names: list[str]) -> None:
    print("| Work | Ours | Beside | Theirs | Ours / theirs |\n|---|---|---|---|---|")
    for name in names or NAMES:
        for row in importlib.import_module(name).run(data):
            figures = [f"{figure:.3g} {row.unit}" for figure in (row.ours, row.theirs)]
            ratio = f"{row.ours / row.theirs:.3g}" if row.theirs else ""
            print(f"| {row.work} | {figures[0]} | {row.beside} | {figures[1]} | {ratio} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(NAMES):
        raise SystemExit(f"{__doc__}\nNames: {', '.join(NAMES)}")
    main(Path(sys.argv[1]), sys.argv[2:])
