"""The objects compile and do not link."""

from torchweld.causes.cause import Cause
from torchweld.causes.patterns import (
    COMPILE_ERROR,
    NEW_STRING,
    OLD_STRING,
    PYTHON,
    TORCH_NAME,
    TORCH_PYTHON_NAME,
    WINDOWS,
)
from torchweld.causes.signs import Sign, code, library, unresolved

_AUDIT = "torchweld audit FILE"
_ANY_STRING = f"{OLD_STRING}|{NEW_STRING}"
_KNOWN_OWNER = (
    rf"^@link\s(?:{TORCH_NAME}|{TORCH_PYTHON_NAME}|std::|cv::|pybind11::|google::|operator)"
)
_MICROSOFT_CXX = r"__cdecl|@@"
_DEBUG_PROGRAM = (
    r"(?i)[\\/\s>]Debug[\\/>\s.]+[\w.-]+\.exe|Configuration: Debug|--config Debug"
    r"|(?:ucrtbased|msvcp140d|vcruntime140d)\.dll"
)
_GARBLED = (
    r"Unrecognized data format|open file failed|(?i:access violation|0xC0000005)|bad.alloc"
    r"|length_error|string too long|vector(?:<T>)? too long|Debug Assertion Failed"
    r"|C\+\+ exception|(?i:0xe06d7363)"
    r"|HEAP CORRUPTION|abort\(\) has been called|Invalid device string|PytorchStreamReader failed"
)

