"""Text clouds as scanners, spreadsheets and people write them."""

import numpy as np
import pytest
from formats.cloud_checks import assert_same_cloud, small_cloud

import pointviewer as pv
from pointviewer import formats
from pointviewer.formats.text import lines

POINTS = [[1.5, -2.25, 3], [4, 5.5, 6.125]]


@pytest.fixture
def file_of(tmp_path):
    def write(text, name="cloud.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2.25 3\n4 5.5 6.125",
        "  1.5   -2.25\t3  \r\n\r\n\t4 5.5 6.125 \r\n\x1a",
        "1.5 -2.25 3\r4 5.5 6.125\r",
        "2\n1.5 -2.25 3\n4 5.5 6.125\n",
        "1\n1.5 -2.25 3\n1\n4 5.5 6.125\n",
        "1,5;-2,25;3\n4;5,5;6,125\n",
        "1,5 -2,25 3\n4 5,5 6,125\n",
        '"1,5","-2,25",3\n4,"5,5","6,125"\n',
        "1.5, -2.25, 3,\n4, 5.5, 6.125,\n",
        "+1.5E0|-225e-2|3.\n4|5.5|6.125\n",
        "\ufeffYard, north side,\r\n,,\r\nX (m),Y (m),Z (m)\r\n1.5,-2.25,3\r\n,,\r\n4,5.5,6.125\r\n",
        "Survey of 12 3 2024\n# x y z\n1.5 -2.25 3\n# second station\n4 5.5 6.125\n",
        "//X,Y,Z\n2\n1.5 -2.25 3\n4 5.5 6.125\n",
        "z\ty\tx\n3\t-2.25\t1.5\nz\ty\tx\n6.125\t5.5\t4\n",
        "Point,Northing,Easting,Elevation,Code\n1,-2.25,1.5,3,old oak\n2,5.5,4,6.125,\n",
        "P1 1.5 -2.25 3\nP2 4 5.5 6.125\n",
        ",a,b,c\n0,1.5,-2.25,3\n1,4,5.5,6.125\n",
    ],
)
def test_spellings_of_the_same_points(text, file_of, tmp_path):
    cloud = pv.read(file_of(text))
    assert cloud.points.tolist() == POINTS
    pv.write(tmp_path / "again.txt", cloud)
    assert_same_cloud(pv.read(tmp_path / "again.txt"), cloud)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("1 2 3\n4 5 6\n7 8\n", "line 3 has 2 values"),
        ("1 2\n4 5 6\n7 8 9\n", "line 1 has 2 values"),
        ("1 2 3\n4  6\n7 8 9\n", "line 2 has 2 values"),
        ("1 2 3\n4 5 6\n7 eight 9\n", "line 3: 'eight'"),
        ("1 two 3\n4 5 6\n7 8 9\n", "line 1: 'two'"),
        ("1;2;3\n4;5,5;6\n1.234,5;1;2\n", "line 3: '1.234,5'"),
        ("3\n1 2 3\n4 5 6\n", "cut off"),
        ("1\n1 2 3\n4 5 6\n", "too many rows"),
        ("4000000000\n1 2 3\n", "cut off"),
        ("only words\n", "no rows"),
        ("x,y\n1,2\n", "no rows"),
        ("1\0\0\0\0\0\1\2\3\0\0", "UTF-8"),
    ],
)
def test_faults_are_named(text, cause, file_of):
    with pytest.raises(pv.PointViewerError, match=f"cloud.txt: .*{cause}"):
        pv.read(file_of(text))


@pytest.mark.parametrize(
    "tails, roles",
    [
        (["7", "9"], "field"),
        (["10 20 30", "0 255 1"], "red green blue"),
        (["10 20 30", "0 256 1"], "field field field"),
        (["0.1 0.2 0.3", "0.5 0.5 0.5"], "red green blue"),
        (["0.1 -0.2 0.3", "0.5 0.5 0.5"], "field field field"),
        (["99.5 131.25 67.5", "98 130 66"], "red green blue"),
        (["0.5 99 131 67", "0.25 98 130 66"], "intensity red green blue"),
        (["120 0.5 0.4 0.3", "80 0.2 0.2 0.1"], "intensity red green blue"),
        (["0 0 1", "0 1 0"], "nx ny nz"),
        (["0.6 0 0.8 12.000", "0 1 0 13.000"], "nx ny nz label"),
        (["0.6 0 0.8 0.5", "0 1 0 1"], "nx ny nz field"),
        (["0.6 0 0.8 1 2 3", "0 1 0 4 5 6"], "nx ny nz red green blue"),
        (["-900 10 20 30", "15 1 2 3"], "intensity red green blue"),
        (["10 20 30 0.5", "1 2 3 0.25"], "red green blue field"),
        (["0 10 20 30", "0 1 2 3"], "intensity red green blue"),
    ],
)
def test_rules_for_unnamed_columns(tails, roles, file_of):
    path = file_of("".join(f"1 2 3 {tail}\n" for tail in tails))
    assert [role for _, role in pv.read(path).source.columns] == ["x", "y", "z", *roles.split()]
    assert formats.preview_columns(path)[0] == ["x", "y", "z", *roles.split()]


@pytest.mark.parametrize("intensity_at", [0, 3])
def test_an_intensity_of_one_byte_is_told_from_the_color(intensity_at, file_of):
    random = np.random.default_rng(0)
    colors = random.integers(0, 200, (300, 1)) + random.integers(0, 50, (300, 3))
    rows = np.insert(colors, intensity_at, random.integers(0, 256, 300), axis=1)
    cloud = pv.read(file_of("300\n" + "".join(f"1 2 3 {a} {b} {c} {d}\n" for a, b, c, d in rows), "a.pts"))
    np.testing.assert_array_equal(cloud.colors, colors)


