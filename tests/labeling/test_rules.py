import numpy as np
import pytest
from projects import COUNT, points, some_labels, window, write

import pointviewer as pv
from pointviewer.labeling.document import Document
from pointviewer.labeling.rules import Histogram, Rule, add_to_limit, quantities, selected, typed_bounds


@pytest.fixture
def document(tmp_path):
    heat = np.r_[np.nan, np.inf, np.arange(2, COUNT) / 10].astype(np.float32)
    fields = {
        "heat": heat,
        "echo": np.arange(COUNT, dtype=np.uint8) % 3,
        "time": 3e8 + np.arange(COUNT) / 1e3,
    }
    return Document(*window(write(tmp_path / "a.ply", **fields, normal=points(1))))


def about(document, name):
    return next(quantity for quantity in quantities(document) if quantity.name == name)


def rows(document, name, low, high=np.inf, over=None):
    return sorted(document.index.rows[selected(document, Rule(about(document, name), low, high), over)])


def test_both_typed_bounds_belong_to_the_range_in_any_type(document):
    assert rows(document, "heat", 0.3, 0.7) == [3, 4, 5, 6, 7]
    assert rows(document, "heat", -np.inf) == [*range(1, COUNT)]
    assert rows(document, "echo", 2.0, 300.0) == [*range(2, COUNT, 3)]
    assert rows(document, "time", 3e8 + 0.0015, 3e8 + 0.0035) == [2, 3]
    assert rows(document, "Height", 12.5) == [*np.flatnonzero(points()[:, 2] >= 12.5)]
    assert rows(document, "normal 1", 0.0) == [*np.flatnonzero(points(1)[:, 1] >= 0)]


def test_hidden_locked_over_and_limits_narrow_it(document):
    assert rows(document, "echo", 0.0, over=3) == [*np.flatnonzero(some_labels() == 3)]
    document.hidden, document.locked = {2}, {3}
    add_to_limit(document, Rule(about(document, "heat"), 15.0))
    add_to_limit(document, Rule(about(document, "echo"), 1.0, 1.0))
    add_to_limit(document, Rule(about(document, "heat"), high=9.0))
    assert str(document.limit) == "echo 1; heat up to 9"
    assert rows(document, "Height", -np.inf) == [row for row in range(4, 91, 3) if some_labels()[row] == 4]


def test_a_band_picks_whole_bars_round_numbers_and_open_ends(document):
    echo, heat = (Histogram.of(document, about(document, name)) for name in ("echo", "heat"))
    assert list(echo.counts) == [67, 67, 66] and heat.counts.sum() == COUNT - 2
    assert echo.bounds(0.6, 1.3) == echo.bounds(*echo.band(1, 1)) == (1, 1)
    assert heat.bounds(heat.edges[0], 7.123456) == (-np.inf, 7.12)


def test_bounds_as_people_type_them():
    assert typed_bounds(" 0,5 m", "") == (0.5, np.inf) and typed_bounds("-1e1", "0,125") == (-10, 0.125)
    for low, high, cause in (("1,000", "", "with a point"), ("nan", "", "no number"), ("2", "1", "above")):
        with pytest.raises(pv.PointViewerError, match=cause):
            typed_bounds(low, high)


@pytest.mark.parametrize("count", [0, 5])
def test_a_cloud_without_a_finite_point_has_nothing_to_select(tmp_path, count):
    pv.write(tmp_path / "a.ply", pv.PointCloud(np.full((count, 3), np.nan), fields={"heat": np.ones(count)}))
    document = Document(*window(tmp_path / "a.ply"))
    assert not len(selected(document, Rule(about(document, "heat")), among=document.index.sample_ranks()))
