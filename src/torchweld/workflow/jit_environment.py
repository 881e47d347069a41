"""Work out the variables that Inductor and Triton need to compile for one Python."""

from dataclasses import replace
from pathlib import Path

from torchweld.base.findings import Finding, TorchweldError, as_text
from torchweld.jit.environment import Changes
from torchweld.kit import compilers, llvm, msvc, shell
from torchweld.kit import python as pythons
from torchweld.kit import torch as torches
from torchweld.kit.machine import Machine
from torchweld.kit.model import KitRequest, Msvc, Python
from torchweld.kit.runner import runner_for
from torchweld.kit.select import Needs


def changes(
    python: Python, request: KitRequest, machine: Machine, *, with_compiler: bool = True
) -> tuple[Changes, list[Finding]]:
    """As many as can be had, and the errors that stand in the way of the rest."""
    runner, is_windows = runner_for(python.platform), python.platform.is_windows
    values: dict[str, str | None] = {}
    first: dict[str, list[Path]] = {name: [] for name in ("PATH", "INCLUDE", "LIB")}
    errors: list[Finding] = []
    try:
        complete = pythons.with_development_files(python)
        if complete != python:
            # GCC, clang and TinyCC read the first two, and cl.exe the others.
            first["CPATH"] = [complete.include_dir]
            if is_windows:
                first["LIBRARY_PATH"] = [complete.lib_dir]
                first |= {"INCLUDE": [complete.include_dir], "LIB": [complete.lib_dir]}
    except TorchweldError as error:
        errors += error.findings
    try:
        if with_compiler and is_windows:
            chosen, torch = _msvc(python, request, machine), torches.installed(python)
            values = _prompt(chosen, machine, python)
            first["PATH"] += chosen.program_dirs
            first["LIB"] += torch.link_dirs if torch and torch.prefix else ()
        elif with_compiler:
            # Zig's own driver, which brings the C library's headers too.
            values["CC"] = str(llvm.script("cc", llvm.tool("cc")))
    except TorchweldError as error:
        errors += error.findings
    spelt = {name: [*map(runner.path, folders)] for name, folders in first.items() if folders}
    return Changes(values=values, first=spelt, problem="\n".join(map(as_text, errors))), errors


def _msvc(python: Python, request: KitRequest, machine: Machine) -> Msvc:
    needs = Needs(python.platform, cxx_standard=20, compiler="msvc")
    try:
        chosen = compilers.choose_for(request, needs, machine).msvc
    except TorchweldError as error:
        # The option belongs to a command that this program may not have been started with.
        fix = "Add --accept-msvc-license to `torchweld run` or `torchweld hook on` to download it."
        is_unasked = "--accept-msvc-license" in error.findings[0].fix
        raise TorchweldError(replace(error.findings[0], fix=fix)) if is_unasked else error from None
    assert chosen is not None
    return chosen


def _prompt(chosen: Msvc, machine: Machine, python: Python) -> dict[str, str | None]:
    """A developer prompt's variables, with what the user has added to its search paths."""
    prompt = msvc.environment(chosen, runner_for(python.platform))
    for name in ("INCLUDE", "LIB") if machine.host.is_windows else ():
        own = (str(each) for each in machine.folders(name) if not shell.is_of_msvc(each))
        prompt[name] = ";".join((prompt[name], *own))
    # Programs have their own uses for these, and no compiler reads them.
    del prompt["PLATFORM"], prompt["DISTUTILS_USE_SDK"]
    return {**dict.fromkeys(shell.misleading(python.platform, machine) & {"CXX"}), **prompt}
