import os
import subprocess
import sys
from pathlib import Path

import pytest
from manual import blocks

from pointviewer import paging
from pointviewer.cli.main import main


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets (parts/, scans/, files/) that POINTVIEWER_DATA names."""
    if not os.environ.get("POINTVIEWER_DATA"):
        pytest.skip("set POINTVIEWER_DATA to run on real data")
    return Path(os.environ["POINTVIEWER_DATA"])


@pytest.fixture
def cli(capsys):
    """Runs a command in this process; returns its exit status, standard output and standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(each) for each in arguments])
        return (stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(autouse=True)
def own_user_folder(tmp_path_factory, monkeypatch):
    """Keeps settings, journals and logs away from the real user's."""
    monkeypatch.setenv("POINTVIEWER_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(scope="session")
def plugin_site(tmp_path_factory):
    """The manual's example as pip installs it, beside plug-ins that are broken in several ways."""
    source, site = tmp_path_factory.mktemp("high_low"), tmp_path_factory.mktemp("site")
    page = Path(__file__).parents[1] / "docs" / "models.md"
    (source / "high_low.py").write_text(blocks(page, "python")[-1])
    (source / "pyproject.toml").write_text(blocks(page, "toml")[0])
    offline = ["--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", site, source], check=True)
    (broken := site / "broken-1.0.dist-info").mkdir()
    (broken / "METADATA").write_text("Name: broken\nVersion: 1.0\n")
    names = ("Absent", "Exits", "Nameless", "Fails", "Short", "Strange", "Unsure", "Meddles")
    entries = "".join(f"{name.lower()} = broken_plugins:{name}\n" for name in names)
    (broken / "entry_points.txt").write_text(f"[pointviewer.segmenters]\n{entries}")
    return site


@pytest.fixture
def plugins(plugin_site, monkeypatch):
    monkeypatch.syspath_prepend(plugin_site)


@pytest.fixture
def paged(monkeypatch):
    """Clouds of more than a thousand points are treated as those that do not fit into memory."""
    for name in ("limits", "IN_PYTHON", "IN_WINDOW", "IN_COMMANDS"):
        monkeypatch.setattr(paging, name, paging.Limits(1000, 64 << 20))
