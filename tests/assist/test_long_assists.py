"""Spread and the clicks on clouds whose arrays lie on the disk."""

import numpy as np
import pytest
from towns import BUILDING, town

import pointviewer as pv
from pointviewer import paging
from pointviewer.labeling import edits
from pointviewer.labeling.document import Document
from pointviewer.project.project import Project
from pointviewer.segmentation import smart_fix
from pointviewer.segmentation.mapped import MappedModel
from pointviewer.segmentation.objects import runs, search
from pointviewer.segmentation.objects.clicking import object_at
from pointviewer.selection import regions

IN_MEMORY = paging.Limits(10**9, 1 << 30)


def opened(cloud, path):
    pv.write(path, pv.PointCloud(cloud.points))
    project = Project(path.parent)
    return Document(project, project.open(project.scan(path).load()))


def roof_of(cloud, lot):
    """The rows of a roof, the one nearest to its middle first."""
    lots = (cloud.points[:, :2] - cloud.points[:, :2].min(axis=0)) // 20
    rows = np.flatnonzero((lots == lot).all(axis=1) & (cloud.labels == BUILDING))
    return rows[np.linalg.norm(cloud.points[rows] - cloud.points[rows].mean(axis=0), axis=1).argsort()]


def test_spread_gives_the_same_on_the_disk_with_most_points_as_hints(paged):
    cloud = town(side=40)
    rows = np.flatnonzero(cloud.points[:, 0] < np.quantile(cloud.points[:, 0], 0.8))
    with paging.limited(IN_MEMORY):
        expected = pv.spread(cloud, (rows, cloud.labels[rows]))
    found = pv.spread(
        pv.PointCloud(paging.copy(cloud.points)), (paging.copy(rows), paging.take(cloud.labels, rows))
    )
    assert paging.is_paged(found.labels) and paging.is_paged(found.confidence)
    assert np.array_equal(found.labels, expected.labels) and np.mean(found.labels == cloud.labels) > 0.97


@pytest.mark.parametrize("author_is_model", [True, False])
def test_smart_fix_in_a_large_scene_shows_the_model_only_the_vicinity(
    paged, tmp_path, monkeypatch, author_is_model
):
    cloud, model, seen = town(side=120, density=4), MappedModel(pv.load_model("airborne", "cpu")), []
    document, roof = opened(cloud, tmp_path / "a.ply"), roof_of(cloud, 1)
    author = edits.Author.MODEL if author_is_model else edits.Author.APPROVED
    document.project.do(
        edits.Change("Segment", edits.relabel(document.scan, np.arange(len(cloud)), cloud.labels, author))
    )
    predict = model.model.predict
    monkeypatch.setattr(
        model.model,
        "predict",
        lambda part, *more, **named: seen.append(part) or predict(part, *more, **named),
    )
    monkeypatch.setattr(smart_fix, "WHOLE_UP_TO", 10_000)
    monkeypatch.setattr(smart_fix, "RADIUS", 40)
    for row in roof[:2]:
        document.project.do(smart_fix.repair(document, model, document.ranks[row], 64)(None, None))
    assert len({*seen}) == 1 and len(seen[0]) < len(cloud) / 2
    assert np.mean(document.labels[roof] == 64) > 0.8
    assert np.mean(document.labels[cloud.labels != BUILDING] == 64) < 0.01
    assert sorted(np.flatnonzero(document.authors == edits.Author.USER)) == sorted(roof[:2])
    far = roof_of(cloud, 5)
    document.project.do(smart_fix.repair(document, model, document.ranks[far[0]], 65)(None, None))
    assert np.mean(document.labels[far] == 65) > 0.8


def test_a_region_in_a_long_cloud_keeps_near_its_click(paged, tmp_path, monkeypatch):
    monkeypatch.setattr(regions, "NEARBY_METERS", 30)
    monkeypatch.setattr(regions, "NEARBY_POINTS", 1000)
    cloud = town(side=120, density=8)
    document = opened(cloud, tmp_path / "a.ply")
    for lot in (1, 4):
        roof = document.ranks[roof_of(cloud, lot)]
        usable = ~np.isin(np.arange(len(cloud)), roof[-20:])
        found = document.regions.grow(roof[0], regions.Shape.PIECE, usable, document.up).at(0.5)
        assert sorted(found) == sorted(roof[:-20])
    land = document.index.positions[document.regions.grow(0, regions.Shape.PLANE, None, document.up).at(0.5)]
    assert 25 < np.linalg.norm(land - document.index.positions[0], axis=1).max() < 60


def test_an_object_is_the_same_on_the_disk_and_in_chunks(paged, tmp_path, monkeypatch):
    cloud = town(side=40, density=40)
    roof = roof_of(cloud, 1)

    def clicked(name):
        document = opened(cloud, tmp_path / name)
        return np.sort(document.index.rows[object_at(document, [int(document.ranks[roof[0]])], [])])

    with paging.limited(IN_MEMORY):
        expected = clicked("a.ply")
    monkeypatch.setattr(runs, "_CHUNK", 4096)
    monkeypatch.setattr(search, "_MAX_DECIDED", 100)
    assert len(expected) > 1000 and len(np.setxor1d(clicked("b.ply"), expected)) < 0.01 * len(expected)
