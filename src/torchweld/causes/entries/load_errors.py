"""The binary is built and does not load."""

from torchweld.causes.cause import Cause
from torchweld.causes.patterns import (
    DLL_LOAD_FAILED,
    DLL_NOT_FOUND,
    INITIALISATION_FAILED,
    KERNEL_MISSING,
    NO_PROCEDURE,
    NOT_WIN32,
    OP_MISSING,
    OTHER_DLL_REASON,
    PYTHON,
    TORCH_LIBRARY,
    TORCH_NAME,
    TORCH_PYTHON_NAME,
)
from torchweld.causes.signs import Sign, code, unloaded, unresolved

_AUDIT = "torchweld audit FILE"
_TORCH_OWN_DLL = r"(?:Error loading|Could not find module).*torch[\\/]+lib[\\/]+"
# These packages import torch before their binaries, so torch's libraries are already loaded.
_TORCH_IS_LOADED = (
    r"torch[\\/]+_ops\.py|load_library|cpp_extension\.py|Failed to load image Python"
    r"|[\\/](?:torch(?:vision|audio|text|_[a-z_]+)|mmcv|flash_attn\w*|xformers|pytorch3d"
    r"|detectron2|vllm"
    r"|sageattention|nunchaku|kaolin|exllamav\d|apex|deepspeed)[\\/]"
    r"|(?:>>> |^|; )import torch\b(?s:.*)DLL load"
    r"|while importing (?:flash_attn|_C_flashattention)"
)
_CUDA_LIBRARY = (
    r"lib(?:cudart|cublas|cusparse|cusolver|curand|cufft|nvrtc)\w*\.so\.\d.*"
    r"|(?:cudart|cublas|cusparse)64_.*"
)

