"""Link the device code of files that were compiled with -rdc=true."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torchweld.base import cache
from torchweld.compile.objects import Object
from torchweld.engine.action import Action
from torchweld.engine.context import BuildContext
from torchweld.engine.result import Result, succeeded
from torchweld.toolchain import nvcc_flags
from torchweld.toolchain.model import Compile
from torchweld.toolchain.nvcc import Nvcc

_LIBRARY = re.compile(r"-l|--library|.*\.(a|lib|o|obj)$")


def linked(compiled: Sequence[Object], flags: tuple[str, ...], ctx: BuildContext) -> list[Path]:
    """The further object that such files need, or that the project asks for with `flags`."""
    kernels = [each for each in compiled if each.job.language == "cuda"]
    assert ctx.kit.cuda is not None
    cuda, nvcc = ctx.kit.cuda, Nvcc(ctx.kit)
    if not flags:
        kernels = [each for each in kernels if nvcc_flags.read(each.job.flags, cuda).relocatable]
    if not kernels:
        return []
    job = kernels[0].job
    if flags:
        own = nvcc_flags.read(job.flags, cuda).targets
        job = replace(job, flags=(*nvcc_flags.split_targets(flags)[1], *own))
    return [
        _LinkDeviceCode(job, [each.path for each in kernels], nvcc).perform(ctx).outputs["object"]
    ]


@dataclass(frozen=True)
class _LinkDeviceCode(Action):
    job: Compile
    objects: Sequence[Path]
    nvcc: Nvcc

    def key(self, ctx: BuildContext) -> object:
        return self.nvcc.identity, self.nvcc.device_link(self.job, self.objects, Path("output"))

    def run(self, ctx: BuildContext) -> Result:
        job, nvcc, suffix = self.job, self.nvcc, ctx.kit.platform.system.object_suffix
        with cache.scratch() as folder:
            # nvcc tells an object by its suffix, which files in the store lack.
            objects = [
                cache.write(folder / f"{index}{suffix}", each.read_bytes())
                for index, each in enumerate(self.objects)
            ]
            output = folder / f"device{suffix}"
            with ctx.scheduler.slot("linking device code"):
                succeeded(nvcc.run(nvcc.device_link(job, objects, output), job.root), nvcc.name)
            # nvcc does not say which libraries it read, so a link with any is never reused.
            inputs = None if any(map(_LIBRARY.match, job.flags)) else ()
            return Result({"object": cache.store(output.read_bytes())}, inputs)
