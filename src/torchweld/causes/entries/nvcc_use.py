"""nvcc is given options that do not suit it, or the kernels."""

from torchweld.causes.cause import Cause
from torchweld.causes.signs import Sign

_HALF = r"(?:const\s)?(?:__)?(?:half|nv_bfloat16)2?\b"

CAUSES = [
    Cause(
        "host-flag-passed-to-nvcc",
        "nvcc is given an option of the host compiler, or a path that a space splits in two, and "
        "takes it for a file.",
        "In nvcc's options, write each of the host compiler's as in `-Xcompiler=/O2`. Quote paths "
        "that have spaces.",
        signs=(
            Sign(
                r"nvcc fatal : Unknown option '-*(?P<name>(?:f[a-zA-Z]|W[a-z]{2}|m[a-z]{2})[^']*"
                r"|pthread)'",
                but=r"'-*(?:forward-|maxrreg|fat|Wno-deprecated-gpu)",
                message="-{name} is an option of the host compiler, and nvcc is given it.",
                fix="In nvcc's options, write `-Xcompiler=-{name}`.",
            ),
            Sign(
                r"nvcc fatal : (?:A single input file is required|Don't know what to do with)", 85
            ),
        ),
    ),
    Cause(
        "half-operators-disabled",
        "The kernels use operators or conversions of CUDA's half types, which torch's options "
        "switch off.",
        "Add -U__CUDA_NO_HALF_OPERATORS__ -U__CUDA_NO_HALF_CONVERSIONS__ "
        "-U__CUDA_NO_HALF2_OPERATORS__ -U__CUDA_NO_BFLOAT16_CONVERSIONS__ to nvcc's options.",
        signs=(
            Sign(rf"operand types are: {_HALF}", 70, when="error: no operator", counts="hint"),
            Sign(rf'no suitable conversion function from "{_HALF}', 70),
            Sign(rf'no (?:instance of constructor|suitable constructor .* to) "{_HALF}', 70),
        ),
    ),
    Cause(
        "device-code-not-linked",
        "A kernel calls a device function that its own file does not define.",
        "Define the function in a header. Or compile with -rdc=true and link the device code, "
        "which `dlink=True` does in torch's CUDAExtension.",
        signs=(
            Sign(r"ptxas fatal : Unresolved extern function"),
            Sign(r"undefined (?:symbol:|reference to) \W?__cudaRegisterLinkedBinary"),
        ),
    ),
]
