import os
from pathlib import Path

import pytest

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
