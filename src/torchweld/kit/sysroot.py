"""Fetch a GCC with an old glibc of its own, for manylinux, another processor or an old CUDA."""

from pathlib import Path

from torchweld.kit import conda
from torchweld.kit.candidates import DOWNLOADED, Candidate
from torchweld.kit.model import Gcc
from torchweld.target import manylinux
from torchweld.target.platform import Platform

# GCC's release in the manylinux_2_28 images.
RELEASE = 14
OLDEST_RELEASE = 11
# The static library with all of its libstdc++ that the old system lacks.
NONSHARED = "stdc++_nonshared"
# Raise it with any change to what `old_runtime` writes.
_RECIPE = 1


def gcc(platform: Platform, glibc: str, newest: int) -> Candidate[Gcc]:
    """It runs on this machine, and its release is `newest` if conda-forge has that."""
    subdir = platform.conda_subdir

    def finish(prefix: Path) -> None:
        from torchweld.kit import old_runtime

        allowed = manylinux.policies(platform.processor)[glibc]
        old_runtime.limit(_gcc_in(prefix, platform), allowed, f"lib{NONSHARED}.a")

    specs = [f"gxx_impl_{subdir}>={OLDEST_RELEASE},<{newest + 1}", _spec(platform, glibc)]
    found = _gcc_in(conda.prefix(specs, Platform.host(), finish, _RECIPE), platform)
    return Candidate(found, f"g++ {found.version}", found.cxx, DOWNLOADED)


def system(platform: Platform) -> Path:
    """A root folder with the libraries that every Linux has, for another processor."""

    def finish(prefix: Path) -> None:
        for library in (prefix / "lib").glob("lib*.so.?"):
            link = _sysroot_in(prefix, platform) / "lib64" / library.name
            link.symlink_to(Path("../../../lib", library.name))

    specs = [_spec(platform, manylinux.OLDEST), "libstdcxx", "libgomp", "libzlib"]
    return _sysroot_in(conda.prefix(specs, platform, finish, _RECIPE), platform)


def _spec(platform: Platform, glibc: str) -> str:
    return f"sysroot_{platform.conda_subdir}={glibc.replace('_', '.')}"


def _triple(platform: Platform) -> str:
    return f"{platform.processor.name}-conda-linux-gnu"


def _sysroot_in(prefix: Path, platform: Platform) -> Path:
    return prefix / _triple(platform) / "sysroot"


def _gcc_in(prefix: Path, platform: Platform) -> Gcc:
    triple = _triple(platform)
    install_dir = next(prefix.glob(f"lib/gcc/{triple}/*/crtbegin.o")).parent
    cxx, cc = (prefix / "bin" / f"{triple}-{name}" for name in ("g++", "gcc"))
    return Gcc(cxx, cc, install_dir.name, install_dir, _sysroot_in(prefix, platform))
