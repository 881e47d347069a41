"""Which cause a log gets. A new cause needs a project in tests/packages, or a line in SAMPLES."""

import pytest
from broken_packages import RECIPES, captured

from torchweld.causes.catalogue import catalogue
from torchweld.diagnose.explain import explain_file, explain_text
from torchweld.diagnose.explain.matcher import search

PYTHON = 'Traceback (most recent call last):\n  File "C:\\app\\run.py", line 1, in <module>\n'
CL_FAILED = "\nerror: command 'C:\\\\VC\\\\cl.exe' failed with exit code 2"
MISSING = "a.obj : error LNK2019: unresolved external symbol "
UNDEFINED = "/usr/bin/ld: a.cpp:(.text+0x1): undefined reference to "

# Wordings that the tools of tests/packages cannot give here: other languages, systems and releases.
SAMPLES = [
    ("msvc-not-installed", "error: Microsoft Visual C++ 14.0 or greater is required."),
    ("msvc-env-not-activated", "nvcc fatal   : Cannot find compiler 'cl.exe' in PATH"),
    ("msvc-env-not-activated", "LINK : fatal error LNK1104: impossible d'ouvrir 'kernel32.lib'"),
    ("distutils-use-sdk-unset", PYTHON + "UserWarning: ... but DISTUTILS_USE_SDK is not set."),
    ("x86-toolchain", MISSING + '"public: __thiscall at::Tensor::~Tensor(void)"'),
    ("x86-toolchain", 'vcruntime.h(9): error: invalid redeclaration of type name "size_t"'),
    ("mingw-toolchain", "a.o:a.cpp:(.text+0x1): undefined reference to `__imp__ZN3c104WarnEv'"),
    ("mingw-toolchain", "g++.exe: error: /EHsc: No such file or directory"),
    ("msvc-too-new-for-cuda", 'yvals_core.h(9): error: static assertion "error STL1002: ..."'),
    ("cuda-version-mismatch", "RuntimeError:\nThe detected CUDA version (13.0) mismatches the"),
    ("cuda-toolkit-not-found", PYTHON + "OSError: CUDA_HOME environment variable is not set."),
    ("cpu-only-torch", "torch 2.8.0+cpu\nOSError: CUDA_HOME environment variable is not set."),
    ("nvtx-not-found", "CMake Error at cuda.cmake:7 (message):\n  Failed to find\n  nvToolsExt"),
    ("path-too-long", "a.cpp : fatal error C1083: 无法打开编译器生成的文件: “”: Invalid argument"),
    ("path-too-long", "LINK : fatal error LNK1104: cannot open file 'C:\\" + "dir\\" * 70 + "a'"),
    ("compiler-out-of-memory", "c++: fatal error: Killed signal terminated program cc1plus"),
    ("cxx-standard-too-old", 'C:\\c10\\a.h(2): error C2039: "optional": 不是 "std" 的成员'),
    ("python-dev-files-missing", "a.h(1): fatal error C1083: 無法開啟: 'Python.h': No such file"),
    ("python-dev-files-missing", "a.h(1): fatal error C1083: Не удается: Python.h: No such file"),
    ("python-dev-files-missing", "a.h:1:10: 致命错误：Python.h：没有那个文件或目录"),
    ("python-dev-files-missing", MISSING + "__imp__Py_NoneStruct\n" + MISSING + "PyDict_New"),
    ("pyinit-missing", "LINK : error LNK2001: símbolo externo PyInit__C sin resolver"),
    (
        "torch-python-not-linked",
        "a.obj : error LNK2001: 外部シンボル __imp_THPVariableClass は未解決",
    ),
    ("long-vs-int64", "lld-link: error: undefined symbol: long * at::TensorBase::item<long>()"),
    ("dllexport-missing", "  k.vcxproj -> C:\\b\\k.dll\nLINK : fatal error LNK1181: open 'k.lib'"),
    ("built-for-other-torch", PYTHON + "ImportError: DLL load failed: 找不到指定的程序。"),
    ("built-for-other-torch", PYTHON + "RuntimeError: operator vision::nms does not exist"),
    ("torch-libs-not-on-loader-path", PYTHON + "ImportError: DLL load failed: 找不到指定的模块。"),
    ("libomp-dll-missing", 'OSError: [WinError 126] Error loading "C:\\torch\\lib\\fbgemm.dll"'),
    ("vc-runtime-too-old", 'OSError: [WinError 1114] Error loading "C:\\torch\\lib\\c10.dll"'),
    ("wrong-binary-format", "ImportError: DLL load failed: %1 ist keine zulässige Win32-Anwendung"),
    ("duplicate-openmp-runtime", "OMP: Error #15: Initializing libomp.dll, but found another"),
    ("static-needs-whole-archive", 'Unknown builtin op: aten::add.\n  File "code/m.py", line 3'),
    ("linux-only-dependency", "LINK : fatal error LNK1181: open 'aio.lib'" + CL_FAILED),
    ("linux-only-dependency", "io.cpp:1:10: fatal error: 'unistd.h' file not found"),
    (
        "x86-toolchain",
        "CMake Error at a.cmake:1 (message):\n  cl is not able to compile a simple test program.\n"
        "    Change Dir: C:/b\n    k.lib : fatal error LNK1112: 'x64' conflicts with 'x86'",
    ),
    ("x86-toolchain", "a.h(4): error C3861: '_subborrow_u64': identifier not found"),
    (
        "x86-toolchain",
        "-- Check for working CXX compiler: C:/VC/bin/Hostx64/x86/cl.exe\n"
        "-- Could NOT find CUDA (missing: CUDA_CUDART_LIBRARY)\nCMake Error: no CUDA",
    ),
    ("mingw-toolchain", "/bin/i-mingw32-g++ /bigobj -c a.cpp\ng++: fatal error: two inputs"),
    ("mingw-toolchain", "/t/c10/a.h:3:1: error: 'f' has a dllimport attribute"),
    ("msvc-too-new-for-cuda", "nvcc a.cu\nC:/MSVC/14.13.1/include/tuple(3): error : no"),
    ("msvc-env-not-activated", "cl : 无法将“cl”项识别为 cmdlet"),
    ("distutils-use-sdk-unset", "OSError: git\nUserWarning: DISTUTILS_USE_SDK is not set"),
    ("ninja-not-found", 'Der Befehl "ninja" ist entweder falsch geschrieben oder'),
    ("ninja-not-found", "RuntimeError: no kernels, as ninja isn't installed"),
    ("ninja-not-found", "Fused attention: Ninja is required to load C++ extensions"),
    ("gcc-too-new-for-cuda", "nvcc a.cu\n/usr/include/c++/15/tuple:4:6: error: bad pack"),
    ("cuda-version-mismatch", "setup.py\nValueError: have nvcc 13.0; torch wants CUDA 12.6"),
    ("cuda-toolkit-not-found", "NameError: name 'bare_metal_version' is not defined"),
    ("cpu-only-torch", "setup.py: torch 2.8.0+cpu\nRuntimeError: CUDA is unavailable"),
    (
        "no-gpu-visible-at-build",
        "No CUDA runtime is found, using CUDA_HOME='/cuda'\nRuntimeError: CUDA is unavailable",
    ),
    ("no-gpu-visible-at-build", "setup.py\n  torch.cuda.get_device_name()\nRuntimeError: stub"),
    ("nvtx-not-found", "/usr/bin/ld: cannot find -lCUDA::nvToolsExt"),
    ("path-too-long", "error: could not create 'b': Nome del file o estensione troppo lunga"),
    ("compiler-out-of-memory", "c++: fout: Gedood signal terminated program cc1plus"),
    ("cxx-standard-too-old", '/t/c10/a.h(2): error: namespace "std" has no member "byte"'),
    ("cxx-standard-too-old", 'C:\\c10\\a.h(2): error C2039: variant: не является членом "std"'),
    ("removed-torch-api", "a.cpp:1:2: error: ‘torch::linalg’ has not been declared"),
    ("removed-torch-api", "a.cpp:1:2: error: no member named 'ID' in 'at::Type'"),
    (
        "removed-torch-api",
        "a.cpp(7): error C2665: 'detail::scalar_type': none fits\n"
        "a.cpp(7): note: cannot convert from 'at::DeprecatedTypeProperties'",
    ),
    ("windows-min-max-macros", "a.h(2): fatal error C1189: #error: please define NOMINMAX"),
    ("linux-only-dependency", PYTHON + "RuntimeError: this package doesn't have NCCL built in"),
    ("torch-libs-not-linked", MISSING + "__imp_THLongTensor_new"),
    (
        "torch-libs-not-linked",
        UNDEFINED + "`c10::f(std::__cxx11::string)'\n" + UNDEFINED + "`c10::g()'",
    ),
    (
        "torch-libs-not-on-loader-path",
        "a.so: undefined symbol: _ZN3c1019UndefinedTensorImpl10_singletonE",
    ),
    ("built-for-other-torch", PYTHON + "ImportError: ops was not built for torch 2.9"),
    ("built-for-other-torch", "No input point ?f@Key@c10@ in a.dll"),
    ("msvc-runtime-mix", "C:\\b\\Debug>app.exe\nopen file failed"),
    ("msvc-runtime-mix", "app.exe\nInvalid device string: ''"),
    ("msvc-link-size-limit", "LINK : fatal error LNK1318: PDB; LIMIT (12)"),
    ("libomp-dll-missing", "OSError: Could not find module 'C:\\torch\\lib\\fbgemm.dll'"),
    ("duplicate-openmp-runtime", "ImportError: DLL load failed: 操作系统无法运行 %1。"),
    ("wrong-binary-format", "LinkError: Can't load IA 32-bit .dll on a AMD 64-bit platform"),
    ("linker-dropped-library", "Unhandled exception in a.exe: c10::NotImplementedError"),
    ("static-needs-whole-archive", "what(): No function is registered for schema aten::ones"),
    ("static-init-order", "what(): Box is not a registered custom class\n#9 call_init ()"),
    ("static-init-order", "Unhandled exception 0xe06d7363 in thread 24"),
    ("stale-jit-lock", PYTHON + '  File "a.py", line 2, in _jit_compile\nKeyboardInterrupt'),
    ("stale-jit-lock", 'UserWarning: Waited on lock file "b/lock" for 9 seconds.'),
    ("cmake-torch-not-found", "CMake Error at a:1 (include):\n  could not find TorchConfig.cmake"),
    ("removed-torch-api", "a.cpp(8): error C2039: 'gels': is not a member of 'torch'"),
    ("source-error", "a.cpp:8:3: error: no member named 'zeors' in 'torch'; did you mean 'zeros'?"),
    (
        "unrecognised",
        "UserWarning: Error checking compiler version for cl: [WinError 2]" + CL_FAILED,
    ),
    ("msvc-not-installed", "C:\\b\\sdk.targets(4,5): error MSB8037: no SDK"),
    ("unrecognised", "C:\\b\\cpp.targets(4,5): error MSB9999: odd"),
    ("x86-toolchain", "Environment initialized for: 'x86'\n" + MISSING + "?f@c10@@YAXXZ"),
    ("mingw-toolchain", "mingw32-make: *** No rule to make target 'torch-NOTFOUND'"),
    ("gcc-too-new-for-cuda", '/lib/gcc/15/include/a.h(4): error: "__builtin_b" is undefined'),
    ("cpu-only-torch", "torch==2.8.0+cpu\nOSError: libc10_cuda.so: cannot open shared object"),
    ("build-isolation-hides-torch", "Getting requirements to build wheel\nPyTorch not found"),
    ("windows-min-max-macros", "a.h(1): warning C4002: 'min'\na.h(1): error C2059: 'const'"),
    ("long-vs-int64", "a.cpp(5): error C2440: from 'View<int64_t,1>' to 'View<long,1>'"),
    ("built-for-other-torch", "OSError: libc10_hip.so: cannot open shared object file"),
    ("built-for-other-torch", "OSError: Could not load this library: /a/libops.so"),
    ("extension-not-built", PYTHON + "NameError: name '_C' is not defined"),
    ("cuda-version-mismatch", "setup.py\nRuntimeError: ops needs CUDA 12.4 or newer"),
    ("static-needs-whole-archive", "Couldn't find an operator for aten::relu"),
    ("build-isolation-hides-torch", "pip-build-env\nImportError: ops requires torch 2"),
    ("unrecognised", "g++: error: b/third_party/a.o: No such file or directory"),
    ("cxx-standard-too-old", "/t/c10/a.h:1:2: error: ‘any’ has not been declared in ‘std’"),
    ("feature-dropped", "cmake -DUSE_CUDNN=1 ..\n--   USE_CUDNN   : OFF\n-- Configuring done"),
    ("source-error", "cl : warning D9002 : ignoring '-std=c++17'\na.cpp(1): error C2065: 'x'"),
    ("symbol-missing", MISSING + '"class at::Tensor __cdecl blur(class at::Tensor)"'),
    ("symbol-missing", "a.o:(.text+0x1): undefined reference to `load(std::__cxx11::string)'"),
    ("unrecognised", "LINK : fatal error LNK1181: open 'aio.lib'\n" + PYTHON + "KeyError: 'x'"),
    ("torch-not-installed", PYTHON + "ModuleNotFoundError: No module named 'torch'"),
    ("unrecognised", PYTHON + "ImportError: DLL load failed while importing cv2: not found"),
    ("source-error", "test.c:3:1: error: expected ';'"),
    ("unrecognised", "torch.OutOfMemoryError: CUDA out of memory."),
    ("missing-include", 'a.cu(4): error: namespace "thrust" has no member "sort_by_key"'),
    ("missing-include", "a.h:3:1: error: ‘uint8_t’ in namespace ‘std’ does not name a type"),
    ("missing-include", "a.cpp(3): error C2065: “DBL_MAX”: 未声明的标识符"),
    (
        "gcc-too-new-for-cuda",
        "nvcc a.cu\n/usr/include/c++/14/bits/a.h(3): error: expected a type\n"
        + "note\n" * 5
        + '/usr/include/c++/14/bits/b.h(9): error: identifier "uint32_t" is undefined',
    ),
    ("gcc-too-new-for-cuda", "  12 | #error -- unsupported GNU version!\n1 error detected in a.cu"),
    ("third-party-header-missing", "a.cpp(1): fatal error C1083: no file: 'cudnn.h': No such file"),
    ("third-party-header-missing", "a.cpp:1:10: fatal error: 'mesh/io.hpp' file not found"),
    ("file-missing", 'a.cpp:1:10: fatal error: my.h: No such file\n    1 | #include "my.h"'),
    ("file-missing", "ninja: error: 'src/a.cu', needed by 'a.o', missing and no known rule"),
    ("file-missing", "setup.py\nFileNotFoundError: [Errno 2] No such file: 'README.md'"),
    ("torch-headers-not-found", "a.cpp:1:10: fatal error: torch/script.h: No such file"),
    (
        "glibc-too-new-for-cuda",
        "/usr/include/bits/mathcalls.h(7): error: exception specification is incompatible with "
        'that of previous function "rsqrt"',
    ),
    ("gnu-code-under-msvc", 'C:\\p\\a.cu(3): error: identifier "ushort" is undefined'),
    ("gnu-code-under-msvc", "a.cpp(2): error C2131: expression did not evaluate to a constant"),
    ("gnu-code-under-msvc", 'a.cu(9): error: "#" not expected here'),
    ("msvc-traditional-preprocessor", "a.h(2): fatal error C1189: #error: pass /Zc:preprocessor"),
    ("tool-output-not-decoded", "setup.py\nUnicodeDecodeError: 'gbk' codec can't decode byte"),
    ("platform-unsupported", "temp.macosx-14-arm64\nOSError: CUDA_HOME does not exist"),
    ("platform-unsupported", "temp.linux-aarch64\na.c:1:10: fatal error: x86intrin.h: No such"),
    ("setuptools-too-new", PYTHON + "ModuleNotFoundError: No module named 'pkg_resources'"),
    ("setuptools-too-new", "ImportError: cannot import name 'packaging' from 'pkg_resources'"),
    ("python-too-new", "python setup.py egg_info\nKeyError: '__version__'"),
    ("cmake-version-unsupported", "CMake Error at a:1:\n  CMake 3.30 or higher is required."),
    ("build-requirement-missing", "setup.py\nModuleNotFoundError: No module named 'psutil'"),
    ("extension-not-built", PYTHON + "ImportError: cannot import name 'nms_cuda' from 'det.ops'"),
    ("extension-not-built", "`ModuleNotFoundError: No module named 'det._C'`"),
    ("objects-not-compiled", "g++: error: build/temp.linux/a.o: No such file or directory"),
    ("objects-not-compiled", "(the variable MAX_JOBS=N)\n1.11.1\nImportError: no a.so"),
    ("numpy-version-mismatch", PYTHON + "AttributeError: _ARRAY_API not found"),
    (
        "torch-too-old-for-source",
        'a.cu(2): error: class "at::Tensor" has no member "const_data_ptr"',
    ),
    ("torch-too-old-for-source", "a.cpp:1:2: fatal error: torch/csrc/stable/ops.h: No such file"),
    ("removed-cuda-api", 'a.cu(3): error: namespace "cub" has no member "Max"'),
    ("cuda-headers-mixed", "/cuda/include/thrust/pair.h(20): error: expected a declaration"),
    ("torch-headers-rejected", "/t/pybind11/cast.h:4:1: error: expected template-name before <"),
    ("gpu-arch-too-old", 'a.cu(3): error: identifier "__hmul2" is undefined'),
    ("gpu-driver-too-old", "RuntimeError: CUDA driver version is insufficient for the runtime"),
    ("cuda-version-mismatch", "RuntimeError: CUDA 12.4 or higher is required for this GPU"),
    (
        "cuda-version-mismatch",
        "-- Found CUDA: /usr/local/cuda-12.6\nCMake Error at a.cmake:1 (message):\n"
        "  Compiler: /usr/bin/nvcc\n  Build flags:\nptxas fatal : no",
    ),
    (
        "msvc-not-installed",
        "C:\\VC\\Tools\\MSVC\\14.44.1\\include\\yvals.h(2): fatal error C1083: no file: 'io.h'",
    ),
    ("built-for-other-torch", "ImportError: libamdhip64.so.6: cannot open shared object file"),
    ("built-for-other-torch", "WARNING[XFORMERS]: xFormers can't load C++/CUDA extensions."),
    ("disk-full", "a.cu(1): catastrophic error: cannot write: No space left on device"),
    ("file-not-accessible", "error: could not create 'build': Permission denied"),
    ("download-failed", "error: <urlopen error timed out>"),
    ("host-flag-passed-to-nvcc", "nvcc fatal   : Unknown option '-march=native'"),
    ("host-flag-passed-to-nvcc", "nvcc fatal   : Don't know what to do with '/O2'"),
    (
        "half-operators-disabled",
        'k.cu(2): error: no operator "*" matches these operands\n  operand types are: half * half',
    ),
    ("device-code-not-linked", "ptxas fatal   : Unresolved extern function '_Z4stepv'"),
    ("removed-cuda-api", 'k.cu(1): error: "atomicAdd(double *, double)" has already been defined'),
    ("build-program-missing", "FileNotFoundError: [Errno 2] No such file or directory: 'cmake'"),
    ("build-program-missing", "/bin/sh: 1: make: not found"),
    ("stale-cmake-cache", "CMake Error: Ninja\nDoes not match the generator used previously: make"),
    ("symlink-checked-out-as-text", "k.h:1:1: error: expected unqualified-id before '.' token"),
    ("symlink-checked-out-as-text", "k.cuh(1): error: expected a declaration\n  ../src/k.cuh"),
    ("python-too-old", "ERROR: Package 'ops' requires a different Python: 3.8.1 not in '>=3.10'"),
    ("python-too-new", "cast.h:4:3: error: invalid use of incomplete type 'PyFrameObject'"),
    ("packaging-tools-mismatch", "ERROR: its build backend is missing the 'build_editable' hook"),
    ("compiler-crashed", "ops.cpp(9): fatal error C1001: Internal compiler error."),
    ("cudnn-not-found", "CMake Error at a:1:\n  Caffe2 version uses cuDNN but I cannot find the"),
    ("file-missing", "gcc: error: csrc/scan.cu: No such file or directory"),
    ("extension-not-built", "ImportError: /env/ops/scan.so: cannot open shared object file: No"),
    ("library-missing", "ImportError: libscan.so: cannot open shared object file: No such file"),
    ("extension-not-built", "ModuleNotFoundError: No module named 'ops._C.scan'"),
    ("mingw-toolchain", "error: command 'C:\\mingw64\\bin\\gcc.exe' failed with exit code 1"),
    (
        "torch-damaged",
        "OSError: /e/torch/lib/libtorch_global_deps.so: cannot open shared object file",
    ),
    ("cuda-toolkit-not-found", "FAILED: k.cuda.o\n:/usr/local/cuda/bin/nvcc -DX -c k.cu"),
    (
        "torch-too-old-for-source",
        "a.cpp:2:3: error: expected primary-expression before 'float'\n  f(x.data_ptr<float>());",
    ),
    ("unrecognised", "ninja: build stopped\nurllib.error.HTTPError: HTTP Error 404: Not Found"),
    ("gcc-not-installed", "error: command 'g++' failed: No such file or directory"),
    ("compiler-too-old", "g++: error: unrecognized command line option ‘-std=c++20’"),
    ("torch-damaged", "ImportError: cannot import name 'nn' from 'torch' (unknown location)"),
    (
        "torch-not-installed",
        "$ pip install --no-build-isolation .\nModuleNotFoundError: No module named 'torch'",
    ),
    ("launcher-not-found", "FAILED: a.o\n/bin/sh: 1: ccache: not found"),
    ("library-not-found", "/usr/bin/ld: cannot find -lopenblas"),
    ("library-missing", "ImportError: libGL.so.1: cannot open shared object file"),
    ("symbol-missing", MISSING + "cusparseCreate"),
    ("glibc-too-old", "ImportError: /lib/libc.so.6: version `GLIBC_2.32' not found"),
    ("built-for-other-python", "ImportError: a.so: undefined symbol: PyType_GetName"),
    ("no-matching-package", "ERROR: No matching distribution found for ops==1.0"),
    ("non-ascii-path", "ninja: error: 'D:/模型/a.cpp', needed by 'a.o', missing and no known rule"),
    ("dependency-conflict", 'ImportError: generic_type: type "Grid" is already registered!'),
    ("dependency-conflict", "ImportError: cannot import name 'Grid' from 'mesh.core'"),
    ("warnings-as-errors", "third_party/a.cc:1:2: error: no [-Werror=maybe-uninitialized]"),
    ("conda-linker-unfit", "/env/compiler_compat/ld: cannot find /lib64/libpthread.so.0"),
    ("extension-not-built", "AssertionError: the CUDA kernels could not be loaded"),
    ("torch-headers-rejected", "C:/torch/include/ATen/core/a.h(7): error C2672: no overload"),
    ("dependency-conflict", "ERROR: ResolutionImpossible"),
    ("cmake-dependency-missing", "CMake Error at a:1 (message):\n  Could NOT find Boost"),
]

