"""CMake's compiler launcher for `source --compiler clang`.

CMake configures and links with GCC, so the features and flags are the stock build's. Each file that
includes ATen goes to the bundled clang with a precompiled header, and back to GCC if clang fails.
"""

import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from torchweld.base import cache
from torchweld.binary import elf
from torchweld.cxx import lexer
from torchweld.kit import llvm
from torchweld.target.platform import Platform
from torchweld.toolchain import depfile, openmp
from torchweld.toolchain.clang import PRECOMPILING
from torchweld.toolchain.flags import is_diagnostic, may_fuse, unlike_in_clang

# A file's header is the first of each list that it includes, which keeps the kinds few.
_LADDERS = (
    ("torch/nn/module.h", "ATen/ATen.h", "ATen/core/Tensor.h", "ATen/core/TensorBase.h"),
    (
        "torch/csrc/jit/api/module.h",
        "torch/csrc/jit/ir/ir.h",
        "ATen/core/dispatch/Dispatcher.h",
        "ATen/core/ivalue.h",
    ),
)
# Flags that every compiler reads alike, and the values of those that take one.
_COMMON = re.compile(r"-([DUI]|isystem|O|std=|g|fPI[CE]$|f(no-)?openmp$)|[^-]")
_LEADING_MACROS = re.compile(r"(?:\s*#[ \t]*define[ \t].*\n)*")
# The flag 3 marks a system header.
_LINE_MARKER = re.compile(rb'^# \d+ "(.*)"([ \d]*)$', re.M)


class _LeftToGcc(Exception):
    pass


def script(folder: Path, clang: list[str]) -> Path:
    """The launcher as one program. It keeps its precompiled headers in `folder`."""
    site = str(Path(__file__).parents[2])
    start = f"import sys; sys.path[0] = {site!r}; import {__name__} as it; sys.exit(it.main())"
    # -E, since the build's PYTHONPATH is for another Python.
    return llvm.script("launcher", [sys.executable, "-E", "-c", start, str(folder), *clang, "--"])


def main() -> int:
    end = sys.argv.index("--")
    folder, clang, stock = Path(sys.argv[1]), sys.argv[2:end], sys.argv[end + 1 :]
    try:
        _compile(folder, clang, stock[1:])
    except _LeftToGcc as reason:
        print(f"left to {Path(stock[0]).name}: {reason}", flush=True)
        return subprocess.call(stock)
    return 0


def _compile(folder: Path, clang: list[str], arguments: list[str]) -> None:
    # CMake's Ninja generator ends every compile command in the same way.
    if arguments[-9:-8] != ["-MD"] or arguments[-2] != "-c":
        raise _LeftToGcc("the command is not one of ninja's")
    flags = [each for each in arguments[:-9] if not is_diagnostic(each)]
    output, source = Path(arguments[-3]), arguments[-1]
    others = [each for each in flags if not _COMMON.match(each)]
    if odd := unlike_in_clang(others):
        raise _LeftToGcc(f"{odd[0]} may mean something else to clang")
    level = next((each[2:] for each in reversed(flags) if each.startswith("-O")), "0")
    if may_fuse(level, others, Platform.host().processor):
        raise _LeftToGcc("clang would fuse other multiplications and additions")
    command = [*clang, *flags, "-w"]
    _run([*command, *_header_options(folder, command, source), *arguments[-9:]])
    code = output.read_bytes()
    if lacking := openmp.beyond_runtime(code, for_windows=False):
        raise _LeftToGcc(f"its OpenMP code needs {lacking}")
    if openmp.needs_bridge(code):
        # GCC links, and knows nothing of the bridge, so each object brings its own.
        with cache.replacing(output) as joined:
            _run([*llvm.tool("ld.lld"), "-r", output, _bridge(folder, clang), "-o", joined])


def _header_options(folder: Path, command: list[str], source: str) -> list[str | Path]:
    """Empty, unless the file has the very same lines of code with the header read first."""
    text = _run([*command, "-E", source])
    found = ([name for name in each if f'/{name}" 1'.encode() in text] for each in _LADDERS)
    names = [each[0] for each in found if each]
    if not names:
        raise _LeftToGcc("it includes no tensor header")
    macros = _LEADING_MACROS.match(lexer.without_comments(lexer.read(source)))
    lines = [*filter(None, map(str.strip, macros[0].splitlines()))] if macros else []
    prefix = "\n".join([*lines, *(f"#include <{name}>" for name in names), ""])
    header = folder / cache.key(command, prefix) / "prefix.h"
    with cache.locked(header):
        if not header.is_file():
            # ninja takes an input that is newer than the command's start for a change.
            os.utime(cache.write(header, prefix), (1, 1))
    try:
        if _own_lines(_run([*command, "-include", header, "-E", source])) == _own_lines(text):
            return ["-include-pch", _precompiled(header, command)]
    except _LeftToGcc:
        pass
    print("no precompiled header: it would change this file's text", flush=True)
    return []


def _own_lines(preprocessed: bytes) -> Counter[bytes]:
    """System headers are left out: which of them declares a type depends on their order."""
    _, *parts = _LINE_MARKER.split(preprocessed)
    own = (text for flags, text in zip(parts[1::3], parts[2::3], strict=True) if b"3" not in flags)
    return Counter(filter(None, map(bytes.strip, b"".join(own).splitlines())))


def _precompiled(header: Path, command: list[str]) -> Path:
    compiled, listing, record = (header.with_suffix(each) for each in (".pch", ".d", ".stamps"))
    with cache.locked(compiled):
        stamps = cache.load(record)
        if not (stamps and all(cache.stamp(path) == stamp for path, stamp in stamps.items())):
            making = [*command, *PRECOMPILING, "-x", "c++-header"]
            _run([*making, header, "-MD", "-MF", listing, "-o", compiled])
            read = [*depfile.read(listing, Path.cwd()), str(compiled)]
            cache.save(record, {path: cache.stamp(path) for path in read})
    return compiled


def _bridge(folder: Path, clang: list[str]) -> Path:
    def make() -> bytes:
        return elf.with_weak_hidden_functions(_run([*clang, "-O2", "-c", openmp.BRIDGE, "-o", "-"]))

    return cache.write_once(folder / f"{cache.key(clang, openmp.BRIDGE.read_text())}.o", make)


def _run(command: Sequence[str | Path]) -> bytes:
    done = subprocess.run(command, capture_output=True)
    if done.returncode:
        # Without the word that would have `explain` take it for the build's first error.
        first = re.search(r"error: (.*)", done.stderr.decode(errors="replace"))
        raise _LeftToGcc(f"clang stopped ({first[1] if first else done.returncode})")
    return done.stdout
