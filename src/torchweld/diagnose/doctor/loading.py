"""Will torch, and what is built for it, load into this Python? Told from the files alone."""

import re
from collections.abc import Iterator
from pathlib import Path

from torchweld.base.findings import Finding, TorchweldError
from torchweld.binary.images import Image
from torchweld.causes import finding
from torchweld.diagnose.doctor.environment import Environment, image_of
from torchweld.kit import gcc
from torchweld.kit.model import Torch, numbers
from torchweld.kit.torch import python_version
from torchweld.loader import known
from torchweld.loader.search import Search, run_path_dirs

_REINSTALL = "Reinstall torch: `pip install --force-reinstall torch=={}`."
_REDISTRIBUTABLE = "Install https://aka.ms/vs/17/release/vc_redist.x64.exe."
# Code from this toolset on crashes in std::mutex with an older msvcp140.dll.
_CONSTEXPR_MUTEX = (14, 40)


def check(environment: Environment) -> Iterator[Finding]:
    yield from _python(environment)
    if environment.is_native and not environment.platform.is_windows:
        yield from _libstdcxx(environment)
    torch = environment.torch
    if torch and not torch.is_static:
        yield from _torchs_libraries(environment, torch)
        if environment.is_native:
            yield from _vc_runtime(environment, torch) if torch.platform.is_windows else ()
            yield from _other_torch(environment, torch)
            yield from _openmp(environment, torch)


def _python(environment: Environment) -> Iterator[Finding]:
    python, torch = environment.python, environment.torch
    if python is None:
        return
    image = image_of(python.executable)
    if image and image.machine == "x86":
        message = f"{python.executable} is a 32-bit Python, and torch exists only for 64 bits."
        yield finding("x86-toolchain", message, fix="Install 64-bit Python, and torch into it.")
    if torch and (wanted := python_version(torch)) not in (None, python.version):
        message = f"{torch.root} is for Python {wanted}, and this is Python {python.version}."
        yield finding("built-for-other-python", message, fix=_REINSTALL.format(torch.version))
    needed = [python.include_dir / "Python.h"]
    if python.platform.is_windows:
        needed.append(python.lib_dir / f"python{python.abi_tag[2:]}.lib")
    if missing := [path for path in needed if not path.is_file()]:
        yield finding(
            "python-dev-files-missing",
            "This Python lacks the files to build with, so the first build fetches them.",
            evidence=[f"{path} does not exist" for path in missing],
            fix="Run `torchweld doctor --build` to fetch them now.",
            severity="warning",
        )


def _windows_dirs(environment: Environment) -> list[Path]:
    """Where the runtime's DLLs are looked for, in order. Python does not search PATH."""
    homes = environment.python_homes[::-1]
    system = [root / "System32" for root in [environment.machine.folder("SystemRoot")] if root]
    return [*homes, *(home / name for home in homes for name in ("Library/bin", "bin")), *system]


def _search_dirs(environment: Environment, torch: Torch, image: Image) -> list[Path]:
    if torch.platform.is_windows:
        # torch itself adds the toolkit's folder, and tries PATH after a failure.
        return [torch.lib_dir, *_windows_dirs(environment), *environment.machine.folders()]
    own = run_path_dirs(image)
    wheels = torch.site.glob("nvidia/*/lib") if torch.site else ()
    conda = [home / "lib" for home in environment.python_homes]
    return [torch.lib_dir, *own, *wheels, *conda, *environment.machine.folders("LD_LIBRARY_PATH")]


def _torchs_libraries(environment: Environment, torch: Torch) -> Iterator[Finding]:
    search, platform = Search(), torch.platform
    # On Windows, torch loads every DLL in a folder of its own.
    paths = [
        path
        for path in sorted(torch.lib_dir.glob("*.dll" if platform.is_windows else "*.so"))
        if (platform.is_windows and not torch.prefix) or known.TORCH.fullmatch(path.name)
    ]
    missing: dict[str, list[str]] = {}
    for path in paths:
        try:
            image = search.image(path)
            problem = f"{path} is for {image.machine}." if image.machine == "x86" else None
        except TorchweldError as error:
            problem = error.findings[0].message
        if problem:
            yield finding("wrong-binary-format", problem, fix=_REINSTALL.format(torch.version))
            continue
        folders = _search_dirs(environment, torch, image)
        for name in image.needed:
            if known.is_system(name, platform) or known.is_driver(name):
                continue
            if known.PYTHON.fullmatch(name) or (
                known.VC_RUNTIME.fullmatch(name) and not environment.is_native
            ):
                continue
            system = () if platform.is_windows else search.system_dirs(name, platform)
            if not any(search.files(name, (*folders, *system), platform)):
                missing.setdefault(name, []).append(path.name)
    for name, users in missing.items():
        message = f"`import torch` will fail: {users[0]} needs {name}, which is not installed."
        if name.lower().startswith("libomp140"):
            yield finding("libomp-dll-missing", message)
        elif known.VC_RUNTIME.fullmatch(name):
            yield finding("vc-runtime-needed", message, fix=_REDISTRIBUTABLE)
        else:
            yield finding("library-missing", message, fix=_REINSTALL.format(torch.version))