HARMLESS = [
    "",
    "c10/util/Exception.h(3): warning C4275: base of 'c10::Error': std::exception",
    "c++ -Werror=format -Wno-error=deprecated -c error.cpp\n[2/2] Linking CXX executable app",
    "test.c\nLINK : fatal error LNK1181: cannot open input file 'aio.lib'\nepoch 1",
    "/usr/bin/ld: cannot find -laio\ncollect2: error: ld returned 1 exit status\nepoch 1",
    "fatal: not a git repository\nLINK : warning LNK4098: defaultlib 'LIBCMT' conflicts",
    "CMake Warning at cuda.cmake:7 (message):\n  Cannot find nvToolsExt\n-- Configuring done",
    "--   USE_CUDNN   : OFF\n-- Configuring done",
    "CUDA version 12.2 does not match the version torch has, accepting this combination",
    "1: W tensorflow/dso.cc:64] libcudart.so.11.0: cannot open shared object file",
    "'ccache' is not recognized as an internal command\nLoading extension module ops...",
    "a.c:1:1: error: no\nERROR: Failed building wheel for a\nSuccessfully installed a-1.0",
]


def errors(findings):
    return [each.id for each in findings if each.severity == "error"]


@pytest.mark.parametrize("name", RECIPES)
def test_captured_log(name):
    assert errors(explain_file(captured(name)))[0] == RECIPES[name]["cause"]


