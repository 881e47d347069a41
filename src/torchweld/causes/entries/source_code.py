"""The source does not compile with this torch or this compiler."""

import functools

from torchweld.causes.cause import Cause
from torchweld.causes.patterns import BY_TORCHWELD, COMPILE_ERROR, INSTALLING, TORCH_HEADER, WINDOWS
from torchweld.causes.signs import (
    Rewrite,
    Sign,
    code,
    header,
    member,
    module,
    undeclared,
    unresolved,
    word,
)

_REMOVED_NAMES = (
    r"AT_CHECK|THC(?:State\w*|CeilDiv|RoundUp|udaCheck|udaMalloc|udaFree|uda\w*Tensor\w*"
    r"|udaBlas_\w+|_\w+|Numerics)"
    r"|TH(?:Float|Double|Long|Int|Byte)(?:Tensor|Storage|Blas)\w*|THArgCheck|THError|THAssert"
    r"|getTHCState|lazyInitCUDA"
)
_MOVED_NAMES = (
    r"RegisterOperators|IntList|getCurrentCUDAStream|either|variant|string_view|to_string|stoi"
    r"|make_unique|is_variable|[ir]*fft|symeig|gesv|btrifact|solve|eig|lstsq|nullopt|optional"
    r"|linalg|guts|CUDA|CPU|Type|getType|AutoNonVariableTypeMode|ScalarConvert"
)
_TORCH_SCOPE = r"(?:at|c10|torch)(?:::\S+)?"
_MIN_MAX = r"\b(?:min|max)\b"
_LONG = r"[^g\s]\s?\blong\b"
# Behind a pointer or in a template, where no conversion makes up for the type.
_HELD = r"(?: \*|>|,\s?\d)"
_INT64 = r"(?:__int64|int64_t|long long)"
_absent = functools.partial(
    Sign,
    message="The source was written for another release: this torch has no {name} in that place.",
    fix="Use what replaced it, or install the torch release that the project names.",
)

