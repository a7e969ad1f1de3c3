"""How long work reports to whoever waits for it."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

# Called with the stage's name and the share of the whole job that is done, 0 to 1.
# It may raise Canceled, so work calls it often and stays consistent across each call.
Progress = Callable[[str, float], None]


def silent(stage: str, done: float) -> None:
    """The callback for callers who do not watch."""


# `paging` puts its upkeep here once an array is paged.
between_chunks: Callable[[], object] = lambda: None  # noqa: E731


def portion(progress: Progress, start: float, end: float) -> Progress:
    """A callback for one step, whose 0 to 1 fills `start` to `end` of the whole."""
    return lambda stage, done: progress(stage, start + (end - start) * done)


def in_chunks(
    count: int, size: int = 250_000, progress: Progress = silent, stage: str = ""
) -> Iterator[slice]:
    """Slices of at most `size` that cover `count` rows, with progress reported before each.

    The usual size is small enough that no array operation costs much memory or keeps the window waiting.
    """
    for start in range(0, count, size):
        progress(stage, start / count)
        between_chunks()
        yield slice(start, min(start + size, count))


def for_files(progress: Progress, paths: Sequence[Path]) -> Iterator[Progress]:
    """A callback for each of `paths` in turn, which names the file as the stage."""
    for place, path in enumerate(paths):
        yield lambda _, done, place=place, path=path: progress(path.name, (place + done) / len(paths))  # type: ignore[misc]
