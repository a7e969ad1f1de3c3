"""Clouds in degrees and feet are shown and computed in meters, and saved in their own coordinates."""

import json
import subprocess
import sys

import laspy
import numpy as np
import pyproj
import pytest
from alignment.scans import small_pair
from formats.cloud_checks import small_cloud
from formats.las_files import FOOT, KINDS, stored, their_las, written

import pointviewer as pv
from pointviewer.alignment import apply
from pointviewer.alignment.pairs.pipeline import align_pairs
from pointviewer.alignment.units import common_factors, rescaled
from pointviewer.geometry.blocks import build_index
from pointviewer.geometry.meters import in_meters, meters_per_unit, units_of
from pointviewer.geometry.rigid import move
from pointviewer.samples.airplane import airplane

SOURCE, TARGET, TRUTH = small_pair()


def lengths(points):
    return np.linalg.norm(points - points[0], axis=1)


@pytest.mark.parametrize("kind", KINDS)
def test_the_view_is_in_meters(kind, tmp_path):
    points = small_cloud().points * 10
    cloud = stored(points, kind, tmp_path / "a.las")
    np.testing.assert_allclose(lengths(in_meters(cloud).points), lengths(points), atol=0.01)
    assert in_meters(metric := in_meters(cloud)) is metric
    index = build_index(cloud)
    np.testing.assert_allclose(lengths(index.positions), lengths(points[index.rows]), atol=0.01)
    gaps = (index.to_file(index.positions) - cloud.points[index.rows]) * index.scale
    assert np.abs(gaps).max() < 1e-4


@pytest.mark.parametrize(
    "keys, factors",
    [
        ({3072: 26995, 3076: 9003}, [FOOT] * 3),
        ({3072: 26910, 4096: 5103, 4099: 9002}, [1, 1, 0.3048]),
        ({3072: 26910, 4096: 6360}, [1, 1, FOOT]),
        ({3072: 32767, 3076: 9002, 4099: 9001}, [0.3048, 0.3048, 1]),
        ({3072: 32767}, [1, 1, 1]),
        ({2048: 4326}, [1, 1, 1]),  # stated, but these coordinates are no degrees
    ],
)
def test_geotiff_keys_give_the_units(keys, factors, tmp_path):
    las = their_las(version="1.2", point_format=1)
    directory = np.uint16([[1, 1, 0, len(keys)], *([key, 0, 1, value] for key, value in keys.items())])
    las.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", directory.tobytes()))
    assert meters_per_unit(pv.read(written(las, tmp_path / "a.las"))) == pytest.approx(factors, 1e-9)


@pytest.mark.parametrize(
    "header, order, height, unit",
    [
        ("latitude,longitude,altitude", [1, 0, 2], 0, "degree"),
        ("x,y,z", [0, 1, 2], 1, "degree"),
        ("", [1, 0, 2], 1, "degree"),
        ("x,y,z", [0, 1, 2], 0, None),
        ("X (ft),Y (ft),Z (ft)", [0, 1, 2], 1, "foot"),
    ],
)
def test_without_a_crs_names_and_values_decide(header, order, height, unit, tmp_path):
    points = small_cloud().points * (10, 10, height)
    np.savetxt(tmp_path / "a.csv", KINDS["degrees"][2](points)[:, order], "%.12f", ",", header=header)
    units = units_of(cloud := pv.read(tmp_path / "a.csv"))
    assert (units and units.horizontal) == unit
    if unit == "degree":
        np.testing.assert_allclose(lengths(in_meters(cloud).points), lengths(points), atol=0.01)


@pytest.mark.parametrize(
    "size, place", [((1, 1, 1), 0), ((0.01, 0.01, 1), 45), ((1e-4, 1e-4, 1), 45), ((0.1, 0.1, 30), 45)]
)
def test_small_shapes_and_poles_are_not_degrees(size, place):
    assert (
        units_of(pv.PointCloud(np.random.default_rng(0).random((500, 3)) * size * (2, 2, 1) + place)) is None
    )


