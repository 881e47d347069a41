"""The repairs of C++ and CUDA sources. To add one, add an entry here and a case to its test.

A sign must match what clang, g++, cl and nvcc each print. An edit never touches a comment or a
string, and a pattern that starts with # also sees the name in an #include.
"""

import re

from torchweld.compile.repair.hoisting import hoisted
from torchweld.project.repair import Repair
from torchweld.toolchain.openmp import RUNTIME_SOURCES


def _undeclared(names: str) -> str:
    """A sign for an error about one of `names`."""
    return rf"""\berror\b.*['"‘](?:\w+::)*(?:{names})['"’]"""


def _absent(header: str) -> str:
    return rf"{header}['\"]?(?: file not found|: No such file)"


def _word(name: str) -> str:
    """`name` by itself, and not as a member or in a namespace."""
    return rf"(?<![\w.:])(?<!->){name}\b"


def _lost(header: str, names: str, scope: str = "") -> Repair:
    return Repair(
        f"<{header}> is no longer included by other headers",
        _undeclared(names) + (rf"|error.* no member \W(?:{names})\W" if scope else ""),
        headers=[header],
        needs_them=rf"\b{scope}(?:{names})\b",
    )


_TORCH = (
    Repair(
        "dispatch macros take x.scalar_type(), not x.type()",
        r"error.*DeprecatedTypeProperties",
        [(r"(\bAT_DISPATCH_\w+\s*\([^\"{;]*?(?:\.|->))type(\(\s*\)\s*,)", r"\1scalar_type\2")],
    ),
    Repair(
        "Tensor.data<T>() is now data_ptr<T>()",
        r"error.*['\"‘]data['\"’]|error.*(?:primary-expression|type name is not allowed|C2275"
        r"|C2062|refer to a value|function-style cast).*\n.*(?:\.|->)data\s*<",
        [(r"((?:\.|->)\s*(?:template\s+)?data)(\s*<[\w\s:<>]+>\s*\(\s*\))", r"\1_ptr\2")],
    ),
    Repair(
        "AT_CHECK, AT_WARN and AT_INDEX_ERROR now start with TORCH_",
        _undeclared("AT_CHECK|AT_WARN|AT_INDEX_ERROR"),
        [
            (r"\bAT_(CHECK|WARN)\b", r"TORCH_\1"),
            (r"\bAT_INDEX_ERROR\s*\(", "TORCH_CHECK_INDEX(false, "),
        ],
    ),
    Repair(
        "THC's headers and names are now ATen's and c10's",
        _absent(r"THC/THC\w*\.(?:h|cuh)") + "|" + _undeclared(r"THCuda\w+|THCCeilDiv|THCState"),
        [
            (r"#[ \t]*include[ \t]*[<\"]THC/THCAtomics\.cuh[>\"]",
             "#include <ATen/cuda/Atomic.cuh>"),
            (r"#[ \t]*include[ \t]*[<\"]THC/THCDeviceUtils\.cuh[>\"]",
             "#include <ATen/cuda/DeviceUtils.cuh>"),
            (r"#[ \t]*include[ \t]*[<\"]THC/THC\w*\.(?:h|cuh)[>\"]", ""),
            (r"\bextern\s+THCState\s*\*\s*\w+\s*;", ""),
            (r"\bTHCState\s*\*\s*\w+\s*=\s*at::globalContext\(\)\.\w+\(\)\s*;", ""),
            (r"\bTHCudaCheck\b", "C10_CUDA_CHECK"),
            (r"\bTHCCeilDiv\b", "at::ceil_div"),
            (r"\bTHCRoundUp\b", "at::round_up"),
            (r"\bTHCudaMalloc\s*\(\s*\w+\s*,\s*", "c10::cuda::CUDACachingAllocator::raw_alloc("),
            (r"\bTHCudaFree\s*\(\s*\w+\s*,\s*", "c10::cuda::CUDACachingAllocator::raw_delete("),
            (
                r"\bTHCState_getCurrent(Stream|BlasHandle)\s*\([^()]*\)",
                r"at::cuda::getCurrentCUDA\1()",
            ),
        ],
        ["ATen/ceil_div.h", "ATen/cuda/CUDAContext.h", "c10/cuda/CUDACachingAllocator.h"],
    ),
    Repair(
        "TH's checks are now torch's",
        _absent(r"TH/TH\w*\.h") + "|" + _undeclared("THAssert|THArgCheck"),
        [
            (r"#[ \t]*include[ \t]*[<\"]TH/TH\w*\.h[>\"]", ""),
            (r"\bTHAssert\b", "TORCH_INTERNAL_ASSERT"),
            (r"\bTHArgCheck\s*\(([^;]*?),\s*\d+\s*,", r"TORCH_CHECK(\1,"),
        ],
        ["c10/util/Exception.h"],
    ),
)  # fmt: skip

