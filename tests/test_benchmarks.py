"""The scripts behind the manual's figures exist and import, and its tables are theirs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import run
from measure import Row

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("resources/models/*.md")]
SCORES = ROOT / "docs" / "scores.md"
BENCHMARKS = sorted(ROOT.glob("benchmarks/*.py"))


def named_scripts(page):
    """Each script, with the rest of its command."""
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    return re.findall(r"\b((?:benchmarks|scripts|recipes)/[\w/]+\.py)([^`#\n]*)", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_scripts_and_options_that_a_page_names_exist(page):
    for script, arguments in named_scripts(page):
        source = (ROOT / script).read_text(encoding="utf-8")
        assert all(option in source for option in re.findall(r"--[a-z-]+", arguments)), (script, arguments)


def test_every_section_of_the_scores_says_how_to_get_them():
    sections = SCORES.read_text(encoding="utf-8").split("\n## ")[1:]
    assert sections and [section.splitlines()[0] for section in sections if "```sh" not in section] == []


def test_the_scripts_import():
    scripts = {*BENCHMARKS, *(ROOT / script for script, _ in named_scripts(SCORES))}
    folders = sorted({str(script.parent) for script in scripts})
    program = f"import runpy, sys; sys.path += {folders}; [runpy.run_path(path) for path in sys.argv[1:]]"
    done = subprocess.run([sys.executable, "-c", program, *scripts], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_every_timed_benchmark_is_run_and_has_its_table():
    timed = {path.stem for path in BENCHMARKS if "\ndef run(" in path.read_text(encoding="utf-8")}
    tables = re.findall(r"^<!-- (\w+) -->$", run.PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(timed) == sorted(run.NAMES) == sorted(tables)


def test_a_new_table_replaces_the_old_one_and_nothing_else():
    page = "<!-- a -->\n| old |\n| older |\n\nText.\n\n<!-- b -->\n| other |\n"
    rows = [Row("Quick", 0.0364, "a peer", 1.254), Row("Large", 1234.5, unit="MB")]
    assert run.with_table(page, run.table("a", rows)) == (
        "<!-- a -->\n| Work | Ours | Beside | Ours / theirs |\n|---|---|---|---|\n"
        "| Quick | 36 ms | a peer, 1.25 s | 0.029 |\n| Large | 1,230 MB |  |  |\n"
        "\nText.\n\n<!-- b -->\n| other |\n"
    )
    with pytest.raises(SystemExit, match="<!-- c -->"):
        run.with_table(page, run.table("c", rows))
