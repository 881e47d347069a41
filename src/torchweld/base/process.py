"""Run other programs so that they, and all that they start, die when this process does."""

import functools
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torchweld.base import progress
from torchweld.base.text import decode

Command = Sequence[str | Path]

# Exit status of a program that ran past its time limit, as with timeout(1).
TIMED_OUT = 124

# Reads "+GROUP" and "-GROUP" lines. Its input ends when this process dies, by whatever signal.
_WATCHDOG = """
trap '' INT TERM HUP
live=' '
while read -r line; do
  case $line in
    +*) live="$live${line#+} " ;;
    -*) live="${live%% ${line#-} *} ${live#* ${line#-} }" ;;
  esac
done
for group in $live; do kill -s KILL -- "-$group"; pkill -KILL -s "$group"; done
"""

_lock = threading.Lock()
# Each running program, and the thread that started it.
_running: dict["subprocess.Popen[bytes]", threading.Thread] = {}


@dataclass(frozen=True)
class Completed:
    status: int
    raw: bytes
    raw_errors: bytes = b""

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def was_killed(self) -> bool:
        """As the system ends a program when memory runs out."""
        return self.status == -9

    @property
    def output(self) -> str:
        return decode(self.raw)

    @property
    def errors(self) -> str:
        return decode(self.raw_errors)


@functools.cache
def _watchdog(owner: int) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        bufsize=0,
    )


def _watch(child: "subprocess.Popen[bytes]", sign: str) -> None:
    if sys.platform == "win32":
        if sign == "+":
            from torchweld.base.windows_job import adopt

            adopt(child.pid)
    elif pipe := _watchdog(os.getpid()).stdin:
        with suppress(BrokenPipeError):
            pipe.write(f"{sign}{child.pid}\n".encode())


def _kill(child: "subprocess.Popen[bytes]") -> None:
    import psutil

    # ninja gives each compiler a process group of its own, so the group alone is not enough.
    family = []
    with suppress(psutil.Error):
        parent = psutil.Process(child.pid)
        parent.suspend()
        family = [*parent.children(recursive=True), parent]
    if sys.platform != "win32":
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
    for member in family:
        with suppress(psutil.Error):
            member.kill()


def kill_all(threads: Container[threading.Thread] | None = None) -> None:
    """Stop what these threads, or all, are running: after an interrupt or the first error."""
    with _lock:
        for child, thread in _running.items():
            if threads is None or thread in threads:
                _kill(child)


@contextmanager
def started(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    **streams: Any,
) -> Iterator["subprocess.Popen[bytes]"]:
    """A running program, killed if the block ends first. `env` is its whole environment."""
    arguments = [os.fspath(part) for part in command]
    progress.listener.ran(arguments)
    streams.setdefault("stdin", subprocess.DEVNULL)
    with _lock:
        child = subprocess.Popen(arguments, cwd=cwd, env=env, start_new_session=True, **streams)
        _running[child] = threading.current_thread()
        _watch(child, "+")
    with child:
        try:
            yield child
        finally:
            with _lock:
                if child.poll() is None:
                    _kill(child)
                del _running[child]
                _watch(child, "-")


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    split_errors: bool = False,
) -> Completed:
    """Run to the end. Standard error is part of the output unless `split_errors`."""
    errors = subprocess.PIPE if split_errors else subprocess.STDOUT
    with started(command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=errors) as child:
        try:
            output, error_output = child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired as late:
            note = f"\nerror: {command[0]} was stopped after {timeout} s\n".encode()
            return Completed(TIMED_OUT, (late.output or b"") + note)
        return Completed(child.returncode, output, error_output or b"")


def stream(
    command: Command,
    on_line: Callable[[bytes], object],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> int:
    """Run, passing on each line of output as it comes. An exception from `on_line` kills it."""
    with started(
        command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as child:
        assert child.stdout is not None
        for line in child.stdout:
            on_line(line)
        return child.wait()


def run_attached(command: Command, *, env: Mapping[str, str], timeout: float | None) -> int:
    """Run the user's own command in the foreground, where it gets the terminal and its Ctrl-C."""
    progress.listener.pause()
    previous = signal.signal(signal.SIGINT, lambda number, frame: None)
    try:
        with subprocess.Popen(command, env=env) as child:
            signal.signal(signal.SIGTERM, lambda number, frame: child.terminate())
            try:
                return child.wait(timeout)
            except subprocess.TimeoutExpired:
                child.kill()
                return TIMED_OUT
    finally:
        signal.signal(signal.SIGINT, previous)
