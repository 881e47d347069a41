"""The version checks in compilers' own headers, evaluated as the preprocessor would.

Their comments and messages are often stale, so only the `#if` lines are believed.
"""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from torchweld.base import cache
from torchweld.cxx import lexer
from torchweld.cxx.conditions import Undecided, evaluate
from torchweld.kit.model import numbers

_DIRECTIVE = re.compile(
    r"^[ \t]*(?:#[ \t]*(ifn?def|if|elif|else|endif|error)|_EMIT_STL_ERROR)\b(.*)", re.MULTILINE
)
_VERSION_MACRO = re.compile(r"_MSC_VER|__GNUC__|__clang_major__|__CUDACC_VER_MAJOR__")


@dataclass(frozen=True)
class Gate:
    """An error in a header, and the conditions under which it is reached, innermost last."""

    conditions: tuple[str, ...]

    @property
    def test(self) -> str:
        return self.conditions[-1]

    def stops(self, macros: Mapping[str, int]) -> bool:
        values = {name: str(value) for name, value in macros.items()}
        try:
            return all(evaluate(condition, values.get) for condition in self.conditions)
        except Undecided:
            # The compiler has the last word on what cannot be read here.
            return False


def parse(header: str) -> list[Gate]:
    text = lexer.without_comments(header)
    # For each open #if: that its earlier branches were not taken, and then its own condition.
    open_blocks: list[list[str]] = []
    gates = []
    for directive, rest in _DIRECTIVE.findall(text):
        rest = " ".join(rest.split())
        if directive.startswith("if"):
            opening = {"if": "", "ifdef": "defined ", "ifndef": "!defined "}[directive]
            open_blocks.append([opening + rest])
        elif not open_blocks:
            continue
        elif directive == "endif":
            open_blocks.pop()
        elif directive in ("elif", "else"):
            open_blocks[-1][-1:] = [f"!({open_blocks[-1][-1]})", rest or "1"]
        elif _VERSION_MACRO.search(open_blocks[-1][-1]):
            gates.append(Gate(tuple(each for block in open_blocks for each in block)))
    return gates


@functools.lru_cache(maxsize=64)
def _read(header: Path, stamp: str) -> list[Gate]:
    try:
        return parse(lexer.read(str(header)))
    except OSError:
        return []


def refusal(header: Path, macros: Mapping[str, int]) -> str | None:
    """The line of `header` that stops a compiler with these macros, if any does."""
    known = {"_STL_COMPILER_PREPROCESSOR": 1, "__cplusplus": 202002, **macros}
    stopping = (gate for gate in _read(header, str(cache.stamp(header))) if gate.stops(known))
    return next((f"{header.name} stops at `#if {gate.test}`" for gate in stopping), None)


def msvc_macros(toolset: str) -> dict[str, int]:
    """Toolset 14.44 is compiler 19.44."""
    return {"_WIN32": 1, "_MSC_VER": 1900 + (*numbers(toolset), 0, 0)[1]}


def gcc_macros(version: str) -> dict[str, int]:
    return dict(zip(("__GNUC__", "__GNUC_MINOR__"), numbers(version), strict=False))


def clang_macros(major: int) -> dict[str, int]:
    return {"__clang__": 1, "__clang_major__": major}


def nvcc_macros(version: str) -> dict[str, int]:
    names = ("__CUDACC_VER_MAJOR__", "__CUDACC_VER_MINOR__")
    return {"__CUDACC__": 1, **dict(zip(names, numbers(version), strict=False))}
