"""Write a kit as a CMake toolchain file, with the scripts that it includes."""

import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from torchweld.base import cache
from torchweld.compile import plan
from torchweld.frontends.cmake import emulator
from torchweld.kit import llvm
from torchweld.kit.model import Kit, numbers
from torchweld.kit.runner import wine_program
from torchweld.toolchain import case_overlay, openmp, select

_SCRIPTS = Path(__file__).with_name("scripts")

Value = bool | str | Path | Sequence[str | Path] | None


def write(
    folder: Path,
    kit: Kit,
    prefixes: Sequence[Path],
    *,
    use_cl: bool = False,
    kept: Sequence[str | Path] = (),
) -> Path:
    """`folder` refers to nothing that the cache may evict. `use_cl` needs a Windows host.

    `kept` are linker options and libraries for every program.
    """
    for script in _SCRIPTS.rglob("*.cmake"):
        cache.write(folder / script.relative_to(_SCRIPTS), script.read_bytes())
    values = {**_torch(kit), **_python(kit), **_cuda(kit), "TORCHWELD_PREFIXES": prefixes}
    values["TORCHWELD_KEPT"] = [
        re.sub("^/(?=[A-Z]+:)", "-", e) if isinstance(e, str) else e for e in kept
    ]
    values |= _windows(folder, kit, prefixes, use_cl) if kit.msvc else _linux(kit)
    values |= _cross(kit, prefixes) if kit.platform.is_cross else {}
    lines = [
        f"# Written by torchweld for torch {kit.torch.version} on {kit.platform.value}.",
        "cmake_policy(PUSH)",
        "cmake_policy(VERSION 3.24)",
        *(f"set({name} {quoted(value)})" for name, value in values.items()),
        'include("${CMAKE_CURRENT_LIST_DIR}/setup.cmake")',
        "cmake_policy(POP)",
    ]
    return cache.write(folder / "toolchain.cmake", "\n".join(lines) + "\n")


def quoted(value: Value) -> str:
    """A CMake argument in which nothing is evaluated."""
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    items = [value] if isinstance(value, str | Path) else value or []
    text = ";".join(each.as_posix() if isinstance(each, Path) else each for each in items)
    return '"' + re.sub(r'([\\"$])', r"\\\1", text) + '"'


def host_python(kit: Kit) -> Path:
    """The Python that the project's own commands run."""
    return Path(sys.executable) if kit.platform.is_cross else kit.python.executable


def site(kit: Kit) -> Path:
    return kit.torch.site or kit.torch.root.parent


def oldest_standard(kit: Kit) -> int:
    return select.tools_for(kit).oldest_standard(uses_torch=True)


def defines(kit: Kit) -> list[str]:
    """What any file gets in torchweld's own builds."""
    return [e if "=" in e else f"{e}=1" for e in plan.kit_defines(kit, uses_torch=True)]


def _torch(kit: Kit) -> dict[str, Value]:
    header = kit.torch.include_dir / "pybind11/detail/common.h"
    return {
        "TORCHWELD_FOR_WINDOWS": kit.platform.is_windows,
        "TORCHWELD_TORCH": kit.torch.tree,
        "TORCHWELD_TORCH_HAS_CUDA": kit.torch.cuda is not None,
        "TORCHWELD_TORCH_IS_STATIC": kit.torch.is_static,
        "TORCHWELD_CXX_STANDARD": str(oldest_standard(kit)),
        "TORCHWELD_PYBIND11_VERSION": _version_in(header, "PYBIND11_VERSION"),
    }


def _version_in(header: Path, prefix: str) -> str:
    pattern = rf"#define {prefix}_(?:MAJOR|MINOR|MICRO|PATCH)(?:_VERSION)? +(\d+)".encode()
    found = re.findall(pattern, header.read_bytes()) if header.is_file() else []
    return b".".join(found[:3]).decode()


def _python(kit: Kit) -> dict[str, Value]:
    python = kit.python
    stem = f"python{python.version}{'t' * python.free_threaded}"
    names = (
        [f"{stem.replace('.', '')}.lib"]
        if kit.msvc
        else [f"{folder}lib{stem}.so" for folder in ("", f"{kit.platform.triple}/", "../lib64/")]
    )
    numpy = (
        folder / "numpy" / core / "include"
        for folder in (site(kit), *python.import_path)
        for core in ("_core", "core")
    )
    return {
        "TORCHWELD_PYTHON": host_python(kit),
        "TORCHWELD_PYTHON_VERSION": _version_in(python.include_dir / "patchlevel.h", "PY"),
        "TORCHWELD_PYTHON_INCLUDE": python.include_dir,
        "TORCHWELD_PYTHON_LIB_DIR": python.lib_dir,
        "TORCHWELD_PYTHON_LIBRARY": _first(python.lib_dir / name for name in names),
        "TORCHWELD_PYTHON_SITE": site(kit),
        "TORCHWELD_MODULE_SUFFIX": python.extension_suffix(),
        "TORCHWELD_NUMPY_INCLUDE": _first(numpy),
    }


def _first(paths: Iterable[Path]) -> Path | None:
    return next(filter(Path.exists, paths), None)


