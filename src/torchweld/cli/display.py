"""Progress on standard error: a live view on a terminal, a line an activity elsewhere."""

import shlex
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from torchweld.base.progress import Listener
from torchweld.base.text import without_secrets

if TYPE_CHECKING:
    from rich.status import Status


class _Lines(Listener):
    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose
        self.counter = ""

    def started(self, activity: str) -> None:
        self.said(self.counter + activity)

    def counted(self, done: int, total: int) -> None:
        self.counter = f"[{done}/{total}] " if done < total else ""

    def said(self, text: str) -> None:
        sys.stderr.write(without_secrets(text) + "\n")
        sys.stderr.flush()

    def ran(self, command: Sequence[str]) -> None:
        if self.verbose:
            self.said("$ " + shlex.join(map(without_secrets, command)))


class _Live(_Lines):
    def __init__(self, verbose: bool) -> None:
        super().__init__(verbose)
        self.activities: list[str] = []
        self.status: Status | None = None
        self.lock = threading.RLock()

    def started(self, activity: str) -> None:
        with self.lock:
            self.activities.append(activity)
            self._draw()

    def finished(self, activity: str) -> None:
        with self.lock:
            self.activities.remove(activity)
            self._draw()

    def counted(self, done: int, total: int) -> None:
        with self.lock:
            super().counted(done, total)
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
    try:
        yield listener
    finally:
        listener.pause()
