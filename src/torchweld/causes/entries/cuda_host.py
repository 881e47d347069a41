"""The host compiler or the C library is too new for the CUDA toolkit."""

from torchweld.causes.cause import Cause
from torchweld.causes.patterns import NVCC
from torchweld.causes.signs import Sign

CAUSES = [
    Cause(
        "msvc-too-new-for-cuda",
        "This CUDA release does not support so new an MSVC toolset.",
        "Install a newer CUDA toolkit of torch's major version, or select an older toolset: "
        "`vcvars64.bat -vcvars_ver=14.29`.",
        signs=(
            Sign(
                r"unsupported Microsoft Visual Studio version|\bSTL1002\b"
                r"|expected CUDA [\d.]+ or newer",
                96,
            ),
            Sign(r"host_config\.h.*\bC1189\b", 94),
            Sign(
                r"Host compiler targets unsupported OS"
                r"|nvcc fatal.*Microsoft Visual Studio.*(?:supported|version)",
                60,
            ),
            Sign(r"cudafe\+\+.*(?:0xC0000005|0xC0000409|ACCESS_VIOLATION)", 60),
            Sign(
                r"(?:MSVC[\\/]+[\d.]+|VC)[\\/]+include[\\/]+\w+(?:\.h)?\(\d+\): error :",
                65,
                when="(?i)nvcc|cuda",
            ),
        ),
    ),
    Cause(
        "gcc-too-new-for-cuda",
        "This CUDA release does not support so new a GCC.",
        "Install a GCC that the toolkit supports and set CC, CXX and CUDAHOSTCXX to it, or "
        "install a newer toolkit.",
        signs=(
            Sign(r"unsupported (?:GNU|clang) version|gcc versions later than", 96),
            Sign(
                r"gcc versions later than (?P<name>\d+) are not",
                97,
                message="This CUDA release supports GCC up to {name}.",
                fix="Install g++-{name}, and set CC=gcc-{name}, CXX=g++-{name} and "
                "CUDAHOSTCXX=g++-{name}; or install a newer toolkit.",
            ),
            Sign(r"is greater than the maximum required version by CUDA", 96),
            Sign(r"host_config\.h:\d+.*#error", 85),
            Sign(
                r"""/(?:usr/include|gcc)/.*\(\d+\): error:.*(?:_Float(?:32|64|128)|__builtin_\w+"""
                r"""|__is_\w+|"__malloc__")""",
                85,
            ),
            Sign(r"std_function\.h.*parameter packs not expanded", 85),
            Sign(r"include/c\+\+/[\d.]+/\S+\(\d+\): error", 65, when=NVCC),
            Sign(r"include/c\+\+/[\d.]+/\S+:\d+: error", 45, when=NVCC),
            Sign(r"include/c\+\+/[\d.]+/tuple:\d+.*mismatched argument pack lengths", 75),
            Sign(r"/usr/include/.*floatn(?:-common)?\.h\(\d+\): error", 85),
            Sign(r"intrin\.h\(\d+\): error|shared_ptr_base\.h.*error.*__to_address", 70),
        ),
    ),
    Cause(
        "glibc-too-new-for-cuda",
        "This system's C library declares functions or types otherwise than CUDA's headers do.",
        "Install a newer CUDA toolkit of torch's major version, or build in a container with an "
        "older distribution.",
        signs=(
            Sign(
                r"exception specification.*\W(?P<name>(?:sinpi|cospi|rsqrt)f?)\W",
                94,
                message="This system's glibc declares {name} otherwise than CUDA's headers do.",
                fix="Use a newer CUDA toolkit, or add `noexcept (true)` to the declarations of "
                "{name} and its kin in the toolkit's include/crt/math_functions.h.",
            ),
            Sign(r"bits/(?:mathcalls|math-vector)\.h\(\d+\): error", 84),
            Sign(r"bits/floatn\.h\(\d+\): error.*(?:__mode__|__float128)", 86),
        ),
    ),
]
