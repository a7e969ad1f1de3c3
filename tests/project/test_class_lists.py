import laspy
import numpy as np
import pytest
import yaml
from projects import COUNT, points, stored, write

import pointviewer as pv
from pointviewer.project.class_lists import imported, read_class_list, write_class_list
from pointviewer.project.classes import ClassSet, LabelClass, named_classes
from pointviewer.project.presets import ASPRS, NUSCENES, SEMANTIC_KITTI

KITTI_STYLE = """# A data set's configuration
name: "street"
labels:
  0 : "unlabeled"
  10: "car"
  44: no
  252: "moving-car"
color_map: # bgr
  0 : [0, 0, 0]
  10: [200, 100, 0]
  44: [0, 0, 255]
  252: [200, 100, 0]
learning_map:
  252: 1
"""


def names(classes):
    return {entry.value: entry.name for entry in classes.classes}


def test_a_yaml_gives_names_as_text_and_distinct_colors(tmp_path):
    (tmp_path / "a.yaml").write_text(KITTI_STYLE)
    classes = read_class_list(tmp_path / "a.yaml")
    assert names(classes) == {10: "car", 44: "no", 252: "moving-car"} and classes.unlabeled == (0,)
    assert classes.get(10).color == "#0064c8" != classes.get(252).color


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Straße\r\n\r\nlow wall\r\n", {1: "Straße", 2: "low wall"}),
        ("# ours\nunlabeled\ncar\n2 wheeler\n", {1: "car", 2: "2 wheeler"}),
        ("car\n2 wheeler\n", {1: "car", 2: "2 wheeler"}),
        ("0 ceiling\n5: floor\n", {0: "ceiling", 5: "floor"}),
        ('id;name\n3;"a;b"\n4.0;tree;#00ff00\n;;\n', {3: "a;b", 4: "tree"}),
    ],
)
def test_a_plain_list_reads_as_people_type_it(tmp_path, text, expected, encoding):
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    classes = imported(ClassSet(), read_class_list(tmp_path / "a.txt"))
    assert names(classes) == expected and not {*classes.unlabeled} & {*expected}


@pytest.mark.parametrize("suffix", [".yaml", ".txt", ".csv", ".json", ".las", ".laz"])
@pytest.mark.parametrize("last", [4, 40])
def test_what_is_exported_imports_alike(tmp_path, suffix, last):
    classes = named_classes("low_veg", "=1+1", "Höhe, <b>").with_class(LabelClass(last, "yes", "#010203"))
    write_class_list(path := tmp_path / "new" / f"a{suffix}", classes)
    again = read_class_list(path)
    assert names(again) == names(classes) and (again == classes or suffix in (".txt", ".las", ".laz"))
    if suffix == ".yaml":
        assert yaml.safe_load(path.read_bytes())["color_map"][last] == [3, 2, 1]
    assert suffix != ".csv" or b"'=1+1" in path.read_bytes()


def test_a_lookup_goes_into_a_tile_and_names_its_classes(tmp_path):
    write_class_list(path := write(tmp_path / "a.laz"), ASPRS.with_class(LabelClass(3, "shrub", "#010203")))
    assert laspy.read(path).vlrs.get("ClassificationLookupVlr")[0][3] == "shrub"
    scan = stored(path)
    assert scan.classes.get(3).name == "shrub" and np.array_equal(scan.cloud.points, points())


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yaml", "labels: [", "no class list"),
        ("a.yaml", "labels: {car: 1}", "'car'"),
        ("a.txt", "1 a\n1 b", "value 1"),
        ("a.txt", "\n", "no classes"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(pv.PointViewerError, match=f"{name}.*{cause}"):
        read_class_list(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "field", "values", "known"),
    [
        ("a.bin", None, (0, 10, 40, 70), SEMANTIC_KITTI),
        ("a.ply", None, (10, 48, 252), SEMANTIC_KITTI),
        ("a.ply", None, (10, 20, 30, 40), None),
        ("a.bin", None, (3, 4, 17, 33), None),
        ("a.ply", "Classification", (1, 2, 6), ASPRS),
        ("a.ply", "classification", (1, 2, 3), None),
        ("a.ply", None, (1, 2, 6), None),
    ],
)
def test_well_known_values_are_named_and_others_are_not(tmp_path, name, field, values, known):
    labels = np.resize(values, COUNT).astype("i4")
    cloud = (
        pv.PointCloud(points(), fields={field: labels}) if field else pv.PointCloud(points(), labels=labels)
    )
    pv.write(tmp_path / name, cloud)
    assert stored(tmp_path / name).classes.named() == (known or ClassSet())


@pytest.mark.parametrize("classes", [ASPRS, SEMANTIC_KITTI, NUSCENES])
def test_well_known_classes_have_distinct_colors(classes):
    colors = np.array([[*bytes.fromhex(entry.color[1:])] for entry in classes.classes])
    gaps = np.linalg.norm(colors[:, None] - colors, axis=-1) + 999 * np.eye(len(colors))
    assert gaps.min() > 25
