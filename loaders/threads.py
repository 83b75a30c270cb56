"""How many threads encode or decode frames."""

import os

_MAX_THREADS = 8  # Part of each frame's work is not parallel, so more would wait.


def thread_count() -> int:
    """Give one thread a core, up to eight."""
    return min(os.cpu_count() or 1, _MAX_THREADS)
