"""Nothing is lost: not by a kill, a full disk, another program, or a label file that is left over."""

import errno
import os
import stat
import subprocess
import sys

import numpy as np
import pytest
from formats.cloud_checks import assert_same_cloud, small_cloud

import pointviewer as pv
from pointviewer import formats
from pointviewer.errors import Canceled

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, links and limits")
every_kind = pytest.mark.parametrize(
    "suffix", [".ply", ".pts", ".csv", ".pcd", ".las", ".laz", ".npy", ".bin"]
)


def edited(path, count=40):
    pv.write(path, small_cloud(count, colors=False))
    cloud = pv.read(path)
    cloud.labels += 1
    return cloud


def files_in(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir() if each.is_file()}


@every_kind
def test_the_first_save_keeps_the_original(suffix, tmp_path):
    cloud = edited(tmp_path / f"a{suffix}")
    original = cloud.source.label_path.read_bytes()
    for _ in range(2):
        saved = formats.save_labels(cloud)
        assert_same_cloud(pv.read(cloud.source.path), cloud)
        assert not formats.changed_on_disk(cloud)
        cloud.labels += 1
    assert files_in(tmp_path / ".pointviewer" / "backups") == {saved.name: original}


@every_kind
def test_a_change_by_another_program_is_noticed_and_does_not_leak_in(suffix, tmp_path):
    cloud = edited(path := tmp_path / f"a{suffix}")
    pv.write(path, small_cloud(7, colors=False, seed=1))
    assert formats.changed_on_disk(cloud)
    pv.write(tmp_path / f"b{suffix}", cloud)
    assert_same_cloud(pv.read(tmp_path / f"b{suffix}"), cloud)
    if formats.save_labels(cloud) == path:
        assert_same_cloud(pv.read(path), cloud)


def test_a_label_file_that_appears_is_a_change(tmp_path):
    pv.write(tmp_path / "a.pts", small_cloud(labels=False))
    cloud = pv.read(tmp_path / "a.pts")
    (tmp_path / "a.seg").write_text("1\n" * 40)
    assert formats.changed_on_disk(cloud)


