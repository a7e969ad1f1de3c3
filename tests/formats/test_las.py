"""LAS and LAZ give back all that they held, and what is new in them is right by laspy and PDAL."""

import json
import shutil
import struct
import subprocess

import laspy
import numpy as np
import pye57
import pyproj
import pytest
from formats.cloud_checks import assert_same_cloud, small_cloud
from formats.las_files import MAP_ORIGIN, their_las, written
from laspy.vlrs.vlrlist import VLRList

import pointviewer as pv
from pointviewer import formats
from pointviewer.alignment import apply
from pointviewer.geometry.rigid import move, random_motion

both_suffixes = pytest.mark.parametrize("suffix", [".las", ".laz"])
MOTION = random_motion(np.random.default_rng(0), 5)


def with_extra(las, name, values, **description):
    las.add_extra_dim(laspy.ExtraBytesParams(name, values.dtype, **description))
    las[name] = values
    return las


def descriptors(path):
    (record,) = laspy.read(path).vlrs.get("ExtraBytesVlr")
    return {entry.format_name(): entry for entry in record.extra_bytes_structs}


def unusual_las(path):
    las = their_las(point_format=1, classification=np.arange(40) % 4)
    with_extra(las, "INTENSITY", np.arange(40.0), description="in ?C")
    las.vlrs.append(laspy.VLR("LASF_Spec", 0, "H?he", struct.pack("<B15sB15s", 3, b"low_veg", 0, b"")))
    las.evlrs = VLRList([laspy.VLR("some?ne", 1, "last", b"abc")])
    respellings = [(b"INTENSITY", b"intensity"), (b"in ?C", b"in \xb0C"), (b"H?he", b"H\xf6he")]
    data = bytearray(written(las, path, *respellings, (b"some?ne", b"some\xf6ne")).read_bytes())
    struct.pack_into("<II", data, 107, 40, 40)  # the legacy counts, which laspy leaves at 0
    path.write_bytes(data)
    return path


@both_suffixes
def test_saving_and_converting_change_no_byte_of_the_rest(suffix, tmp_path):
    original = (path := unusual_las(tmp_path / f"a{suffix}")).read_bytes()
    cloud = pv.read(path)
    assert cloud.fields["intensity_2"].tolist() == list(range(40))
    assert formats.class_names(cloud) == {3: "low_veg"} and formats.class_names(small_cloud()) == {}
    formats.save_labels(cloud)
    assert path.read_bytes() == original
    pv.write(copy := tmp_path / f"b{suffix}", cloud)
    data = copy.read_bytes()
    assert len(data) == len(original) and data[:375] == original[:375]
    assert all(text in data for text in (b"low_veg", b"H\xf6he", b"in \xb0C", b"some\xf6ne"))
    assert_same_cloud(pv.read(copy), cloud)


@both_suffixes
@pytest.mark.parametrize("version", ["1.3", "1.4"])
def test_the_waveform_pointer_follows_its_packets_or_is_cleared(version, suffix, tmp_path):
    las = their_las(version=version, point_format=4)
    las.header.global_encoding.waveform_data_packets_internal = True
    data = bytearray(written(las, path := tmp_path / f"a{suffix}").read_bytes())
    packets = struct.pack("<H16sHQ32s", 0, b"LASF_Spec", 65535, 5, b"") + b"waves"
    struct.pack_into("<Q", data, 227, len(data))
    if version == "1.4":
        struct.pack_into("<QI", data, 235, len(data), 1)
    path.write_bytes(data + packets)

    def pointed_at(path):
        at = laspy.read(path).header.start_of_waveform_data_packet_record
        return path.read_bytes()[at:] if at else None

    cloud = pv.read(path)
    cloud.fields["object"] = np.arange(40)
    formats.save_labels(cloud, fields=["object"], remarks=["one"])
    assert pointed_at(path) == packets
    notes = pv.write(copy := tmp_path / "b.las", cloud)
    assert pointed_at(copy) == (packets if version == "1.4" else None)
    assert bool(notes) != laspy.read(copy).header.global_encoding.waveform_data_packets_internal


