"""Precompiled headers, shared by every file and project for which they mean the same."""

import functools
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from torchweld.base import cache, progress
from torchweld.compile.pch.chain import BINDINGS, Precompile
from torchweld.compile.pch.header_scan import Macros, Scan, scan
from torchweld.compile.pch.leading_includes import Inclusion, leading_inclusions
from torchweld.compile.pch.macro_index import MacroIndex
from torchweld.compile.prune.index import OPERATOR_LISTS
from torchweld.compile.prune.per_file import View
from torchweld.engine.context import BuildContext
from torchweld.engine.inputs import Record
from torchweld.engine.result import ToolFailed
from torchweld.toolchain.model import Compile, Compiler, Precompiled, PrecompilingCompiler

# Largest first. A file gets the largest that it includes, which keeps the kinds few. What else it
# includes is mostly inside that one already, and is compiled as usual where it is not.
_WITH_BINDINGS = ("torch/extension.h", "torch/python.h")
_WITH_LIBRARY = ("torch/all.h", "torch/script.h", "torch/autograd.h", "torch/custom_class.h")
_LADDER = (
    *_WITH_BINDINGS,
    *_WITH_LIBRARY,
    *("torch/types.h", "torch/serialize/tensor.h", "ATen/ATen.h", "ATen/cuda/CUDAContext.h"),
    *("torch/library.h", "ATen/Functions.h", "ATen/Tensor.h", "ATen/core/Tensor.h"),
    *(BINDINGS, "torch/csrc/stable/ops.h", "torch/csrc/stable/library.h"),
)
# Most .cu files include these too. They are a layer above the others.
_FOR_KERNELS = ("ATen/cuda/CUDAContext.h", "c10/cuda/CUDAGuard.h")


@dataclass(frozen=True)
class Header:
    precompiled: Precompiled
    inputs: Record
    words: MacroIndex
    # Waits for the object, if any, that must be linked with each file that uses the header.
    companion: Callable[[], Path | None]
    is_pruned: bool = False


def header_for(
    job: Compile, compiler: PrecompilingCompiler, ctx: BuildContext, view: View | None = None
) -> Header | None:
    """The precompiled header for `job`, made if need be. None when no header is safe for it."""
    inclusions = _inclusions(job, compiler)
    while base := _choose(inclusions):
        more = (e for e in inclusions if e.header in _FOR_KERNELS and job.language == "cuda-host")
        chosen = [*dict.fromkeys((*base, *{e.header: e for e in reversed([*more])}.values()))]
        last = max(chosen, key=inclusions.index)
        macros = dict(job.defines) | dict(last.early_macros)
        pruned = _pruned_scan(view, last, _names(chosen), macros, compiler) if view else None
        found = pruned or scan(job, _names(chosen), macros, compiler, ctx)
        if found is None:
            return None
        if _means_the_same(last, found, job, macros, compiler, ctx):
            below = None
            if chosen != base and compiler.chains(job):
                lower = scan(
                    view.shared() if view and pruned else job, _names(base), macros, compiler, ctx
                )
                below = _precompiled(lower, None, compiler, ctx) if lower else None
            elif (
                found.words.has_file(BINDINGS)
                and _names(base) != [BINDINGS]
                and _shares_bindings(job, compiler)
            ):
                below = _bindings(job, macros, compiler, ctx)
            header = _precompiled(found, below, compiler, ctx, is_pruned=bool(pruned))
            return header_for(job, compiler, ctx) if pruned and not header else header
        inclusions = inclusions[: inclusions.index(last)]
    return None


def _names(chosen: list[Inclusion]) -> list[str]:
    return sorted({each.header for each in chosen}, key=(*_LADDER, *_FOR_KERNELS).index)


