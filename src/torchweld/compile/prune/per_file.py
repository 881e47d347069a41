"""The most pruned tree of torch's headers that serves one file."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from torchweld.base import cache
from torchweld.compile.prune.index import PARTS
from torchweld.compile.prune.pruned_tree import PrunedTree, tree_of, written
from torchweld.cxx import includes, lexer
from torchweld.cxx.mentions import mentions
from torchweld.engine.context import BuildContext
from torchweld.toolchain.model import Compile, Compiler
from torchweld.toolchain.openmp import RUNTIME_SOURCES

_FIRST_ERROR = re.compile(r"^(.*?)(?:^|: )(fatal )?error\b[^:\n]*:(.*)", re.MULTILINE)
_IN_TORCH = re.compile(r"[/\\](ATen|c10|torch|pybind11)[/\\]")
_QUOTED = re.compile(r"""['"](.*?)['"]""")
# The operator, or a macro of torch, pybind11, CUDA or the C library that pastes any two tokens.
_PASTES = re.compile(r"##|%:%:|CONCAT|(?:^|_)(?:CAT\d*|PASTE\w*|JOIN|GLUE)(?:$|_)")
# Debian keeps CUDA's headers beside the C library's.
_STANDARD = re.compile(r"/c\+\+/|^/usr/include/(math\.h|crt/|cu[bd]|thrust/|nv/|cooperative_gr)")
_NAMES_NO_CULPRIT = re.compile(r"incomplete|namespace name|undefined template")


@dataclass(frozen=True)
class View:
    job: Compile
    tree: PrunedTree
    # The operators' headers that the file may need, beyond those that torch's own headers do.
    operators: frozenset[str]
    # The files whose text decided all this.
    scanned: frozenset[str]
    ctx: BuildContext

    def alone(self) -> Compile:
        """The job for a compiler that reads the headers itself."""
        return self._with(self.operators)

    def shared(self) -> Compile:
        """The job for a precompiled header, which other files can use too."""
        return self._with(frozenset())

    def after_shared(self) -> Compile:
        """The job that uses such a header."""
        text = "".join(f"#include <{name}>\n" for name in sorted(self.operators))
        own = [written({"operators.h": text}) / "operators.h"] if text else []
        return replace(self.shared(), forced_includes=(*own, *self.job.forced_includes))

    def held(self, dependencies: Iterable[str], compiler: Compiler) -> bool:
        """Whether it also serves the files that only the compiler found, as by `#include MACRO`."""
        job, torch = self.job, _prefixes([self.ctx.kit.torch.include_dir])
        # The standard library, Python and CUDA call nothing of torch. Other libraries may.
        folders = [self.ctx.kit.python.include_dir, cache.build_dir("headers"), RUNTIME_SOURCES]
        folders += compiler.builtin_dirs
        if cuda := self.ctx.kit.cuda:
            folders += [*cuda.include_dirs, *cuda.real_include_dirs]
        kit = _prefixes(each for each in folders if each != Path("/usr/include"))
        unseen = (
            path
            for path in set(dependencies) - self.tree.known - self.scanned
            if path.startswith(torch) or not (path.startswith(kit) or self._is_of_libc(path))
        )
        words = _words((*self.scanned, *unseen), job, self.tree, self.ctx)
        return self.tree.serves(words) and self.tree.operators(words) <= self.operators

    def _is_of_libc(self, path: str) -> bool:
        """Or of another C library of the system's, which cannot be given a tensor."""
        if not path.startswith("/usr/"):
            return False
        # Most have none of the words even in a comment, and need no scan.
        if _STANDARD.search(path) or not re.search(r"template|auto|at\s*::", lexer.read(path)):
            return True
        return _scan(path, self.ctx).words.isdisjoint(("template", "auto", "at::"))

    def mentions_any(self, names: Iterable[str]) -> bool:
        return not _words(self.scanned, self.job, self.tree, self.ctx).isdisjoint(names)

    def may_explain(self, output: str, *, is_proven: bool) -> bool:
        """Whether what is left out may be the cause of the compiler's first error.

        `is_proven` says that the remaining headers are known to compile by themselves.
        """
        if not (error := _FIRST_ERROR.search(output)):
            # Flags can colour or reshape errors. A compiler that was killed says nothing.
            return bool(output.strip())
        # A fatal one is a missing file or a limit.
        if error[2]:
            return False
        quoted = set(_QUOTED.findall(error[3]))
        return bool(
            (not is_proven and _IN_TORCH.search(error[1]))
            or _NAMES_NO_CULPRIT.search(error[3])
            or not self.tree.serves(mentions(";".join(f"{each}::" for each in quoted)))
            or not quoted.isdisjoint(self.tree.index["declared"])
            or self.tree.operators(quoted) - self.operators
        )

    def _with(self, operators: frozenset[str]) -> Compile:
        folders = self.tree.folders(operators)
        # nvcc's preprocessor for Windows has no #include_next.
        if self.ctx.kit.platform.is_windows and self.job.language != "cuda":
            wrapper = (RUNTIME_SOURCES / "unexported.h").read_text()
            folders.append(written({"ATen/core/ivalue_inl.h": wrapper}))
        return replace(self.job, system_dirs=(*folders, *self.job.system_dirs))


