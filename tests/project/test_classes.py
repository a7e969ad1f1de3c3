import json

import pytest

import pointviewer as pv
from pointviewer.project.class_file import load_classes, save_classes
from pointviewer.project.classes import ClassSet, LabelClass


def test_class_sets_keep_any_name_and_read_as_people_type_them(tmp_path):
    classes = ClassSet.from_json({"classes": [{"value": -3, "name": "<b>=草</b>"}], "unlabeled": 255})
    save_classes(tmp_path, classes)
    assert load_classes(tmp_path) == classes and classes.unlabeled == (255,)
    (tmp_path / "classes.json").write_text(json.dumps(classes.to_json()), encoding="utf-8-sig")
    assert load_classes(tmp_path) == classes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"classes": [', "line 1"),
        ('{"version": 2, "classes": []}', "newer"),
        ('{"classes": [{"value": 0, "name": "body"}]}', "unlabeled"),
        ('{"classes": [{"value": 1, "color": "red"}]}', "#rrggbb"),
    ],
)
def test_a_bad_class_set_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "classes.json").write_text(text)
    with pytest.raises(pv.PointViewerError, match=rf"classes\.json.*{cause}"):
        load_classes(tmp_path)


def test_a_class_set_may_be_written_as_other_tools_write_numbers_and_blanks(tmp_path):
    entries = [{"value": 1.0, "name": None, "color": None}, {"value": "7", "name": 12}]
    (tmp_path / "classes.json").write_text(
        json.dumps({"version": 1.0, "unlabeled": [0.0], "classes": entries})
    )
    classes = load_classes(tmp_path)
    assert (
        classes.classes[0] == LabelClass.unnamed(1)
        and classes.get(7).name == "12"
        and classes.unlabeled == (0,)
    )
