"""PTX, Open3D's text formats, and the vertices of meshes."""

import numpy as np
import pytest
from formats.cloud_checks import assert_same_cloud

import pointviewer as pv
from pointviewer import formats

AXES = "0 0 0\n1 0 0\n0 1 0\n0 0 1\n"
PTX = (
    f"1\n2\n{AXES}1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n1 2 3 0.5 10 20 30\n0 0 0 0.5\n"
    f"2\n1\n{AXES}0 1 0 0\n-1 0 0 0\n0 0 1 0\n100 200 300 1\n1 0 0 0.25 1 2 3\n0 2 0 0.25 4 5 6\n"
)
CORNERS = [[0, 0, 0], [1.5, 0, 0], [0, 2, 0], [0, 0, 3]]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_ptx_scans_are_moved_by_their_poses(newline, tmp_path):
    (path := tmp_path / "a.ptx").write_text(PTX, newline=newline)
    cloud = pv.read(path)
    np.testing.assert_array_equal(cloud.points, [[1, 2, 3], [np.nan] * 3, [100, 201, 300], [98, 200, 300]])
    assert (cloud.fields["scan"].tolist(), cloud.colors[3].tolist()) == ([0, 0, 1, 1], [4, 5, 6])
    cloud.labels, cloud.instances = np.arange(4), [0, 0, 1, 1]
    formats.save_labels(cloud, fields=["instance"])
    assert_same_cloud(pv.read(path), cloud)


@pytest.mark.parametrize("text, cause", [(PTX[:-17], "cut off"), (PTX[:30], "cut off"), (PTX[2:], "line 1")])
def test_a_damaged_ptx_is_refused(text, cause, tmp_path):
    (tmp_path / "a.ptx").write_text(text)
    with pytest.raises(pv.PointViewerError, match=rf"a\.ptx: .*{cause}"):
        pv.read(tmp_path / "a.ptx")


def test_a_pts_keeps_which_scan_each_point_is_from(tmp_path):
    (tmp_path / "a.pts").write_text("1\n1 2 3\n2\n4 5 6\n7 8 9\n")
    pv.write(tmp_path / "b.ply", pv.read(tmp_path / "a.pts"))
    assert pv.read(tmp_path / "b.ply").fields["scan"].tolist() == [0, 1, 1]


def test_open3ds_text_formats(tmp_path):
    for suffix in (".xyzrgb", ".xyzn"):
        (tmp_path / f"a{suffix}").write_text("1 2 3 1 0 0\n4 5 6 0 1 0\n")
    assert pv.read(tmp_path / "a.xyzrgb").colors.tolist() == [[255, 0, 0], [0, 255, 0]]
    (tmp_path / "a.xyzn").write_text("1 2 3 0.1 0.2 0.3\n4 5 6 0 0 0\n")
    assert formats.normal_fields(cloud := pv.read(tmp_path / "a.xyzn")) and cloud.colors is None


@pytest.mark.parametrize(
    "name, text, color",
    [
        (
            "a.obj",
            "# made\no A\nv 0 0 0\nvn 0 0 1\nvt 0 1\nv  1.5 0 0 # tip\ng B\nv 0 2 0 1.0\nv\t0 0 3\nf 3 2 1",
            None,
        ),
        ("a.obj", "v 0 0 0 1 0 0.2\r\nv 1.5 0 0 0 0 0\r\nv 0 2 0\r\nv 0 0 3 1 1 1\r\n", [255, 0, 51]),
        ("a.off", "OFF4 1 0\n0 0 0\n1.5 0 0\n0 2 0\n0 0 3\n3 0 1 2\n", None),
        (
            "a.off",
            "COFF\n# made\n4 1 0\n\n0 0 0 9 8 7\n1.5 0 0 1 1 1\n# more\n0 2 0 1 1 1\n0 0 3 1 1 1\n3 0 1 2",
            [9, 8, 7],
        ),
    ],
)
def test_a_meshs_vertices_in_the_files_order(name, text, color, tmp_path):
    (path := tmp_path / name).write_bytes(text.encode())
    cloud = pv.read(path)
    assert (cloud.points.tolist(), None if cloud.colors is None else cloud.colors[0].tolist()) == (
        CORNERS,
        color,
    )
    cloud.labels = np.arange(4)
    assert formats.save_labels(cloud).name == "a.seg" and path.read_bytes() == text.encode()


@pytest.mark.parametrize("is_text", [False, True])
def test_an_stls_corners_count_once(is_text, tmp_path):
    faces = np.float32(CORNERS)[[[0, 1, 2], [0, 2, 3], [3, 1, 0]]]
    data = b"solid too".ljust(80) + (3).to_bytes(4, "little")
    data += b"".join(bytes(12) + face.tobytes() + bytes(2) for face in faces)
    if is_text:
        loops = ("".join(f"   vertex {x:e} {y:e} {z:e}\n" for x, y, z in face) for face in faces)
        facets = "".join(f" facet normal 0 0 1\n  outer loop\n{loop}  endloop\n endfacet\n" for loop in loops)
        data = f"solid a\n{facets}endsolid a\n".encode()
    (path := tmp_path / "a.stl").write_bytes(data)
    assert pv.read(path).points.tolist() == CORNERS
    path.write_bytes(data[:-40])
    with pytest.raises(pv.PointViewerError, match="cut off"):
        pv.read(path)


@pytest.mark.parametrize(
    "name, data",
    [
        ("a.ptx", PTX.encode()),
        ("a.obj", b"v 0 0 0 1 0 0.2\nv 1.5 0 0 0 0 0\nv 0 2 0\nf 1 2 3\n"),
        ("a.off", b"COFF\n2 1 0\n0 0 0 9 8 7\n1.5 0 0 1 1 1\n3 0 1 2\n"),
        ("a.stl", b"solid\nvertex 1 2 3\nvertex 4 5 6\nvertex 7 8 9\nendsolid\n"),
        ("b.stl", bytes(80) + b"\1\0\0\0" + np.arange(12, dtype="<f4").tobytes() + bytes(2)),
        ("a.bin", np.arange(200, dtype="<f4").tobytes()),
        ("points3D.txt", b"7 1.5 -2 3 10 20 30 0.7 1 2 3 4\n9 4 5 6 1 2 3 -1 1 2\n"),
        ("survey.csv", b"1,2.5,3.5,4,oak\n2,2.5,3.5,4\n3,2.5,3.5,4,old,oak\n"),
        ("wide.txt", "X\tY\tZ\r\n1.5\t2\t3\r\n4\t5\t6\r\n".encode("utf-16")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("error")
def test_damage_gives_a_cloud_or_one_line_that_names_the_file(name, data, tmp_path):
    path, random, refused = tmp_path / name, np.random.default_rng(0), 0
    pieces = [b"", b"\n", b" ", b",", b'"', b"-", b"#", b"\0", b"\xff", b"9999999999999", b"nan", b"inf"]
    for _ in range(200):
        at, piece = random.integers(len(data)), pieces[random.integers(len(pieces))]
        path.write_bytes(data[:at] + piece + data[at + random.choice([0, len(piece), 7, 999]) :])
        formats.is_cloud(path)
        try:
            pv.read(path)
        except pv.PointViewerError as refusal:
            assert name in str(refusal) and "\n" not in str(refusal)
            refused += 1
    assert refused > 20
