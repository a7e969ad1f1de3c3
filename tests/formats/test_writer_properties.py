"""Seeded property tests of every encoding of PLY and PCD, and every point format of LAS and LAZ."""

import string
import tempfile
from pathlib import Path

import laspy
import numpy as np
import pytest
from formats.cloud_checks import assert_same_cloud, empty_source
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import pointviewer as pv
from pointviewer import formats

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=20)
REMARKS = st.lists(st.text(string.ascii_letters + string.punctuation + " ", max_size=20), max_size=3)
WHOLE_TYPES = ["i1", "u1", "i2", "u2", "i4", "u4"]


def whole_numbers(count):
    return arrays(st.sampled_from(WHOLE_TYPES), count)


def save_and_compare(path, data, labels):
    """Twice, since the first save changes the file that the second starts from."""
    cloud = pv.read(path)
    for _ in range(2):
        changes = data.draw(st.dictionaries(st.sampled_from(["zone", "tree"]), whole_numbers(len(cloud))))
        cloud.labels, remarks = data.draw(labels), data.draw(REMARKS)
        cloud.fields |= changes
        formats.save_labels(cloud, fields=list(changes), remarks=remarks)
        assert_same_cloud(found := pv.read(path), cloud)
        assert found.source.remarks == remarks
    return cloud


@pytest.mark.parametrize(
    "suffix, encoding",
    [
        *((".ply", encoding) for encoding in ("ascii", "binary_little_endian", "binary_big_endian")),
        *((".pcd", encoding) for encoding in ("ascii", "binary", "binary_compressed")),
    ],
)
@seeded
@given(data=st.data(), count=st.integers(1, 9))
def test_ply_and_pcd_give_back_what_they_were_given(suffix, encoding, data, count):
    field = arrays(st.sampled_from([*WHOLE_TYPES, "f4", "f8"]), st.sampled_from([(count,), (count, 2)]))
    cloud = pv.PointCloud(
        data.draw(arrays("f8", (count, 3), elements=st.floats(width=32))),
        data.draw(st.none() | arrays("u1", (count, 3))),
        data.draw(st.none() | whole_numbers(count)),
        data.draw(st.dictionaries(st.sampled_from(["depth", "höhe"]), field)),
    )
    with tempfile.TemporaryDirectory() as folder:
        cloud.source = empty_source(path := Path(folder, f"a{suffix}"), encoding)
        pv.write(path, cloud)
        assert_same_cloud(pv.read(path), cloud)
        save_and_compare(path, data, whole_numbers(count))
        assert encoding.encode() in path.read_bytes()


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize("point_format", range(11))
@settings(seeded, max_examples=4)
@given(data=st.data(), count=st.integers(1, 9), seed=st.integers(0, 999))
def test_las_gives_back_every_bit_of_every_point(suffix, point_format, data, count, seed):
    header = laspy.LasHeader(point_format=point_format)
    header.add_extra_dim(laspy.ExtraBytesParams("pair", "2u2"))
    header.add_extra_dim(laspy.ExtraBytesParams("depth", "i2", scales=[0.1], offsets=[5]))
    noise = bytearray(np.random.default_rng(seed).bytes(count * header.point_format.size))
    with tempfile.TemporaryDirectory() as folder:
        records = laspy.PackedPointRecord.from_buffer(noise, header.point_format)
        if suffix == ".laz" and point_format >= 9:
            records["scanner_channel"] = np.ones(count, np.uint8)
        laspy.LasData(header, records).write(path := Path(folder, f"a{suffix}"))
        original = laspy.read(path).points.array
        pv.write(copy := Path(folder, "copy.las"), pv.read(path))
        assert laspy.read(copy).points.array.tobytes() == original.tobytes()
        cloud = save_and_compare(path, data, arrays("i4", count, elements=st.integers(0, 31)))
        assert np.array_equal(laspy.read(path).classification, cloud.labels)
