"""The program links and loads, and its ops or classes are not registered."""

from torchweld.causes.cause import Cause
from torchweld.causes.patterns import (
    CLASS_UNCONVERTED,
    CLASS_UNKNOWN,
    KERNEL_MISSING,
    OP_MISSING,
    PYTHON,
    STATIC_LIBRARY,
)
from torchweld.causes.signs import Sign

_AUDIT = "torchweld audit PROGRAM --model MODEL"
_TORCH_OP = r"\b(?:aten|prim|quantized)::"
_OTHER_OP = r"""(?:for|op:|operator|\{) ['"]?(?:[^apq\s'"]|a[^t]|p[^r]|q[^u])\w*::"""
_NO_CUDA = (
    r"not linked (?:with support for|against) (?i:cuda)|Cannot initialize CUDA without ATen_cuda"
    r"|(?i:cuda)::is_available\(\).*(?:\b0$|(?i:false))"
)
_NO_CPU = r"not linked with support for cpu|DeviceGuardImpl for (?i:cpu) is not available"
# All that Windows says of a C++ exception that nothing catches.
_SILENT_EXCEPTION = r"(?i:e06d7363)|-529697949"
_BEFORE_MAIN = (
    r"_GLOBAL__sub_I|__static_initialization|dynamic initializer|_initterm"
    r"|__libc_csu_init|call_init"
)

CAUSES = [
    Cause(
        "linker-dropped-library",
        "The program calls nothing in the shared library that registers the ops or kernels, "
        "so the linker left it out.",
        "Keep it linked: /INCLUDE:<one of its exports> on Windows, -Wl,--no-as-needed on Linux.",
        handled="keeps it linked",
        signs=(
            Sign(OP_MISSING, 62, but=_TORCH_OP),
            Sign(KERNEL_MISSING + r" '\w*CUDA\w*'", 78, unless=PYTHON),
            Sign(KERNEL_MISSING, 55, unless=PYTHON),
            Sign(_NO_CUDA, 75, unless=PYTHON),
            Sign(CLASS_UNKNOWN, 55),
            Sign(r"Unknown type name '__torch__\.torch\.classes", 70),
            Sign("DispatchStub: missing (?:CUDA )?kernel", 55),
            Sign(r"reportError at.*OperatorEntry\.cpp|c10::NotImplementedError", 55, unless=PYTHON),
            Sign(_SILENT_EXCEPTION, 39, unless=PYTHON),
        ),
        check=_AUDIT,
    ),
    Cause(
        "static-needs-whole-archive",
        "The linker takes only referenced objects from a static library, which leaves out "
        "those that register ops.",
        "Link that library whole: /WHOLEARCHIVE:name.lib, or -Wl,--whole-archive libname.a "
        "-Wl,--no-whole-archive.",
        signs=(
            Sign(_NO_CPU, 88),
            Sign(
                OP_MISSING,
                72,
                unless=PYTHON,
                but=_OTHER_OP,
            ),
            Sign(OP_MISSING, 58, unless=PYTHON),
            Sign(OP_MISSING, 79, when=STATIC_LIBRARY),
            Sign(KERNEL_MISSING + " 'CPU'", 65, unless=PYTHON),
            Sign(f"{KERNEL_MISSING}|{_NO_CUDA}", 79, when=STATIC_LIBRARY, unless=PYTHON),
            Sign(f"{KERNEL_MISSING}|{_NO_CUDA}", 50, unless=PYTHON),
            Sign(f"{CLASS_UNKNOWN}|{CLASS_UNCONVERTED}", 50),
            Sign(
                r"There were no tensor arguments.*no fallback.*aten::empty"
                r"|(?i:(?:no|t find an?) (?:operator|function|kernel)).*\baten::"
                r"|[Uu]nknown builtin op:$",
                60,
                unless=PYTHON,
            ),
            Sign(r"ASSERT FAILED at.*DeviceGuardImplInterface\.h", 70),
            Sign("DispatchStub: missing (?:CUDA )?kernel", 50),
        ),
        check=_AUDIT,
    ),
    Cause(
        "static-init-order",
        "A static initialiser uses a custom class before the one that registers the class has run.",
        "Link the object that registers the class before those that use it.",
        handled="finds that order",
        signs=(
            Sign(CLASS_UNCONVERTED, 82),
            Sign(r"Unknown custom class type|Can't find class id in custom class type map", 80),
            Sign(CLASS_UNKNOWN, 45),
            Sign(f"{OP_MISSING}|{CLASS_UNKNOWN}", 80, when=_BEFORE_MAIN),
            Sign(
                r"(?:#\d+|frame|\.exe!).*(?:_GLOBAL__sub_I|__static_initialization"
                r"|dynamic initializer)",
                65,
                when=r"(?:c10|torch)::",
                but=r"LNK|undefined",
            ),
            Sign(r"initialization-order-fiasco"),
            Sign(r"(?i)Windows Error 0xe06d7363|WinError -529697949", 60),
            Sign(_SILENT_EXCEPTION, 40, unless=PYTHON),
            Sign(r"WinError 1114\b", 55, when="load_library"),
        ),
        check=_AUDIT,
    ),
]
