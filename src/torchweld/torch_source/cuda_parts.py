"""The parts of CUDA that PyTorch needs and an extension does not."""

import os
from pathlib import Path

from torchweld.base.findings import Finding
from torchweld.causes import finding
from torchweld.kit.model import Cuda
from torchweld.target.platform import Platform
from torchweld.torch_source.checkout import Checkout

_HEADERS = {
    "cublas": "cublas_v2.h",
    "cufft": "cufft.h",
    "curand": "curand.h",
    "cusparse": "cusparse.h",
    "cusolver": "cusolverDn.h",
    "nvrtc": "nvrtc.h",
}
_CUDA_FILE = "cmake/public/cuda.cmake"
_OLD_NVTX_HOME = "C:/Program Files/NVIDIA Corporation/NvToolsExt"


def library_findings(checkout: Checkout, cuda: Cuda, platform: Platform) -> list[Finding]:
    """Each library that the checkout links needs its header and its unversioned library file."""
    files = (_CUDA_FILE, "aten/src/ATen/CMakeLists.txt")
    text = "".join(map(checkout.cmake_text, files)).lower()
    absent = [
        f"{name}: no {file}"
        for name, header in _HEADERS.items()
        if name in text
        for file, folders in (
            (header, cuda.include_dirs),
            (f"{name}.lib" if platform.is_windows else f"lib{name}.so", cuda.lib_dirs),
        )
        if not any((folder / file).is_file() for folder in folders)
    ]
    if not absent:
        return []
    message = f"CUDA {cuda.version} in {cuda.root} lacks libraries that PyTorch links."
    fix = "Install the whole toolkit with its development libraries, or build with --cuda cpu."
    return [finding("cuda-toolkit-not-found", message, evidence=absent, fix=fix)]


def wants_system_nvtx(checkout: Checkout, cuda: Cuda) -> bool:
    """Whether only the toolkit has the NVTX 3 headers, and the checkout can use those."""
    return (
        "USE_SYSTEM_NVTX" in checkout.setting_names
        and not _has_own_nvtx(checkout)
        and any((folder / "nvtx3").is_dir() for folder in cuda.include_dirs)
    )


def nvtx_findings(checkout: Checkout, cuda: Cuda, platform: Platform) -> list[Finding]:
    text = checkout.cmake_text(_CUDA_FILE).lower()
    has_new = "nvtx3" in text and (_has_own_nvtx(checkout) or wants_system_nvtx(checkout, cuda))
    if has_new or ("nvtoolsext" not in text and "nvtx3" not in text):
        return []
    if platform.is_windows:
        home = Path(os.environ.get("NVTOOLSEXT_PATH", _OLD_NVTX_HOME))
        old = [folder / "nvToolsExt64_1.lib" for folder in (home / "lib/x64", *cuda.lib_dirs)]
    else:
        old = [folder / "libnvToolsExt.so" for folder in cuda.lib_dirs]
    if "nvtoolsext" in text and any(path.is_file() for path in old):
        return []
    if "nvtx3" in text:
        message = "NVTX 3 is neither in third_party/NVTX nor in the CUDA toolkit."
        fix = "Run `git submodule update --init third_party/NVTX`."
    else:
        message = f"This checkout links the old NVTX library, which CUDA {cuda.version} lacks here."
        fix = "Install the NVTX component of CUDA 11.8 beside it, or build PyTorch 2.5 or later."
    return [finding("nvtx-not-found", message, evidence=[f"no {path}" for path in old], fix=fix)]


def _has_own_nvtx(checkout: Checkout) -> bool:
    return (checkout.root / "third_party/NVTX/c/include/nvtx3").is_dir()
