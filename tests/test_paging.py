import errno
import os

import numpy as np
import psutil
import pytest

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.user_folders import cache_folder

pytestmark = pytest.mark.usefixtures("paged")


def test_long_arrays_lie_in_files_without_a_name():
    long, short = paging.full((5000, 3), 7, np.int16), paging.full(10, 7, np.int16)
    assert paging.is_paged(long[2:, 1]) and not paging.is_paged(short)
    assert (long == 7).all() and (short == 7).all()
    assert not list(cache_folder().iterdir())


def test_values_outlast_the_return_of_their_pages():
    with paging.limited(paging.Limits(100, 0)):
        array = paging.computed(700_000, lambda rows: np.arange(rows.start, rows.stop) * 3)
        paging.trim()
    assert paging.is_paged(array) and np.array_equal(array, np.arange(700_000) * 3)


@pytest.mark.parametrize("count", [0, 50, 600_000])
def test_the_functions_agree_with_numpy(count):
    values = np.random.default_rng(0).integers(0, 9, count)
    array = paging.copy(values, np.int16)
    rows = paging.rows_where(count, lambda part: array[part] > 5)
    assert np.array_equal(rows, np.flatnonzero(values > 5))
    assert np.array_equal(paging.take(array, rows[::-1]), values[rows[::-1]])
    assert np.array_equal(paging.every(array, 7), values[::7])
    assert paging.is_paged(rows) == (count > 1000)


def test_a_full_disk_leaves_memory_and_then_a_message(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "posix_fallocate", full, raising=False)
    array = paging.zeros(5000)
    assert not paging.is_paged(array) and not array.any()
    memory = psutil.virtual_memory()._replace(available=1000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    with pytest.raises(PointViewerError, match=r"no room for 5,000 points .*POINTVIEWER_CACHE"):
        paging.zeros(5000)
