"""Variables in the user's shell that would derail a build, and that builds therefore ignore."""

import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from torchweld.base.findings import Finding
from torchweld.causes import finding
from torchweld.kit.machine import Machine
from torchweld.target.platform import Platform

LAUNCHERS = ("ccache", "sccache", "distcc", "icecc", "buildcache", "clcache")

_COMPILER_VARIABLES = ("CC", "CXX", "CUDAHOSTCXX", "PYTORCH_NVCC")
_LAUNCHER_VARIABLES = tuple(f"CMAKE_{each}_COMPILER_LAUNCHER" for each in ("C", "CXX", "CUDA"))
_PROMPT_VARIABLES = ("INCLUDE", "LIB", "LIBPATH", "PLATFORM", "VSCMD_ARG_TGT_ARCH")
_GNU_DRIVER = re.compile(r"(.*-)?(gcc|g\+\+|cc|c\+\+)(-[\w.]+)?")


def words(command: str) -> list[str]:
    """Split a variable such as CC. Backslashes are parts of paths, and quotes hold spaces."""
    return [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|(\S+)', command)]


def is_of_msvc(folder: str | Path) -> bool:
    """Whether it is one that a developer prompt searches."""
    return re.search(r"(?i)[/\\](vc|windows kits)[/\\]", str(folder)) is not None


def notes(machine: Machine, platform: Platform) -> list[Finding]:
    return [note for note, _ in _faults(machine, platform)]


def misleading(platform: Platform, machine: Machine | None = None) -> set[str]:
    """The variables to keep from CMake or a setup.py, for the reasons that `notes` gives."""
    faults = _faults(machine or Machine.current(), platform)
    return {name for _, names in faults for name in names}


def _faults(machine: Machine, platform: Platform) -> Iterator[tuple[Finding, tuple[str, ...]]]:
    def note(
        cause: str, message: str, names: tuple[str, ...], fix: str
    ) -> tuple[Finding, tuple[str, ...]]:
        evidence = [f"{name}={machine.variable(name)}" for name in names]
        return finding(cause, message, evidence=evidence, fix=fix, severity="note"), names

    target = machine.variable("VSCMD_ARG_TGT_ARCH")
    if platform.is_windows and target not in ("", "x64", "amd64"):
        message = f"This developer prompt is for {target} and torch for x64, so x64 tools are used."
        fix = "Use an ordinary shell, or the x64 Native Tools prompt for other build tools."
        yield note("x86-toolchain", message, ("VSCMD_ARG_TGT_ARCH",), fix)[0], _PROMPT_VARIABLES
    mingw = tuple(name for name in ("CC", "CXX") if _is_mingw(machine, name))
    if platform.is_windows and mingw:
        message = "MinGW's binaries cannot work with torch, so an MSVC-ABI compiler is used."
        yield note("mingw-toolchain", message, mingw, f"Unset {' and '.join(mingw)}.")
    missing: dict[str, tuple[str, ...]] = {}
    for name in (*_LAUNCHER_VARIABLES, *_COMPILER_VARIABLES):
        launcher = _launcher(name, machine.variable(name))
        if launcher and not any(machine.on_path(launcher)):
            missing[launcher] = (*missing.get(launcher, ()), name)
    for launcher, names in missing.items():
        message = f"The compiler launcher {launcher} is not installed, so it is left out."
        fix = f"Install {launcher}, or unset {' and '.join(names)}."
        yield note("launcher-not-found", message, names, fix)


def _program_name(word: str) -> str:
    return PureWindowsPath(word).name.lower().removesuffix(".exe")


def _is_mingw(machine: Machine, variable: str) -> bool:
    command = machine.variable(variable)
    # On Linux, a plain gcc is for Linux builds and says nothing of Windows.
    return "mingw" in command.lower() or (
        machine.host.is_windows
        and any(_GNU_DRIVER.fullmatch(_program_name(word)) for word in words(command))
    )


def _launcher(variable: str, value: str) -> str | None:
    if variable in _LAUNCHER_VARIABLES:
        # A CMake list: the program, then its arguments.
        return value.partition(";")[0].strip('"')
    return next((word for word in words(value)[:1] if _program_name(word) in LAUNCHERS), None)
