"""Faults that torchweld's own builds get past, but that stop torch's JIT, setup.py and CMake."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from torchweld.base.findings import Finding
from torchweld.causes import finding
from torchweld.diagnose.doctor.environment import Environment
from torchweld.kit.cuda import architectures, installed_toolkits
from torchweld.kit.model import Torch


def check(environment: Environment) -> Iterator[Finding]:
    if not environment.is_native:
        return
    yield from _stale_locks(environment)
    if environment.platform.is_windows:
        yield from _prompt(environment)
    if environment.torch:
        yield from _flags(environment, environment.torch)
        yield from _cmake(environment, environment.torch)
        yield from _jit(environment, environment.torch)


def _note(cause: str, message: str, fix: str | None = None) -> Finding:
    return finding(cause, message, fix=fix, severity="note")


def _stale_locks(environment: Environment) -> Iterator[Finding]:
    machine = environment.machine
    if machine.host.is_windows:
        base, name = machine.folder("LOCALAPPDATA"), "torch_extensions/torch_extensions/Cache"
    elif base := machine.folder("XDG_CACHE_HOME"):
        name = "torch_extensions"
    else:
        base, name = machine.folder("HOME"), ".cache/torch_extensions"
    root = machine.folder("TORCH_EXTENSIONS_DIR") or (base and base / name)
    locks = [*root.glob("*/lock"), *root.glob("*/*/lock")] if root else []
    held = _open_among(locks) if locks else set()
    for lock in sorted(set(locks) - held):
        yield finding(
            "stale-jit-lock",
            f"A killed build left a lock, on which torch's `load` of {lock.parent.name} "
            "would wait for ever.",
            fix=f"Delete {lock}.",
            severity="warning",
        )


def _open_among(locks: list[Path]) -> set[Path]:
    """torch keeps the file open for as long as it builds."""
    if os.name != "nt":
        opened = set()
        for descriptors in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                opened |= {
                    os.readlink(each)
                    for each in (descriptors / "fd").iterdir()
                    if each.is_symlink()
                }
        return {lock for lock in locks if str(lock.resolve()) in opened}
    held = set()
    for lock in locks:
        try:
            # Windows renames no file that is open.
            os.rename(lock, lock)
        except OSError:
            held.add(lock)
    return held


def _prompt(environment: Environment) -> Iterator[Finding]:
    machine = environment.machine
    has_cl, uses_sdk = any(machine.on_path("cl.exe")), machine.variable("DISTUTILS_USE_SDK")
    is_active = has_cl and machine.variable("INCLUDE") and machine.variable("LIB")
    if (has_cl or uses_sdk) and not is_active:
        sign = "cl.exe is on PATH" if has_cl else "DISTUTILS_USE_SDK is set"
        message = f"{sign} outside a developer prompt, so other build tools will find no headers."
        yield _note("msvc-env-not-activated", message)
    elif machine.variable("VSCMD_ARG_TGT_ARCH") and not uses_sdk:
        message = "In a developer prompt, torch's setup.py builds stop without DISTUTILS_USE_SDK."
        yield _note("distutils-use-sdk-unset", message, "Run `set DISTUTILS_USE_SDK=1`.")


def _flags(environment: Environment, torch: Torch) -> Iterator[Finding]:
    is_windows = torch.platform.is_windows
    faults = [
        (
            "cxx-standard-too-old",
            rf"std[=:]\w+\+\+(98|03|11|14{'|17' * (torch.cxx_standard > 17)})",
            f"but torch is written in C++{torch.cxx_standard}",
        )
    ]
    if is_windows:
        faults.append(("msvc-runtime-mix", r"[-/]M(Dd|Td?)", "but torch uses the /MD runtime"))
        faults.append(
            ("gcc-flags-passed-to-msvc", r"-(O3|fopenmp|std=\S+)", "which cl.exe ignores")
        )
    else:
        other = f"_GLIBCXX_USE_CXX11_ABI={int(not torch.cxx11_abi)}"
        faults.append(("cxx11-abi-mismatch", other, "but torch was built with the other ABI"))
    for name in ("CL", "_CL_", "CXXFLAGS") if is_windows else ("CPPFLAGS", "CFLAGS", "CXXFLAGS"):
        for cause, pattern, why in faults:
            if flag := re.search(rf"\S*{pattern}(?!\S)", environment.machine.variable(name)):
                message, fix = f"{name} has {flag[0]}, {why}.", f"Take {flag[0]} out of {name}."
                yield finding(cause, message, fix=fix, severity="warning")


def _cmake(environment: Environment, torch: Torch) -> Iterator[Finding]:
    named = environment.machine.folder("Torch_DIR")
    if named and not (named / "TorchConfig.cmake").is_file():
        message = f"Torch_DIR is {named}, which has no TorchConfig.cmake."
        yield _note(
            "cmake-torch-not-found", message, f"Set it to {torch.tree / 'share/cmake/Torch'}."
        )
    script = torch.tree / "share/cmake/Caffe2/public/cuda.cmake"
    if torch.cuda and script.is_file() and b"Failed to find nvToolsExt" in script.read_bytes():
        toolkits = [
            each
            for each in installed_toolkits(torch.platform, environment.machine)
            if not each.flaw
        ]
        has_it = environment.machine.folder("NVTOOLSEXT_PATH") or any(
            any(each.value.lib_dir.glob("*nvToolsExt*")) for each in toolkits
        )
        if toolkits and not has_it:
            message = "This torch's CMake files need nvToolsExt, which no toolkit here has."
            yield _note("nvtx-not-found", message)


def _jit(environment: Environment, torch: Torch) -> Iterator[Finding]:
    machine = environment.machine
    if not any(machine.on_path("ninja")):
        yield _note("ninja-not-found", "torch's own `load` needs ninja, which is not on PATH.")
    is_named = environment.request.cuda_architectures or machine.variable(architectures.VARIABLE)
    if torch.cuda and not is_named and not architectures.gpus(machine):
        yield _note(
            "no-gpu-visible-at-build",
            "No GPU is visible: torchweld compiles for torch's whole list, and stock builds stop.",
            f"Name yours, as in {architectures.VARIABLE}=8.6.",
        )
