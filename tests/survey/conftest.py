import shutil

import pytest
from survey.made_up import write_site

from pointviewer.survey.document import SiteDocument
from pointviewer.survey.solving import Aligner


@pytest.fixture(scope="session")
def solved_folder(tmp_path_factory):
    folder = write_site(tmp_path_factory.mktemp("solved") / "room")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POINTVIEWER_HOME", str(folder.parent / "home"))
        document = SiteDocument.open([folder])
        document.do("Align", Aligner().align(document.survey, descriptor="fpfh"))
        document.save()
    return folder


@pytest.fixture
def site(solved_folder, tmp_path):
    """A copy of four scans of a room, aligned and saved."""
    return SiteDocument.open([shutil.copytree(solved_folder, tmp_path / "room")])


@pytest.fixture
def raw(tmp_path):
    """The same scans as their files lie."""
    return SiteDocument.open([write_site(tmp_path / "raw")])