CAUSES = [
    Cause(
        "torch-python-not-linked",
        "The code passes tensors to or from Python, which needs torch_python, and that "
        "library is not linked.",
        "Add torch_python.lib (Linux: -ltorch_python) from torch's lib folder to the link.",
        handled="links it when the code needs it",
        signs=(
            Sign(unresolved(TORCH_PYTHON_NAME, stage="link"), 88),
            Sign(unresolved(TORCH_PYTHON_NAME, stage="load"), 75),
            Sign(library("torch_python"), 75),
        ),
        check=_AUDIT,
    ),
    Cause(
        "torch-libs-not-linked",
        "Torch's own libraries are not linked, or their folder is not on the linker's search path.",
        "Link c10, torch_cpu and torch (for CUDA, c10_cuda and torch_cuda too) from torch's "
        "lib folder. In CMake: `target_link_libraries(app ${TORCH_LIBRARIES})`.",
        handled="links them",
        signs=(
            Sign(library(r"c10|torch|torch_cpu|caffe2|ATen"), 88),
            Sign(library(r"(?:c10|torch)_cuda|torch_python"), 55),
            Sign(
                r"\bld(?:\.\w+)?: (?:error: )?cannot (?:find|open) (?P<name>torch\w*|c10\w*): ",
                message="The linker was given the bare word {name}, as when CMake gets two lists "
                "of libraries in one pair of quotes.",
                fix="Take those quotes out of `target_link_libraries`.",
            ),
            Sign(
                unresolved(TORCH_NAME, stage="link"),
                80,
                but=rf"^@link\s(?:{TORCH_PYTHON_NAME})|{_ANY_STRING}",
            ),
            Sign(
                unresolved(TORCH_NAME, stage="link"),
                80,
                when=r"\bLNK20|lld-link",
                but=rf"^@link\s(?:{TORCH_PYTHON_NAME})",
            ),
            Sign(unresolved(TORCH_NAME, stage="link"), 55, but=rf"^@link\s(?:{TORCH_PYTHON_NAME})"),
            # The new ABI marks every name that depends on it, so this one would be found in both.
            Sign(
                unresolved(TORCH_NAME, stage="link"),
                85,
                when=unresolved(TORCH_NAME, NEW_STRING, "link"),
                but=rf"^@link\s(?:{TORCH_PYTHON_NAME})|{_ANY_STRING}",
            ),
            # All code that uses torch needs these, and their names are the same in both ABIs.
            Sign(
                unresolved(
                    r"at::_ops::|c10::AutogradMetaInterface"
                    r"|c10::(?:UndefinedTensorImpl::_singleton|detail::torch(?:Check"
                    r"|InternalAssert)Fail|Error::|TensorImpl::)",
                    stage="link",
                ),
                91,
                but=_ANY_STRING,
            ),
            Sign(unresolved(r"TH(?:C|Float|Double|Long|Int)[^P]", "__imp_", "link"), 80),
            Sign(r"lib(?:c10|torch\w*)\.so.*DSO missing from command line", 95),
            Sign(unresolved(TORCH_NAME, stage="load"), 35),
            Sign(
                r"\b(?:torch|c10)\w*-NOTFOUND\b",
                75,
                when=r"LNK1\d{3}|No rule to make|needed by|cannot find",
            ),
        ),
        check=_AUDIT,
    ),
    Cause(
        "dllexport-missing",
        "A DLL does not export its functions: they have no export macro, or the macro says "
        "dllimport while the DLL itself is built.",
        "Mark its functions __declspec(dllexport) while the DLL is built (CMake defines "
        "<target>_EXPORTS then).",
        handled="exports without macros",
        signs=(
            Sign(code("C2491"), 95),
            Sign(
                COMPILE_ERROR
                + r"(?:dllimport cannot be applied|definition.*(?:marked|of) .?dllimport)"
            ),
            Sign(code("C4273"), 55, when=r"\bLNK20(?:01|19)\b", counts="hint"),
            Sign(
                unresolved(having=r"__imp_\?|dllimport.*(?:__cdecl|::)", stage="link"),
                78,
                but=_KNOWN_OWNER,
            ),
            Sign(
                unresolved(r"\w+::", _MICROSOFT_CXX, "link"),
                55,
                when=r"\.exe\b.*LNK1120|LNK1120.*\.exe\b|(?i:/out:)\S+\.exe",
                but=_KNOWN_OWNER + r"|public:|private:|protected:",
            ),
            Sign(
                unresolved(having=_MICROSOFT_CXX, stage="link"),
                65,
                when=r"-> .*\.dll\b|Linking \w+ shared library",
                but=_KNOWN_OWNER,
            ),
            Sign(
                unresolved(r"vision::|scatter_|segment_|\w+::cuda_version", stage="link"),
                70,
                when=WINDOWS,
                unless=r"\.pyd\b",
            ),
            Sign(
                unresolved(having=_MICROSOFT_CXX, stage="link"),
                35,
                when="LNK20",
                but=_KNOWN_OWNER,
                unless=r"\.pyd\b",
            ),
            Sign(
                library(r"[\w.-]+"),
                80,
                when=r"(?i)(?:-> .*|shared library .*|/out:\S*)\b{name}\.dll\b",
                message="{name}.dll exports nothing, so the linker wrote no {name}.lib for it.",
            ),
            Sign(r"AttributeError: function '\w+' not found", 70),
            # A DLL without exports gets no import library.
            Sign(
                code(
                    "LNK1104|LNK1181",
                    r"[^\\\w](?:\.\.\\)*(?:\w+\\)?(?:Release|Debug|RelWithDebInfo)\\[\w.-]+\.lib",
                ),
                60,
            ),
            Sign(
                code("C4273"),
                45,
                when=r"cl\.exe.{1,3} failed",
                unless=r"\bC[123]\d{3}\b",
                counts="hint",
            ),
        ),
        check=_AUDIT,
    ),
    Cause(
        "pyinit-missing",
        "A library is built or imported as a Python module and has no PyInit_ function of "
        "that name.",
        "Name the module with PYBIND11_MODULE(TORCH_EXTENSION_NAME, m). Load a library that "
        "only registers ops with torch.ops.load_library, not import.",
        handled="adds the function",
        signs=(
            Sign(unresolved(r"_?PyInit_"), 95),
            Sign(r"dynamic module does not define (?:module export|init) function", 95),
            Sign(r"[Cc]annot export PyInit_"),
        ),
        check=_AUDIT,
    ),
    Cause(
        "msvc-runtime-mix",
        "Binaries that use different C runtimes (Debug and Release, or /MT and /MD) are mixed.",
        "Build everything as Release with /MD (`cmake --build . --config Release`). A Debug "
        "program needs the Debug LibTorch.",
        signs=(
            Sign(
                r"(?:\bLNK2038\b|(?i:failifmismatch)).*(?:RuntimeLibrary|_ITERATOR_DEBUG_LEVEL)", 96
            ),
            Sign(code("LNK2005", r"(?i:\b(?:libcp?mtd?|msvcp?rtd?|libucrtd?)\.lib)"), 88),
            Sign(code("LNK4098"), 45, when=r"\bLNK(?:2005|1169)\b", counts="hint"),
            Sign(
                unresolved(
                    r"_*(?:CrtDbgReport|(?:calloc|malloc|free)_dbg|invalid_parameter\s"
                    r"|Py_(?:NegativeRefcount|RefTotal|INCREF_IncRefTotal|DECREF_DecRefTotal))",
                    stage="link",
                ),
                88,
            ),
            Sign(library(r"python\d+t?_d"), 65),
            Sign(r"^@unloaded\s(?i:ucrtbased|(?:msvcp|vcruntime)140(?:_1)?d)\.dll", 80),
            Sign(
                _GARBLED,
                75,
                when=_DEBUG_PROGRAM,
                message="A Debug program fails as it does when it is given the Release LibTorch.",
            ),
            Sign(r"Invalid device string: '(?:'|.*[^\x20-\x7e])", 70, when=WINDOWS),
            Sign(r"_CrtIsValidHeapPointer|__acrt_first_block|is_block_type_valid", 75),
            Sign(r"(?i)Windows Error 0xe06d7363|WinError -529697949", 55),
            Sign(code("D8016", r"/M[DT].*/M[DT]"), 80),
            Sign(
                r"(?:vector(?:<T>)?|string) too long|Unrecognized data format",
                55,
                when=r"<T>|\.(?:exe|dll)\b",
            ),
            Sign(
                r"(?i)access violation|0xC0000005",
                45,
                when=r"(?i)(?:torch\w*|c10)\.dll|libtorch",
                unless=PYTHON + "|nvcc",
            ),
        ),
        check=_AUDIT,
    ),
    Cause(
        "cxx11-abi-mismatch",
        "The binaries disagree on _GLIBCXX_USE_CXX11_ABI, so each has another std::string.",
        'Build every part with the value that `python -c "import torch; '
        'print(int(torch.compiled_with_cxx11_abi()))"` prints, or install the wheel or '
        "LibTorch with the matching ABI.",
        signs=(
            Sign(unresolved(TORCH_NAME, _ANY_STRING, "load"), 76),
            Sign(unresolved(TORCH_NAME, _ANY_STRING, "link"), 81, unless=r"\bLNK\d|lld-link"),
            Sign(unresolved(r"\w+::", OLD_STRING), 65, unless=r"\bLNK\d|lld-link", but=NEW_STRING),
            Sign(
                unresolved(
                    r"(?:cv|google|YAML|boost|absl|gflags|fL\w|testing|Json|pcl|ros|tensorflow"
                    r"|sentencepiece|re2|grpc|spdlog|fmt|DBoW\d|g2o|pangolin)::",
                    NEW_STRING,
                ),
                65,
            ),
            Sign(unresolved(having=_ANY_STRING), 35, unless=r"\bLNK\d|lld-link"),
            # These return a string, which the old ABI leaves out of the name.
            Sign(
                unresolved(
                    r"google::base::CheckOpMessageBuilder::NewString"
                    r"|google::protobuf::.*(?:empty_string|String\()"
                ),
                65,
            ),
        ),
        check=_AUDIT,
    ),
    Cause(
        "conda-linker-unfit",
        "conda's own linker, in compiler_compat, does not fit this system's compiler or C library.",
        "Run `mv $CONDA_PREFIX/compiler_compat/ld $CONDA_PREFIX/compiler_compat/ld.old`, so that "
        "the system's linker is used.",
        signs=(
            Sign(
                r"compiler_compat/ld: .*(?:cannot find /(?:usr/)?lib\S*/lib(?:c|m|pthread)[._]"
                r"|unable to initialize decompress|unknown type \[0x13\]|@GLIBC_PRIVATE)",
                85,
            ),
        ),
    ),
    Cause(
        "msvc-link-size-limit",
        "A library or object is larger than Microsoft's file formats allow (65,535 exports, 4 GB).",
        "Build Release without embedded debug information, for fewer GPU architectures; "
        "export only the public functions, or split the library.",
        signs=(
            Sign(code("LNK1189|LNK1248|LNK1140"), 96),
            Sign(code("LNK1318", "LIMIT"), 85),
            Sign(r"too many exported symbols|export ordinal too large", 85),
            Sign(code("C1128"), 85, fix="Compile with /bigobj."),
        ),
    ),
]
