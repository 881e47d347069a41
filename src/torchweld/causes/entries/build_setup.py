"""Something that the build needs is not where it looks."""

from torchweld.causes.cause import Cause
from torchweld.causes.patterns import BUILD_FAILED, WINDOWS
from torchweld.causes.signs import Sign, Tried, header, library, module, program, unresolved

_NO_TORCH = r"No module named '?torch(?:'|$|\.utils)"
_ISOLATED = (
    r"pip-build-env|builds-v\d|build-env-|get_requires_for_build|Getting requirements to build"
    r"|to build editable|build.isolation|build backend|build_meta|pyproject_hooks|pep517"
    r"|PEP 517|build-system"
)
_POSIX_HEADERS = (
    r"(?:unistd|pthread|dlfcn|sched|semaphore|termios|syslog|poll|netdb|dirent|strings|alloca"
    r"|getopt|x86intrin|cpuid)\.h"
    r"|(?:netinet|arpa)/.*|sys/(?:mman|time|socket|ioctl|wait|resource|syscall|epoll|file|un|uio"
    r"|sysinfo|param|shm|ipc)\.h"
)
# On Linux, these are merely not installed.
_LINUX_HEADERS = r"(?:libaio|numa|nccl|cufile|liburing|execinfo)\.h|(?:linux|infiniband|asm)/.*"
_VENDORED_HEADERS = (
    r"json/json\.hpp|(?:glm|cutlass|cute|fmt|pcg32|tinylogger|nlohmann|dlpack|flashinfer|ck"
    r"|ck_tile|spdlog"
    r"|cudnn_frontend|parallel_hashmap|sputnik|stb_image|pybind11_json)[/.].*"
    r"|(?:.*/)?(?:third_?party|3rdparty|extern(?:al)?|submodules|deps|vendor)/.*"
)
_VENDOR_FOLDER = (
    r"[\\/\s\"'](?i:third[_-]?party|3rd_?party|extern(?:al)?s?|submodules?|deps"
    r"|dependencies|vendor)[\\/]"
)
_OFF = r"(?:OFF|0|False|FALSE)\b"
_ON = r"""(?::BOOL)? = ["']?(?:1|ON|on|True|TRUE|YES)\b"""
_KEPT = r"USE_{name} :\s+(?:ON|1)\b"
_DROPPED = "USE_{name} was asked for, and the build is configured without it."

