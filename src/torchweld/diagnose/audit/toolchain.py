"""Marks of a compiler, a C runtime or an OpenMP runtime that torch cannot work with."""

from collections.abc import Iterator

from torchweld.base.findings import Finding
from torchweld.binary.images import Image
from torchweld.causes import finding
from torchweld.diagnose.audit.loader import Library, Process
from torchweld.diagnose.audit.setting import Setting
from torchweld.loader import known, torch_use

_REBUILD = "Rebuild it with `torchweld build`"
# From this toolset on, std::mutex is built in a way that older runtimes crash on.
_CONSTEXPR_MUTEX = (14, 40)


def torch_core(setting: Setting) -> Image | None:
    if setting.torch and setting.torch_dir:
        platform = setting.torch.platform
        if path := next(
            setting.files(known.core_library(platform), [setting.torch_dir], platform), None
        ):
            return setting.image(path)
    return None


def is_debug(image: Image | None) -> bool:
    return image is not None and any(map(known.DEBUG_RUNTIME.fullmatch, image.needed))


def wrong_machine(label: str, machine: str, setting: Setting) -> Finding | None:
    if machine == "x86":
        return finding(
            "x86-toolchain",
            f"{label} is 32-bit, and torch is 64-bit.",
            fix=f"{_REBUILD}, or from the x64 Native Tools prompt.",
        )
    core = torch_core(setting)
    if core and machine not in ("any", core.machine):
        message = f"{label} is for {machine}, and this torch is for {core.machine}."
        return finding("wrong-binary-format", message, fix=f"{_REBUILD}.")
    return None


def mingw(label: str, evidence: list[str]) -> Finding:
    return finding(
        "mingw-toolchain",
        f"{label} was built with MinGW. Windows torch has MSVC's C++ ABI, so names do not match "
        "and the first C++ exception ends the process.",
        evidence=evidence,
        fix=f"{_REBUILD}, whose compiler has MSVC's ABI.",
    )


def check_mingw(label: str, image: Image) -> Finding | None:
    """A MinGW library that does not use torch, such as a C codec, does no harm."""
    imports = torch_use.torch_imports(image) if image.platform.is_windows else []
    if not imports or any(name.lower().startswith("vcruntime") for name in image.needed):
        return None
    signs = [f"It needs {name}." for name in image.needed if known.MINGW_RUNTIME.fullmatch(name)]
    signs += [f"It imports {name}, a GCC name." for name in imports if name.startswith("_Z")][:1]
    if not signs and b"Mingw-w64 runtime failure" in image.constants():
        signs = ["It holds the start-up code of MinGW-w64."]
    return mingw(label, signs) if signs else None


def check(process: Process, library: Library, image: Image) -> Iterator[Finding]:
    label = process.label(library)
    if image.platform.is_windows:
        yield from _check_c_runtime(process, label, image)
    torch, major = process.setting.torch, torch_use.cuda_major(image)
    found = all(each.standing != "missing" for each in library.needs.values())
    theirs = (torch.cuda or "").partition(".")[0] if torch and process.has_given_torch else ""
    if major and theirs and major != theirs and found and torch_use.uses_torch(image):
        message = f"{label} was built with CUDA {major}, and this is {process.torch_name}."
        yield finding("cuda-version-mismatch", message, severity="warning")


