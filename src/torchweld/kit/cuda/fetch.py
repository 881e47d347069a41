"""Fetch NVIDIA's compiler and libraries: as wheels from CUDA 13, from conda-forge before."""

import sysconfig
from pathlib import Path

from torchweld.base import cache
from torchweld.causes import failure
from torchweld.kit import conda, pypi
from torchweld.kit.candidates import DOWNLOADED, Candidate
from torchweld.kit.cuda import discovery
from torchweld.kit.cuda.toolkit import Toolkit, inspect
from torchweld.kit.model import numbers
from torchweld.target.platform import Platform

# For a torch that asks for no particular release.
DEFAULT_VERSION = "13.0"

# What torch's headers include and its CMake files look for.
_LIBRARIES = ("cublas", "cusparse", "cusolver", "curand", "cufft")
_PROGRAMS = ("nvidia-cuda-nvcc", "nvidia-nvvm")


def can_fetch(version: str, platform: Platform) -> bool:
    """Before CUDA 13, an nvcc that runs here does not come with another processor's libraries."""
    return numbers(version) >= (13 if platform.is_cross and not platform.is_windows else 12,)


def toolkit(version: str, platform: Platform) -> Candidate[Toolkit]:
    """nvcc, the runtime and Thrust."""
    if numbers(version) >= (13,):
        root = _wheels(f"{platform.value}-{version}", "nvcc,cccl,cudart", version, platform)
    else:
        root = _conda(["cuda-nvcc-impl", "cuda-cccl", "cuda-driver-dev"], version, platform)
    found = inspect(root, platform, DOWNLOADED)
    if found is None or found.flaw:
        reason = found.flaw.reason if found and found.flaw else "is empty"
        raise failure(
            "cuda-toolkit-not-found",
            f"The CUDA {version} that was fetched into {root} {reason}.",
            fix=f"Install CUDA {version} from https://developer.nvidia.com/cuda-toolkit-archive.",
        )
    return found


def libraries(version: str, platform: Platform) -> Path:
    """A folder with cuBLAS and its kin under include/ and lib/."""
    if numbers(version) >= (13,):
        extras = ",".join((*_LIBRARIES, "nvrtc", "nvtx"))
        return _wheels(f"libraries-{platform.value}-{version}", extras, version, platform)
    root = _conda([*(f"lib{name}-dev" for name in _LIBRARIES), "cuda-nvrtc-dev"], version, platform)
    return root if platform.is_windows else root / "targets" / platform.processor.cuda_target


def _wheels(name: str, extras: str, version: str, platform: Platform) -> Path:
    wanted = [f"cuda-toolkit[{extras}]=={version}.*"]
    python, options = sysconfig.get_python_version(), ["--only-binary", ":all:"]

    def fill(folder: Path) -> None:
        from importlib.metadata import distributions

        pypi.install_into(folder, wanted, platform, python, options)
        if "nvcc" in extras and platform.is_cross and not platform.is_windows:
            # This machine's own nvcc compiles for any processor that its host compiler is for.
            programs = (e for e in distributions(path=[str(folder)]) if e.name in _PROGRAMS)
            own = [f"{each.name}=={each.version}" for each in programs]
            replacing = [*options, "--no-deps", "--reinstall"]
            pypi.install_into(folder, own, Platform.host(), python, replacing)

    site = cache.fetched(cache.downloads_dir("cuda", name), fill)
    return next(iter(discovery.wheel_roots(site)), site)


def _conda(packages: list[str], version: str, platform: Platform) -> Path:
    # On Windows, the driver's import library comes with the runtime.
    specs = [each for each in packages if each != "cuda-driver-dev" or not platform.is_windows]
    prefix = conda.prefix([*specs, f"cuda-version={version}"], platform)
    return discovery.conda_root(prefix, platform)
