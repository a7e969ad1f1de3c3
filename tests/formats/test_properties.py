"""Seeded property tests: whatever is written reads back, and damage never crashes or hangs a reader."""

import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from formats.cloud_checks import assert_same_cloud, small_cloud
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import pointviewer as pv
from pointviewer import formats

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=30)
FIELD_TYPES = st.sampled_from(["i1", "u1", "i2", "u2", "i4", "u4", "f8"])


@st.composite
def clouds(draw, coordinates, labels):
    count = draw(st.integers(0, 12))
    names = draw(st.lists(st.sampled_from(["intensity", "nx", "time", "depth", "column_4"]), unique=True))
    return pv.PointCloud(
        draw(arrays("f8", (count, 3), elements=coordinates)),
        draw(st.none() | arrays("u1", (count, 3))),
        draw(st.none() | arrays("i8", count, elements=labels)),
        {name: draw(arrays(FIELD_TYPES, count)) for name in names},
    )


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".npy", ".pts", ".xyz", ".csv"])
@seeded
@given(data=st.data())
def test_round_trips_are_exact(suffix, data):
    # PCD takes float32 wherever that costs next to nothing.
    cloud = data.draw(clouds(st.floats(width=32 if suffix == ".pcd" else 64), st.integers(-(2**53), 2**53)))
    with tempfile.TemporaryDirectory() as folder:
        pv.write(path := Path(folder, f"a{suffix}"), cloud)
        assert_same_cloud(found := pv.read(path), cloud)
        found.labels = cloud.labels = data.draw(arrays("i4", len(cloud)))
        formats.save_labels(found)
        assert_same_cloud(pv.read(path), cloud)


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@seeded
@given(cloud=clouds(st.floats(-1e5, 1e5).map(lambda value: value + 4e6), st.integers(0, 255)))
def test_las_round_trips_keep_a_tenth_of_a_millimeter(suffix, cloud):
    cloud.fields.pop("intensity", None)
    with tempfile.TemporaryDirectory() as folder:
        pv.write(path := Path(folder, f"a{suffix}"), cloud)
        found = pv.read(path)
    np.testing.assert_allclose(found.points, cloud.points, rtol=0, atol=1e-4)
    np.testing.assert_array_equal(found.colors, cloud.colors)
    np.testing.assert_array_equal(found.labels, 0 if cloud.labels is None else cloud.labels)
    for name, values in cloud.fields.items():
        np.testing.assert_array_equal(found.fields[name], values)


def own_file(name, folder):
    cloud, path = small_cloud(12, colors=name != "a.bin", labels=False), folder / name
    if name == "text.ply":
        path.write_text(
            "ply\nformat ascii 1.0\nelement vertex 0\n"
            + "".join(f"property float {axis}\n" for axis in "xyz")
            + "end_header\n"
        )
        cloud.source = pv.read(path).source
    pv.write(path, cloud)
    return cloud, path


@pytest.mark.parametrize("name", ["a.ply", "text.ply", "a.pcd", "a.npy", "a.las", "a.laz"])
def test_a_file_cut_off_anywhere_is_refused_or_whole(name, tmp_path):
    cloud, path = own_file(name, tmp_path)
    data = path.read_bytes()
    # Text that is cut within its very last number looks like text without a final line end.
    end = data.rindex(b" ") + 2 if name == "text.ply" else len(data)
    for size in range(0, end, 3):
        path.write_bytes(data[:size])
        with suppress(pv.PointViewerError):
            np.testing.assert_array_equal(pv.read(path).points, cloud.points)


@pytest.mark.parametrize(
    "name", ["a.ply", "text.ply", "a.pts", "a.csv", "a.xyz", "a.pcd", "a.npy", "a.las", "a.laz"]
)
def test_damage_gives_a_cloud_or_one_line_that_names_the_file(name, tmp_path):
    _, path = own_file(name, tmp_path)
    data, random = path.read_bytes(), np.random.default_rng(0)
    pieces = [b"", b"\n", b"\r", b" ", b",", b'"', b"-", b"#", b"\0", b"\xff", b"9999999999999", b"nan", b"1"]
    refused = 0
    for _ in range(150):
        at, piece = random.integers(len(data)), pieces[random.integers(len(pieces))]
        path.write_bytes(data[:at] + piece + data[at + random.choice([0, len(piece), 7]) :])
        try:
            cloud = pv.read(path)
        except pv.PointViewerError as refusal:
            assert name in str(refusal) and "\n" not in str(refusal)
            refused += 1
        else:
            assert all(len(values) == len(cloud) for values in cloud.fields.values())
    assert refused > 20
