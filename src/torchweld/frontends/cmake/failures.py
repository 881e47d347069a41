"""Findings for a configure step or a project's own command that failed."""

import re

from torchweld.base.findings import Finding
from torchweld.causes import finding
from torchweld.kit.model import Kit

_ERROR = re.compile(r"(?m)^CMake Error.*\n(?:(?: .*)?\n)*(?:Call Stack.*\n(?: .*\n)*)?")
_MISSING = re.compile(
    r'Could NOT find (\w+)|configuration file provided by\s+"(\w+)"|Could not find (\w+) using'
    r"|set to NOTFOUND\.\n.*\n(\w+)"
)
_NEEDS_CUDA = re.compile(
    r"CMAKE_CUDA_COMPILER|CUDACXX|Could NOT find CUDA|Specify CUDA_TOOLKIT_ROOT_DIR"
    r"|Could not find `?nvcc|Failed to find nvcc|CUDA::\w+|needs a CUDA toolkit"
)
_LINES_SHOWN = 14


def asks_for_cuda(output: str) -> bool:
    return _NEEDS_CUDA.search(output, max(output.find("CMake Error"), 0)) is not None


def lacks_cuda_header(output: str) -> bool:
    return bool(
        re.search(r"\bcu(da|blas|sparse|solver)\w*\.h'?(:| file) (not found|No such)", output)
    )


def of_configure(output: str, kit: Kit) -> Finding:
    first = _ERROR.search(output + "\n")
    lines = [line for line in (first[0] if first else output).splitlines() if line.strip()]
    evidence = lines[:_LINES_SHOWN] if first else lines[-_LINES_SHOWN:]
    if missing := _MISSING.search(output, first.start() if first else 0):
        name = next(filter(None, missing.groups()))
        message = f"The project needs {name} for {kit.platform.value}, and CMake did not find it."
        return finding("cmake-dependency-missing", message, evidence=evidence)
    return finding("cmake-failed", "CMake could not configure the project.", evidence=evidence)


def of_command(output: str) -> Finding:
    command, *lines = output.splitlines() or [""]
    return finding(
        "cmake-command-failed",
        "One of the project's own commands failed.",
        evidence=[command[:500], *[line for line in lines if line.strip()][-_LINES_SHOWN:]],
    )
