"""Mend how a Windows object describes the exceptions that a precompiled header throws.

clang leaves the copy constructor out of these descriptions; see `exception_fixup.h`. That
file comes too late for the functions that the header exports, which are compiled as it is loaded.
"""

import re
from collections.abc import Callable

from torchweld.binary.coff import CoffLayout

# The class, its own name, its copy constructor if it has one, and its size.
_CATCHABLE = re.compile(r"_CT(\?\?_R0\?A[UV](?:\?\$)?(\w+).*?@8)(\?\?.*Z)?(\d+)")
_THROWN_CLASS = re.compile(rb"_TI\d+\?A[UV][\w@?$]+")


def mended(content: bytes, companion: bytes, is_of_header: Callable[[str], bool]) -> bytes | None:
    """The object, with each faulty description replaced by its sound twin. None if one has none."""
    if not set(_THROWN_CLASS.findall(companion)) <= set(_THROWN_CLASS.findall(content)):
        return None
    layout = CoffLayout(content)
    described = {
        index: found
        for index, symbol in enumerate(layout.symbols)
        if symbol.is_global and (found := _CATCHABLE.fullmatch(symbol.name))
    }
    sound = {found.group(1, 4): index for index, found in described.items() if found[3]}
    twins = {}
    for index, found in described.items():
        if not found[3] and is_of_header(found[2]):
            if found.group(1, 4) not in sound:
                return None
            twins[index] = sound[found.group(1, 4)]
    return layout.redirected(twins) if twins else content
