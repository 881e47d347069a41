"""The parts of a kit, as plain values. Finding and fetching them is the job of other modules."""

import functools
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from torchweld.target.platform import Platform

CompilerName = Literal["clang", "msvc", "gcc"]


def numbers(version: str) -> tuple[int, ...]:
    """The leading numbers of a version: (2, 13, 0) for "2.13.0a0+git1"."""
    leading = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, leading[0].split("."))) if leading else ()


@dataclass(frozen=True)
class Torch:
    """A torch package or an unpacked LibTorch: `root` holds `include/` and `lib/`."""

    root: Path
    platform: Platform
    # Without the local part: "2.13.0".
    version: str
    # "12.8", or None for a CPU build.
    cuda: str | None
    cxx11_abi: bool
    include_dir: Path
    is_static: bool = False
    # The C++ standard that its own build files ask for.
    cxx_standard: int = 17
    # The PYBIND11_* macros with which an extension shares torch's registry of types.
    pybind_abi: tuple[tuple[str, str], ...] = ()
    # "rocm6.4" or "xpu" for a torch whose GPUs are not NVIDIA's.
    other_gpu: str | None = None
    # Where conda keeps most of it, apart from the package: PREFIX, or PREFIX/Library on Windows.
    prefix: Path | None = None

    @property
    def release(self) -> tuple[int, ...]:
        return numbers(self.version)

    @property
    def tree(self) -> Path:
        """Holds its include/ and share/."""
        return self.prefix or self.root

    @property
    def lib_dir(self) -> Path:
        """Holds the libraries that are loaded."""
        if self.prefix and self.platform.is_windows:
            return self.prefix / "bin"
        return self.root / "lib"

    @property
    def link_dirs(self) -> tuple[Path, ...]:
        """Hold the libraries that a linker is given."""
        if self.prefix and self.platform.is_windows:
            return self.prefix / "lib", self.root / "lib"
        return (self.root / "lib",)

    @property
    def include_dirs(self) -> tuple[Path, ...]:
        return self.include_dir, self.include_dir / "torch/csrc/api/include"

    def has_headers_like(self, folder: Path) -> bool:
        """Whether it matters which is searched first, as with a project's own pybind11 or fmt."""
        own = set(os.listdir(self.include_dir))
        return folder.is_dir() and not own.isdisjoint(os.listdir(folder))

    @property
    def site(self) -> Path | None:
        """The folder from which it is imported; None for a LibTorch."""
        return self.root.parent if (self.root / "__init__.py").is_file() else None

    @property
    def mkl_dirs(self) -> list[Path]:
        """Windows torch 2.3 leaves MKL to a package of its own, which installs it there."""
        homes = (self.site, self.site.parent.parent) if self.site else ()
        return [home / "Library/bin" for home in homes if any(home.glob("Library/bin/mkl_core*"))]

    @property
    def flavour(self) -> str:
        return "cu" + self.cuda.replace(".", "") if self.cuda else self.other_gpu or "cpu"

    @property
    def local_tag(self) -> str:
        """The local version of a wheel built for it: "pt213cpu"."""
        return "pt{}{}".format(*self.release) + self.flavour


@dataclass(frozen=True)
class Python:
    platform: Platform
    # "3.11".
    version: str
    executable: Path
    include_dir: Path
    # Holds python3x.lib on Windows.
    lib_dir: Path
    # Where it looks for packages.
    import_path: tuple[Path, ...] = ()
    free_threaded: bool = False

    @property
    def tag(self) -> str:
        return "cp" + self.version.replace(".", "")

    @property
    def abi_tag(self) -> str:
        return self.tag + ("t" if self.free_threaded else "")

    def extension_suffix(self, *, abi3: bool = False) -> str:
        if abi3:
            return self.platform.system.abi3_suffix
        if self.platform.is_windows:
            return f".{self.abi_tag}-{self.platform.wheel_tag}.pyd"
        return f".cpython-{self.abi_tag[2:]}-{self.platform.triple}.so"


