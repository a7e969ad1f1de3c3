import numpy as np
import pytest

import pointviewer as pv
from pointviewer.alignment.pairs.evaluation import score_pairs, summarize
from pointviewer.alignment.scenes import LOG, LOW_OVERLAP_LOG, scored_pairs


@pytest.fixture
def scenes(real_data):
    return real_data / "scans" / "test"


@pytest.mark.parametrize(
    ("scene", "log", "most_shift", "count", "least_right"),
    [
        ("redkitchen", LOG, 0.3, 8, 7),
        ("mit_lab", LOG, 0.3, 4, 3),
        ("redkitchen", LOW_OVERLAP_LOG, 0.3, 6, 3),
        ("kitchen_rgb", LOG, 0.3, 3, 3),
        ("bunny", LOG, 0.018, 3, 3),
        ("street", LOG, 1.8, 2, 2),
    ],
)
def test_a_seeded_share_of_real_pairs_aligns_from_random_poses(
    scenes, scene, log, most_shift, count, least_right
):
    pairs = np.random.default_rng(0).choice(scored_pairs(scenes / scene, log), count, replace=False)
    scores = summarize(score_pairs(pairs, pv.align, most_shift, turned=True))
    assert scores["right"] >= least_right
    assert scores["aligned_precision"] == 100


def test_the_benchmarks_pairs_are_the_ones_scored(scenes):
    def count(log):
        return sum(len(scored_pairs(scenes / scene, log)) for scene in ("redkitchen", "mit_lab"))

    assert (count(LOG), count(LOW_OVERLAP_LOG)) == (494, 594)


@pytest.mark.parametrize("number", [3, 14, 25])
def test_two_different_rooms_are_not_called_aligned(scenes, number):
    clouds = (pv.read(scenes / scene / f"cloud_bin_{number}.ply") for scene in ("redkitchen", "mit_lab"))
    assert pv.align(*clouds).verdict != "aligned"
