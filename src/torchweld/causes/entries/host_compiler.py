"""The C++ compiler is missing, not set up, or the wrong one."""

from torchweld.causes.cause import Cause
from torchweld.causes.patterns import (
    BUILD_FAILED,
    COMPILE_ERROR,
    MICROSOFT_TOOLS,
    MINGW,
    TORCH_HEADER,
    TORCH_NAME,
    WINDOWS,
)
from torchweld.causes.signs import Sign, code, header, library, program, unresolved

_CL_NOT_ON_PATH = program("cl") + (
    r"|Cannot find compiler 'cl(?:\.exe)?'|Compiler: cl is not found"
    r"|CMAKE_CX*_COMPILER: cl(?:\.exe)? is not a full path"
)
_CL_OR_CLANG_CL = r"\bC1083\b|\(\d+(?:,\d+)?\): fatal error: '|[A-Za-z]:[\\/].*open source file"
_CL_NOT_STARTED = r"Error checking compiler version for cl\b.*WinError 2\b"
_CL_RAN = MICROSOFT_TOOLS + r"|[\\/](?:cl|link|nvcc)\.exe"
_NO_CMAKE_COMPILER = (
    r"No CMAKE_CX*_COMPILER could be found|CMAKE_CX*_COMPILER not set|'nmake' '-\?'"
)
_STANDARD_HEADERS = (
    r"c(?:stddef|stdint|stdlib|stdio|math|assert|string|limits|float|errno|type|time)|algorithm"
    r"|array|atomic|chrono|complex|exception|functional|ios|iosfwd|iostream|limits|map|memory|mutex"
    r"|new|sstream|stdexcept|string|tuple|type_traits|unordered_map|utility|vector|vcruntime\.h"
    r"|(?:stdarg|stdint|stdbool|limits|excpt|sal|yvals_core|intrin)\.h"
)
_SDK_HEADERS = (
    r"(?:corecrt|crtdefs|crtdbg|io|stdio|stdlib|stddef|math|assert|string|float|basetsd|windows"
    r"|winsock2|malloc|ctype|errno|time|wchar)\.h"
)
# A developer prompt, MSVC's folders on the command line, or an error inside one of its headers.
_MSVC_IS_SET_UP = (
    r"(?i)Developer (?:Command Prompt|PowerShell)|Native Tools|Environment initialized for"
    r"|MSVC[\\/]+[\d.]+[\\/]+(?:include|lib)"
)
_USE_SDK_UNSET = r"DISTUTILS_USE_SDK is not set|set `DISTUTILS_USE_SDK=1` and try again"
_GNU_DRIVER = r"\b(?:g\+\+|gcc|c\+\+|cc|clang\+\+)"
_MSVC_OPTION = (
    r"(?:/(?:EHsc|EHa|bigobj|MDd?|MP|Z7|wd\d+|permissive|utf-8|FS|Zc:\w+|DNOMINMAX)"
    r"|-(?:EHsc|bigobj|INCLUDE))(?:[^\w/]|$)"
)
# Intrinsics that cl has only for a 64-bit target.
_ONLY_64_BIT = (
    r"_+(?:(?:Interlocked|BitScan|popcnt|lzcnt|addcarry|subborrow)\w*64|u?mul(?:h|128)"
    r"|mm\d*_\w+(?:epi|si)64\w*)"
)

