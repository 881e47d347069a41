"""Hand out cores and memory to the tools that ask for them."""

import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from torchweld.engine import resources


@dataclass(order=True)
class _Request:
    rank: float
    ticket: int
    memory: int = field(compare=False)
    # For a tool that can run elsewhere: how many like it the cluster has room for.
    remote_slots: Callable[[], int] | None = field(compare=False)
    granted: threading.Event = field(default_factory=threading.Event, compare=False)


class Budget:
    """The lowest rank is served first, and equal ones in the order of asking."""

    def __init__(self, jobs: int | None) -> None:
        """With a number of `jobs`, that many run here whatever they need."""
        self.jobs = jobs
        self._limits: tuple[int, float] | None = None
        self._waiting: list[_Request] = []
        self._here: list[_Request] = []
        self._elsewhere: list[_Request] = []
        self._tickets = itertools.count()
        self._lock = threading.Lock()

    @contextmanager
    def taken(
        self, memory: int, rank: float, remote_slots: Callable[[], int] | None = None
    ) -> Iterator[bool]:
        """One core and `memory` bytes. Yields whether they are the cluster's."""
        request = _Request(rank, next(self._tickets), memory, remote_slots)
        with self._lock:
            self._waiting.append(request)
            self._grant()
        # Workers may join at any time.
        while not request.granted.wait(1 if remote_slots else None):
            with self._lock:
                self._grant()
        try:
            yield request in self._elsewhere
        finally:
            with self._lock:
                (self._here if request in self._here else self._elsewhere).remove(request)
                self._grant()

    def _grant(self) -> None:
        is_first = True
        for request in sorted(self._waiting):
            if request.remote_slots and len(self._elsewhere) < request.remote_slots():
                self._elsewhere.append(request)
            elif is_first and self._fits(request.memory):
                self._here.append(request)
            else:
                # Smaller tools do not pass it, or it might never get its memory.
                is_first = False
                continue
            self._waiting.remove(request)
            request.granted.set()

    def _fits(self, memory: int) -> bool:
        """A tool that needs more than there is runs alone."""
        # Not before it is needed, since measuring slows a build that has nothing to do.
        self._limits = self._limits or (
            (self.jobs, float("inf"))
            if self.jobs
            else (resources.cores(), resources.available_memory())
        )
        cores, total = self._limits
        needed = memory + sum(each.memory for each in self._here)
        return not self._here or (len(self._here) < cores and needed <= total)
