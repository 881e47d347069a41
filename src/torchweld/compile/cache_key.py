"""All that decides what a compiler makes of a job, apart from the files that it reads."""

import platform
import re
from collections.abc import Iterable
from pathlib import Path

from torchweld.base import cache
from torchweld.compile import side_outputs
from torchweld.engine.context import BuildContext
from torchweld.toolchain import select
from torchweld.toolchain.model import Compile, Compiler


def key_of(job: Compile, compiler: Compiler, ctx: BuildContext) -> object:
    command = portable(compiler.compile(job, Path("output")), job, ctx)
    # A flag may name a file, such as a profile.
    named = (job.root / flag.rpartition("=")[2] for flag in job.flags if "." in flag)
    # Unlike a path to search, a path in a macro's value ends up in the object.
    facts: list[object] = [job.defines, job.flags, *(cache.lasting_stamp(str(e)) for e in named)]
    # Any file may turn out to need the platform's compiler.
    other = select.platform_compiler(job, ctx.kit)
    facts += [other and ctx.once(other.name, lambda: other.identity), ctx.kit.compiler]
    facts += [job.program and cache.file_digest(job.program), ctx.inputs.portable(str(job.root))]
    if job.debug or side_outputs.folder_of(job):
        facts += [job.root, job.system_dirs]
    if any(flag.endswith("=native") for flag in job.flags):
        cpu = Path("/proc/cpuinfo")
        lines = cpu.read_text().splitlines() if cpu.exists() else []
        features = (each for each in lines if each.startswith(("flags", "Features")))
        facts.append(next(features, platform.node()))
    return compiler.identity, command, facts


def portable(command: Iterable[str], job: Compile, ctx: BuildContext) -> list[str]:
    if job.language == "cuda" and ctx.kit.platform.is_cross:
        # In Wine's spelling, each Python's copy of torch would look like another torch.
        command = (re.sub(r"Z:[\\/]|\\", "/", each) for each in command)
    return [ctx.inputs.portable(each) for each in command if not each.startswith("-ivfsoverlay")]
