"""Which names a set of headers mentions, and which it defines or undefines as macros.

A macro that they never mention cannot change them, so one precompiled header serves any value.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from torchweld.cxx import lexer

_DEFINED = re.compile(rb"#[ \t]*(?:define|undef)[ \t]+(\w+)")
_ONLY_WORDS = bytes(code if chr(code).isalnum() or code == ord("_") else 32 for code in range(256))


def collect(paths: Iterable[str]) -> bytes:
    """A line for each name, one that starts with # for each macro, and with / for each file."""
    words: set[bytes] = set()
    for path in paths:
        text = lexer.code_only(lexer.read(path)).encode("latin-1")
        words.update(text.translate(_ONLY_WORDS).split())
        words.add(os.fsencode("/".join(["", *Path(path).parts[-2:]])))
        words.update(b"#" + name for name in _DEFINED.findall(text))
    return b"\n".join([b"", *sorted(words), b""])


class MacroIndex:
    def __init__(self, collected: Path) -> None:
        self.path, self._lines = collected, collected.read_bytes()

    def mentions(self, macro: str) -> bool:
        return f"\n{macro.partition('(')[0]}\n".encode() in self._lines

    def defines(self, macro: str) -> bool:
        return f"\n#{macro}\n".encode() in self._lines

    def has_file(self, folder_and_name: str) -> bool:
        return f"\n/{folder_and_name}\n".encode() in self._lines