CAUSES = [
    Cause(
        "build-isolation-hides-torch",
        "The build script imports torch, and runs in an isolated environment that has none.",
        "Install torch first, then run `pip install --no-build-isolation PACKAGE`. uv takes the "
        "same option.",
        handled="builds against the environment's torch",
        signs=(
            Sign(_NO_TORCH, 92, when=_ISOLATED),
            Sign(
                _NO_TORCH,
                70,
                when=r"egg_info|Building wheel|Preparing metadata|pip-(?:install|req-build)",
            ),
            Sign(
                r"(?i)(?:torch (?:is )?(?:required|not installed|not found)"
                r"|torch (?:must|needs to) be installed|Error: \w+ requires (?:py)?torch"
                r"|(?:unable to|could not|cannot) import (?:py)?torch"
                r"|install (?:py)?torch (?:first|before)|without torch installed)",
                80,
                when=_ISOLATED,
                but=r"(?i)warning",
            ),
            Sign(r"Unable to pre-compile ops without torch"),
        ),
    ),
    Cause(
        "ninja-not-found",
        "The build needs ninja, which is not on PATH.",
        "Run `pip install ninja` and activate the environment, so that its scripts folder is "
        "on PATH.",
        handled="needs no ninja on PATH",
        signs=(
            Sign(r"Ninja is required to load C\+\+ extension", 95),
            Sign(program("ninja")),
            Sign(
                r"(?:Error|Exception): .*\b(?i:ninja)\s.*(?:not|n't).*(?:install|found|avail)", 80
            ),
            Sign(
                r'unable to find a build program corresponding to "Ninja"'
                r"|ninja(?:\.exe)?',? '--version'"
            ),
            Sign(
                r"WinError 2\b",
                80,
                when=r"in (?:verify_ninja_availability|is_ninja_available|_run_ninja_build)",
                but="compiler version",
            ),
        ),
    ),
    Cause(
        "python-dev-files-missing",
        "Python's headers (Python.h) or import library (python3X.lib) are not where the build"
        " looks.",
        "Linux: install python3-dev for this Python. Windows: copy `include` and `libs` from "
        "a full install of the same version into the embedded Python or the environment.",
        signs=(
            Sign(header(r"(?:.*/)?(?:Python|pyconfig|patchlevel|frameobject)\.h"), 92),
            Sign(
                r"-I/usr/include/(?P<name>python3\.\d+)",
                93,
                when=r"^@header\sPython\.h",
                counts="hint",
                fix="Run `apt install {name}-dev` (Fedora: `dnf install {name}-devel`).",
            ),
            Sign(library(r"python\d[\d.]*[mt]?"), 92),
            Sign(library(r"python\d+t?_d"), 60),
            Sign(
                r"Could NOT find Python\w* \(missing:.*(?:INCLUDE_DIR|LIBRAR"
                r"|Development)"
            ),
            Sign(
                unresolved(r"_?Py[A-Z_][a-z]\w*", stage="link"),
                60,
                but=r"PyInit_|_Py_(?:NegativeRefcount|RefTotal)",
            ),
            # Triton hides what the compiler said of its own small module.
            Sign(r"CalledProcessError: Command .*(?:cuda_utils|__triton_launcher)", 45),
            Sign(r"library 'python\d+' not found"),
            Sign(
                r"Failed to find Python libs|python_embeded.*tcc\.exe",
                60,
                when="returned non-zero exit",
                counts="hint",
            ),
        ),
    ),
    Cause(
        "linux-only-dependency",
        "The project needs a library or header that exists only on Linux.",
        "Switch off the part that needs it (DeepSpeed: `set DS_BUILD_AIO=0`), or build inside WSL.",
        signs=(
            Sign(library(r"aio|cufile|rt|pthread|numa|uring|nccl|ibverbs"), 85, when=r"\.lib\b"),
            Sign(library("dl|m"), 60, when=r"\.lib\b"),
            Sign(header(_LINUX_HEADERS), 88, when=WINDOWS + r"|\bC1083\b"),
            Sign(
                header(_POSIX_HEADERS),
                88,
                unless=r"^\s*/\S+: fatal error|linux.(?:x86|aarch)",
                message="The source includes <{name}>, which Windows does not have.",
                fix="Guard the include and its uses with `#ifndef _WIN32`, switch off the part "
                "that needs it, or build inside WSL.",
            ),
            Sign(
                r"Unable to (?:pre-?compile|JIT load the) (?:async_io|gds|sparse_attn)"
                r"|(?:async_io|gds) op .*not compatible",
                when=WINDOWS,
            ),
            Sign(
                module("triton"),
                70,
                when=WINDOWS,
                fix="Run `pip install triton-windows`, or switch off the part that needs Triton.",
            ),
            Sign(r"No module named '(?:fcntl|resource|pwd|grp|termios)'", 80),
            Sign(
                r"(?i)(?:only (?:supports?|supported on|available (?:on|for)|works on) Linux"
                r"|not supported on Windows|Windows is not supported)",
                60,
                when=BUILD_FAILED,
                but=r"(?i)warn|redirects",
            ),
            Sign(
                r"No matching distribution found for (?:triton|nvidia-nccl|uvloop)"
                r"|Error: .*have NCCL built in",
                80,
                when=WINDOWS,
            ),
        ),
    ),
    Cause(
        "submodules-missing",
        "Files that come from a git submodule are not in the checkout.",
        "Run `git submodule update --init --recursive`. A downloaded ZIP has no submodules: "
        "clone instead.",
        tried=Tried(
            r"^\S*[$>#]\s*git (?:submodule update|clone --recurs)",
            "The submodules were asked for and did not arrive. Run `git submodule sync` and `git "
            "submodule update --init --recursive --force`, and read what they print.",
        ),
        signs=(
            Sign(
                r"git submodule (?:update|init)"
                r"|(?i:submodules?\b.*(?:not (?:been )?(?:initiali[sz]ed|checked out|found)"
                r"|missing|empty))",
                80,
                when=r"Error\b|error\b|Did you run",
                but=r"^(?:\$|>|\+|RUN|Run|Running command|\S+[$>#])\s*git|^git\s|&&",
            ),
            Sign(
                r"does not contain a CMakeLists\.txt", 85, but=r"source directory.*does not appear"
            ),
            Sign(r"add_subdirectory given source.*not an existing directory", 75),
            Sign(r"Could not find any of CMakeLists\.txt, Makefile, setup\.py"),
            Sign(header(_VENDORED_HEADERS), 75),
            Sign(header(r"(?:Eigen|eigen3|pybind11|cub)/.*"), 65, when=_VENDOR_FOLDER),
            Sign(
                r"(?:No such file or directory|Cannot find source file|could not find (?:load"
                r"|requested) file|ninja: error|No rule to make target"
                rf"|\bC1083\b).*{_VENDOR_FOLDER}",
                70,
                but=r"\.(?:lib|a|so)\b|C1083.*\.obj\b",
            ),
            Sign(
                rf"{_VENDOR_FOLDER}[^\s:]*(?:: No such file|.*(?:is not installable"
                r"|does not appear to be a Python project))",
                70,
                but=r"\.o(?:bj)?: No such",
            ),
            Sign(r"Error:.*(?:cutlass|composable_kernel|third_party)\S* is missing", 85),
            Sign(header("pybind11/.*"), 45),
        ),
    ),
    Cause(
        "cmake-torch-not-found",
        "CMake's find_package(Torch) does not find TorchConfig.cmake.",
        "Configure with -DCMAKE_PREFIX_PATH set to the absolute path of LibTorch, or to what "
        '`python -c "import torch; print(torch.utils.cmake_prefix_path)"` prints.',
        handled="tells CMake where torch is",
        signs=(
            Sign(
                r"(?:provided by|providing|for package) (?:\x22|“)(?:Find)?(?:Torch|Caffe2|torch"
                r"|LibTorch)(?:\.cmake)?(?:\x22|”)",
                92,
            ),
            Sign(
                r'Could NOT find Torch\b|Torch_DIR-NOTFOUND|^TorchConfig\.cmake$|"FindTorch\.cmake"'
                r"|not find.*TorchConfig\.cmake",
                80,
                when="CMake Error|Configuring incomplete",
                counts="hint",
            ),
        ),
    ),
    Cause(
        "stale-jit-lock",
        "A build that was killed left its lock file, and cpp_extension.load waits for it for ever.",
        "When no build is running, delete the file `lock` in the extension's folder under "
        "~/.cache/torch_extensions (or TORCH_EXTENSIONS_DIR). `torchweld.load` leaves none "
        "behind.",
        signs=(
            Sign(
                r"file_baton\.py.*\bwait\b|\bbaton\.wait\(\)|\bwait \(.*file_baton\.py"
                r"|FileBaton\.wait",
                92,
            ),
            Sign(
                r"(?i)(?:waiting|waited).*lock.*torch_extensions|torch_extensions\S*[\\/]lock\b",
                75,
                but="No such file",
            ),
            Sign("Waited on lock file", 75, unless="Loading extension module", counts="always"),
            Sign(r"^@last\sUsing \S.* as PyTorch extensions root", 60),
            Sign(r"(?i)(?:leftover|stale) lock", 80, when="torch_extensions|cpp_extension"),
            Sign(
                r"^KeyboardInterrupt|^Timeout \(",
                60,
                when=r"_jit_compile|extensions?\W.*\block\b",
                unless="_run_ninja_build",
            ),
        ),
    ),
    Cause(
        "feature-dropped",
        "A feature that was asked for, such as cuDNN, is left out of the PyTorch build.",
        "Install the library or say where it is (cuDNN: CUDNN_ROOT), delete "
        "build/CMakeCache.txt and configure again.",
        signs=(
            Sign(
                rf"\bUSE_(?P<name>[A-Z0-9_]+) :\s+{_OFF}",
                when="USE_{name}" + _ON,
                unless=_KEPT,
                counts="always",
                message=_DROPPED,
            ),
            Sign(
                r"Cannot find (?P<name>cuDNN|cuSPARSELt|cuDSS"
                r"|NCCL) library\. Turning the option off",
                when="(?i)USE_{name}" + _ON,
                counts="always",
                message="{name} was asked for and is not found, so the build goes on without it.",
            ),
            Sign(
                r"Not compiling with (?P<name>\w+)\. Suppress this warning",
                when="(?i)USE_{name}" + _ON,
                unless=_KEPT,
                counts="always",
                message=_DROPPED,
            ),
            Sign(
                r"Cannot find (?P<name>cuDNN|cuSPARSELt|cuDSS) library\. Turning the option off",
                message="{name} is not found, so the build goes on without it.",
                when=r"USE_CUDA :\s+(?:ON|1)|Building (?:wheel )?torch",
            ),
            Sign(
                r"Could NOT find (?P<name>CUDNN|MKL|NCCL|MPI|MAGMA)\b",
                when="USE_{name}" + _ON,
                unless=_KEPT,
                counts="always",
                message=_DROPPED,
            ),
            Sign(
                r"PyTorch was compiled without (?P<name>\w+) support",
                70,
                message="This torch was built without {name}.",
            ),
        ),
    ),
]
