"""Find cuDNN, and find or fetch a BLAS."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torchweld.base.text import read_text
from torchweld.causes import failure
from torchweld.kit import conda, pypi
from torchweld.kit.model import Cuda, Python
from torchweld.target.platform import Platform

# A star matches a CUDA version (in NVIDIA's cuDNN installer) or a Debian multiarch triplet.
_INCLUDE = ("include", "include/*", "include/*/openblas*", ".")
_LIB = ("lib", "lib64", "lib/x64", "lib/intel64", "lib/*/x64", "lib/*", ".")
_BIN = ("bin", "bin/x64", "bin/*/x64", "bin/*")

# By BLAS: a header, the library for Linux and for Windows, and the variable that names its root.
_BLAS = {
    "MKL": ("mkl.h", ("libmkl_core.so", "libmkl_core.a"), ("mkl_core.lib",), "MKLROOT"),
    "OpenBLAS": (
        "openblas_config.h",
        ("libopenblas.so", "libopenblas.a"),
        ("openblas.lib", "libopenblas.lib"),
        "OpenBLAS_HOME",
    ),
}
FETCHABLE = tuple(_BLAS)


@dataclass(frozen=True)
class Library:
    name: str
    include_dir: Path
    file: Path
    version: str = ""
    # Shared libraries to copy into the result, because the loader would not find them.
    runtime: tuple[Path, ...] = ()


def find_cudnn(folder: Path | None, cuda: Cuda, python: Python) -> Library:
    platform = python.platform
    named = _named("CUDNN_ROOT", "CUDNN_ROOT_DIR", "CUDNN_PATH", "CUDNN_HOME")
    roots = [
        *named,
        *(path.parent for path in _named("CUDNN_INCLUDE_DIR")),
        cuda.root,
        *(entry / "nvidia/cudnn" for entry in python.import_path),
        *_prefixes(python),
        *sorted(_program_files("NVIDIA/CUDNN/v*"), reverse=True),
    ]
    roots = [folder.absolute()] if folder else roots
    # NVIDIA's wheels have only the versioned name.
    names = ("cudnn.lib",) if platform.is_windows else ("libcudnn.so", "libcudnn.so.[0-9]*")
    major = cuda.version.partition(".")[0]
    for root in roots:
        header, file = _first(root, _INCLUDE, ["cudnn.h"], major), _first(root, _LIB, names, major)
        if header and file:
            dll = _first(root, _BIN, ["cudnn64_*.dll"], major) if platform.is_windows else None
            runtime = sorted(dll.parent.glob("cudnn*.dll")) if dll else []
            text = "".join(
                map(read_text, sorted(header.parent.glob("cudnn_version.h")) or [header])
            )
            return Library("cuDNN", header.parent, file, cudnn_version(text), tuple(runtime))
    wheel = "" if platform.is_windows else f" or `pip install nvidia-cudnn-cu{major}`"
    raise failure(
        "cudnn-not-found",
        f"No cuDNN for CUDA {major} (cudnn.h with {names[0]}) was found.",
        evidence=[f"looked in {root}" for root in dict.fromkeys(roots) if root.is_dir() or folder],
        fix=f"Give --cudnn the folder of NVIDIA's archive{wheel}; --no-cudnn builds without it.",
    )


def cudnn_version(header: str) -> str:
    parts = dict(
        re.findall(r"#[ \t]*define[ \t]+CUDNN_(MAJOR|MINOR|PATCHLEVEL)[ \t]+(\d+)", header)
    )
    return ".".join(parts[name] for name in ("MAJOR", "MINOR", "PATCHLEVEL") if name in parts)


def installed_blas(name: str, python: Python) -> Library | None:
    roots = [
        *_named(_BLAS[name][3], *(["INTEL_MKL_DIR"] if name == "MKL" else [])),
        *_prefixes(python),
    ]
    if not python.platform.is_windows:
        roots += map(Path, ("/opt/intel/oneapi/mkl/latest", "/opt/intel/mkl", "/opt/OpenBLAS"))
    roots += _program_files("Intel/oneAPI/mkl/latest")
    return _blas_in(roots, name, python.platform)


def fetch_blas(name: str, python: Python) -> Library:
    """Intel's own static MKL from PyPI, or conda-forge's OpenBLAS."""
    platform = python.platform
    if name == "MKL":
        root = pypi.site(["mkl-static", "mkl-include"], platform, python.version)
    else:
        root = conda.prefix(["openblas"], platform)
    library = _blas_in([root, root / "Library"], name, platform)
    if library is None:
        raise failure("download-failed", f"The {name} in {root} lacks its headers or library.")
    if name == "MKL" or platform.is_windows:
        return library
    needed = ("libopenblas.so.?", "libgfortran.so.?", "libquadmath.so.?")
    runtime = [path for pattern in needed for path in library.file.parent.glob(pattern)]
    return replace(library, runtime=tuple(runtime))


def _blas_in(roots: Iterable[Path], name: str, platform: Platform) -> Library | None:
    header_name, linux, windows, _ = _BLAS[name]
    for root in roots:
        header = _first(root, _INCLUDE, [header_name])
        file = _first(root, _LIB, windows if platform.is_windows else linux)
        if header and file:
            # oneAPI keeps the OpenMP runtime with its compiler.
            dlls = ["libiomp5md.dll"] if name == "MKL" else ["openblas.dll", "libopenblas.dll"]
            dll = _first(root, (*_BIN, "../../compiler/latest/bin"), dlls)
            return Library(name, header.parent, file, runtime=(dll,) if dll else ())
    return None


def _first(
    root: Path, folders: Sequence[str], names: Sequence[str], cuda_major: str = ""
) -> Path | None:
    for folder in folders:
        for name in names:
            for path in sorted(root.glob(f"{folder}/{name}"), reverse=True):
                release = re.search(r"/(\d+)\.\d+/", path.relative_to(root).as_posix())
                if path.is_file() and not (cuda_major and release and release[1] != cuda_major):
                    return path
    return None


def _named(*variables: str) -> list[Path]:
    return [Path(os.environ[name]).absolute() for name in variables if os.environ.get(name)]


def _prefixes(python: Python) -> list[Path]:
    folder = python.executable.parent
    environment = folder.parent if folder.name in ("bin", "Scripts") else folder
    if python.platform.is_windows:
        return [root / "Library" for root in (environment, *_named("CONDA_PREFIX"))]
    return [environment, *_named("CONDA_PREFIX"), Path("/usr/local"), Path("/usr")]


def _program_files(pattern: str) -> Iterator[Path]:
    for root in _named("ProgramFiles", "ProgramFiles(x86)"):
        yield from root.glob(pattern)
