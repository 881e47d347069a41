"""What some headers are made of: their files, and the macros that can change them."""

import re
import time
from dataclasses import dataclass, replace
from pathlib import Path

from torchweld.base import cache
from torchweld.compile.pch import chain, macro_index
from torchweld.compile.pch.macro_index import MacroIndex
from torchweld.engine.action import Action
from torchweld.engine.context import BuildContext
from torchweld.engine.inputs import Record
from torchweld.engine.result import Result
from torchweld.toolchain.flags import is_diagnostic
from torchweld.toolchain.model import Compile, PrecompilingCompiler

Macros = dict[str, str | None]


@dataclass(frozen=True)
class Scan:
    # It compiles just those headers, with the macros that they mention and no more of the project.
    job: Compile
    inputs: Record
    words: MacroIndex
    layers: list[chain.Layer]


def scan(
    job: Compile,
    names: list[str],
    macros: Macros,
    compiler: PrecompilingCompiler,
    ctx: BuildContext,
) -> Scan | None:
    """Of the headers `names`, as `job` would find them. None when they cannot be read."""
    text = chain.includes(names)
    source = cache.write(cache.build_dir("headers", cache.key(text), "prefix.h"), text)
    flags = tuple(flag for flag in job.flags if not is_diagnostic(flag))
    bare = replace(job.bare(), source=source, root=source.parent, flags=flags)

    def take(bare: Compile) -> Scan | None:
        result = _ScanHeaders(bare, macros, compiler).perform(ctx)
        if not result.inputs:
            return None
        layers = [chain.Layer(*each) for each in result.data["layers"]]
        words = MacroIndex(result.outputs["names"])
        # A folder that it reads nothing from, such as CUDA's, does not make another header of it.
        unused = {ctx.inputs.local(each) for each in result.data["unused"]}
        folders = tuple(each for each in bare.system_dirs if str(each) not in unused)
        own = _with_macros(replace(bare, system_dirs=folders), result.data["macros"])
        return Scan(own, result.inputs[0], words, layers)

    def once(bare: Compile) -> Scan | None:
        return ctx.once(("scan", compiler.name, bare, *macros.items()), lambda: take(bare))

    found = once(bare)
    if found and any(ctx.inputs.overrides(each, found.inputs) for each in job.include_dirs):
        return once(replace(bare, include_dirs=job.include_dirs, include_kinds=job.include_kinds))
    return found


@dataclass(frozen=True)
class _ScanHeaders(Action):
    bare: Compile
    macros: Macros
    compiler: PrecompilingCompiler

    results_kept = 16

    def key(self, ctx: BuildContext) -> object:
        command = self.compiler.scan(self.bare, Path("output"))
        return self.compiler.identity, [*map(ctx.inputs.portable, command)], self.bare.root.name

    def accepts(self, earlier: Result, ctx: BuildContext) -> bool:
        words = MacroIndex(earlier.outputs["names"])
        return bool(_mentioned(self.macros, words) == earlier.data["macros"])

    def run(self, ctx: BuildContext) -> Result:
        job, compiler, started = _with_macros(self.bare, self.macros), self.compiler, time.time_ns()
        with (
            cache.scratch() as folder,
            ctx.scheduler.slot("scanning torch's headers", is_urgent=True),
        ):
            if not compiler.run(compiler.scan(job, folder / "output"), job.root).ok:
                return Result(inputs=None)
            files = compiler.dependencies(job, folder / "output")
            kit_dirs = (*job.system_dirs, *compiler.builtin_dirs)
            record = ctx.inputs.record(
                files, kit_dirs=kit_dirs, search_dirs=job.include_dirs, since_ns=started
            )
            names = cache.store(macro_index.collect(files))
        cuda = ctx.kit.cuda.include_dirs if ctx.kit.cuda and compiler.name == "clang" else ()
        unused = () if any(e.startswith(tuple(map(str, cuda))) for e in files) else cuda
        data = {
            "macros": _mentioned(self.macros, MacroIndex(names)),
            "unused": [ctx.inputs.portable(str(each)) for each in unused],
            "layers": chain.layers_of(self.bare, files, compiler),
        }
        return Result({"names": names}, [record] if record else None, data)


def _with_macros(job: Compile, macros: Macros) -> Compile:
    return replace(job, defines=tuple(sorted(macros.items())))


def _mentioned(macros: Macros, words: MacroIndex) -> Macros:
    """Those that the headers name, and those that the values of these name."""
    waiting, found = [name for name in macros if words.mentions(name)], {}
    while waiting:
        name = waiting.pop()
        found[name] = macros[name]
        used = re.findall(r"\w+", macros[name] or "")
        waiting += [each for each in macros if each.partition("(")[0] in used and each not in found]
    return found
