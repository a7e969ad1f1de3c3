"""A .bin has no header, so its record has to be told from its numbers."""

import numpy as np
import pytest
from formats.cloud_checks import assert_same_cloud, yard

import pointviewer as pv
from pointviewer import formats


def records(width, count=420):
    cloud, random = yard(count), np.random.default_rng(1)
    intensity, ring = random.random(count).astype("f4"), np.arange(count) % 32
    more = {3: [], 4: [intensity], 5: [intensity, ring], 6: [cloud.colors], 7: [intensity, cloud.colors]}
    return np.column_stack([cloud.points, *more[width]])


def shapeless(path, width, count=420):
    """Every column has the same distribution."""
    np.random.default_rng(count).normal(size=(count, width)).astype("f4").tofile(path)
    return path


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("width", range(3, 8))
def test_the_record_is_found_and_kept(width, dtype, tmp_path):
    (table := records(width).astype(dtype)).tofile(tmp_path / "a.bin")
    cloud = pv.read(tmp_path / "a.bin")
    np.testing.assert_array_equal(cloud.points, table[:, :3])
    assert (cloud.colors is not None, cloud.labels) == (width >= 6, None)
    pv.write(tmp_path / "b.bin", cloud)
    assert (tmp_path / "b.bin").read_bytes() == table.tobytes()


def test_doubles_at_full_precision(tmp_path):
    (points := yard().points * np.pi + [627279.376, 4841945.628, 139]).tofile(tmp_path / "a.bin")
    np.testing.assert_array_equal(pv.read(tmp_path / "a.bin").points, points)
    np.testing.assert_array_equal(pv.read(tmp_path / "a.bin", "x,y,z").points, points)


def test_beams_that_take_turns_do_not_double_the_record(tmp_path):
    table = records(4, 2000)
    table[::2] += [40, 0, 5, 0]
    table.astype("f4").tofile(tmp_path / "a.bin")
    assert len(pv.read(tmp_path / "a.bin")) == 2000


def test_a_scan_cut_off_is_not_read_with_another_width(tmp_path):
    records(4, 421).astype("f4").ravel()[:-1].tofile(tmp_path / "a.bin")
    with pytest.raises(pv.PointViewerError, match="cut off"):
        pv.read(tmp_path / "a.bin")


def test_the_wrong_label_file_does_not_change_the_width(tmp_path):
    records(4).astype("f4").tofile(tmp_path / "a.bin")
    np.ones(560, "<u4").tofile(tmp_path / "a.label")
    with pytest.raises(pv.PointViewerError, match=r"560 labels, but a\.bin has 420"):
        pv.read(tmp_path / "a.bin")


def test_an_open_question_is_asked(tmp_path):
    path = shapeless(tmp_path / "a.bin", 5)
    with pytest.raises(formats.ColumnsUnclear, match=r"a\.bin: could hold 3 or 4 or 5 or 6 or 7"):
        pv.read(path)
    assert formats.list_clouds(tmp_path) == [path]
    readings = formats.possible_columns(path)
    assert ["float64", "x", "y", "z"] in readings
    roles, cells = formats.preview_columns(path, 2, readings[2])
    assert roles == ["x", "y", "z", "intensity", "field"]
    assert np.float32(cells).tobytes() == path.read_bytes()[:40]
    assert len(pv.read(path, readings[2])) == 420


def test_a_label_file_answers_it(tmp_path):
    np.ones(420, "<u4").tofile(tmp_path / "a.label")
    assert len(pv.read(shapeless(tmp_path / "a.bin", 5))) == 420


def test_the_other_files_of_the_folder_answer_it(tmp_path):
    paths = [shapeless(tmp_path / f"{count}.bin", 5, count) for count in (420, 421, 422)]
    assert len(pv.read(paths[0])) == 420


@pytest.mark.parametrize("dtype, step", [("u1", 1), ("u1", 14), ("<u2", 1), ("<u4", 10), ("<i8", 1)])
def test_labels_are_no_cloud(dtype, step, tmp_path):
    np.sort(yard(960).labels * step).astype(dtype).tofile(tmp_path / "a.bin")
    with pytest.raises(pv.PointViewerError, match=r"a\.bin: holds no coordinates.*labels"):
        pv.read(tmp_path / "a.bin")
    assert formats.list_clouds(tmp_path) == []


def test_a_column_of_labels_takes_the_edits(tmp_path):
    scene = yard()
    table = np.column_stack([scene.points, scene.colors, scene.labels]).astype("f4")
    table.tofile(path := tmp_path / "a.bin")
    assert_same_cloud(cloud := pv.read(path), scene)
    cloud.labels[:9] = table[:9, 6] = 8
    assert formats.save_labels(cloud) == path and path.read_bytes() == table.tobytes()


@pytest.mark.parametrize("width", [3, 6, 7])
def test_an_array_with_a_column_a_point_stays_so(width, tmp_path):
    scene = yard()
    table = np.column_stack([scene.points, scene.colors, scene.labels])[:, :width].T.copy()
    np.save(path := tmp_path / "a.npy", table)
    cloud = pv.read(path)
    np.testing.assert_array_equal(cloud.points, scene.points)
    cloud.labels = table[6:] = scene.labels + 1
    formats.save_labels(cloud)
    np.testing.assert_array_equal(np.load(path), table)
    np.testing.assert_array_equal(pv.read(path).labels, scene.labels + 1)


def test_two_beams_in_turn_are_not_taken_for_six_numbers_a_point(tmp_path):
    beams = np.random.default_rng(0).uniform(-10, 10, (3001, 2, 3)) + np.array([(0, 0, -5), (-60, 30, 22)])
    beams.astype("<f4").tofile(tmp_path / "a.bin")
    with pytest.raises(formats.ColumnsUnclear, match="3 or 6"):
        pv.read(tmp_path / "a.bin")
