"""The project was written for other releases of its tools."""

from torchweld.causes.cause import Cause
from torchweld.causes.patterns import (
    BY_TORCHWELD,
    COMPILE_ERROR,
    ERROR_WORD,
    NVCC,
    OWN_BUILD,
    SETUP_SCRIPT,
)
from torchweld.causes.signs import Sign, code, header, member, module, undeclared, unresolved

# Each header, with the names that code most often uses without it.
_C_HEADERS = {
    "cstdint": r"u?int(?:8|16|32|64|ptr|max|_fast\d+|_least\d+)_t|U?INT(?:8|16|32|64)_M(?:AX|IN)",
    "cfloat": r"(?:FLT|DBL)_(?:MAX|MIN|EPSILON)",
    "climits": r"U?(?:INT|L?LONG|SHRT|CHAR)_M(?:AX|IN)|CHAR_BIT",
    "cstdio": r"f?printf|s?n?printf|stderr|stdout",
    "cstring": r"memcpy|memset|strlen|strcmp",
    "cassert": r"assert",
}
_STD_HEADERS = {
    "limits": r"numeric_limits",
    "stdexcept": r"(?:runtime|logic)_error|invalid_argument|out_of_range",
    "iostream": r"cout|cerr",
    "algorithm": r"sort|find(?:_if)?|transform|(?:min|max)_element|fill(?:_n)?|copy_n|remove_if",
    "numeric": r"accumulate|iota",
    "functional": r"function",
    "memory": r"(?:unique|shared)_ptr|make_shared",
    "chrono": r"chrono",
    "optional": r"optional|nullopt",
    "array": r"array",
    "mutex": r"mutex|lock_guard",
    "thread": r"(?:this_)?thread",
}
_THRUST_HEADERS = {
    "execution_policy": r"device|host|seq",
    "sort": r"(?:stable_)?sort(?:_by_key)?",
    "unique": r"unique\w*",
    "remove": r"remove\w*",
    "reduce": r"reduce(?:_by_key)?",
    "sequence": r"sequence",
    "count": r"count(?:_if)?",
    "scan": r"(?:in|ex)clusive_scan\w*",
    "extrema": r"(?:min|max|minmax)_element",
    "tuple": r"(?:make_)?tuple|get|tie",
    "pair": r"(?:make_)?pair",
    "host_vector": r"host_vector",
    "device_vector": r"device_vector",
}
_REMOVED_FROM_CUB = (
    r"Max|Min|Sum|Equality|(?:Transform|Counting|Constant)InputIterator|LaneId|WarpId|CTA_SYNC"
    r"|Int2Type|BFE|FpLimits"
)
_REMOVED_FROM_CUDA = (
    r"cudaThreadSynchronize|cuda(?:Bind|Unbind)Texture\w*|__(?:shfl(?:_\w+)?|ballot|any|all)"
    r"|cusparse[SDCZ](?:csr(?:gemm|mm|mv|2csc)|gthr)\w*|cusparseXcsrgemm\w*|PFN_cu[A-Za-z]+"
)


def _without(pattern: str, include: str, prefix: str = "") -> Sign:
    return Sign(
        pattern,
        80,
        message=f"The code uses {prefix}{{name}} without its header, which older tools included "
        "through another.",
        fix=f"Add `#include <{include}>` at the top of {{file}}.",
    )


