"""Find every CUDA toolkit, the most wanted first."""

import re
from collections.abc import Iterator
from pathlib import Path

from torchweld.kit.candidates import DOWNLOADED, Candidate, distinct, newest_first
from torchweld.kit.cuda.toolkit import Toolkit, inspect
from torchweld.kit.machine import Machine
from torchweld.target.platform import Platform

_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR")
_WRAPPER_SIZE = 4096


def installed_toolkits(
    platform: Platform, machine: Machine | None = None, site: Path | None = None
) -> list[Candidate[Toolkit]]:
    """Complete ones, and others with a `flaw`. `site` may hold NVIDIA's wheels. Fetches nothing."""
    machine = machine or Machine.current()
    found = (inspect(root, platform, origin) for root, origin in _roots(platform, machine, site))
    return list(distinct(each for each in found if each))


def _roots(platform: Platform, machine: Machine, site: Path | None) -> Iterator[tuple[Path, str]]:
    versioned = sorted(name for name in machine.environment if name.startswith("CUDA_PATH_V"))
    for name in _VARIABLES:
        if root := machine.folder(name):
            # People often give the bin folder.
            yield root.parent if root.name.lower() == "bin" else root, name
    if nvcc := machine.folder("CUDACXX"):
        yield nvcc.parent.parent, "CUDACXX"
    for nvcc in machine.on_path(platform.executable("nvcc")):
        yield _unwrapped(nvcc).parent.parent, "PATH"
    for name in reversed(versioned):
        yield from ((root, name) for root in [machine.folder(name)] if root)
    if platform is machine.host:
        prefixes = [machine.folder("CONDA_PREFIX"), *machine.prefixes]
        if site and site.name == "site-packages":
            prefixes += site.parents[1:2] if platform.is_windows else site.parents[2:3]
        yield from ((conda_root(each, platform), "conda") for each in prefixes if each)
        yield from ((root, "a standard folder") for root in _standard_folders(machine))
    if site:
        yield from ((root, "NVIDIA's wheels") for root in wheel_roots(site))
    for fetched in newest_first(machine.downloads / "cuda", f"{platform.value}-"):
        if fetched.suffix != ".partial":
            yield from ((root, DOWNLOADED) for root in wheel_roots(fetched))
    for prefix in sorted(machine.downloads.glob(f"conda/{platform.value}-*")):
        if prefix.suffix != ".partial" and any(prefix.glob("conda-meta/cuda-nvcc-*")):
            yield conda_root(prefix, platform), DOWNLOADED


def conda_root(prefix: Path, platform: Platform) -> Path:
    return prefix / "Library" if platform.is_windows and (prefix / "Library").is_dir() else prefix


def wheel_roots(site: Path) -> list[Path]:
    """From CUDA 13, NVIDIA's wheels unpack into one tree. Before, none of them had nvcc."""
    return newest_first(site / "nvidia", "cu")


def _standard_folders(machine: Machine) -> list[Path]:
    if machine.host.is_windows:
        programs = machine.folder("ProgramFiles")
        return newest_first(programs / "NVIDIA GPU Computing Toolkit/CUDA", "v") if programs else []
    parents = (machine.root / "usr/local", machine.root / "opt")
    return [each for at in parents for each in (at / "cuda", *newest_first(at, "cuda-"))]


def _unwrapped(nvcc: Path) -> Path:
    """The real nvcc behind a link or a script. Debian's script has its toolkit in /usr."""
    nvcc = nvcc.resolve()
    if nvcc.stat().st_size < _WRAPPER_SIZE and not (nvcc.parent.parent / "include/crt").is_dir():
        script = nvcc.read_text(errors="replace")
        if target := re.search(r"""^\s*exec\s+["']?(/[^"'$\n]*/nvcc)\b""", script, re.MULTILINE):
            return Path(target[1])
    return nvcc
