import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from projects import COUNT, SUFFIXES, paint, points, prelabel, some_labels, stored, window, write

import pointviewer as pv
from pointviewer import formats
from pointviewer.project.project import Project
from pointviewer.project.provenance import Author, Status
from pointviewer.project.settings import ReadOptions
from pointviewer.project.statuses import status_on_disk


def copy_files(source, target, stem=None):
    """As `cp source/* target/` does: without the hidden folder."""
    target.mkdir(exist_ok=True)
    for path in source.glob("[!.]*.*"):
        shutil.copy(path, target / (path.with_stem(stem or path.stem).name))


def status(path):
    listed = status_on_disk(Project(path.parent), path)
    assert listed == stored(path).status
    return listed


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_provenance_follows_a_copy_under_another_name(tmp_path, suffix):
    prelabel(path := write(tmp_path / "pre" / f"a{suffix}", labeled=False))
    project, scan = window(path)
    paint(project, scan, range(10), 2)
    project.save()
    copy_files(path.parent, tmp_path / "copy", "b")
    assert status(tmp_path / "copy" / f"b{suffix}") == Status.PRELABELED
    assert np.array_equal(stored(tmp_path / "copy" / f"b{suffix}").labels.authors, scan.labels.authors)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_provenance_reaches_another_user_with_the_file_or_the_folder(tmp_path, monkeypatch, suffix):
    prelabel(path := write(tmp_path / "pre" / f"a{suffix}", labeled=False))
    project, scan = window(path)
    paint(project, scan, range(10), 2)
    project.save()
    monkeypatch.setenv("POINTVIEWER_HOME", str(tmp_path / "other user"))
    (copy_files if formats.holds_remarks(path) else shutil.copytree)(path.parent, tmp_path / "copy")
    assert stored(tmp_path / "copy" / path.name).labels.trusted((0,)).sum() == 10


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_true_labels_copied_over_a_models_are_true(tmp_path, suffix):
    prelabel(path := write(tmp_path / "pre" / f"a{suffix}", labeled=False))
    copy_files(write(tmp_path / "truth" / f"a{suffix}").parent, path.parent)
    assert status(path) == Status.REVIEWED and stored(path).labels.trusted((0,)).all()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_script_cannot_turn_a_models_labels_into_truth_by_accident(tmp_path, suffix):
    prelabel(path := write(tmp_path / "a.ply", labeled=False))
    cloud, truth = pv.read(path), pv.read(write(tmp_path / "truth.ply"))
    corrected = np.where(np.arange(COUNT) < 5, 9, cloud.labels)
    guesses = {
        "same": cloud,
        "rebuilt": pv.PointCloud(cloud.points + 1, labels=cloud.labels.astype("u1")),
        "corrected": replace(cloud, labels=corrected),
        "renumbered": replace(cloud, labels=cloud.labels + 10),
        "cropped": replace(cloud, points=cloud.points[::2], labels=cloud.labels[::2]),
        "spread": pv.PointCloud(cloud.points, labels=pv.spread(cloud, {0: 2, 1: 3}).labels),
    }
    for name, guess in guesses.items():
        pv.write(tmp_path / f"{name}{suffix}", guess)
        assert status(tmp_path / f"{name}{suffix}") == Status.PRELABELED, name
    pv.write(tmp_path / f"true{suffix}", replace(cloud, labels=truth.labels))
    pv.write(tmp_path / f"checked{suffix}", cloud, reviewed=True)
    assert status(tmp_path / f"true{suffix}") == status(tmp_path / f"checked{suffix}") == Status.REVIEWED
    assert status(path) == status(tmp_path / f"same{suffix}") == Status.PRELABELED


def test_a_cloud_that_another_program_cropped_stays_prelabeled(tmp_path):
    import laspy

    prelabel(path := write(tmp_path / "a.las", labeled=False))
    tile = laspy.read(path)
    tile.points = tile.points[:77]
    tile.write(tmp_path / "crop.las")
    assert status(tmp_path / "crop.las") == Status.PRELABELED


def test_one_value_throughout_is_not_mistaken_for_another_clouds(tmp_path):
    project, scan = window(write(tmp_path / "a.pts", labeled=False))
    paint(project, scan, range(COUNT), 3, Author.MODEL)
    project.save()
    np.savetxt(tmp_path / "b.pts", points(1))
    shutil.copy(tmp_path / "a.seg", tmp_path / "b.seg")
    assert (status(tmp_path / "a.pts"), status(tmp_path / "b.pts")) == (Status.PRELABELED, Status.REVIEWED)


