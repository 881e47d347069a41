"""Compile with clang where that gives the stock build's meaning, and otherwise with g++ or cl."""

from dataclasses import replace

from torchweld.base import cache, progress
from torchweld.causes import failure, finding
from torchweld.compile import encodings, fallback, portability
from torchweld.compile.compilation import Compiled, compile_job
from torchweld.compile.fallback import Reason
from torchweld.engine.context import BuildContext
from torchweld.engine.result import Result, ToolFailed
from torchweld.toolchain import openmp, select
from torchweld.toolchain.model import Compile, Compiler


def compile_as_stock_would(job: Compile, ctx: BuildContext) -> Result:
    """The route depends on the file alone, so clang is tried even where it has failed before."""
    kit, compiler = ctx.kit, select.first_choice(job, ctx.kit)
    other = select.platform_compiler(job, kit) if compiler.name == "clang" else None
    for path, text in encodings.texts_of(job).items() if kit.platform.is_windows else ():
        if encodings.needs_code_page(text):
            job = replace(job, is_code_page=True)
            if other:
                reason = Reason(f"{job.spell(path)} is in a code page", path)
                return _compile_instead(job, other, reason, ctx)
    try:
        made = compile_job(job, compiler, ctx)
    except ToolFailed as error:
        if not (kit.platform.is_windows and other):
            refuse_utf_16(job, str(error))
        if not (other and (rejection := fallback.from_errors(str(error), job))):
            raise
        # Once, and not after each edit.
        said = f"{rejection.text}\nclang rejects {job.spell(job.source)}; trying {other.name}"
        cache.remembered("rejected", job.source, lambda: progress.say(said))
        try:
            return _compile_instead(job, other, rejection, ctx)
        except ToolFailed:
            raise error from None
    return _checked(job, made, other, ctx) if compiler.name == "clang" else made.result


def _checked(job: Compile, made: Compiled, other: Compiler | None, ctx: BuildContext) -> Result:
    """An object of clang's, or the other compiler's if the two could differ."""
    is_windows, code = ctx.kit.platform.is_windows, made.result.outputs["object"]
    lacking = job.openmp and openmp.beyond_runtime(code.read_bytes(), for_windows=is_windows)
    reason = (
        Reason(f"its OpenMP code needs {lacking}")
        if lacking
        else portability.doubt(job, made.read, ctx)
    )
    if reason is None:
        return made.result
    try:
        if other:
            return _compile_instead(job, other, reason, ctx)
    except ToolFailed:
        if lacking and not is_windows:
            raise
    # There is no stock build to agree with.
    stock = ctx.kit.platform.system.own_compiler
    message = f"{job.spell(job.source)} is compiled with clang, since {stock} cannot do it."
    fix = "Check that the file does not count on that compiler's own behaviour."
    note = finding(
        "compiler-fallback", message, evidence=[reason.text], fix=fix, severity="warning"
    )
    return replace(made.result, notes=[note])


def _compile_instead(job: Compile, other: Compiler, reason: Reason, ctx: BuildContext) -> Result:
    # This compiler's header takes longer to make than one file gains. A header has many users.
    is_shared = reason.path not in (None, job.source)
    decided_by = [str(reason.path)] if reason.path and reason.path.is_file() else []
    made = compile_job(job, other, ctx, is_plain=not is_shared, decided_by=decided_by)
    message = f"{job.spell(job.source)} is compiled with {other.name}, not the bundled clang."
    note = finding("compiler-fallback", message, evidence=[reason.text], severity="note")
    return replace(made.result, notes=[note])


def refuse_utf_16(job: Compile, output: str) -> None:
    for path, text in encodings.texts_of(job).items():
        if encodings.is_utf_16(text) and path.name in output:
            message = f"{job.spell(path)} is saved as UTF-16, which this compiler cannot read."
            raise failure("source-encoding", message) from None
