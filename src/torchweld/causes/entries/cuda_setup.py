"""The CUDA toolkit is missing, or does not fit torch."""

from torchweld.causes.cause import Cause
from torchweld.causes.patterns import (
    COMPILE_ERROR,
    KERNEL_MISSING,
    OWN_BUILD,
    PYTHON,
)
from torchweld.causes.signs import Sign, code, header, library, program, unresolved

_TOOLKIT_HEADERS = (
    r"cuda(?:_runtime(?:_api)?|_fp16|_bf16|_fp8|_profiler_api)?\.h|cu(?:blas|sparse|solver|rand"
    r"|fft)\w*\.h"
    r"|cuComplex\.h|nvrtc\.h|crt/host_\w+\.h|nv/target|thrust/.*|cuda/std/.*|driver_types\.h"
    r"|device_launch_parameters\.h|cooperative_groups\.h"
)
_NO_CUDA_HOME = r"CUDA_HOME (?:environment variable is not set|does not exist|is not set|is None)"
_NO_GPU = r"Found no NVIDIA driver|No CUDA GPUs are available|no CUDA-capable device"
_BUILDING = r"setup\.py|cpp_extension|build_wheel|egg_info|Building wheel"
_CUDA_UNAVAILABLE = r"(?i)Error: .*CUDA (?:is )?(?:not availab|unavailable|required)"
_CUDA_RELEASE = r"(?:CUDA|nvcc)[a-z\s(:=]*\d+\.\d"
_ONLY_THE_TOOLKIT = "No CUDA runtime is found, using CUDA_HOME="
_CPU_BUILD = r"(?i)torch\S*\W+(?:version\W+)?v?\d\.\d+\.\d+\+cpu"
_NO_CUDA_LIBRARY = r"^@unloaded\s(?:lib)?(?:c10|torch)_cuda\."
# A build that found no CUDA left its kernels, or its whole extension, out.
_NO_KERNELS = (
    r"Error: (?:\S+\s){0,3}[Nn]ot (?:compiled|built) with (?:GPU|CUDA)(?: support|\.?$)"
    r"|NameError: name '_C' is not defined"
    r"|implementation for device cuda:\d not found|Error: \w+ not implemented on CPU"
)
_TAKE_THE_OTHER_NVCC = (
    "Set CUDACXX=/usr/local/cuda/bin/nvcc, put /usr/local/cuda/bin first on PATH, and delete the "
    "build folder."
)
_CUDA_BUILD = (
    "Run `pip install --force-reinstall torch=={torch} --index-url "
    "https://download.pytorch.org/whl/{cuda_flavour}`, and use a toolkit of that major version."
)
_NVTX = r"(?i:nvToolsExt)"