@pytest.mark.parametrize("suffix", [".ply", ".las", ".csv"])
def test_each_label_field_has_a_review_of_its_own(tmp_path, suffix):
    path, other = (
        write(tmp_path / f"a{suffix}", kind=some_labels(3).astype("i4")),
        ReadOptions(label_field="kind"),
    )
    prelabel(path)
    assert stored(path, other).labels.trusted((0,)).all()
    prelabel(path, options=other)  # the very same labels
    project, scan = window(path, other)
    project.mark_reviewed(scan)
    project.save()
    assert (stored(path).status, stored(path, other).status) == (Status.PRELABELED, Status.REVIEWED)


def test_the_options_chosen_for_a_folder_hold_for_all_that_reads_it(tmp_path, cli):
    for name in "ab":
        write(tmp_path / f"{name}.ply", kind=np.full(COUNT, 8, "i4"))
    write(tmp_path / "c.ply")
    window(tmp_path / "a.ply", ReadOptions(label_field="kind"))[1].keep_options()
    assert set(pv.read(tmp_path / "b.ply").labels) == {8} and status(tmp_path / "c.ply") == Status.UNLABELED
    assert json.loads(cli("info", tmp_path / "b.ply", "--json")[1])["label_field"] == "kind"
    labels = prelabel(tmp_path / "c.ply")
    cloud = formats.read(tmp_path / "c.ply")
    assert np.array_equal(cloud.fields["kind"], labels) and np.array_equal(cloud.labels, some_labels())


def test_chosen_columns_hold_only_for_files_with_those_columns(tmp_path):
    table = np.column_stack([some_labels(), points()])
    for name in "ab":
        np.savetxt(tmp_path / f"{name}.txt", table)
    np.savetxt(tmp_path / "c.txt", table[:, ::-1], header="z y x class")
    np.savetxt(tmp_path / "d.txt", points())
    window(tmp_path / "a.txt", ReadOptions(("label", "x", "y", "z")))[1].keep_options()
    assert all(np.array_equal(pv.read(tmp_path / f"{name}.txt").points, points()) for name in "abcd")


@pytest.mark.parametrize("suffix", [".ply", ".pts"])
def test_damaged_records_never_keep_a_cloud_shut_nor_make_it_true(tmp_path, monkeypatch, suffix):
    labels = prelabel(path := write(tmp_path / f"a{suffix}", labeled=False))
    monkeypatch.setenv("POINTVIEWER_HOME", str(tmp_path / "other user"))
    for record in (tmp_path / ".pointviewer" / "reviews").rglob("*.json"):
        record.write_bytes(record.read_bytes()[:60])
    path.write_bytes(path.read_bytes().replace(b'"authors"', b"?????????"))
    project, scan = window(path)
    assert np.array_equal(scan.labels.values, labels) and scan.status == Status.PRELABELED
    assert "cannot be read" in scan.notes[0] and set(scan.labels.authors) == {Author.UNKNOWN}
    project.mark_reviewed(scan)
    project.save()
    assert stored(path).status == Status.REVIEWED and not stored(path).notes


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_begun_by_hand_is_called_so(tmp_path, suffix):
    project, scan = window(path := write(tmp_path / f"a{suffix}", labeled=False))
    paint(project, scan, range(10), 2)
    project.save()
    assert status(path) == Status.BEGUN and not formats.read_remarks(path)
    project.mark_reviewed(scan)
    project.save()
    assert status(path) == Status.REVIEWED


def test_info_shows_who_gave_the_labels(tmp_path, cli):
    prelabel(path := write(tmp_path / "a.ply", labeled=False))
    facts = json.loads(cli("info", path, "--json")[1])
    assert facts["status"] == "pre-labeled" and facts["labeled_by"]["model"] == COUNT
    assert "pre-labeled, 200 by a model" in cli("info", path)[1]


