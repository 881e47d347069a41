"""Progress on standard error: a live view on a terminal, a line an activity elsewhere."""

import shlex
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from torchweld.base.estimate import Estimate, in_words
from torchweld.base.progress import Listener
from torchweld.base.text import without_secrets

if TYPE_CHECKING:
    from rich.status import Status


# Some CI services end a job that prints nothing for ten minutes, and people give up sooner.
_HEARTBEAT_SECONDS = 30
_ELAPSED_SHOWN_FROM = 10


class _Lines(Listener):
    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose
        self.activities: list[str] = []
        self.shown: set[str] = set()
        self.done = self.total = 0
        self.estimate, self.ends_at = Estimate(), 0.0
        self.began = self.last_said = time.monotonic()
        self.lock = threading.RLock()

    @property
    def counter(self) -> str:
        """Such as "[3/58, 4:05, about 9 min left] "."""
        elapsed, left = int(time.monotonic() - self.began), self.ends_at - time.monotonic()
        is_counting = self.done < self.total
        parts = [
            f"{self.done}/{self.total}" * is_counting,
            f"{elapsed // 60}:{elapsed % 60:02}" * (elapsed >= _ELAPSED_SHOWN_FROM),
            f"{in_words(left)} left" * (is_counting and left > 0),
        ]
        return f"[{', '.join(filter(None, parts))}] " * any(parts)

    def started(self, activity: str) -> None:
        with self.lock:
            self.activities.append(activity)
            self._show(activity)

    def finished(self, activity: str) -> None:
        with self.lock:
            self.activities.remove(activity)

    def counted(self, done: int, total: int) -> None:
        with self.lock:
            if total != self.total:
                self.estimate = Estimate()
            if (done, total) != (self.done, self.total):
                seconds = self.estimate.seconds_left(time.monotonic(), done, total)
                self.ends_at = time.monotonic() + (seconds or 0)
            self.done, self.total = done, total

    def tick(self) -> None:
        with self.lock:
            if self.activities and time.monotonic() - self.last_said >= _HEARTBEAT_SECONDS:
                self.said(f"{self.counter}still {self.activities[0]}")

    def _show(self, activity: str) -> None:
        # A .cu file is compiled in many steps, which all have one name.
        if activity not in self.shown or not activity.endswith(".cu"):
            self.said(self.counter + activity)
        self.shown.add(activity)

    def said(self, text: str) -> None:
        self.last_said = time.monotonic()
        sys.stderr.write(without_secrets(text) + "\n")
        sys.stderr.flush()

    def ran(self, command: Sequence[str]) -> None:
        if self.verbose:
            self.said("$ " + shlex.join(map(without_secrets, command)))


class _Live(_Lines):
    status: "Status | None" = None

    def _show(self, activity: str) -> None:
        self._draw()

    def finished(self, activity: str) -> None:
        with self.lock:
            super().finished(activity)
            self._draw()

    def tick(self) -> None:
        with self.lock:
            if self.status is not None:
                self._draw()

    def said(self, text: str) -> None:
        with self.lock:
            self.pause()
            super().said(text)
            self._draw()

    def pause(self) -> None:
        with self.lock:
            if self.status is not None:
                self.status.stop()
                self.status = None

    def _draw(self) -> None:
        if not self.activities:
            self.pause()
            return
        from rich.console import Console
        from rich.text import Text

        text = Text(self.counter + "\n".join(map(without_secrets, self.activities)))
        if self.status is None:
            self.status = Console(stderr=True).status(text)
            self.status.start()
        self.status.update(text)


@contextmanager
def display(verbose: bool) -> Iterator[Listener]:
    listener = (_Live if sys.stderr.isatty() else _Lines)(verbose)
    ended = threading.Event()

    def keep_time() -> None:
        while not ended.wait(1):
            listener.tick()

    threading.Thread(target=keep_time, daemon=True).start()
    try:
        yield listener
    finally:
        ended.set()
        listener.pause()
