"""The manual's examples run as they are printed, and its links lead somewhere."""

import json
import re
from pathlib import Path

import pytest
from manual import blocks, commands

from pointviewer.project.class_file import load_classes

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("resources/models/*.md")]


def test_the_examples_of_commands_and_python_run_in_order(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs" / "commands.md"
    assert len(commands(page)) > 5 and blocks(page, "python")
    for arguments in commands(page):
        status, _, message = cli(*arguments)
        assert status == 0, (arguments, message)
    exec("\n".join(blocks(page, "python")), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_options_and_links_exist(cli, page):
    for arguments in commands(page):
        usage = cli(*arguments[: 1 + (arguments[:1] in (["train"], ["evaluate"]))], "--help")[1]
        assert all(word in usage for word in arguments if word.startswith("--")), arguments
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists(), link


def test_the_example_class_set_loads(tmp_path):
    (text,) = blocks(ROOT / "docs" / "stored.md", "json")
    (tmp_path / "classes.json").write_text(text)
    assert load_classes(tmp_path).get(3).name == json.loads(text)["classes"][0]["name"]