def _check_c_runtime(process: Process, label: str, image: Image) -> Iterator[Finding]:
    cores = (each.image for each in process.libraries if each.name.lower() == "c10.dll")
    core = next(cores, None) or torch_core(process.setting)
    debug = [name for name in image.needed if known.DEBUG_RUNTIME.fullmatch(name)]
    shared = [
        name
        for name in image.needed
        if name.lower().startswith(("vcruntime", "api-ms-win-crt", "ucrtbase", "msvc"))
    ]
    passes_objects = bool(torch_use.unstable_imports(image))
    if debug and not is_debug(core):
        harm = (
            "and torch the release one, so strings and containers are garbled between them"
            if passes_objects
            else "which only machines with Visual Studio have"
        )
        yield finding(
            "msvc-runtime-mix",
            f"{label} uses the debug C runtime (/MDd), {harm}.",
            evidence=[f"It needs {', '.join(debug)}."],
            fix="Build it with /MD: the Release or RelWithDebInfo configuration.",
            severity="error"
            if passes_objects or any("python" in name.lower() for name in debug)
            else "warning",
        )
    elif passes_objects and shared and not debug and is_debug(core):
        message = f"{label} uses the release C runtime, and this torch the debug one."
        yield finding("msvc-runtime-mix", message, fix="Use the release LibTorch, or /MDd.")
    elif passes_objects and not shared and not debug:
        yield finding(
            "msvc-runtime-mix",
            f"{label} has a C runtime of its own (/MT), and torch uses the shared one. "
            "Streams, locales and errno are not shared between them.",
            fix="Build it with /MD.",
            severity="warning",
        )


def check_vc_runtime(process: Process) -> Iterator[Finding]:
    """Python's own copy, or the system's, comes first for an extension."""
    if not process.platform.is_windows or process.is_hosted:
        return
    images = [each.image for each in process.libraries if each.image]
    toolset = max((e.linker_version for e in images if e.linker_version[0] == 14), default=(14, 0))
    absent = [
        e.name for e in process.libraries if known.VC_RUNTIME.fullmatch(e.name) and not e.image
    ]
    if absent and process.setting.is_thorough and not process.in_python:
        message = "{} needs the Visual C++ redistributable {}.{} or later: its folder lacks {}."
        yield finding(
            "vc-runtime-needed",
            message.format(process.name, *toolset, ", ".join(absent)),
            severity="note",
        )
    for library, image in process.own:
        if (
            library.name.lower() == "msvcp140.dll"
            and image.linker_version < _CONSTEXPR_MUTEX <= toolset
        ):
            yield finding(
                "vc-runtime-too-old",
                "{} is of MSVC {}.{}, and code from {}.{} crashes in std::mutex with it.".format(
                    process.label(library), *image.linker_version, *toolset
                ),
                fix="Replace it with the one in the newest Visual C++ redistributable.",
                severity="warning",
            )


def check_openmp(process: Process) -> Iterator[Finding]:
    in_torch = process.setting.listing(process.torch_dir).values() if process.torch_dir else ()
    loaded = [each for each in process.libraries if known.OPENMP.fullmatch(each.name)]
    torchs = [e.name for e in loaded if e.parent and known.TORCH.fullmatch(e.parent.name)]
    if not torchs and process.is_hosted and process.torch_dir != process.image.path.parent:
        torchs = [name for name in in_torch if known.OPENMP.fullmatch(name)]
    for library in loaded if torchs else ():
        parent = library.parent
        if (
            not parent
            or not parent.image
            or parent.standing != "own"
            or known.TORCH.fullmatch(parent.name)
            or parent.name.lower() == "fbgemm.dll"
        ):
            continue
        if library.name.lower() in map(str.lower, torchs) or library.standing == "missing":
            continue
        families = {_family(name) for name in (library.name, *torchs)}
        if families == {"libgomp"} and not process.platform.is_windows:
            # torch's copy is loaded first, and its symbols are the ones that everything gets.
            continue
        aborts = process.platform.is_windows and families <= {"libomp", "libiomp5"}
        harm = (
            "The process ends with OMP Error #15 when both have started."
            if aborts
            else "Its threads compete with torch's and ignore torch.set_num_threads."
        )
        yield finding(
            "duplicate-openmp-runtime",
            f"{process.label(parent)} brings {library.name}, a second OpenMP runtime beside "
            f"torch's {torchs[0]}. {harm}",
            evidence=[process.chain(parent, library.name)],
            fix=f"{_REBUILD}, which links torch's own runtime.",
            severity="error" if aborts and torch_use.uses_torch(parent.image) else "warning",
        )


def _family(name: str) -> str:
    match = known.OPENMP.fullmatch(name)
    return match[1].lower() if match else name