def in_child(code, path):
    prelude = "import sys, pointviewer as pv, pointviewer.formats as f\n"
    prelude += "cloud = pv.read(sys.argv[1])\ncloud.labels += 1\n"
    return subprocess.Popen(
        [sys.executable, "-c", prelude + code, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


@pytest.mark.parametrize("suffix", [".ply", ".pts"])
def test_a_kill_in_the_middle_of_a_save_leaves_the_old_file_whole(suffix, tmp_path):
    cloud = edited(path := tmp_path / f"a{suffix}", 140_000)
    before = files_in(tmp_path)
    with in_child(
        "f.save_labels(cloud, progress=lambda _, done: done > 0.5 and input('halfway\\n'))", path
    ) as child:
        assert child.stdout.readline().strip() == b"halfway"
        child.kill()
    after = files_in(tmp_path)
    (draft,) = after.keys() - before.keys()
    assert after.pop(draft) and after == before
    assert formats.list_clouds(tmp_path) == [path]
    formats.save_labels(cloud)
    assert files_in(tmp_path).keys() == before.keys()


@posix_only
@pytest.mark.parametrize("suffix", [".pts", ".laz"])
def test_running_out_of_room_leaves_the_old_file_whole(suffix, tmp_path):
    formats.keep_backup(edited(path := tmp_path / f"a{suffix}", 9000).source.label_path)
    before = files_in(tmp_path)
    code = (
        "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))\n"
        "try: f.save_labels(cloud)\nexcept pv.PointViewerError as refusal: print(refusal)"
    )
    assert b"cannot be written" in in_child(code, path).communicate()[0]
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("failing_sync", [1, 2])
def test_a_disk_that_fills_at_the_last_moment_changes_neither_cloud_nor_labels(
    failing_sync, tmp_path, monkeypatch
):
    edited(tmp_path / "a.pts")
    before, synced = files_in(tmp_path), set()

    def sync(descriptor):
        if stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
            synced.add(status.st_ino)
        if len(synced) == failing_sync:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(pv.PointViewerError, match="No space left"):
        pv.write(tmp_path / "a.pts", small_cloud(9))
    assert files_in(tmp_path) == before


@every_kind
def test_canceling_changes_nothing(suffix, tmp_path):
    def cancel(stage, done):
        raise Canceled

    cloud = edited(path := tmp_path / f"a{suffix}")
    before = files_in(tmp_path)
    formats.keep_backup(cloud.source.label_path)
    with pytest.raises(Canceled):
        formats.save_labels(cloud, progress=cancel)
    with pytest.raises(Canceled):
        pv.read(path, progress=cancel)
    assert files_in(tmp_path) == before


def test_a_read_only_file_is_refused(tmp_path):
    cloud = edited(path := tmp_path / "a.ply")
    path.chmod(0o444)
    with pytest.raises(pv.PointViewerError, match=r"a\.ply: .*read-only"):
        formats.save_labels(cloud)


@posix_only
def test_a_read_only_folder_is_refused(tmp_path):
    edited(path := tmp_path / "a.ply")
    path.chmod(0o666)
    tmp_path.chmod(0o555)
    # The administrator may write anywhere, so the child gives that up once it is inside the folder.
    code = (
        "import os\nos.chdir(cloud.source.path.parent)\ncloud = pv.read('a.ply')\n"
        "os.getuid() or os.setuid(65534)\n"
        "try: f.save_labels(cloud)\nexcept pv.PointViewerError as refusal: print(refusal)"
    )
    message = in_child(code, path).communicate()[0]
    tmp_path.chmod(0o755)
    assert message.startswith(b"a.ply: cannot be written") and b"Permission denied" in message


@posix_only
def test_saving_follows_a_symlink_and_keeps_permissions(tmp_path):
    edited(real := tmp_path / "real.ply")
    real.chmod(0o640)
    (link := tmp_path / "link.ply").symlink_to(real)
    cloud = pv.read(link)
    cloud.labels[:] = 5
    formats.save_labels(cloud)
    assert link.is_symlink() and set(pv.read(real).labels) == {5}
    for each in (real, tmp_path / ".pointviewer" / "backups" / "link.ply"):
        assert stat.S_IMODE(each.stat().st_mode) == 0o640


@pytest.mark.parametrize("suffix, stale", [(".pts", "a.seg"), (".ply", "a.seg"), (".bin", "a.label")])
def test_a_stale_label_file_is_moved_to_the_backups(suffix, stale, tmp_path):
    (tmp_path / stale).write_bytes(b"1\n" * 80)
    (note,) = pv.write(tmp_path / f"a{suffix}", small_cloud(colors=False, labels=False))
    assert stale in note and pv.read(tmp_path / f"a{suffix}").labels is None
    assert files_in(tmp_path / ".pointviewer" / "backups") == {stale: b"1\n" * 80}


def test_the_labels_of_a_cloud_with_the_same_stem_are_left_alone(tmp_path):
    cloud = edited(tmp_path / "a.pts")
    with pytest.raises(pv.PointViewerError, match=r"belong to a\.pts"):
        pv.write(tmp_path / "a.ply", small_cloud(labels=False))
    pv.write(tmp_path / "a.xyz", cloud)
    assert_same_cloud(pv.read(tmp_path / "a.xyz"), cloud)
    np.testing.assert_array_equal(pv.read(tmp_path / "a.pts").labels, cloud.labels - 1)


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".xyz", ".csv", ".npy", ".las"])
def test_a_field_with_the_name_of_labels_does_not_take_their_place(suffix, tmp_path):
    cloud = small_cloud()
    cloud.fields = {name: np.full(40, 77) for name in ("label", "scalar_Label", "classification", "x")}
    pv.write(tmp_path / f"a{suffix}", cloud)
    found = pv.read(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(found.labels, cloud.labels)
    assert sum(values[0] == 77 for values in found.fields.values()) == 4


def test_labels_in_a_field_that_the_user_chose_are_pointed_out(tmp_path):
    pv.write(tmp_path / "a.ply", pv.PointCloud(np.zeros((2, 3)), fields={"zone": np.array([4, 5])}))
    (note,) = pv.write(tmp_path / "b.ply", pv.read(tmp_path / "a.ply", label_field="zone"))
    assert "zone" in note and pv.read(tmp_path / "b.ply", label_field="zone").labels.tolist() == [4, 5]


@pytest.mark.parametrize(
    "change", [{"labels": [1, 2]}, {"labels": [0.5]}, {"colors": [[0, 0, 256]]}, {"fields": {"f": [1, 2]}}]
)
def test_a_cloud_whose_arrays_do_not_fit_is_refused(change, tmp_path):
    with pytest.raises(pv.PointViewerError, match=r"a\.ply: the"):
        pv.write(tmp_path / "a.ply", pv.PointCloud([[1, 2, 3]], **change))
