"""Find every MSVC toolset and Windows SDK, the most wanted first."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from torchweld.kit import llvm, version_checks
from torchweld.kit.candidates import DOWNLOADED, Candidate, Flaw, distinct, newest_first
from torchweld.kit.machine import Machine
from torchweld.kit.model import Msvc, numbers

ROOT_VARIABLE = "TORCHWELD_MSVC_ROOT"

# Visual Studio 2019 16.8 and 16.11, the first with all of C++17 and with /std:c++20.
_OLDEST = {17: (14, 28), 20: (14, 29)}
_SDK_FILES = {
    "Include": ("ucrt/stdio.h", "um/Windows.h", "shared/winerror.h"),
    "Lib": ("ucrt/x64/ucrt.lib", "um/x64/kernel32.Lib"),
}
_VSWHERE = ("-all", "-prerelease", "-products", "*", "-format", "json", "-utf8")


def installed(machine: Machine, cxx_standard: int, *, uses_clang: bool) -> list[Candidate[Msvc]]:
    """Each toolset, paired with the best SDK. With no SDK, none is usable."""
    trees = list(_trees(machine))
    sdks = [each for each in installed_sdks(machine, trees) if each.flaw is None]
    found = []
    for folder, origin in _toolsets(machine, trees):
        # A portable tree's own SDK, so that its builds are the same on every machine.
        own = [each for each in sdks if each.path.is_relative_to(folder.parents[3])]
        sdk = next((each.path for each in (*own, *sdks)), None)
        msvc = Msvc(folder, sdk.parent.parent, sdk.name) if sdk else Msvc(folder, Path(), "")
        flaw = _flaw(msvc, cxx_standard, uses_clang)
        found.append(Candidate(msvc, f"MSVC {msvc.version}", folder, origin, flaw))
    return list(distinct(found))


def installed_sdks(
    machine: Machine, trees: list[tuple[Path, str]] | None = None
) -> list[Candidate[None]]:
    """The path of each is its Include/<version> folder."""
    roots = [(machine.folder("WindowsSdkDir"), "the developer prompt")]
    roots += [(root, "the registry") for root in machine.registered_sdks]
    roots += [(folder / "Windows Kits/10", "a standard folder") for folder in _programs(machine)]
    roots += [(tree / "Windows Kits/10", origin) for tree, origin in trees or _trees(machine)]
    prompts = machine.variable("WindowsSDKVersion").rstrip("\\")
    found = [
        Candidate(None, f"Windows SDK {folder.name}", folder, origin, _sdk_flaw(root, folder.name))
        for root, origin in roots
        if root
        for folder in newest_first(root / "Include")
    ]
    return list(distinct(sorted(found, key=lambda each: each.path.name != prompts)))


def needing_compiler(candidate: Candidate[Msvc], purpose: str) -> Candidate[Msvc]:
    if candidate.flaw or candidate.value.has_compiler:
        return candidate
    flaw = Flaw("msvc-not-installed", f"has no x64 cl.exe, which {purpose} needs")
    return replace(candidate, flaw=flaw)


def stl_gate(msvc: Msvc, macros: dict[str, int]) -> str | None:
    header = msvc.toolset_dir / "include/yvals_core.h"
    return version_checks.refusal(header, {**version_checks.msvc_macros(msvc.version), **macros})


def _programs(machine: Machine) -> list[Path]:
    folders = map(machine.folder, ("ProgramFiles(x86)", "ProgramFiles"))
    return [folder for folder in folders if folder and machine.host.is_windows]


def _trees(machine: Machine) -> Iterator[tuple[Path, str]]:
    """Folders that may hold VC/ and "Windows Kits/"."""
    if root := machine.folder(ROOT_VARIABLE):
        yield root, ROOT_VARIABLE
    if machine.host.is_windows:
        yield from ((instance, "vswhere") for instance in _instances(machine))
        for folder in _programs(machine)[::-1]:
            editions = sorted(folder.glob("Microsoft Visual Studio/*/*/VC"), reverse=True)
            yield from ((edition.parent, "a standard folder") for edition in editions)
        for cl in machine.on_path("cl.exe"):
            # TREE/VC/Tools/MSVC/<version>/bin/Hostx64/x64/cl.exe
            yield from ((tree, "PATH") for tree in cl.parents[7:8])
    for tree in newest_first(machine.downloads / "msvc"):
        if tree.suffix != ".partial":
            yield tree, DOWNLOADED


def _toolsets(machine: Machine, trees: list[tuple[Path, str]]) -> list[tuple[Path, str]]:
    found = [
        (toolset, origin)
        for tree, origin in trees
        for toolset in newest_first(tree / "VC/Tools/MSVC")
    ]
    active = machine.folder("VCToolsInstallDir")
    if active and numbers(active.name) and len(active.parents) > 3 and active.is_dir():
        found.insert(0, (active, "the developer prompt"))
    return sorted(found, key=lambda each: each[1] != ROOT_VARIABLE)


def _instances(machine: Machine) -> list[Path]:
    """Visual Studio and Build Tools installations: releases before previews, newest first."""
    usual = (each / "Microsoft Visual Studio/Installer/vswhere.exe" for each in _programs(machine))
    vswhere = next(filter(os.path.isfile, (*usual, *machine.on_path("vswhere.exe"))), None)
    if vswhere is None:
        return []
    data = machine.folder("ProgramData")
    states = list(data.glob("Microsoft/VisualStudio/Packages/_Instances/*/*")) if data else []
    try:
        instances = json.loads(machine.ask([vswhere, *_VSWHERE], states or None))
        instances.sort(key=lambda each: numbers(each["installationVersion"]), reverse=True)
        instances.sort(key=lambda each: bool(each.get("isPrerelease")))
        return [Path(each["installationPath"]) for each in instances]
    except (ValueError, KeyError):
        # The standard folders are searched as well, so a broken installer hides little.
        return []


def _has(folder: Path, name: str) -> bool:
    """Trees made for Linux keep Microsoft's mixed case, or lower it."""
    return os.path.isfile(folder / name) or os.path.isfile(folder / name.lower())


def _sdk_flaw(root: Path, version: str) -> Flaw | None:
    for part, names in _SDK_FILES.items():
        for name in names:
            if not _has(root / part / version, name):
                return Flaw("msvc-not-installed", f"lacks {name}")
    return None


def _flaw(msvc: Msvc, cxx_standard: int, uses_clang: bool) -> Flaw | None:
    if not _has(msvc.toolset_dir, "include/vcruntime.h"):
        return Flaw("msvc-not-installed", "has no headers")
    if not _has(msvc.toolset_dir, "lib/x64/msvcrt.lib"):
        only_x86 = _has(msvc.toolset_dir, "lib/x86/msvcrt.lib")
        return Flaw("x86-toolchain" if only_x86 else "msvc-not-installed", "has no x64 libraries")
    if numbers(msvc.version) < _OLDEST[cxx_standard]:
        return Flaw("compiler-too-old", f"is too old for the C++{cxx_standard} of torch's headers")
    if not msvc.sdk_version:
        return Flaw("msvc-not-installed", "has no complete Windows SDK to go with it")
    if uses_clang and (line := stl_gate(msvc, version_checks.clang_macros(llvm.CLANG_VERSION))):
        reason = f"refuses the bundled clang {llvm.CLANG_VERSION}: {line}"
        return Flaw("msvc-too-new-for-clang", reason, "Add --compiler msvc, or upgrade torchweld.")
    return None