def _vc_runtime(environment: Environment, torch: Torch) -> Iterator[Finding]:
    core = image_of(torch.lib_dir / "c10.dll")
    if core is None or core.linker_version < _CONSTEXPR_MUTEX:
        return
    usual = (folder / "msvcp140.dll" for folder in (torch.lib_dir, *_windows_dirs(environment)))
    loaded = next(filter(Path.is_file, usual), None)
    for path in filter(None, (loaded, *environment.copies_of(r"msvcp140\.dll"))):
        image = image_of(path)
        if not (image and (14, 0) < image.linker_version < _CONSTEXPR_MUTEX):
            continue
        message = f"{path} is of MSVC 14.{image.linker_version[1]}, too old for this torch"
        if path != loaded:
            message += ": `import torch` fails with WinError 1114 once its package is imported."
            fix = "Import torch before that package."
            yield finding("vc-runtime-too-old", message, fix=fix, severity="warning")
        else:
            is_systems = path.parent.name == "System32"
            fix = "Run `conda update vc14_runtime`, or delete that file to use Windows's own."
            message += ": `import torch` fails with WinError 1114."
            yield finding(
                "vc-runtime-too-old", message, fix=_REDISTRIBUTABLE if is_systems else fix
            )


def _libstdcxx(environment: Environment) -> Iterator[Finding]:
    compiler = next(
        (each for each in gcc.installed(environment.machine, 17) if not each.flaw), None
    )
    # A conda Python looks in its own lib/ first. The system's Python has no such file there.
    folders = [home / "lib" for home in environment.python_homes]
    folders += environment.machine.folders("LD_LIBRARY_PATH")
    loaded = next(filter(Path.is_file, (each / "libstdc++.so.6" for each in folders)), None)
    if compiler is None or loaded is None:
        return
    have, want = map(_newest_glibcxx, (loaded, compiler.value.install_dir / "libstdc++.so"))
    if have and have < want:
        yield finding(
            "libstdcxx-too-old",
            f"Python loads {loaded}, which is older than the C++ library of {compiler.name}. "
            "Code that uses its newer parts will not import.",
            evidence=[
                f"It has up to GLIBCXX_{'.'.join(map(str, have))}, "
                f"and the compiler's has GLIBCXX_{'.'.join(map(str, want))}."
            ],
            severity="warning",
        )


def _newest_glibcxx(library: Path) -> tuple[int, ...]:
    image = image_of(library)
    versions = image.versions_defined if image else ()
    return max((numbers(each.removeprefix("GLIBCXX_")) for each in versions), default=())


def _other_torch(environment: Environment, torch: Torch) -> Iterator[Finding]:
    variable = "PATH" if torch.platform.is_windows else "LD_LIBRARY_PATH"
    core = known.core_library(torch.platform)
    first = next(
        (at for at in environment.machine.folders(variable) if (at / core).is_file()), None
    )
    if first and (first / core).resolve() != (torch.lib_dir / core).resolve():
        yield finding(
            "torch-libs-not-on-loader-path",
            f"{variable} leads to another torch's libraries, in {first}. "
            "A binary that is built for this torch may be given those.",
            fix=f"Take that folder out of {variable}.",
            severity="warning",
        )


def _openmp(environment: Environment, torch: Torch) -> Iterator[Finding]:
    """Intel's and LLVM's runtimes end the process when they meet another copy of either."""
    pattern = r"lib(iomp5|omp)(md|140\.x86_64)?(-\w+)?\.(dll|so[.\d]*)"
    own = [each for each in torch.lib_dir.iterdir() if re.fullmatch(pattern, each.name)]
    others = environment.copies_of(pattern)
    others += [
        each for at in environment.python_homes for each in at.glob("Library/bin/libiomp5md.dll")
    ]
    others = sorted(
        {each.resolve() for each in others if each.is_file()} - {*map(Path.resolve, own)}
    )
    if own and others:
        yield finding(
            "duplicate-openmp-runtime",
            f"Another OpenMP runtime is installed beside torch's {own[0].name}. "
            "A process that starts both ends with OMP Error #15.",
            evidence=others,
            severity="warning",
        )
    elif environment.machine.variable("KMP_DUPLICATE_LIB_OK").lower() in ("true", "1"):
        yield finding(
            "duplicate-openmp-runtime",
            "KMP_DUPLICATE_LIB_OK lets two OpenMP runtimes run, which can give wrong results.",
            fix="Unset KMP_DUPLICATE_LIB_OK.",
            severity="note",
        )
