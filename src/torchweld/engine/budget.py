"""Hand out cores and memory to the tools that ask for them."""

import heapq
import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from torchweld.engine import resources


class Budget:
    """The lowest rank is served first, and equal ones in the order of asking."""

    def __init__(self, jobs: int | None) -> None:
        """With a number of `jobs`, that many run whatever they need."""
        self.jobs = jobs
        self._limits: tuple[int, float] | None = None
        self._running: list[int] = []
        self._queue: list[tuple[float, int, int, threading.Event]] = []
        self._tickets = itertools.count()
        self._lock = threading.Lock()

    @contextmanager
    def taken(self, memory: int, rank: float) -> Iterator[None]:
        """One core and `memory` bytes. A tool that needs more than there is runs alone."""
        granted = threading.Event()
        with self._lock:
            heapq.heappush(self._queue, (rank, next(self._tickets), memory, granted))
            self._grant()
        granted.wait()
        try:
            yield
        finally:
            with self._lock:
                self._running.remove(memory)
                self._grant()

    def _grant(self) -> None:
        while self._queue and self._fits(self._queue[0][2]):
            _, _, memory, granted = heapq.heappop(self._queue)
            self._running.append(memory)
            granted.set()

    def _fits(self, memory: int) -> bool:
        # Not before it is needed, since measuring slows a build that has nothing to do.
        self._limits = self._limits or (
            (self.jobs, float("inf"))
            if self.jobs
            else (resources.cores(), resources.available_memory())
        )
        cores, total = self._limits
        is_free = len(self._running) < cores and sum(self._running) + memory <= total
        return is_free or not self._running
