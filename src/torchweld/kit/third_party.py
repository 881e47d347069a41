"""Prefixes: folders with the include/, lib/ and bin/ of third-party libraries."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from torchweld.target.platform import Platform

# Packages whose users write #include <Eigen/Core> and <opencv2/core.hpp>.
_INCLUDE_DIRS = ("include", "include/eigen3", "include/opencv4")
_LIBRARY_DIRS = ("lib", "lib64", "lib/x64", *(f"lib/{each.triple}" for each in Platform))


def prefixes(
    given: Sequence[Path], conda_packages: Sequence[str], platform: Platform
) -> tuple[Path, ...]:
    """Those that the user gave, then one that holds the conda-forge packages."""
    folders = [*given]
    if conda_packages:
        from torchweld.kit import conda

        folders.append(conda.prefix(conda_packages, platform))
    # On Windows, conda keeps C and C++ libraries one level down.
    return tuple(each / "Library" if (each / "Library").is_dir() else each for each in folders)


def include_dirs(folders: Iterable[Path]) -> tuple[Path, ...]:
    # Named again, the system's own would come before the C++ library's wrappers of it.
    return tuple(each for each in _existing(folders, _INCLUDE_DIRS) if each != Path("/usr/include"))


def library_dirs(folders: Iterable[Path]) -> tuple[Path, ...]:
    return _existing(folders, _LIBRARY_DIRS)


def search_dirs(folders: Iterable[Path]) -> tuple[Path, ...]:
    """Where their shared libraries are."""
    return runtime_dirs(library_dirs(folders))


def runtime_dirs(linked_from: Iterable[Path]) -> tuple[Path, ...]:
    """Where shared libraries are looked for: a DLL is often in the bin/ that matches its lib/."""
    found = []
    for folder in linked_from:
        above = folder.parent
        found += [folder, above / "bin"]
        if above.name.lower() == "lib":
            found += [above.parent / "bin" / folder.name, above.parent / "bin"]
    return tuple(each for each in dict.fromkeys(found) if each.is_dir())


def _existing(folders: Iterable[Path], names: Sequence[str]) -> tuple[Path, ...]:
    return tuple(path for each in folders for name in names if (path := each / name).is_dir())