def view_for(job: Compile, compiler: Compiler, ctx: BuildContext) -> View | None:
    """None when nothing would be left out."""
    torch = ctx.kit.torch.include_dir
    if torch not in job.system_dirs or job.language not in ("c++", "cuda", "cuda-host"):
        return None
    prefix = _prefixes([torch])
    if not any(
        path.startswith(prefix) for path in _reached(job, ctx, lambda path: path.startswith(prefix))
    ):
        return None
    for depth in range(_deepest(job, compiler), -1, -1):
        tree = tree_of(depth, ctx)
        reached = _reached(job, ctx, tree.known.__contains__)
        if reached.isdisjoint(tree.changed):
            return None
        scanned = frozenset(reached - tree.known)
        if tree.serves(words := _words(scanned, job, tree, ctx)):
            return View(job, tree, tree.operators(words), scanned, ctx)
    return None


def _deepest(job: Compile, compiler: Compiler) -> int:
    if job.language != "c++":
        return len(PARTS)
    if compiler.name == "clang":
        # Files of one project that differ in depth need a precompiled header each, and most
        # projects use autograd in some files. Without optimisation it is mostly `load`'s one file.
        return 2 if job.optimisation == "0" and not job.debug else 1
    return -1


def _reached(job: Compile, ctx: BuildContext, ends_at: Callable[[str], bool]) -> set[str]:
    """The project's and torch's files that the job may read."""
    folders = (*job.include_dirs, *ctx.kit.torch.include_dirs)
    return includes.reached(
        job.first_files(folders),
        folders,
        lambda path: () if ends_at(path) else _scan(path, ctx).includes,
    )


def _words(paths: Iterable[str], job: Compile, tree: PrunedTree, ctx: BuildContext) -> set[str]:
    """All that the files mention, or could by pasting tokens."""
    values = _scanned("\n".join(f"{name} {value or ''}" for name, value in job.defines))
    scans = {path: _scan(path, ctx) for path in paths}
    torch = _prefixes([ctx.kit.torch.include_dir])
    own = (each.tokens for path, each in scans.items() if not path.startswith(torch))
    tokens = frozenset(values.tokens.union(*own))
    pasted = tree.pasted_from(tokens) if any(map(_PASTES.search, tokens)) else set()
    return pasted.union(values.words, *(each.words for each in scans.values()))


class _Scan(NamedTuple):
    words: set[str]
    tokens: set[str]
    includes: list[tuple[str, str]]


def _scanned(text: str) -> _Scan:
    tokens = set(re.findall(r"\w+|##|%:%:", lexer.code_only(includes.INCLUDE.sub("", text))))
    return _Scan(mentions(text), tokens, includes.INCLUDE.findall(text))


def _scan(path: str, ctx: BuildContext) -> _Scan:
    def scan() -> _Scan:
        try:
            return _scanned(lexer.read(path))
        except OSError:
            # The compiler says so, if it comes to this file.
            return _scanned("")

    # A custom command may write the file again during the build.
    return ctx.once((path, *(cache.stamp(path) or ())), scan)


def _prefixes(folders: Iterable[Path]) -> tuple[str, ...]:
    return tuple(os.path.join(each, "") for each in folders)
