"""Libraries that the loader would not find, or finds too old."""

import re
from collections.abc import Iterator

from torchweld.base.findings import Finding, Severity
from torchweld.binary.images import Image
from torchweld.causes import finding
from torchweld.diagnose.audit.loader import Library, Process
from torchweld.kit.model import numbers
from torchweld.loader import known
from torchweld.loader.bundles import MODULE_NAME

# With one of these, Python code can load a library, or open its folder, before it is needed.
_OPENS_FOLDER = rb"add_dll_directory|AddDllDirectory"
_LOADS = rb"CDLL|WinDLL|LoadLibrary|load_library"


def check(process: Process) -> Iterator[Finding]:
    torch_chains = []
    for library in process.libraries:
        if library.parent is None or library.parent.standing != "own":
            continue
        chain = process.chain(library.parent, library.name)
        if library.standing == "missing" or library.is_off_path:
            if _is_torchs(process, library) and not process.is_hosted:
                torch_chains.append(chain)
            elif (
                problem := _off_path(process, library, chain)
                if library.image
                else _missing(process, library, chain)
            ):
                yield problem
        elif known.is_driver(library.name) and not library.image and library.parent is process.root:
            message = f"{process.name} loads only where a GPU driver gives it {library.name}."
            yield finding("not-checked", message, severity="note", fix="")
    if torch_chains:
        yield _torch_not_found(process, torch_chains)


def _is_torchs(process: Process, library: Library) -> bool:
    if library.rejected or known.TORCH_CUDA.fullmatch(library.name):
        return library.is_off_path
    from_torch = library.image and library.image.path.parent == process.setting.torch_dir
    return bool(from_torch or known.TORCH.fullmatch(library.name))


def _torch_not_found(process: Process, chains: list[str]) -> Finding:
    folder = process.setting.torch_dir or "torch's lib folder"
    fix = (
        f"Copy the DLLs of {folder} beside the program"
        if process.platform.is_windows
        else f"Link with -Wl,-rpath,{folder}"
    )
    return finding(
        "torch-libs-not-on-loader-path",
        f"{process.name} will not start: the loader does not find torch's libraries.",
        evidence=chains,
        fix=f"{fix}, or build with `torchweld build`, which makes a folder that runs anywhere.",
    )


def _off_path(process: Process, library: Library, chain: str) -> Finding | None:
    assert library.image is not None
    bundle = process.bundle
    stem = library.name.partition(".")[0].removeprefix("lib").encode(errors="replace")
    is_named = bundle.mentions(_LOADS) and bundle.mentions(rb"[\"'/](lib)?" + re.escape(stem))
    if is_named or (process.platform.is_windows and bundle.mentions(_OPENS_FOLDER)):
        return None
    # A module that was imported earlier is loaded already.
    may_be_loaded = MODULE_NAME.fullmatch(library.name) or bundle.mentions(
        rb"CDLL|WinDLL|LoadLibrary"
    )
    return finding(
        "library-missing",
        f"{process.name} needs {library.name}, which is not where the loader looks.",
        evidence=[chain, f"It is at {bundle.label(library.image.path)}."],
        fix=f"Move it beside {process.name}."
        if process.platform.is_windows
        else "Link the library that needs it with -Wl,-rpath,'$ORIGIN/FOLDER'.",
        severity="warning" if may_be_loaded else "error",
    )


