"""Which column is what: by a header, by a survey's custom, or by the values."""

import numpy as np
import pytest
from formats.cloud_checks import assert_same_cloud, small_cloud, yard

import pointviewer as pv
from pointviewer import formats


def saved(path, *columns):
    table = np.column_stack(columns)
    np.save(path, table) if path.suffix == ".npy" else np.savetxt(path, table, "%.6f")
    return path


@pytest.mark.parametrize(
    "header",
    [
        "# TIME (ns), RANGE1 (mm), X1 (m), Y1 (m), Z1 (m)",
        '"Normals:0","t","Points:0","Points:1","Points:2"',
        "azimuth,t,Points_m_XYZ:0,Points_m_XYZ:1,Points_m_XYZ:2",
        "a,b,position[0],position[1],position[2]",
        "%time,field.id,field.x,field.y,field.z",
        "vx,vy,x_m,y_m,z_m",
        "a,b,Location X,Location Y,Location Z",
        "a,b,x1,x2,x3",
    ],
)
def test_axes_that_come_last(header, tmp_path):
    (tmp_path / "a.csv").write_text(f"{header}\n7,8,1.5,2,3\n9,10,4,5,6\n")
    assert pv.read(tmp_path / "a.csv").points.tolist() == [[1.5, 2, 3], [4, 5, 6]]


def test_colors_and_normals_as_components(tmp_path):
    header = ",".join(f"{name}:{index}" for name in ("Normals", "RGB", "Points") for index in range(3))
    (tmp_path / "a.csv").write_text(f"{header}\n0,0,1,1.0,0.0,1.0,4,5,6\n")
    cloud = pv.read(tmp_path / "a.csv")
    assert (cloud.points.tolist(), cloud.colors.tolist()) == ([[4, 5, 6]], [[255, 0, 255]])
    assert formats.normal_fields(cloud) == ("Normals:0", "Normals:1", "Normals:2")


@pytest.mark.parametrize("numbers", [(1, 2, 3), (1007, 12, 500), ("CP1", 100, 101)])
@pytest.mark.parametrize("code", ["", ",old oak"])
@pytest.mark.parametrize("name, first", [("a.csv", [20.5, 10.25, 3]), ("a_PNEZD.csv", [10.25, 20.5, 3])])
def test_a_survey_lists_point_numbers(numbers, code, name, first, tmp_path):
    (tmp_path / name).write_text("".join(f"{number},20.5,10.25,3{code}\n" for number in numbers))
    assert pv.read(tmp_path / name).points.tolist() == [first] * 3


@pytest.mark.parametrize("mark", [",", " ", "\t", "|"])
def test_descriptions_of_any_length(mark, tmp_path):
    notes = ["", f"{mark}GND", f"{mark}old{mark}oak", f"{mark}12", f"{mark}GND"]
    rows = (mark.join([str(number), "20.5", "10.25", "3"]) + note for number, note in enumerate(notes))
    (tmp_path / "a.txt").write_text("\n".join(rows))
    cloud = pv.read(tmp_path / "a.txt")
    assert cloud.points.tolist() == [[20.5, 10.25, 3]] * 5
    assert cloud.fields["column_5"].tolist() == [note[1:] for note in notes]


def test_point_numbers_spelled_as_decimals(tmp_path):
    points = yard().points + np.array([512_000, 4_471_000, 200])
    np.testing.assert_array_equal(pv.read(saved(tmp_path / "a.txt", np.arange(600), points)).points, points)
    assert pv.read(saved(tmp_path / "b.txt", np.arange(600), yard().points)).points[9, 0] == 9


def test_a_header_without_z(tmp_path):
    (path := tmp_path / "a.csv").write_text("time,range,Northing,Easting,depth\n1,2,3,4,5\n")
    assert pv.read(path).points.tolist() == [[4, 3, 5]]
    path.write_text("time,range,X1 (m),Y1 (m)\n1,2,3,4\n")
    with pytest.raises(pv.PointViewerError, match="no column for z"):
        pv.read(path)


def test_whole_x_coordinates_are_written_so_that_they_stay_x(tmp_path):
    cloud = pv.PointCloud([[1, 0.5, 0.5], [2, 0.5, 0.5], [3, 0.5, 0.5]], fields={"column_4": np.ones(3)})
    pv.write(tmp_path / "a.txt", cloud)
    assert_same_cloud(pv.read(tmp_path / "a.txt"), cloud)


@pytest.mark.parametrize("top", ["", "# 3D point list:\n#   POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[]\n"])
def test_colmap(top, tmp_path):
    text = f"{top}7 1.5 -2 3e-1 10 20 30 0.7 1 2 3 4\n9 4 5 6 1 2 3 -1\n12 7 8 9 4 5 6 0.2 1 2 3 4 5 6\n"
    (path := tmp_path / "points3D.txt").write_text(text)
    cloud = pv.read(path)
    assert (cloud.points[0].tolist(), cloud.colors[1].tolist()) == ([1.5, -2, 0.3], [1, 2, 3])
    cloud.labels = np.arange(3)
    formats.save_labels(cloud)
    assert path.read_text() == text and pv.read(path).labels.tolist() == [0, 1, 2]


@pytest.mark.parametrize("suffix", [".txt", ".npy"])
@pytest.mark.parametrize("spell", [lambda c: c / 255, lambda c: c + 0.25, lambda c: c * 257.0])
def test_colors_in_other_scales(spell, suffix, tmp_path):
    scene = yard()
    cloud = pv.read(saved(tmp_path / f"a{suffix}", scene.points, spell(scene.colors)))
    np.testing.assert_array_equal(cloud.colors, scene.colors)