CAUSES = [
    Cause(
        "msvc-not-installed",
        "No Microsoft C++ toolset with a Windows SDK was found on this machine.",
        'Install the "Desktop development with C++" workload of Visual Studio Build Tools, or'
        " let `torchweld build --accept-msvc-license` download what it needs.",
        signs=(
            Sign(r"Microsoft Visual C\+\+ [\d.]+ (?:or greater )?is required"),
            Sign(r"Unable to find (?:vcvarsall\.bat|a compatible Visual Studio install)"),
            Sign(r"could not find any instance of Visual Studio"),
            Sign(
                r"(?i)(?:could not|cannot|unable to|failed to) (?:find|locate) (?:a "
                r"|any )?(?:supported |suitable |valid )?(?:MSVC|(?:Microsoft )?Visual (?:C\+\+"
                r"|Studio))",
                75,
            ),
            Sign(code("MSB8020|MSB803[67]")),
            Sign(_CL_NOT_ON_PATH, 55),
            Sign(_NO_CMAKE_COMPILER, 60, when=WINDOWS + "|NMake"),
            Sign(_NO_CMAKE_COMPILER, 70, when="Building for: Visual Studio"),
            Sign(header(_SDK_HEADERS), 55, when=_CL_OR_CLANG_CL),
            *(
                Sign(
                    pattern,
                    91,
                    when=_MSVC_IS_SET_UP,
                    unless=r"(?i)Windows Kits[\\/]+1\d[\\/]+(?:include|lib)",
                    message="MSVC is set up, but no Windows SDK is installed, and {name} is "
                    "part of that.",
                    fix='In the Visual Studio Installer, add a "Windows 11 SDK" under Individual '
                    "components, and open a new prompt.",
                )
                for pattern in (header(_SDK_HEADERS), library("kernel32|ucrtd?|uuid"))
            ),
            Sign(_NO_CMAKE_COMPILER, 70, when="Building for: NMake"),
            Sign(_CL_NOT_STARTED, 30, when=BUILD_FAILED, unless=_CL_RAN, counts="hint"),
        ),
    ),
    Cause(
        "msvc-env-not-activated",
        "The shell lacks MSVC's PATH, INCLUDE or LIB, which vcvars64.bat sets.",
        'Build from the "x64 Native Tools Command Prompt" with DISTUTILS_USE_SDK=1.',
        handled="finds MSVC itself",
        signs=(
            Sign(_CL_NOT_ON_PATH, 75),
            Sign(
                header(_STANDARD_HEADERS),
                when=_CL_OR_CLANG_CL,
                message="cl.exe does not find <{name}>, because the shell lacks the INCLUDE "
                "that vcvars64.bat sets.",
            ),
            Sign(header(_SDK_HEADERS), 75, when=_CL_OR_CLANG_CL),
            Sign(header(r"omp\.h"), 75, when=r"\bC1083\b"),
            Sign(code("C1034")),
            Sign(
                library(
                    r"kernel32|user32|uuid|msvcp?rtd?|c[p]?mtd?|oldnames|ucrtd?|vcruntimed?|vcomp"
                ),
                85,
            ),
            Sign(code("LNK1158", r"\b(?:rc|mt|cvtres)\.exe"), 75),
            Sign(r'RC Pass 1: command "rc\b.*failed|--mt=CMAKE_MT-NOTFOUND.*failed', 75),
            Sign(_NO_CMAKE_COMPILER, 65, when=WINDOWS + "|NMake"),
            Sign(r"Failed to find C compiler", 60, when=WINDOWS),
            Sign(r"CreateProcess failed", 70, when=r"(?:\]|^|\s)cl(?:\.exe)?\s+[/-]"),
            Sign(r"Could not set up the environment for Microsoft Visual Studio", 75),
            Sign(_CL_NOT_STARTED, 35, when=BUILD_FAILED, unless=_CL_RAN, counts="hint"),
            Sign(_CL_NOT_STARTED, 61, unless=BUILD_FAILED),
            Sign(r"^error: \[WinError 2\]", 50, when="build_ext"),
        ),
    ),
    Cause(
        "distutils-use-sdk-unset",
        "Torch refuses to build in a developer prompt until setuptools is told to use that prompt.",
        "Run `set DISTUTILS_USE_SDK=1` (PowerShell: `$env:DISTUTILS_USE_SDK=1`) and build again.",
        handled="needs no developer prompt",
        # It is raised as a UserWarning, and so does not look like the error that it is.
        signs=(Sign(_USE_SDK_UNSET, counts="always"), Sign(_USE_SDK_UNSET, counts="hint")),
    ),
    Cause(
        "x86-toolchain",
        "The code is built for 32-bit x86, and torch exists only for 64 bits.",
        'Delete the build folder and build from the "x64 Native Tools Command Prompt" (CMake:'
        " `-A x64`).",
        handled="builds for 64 bits from any prompt",
        signs=(
            Sign(code("LNK1112", r"(?i:x86)"), 96),
            Sign(code("LNK4272", r"(?i:x86)"), 99, counts="hint"),
            Sign(r"machine type (?:x64|x86) conflicts with (?:x64|x86)", 96),
            Sign(
                unresolved(
                    having=r"__thiscall|@@[QUI][AB]E|__imp___Py|__imp__Py(?:Module_Create2"
                    r"|Err_SetString|Tuple_New)|@@YA\w*(?:PBD|ABV)",
                    stage="link",
                ),
                94,
            ),
            Sign(unresolved(_ONLY_64_BIT, stage="link")),
            Sign(rf"{COMPILE_ERROR}\b(?:{_ONLY_64_BIT})\b", when=MICROSOFT_TOOLS),
            Sign(
                r"(?i)32.bit (?:compilation|build|Windows Python|Python)\w*.*(?:not|un"
                r"|only) ?support"
            ),
            Sign(r"(?i)nvcc fatal.*(?:32 bit|-m32)|CUDA.*(?:no longer|not) support.*32.bit"),
            Sign(
                r"skipping incompatible.*lib(?:torch|c10)", 70, when=r"-m32|i[36]86", counts="hint"
            ),
            Sign(r"\(64bit\)", 85, when=r"considered but not accepted", counts="hint"),
            Sign(r"Python config failure: Python is 64-bit, chosen compiler is 32-bit"),
            Sign(
                r"(?:Release|Debug)[\s|]Win32|(?i:Hostx\d\d[\\/]+x86[\\/]+(?:cl|link)\.exe)"
                r"|temp\.win32-|(?i:/machine:x86)|initialized for: '(?:\w+_)?x86'|TGT_ARCH=x86",
                92,
                when=unresolved(TORCH_NAME, stage="link")
                + "|missing: CUDA_CUDART_LIBRARY|"
                + TORCH_HEADER
                + ".*"
                + COMPILE_ERROR
                + r"(?:size_t|__int64|int64_t|static_assert)",
                counts="hint",
            ),
            # What nvcc says when its host compiler is the 32-bit one.
            Sign(
                r'redeclaration of type name "size_t"|allocation function must be of type "size_t"'
            ),
            Sign(r"asm operand type size\(8\) does not match.*constraint 'r'", 85),
            Sign(
                r"Python3\d+-32[\\/]|(?i:Hostx\d\d[\\/]+x86[\\/]+(?:cl|link)\.exe)|temp\.win32-",
                45,
                when=BUILD_FAILED,
                counts="hint",
            ),
        ),
    ),
    Cause(
        "mingw-toolchain",
        "MinGW builds the code, and its C++ ABI is not that of Windows torch, which MSVC built.",
        "Build with MSVC or clang-cl. No flag or header patch makes MinGW fit.",
        handled="brings a compiler with MSVC's ABI",
        signs=(
            Sign(unresolved(TORCH_NAME, stage="link"), 97, when=MINGW, unless=MICROSOFT_TOOLS),
            Sign(unresolved(TORCH_NAME, r"__imp__Z|_imp___Z|std::__1::.*dllimport", "link"), 97),
            Sign(
                unresolved(TORCH_NAME, stage="link"),
                96,
                when=r"(?:\.obj|objects\.a|\bld\.exe).*undefined reference"
                r"|ld\.lld: error: undefined symbol: __declspec|collect2\.exe"
                r"|objects\.a\(.*\.obj\)",
            ),
            Sign(
                rf"(?:{_GNU_DRIVER}|\bld)(?:\.exe)?: (?:.*\W)?{_MSVC_OPTION}",
                95,
                counts="hint",
            ),
            Sign(rf"{_GNU_DRIVER}\S*\s(?:.*\s)?{_MSVC_OPTION}", 85, when=MINGW, counts="hint"),
            Sign(
                TORCH_HEADER + r".*:\d+: " + COMPILE_ERROR,
                75,
                when=MINGW,
                unless=MICROSOFT_TOOLS,
                but=r"C\+\+\d\d",
            ),
            Sign(
                r"(?:torch\w*|c10)\.(?:lib|dll).*(?i:file format not recognized"
                r"|error adding symbols)",
                when=MINGW,
            ),
            Sign(r"error: command '.*\bg(?:cc|\+\+)\.exe' failed with exit", 55, when=MINGW),
            Sign(r"\btorch\w*-NOTFOUND", 80, when=MINGW, unless=MICROSOFT_TOOLS, but="^--"),
            Sign(r"(?i)(?:mingw.*not supported|not support.*mingw)", 85),
            Sign(
                r"Your compiler \(.*g\+\+.*\) (?:may be|is not)",
                40,
                when=MINGW,
                unless=MICROSOFT_TOOLS,
                counts="hint",
            ),
            # Only GCC words these so.
            Sign(TORCH_HEADER + r".*:\d+: error.*dllimport", 93),
            Sign(
                r"\b[A-Za-z]:[\\/].*"
                + TORCH_HEADER
                + r".*(?:not declared in this scope|does not name a type)",
                70,
                unless=r"C\+\+\d\d",
            ),
        ),
    ),
]
