"""Memory, disk and the length of paths."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from torchweld.base.findings import Finding
from torchweld.causes import finding
from torchweld.diagnose.doctor.environment import Environment
from torchweld.kit.model import Torch

_GIB = 1 << 30
_MAX_PATH = 259
# The deepest file that a build writes or reads under the cache is in a fetched torch.
_ROOM_UNDER_CACHE = 170


def check(environment: Environment) -> Iterator[Finding]:
    yield from _memory(environment)
    cache = environment.machine.downloads.parent
    free = shutil.disk_usage(next(filter(Path.exists, (cache, *cache.parents)))).free
    if free < 2 * _GIB:
        message = f"The disk of the cache, {cache}, has only {free / _GIB:.1f} GiB free."
        yield finding("disk-full", message, severity="warning")
    if environment.platform.is_windows and environment.is_native:
        yield from _paths(cache, environment.torch)


def _memory(environment: Environment) -> Iterator[Finding]:
    asked = environment.machine.variable("MAX_JOBS")
    jobs = int(asked) if asked.isdecimal() else 1
    if jobs * environment.memory_per_job > environment.free_memory:
        fits = environment.free_memory // environment.memory_per_job
        yield finding(
            "compiler-out-of-memory",
            f"{f'MAX_JOBS={jobs}' if jobs > 1 else 'One compiler'} may need "
            f"{jobs * environment.memory_per_job / _GIB:.1f} GiB of memory, "
            f"and {environment.free_memory / _GIB:.1f} GiB is free.",
            fix=f"Unset MAX_JOBS, or set it to {fits}." if fits else "Close other programs.",
            severity="warning",
        )


def _paths(cache: Path, torch: Torch | None) -> Iterator[Finding]:
    """cl.exe and nvcc keep to 260 characters, whatever Windows's own setting is."""
    if len(str(cache)) + _ROOM_UNDER_CACHE > _MAX_PATH:
        message = f"Files under the cache, {cache}, may be beyond the reach of cl.exe and nvcc."
        fix = r"Set TORCHWELD_CACHE to a short folder, such as C:\tw."
        yield finding("path-too-long", message, fix=fix, severity="warning")
    for record in torch.site.glob("torch-*.dist-info/RECORD") if torch and torch.site else ():
        headers = re.findall(rb"^torch/include/[^,]*", record.read_bytes(), re.MULTILINE)
        longest = len(str(record.parent.parent)) + 1 + max(map(len, headers), default=0)
        if longest > _MAX_PATH:
            yield finding(
                "path-too-long",
                f"Paths of torch's headers are up to {longest} characters long, "
                f"and cl.exe and nvcc open none over {_MAX_PATH}.",
                fix=r"Make the environment in a short folder, such as C:\env.",
                severity="warning",
            )
