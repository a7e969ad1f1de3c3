"""Clouds that do not fit into memory, here those of more than a thousand points."""

import errno
import os
import pickle
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from memory import allocated

import pointviewer as pv
from pointviewer import cache_space, formats, paging
from pointviewer.errors import Canceled
from pointviewer.geometry import thinning
from pointviewer.geometry.blocks import BLOCK, build_index
from pointviewer.geometry.voxels import central_rows
from pointviewer.labeling import edits, objects
from pointviewer.labeling.glimpse import Glimpse
from pointviewer.labeling.loading import keep_saved, read_document
from pointviewer.project.export import save_as
from pointviewer.project.project import Project
from pointviewer.project.provenance import Author, Status
from pointviewer.user_folders import cache_folder

pytestmark = pytest.mark.usefixtures("paged")
COUNT = 30_000
IN_MEMORY = paging.Limits(10**9, 10**9)


def field(seed=0, count=COUNT):
    random = np.random.default_rng(seed)
    points = (random.random((count, 3)) * (200, 100, 2)).round(2) + np.array([650_000, 5_400_000, 0])
    labels = np.where(points[:, 0] < 650_100, 2, 6).astype(np.int32)
    return pv.PointCloud(points, random.integers(0, 256, (count, 3), np.uint8), labels)


def written(path, cloud=None):
    path.parent.mkdir(exist_ok=True)
    with paging.limited(IN_MEMORY):
        pv.write(path, cloud or field())
    return path


def opened(path, **options):
    document = read_document(project := Project(path.parent), path, **options)
    project.open(document.scan)
    return document


def paint(document, rows, value):
    document.project.do(edits.paint(document, document.ranks[rows], value))


def save(document):
    document.project.save()
    keep_saved(document)


@pytest.fixture
def reads(monkeypatch):
    """The files that have been read."""
    paths, read = [], formats.read
    monkeypatch.setattr(formats, "read", lambda path, *a, **k: paths.append(path) or read(path, *a, **k))
    return paths


def test_the_index_holds_each_finite_point_once_in_compact_blocks():
    cloud = field(count=20 * BLOCK)
    cloud.points[::50], cloud.points[7], cloud.points[1::9] = np.nan, 1e30, cloud.points[1]
    index = build_index(cloud)
    assert paging.is_paged(index.positions)
    assert np.array_equal(np.sort(index.rows), np.flatnonzero(cloud.finite_mask()))
    near = index.rows != 7
    assert np.allclose(index.to_file(index.positions)[near], cloud.points[index.rows[near]], 0, 1e-4)
    assert np.median(np.prod((index.high - index.low)[:, :2], axis=1)) < 200 * 100 / 6


@pytest.mark.parametrize("suffix", [".laz", ".las", ".ply", ".pcd", ".npy", ".csv", ".pts"])
def test_a_file_is_read_once_and_its_edits_are_exact(tmp_path, reads, suffix):
    path, wanted = written(tmp_path / f"a{suffix}"), field().labels
    first = opened(path)
    assert paging.is_paged(first.cloud.points) and paging.is_paged(first.labels)
    paint(first, np.arange(100, 20_000), 9)
    paint(first, np.arange(50, 150), 5)
    wanted[100:20_000], wanted[50:150] = 9, 5
    assert np.array_equal(opened(path).labels, field().labels)  # another window sees only what is saved
    save(first)
    again = opened(path)
    assert np.array_equal(again.labels, wanted) and again.count(9) == np.count_nonzero(wanted == 9)
    assert np.array_equal(np.flatnonzero(again.authors == Author.USER), np.arange(50, 20_000))
    assert np.array_equal(np.array(again.slots.values)[again.label_slots & 0x3FFF], wanted[again.index.rows])
    heads = again.index.sample_ranks(100)
    assert np.array_equal(again.index.positions_at(heads), again.index.positions[heads])
    assert np.array_equal(
        again.index.colors_at(again.cloud.colors, heads), field().colors[again.index.rows[heads]]
    )
    paint(again, again.index.rows[heads], 4)
    assert (again.shown_slots(heads) & 0x3FFF == again.slots.slot(4)).all()
    again.project.undo()
    paint(again, np.array([0]), 9)
    save(again)
    assert reads == [path] and len(cache_space.entries()) == 1
    with paging.limited(IN_MEMORY):
        saved = pv.read(path)
    assert np.array_equal(saved.labels, [9, *wanted[1:]]) and np.array_equal(saved.colors, field().colors)
    assert np.allclose(saved.points, field().points, 0, 1e-6)