def test_what_a_script_makes_of_a_models_labels_is_no_truth_and_the_truth_stays_true(tmp_path):
    prelabel(path := write(tmp_path / "a.ply", labeled=False))
    cloud, truth = pv.read(path), some_labels()
    half, spread = cloud.points[:, 1] > 0, pv.spread(cloud, {0: 2, 1: 3})
    guesses = [
        pv.PointCloud(cloud.points[half], labels=cloud.labels[half]),
        pv.PointCloud(cloud.points, labels=cloud.labels - 1),
        pv.PointCloud(cloud.points, labels=np.where(half, spread.labels + 10, 0)),
        pv.PointCloud(cloud.points, labels=np.where(np.arange(COUNT) == 7, 9, cloud.labels)),
    ]
    for number, guess in enumerate([*guesses, pv.PointCloud(cloud.points, labels=truth)]):
        pv.write(tmp_path / f"{number}.ply", guess)
        assert stored(tmp_path / f"{number}.ply").labels.trusted((0,)).any() == (number == len(guesses))


@pytest.mark.parametrize(
    ("labels", "expected"), [("touched", "pre-labeled"), ("renumbered", "pre-labeled"), ("true", "reviewed")]
)
def test_a_remark_that_another_program_keeps_holds_while_the_labels_are_the_models(
    tmp_path, labels, expected
):
    import laspy

    guess = prelabel(path := write(tmp_path / "a.las", labeled=False))
    tile = laspy.read(path)
    touched = np.where(np.arange(COUNT) == 3, 9, guess)
    tile.classification = {"touched": touched, "renumbered": guess + 1, "true": some_labels()}[labels].astype(
        "u1"
    )
    tile.write(tmp_path / "b.las")
    assert stored(tmp_path / "b.las").status == expected


def test_labels_in_a_guessed_column_follow_a_copy_and_no_other_file(tmp_path):
    labels = 1 + (points()[:, 0] > 0)
    for name, column in (("a", labels), ("intensity", np.arange(COUNT))):
        np.savetxt(tmp_path / f"{name}.txt", np.column_stack([points(), column]), "%g")
    project, scan = window(tmp_path / "a.txt")
    paint(project, scan, range(COUNT), 3)
    project.save()
    copy_files(tmp_path, tmp_path / "copy")
    assert (
        set(pv.read(tmp_path / "copy" / "a.txt").labels) == {3}
        and pv.read(tmp_path / "intensity.txt").labels is None
    )


@pytest.mark.parametrize("suffix", [".csv", ".npy", ".ply", ".laz"])
def test_a_second_fields_provenance_follows_a_part_of_the_cloud(tmp_path, cli, suffix):
    path, second = write(tmp_path / "a.ply", guess=some_labels(1)), ReadOptions(label_field="guess")
    prelabel(path, options=second)
    assert cli("convert", path, part := tmp_path / "out" / f"b{suffix}", "--thin", 50)[0] == 0
    assert 1 < len(stored(part).cloud) < COUNT
    assert stored(part).status == Status.REVIEWED and stored(part, second).status == Status.PRELABELED


def test_a_model_that_repeats_reviewed_labels_leaves_their_copies_reviewed(tmp_path):
    prelabel(path := write(tmp_path / "first" / "a.pts", labeled=False))
    project, scan = window(path)
    project.mark_reviewed(scan)
    project.save()
    copy_files(path.parent, tmp_path / "copy")
    prelabel(again := write(tmp_path / "again" / "a.pts", labeled=False))
    assert status(again) == Status.PRELABELED and status(tmp_path / "copy" / "a.pts") == Status.REVIEWED
    project.undo()
    project.save()
    assert status(tmp_path / "copy" / "a.pts") == Status.PRELABELED


@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_an_erased_classification_stays_the_label_field(tmp_path, suffix):
    project, scan = window(path := write(tmp_path / f"a{suffix}", label=some_labels(1)))
    paint(project, scan, range(COUNT), 1)
    project.save()
    pv.write(copy := tmp_path / "b.laz", pv.read(path))
    for erased in (path, copy):
        assert status(erased) == Status.UNLABELED
        assert np.array_equal(pv.read(erased).fields["label"], some_labels(1))


@pytest.mark.filterwarnings("error")
def test_huge_coordinates_beside_a_guessed_column_give_no_warning(tmp_path):
    np.save(tmp_path / "a.npy", np.column_stack([points() * 1e200, some_labels()]))
    assert len(pv.read(tmp_path / "a.npy")) == COUNT
