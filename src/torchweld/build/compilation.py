"""Run the compiler on one file, with as little of torch's headers to read as is safe."""

import re
import time
from dataclasses import dataclass
from pathlib import Path

from torchweld.base import cache
from torchweld.base.process import Completed
from torchweld.build import headers, thrown
from torchweld.build.headers import Header
from torchweld.build.lean.view import View, view_for
from torchweld.build.manifest import Object
from torchweld.build.workshop import ToolFailed, Workshop
from torchweld.toolchain.model import Compile, Compiler, PrecompilingCompiler

_ABOUT_THE_PRECOMPILED_HEADER = re.compile(
    r"precompiled (header|file)|PCH file|AST file|after instantiation|frontend command failed"
    r"|\bC(185\d|285\d|2908|3859)\b"
)


@dataclass(frozen=True)
class _Attempt:
    done: Completed
    header: Header | None
    dependencies: list[str]
    # What was left out of torch's headers may have been needed.
    is_in_doubt: bool


def compile_job(job: Compile, compiler: Compiler, shop: Workshop) -> Object:
    started = time.time_ns()
    with headers.starting_on_bindings(job, compiler, shop), cache.scratch() as folder:
        output = folder / f"output{shop.kit.platform.object_suffix}"
        view = view_for(job, compiler, shop)
        attempt = _attempt(job, output, view, compiler, shop)
        if attempt.is_in_doubt:
            attempt = _attempt(job, output, None, compiler, shop)
        done, header = attempt.done, attempt.header
        if not done.ok:
            killed = f"\n{compiler.name}: fatal error: Killed signal terminated program"
            raise ToolFailed(done.output + killed * (done.status == -9))
        shop.warnings += filter(None, [done.output.strip()])
        inputs, is_trusted = shop.inputs.record(
            [*attempt.dependencies, *(view.scanned if view else ())],
            kit_dirs=(*job.system_dirs, *compiler.builtin_dirs),
            search_dirs=job.include_dirs,
            since_ns=started,
            on_top_of=[each.inputs for each in (header, view.cut if view else None) if each],
        )
        companion = header.companion() if header else None
        return Object(job, cache.store(output.read_bytes()), companion, inputs, is_trusted)


def _attempt(
    job: Compile, output: Path, view: View | None, compiler: Compiler, shop: Workshop
) -> _Attempt:
    header = None
    if isinstance(compiler, PrecompilingCompiler):
        header = headers.header_for(job, compiler, shop, view)
    if header and not header.is_lean:
        view = None
    activity = f"compiling {job.spell(job.source)}"
    if header:
        command = compiler.compile(view.after_shared() if view else job, output, header.precompiled)
        with shop.pool.slot(activity):
            done = compiler.run(command, job.root)
        if _is_spoilt(done, output, header, compiler, shop):
            header = None
    if not header:
        command = compiler.compile(view.alone() if view else job, output)
        with shop.pool.slot(activity):
            done = compiler.run(command, job.root, shop.pool.share)
    if not done.ok:
        is_in_doubt = view and view.may_explain(done.output, is_proven=bool(header))
        return _Attempt(done, header, [], bool(is_in_doubt))
    read = compiler.dependencies(job, output)
    return _Attempt(done, header, read, bool(view and not view.held(read, compiler)))


def _is_spoilt(
    done: Completed, output: Path, header: Header, compiler: Compiler, shop: Workshop
) -> bool:
    """Whether the precompiled header made the compiler fail, or left a fault past mending."""
    if not done.ok:
        return bool(_ABOUT_THE_PRECOMPILED_HEADER.search(done.output))
    if compiler.name == "clang" and shop.kit.platform.is_windows:
        companion = header.companion()
        beside = companion.read_bytes() if companion else b""
        if (content := thrown.mended(output.read_bytes(), beside, header.words.mentions)) is None:
            return True
        output.write_bytes(content)
    return False
