"""The CMake variables of a build, and which of them must still hold once it is configured."""

from collections.abc import Mapping
from pathlib import Path

from torchweld.frontends.cmake.environment import OLD_PROJECTS
from torchweld.toolchain import linux
from torchweld.torch_source import cuda_parts, launcher
from torchweld.torch_source.checkout import Checkout
from torchweld.torch_source.request import SourceRequest
from torchweld.torch_source.settings import is_on, is_switch
from torchweld.torch_source.tools import Tools

Values = dict[str, str | Path]


def spelt(value: str | Path, tools: Tools) -> str:
    """A value as CMake takes it. Paths get forward slashes, since a backslash is an escape."""
    return tools.runner.path(value).replace("\\", "/") if isinstance(value, Path) else value


def variables(
    request: SourceRequest, checkout: Checkout, tools: Tools, chosen: Mapping[str, str]
) -> dict[str, str]:
    values: Values = {
        "CMAKE_BUILD_TYPE": request.build_type or "Release",
        # CMake 4 refuses several of the submodules without it.
        **OLD_PROJECTS,
        "BUILD_SHARED_LIBS": "OFF" if request.static else "ON",
        "BUILD_PYTHON": "OFF" if request.is_libtorch else "ON",
        "BUILD_TEST": "OFF",
        # PyTorch turns each of these on if its SDK or program happens to be installed.
        **dict.fromkeys(
            sorted(checkout.setting_names & {"USE_ROCM", "USE_XPU", "USE_CCACHE"}), "OFF"
        ),
        **_cuda(checkout, tools),
        **_blas(request, tools),
    }
    if request.static and tools.platform.is_windows:
        # PyTorch would choose /MT, but torchweld builds the programs that link it with /MD.
        values["CAFFE2_USE_MSVC_STATIC_RUNTIME"] = "OFF"
    if tools.platform.is_windows:
        # CMake's trial programs would need the debug C runtime, which many machines lack.
        values["CMAKE_TRY_COMPILE_CONFIGURATION"] = "Release"
        # /Z7, as PyTorch prefers. Compiler caches and Wine cannot use the .pdb server of /Zi.
        values["CMAKE_POLICY_DEFAULT_CMP0141"] = "NEW"
        values["CMAKE_MSVC_DEBUG_INFORMATION_FORMAT"] = "$<$<CONFIG:Debug,RelWithDebInfo>:Embedded>"
    if tools.generator == "Ninja":
        values["CMAKE_MAKE_PROGRAM"] = tools.ninja
        if tools.compiler_cache:
            languages = ("C", "CXX", *(["CUDA"] if tools.compilers.cuda else []))
            values |= {
                f"CMAKE_{each}_COMPILER_LAUNCHER": tools.compiler_cache for each in languages
            }
    if request.compiler and (gcc := tools.compilers.gcc):
        driver = linux.clang_driver(gcc, tools.platform)
        launch = launcher.script(request.own_folder / "headers", driver)
        values["CMAKE_CXX_COMPILER_LAUNCHER"] = launch
    return {name: spelt(value, tools) for name, value in {**values, **chosen}.items()}


def to_confirm(values: Mapping[str, str], tools: Tools, chosen: Mapping[str, str]) -> list[str]:
    """NAME=VALUE for each requested feature that CMake could turn off. hook.cmake checks them."""
    switches = ("USE_CUDA", "USE_CUDNN", *filter(is_switch, chosen))
    found = [f"{name}=ON" for name in switches if is_on(values[name])]
    if cuda := tools.compilers.cuda:
        found.append(f"CUDA_VERSION={cuda.version}")
    return [*found, f"BLAS={values['BLAS']}"] if "BLAS" in values else found


def _cuda(checkout: Checkout, tools: Tools) -> Values:
    cuda, cudnn = tools.compilers.cuda, tools.cudnn
    values: Values = {"USE_CUDA": "ON" if cuda else "OFF", "USE_CUDNN": "ON" if cudnn else "OFF"}
    if cuda:
        # PyTorch looks for CUDA in three ways, and each has to find the same one.
        values |= {
            "CUDA_TOOLKIT_ROOT_DIR": cuda.root,
            "CUDAToolkit_ROOT": cuda.root,
            "CUDA_NVCC_EXECUTABLE": cuda.nvcc,
            "CMAKE_CUDA_COMPILER": cuda.nvcc,
            "TORCH_CUDA_ARCH_LIST": ";".join(cuda.architectures),
        }
        if gcc := tools.compilers.gcc:
            values["CMAKE_CUDA_HOST_COMPILER"] = gcc.cxx
        if cuda_parts.wants_system_nvtx(checkout, cuda):
            folder = next(path for path in cuda.include_dirs if (path / "nvtx3").is_dir())
            values |= {"USE_SYSTEM_NVTX": "ON", "nvtx3_dir": folder}
    if cudnn:
        # The first two tell PyTorch where to search. The others preset the search's results.
        values |= {
            "CUDNN_INCLUDE_DIR": cudnn.include_dir,
            "CUDNN_LIBRARY": cudnn.file.parent,
            "CUDNN_INCLUDE_PATH": cudnn.include_dir,
            "CUDNN_LIBRARY_PATH": cudnn.file,
        }
    return values


def _blas(request: SourceRequest, tools: Tools) -> Values:
    blas = tools.blas
    if blas is None:
        return {"BLAS": request.blas} if request.blas else {}
    if blas.name == "OpenBLAS":
        return {
            "BLAS": blas.name,
            "OpenBLAS_INCLUDE_DIR": blas.include_dir,
            "OpenBLAS_LIB": blas.file,
        }
    return {
        "BLAS": blas.name,
        "INTEL_MKL_DIR": blas.include_dir.parent,
        "CMAKE_INCLUDE_PATH": blas.include_dir,
        "CMAKE_LIBRARY_PATH": blas.file.parent,
    }