@pytest.mark.parametrize(
    "source_kind, target_kind",
    [
        ("degrees", "degrees"),
        ("degrees", "feet"),
        ("heights in feet", "degrees"),
        ("feet", "meters"),
        ("unstated", "feet"),
    ],
)
def test_alignment_answers_in_the_files_coordinates(source_kind, target_kind, tmp_path):
    source = stored(SOURCE.points * 10, source_kind, tmp_path / "source.las")
    target = stored(TARGET.points * 10, target_kind, tmp_path / "target.las")
    wanted, factors = KINDS[target_kind][2](move(SOURCE.points, TRUTH) * 10), meters_per_unit(target)
    result = pv.align(source, target)
    rows = [0, len(source) // 3, len(source) // 2, -1]
    again = pv.align(source, target, start=result.transform)
    picked = align_pairs(source, target, source.points[rows], wanted[rows])
    for found in (result, again, picked):
        assert found.verdict == "aligned"
        assert np.abs((move(source.points, found.transform) - wanted) * factors).max() < 0.1
    unit = FOOT if target_kind == "feet" else 1
    gaps = (move(result.matches[:, 0], result.transform) - result.matches[:, 1]) * factors
    assert np.linalg.norm(gaps, axis=1).max() < result.settings.inlier_distance * unit * 1.01

    for cloud in (
        apply.moved(source, result.transform, target),
        apply.merged(source, target, result.transform),
    ):
        pv.write(tmp_path / "out.laz", cloud)
        theirs = laspy.read(tmp_path / "out.laz")
        assert theirs.header.parse_crs() == pyproj.CRS(KINDS[target_kind][0])
        assert np.abs((theirs.xyz[-len(source) :] - wanted) * factors).max() < 0.1
        assert (theirs.header.scales * factors > 2e-5).all() and (theirs.header.scales * factors < 2e-3).all()


def test_a_crs_makes_degrees_of_a_cloud_of_any_width(tmp_path):
    points = small_cloud().points + np.array([100, 0, 0])
    cloud = pv.read(written(their_las(points, 4326), tmp_path / "a.las"))
    assert meters_per_unit(cloud) == pytest.approx([111_000, 110_500, 1], 0.01)


def test_a_cloud_without_a_unit_lies_in_its_partners(tmp_path):
    stated = stored(SOURCE.points, "heights in feet", tmp_path / "a.las")
    copy = pv.PointCloud(stated.points)
    assert np.array_equal(*common_factors([stated, copy]))
    assert pv.align(copy, stated, start=np.eye(4)).transform[:3, :3] == pytest.approx(np.eye(3), abs=1e-3)


def test_normals_stay_normal_between_units(tmp_path):
    source, target = (stored(SOURCE.points, kind, tmp_path / f"{kind}.las") for kind in ("degrees", "feet"))
    source.fields |= {name: np.full(len(source), 3**-0.5) for name in ("nx", "ny", "nz")}
    moved = apply.moved(source, rescaled(np.eye(4), *1 / common_factors([target, source])[::-1]), target)
    assert [moved.fields[name][0] for name in ("nx", "ny", "nz")] == pytest.approx([3**-0.5] * 3)


def test_spread_and_part_models_see_the_shape_in_meters(tmp_path):
    plane = airplane()
    metric = pv.PointCloud(plane.points * 40)
    cloud = stored(metric.points, "degrees", tmp_path / "a.las")
    hints = {row: plane.labels[row] for row in range(0, len(plane), 25)}
    for predict in (pv.load_model().predict, lambda cloud: pv.spread(cloud, hints)):
        assert np.mean(predict(cloud).labels == predict(metric).labels) > 0.95
        assert np.array_equal(predict(cloud).confidence, predict(in_meters(cloud)).confidence)


@pytest.mark.parametrize("suffix", [".pcd", ".bin"])
def test_float32_never_rounds_degrees(suffix, tmp_path):
    cloud = pv.PointCloud(KINDS["degrees"][2](small_cloud().points * 10))
    if suffix == ".bin":
        with pytest.raises(pv.PointViewerError, match="float32"):
            pv.write(tmp_path / "a.bin", cloud)
    else:
        pv.write(tmp_path / "a.pcd", cloud)
        assert np.array_equal(pv.read(tmp_path / "a.pcd").points, cloud.points)


def test_info_shows_the_crs_and_units(tmp_path):
    stored(small_cloud().points, "heights in feet", path := tmp_path / "a.las")
    command = [sys.executable, "-m", "pointviewer", "info", path, "--json"]
    facts = json.loads(subprocess.check_output(command))
    assert "UTM zone 10N" in facts["crs"]
    assert (facts["unit"], facts["vertical_unit"]) == ("meter", "US survey foot")