def test_long_edits_are_undone_and_recovered(tmp_path):
    document = opened(path := written(tmp_path / "a.ply"))
    project, predicted = document.project, paging.copy(np.arange(COUNT) % 3 + 2, np.int32)
    project.do(objects.create(document.scan, np.arange(0, COUNT, 2), 6))
    project.do(objects.create(document.scan, np.arange(0, COUNT, 4), 2))
    assert [len(found.rows) for found in document.objects.by_key.values()] == [COUNT // 4] * 2
    before = document.labels.copy()
    document.set_prediction("model", [2, 3, 4], predicted, np.ones(COUNT, np.float32))
    project.do(edits.accept_all(document))
    wanted = np.where(np.arange(COUNT) % 2, predicted, before)
    assert np.array_equal(document.labels, wanted)
    project.undo()
    assert np.array_equal(document.labels, before)
    project.redo()
    project.journal.release()  # as a kill does
    again = opened(path)
    again.project.recover(again.project.recovery(again.scan))
    assert np.array_equal(again.labels, wanted) and again.scan.status == Status.PRELABELED
    assert np.array_equal(again.objects.by_key[2, 2].rows, np.arange(0, COUNT, 4))


@pytest.mark.parametrize("suffix", [".laz", ".ply"])
def test_a_field_that_a_save_adds_is_known_to_the_cache(tmp_path, reads, suffix):
    path = written(tmp_path / f"a{suffix}")
    for start in (0, 10):
        document = opened(path)
        document.project.do(objects.create(document.scan, np.arange(start, start + 10), 6))
        save(document)
    document = opened(path)
    save_as(document.project, document.scan, copy := tmp_path / f"b{suffix}")
    assert reads == [path] and len(document.objects.by_key) == 2
    for saved in map(pv.read, (path, copy)):
        assert saved.instances[:21].tolist() == [1] * 10 + [2] * 10 + [0]
        assert np.array_equal(saved.colors, field().colors) and (saved.labels[:20] == 6).all()


def test_a_file_that_changed_behind_its_old_date_is_read_again(tmp_path):
    opened(path := written(tmp_path / "a.ply"))
    status, other = path.stat(), written(tmp_path / "other" / "a.ply", field(seed=1))
    time.sleep(0.02)
    path.write_bytes(other.read_bytes())
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert np.array_equal(opened(path).labels, field(seed=1).labels)


def test_a_new_label_file_and_a_new_review_are_seen(tmp_path, reads):
    path = written(tmp_path / "a.xyz", pv.PointCloud(field().points))
    assert not opened(path).has_labels()
    np.savetxt(tmp_path / "a.seg", field().labels, "%d")
    paint(document := opened(path), np.arange(9), 3)
    document.project.do(edits.Change("", edits.relabel(document.scan, np.arange(9, 99), 3, Author.MODEL)))
    save(document)
    assert opened(path).scan.status == Status.PRELABELED
    (project := Project(tmp_path)).mark_reviewed(project.open(project.scan(path)))
    project.save()
    reads.clear()
    assert opened(path).scan.status == Status.REVIEWED and not reads


@pytest.mark.parametrize("damage", ["cut", "gone", "contents", "foreign"])
def test_a_damaged_entry_is_made_anew(tmp_path, damage):
    opened(path := written(tmp_path / "a.laz"))
    (entry,) = cache_space.entries()
    contents = (entry / "contents").read_bytes()
    if damage in ("cut", "gone"):
        (entry / "0").unlink()
        damage == "cut" and (entry / "0").write_bytes(b"short")
    elif damage == "contents":
        (entry / "contents").write_bytes(contents[:-40])
    else:
        making = type("Making", (), {"__reduce__": lambda _: (os.mkdir, (str(tmp_path / "made"),))})
        (entry / "contents").write_bytes(contents[:25] + pickle.dumps(making()))
    assert np.array_equal(opened(path).labels, field().labels)
    assert cache_space.entries() not in ([], [entry]) and not (tmp_path / "made").exists()


def test_the_cache_is_bounded_and_cleans_itself(tmp_path, monkeypatch):
    def cached():
        return [(entry / "origin").read_text()[-5] for entry in cache_space.entries()]

    paths = [written(tmp_path / f"{name}.ply") for name in "abcd"]
    in_use = opened(paths[0])
    size = sum(file.stat().st_size for file in cache_space.entries()[0].iterdir())
    monkeypatch.setattr(cache_space, "MAX_BYTES", 3.5 * size)
    for path in (paths[1], paths[2], paths[1], paths[3]):
        time.sleep(0.02)
        opened(path)
    assert cached() == ["c", "b", "d"]
    os.utime(cache_space.entries()[0] / "contents", (0, time.time() - 31 * 86_400))
    paths[1].unlink()
    cache_space.clean()
    assert cached() == ["d"]
    paint(in_use, np.arange(5000), 7)
    save(in_use)
    assert (opened(paths[0]).labels[:5000] == 7).all()


_KILLED = """
import os, sys
from pathlib import Path
from pointviewer import paging
from pointviewer.labeling.loading import read_document
from pointviewer.project.export import save_as
from pointviewer.project.project import Project
paging.limits, path = paging.Limits(1000, 1 << 26), Path(sys.argv[1])
read_document(Project(path.parent), path, None, lambda stage, done: done > float(sys.argv[2]) and os._exit(9))
"""


@pytest.mark.parametrize("share", [0.6, 0.96])
def test_what_a_kill_leaves_is_never_used_and_is_removed(tmp_path, share):
    path = written(tmp_path / "a.laz")
    assert subprocess.run([sys.executable, "-c", _KILLED, path, str(share)], check=False).returncode == 9
    left = {*cache_folder().iterdir()}
    assert left and not cache_space.entries()
    assert np.array_equal(opened(path).labels, field().labels)
    assert not left & {*cache_folder().iterdir()}


def test_a_cancel_leaves_nothing(tmp_path):
    def progress(stage, done):
        if done > 0.96:
            raise Canceled

    with pytest.raises(Canceled):
        opened(written(tmp_path / "a.laz"), progress=progress)
    assert not any(item.is_dir() for item in cache_folder().iterdir())


@pytest.mark.parametrize("allowed", [0, 3, 12])
def test_work_goes_on_when_the_disk_fills_up(tmp_path, monkeypatch, allowed):
    path, calls, usage = written(tmp_path / "a.ply"), iter(range(10**6)), shutil.disk_usage(tmp_path)
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: usage if next(calls) < allowed else usage._replace(free=0)
    )
    paint(document := opened(path), np.arange(5000), 7)
    assert not (opened(path).labels == 7).any()
    save(document)
    assert np.array_equal(opened(path).labels, [*[7] * 5000, *field().labels[5000:]])


