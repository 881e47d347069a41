"""A CUDA toolkit as it lies on disk, in any of the layouts that installers give it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from torchweld.binary.platforms import platform_of
from torchweld.kit import version_checks
from torchweld.kit.candidates import Candidate, Flaw
from torchweld.target.platform import Platform

_HEADERS = ("cuda_runtime_api.h", "crt/host_config.h")
_COMPILER_WHEELS = ("nvidia_cuda_nvcc", "nvidia_nvvm", "nvidia_cuda_crt")


@dataclass(frozen=True)
class Toolkit:
    platform: Platform
    root: Path
    # "13.0", or empty when it has no headers to say.
    version: str
    nvcc: Path
    include_dir: Path
    lib_dir: Path

    def host_gate(self, macros: dict[str, int]) -> str | None:
        """The line with which it refuses a host compiler that has these macros, if it does."""
        known = {**version_checks.nvcc_macros(self.version), **macros}
        return version_checks.refusal(self.include_dir / "crt/host_config.h", known)


def inspect(root: Path, platform: Platform, origin: str) -> Candidate[Toolkit] | None:
    """None when `root` has neither nvcc nor the runtime's headers for `platform`."""
    nvcc = root / "bin" / platform.executable("nvcc")
    foreign = root / "bin" / ("nvcc" if platform.is_windows else "nvcc.exe")
    includes = [root / "include", root / "targets" / platform.processor.cuda_target / "include"]
    # In a toolkit for several processors, include/ is a link to this machine's.
    includes = includes[::-1] if platform.is_cross else includes
    include_dir = next((each for each in includes if os.path.isfile(each / _HEADERS[0])), None)
    if not os.path.isfile(nvcc) and (include_dir is None or os.path.isfile(foreign)):
        return None
    include_dir = include_dir or includes[0]
    names = (
        ("lib/x64", "lib") if platform.is_windows else ("lib64", f"lib/{platform.triple}", "lib")
    )
    libs = [include_dir.parent / name for name in names]
    runtime = platform.static_library("cudart_static")
    lib_dir = next((each for each in libs if os.path.isfile(each / runtime)), libs[-1])
    toolkit = Toolkit(platform, root, _version(include_dir), nvcc, include_dir, lib_dir)
    return Candidate(toolkit, f"CUDA {toolkit.version}".strip(), root, origin, _flaw(toolkit))


def _version(include_dir: Path) -> str:
    try:
        header = (include_dir / _HEADERS[0]).read_bytes()
    except OSError:
        return ""
    defined = re.search(rb"#\s*define\s+CUDART_VERSION\s+(\d+)", header)
    return f"{int(defined[1]) // 1000}.{int(defined[1]) % 1000 // 10}" if defined else ""


def _flaw(toolkit: Toolkit) -> Flaw | None:
    needed = [toolkit.nvcc, *(toolkit.include_dir / name for name in _HEADERS)]
    if missing := next((path.name for path in needed if not os.path.isfile(path)), None):
        return Flaw("cuda-toolkit-not-found", f"has no {missing}")
    if not any(toolkit.lib_dir.glob("*cudart*")):
        return Flaw("cuda-toolkit-not-found", "has no cudart library")
    runtime = toolkit.lib_dir / toolkit.platform.static_library("cudart_static")
    if (actual := platform_of(runtime)) and actual is not toolkit.platform:
        return Flaw("cuda-toolkit-not-found", f"has libraries for {actual.wheel_tag}")
    if not toolkit.version:
        return Flaw("cuda-toolkit-not-found", "does not say which release it is")
    if toolkit.root.parent.name == "nvidia":
        # pip is free to pair a new compiler with torch's older runtime.
        for wheel in _COMPILER_WHEELS:
            for record in toolkit.root.parent.parent.glob(f"{wheel}-*.dist-info"):
                if not record.name.startswith(f"{wheel}-{toolkit.version}."):
                    return Flaw("cuda-version-mismatch", f"is mixed with {record.stem}")
    return None
