"""How long each of a project's files took, so that the next build starts with the longest."""

from collections.abc import Mapping
from pathlib import Path

from torchweld.base import cache
from torchweld.engine.context import BuildContext
from torchweld.engine.scheduler import Task

# Rough figures for a file that has not been timed. Only their order matters.
_SECONDS_PER_BYTE = 1e-4
_SECONDS_FOR_KERNELS = 10


class Timings:
    def __init__(self, ctx: BuildContext) -> None:
        self._path = cache.build_dir("timings", cache.key(ctx.root, ctx.kit.platform))
        self._seconds: dict[str, float] = cache.load(self._path) or {}

    def expected(self, source: Path) -> float:
        size = (cache.stamp(source) or [0])[0]
        guess = size * _SECONDS_PER_BYTE + _SECONDS_FOR_KERNELS * (source.suffix == ".cu")
        return self._seconds.get(str(source), guess)

    def record(self, tasks: Mapping[Path, Task]) -> None:
        if timed := {str(source): task.seconds for source, task in tasks.items() if task.seconds}:
            cache.save(self._path, self._seconds | timed)