def test_a_disk_without_links_gets_copies(tmp_path, monkeypatch, reads):
    def refuse(*_):
        raise OSError(errno.EPERM, "no links")

    monkeypatch.setattr(os, "link", refuse)
    opened(path := written(tmp_path / "a.ply"))
    assert np.array_equal(opened(path).cloud.points, field().points) and len(reads) == 1


@pytest.mark.parametrize("suffix", [".ply", ".las", ".laz"])
def test_the_first_glimpse_spans_the_file(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("pointviewer.labeling.glimpse._SKIM_SECONDS", 60)
    cloud = field(count=500_000)
    cloud.points[:, 0] = np.sort(cloud.points[:, 0])
    glimpse, widths = Glimpse(path := written(tmp_path / f"a{suffix}", cloud)), []

    def look_on(points, total):
        glimpse.add(points, total)
        widths.append(np.ptp(glimpse.index.positions[:, 0]))

    with paging.limited(paging.Limits(100_000, 1 << 26)):
        opened(path, look_on=look_on)
    assert widths[0] > 100 and len(glimpse.index) >= len(cloud)


def test_a_ply_is_skimmed_past_the_elements_before_its_vertices(tmp_path):
    header = "ply\nformat binary_little_endian 1.0\nelement camera 2\nproperty float f\nelement vertex 2\n"
    header += "".join(f"property float {axis}\n" for axis in "zyx") + "end_header\n"
    (path := tmp_path / "a.ply").write_bytes(header.encode() + np.float32([9, 9, 3, 2, 1, 6, 5, 4]).tobytes())
    assert np.unique(next(formats.skim_points(path)), axis=0).tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_copc_is_skimmed_by_its_index(real_data):
    path = real_data / "files" / "public" / "pdal_1.2-with-color.copc.laz"
    levels, points = [*formats.skim_points(path)], pv.read(path).points
    assert 0 < len(levels[0]) < len(points) / 4
    assert np.allclose(np.unique(np.concatenate(levels), axis=0), np.unique(points, axis=0), 0, 1e-6)


@pytest.mark.parametrize("suffix", [".laz", ".ply", ".pcd", ".npy", ".csv", ".pts"])
def test_commands_give_the_same_files_and_facts(tmp_path, cli, monkeypatch, suffix):
    cloud = field()
    cloud.instances = np.arange(COUNT) % 5
    source, results = written(tmp_path / "a.ply", cloud), []
    for limits in (paging.limits, IN_MEMORY):
        monkeypatch.setattr(paging, "IN_COMMANDS", limits)
        shutil.rmtree(out := tmp_path / "out", ignore_errors=True)
        assert cli("convert", source, out / f"b{suffix}")[0] == 0
        assert cli("convert", out / f"b{suffix}", out / "c.ply", "--class", "6")[0] == 0
        files = {path.name: path.read_bytes() for path in out.iterdir() if path.is_file()}
        results.append((files, cli("info", out / f"b{suffix}", "--json")))
    assert results[0] == results[1]


def test_thinning_and_strays_do_not_depend_on_the_pieces(monkeypatch):
    points = field(count=150_000).points + np.random.default_rng(0).random((150_000, 3)) / 100
    middle = np.median(points[::151], axis=0)
    wanted = np.sort(central_rows((points - middle) / 9))
    assert np.array_equal(thinning.thinned_rows(paging.copy(points), 9), wanted)
    points[:3] += [(5000, 0, 0), (0, 0, 30), (0, -900, 0)]
    monkeypatch.setattr(thinning, "_TILE_POINTS", 50_000)
    assert np.flatnonzero(thinning.strays(paging.copy(points))).tolist() == [0, 1, 2]


def test_objects_of_millions_of_points_are_edited_and_measured_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr("pointviewer.geometry.pieces._SAMPLE", 5000)
    monkeypatch.setattr(paging, "limits", paging.Limits(100_000, 1 << 30))
    cloud = field(count=(count := 4_000_000))
    cloud.points[count // 4 :, 0] += 400
    scan = (document := opened(written(tmp_path / "a.ply", cloud))).scan
    rows, known, key = paging.copy(np.arange(count, dtype=np.int32)), document.objects, (6, 1)

    def sizes_after(describe):
        changes = []
        assert allocated(lambda: changes.append(describe())) < 16 << 20
        document.project.do(changes[0])
        assert allocated(lambda: known.by_key) < 16 << 20
        return sorted(len(found.rows) for found in known.by_key.values())

    def both():
        return [*known.by_key.values()]

    objects.split_class(scan, np.arange(99))  # which loads SciPy
    assert sizes_after(lambda: objects.create(scan, rows, 6)) == [count]
    assert allocated(lambda: known.box(known.by_key[key], document.up)) < 16 << 20
    assert np.allclose(known.box(known.by_key[key], document.up).size, (600, 100, 2), 0.03)
    assert sizes_after(lambda: objects.take_from(scan, rows[:1], objects.ObjectKey(*key))) == [count - 1]
    assert sizes_after(lambda: objects.take_from(scan, rows, objects.ObjectKey(*key))) == []
    assert sizes_after(lambda: objects.split_class(scan, rows)) == [count // 4, 3 * count // 4]
    assert sizes_after(lambda: objects.reclassify(scan, both(), 2, known)[0]) == [count // 4, 3 * count // 4]
    assert sizes_after(lambda: objects.merge(scan, both())[0]) == [count]
    assert sizes_after(lambda: objects.split(scan, *both())) == [count // 4, 3 * count // 4]
    assert sizes_after(lambda: objects.delete(scan, both())) == []
