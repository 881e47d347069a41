"""The compiler is given the wrong options, or more than the machine can take."""

from torchweld.causes.cause import Cause
from torchweld.causes.patterns import (
    BUILD_FAILED,
    COMPILE_ERROR,
    TORCH_HEADER,
    WINDOWS,
    in_any_encoding,
)
from torchweld.causes.signs import Sign, Tried, code, header, library, member, word

_NEWER_HEADERS = r"optional|variant|string_view|any|filesystem|span|concepts|bit|compare|ranges"
_NEWER_NAMES = (
    r"optional|nullopt(?:_t)?|make_optional|variant|(?:basic_)?string_view|in_place(?:_t)?|any|byte"
    r"|is_\w+_v|(?:con|dis)junction(?:_v)?|negation|void_t|invoke_result(?:_t)?|apply|clamp"
    r"|filesystem"
    r"|(?:enable_if|decay|conditional|remove_\w+)_t|(?:make_)?index_sequence|make_unique|span"
    r"|bit_cast|integral|floating_point|same_as|ranges|source_location|strong_ordering|numbers"
)
_OLD_STANDARD = r"[-/]std[=:](?:c|gnu)\+\+(?:0x|11|14)\b"
_GCC_OPTION = r"[-/](?:W[a-z]|f[a-z]|m[a-z]|std=|O3|Ofast|g\b|pthread|l[a-z]|isystem)"

