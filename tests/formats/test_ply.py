"""PLY files built byte by byte here, so that they do not depend on our writer."""

import struct
from dataclasses import replace

import numpy as np
import pytest
from formats.cloud_checks import assert_same_cloud

import pointviewer as pv
from pointviewer import formats

ORDERS = {"ascii": None, "binary_little_endian": "<", "binary_big_endian": ">"}
XYZ = "property float x\nproperty float y\nproperty float z\n"
every_encoding = pytest.mark.parametrize("encoding", ORDERS)


def ply_bytes(encoding, header, rows):
    """Each row is (struct codes, *values)."""
    text = f"ply\nformat {encoding} 1.0\n{header}end_header\n".encode()
    if encoding == "ascii":
        return text + "".join(" ".join(map(str, row[1:])) + "\n" for row in rows).encode()
    return text + b"".join(struct.pack(ORDERS[encoding] + row[0], *row[1:]) for row in rows)


def mesh(encoding, label_type="uchar", code="B", labels=(1, 2, 3)):
    header = (
        "comment made by hand é\nelement camera 1\nproperty float32 zoom\nelement vertex 3\n"
        f"{XYZ}comment among the properties\nproperty {label_type} class\nproperty int16 s\n"
        "element face 2\nproperty list uchar int vertex_indices\nobj_info last\n"
    )
    vertices = [(f"fff{code}h", 0.5 * index, 1.0, -2.0, label, -7) for index, label in enumerate(labels)]
    return ply_bytes(encoding, header, [("f", 2.5), *vertices, ("B3i", 3, 0, 1, 2), ("B4i", 4, 0, 1, 2, 0)])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.ply"


@every_encoding
@pytest.mark.parametrize("label, label_type, code", [(200, "uchar", "B"), (-300, "int", "i")])
def test_saving_changes_only_the_labels_and_widens_their_type(encoding, label, label_type, code, path):
    path.write_bytes(mesh(encoding))
    cloud = pv.read(path)
    cloud.labels[1] = label
    formats.save_labels(cloud)
    assert path.read_bytes() == mesh(encoding, label_type, code, (1, label, 3))


@every_encoding
def test_faces_follow_a_moved_cloud_but_not_a_shortened_one(encoding, path, tmp_path):
    path.write_bytes(mesh(encoding))
    cloud = pv.read(path)
    path.unlink()
    moved = replace(cloud, points=cloud.points + np.array([627279.376, 4841945.628, 0]))
    assert pv.write(path, moved) == []
    assert_same_cloud(pv.read(path), moved)
    assert b"property double x" in path.read_bytes()
    assert path.read_bytes()[-18:] == mesh(encoding)[-18:]
    short = replace(cloud, points=cloud.points[:2], labels=cloud.labels[:2], fields={})
    assert "2 face rows" in pv.write(path, short)[0]
    assert_same_cloud(pv.read(path), short)
    assert "2 face rows" in pv.write(tmp_path / "a.pcd", cloud)[0]


@every_encoding
def test_a_file_that_is_cut_off_within_its_faces_is_refused(encoding, path):
    path.write_bytes(mesh(encoding)[:-4])
    with pytest.raises(pv.PointViewerError, match=r"a\.ply: is cut off"):
        pv.read(path)


@every_encoding
def test_points_beyond_the_count_are_not_passed_over(encoding, path):
    path.write_bytes(ply_bytes(encoding, f"element vertex 1\n{XYZ}", [("fff", 1.1, 2.1, 3.1)] * 2))
    with pytest.raises(pv.PointViewerError, match="than its header announces"):
        pv.read(path)


@every_encoding
def test_vertex_lists_survive_a_new_label_field(encoding, path):
    header = f"element vertex 2\n{XYZ}property list uchar int views\nproperty list uchar float uv\n"
    rows = [("fffB1iB2f", 1, 2, 3, 1, 7, 2, 0.5, 0.25), ("fffB2iB2f", 4, 5, 6, 2, 8, 9, 2, 1.0, 0.0)]
    path.write_bytes(ply_bytes(encoding, header, rows))
    cloud = pv.read(path)
    cloud.labels = np.array([5, 6])
    formats.save_labels(cloud)
    back = pv.read(path)
    assert (back.source.label_field, back.labels.tolist()) == ("scalar_Label", [5, 6])
    assert [each.tolist() for each in back.fields["views"]] == [[7], [8, 9]]
    assert back.fields["uv"].tolist() == [[0.5, 0.25], [1, 0]]
    with pytest.raises(formats.FieldsNotHeld, match="views"):
        pv.write(path.with_suffix(".csv"), back)


