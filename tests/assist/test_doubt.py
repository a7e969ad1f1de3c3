import numpy as np

from pointviewer.selection import doubt as doubting
from pointviewer.selection.doubt import doubtful_regions

POINTS = np.random.default_rng(0).random((20_000, 3)) * [100, 100, 0] + [500_000, 4_200_000, 0]


def near(place, radius):
    return np.linalg.norm(POINTS[:, :2] - [500_000, 4_200_000] - place, axis=1) < radius


def test_the_worst_place_comes_first():
    doubt = (0.05 + 0.9 * near([20, 70], 2) + 0.5 * near([80, 30], 2)).astype(np.float32)
    (first, radius), (second, _) = doubtful_regions(POINTS, doubt)
    assert np.allclose(first, [500_020, 4_200_070, 0], atol=1) and 2 < radius < 10
    assert np.allclose(second, [500_080, 4_200_030, 0], atol=1)


def test_regions_are_limited_and_apart():
    regions = doubtful_regions(POINTS, np.ones(len(POINTS), dtype=np.float32), limit=12)
    assert len(regions) == 12
    for index, (center, radius) in enumerate(regions):
        assert all(np.linalg.norm(center - other) >= 2 * radius for other, _ in regions[:index])


def test_one_wrong_point_is_found_in_a_sampled_cloud(monkeypatch):
    monkeypatch.setattr(doubting, "MAX_SAMPLED", 500)
    doubt = np.zeros(len(POINTS), dtype=np.float32)
    doubt[[5, 777]] = np.nan, 1
    [(center, _)] = doubtful_regions(POINTS, doubt)
    assert np.allclose(center, POINTS[777], rtol=0)


def test_no_doubt_and_no_position_give_no_regions():
    assert doubtful_regions(POINTS, np.zeros(len(POINTS), dtype=np.float32)) == []
    assert doubtful_regions(np.full((3, 3), np.nan), np.ones(3, dtype=np.float32)) == []
    assert doubtful_regions(np.empty((0, 3)), np.empty(0, dtype=np.float32)) == []