@both_suffixes
def test_a_new_file_declares_true_ranges_and_counts_returns_from_one(suffix, tmp_path):
    cloud = small_cloud()
    cloud.fields = {"depth": np.r_[np.nan, np.arange(39) - 9.5], "zone": np.arange(40, dtype=np.int16) - 5}
    pv.write(path := tmp_path / f"a{suffix}", cloud)
    ranges = {name: (*entry.min, *entry.max) for name, entry in descriptors(path).items()}
    assert ranges == {"depth": (-9.5, 28.5), "zone": (-5, 34)}
    theirs = laspy.read(path)
    assert set(theirs.return_number) == set(theirs.number_of_returns) == {1}
    assert theirs.header.number_of_points_by_return[0] == 40
    assert np.array_equal(
        [theirs.header.mins, theirs.header.maxs], [cloud.points.min(0), cloud.points.max(0)]
    )


def test_no_data_outlives_new_and_wider_fields(tmp_path):
    las = with_extra(
        their_las(), "tree", np.int16([-99, *range(39)]), no_data=[-99], description="its number"
    )
    cloud = pv.read(path := written(las, tmp_path / "a.las"))
    cloud.fields |= {"tree": np.array([-99, *range(70_000, 70_039)]), "zone": np.arange(40)}
    pv.write(tmp_path / "b.las", cloud)
    formats.save_labels(cloud, fields=["tree", "zone"])
    for saved in (path, tmp_path / "b.las"):
        entry = descriptors(saved)["tree"]
        assert (*entry.no_data, *entry.min, entry.description) == (-99, 70_000, b"its number")


@both_suffixes
@pytest.mark.parametrize("classification, field", [(0, "label"), (1, "label"), (2, "classification")])
def test_labels_in_extra_bytes_count_where_the_classification_is_empty(
    classification, field, suffix, tmp_path
):
    las = with_extra(their_las(classification=classification), "label", np.arange(40, dtype=np.uint8))
    cloud = pv.read(path := written(las, tmp_path / f"a{suffix}"))
    assert cloud.source.label_field == field and formats.has_labels(path)
    cloud.labels[:] = 300 if field == "label" else 30
    formats.save_labels(cloud)
    assert np.array_equal(laspy.read(path)[field], cloud.labels)
    assert_same_cloud(pv.read(path), cloud)


def test_labels_past_31_get_a_newer_point_format(tmp_path):
    cloud = pv.read(written(their_las(crs="EPSG:2154", version="1.2", point_format=1), tmp_path / "a.las"))
    cloud.labels[:] = 64
    assert "point format is 6" in pv.write(tmp_path / "b.las", cloud)[0]
    theirs = laspy.read(tmp_path / "b.las")
    assert set(theirs.classification) == {64} and theirs.header.parse_crs().to_epsg() == 2154


@pytest.mark.parametrize("source_version", ["1.2", "1.4"])
@pytest.mark.parametrize("target_version, code", [("1.2", 32617), ("1.4", 32617), ("1.4", None)])
def test_a_moved_file_takes_the_targets_crs_and_keeps_its_scale(
    source_version, target_version, code, tmp_path
):
    source, target = (
        pv.read(written(their_las(None, crs, version, 6 if version == "1.4" else 1), tmp_path / name))
        for name, crs, version in (("a.las", 2154, source_version), ("b.las", code, target_version))
    )
    pv.write(tmp_path / "moved.laz", apply.moved(source, MOTION, target))
    theirs = laspy.read(tmp_path / "moved.laz")
    assert (crs.to_epsg() if (crs := theirs.header.parse_crs()) else None) == code
    assert theirs.header.scales.tolist() == [0.001] * 3
    np.testing.assert_allclose(theirs.xyz, move(source.points, MOTION), rtol=0, atol=0.00051)


def merged_file(folder, adjusted=(True, True)):
    fine = np.arange(40) * 1001
    first = their_las(crs=32617, version="1.2", point_format=3, red=fine, gps_time=1e8)
    second = their_las(point_format=7, red=fine[::-1], gps_time=2e8, classification=64, return_number=9)
    with_extra(second, "tree", np.arange(40, dtype=np.int16), no_data=[-99])
    for las, flag in zip((first, second), adjusted, strict=True):
        las.header.global_encoding.gps_time_type = laspy.header.GpsTimeType(flag)
    target, source = pv.read(written(first, folder / "a.las")), pv.read(written(second, folder / "b.las"))
    shift = np.eye(4)
    shift[:3, 3] = np.pi
    pv.write(folder / "merged.laz", apply.merged(source, target, shift))
    return folder / "merged.laz"


