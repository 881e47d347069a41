"""Compile a .cu file by the quickest route that is shown to give nvcc's own result.

The routes are "pruned" and "clang" (see `with_clang`), "steps", which are nvcc's own but cached and
side by side, and "nvcc" as a whole. Each falls back to the next by itself.
"""

import functools
import re
from collections.abc import Callable
from dataclasses import replace

from torchweld.base import cache, progress
from torchweld.causes import failure
from torchweld.compile.compilation import compile_job
from torchweld.compile.cuda import with_clang
from torchweld.compile.cuda.host_code import Mismatch
from torchweld.compile.cuda.passes import Passes
from torchweld.compile.prune.per_file import View, view_for
from torchweld.compile.routes import refuse_utf_16
from torchweld.engine.context import BuildContext
from torchweld.engine.result import Result, ToolFailed
from torchweld.kit import flavours
from torchweld.toolchain import nvcc_steps
from torchweld.toolchain.model import Compile
from torchweld.toolchain.nvcc import Nvcc

# A CPU torch has these headers, but not all that they include.
_IN_TORCHS_CUDA = re.compile(r"^.*\b(ATen|c10)[\\/]cuda[\\/].*(fatal error|C1083).*", re.MULTILINE)


def compile_kernels(job: Compile, ctx: BuildContext) -> Result:
    nvcc, torch = Nvcc(ctx.kit), ctx.kit.torch
    try:
        result = None
        if not ctx.kit.is_plain:
            view = view_for(job, nvcc, ctx)
            result = _in_steps(job, view, nvcc, ctx, tries_clang=True)
            if view and not result and not ctx.kit.platform.is_windows:
                result = _in_steps(job, None, nvcc, ctx, tries_clang=False)
        return result or replace(compile_job(job, nvcc, ctx).result, data={"route": "nvcc"})
    except ToolFailed as error:
        refuse_utf_16(job, str(error))
        if not torch.cuda and (line := _IN_TORCHS_CUDA.search(str(error))):
            option = flavours.cuda_option(torch.version)
            raise failure(
                "cpu-only-torch",
                "A kernel uses torch's CUDA API, but this torch is a CPU build.",
                evidence=[line[0]],
                fix=f"Build with {option}, or install a CUDA build of torch.",
            ) from None
        raise


def _in_steps(
    job: Compile, view: View | None, nvcc: Nvcc, ctx: BuildContext, *, tries_clang: bool
) -> Result | None:
    """None if nvcc's steps are not understood, or the `view` may have been too little."""
    with cache.scratch() as folder:
        with ctx.scheduler.slot(None):
            steps, remarks = nvcc.steps(view.alone() if view else job, folder / "output.o")
        if steps is None:
            return None
        passes, result = Passes(job, view, steps, nvcc, ctx, folder), None
        try:
            try:
                result, route = with_clang.compile_file(passes) if tries_clang else (None, "")
            except Mismatch as reason:
                progress.listener.ran(["#", f"{job.source.name} goes to nvcc:", str(reason)])
            if result is None:
                result, route = _with_nvccs_host(passes), "steps"
        except ToolFailed as error:
            if not (view and view.may_explain(str(error), is_proven=False)):
                raise
    if result is None:
        return None
    read = [each.inputs for each in passes.results]
    inputs = None if None in read else [record for each in read for record in each or ()]
    said = dict.fromkeys(filter(None, [remarks.strip(), *(e.warnings for e in passes.results)]))
    return Result(result.outputs, inputs, {"route": route}, "\n".join(sorted(said)))


def _with_nvccs_host(passes: Passes) -> Result | None:
    steps = passes.steps
    # For Windows, its last step counts on an environment that only nvcc sets up.
    if passes.ctx.kit.platform.is_windows:
        return None
    passes.results[:] = host, *texts = passes.texts([steps.host, *steps.devices], prunes=False)
    if not all(each.data for each in passes.results):
        return None
    devices = zip(steps.devices, texts, strict=True)
    parts: list[Callable[[], object]] = [functools.partial(passes.compile_host, host)]
    parts += (functools.partial(passes.compile_device, *each) for each in devices)
    passes.ctx.scheduler.together(parts)
    passes.run(steps.fatbinary)
    passes.run(steps.last)
    output = passes.local(nvcc_steps.value(steps.last, "-o"))
    return Result({"object": cache.store(output.read_bytes())})
