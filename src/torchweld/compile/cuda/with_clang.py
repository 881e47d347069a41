"""The quick route: clang compiles the host's half, and cicc reads only what the file can name."""

import functools
import re
from dataclasses import dataclass, replace
from pathlib import Path

from torchweld.base import cache, progress
from torchweld.compile import encodings, portability
from torchweld.compile.cache_key import key_of
from torchweld.compile.compilation import compile_job
from torchweld.compile.cuda import device_code, prelude
from torchweld.compile.cuda.device_code import DeviceCode
from torchweld.compile.cuda.host_code import HostCode, Mismatch
from torchweld.compile.cuda.passes import ARCHITECTURE_LIST, Passes
from torchweld.compile.cuda.pruner.writing import MARKER
from torchweld.compile.pch import exception_fixup
from torchweld.compile.pch.macro_index import MacroIndex
from torchweld.cxx import lexer
from torchweld.engine.action import Action
from torchweld.engine.context import BuildContext
from torchweld.engine.resources import GIB
from torchweld.engine.result import Result, ToolFailed
from torchweld.kit.model import numbers
from torchweld.toolchain import flags, openmp, select
from torchweld.toolchain.model import Compile
from torchweld.toolchain.nvcc_steps import Pass

# The names of Thrust's and CUB's kernels hold the list of architectures.
_USES_ARCHITECTURE_LIST = ("thrust", "cub", "__CUDA_ARCH_LIST__", "at_cuda_detail")
_WITH_PATHS = ("-isystem", "-include", "-FI", "-D", "-U", "-x")
_CUDA_MODE = (
    *("--cuda-host-only", "-nocudainc", "-nocudalib", "--cuda-path=-", "-w"),
    # Device code may call overloads that only the device's pass declares, such as Half's __ldg.
    "-fgpu-defer-diag",
)


def compile_file(passes: Passes) -> tuple[Result, str]:
    """The object, and the name of the route. Raises `Mismatch` where nvcc's host pass is needed."""
    view, ctx, steps = passes.view, passes.ctx, passes.steps
    # Where it does not matter, the list is left out, so that another GPU changes no other pass.
    texts_of_own = map(lexer.code_only, encodings.texts_of(passes.job).values())
    alone = not (
        view.mentions_any(_USES_ARCHITECTURE_LIST)
        if view
        else any(re.search(rf"\b({'|'.join(_USES_ARCHITECTURE_LIST)})\b", e) for e in texts_of_own)
    )
    action = _host_action(passes, alone)

    def texts(*, prunes: bool) -> list[Result]:
        found = passes.texts(steps.devices, prunes=prunes, alone=alone)
        if not all(each.data for each in found):
            raise Mismatch("it needs more of torch's headers than its text shows")
        return found

    try:
        # The text is only put into the cache here, while clang runs.
        with ctx.scheduler.meanwhile(functools.partial(texts, prunes=True)):
            compiled = action.perform(ctx)
    except ToolFailed as error:
        raise Mismatch(f"clang rejects it: {_first_error(error)}") from None
    if compiled.data["doubt"]:
        raise Mismatch(compiled.data["doubt"])
    host = HostCode(compiled.outputs["object"].read_text("latin-1"))
    hides_templates = "--static-host-stub" in steps.host.tools[0]
    if hides_templates and host.launches_others_templates:
        raise Mismatch("it launches a kernel template of another file")

    def device(each: Pass, text: Result) -> DeviceCode:
        made = passes.compile_device(each, text)
        ptx, stub = (made[kind].read_text("latin-1") for kind in ("ptx", "cudafe1.stub.c"))
        if MARKER in ptx:
            raise Mismatch("device code calls a function whose body was left out")
        host.matched(code := device_code.read(ptx, stub))
        return code

    def devices(*, prunes: bool) -> list[DeviceCode]:
        passes.results[:] = [compiled, *(read := texts(prunes=prunes))]
        parts = zip(steps.devices, read, strict=True)
        return ctx.scheduler.together([functools.partial(device, *each) for each in parts])

    try:
        made, route = devices(prunes=True), "pruned"
    except (ToolFailed, Mismatch) as error:
        progress.listener.ran(
            ["#", f"{passes.job.source.name} is not pruned:", _first_error(error)]
        )
        made, route = devices(prunes=False), "clang"
    passes.run(steps.fatbinary)
    fatbin = passes.local(
        next(e for e in steps.fatbinary if e.startswith("--create="))
    ).read_bytes()
    text = host.joined(made, fatbin, hides_templates=hides_templates)
    return replace(
        compiled, outputs={"object": _assembled(text, action.job, compiled, passes)}
    ), route


