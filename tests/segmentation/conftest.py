import pytest

import pointviewer as pv
from pointviewer.samples.airplane import airplane


@pytest.fixture(scope="session", params=["airplane-neighborhood", "airplane-pointnet"])
def model(request):
    return pv.load_model(request.param, "cpu")


@pytest.fixture
def plane():
    return airplane(2600)


@pytest.fixture
def fleet(tmp_path):
    """A folder of six labeled airplanes."""
    folder = tmp_path / "fleet"
    folder.mkdir()
    for seed in range(6):
        pv.write(folder / f"{seed}.pts", airplane(600, seed))
    return folder
