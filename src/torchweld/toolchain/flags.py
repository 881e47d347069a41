"""Read compiler flags, written for GCC or for MSVC, into the intent of a job."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torchweld.base.text import read_text
from torchweld.causes import failure
from torchweld.target.processors import Processor
from torchweld.toolchain.model import Compile

_WITH_VALUE = re.compile(
    r"(-isystem|-iquote|-idirafter|-include(?!-)|[-/]external:I|[-/]imsvc|[-/]FI|[-/][DIU]|--std=|-std=|[-/]std:)(.*)",
    re.DOTALL,
)
# Their next argument is a value, whatever it looks like.
PAIRS = frozenset(
    {"-Xclang", "-Xcompiler", "--compiler-options", "-Xptxas", "-Xcudafe", "-Xfatbin", "-Xlinker"}
    | {"--ptxas-options", "-Xnvlink", "--nvlink-options", "--linker-options"}
    | {"-Xpreprocessor", "-Xassembler", "-mllvm", "--param", "-imacros", "-x"}
)
# They leave files beside the object, or read one from there.
WRITES_FILES = re.compile(
    r"--coverage|-ftest-coverage|-fprofile-(arcs|generate|use)|-gsplit-dwarf|-fstack-usage"
    r"|--?save-temps(=obj)?|-f(dump-|callgraph-info|time-trace|save-optimization-record).*"
)
_SEARCH_ORDER = ("-iquote", "-I", "-isystem", "-idirafter")
_OPTIMISATION = {"": "1", "g": "1", "z": "s", "d": "0", "x": "3", "fast": "3"}
_OPENMP = re.compile(r"-fopenmp(=.*)?|[-/]openmp(:(llvm|experimental))?|-qopenmp")
_DEBUG = re.compile(r"-g([123]|gdb\d?|dwarf(-\d)?)?|[-/]Z[7iI]")
# torchweld decides these, since other choices give binaries that torch cannot load or we read.
_OVERRIDDEN = re.compile(r"[-/]M(Dd|Td?)|-flto(=.*)?|[-/]GL|-stdlib=libc\+\+|-m32")
_ALWAYS_SO = re.compile(
    r"-f(PIC|pic|PIE|pie|wrapv)|[-/](MD|nologo|bigobj|c|EHsc|MP\d*|FS)|-m64|-pipe"
)
_MAX_DEPTH = 8
_DEBUG_RUNTIME_MACROS = frozenset({"_DEBUG", "_ITERATOR_DEBUG_LEVEL"})


def apply(job: Compile, flags: Iterable[str], *, for_windows: bool) -> tuple[Compile, list[str]]:
    """`job` with `flags` added as a compiler would read them, and the flags that were refused."""
    changes: dict[str, Any] = {}
    defines = dict(job.defines)
    include_dirs, forced, rest = [*job.include_dirs], [*job.forced_includes], [*job.flags]
    kinds, refused = dict(job.include_kinds), []

    def path(value: str) -> Path:
        if for_windows and os.name != "nt":
            value = value.replace("\\", "/").removeprefix("Z:")
        return Path(os.path.normpath(job.root / value.strip('"')))

    remaining: Iterator[str] = with_response_files(flags, job.root)
    for flag in remaining:
        if flag in ("-xc++", "/TP") and job.language in ("c", "c++"):
            job = replace(job, language="c++")
        elif flag in PAIRS:
            rest += [flag, next(remaining, "")]
        elif valued := _WITH_VALUE.fullmatch(flag):
            option, value = valued[1].lstrip("-/"), valued[2].strip() or next(remaining, "")
            if option == "D":
                name, equals, content = value.partition("=")
                if for_windows and name in _DEBUG_RUNTIME_MACROS:
                    refused.append(flag)
                else:
                    defines[name] = content if equals else "1"
            elif option == "U":
                defines[value] = None
            elif option.startswith("std"):
                if ("++" in value) == (job.language in ("c++", "cuda")):
                    changes["standard"] = value
            elif option in ("include", "FI"):
                forced.append(path(value) if path(value).is_file() else Path(value))
            elif path(value) not in job.system_dirs:
                include_dirs.append(path(value))
                if option != "I":
                    kinds[path(value)] = (
                        f"-{option}" if f"-{option}" in _SEARCH_ORDER else "-isystem"
                    )
        elif level := re.fullmatch(r"-O([0-3sgzdx]?|fast)|/O([12dx])", flag):
            chosen = level[1] if level[2] is None else {"1": "s", "2": "3"}.get(level[2], level[2])
            changes["optimisation"] = _OPTIMISATION.get(chosen, chosen)
            rest += ["-ffast-math"] if chosen == "fast" else []
        elif _OPENMP.fullmatch(flag) or flag in ("-fno-openmp", "/openmp-"):
            changes["openmp"] = bool(_OPENMP.fullmatch(flag))
        elif _DEBUG.fullmatch(flag) or flag == "-g0":
            changes["debug"] = flag != "-g0"
        elif _OVERRIDDEN.fullmatch(flag):
            refused.append(flag)
        elif flag and not _ALWAYS_SO.fullmatch(flag):
            rest.append(flag)
    job = replace(
        job,
        defines=tuple(defines.items()),
        include_dirs=tuple(
            sorted(
                dict.fromkeys(include_dirs),
                key=lambda each: _SEARCH_ORDER.index(kinds.get(each, "-I")),
            )
        ),
        include_kinds=tuple(kinds.items()),
        forced_includes=tuple(forced),
        flags=tuple(rest),
        **changes,
    )
    return job, refused


def with_response_files(flags: Iterable[str], root: Path, depth: int = 0) -> Iterator[str]:
    """`flags`, with the words of each @FILE in its place."""
    for flag in flags:
        if flag.startswith("@") and depth < _MAX_DEPTH and os.path.isfile(root / flag[1:]):
            yield from with_response_files(split(read_text(root / flag[1:])), root, depth + 1)
        else:
            yield flag


def split(text: str) -> list[str]:
    try:
        return shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    except ValueError as error:
        raise failure(
            "bad-usage", f"Cannot read the flags {text}: {error}.", fix="Close the quote."
        ) from None


def standard_year(standard: str) -> int:
    """17 for "gnu++17" and "c++1z"; 3 for "c++98"."""
    name = standard.rpartition("+")[2].removesuffix("preview")
    aliases = {"98": 3, "0x": 11, "1y": 14, "1z": 17, "2a": 20, "2b": 23, "2c": 26, "latest": 23}
    return aliases.get(name) or (int(name) if name.isdigit() else 0)


def at_least(standard: str, year: int) -> str:
    """A C++ standard, raised to `year` if it is older, in GCC's spelling."""
    dialect = "gnu" if standard.startswith("gnu") else "c"
    return f"{dialect}++{max(standard_year(standard), year):02}"