@dataclass(frozen=True)
class Msvc:
    """One MSVC toolset with one Windows SDK."""

    # .../VC/Tools/MSVC/14.44.35207
    toolset_dir: Path
    # .../Windows Kits/10
    sdk_dir: Path
    sdk_version: str
    # Another name for the folder of cl.exe, where nvcc would refuse its own.
    linked_bin_dir: Path | None = None

    @property
    def version(self) -> str:
        return self.toolset_dir.name

    @property
    def compiler_version(self) -> tuple[int, int]:
        """Toolset 14.44 is compiler 19.44."""
        major, minor = numbers(self.version)[:2]
        return major + 5, minor

    @property
    def roots(self) -> dict[str, Path]:
        """The folders whose place differs between machines that have the same one."""
        return {"msvc": self.toolset_dir, "sdk": self.sdk_dir}

    @property
    def include_dirs(self) -> tuple[Path, ...]:
        sdk = self.sdk_dir / "Include" / self.sdk_version
        return self.toolset_dir / "include", sdk / "ucrt", sdk / "um", sdk / "shared"

    @property
    def lib_dirs(self) -> tuple[Path, ...]:
        sdk = self.sdk_dir / "Lib" / self.sdk_version
        return self.toolset_dir / "lib/x64", sdk / "ucrt/x64", sdk / "um/x64"

    @property
    def bin_dir(self) -> Path:
        """Holds cl.exe and link.exe, unless only headers and libraries are installed."""
        return self.linked_bin_dir or self.toolset_dir / "bin/Hostx64/x64"

    @property
    def has_compiler(self) -> bool:
        return (self.bin_dir / "cl.exe").is_file()

    @property
    def program_dirs(self) -> tuple[Path, ...]:
        """What a developer prompt puts on PATH: cl and link, then the SDK's rc and mt."""
        return self.bin_dir, self.sdk_dir / "bin" / self.sdk_version / "x64"


@dataclass(frozen=True)
class Gcc:
    """The system's GCC, or a fetched one. The bundled clang uses its libstdc++ too."""

    cxx: Path
    cc: Path
    version: str
    # Holds crtbegin.o, libstdc++.so and include/omp.h.
    install_dir: Path
    # Where a fetched one has its C library, in place of this machine's.
    sysroot: Path | None = None

    @property
    def roots(self) -> dict[str, Path]:
        return {}

    @property
    def include_dirs(self) -> tuple[Path, ...]:
        return (self.sysroot or Path("/")) / "usr/include", self.install_dir


@dataclass(frozen=True)
class Cuda:
    root: Path
    # "13.0".
    version: str
    nvcc: Path
    include_dirs: tuple[Path, ...]
    lib_dirs: tuple[Path, ...]
    # As in TORCH_CUDA_ARCH_LIST, already cut to what this nvcc knows: ("8.6", "9.0+PTX").
    architectures: tuple[str, ...] = ()
    # All that its nvcc knows: (75, 80, 86).
    known_architectures: tuple[int, ...] = ()
    # Whether they are the user's own GPUs, and so overrule a project's list.
    architectures_requested: bool = False
    # Where they come from: "TORCH_CUDA_ARCH_LIST".
    architectures_origin: str = ""

    @functools.cached_property
    def real_include_dirs(self) -> list[Path]:
        """GCC reports a header by its real path, and a toolkit may be made of links."""
        return sorted(
            {e.resolve().parent for folder in self.include_dirs for e in folder.glob("*")}
        )


@dataclass(frozen=True)
class Kit:
    platform: Platform
    torch: Torch
    python: Python
    compiler: CompilerName = "clang"
    # Set for Windows.
    msvc: Msvc | None = None
    # Set for Linux.
    gcc: Gcc | None = None
    # Set when the project has CUDA code.
    cuda: Cuda | None = None
    # No shortcut is taken: whole headers, the platform's own tools, and nothing reused.
    is_plain: bool = False
    # The oldest glibc that all it delivers must load with: "2_28".
    manylinux: str | None = None
    # The address of a Dask scheduler for device passes.
    cluster: str | None = None
    # Where third-party libraries are installed.
    prefixes: tuple[Path, ...] = ()

    @property
    def host_compiler(self) -> Msvc | Gcc:
        found = self.msvc or self.gcc
        assert found is not None
        return found


@dataclass(frozen=True)
class KitRequest:
    """What the user asked for. None means the environment's own."""

    platform: Platform | None = None
    # A version or a path.
    torch: str | None = None
    # A version or a path.
    python: str | None = None
    # "cpu", or a version such as "12.8".
    cuda: str | None = None
    compiler: CompilerName | None = None
    cuda_architectures: str | None = None
    accept_msvc_license: bool = False
    plain: bool = False
    # The result will run here, so this machine's GPUs count for more than a project's list.
    is_for_this_machine: bool = False
    no_kernels: bool = False
    no_repair: bool = False
    # "2_28". It means nothing for Windows.
    manylinux: str | None = None
    cluster: str | None = None
    # Folders with third-party include/ and lib/ for the target platform.
    prefixes: tuple[Path, ...] = ()
    conda_packages: tuple[str, ...] = ()

    def with_conda_packages(self, names: tuple[str, ...]) -> "KitRequest":
        return replace(self, conda_packages=(*names, *self.conda_packages))
