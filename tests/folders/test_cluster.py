import socket
import sys

import pytest
from tiled import convert, land, tree, wait_for, write_clouds, write_tiles

from pointviewer.errors import Canceled
from pointviewer.folders import cluster as module
from pointviewer.folders.staffing import Staff

distributed = pytest.importorskip("distributed")


def local_cluster(workers):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
        silence_logs=100,
    )


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POINTVIEWER_HOME", str(tmp_path_factory.mktemp("home")))
        with local_cluster(2) as cluster:
            yield cluster.scheduler_address


@pytest.fixture
def refusal(cli, tmp_path):
    write_clouds(tmp_path / "in", 2)

    def refused(address):
        status, text, told = cli("ground", tmp_path / "in", "--out", tmp_path / "out", "--scheduler", address)
        assert (status, text, told.count("\n")) == (2, "", 1) and not tree(tmp_path / "out")
        return told

    return refused


def test_a_cluster_gives_the_same_files(cli, tmp_path, address, monkeypatch):
    write_tiles(tmp_path / "in", land(2, 2))
    (tmp_path / "in" / "bad.laz").write_text("LASF")
    monkeypatch.chdir(tmp_path)
    here, there = cli("ground", "in", "--out", "a"), cli("ground", "in", "--out", "b", "--scheduler", address)
    assert here[0] == there[0] == 2 and here[2] == there[2] and tree(tmp_path / "a") == tree(tmp_path / "b")
    assert (
        cli("convert", "in/0_0.laz", "a.ply")[0]
        == cli("convert", "in/0_0.laz", "b.ply", "--scheduler", address)[0]
        == 0
    )
    assert (tmp_path / "a.ply").read_bytes() == (tmp_path / "b.ply").read_bytes()


def test_cancel_stops_the_clusters_workers(tmp_path, address):
    def cancel(stage, share):
        if not (tmp_path / "mishaps" / "1.endless").exists() and [*(tmp_path / "out").glob(".*.part")]:
            raise Canceled

    clouds = write_clouds(tmp_path / "in", 2)
    with pytest.raises(Canceled):
        convert(clouds, tmp_path / "out", "1.endless", staff=Staff(scheduler=address), progress=cancel)
    wait_for(lambda: not [*(tmp_path / "out").glob(".*.part")])


def test_workers_that_cannot_do_it_are_told_of_in_one_line(refusal, address, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(module, "version", lambda _: "0.0.1")
        assert "not 0.0.1" in refusal(address)
    with monkeypatch.context() as patch:
        patch.setattr(module._work, "__module__", "absent")
        patch.setitem(sys.modules, "absent", module)
        assert "lacks PointViewer" in refusal(address)
    start = module.Cluster.__init__
    monkeypatch.setattr(module.Cluster, "__init__", lambda *given: start(*given[:-1], (tmp_path / "x",) * 2))
    assert "cannot see it" in refusal(address)


def test_workers_that_are_killed_on_the_way_change_nothing(tmp_path, address):
    convert(clouds := write_clouds(tmp_path / "in"), tmp_path / "here", staff=Staff(workers=1))
    assert not convert(clouds, tmp_path / "there", "1.midway", "4.after", staff=Staff(scheduler=address))
    assert tree(tmp_path / "there") == tree(tmp_path / "here") and not tree(tmp_path / "mishaps")


def test_no_dask_no_scheduler_and_no_workers_are_told_of_in_one_line(refusal, monkeypatch):
    monkeypatch.setattr(module, "NO_WORKER_SECONDS", 2)
    with local_cluster(0) as cluster:
        assert "no workers" in refusal(cluster.scheduler_address)
        collect = module.Cluster.collect
        monkeypatch.setattr(module.Cluster, "collect", lambda own: (own._client.close(), collect(own))[1])
        assert "was lost" in refusal(cluster.scheduler_address)
    monkeypatch.setattr(module, "CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        assert "no Dask scheduler" in refusal(address := f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert "no Dask scheduler" in refusal("what://")
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pointviewer[dask]" in refusal(address)