def is_diagnostic(flag: str) -> bool:
    """It changes only what the compiler prints."""
    pattern = r"-W(?![alp],).*|/W[0-4X]-?|/Wall|[-/]w([de1-4]\d+)?|-f(no-)?(color-)?diagnostics.*"
    return re.fullmatch(pattern, flag) is not None


_SAME_AS_FOR_GCC = re.compile(
    r"-f(no-)?(strict-aliasing|omit-frame-pointer|unroll-loops|tree-vectorize|inline(-functions)?"
    r"|exceptions|rtti|(function|data)-sections|stack-protector.*|stack-clash-protection|plt|common"
    r"|(un)?signed-char|permissive|math-errno|trapping-math|semantic-interposition|builtin|char8_t"
    r"|sized-deallocation|aligned-new|(asynchronous-)?unwind-tables|visibility.*|cf-protection.*)"
    r"|-f(template-depth|constexpr-depth|message-length|max-errors|\w+-prefix-map)[=-].*"
    r"|-ffp-contract=off|-pedantic.*|-pthread|-gz|-shared|-rdynamic|-s|-[lL].*|-Wl,.*"
    r"|-m(arch|tune)=.*|-m(no-)?(s+e|avx|fma|f16c|bmi|popcnt|lzcnt|aes|pclmul|mmx)[\w.]*"
)


def unlike_in_clang(flags: Sequence[str]) -> list[str]:
    """Those of GCC's flags that are not known to mean the same to clang."""
    return [each for each in flags if not (_SAME_AS_FOR_GCC.fullmatch(each) or is_diagnostic(each))]


def may_fuse(optimisation: str, flags: Sequence[str], processor: Processor) -> bool:
    """Whether GCC might fuse a multiplication and an addition, which changes how they round."""
    contracts = optimisation not in ("0", "1") and "-ffp-contract=off" not in flags
    return contracts and (processor.has_fma or any(each.startswith("-m") for each in flags))
