"""The project was written for another system or compiler."""

from torchweld.causes.cause import Cause
from torchweld.causes.patterns import (
    BUILD_FAILED,
    COMPILE_ERROR,
    MACOS,
    MICROSOFT_TOOLS,
    SETUP_SCRIPT,
    WINDOWS,
)
from torchweld.causes.signs import Sign, code, header, undeclared, unresolved

_MSVC = f"{WINDOWS}|{MICROSOFT_TOOLS}"
# Names that GCC and glibc have, and what MSVC takes for each.
_GNU_NAMES = {
    r"uint|ushort|ulong|u_int\w*": "Write the standard type, such as `unsigned int` for uint.",
    r"ssize_t": "Write `std::ptrdiff_t` for ssize_t.",
    r"__asm__|__volatile__": "Write `asm volatile` for `__asm__ __volatile__`.",
    r"__attribute__|__builtin_\w+|__u?int128(?:_t)?|__PRETTY_FUNCTION__|typeof": "Write {name} "
    "in standard C++, or keep it under `#ifndef _MSC_VER`.",
    r"and|or|not": "Include <iso646.h>, or run `set CL=/permissive-` and build again.",
    r"M_(?:PI\w*|E|LOG2E|LN2|SQRT\w+|[12]_\w+)": "Run `set CL=/D_USE_MATH_DEFINES` first.",
}
_CUDA_IS_NEEDED = (
    r"CUDA_HOME (?:environment variable is not set|does not exist)|nvcc was not found"
    r"|name 'bare_metal_version' is not defined|Torch not compiled with CUDA"
    r"""|No such file or directory: '\S*nvcc'|for \+: 'NoneType' and 'str'"""
)

CAUSES = [
    Cause(
        "gnu-code-under-msvc",
        "The code uses something that GCC accepts and MSVC does not.",
        "Write that line in standard C++, or build inside WSL.",
        signs=(
            *(
                Sign(
                    undeclared(names),
                    84,
                    when=_MSVC,
                    message="The code uses {name}, which GCC has and MSVC does not.",
                    fix=fix,
                )
                for names, fix in _GNU_NAMES.items()
            ),
            Sign(
                code("C2146|C2143|C2061", r"\W(?:and|or|not|__attribute__|uint)\W"),
                80,
            ),
            Sign(
                code("C2131|C2057|C2466|C3863"),
                78,
                message="An array has a size that is not a constant, which only GCC and clang "
                "accept.",
                fix="Write `std::vector<T> name(size)` for `T name[size]`.",
            ),
            Sign(
                r"error : expression must have a constant value",
                62,
                when=_MSVC,
                fix="Make the value `static constexpr`, or use std::vector for an array whose "
                "size is not a constant.",
            ),
            Sign(
                code("C2975|C3493|C2326") + r"|error : a variable captured by a lambda",
                80,
                message="A lambda reads a local constexpr variable, which MSVC does not take for "
                "a constant there.",
                fix="Declare that variable `static constexpr`.",
            ),
            Sign(
                code("C2121") + r'|error : "#" not expected here',
                85,
                message="There is a directive such as #if inside a macro's arguments, which "
                "MSVC's preprocessor does not accept.",
                fix="Move the directive outside the macro call.",
            ),
            Sign(
                r'error : identifier "(?P<name>\w+)" is undefined in device code',
                70,
                when=_MSVC,
                message="A kernel reads the host constant {name}, which nvcc allows only with GCC.",
                fix="Make {name} a macro, or declare it `__device__ const`.",
            ),
            Sign(
                COMPILE_ERROR + r"calling a __host__ function.*(?:floor|ceil|pow|sqrt|isnan)\W",
                65,
                when=_MSVC,
                fix="Cast the argument of that function to float or double.",
            ),
            Sign(code("C4576|C3016|C3001|C3005|C7660"), 70),
            Sign(unresolved(r"__builtin_\w+", stage="link"), 80, when=_MSVC),
        ),
    ),
    Cause(
        "msvc-traditional-preprocessor",
        "CUDA's C++ library needs MSVC's conforming preprocessor, which is off by default.",
        "Run `set NVCC_APPEND_FLAGS=-Xcompiler=/Zc:preprocessor` and build again.",
        signs=(Sign(r"#error.*(?:traditional preprocessor|/Zc:preprocessor)", 95),),
    ),
    Cause(
        "tool-output-not-decoded",
        "The build script cannot decode a file or a compiler's message in this Windows code page.",
        "Run `set PYTHONUTF8=1` and `set VSLANG=1033`, with Visual Studio's English language "
        "pack installed, and build again.",
        signs=(
            Sign(
                r"UnicodeDecodeError: '(?:gbk|cp\d+|oem|mbcs|charmap|utf-8)' codec",
                60,
                when=rf"{SETUP_SCRIPT}|cpp_extension",
            ),
        ),
    ),
    Cause(
        "non-ascii-path",
        "A path has letters outside ASCII, which ninja, cl or nvcc garbles on Windows.",
        "Move the project and the Python environment to a folder such as C:\\work, and set TMP and "
        "TEMP to one too.",
        signs=(
            Sign(
                r"(?:ninja: error|\b(?:C1083|LNK1104|LNK1181)\b|Could not open (?:in|out)put file)"
                r".*\b[A-Za-z]:[\\/][^'\x22:]*[^\x00-\x7f][^'\x22:]*[\\/]",
                70,
            ),
        ),
    ),
    Cause(
        "platform-unsupported",
        "The package, or its GPU back end, does not exist for this system.",
        "Use the package's CPU build if it has one. Otherwise build it on a system that it "
        "supports, which is usually Linux on x86-64.",
        signs=(
            *(
                Sign(
                    pattern,
                    94,
                    when=MACOS,
                    message="The package needs CUDA, which does not exist for macOS.",
                )
                for pattern in (_CUDA_IS_NEEDED, header(r"cuda\w*\.h"))
            ),
            Sign(
                r"(?i)(?:Error|Exception)\b.*(?:unsupported (?:platform|architecture|operating "
                r"system|OS\b)|Unknown runtime environment"
                r"|(?:not supported on|does not support) (?:mac|darwin|arm|aarch64|this platform))",
                75,
                but="nvcc fatal|gpu|CUDA",
            ),
            Sign(r"wheel for the current platform|only has wheels for", 80),
            Sign(r"No matching distribution found for (?:triton|nvidia-)", 82, when=MACOS),
            Sign(
                r"(?i)only (?:supports?|supported on|available (?:on|for)|works on) Linux",
                75,
                when=MACOS,
            ),
            Sign(header(r"(?:[a-z]mm|x86)intrin\.h|cpuid\.h"), 89, when=r"aarch64|arm64"),
            Sign(
                r"(?:unrecognized command.line|unsupported) option \W+m(?:avx|sse|f16c|fma)",
                80,
                when=BUILD_FAILED + "|error",
            ),
            Sign(
                r"unsupported option '-fopenmp'",
                80,
                message="Apple's clang has no OpenMP.",
                fix="Remove -fopenmp from setup.py, or use the clang of `brew install llvm`.",
            ),
        ),
    ),
]
