"""The GPU architectures that are built for do not fit the toolkit, the code or the GPU."""

from torchweld.causes.cause import Cause
from torchweld.causes.patterns import COMPILE_ERROR
from torchweld.causes.signs import Sign, member, undeclared

_REFUSED = r"(?:Unsupported gpu architecture|Value) '(?:compute|sm)_"
# Architectures, the first CUDA that knows them, and an earlier one whose PTX they run.
_FIRST_KNOWN = (
    ("80", "11.0", "7.5"),
    ("86", "11.1", "8.0"),
    ("89|90", "11.8", "8.0"),
    ("100a?|120a?", "12.8", "8.0"),
    ("103a?|121a?", "12.9", "8.0"),
)

CAUSES = [
    Cause(
        "gpu-arch-unsupported",
        "A GPU architecture was requested that this nvcc or torch does not know.",
        "Set TORCH_CUDA_ARCH_LIST to architectures that `nvcc --list-gpu-arch` shows, with "
        "+PTX on the last, or install a toolkit that knows your GPU.",
        handled="leaves out the architectures that nvcc does not know",
        signs=(
            Sign(
                _REFUSED + r"(?P<name>[2356]\d|7[02])'",
                96,
                message="This nvcc no longer compiles for sm_{name}.",
                fix="Find where the project asks for it, as compute_{name} or in a "
                "TORCH_CUDA_ARCH_LIST that setup.py sets itself, and delete it there. Your own "
                "TORCH_CUDA_ARCH_LIST does not overrule those, and must not name it either.",
            ),
            *(
                Sign(
                    rf"{_REFUSED}(?P<name>{names})'",
                    96,
                    message=f"This nvcc is older than CUDA {cuda}, the first with sm_{{name}}.",
                    fix=f"Use a toolkit of CUDA {cuda} or later, of torch's major version, and "
                    f'check which nvcc is first on PATH. Or set TORCH_CUDA_ARCH_LIST="{ptx}+PTX", '
                    "if the project does not name the architectures itself.",
                )
                for names, cuda, ptx in _FIRST_KNOWN
            ),
            Sign(
                r"Unknown CUDA arch \((?P<name>\d[\w.+]*)\)",
                96,
                message="This torch does not know the architecture {name}.",
                fix='Upgrade torch, or set TORCH_CUDA_ARCH_LIST="8.0+PTX", which later GPUs run.',
            ),
            Sign(
                r"Unsupported gpu architecture|Unknown CUDA arch \(|Unknown CUDA Architecture Name",
                95,
            ),
            Sign(
                r"Value '(?:sm|compute)_\w+' is not defined for option|Unknown arch name '(?:sm"
                r"|compute)_"
            ),
            Sign(r"invalid value for --gpu-architecture|[Uu]nsupported CUDA gpu architecture"),
            Sign(
                r"no kernel image is available for execution|cuda runtime error \(209\)"
                r"|invalid device function|device kernel image is invalid",
                70,
                message="The binary holds no code for this GPU's architecture.",
                fix="Build it again from source, with TORCH_CUDA_ARCH_LIST set to what `nvidia-smi "
                "--query-gpu=compute_cap --format=csv` prints. If torch's own ops fail too, "
                "install a torch that supports this GPU.",
            ),
            Sign(r"CUDA capability sm_\d+ is not compatible with the current PyTorch"),
            Sign(r"SM version specified by \.target is higher|Unsupported \.target"),
        ),
    ),
    Cause(
        "gpu-arch-too-old",
        "The kernels use instructions that one of the architectures being built for lacks.",
        'Set TORCH_CUDA_ARCH_LIST to your own GPU alone, as in "8.6", and take older ones out of '
        "setup.py. If your GPU is the old one, the package does not support it.",
        signs=(
            Sign(
                r"requires \.target (?P<name>sm_\w+) or higher",
                message="The kernels need {name} or later, and an older architecture is built for.",
            ),
            Sign(r"not supported on \.target 'sm_", 85),
            Sign(
                undeclared(r"__h(?:fma|add|sub|mul|div|neg|max|min)\w*|__dp4a|__ldg|__nanosleep"),
                80,
                message="{name} does not exist for one of the architectures being built for.",
            ),
            Sign(
                r"argument types are: \((?:double|(?:__)?half2?|(?:__)?nv_bfloat162?) \*",
                80,
                when=COMPILE_ERROR + "atomicAdd",
                counts="hint",
            ),
            Sign(member("nvcuda", "wmma"), 80),
            Sign(r"#error.*(?:only supported for|requires?) sm_\d+", 85),
            Sign(
                r"(?i)(?:Error|Exception): .*(?:only supports (?:Ampere|Hopper|Turing)"
                r"|compute capability (?:below|>=|\d\.\d or (?:higher|above)))",
                75,
            ),
        ),
        option="`--cuda-architectures` overrules the project's own list.",
    ),
    Cause(
        "gpu-driver-too-old",
        "NVIDIA's driver is older than the CUDA release that the binary was built with.",
        "Update the driver, or use a torch and a toolkit for the CUDA version that `nvidia-smi` "
        "shows.",
        signs=(
            Sign(
                r"driver version is insufficient|NVIDIA driver on your system is too old"
                r"|PTX was compiled with an unsupported toolchain"
            ),
        ),
    ),
]
