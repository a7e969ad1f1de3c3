"""Stations that files state, and buildings scanned without any."""

import numpy as np
import pytest
from alignment import buildings

import pointviewer as pv
from pointviewer.alignment import apply
from pointviewer.alignment.pairs.options import Options
from pointviewer.alignment.sites import files
from pointviewer.alignment.surface import Surface
from pointviewer.geometry.rigid import compose, move
from pointviewer.progress import silent
from pointviewer.project.project import Project

RANDOM = np.random.default_rng(0)
POINTS = buildings.corridor(RANDOM).scan(1, RANDOM, 1.5)[0]
PLACES = np.array([[40.0, -7, 3], [-20, 5, 1]])


def station_of(cloud):
    surface = Options().prepare(cloud, cloud, silent)[0]
    return move(surface.station.place[None], surface.to_file)[0]


def write_ptx(path, registered=False):
    with path.open("w") as stream:
        for place in PLACES:
            shift, points = (np.zeros(3), POINTS + place) if registered else (place, POINTS)
            axes = "1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0"
            header = f"{len(POINTS)}\n1\n{' '.join(map(str, place))}\n{axes}\n{' '.join(map(str, shift))} 1"
            np.savetxt(stream, points, "%.3f", header=header, comments="")


def write_e57(path):
    with pytest.importorskip("pye57").E57(str(path), "w") as file:
        for place in PLACES:
            columns = {
                f"cartesian{axis}": values.copy() for axis, values in zip("XYZ", POINTS.T, strict=True)
            }
            file.write_scan_raw(columns, rotation=np.array([1.0, 0, 0, 0]), translation=place)


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.e57", write_e57), ("a.ptx", write_ptx), ("b.ptx", lambda path: write_ptx(path, registered=True))],
)
def test_each_scan_of_a_file_has_the_station_that_it_states(name, write, tmp_path):
    write(tmp_path / name)
    for scan, place in zip(files.scans_in(Project(tmp_path), [tmp_path / name]), PLACES, strict=True):
        assert station_of(scan.read().cloud) == pytest.approx(place, abs=1e-6)


def test_a_pcds_viewpoint_moves_with_it_and_is_not_believed_where_the_points_belie_it(tmp_path):
    path = tmp_path / "a.pcd"
    pv.write(path, pv.PointCloud(POINTS + PLACES[0]))
    path.write_bytes(path.read_bytes().replace(b"VIEWPOINT 0 0 0", b"VIEWPOINT 40 -7 3"))
    cloud = pv.read(path)
    assert station_of(apply.moved(cloud, compose(np.eye(3), PLACES[1]))) == pytest.approx(PLACES.sum(axis=0))
    cloud.points[:, 2] += 30
    assert station_of(cloud) == pytest.approx(PLACES[0] + [0, 0, 30], abs=0.5)


@pytest.mark.parametrize(
    ("kind", "way", "seed"),
    [
        (buildings.corridor, "wedge", 108),
        (buildings.corridor, "wedge", 38),
        (buildings.corridor, "mobile", 10),
    ],
)
def test_without_stations_a_wrong_bay_or_end_is_not_called_aligned(kind, way, seed, monkeypatch):
    monkeypatch.setattr(Surface, "station", None)
    source, target, truth = buildings.without_stations(kind, way, np.random.default_rng(seed))
    result = pv.align(source, target)
    assert result.verdict != "aligned" or buildings.mean_error(result.transform, truth, source) < 0.1