def _missing(process: Process, library: Library, chain: str) -> Finding | None:
    name, root, torch = library.name, process.name, process.setting.torch
    if library.rejected:
        message = f"{root} needs {name}, and the file of that name cannot be loaded."
        fix = f"Replace it with a whole {name} for 64-bit {process.platform.system.name.title()}."
        return finding("wrong-binary-format", message, evidence=[chain, library.rejected], fix=fix)
    if re.fullmatch(r"libomp140\.\w+\.dll", name, re.IGNORECASE):
        message = f"{root} needs {name}, which only Visual Studio installs."
        is_torchs = library.parent and library.parent.name.lower() == "fbgemm.dll"
        own_fix = None if is_torchs else "Drop /openmp:llvm, or build with `torchweld build`."
        return finding("libomp-dll-missing", message, evidence=[chain], fix=own_fix)
    needs_cuda = known.TORCH_CUDA.fullmatch(name) or known.CUDA_TOOLKIT.match(name)
    if needs_cuda and torch and not torch.cuda and process.has_given_torch:
        message = f"{root} was built for CUDA, and {process.torch_name} has none."
        fix = "Install a CUDA build of torch, or a CPU build of this package."
        return finding("cpu-only-torch", message, evidence=[chain], fix=fix)
    if (runtime := known.CUDA_RUNTIME.fullmatch(name)) and torch and torch.cuda:
        major = runtime[1] or runtime[2]
        if major != torch.cuda.partition(".")[0]:
            message = f"{root} was built for CUDA {major}, and this is {process.torch_name}."
            return finding("built-for-other-torch", message, evidence=[chain])
    if known.TORCH.fullmatch(name) and process.is_hosted:
        if "python" in name and not process.in_python:
            return None
        message = f"{root} needs {name}, which {process.torch_name} does not have."
        return finding("built-for-other-torch", message, evidence=[chain])
    if known.PYTHON.fullmatch(name):
        message = f"{root} needs {name}, so it runs only where that Python is on the loader's path."
        return finding("library-missing", message, evidence=[chain], severity="warning", fix="")
    severity: Severity = "error"
    evidence = [chain]
    if doubt := _doubt(process, library):
        severity, evidence = "warning", [chain, doubt]
    message = f"{root} needs {name}, which is not found."
    return finding("library-missing", message, evidence=evidence, severity=severity)


def _doubt(process: Process, library: Library) -> str:
    """Why the library might be there after all, where the binary is used."""
    bundle = process.bundle
    if not process.platform.is_windows and process.platform.is_cross:
        return "It may be a system library: this machine is of another platform."
    if (
        process.is_hosted
        and not process.torch_dir
        and (known.CUDA_TOOLKIT.match(library.name) or known.OPENMP.fullmatch(library.name))
    ):
        return "It may come with torch, and no torch was given."
    if bundle.mentions(re.escape(library.name.encode(errors="replace"))):
        return "The package's Python code names it, and may load it first."
    image = library.parent and library.parent.image
    for entry in (*image.rpath, *image.runpath) if image and bundle.kind == "wheel" else ():
        package = re.fullmatch(r"\$\{?ORIGIN\}?(?:/\.\.)+/([A-Za-z0-9]+)(?:[/_.].*)?", entry)
        required = package and re.search(rf"(?im)^Requires-Dist: *{package[1]}", bundle.metadata)
        if package and required and package[1] != "torch":
            return f"It may come with a package that the wheel requires, through {entry}."
    return ""


def check_portable(process: Process) -> Iterator[Finding]:
    """A wheel that loads only through a path of the machine that built it."""
    if process.bundle.kind != "wheel":
        return
    for library, image in process.own:
        asker = library.parent and library.parent.image
        if asker and str(image.path.parent) in (*asker.rpath, *asker.runpath) and library.parent:
            yield finding(
                "library-missing",
                f"{process.name} finds {library.name} only in {image.path.parent}, "
                "which other machines will not have.",
                evidence=[process.chain(library.parent, library.name)],
                severity="warning",
            )


def check_versions(process: Process, library: Library, image: Image) -> Iterator[Finding]:
    for name, wanted in image.versions_needed.items():
        provider = library.needs[name].image if name in library.needs else None
        if not provider or not provider.versions_defined:
            continue
        lacking = sorted(set(wanted) - provider.versions_defined, key=_version_order)
        if not lacking:
            continue
        family = lacking[-1].rpartition("_")[0] + "_"
        offered = [each for each in provider.versions_defined if each.startswith(family)]
        newest = max(offered, key=_version_order, default="no such version")
        cause = "symbol-missing"
        if name.startswith(("libstdc++", "libgcc_s")):
            cause = "libstdcxx-too-old"
        elif family == "GLIBC_":
            cause = "glibc-too-old"
        yield finding(
            cause,
            f"{process.label(library)} needs {lacking[-1]}, "
            f"and the {name} that would be loaded is older.",
            evidence=[f"{provider.path} has {newest} at most.", f"Lacking: {', '.join(lacking)}"],
            fix=f"Install a newer {name}, or build against this one."
            if cause == "symbol-missing"
            else None,
        )


def _version_order(version: str) -> tuple[bool, tuple[int, ...]]:
    return version.startswith("GLIBC"), numbers(version.rpartition("_")[2])
