"""Find the torch headers that a file includes before its first line of code.

Only those may be precompiled for it: loading them first then changes nothing that the file sees.
The walk follows the project's own headers and conditions, and ends at anything it is not sure of.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from torchweld.cxx import includes, lexer
from torchweld.cxx.conditions import MAX_DEPTH, Undecided, evaluate
from torchweld.toolchain.model import Compile

# These mean the same before torch's headers as after them.
_ORDER_FREE = re.compile(
    r"[a-z_]+|(assert|ctype|errno|fcntl|float|inttypes|limits|math|signal|stdarg|stdbool|stddef"
    r"|stdint|stdio|stdlib|string|time|unistd|pthread|dlfcn|omp|\w+intrin|sys/\w+|Python"
    r"|cuda|cuda_(runtime|runtime_api|fp16|bf16|fp8)|device_launch_parameters|cublas_v2|cusparse"
    r"|curand\w*|cooperative_groups(/\w+)?|mma|math_constants|vector_types)\.h"
)
# Set by the compiler or the build, never by a header.
_SET_FROM_OUTSIDE = re.compile(
    r"_?WIN\d+|_MSC_VER|__(APPLE|CUDACC|CUDA_ARCH|HIP\w*)__|(WITH|USE)_(CUDA|ROCM)"
)
_HARMLESS_PRAGMA = re.compile(
    r"(warning|message|comment|(end)?region|(GCC|clang) diagnostic|nv_diag\w+)\b"
)
_DIRECTIVE = re.compile(r"#\s*(\w*)\s*(.*)")
# It only chooses between two other headers, so it is walked like one of the project's.
_TRANSPARENT = "torch/torch.h"
_MAX_FILES = 500


@dataclass(frozen=True)
class Inclusion:
    header: str
    # Macros that were set before any header from outside the project: as good as -D options.
    early_macros: tuple[tuple[str, str | None], ...]
    # Macros that were set later, or after being tested. The header must not mention them.
    late_macros: frozenset[str]
    # Macros that conditions have tested. The header must not define them.
    tested: frozenset[str]
    # Headers from outside that came before one of those tests. Nor must they.
    consulted: tuple[str, ...] = ()


def leading_inclusions(job: Compile, predefined: Mapping[str, str]) -> list[Inclusion]:
    walk = _Walk(job, predefined)
    with suppress(Undecided, OSError):
        for forced in job.forced_includes:
            walk.include(str(forced), str(job.root), 0)
        walk.read(str(job.source), 0)
    return walk.inclusions


def _lines(path: str) -> Iterator[str]:
    text = lexer.without_comments(lexer.read(path))
    return filter(None, (line.strip(" \t\r\f\v") for line in text.split("\n")))


class _Walk:
    def __init__(self, job: Compile, predefined: Mapping[str, str]) -> None:
        self.job = job
        defines = {
            name.partition("(")[0]: "?" if "(" in name else value for name, value in job.defines
        }
        self.macros: dict[str, str | None] = {**predefined, **defines}
        self.early: dict[str, str | None] = {}
        self.late: set[str] = set()
        self.tested: set[str] = set()
        self.once: set[str] = set()
        self.files_read = 0
        self.outside: list[str] = []
        self.consulted: tuple[str, ...] = ()
        self.inclusions: list[Inclusion] = []

    def read(self, path: str, depth: int) -> None:
        self.files_read += 1
        if depth > MAX_DEPTH or self.files_read > _MAX_FILES:
            raise Undecided
        # For each open #if: True while its branch is live, False before one was, None after.
        branches: list[bool | None] = []
        for line in _lines(path):
            directive = _DIRECTIVE.match(line)
            name, rest = directive.groups() if directive else (None, line)
            if name in ("if", "ifdef", "ifndef"):
                branches.append(self._test(name, rest) if all(branches) else None)
            elif name in ("elif", "else", "endif", "elifdef", "elifndef"):
                if not branches:
                    raise Undecided
                state = branches.pop()
                if name != "endif":
                    branches.append(self._test(name, rest) if state is False else None)
            elif all(branches):
                self._follow(name, rest, path, depth)
            elif 'R"' in line:
                # A raw string may hold what looks like a directive.
                raise Undecided

    def _follow(self, directive: str | None, rest: str, path: str, depth: int) -> None:
        if directive == "include" and (named := re.fullmatch(r'"([^"]+)"|<([^>]+)>', rest)):
            self.include(named[1] or named[2], os.path.dirname(path) if named[1] else None, depth)
        elif directive in ("define", "undef") and (macro := re.match(r"(\w+)(.*)", rest)):
            self._set(macro[1], macro[2] if directive == "define" else None)
        elif directive == "pragma" and rest == "once":
            self.once.add(os.path.realpath(path))
        elif directive != "pragma" or not _HARMLESS_PRAGMA.match(rest):
            raise Undecided

    def include(self, name: str, beside: str | None, depth: int) -> None:
        own: list[str | Path] = [*([beside] if beside else []), *self.job.include_dirs]
        path = includes.first_file(name, own)
        if path is None and name == _TRANSPARENT:
            path = includes.first_file(name, self.job.system_dirs)
        if path is not None:
            if os.path.realpath(path) not in self.once:
                self.read(path, depth + 1)
            return
        self.outside.append(name)
        if name.startswith(("torch/", "ATen/", "c10/", "pybind11/")):
            if includes.first_file(name, self.job.system_dirs) is None:
                raise Undecided
            early, late, tested = self.early.items(), frozenset(self.late), frozenset(self.tested)
            self.inclusions.append(Inclusion(name, tuple(early), late, tested, self.consulted))
        elif not _ORDER_FREE.fullmatch(name):
            raise Undecided

    def _set(self, name: str, replacement: str | None) -> None:
        takes_arguments = replacement is not None and replacement.startswith("(")
        value = "?" if takes_arguments else replacement and replacement.strip()
        if name in self.macros and self.macros[name] == value != "?":
            return
        is_plain = value is not None and not takes_arguments and name not in self.macros
        if is_plain and not self.outside and name not in self.tested:
            self.early[name] = value
        else:
            self.late.add(name)
        self.macros[name] = value

    def _test(self, directive: str, rest: str) -> bool:
        if directive == "else":
            return True
        operator = {"if": "", "ifdef": "defined ", "ifndef": "!defined "}
        return evaluate(operator[directive.removeprefix("el")] + rest, self._look_up)

    def _look_up(self, name: str) -> str | None:
        # The compiler answers these itself, without listing them.
        if name not in self.macros and name.startswith(("__has_", "__is_", "__cpp_", "_MSC_FULL")):
            raise Undecided
        if name in ("__LINE__", "__COUNTER__", "__INCLUDE_LEVEL__", "__FILE__", "and", "or", "not"):
            raise Undecided
        self.tested.add(name)
        if not _SET_FROM_OUTSIDE.fullmatch(name):
            self.consulted = tuple(dict.fromkeys(self.outside))
        return self.macros.get(name)