def _means_the_same(
    last: Inclusion,
    found: Scan,
    job: Compile,
    macros: Macros,
    compiler: PrecompilingCompiler,
    ctx: BuildContext,
) -> bool:
    """Whether the directives above `last` do the same, and do it to the header, if it is first."""
    in_values = {word for _, value in found.job.defines for word in re.findall(r"\w+", value or "")}
    if any(found.words.mentions(name) or name in in_values for name in last.late_macros):
        return False
    others = sorted(name for name in last.consulted if not found.words.has_file(name))
    scans = [found, *([scan(job, others, macros, compiler, ctx)] if others else [])]
    return all(each and not any(map(each.words.defines, last.tested)) for each in scans)


def starting_on_bindings(
    job: Compile, compiler: Compiler, ctx: BuildContext
) -> AbstractContextManager[None]:
    """Make pybind11's share of the header beside the block. It needs nothing of torch's share."""
    if not (isinstance(compiler, PrecompilingCompiler) and _shares_bindings(job, compiler)):
        return nullcontext()

    def make(macros: Macros) -> None:
        if header := _bindings(job, macros, compiler, ctx):
            header.companion()

    for each in _choose(_inclusions(job, compiler)):
        if each.header in (*_WITH_BINDINGS, BINDINGS):
            macros = dict(job.defines) | dict(each.early_macros)
            # Here, since it would have to share the interpreter with the block's own reading.
            scan(job, [BINDINGS], macros, compiler, ctx)
            return ctx.scheduler.meanwhile(functools.partial(make, macros))
    return nullcontext()


def _shares_bindings(job: Compile, compiler: PrecompilingCompiler) -> bool:
    return job.language == "c++" and compiler.chains(job)


def _inclusions(job: Compile, compiler: PrecompilingCompiler) -> list[Inclusion]:
    is_cxx = job.language in ("c++", "cuda-host")
    return leading_inclusions(job, compiler.predefined(job)) if is_cxx else []


def _choose(inclusions: list[Inclusion]) -> list[Inclusion]:
    first = {each.header: each for each in reversed(inclusions)}
    largest = next((name for name in _LADDER if name in first), None)
    wanted = [largest]
    if largest not in _WITH_BINDINGS:
        wanted += [BINDINGS, *([] if largest in _WITH_LIBRARY else ["torch/library.h"])]
    return [first[name] for name in wanted if name in first]


def _pruned_scan(
    view: View, last: Inclusion, names: list[str], macros: Macros, compiler: PrecompilingCompiler
) -> Scan | None:
    """The file's own operators are read just after the header, which must mean the same."""
    if view.tree.operators({*last.late_macros, *dict(last.early_macros)}):
        return None
    found = scan(view.shared(), names, macros, compiler, view.ctx)
    return found if found and all(map(found.words.has_file, OPERATOR_LISTS)) else None


def _bindings(
    job: Compile, macros: Macros, compiler: PrecompilingCompiler, ctx: BuildContext
) -> Header | None:
    found = scan(job, [BINDINGS], macros, compiler, ctx)
    return _precompiled(found, None, compiler, ctx) if found else None


def _precompiled(
    found: Scan,
    below: Header | None,
    compiler: PrecompilingCompiler,
    ctx: BuildContext,
    *,
    is_pruned: bool = False,
) -> Header | None:
    job, inputs, lower = found.job, found.inputs, below.precompiled if below else None
    command = [*map(ctx.inputs.portable, compiler.precompile(job, Path("output"), lower))]
    # A precompiled header holds the real paths of its files, and offsets into the one below.
    places = ctx.inputs.roots_used(inputs), cache.root(), lower and lower.compiled.stat().st_mtime
    name = cache.key(
        cache.own_code(), compiler.identity, command, job.defines, found.layers, inputs, places
    )
    chain = Precompile(cache.build_dir("headers", name), job, found.layers, lower, compiler)

    def make() -> Header | None:
        try:
            chain.perform(ctx)
        except ToolFailed as error:
            # The files will meet the same error, if it is one, and report it in their own terms.
            progress.listener.ran(["#", "no precompiled header:", str(error)[:2000]])
            return None
        companion = below.companion if below else functools.partial(chain.companion, ctx)
        return Header(chain.layer(-1), inputs, found.words, companion, is_pruned)

    return ctx.once(chain.folder, make)