CAUSES = [
    Cause(
        "removed-torch-api",
        "The source uses a part of torch's API that this torch no longer has.",
        "Use the replacement: ATen and c10 headers for THC, `x.scalar_type()` for `x.type()`,"
        " TORCH_CHECK for AT_CHECK.",
        signs=(
            Sign(
                header(r"(?:THC?|THCUNN|THNN)/.*|THC?\w*\.(?:h|cuh)"),
                92,
                but=r"^@header\s(?:[Tt]h[a-z]|th)",
                message="The source includes {name}, which torch no longer has.",
            ),
            Sign(
                header(
                    r"torch/serialize/tensor\.h|ATen/(?:Type|LegacyTH\w+"
                    r"|cuda/CUDATensorMethods)\.\w+|c10/util/(?:variant|either|C\+\+17"
                    r"|in_place)\.h|caffe2/core/.*"
                ),
                70,
            ),
            Sign(
                COMPILE_ERROR + word(_REMOVED_NAMES),
                88,
                but="no instance of",
                message="The source uses {name}, which torch no longer has.",
            ),
            Sign(
                COMPILE_ERROR
                + r"(?:DeprecatedTypeProperties.*ScalarType|ScalarType.*DeprecatedTypeProperties"
                r"|scalar_type.*DeprecatedTypeProperties)",
                92,
                but=r"is deprecated|C4996",
                message="AT_DISPATCH is given `tensor.type()`, which this torch no longer accepts.",
                fix="Write `tensor.scalar_type()` for `tensor.type()` in each AT_DISPATCH.",
            ),
            Sign(
                r"(?:conver|argument|C266[45]).*DeprecatedTypeProperties",
                80,
                when=COMPILE_ERROR + r"(?:scalar_type|ScalarType)",
                counts="hint",
            ),
            _absent(member(_TORCH_SCOPE, _MOVED_NAMES), 70),
            _absent(member("at::(?:DeprecatedTypeProperties|Type|Context)", r"\w+"), 70),
            _absent(member(_TORCH_SCOPE, r"\w+"), 45, unless="did you mean"),
            _absent(undeclared(r"D?CHECK_(?:EQ|NE|LT|LE|GT|GE)"), 75, fix="Write TORCH_{name}."),
            _absent(module(r"torch\.[\w.]+"), 45, unless=BY_TORCHWELD),
            Sign(header(r"(?:ATen|c10|torch)/.*"), 62),
            Sign(r"in expansion of macro .{1,3}AT_CHECK", 60, when=COMPILE_ERROR, counts="hint"),
            # What is being installed did compile with some torch.
            Sign(
                rf"{COMPILE_ERROR}(?:no matching|no instance|conver).*\b(?:at|c10|torch)::",
                40,
                when=INSTALLING,
                but=TORCH_HEADER,
                fix="Take a newer release of the package, or the torch that its project names.",
            ),
            Sign(COMPILE_ERROR + r"incomplete type \W+(?:const |struct )?THC?\w*Tensor\b", 80),
            Sign(r"Legacy autograd function with non-static", 85),
            Sign(unresolved(r"THC?(?:uda|Float|Long|State|_)|state$"), 60),
            Sign(r"torch\.utils\.ffi is deprecated|(?:named|from) 'torch\.(?:utils\.ffi|_six)'"),
            Sign(
                COMPILE_ERROR + word("AT_WARN|AT_ASSERTM|AT_ERROR|AT_INDEX_ERROR"),
                70,
                when="not declared|undeclared|is undefined|C3861",
            ),
        ),
        rewrites=(
            Rewrite(
                r"(AT_DISPATCH\w+\((?:[^()]*,)?\s*[\w.>\[\]()-]*?)\btype\(\)(\s*,)",
                r"\1scalar_type()\2",
            ),
            Rewrite(
                r"#\s*include\s*[<\"]THC/THCAtomics\.cuh[>\"]", "#include <ATen/cuda/Atomic.cuh>"
            ),
            Rewrite(
                r"#\s*include\s*[<\"](?:THC/)?THC(?:General|Tensor|Blas|Stream)?\.h[>\"]",
                "#include <ATen/cuda/CUDAContext.h>",
            ),
            Rewrite(
                r"#\s*include\s*[<\"]THC/THCNumerics\.cuh[>\"]", "#include <ATen/NumericUtils.h>"
            ),
            Rewrite(r"#\s*include\s*[<\"](?:TH/)?TH\.h[>\"]", "#include <ATen/ATen.h>"),
            Rewrite(r"\bAT_CHECK\(", "TORCH_CHECK("),
            Rewrite(r"\bTHCudaCheck\(", "C10_CUDA_CHECK("),
            Rewrite(r"\bTHCCeilDiv\(", "at::ceil_div("),
            Rewrite(r"\bTHCRoundUp\(", "at::round_up("),
            Rewrite(
                r"\bTHCudaMalloc\(\s*\w+\s*,\s*", "c10::cuda::CUDACachingAllocator::raw_alloc("
            ),
            Rewrite(r"\bTHCudaFree\(\s*\w+\s*,\s*", "c10::cuda::CUDACachingAllocator::raw_delete("),
            Rewrite(
                r"\bTHCState_getCurrentStream\(\s*\w+\s*\)", "at::cuda::getCurrentCUDAStream()"
            ),
            Rewrite(r"^\s*(?:extern\s+)?THCState\s*\*.*;", "(delete the line)"),
            Rewrite(r"\btorch::jit::RegisterOperators\(\s*\"", 'torch::RegisterOperators("'),
            Rewrite(r"\bc10::(variant|to_string|stoi)\b", r"std::\1"),
            Rewrite(r"\bc10::guts::(make_unique|to_string)\b", r"std::\1"),
        ),
        check='python -c "import torch; print(torch.__version__)"',
    ),
    Cause(
        "windows-min-max-macros",
        "The min and max macros of windows.h rewrite std::min, std::max and numeric_limits in"
        " C++ headers.",
        "Define NOMINMAX for the whole project (/DNOMINMAX).",
        handled="defines it",
        signs=(
            Sign(
                code("C400[23]", _MIN_MAX),
                92,
                when=r"\bC(?:2589|2059|2062|2143|2760)\b|error: expected",
                counts="hint",
            ),
            Sign(COMPILE_ERROR + "NOMINMAX", but=r"[-/]D NOMINMAX"),
            Sign(code("C2589", r"\(.*::|::.*\("), 85),
            Sign(
                r"""macro\W+(?:min|max)\W.*(?:requires 2|passed \d)"""
                r"""|(?:too few|not enough) arguments.*macro.*\W(?:min|max)\W""",
                when=COMPILE_ERROR,
                counts="hint",
            ),
            Sign(
                r"(?:expanded from|expansion of|definition of) macro\W+(?:min|max)\W"
                r"|macro\W+(?:min|max)\W+defined here",
                85,
                when=r"(?i)minwindef\.h|windef\.h|windows\.h",
                counts="hint",
            ),
            Sign(code("C4003", _MIN_MAX), 65),
            Sign(
                r"::(?:min|max)\(",
                60,
                when=r"[A-Za-z]:[\\/].*error : expected (?:an identifier|unqualified-id)",
                counts="hint",
            ),
        ),
    ),
    Cause(
        "msvc-std-ambiguous",
        "MSVC finds a second `std` (or another name twice) inside torch's headers.",
        "For .cu files, pass -DUSE_CUDA to nvcc or include <ATen/ATen.h> in place of "
        "<torch/extension.h>. In a Visual Studio project, set Conformance mode to No.",
        signs=(
            Sign(code("C2872", r"\bstd\b"), 95),
            Sign(TORCH_HEADER + r".*\bC2872\b", 60),
            Sign(r'"std" is ambiguous|\bE0266\b.*\bstd\b'),
        ),
    ),
    Cause(
        "long-vs-int64",
        "The code uses `long` for 64-bit integers. On Windows it has 32 bits, and torch has "
        "no functions for it.",
        "Write int64_t for long, as in `data_ptr<int64_t>()`.",
        signs=(
            Sign(
                unresolved(
                    r"(?:at|c10|torch|caffe2)::",
                    r"\w<(?:const )?(?:unsigned )?long(?: const)?(?:, ?0)?>\s*\("
                    r"|\?\?\$\w*(?:data_ptr|data|item|accessor|Data)@(?:\$\$CB)?[JK][@$]",
                    "link",
                ),
                92,
                when=WINDOWS + r"|LNK20|lld-link",
                unless=r"__imp__Z",
            ),
            Sign(
                unresolved(r"at::Tensor(?:Base)?::", r"\w<(?:unsigned )?long long(?:, 0)?>\("),
                85,
                unless=WINDOWS + "|lld-link",
                message="The code asks a tensor for `long long`; on Linux torch's 64-bit type "
                "is `long`.",
                fix="Write int64_t, which is right on both platforms.",
            ),
            Sign(
                rf"{COMPILE_ERROR}(?:{_INT64}{_HELD}.*{_LONG}{_HELD}|{_LONG}{_HELD}.*{_INT64}{_HELD})",
                80,
                when=WINDOWS + r"|\bC2\d{3}\b",
            ),
            Sign(
                rf"{COMPILE_ERROR}(?:vector|initializer_list|ArrayRef)<long[,>].*(?:IntArrayRef"
                rf"|ArrayRef<{_INT64})",
                80,
                when=WINDOWS + r"|\bC2\d{3}\b",
            ),
            Sign(
                rf"{COMPILE_ERROR}(?:CppTypeToScalarType|Tensor(?:Base)?::\w+)<long>",
                80,
                when=WINDOWS,
            ),
            Sign(
                rf"argument types are: \((?:{_INT64}, long|long, {_INT64})\)",
                80,
                when=WINDOWS,
                counts="hint",
            ),
            Sign(r"expected scalar type Int but found Long", 45, when=WINDOWS),
            Sign(code("C2664|C2440", rf"T \*.*{_LONG} \*"), 80, when="T=(?:int64_t|__int64)"),
            Sign(code("C2398|C2397", rf"{_INT64}\W.*{_LONG}\W"), 70),
            Sign(
                r"no known conversion from .*\blong long \*'\)? to '(?:const )?long \*",
                80,
                when="no matching",
                counts="hint",
            ),
            Sign(COMPILE_ERROR + r"'(?:const )?long \*'.*'(?:const )?long long \*'", 80),
        ),
        rewrites=(
            Rewrite(
                r"\b(\w*data_ptr|data|item|\w*accessor(?:32|64)?)\s*<\s*(const\s+)?"
                r"(?:signed\s+)?long(?:\s+long)?(?:\s+int)?\s*([,>])",
                r"\1<\2int64_t\3",
            ),
            Rewrite(
                r"\b(\w*data_ptr|data|item)\s*<\s*unsigned\s+long(?:\s+int)?\s*>", r"\1<uint64_t>"
            ),
            Rewrite(
                r"\b(typedef\s+|using\s+\w+\s*=\s*)long(?:\s+int)?\b(\s*\w*\s*;)", r"\1int64_t\2"
            ),
        ),
    ),
]
