"""The examples in a page of the manual."""

import re
import shlex


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("pointviewer ")]


def steps(page):
    """A walk-through's **inputs**, “words on the screen” and pictures in order, as (kind, text)."""
    text = " ".join(page.read_text(encoding="utf-8").partition("\n## Next")[0].split())
    found = re.finditer(r"\*\*(?P<do>.+?)\*\*|“(?P<see>.+?)”|/pictures/(?P<picture>.+?)\)", text)
    return [(match.lastgroup, match[match.lastgroup]) for match in found]