@pytest.mark.parametrize(("cause", "log"), SAMPLES, ids=[cause for cause, _ in SAMPLES])
def test_sample(cause, log):
    found = errors(explain_text(log))
    assert found[0] == cause
    if cause in ("source-error", "unrecognised"):
        assert found == [cause]


def test_each_cause_with_signs_is_tested():
    tested = {recipe["cause"] for recipe in RECIPES.values()} | dict(SAMPLES).keys()
    assert {cause.id for cause in catalogue().values() if cause.signs} <= tested


def test_conditions_compile():
    """They are compiled only when a sign's own pattern matches, which few logs bring about."""
    signs = [sign for cause in catalogue().values() for sign in cause.signs]
    for condition in {each for sign in signs for each in (sign.when, sign.unless, sign.but)}:
        assert not (condition and search(condition, b"-"))


@pytest.mark.parametrize("log", HARMLESS)
def test_a_good_run_has_no_error(log):
    assert errors(explain_text(log)) == []


@pytest.mark.parametrize("log", HARMLESS)
def test_a_known_failure_always_has_one(log):
    assert errors(explain_text(log, failed=True))


def test_candidates_come_in_order_with_the_command_that_settles_it():
    first, second, *_ = explain_file(captured("dropped_library"))
    assert [first.id, second.id] == ["linker-dropped-library", "static-needs-whole-archive"]
    assert "cannot decide" in first.message
    assert "torchweld audit" in first.fix


def test_a_missing_symbol_is_demangled():
    evidence = explain_file(captured("older_torch"))[0].evidence
    assert "the symbol is at::Tensor::is_complex() const" in evidence


def test_follow_on_errors_are_counted_once_each():
    log = "".join(f"ops.cpp({line}): error C2065: 'x'\n" for line in range(1, 41))
    [found] = explain_text(log + log)
    assert found.evidence == ("ops.cpp(1): error C2065: 'x'", "and 39 more errors")
