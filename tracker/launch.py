"""What torchrun tells each process that it starts."""

import os


def launch_place() -> tuple[int, int]:
    """Give this process's rank, and how many there are. One that torchrun did not start is the first of one."""
    if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    return 0, 1


def is_leader() -> bool:
    """Tell whether this is the process that reports."""
    return launch_place()[0] == 0
