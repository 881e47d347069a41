"""Run the compiler on one file, with as little of torch's headers to read as is safe."""

import re
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from torchweld.base import cache
from torchweld.base.process import Completed
from torchweld.compile import side_outputs
from torchweld.compile.pch import exception_fixup, selection
from torchweld.compile.pch.selection import Header
from torchweld.compile.prune.per_file import View, view_for
from torchweld.engine.context import BuildContext
from torchweld.engine.inputs import Record
from torchweld.engine.resources import BYTES_PER_JOB, GIB
from torchweld.engine.result import Result, succeeded
from torchweld.toolchain.model import Compile, Compiler, PrecompilingCompiler

_ABOUT_THE_PRECOMPILED_HEADER = re.compile(
    r"precompiled (header|file)|PCH file|AST file|after instantiation|frontend command failed"
    r"|\bC(185\d|285\d|2908|3859)\b"
)


@dataclass(frozen=True)
class Compiled:
    # Its outputs are "object", perhaps "companion", and any side outputs.
    result: Result
    # The files that the compiler reported.
    read: Sequence[str]
    header: Header | None


@dataclass(frozen=True)
class _Attempt:
    done: Completed
    header: Header | None
    dependencies: list[str]
    # What was left out of torch's headers may have been needed.
    is_in_doubt: bool


def compile_job(
    job: Compile,
    compiler: Compiler,
    ctx: BuildContext,
    *,
    is_plain: bool = False,
    decided_by: Sequence[str] = (),
) -> Compiled:
    """`decided_by` are files that count as its inputs, whether or not this compiler reads them."""
    started, beside = time.time_ns(), side_outputs.folder_of(job)
    # A header is made by the kit's own compiler, for jobs whose flags only concern the object.
    is_plain |= bool(ctx.kit.is_plain or beside or (job.program and compiler.name == "gcc"))
    with ExitStack() as stack:
        folder = stack.enter_context(side_outputs.opened(beside) if beside else cache.scratch())
        output = (
            folder
            / f"{job.source.stem if beside else 'output'}{ctx.kit.platform.system.object_suffix}"
        )
        view = None
        if not is_plain:
            stack.enter_context(selection.starting_on_bindings(job, compiler, ctx))
            view = view_for(job, compiler, ctx)
        attempt = _attempt(job, output, view, compiler, ctx, is_plain)
        # When clang rejects a .cu file, nvcc takes over anyway.
        if attempt.is_in_doubt and (attempt.done.ok or job.language != "cuda-host"):
            attempt = _attempt(job, output, None, compiler, ctx, is_plain)
        done, header = succeeded(attempt.done, compiler.name), attempt.header
        read = [*attempt.dependencies, *decided_by]
        inputs = inputs_of(job, read, compiler, ctx, started, view, header)
        outputs = {"object": cache.store(output.read_bytes())}
        if header and (companion := header.companion()):
            outputs["companion"] = companion
        outputs |= side_outputs.stored(output) if beside else {}
        if any(flag.startswith("-fprofile-use") for flag in job.flags):
            inputs = None
        result = Result(outputs, inputs, warnings=done.output.strip())
        return Compiled(result, attempt.dependencies, header)


def inputs_of(
    job: Compile,
    read: Sequence[str],
    compiler: Compiler,
    ctx: BuildContext,
    since_ns: int,
    view: View | None = None,
    header: Header | None = None,
) -> list[Record] | None:
    record = ctx.inputs.record(
        [*read, *(view.scanned if view else ())],
        kit_dirs=(*job.system_dirs, *compiler.builtin_dirs),
        search_dirs=job.include_dirs,
        since_ns=since_ns,
        on_top_of=[*([header.inputs] if header else ()), *(view.tree.inputs if view else ())],
        macros="".join(f"#define {name} {value}\n" for name, value in job.defines),
    )
    return [record] if record else None


def _attempt(
    job: Compile,
    output: Path,
    view: View | None,
    compiler: Compiler,
    ctx: BuildContext,
    is_plain: bool,
) -> _Attempt:
    def run(command: list[str]) -> Completed:
        activity, memory = (
            f"compiling {job.spell(job.source)}",
            BYTES_PER_JOB.get(compiler.name, GIB),
        )
        return ctx.scheduler.execute(activity, memory, lambda: compiler.run(command, job.root))

    header = None
    if isinstance(compiler, PrecompilingCompiler) and not is_plain:
        header = selection.header_for(job, compiler, ctx, view)
    if header and not header.is_pruned:
        view = None
    if header:
        done = run(
            compiler.compile(view.after_shared() if view else job, output, header.precompiled)
        )
        if _is_spoilt(done, output, header, job, compiler, ctx):
            header = None
    if not header:
        done = run(compiler.compile(view.alone() if view else job, output))
    if not done.ok:
        is_in_doubt = view and view.may_explain(done.output, is_proven=bool(header))
        return _Attempt(done, header, [], bool(is_in_doubt))
    read = compiler.dependencies(job, output)
    return _Attempt(done, header, read, bool(view and not view.held(read, compiler)))


def _is_spoilt(
    done: Completed,
    output: Path,
    header: Header,
    job: Compile,
    compiler: Compiler,
    ctx: BuildContext,
) -> bool:
    """Whether the precompiled header made the compiler fail, or left a fault past mending."""
    if not done.ok:
        return bool(_ABOUT_THE_PRECOMPILED_HEADER.search(done.output))
    if compiler.name == "clang" and ctx.kit.platform.is_windows and job.language == "c++":
        companion = header.companion()
        beside = companion.read_bytes() if companion else b""
        if (
            content := exception_fixup.mended(output.read_bytes(), beside, header.words.mentions)
        ) is None:
            return True
        output.write_bytes(content)
    return False
