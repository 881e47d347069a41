"""Decide when the platform's compiler may take what clang rejected."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from torchweld.toolchain.case_overlay import CaseRestorer
from torchweld.toolchain.model import Compile

_PLACE = re.compile(r"(.+?):(\d+):\d+: (?:fatal )?error: (.*)")
_MISTAKE = re.compile(
    r"expected ('[;)}\]]'|expression|unqualified-id)|extraneous "
    r"|too (few|many) arguments to function"
    r"|no viable conversion from 'const DeprecatedTypeProperties'"
    r"|(use of undeclared identifier|unknown type name|no member named) '[^_]"
)
_NOT_FOUND = re.compile(r"'(.*)' file not found")
_CHOOSES_BY_COMPILER = re.compile(r"__clang__|__GNUC__|_MSC_VER")


@dataclass(frozen=True)
class Reason:
    text: str
    # The file that clang cannot be given.
    path: Path | None = None


def from_errors(output: str, job: Compile) -> Reason | None:
    """Why clang failed. None for a plain mistake, which is not worth another compiler's time."""
    printed = output.splitlines() or ["the compiler ended without a message"]
    first = next((line for line in printed if "error" in line), printed[0])
    if not (place := _PLACE.fullmatch(first)):
        return Reason(first)
    path, message = job.root / place[1], place[3]
    text = _read(path)
    lines = text.split("\n")[: int(place[2])]
    if missing := _NOT_FOUND.match(message):
        if not _exists_in_another_case(missing[1], [path.parent, *job.include_dirs]):
            return None
    elif _MISTAKE.match(message) and not (
        _is_in_template(lines) or _CHOOSES_BY_COMPILER.search(text)
    ):
        return None
    return Reason(first, path)


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_bytes().decode("latin-1")
    return ""


def _is_in_template(lines: list[str]) -> bool:
    """Of the last line. GCC and MSVC check less than clang in templates."""
    open_heads, head = [], ""
    for piece in re.split(r"([{};])", "\n".join(lines[:-1])):
        if piece == "{":
            open_heads.append(head)
        elif piece == "}" and open_heads:
            open_heads.pop()
        head = piece
    return any(re.search(r"\btemplate\b", each) for each in (*open_heads, head, *lines[-1:]))


def _exists_in_another_case(name: str, folders: list[Path]) -> bool:
    restorer = CaseRestorer()
    for folder in folders:
        with suppress(OSError):
            if os.path.isfile(restorer.restore(os.path.normpath(folder / name.replace("\\", "/")))):
                return True
    return False
