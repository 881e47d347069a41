"""The tools that build PyTorch: compilers, CMake, ninja and a compiler cache."""

import os
import re
import shutil
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from torchweld.base import cache, process
from torchweld.causes import failure
from torchweld.frontends.cmake import environment
from torchweld.kit import pypi
from torchweld.kit.compilers import Compilers
from torchweld.kit.model import Msvc, Python, numbers
from torchweld.kit.runner import Runner, runner_for
from torchweld.target.platform import Platform
from torchweld.torch_source.libraries import Library

_VISUAL_STUDIO_YEARS = {16: 2019, 17: 2022, 18: 2026}


@dataclass(frozen=True)
class Tools:
    python: Python
    compilers: Compilers
    cmake: Path
    ninja: Path
    # As CMake's -G takes it.
    generator: str
    jobs: int
    compiler_cache: Path | None = None
    cudnn: Library | None = None
    blas: Library | None = None
    # Holds the Python packages that the build needs and `python` lacks.
    site: Path | None = None

    @property
    def platform(self) -> Platform:
        return self.python.platform

    @property
    def runner(self) -> Runner:
        return runner_for(self.platform)


def cmake_and_ninja(python: Python, oldest_cmake: str) -> tuple[Path, str, Path]:
    """CMake, its version and ninja. They come with torchweld; PATH may have a newer CMake."""
    if python.platform.is_cross:
        site = pypi.site(["cmake", "ninja"], python.platform, python.version)
        version = next(site.glob("cmake-*.dist-info")).stem.removeprefix("cmake-")
        return site / "cmake/data/bin/cmake.exe", version, next(site.glob("*/ninja.exe"))
    program, version = environment.cmake(), metadata.version("cmake")
    if numbers(version) < numbers(oldest_cmake):
        for folder in os.get_exec_path():
            other = Path(folder, program.name)
            if other.is_file() and numbers(newer := _cmake_version(other)) > numbers(version):
                program, version = other, newer
    return program, version, environment.ninja()


def compiler_cache(wanted: str | None, platform: Platform) -> Path | None:
    if wanted == "none":
        return None
    preferred = ("sccache", "ccache") if platform.is_windows else ("ccache", "sccache")
    for name in [wanted] if wanted else preferred:
        if program := shutil.which(platform.executable(name)):
            return Path(program).absolute()
    if wanted:
        raise failure("compiler-cache-not-found", f"{platform.executable(wanted)} is not on PATH.")
    return None


def visual_studio_root(msvc: Msvc) -> Path:
    return msvc.toolset_dir.parents[3]


def visual_studio_generator(msvc: Msvc) -> str:
    """The generator is named after the Visual Studio release, even if the toolset is older."""
    root = visual_studio_root(msvc)
    for release, year in sorted(_VISUAL_STUDIO_YEARS.items(), reverse=True):
        if (root / f"MSBuild/Microsoft/VC/v{release}0").is_dir():
            return f"Visual Studio {release} {year}"
    raise failure("generator-not-available", f"{root} has a compiler but no MSBuild for C++.")


def _cmake_version(program: Path) -> str:
    def ask() -> str:
        said = re.search(r"version (\S+)", process.run([program, "--version"], timeout=30).output)
        return said[1] if said else ""

    return cache.remembered("cmake", (program, cache.stamp(program)), ask)