CAUSES = [
    Cause(
        "built-for-other-torch",
        "The binary was built for another torch release or CUDA flavour than the installed one.",
        "Install the build that was made for this torch and CUDA, or build it from source.",
        handled="finds or builds the one for the installed torch",
        command="torchweld install PACKAGE",
        signs=(
            Sign(unresolved(TORCH_NAME, stage="load"), 70, but=rf"^@load\s(?:{TORCH_PYTHON_NAME})"),
            Sign(
                unresolved(
                    TORCH_PYTHON_NAME
                    + r"|THC?\w|__cudaP\w+CallConfiguration|__cudaRegisterFatBinaryEnd",
                    stage="load",
                ),
                62,
            ),
            Sign(
                r"\.so[\d.]*: undefined reference to .(?:at|c10|torch)::",
                82,
                but=r"lib(?:torch(?:_cpu|_cuda|_python)?|c10\w*)\.so|basic_string|std::string",
            ),
            Sign(unresolved(TORCH_NAME, stage="link"), 40),
            Sign(rf"(?:{DLL_LOAD_FAILED}|OSError|WinError|Failed to load).*(?:{NO_PROCEDURE})", 78),
            Sign(
                r"(?i:(?:entry|input) point|Einsprungpunkt|point d.entr"
                r"|无法定位程序输入点|エントリ ポイント"
                r"|Точка входа|punto de entrada).*@(?:at|c10|torch)@",
                88,
            ),
            Sign(r"(?i)0xc0000139|-1073741511|3221225785", 70),
            Sign(DLL_NOT_FOUND, 55, but=f"{OTHER_DLL_REASON}|{_TORCH_OWN_DLL}"),
            Sign(
                DLL_NOT_FOUND, 68, when=_TORCH_IS_LOADED, but=f"{OTHER_DLL_REASON}|{_TORCH_OWN_DLL}"
            ),
            Sign(
                unloaded(_CUDA_LIBRARY),
                75,
                message="The binary needs {name}, which belongs to another CUDA flavour than "
                "the installed torch's.",
            ),
            Sign(unloaded(r"lib(?:torch_cuda_(?:cu|cpp)|caffe2\w*)\.so.*|libtorch\.so\.1"), 88),
            Sign(unloaded(r"(?:lib)?(?:c10|torch)_cuda\.\w+"), 64),
            Sign(unloaded(r"(?:lib)?(?:c10|torch)_hip\.\w+"), 70),
            Sign(unresolved(r"(?:c10|at)::hip::", stage="load"), 77),
            Sign(r"OSError: Could not load this library", 55),
            Sign(unloaded(r"(?:lib)?(?:c10|torch)_(?:cuda|hip)\.\w+"), 70, when=_TORCH_IS_LOADED),
            Sign(r"operator \w+::\w+ does not exist|Couldn't load custom C\+\+ ops", 82),
            Sign(OP_MISSING, 65, when=PYTHON),
            Sign(OP_MISSING, 40),
            Sign(r"'_OpNamespace' (?:'\w+' )?object has no attribute", 55),
            Sign(r"partially initialized module 'torchvision' has no attribute 'extension'", 70),
            Sign(KERNEL_MISSING + " 'CUDA'", 75, when=PYTHON, but="'aten::"),
            Sign(
                r"(?:were|was) compiled with different CUDA (?:major )?versions"
                r"|xFormers was built for"
            ),
            # A warning, after which none of its kernels runs.
            Sign(r"xFormers can't load C\+\+/CUDA", counts="always"),
            Sign(
                unloaded(r"lib(?:amdhip64|hip\w+|roc\w+|MIOpen|hsa-runtime64)\.so\.\d[\d.]*"),
                80,
                message="The binary needs {name}, which belongs to another ROCm release than "
                "the installed torch's.",
            ),
            Sign(r"libamdhip64\S*: version .hip_[\d.]+' not found|, version hip_\d"),
            Sign(
                r"(?i)(?:built|compiled|builds) (?:for|with|against) (?:a different )?(?:py)?torch"
                r".*(?:but|you have|installed|compatible)|incompatible torch version"
                r"|not (?:built|compiled) (?:for|against) (?:py)?torch",
                80,
            ),
            Sign(r"Not compiled with (?:GPU|CUDA) support", 45, when=PYTHON),
            Sign(r"RuntimeError: No such operator", 66),
            Sign(
                "xFormers was built for|xFormers wasn't buil",
                85,
                when="No operator found for",
                counts="hint",
            ),
            Sign(
                r"Failed to load image Python extension",
                70,
                when=r"torchvision::|image::|custom C\+\+ ops",
                counts="hint",
            ),
        ),
        check=_AUDIT,
    ),
    Cause(
        "torch-libs-not-on-loader-path",
        "The loader does not find torch's libraries.",
        "In Python, `import torch` before the extension. For a program, copy torch\\lib\\*.dll "
        "beside it (Linux: set its rpath or LD_LIBRARY_PATH to torch/lib).",
        signs=(
            Sign(
                unloaded(TORCH_LIBRARY),
                90,
                but=r"_(?:cuda|hip)\.",
                message="The loader does not find {name}, one of torch's libraries.",
            ),
            Sign(unloaded(r"(?:lib)?(?:c10|torch)_(?:cuda|hip)\.\w+"), 67),
            Sign(DLL_NOT_FOUND, 65, but=f"{OTHER_DLL_REASON}|{_TORCH_OWN_DLL}"),
            Sign(r"(?i)0xc0000135|-1073741515|3221225781", 70),
            Sign(unloaded(_CUDA_LIBRARY), 45),
            # Extensions for old torch link none of its libraries, and need it to be imported first.
            Sign(unresolved(TORCH_PYTHON_NAME, stage="load"), 63),
            Sign(unresolved(r"\w+::UndefinedTensorImpl::_singleton", stage="load"), 71),
        ),
        check=_AUDIT,
    ),
    Cause(
        "libomp-dll-missing",
        "fbgemm.dll of torch 2.4.0 needs libomp140.x86_64.dll, which neither torch nor "
        "Windows ships.",
        'Run `pip install "torch>=2.4.1"`. Do not fetch the DLL from a download site.',
        signs=(
            Sign(
                r"(?:WinError 126|Error loading|Could not find module).*fbgemm\.dll",
                92,
                but=r"WinError (?:127|182|193|1114|1455)\b",
            ),
            Sign(r"(?i)libomp140\.x86_64\.dll", 93, when=r"(?i)error|not found|missing|找不到"),
            Sign(rf"WinError 126\b.*{_TORCH_OWN_DLL}(?:shm|torch_cpu|torch_python)\.dll", 56),
        ),
        check=_AUDIT,
    ),
    Cause(
        "vc-runtime-too-old",
        "The msvcp140.dll in the process is older than the one that torch was built for, or "
        "is absent.",
        "Install the latest x64 Visual C++ Redistributable "
        "(https://aka.ms/vc14/vc_redist.x64.exe), and import torch before packages that bring"
        " their own copy, such as PyQt.",
        signs=(
            Sign(r"WinError 1114\b", 88, when=_TORCH_OWN_DLL + r"|c10\.dll|_load_dll_libraries"),
            Sign(r"WinError 1114\b", 70),
            Sign(rf"{DLL_LOAD_FAILED}.*(?:{INITIALISATION_FAILED})", 72),
            Sign(
                r"Visual C\+\+ Redistributable is not installed",
                85,
                when="WinError 126|DLL load failed",
                counts="hint",
            ),
            Sign(unloaded(r"(?:msvcp140|vcruntime140)(?:_\d|_atomic_wait)?\.dll"), 85),
            Sign(
                r"(?i)(?:faulting module|access violation|0xc0000005).*msvcp140\.dll"
                r"|msvcp140(?:\.dll)?!.*(?:mtx_do_lock|_Mtx_lock)",
                85,
            ),
            Sign(
                rf"{_TORCH_OWN_DLL}(?:c10|asmjit|shm|torch\w*)\.dll",
                55,
                but=r"WinError (?:127|182|1455)\b",
            ),
            Sign(DLL_NOT_FOUND, 70, when=r"from torch\._C import \*", but=OTHER_DLL_REASON),
            Sign(r"(?i)0xc0000142", 50),
            Sign(DLL_NOT_FOUND, 35, but=OTHER_DLL_REASON),
            Sign("Windows fatal exception: access violation", 70, when="_load_dll_libraries"),
        ),
        check=_AUDIT,
    ),
    Cause(
        "wrong-binary-format",
        "The file is not a binary for this platform: it is 32-bit, for another system, or damaged.",
        "Reinstall the package's 64-bit build for this system, with a 64-bit Python. "
        "`torchweld audit FILE` says what the file is.",
        signs=(
            Sign(
                rf"WinError 193\b|{DLL_LOAD_FAILED}.*(?:{NOT_WIN32})"
                r"|not a valid Win32 application|(?i:0xc000007b|0xc000012f|-1073741701)"
            ),
            Sign(
                r"invalid ELF header|wrong ELF class|\.so[\d.]*: file too short"
                r"|is an incompatible architecture"
                r"|(?:error|LoadLibrary).*\b193\b.*\.dll|load \w+ \d\d-bit \.dll on"
            ),
            Sign(code("LNK1107|LNK1136"), 60),
        ),
        check=_AUDIT,
    ),
    Cause(
        "duplicate-openmp-runtime",
        "Two OpenMP runtimes are in one process.",
        "Keep one: install torch, numpy and MKL all from pip or all from conda. "
        "KMP_DUPLICATE_LIB_OK only hides the clash.",
        signs=(
            Sign(
                r"OMP: Error #15\b|Initializing lib\w*omp.*already initiali[sz]ed"
                r"|multiple copies of the OpenMP runtime",
                95,
            ),
            Sign(
                r"Found Intel OpenMP.*LLVM OpenMP"
                r"|MKL_THREADING_LAYER=INTEL is incompatible with libgomp",
                80,
            ),
            # "Cannot run %1": torch got another libiomp5md.dll, which lacks an export.
            Sign(rf"WinError 182\b.*{_TORCH_OWN_DLL}|{DLL_LOAD_FAILED}.*%1", 55, but="Win32"),
        ),
        check=_AUDIT,
    ),
    Cause(
        "libstdcxx-too-old",
        "The libstdc++ that is loaded is older than the one that the binary was built against.",
        "Update it (in conda: `conda install -c conda-forge libstdcxx-ng`), or rebuild with "
        "the older GCC.",
        signs=(
            Sign(
                r"(?:GLIBCXX|CXXABI)_\d[\d.]*\W+ (?:not (?:found|defined)|[^\x00-\x7f])"
                r"|libstdc\+\+\.so\.6: .*(?:GLIBCXX|CXXABI)_\d",
                95,
                but=r"undefined reference",
            ),
            Sign(unresolved(having=r"@+(?:GLIBCXX|CXXABI)_\d"), 88),
            Sign(
                unresolved(r"std::|__cxa_call_terminate|(?:vtable|VTT) for std::", stage="load"), 75
            ),
        ),
        check=_AUDIT,
    ),
]