@pytest.mark.parametrize(
    "kind, code, stored",
    [
        ("ushort", "H", (65535, 32900, 3)),
        ("ushort", "H", (65280, 32768, 0)),
        ("ushort", "H", (255, 128, 0)),
        ("float", "f", (1, 0.5, 0.001)),
        ("double", "d", (255, 128, 0)),
    ],
)
def test_colors_are_shown_in_8_bits_and_saved_in_their_own(kind, code, stored, path):
    header = f"element vertex 1\n{XYZ}" + "".join(f"property {kind} {name}\n" for name in "rgb")
    original = ply_bytes("binary_little_endian", header, [("fff" + code * 3, 1, 2, 3, *stored)])
    path.write_bytes(original)
    cloud = pv.read(path)
    assert cloud.colors.tolist() == [[255, 128, 0]]
    pv.write(path, cloud)
    assert path.read_bytes() == original
    cloud.colors[0] = 9, 8, 7
    pv.write(path, cloud)
    assert pv.read(path).colors.tolist() == [[9, 8, 7]]


@every_encoding
def test_nan_in_a_label_field_is_unlabeled_and_stays_nan(encoding, path):
    path.write_bytes(mesh(encoding, "float", "f", (1, float("nan"), 3)))
    cloud = pv.read(path)
    assert cloud.labels.tolist() == [1, 0, 3]
    cloud.labels[0] = 2
    formats.save_labels(cloud)
    assert path.read_bytes() == mesh(encoding, "float", "f", (2, float("nan"), 3))


def test_fractions_are_no_labels_and_another_field_can_be_chosen(path):
    path.write_bytes(mesh("ascii", "float", "f", (0.5, 1, 2)))
    cloud = pv.read(path)
    assert (cloud.labels, formats.label_candidates(cloud)) == (None, ["s"])
    assert pv.read(path, label_field="s").labels.tolist() == [-7] * 3
    for name in ("class", "missing"):
        with pytest.raises(pv.PointViewerError, match=name):
            pv.read(path, label_field=name)


def test_text_keeps_digits_beyond_its_declared_type(path):
    path.write_bytes(
        ply_bytes("ascii", f"element vertex 1\n{XYZ}", [("", "627279.376", "4841945.6280", "1")])
    )
    cloud = pv.read(path)
    assert cloud.points.tolist() == [[627279.376, 4841945.628, 1]]
    for label in (4, 5):
        cloud.labels = np.array([label])
        formats.save_labels(cloud)
        ending = f"{XYZ}property int scalar_Label\nend_header\n627279.376 4841945.6280 1 {label}\n"
        assert path.read_text().endswith(ending)


def text_ply(path, element, names, rows):
    properties = "".join(f"property float {name}\n" for name in names.split())
    path.write_text(f"ply\nformat ascii 1.0\nelement {element} 2\n{properties}end_header\n{rows}")
    return path


def test_the_points_need_not_be_called_vertices(tmp_path):
    path = text_ply(tmp_path / "a.ply", "testing", "x y z sem_class", "1 2 3 4\n5 6 7 8\n")
    original, cloud = path.read_text(), pv.read(path)
    cloud.labels[1] = 9
    formats.save_labels(cloud)
    assert path.read_text() == original.replace("7 8", "7 9")


def test_a_splat_has_color_and_gains_no_columns_for_it(tmp_path):
    names = "x y z f_dc_0 f_dc_1 f_dc_2"
    cloud = pv.read(text_ply(tmp_path / "a.ply", "vertex", names, "0 0 0 0 1 -1\n1 1 1 9 -9 0.5\n"))
    assert cloud.colors.tolist() == [[128, 199, 56], [255, 0, 163]]
    pv.write(tmp_path / "b.ply", cloud)
    assert (tmp_path / "b.ply").read_text() == (tmp_path / "a.ply").read_text()
    cloud.colors[0] = 7
    pv.write(tmp_path / "b.ply", cloud)
    assert pv.read(tmp_path / "b.ply").colors[0].tolist() == [7, 7, 7]
