"""Run one step of a plan. Log its output, show its progress, and stop it at the first error."""

import re
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import BinaryIO

from torchweld.base import process, progress
from torchweld.base.text import decode
from torchweld.torch_source.plan import Plan, Step

_COUNT = re.compile(rb"\[(\d{1,9})/(\d{1,9})\] ")
# How ninja and MSBuild report a failed command. Warnings and failed probes never match.
_FAILURE = re.compile(rb"FAILED: |(?!  ).{0,1000}: (fatal )?error [A-Z]+\d+ ?:.*\.vcxproj\]")
# ninja prints a failed command's output in one go, and then waits for the other compilers.
_GRACE_SECONDS = 1.5
_KEPT_BYTES = 4 * 2**20
_SECONDS_BETWEEN_UPDATES = 5


@dataclass(frozen=True)
class Outcome:
    ok: bool
    # The output from the first failed command on, or else from the last progress line on.
    output: str
    # Whether CMake finished configuring, and whether hook.cmake confirmed the features.
    configured: bool
    confirmed: bool


class _Watcher:
    def __init__(self, title: str, shown: ExitStack, on_configured: Callable[[], None]) -> None:
        self.title, self.shown, self.on_configured = title, shown, on_configured
        self.kept = bytearray()
        self.failed = self.closed = self.configured = self.confirmed = self.unsaved = False
        self.updated = (-float(_SECONDS_BETWEEN_UPDATES), -1)
        shown.enter_context(progress.activity(title))

    def read(self, line: bytes) -> None:
        if count := _COUNT.match(line):
            self.closed = self.failed
            if not self.failed:
                self.kept.clear()
                self._show(int(count[1]), max(1, int(count[2])))
        elif not self.failed and _FAILURE.match(line):
            self.failed = True
            self.kept.clear()
        elif line.startswith(b"-- torchweld: confirmed"):
            self.confirmed = True
        elif line.startswith(b"-- Build files have been written"):
            self.configured = self.unsaved = True
        # CMake writes its cache after that message, so wait for the first line of the build.
        if count and self.unsaved:
            self.unsaved = False
            self.on_configured()
        if not self.closed:
            self.kept += line
            if len(self.kept) > 2 * _KEPT_BYTES:
                self.closed = self.failed
                del self.kept[: 0 if self.failed else _KEPT_BYTES]

    def _show(self, done: int, total: int) -> None:
        now = time.monotonic()
        progress.count(done, total)
        # At most 200 updates, since each is a line in a CI log.
        share = 200 * done // total
        if share != self.updated[1] and now - self.updated[0] >= _SECONDS_BETWEEN_UPDATES:
            self.updated = (now, share)
            self.shown.close()
            self.shown.enter_context(progress.activity(self.title))


def run(step: Step, plan: Plan, log: BinaryIO, on_configured: Callable[[], None]) -> Outcome:
    runner = plan.runner
    variables = {name: value for name, value in plan.environment.items() if value is not None}
    whole = runner.environment(variables, plan.search_first)
    env = {name: text for name, text in whole.items() if plan.environment.get(name, "") is not None}
    log.write(f"\n$ {subprocess.list2cmdline(step.command)}\n".encode(errors="surrogateescape"))
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = runner.command(step.command)
    with (
        ExitStack() as shown,
        process.started(command, cwd=plan.folder, env=env, **streams) as child,
    ):
        assert child.stdout is not None
        watcher = _Watcher(step.title, shown, on_configured)
        stopper = threading.Timer(_GRACE_SECONDS, process.kill_all, [{threading.current_thread()}])
        try:
            for line in child.stdout:
                log.write(line)
                watcher.read(line)
                if watcher.failed and stopper.ident is None:
                    stopper.start()
            status = child.wait()
        finally:
            stopper.cancel()
            progress.count(0, 0)
    ok = status == 0 and not watcher.failed
    if ok and watcher.unsaved:
        on_configured()
    output = "" if ok else decode(bytes(watcher.kept))
    return Outcome(ok, output, watcher.configured, watcher.confirmed)
