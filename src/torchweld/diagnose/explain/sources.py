"""What the project's source files add to a log: the failing line, and what to write instead."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from torchweld.base.text import read_text
from torchweld.causes.signs import Rewrite
from torchweld.cxx import lexer

_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl")
_LARGEST_FILE = 8 << 20
_LONGEST_LINE = 500


def files_under(path: Path) -> list[Path]:
    """A folder's C++ and CUDA files, without those of environments and hidden folders in it."""
    if not path.is_dir():
        return [path]
    files = []
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name[0] != "." and name != "site-packages"]
        files += [Path(folder, name) for name in names if name.endswith(_SUFFIXES)]
    return sorted(files)


def with_headers(sources: Sequence[Path], root: Path) -> list[Path]:
    """A build's sources, and the headers beside them and in the project's include folder."""
    folders = dict.fromkeys(source.parent for source in sources)
    near = [path for folder in folders for path in sorted(folder.glob("*.*h*"))]
    near += files_under(root / "include")
    return list(dict.fromkeys([*sources, *(path for path in near if path.suffix in _SUFFIXES)]))


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.stat().st_size <= _LARGEST_FILE:
            return read_text(path)
    return ""


def rewritten(line: str, rewrites: Sequence[Rewrite]) -> str | None:
    old = new = line[:_LONGEST_LINE].strip()
    for rewrite in rewrites:
        new = re.sub(rewrite.pattern, rewrite.replacement, new)
    return new if new != old else None


def replacements(sources: Sequence[Path], rewrites: Sequence[Rewrite]) -> Iterator[str]:
    if not rewrites:
        return
    anything = re.compile("|".join(f"(?:{each.pattern})" for each in rewrites))
    for path in sources:
        lines = lexer.blanked(_text(path)).split("\n")
        for number, line in enumerate(lines, 1):
            # A macro's first argument is often on the line after its name.
            above = lines[number - 2].strip() if number > 1 else ""
            opening = above if re.fullmatch(r"AT_DISPATCH\w+\(", above) else ""
            joined = (opening + line.strip())[:_LONGEST_LINE]
            if anything.search(joined) and (new := rewritten(joined, rewrites)):
                yield (
                    f"{path}:{number}: {line.strip()[:_LONGEST_LINE]}\n  write: "
                    f"{new.removeprefix(opening)}"
                )


def source_line(sources: Sequence[Path], file: str, number: int) -> str | None:
    """The line at a place that a log names. Only files among `sources` are ever opened."""
    spelt = re.split(r"[\\/]+", file.strip())[::-1]

    def shared_tail(path: Path) -> int:
        pairs = list(zip(spelt, path.parts[::-1], strict=False))
        return next((at for at, (one, other) in enumerate(pairs) if one != other), len(pairs))

    path = max(sources, key=shared_tail, default=None)
    if path is None or not shared_tail(path):
        return None
    lines = _text(path).split("\n")
    return f"{number:5} | {lines[number - 1]}" if 0 < number <= len(lines) else None
