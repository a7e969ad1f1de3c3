"""`read_blocks` gives the points of `read`, and for binary formats never holds them all."""

import tracemalloc

import numpy as np
import pytest
from formats.cloud_checks import empty_source, small_cloud, yard

import pointviewer as pv
from pointviewer import formats

STREAMED = [".ply", ".pcd", ".las", ".laz", ".bin"]


@pytest.mark.parametrize(
    "suffix, encoding",
    [
        *((suffix, None) for suffix in (*STREAMED, ".xyz", ".npy")),
        *((".ply", "ascii"), (".ply", "binary_big_endian"), (".pcd", "binary_compressed")),
    ],
)
def test_the_blocks_are_the_points_in_order(suffix, encoding, tmp_path):
    cloud, path = pv.PointCloud(yard(250).points), tmp_path / f"a{suffix}"
    cloud.source = encoding and empty_source(path, encoding)
    pv.write(path, cloud)
    blocks = list(formats.read_blocks(path, 100))
    assert [(block.shape, block.dtype) for block in blocks] == [((n, 3), "f8") for n in (100, 100, 50)]
    np.testing.assert_array_equal(np.concatenate(blocks), pv.read(path).points)


@pytest.mark.parametrize("suffix", STREAMED)
def test_binary_files_are_never_held_whole(suffix, tmp_path):
    cloud = pv.PointCloud(yard(400_000).points)
    pv.write(path := tmp_path / f"a{suffix}", cloud)
    tracemalloc.start()
    count = sum(map(len, formats.read_blocks(path, 1000, "float32,x,y,z,intensity" * (suffix == ".bin"))))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == len(cloud) and peak < cloud.points.nbytes / 4


def test_roles_and_elements_before_the_vertices_are_honored(tmp_path):
    np.float32([[9, 1, 2, 3], [9, 4, 5, 6]]).tofile(tmp_path / "a.bin")
    header = "ply\nformat binary_little_endian 1.0\nelement camera 2\nproperty float f\nelement vertex 2\n"
    header += "".join(f"property float {axis}\n" for axis in "zyx") + "end_header\n"
    (tmp_path / "a.ply").write_bytes(header.encode() + np.float32([9, 9, 3, 2, 1, 6, 5, 4]).tobytes())
    for name, columns in (("a.bin", "float32,field,x,y,z"), ("a.ply", None)):
        assert next(formats.read_blocks(tmp_path / name, 5, columns)).tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("suffix", STREAMED[:4])
def test_a_cut_off_file_is_refused_before_the_first_block(suffix, tmp_path):
    pv.write(path := tmp_path / f"a{suffix}", small_cloud())
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(pv.PointViewerError, match=rf"a\{suffix}: is cut off"):
        next(formats.read_blocks(path, 1))
