"""The cores and memory that a build may use."""

import os
import sys
from contextlib import suppress
from pathlib import Path

GIB = 1 << 30
# The peak of one compiler on a file that includes all of torch, with room to spare.
BYTES_PER_JOB = {"clang": 3 * GIB // 2, "gcc": 3 * GIB, "msvc": 3 * GIB, "nvcc": 4 * GIB}


def job_count(bytes_per_job: int, requested: int | None = None) -> int:
    """`requested`, or as many jobs as both cores and free memory allow."""
    return requested or max(1, min(cores(), available_memory() // bytes_per_job))


def available_memory() -> int:
    import psutil

    available = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        # A container's limit, which the figure above ignores.
        available = min(available, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return available


def cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    count = len(affinity(0)) if affinity else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        count = min(count, -(-quota // period))
    return count


def largest_child() -> int:
    """The most memory that any program which this process has run needed. Windows does not say."""
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10