_THRUST = {
    "unique": "unique|unique_by_key|unique_copy",
    "sort": "sort|sort_by_key|stable_sort|stable_sort_by_key",
    "remove": "remove|remove_if|remove_copy_if",
    "reduce": "reduce|reduce_by_key",
    "scan": r"(?:in|ex)clusive_scan(?:_by_key)?",
    "execution_policy": "device|host|seq",
    "device_vector": "device_vector",
    "host_vector": "host_vector",
    "tuple": "tuple|make_tuple|tie",
    "pair": "pair|make_pair",
    "sequence": "sequence",
    "count": "count|count_if",
    "copy": "copy|copy_if",
    "extrema": "m(?:in|ax)_element",
    "binary_search": "(?:lower|upper)_bound",
    "iterator/counting_iterator": "(?:make_)?counting_iterator",
    "iterator/constant_iterator": "(?:make_)?constant_iterator",
    "iterator/zip_iterator": "(?:make_)?zip_iterator",
}
_INCLUDES = (
    _lost("cfloat", r"(?:FLT|DBL)_(?:MAX|MIN|EPSILON)"),
    _lost("climits", r"U?(?:INT|LONG|LLONG)_(?:MAX|MIN)|CHAR_BIT"),
    _lost("cstdint", r"u?int(?:8|16|32|64|ptr)_t"),
    _lost("cstdio", r"f?printf|stderr"),
    _lost("cstring", r"mem(?:cpy|set|cmp)|str(?:len|cmp)"),
    _lost("cassert", "assert"),
    _lost("limits", "numeric_limits", "std::"),
    _lost("stdexcept", r"(?:runtime|logic)_error|invalid_argument|out_of_range", "std::"),
    _lost("iostream", "cout|cerr", "std::"),
    _lost("functional", "function", "std::"),
    _lost("algorithm", r"sort|find_if|m(?:in|ax)_element", "std::"),
    _lost("numeric", "accumulate|iota", "std::"),
    _lost("memory", r"(?:unique|shared)_ptr", "std::"),
    *(_lost(name, name, "std::") for name in ("array", "optional", "mutex", "thread")),
    *(_lost(f"thrust/{name}.h", names, "thrust::") for name, names in _THRUST.items()),
)

# Of a template, nested up to three deep.
_ARGUMENTS = r"<(?:[^<>;]|<(?:[^<>;]|<[^<>;]*>)*>)*>"
_BY_DEVICE_NUMBER = """\
#if CUDART_VERSION >= 13000 && !defined(BY_DEVICE_NUMBER)
#define BY_DEVICE_NUMBER(n) \\
  cudaMemLocation{n == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, n}
inline cudaError_t cudaMemPrefetchAsync(const void* p, size_t size, int n, cudaStream_t s = 0) {
  return cudaMemPrefetchAsync(p, size, BY_DEVICE_NUMBER(n), 0, s);
}
inline cudaError_t cudaMemAdvise(const void* p, size_t size, cudaMemoryAdvise advice, int n) {
  return cudaMemAdvise(p, size, advice, BY_DEVICE_NUMBER(n));
}
#endif
"""
_TOOLCHAINS = (
    Repair(
        "C++20 took the name lerp, so the project's own is now own_lerp",
        r"error.*\blerp\b|error.*(?:conflicts|ambiguous).*\n.*\blerp\b",
        [(_word("lerp") + r"(?=\s*[(<])", "own_lerp")],
    ),
    Repair(
        "C++20 made keywords of concept and requires, so such variables end in _",
        r"error.*\n.*\b(?:concept|requires)\s*[^\w\s({]|error.*['‘](?:concept|requires)['’]",
        [(r"\b(concept|requires)\b(?=\s*[^\w\s({:])", r"\1_")],
    ),
    Repair(
        "helpers that CUB 3 removed are spelt as CUDA's own",
        _undeclared("CTA_SYNC|WARP_SYNC|LaneId|Max|Min|Sum|Equality"),
        [
            (r"(?:::)?\bcub::CTA_SYNC\b", "__syncthreads"),
            (r"(?:::)?\bcub::WARP_SYNC\b", "__syncwarp"),
            (r"(?:::)?\bcub::LaneId\b", "::cuda::ptx::get_sreg_laneid"),
            (r"(?:::)?\bcub::Max\b", "::cuda::maximum<>"),
            (r"(?:::)?\bcub::Min\b", "::cuda::minimum<>"),
            (r"(?:::)?\bcub::Sum\b", "::cuda::std::plus<>"),
            (r"(?:::)?\bcub::Equality\b", "::cuda::std::equal_to<>"),
        ],
        ["cuda/functional", "cuda/ptx", "cuda/std/functional"],
    ),
    Repair(
        "functors lose the base classes that Thrust 3 removed, which only named their types",
        _undeclared("(?:un|bin)ary_function"),
        [(rf":\s*(?:public\s+)?thrust::(?:un|bin)ary_function\s*{_ARGUMENTS}(?=\s*\{{)", "")],
    ),
    Repair(
        "CUB leaves out its NVTX ranges, whose header clashes with the project's own copy",
        r"error.*nvtx3::\w+\W is ambiguous",
        cuda_flags=["-DCCCL_DISABLE_NVTX"],
    ),
    Repair(
        "cudaMemPrefetchAsync and cudaMemAdvise take a device's number, as before CUDA 13",
        r"error.*cudaMemLocation",
        headers=["cuda_runtime_api.h"],
        needs_them=r"\bcudaMem(?:PrefetchAsync|Advise)\b",
        declarations=_BY_DEVICE_NUMBER,
    ),
    Repair(
        "shared_ptr's own __to_address is kept apart from the one in cuda::std",
        r"shared_ptr_base\.h.*error.*__to_address",
        cuda_flags=["-include", str(RUNTIME_SOURCES / "to_address.h")],
    ),
    Repair(
        "template kernels are visible to other files, as before CUDA 13",
        r"-static-global-template-stub=true",
        cuda_flags=[
            "-static-global-template-stub=false",
            "-device-entity-has-hidden-visibility=false",
        ],
    ),
)

