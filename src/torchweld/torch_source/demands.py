"""The oldest tools that a checkout accepts, read from the checks in its own CMake files."""

import re
from dataclasses import dataclass

from torchweld.kit.model import numbers
from torchweld.torch_source.checkout import Checkout

_FILES = ("CMakeLists.txt", "cmake/MiscCheck.cmake", "cmake/public/cuda.cmake")
_FATAL_CHECK = re.compile(r"if ?\(([^()]{1,300})\)\s*message ?\(\s*FATAL_ERROR", re.IGNORECASE)
_COMPARISON = re.compile(r"(\w+) (?:VERSION_)?LESS (\d[\d.]*)")
_IDENTITIES = {
    "CMAKE_COMPILER_IS_GNUCXX": "GCC",
    "CMAKE_CXX_COMPILER_ID STREQUAL GNU": "GCC",
    "CMAKE_CXX_COMPILER_ID MATCHES GNU": "GCC",
    "MSVC": "MSVC",
    "CMAKE_CXX_COMPILER_ID STREQUAL MSVC": "MSVC",
}
_TOOLS = {
    "MSVC_VERSION": "MSVC",
    "MSVC_TOOLSET_VERSION": "MSVC",
    "CUDA_VERSION": "CUDA",
    "CUDAToolkit_VERSION": "CUDA",
    "CMAKE_CUDA_COMPILER_VERSION": "CUDA",
    "CUDNN_VERSION": "cuDNN",
}


@dataclass(frozen=True)
class Demand:
    # CMake, GCC, MSVC (by its toolset's number, such as 14.30), CUDA or cuDNN.
    tool: str
    oldest: str
    file: str

    def is_met_by(self, version: str) -> bool:
        return (*numbers(version), 0, 0, 0) >= numbers(self.oldest)


def read(checkout: Checkout) -> list[Demand]:
    return [demand for name in _FILES for demand in parse(checkout.cmake_text(name), name)]


def parse(text: str, file: str) -> list[Demand]:
    found = re.findall(r"(?i)cmake_minimum_required ?\(\s*VERSION\s+(\d+(?:\.\d+)*)", text)
    demands = [Demand("CMake", version, file) for version in found]
    for condition in _FATAL_CHECK.findall(text):
        terms = " ".join(re.sub(r'[${}"]', "", condition).split()).split(" AND ")
        compiler = next((_IDENTITIES[term] for term in terms if term in _IDENTITIES), None)
        # A condition with more terms guards an optional feature, so it may not apply.
        rest = [term for term in terms if term not in _IDENTITIES and term != "USE_CUDA"]
        if len(rest) != 1 or not (comparison := _COMPARISON.fullmatch(rest[0])):
            continue
        variable, version = comparison.groups()
        tool = compiler if variable == "CMAKE_CXX_COMPILER_VERSION" else _TOOLS.get(variable)
        if tool:
            demands.append(Demand(tool, _toolset(version) if tool == "MSVC" else version, file))
    return demands


def _toolset(version: str) -> str:
    """19.30, 1930 and 143 all name the toolset 14.30."""
    digits = version.replace(".", "")
    return f"14.{digits[2:4].ljust(2, '0')}"