def test_columns_can_be_reassigned(file_of):
    path = file_of("7 3 1.5 -2.25 10 20 30\n8 6.125 4 5.5 1 2 3\n")
    cloud = pv.read(path, columns="label,z,x,y,depth,field,field")
    assert (cloud.points.tolist(), cloud.labels.tolist(), cloud.colors) == (POINTS, [7, 8], None)
    assert list(cloud.fields) == ["depth", "column_6", "column_7"]
    cloud.labels[0] = 300
    formats.save_labels(cloud)
    assert path.read_text() == "300 3 1.5 -2.25 10 20 30\n8 6.125 4 5.5 1 2 3\n"
    with pytest.raises(pv.PointViewerError, match="7 columns, but 3 roles"):
        pv.read(path, columns="x,y,z")


def test_the_preview_works_where_reading_does_not(file_of):
    path = file_of("1 2 3 4\n5 6 7 8\n9 oops\n")
    assert formats.preview_columns(path, rows=2) == (["x", "y", "z", "field"], [list("1234"), list("5678")])


@pytest.mark.parametrize(
    "template",
    [
        '\ufeffTitle\r\n\r\nX;Y;Z;Note;Class\r\n1,50;2,0;3;"a;b";{}\r\n;;;;\r\n4;5;6e0;=A1;2\r\n',
        "1.000  2.0 3 0.6 0 0.8 {}.000000\n# note\n4 5 6 0 1 0 2.000000",
        "label, x, y, z\r{}, 1.10, 2, 3\r02, 4, 5, 6\r",
    ],
)
def test_saving_changes_only_the_bytes_of_edited_labels(template, file_of):
    path = file_of(template.format(1))
    cloud = pv.read(path)
    cloud.labels[0] = -40
    assert formats.save_labels(cloud) == path
    assert path.read_bytes() == template.format(-40).encode()


def test_several_scans_keep_their_count_lines(file_of, tmp_path):
    text = "1\n1.5 -2.25 3 -7\n2\n4 5.5 6.125 8\n0 0 0 9\n"
    pv.write(tmp_path / "b.pts", pv.read(file_of(text, "a.pts")))
    assert (tmp_path / "b.pts").read_text() == text


def test_a_spreadsheet_error_is_a_missing_number_and_no_comment(file_of):
    cloud = pv.read(file_of("#x,y,z\n#VALUE!,2,3\n#Note\n4,#N/A,6\n7,,9\n"))
    np.testing.assert_array_equal(cloud.points, [[np.nan, 2, 3], [4, np.nan, 6], [7, np.nan, 9]])
    with pytest.raises(pv.PointViewerError, match="line 2: '#WERT!'"):
        pv.read(file_of("1;2;3\n#WERT!;5;6\n"))


def test_long_integers_keep_every_digit(file_of):
    cloud = pv.read(file_of("x y z time\n1 2 3 1700000000123456789\n"))
    assert cloud.fields["time"].tolist() == [1700000000123456789]


def test_names_and_text_never_become_formulas(tmp_path):
    pv.write(tmp_path / "a.csv", pv.PointCloud(POINTS, fields={"=SUM(A1)": np.array(["@cmd", "plain"])}))
    assert (tmp_path / "a.csv").read_text() == "x,y,z,'=SUM(A1)\n1.5,-2.25,3,'@cmd\n4,5.5,6.125,plain\n"


@pytest.mark.parametrize("text", ["3\n-1\n", "\ufeff3.0\r\n\r\n-1e0", "label\n +3 \n-1,00\n"])
def test_a_seg_takes_whole_numbers_in_any_spelling(text, file_of):
    file_of(text, "a.seg")
    assert pv.read(file_of("1 2 3\n4 5 6\n", "a.pts")).labels.tolist() == [3, -1]


@pytest.mark.parametrize("text, cause", [("1\n2.5\n", "line 2"), ("1\nnan\n", "line 2"), ("", "0 labels")])
def test_a_seg_with_other_content_is_refused(text, cause, file_of):
    file_of(text, "a.seg")
    with pytest.raises(pv.PointViewerError, match=f"a.seg: .*{cause}"):
        pv.read(file_of("1 2 3\n4 5 6\n", "a.pts"))


@pytest.mark.parametrize("block_bytes", range(60, 70))
def test_block_borders_do_not_matter(block_bytes, tmp_path, monkeypatch):
    cloud, path = small_cloud(), tmp_path / "a.csv"
    cloud.fields["late"] = np.array([1] * 20 + [-300] * 10 + [0.5] * 10)
    pv.write(path, cloud)
    path.write_bytes(b"A title\r\n\r\n" * 9 + path.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.setattr(lines, "BLOCK_BYTES", block_bytes)
    found = pv.read(path)
    assert_same_cloud(found, cloud)
    found.labels = cloud.labels = cloud.labels[::-1]
    formats.save_labels(found)
    assert_same_cloud(pv.read(path), cloud)


@pytest.mark.parametrize("index", [False, True])
def test_the_numbers_that_pandas_heads_columns_with_are_no_point(tmp_path, index):
    points = np.random.default_rng(0).normal(size=(30, 3)).round(4)
    rows = [f"{number}," * index + ",".join(map(str, point)) for number, point in enumerate(points)]
    (tmp_path / "a.csv").write_text("\n".join(["," * index + "0,1,2", *rows]))
    assert np.array_equal(pv.read(tmp_path / "a.csv").points, points)