@pytest.mark.parametrize("suffix", [".txt", ".npy"])
@pytest.mark.parametrize("edit", [lambda labels: labels + 1, np.zeros_like, lambda labels: np.arange(600)])
def test_a_last_column_of_labels_takes_any_edit(edit, suffix, tmp_path):
    scene = yard()
    path = saved(tmp_path / f"a{suffix}", scene.points, scene.colors, scene.labels)
    assert_same_cloud(cloud := pv.read(path), scene)
    cloud.labels = edit(scene.labels)
    assert formats.save_labels(cloud) == path and formats.has_labels(path)
    assert_same_cloud(pv.read(path), cloud)
    np.testing.assert_array_equal((np.load if suffix == ".npy" else np.loadtxt)(path)[:, 6], cloud.labels)
    pv.write(tmp_path / f"b{suffix}", cloud)
    assert_same_cloud(pv.read(tmp_path / f"b{suffix}"), cloud)


def test_labels_are_seen_in_a_long_file_that_is_sorted_by_class(tmp_path):
    scene = yard(90_000)
    order = np.argsort(scene.labels)
    assert formats.has_labels(saved(tmp_path / "a.txt", scene.points[order], scene.labels[order]))


def test_a_label_file_comes_before_a_guess(tmp_path):
    scene = yard()
    np.savetxt(tmp_path / "a.seg", np.full(600, 9))
    cloud = pv.read(saved(tmp_path / "a.txt", scene.points, scene.labels))
    assert (set(cloud.labels), cloud.source.label_path.name) == ({9}, "a.seg")


def test_labels_and_then_objects(tmp_path):
    scene = yard()
    ids = np.where(scene.labels == 1, -100, scene.labels * 2 + (scene.points[:, 1] > 4))
    cloud = pv.read(saved(tmp_path / "a.txt", scene.points, scene.colors, scene.labels, ids))
    np.testing.assert_array_equal(cloud.labels, scene.labels)
    np.testing.assert_array_equal(cloud.instances, np.maximum(ids, 0))


@pytest.mark.parametrize(
    "kind", ["intensity", "few levels", "constant", "rings", "mixed rings", "moved rings"]
)
def test_what_is_no_column_of_labels(kind, tmp_path):
    random = np.random.default_rng(0)
    ring, azimuth = np.divmod(np.arange(16 * 900), 900)
    elevation, azimuth = np.radians(2 * ring - 15), np.radians(azimuth * 0.4)
    points = np.column_stack([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)])
    points *= 10 + 3 * np.sin(2 * azimuth)[:, None]
    values = {
        "intensity": random.integers(0, 256, len(ring)),
        "few levels": random.integers(0, 4, len(ring)),
        "constant": np.full(len(ring), 255),
        "mixed rings": random.permutation(16)[ring],
    }.get(kind, ring)
    assert pv.read(saved(tmp_path / "a.npy", points + 500 * (kind == "moved rings"), values)).labels is None


@pytest.mark.parametrize(
    "encoding, mark, word",
    [
        *((f"utf-{form}", "\ufeff", "Bäume") for form in ("8", "16-le", "16-be", "32-le")),
        ("utf-16-le", "", "Bäume"),
        ("cp1252", "", "Bäume"),
        ("cp1251", "", "Старое дерево возле дороги"),
    ],
)
def test_encodings_are_read_and_kept(encoding, mark, word, tmp_path):
    template = mark + "X\tY\tZ\tCode\tClass\r\n" + f"1,5\t2\t3\t{word}\t{{0}}\r\n" * 5000
    (path := tmp_path / "a.txt").write_bytes(template.format(1).encode(encoding))
    cloud = pv.read(path)
    assert (cloud.points[-1].tolist(), cloud.fields["Code"][-1]) == ([1.5, 2, 3], word)
    cloud.labels[:] = 12
    formats.save_labels(cloud)
    assert path.read_bytes() == template.format(12).encode(encoding)


def test_a_label_file_as_powershell_writes_it(tmp_path):
    pv.write(tmp_path / "a.xyz", small_cloud(2, labels=False))
    (tmp_path / "a.seg").write_text("3\n4\n", "utf-16")
    assert pv.read(tmp_path / "a.xyz").labels.tolist() == [3, 4]


@pytest.mark.parametrize("source", [None, "a.csv", "a.pts"])
@pytest.mark.parametrize("names", [["intensity"], ["nx", "ny", "nz"], ["time", "intensity", "instance"]])
def test_open3d_reads_our_pts_whatever_the_fields(names, source, tmp_path):
    import open3d as o3d

    cloud = small_cloud()
    if source:
        pv.write(tmp_path / source, cloud)
        cloud = pv.read(tmp_path / source)
    cloud.fields |= {name: np.arange(40) * 300 for name in names}
    pv.write(path := tmp_path / "b.pts", cloud)
    theirs = o3d.io.read_point_cloud(str(path))
    np.testing.assert_array_equal(theirs.points, cloud.points)
    np.testing.assert_allclose(np.asarray(theirs.colors) * 255, cloud.colors)
    assert_same_cloud(pv.read(path), cloud)
    pv.write(path, small_cloud())
    assert pv.read(path).fields == {}