def test_a_merged_file_keeps_crs_color_time_and_extra_bytes(tmp_path):
    theirs = laspy.read(path := merged_file(tmp_path))
    header = theirs.header
    assert (header.parse_crs().to_epsg(), header.global_encoding.gps_time_type) == (32617, 1)
    assert header.scales.tolist() == [0.001] * 3
    assert theirs.red.tolist() == [1001 * step for step in (*range(40), *range(39, -1, -1))]
    assert theirs.tree.tolist() == [-99] * 40 + list(range(40)) and descriptors(path)["tree"].no_data == -99
    assert (theirs.classification[-1], theirs.return_number[-1], theirs.gps_time[-1]) == (64, 9, 2e8)


def test_two_kinds_of_gps_time_stay_apart(tmp_path):
    theirs = laspy.read(merged_file(tmp_path, (True, False)))
    assert (set(theirs.gps_time), set(theirs.gps_week_time)) == ({1e8, 0}, {0, 2e8})


@pytest.mark.parametrize("stated", ["EPSG:32617", pyproj.CRS(32617).to_wkt("WKT1_GDAL")])
def test_the_crs_of_an_e57_goes_into_las(stated, tmp_path, monkeypatch):
    node = pye57.libe57.StringNode
    # pye57 always writes an empty coordinateMetadata, as its only empty string.
    monkeypatch.setattr(pye57.libe57, "StringNode", lambda file, text: node(file, text or stated))
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        monkeypatch.undo()
        file.write_scan_raw({f"cartesian{axis}": np.arange(3.0) for axis in "XYZ"})
    cloud = pv.read(tmp_path / "a.e57")
    pv.write(tmp_path / "a.las", cloud)
    assert laspy.read(tmp_path / "a.las").header.parse_crs().to_epsg() == 32617
    assert "coordinate reference system" in pv.write(tmp_path / "a.ply", cloud)[0]


@pytest.mark.skipif(not shutil.which("pdal"), reason="needs PDAL")
@pytest.mark.parametrize("name", ["new.las", "new.laz", "saved.las", "saved.laz", "merged.laz"])
def test_pdal_reads_what_we_write(name, tmp_path):
    path, cloud = tmp_path / name, small_cloud()
    if name.startswith("new"):
        cloud.points, cloud.fields["tree"] = cloud.points + MAP_ORIGIN, np.arange(40, dtype=np.int16) - 5
        formats.write(path, cloud, remarks=["one"])
    elif name.startswith("saved"):
        las = their_las(crs=32617)
        las.evlrs = VLRList([las.vlrs.pop()])
        saved = pv.read(written(las, path))
        saved.labels, saved.fields["tree"] = cloud.labels, np.arange(40) - 5
        formats.save_labels(saved, fields=["tree"], remarks=["x" * 240] * 200)
    else:
        merged_file(tmp_path)
    cloud = pv.read(path)
    run = subprocess.run(
        ["pdal", "translate", path, tmp_path / "theirs.csv"], capture_output=True, check=True
    )
    assert not run.stderr
    theirs = np.genfromtxt(tmp_path / "theirs.csv", delimiter=",", names=True)
    np.testing.assert_allclose(np.c_[theirs["X"], theirs["Y"], theirs["Z"]], cloud.points, rtol=0, atol=1e-3)
    np.testing.assert_array_equal(theirs["Classification"], cloud.labels)
    np.testing.assert_array_equal(theirs["tree"], cloud.fields["tree"])
    assert theirs["ReturnNumber"].min() == 1
    metadata = json.loads(subprocess.check_output(["pdal", "info", "--metadata", path]))["metadata"]
    assert ("UTM zone 17N" in metadata["comp_spatialreference"]) != name.startswith("new")


def test_waveforms_that_compressing_would_garble_are_refused(tmp_path):
    las = their_las(point_format=9, scanner_channel=np.arange(40) % 2)
    cloud = pv.read(path := written(las, tmp_path / "a.laz"))
    for save in (lambda: formats.save_labels(cloud), lambda: pv.write(path, cloud)):
        with pytest.raises(pv.PointViewerError, match=r"write \.las instead"):
            save()
