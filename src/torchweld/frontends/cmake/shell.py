"""CMake writes command lines for this machine's shell, whichever platform the build is for."""

import functools
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from torchweld.base import process
from torchweld.base.command_lines import split_windows
from torchweld.toolchain import flags

_ESCAPED = re.compile(r"\\(.)")
_EXPANDED = re.compile(r"[$`]")
# Starts a command line as it is written, which a list of arguments cannot express on Windows.
_START = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1]) and 1)"


@functools.lru_cache(4096)
def split(line: str) -> tuple[str, ...]:
    if os.name == "nt":
        return tuple(split_windows(line))
    if _EXPANDED.search(_ESCAPED.sub("", line)):
        # Such as `pkg-config --libs x`.
        script = f'for word in {line}; do printf "%s\\0" "$word"; done'
        done = process.run(["/bin/sh", "-c", script], split_errors=True)
        return tuple(os.fsdecode(done.raw).split("\0")[:-1])
    # shlex keeps the backslash of these inside quotes.
    return tuple(flags.split(_ESCAPED.sub(lambda e: e[1] if e[1] in "$`" else e[0], line)))


def join(words: Iterable[str | Path]) -> str:
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(map(str, words))


def command(line: str) -> list[str]:
    """What runs `line` as ninja would."""
    if os.name == "nt":
        return [sys.executable, "-I", "-S", "-c", _START, line]
    return ["/bin/sh", "-c", line]