@dataclass(frozen=True)
class _CompileHost(Action):
    job: Compile
    # The same, as the platform's compiler would be given it, and nvcc's own macros.
    plain: Compile
    macros: dict[str, str]

    def key(self, ctx: BuildContext) -> object:
        return key_of(self.job, select.tools_for(ctx.kit).clang, ctx)

    def run(self, ctx: BuildContext) -> Result:
        made = compile_job(self.job, select.tools_for(ctx.kit).clang, ctx)
        doubt = portability.doubt(self.plain, made.read, ctx, self.macros)
        names = {"names": made.header.words.path} if made.header else {}
        outputs = {**made.result.outputs, **names}
        return replace(made.result, outputs=outputs, data={"doubt": doubt and doubt.text})


def _host_action(passes: Passes, alone: bool) -> _CompileHost:
    job, ctx, steps, cuda = passes.job, passes.ctx, passes.steps, passes.nvcc.cuda
    kit, words = ctx.kit, iter(steps.host.preprocess[1:-1])
    macros, written = {}, []
    for word in words:
        # The job has the project's own paths and macros, which nvcc writes as two words.
        if word in _WITH_PATHS:
            next(words)
        elif word.startswith(("-D__", "-DCUDA_API")):
            oldest = word.partition(",")[0] if alone and ARCHITECTURE_LIST in word else word
            name, _, value = oldest.partition("=")
            macros[name[2:]] = value or "1"
        elif word not in ("-E", "-TP") and not word.startswith("-I"):
            written.append(word)
    plain = flags.apply(
        replace(job, language="c++", flags=()), written, for_windows=kit.platform.is_windows
    )[0]
    is_unusual = {"--device-c", "--debug_mode"} & {*steps.host.tools[0]} or "-g" in steps.devices[
        0
    ].tools[0]
    if kit.compiler != "clang" or job.program or is_unusual or numbers(cuda.version) < (12,):
        raise Mismatch("its options are for nvcc's own host pass")
    if why := select.objection(plain, kit):
        raise Mismatch(why)
    if kit.platform.is_windows and any(
        map(encodings.needs_code_page, encodings.texts_of(job).values())
    ):
        raise Mismatch("it is in a code page")
    own = (
        *_CUDA_MODE,
        *(f"-D{name}={value}" for name, value in macros.items()),
        *(f"-idirafter{each}" for each in cuda.include_dirs),
    )
    host, clang = replace(plain, language="cuda-host", flags=own), select.tools_for(kit).clang
    header = ctx.once(("prelude", host.standard), lambda: prelude.header(host, clang, ctx))
    if header is None:
        raise Mismatch("clang cannot read this toolkit's headers")
    # Any file will do for clang to write the code that registers kernels.
    fatbin = cache.write(header.with_name("fatbin"), "later")
    own += (f"--include={header}", *("-Xclang", "-fcuda-include-gpubinary", "-Xclang", str(fatbin)))
    return _CompileHost(replace(host, flags=(*plain.flags, *own)), plain, macros)


def _assembled(text: str, job: Compile, compiled: Result, passes: Passes) -> Path:
    ctx, source, output = passes.ctx, passes.folder / "whole.ll", passes.folder / "whole.o"
    clang = select.tools_for(ctx.kit).clang
    source.write_bytes(text.encode("latin-1"))
    command = clang.assemble(replace(job, flags=()), source, output)
    activity = f"compiling {job.spell(job.source)}"
    done = ctx.scheduler.execute(activity, GIB, lambda: clang.run(command, job.root))
    if not done.ok:
        raise Mismatch(f"the halves cannot be joined: {done.output[:500]}")
    content: bytes | None = output.read_bytes()
    if (
        content
        and job.openmp
        and (lacking := openmp.beyond_runtime(content, for_windows=ctx.kit.platform.is_windows))
    ):
        raise Mismatch(f"its OpenMP code needs {lacking}")
    if content and ctx.kit.platform.is_windows and "names" in compiled.outputs:
        content = exception_fixup.mended(
            content, b"", MacroIndex(compiled.outputs["names"]).mentions
        )
    if content is None:
        raise Mismatch("it throws an exception that the precompiled header describes wrongly")
    return cache.store(content)


def _first_error(error: Exception) -> str:
    return next((line for line in str(error).splitlines() if "error" in line), str(error))[:500]
