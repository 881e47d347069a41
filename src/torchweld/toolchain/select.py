"""Which compiler takes a job. clang does only where its flags are known to mean the same to it."""

import functools
import importlib

from torchweld.kit.model import Kit
from torchweld.toolchain.model import Compile, Compiler
from torchweld.toolchain.system import SystemTools


def tools_for(kit: Kit) -> SystemTools:
    """From the module that has the system's name."""
    tools: SystemTools = importlib.import_module(f"..{kit.platform.system.name}", __name__).Tools(
        kit
    )
    return tools


def first_choice(job: Compile, kit: Kit) -> Compiler:
    if job.language == "cuda":
        from torchweld.toolchain.nvcc import Nvcc

        return Nvcc(kit)
    if job.language == "resource":
        from torchweld.toolchain.resources import ResourceCompiler

        return ResourceCompiler(tools_for(kit).clang)
    wants_own = kit.compiler != "clang" or objection(job, kit)
    return (wants_own and platform_compiler(job, kit)) or tools_for(kit).clang


def platform_compiler(job: Compile, kit: Kit) -> Compiler | None:
    """g++ or cl.exe, if it is there and can run."""
    tools = tools_for(kit)
    return tools.own_compiler if tools.own_compiler_takes(job) else None


def objection(job: Compile, kit: Kit) -> str | None:
    """Why clang, though it was asked for, cannot be trusted with this command."""
    if kit.compiler != "clang" or job.language in ("cuda", "resource"):
        return None
    return _objection(job.bare(), kit)


@functools.lru_cache(64)
def _objection(job: Compile, kit: Kit) -> str | None:
    return tools_for(kit).objection(job)
