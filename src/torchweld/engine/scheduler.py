"""Run a graph of tasks. Each holds a core only while it runs a tool."""

import contextvars
import graphlib
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from torchweld.base import process, progress
from torchweld.base.process import Completed
from torchweld.engine.budget import Budget
from torchweld.engine.resources import GIB

T = TypeVar("T")
# Most tasks wait for a core or a precompiled header, so there are more threads than cores.
_MAX_THREADS = 256
_ALL_MEMORY = 1 << 62


class Stopped(Exception):
    """Another task has failed."""


class Elsewhere(NamedTuple):
    """How a tool can run on other machines."""

    # How many like it they have room for.
    slots: Callable[[], int]
    # None unless it succeeded.
    run: Callable[[], Completed | None]


@dataclass(eq=False)
class Task:
    work: Callable[[], Any]
    after: list["Task"] = field(default_factory=list)
    # How long its tools are expected to run. The longest go first, so that none ends up alone.
    expected_seconds: float = 0
    # Whether the display's count includes it.
    is_counted: bool = True
    result: Any = None
    # How long its tools did run.
    seconds: float = 0


_current = contextvars.ContextVar["tuple[Scheduler, Task] | None"]("task", default=None)


class Scheduler:
    """One that is made inside another's task shares its budget, and stops when that one does."""

    def __init__(self, jobs: int | None = None) -> None:
        outer = _current.get()
        self._family: list[Scheduler] = [self, *(outer[0]._family if outer else ())]
        self._budget: Budget = outer[0]._budget if outer else Budget(jobs)
        self._budget.jobs = self._budget.jobs or jobs
        # Builds that run side by side are shown as one.
        self._counts: dict[Scheduler, tuple[int, int]] = outer[0]._counts if outer else {}
        self._has_stopped = False
        self._threads: set[threading.Thread] = set()

    def check(self) -> None:
        if any(each._has_stopped for each in self._family):
            raise Stopped

    @contextmanager
    def slot(
        self,
        activity: str | None,
        memory: int = GIB // 2,
        *,
        is_urgent: bool = False,
        remote_slots: Callable[[], int] | None = None,
    ) -> Iterator[bool]:
        """A core and `memory` bytes for the block, and whether they are on the cluster.

        Urgent work is what other tasks wait for.
        """
        task = current[1] if (current := _current.get()) else Task(list)
        rank = float("-inf") if is_urgent else -task.expected_seconds
        with self._budget.taken(memory, rank, remote_slots) as is_remote:
            self.check()
            started = time.monotonic()
            with progress.activity(activity) if activity else nullcontext():
                yield is_remote
            task.seconds += 0 if is_urgent else time.monotonic() - started
        self.check()

    def execute(
        self,
        activity: str | None,
        memory: int,
        tool: Callable[[], Completed],
        elsewhere: Elsewhere | None = None,
    ) -> Completed:
        """Run a tool in a slot. If the system kills it for its memory, it runs again, alone.

        What fails `elsewhere`, for whatever reason, runs again here.
        """
        slots = elsewhere.slots if elsewhere else None
        with self.slot(activity, memory, remote_slots=slots) as is_remote:
            done = elsewhere.run() if elsewhere and is_remote else tool()
        if done is None:
            return self.execute(activity, memory, tool)
        if done.was_killed:
            with self.slot(activity, _ALL_MEMORY):
                return tool()
        return done

    def run(
        self,
        tasks: Sequence[Task],
        *,
        at_once: int = _MAX_THREADS,
        on_count: Callable[[int, int], None] | None = None,
    ) -> None:
        """Each after those that it waits for. A failure or an interrupt stops the rest."""
        graph = graphlib.TopologicalSorter({each: each.after for each in tasks})
        graph.prepare()
        count, total, done = on_count or self._count, sum(e.is_counted for e in tasks), 0
        running: dict[Future[None], Task] = {}
        ended: queue.SimpleQueue[Future[None]] = queue.SimpleQueue()
        with self._executor(at_once) as executor:
            try:
                while graph.is_active():
                    for task in sorted(graph.get_ready(), key=lambda e: -e.expected_seconds):
                        running[future := executor.submit(self._perform, task)] = task
                        future.add_done_callback(ended.put)
                    count(done, total)
                    # With a time limit, since Windows delivers Ctrl-C only between waits.
                    with suppress(queue.Empty):
                        future = ended.get(timeout=0.2)
                        future.result()
                        graph.done(task := running.pop(future))
                        done += task.is_counted
            except BaseException:
                self._has_stopped = True
                while not all([each.cancel() or each.done() for each in running]):  # noqa: C419
                    process.kill_all(self._threads)
                    wait(running, timeout=0.05)
                raise
            finally:
                count(total, total)

    def together(self, parts: Sequence[Callable[[], T]]) -> list[T]:
        """Run the parts of a task side by side. A failure is raised once all have ended."""
        with self._executor() as executor:
            futures = [executor.submit(contextvars.copy_context().run, each) for each in parts]
        return [each.result() for each in futures]

    @contextmanager
    def meanwhile(self, part: Callable[[], object]) -> Iterator[None]:
        """Run `part` beside the block. It only fills a cache, so a failure is left to its users."""
        with self._executor() as executor:
            executor.submit(contextvars.copy_context().run, part)
            yield

    def _perform(self, task: Task) -> None:
        _current.set((self, task))
        task.result = task.work()

    def _executor(self, threads: int = _MAX_THREADS) -> ThreadPoolExecutor:
        def register() -> None:
            for each in self._family:
                each._threads.add(threading.current_thread())

        return ThreadPoolExecutor(threads, initializer=register)

    def _count(self, done: int, total: int) -> None:
        self._counts[self] = done, total
        done, total = map(sum, zip((0, 0), *self._counts.copy().values(), strict=True))
        if done == total:
            self._counts.clear()
        progress.count(done, total)


def side_by_side(
    builds: Sequence[Callable[[], T]],
    at_once: int,
    on_count: Callable[[int, int], None] = lambda done, total: None,
) -> list[T]:
    """Run whole builds on one budget."""
    tasks = [Task(each) for each in builds]
    Scheduler().run(tasks, at_once=at_once, on_count=on_count)
    return [each.result for each in tasks]