CAUSES = [
    Cause(
        "gcc-flags-passed-to-msvc",
        "cl.exe is given options that are spelt for GCC.",
        "Pass those options only to GCC and clang (MSVC's are /O2, /std:c++20, /openmp).",
        handled="translates them",
        signs=(
            Sign(code("D8021"), 95),
            Sign(code("D8000|D8003|D8004|D8016|D8043", _GCC_OPTION), 75),
            Sign(
                code("D9002", r"[-/]std=(?:c|gnu)\+\+(?:17|2)"),
                93,
                when=COMPILE_ERROR
                + r"C\+\+(?:17|20)\s|\bC(?:2429|7525|7555|7582)\b|\bC2039\b.*\b(?:optional"
                r"|variant|string_view)\b",
                unless=r"\s[-/]std:c\+\+",
                counts="hint",
                message="cl.exe ignores GCC's -std= option, and so compiles an older C++ than "
                "torch needs.",
            ),
            Sign(
                code("D9002", _GCC_OPTION),
                25,
                when=r"cl\.exe.{1,3} failed",
                unless=r"^@(?:header|link|library)\s|\bC[123]\d{3}\b",
                counts="hint",
            ),
            Sign(library(r"m|stdc\+\+|gomp|dl"), 70, when=r"\bLNK1\d{3}\b"),
            Sign(code("LNK1146|LNK1117", _GCC_OPTION), 70),
            Sign(
                code("D9002", word("O3|Ofast|fopenmp")),
                65,
                message="cl.exe ignores GCC's -{name}, so the code is slower than intended.",
            ),
        ),
    ),
    Cause(
        "cxx-standard-too-old",
        "The code is compiled as an older C++ standard than torch's headers are written in.",
        "Remove the project's own -std=, /std: or CXX_STANDARD setting, or raise it to C++20,"
        " for nvcc as well.",
        handled="raises the standard to what torch needs",
        signs=(
            Sign(
                r"(?:You need|requires?|needs?) (?:at least )?C\+\+ ?(?:14|17|20) (?:to compile"
                r"|or (?:later|newer|above|higher))",
                92,
                but=r"deprecated|warning",
            ),
            Sign(r"C\+\+(?:14|17|20) or later compatible compiler is required", 92),
            Sign(r"#error.*(?:C\+\+ ?(?:14|17|20)\b|ISO C\+\+ 2011)", 88),
            Sign(code("C2429|C7525|C7555|C7582|C7585|C7595|C7584")),
            Sign(
                COMPILE_ERROR + r"(?:/std:c\+\+(?:17|20|latest)|-std=(?:c|gnu)\+\+(?:1[47z]|2[0a])"
                r"|C\+\+(?:17|20) (?:extension|feature))",
                but=r"[cC]ommand|unrecognized|Error building",
            ),
            Sign(member("std", _NEWER_NAMES), 82, when=TORCH_HEADER + ".*" + COMPILE_ERROR),
            Sign(
                r"only available (?:from|with).*(?:C\+\+(?:14|17|20) onwards)|\bSTL4038\b",
                80,
                when=TORCH_HEADER + ".*" + COMPILE_ERROR,
                counts="hint",
            ),
            Sign(
                TORCH_HEADER + ".*" + COMPILE_ERROR,
                65,
                when=_OLD_STANDARD,
                unless=r"[-/]std[=:](?:c|gnu)\+\+(?:17|2)",
                but="C1083|No such file",
            ),
            Sign(
                TORCH_HEADER
                + ".*"
                + COMPILE_ERROR
                + r"\b(?:concept|requires|consteval|starts_with|ends_with)\b",
                75,
            ),
            Sign(header(_NEWER_HEADERS), 55),
            Sign(member("std", _NEWER_NAMES), 81, when=_OLD_STANDARD),
            Sign(member("std", _NEWER_NAMES), 62),
            Sign(COMPILE_ERROR + r"cannot convert .*torch::enumtype::k\w+.* to \W+int", 75),
            Sign(r"\bstd::\w+_v<", 60, when=TORCH_HEADER + r".*error: expected ", counts="hint"),
        ),
    ),
    Cause(
        "compiler-out-of-memory",
        "The compiler or linker ran out of memory, usually because too many run at once.",
        "Set MAX_JOBS=2 (or -j 2) and build again. If one job still fails, add swap or a "
        "larger page file.",
        tried=Tried(
            r"MAX_JOBS(?:=|\s\()[12]\b|'-j', '[12]'",
            "Few jobs ran already. Add swap or a larger page file, and name a single GPU "
            "architecture in TORCH_CUDA_ARCH_LIST.",
        ),
        signs=(
            Sign(code("C1060|C1076|C3859|C1002|LNK1102"), 95),
            Sign(
                r"(?:[Kk]illed|已杀死|Getötet|Убито|強制終了|Processus arrêté)"
                r".*\b(?:cc1plus|cc1|lto1|cicc)\b|(?:signal|program).*\bcc1plus\b.*[Kk]illed",
                95,
            ),
            Sign("signal terminated program", 70, but="Segmentation|Illegal|Abort|Bus error"),
            Sign(
                r"\b(?:cc1plus|cc1|lto1|cicc|ptxas|ld|nvcc|cudafe\+\+"
                r"|clang\S*)\b.*(?:[Oo]ut of memory|[Mm]emory exhausted|Cannot allocate memory"
                r"|[Mm]emory allocation fail|signal 9\b|: Killed)",
                95,
            ),
            Sign(
                r"virtual memory exhausted|LLVM ERROR: out of memory"
                r"|(?i:catastrophic error): out of memory"
            ),
            Sign(
                r"^Killed$|\d+ Killed\s|\bError 137\b|exit (?:code|status):? (?:137|-9)\b"
                r"|\[code=137\]|SIGKILL",
                80,
                when=r"\bnvcc\b|\b[cg]\+\+\s|Building (?:CXX|CUDA|wheel)|build_ext|\bninja\b"
                r"|FAILED:|\*\*\* \[|CMake Error",
            ),
            Sign(r"Out of memory: Kill\w* process.*(?:cc1plus|cicc|ptxas|ld|clang)"),
            Sign(
                r"paging file is too small|0xC0000017|OutOfMemoryException", 75, when=BUILD_FAILED
            ),
        ),
    ),
    Cause(
        "path-too-long",
        "A path or command in the build is longer than Windows allows (260 characters a path).",
        "Build in a short folder such as C:\\b with TMP and TEMP set to C:\\t, after `git "
        "config --global core.longpaths true`.",
        signs=(
            Sign(
                r"(?i)file ?name (?:or extension is )?too long|\bWinError 206\b|PathTooLong"
                r"|The (?:command|input) line is too long",
                when=WINDOWS + r"|unable to create file|Filename too long|line is too long",
            ),
            Sign(
                in_any_encoding(
                    {
                        "文件名或扩展名太长": "gbk",
                        "拡張子が長すぎ": "cp932",
                        "слишком большую длину": "cp1251 cp866",
                        "Erweiterung ist zu lang": "",
                        "extension trop long": "",
                        "demasiado largo": "",
                        "troppo lung": "",
                        "확장명이 너무": "cp949",
                        "副檔名太長": "big5",
                    }
                )
            ),
            Sign(
                r"(?i)Filename longer than 260|(?:less than|exceeds?|longer than).*\b2(?:48"
                r"|60) char|exceeds the OS max path|Windows Long Path support"
            ),
            Sign(code("C1081|LNK1170")),
            # cl's words for an object file whose name is too long.
            Sign(code("C1083", "Invalid argument"), but=r"\.(?:h|hpp|cuh)\b[^(]*Invalid"),
            Sign(code("C1083", r"\.(?:obj|o)\b.*(?:Invalid argument|No such file)"), 75),
            Sign(r"^@long\spath", 91),
            Sign(r"^@long\spart", 45),
            Sign(r"No such file or directory: '(?:[^'\\]+\\+){8,}[^'\\]{40,}'", 72),
            Sign(
                r"CMAKE_OBJECT_PATH_MAX|maximum full path to an object file",
                60,
                when=BUILD_FAILED,
                counts="hint",
            ),
            Sign(r"Could not open output file", 45, when=WINDOWS),
            Sign(
                r"ninja: (?:error|fatal): (?:mkdir\(.*No such file|.*GetFullPathName)",
                70,
                when=WINDOWS,
            ),
        ),
    ),
]