_INTEGERS = {"uint": "uint32_t", "ushort": "uint16_t", "ulong": "uint64_t", "ssize_t": "intptr_t"}
_OPERATORS = {"and": "&&", "or": "||", "not": "!"}


def _long(found: re.Match[str]) -> str:
    words = found[0].split()
    if words.count("long") > 1 or "double" in words:
        return found[0]
    return "uint64_t" if "unsigned" in words else "int64_t"


_WINDOWS = (
    Repair(
        "long has 64 bits, as on Linux",
        r"(?:data_ptr|item)<(?:const )?long(?: const)?[,>]"
        r"|error.*\n?.*\blong\b.*(?:int64_t|__int64|\blong long\b)"
        r"|error.*(?:int64_t|__int64).*['\"]long ?\*['\"]",
        [(r"\b(?:(?:un)?signed\s+)?long\b(?:\s+(?:long|int|double|unsigned)\b)*", _long)],
        ["cstdint"],
        only_on="windows",
    ),
    Repair(
        "uint, ushort, ulong and ssize_t are spelt as in <cstdint>",
        _undeclared("|".join(_INTEGERS)),
        [(_word(f"({'|'.join(_INTEGERS)})"), lambda found: _INTEGERS[found[1]])],
        ["cstdint"],
        only_on="windows",
    ),
    Repair(
        "and, or and not are spelt &&, || and !",
        r"error.*(?:['\"](?:and|or|not)['\"]|\n.*\s(?:and|or|not)\s)",
        [(r"\b(and|or|not)\b", lambda found: _OPERATORS[found[1]])],
        only_on="windows",
    ),
    Repair(
        "names that windows.h makes macros of, such as small, end in _",
        r"error.*(?:\n.*){0,8}?\b(?:small|near|far)\b",
        [(r"\b(small|near|far)\b", r"\1_")],
        only_on="windows",
    ),
    Repair(
        "windows.h leaves out the part that defines small, which torch's headers use as a name",
        r"CUDACachingAllocator\.h.*error",
        flags=["-DWIN32_LEAN_AND_MEAN"],
        only_on="windows",
    ),
    Repair(
        "directives inside a macro's arguments are moved outside the call",
        r"error.*(?:\"#\" not expected here|C2121)",
        rewrite=hoisted,
        only_on="windows",
    ),
    Repair(
        "constants that nested lambdas use as template arguments are static",
        r"error.*(?:C2975|C2131|C3495|expression must have a constant value)",
        [(r"(?<!static )\b(constexpr\s+(?:bool|int|size_t|auto)\s+\w+\s*=)", r"static \1")],
        only_on="windows",
    ),
    Repair(
        "GNU's suffix d is taken off floating-point literals",
        r"error.*(?:C3688|user-defined literal operator not found|(?:suffix ['\"]?|\"\")[dD]\b)",
        [(r"(?<![\w.])((?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)[dD]\b", r"\1")],
        only_on="windows",
    ),
    Repair(
        "/GR- is left out, since torch's headers need type information",
        r"error.*requires -frtti|C4541",
        flags=["!/GR-", "!-GR-", "!-fno-rtti"],
        cuda_flags=["-Xcompiler=/GR"],
        only_on="windows",
    ),
)  # fmt: skip

REPAIRS = (*_TORCH, *_INCLUDES, *_TOOLCHAINS, *_WINDOWS)
