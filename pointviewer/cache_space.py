"""Keeping the block cache within its bounds.

Each thing in the cache's folder starts with the number of the process that made it. It is an entry, a folder
that counts once it has its CONTENTS, or else unfinished work, which counts only while that process runs.
"""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from pointviewer.user_folders import cache_folder

CONTENTS, ORIGIN = "contents", "origin"
MAX_BYTES, MAX_IDLE_DAYS = 40 << 30, 30


def entries() -> list[Path]:
    """The one that was used longest ago comes first."""
    used = {}
    for contents in cache_folder().glob(f"*/{CONTENTS}"):
        with suppress(OSError):
            used[contents.parent] = contents.stat().st_mtime
    return sorted(used, key=used.__getitem__)


def remove(entry: Path) -> None:
    """A window that has it open keeps its arrays."""
    with suppress(OSError):
        (entry / CONTENTS).unlink()
    shutil.rmtree(entry, ignore_errors=True)


def clean(wanted_bytes: int = 0) -> None:
    """Removes what is of no more use, and then the oldest entries until the rest is within bounds."""
    with suppress(OSError):
        _remove_leftovers()
        for entry in entries():
            idle_days = (time.time() - (entry / CONTENTS).stat().st_mtime) / 86_400
            if idle_days > MAX_IDLE_DAYS or not Path(os.fsdecode((entry / ORIGIN).read_bytes())).exists():
                remove(entry)
    with suppress(OSError):
        sizes = {entry: sum(file.stat().st_size for file in entry.iterdir()) for entry in entries()}
        while sizes:
            free, total = shutil.disk_usage(cache_folder()).free, sum(sizes.values())
            # It never takes more than it leaves, except for the latest cloud.
            if free >= wanted_bytes and (total <= min(MAX_BYTES, free) or len(sizes) == 1):
                break
            remove(oldest := next(iter(sizes)))
            del sizes[oldest]


def _remove_leftovers() -> None:
    import psutil

    for item in cache_folder().glob("[0-9]*-*"):
        maker = item.name.partition("-")[0]
        if maker.isdecimal() and not (item / CONTENTS).exists() and not psutil.pid_exists(int(maker)):
            with suppress(OSError):
                remove(item) if item.is_dir() else item.unlink()