CAUSES = [
    Cause(
        "cuda-headers-mixed",
        "The include path holds CUB, Thrust or CUDA headers of two releases.",
        "Unset CUB_HOME, remove conda's nvidiacub and any cuda-cccl of another release, and use "
        "the headers that come with the toolkit.",
        signs=(
            Sign(r"version of CUB in your include path is not compatible", 95),
            Sign(r"[\\/](?:thrust|cub|cuda[\\/]std)[\\/]\S+\(\d+\): error", 60),
        ),
    ),
    Cause(
        "cuda-version-mismatch",
        "The CUDA toolkit is another release than the one that torch was built with.",
        'Point CUDA_HOME at the release that `python -c "import torch; '
        'print(torch.version.cuda)"` prints, or install the torch that was built for your '
        "toolkit.",
        handled="finds the toolkit that fits torch, and fetches one for CUDA 12 and later",
        signs=(
            Sign(
                r"detected CUDA version \(?(?P<name>[^\s)]+)\)? mismatches",
                96,
                message="The build found CUDA {name}, and torch was built with CUDA {torch_cuda}.",
                fix="Install the CUDA {torch_cuda} toolkit and point CUDA_HOME (Windows: "
                "CUDA_PATH) at it.",
            ),
            Sign(
                r"CUDA version [\d.]+ does not match the version torch|CUDAMismatchException",
                96,
                but="accepting this combination",
            ),
            Sign(r"version of Cuda that does not match the version used to compile", 96),
            # A project's own check, in its own words.
            Sign(
                r"(?i)(?:nvcc|CUDA toolkit|system CUDA).*(?:does not|doesn't|must) match.*torch", 85
            ),
            Sign(
                rf"(?i)(?:Error|Exception): (?:.*{_CUDA_RELEASE}.*torch|.*torch.*{_CUDA_RELEASE})"
                rf".*{_CUDA_RELEASE}",
                70,
                when=_BUILDING,
            ),
            Sign(r"Found two conflicting CUDA (?:installs|versions)|FindCUDA says CUDA version is"),
            Sign(r"CUDA compiler and CUDA toolkit headers are incompatible", 85),
            Sign(
                r"(?i)\b(?:CUDA|nvcc) (?:toolkit )?(?:version )?(?:must be )?(?:>=|at least)? "
                r"(?P<name>\d+(?:\.\d+)?)(?:\+|\s(?:or|and) (?:above|higher|later|newer|greater)"
                r"| is required)|(?:requires|needs) (?:CUDA|nvcc) (?:version )?>= \d",
                82,
                when=r"(?i)(?:Error|Exception).*(?:CUDA|nvcc)",
                but="STL1002|Triton only|^--",
                message="The project needs CUDA {name} or later, and the nvcc that it found is "
                "older.",
                fix="Install CUDA {name} or later, of torch's major version. Point CUDA_HOME at "
                "it, and put its bin folder first on PATH.",
            ),
            # CMake takes the first nvcc on PATH, whatever CUDA_HOME says.
            Sign(
                r"(?:^|[\s'\x22])/usr/bin/nvcc\b",
                86,
                when=r"(?:CMake Error|nvcc fatal)(?s:.*)/usr/local/cuda"
                r"|/usr/local/cuda(?s:.*)(?:CMake Error|nvcc fatal)",
                unless=r"^@header\s|provided by",
                counts="hint",
                message="The build takes the distribution's /usr/bin/nvcc, and not the toolkit "
                "in /usr/local.",
                fix=_TAKE_THE_OTHER_NVCC,
            ),
            Sign(
                r"Compiler: /usr/bin/nvcc|Unsupported \.version \d|#\$ _THERE_=/usr/lib/nvidia",
                70,
                when="CMake Error|ptxas",
                counts="hint",
                fix=_TAKE_THE_OTHER_NVCC,
            ),
            Sign(COMPILE_ERROR + r"(?i:unsupported (?:CUDA )?toolkit)", 70),
            Sign(
                header(r"cuda_(?:fp8|fp4|bf16)\.h"),
                86,
                message="The code includes {name}, which this CUDA toolkit is too old to have.",
            ),
            Sign(r"nvcc fatal : Unknown option '-*(?:generate-dependencies-with|threads)", 85),
            Sign(
                unresolved(
                    r"__nvJitLink|cudaGraph\w+|cudaLaunchKernelExC|cudaGetDriverEntryPoint",
                    stage="load",
                ),
                65,
            ),
            Sign(r"^@unloaded\s(?:libcudart\.so|cudart64_)", 55),
            Sign(
                r"Value 'c\+\+\d\d' is not defined for option 'std'",
                65,
                message="This nvcc is too old for the C++ standard that torch is written in.",
            ),
        ),
    ),
    Cause(
        "cuda-toolkit-not-found",
        "No whole CUDA toolkit (nvcc, headers and libraries) was found. The driver and "
        "torch's own CUDA libraries are not one.",
        "Install the CUDA toolkit of torch's CUDA release and set CUDA_HOME (CUDA_PATH on "
        "Windows) to its folder.",
        handled="finds a toolkit, and fetches one for CUDA 12 and later",
        signs=(
            Sign(
                r"(?:^|[\s'\x22]|/[\w.-]+/?):/[\w./:-]*bin/nvcc'?(?::|\sfailed|\s+-[DI-]|$)",
                92,
                message="CUDA_HOME holds a list with colons, as PATH does, so nvcc is not found.",
                fix="Set it to one folder: `export CUDA_HOME=/usr/local/cuda`.",
            ),
            # A CPU build of torch says the same, whatever CUDA_HOME is.
            Sign(_NO_CUDA_HOME, 78),
            Sign(
                header(_TOOLKIT_HEADERS),
                85,
                message="The CUDA toolkit's header {name} is not found: the toolkit is absent "
                "or partial, or not the one in CUDA_HOME.",
            ),
            Sign(
                library(
                    r"cudart(?:_static)?|cudadevrt|cublas(?:Lt)?|cusparse|cusolver|curand|cufft"
                    r"|nvrtc|culibos"
                ),
                82,
            ),
            Sign(program(r"nvcc|cicc|ptxas|cudafe\+\+|fatbinary")),
            Sign("name 'bare_metal_version' is not defined", 85),
            Sign(
                r"(?i)(?:cannot|could not|couldn't|unable to|failed to) (?:find"
                r"|locate) (?:the )?`?(?:nvcc|CUDA(?:Toolkit| toolkit| libraries|_HOME"
                r"| install))|nvcc (?:binary )?(?:was |could )?not (?:be )?(?:found|located)",
                85,
                when=r"(?i)error",
            ),
            Sign(
                r"No CMAKE_CUDA_COMPILER could be found|No CUDA toolset found"
                r"|Specify CUDA_TOOLKIT_ROOT_DIR.*|CMake Error.*Could NOT find CUDA\b",
                85,
                when="CMake Error",
            ),
            Sign(r"Caffe2 version uses CUDA but I cannot find the CUDA"),
            Sign(
                r"CUDA_\w+_LIBRARY.*(?:NOTFOUND|\(ADVANCED\))"
                r"|CMAKE_CUDA_COMPILER:.*is not a full path",
                75,
                when="CMake Error",
            ),
            Sign(
                r"CMAKE_CUDA_ARCHITECTURES must be non-empty|Failed to detect a default CUDA arch",
                65,
                when="CMake Error",
                message="CMake finds no nvcc that works.",
                fix="Set CUDACXX to the whole path of nvcc, and delete the build folder.",
            ),
            Sign(code("MSB4019", r"CUDA [\d.]+\.props")),
            Sign(r"The CUDA Toolkit (?:v[\d.]+ )?directory '.*' does not exist"),
            Sign(
                r"(?:unsupported operand type\(s\) for \+: 'NoneType' and 'str'|not NoneType)",
                85,
                when=r"""(?i:cuda_(?:dir|home)) ?(?:\+|,) ?["']/?bin""",
            ),
            Sign(
                r"WinError 2\b",
                75,
                when=r"in (?:_check_cuda_version|get_cuda_bare_metal_version"
                r"|installed_cuda_version|get_nvcc_cuda_version)",
                but="compiler version",
            ),
            Sign(r"^@unloaded\s(?:libcudart\.so|cudart64_)", 40),
            Sign(_CUDA_UNAVAILABLE, 55, when=_BUILDING, unless=_ONLY_THE_TOOLKIT),
            Sign(_NO_KERNELS, 51),
            Sign(r"^error: \[WinError 2\]", 55, when="build_ext"),
            Sign(
                library("cuda"),
                75,
                message="The linker does not find libcuda, which belongs to the driver.",
                fix="Add the toolkit's lib64/stubs folder (conda: lib/stubs) to LIBRARY_PATH.",
            ),
            Sign("CUDA compiler identification is unknown", 55, when="CMake Error", counts="hint"),
            Sign(
                "CreateProcess failed",
                72,
                when=r"\bnvcc(?:\.exe)?\s.*\n(?:FAILED.*\n)?\s*CreateProcess",
            ),
        ),
    ),
    Cause(
        "cpu-only-torch",
        "The code needs CUDA, and the installed torch is a CPU build.",
        "Run `pip uninstall torch`, then install a CUDA build with the command from "
        "https://pytorch.org/get-started/locally/, for your toolkit's major version.",
        signs=(
            Sign(
                library(r"(?:c10|torch)_cuda(?:_cu|_cpp)?"),
                92,
                unless=library("c10|torch|torch_cpu"),
            ),
            Sign(header(r"c10/cuda/impl/cuda_cmake_macros\.h|ATen/cuda/CUDAConfig\.h"), 92),
            Sign(r"Torch not compiled with CUDA enabled"),
            *(
                Sign(pattern, 93, when=_CPU_BUILD, fix=_CUDA_BUILD)
                for pattern in (
                    f"{_NO_CUDA_HOME}|nvcc was not found|{_CUDA_UNAVAILABLE}",
                    _NO_CUDA_LIBRARY,
                )
            ),
            Sign(header(_TOOLKIT_HEADERS), 93, when=OWN_BUILD + r".*\+cpu", fix=_CUDA_BUILD),
            Sign(
                _NO_CUDA_HOME,
                79,
                when=r"Cuda compilation tools|CUDA_HOME = ['\x22]?(?:/|[A-Za-z]:)",
            ),
            Sign(_NO_CUDA_HOME, 60),
            Sign(_CUDA_UNAVAILABLE, 54, when=_BUILDING),
            Sign(
                r"'NoneType' object has no attribute 'split'|expected string or bytes-like "
                r"object|Invalid version: 'None'",
                when=r"torch\.version\.cuda|torch_cuda_version",
            ),
            Sign(
                r"(?i)(?:py)?torch (?:is |was )?(?:installed |built |compiled )?(?:without CUDA"
                r"|CPU.only)|CPU.only (?:version of |build of )?(?:py)?torch",
                75,
                when="Error|error",
            ),
            Sign(
                KERNEL_MISSING + r" '(?:Sparse)?CUDA'",
                70,
                when=PYTHON,
                but=r"Could not run '(?:[^a]|a[^t])|backends: \[[^\]]*\bCUDA\b",
            ),
            Sign(r"not linked with support for cuda|Cannot initialize CUDA without ATen_cuda", 55),
            Sign(r"module 'torch\._C' has no attribute '_cuda_\w+'"),
            Sign(_NO_CUDA_LIBRARY, 66),
            Sign(unresolved(r"(?:c10|at)::cuda::", stage="link"), 50),
        ),
    ),
    Cause(
        "no-gpu-visible-at-build",
        "The build asks the GPU which architecture to compile for, and sees no GPU.",
        'Name the architectures: set TORCH_CUDA_ARCH_LIST="8.0;8.6;9.0+PTX" (in a Dockerfile,'
        " with ENV).",
        signs=(
            Sign(
                r"IndexError: list index out of range",
                95,
                when=r"_get_cuda_arch_flags|arch_list\[-1\]",
            ),
            Sign(r"arch_list\[-1\] \+= '\+PTX'", 85),
            Sign(_NO_GPU, when=_BUILDING),
            Sign(
                r"(?:Runtime|Assertion)Error:",
                70,
                when=rf"(?:{_BUILDING})(?s:.*)torch\.cuda\.(?:get_device_|current_device)",
            ),
            Sign(
                r"(?i)No GPUs? (?:found|detected|visible).*(?:ARCH|architecture)"
                r"|Unknown compute capability.*ARCH"
                r"|(?:set|specify) (?:the )?`?TORCH_CUDA_ARCH_LIST",
                70,
                when=r"Error\b",
                but=r"(?i)if this is not desired|warn",
            ),
            Sign(r"CUDA_ARCHITECTURES is set to .native., but no.*GPU"),
            Sign(_CUDA_UNAVAILABLE, 53, when=_BUILDING),
            Sign(
                _CUDA_UNAVAILABLE,
                60,
                when=_ONLY_THE_TOOLKIT + "'/",
                message="The build script wants to see a GPU, and this machine shows none.",
                fix='Set FORCE_CUDA=1 and TORCH_CUDA_ARCH_LIST="8.0;8.6;9.0+PTX", or build '
                "where a GPU is visible.",
            ),
            Sign(_NO_KERNELS, 52),
            Sign("no kernel image is available for execution", 50),
            Sign(
                r"Unsupported gpu architecture 'compute_(?:native|0*)'|Unknown CUDA arch \(\)", 97
            ),
        ),
    ),
    Cause(
        "nvtx-not-found",
        "Torch's CMake files look for the old NVTX library, which CUDA 12 and later do not "
        "install.",
        "Use torch 2.5 or later and configure with -DUSE_SYSTEM_NVTX=ON, or install the NVTX "
        "component of CUDA 11.8.",
        signs=(
            Sign(rf"(?:Failed to|Could not|Cannot) find {_NVTX}"),
            Sign(r"CUDA::nvToolsExt|torch::nvtoolsext|LIBNVTOOLSEXT", when="CMake Error"),
            Sign(library(r"nvToolsExt\w*")),
            Sign(header(r"(?:nvtx3/)?nvToolsExt\w*\.h|nvtx3/.*")),
            Sign(rf"CMake Error.*{_NVTX}|CUDA_nvToolsExt_LIBRARY\b.*(?:NOTFOUND|ADVANCED)"),
        ),
    ),
]
