"""The manual's examples run as they are printed, and its links, menus and keys exist."""

import json
import re
from collections import defaultdict
from itertools import chain
from pathlib import Path

import pytest
from manual import blocks, commands

from pointviewer.gui.shell.commands import MENUS, commands_in
from pointviewer.project.class_file import load_classes

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("resources/models/*.md")]


def test_the_examples_of_commands_and_python_run_in_order(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs" / "commands.md"
    assert len(commands(page)) > 5 and blocks(page, "python")
    for arguments in commands(page):
        status, _, message = cli(*arguments)
        assert status == 0, (arguments, message)
    exec("\n".join(blocks(page, "python")), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_options_exist(cli, page):
    for arguments in commands(page):
        usage = cli(*arguments[: 1 + (arguments[:1] in (["train"], ["evaluate"]))], "--help")[1]
        assert all(word in usage for word in arguments if word.startswith("--")), arguments


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def links(page):
    """Each as the file and the anchor in it."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_their_files_and_headings(page):
    for target, anchor in links(page):
        assert target.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target).lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], target


def test_every_page_and_picture_is_linked_to():
    linked = {target for page in PAGES for target, _ in links(page) if target != page}
    assert {*ROOT.glob("docs/**/*.md"), *ROOT.glob("docs/pictures/*")} <= linked


def menu_paths(entries, above):
    for entry in filter(None, entries):
        if isinstance(entry, tuple):
            yield f"{above} > {entry[0]}"
            yield from menu_paths(entry[1], f"{above} > {entry[0]}")
        else:
            yield f"{above} > {entry.text.rstrip('…')}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_menus_and_keys_are_the_windows(page):
    text, titles = " ".join(prose(page).split()), [title.lstrip("&") for title in MENUS]
    paths = [path for title, menu in MENUS.items() for path in menu_paths(menu, title.lstrip("&"))]
    for named in re.findall(rf"\b(?:{'|'.join(titles)}) > [\w> -]+", text):
        assert any(re.match(rf"{re.escape(path)}\b(?! >)", named) for path in paths), named
    keys = defaultdict(list)
    for command in commands_in([*chain(*MENUS.values())]):
        keys[command.text.rstrip("…")] += command.keys.split()
    for name, key in re.findall(rf"({'|'.join(map(re.escape, keys))}) \(((?:\w+\+)*[A-Z]\d*)\)", text):
        assert key in keys[name], name


def test_the_example_class_set_loads(tmp_path):
    (text,) = blocks(ROOT / "docs" / "stored.md", "json")
    (tmp_path / "classes.json").write_text(text)
    assert load_classes(tmp_path).get(3).name == json.loads(text)["classes"][0]["name"]
