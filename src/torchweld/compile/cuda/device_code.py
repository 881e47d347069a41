"""The kernels and variables that a device pass has made."""

import re
from typing import NamedTuple

_ENTRY = re.compile(r"(?m)^(?:\.\w+ )*\.entry ([\w$]+)\s*\(([^)]*)\)")
_PARAMETER = re.compile(r"\.param(?: \.align (\d+))? \.[a-z]+(\d+)[^\[,]*(?:\[(\d+)\])?")
_VARIABLE = re.compile(
    r"__cudaRegisterVariable\(\w+, __shadow_var\((\w+),[^;]*\), "
    r"(\d), (\d+)U?(?:L|LL|i64)?, (\d), \d\);",
    re.IGNORECASE,
)
_REGISTRATION = re.compile(r"__cudaRegister(?!Entry\b|Binary\b|All\b)\w+\(")

# The size and the offset of each parameter.
Layout = list[tuple[int, int]]


class Variable(NamedTuple):
    size: int
    is_constant: bool


class DeviceCode(NamedTuple):
    kernels: dict[str, Layout]
    variables: dict[str, Variable]
    # It has more to register, such as managed memory.
    has_others: bool


def read(ptx: str, stub: str) -> DeviceCode:
    """`stub` is the code with which nvcc's own host pass would register them."""
    kernels = {name: _layout(parameters) for name, parameters in _ENTRY.findall(ptx)}
    listed = _VARIABLE.findall(stub)
    variables = {name: Variable(int(size), constant == "1") for name, _, size, constant in listed}
    return DeviceCode(kernels, variables, len(_REGISTRATION.findall(stub)) != len(listed))


def _layout(parameters: str) -> Layout:
    layout, end = [], 0
    for alignment, bits, count in _PARAMETER.findall(parameters):
        offset = end + -end % int(alignment or int(bits) // 8)
        layout.append((size := int(bits) // 8 * int(count or 1), offset))
        end = offset + size
    return layout