CAUSES = [
    Cause(
        "missing-include",
        "The code uses a name without its header, which an older compiler, CUDA or Thrust "
        "included through another.",
        "Include the header that declares the name, at the top of the file with the first error.",
        signs=(
            *(_without(undeclared(names), each) for each, names in _C_HEADERS.items()),
            *(
                _without(member("std", names), each, "std::")
                for each, names in (_C_HEADERS | _STD_HEADERS).items()
            ),
            *(
                _without(member(r"thrust(?:::\w+)?", names), f"thrust/{each}.h", "thrust::")
                for each, names in _THRUST_HEADERS.items()
            ),
            _without(
                member("(?:at|c10)::cuda", r"getCurrentCUDA(?:Stream|BlasHandle)"),
                "ATen/cuda/CUDAContext.h",
                "at::cuda::",
            ),
            _without(
                member("(?:at|c10)::cuda", r"(?:Optional)?CUDAGuard"),
                "c10/cuda/CUDAGuard.h",
                "at::cuda::",
            ),
            Sign(member("thrust|std", r"\w+"), 60, unless="did you mean"),
            Sign(
                r"did you forget to .#include <(?P<name>[\w./]+)>",
                75,
                when=COMPILE_ERROR,
                counts="hint",
                fix="Add `#include <{name}>` at the top of {file}.",
            ),
            Sign(
                COMPILE_ERROR + r"(?:incomplete type|undefined (?:template|class)).*"
                r"std::(?P<name>array|vector|map|set)<|std::array<.*has .*incomplete type",
                70,
            ),
        ),
    ),
    Cause(
        "torch-too-old-for-source",
        "The code uses a part of torch that came after the installed release.",
        "Upgrade torch, or take a release of the package from the time of your torch.",
        signs=(
            Sign(
                header(
                    r"torch/(?:csrc/stable|headeronly)/.*|ATen/ops/.*|ATen/cuda/Atomic\.cuh"
                    r"|c10/util/(?:Float[48]_\w+|CallOnce|BFloat16)\.h|ATen/ceil_div\.h"
                    r"|ATen/cuda/CUDAGeneratorImpl\.h"
                ),
                80,
                message="The source includes {name}, which came after the installed torch.",
            ),
            Sign(header(r"(?:ATen|c10|torch)/.*"), 61),
            Sign(member(r"(?:at|c10|torch)(?:::\w+)?", r"k?Float[48]_\w+|SymInt\w*"), 80),
            Sign(member(r"(?:at|torch)::Tensor", r"(?:const|mutable)_data_ptr"), 80),
            Sign(undeclared(r"TORCH_CHECK|TORCH_LIBRARY\w*"), 70),
            # data_ptr was not always a template, so its <T> reads as a comparison.
            Sign("a pointer to a bound function may only be", 55, when="type name is not allowed"),
            Sign(
                r"\.data_ptr<\w+>",
                55,
                when=r"expected primary-expression before \W+(?:>|float|int|double)|\bC2062\b",
                counts="hint",
            ),
            Sign(
                r"module 'torch[\w.]*' has no attribute '(?:register_fake|custom_op|float[48]_\w+"
                r"|uint(?:16|32|64)|int[1-7]|xpu|compiler|get_default_device|register_pytree_node)'",
                75,
                unless=BY_TORCHWELD,
            ),
            Sign(module(r"torch\.[\w.]+"), 46, unless=BY_TORCHWELD),
        ),
        check='python -c "import torch; print(torch.__version__)"',
    ),
    Cause(
        "removed-cuda-api",
        "The code uses a part of CUDA, CUB or Thrust that this toolkit no longer has.",
        "Take a newer release of the package, or build with the major version of CUDA that it "
        "names, and a torch for that version.",
        signs=(
            *(
                Sign(pattern, 82, message="The code uses {name}, which this CUDA no longer has.")
                for pattern in (
                    member(r"cub(?:::\w+)?", _REMOVED_FROM_CUB),
                    member(r"thrust(?:::\w+)?", r"(?:unary|binary)_function|identity|null_type"),
                    member("cudaDeviceProp", r"\w+"),
                    undeclared(_REMOVED_FROM_CUDA),
                    COMPILE_ERROR + r"\b(?P<name>texture) is not a template",
                    r"CUDA_(?P<name>cublas_device)_LIBRARY",
                )
            ),
            Sign(
                r'"atomicAdd\(double \*, double\)" has already been defined',
                message="The code defines atomicAdd for double, which CUDA has from sm_60 on.",
                fix="Put `#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600` and `#endif` around "
                "the project's definition.",
            ),
            Sign(r"Instruction '(?:shfl|vote)' without '\.sync' is not supported"),
        ),
    ),
    Cause(
        "template-kernel-hidden",
        "From CUDA 13, a template kernel can be launched only in the file that instantiates it.",
        "Set NVCC_APPEND_FLAGS=-static-global-template-stub=false, delete the build folder and "
        "build again.",
        signs=(
            Sign(
                r"-static-global-template-stub=true|#20280-D",
                92,
                when=r"^@(?:link|load)\s|error #20280",
                counts="hint",
            ),
            Sign(
                r"hidden symbol .*_Z\w+I\w+E\w*. isn't defined", 84, when=rf"{NVCC}|(?i:cuda|gpu)"
            ),
            Sign(
                unresolved(having=r"\svoid\s[\w:]+<", stage="link"),
                82,
                when=r"(?i:cuda)[-/\\\sv]*13\.\d|\bcu13\d",
                but=r"^@link\s(?:at|c10|torch|std)::",
            ),
        ),
    ),
    Cause(
        "torch-headers-rejected",
        "This release of the compiler cannot compile the headers of this torch.",
        "Upgrade torch, and use the CUDA toolkit that it was built with.",
        signs=(
            Sign(
                r"pybind11[\\/].*cast\.h.*" + COMPILE_ERROR + r"(?:template template parameter"
                r"|expected template-name|collect_arguments|expansion pattern|basic_string_view)",
                82,
                message="This nvcc cannot compile the pybind11 that comes with torch.",
                fix="In the .cu files, include <torch/types.h> in place of <torch/extension.h> "
                "and keep the bindings in a .cpp file; or use a newer CUDA toolkit.",
            ),
            Sign(
                COMPILE_ERROR + r"'is_\w+' cannot be specialized",
                fix="Upgrade torch, or set CXXFLAGS=-Wno-invalid-specialization.",
            ),
            Sign(r"error : member \W+torch::.* may not be initialized", 82),
            Sign(r"invalid static_cast from type .*const torch::OrderedDict", 82),
            # The first error is in torch's header, and nothing says why.
            Sign(
                rf"^\S*torch\S*[\\/]include[\\/]\S+\.(?:h|cuh)[:(]\d+\S* {ERROR_WORD}\b",
                30,
                unless=f"{OWN_BUILD}|required from here|requested here",
            ),
            Sign(r"(?:boxing|List_inl|IListRef_inl)\.h[:(]\d+.*" + COMPILE_ERROR, 55, when=NVCC),
        ),
    ),
    Cause(
        "warnings-as-errors",
        "The project turns warnings into errors, and this compiler warns of more than its authors' "
        "did.",
        "Take -Werror (MSVC: /WX) out of the project's flags.",
        signs=(
            Sign(
                r"error: .*\[-Werror(?:=|,-W)(?P<name>[a-z0-9-]+)",
                45,
                fix="Set CXXFLAGS=-Wno-error={name}, or take -Werror out of the project's flags.",
            ),
            Sign(code("C2220"), 45),
        ),
    ),
    Cause(
        "setuptools-too-new",
        "setup.py needs something that setuptools has removed, such as pkg_resources.",
        'Run `pip install "setuptools<80" wheel`, then `pip install --no-build-isolation PACKAGE`.',
        signs=(
            Sign(
                module("pkg_resources"),
                message="The code imports pkg_resources, which setuptools 82 removed.",
            ),
            Sign(r"unexpected keyword argument 'dry_run'|has no attribute 'dry_run'", 85),
            Sign(
                module(
                    r"pkg_resources\.[\w.]+|setuptools\.(?:command|extern|_vendor|dep_util)[\w.]*"
                    r"|distutils\.(?:msvc9?compiler|command\.bdist_\w+)"
                ),
                85,
                message="The code imports {name}, which this setuptools no longer has.",
                fix='Run `pip install "setuptools<70" wheel`, then `pip install '
                "--no-build-isolation PACKAGE`.",
            ),
            Sign(
                r"module '(?:setuptools\._)?distutils[\w.]*' has no attribute"
                r"|Invalid dash-separated (?:key|options)|use_2to3 is invalid"
                r"|'(?:install_requires|extras_require|python_requires)' must be a",
                75,
                when=SETUP_SCRIPT,
                fix="Install a setuptools from the time of the package, then run `pip install "
                "--no-build-isolation PACKAGE`.",
            ),
        ),
    ),
    Cause(
        "python-too-new",
        "The project needs something that this Python no longer has.",
        "Take a newer release of the package, or build it in an environment with Python 3.11.",
        signs=(
            Sign(
                "KeyError: '__version__'",
                82,
                when=SETUP_SCRIPT,
                message="setup.py reads its version through exec() and locals(), which Python "
                "3.13 changed.",
                fix="In setup.py, give exec() a dictionary and read `__version__` from that; or "
                "use Python 3.12.",
            ),
            Sign(module("imp"), 82, unless=BY_TORCHWELD),
            Sign(module("distutils"), 82, when=SETUP_SCRIPT, fix="Run `pip install setuptools`."),
            Sign(
                r"module 'pkgutil' has no attribute 'ImpImporter'",
                unless=BY_TORCHWELD,
                message="This setuptools is too old for Python 3.12 and later.",
                fix='Run `pip install -U "setuptools<80"`, then `pip install '
                "--no-build-isolation PACKAGE`. If the package pins setuptools, use Python 3.11.",
            ),
            Sign(header(r"longintrepr\.h"), 85),
            Sign(member(r"_?Py\w+|_longobject|_typeobject|_ts|_frame", r"\w+"), 70, but="PyArray"),
            # CPython has hidden a structure, or changed a private function.
            Sign(
                COMPILE_ERROR + r"(?:incomplete|undefined) type \W+(?:PyFrameObject|_frame)\b", 80
            ),
            Sign(COMPILE_ERROR + r"(?:too few arguments to function|implicit decl.*) \W+_Py", 70),
        ),
    ),
    Cause(
        "cmake-version-unsupported",
        "This CMake is too old or too new for the project.",
        "Install the CMake that the project asks for with pip, and delete the build folder.",
        signs=(
            Sign(
                r"CMake (?P<name>\d[\d.]*\d) or higher is required",
                message="The project needs CMake {name} or later.",
                fix='Run `pip install "cmake>={name}"`.',
            ),
            Sign(
                r"Compatibility with CMake < 3\.5 has been removed",
                message="CMake 4 refuses a project that asks for a CMake older than 3.5.",
                fix="Set CMAKE_POLICY_VERSION_MINIMUM=3.5 in the environment and configure again.",
            ),
            Sign(r'requires the language dialect "(?:CUDA|CXX)\d\d"', 75),
        ),
    ),
]
