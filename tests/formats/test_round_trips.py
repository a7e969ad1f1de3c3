"""Seeded property tests of the writers of text, raw records, arrays and label files."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from formats.cloud_checks import assert_same_cloud, yard
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import pointviewer as pv
from pointviewer import formats

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)


@st.composite
def scenes(draw):
    """Clouds with enough shape that the rules for unnamed columns come into play."""
    count, seed = draw(st.integers(1, 300)), draw(st.integers(0, 99))
    cloud, random = yard(count, seed), np.random.default_rng(seed)
    kinds = [cloud.labels * 2, random.random(count), random.integers(0, 256, count), np.arange(count)]
    if draw(st.booleans()):
        cloud.points[:, 0] = np.arange(count)
    cloud.colors = cloud.colors if draw(st.booleans()) else None
    first = 4 if cloud.colors is None else 7
    names = [f"column_{first + index}" for index in range(draw(st.integers(0, 9)))]
    names += draw(st.lists(st.sampled_from(["intensity", "Höhe", "instance"]), unique=True))
    cloud.fields = {name: kinds[draw(st.integers(0, 3))] for name in names}
    cloud.labels = cloud.labels if draw(st.booleans()) else None
    return cloud


@pytest.mark.parametrize("suffix", [".pts", ".xyz", ".txt", ".csv", ".asc", ".npy"])
@seeded
@given(cloud=scenes(), seed=st.integers(0, 99))
def test_tables_read_back_through_write_save_and_write(suffix, cloud, seed):
    with tempfile.TemporaryDirectory() as folder:
        pv.write(path := Path(folder, f"a{suffix}"), cloud)
        assert_same_cloud(found := pv.read(path), cloud)
        found.labels, found.instances = np.random.default_rng(seed).integers(0, 999, (2, len(cloud)))
        formats.save_labels(found, fields=[found.instance_field])
        assert_same_cloud(again := pv.read(path), found)
        pv.write(copy := Path(folder, f"b{suffix}"), again)
        assert_same_cloud(pv.read(copy), found)


@pytest.mark.parametrize("name", ["a.bin", "a.pcd.bin"])
@settings(seeded, max_examples=150)
@given(
    count=st.integers(1, 400), seed=st.integers(0, 99), scale=st.sampled_from([0, 1, 255]), ids=st.booleans()
)
def test_scans_read_back(name, count, seed, scale, ids):
    cloud, random = yard(count, seed), np.random.default_rng(seed)
    cloud.colors, cloud.labels = None, cloud.labels if seed % 2 else None
    cloud.fields = {"intensity": (random.random(count) * scale).astype("f4")}
    cloud.fields |= {"ring": np.arange(count) % 32} if name == "a.pcd.bin" else {}
    cloud.instances = random.integers(1, 2**16 + seed * 99, count) if ids else None
    with tempfile.TemporaryDirectory() as folder:
        pv.write(Path(folder, name), cloud)
        assert_same_cloud(pv.read(Path(folder, name)), cloud)


@pytest.mark.parametrize(
    "cloud_name, label_name",
    [
        ("a.xyz", "a.seg"),
        ("a.xyz", "a.labels"),
        ("a.bin", "a.label"),
        ("a.bin", "a_lidarseg.bin"),
        ("coord.npy", "segment.npy"),
    ],
)
@seeded
@given(data=st.data())
def test_label_files_hold_their_whole_range(cloud_name, label_name, data):
    with tempfile.TemporaryDirectory() as folder:
        path, label_path, points = Path(folder, cloud_name), Path(folder, label_name), yard(60).points
        if cloud_name == "coord.npy":
            np.save(path, points)
            np.save(label_path, np.zeros(60, "i1"))
        else:
            pv.write(path, pv.PointCloud(points))
            label_path.write_bytes(
                {".label": bytes(240), ".bin": bytes(60)}.get(label_path.suffix, b"0\n" * 60)
            )
        cloud = pv.read(path)
        cloud.labels = data.draw(arrays("i8", 60, elements=st.integers(*formats.label_range(cloud))))
        assert formats.save_labels(cloud) == label_path
        np.testing.assert_array_equal(pv.read(path).labels, cloud.labels)
        np.testing.assert_array_equal(formats.read_label_file(label_path), cloud.labels)