def _cuda(kit: Kit) -> dict[str, Value]:
    if (cuda := kit.cuda) is None:
        return {}
    architectures = (each.replace(".", "") + "-real" for each in cuda.architectures)
    return {
        "CMAKE_CUDA_COMPILER": cuda.nvcc,
        **({"CMAKE_CUDA_HOST_COMPILER": kit.gcc.cxx} if kit.gcc else {}),
        "CUDAToolkit_ROOT": cuda.root,
        "CUDA_TOOLKIT_ROOT_DIR": cuda.root,
        "TORCHWELD_CUDA": cuda.root,
        "TORCHWELD_CUDA_VERSION": cuda.version,
        "TORCHWELD_CUDA_INCLUDE": cuda.include_dirs,
        "TORCHWELD_CUDA_LIB": cuda.lib_dirs[0],
        "TORCHWELD_CUDA_ARCHITECTURES": [each.replace("+PTX-real", "") for each in architectures],
    }


def _linux(kit: Kit) -> dict[str, Value]:
    """CMake sees the compiler that projects are written for, whichever one then compiles."""
    assert kit.gcc is not None
    return {
        "TORCHWELD_SYSROOT": kit.gcc.sysroot,
        "CMAKE_C_COMPILER": kit.gcc.cc,
        "CMAKE_CXX_COMPILER": kit.gcc.cxx,
        "TORCHWELD_OPENMP_FLAG": "-fopenmp",
        "TORCHWELD_OPENMP_LIBRARY": "gomp",
        "TORCHWELD_OPENMP_VERSION": "4.5",
    }


def _windows(folder: Path, kit: Kit, prefixes: Sequence[Path], use_cl: bool) -> dict[str, Value]:
    assert kit.msvc is not None
    msvc, version = kit.msvc, "{}.{}".format(*kit.msvc.compiler_version)
    library = openmp.windows_import_library(kit.torch)
    values: dict[str, Value] = {
        "TORCHWELD_MSVC_VERSION": f"{version}.{numbers(msvc.version)[-1]}",
        "TORCHWELD_MSVC_INCLUDE": msvc.include_dirs,
        "TORCHWELD_MSVC_LIB": msvc.lib_dirs,
        "TORCHWELD_OPENMP_FLAG": "-openmp:llvm" if use_cl else "-openmp",
        "TORCHWELD_OPENMP_LIBRARY": library and _copy(library, folder / "libiomp5md.lib"),
        "TORCHWELD_OPENMP_VERSION": "2.0",
        "CMAKE_RC_COMPILER": llvm.zig(),
    }
    if not kit.platform.is_cross and (rc := msvc.program_dirs[1] / "rc.exe").is_file():
        folders = (f'/I "{each.as_posix()}"' for each in msvc.include_dirs)
        values |= {"CMAKE_RC_COMPILER": rc, "CMAKE_RC_FLAGS_INIT": " ".join(folders)}
    compile_flags = [f"-D{each}" for each in defines(kit)]
    link_flags = [f"/libpath:{each}" for each in (*msvc.lib_dirs, kit.python.lib_dir)]
    link_flags += [f"/nodefaultlib:{name}.lib" for name in ("vcomp", "libomp") if library]
    compiler: list[str | Path]
    if use_cl:
        compiler = [msvc.bin_dir / "cl.exe"]
        compile_flags += ["/X", "/utf-8", *(f"/I{each}" for each in msvc.include_dirs)]
        values |= {"CMAKE_LINKER": msvc.bin_dir / "link.exe", "CMAKE_AR": msvc.bin_dir / "lib.exe"}
    else:
        compiler = [llvm.zig(), "clang", "--driver-mode=cl", f"--target={kit.platform.triple}"]
        compiler.append(f"-fms-compatibility-version={version}")
        compile_flags += ["-resource-dir", str(llvm.resource_dir()), "/X", "-Qunused-arguments"]
        compile_flags += ["-Wno-invalid-specialization", "-Wno-ignored-attributes"]
        compile_flags += [f"-imsvc{each}" for each in msvc.include_dirs]
        for overlay in case_overlay.overlays(msvc.include_dirs):
            compile_flags += ["-vfsoverlay", str(_copy(overlay, folder / "headers.json"))]
        for overlay in case_overlay.overlays(msvc.lib_dirs):
            link_flags.append(f"/vfsoverlay:{_copy(overlay, folder / 'libraries.json')}")
        values |= {"CMAKE_LINKER": llvm.zig(), "TORCHWELD_LINKER_COMMAND": "lld-link"}
        values["TORCHWELD_CLANG_VERSION"] = f"{llvm.CLANG_VERSION}.1"
        values |= {"CMAKE_AR": llvm.zig(), "TORCHWELD_AR_COMMAND": "lib"}
    for name, arguments in (("compile.rsp", compile_flags), ("link.rsp", link_flags)):
        cache.write(folder / name, subprocess.list2cmdline(arguments).encode("utf-16"))
    values |= {"CMAKE_C_COMPILER": compiler, "CMAKE_CXX_COMPILER": compiler}
    return values


def _cross(kit: Kit, prefixes: Sequence[Path]) -> dict[str, Value]:
    is_windows = kit.platform.is_windows
    values: dict[str, Value] = {
        "CMAKE_SYSTEM_NAME": kit.platform.system.markers["platform_system"],
        "CMAKE_SYSTEM_PROCESSOR": kit.platform.machine,
        **({"CMAKE_SYSTEM_VERSION": "10.0"} if is_windows else {}),
    }
    if not is_windows or wine_program():
        own = (each / ("bin" if is_windows else "lib") for each in prefixes)
        libraries = ":".join(map(str, [kit.torch.lib_dir, *own]))
        command = [sys.executable, "-m", emulator.__name__, libraries]
        values["CMAKE_CROSSCOMPILING_EMULATOR"] = command
    return values


def _copy(source: Path, target: Path) -> Path:
    return cache.write(target, source.read_bytes())
