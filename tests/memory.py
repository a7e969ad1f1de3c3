"""What some work allocates. Paged arrays do not count."""

import tracemalloc


def allocated(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
